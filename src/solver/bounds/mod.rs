//! Lower bounds on the cost of a subproblem, and quick proofs that it has no deployment.

pub(crate) mod dual_feasible;
pub(crate) mod energetic;
pub(crate) mod extras;
pub(crate) mod infeasibility;
pub(crate) mod quick;
pub(crate) mod set_partition;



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
