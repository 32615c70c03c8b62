//! What all runs together hold over time.

use itertools::Itertools;

use super::Demand;
use crate::base::units::{Holding, Millis};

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
    let mut cursors = Vec::new();
    for &(starts, pulses) in streams {
        let edges = pulses.iter().flat_map(|pulse| [(pulse.from, pulse.holding), (pulse.to, pulse.holding * -1)]);
        let merged = edges
            .sorted_by_key(|edge| edge.0)
            .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        for (offset, change) in merged.filter(|edge| edge.1 != Holding::default()) {
            let (laps, offset) = (offset.0 / length.0, Millis(offset.0 % length.0));
            let (within, wrapped) = starts.split_at(starts.partition_point(|&start| start + offset < length));
            level = level + change * -(laps * starts.len() as i64 + wrapped.len() as i64);
            changes.push(change);
            cursors.extend(
                [(wrapped, offset - length), (within, offset)]
                    .map(|(starts, shift)| (starts, shift, changes.len() - 1)),
            );
        }
    }
    // Sorting a stretch of time at once is several times quicker than merging the streams event by event.
    let events: usize = cursors.iter().map(|cursor| cursor.0.len()).sum();
    let stretch = Millis(length.0 / (1 + events / (256 + 4 * cursors.len())) as i64 + 1);
    let index_bits = changes.len().next_power_of_two().ilog2();
    let (mut since, mut from, mut keys) = (Millis::ZERO, Millis::ZERO, Vec::new());
    while from < length {
        let stretch = stretch.min(Millis(i64::MAX >> (index_bits + 1)));
        for (starts, shift, index) in &mut cursors {
            while let Some(&start) = starts.first().filter(|&&start| start + *shift < from + stretch) {
                keys.push((start + *shift - from).0 << index_bits | *index as i64);
                *starts = &starts[1..];
            }
        }
        keys.sort_unstable();
        for key in keys.drain(..) {
            let time = from + Millis(key >> index_bits);
            if time > since {
                visit(since, time, level);
                since = time;
            }
            level = level + changes[(key & ((1 << index_bits) - 1)) as usize];
        }
        from += stretch;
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
