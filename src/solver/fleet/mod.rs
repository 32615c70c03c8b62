//! A deployment under construction: instances, and the jobs that are placed on them so far.

pub(super) mod insert;
mod justification;
pub(super) mod machine;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::subproblem::{Shape, Subproblem};
use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::deployment::{Contract, Deployment, Instance, LockLoad, Placement};
use crate::problem::Project;
use machine::Machine;

/// Where and when a job runs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Assignment {
    pub(crate) machine: usize,
    pub(crate) start: Millis,
    /// How long before its start it is requested: above zero only for the first job on a container or runner.
    pub(crate) lead: Millis,
}

#[derive(Clone)]
pub(crate) struct Fleet<'s> {
    pub(crate) subproblem: &'s Subproblem<'s>,
    /// Under a plan with stages: when each job is requested.
    pub(crate) pins: Option<Arc<[Millis]>>,
    /// When the last job must have ended.
    pub(crate) due: Millis,
    /// Those without jobs are places to reuse.
    pub(crate) machines: Vec<Machine>,
    vacant: Vec<usize>,
    pub(crate) assignments: Vec<Option<Assignment>>,
    locks: LockLoad,
    /// How many instances exist over time, for offers with a limit.
    rented: FxHashMap<usize, Skyline>,
    /// For each resource, how many instances deploy it as a shared one.
    hosts: Vec<i64>,
    pub(crate) score: f64,
    /// The steps taken since they were last collected.
    pub(crate) work: u64,
}

