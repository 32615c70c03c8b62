//! Instances, and the instance and start time of each job.

mod check;
#[cfg(test)]
mod check_tests;
mod contract;
mod kept;
mod occupancy;
mod order;
mod spread;
mod today;
mod violation;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

pub(crate) use check::{Checked, Rules, check_saved};
pub(crate) use contract::Contract;
use itertools::Itertools;
pub(crate) use kept::Outline;
pub(crate) use occupancy::{LockLoad, Occupancy};
pub(crate) use order::Order;
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use spread::{Played, Rented, Spread, Tenant};
pub(crate) use today::{Hosts, Timetable};
pub(crate) use violation::Violation;

use crate::base::input::keyword;
use crate::base::units::{Holding, Millis, Size};
use crate::catalog::{Billing, Kind, Offer};
use crate::demand::{Demand, Pulse, peak_of_one_run};
use crate::problem::{Footprint, Project, Purchase, Workload};
use crate::timing::quantile;

/// How the jobs are ordered, from the least change to the most freedom.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    /// Today's stages. Each job starts as soon as its stage, `after`, the limits and the room on its VM allow.
    Current,
    /// Jobs regrouped into stages. A stage's jobs start together, once the stage before has ended.
    Stages,
    /// No barriers: each job has its own start offset.
    Free,
}

impl FromStr for Plan {
    type Err = String;
    fn from_str(text: &str) -> Result<Plan, String> {
        keyword(text, "plan", &[("current", Plan::Current), ("stages", Plan::Stages), ("free", Plan::Free)])
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(["current", "stages", "free"][*self as usize])
    }
}

/// One run of the suite, as every run repeats it.
#[derive(Debug, Clone)]
pub(crate) struct Deployment {
    pub(crate) plan: Plan,
    pub(crate) instances: Vec<Instance>,
    /// One for each job.
    pub(crate) placements: Vec<Placement>,
    pub(crate) services: Vec<Contract>,
    pub(crate) commitments: Vec<Commitment>,
    /// Present where the times above are expected ones.
    pub(crate) spread: Option<std::sync::Arc<Spread>>,
}

/// An offer at a size under a contract, from its request to its release.
#[derive(Debug, Clone)]
pub(crate) struct Instance {
    pub(crate) contract: Contract,
    pub(crate) size: Size,
    pub(crate) start: Millis,
    pub(crate) end: Millis,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Placement {
    pub(crate) instance: usize,
    pub(crate) start: Millis,
    pub(crate) end: Millis,
}

/// A pool, paid for in advance, from which an offer's instances or slots draw.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Commitment {
    pub(crate) purchase: Purchase,
    pub(crate) holding: Holding,
}

impl Instance {
    pub(crate) fn offer<'a>(&self, workload: &'a Workload) -> &'a Offer {
        &workload.market.offers[self.contract.offer()]
    }

    pub(crate) fn startup(&self, workload: &Workload) -> Millis {
        if self.contract.is_cold() { self.offer(workload).startup } else { Millis::ZERO }
    }

    /// How long a run occupies a copy that is already on.
    pub(crate) fn occupied(&self, workload: &Workload) -> Millis {
        self.end - self.start - self.startup(workload)
    }
}

impl Deployment {
    /// From the trigger to the last instance's end.
    pub(crate) fn duration(&self) -> Millis {
        self.instances.iter().map(|instance| instance.end).max().unwrap_or_default()
    }

    /// The shortest deadline that it meets.
    pub(crate) fn takes(&self) -> Millis {
        self.spread.as_ref().map_or_else(|| self.duration(), |spread| spread.at_confidence)
    }

    /// What it held, if it was played on the starts of `demand`.
    pub(crate) fn played_on(&self, demand: &Demand) -> Option<&Played> {
        self.played().filter(|played| played.demand.has_starts_of(demand))
    }

    pub(crate) fn played(&self) -> Option<&Played> {
        self.spread.as_ref()?.played.as_ref()
    }

    /// A job's wait for its runner, at the confidence.
    pub(crate) fn wait(&self, workload: &Workload) -> Millis {
        if let Some(spread) = &self.spread {
            return spread.wait_at_confidence;
        }
        let wait = |(placement, request): (&Placement, Millis)| {
            let instance = &self.instances[placement.instance];
            // A VM that is started ahead keeps waiting only the jobs that the trigger releases.
            let is_first = instance.start == Millis::ZERO && placement.start <= instance.contract.lead(workload);
            if is_first || request < placement.start { instance.startup(workload) } else { Millis::ZERO }
        };
        let waits = self.placements.iter().zip(self.requests(workload)).map(wait).sorted_unstable().collect_vec();
        quantile(&waits, workload.confidence.0)
    }

    /// For each instance, the most jobs that it runs at once.
    pub(crate) fn most_at_once(&self) -> Vec<i64> {
        let pulse = |&job: &usize| Pulse {
            from: self.placements[job].start,
            to: self.placements[job].end,
            holding: Holding::counted(1),
        };
        let peak = |jobs: &Vec<usize>| peak_of_one_run(&jobs.iter().map(pulse).collect_vec()).count;
        self.jobs_by_instance().iter().map(peak).collect()
    }

    /// The most jobs for each vCPU on any instance.
    pub(crate) fn crowding(&self) -> f64 {
        let levels =
            self.instances.iter().zip(self.most_at_once()).map(|(on, jobs)| jobs as f64 / on.size.natural()[0]);
        levels.filter(|level| level.is_finite()).fold(0.0, f64::max)
    }

