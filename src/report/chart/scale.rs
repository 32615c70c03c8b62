//! Axes from zero, with round ticks.

use crate::base::units::{Millis, trimmed};
use crate::report::figures::grouped;

pub(super) struct Scale {
    pub(super) end: f64,
    step: f64,
    label: fn(f64) -> String,
}

fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

impl Scale {
    /// With at most `ticks` steps up to `end`.
    pub(super) fn numbers(end: f64, ticks: usize) -> Scale {
        let end = if end > 1e-6 { end } else { 1.0 };
        let label = |value: f64| match value {
            1e6.. => format!("{}M", trimmed(value / 1e6, 2)),
            1e5.. => format!("{}k", trimmed(value / 1e3, 1)),
            1e3.. => grouped(value, 0),
            _ => trimmed(value, 6),
        };
        Scale { end, step: round_step(end / ticks as f64), label }
    }

    /// In seconds.
    pub(super) fn time(end: Millis) -> Scale {
        let end = end.max(Millis::SECOND).seconds();
        let minutes = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 240.0, 360.0, 720.0].map(|minutes| minutes * 60.0);
        let round = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].into_iter().chain(minutes).find(|&step| step >= end / 6.0);
        let day = Millis::DAY.seconds();
        let step = round.unwrap_or_else(|| day * round_step((end / 6.0 / day).max(1.0)));
        Scale { end, step, label: |seconds| Millis::SECOND.scaled(seconds).to_string() }
    }

    pub(super) fn at(&self, time: Millis) -> f64 {
        time.seconds() / self.end
    }

    /// Each tick's share of the axis, and its label.
    pub(super) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let values = (0..=(self.end / self.step + 1e-9) as usize).map(|tick| tick as f64 * self.step);
        values.map(|value| (value / self.end, (self.label)(value)))
    }
}
