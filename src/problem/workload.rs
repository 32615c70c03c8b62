//! The jobs that a deployment is made for, and what running them depends on.

use std::sync::Arc;

use super::kept::Kept;
use super::market::Market;
use super::record::Record;
use super::runners::Runner;
use super::shards::Sharded;
use crate::base::units::{Capacity, Millis, Percent, Size};
use crate::demand::Demand;
use crate::timing::{JobTimes, Timings};

/// Jobs of known durations and needs, their demand and their market.
///
/// A problem has one workload. The solver also asks about others, with the tests split otherwise or the jobs at other
/// times. Each of those is made by a method that says how it differs, and is never changed afterwards: a workload is
/// always handed out in an `Arc`, and only this folder can copy one.
#[derive(Debug)]
pub(crate) struct Workload {
    /// The suite's.
    pub(crate) name: String,
    pub(crate) jobs: Vec<Job>,
    /// Every job, each after those that it follows, and otherwise as in the file.
    pub(crate) order: Vec<usize>,
    pub(crate) resources: Vec<Resource>,
    pub(crate) sharded: Option<Arc<Sharded>>,
    /// The suite's own preparation, on each instance in each run.
    pub(crate) instance_setup: Millis,
    pub(crate) instance_teardown: Millis,
    pub(crate) demand: Demand,
    pub(crate) market: Arc<Market>,
    /// The least size of an instance for a job of unknown needs.
    pub(crate) measured_machine: Size,
    pub(crate) is_machine_known: bool,
    /// Absent where durations are fixed.
    pub(crate) timings: Option<Timings>,
    /// Present where a CI system recorded the runs. The simulator then plays those, and draws none.
    pub(crate) record: Option<Arc<Record>>,
    /// Present where some jobs are set aside. See [`Workload::with_kept_jobs`].
    pub(crate) kept: Option<Arc<Kept>>,
    /// The share of runs that must meet the deadline.
    pub(crate) confidence: Percent,
    /// The cpu that each job claims even if it needs less. See [`Workload::with_crowding_capped`].
    pub(super) cpu_claimed: i64,
}

/// What a job deploys.
#[derive(Debug, Clone)]
pub(crate) struct Resource {
    pub(crate) name: String,
    /// Absent where the file states no capacity, as for a plain lock.
    pub(crate) needs: Option<Size>,
    /// The kind of service that may supply it.
    pub(crate) service: Option<String>,
    /// How many may exist at once, over all runs.
    pub(crate) max_instances: Option<u32>,
    /// For a resource that is deployed once on each instance: how many jobs it serves at once.
    pub(crate) concurrency: Option<u32>,
    /// Otherwise it has a seat for every job of its suite.
    pub(crate) has_stated_concurrency: bool,
    /// It needs more than `needs`, but how much is not known.
    pub(crate) has_unknown_needs: bool,
    pub(crate) needs_docker: bool,
}

/// Tests that run together.
#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) stage: u32,
    /// Setup, execution and teardown.
    pub(crate) phases: [Millis; 3],
    /// On top of its resources. Absent where the file states none.
    pub(crate) needs: Option<Size>,
    /// Resources, and how many of each.
    pub(crate) uses: Vec<(usize, u32)>,
    pub(crate) after: Vec<usize>,
    /// What runs each phase.
    pub(crate) commands: [Option<Arc<str>>; 3],
    pub(crate) times: Option<Arc<JobTimes>>,
    /// For a shard, its pieces of the tests.
    pub(crate) pieces: Arc<[usize]>,
    pub(crate) needs_docker: bool,
    /// Today's runner, by its label or its offer's name.
    pub(crate) runs_on: Option<Arc<str>>,
    /// Absent for a job that has the measured machine.
    pub(crate) runner: Option<Runner>,
}

impl Workload {
    /// A copy to which `change` has been made.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Workload)) -> Arc<Workload> {
        let mut copy = Workload {
            name: self.name.clone(),
            jobs: self.jobs.clone(),
            order: self.order.clone(),
            resources: self.resources.clone(),
            sharded: self.sharded.clone(),
            demand: self.demand.clone(),
            market: self.market.clone(),
            timings: self.timings.clone(),
            record: self.record.clone(),
            kept: self.kept.clone(),
            ..*self
        };
        change(&mut copy);
        Arc::new(copy)
    }

    /// The same jobs, run at other times.
    pub(crate) fn with_demand(&self, demand: Demand) -> Arc<Workload> {
        self.changed(|workload| workload.demand = demand)
    }

    /// The same jobs, each with the setup, execution and teardown that `phases` gives for it.
    pub(crate) fn with_phases(&self, phases: impl Fn(usize, &Job) -> [Millis; 3]) -> Arc<Workload> {
        self.changed(|workload| {
            workload.jobs.iter_mut().enumerate().for_each(|(index, job)| job.phases = phases(index, job));
        })
    }

    /// The same jobs, each claiming enough cpu that at most `crowding` of them share a vCPU. Absent for no cap.
    pub(crate) fn with_crowding_capped(&self, crowding: Option<f64>) -> Arc<Workload> {
        let cpu = crowding.map_or(0, |crowding| Size::at_least([1.0 / crowding; 4])[Capacity::Cpu]);
        self.changed(|workload| workload.cpu_claimed = cpu)
    }

    /// A shared resource without a stated `concurrency` serves as many seats as the suite has jobs for.
    pub(super) fn seat_every_job(&mut self) {
        let mut seats = vec![0u32; self.resources.len()];
        let uses = self.jobs.iter().flat_map(|job| &job.uses);
        uses.for_each(|&(used, count)| seats[used] = seats[used].saturating_add(count));
        for (resource, seats) in self.resources.iter_mut().zip(seats).filter(|pair| !pair.0.has_stated_concurrency) {
            resource.concurrency = resource.concurrency.map(|_| seats.max(1));
        }
    }

    /// Today's stages, in order. A job that follows one of a later stage joins that stage.
    pub(crate) fn stages(&self) -> Vec<Vec<usize>> {
        let mut stage_of = vec![0; self.jobs.len()];
        for &job in &self.order {
            stage_of[job] =
                self.jobs[job].after.iter().map(|&earlier| stage_of[earlier]).fold(self.jobs[job].stage, u32::max);
        }
        let mut by_stage = self.order.clone();
        by_stage.sort_by_key(|&job| stage_of[job]);
        by_stage.chunk_by(|&a, &b| stage_of[a] == stage_of[b]).map(<[usize]>::to_vec).collect()
    }
}
