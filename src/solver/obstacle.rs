//! Why there is no deployment, as data.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::units::{Millis, Size};

/// What makes every deployment impossible. Each is proved, not guessed.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// No offer is sold in a size that holds a job.
    NoOfferFits {
        /// The job's name.
        job: String,
        /// What it needs.
        needs: Size,
        /// The offer that comes closest.
        offer: String,
        /// That offer's largest size.
        largest: Size,
    },
    /// Jobs that must run one after another take too long.
    Chain {
        /// Their names, in order.
        jobs: Vec<String>,
        /// Their time together.
        work: Millis,
        /// The least that startup, and the instances' setup and teardown, add to it.
        overhead: Millis,
    },
    /// Jobs that need a limited thing cannot all have it in time.
    Limit {
        /// What is limited, such as "resource `database`".
        what: String,
        /// How many there may be at once.
        limit: i64,
        /// The jobs that need it.
        jobs: Vec<String>,
        /// The least that a run then takes. Absent where no deadline helps.
        takes: Option<Millis>,
    },
    /// All runs together need more of a limited thing than there is, so the queue for it would grow for ever.
    Overlap {
        /// What is limited.
        what: String,
        /// How many there may be at once, over all runs.
        limit: i64,
    },
    /// Today's plan takes too long.
    TodaysPlan {
        /// How long it takes.
        takes: Millis,
    },
    /// No one thing is to blame, but a search of every schedule found none within the limits.
    Exhausted {
        /// The limits in force.
        limits: Vec<String>,
    },
}

/// An obstacle, and the shortest deadline that it leaves possible.
#[derive(Debug, Clone)]
pub(crate) struct Blocked {
    pub(crate) obstacle: Obstacle,
    pub(crate) earliest: Millis,
}
