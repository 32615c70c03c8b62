//! Which cheaper size to try next, and for how long.
//!
//! It is a galloping search down the price: long strides while they succeed at once, then single steps. The effort then
//! goes mostly to the size that came closest, as in a bandit problem.

use fastrand::Rng;
use itertools::Itertools;

use crate::base::units::{NOISE, Size};
use crate::solver::params::TARGETS;

/// The stride, and what has been tried since the last success.
pub(crate) struct SizeTarget {
    /// The share of the way down to the floor.
    stride: f64,
    first_patience: u64,
    /// Since the last success: each size, how often it was tried, and by how little it missed.
    misses: Vec<(Size, u32, f32)>,
}

impl SizeTarget {
    pub(crate) fn new(first_patience: u64) -> SizeTarget {
        SizeTarget { stride: TARGETS.stride_within.1, first_patience, misses: Vec::new() }
    }

    /// The score to get below.
    pub(crate) fn score_to_beat(&self, best: f64, floor: f64) -> f64 {
        if best.is_finite() { best - (best - floor).max(0.0) * self.stride - best.abs() * NOISE } else { best }
    }

    /// The steps for the next attempt.
    pub(crate) fn patience(&self) -> u64 {
        let attempts: u32 = self.misses.iter().map(|miss| miss.1).sum();
        self.first_patience * u64::from(1 + attempts / 2).min(TARGETS.most_patience)
    }

    /// The position of the size to try among `sizes`, which come roomiest first. `held` is the best so far.
    pub(crate) fn choose(&self, sizes: impl Iterator<Item = Size>, held: Size, rng: &mut Rng) -> Option<usize> {
        let rivals = sizes.take(if self.stride > 0.0 { 1 } else { TARGETS.rivals }).collect_vec();
        let promise = |size: &Size| match self.misses.iter().find(|miss| miss.0 == *size) {
            Some(&(_, attempts, miss)) => f64::from(miss) * f64::from(attempts).sqrt() * (1.0 + rng.f64()),
            // Untried sizes come first, and of those the nearest.
            None => {
                -1.0 / (1.0
                    + size
                        .0
                        .iter()
                        .zip(held.0)
                        .map(|(&size, held)| size.abs_diff(held) as f64 / held.max(1) as f64)
                        .sum::<f64>())
            }
        };
        rivals.iter().map(promise).position_min_by(f64::total_cmp)
    }

    /// Returns whether the stride could be shortened.
    pub(crate) fn shorten_stride(&mut self) -> bool {
        let was_striding = self.stride > 0.0;
        self.stride = if self.stride > TARGETS.last_stride { self.stride / 2.0 } else { 0.0 };
        was_striding
    }

    pub(crate) fn hit(&mut self) {
        if self.misses.is_empty() {
            self.stride = (self.stride * TARGETS.growth).clamp(TARGETS.stride_within.0, TARGETS.stride_within.1);
        }
        self.misses.clear();
    }

    pub(crate) fn missed(&mut self, size: Size, by: f32) {
        if self.shorten_stride() {
            return;
        }
        match self.misses.iter_mut().find(|miss| miss.0 == size) {
            Some((_, attempts, miss)) => (*attempts, *miss) = (*attempts + 1, miss.min(by)),
            None => self.misses.push((size, 1, by)),
        }
    }
}
