//! Lower bounds on the cost of a subproblem, and quick proofs that it has no deployment.
//!
//! All rest on one fact, which `subproblem::tariff` establishes: the bill for instances is at least the sum of their
//! tariffs' floors, `floor(size, busy)`, and a floor never falls as the size or the busy time grows.

mod dual_feasible;
mod energetic;
pub(super) mod extras;
pub(crate) mod infeasibility;
pub(super) mod quick;
pub(super) mod set_partition;

/// Floors on the objective, and on the overall cost of the deployments that meet the first.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Floors {
    pub(crate) objective: f64,
    pub(crate) overall: f64,
}

impl Floors {
    pub(crate) fn join(self, other: Floors) -> Floors {
        Floors { objective: self.objective.max(other.objective), overall: self.overall.max(other.overall) }
    }
}
