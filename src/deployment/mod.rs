//! Instances, and the instance and start time of each job.

mod check;
mod order;
mod spread;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

pub(crate) use check::{Rules, check};
use itertools::Itertools;
pub(crate) use order::Order;
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use spread::Spread;

use crate::base::input::keyword;
use crate::base::units::{Holding, Millis, Size};
use crate::catalog::{Billing, Kind, Offer};
use crate::demand::Pulse;
use crate::problem::{Footprint, Purchase, Workload};

/// How the jobs are ordered, from the least change to the most freedom.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    /// Today's stages. Each job starts as soon as its stage, `after` and the limits allow.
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
    pub(crate) services: Vec<Purchase>,
    pub(crate) commitments: Vec<Commitment>,
    /// Present where the times above are expected ones.
    pub(crate) spread: Option<std::sync::Arc<Spread>>,
}

/// An offer at a size under a billing, from its request to its release.
#[derive(Debug, Clone)]
pub(crate) struct Instance {
    pub(crate) purchase: Purchase,
    pub(crate) size: Size,
    pub(crate) start: Millis,
    pub(crate) end: Millis,
    /// How many copies stay on between runs. Zero for an instance that is started for each run.
    pub(crate) standing: usize,
    /// Whether its times allow for startup. With standing copies, runs that find them all busy start one of their own.
    pub(crate) is_cold: bool,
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
        &workload.market.offers[self.purchase.offer]
    }

    pub(crate) fn startup(&self, workload: &Workload) -> Millis {
        if self.is_cold { self.offer(workload).startup } else { Millis::ZERO }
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

    /// For each instance, the most jobs that it runs at once.
    pub(crate) fn most_at_once(&self) -> Vec<i64> {
        let pulse = |&job: &usize| Pulse {
            from: self.placements[job].start,
            to: self.placements[job].end,
            holding: Holding::counted(1),
        };
        let peak = |jobs: &Vec<usize>| crate::demand::peak_of_one_run(&jobs.iter().map(pulse).collect_vec()).count;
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
        workload.footprints(self.instances[0].offer(workload).host(), &self.services)
    }

    /// The pool that a purchase draws from, or else itself.
    pub(crate) fn purchase_in_effect(&self, workload: &Workload, purchase: Purchase) -> Purchase {
        let offer = &workload.market.offers[purchase.offer];
        let pool = self.commitments.iter().find(|pool| pool.purchase.offer == purchase.offer);
        pool.filter(|_| offer.draws_on_pool(&offer.billings[purchase.billing])).map_or(purchase, |pool| pool.purchase)
    }

    pub(crate) fn billing_in_effect<'a>(&self, workload: &'a Workload, purchase: Purchase) -> &'a Billing {
        &workload.market.offers[purchase.offer].billings[self.purchase_in_effect(workload, purchase).billing]
    }

    /// Everything that is paid for in advance: the pools, and the reserved VMs.
    pub(crate) fn committed(&self, workload: &Workload) -> BTreeMap<Purchase, Holding> {
        let mut committed: BTreeMap<Purchase, Holding> =
            self.commitments.iter().map(|pool| (pool.purchase, pool.holding)).collect();
        for instance in &self.instances {
            let offer = instance.offer(workload);
            if offer.is_reserved(&offer.billings[instance.purchase.billing]) {
                let holding = committed.entry(instance.purchase).or_default();
                *holding = *holding + Holding::instance(instance.size) * instance.standing as i64;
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

    /// When the pipeline releases each job. A container or runner is requested only then, so its first job starts later.
    pub(crate) fn requests(&self, workload: &Workload) -> Vec<Millis> {
        let mut requests: Vec<Millis> = self.placements.iter().map(|placement| placement.start).collect();
        if self.kind(workload) != Kind::Vm {
            for (instance, jobs) in self.instances.iter().zip(self.jobs_by_instance()) {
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
