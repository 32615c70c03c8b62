//! Ways to find good fleets quickly. None of them proves anything.

pub(super) mod downsizing;
pub(super) mod fleet_reduction;
pub(super) mod genetic;
pub(super) mod list_scheduling;
pub(super) mod min_conflicts;
pub(super) mod order_annealing;
pub(super) mod penalty_grid;
pub(super) mod ruin_and_recreate;
pub(super) mod size_target;
pub(super) mod stage_grouping;
