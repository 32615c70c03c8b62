//! What a method learns about a subproblem.

use super::fleet::Fleet;

/// What a task learnt about its subproblem.
#[derive(Default)]
pub(crate) struct Finding<'s> {
    pub(crate) fleet: Option<Fleet<'s>>,
    /// No deployment's instances do better on the objective. Infinite where there is none.
    pub(crate) bound: Option<f64>,
    /// Among the deployments that meet that bound, none has a lower overall cost.
    pub(crate) tie_bound: Option<f64>,
    /// Whether more effort of the same kind would learn nothing more.
    pub(crate) is_final: bool,
}
