//! Dual feasible functions, which turn what cannot run side by side into an area bound.

use itertools::Itertools;

use crate::base::units::{Millis, NOISE};
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

impl PooledProject<'_> {
    /// Weights under which `sum of weight x duration <= window` in every schedule, each with the share of the window
    /// that it fills. The fullest come first.
    ///
    /// A function `f` is dual feasible if needs that fit within the limit together have `sum of f(need) <= 1`. Then the
    /// jobs that run at any moment weigh at most 1, and adding that up over time gives the inequality. So a share above
    /// 1 proves that there is no schedule. The plainest is `need / limit`; the others weigh a large job more, by the
    /// room beside it that no other job can use.
    pub(crate) fn weightings(&self, cumulatives: &[Cumulative]) -> Vec<(f64, Vec<f64>)> {
        const MOST_THRESHOLDS: usize = 24;
        let mut weightings = Vec::new();
        for Cumulative { needs, limit } in cumulatives {
            weightings.push(needs.iter().map(|&need| need as f64 / (*limit).max(1) as f64).collect_vec());
            let thresholds =
                needs.iter().copied().filter(|&need| 0 < need && 2 * need <= *limit).sorted().dedup().collect_vec();
            let tried = thresholds.iter().step_by(thresholds.len().div_ceil(MOST_THRESHOLDS).max(1)).copied();
            for unit in tried.chain([limit / 2]).filter(|&unit| unit > 0) {
                // Dual feasible functions of Carlier, Clautiaux and Moukrim (2007), and of Fekete and Schepers (2001).
                let whole = (limit / unit) as f64;
                let counted = |&need: &i64| match (2 * need).cmp(limit) {
                    std::cmp::Ordering::Less => (need / unit) as f64 / whole,
                    std::cmp::Ordering::Equal => 0.5,
                    std::cmp::Ordering::Greater => 1.0 - ((limit - need).max(0) / unit) as f64 / whole,
                };
                let rounded = |&need: &i64| {
                    if need > limit - unit {
                        1.0
                    } else if need < unit {
                        0.0
                    } else {
                        need as f64 / *limit as f64
                    }
                };
                weightings.extend([needs.iter().map(counted).collect(), needs.iter().map(rounded).collect()]);
            }
        }
        let filled = |weights: &[f64]| {
            weights.iter().zip(&self.durations).map(|(weight, time)| weight * time.0 as f64).sum::<f64>()
        };
        let shares = weightings.into_iter().map(|weights| (filled(&weights) / self.window.0.max(1) as f64, weights));
        shares.sorted_by(|a, b| b.0.total_cmp(&a.0)).dedup_by(|a, b| a.1 == b.1).collect()
    }

    /// Whether there is no schedule because a chain is too long, a job too large, or some weighting overfills the
    /// window.
    pub(crate) fn is_refuted(&self, cumulatives: &[Cumulative]) -> bool {
        let too_large = |cumulative: &Cumulative| {
            cumulative
                .needs
                .iter()
                .zip(&self.durations)
                .any(|(&need, &time)| need > cumulative.limit && time > Millis::ZERO)
        };
        self.tails.iter().any(|&tail| tail > self.window)
            || cumulatives.iter().any(too_large)
            || self.weightings(cumulatives).first().is_some_and(|fullest| fullest.0 > 1.0 + NOISE)
    }
}
