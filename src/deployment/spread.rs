//! What a deployment came to when it was played: how its times vary, and what it held.

use super::order::Order;
use crate::base::units::{Holding, Millis, Quantity};
use crate::demand::Demand;
use crate::problem::Runner;

/// How a deployment's times vary around the expected ones that it holds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spread {
    /// Of first attempts that were not cancelled, ascending: with queues, interruptions and the model's uncertainty.
    pub(crate) durations: Vec<Millis>,
    pub(crate) expected: Millis,
    pub(crate) at_confidence: Millis,
    /// A job's wait for its runner.
    pub(crate) wait_at_confidence: Millis,
    /// For each instance, ascending: from its request to its release.
    pub(crate) lengths: Vec<Vec<Millis>>,
    /// For each instance, how often it is requested for one run: less where jobs are skipped, and more with reruns.
    pub(crate) frequencies: Vec<f64>,
    /// For each job that holds slots, ascending.
    pub(crate) executions: Vec<Vec<Millis>>,
    /// The factor on billed time for the reruns that were measured but are not played.
    pub(crate) with_reruns: f64,
    /// Present where the demand's own starts were played.
    pub(crate) played: Option<Played>,
    /// The order that was played.
    pub(crate) order: Order,
}

/// A stretch of a demand, as it was played.
#[derive(Debug, Clone)]
pub(crate) struct Played {
    pub(crate) demand: Demand,
    pub(crate) length: Millis,
    pub(crate) runs: usize,
    pub(crate) has_queued: bool,
    /// The name and the size of a limit that is too low for the work, so that its queue grows for ever.
    pub(crate) overloaded: Option<(String, u32)>,
    /// Begins with the deployment's instances, in their order.
    pub(crate) rented: Vec<Rented>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Tenant {
    Instance(usize),
    /// A runner that one of today's jobs had in some runs.
    Runner(Runner),
    Slots {
        service: usize,
    },
}

/// One instance or one job's slots, in all the runs that were played.
#[derive(Debug, Clone)]
pub(crate) struct Rented {
    pub(crate) tenant: Tenant,
    pub(crate) holding: Holding,
    /// From each request to its release, ascending.
    pub(crate) spans: Vec<(Millis, Millis)>,
    /// The capacity-hours that each phase used in them, startups aside.
    pub(crate) used: [Quantity; 3],
}

impl Spread {
    pub(crate) fn share_over(&self, deadline: Millis) -> f64 {
        1.0 - self.durations.partition_point(|&duration| duration <= deadline) as f64 / self.durations.len() as f64
    }

    /// The same leases, with the durations and waits of `other`.
    pub(crate) fn with_times_of(&self, other: &Spread) -> Spread {
        let Spread { expected, at_confidence, wait_at_confidence, .. } = *other;
        Spread { durations: other.durations.clone(), expected, at_confidence, wait_at_confidence, ..self.clone() }
    }
}
