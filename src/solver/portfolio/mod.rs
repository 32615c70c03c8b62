//! Runs bounds, heuristics and exact methods on every subproblem, for jobs of fixed durations.

pub(crate) mod candidate;
pub(crate) mod enumerate;
pub(crate) mod race;
pub(crate) mod shortest;
mod timetables;
