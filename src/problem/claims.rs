//! What jobs on different instances compete for. The solver, today's plan and the order of a pipeline all read these.

use crate::base::units::{Millis, Size};

/// Something that jobs on different instances compete for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lock {
    /// One place for each running job.
    Parallel,
    /// The capacity of all running containers.
    Pool,
    Slots {
        service: usize,
    },
    Resource(usize),
}

/// How much of a lock a job holds, and when.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Claim {
    /// An index into the project's locks.
    pub(crate) lock: usize,
    pub(crate) amount: Size,
    /// From the job's start. Absent for the whole time from its request to its end.
    pub(crate) during: Option<(Millis, Millis)>,
}

impl Claim {
    /// When it is held, from the start of a job that was requested `lead` earlier.
    pub(crate) fn span(&self, lead: Millis, duration: Millis) -> (Millis, Millis) {
        self.during.unwrap_or((-lead, duration))
    }
}

/// How much there is of each of a project's locks. Absent for one without a limit.
pub(crate) type Limits = Vec<Option<Size>>;
