//! What suites ask of any offer that is to run them.

use super::Workload;
use crate::base::units::{Capacity, Millis, Size};
use crate::catalog::Host;

#[derive(Debug, Clone, Default)]
pub(crate) struct Needs {
    /// The name of a job that needs a Docker daemon.
    pub(crate) docker: Option<String>,
    /// The name of a job that needs a GPU.
    pub(crate) gpu: Option<String>,
    /// The longest job's time and name.
    pub(crate) longest: (Millis, String),
    /// Of all jobs and shared resources together.
    pub(super) storage: i64,
}

impl Needs {
    pub(super) fn of(workload: &Workload) -> Needs {
        let mut needs = Needs::default();
        needs.add(workload, 1);
        needs
    }

    /// Takes in a suite of which `runs` can be on one instance at once.
    pub(super) fn add(&mut self, workload: &Workload, runs: usize) {
        let footprints = workload.footprints(Host::VM, &[]);
        for (job, footprint) in workload.jobs.iter().zip(&footprints) {
            let (needs, mut used) = (footprint.needs, job.uses.iter().map(|used| &workload.resources[used.0]));
            if job.needs_docker || used.any(|resource| resource.needs_docker) {
                self.docker.get_or_insert_with(|| job.name.clone());
            }
            if (needs + workload.shared_needs([footprint].into_iter()))[Capacity::Gpu] > 0 {
                self.gpu.get_or_insert_with(|| job.name.clone());
            }
            // A shard can be made shorter.
            if footprint.duration() > self.longest.0 && job.pieces.is_empty() {
                self.longest = (footprint.duration(), job.name.clone());
            }
        }
        let all = footprints.iter().map(|footprint| footprint.needs).sum::<Size>() * runs as i64;
        let shards = workload.sharded.as_ref().map_or(0, |sharded| sharded.tests.most_shards() as i64);
        let all = all + footprints[footprints.len() - 1].needs * shards + workload.shared_needs(footprints.iter());
        self.storage = self.storage.saturating_add(all[Capacity::Storage]).min(Size::UNLIMITED[Capacity::Storage]);
    }
}
