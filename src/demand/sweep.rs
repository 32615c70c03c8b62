//! What all runs together hold over time.

use itertools::Itertools;

use super::Demand;
use crate::units::{Holding, Millis};

/// Something that each run holds for a while, timed from its trigger.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pulse {
    pub(crate) from: Millis,
    pub(crate) to: Millis,
    pub(crate) holding: Holding,
}

/// Some ascending starts, and what each of them holds.
pub(crate) type Stream<'a> = (&'a [Millis], &'a [Pulse]);

/// Visits each stretch of `0..length` with what is held throughout it. What runs past `length` loads the start.
pub(crate) fn sweep(length: Millis, streams: &[Stream], mut visit: impl FnMut(Millis, Millis, Holding)) {
    let mut level = Holding::default();
    let mut changes = Vec::new();
    let mut events = Vec::new();
    for &(starts, pulses) in streams {
        let edges = pulses.iter().flat_map(|pulse| [(pulse.from, pulse.holding), (pulse.to, pulse.holding * -1)]);
        let merged = edges
            .sorted_by_key(|edge| edge.0)
            .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        for (offset, change) in merged.filter(|edge| edge.1 != Holding::default()) {
            let (laps, offset) = (offset.0 / length.0, Millis(offset.0 % length.0));
            let (within, wrapped) = starts.split_at(starts.partition_point(|&start| start + offset < length));
            level = level + change * -(laps * starts.len() as i64 + wrapped.len() as i64);
            let index = changes.len();
            changes.push(change);
            let shifted = move |&start: &Millis| {
                (start + offset - if start + offset < length { Millis::ZERO } else { length }, index)
            };
            events.push(wrapped.iter().chain(within).map(shifted));
        }
    }
    let mut since = Millis::ZERO;
    for (time, index) in events.into_iter().kmerge_by(|a, b| a.0 < b.0) {
        if time > since {
            visit(since, time, level);
            since = time;
        }
        level = level + changes[index];
    }
    visit(since, length, level);
}

/// The most that one run holds at once.
pub(crate) fn peak_of_one_run(pulses: &[Pulse]) -> Holding {
    peak(last_end(pulses) + Millis::TICK, &[Millis::ZERO], pulses)
}

fn last_end(pulses: &[Pulse]) -> Millis {
    pulses.iter().map(|pulse| pulse.to).max().unwrap_or_default()
}

fn peak(length: Millis, starts: &[Millis], pulses: &[Pulse]) -> Holding {
    let mut peak = Holding::default();
    sweep(length, &[(starts, pulses)], |_, _, level| peak = peak.join(level));
    peak
}

impl Demand {
    /// Whether one run's pulses can meet those of another.
    pub(crate) fn overlaps(&self, pulses: &[Pulse]) -> bool {
        last_end(pulses) - pulses.iter().map(|pulse| pulse.from).min().unwrap_or_default() > self.shortest_gap()
    }

    /// Whether all runs together ever hold more than `limit` of what `pulses` count.
    pub(crate) fn exceeds(&self, pulses: &[Pulse], limit: i64) -> bool {
        let alone = peak_of_one_run(pulses).count;
        if alone > limit || !self.overlaps(pulses) || alone * self.copies(last_end(pulses)) as i64 <= limit {
            return alone > limit;
        }
        peak(self.crowding.cycle, &self.crowding.starts, pulses).count > limit
    }
}
