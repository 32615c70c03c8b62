//! When the search stops: at a count of steps, at a time, or when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::base::control::Control;

/// The end of a whole search, or of a slice of it.
#[derive(Debug, Clone)]
pub(crate) struct Clock {
    pub(crate) control: Control,
    pub(crate) until: Option<Instant>,
    /// Set once the work that it times has become pointless.
    called_off: Arc<AtomicBool>,
}

impl Clock {
    pub(crate) fn new(control: &Control, limit: Option<Duration>) -> Clock {
        Clock { control: control.clone(), until: None, called_off: Arc::default() }.lasting(limit)
    }

    /// The same clock, ending `limit` from now.
    pub(crate) fn lasting(&self, limit: Option<Duration>) -> Clock {
        Clock { until: limit.and_then(|limit| Instant::now().checked_add(limit)), ..self.clone() }
    }

    /// Ends this clock and every one that was made from it.
    pub(crate) fn call_off(&self) {
        self.called_off.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_called_off(&self) -> bool {
        self.called_off.load(Ordering::Relaxed)
    }

    pub(crate) fn remaining(&self) -> Option<Duration> {
        self.until.map(|until| until.saturating_duration_since(Instant::now()))
    }

    /// How many tasks work side by side. Without a time limit it does not depend on the cores, so that answers repeat.
    pub(crate) fn workers(&self) -> usize {
        if self.until.is_some() { rayon::current_num_threads() } else { 2 }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.control.is_interrupted() || self.is_called_off() || self.remaining() == Some(Duration::ZERO)
    }

    /// A clock that ends after `share` of the time that is left.
    pub(crate) fn slice(&self, share: f64) -> Clock {
        self.lasting(self.remaining().map(|remaining| remaining.mul_f64(share.min(1.0))))
    }
}

/// One task's allowance of steps. A step is about ten nanoseconds of work, so that effort does not depend on the clock.
pub(crate) struct Budget {
    pub(crate) clock: Clock,
    began: Instant,
    steps: u64,
    spent: u64,
    next_look: u64,
    time_share: f64,
}

impl Budget {
    const STEPS_BETWEEN_LOOKS: u64 = 20_000;

    pub(crate) fn new(clock: &Clock, steps: u64) -> Budget {
        let next_look = Self::STEPS_BETWEEN_LOOKS;
        Budget {
            clock: clock.clone(),
            began: Instant::now(),
            steps: steps.max(1),
            spent: 0,
            next_look,
            time_share: 0.0,
        }
    }

    pub(crate) fn steps(&self) -> u64 {
        self.steps
    }

    /// An estimate, where time is the limit.
    pub(crate) fn steps_left(&self) -> u64 {
        let in_time = self.clock.remaining().map_or(u64::MAX, |remaining| (remaining.as_nanos() / 10) as u64);
        in_time.min(self.steps.saturating_sub(self.spent))
    }

    #[inline]
    pub(crate) fn spend(&mut self, steps: u64) {
        self.spent += steps;
        if self.spent >= self.next_look {
            self.look_at_clock();
        }
    }

    #[cold]
    fn look_at_clock(&mut self) {
        self.next_look = self.spent + Self::STEPS_BETWEEN_LOOKS;
        self.time_share = match self.clock.until {
            _ if self.clock.is_over() => 1.0,
            Some(until) => self.began.elapsed().div_duration_f64(until - self.began),
            None => 0.0,
        };
    }

    /// The share of the steps or of the time that is spent, whichever is larger.
    pub(crate) fn progress(&self) -> f64 {
        (self.spent as f64 / self.steps as f64).max(self.time_share)
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.spent >= self.steps || self.is_out_of_time()
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.time_share >= 1.0
    }

    /// Runs `work` on at most `steps` of this budget.
    pub(crate) fn within<T>(&mut self, steps: u64, work: impl FnOnce(&mut Budget) -> T) -> T {
        self.part(self.clock.clone(), steps, work)
    }

    /// Runs `work` on a share of the steps and of the time that are left.
    pub(crate) fn share<T>(&mut self, share: f64, work: impl FnOnce(&mut Budget) -> T) -> T {
        self.part(self.clock.slice(share), (self.steps.saturating_sub(self.spent) as f64 * share) as u64, work)
    }

    fn part<T>(&mut self, clock: Clock, steps: u64, work: impl FnOnce(&mut Budget) -> T) -> T {
        let mut part = Budget::new(&clock, steps.min(self.steps.saturating_sub(self.spent)));
        let result = work(&mut part);
        self.spend(part.spent.max(1));
        result
    }
}
