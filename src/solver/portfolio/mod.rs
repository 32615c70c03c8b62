//! Runs bounds, heuristics and exact methods on every subproblem, for jobs of fixed durations.

mod candidate;
pub(super) mod enumerate;
pub(crate) mod race;
pub(crate) mod shortest;
mod timetables;
