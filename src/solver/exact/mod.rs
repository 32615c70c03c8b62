//! Searches that either find a schedule of the pooled project or prove that it has none.

pub(super) mod branch_and_bound;
pub(super) mod stage_dp;
pub(super) mod staircase;
