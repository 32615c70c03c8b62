//! The questions that users ask, and their results.

pub(crate) mod best_choices;
pub(crate) mod breakeven;
pub(crate) mod check;
pub(crate) mod explain;
pub(crate) mod frontier;
pub(crate) mod other_arch;
pub(crate) mod question;
pub(crate) mod recommend;
pub(crate) mod result;
pub(crate) mod saved;
pub(crate) mod share;
pub(crate) mod study;
pub(crate) mod today;

pub use best_choices::BestChoice;
pub use breakeven::{Breakeven, Breakevens, breakeven};
pub use check::{Check, Drift, check};
pub use frontier::{Frontier, FrontierPoint, frontier};
pub use other_arch::OtherArch;
pub use recommend::{cost, recommend};
pub use result::{
    Context, NoAnswer, Odds, PlannedCommitment, PlannedInstance, PlannedJob, PlannedService, Recommendation,
    Recommendations,
};
pub use saved::Saved;
pub(crate) use saved::{Chosen, choose};
pub use share::{SharedVm, Shares, StaggeredSuite, share};
pub use study::{Saving, Study, study};