    pub(crate) fn kind(&self, workload: &Workload) -> Kind {
        self.instances[0].offer(workload).kind
    }

    pub(crate) fn footprints(&self, workload: &Workload) -> Vec<Footprint> {
        workload.footprints(self.instances[0].offer(workload).host(), &self.service_purchases())
    }

    pub(crate) fn project<'a>(&self, workload: &'a Workload) -> Project<'a> {
        Project::new(workload, self.instances[0].offer(workload).host(), &self.service_purchases())
    }

    pub(crate) fn service_purchases(&self) -> Vec<Purchase> {
        self.services.iter().map(|service| service.meter()).collect()
    }

    /// Those of its instances, then those of its services.
    pub(crate) fn contracts(&self) -> impl Iterator<Item = Contract> {
        self.instances.iter().map(|instance| instance.contract).chain(self.services.iter().copied())
    }

    /// The pool that covers some of what is bought under `purchase`.
    pub(crate) fn pool_of(&self, workload: &Workload, purchase: Purchase) -> Option<&Commitment> {
        let offer = &workload.market.offers[purchase.offer];
        let pool = self.commitments.iter().find(|pool| pool.purchase.offer == purchase.offer);
        pool.filter(|_| offer.draws_on_pool(&offer.billings[purchase.billing]))
    }

    /// The billing whose periods and minimum count. An hourly pool covers time as it is metered, and a pool of capacity
    /// is paid for whatever the meter says.
    pub(crate) fn rounded_by(&self, workload: &Workload, contract: Contract) -> Purchase {
        let pool = self.pool_of(workload, contract.meter()).map(|pool| pool.purchase);
        pool.filter(|&pool| !workload.market.billing(pool).is_hourly_pool()).unwrap_or(contract.meter())
    }

    /// That of the pool that a contract draws from, or else its own.
    pub(crate) fn billing_in_effect<'a>(&self, workload: &'a Workload, contract: Contract) -> &'a Billing {
        workload.market.billing(self.pool_of(workload, contract.meter()).map_or(contract.meter(), |pool| pool.purchase))
    }

    /// Everything that is paid for in advance: the pools, and the reserved VMs.
    pub(crate) fn committed(&self, workload: &Workload) -> BTreeMap<Purchase, Holding> {
        let mut committed: BTreeMap<Purchase, Holding> =
            self.commitments.iter().map(|pool| (pool.purchase, pool.holding)).collect();
        for instance in &self.instances {
            let offer = instance.offer(workload);
            if offer.is_reserved(workload.market.billing(instance.contract.meter())) {
                let holding = committed.entry(instance.contract.meter()).or_default();
                *holding = *holding + Holding::instance(instance.size) * instance.contract.copies() as i64;
            }
        }
        committed
    }

    /// For each service, the slots that jobs hold.
    pub(crate) fn slot_pulses(&self, footprints: &[Footprint]) -> Vec<Vec<Pulse>> {
        let mut pulses = vec![Vec::new(); self.services.len()];
        for (footprint, placement) in footprints.iter().zip(&self.placements) {
            footprint
                .supplied
                .iter()
                .for_each(|supplied| pulses[supplied.service].push(supplied.pulse(placement.start)));
        }
        pulses
    }

    /// Each job's stage. Absent under a free plan.
    pub(crate) fn stages(&self, workload: &Workload) -> Option<Vec<usize>> {
        match self.plan {
            Plan::Free => None,
            Plan::Current => {
                let mut stage_of = vec![0; self.placements.len()];
                workload
                    .stages()
                    .iter()
                    .enumerate()
                    .for_each(|(stage, jobs)| jobs.iter().for_each(|&job| stage_of[job] = stage));
                Some(stage_of)
            }
            Plan::Stages => {
                let requests = self.requests(workload);
                let barriers: Vec<Millis> = requests.iter().copied().sorted().dedup().collect();
                Some(requests.iter().map(|request| barriers.partition_point(|barrier| barrier < request)).collect())
            }
        }
    }

    /// Each instance's jobs, by start.
    pub(crate) fn jobs_by_instance(&self) -> Vec<Vec<usize>> {
        let mut jobs = vec![Vec::new(); self.instances.len()];
        for (job, placement) in self.placements.iter().enumerate() {
            jobs[placement.instance].push(job);
        }
        jobs.iter_mut()
            .for_each(|jobs| jobs.sort_by_key(|&job| (self.placements[job].start, self.placements[job].end)));
        jobs
    }

    /// When the pipeline releases each job. A container or runner is requested only then, so its first job starts
    /// later.
    pub(crate) fn requests(&self, workload: &Workload) -> Vec<Millis> {
        let mut requests: Vec<Millis> = self.placements.iter().map(|placement| placement.start).collect();
        let is_on_request = |instance: &Instance| instance.offer(workload).kind != Kind::Vm;
        if self.instances.iter().any(is_on_request) {
            for (instance, jobs) in self.instances.iter().zip(self.jobs_by_instance()).filter(|on| is_on_request(on.0))
            {
                // Jobs that take no time can share the first start; the earliest in `after` order opens the instance.
                let first =
                    jobs.iter().take_while(|&&job| self.placements[job].start == self.placements[jobs[0]].start);
                let may_open =
                    |job: &&usize| workload.jobs[**job].after.iter().all(|&e| self.placements[e].end <= instance.start);
                if let Some(&job) = first.clone().find(may_open).or(jobs.first()) {
                    requests[job] = instance.start;
                }
            }
        }
        requests
    }
}
