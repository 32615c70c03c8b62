//! The questions that users ask, and their results.

mod best_choices;
mod breakeven;
mod check;
mod chosen;
mod explain;
mod frontier;
mod later;
mod notes;
mod other_arch;
mod params;
mod question;
mod recommend;
mod result;
mod saved;
mod share;
mod study;
mod today;

pub use best_choices::BestChoice;
pub use breakeven::{Breakeven, Breakevens, breakeven};
pub use check::{Check, Drift, check};
pub(crate) use chosen::{Chosen, as_played};
pub use frontier::{Frontier, FrontierPoint, frontier};
pub use later::LaterDeadline;
pub use other_arch::OtherArch;
pub use recommend::{cost, recommend};
pub use result::{
    Context, NoAnswer, Odds, PlannedCommitment, PlannedInstance, PlannedJob, PlannedService, Recommendation,
    Recommendations,
};
pub use saved::Saved;
pub use share::{SharedVm, Shares, StaggeredSuite, share};
pub use study::{Saving, Study, study};
