//! Meets a tight deadline by simulated annealing over orders of jobs (Bouleimen and Lecocq, 2003).
//!
//! An order becomes a schedule by starting each job as soon as it can, which is the serial schedule generation scheme.
//! A move shifts a few jobs in the order. A longer schedule is accepted now and then, and less often as time runs out.
//! Unlike the genetic algorithm, it handles seats, slots and any number of machines.

use std::cmp::Reverse;

use fastrand::Rng;
use itertools::Itertools;

use crate::base::skyline::{Side, Window};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::solver::budget::Budget;
use crate::solver::fleet::Fleet;
use crate::solver::fleet::insert::{Opening, Policy};
use crate::solver::params::ORDERS;
use crate::solver::subproblem::{Shape, Subproblem};

/// Looks for a schedule whose jobs all end by `due`, and returns the shortest that it found, in time or not.
///
/// With `only`, every job goes on one instance of that shape. The search starts from `order`, and leaves its best
/// there.
pub(crate) fn anneal_order<'s>(
    subproblem: &'s Subproblem<'s>,
    only: Option<Shape>,
    due: Millis,
    order: &mut Vec<usize>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let activities = &subproblem.project.activities;
    if order.is_empty() {
        *order =
            (0..activities.len()).sorted_by_key(|&job| (Reverse(activities[job].tail), activities[job].rank)).collect();
    }
    let mut best: Option<Fleet> = None;
    let (mut current, mut current_end) = (order.clone(), Millis::NEVER);
    let mut tried = current.clone();
    let typical = subproblem.project.serial.seconds() / activities.len() as f64;
    loop {
        if let Some(fleet) = Fleet::soonest(subproblem, only, &tried, rng, budget) {
            let end = fleet.makespan();
            let allowance = -ORDERS.heat * typical * (1.0 - budget.progress()).max(0.0) * rng.f64().ln();
            if (end - current_end).seconds() <= allowance {
                (current_end, current) = (end, fleet.order());
            }
            if best.as_ref().is_none_or(|best| end < best.makespan()) {
                order.clone_from(&current);
                best = Some(fleet);
            }
        }
        if budget.is_spent() || best.as_ref().is_some_and(|best| best.makespan() <= due) {
            return best;
        }
        tried.clone_from(&current);
        for _ in 0..rng.usize(1..=3) {
            shift_one(subproblem, &mut tried, rng);
        }
    }
}

pub(crate) fn shift_one(subproblem: &Subproblem, order: &mut [usize], rng: &mut Rng) {
    shift_within(order, |job| [subproblem.project.after(job), &subproblem.project.activities[job].followers], rng);
}

/// Moves a job to another place in the order, between the jobs that `neighbours` puts before and after it.
pub(crate) fn shift_within<'a>(order: &mut [usize], neighbours: impl Fn(usize) -> [&'a [usize]; 2], rng: &mut Rng) {
    let (from, to) = (rng.usize(..order.len()), rng.usize(..order.len()));
    let [before, after] = neighbours(order[from]);
    if to < from {
        let blocked = order[to..from].iter().rposition(|other| before.contains(other));
        order[blocked.map_or(to, |at| to + at + 1)..=from].rotate_right(1);
    } else {
        let blocked = order[from..=to].iter().position(|other| after.contains(other));
        order[from..blocked.map_or(to + 1, |at| from + at)].rotate_left(1);
    }
}

impl<'s> Fleet<'s> {
    fn soonest(
        subproblem: &'s Subproblem<'s>,
        only: Option<Shape>,
        order: &[usize],
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Option<Fleet<'s>> {
        let mut fleet = Fleet::without_deadline(subproblem);
        let mut hosts: Vec<usize> =
            only.map(|shape| fleet.open(Shape { longest: Millis::NEVER, ..shape })).into_iter().collect();
        let opening = if only.is_some() { Opening::Never } else { Opening::Largest };
        for (position, &job) in order.iter().enumerate() {
            let opened = fleet.machines.len();
            let placed =
                fleet.insert(job, (fleet.requests(job, fleet.due), fleet.due), &hosts, (Policy::Rush, opening), rng);
            budget.spend(fleet.take_work());
            let machine = placed.filter(|_| position < 256 || !budget.is_out_of_time())?;
            hosts.extend((machine >= opened && subproblem.kind() != Kind::Container).then_some(machine));
        }
        if subproblem.kind() == Kind::Vm && fleet.makespan() > subproblem.due() || only.is_some() {
            fleet.justify(&hosts, Side::Latest, Window { from: Millis::ZERO, until: fleet.makespan() });
            fleet.justify(&hosts, Side::Earliest, Window { from: Millis::ZERO, until: Millis::NEVER });
        }
        budget.spend(fleet.take_work());
        fleet.due = subproblem.due();
        Some(fleet)
    }
}
