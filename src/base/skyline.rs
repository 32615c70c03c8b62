//! A load that changes in steps over time.

use crate::base::units::{Millis, Size};

/// Which end of a window to look from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Earliest,
    Latest,
}

/// The moments at which something may start, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) from: Millis,
    pub(crate) until: Millis,
}

impl Window {
    pub(crate) fn end(self, side: Side) -> Millis {
        if side == Side::Earliest { self.from } else { self.until }
    }

    pub(crate) fn shifted(self, by: Millis) -> Window {
        Window { from: self.from + by, until: self.until + by }
    }

    pub(crate) fn within(self, from: Millis, until: Millis) -> Window {
        Window { from: self.from.max(from), until: self.until.min(until) }
    }
}

/// Each step holds until the next. The first starts before all time, and the last carries no load.
#[derive(Debug, Clone)]
pub(crate) struct Skyline(Vec<(Millis, Size)>);

impl Default for Skyline {
    fn default() -> Skyline {
        Skyline(vec![(-Millis::NEVER * 2, Size::ZERO)])
    }
}

impl Skyline {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    fn step_at(&self, time: Millis) -> usize {
        self.0.partition_point(|step| step.0 <= time) - 1
    }

    fn split(&mut self, time: Millis) -> usize {
        let index = self.step_at(time);
        if self.0[index].0 == time {
            return index;
        }
        self.0.insert(index + 1, (time, self.0[index].1));
        index + 1
    }

    pub(crate) fn add(&mut self, from: Millis, to: Millis, amount: Size) {
        if from >= to {
            return;
        }
        let (first, last) = (self.split(from), self.split(to));
        self.0[first..last].iter_mut().for_each(|step| step.1 += amount);
        for index in [last, first] {
            if self.0[index].1 == self.0[index - 1].1 {
                self.0.remove(index);
            }
        }
    }

    pub(crate) fn peak(&self) -> Size {
        self.0.iter().fold(Size::ZERO, |peak, step| peak.join(step.1))
    }

    /// Narrows `window` from `side` to the first start from which the load stays within `room` for `length`.
    pub(crate) fn narrow(&self, mut window: Window, length: Millis, room: Size, side: Side) -> Option<Window> {
        if window.from > window.until || !Size::ZERO.fits(room) {
            return None;
        }
        if length <= Millis::ZERO {
            return Some(window);
        }
        if side == Side::Earliest {
            for pair in self.0[self.step_at(window.from)..].windows(2) {
                if pair[0].0 >= window.from + length {
                    break;
                }
                if !pair[0].1.fits(room) {
                    window.from = pair[1].0;
                    if window.from > window.until {
                        return None;
                    }
                }
            }
        } else {
            for &(time, load) in self.0[..=self.step_at(window.until + length - Millis::TICK)].iter().rev() {
                if !load.fits(room) {
                    window.until = time - length;
                    if window.from > window.until {
                        return None;
                    }
                } else if time <= window.until {
                    break;
                }
            }
        }
        Some(window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_array() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut skyline, mut plain) = (Skyline::default(), [0; 40]);
            for _ in 0..rng.usize(..6) {
                let (from, length, amount) = (rng.usize(..20), rng.usize(..8), rng.i64(1..3));
                skyline.add(Millis(from as i64), Millis((from + length) as i64), Size::count(amount));
                plain[from..from + length].iter_mut().for_each(|load| *load += amount);
            }
            let (from, until, length, room) = (rng.usize(..20), rng.usize(..30), rng.usize(..8), rng.i64(0..4));
            let mut fitting = (from..=until).filter(|&at| plain[at..at + length].iter().all(|&load| load <= room));
            let window = Window { from: Millis(from as i64), until: Millis(until as i64) };
            let found = |side| {
                skyline.narrow(window, Millis(length as i64), Size::count(room), side).map(|w| w.end(side).0 as usize)
            };
            assert_eq!(found(Side::Earliest), fitting.clone().next());
            assert_eq!(found(Side::Latest), fitting.next_back());
            assert_eq!(skyline.peak(), Size::count(plain.into_iter().max().unwrap()));
        }
    }
}
