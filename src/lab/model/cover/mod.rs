//! Covering arrays: few or cheap rows that hold every valid combination of so many settings.

mod build;
mod improve;
mod table;
mod tally;

use std::time::Instant;

pub(super) use build::missing;
use rayon::prelude::*;

use super::rules::{Cell, Level, Rules};

pub(crate) const MOST_STRENGTH: usize = 6;
/// Searches that run side by side. Fixed, so that the answer does not depend on the cores.
const SEARCHES: u64 = 2;

pub(super) type RowCost<'a> = &'a (dyn Fn(&[Level]) -> f64 + Sync);

/// Every combination of `strength` of these options must occur.
#[derive(Debug, Clone)]
pub(super) struct Group {
    pub(super) options: Vec<usize>,
    pub(super) strength: usize,
}

pub(super) struct Task<'a> {
    pub(super) rules: &'a Rules,
    pub(super) groups: Vec<Group>,
    /// Each is part of a valid row, and stays as it is.
    pub(super) seed_rows: Vec<Vec<Cell>>,
    /// Absent where every row costs the same.
    pub(super) cost: Option<RowCost<'a>>,
    /// For each option, how strongly each setting is preferred. Empty for no preference.
    pub(super) weights: &'a [Vec<u32>],
    /// Without it, effort is counted in steps.
    pub(super) until: Option<Instant>,
    pub(super) is_interrupted: &'a (dyn Fn() -> bool + Sync),
    pub(super) seed: u64,
}

impl Group {
    /// How many combinations of settings it has, valid or not.
    pub(super) fn combinations(&self, size: impl Fn(usize) -> usize) -> f64 {
        let mut counts = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        for &option in &self.options {
            (1..=self.strength).rev().for_each(|chosen| counts[chosen] += counts[chosen - 1] * size(option) as f64);
        }
        counts[self.strength]
    }
}

impl Task<'_> {
    /// The seed rows come first.
    pub(super) fn solve(&self) -> Vec<Vec<Level>> {
        let (rows, fewest) = build::first_array(self);
        let searches = (0..SEARCHES).into_par_iter().map(|search| improve::improve(self, rows.clone(), fewest, search));
        let found: Vec<_> = searches.collect();
        found.into_iter().min_by(|a, b| self.total(a).total_cmp(&self.total(b))).unwrap_or(rows)
    }

    fn cost_of(&self, row: &[Level]) -> f64 {
        self.cost.map_or(1.0, |cost| cost(row))
    }

    fn total(&self, rows: &[Vec<Level>]) -> f64 {
        rows.iter().map(|row| self.cost_of(row)).sum()
    }
}
