//! A subproblem with all of its instances pooled into one: a plain resource-constrained project.
//!
//! Every deployment is a schedule of the project, so what the project cannot do, no deployment can.

use std::sync::Arc;

use itertools::Itertools;

use super::Subproblem;
use crate::base::skyline::Skyline;
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::problem::Activity;

pub(crate) struct PooledProject<'s> {
    pub(crate) subproblem: &'s Subproblem<'s>,
    /// Where its time 0 lies in a run.
    origin: Millis,
    /// All jobs must end within this.
    pub(crate) window: Millis,
    pub(crate) durations: Vec<Millis>,
    /// The longest chain that starts with each job.
    pub(crate) tails: Vec<Millis>,
    /// What shared resources take for good.
    pub(crate) base: Size,
    /// Everything that jobs compete for beside the capacities.
    limited: Vec<Cumulative>,
}

/// A cumulative constraint: how much each job takes of one thing while it runs, and how much there is. These are the
/// project's needs, seats and claims, with one entry for every job.
#[derive(Clone)]
pub(crate) struct Cumulative {
    pub(crate) needs: Vec<i64>,
    pub(crate) limit: i64,
}

impl<'s> PooledProject<'s> {
    pub(crate) fn new(subproblem: &'s Subproblem<'s>) -> PooledProject<'s> {
        let project = &subproblem.project;
        let wait = subproblem.least_wait();
        let origin = subproblem.least_lead() - wait;
        let durations: Vec<Millis> = project.activities.iter().map(|activity| activity.duration + wait).collect();
        let mut tails = durations.clone();
        for &job in project.workload.order.iter().rev() {
            tails[job] = durations[job]
                + project.activities[job].followers.iter().map(|&follower| tails[follower]).max().unwrap_or_default();
        }
        let all_stand = subproblem.tariffs.iter().all(|tariff| tariff.contract.stays_on());
        let instances = most_instances(subproblem);
        let mut window = subproblem.due() - origin;
        if all_stand && instances == Some(1) {
            window = window.min(subproblem.tariffs.iter().map(|tariff| tariff.longest).max().unwrap_or_default());
        }

        let cumulative = |limit: i64, need: &dyn Fn(&Activity) -> i64| Cumulative {
            needs: project.activities.iter().map(need).collect(),
            limit,
        };
        let mut limited = Vec::new();
        for (lock, limit) in subproblem.limited_locks() {
            for part in (0..4).filter(|&part| part == 0 || limit.0[part] > 0) {
                // A claim on part of a job's time is left out, which only relaxes the project.
                let claimed = |activity: &Activity| {
                    activity
                        .claims
                        .iter()
                        .filter(|c| c.lock == lock && c.during.is_none())
                        .map(|c| c.amount.0[part])
                        .sum()
                };
                limited.push(cumulative(limit.0[part], &claimed));
            }
        }
        if let Some(instances) = instances {
            limited.push(cumulative(instances, &|activity| project.runs_alone(activity).into()));
            for (seat, &count) in project.seats.iter().enumerate().filter(|_| project.kind == Kind::Vm) {
                limited.push(cumulative(count * instances, &|activity| {
                    activity.seats.iter().filter(|s| s.0 == seat).map(|s| s.1).sum()
                }));
            }
        }
        let base = if all_stand {
            project.workload.shared_needs(project.activities.iter().map(|activity| &activity.footprint))
        } else {
            Size::ZERO
        };
        PooledProject { subproblem, origin, window, durations, tails, base, limited }
    }

    /// Whether a schedule of the project is one of a single VM too: it has no seats, and no claim was left out.
    pub(crate) fn is_faithful(&self) -> bool {
        let is_whole = |job: usize| self.subproblem.claims(job).all(|(claim, _)| claim.during.is_none());
        self.subproblem.project.seats.is_empty()
            && self.subproblem.lock_period.is_none()
            && (0..self.durations.len()).all(is_whole)
    }

    /// The most capacity that the subproblem's offers can have at once.
    pub(crate) fn most_room(&self) -> Size {
        let offers = self.subproblem.tariffs.iter().unique_by(|tariff| tariff.contract.offer());
        offers.map(|tariff| tariff.offer.largest() * tariff.offer.max_instances.map_or(1 << 20, i64::from)).sum()
    }

    /// The cumulatives that can hold a job back, with `room` for the capacities.
    pub(crate) fn cumulatives(&self, room: Size) -> Vec<Cumulative> {
        let activities = &self.subproblem.project.activities;
        let capacity = |dimension: usize| Cumulative {
            needs: activities.iter().map(|activity| activity.needs.0[dimension]).collect(),
            limit: (room - self.base).0[dimension],
        };
        let cumulatives = (0..4).map(capacity).chain(self.limited.iter().cloned());
        cumulatives.filter(|one| one.needs.iter().sum::<i64>() > one.limit).collect()
    }

    /// When each job is requested in a run, given its start in the project.
    pub(crate) fn pins(&self, starts: &[Millis]) -> Arc<[Millis]> {
        starts.iter().map(|&start| start + self.origin).collect()
    }

    /// The most capacity in use at once.
    pub(crate) fn peak(&self, starts: &[Millis]) -> Size {
        let mut load = Skyline::default();
        for (job, activity) in self.subproblem.project.activities.iter().enumerate() {
            load.add(starts[job], starts[job] + self.durations[job], activity.needs);
        }
        (load.peak() + self.base).join(self.subproblem.project.largest)
    }
}

/// How many instances there can be at once. Absent if any offer has no limit.
pub(crate) fn most_instances(subproblem: &Subproblem) -> Option<i64> {
    subproblem
        .tariffs
        .iter()
        .unique_by(|tariff| tariff.contract.offer())
        .map(|tariff| tariff.offer.max_instances.map(i64::from))
        .sum()
}
