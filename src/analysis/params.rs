//! How the questions that take several searches share their effort and time among them.
//!
//! An effort is a share of one default search. A time is a share of what is left of the limit.

use crate::base::units::Millis;

pub(super) struct SideSearch {
    pub(super) effort: f64,
    pub(super) time: f64,
}

/// What the other architecture would cost.
pub(super) const OTHER_ARCH: SideSearch = SideSearch { effort: 0.05, time: 0.1 };

/// What a slightly later deadline would save.
pub(super) const LATER: SideSearch = SideSearch { effort: 0.02, time: 0.03 };

/// Slightly later is by this share of the deadline, and at least by the time that a VM takes to boot.
pub(super) const SLIGHTLY_LATER: (f64, Millis) = (0.05, Millis::MINUTE);

/// The share of the cost that it must save to be mentioned.
pub(super) const WORTH_SAYING: f64 = 0.1;

/// The best choice at each number of runs a month. The time is for all of them.
pub(super) const BEST_CHOICES: SideSearch = SideSearch { effort: 0.1, time: 0.8 };

/// For proving that no split of the tests is in time.
pub(super) const OBSTACLE_TIME: f64 = 0.2;

/// Once suites share a VM: the steps for shortening their waits, and for counting the further runs that would fit.
pub(super) const LEFT_SHIFT_STEPS: u64 = 100_000_000;
pub(super) const FREE_RUN_STEPS: u64 = 20_000_000;

/// Rows are ranked on a sample of the demand, so those within this factor of the last are priced in full too.
pub(super) const CLOSE_BEHIND: f64 = 1.1;

pub(super) struct FrontierParams {
    /// For fixed jobs, up to each number of them: the most deadlines that are searched.
    pub(super) probes: [(usize, usize); 3],
    /// The same where times vary or tests are split.
    pub(super) robust_probes: usize,
    /// With at least this many, every step is looked for, each with `thorough_effort`. Otherwise each has `effort`.
    pub(super) exhaustive_from: usize,
    pub(super) thorough_effort: f64,
    pub(super) effort: f64,
    /// A stretch whose ends lie within this factor is searched from its top, and a wider one at its middle.
    pub(super) narrow: f64,
    /// For finding the shortest deadline.
    pub(super) fastest_time: f64,
    /// A search gets the time that it would if at most so many were left, since most frontiers close early.
    pub(super) most_sharing_time: usize,
}

pub(super) const FRONTIER: FrontierParams = FrontierParams {
    probes: [(16, 160), (200, 24), (usize::MAX, 12)],
    robust_probes: 10,
    exhaustive_from: 100,
    thorough_effort: 0.5,
    effort: 0.15,
    narrow: 1.15,
    fastest_time: 0.2,
    most_sharing_time: 12,
};

pub(super) struct StudyParams {
    pub(super) ranking_time: f64,
    pub(super) frontier_time: f64,
    pub(super) frontier_probes: usize,
    /// For each change that is priced: on at most `few_jobs` fixed jobs, and otherwise.
    pub(super) few_jobs: usize,
    pub(super) tweak_efforts: (f64, f64),
}

pub(super) const STUDY: StudyParams = StudyParams {
    ranking_time: 0.4,
    frontier_time: 0.45,
    frontier_probes: 8,
    few_jobs: 200,
    tweak_efforts: (0.5, 0.2),
};
