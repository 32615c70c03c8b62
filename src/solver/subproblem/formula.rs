//! What one instance costs over the horizon, as a function of its size and of how long its jobs keep it busy.

use std::sync::Arc;

use crate::base::units::{Millis, Price, Size};

/// `flat + rate * hours(busy)`, where both prices are applied to the instance's size.
#[derive(Debug, Clone, Default)]
pub(crate) struct Formula {
    pub(crate) flat: Price,
    /// For one hour in every run.
    pub(crate) rate: Price,
    pub(crate) meter: Meter,
    /// Corrects the hours where runs share VMs.
    pub(crate) curve: Option<Curve>,
}

/// Turns the time from an instance's first job's start to its last job's end into billed time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Meter {
    pub(crate) extra: Millis,
    pub(crate) period: Millis,
    pub(crate) minimum: Millis,
}

/// A factor that is known at evenly spaced lengths, and interpolated between them.
#[derive(Debug, Clone)]
pub(crate) struct Curve {
    pub(crate) from: Millis,
    pub(crate) step: Millis,
    pub(crate) factors: Arc<[f64]>,
}

impl Default for Meter {
    fn default() -> Meter {
        Meter::unrounded(Millis::ZERO)
    }
}

impl Meter {
    pub(crate) fn unrounded(extra: Millis) -> Meter {
        Meter { extra, period: Millis::TICK, minimum: Millis::ZERO }
    }

    pub(crate) fn billed(self, busy: Millis) -> Millis {
        (busy + self.extra).round_up(self.period).max(self.minimum)
    }

    /// A meter that the mean of this one's readings never falls below, for the mean of the busy times.
    ///
    /// Each reading is at least the time itself, the minimum and, unless the time is zero, one period. `shortest` is
    /// zero if some job ever takes no time.
    pub(crate) fn averaged(self, shortest: Millis) -> Meter {
        let first_period = if shortest + self.extra > Millis::ZERO { self.period } else { Millis::ZERO };
        Meter { minimum: self.minimum.max(first_period), ..Meter::unrounded(self.extra) }
    }

    /// The lengths up to `longest` among which billed time over busy time is least.
    pub(crate) fn best_lengths(self, longest: Millis) -> impl Iterator<Item = Millis> {
        let last_full_period = Millis((longest + self.extra).0 / self.period.0 * self.period.0) - self.extra;
        [longest, last_full_period, self.minimum - self.extra]
            .into_iter()
            .filter(move |&busy| Millis::ZERO < busy && busy <= longest)
    }

    pub(crate) fn is_at_most(self, other: Meter) -> bool {
        self.extra <= other.extra && self.minimum <= other.minimum && other.period.0 % self.period.0 == 0
    }
}

impl Curve {
    pub(crate) const KNOTS: i64 = 8;

    /// The lengths at which a curve over `from..=to` is known.
    pub(crate) fn knots(from: Millis, to: Millis) -> impl Iterator<Item = Millis> + Clone {
        (0..Self::KNOTS).map(move |knot| from + Self::step(from, to) * knot)
    }

    pub(crate) fn new(from: Millis, to: Millis, factors: Arc<[f64]>) -> Curve {
        Curve { from, step: Self::step(from, to), factors }
    }

    fn step(from: Millis, to: Millis) -> Millis {
        Millis(((to - from).0 / (Self::KNOTS - 1)).max(1))
    }

    fn at(&self, busy: Millis) -> f64 {
        let position = (busy - self.from).over(self.step).clamp(0.0, (self.factors.len() - 1) as f64);
        let below = (position as usize).min(self.factors.len() - 2);
        self.factors[below] + (self.factors[below + 1] - self.factors[below]) * (position - below as f64)
    }
}

impl Formula {
    pub(crate) fn flat(flat: Price) -> Formula {
        Formula { flat, ..Formula::default() }
    }

    pub(crate) fn metered(rate: Price, meter: Meter) -> Formula {
        Formula { rate, meter, ..Formula::default() }
    }

    pub(crate) fn is_flat(&self) -> bool {
        self.rate == Price::default()
    }

    pub(crate) fn hours(&self, busy: Millis) -> f64 {
        self.meter.billed(busy).hours() * self.curve.as_ref().map_or(1.0, |curve| curve.at(busy))
    }

    pub(crate) fn cost(&self, size: Size, busy: Millis) -> f64 {
        self.flat.of_size(size) + self.rate.of_size(size) * self.hours(busy)
    }
}