impl<'s> Fleet<'s> {
    pub(crate) fn new(subproblem: &'s Subproblem<'s>, pins: Option<Arc<[Millis]>>) -> Fleet<'s> {
        Fleet {
            subproblem,
            pins,
            due: subproblem.due(),
            machines: Vec::new(),
            vacant: Vec::new(),
            assignments: vec![None; subproblem.job_count()],
            locks: LockLoad::empty(&subproblem.limits),
            rented: FxHashMap::default(),
            hosts: vec![0; subproblem.project.workload.resources.len()],
            score: 0.0,
            work: subproblem.job_count() as u64 + 20,
        }
    }

    /// A fleet to which no deadline applies.
    pub(crate) fn without_deadline(subproblem: &'s Subproblem<'s>) -> Fleet<'s> {
        Fleet { due: Millis::NEVER, ..Fleet::new(subproblem, None) }
    }

    pub(crate) fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.machines.len()).filter(|&machine| !self.machines[machine].jobs.is_empty())
    }

    pub(crate) fn start(&self, job: usize) -> Millis {
        self.assignments[job].map_or(Millis::ZERO, |assignment| assignment.start)
    }

    pub(crate) fn end(&self, job: usize) -> Millis {
        self.start(job) + self.subproblem.project.activities[job].duration
    }

    /// The jobs by start.
    pub(crate) fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.assignments.len()).collect();
        order.sort_by_key(|&job| (self.start(job), self.subproblem.project.activities[job].rank));
        order
    }

    /// When the last job ends.
    pub(crate) fn makespan(&self) -> Millis {
        self.live().map(|machine| self.machines[machine].last).max().unwrap_or_default()
    }

    pub(crate) fn open(&mut self, shape: Shape) -> usize {
        let machine = Machine::new(shape, &self.subproblem.project);
        while let Some(index) = self.vacant.pop() {
            if self.machines[index].jobs.is_empty() {
                self.machines[index] = machine;
                return index;
            }
        }
        self.machines.push(machine);
        self.machines.len() - 1
    }

    /// Places a job without checking that it fits.
    pub(crate) fn put(&mut self, job: usize, assignment: Assignment) {
        self.change(assignment.machine, |machine, project| machine.add(project, job, assignment.start));
        self.hold_locks(job, assignment, 1);
        self.assignments[job] = Some(assignment);
    }

    /// Takes (`sign` 1) or returns (`sign` -1) a job's claims: in this run, and in the others that the search follows.
    pub(crate) fn hold_locks(&mut self, job: usize, assignment: Assignment, sign: i64) {
        let subproblem = self.subproblem;
        for (claim, _) in subproblem.claims(job) {
            let period = subproblem.lock_period.filter(|_| claim.lock > Project::POOL);
            let runs = period.map_or(0, |period| subproblem.deadline.0 / period.0);
            for shift in (-runs..=runs).map(|run| period.unwrap_or_default() * run) {
                self.locks.hold(
                    &subproblem.project.activities[job],
                    claim,
                    assignment.start + shift,
                    assignment.lead,
                    sign,
                );
            }
        }
    }

    /// Takes `jobs` off one machine.
    pub(crate) fn lift(&mut self, index: usize, jobs: &[usize]) {
        let lifted: Vec<(usize, Assignment)> =
            jobs.iter().filter_map(|&job| Some((job, self.assignments[job].take()?))).collect();
        for &(job, assignment) in &lifted {
            self.hold_locks(job, assignment, -1);
        }
        let assignments = std::mem::take(&mut self.assignments);
        self.change(index, |machine, project| machine.remove(project, &lifted, &assignments));
        self.assignments = assignments;
        self.work += 10 * lifted.len() as u64;
    }

    /// Applies a change to one machine, and keeps the totals that depend on it.
    pub(crate) fn change(&mut self, index: usize, change: impl FnOnce(&mut Machine, &Project)) {
        self.account(index, -1);
        let machine = &mut self.machines[index];
        change(machine, &self.subproblem.project);
        machine.score = if machine.jobs.is_empty() {
            0.0
        } else {
            self.subproblem.score(&machine.shape, machine.busy(), &machine.used)
        };
        if machine.jobs.is_empty() {
            self.vacant.push(index);
        }
        self.work += 8 + machine.occupancy.steps() / 4;
        self.account(index, 1);
    }

    fn account(&mut self, index: usize, sign: i64) {
        let machine = &self.machines[index];
        if machine.jobs.is_empty() {
            return;
        }
        self.score += machine.score * sign as f64;
        machine.occupancy.shared.iter().for_each(|&resource| self.hosts[resource] += sign);
        let tariff = &self.subproblem.tariffs[machine.shape.tariff];
        if tariff.offer.max_instances.is_some() {
            let (from, to, count) = self.rental(&machine.shape, machine.first, machine.last);
            self.rented.entry(tariff.contract.offer()).or_default().add(from, to, Size::count(count * sign));
        }
    }

    /// When an instance exists whose jobs run from `first` to `last`, and in how many copies.
    fn rental(&self, shape: &Shape, first: Millis, last: Millis) -> (Millis, Millis, i64) {
        match self.subproblem.tariffs[shape.tariff].contract.copies() {
            0 => (first - shape.lead, last + self.subproblem.teardown(), 1),
            copies => (-Millis::NEVER, Millis::NEVER, copies as i64),
        }
    }

    /// Narrows the starts of the first job of a further instance, which is busy for `busy`, to its offer's limit.
    fn narrow_to_rental(&self, shape: &Shape, window: Window, busy: Millis) -> Option<Window> {
        let tariff = &self.subproblem.tariffs[shape.tariff];
        let Some(limit) = self.subproblem.instance_limit(tariff) else { return Some(window) };
        let (from, to, count) = self.rental(shape, Millis::ZERO, busy);
        let room = Size::count(limit - count);
        match self.rented.get(&tariff.contract.offer()) {
            None => Size::ZERO.fits(room).then_some(window),
            Some(rented) if tariff.contract.stays_on() => rented.peak().fits(room).then_some(window),
            Some(rented) => Some(rented.narrow(window.shifted(from), to - from, room, Side::Earliest)?.shifted(-from)),
        }
    }

    /// Whether a machine's offer stays within its limit while the machine's jobs run from `first` to `last`.
    fn may_stretch(&self, machine: &Machine, first: Millis, last: Millis) -> bool {
        let tariff = &self.subproblem.tariffs[machine.shape.tariff];
        let limit = self.subproblem.instance_limit(tariff).filter(|_| !tariff.contract.stays_on());
        let Some((limit, rented)) = limit.zip(self.rented.get(&tariff.contract.offer())) else { return true };
        let (old, new) =
            (self.rental(&machine.shape, machine.first, machine.last), self.rental(&machine.shape, first, last));
        [(new.0, old.0), (old.1, new.1)].into_iter().all(|(from, to)| {
            from >= to
                || rented
                    .narrow(Window { from, until: from }, to - from, Size::count(limit - 1), Side::Earliest)
                    .is_some()
        })
    }

    pub(crate) fn is_within_offer_limits(&self) -> bool {
        self.subproblem.tariffs.iter().all(|tariff| {
            let held = self.subproblem.instance_limit(tariff).zip(self.rented.get(&tariff.contract.offer()));
            held.is_none_or(|(limit, rented)| rented.peak().fits(Size::count(limit)))
        })
    }

    /// Every job must be placed.
    pub(crate) fn deployment(&self) -> Deployment {
        let subproblem = self.subproblem;
        let mut machines: Vec<usize> = self.live().collect();
        machines.sort_by_key(|&index| (self.machines[index].first, self.machines[index].jobs.iter().min().copied()));
        let mut number = vec![0; self.machines.len()];
        machines.iter().enumerate().for_each(|(position, &index)| number[index] = position);
        let instance = |&index: &usize| {
            let machine = &self.machines[index];
            let tariff = &subproblem.tariffs[machine.shape.tariff];
            Instance {
                contract: tariff.contract,
                size: machine.shape.size,
                start: machine.first - tariff.lead,
                end: machine.last + subproblem.teardown(),
            }
        };
        let placement = |(job, assignment): (usize, &Option<Assignment>)| {
            assignment.map(|assignment| Placement {
                instance: number[assignment.machine],
                start: assignment.start,
                end: self.end(job),
            })
        };
        Deployment {
            plan: subproblem.plan,
            instances: machines.iter().map(instance).collect(),
            placements: self.assignments.iter().enumerate().filter_map(placement).collect(),
            services: Contract::of_services(&subproblem.project),
            commitments: Vec::new(),
            spread: None,
        }
    }

    /// How long before its start the first job on a new instance of `shape` is requested.
    pub(crate) fn opening_lead(&self, shape: &Shape) -> Millis {
        if self.subproblem.kind() == Kind::Vm { Millis::ZERO } else { shape.lead }
    }
}
