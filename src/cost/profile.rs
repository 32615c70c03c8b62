//! The usage profile: used against contracted capacity over time.

use crate::base::units::{Capacity, DIMENSIONS, Millis, NOISE, Quantity};

/// What is used is split into at most this many layers: phases, or suites.
pub(crate) const LAYERS: usize = 9;
/// Steps shorter than this part of the whole are averaged, which keeps their area.
const RESOLUTION: i64 = 720;

/// One capacity over time.
#[derive(Debug, Clone)]
pub(crate) struct Profile {
    pub(crate) dimension: usize,
    /// Ascending, from 0 to the end without a gap.
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Step {
    pub(crate) from: Millis,
    pub(crate) to: Millis,
    pub(crate) contracted: f64,
    pub(crate) used: [f64; LAYERS],
}

/// The name of a dimension, as a bill has it.
pub(super) fn capacity_name(dimension: usize) -> &'static str {
    Capacity::ALL.get(dimension).map_or("slot", |capacity| capacity.key())
}

impl Profile {
    pub(crate) fn capacity(&self) -> &'static str {
        capacity_name(self.dimension)
    }

    pub(crate) fn end(&self) -> Millis {
        self.steps.last().map_or(Millis::ZERO, |step| step.to)
    }

    /// The most that is contracted or used at once.
    pub(crate) fn top(&self) -> f64 {
        self.steps.iter().map(|step| step.contracted.max(step.used.iter().sum())).fold(0.0, f64::max)
    }
}

/// For each dimension, the changes in what is contracted and in what each layer uses.
#[derive(Default)]
pub(super) struct Changes([Vec<(Millis, Option<u8>, f64)>; DIMENSIONS]);

impl Changes {
    /// `layer` is absent for capacity that is contracted.
    pub(super) fn hold(&mut self, layer: Option<usize>, from: Millis, to: Millis, quantity: Quantity) {
        (0..DIMENSIONS).for_each(|dimension| self.hold_one(dimension, layer, from, to, quantity.0[dimension]));
    }

    pub(super) fn hold_one(&mut self, dimension: usize, layer: Option<usize>, from: Millis, to: Millis, amount: f64) {
        let (layer, from) = (layer.map(|layer| layer.min(LAYERS - 1) as u8), from.max(Millis::ZERO));
        if amount > NOISE && from < to {
            self.0[dimension].extend([(from, layer, amount), (to, layer, -amount)]);
        }
    }

    /// The profile of each capacity that is ever contracted, up to `end`.
    pub(super) fn into_profiles(self, end: Millis) -> Vec<Profile> {
        let profile = |(dimension, changes)| Profile { dimension, steps: averaged(&sweep(changes, end), end) };
        let profiles = self.0.into_iter().enumerate().map(profile);
        profiles.filter(|profile| profile.steps.iter().any(|step| step.contracted > NOISE)).collect()
    }
}

fn sweep(mut changes: Vec<(Millis, Option<u8>, f64)>, end: Millis) -> Vec<Step> {
    changes.retain(|change| change.0 < end);
    changes.push((end, None, 0.0));
    changes.sort_by_key(|change| change.0);
    let (mut steps, mut step) = (Vec::new(), Step::default());
    for (time, layer, change) in changes {
        steps.extend((time > step.from).then_some(Step { to: time, ..step }));
        step.from = time;
        *layer.map_or(&mut step.contracted, |layer| &mut step.used[usize::from(layer)]) += change;
    }
    steps
}

fn averaged(steps: &[Step], end: Millis) -> Vec<Step> {
    let is_short = |step: &Step| (step.to - step.from) * RESOLUTION < end;
    let mut merged: Vec<Step> = Vec::new();
    for next in steps {
        let Some(last) = merged.last_mut().filter(|last| is_short(last) && is_short(next)) else {
            merged.push(*next);
            continue;
        };
        let share = (next.to - next.from).over(next.to - last.from);
        let mean = |a: f64, b: f64| a + (b - a) * share;
        let used = std::array::from_fn(|layer| mean(last.used[layer], next.used[layer]));
        *last = Step { from: last.from, to: next.to, contracted: mean(last.contracted, next.contracted), used };
    }
    merged
}
