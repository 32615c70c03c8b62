//! Reads an option back from what `recommend --format json` wrote.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::chosen::{Chosen, as_played, pick};
use super::result::{FORMAT, PlannedCommitment, PlannedInstance, PlannedJob, PlannedService};
use crate::base::input::{InputError, Source};
use crate::base::units::{Holding, Millis, Size};
use crate::catalog::{Kind, Offer};
use crate::deployment::{
    Checked, Commitment, Contract, Deployment, Instance, Order, Placement, Plan, Rules, Violation, check_saved,
};
use crate::problem::{Job, Problem, Purchase, Sharded, Workload, shard_name, usable_size};
use crate::simulate::retimed;

/// An option in what `recommend --format json` wrote.
#[derive(Debug, Clone)]
pub struct Saved {
    /// The file.
    pub path: PathBuf,
    /// Counts from 1.
    pub rank: usize,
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
    instances: Vec<PlannedInstance>,
    jobs: Vec<PlannedJob>,
    services: Vec<PlannedService>,
    commitments: Vec<PlannedCommitment>,
}

#[derive(Deserialize)]
struct SavedCost {
    overall: f64,
}

/// A saved option, against the problem as it is now.
pub(crate) struct Reopened {
    /// At the problem's times, or else the rule that it now breaks.
    pub(crate) chosen: Result<Chosen, Violation>,
    pub(super) deadline: Millis,
    pub(super) overall: f64,
    /// How long each job took in the file.
    pub(super) planned: Vec<Millis>,
}

impl Saved {
    /// An error means that the file is not a result for this problem's jobs and offers.
    pub(crate) fn open(&self, problem: &Problem) -> Result<Reopened, InputError> {
        let source = Source::read(Path::new(&self.path))?;
        let fail = |message: String| InputError::new(format!("{}: {message}", source.name));
        let result: SavedResult = serde_json::from_str(&source.text)
            .map_err(|error| fail(format!("this is not what `recommend --format json` writes: {error}")))?;
        if result.format > FORMAT {
            return Err(fail(format!("its format {} is newer than this program: upgrade it", result.format)));
        }
        if (&result.currency, result.horizon) != (&problem.workload.market.currency, problem.workload.demand.horizon) {
            return Err(fail("its currency or horizon is not the problem's: run `recommend` again".to_owned()));
        }
        let option = pick(&result.recommendations, self.rank).map_err(fail)?;
        let mismatch = |message| fail(format!("{message}; it was saved for another problem, so run `recommend` again"));
        let (workload, jobs) = option.jobs_of(&problem.workload.with_kept_jobs()).map_err(mismatch)?;
        let saved = option.deployment(&workload, &jobs).map_err(mismatch)?;
        let (deadline, overall) = (result.deadline, option.cost.overall);
        let planned = saved.placements.iter().map(|job| job.end - job.start).collect();
        let tests = jobs.iter().map(|job| job.tests.clone()).collect();
        let chosen = at_todays_times(&workload, saved, result.max_parallel).map(|(deployment, order)| Chosen {
            deployment,
            order,
            deadline,
            overall,
            tests,
        });
        Ok(Reopened { chosen, deadline, overall, planned })
    }
}

/// Checks a saved timetable's needs, order and locks, and plays it again if startups or durations have changed.
fn at_todays_times(
    workload: &Arc<Workload>,
    saved: Deployment,
    max_parallel: Option<usize>,
) -> Result<(Checked, Order), Violation> {
    check_saved(workload, &saved, max_parallel)?;
    let order = Order::within(workload, &saved, max_parallel);
    let replayed =
        |_| Checked::new(workload, retimed(workload, &saved, &order, &saved.requests(workload)), Rules::MAY_QUEUE);
    let fixed =
        workload.timings.is_none().then(|| Checked::new(workload, saved.clone(), Rules::MAY_QUEUE).or_else(replayed));
    match fixed.transpose()?.filter(|fixed| !fixed.needs_playing()) {
        Some(fixed) => Ok((fixed, order)),
        None => Ok((as_played(workload, &saved, &order)?.0, order)),
    }
}

impl SavedOption {
    /// The workload with these shards, and the saved job for each of its jobs.
    fn jobs_of(&self, workload: &Arc<Workload>) -> Result<(Arc<Workload>, Vec<&PlannedJob>), String> {
        let workload = match &workload.sharded {
            Some(sharded) => self.with_shards(workload, sharded)?,
            None => workload.clone(),
        };
        let mut saved: FxHashMap<&str, &PlannedJob> = self.jobs.iter().map(|job| (&*job.name, job)).collect();
        let find = |job: &Job| saved.remove(&*job.name).ok_or_else(|| format!("it has no job `{}`", job.name));
        let jobs = workload.jobs.iter().map(find).try_collect()?;
        saved.into_keys().min().map_or(Ok((workload, jobs)), |name| Err(format!("the problem has no job `{name}`")))
    }

