//! The imagined runs that a deployment is played in, and floors on what any choice of them can come to.

use fastrand::Rng;
use itertools::Itertools;

use super::spread::quantile;

/// How many runs are drawn for up to so many things that vary. Each is a prime, so that every stride visits every
/// place.
const COUNTS: [(usize, usize); 3] = [(100, 1009), (1000, 251), (usize::MAX, FEWEST)];
const FEWEST: usize = 61;

/// A fixed set of imagined runs. Each job goes through its own measured times evenly, in step with the other jobs as
/// often as their correlation asks.
pub(crate) struct Draws {
    pub(crate) count: usize,
    in_step: f64,
    strides: Vec<(usize, usize)>,
    rng: Rng,
}

/// The middle of the `place`-th of `count` equal parts of the range from 0 to 1.
fn share_at(place: usize, count: usize) -> f64 {
    (place as f64 + 0.5) / count as f64
}

/// The quantile of a factor around 1 whose logarithm has that standard deviation, and a logistic shape.
fn factor_at(share: f64, deviation: f64) -> f64 {
    (share / (1.0 - share)).powf(deviation * 3f64.sqrt() / std::f64::consts::PI)
}

impl Draws {
    /// `streams` is the number of things that vary.
    pub(crate) fn new(streams: usize, correlation: f64) -> Draws {
        let count = COUNTS.into_iter().find(|&(most, _)| streams <= most).map_or(FEWEST, |size| size.1);
        let mut rng = Rng::with_seed(0);
        let strides = (0..streams).map(|_| (rng.usize(1..count), rng.usize(..count))).collect();
        Draws { count, in_step: correlation.sqrt(), strides, rng }
    }

    /// A share from 0 to 1 that no other stream follows.
    pub(crate) fn own(&self, stream: usize, run: usize) -> f64 {
        let (stride, offset) = self.strides[stream];
        share_at((run * stride + offset) % self.count, self.count)
    }

    /// One job's value in each run. The runs in which it is out of step swap their values among themselves, so that it
    /// takes each of its quantiles exactly once. The floors below rest on that.
    pub(crate) fn deal<T: Copy>(&mut self, ascending: &[T]) -> Vec<T> {
        let in_step = |run: usize| quantile(ascending, share_at(run, self.count));
        let mut values = (0..self.count).map(in_step).collect_vec();
        let astray = (0..self.count).filter(|_| self.rng.f64() >= self.in_step).collect_vec();
        for last in 1..astray.len() {
            values.swap(astray[last], astray[self.rng.usize(..=last)]);
        }
        values
    }

    /// What the model misses for a whole run, as a factor on its duration.
    pub(crate) fn factor(&self, stream: usize, run: usize, deviation: f64) -> f64 {
        factor_at(self.own(stream, run), deviation)
    }
}

/// One time in each measured run, of which [`Draws::deal`] takes evenly spaced ones.
pub(crate) struct Marginal {
    ascending: Vec<f64>,
    /// The most by which the share of draws below some time can exceed that of the measured runs.
    slack: f64,
}

impl Marginal {
    /// With `is_dealt_in_order`, the runs are dealt in the order of these times, and only one draw can fall on the
    /// wrong side of a time. Otherwise each run can be drawn once too often or too seldom.
    pub(crate) fn new(times: impl Iterator<Item = f64>, is_dealt_in_order: bool) -> Marginal {
        let ascending = times.sorted_by(f64::total_cmp).collect_vec();
        let slack = if is_dealt_in_order { 0.5 } else { 0.5 * ascending.len() as f64 } / FEWEST as f64;
        Marginal { ascending, slack }
    }

    pub(crate) fn least(&self) -> f64 {
        self.ascending[0]
    }

    /// No `share` of the draws has a lower mean: that of the shortest runs, with the slack counted at the very
    /// shortest.
    ///
    /// For a sum of times it is at least the sum of the parts' own, since each part could pick its own shortest runs.
    pub(crate) fn least_mean(&self, share: f64) -> f64 {
        let (slack, each) = (self.slack.min(share), 1.0 / self.ascending.len() as f64);
        let weighted = |(rank, time): (usize, &f64)| time * (share - slack - rank as f64 * each).clamp(0.0, each);
        (self.ascending.iter().enumerate().map(weighted).sum::<f64>() + slack * self.least()) / share
    }

    /// Any `share` of the draws has one that takes at least this long.
    pub(crate) fn least_quantile(&self, share: f64) -> f64 {
        quantile(&self.ascending, (share - 2.0 * self.slack).max(0.0))
    }
}

/// How far the model's own uncertainty can let a run that is played past the deadline count as in time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Leeway {
    /// The played runs that count as in time last on average at most this many deadlines.
    pub(crate) on_average: f64,
    /// `share` of all runs are played within `at_share` deadlines.
    pub(crate) share: f64,
    pub(crate) at_share: f64,
}

impl Leeway {
    /// A run is in time if `played x factor <= deadline`, so at best those in time have the lowest factors.
    pub(crate) fn new(confidence: f64, deviation: f64) -> Leeway {
        /// The share of runs with the very lowest factors, which say little about the played time and are set aside.
        const LUCKIEST: f64 = 0.05;
        let mean = |(_, count): (usize, usize)| {
            let in_time = (confidence * count as f64).floor() as usize;
            (0..in_time).map(|place| 1.0 / factor_at(share_at(place, count), deviation)).sum::<f64>() / in_time as f64
        };
        Leeway {
            on_average: COUNTS.into_iter().map(mean).fold(0.0, f64::max),
            share: if deviation > 0.0 { confidence - LUCKIEST } else { confidence },
            at_share: 1.0 / factor_at(LUCKIEST, deviation),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_share_of_the_draws_falls_below_a_floor() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..600 {
            let is_in_order = rng.bool();
            let mut times = (0..rng.usize(1..150)).map(|_| (8.0 * rng.f64().powi(4)).exp()).collect_vec();
            if is_in_order {
                times.sort_by(f64::total_cmp);
            }
            let marginal = Marginal::new(times.iter().copied(), is_in_order);
            let mut draws = Draws::new([1, 500, 2000][rng.usize(..3)], rng.f64());
            let dealt = draws.deal(&times).into_iter().sorted_by(f64::total_cmp).collect_vec();
            let share = [0.5, 0.9, 0.97, 1.0][rng.usize(..4)];
            let shortest = &dealt[..(share * dealt.len() as f64).ceil() as usize];
            assert!(marginal.least_mean(share) <= shortest.iter().sum::<f64>() / shortest.len() as f64 + 1e-6);
            assert!(marginal.least_quantile(share) <= quantile(&dealt, share));
        }
    }
}
