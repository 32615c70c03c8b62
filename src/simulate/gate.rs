//! Something of which all runs together have only so much, and the queue for it: first come, first served.

use std::collections::VecDeque;

/// So many units of a gate.
#[derive(Debug, Clone, Copy)]
pub(super) struct Claim {
    pub(super) gate: usize,
    pub(super) units: i64,
}

pub(super) struct Gate<Waiter> {
    capacity: i64,
    taken: i64,
    queue: VecDeque<(Waiter, i64)>,
    /// The fewest units that anyone has asked for.
    least: i64,
    /// The units that were taken, times how long, up to `since`. Those that nobody could take count as taken.
    work: f64,
    since: f64,
}

impl<Waiter: Copy> Gate<Waiter> {
    pub(super) fn new(capacity: i64) -> Self {
        Gate { capacity, taken: 0, queue: VecDeque::new(), least: capacity, work: 0.0, since: 0.0 }
    }

    /// Takes the units if they are free and nobody waits. Otherwise joins the queue, and returns false.
    pub(super) fn take(&mut self, waiter: Waiter, units: i64, now: f64) -> bool {
        self.least = self.least.min(units);
        let is_free = self.queue.is_empty() && self.taken + units <= self.capacity;
        self.change(if is_free { units } else { 0 }, now);
        if !is_free {
            self.queue.push_back((waiter, units));
        }
        is_free
    }

    pub(super) fn give_back(&mut self, units: i64, now: f64) {
        self.change(-units, now);
    }

    /// Takes the first out of the queue if it has given up, or if its units are free. It then has them.
    pub(super) fn serve(&mut self, now: f64, has_given_up: impl Fn(Waiter) -> bool) -> Option<Waiter> {
        let &(waiter, units) = self.queue.front()?;
        if !has_given_up(waiter) {
            (self.taken + units <= self.capacity).then(|| self.change(units, now))?;
        }
        self.queue.pop_front().map(|first| first.0)
    }

    /// How long its whole capacity would take for all that it has served.
    pub(super) fn busy_time(&self) -> f64 {
        self.work / self.capacity.max(1) as f64
    }

    fn change(&mut self, units: i64, now: f64) {
        let has_room = self.queue.is_empty() && self.taken + self.least <= self.capacity;
        let unavailable = if has_room { self.taken } else { self.capacity };
        self.work += unavailable as f64 * (now - self.since);
        (self.taken, self.since) = (self.taken + units, now);
    }
}
