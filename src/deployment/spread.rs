//! How a deployment's times vary from run to run.

use super::order::Order;
use crate::base::units::Millis;

/// How a deployment's times vary around the expected ones that it holds.
#[derive(Debug)]
pub(crate) struct Spread {
    /// Of whole runs, ascending, with interruptions and the model's own uncertainty.
    pub(crate) durations: Vec<Millis>,
    pub(crate) expected: Millis,
    pub(crate) at_confidence: Millis,
    /// For each instance, ascending: from its request to its release.
    pub(crate) lengths: Vec<Vec<Millis>>,
    /// For each job that holds slots, ascending.
    pub(crate) executions: Vec<Vec<Millis>>,
    /// The order that was replayed.
    pub(crate) order: Order,
}

impl Spread {
    pub(crate) fn share_over(&self, deadline: Millis) -> f64 {
        1.0 - self.durations.partition_point(|&duration| duration <= deadline) as f64 / self.durations.len() as f64
    }
}
