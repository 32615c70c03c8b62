//! Deployments in which jobs stay on the runners that they have today.

use std::sync::Arc;

use itertools::Itertools;

use super::{Contract, Deployment, Instance, Order, Placement, Plan, Tenant};
use crate::base::units::Millis;
use crate::catalog::{Kind, Platform};
use crate::problem::{Market, Purchase, Runner, Workload};

/// A deployment and its order. Its times are still to be played.
pub(crate) struct Outline {
    pub(crate) workload: Arc<Workload>,
    pub(crate) deployment: Deployment,
    pub(crate) order: Order,
}

impl Contract {
    /// Pay-as-you-go. Absent for an offer that is only sold reserved.
    pub(crate) fn of_runner(market: &Market, runner: Runner) -> Option<Contract> {
        let billing = market.offers[runner.offer].pay_as_you_go().unwrap_or(0);
        Contract::started(market, Purchase { offer: runner.offer, billing })
    }
}

impl Deployment {
    /// Begins a further instance at each job that `may_wait` for one that the solver did not see, so that no runner
    /// stands idle meanwhile.
    fn split_instances(&mut self, order: &Order, may_wait: impl Fn(usize) -> bool) {
        let mut continued_on = vec![None; self.instances.len()];
        for &job in &order.sequence {
            let planned = self.placements[job].instance;
            if continued_on[planned].is_some() && may_wait(job) {
                continued_on[planned] = Some(self.instances.len());
                self.instances.push(self.instances[planned].clone());
            }
            self.placements[job].instance = *continued_on[planned].get_or_insert(planned);
        }
    }

    /// The runners other than their instances that its jobs had in some of the runs that were played.
    pub(crate) fn earlier_runners(&self) -> impl Iterator<Item = Runner> {
        let rented = self.played().into_iter().flat_map(|played| &played.rented);
        rented.filter_map(|rented| if let Tenant::Runner(runner) = rented.tenant { Some(runner) } else { None })
    }
}

fn on_runner(market: &Market, runner: Runner) -> Option<Instance> {
    let contract = Contract::of_runner(market, runner)?;
    Some(Instance { contract, size: runner.size, start: Millis::ZERO, end: Millis::ZERO })
}

fn unplayed(instance: usize) -> Placement {
    Placement { instance, start: Millis::ZERO, end: Millis::ZERO }
}

impl Outline {
    /// Every job on a runner of its own, for a workload in which all are kept.
    pub(crate) fn of_today(workload: &Arc<Workload>) -> Option<Outline> {
        let runners: Vec<Runner> = workload.jobs.iter().map(|job| job.runner).collect::<Option<_>>()?;
        // The first instance speaks for a deployment, so it is one of those that the search could choose.
        let (offers, searched) =
            (&workload.market.offers, Platform { os: workload.market.os, arch: workload.market.arch });
        let is_apart = |&job: &usize| {
            let offer = &offers[runners[job].offer];
            (offer.os != searched.os, offer.arch != searched.arch, !offer.is_priced())
        };
        let hosts = (0..runners.len()).sorted_by_key(is_apart).collect_vec();
        let mut placements = vec![unplayed(0); hosts.len()];
        hosts.iter().enumerate().for_each(|(instance, &job)| placements[job] = unplayed(instance));
        let instances = hosts.iter().map(|&job| on_runner(&workload.market, runners[job])).collect::<Option<_>>()?;
        let (services, commitments) = Default::default();
        let deployment = Deployment { plan: Plan::Current, instances, placements, services, commitments, spread: None };
        let after = workload.jobs.iter().map(|job| job.after.clone()).collect();
        let order = Order::staged(&deployment.stages(workload)?, after, workload.order.clone());
        Some(Outline { workload: workload.clone(), deployment, order })
    }

    /// With the workload's kept jobs, each on a further instance.
    pub(crate) fn with_kept_jobs(self) -> Option<Outline> {
        if self.workload.kept.is_none() {
            return Some(self);
        }
        let Outline { workload, mut deployment, order } = Outline { workload: self.workload.with_kept_jobs(), ..self };
        let moving = workload.jobs.iter().positions(|job| !job.is_kept()).collect_vec();
        let follows_kept = |job: usize| workload.jobs[moving[job]].after.iter().any(|&it| workload.jobs[it].is_kept());
        if deployment.kind(&workload) != Kind::Vm {
            deployment.split_instances(&order, follows_kept);
        }
        let mut planned = std::mem::take(&mut deployment.placements).into_iter();
        for job in &workload.jobs {
            let kept = job.runner.filter(|runner| runner.is_kept);
            deployment.placements.push(kept.map(|_| unplayed(deployment.instances.len())).or_else(|| planned.next())?);
            deployment
                .instances
                .extend(kept.map(|runner| on_runner(&workload.market, runner).ok_or(())).transpose().ok()?);
        }
        let is_kept = |job: &usize| workload.jobs[*job].is_kept();
        let mut after = workload.jobs.iter().map(|job| job.after.clone()).collect_vec();
        // Each job's place in the sequence and its stage, as that of a job that moves and a number of steps after it.
        let (mut places, mut stages) = (vec![(0, 0); after.len()], vec![(0, 0); after.len()]);
        for (place, &job) in order.sequence.iter().enumerate() {
            after[moving[job]].retain(is_kept);
            after[moving[job]].extend(order.after[job].iter().map(|&earlier| moving[earlier]));
            (places[moving[job]], stages[moving[job]]) = ((place + 1, 0), (order.stage[job] + 1, 0));
        }
        for job in workload.order.iter().copied().filter(is_kept) {
            for keys in [&mut places, &mut stages] {
                let (base, steps) = after[job].iter().map(|&earlier| keys[earlier]).max().unwrap_or_default();
                keys[job] = (base, steps + 1);
            }
        }
        // The jobs of a stage start together, so under that plan a kept job has a stage of its own.
        let distinct = stages.iter().copied().sorted().dedup().collect_vec();
        let stage = match deployment.plan {
            Plan::Stages => stages.iter().map(|own| distinct.partition_point(|other| other < own)).collect(),
            _ => deployment.stages(&workload).unwrap_or_else(|| vec![0; after.len()]),
        };
        let order = Order::staged(&stage, after, (0..places.len()).sorted_by_key(|&job| places[job]).collect());
        Some(Outline { workload, deployment, order })
    }
}

impl Order {
    /// `sequence` keeps `after`, and so do the stages.
    fn staged(stage: &[usize], mut after: Vec<Vec<usize>>, mut sequence: Vec<usize>) -> Order {
        after.iter_mut().zip(stage).for_each(|(earlier, &own)| earlier.retain(|&job| stage[job] == own));
        sequence.sort_by_key(|&job| stage[job]);
        Order { stage: stage.to_vec(), after, sequence }
    }
}
