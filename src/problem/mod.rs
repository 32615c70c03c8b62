//! A suite, its demand and the offers that could run it: validated, and immutable once built.

mod file;
mod footprint;
mod graph;
mod jobs;
mod market;
mod matrix;
mod needs;
mod notes;
mod pricing;
mod project;
mod purchase;
mod shards;
mod sharing;
mod test_list;
mod timings;
mod tweak;

use std::path::Path;
use std::sync::Arc;

pub(crate) use file::ProblemFile;
pub(crate) use footprint::{Footprint, Phase};
pub(crate) use jobs::is_shard_name;
pub(crate) use market::Market;
pub use matrix::Matrix;
pub use pricing::Overrides;
pub(crate) use project::{Activity, Claim, Lock, Project};
pub use purchase::Choice;
pub(crate) use purchase::{Purchase, Setup, usable_size};
pub(crate) use shards::{Sharded, Split};
pub use sharing::Sharing;
pub(crate) use sharing::SharingFile;
pub(crate) use sharing::{SharedSuite, Stage};
pub use tweak::Tweak;

use crate::base::input::{InputError, Source};
use crate::base::units::{Millis, Percent, Size};
use crate::demand::Demand;
use crate::timing::{JobTimes, Timings};

pub(crate) const MOST_JOBS: usize = 200_000;

/// A test suite, how often it runs, and the offers that could run it.
#[derive(Debug, Clone)]
pub struct Problem {
    pub(crate) name: String,
    pub(crate) deadline: Option<Millis>,
    pub(crate) demand: Demand,
    /// The suite's own preparation, on each instance in each run.
    pub(crate) instance_setup: Millis,
    pub(crate) instance_teardown: Millis,
    pub(crate) current: Option<Setup>,
    /// The least size of an instance for a job of unknown needs.
    pub(crate) measured_machine: Size,
    pub(crate) is_machine_known: bool,
    pub(crate) resources: Vec<Resource>,
    pub(crate) jobs: Vec<Job>,
    /// Every job, each after those that it follows, and otherwise as in the file.
    pub(crate) order: Vec<usize>,
    pub(crate) market: Arc<Market>,
    /// Absent where durations are fixed.
    pub(crate) timings: Option<Timings>,
    /// Measured jobs that the file does not have.
    pub(crate) unmatched_timings: Vec<String>,
    /// The share of runs that must meet the deadline.
    pub(crate) confidence: Percent,
    pub(crate) sharded: Option<Arc<Sharded>>,
    /// Each job is given at least this much cpu, to keep its instance less crowded.
    pub(crate) least_cpu: i64,
    pub(crate) matrix: Option<Matrix>,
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
}

impl Problem {
    /// Reads a problem file, and the catalogs that it names.
    pub fn load(path: impl AsRef<Path>) -> Result<Problem, InputError> {
        Problem::load_with(path, &Overrides::default())
    }

    /// Reads a problem file, with other catalogs or prices than it names.
    pub fn load_with(path: impl AsRef<Path>, overrides: &Overrides) -> Result<Problem, InputError> {
        let path = path.as_ref();
        file::read(&Source::read(path)?, path.parent().unwrap_or(Path::new("")), overrides)
    }

    /// Reads a problem from TOML text. Paths in it start at the working directory.
    pub fn from_toml(text: &str) -> Result<Problem, InputError> {
        file::read(&Source::new("problem", text), Path::new(""), &Overrides::default())
    }

    /// The suite's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A shared resource without a stated `concurrency` serves as many seats as the suite has jobs for.
    fn seat_every_job(&mut self) {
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
