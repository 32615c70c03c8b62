//! The numbers that were tuned and not derived. Changing one moves speed or cost, and never makes a claim false.
//!
//! They were tuned on the race's seeds 1 to 3. Effort is counted in steps of about ten nanoseconds.

/// The search where shards are chosen or times vary.
pub(crate) struct RobustParams {
    /// A job whose mean exceeds its quantile by this share of the deadline is also planned at that quantile.
    pub(crate) least_skew: f64,
    /// The shares of the whole effort for the bounds, and for the first search where crowding will change its answer.
    pub(crate) relaxation_effort: f64,
    pub(crate) contended_effort: f64,
    /// The shares of the whole effort, and of the time that is left, for each step of a trial.
    pub(crate) trial_effort: f64,
    pub(crate) trial_time: f64,
    pub(crate) most_steps: usize,
    /// What a trial's deadline is multiplied by when it gives no answer.
    pub(crate) loosening: f64,
    /// Each step aims short of the real deadline by this share more than the last, so that a trial ends on one that holds.
    pub(crate) undershoot: f64,
    /// A trial ends once the deadlines that held and failed are within this ratio.
    pub(crate) settled_ratio: f64,
    /// The caps on crowding, as shares of the highest measured, and the factors by which the best one is then moved.
    pub(crate) caps: [f64; 3],
    pub(crate) cap_steps: [f64; 2],
    /// A place is expected to come out above its floor by this much of the least that others have.
    pub(crate) markup_trusted: f64,
    /// With less effort only one place gets trials, and with more jobs only `places_for_many_jobs`.
    pub(crate) least_effort_for_all_places: f64,
    pub(crate) most_jobs_for_all_places: usize,
    pub(crate) places_for_many_jobs: usize,
}

pub(crate) const ROBUST: RobustParams = RobustParams {
    least_skew: 0.01,
    relaxation_effort: 0.05,
    contended_effort: 0.2,
    trial_effort: 0.04,
    trial_time: 0.05,
    most_steps: 8,
    loosening: 1.25,
    undershoot: 0.004,
    settled_ratio: 1.015,
    caps: [1.0, 0.7, 0.4],
    cap_steps: [1.25, 1.1],
    markup_trusted: 0.85,
    least_effort_for_all_places: 0.1,
    most_jobs_for_all_places: 200,
    places_for_many_jobs: 3,
};