    /// Each shard takes the time of its tests as they are now. Where the lists name what the problem does not have, as after
    /// another `--unit`, nothing says how long that is, so the shards keep their saved lengths.
    fn with_shards(
        &self,
        workload: &Workload,
        Sharded { tests, template, .. }: &Sharded,
    ) -> Result<Arc<Workload>, String> {
        let shards = self.jobs.iter().filter(|job| !job.tests.is_empty()).collect_vec();
        let instance = self.instances.first().filter(|_| !shards.is_empty()).ok_or("it has no shards")?;
        let is_named_alike =
            shards.iter().enumerate().all(|(index, shard)| shard.name == shard_name(&template.name, index));
        let lists = shards.iter().map(|shard| &shard.tests[..]).collect_vec();
        if let Some(split) = tests.split_by_lists(&lists).filter(|_| is_named_alike) {
            return Ok(workload.with_split(&split));
        }
        let host = workload.market.offers[self.offer(workload, &instance.offer)?].host();
        let services: Vec<Purchase> =
            self.services.iter().map(|saved| self.purchase(workload, &saved.offer, &saved.billing)).try_collect()?;
        let without_tests =
            workload.with_shards(vec![template.clone()]).footprints(host, &services).pop().unwrap_or_default();
        let shard = |saved: &&PlannedJob| {
            let execution = (saved.end - saved.start - without_tests.duration()).max(Millis::ZERO).scaled(host.speed);
            Job {
                name: saved.name.clone(),
                phases: [template.phases[0], execution, template.phases[2]],
                ..template.clone()
            }
        };
        Ok(workload.with_shards(shards.iter().map(shard).collect()))
    }

    fn offer(&self, workload: &Workload, name: &str) -> Result<usize, String> {
        let mut kept = workload.jobs.iter().filter(|job| job.is_kept()).filter_map(|job| Some(job.runner?.offer));
        if let Some(offer) = kept.find(|&offer| workload.market.offers[offer].name == name) {
            return Ok(offer);
        }
        let is_it =
            |offer: &Offer| offer.name == name && (offer.kind == Kind::Service || offer.provider.name == self.provider);
        let found = workload.market.offers.iter().positions(is_it).exactly_one();
        found.map_err(|found| format!("{} of the catalogs sell `{name}`, not one (--catalog)", found.count()))
    }

    fn purchase(&self, workload: &Workload, offer: &str, billing: &str) -> Result<Purchase, String> {
        let offer = self.offer(workload, offer)?;
        Ok(Purchase { offer, billing: workload.market.offers[offer].find_billing(billing)? })
    }

    fn instance(&self, workload: &Workload, saved: &PlannedInstance, first_job: Millis) -> Result<Instance, String> {
        let (market, purchase) = (&workload.market, self.purchase(workload, &saved.offer, &saved.billing)?);
        let offer = &market.offers[purchase.offer];
        let contract = if saved.stays_on {
            // The file does not say whether runs may overflow. They may if it leaves time for a startup, and they do if it has
            // too few copies for them and pays for some as it goes.
            let leaves_time = first_job - saved.start >= offer.startup + workload.instance_setup;
            let has_too_few =
                saved.copies.max(1) < workload.demand.copies(saved.end - first_job + workload.instance_setup);
            let overflows = |pool: &PlannedCommitment| pool.overflows && pool.offer == saved.offer;
            let may_overflow = leaves_time && (offer.startup > Millis::ZERO || has_too_few)
                || has_too_few && self.commitments.iter().any(overflows);
            Contract::standing(market, purchase, may_overflow).or(Contract::standing(market, purchase, false))
        } else {
            Contract::started(market, purchase)
        };
        let contract =
            contract.ok_or_else(|| format!("`{}` cannot be bought so under `{}`", saved.offer, saved.billing))?;
        Ok(Instance {
            contract: contract.with_copies(saved.copies),
            size: offer.with_disk_for(usable_size(offer, saved.size)?, Size::ZERO),
            start: saved.start,
            end: saved.end.max(saved.start),
        })
    }

    fn deployment(&self, workload: &Workload, jobs: &[&PlannedJob]) -> Result<Deployment, String> {
        let index_of: FxHashMap<&str, usize> = self.instances.iter().map(|instance| &*instance.id).zip(0..).collect();
        let placement = |job: &&PlannedJob| {
            let instance =
                *index_of.get(&*job.instance).ok_or_else(|| format!("it has no instance `{}`", job.instance))?;
            Ok::<_, String>(Placement { instance, start: job.start, end: job.end.max(job.start) })
        };
        let first_jobs = jobs.iter().map(|job| (&*job.instance, job.start)).into_grouping_map().min();
        let instance = |saved: &PlannedInstance| {
            self.instance(workload, saved, first_jobs.get(&*saved.id).copied().unwrap_or(saved.end))
        };
        let service = |saved: &PlannedService| {
            let contract = Contract::started(&workload.market, self.purchase(workload, &saved.offer, &saved.billing)?);
            contract.ok_or_else(|| format!("`{}` is not a service", saved.offer))
        };
        let mut commitments = Vec::new();
        for saved in &self.commitments {
            let (purchase, count) =
                (self.purchase(workload, &saved.offer, &saved.billing)?, saved.count.unwrap_or(0) as i64);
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
            services: self.services.iter().map(service).try_collect()?,
            commitments,
            spread: None,
        })
    }
}
