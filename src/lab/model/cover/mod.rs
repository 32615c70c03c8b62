//! Covering arrays: few or cheap rows that hold every valid combination of so many settings.

mod build;
mod group;
mod improve;
mod request;
mod table;
mod tally;

pub(super) use build::missing;
pub(super) use group::{Group, MOST_STRENGTH};
use rayon::prelude::*;
pub(super) use request::CoverRequest;

use super::rules::Level;

/// Searches that run side by side. Fixed, so that the answer does not depend on the cores.
const SEARCHES: u64 = 2;

impl CoverRequest<'_> {
    /// The seed rows come first.
    pub(super) fn solve(&self) -> Vec<Vec<Level>> {
        let (rows, fewest) = build::first_array(self);
        let searches = (0..SEARCHES).into_par_iter().map(|search| improve::improve(self, rows.clone(), fewest, search));
        let found: Vec<_> = searches.collect();
        found.into_iter().min_by(|a, b| self.total(a).total_cmp(&self.total(b))).unwrap_or(rows)
    }
}
