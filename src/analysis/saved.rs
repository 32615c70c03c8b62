//! One option to act on: found now, or read back from a saved result.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::recommend::rank_options;
use super::result::FORMAT;
use crate::base::input::{InputError, Source};
use crate::base::units::{Holding, Millis, Size};
use crate::catalog::Kind;
use crate::deployment::{Commitment, Deployment, Instance, Order, Placement, Plan};
use crate::problem::{Job, Problem, Purchase, Sharded, Workload, usable_size};
use crate::simulate::forecast;
use crate::solver::Options;

/// An option in what `recommend --format json` wrote.
#[derive(Debug, Clone)]
pub struct Saved {
    /// The file.
    pub path: PathBuf,
    /// Counts from 1.
    pub rank: usize,
}

/// A deployment, and all that is needed to run it or to price it again.
#[derive(Clone)]
pub(crate) struct Chosen {
    /// With its shards, and its times.
    pub(crate) workload: Arc<Workload>,
    pub(crate) deployment: Deployment,
    pub(crate) order: Order,
    pub(crate) deadline: Millis,
    pub(crate) overall: f64,
    /// For each job, what selects its tests.
    pub(crate) tests: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct SavedResult {
    format: u32,
    deadline: Millis,
    currency: String,
    horizon: Millis,
    max_parallel: Option<usize>,
    recommendations: Vec<SavedOption>,
}

#[derive(Deserialize)]
struct SavedOption {
    provider: String,
    plan: Plan,
    cost: SavedCost,
    instances: Vec<SavedInstance>,
    jobs: Vec<SavedJob>,
    services: Vec<Bought>,
    commitments: Vec<SavedCommitment>,
}

#[derive(Deserialize)]
struct SavedCost {
    overall: f64,
}

#[derive(Deserialize)]
struct Bought {
    offer: String,
    billing: String,
}

#[derive(Deserialize)]
struct SavedInstance {
    id: String,
    #[serde(flatten)]
    bought: Bought,
    stays_on: bool,
    size: Size,
    start: Millis,
    end: Millis,
    copies: Option<usize>,
}

#[derive(Deserialize)]
struct SavedJob {
    name: String,
    instance: String,
    start: Millis,
    end: Millis,
    #[serde(default)]
    tests: Vec<String>,
}

#[derive(Deserialize)]
struct SavedCommitment {
    #[serde(flatten)]
    bought: Bought,
    count: Option<i64>,
    size: Size,
    overflows: bool,
}

/// Searches, and takes the option of that rank. Without one, says why.
pub(crate) fn choose(problem: &Problem, options: &Options, rank: usize) -> Result<Result<Chosen, String>, InputError> {
    let (result, rows) = rank_options(problem, &Options { top: options.top.max(rank), ..options.clone() })?;
    if let Some(no_answer) = result.no_answer {
        return Ok(Err(no_answer.to_string()));
    }
    let row = pick(&rows, rank).map_err(InputError::new)?;
    let (workload, deployment) =
        (row.variant.clone().unwrap_or_else(|| problem.workload.clone()), row.deployment.clone());
    let replayed = deployment.spread.as_ref().map(|spread| spread.order.clone());
    Ok(Ok(Chosen {
        order: replayed.unwrap_or_else(|| Order::of(&workload, &deployment, options.max_parallel)),
        deadline: result.context.deadline.unwrap_or(Millis::NEVER),
        overall: row.bill.cost.overall,
        tests: workload.jobs.iter().map(|job| workload.units_of(job).map(str::to_owned).collect()).collect(),
        workload,
        deployment,
    }))
}

fn pick<T>(options: &[T], rank: usize) -> Result<&T, String> {
    options.get(rank.wrapping_sub(1)).ok_or_else(|| format!("there is no option {rank}: the last is {}", options.len()))
}

impl Saved {
    pub(crate) fn load(&self, workload: &Arc<Workload>) -> Result<Chosen, InputError> {
        let source = Source::read(Path::new(&self.path))?;
        let fail = |message: String| InputError::new(format!("{}: {message}", source.name));
        let result: SavedResult = serde_json::from_str(&source.text)
            .map_err(|error| fail(format!("this is not what `recommend --format json` writes: {error}")))?;
        if result.format > FORMAT {
            return Err(fail(format!("its format {} is newer than this program: upgrade it", result.format)));
        }
        if (&result.currency, result.horizon) != (&workload.market.currency, workload.demand.horizon) {
            return Err(fail("its currency or horizon is not the problem's: run `recommend` again".to_owned()));
        }
        let option = pick(&result.recommendations, self.rank).map_err(fail)?;
        let mismatch = |message| fail(format!("{message}; it was saved for another problem, so run `recommend` again"));
        let (workload, jobs) = option.jobs_of(workload).map_err(mismatch)?;
        let deployment = option.deployment(&workload, &jobs).map_err(mismatch)?;
        let keeps_order =
            |(job, own): (&Job, &&SavedJob)| job.after.iter().all(|&earlier| jobs[earlier].end <= own.start);
        if let Some((job, _)) = workload.jobs.iter().zip(&jobs).find(|&pair| !keeps_order(pair)) {
            return Err(mismatch(format!("`{}` starts before a job that it follows", job.name)));
        }
        Ok(Chosen {
            order: Order::of(&workload, &deployment, result.max_parallel),
            deadline: result.deadline,
            overall: option.cost.overall,
            tests: jobs.iter().map(|job| job.tests.clone()).collect(),
            workload,
            deployment,
        })
    }
}

impl SavedOption {
    /// The problem with these shards, and the saved job for each of its jobs.
    fn jobs_of(&self, workload: &Arc<Workload>) -> Result<(Arc<Workload>, Vec<&SavedJob>), String> {
        let mut workload = workload.clone();
        if let Some(Sharded { template, .. }) = workload.sharded.clone().as_deref() {
            let shard = |saved: &SavedJob| {
                let speed = self
                    .offer(&workload, &self.instances.first()?.bought)
                    .map_or(1.0, |at| workload.market.offers[at].speed);
                let execution = (saved.end - saved.start).scaled(speed) - template.phases[0] - template.phases[2];
                let phases = [template.phases[0], execution.max(Millis::ZERO), template.phases[2]];
                Some(Job { name: saved.name.clone(), phases, ..template.clone() })
            };
            let shards = self.jobs.iter().filter(|job| !job.tests.is_empty()).filter_map(shard).collect_vec();
            if shards.is_empty() {
                return Err("it has no shards".to_owned());
            }
            workload = workload.with_shards(shards);
        }
        let mut saved: FxHashMap<&str, &SavedJob> = self.jobs.iter().map(|job| (&*job.name, job)).collect();
        let find = |job: &Job| saved.remove(&*job.name).ok_or_else(|| format!("it has no job `{}`", job.name));
        let jobs = workload.jobs.iter().map(find).try_collect()?;
        saved.into_keys().min().map_or(Ok((workload, jobs)), |name| Err(format!("the problem has no job `{name}`")))
    }

