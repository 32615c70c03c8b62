//! Tightens what is placed: closes gaps in time, and buys no more than the jobs need.

use std::cmp::Reverse;

use super::{Assignment, Fleet};
use crate::base::skyline::{Side, Window};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::solver::subproblem::Shape;

impl Fleet<'_> {
    /// Shifts the jobs of `machines` as far towards `side` as they go, each staying on its machine and within `limits`.
    ///
    /// A pass to the right and one back to the left is forward-backward justification (Valls et al., 2005): it never
    /// lengthens a schedule, and often shortens it.
    pub(crate) fn justify(&mut self, machines: &[usize], side: Side, limits: Window) {
        let subproblem = self.subproblem;
        let project = &subproblem.project;
        if self.pins.is_some() || subproblem.kind() == Kind::Container {
            return;
        }
        let mut jobs: Vec<usize> =
            machines.iter().flat_map(|&machine| self.machines[machine].jobs.iter().copied()).collect();
        match side {
            Side::Earliest => jobs.sort_unstable_by_key(|&job| (self.start(job), project.activities[job].rank)),
            Side::Latest => jobs.sort_unstable_by_key(|&job| Reverse((self.end(job), project.activities[job].rank))),
        }
        for job in jobs {
            let (activity, Some(assignment)) = (&project.activities[job], self.assignments[job]) else { continue };
            let machine = &self.machines[assignment.machine];
            let tariff = &subproblem.tariffs[machine.shape.tariff];
            if subproblem.kind() == Kind::Runner
                && (assignment.start == machine.first || activity.duration == Millis::ZERO)
            {
                continue;
            }
            // Moving an instance could break its offer's limit, or the most that it may last.
            let is_anchored = !tariff.contract.stays_on() && tariff.offer.max_instances.is_some()
                || subproblem.kind() == Kind::Runner;
            let (from, until) = if is_anchored {
                (machine.first, machine.last)
            } else {
                (machine.shape.lead.max(machine.last - machine.shape.longest), machine.first + machine.shape.longest)
            };
            let due = self.due_for(job, |_| Millis::NEVER).min(limits.until).min(until);
            let window = self.requests(job, due).within(limits.from.max(from), Millis::NEVER);
            let Some(room) = machine
                .occupancy
                .room_beside(project, activity, machine.shape.size)
                .filter(|_| window.end(side) != assignment.start)
            else {
                continue;
            };
            self.work += 15 + machine.occupancy.steps() / 2;
            self.hold(job, assignment, -1);
            let moved = Assignment {
                start: self.find(assignment.machine, job, room, window, side).unwrap_or(assignment.start),
                ..assignment
            };
            self.hold(job, moved, 1);
            self.assignments[job] = Some(moved);
        }
        let assignments = std::mem::take(&mut self.assignments);
        for &machine in machines {
            self.change(machine, |machine, project| machine.recount(project, &assignments));
        }
        self.assignments = assignments;
    }

    fn hold(&mut self, job: usize, assignment: Assignment, sign: i64) {
        let project = &self.subproblem.project;
        self.machines[assignment.machine].occupancy.hold(project, &project.activities[job], assignment.start, sign);
        self.hold_locks(job, assignment, sign);
    }

    /// Closes the gaps on one machine. With `slide`, it may also start sooner.
    pub(crate) fn compact(&mut self, index: usize, slide: bool) {
        if self.machines[index].jobs.is_empty() {
            return;
        }
        if self.subproblem.kind() == Kind::Vm {
            self.justify(&[index], Side::Latest, Window { from: Millis::ZERO, until: self.machines[index].last });
        }
        let from = if slide { Millis::ZERO } else { self.machines[index].first };
        self.justify(&[index], Side::Earliest, Window { from, until: Millis::NEVER });
    }

    /// Gives a machine the best shape that holds its jobs as they are placed, and at least `at_least`.
    pub(crate) fn refit(&mut self, index: usize, at_least: Size) {
        let (subproblem, machine) = (self.subproblem, &self.machines[index]);
        if machine.jobs.is_empty() {
            return;
        }
        let (peak, first, busy, used, lead) =
            (machine.occupancy.peak().join(at_least), machine.first, machine.busy(), machine.used, machine.shape.lead);
        self.account(index, -1);
        let mut best: Option<(f64, Shape)> = None;
        for shape in subproblem.shapes(peak) {
            let starts_in_time = if subproblem.kind() == Kind::Vm { shape.lead <= first } else { shape.lead == lead };
            let score = subproblem.score(&shape, busy, &used);
            if starts_in_time
                && busy <= shape.longest
                && best.is_none_or(|(least, _)| score < least)
                && self.narrow_to_rental(&shape, Window { from: first, until: first }, busy).is_some()
            {
                best = Some((score, shape));
            }
        }
        self.account(index, 1);
        self.work += 3 * subproblem.tariffs.len() as u64;
        if let Some((_, shape)) = best {
            self.change(index, |machine, _| machine.shape = shape);
        }
    }

    /// Gives every machine its best shape.
    pub(crate) fn refit_all(&mut self) {
        (0..self.machines.len()).for_each(|machine| self.refit(machine, Size::ZERO));
    }
}
