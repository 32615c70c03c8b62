//! A suite, its demand and the offers that could run it: validated, and immutable once built.

mod claims;
mod file;
mod footprint;
mod graph;
mod jobs;
mod kept;
mod labels;
mod market;
mod matrix;
mod needs;
mod notes;
mod pricing;
mod project;
mod purchase;
mod record;
mod runners;
mod shards;
mod sharing;
mod spread;
mod test_list;
mod timings;
mod tweak;
mod workload;

use std::sync::Arc;

pub(crate) use claims::{Claim, Limits, Lock};
pub(crate) use file::ProblemFile;
pub(crate) use footprint::{Footprint, Phase};
pub(crate) use jobs::{is_shard_name, shard_index, shard_name};
pub(crate) use labels::{labels_by_job, labels_now, name_on};
pub(crate) use market::Market;
pub use matrix::Matrix;
pub(crate) use matrix::{MatrixRequest, MatrixRow, MatrixRows};
pub use pricing::Overrides;
pub(crate) use project::{Activity, Project};
pub use purchase::Choice;
pub(crate) use purchase::{Purchase, Setup, usable_size};
pub(crate) use record::{Record, RecordedJob};
pub(crate) use runners::{Runner, UNNAMED_RUNNER};
pub(crate) use shards::{Sharded, Split};
pub use sharing::Sharing;
pub(crate) use sharing::SharingFile;
pub(crate) use sharing::{SharedSuite, Stage};
pub(crate) use test_list::Tests;
pub use tweak::Tweak;
pub(crate) use workload::{Job, Resource, Workload};

use crate::base::units::Millis;

pub(crate) const MOST_JOBS: usize = 200_000;

/// A test suite, how often it runs, and the offers that could run it.
#[derive(Debug, Clone)]
pub struct Problem {
    pub(crate) deadline: Option<Millis>,
    pub(crate) current: Option<Setup>,
    /// The jobs as the file and its measured runs give them, with the tests split evenly over today's shards.
    pub(crate) workload: Arc<Workload>,
    /// Every job on the runner that it has today, with the shards as they were recorded. Absent where there is neither
    /// a CI system's record nor a job with a runner of its own.
    pub(crate) as_today: Option<Arc<Workload>>,
    /// What the history says of waits, and what it lacks.
    pub(crate) history_notes: Vec<String>,
    /// How the runs of `[timings]` were read, for reading further ones alike.
    pub(crate) reading: timings::Reading,
    /// Measured jobs that the file does not have.
    pub(crate) unmatched_timings: Vec<String>,
    pub(crate) matrix: Option<Matrix>,
}

impl Problem {
    /// The suite's name.
    pub fn name(&self) -> &str {
        &self.workload.name
    }
}