    fn offer(&self, workload: &Workload, bought: &Bought) -> Result<usize, String> {
        let is_it = |offer: &crate::catalog::Offer| {
            offer.name == bought.offer && (offer.kind == Kind::Service || offer.provider.name == self.provider)
        };
        let found = workload.market.offers.iter().positions(is_it).exactly_one();
        found.map_err(|found| format!("{} of the catalogs sell `{}`, not one (--catalog)", found.count(), bought.offer))
    }

    /// What draws on a pool is bought pay-as-you-go, but saved under the pool's name.
    fn purchase(&self, workload: &Workload, bought: &Bought, is_commitment: bool) -> Result<Purchase, String> {
        let index = self.offer(workload, bought)?;
        let offer = &workload.market.offers[index];
        let billing = offer.find_billing(&bought.billing)?;
        let metered = offer.pay_as_you_go().filter(|_| !is_commitment && offer.is_pool(&offer.billings[billing]));
        Ok(Purchase { offer: index, billing: metered.unwrap_or(billing) })
    }

    fn deployment(&self, workload: &Workload, jobs: &[&SavedJob]) -> Result<Deployment, String> {
        let index_of: FxHashMap<&str, usize> = self.instances.iter().map(|instance| &*instance.id).zip(0..).collect();
        let placement = |job: &&SavedJob| {
            let instance =
                *index_of.get(&*job.instance).ok_or_else(|| format!("it has no instance `{}`", job.instance))?;
            Ok::<_, String>(Placement { instance, start: job.start, end: job.end.max(job.start) })
        };
        let instance = |saved: &SavedInstance| {
            let purchase = self.purchase(workload, &saved.bought, false)?;
            let overflows = |pool: &SavedCommitment| pool.overflows && pool.bought.offer == saved.bought.offer;
            let offer = &workload.market.offers[purchase.offer];
            let first =
                jobs.iter().filter(|job| job.instance == saved.id).map(|job| job.start).min().unwrap_or(saved.end);
            let has_waited = first - saved.start >= offer.startup + workload.instance_setup;
            Ok::<_, String>(Instance {
                purchase,
                size: offer.with_disk_for(usable_size(offer, saved.size)?, Size::ZERO),
                start: saved.start,
                end: saved.end.max(saved.start),
                standing: saved.copies.unwrap_or(saved.stays_on.into()),
                is_cold: !saved.stays_on
                    || has_waited && (offer.startup > Millis::ZERO || self.commitments.iter().any(overflows)),
            })
        };
        let mut commitments = Vec::new();
        for saved in &self.commitments {
            let (purchase, count) = (self.purchase(workload, &saved.bought, true)?, saved.count.unwrap_or(0));
            let offer = &workload.market.offers[purchase.offer];
            let holding =
                Holding { size: saved.size - (offer.sold(offer.smallest()) - offer.smallest()) * count, count };
            commitments
                .extend(offer.is_pool(&offer.billings[purchase.billing]).then_some(Commitment { purchase, holding }));
        }
        Ok(Deployment {
            plan: self.plan,
            instances: self.instances.iter().map(instance).try_collect()?,
            placements: jobs.iter().map(placement).try_collect()?,
            services: self.services.iter().map(|service| self.purchase(workload, service, false)).try_collect()?,
            commitments,
            spread: None,
        })
    }
}

impl Chosen {
    /// What it takes and costs at its problem's times, with the commitments that it has made.
    pub(crate) fn expected(&self) -> (Arc<Workload>, Deployment, crate::cost::Bill) {
        let (timed, mut deployment) = forecast(&self.workload, &self.deployment, self.order.clone());
        let pools = std::mem::take(&mut deployment.commitments);
        crate::cost::commit(&timed, &mut deployment, &timed.demand, false);
        deployment.commitments = pools;
        let bill = crate::cost::bill(&timed, &deployment, &timed.demand);
        (timed, deployment, bill)
    }
}
