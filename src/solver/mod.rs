//! Finds cheap deployments, and bounds on how cheap any can be.
//!
//! [`robust`] is the way in for one suite, and [`share`] for several on one VM. docs/architecture.md lists the layers
//! between.

#[cfg(test)]
mod bound_tests;
pub(crate) mod bounds;
pub(crate) mod budget;
mod exact;
pub(crate) mod filter;
mod finding;
mod fleet;
mod heuristics;
mod milp;
pub(crate) mod obstacle;
pub(crate) mod options;
pub(crate) mod outcome;
mod params;
pub(crate) mod portfolio;
pub(crate) mod robust;
mod rounds;
pub(crate) mod scope;
pub(crate) mod share;
pub(crate) mod solution;
pub(crate) mod subproblem;

pub use filter::Filter;
pub use obstacle::Obstacle;
pub use options::{Objective, Options, Solvers};
pub use portfolio::shortest::ShortestDeadline;
