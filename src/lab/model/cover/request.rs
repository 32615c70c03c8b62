//! What a covering array is asked to hold, and what counts as a better one.

use std::time::Instant;

use super::group::Group;
use crate::lab::model::rules::{Cell, Level, Rules};

pub(crate) type RowCost<'a> = &'a (dyn Fn(&[Level]) -> f64 + Sync);

pub(crate) struct CoverRequest<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) groups: Vec<Group>,
    /// Each is part of a valid row, and stays as it is.
    pub(crate) seed_rows: Vec<Vec<Cell>>,
    /// Absent where every row costs the same.
    pub(crate) cost: Option<RowCost<'a>>,
    /// For each option, how strongly each setting is preferred. Empty for no preference.
    pub(crate) weights: &'a [Vec<u32>],
    /// Without it, effort is counted in steps.
    pub(crate) until: Option<Instant>,
    pub(crate) is_interrupted: &'a (dyn Fn() -> bool + Sync),
    pub(crate) seed: u64,
}

impl CoverRequest<'_> {
    pub(super) fn cost_of(&self, row: &[Level]) -> f64 {
        self.cost.map_or(1.0, |cost| cost(row))
    }

    pub(super) fn total(&self, rows: &[Vec<Level>]) -> f64 {
        rows.iter().map(|row| self.cost_of(row)).sum()
    }
}
