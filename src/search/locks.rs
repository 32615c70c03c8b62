//! What the placed jobs hold of each lock over time.

use super::setting::Setting;
use super::skyline::{Side, Skyline, Window};
use super::suite::Suite;
use crate::base::units::Millis;

#[derive(Clone)]
pub(super) struct Locks(Vec<Skyline>);

impl Locks {
    pub(super) fn new(setting: &Setting) -> Locks {
        Locks(vec![Skyline::default(); if setting.has_locks() { setting.limits.len() } else { 0 }])
    }

    /// Takes (`sign` 1) or returns (`sign` -1) the claims of a job that starts `lead` after its request.
    pub(super) fn hold(&mut self, setting: &Setting, job: usize, start: Millis, lead: Millis, sign: i64) {
        for (claim, _) in setting.claims(job) {
            let (from, to) = claim.span(lead, setting.suite.tasks[job].duration);
            let period = setting.lock_period.filter(|_| claim.lock > Suite::POOL);
            let runs = period.map_or(0, |period| setting.deadline.0 / period.0);
            for shift in (-runs..=runs).map(|run| period.unwrap_or_default() * run) {
                self.0[claim.lock].add(start + from + shift, start + to + shift, claim.amount * sign);
            }
        }
    }

    /// The first start in `window`, seen from `side`, at which the job's locks are free and `others` narrows no more.
    pub(super) fn find(
        &self,
        setting: &Setting,
        job: usize,
        lead: Millis,
        mut window: Window,
        side: Side,
        mut others: impl FnMut(Window) -> Option<Window>,
    ) -> Option<Millis> {
        loop {
            window = others(window)?;
            let before = window;
            for (claim, limit) in setting.claims(job) {
                let (from, to) = claim.span(lead, setting.suite.tasks[job].duration);
                if from < to {
                    window = self.0[claim.lock]
                        .narrow(window.shifted(from), to - from, limit - claim.amount, side)?
                        .shifted(-from);
                }
            }
            if window == before {
                return (window.from <= window.until).then(|| window.end(side));
            }
        }
    }
}
