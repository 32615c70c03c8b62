//! What a script tells the engine about one run.

/// Where the jobs' times come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Times {
    /// The record or else draws from the measured runs, scaled to the deployment's instances and shards.
    Predicted,
    /// The record, with each job on the runner that it had. Queues and cancelling are played again.
    Today,
    /// The record, with the waits and the cancelling that it has.
    AsRecorded,
}

/// One job in one run. Times are in milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Turn {
    pub(super) is_skipped: bool,
    pub(super) machine: usize,
    /// From the end of what it follows to its release.
    pub(super) delay: f64,
    /// Whether it has that delay even on a runner that is already there.
    pub(super) is_held: bool,
    /// Where it requests a container or runner: its wait before it joins the queue, and that after it leaves it.
    pub(super) before_queue: f64,
    pub(super) lead: f64,
    /// What its instance loses to interruptions.
    pub(super) lost: f64,
    /// On an empty instance, without waits for services.
    pub(super) phases: [f64; 3],
}

/// Which run is played.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scene {
    /// How many runs of the demand come before it.
    pub(super) position: usize,
    /// For a rerun, its row of the record.
    pub(super) rerun: Option<usize>,
}

/// What happens to a run as a whole.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cue {
    pub(super) cancelled_after: Option<f64>,
    /// Whether it counts as cancelled, even if its jobs end before that happens.
    pub(super) was_cancelled: bool,
    /// The row of the jobs that run if it is cancelled.
    pub(super) aftermath: Option<usize>,
    /// How long after its end it is run again, and the row of that attempt.
    pub(super) rerun: Option<(f64, usize)>,
}
