//! The rules that a deployment can break.

use std::fmt;

use crate::base::units::Size;

/// Why a deployment is invalid.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Violation {
    /// A job has no placement, or no instance.
    Unplaced,
    Late,
    MixedPlaces,
    Instance {
        offer: String,
        flaw: Flaw,
    },
    TooSmall {
        offer: String,
        job: String,
        needs: Size,
        size: Size,
    },
    /// It is no service, or cannot supply what the jobs need.
    Service {
        offer: String,
    },
    /// A commitment is under a billing that is no pool.
    Pool {
        offer: String,
    },
    /// A job starts before one that it follows has ended.
    OutOfOrder {
        job: String,
    },
    StagesOverlap,
    TooParallel {
        limit: usize,
    },
    /// Too many of a resource or of an offer: in one run, or for the queue of all runs ever to empty.
    TooMany {
        name: String,
        limit: u32,
    },
}

/// What is wrong with one instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    NotOnSale,
    NoDocker,
    WrongSystem,
    NotOneJob,
    LastsTooLong,
    BeforeTheTrigger,
    StillBusy,
    WrongLength,
    NotReady,
    Outlived,
    OverCapacity,
    NotAlone,
    OutOfSeats,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Violation::Unplaced => write!(formatter, "a job has no instance"),
            Violation::Late => write!(formatter, "the deadline is missed"),
            Violation::MixedPlaces => {
                write!(formatter, "instances come from two providers, regions, kinds, architectures or speeds")
            }
            Violation::Instance { offer, flaw } => write!(formatter, "an instance of `{offer}` {}", flaw.words()),
            Violation::TooSmall { offer, job, needs, size } => {
                write!(formatter, "job `{job}` needs {needs}, and its instance of `{offer}` leaves {size} for jobs")
            }
            Violation::Service { offer } => write!(formatter, "`{offer}` cannot supply what the jobs need"),
            Violation::Pool { offer } => {
                write!(formatter, "a commitment to `{offer}` is under a billing that is no pool")
            }
            Violation::OutOfOrder { job } => write!(formatter, "`{job}` starts before a job that it follows has ended"),
            Violation::StagesOverlap => write!(formatter, "two stages overlap"),
            Violation::TooParallel { limit } => write!(formatter, "more than {limit} jobs run at once"),
            Violation::TooMany { name, limit } => {
                write!(formatter, "more than {limit} of `{name}` would exist at once")
            }
        }
    }
}

impl Flaw {
    fn words(self) -> &'static str {
        match self {
            Flaw::NotOnSale => "has a size that is not on sale",
            Flaw::NoDocker => "lacks the Docker daemon that the jobs need",
            Flaw::WrongSystem => "has another system than its jobs need",
            Flaw::NotOneJob => "does not hold exactly one job",
            Flaw::LastsTooLong => "lasts longer than its provider allows",
            Flaw::BeforeTheTrigger => "starts before the trigger",
            Flaw::StillBusy => "is still busy when the next run needs it",
            Flaw::WrongLength => "has a job of the wrong length",
            Flaw::NotReady => "has a job that starts before it is ready",
            Flaw::Outlived => "has a job that outlives it",
            Flaw::OverCapacity => "is over capacity",
            Flaw::NotAlone => "runs a job beside one that must be alone",
            Flaw::OutOfSeats => "serves too many jobs from a shared resource",
        }
    }
}
