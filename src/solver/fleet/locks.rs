//! What the placed jobs hold of each lock over time.

use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::Millis;
use crate::problem::Project;
use crate::solver::subproblem::Subproblem;

#[derive(Clone)]
pub(crate) struct Locks(Vec<Skyline>);

impl Locks {
    pub(crate) fn new(subproblem: &Subproblem) -> Locks {
        Locks(vec![Skyline::default(); if subproblem.has_locks() { subproblem.limits.len() } else { 0 }])
    }

    /// Takes (`sign` 1) or returns (`sign` -1) the claims of a job that starts `lead` after its request.
    pub(crate) fn hold(&mut self, subproblem: &Subproblem, job: usize, start: Millis, lead: Millis, sign: i64) {
        for (claim, _) in subproblem.claims(job) {
            let (from, to) = claim.span(lead, subproblem.project.activities[job].duration);
            let period = subproblem.lock_period.filter(|_| claim.lock > Project::POOL);
            let runs = period.map_or(0, |period| subproblem.deadline.0 / period.0);
            for shift in (-runs..=runs).map(|run| period.unwrap_or_default() * run) {
                self.0[claim.lock].add(start + from + shift, start + to + shift, claim.amount * sign);
            }
        }
    }

    /// The first start in `window`, seen from `side`, at which the job's locks are free and `others` narrows no more.
    pub(crate) fn find(
        &self,
        subproblem: &Subproblem,
        job: usize,
        lead: Millis,
        mut window: Window,
        side: Side,
        mut others: impl FnMut(Window) -> Option<Window>,
    ) -> Option<Millis> {
        loop {
            window = others(window)?;
            let before = window;
            for (claim, limit) in subproblem.claims(job) {
                let (from, to) = claim.span(lead, subproblem.project.activities[job].duration);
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
