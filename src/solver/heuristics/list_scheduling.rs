//! First answers, by list scheduling (Graham, 1966).
//!
//! Jobs are taken longest chain first. Each goes on the machine where it adds least to the cost, and a new machine is
//! opened when none has room, in the size that suits the work that is left.

use std::cmp::Reverse;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use crate::base::units::{Capacity, Millis, Quantity};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::solver::budget::Budget;
use crate::solver::fleet::Fleet;
use crate::solver::fleet::insert::{Opening, Policy};
use crate::solver::params::LIST_SCHEDULING;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::pooled::PooledProject;

#[derive(Clone, Copy)]
struct Attempt {
    policy: Policy,
    /// New machines are sized for this many times the work that is left.
    slack: f64,
    /// This share of the jobs, those with the least memory for each vCPU, gets machines of its own. A mix of lean and
    /// roomy machines is cheaper than any one shape that suits all jobs.
    lean_share: f64,
}

/// The best of a few ways to fill machines, at least one of which is tried whatever the budget.
pub(crate) fn list_schedule<'s>(
    subproblem: &'s Subproblem<'s>,
    pins: Option<Arc<[Millis]>>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let whole = |attempts: &[(Policy, f64)]| {
        attempts.iter().map(|&(policy, slack)| Attempt { policy, slack, lean_share: 1.0 }).collect_vec()
    };
    let mut attempts = match subproblem.kind() {
        Kind::Vm => whole(
            &LIST_SCHEDULING.slacks.map(|slack| (if slack > 0.0 { Policy::Fill } else { Policy::Compare }, slack)),
        ),
        Kind::Runner => whole(&[(Policy::Fill, 1.0), (Policy::Compare, 0.0)]),
        _ => whole(&[(Policy::Fill, 0.0)]),
    };
    if subproblem.kind() == Kind::Vm
        && pins.is_none()
        && subproblem.tariffs.len() > 1
        && subproblem.job_count() >= LIST_SCHEDULING.fewest_jobs_split
    {
        attempts.splice(1..1, LIST_SCHEDULING.lean_shares.map(|lean_share| Attempt { lean_share, ..attempts[0] }));
    }
    let mut best: Option<Fleet> = None;
    for attempt in attempts {
        let mut fleet = Fleet::new(subproblem, pins.clone());
        let is_whole = fleet.fill(attempt, rng, budget).is_some();
        budget.spend(fleet.take_work());
        if is_whole && best.as_ref().is_none_or(|best| fleet.score < best.score) {
            best = Some(fleet);
        }
        if budget.is_out_of_time() || best.is_some() && budget.is_spent() {
            break;
        }
    }
    best
}

impl Fleet<'_> {
    /// Places every job, longest chain first.
    fn fill(
        &mut self,
        Attempt { policy, slack, lean_share }: Attempt,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Option<()> {
        let subproblem = self.subproblem;
        let project = &subproblem.project;
        let mut order: Vec<usize> = (0..project.activities.len()).collect();
        let pin = |job: usize| self.pins.as_ref().map(|pins| pins[job]);
        order
            .sort_by_cached_key(|&job| (pin(job), Reverse(project.activities[job].tail), project.activities[job].rank));
        let dues = self.dues();
        let lot_of = self.lots(&order, lean_share);
        let mut lots = vec![(Vec::new(), Quantity::default()); lot_of.iter().max().map_or(0, |last| last + 1)];
        for &job in &order {
            lots[lot_of[job]].1 += project.activities[job].area();
        }
        for (position, &job) in order.iter().enumerate() {
            let (hosts, left) = &mut lots[lot_of[job]];
            let opening = if slack > 0.0 {
                Opening::For { area: *left * slack, time_share: 1.0, noise: 0.0 }
            } else {
                Opening::Alone
            };
            let opened = self.machines.len();
            let machine =
                self.insert(job, (self.requests(job, dues[job]), dues[job]), hosts, (policy, opening), rng)?;
            hosts.extend((machine >= opened && subproblem.kind() != Kind::Container).then_some(machine));
            *left = *left - project.activities[job].area();
            if position % 256 == 255 {
                budget.spend(self.take_work());
                (!budget.is_out_of_time()).then_some(())?;
            }
        }
        for machine in 0..self.machines.len() {
            self.compact(machine, false);
        }
        self.refit_all();
        Some(())
    }

    /// Deals the lean jobs and the others, in `order`, into lots of their own.
    fn lots(&self, order: &[usize], lean_share: f64) -> Vec<usize> {
        let (activities, mut lot_of) = (&self.subproblem.project.activities, vec![0; order.len()]);
        if self.subproblem.tariffs.iter().any(|tariff| tariff.offer.max_instances.is_some()) {
            return lot_of;
        }
        let memory_per_cpu = |job: usize| {
            activities[job].needs[Capacity::Memory] as f64 / activities[job].needs[Capacity::Cpu].max(1) as f64
        };
        let mut ratios = order.iter().map(|&job| memory_per_cpu(job)).collect_vec();
        let most = *ratios.select_nth_unstable_by(((order.len() - 1) as f64 * lean_share) as usize, f64::total_cmp).1;
        let (lean, others): (Vec<usize>, Vec<usize>) = order.iter().partition(|&&job| memory_per_cpu(job) <= most);
        let mut first = 0;
        for jobs in [lean, others] {
            let count = jobs.len().div_ceil(LIST_SCHEDULING.jobs_in_a_lot);
            jobs.iter().enumerate().for_each(|(position, &job)| lot_of[job] = first + position % count);
            first += count;
        }
        lot_of
    }

    /// When each job must end for its followers to meet the deadline.
    fn dues(&self) -> Vec<Millis> {
        let (subproblem, project) = (self.subproblem, &self.subproblem.project);
        let with_wait = |wait: Millis| {
            let mut dues = vec![self.due; project.activities.len()];
            for &job in project.workload.order.iter().rev() {
                dues[job] = self.due_for(job, |follower| dues[follower] - project.activities[follower].duration - wait);
            }
            dues
        };
        // A follower may need a runner of its own, so time is left for that where the deadline allows.
        let lead = subproblem.least_lead();
        let roomy = (subproblem.kind() == Kind::Runner && self.pins.is_none()).then(|| with_wait(lead));
        let is_possible = |dues: &Vec<Millis>| {
            dues.iter().zip(&project.activities).all(|(&due, activity)| due >= lead + activity.duration)
        };
        roomy.filter(is_possible).unwrap_or_else(|| with_wait(subproblem.least_wait()))
    }
}

/// Turns a schedule of the project into a fleet, where the real instances can follow it.
pub(crate) fn realise<'s>(
    pooled: &PooledProject<'s>,
    starts: &[Millis],
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let subproblem = pooled.subproblem;
    let mut fleet =
        list_schedule(subproblem, Some(subproblem.pins.clone().unwrap_or_else(|| pooled.pins(starts))), rng, budget)?;
    fleet.pins = fleet.pins.filter(|_| subproblem.plan != Plan::Free);
    Some(fleet)
}
