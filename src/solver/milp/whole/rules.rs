//! The constraints, one named rule at a time.

use good_lp::Expression;
use itertools::{Itertools, iproduct};

use super::Whole;
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::solver::milp::cumulative::{Interval, covers};
use crate::solver::subproblem::tariff::Tariff;

impl Whole<'_> {
    pub(crate) fn each_job_has_one_instance(&mut self) {
        for job in self.jobs() {
            self.milp.require(self.is_on[job].iter().sum::<Expression>().eq(1));
            let tariffs_chosen = self.over_leases(job, |lease, _| lease.is_chosen.into());
            self.milp.require((tariffs_chosen - self.is_on[job][job].clone()).eq(0));
            for leader in self.jobs().filter(|&leader| leader != job) {
                self.milp.require((self.is_on[job][leader].clone() - self.is_on[leader][leader].clone()).leq(0));
            }
        }
    }

    /// A leader starts once its instance is ready, no other job there starts before it, and all end within its time.
    pub(crate) fn instances_span_their_jobs(&mut self) {
        let half = self.horizon / 2.0;
        for leader in self.jobs() {
            self.milp.require((self.starts[leader] - self.lead(leader)).geq(0));
            self.milp.require((self.starts[leader] + self.duration(leader)).leq(self.subproblem.due().seconds()));
            for job in self.jobs().filter(|&job| job != leader && self.subproblem.kind() != Kind::Container) {
                let unless_elsewhere = (1 - self.is_on[job][leader].clone()) * half;
                let offset = self.starts[job] - self.starts[leader];
                self.milp.require((offset.clone() + unless_elsewhere.clone()).geq(0));
                self.milp.require((offset + self.duration(job) - self.busy(leader) - unless_elsewhere).leq(0));
            }
        }
    }

    /// `after`, today's timetable, and stages: two jobs are requested together, or one ends before the other is.
    pub(crate) fn jobs_keep_their_order(&mut self) {
        for job in self.jobs() {
            for &earlier in self.subproblem.project.after(job) {
                self.milp.require((self.held(job).from - self.held(earlier).to).geq(0));
            }
            if let Some(pins) = &self.subproblem.pins {
                self.milp.require(self.held(job).from.eq(pins[job].seconds()));
            }
            for other in (0..job).filter(|_| self.subproblem.plan == Plan::Stages) {
                let (is_before, is_after) = (self.milp.binary(), self.milp.binary());
                self.milp.require((is_before + is_after).leq(1));
                for (first, second, is_first) in [(job, other, is_before), (other, job, is_after)] {
                    let (first, second) = (self.held(first), self.held(second));
                    self.milp.require((first.to - second.from.clone() + is_first * self.horizon).leq(self.horizon));
                    self.milp.require((second.from - first.from - is_first * self.horizon).leq(0));
                }
            }
        }
    }

    /// At each job's start, the jobs that run on its instance fit that instance's size and seats.
    pub(crate) fn instances_hold_their_jobs(&mut self) {
        let project = &self.subproblem.project;
        if project.kind == Kind::Container {
            return;
        }
        let running =
            |job: usize| Interval { from: self.starts[job].into(), to: self.starts[job] + self.duration(job) };
        let intervals = self.jobs().map(|job| (self.duration(job) > 0.0).then(|| running(job))).collect_vec();
        let covers = covers(&mut self.milp, &intervals, self.tick, self.horizon);
        let rooms = self.jobs().map(|leader| self.room(leader)).collect_vec();
        for job in self.jobs() {
            let beside =
                self.jobs().map(|other| (other, self.is_beside(other, job, &covers[other][job]))).collect_vec();
            for (dimension, leader) in
                iproduct!(0..4, self.jobs()).filter(|&(dimension, _)| project.largest.0[dimension] > 0)
            {
                let load: Expression = beside
                    .iter()
                    .map(|(other, is_beside)| is_beside.clone() * project.activities[*other].needs.natural()[dimension])
                    .sum();
                let unless_elsewhere = (1 - self.is_on[job][leader].clone()) * project.total.natural()[dimension];
                self.milp.require((load - rooms[leader][dimension].clone() - unless_elsewhere).leq(0));
            }
            for (seat, &limit) in project.seats.iter().enumerate() {
                let taken = |other: usize| {
                    project.activities[other].seats.iter().filter(|s| s.0 == seat).map(|s| s.1).sum::<i64>() as f64
                };
                self.milp.require(
                    beside
                        .iter()
                        .map(|(other, is_beside)| is_beside.clone() * taken(*other))
                        .sum::<Expression>()
                        .leq(limit as f64),
                );
            }
        }
        // Implied by the above, but it tightens the relaxation: an instance's work fits its size over its time.
        for (dimension, leader) in
            iproduct!(0..4, self.jobs()).filter(|&(dimension, _)| project.largest.0[dimension] > 0)
        {
            let work: Expression = self
                .jobs()
                .map(|job| {
                    self.is_on[job][leader].clone()
                        * (project.activities[job].needs.natural()[dimension] * self.duration(job))
                })
                .sum();
            let by_time = self.over_leases(leader, |lease, tariff| {
                lease.busy * tariff.offer.largest().meet(project.total).natural()[dimension]
            });
            let by_size =
                self.over_leases(leader, |lease, tariff| lease.size[dimension].clone() * tariff.longest.seconds());
            self.milp.require((work.clone() - by_time).leq(0));
            self.milp.require((work - by_size).leq(0));
        }
    }

    /// At least 1 where `other` covers the start of `job` on the same instance.
    fn is_beside(&mut self, other: usize, job: usize, covers: &Expression) -> Expression {
        if other == job {
            return 1.into();
        }
        let is_beside = self.milp.real(0.0, 1.0);
        for leader in self.jobs() {
            let together = self.is_on[other][leader].clone() + self.is_on[job][leader].clone();
            self.milp.require((is_beside - covers.clone() - together).geq(-2));
        }
        is_beside.into()
    }

    /// An instance's size, less the shared resources that its jobs make it deploy.
    fn room(&mut self, leader: usize) -> [Expression; 4] {
        let project = &self.subproblem.project;
        let mut room: [Expression; 4] =
            std::array::from_fn(|dimension| self.over_leases(leader, |lease, _| lease.size[dimension].clone()));
        let uses =
            self.jobs().flat_map(|job| project.activities[job].footprint.shared.iter().map(move |seat| (seat.0, job)));
        for (resource, users) in &uses.sorted().chunk_by(|used| used.0) {
            let is_deployed = self.milp.real(0.0, 1.0);
            users.for_each(|(_, job)| self.milp.require((is_deployed - self.is_on[job][leader].clone()).geq(0)));
            let needs = project.workload.resources[resource].needs.unwrap_or_default().natural();
            room.iter_mut().zip(needs).for_each(|(room, need)| *room -= is_deployed * need);
        }
        room
    }

    pub(crate) fn locks_hold(&mut self) {
        let subproblem = self.subproblem;
        for (lock, limit) in subproblem.limited_locks() {
            let claim = |job: usize| subproblem.project.activities[job].claims.iter().find(|claim| claim.lock == lock);
            let interval = |job: usize| match claim(job)?.during {
                None => (self.duration(job) > 0.0 || subproblem.least_wait() > Millis::ZERO).then(|| self.held(job)),
                Some((from, to)) => (from < to)
                    .then(|| Interval { from: self.starts[job] + from.seconds(), to: self.starts[job] + to.seconds() }),
            };
            let intervals = self.jobs().map(interval).collect_vec();
            let covers = covers(&mut self.milp, &intervals, self.tick, self.horizon);
            for (dimension, job) in iproduct!(0..4, self.jobs())
                .filter(|&(dimension, job)| intervals[job].is_some() && (dimension == 0 || limit.0[dimension] > 0))
            {
                let scale = limit.0[dimension].max(1) as f64;
                let held = self.jobs().filter_map(|other| {
                    Some(covers[other][job].clone() * (claim(other)?.amount.0[dimension] as f64 / scale))
                });
                self.milp.require(held.sum::<Expression>().leq(limit.0[dimension] as f64 / scale));
            }
        }
    }

    pub(crate) fn offers_stay_within_limits(&mut self) {
        let subproblem = self.subproblem;
        let most_copies = subproblem.tariffs.iter().map(|tariff| tariff.contract.copies().max(1)).max().unwrap_or(1);
        let limited =
            subproblem.tariffs.iter().filter_map(|tariff| Some((tariff.contract.offer(), tariff.offer.max_instances?)));
        let limited = limited
            .unique()
            .filter(|&(_, limit)| (limit as usize) < subproblem.job_count() * most_copies)
            .collect_vec();
        let may_start = |offer: usize| {
            subproblem.tariffs.iter().any(|tariff| tariff.contract.offer() == offer && !tariff.contract.stays_on())
        };
        let exists = |leader: usize| Interval {
            from: self.starts[leader] - self.lead(leader),
            to: self.starts[leader] + self.busy(leader) + subproblem.teardown().seconds(),
        };
        let takes_time =
            |leader: usize| self.duration(leader) > 0.0 && limited.iter().any(|&(offer, _)| may_start(offer));
        let intervals = self.jobs().map(|leader| takes_time(leader).then(|| exists(leader))).collect_vec();
        let covers = covers(&mut self.milp, &intervals, self.tick, self.horizon);
        for (offer, limit) in limited {
            let count = |leader: usize, of: fn(&Tariff) -> usize| {
                self.over_leases(leader, |lease, tariff| {
                    lease.is_chosen * if tariff.contract.offer() == offer { of(tariff) as f64 } else { 0.0 }
                })
            };
            let standing: Expression = self.jobs().map(|leader| count(leader, |tariff| tariff.contract.copies())).sum();
            let started = self
                .jobs()
                .map(|leader| count(leader, |tariff| usize::from(!tariff.contract.stays_on())))
                .collect_vec();
            for leader in self.jobs() {
                let mut at_once = standing.clone();
                for other in self.jobs().filter(|_| may_start(offer)) {
                    let is_there = self.milp.real(0.0, 1.0);
                    self.milp.require(
                        (is_there - covers[other][leader].clone() - started[other].clone() - started[leader].clone())
                            .geq(-2),
                    );
                    at_once += is_there;
                }
                self.milp.require(at_once.leq(limit));
            }
        }
    }
}
