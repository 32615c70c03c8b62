//! Ruin and recreate (Schrimpf, Schneider, Stamm-Wilbrandt and Dueck, 2000).
//!
//! A move takes some jobs off a few machines and places them anew in a noisy order, opening and resizing machines as it
//! goes. It is kept or undone as in simulated annealing. It handles every kind of offer, limit and plan.

use std::cmp::Reverse;

use fastrand::Rng;

use crate::base::units::{Millis, NOISE, Quantity, Size};
use crate::catalog::Kind;
use crate::solver::budget::Budget;
use crate::solver::fleet::insert::{Opening, Policy};
use crate::solver::fleet::machine::Machine;
use crate::solver::fleet::{Assignment, Fleet};
use crate::solver::params::RUIN;

/// Returns the best fleet seen, which is `fleet` itself if none is better. It stops early at a score of `enough`.
pub(crate) fn ruin_and_recreate<'s>(
    mut fleet: Fleet<'s>,
    enough: f64,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Fleet<'s> {
    let mut last_move = Move::new(fleet.assignments.len());
    let warm = RUIN.temperature(fleet.score, fleet.assignments.len(), fleet.live().count());
    let mut best_score = fleet.score;
    // Absent while the fleet itself is the best, which saves a copy at every improvement.
    let mut best: Option<Fleet> = None;
    while !budget.is_spent() && best_score > enough {
        let before = fleet.score;
        let is_whole = last_move.take(&mut fleet, rng).is_some();
        let allowance = -warm * (1.0 - budget.progress()).max(0.0).powi(2) * rng.f64().ln();
        if !is_whole || fleet.score > before + allowance + before * NOISE {
            last_move.undo(&mut fleet);
        } else if fleet.score < best_score * (1.0 - NOISE) {
            (best_score, best) = (fleet.score, None);
        } else if best.is_none() && fleet.score > best_score * (1.0 + NOISE) {
            let mut earlier = fleet.clone();
            last_move.undo(&mut earlier);
            best = Some(earlier);
            budget.spend(4 * fleet.assignments.len() as u64);
        }
        budget.spend(fleet.take_work() + 30);
    }
    best.unwrap_or(fleet)
}

/// One move, and what it takes to undo it.
struct Move {
    /// The machines that the move may change, as they were.
    saved: Vec<(usize, Machine)>,
    assignments: Vec<(usize, Assignment)>,
    /// Those and the machines that it opened.
    hosts: Vec<usize>,
    lifted: Vec<usize>,
    /// For each lifted job: when it must end, and its priority.
    plans: Vec<(Millis, f64)>,
}

impl Move {
    fn new(jobs: usize) -> Move {
        Move {
            saved: Vec::new(),
            assignments: Vec::new(),
            hosts: Vec::new(),
            lifted: Vec::new(),
            plans: vec![(Millis::ZERO, 0.0); jobs],
        }
    }

    /// Absent if a job found no place.
    fn take(&mut self, fleet: &mut Fleet, rng: &mut Rng) -> Option<()> {
        self.ruin(fleet, rng);
        self.order(fleet, rng);
        let project = &fleet.subproblem.project;
        let policy = if rng.f64() < if project.kind == Kind::Vm { RUIN.compares.0 } else { RUIN.compares.1 } {
            Policy::Compare
        } else {
            Policy::Fill
        };
        let mut left = self.lifted.iter().fold(Quantity::default(), |area, &job| area + project.activities[job].area());
        let mut changed: Vec<usize> = self
            .saved
            .iter()
            .filter(|(index, old)| fleet.machines[*index].jobs.len() != old.jobs.len())
            .map(|saved| saved.0)
            .collect();
        self.hosts.retain(|&machine| !fleet.machines[machine].jobs.is_empty());
        let rush = project.kind != Kind::Vm && rng.f64() < RUIN.rushes;
        for &job in &self.lifted {
            let opening = match rng.u8(..10) {
                _ if rush => Opening::Largest,
                0 => Opening::Alone,
                roll => Opening::For {
                    area: left * ((1.0 + RUIN.extra_work * rng.f64()) * if roll < 4 { rng.f64() } else { 1.0 }),
                    time_share: if rng.bool() { 1.0 } else { RUIN.least_time + (1.0 - RUIN.least_time) * rng.f64() },
                    noise: RUIN.price_noise,
                },
            };
            let due = self.plans[job].0;
            let machine = fleet.insert(job, (fleet.requests(job, due), due), &self.hosts, (policy, opening), rng)?;
            for list in [&mut self.hosts, &mut changed] {
                if !list.contains(&machine) {
                    list.push(machine);
                }
            }
            left = left - project.activities[job].area();
        }
        for machine in changed {
            fleet.compact(machine, rng.bool());
            fleet.refit(machine, Size::ZERO);
        }
        Some(())
    }

    fn ruin(&mut self, fleet: &mut Fleet, rng: &mut Rng) {
        let project = &fleet.subproblem.project;
        self.saved.clear();
        self.assignments.clear();
        self.hosts.clear();
        self.lifted.clear();
        let ruined = rng.usize(1..=if project.kind == Kind::Vm { RUIN.most_ruined.0 } else { RUIN.most_ruined.1 });
        let mut job = rng.usize(..project.activities.len());
        for _ in 0..ruined + rng.usize(..4) {
            // Jobs that wait for each other can often only move together.
            let linked = rng
                .choice(project.after(job))
                .filter(|_| rng.bool())
                .or(rng.choice(&project.activities[job].followers));
            let any = rng.usize(..fleet.machines.len());
            let machine = match fleet.machines[any].jobs.first() {
                Some(&first) if rng.bool() => {
                    job = first;
                    any
                }
                _ => {
                    job =
                        linked.copied().filter(|_| rng.bool()).unwrap_or_else(|| rng.usize(..project.activities.len()));
                    fleet.assignments[job].map_or(any, |assignment| assignment.machine)
                }
            };
            if !self.hosts.contains(&machine) {
                self.hosts.push(machine);
                self.saved.push((machine, fleet.machines[machine].clone()));
                self.assignments.extend(
                    fleet.machines[machine].jobs.iter().filter_map(|&job| Some((job, fleet.assignments[job]?))),
                );
                fleet.work += 10 + fleet.machines[machine].jobs.len() as u64;
            }
        }
        let empties = rng.f64() < RUIN.empties;
        for (position, &machine) in self.hosts.iter().take(ruined).enumerate() {
            let jobs = choose_jobs(fleet, machine, empties && (position == 0 || rng.bool()), rng);
            fleet.lift(machine, &jobs);
            self.lifted.extend(jobs);
            if rng.f64() < RUIN.resizes {
                let size = fleet.machines[machine].shape.size;
                let other = project.activities[rng.usize(..project.activities.len())].needs;
                fleet.refit(machine, if rng.bool() { size + other } else { other });
            }
        }
        rng.shuffle(&mut self.hosts);
    }

    /// Sorts the lifted jobs into an order that respects `after`, and works out when each must end.
    fn order(&mut self, fleet: &Fleet, rng: &mut Rng) {
        let project = &fleet.subproblem.project;
        let (by_size, noise) = (rng.f64(), RUIN.order_noise[rng.usize(..RUIN.order_noise.len())]);
        self.lifted.sort_unstable_by_key(|&job| Reverse(project.activities[job].rank));
        for &job in &self.lifted {
            let activity = &project.activities[job];
            let due = fleet.due_for(job, |follower| {
                self.plans[follower].0 - project.activities[follower].duration - fleet.subproblem.least_wait()
            });
            let size = activity
                .needs
                .0
                .iter()
                .zip(project.largest.0)
                .map(|(&need, most)| need as f64 / most.max(1) as f64)
                .fold(RUIN.least_size, f64::max);
            let own = activity.tail.seconds() * (1.0 - by_size + by_size * size) * (1.0 + noise * rng.f64());
            let unplaced = activity.followers.iter().filter(|&&follower| fleet.assignments[follower].is_none());
            self.plans[job] = (due, unplaced.map(|&follower| self.plans[follower].1).fold(own, f64::max));
        }
        self.lifted.reverse();
        self.lifted.sort_by(|&a, &b| self.plans[b].1.total_cmp(&self.plans[a].1));
        // A runner is requested for its first job, so nothing can be placed before that one.
        if let Some(pins) = fleet.pins.as_ref().filter(|_| project.kind == Kind::Runner) {
            self.lifted.sort_by_key(|&job| pins[job]);
        }
    }

    fn undo(&self, fleet: &mut Fleet) {
        for &(job, _) in &self.assignments {
            if let Some(assignment) = fleet.assignments[job].take() {
                fleet.hold_locks(job, assignment, -1);
            }
        }
        for &machine in self.hosts.iter().filter(|&&machine| self.saved.iter().all(|saved| saved.0 != machine)) {
            fleet.change(machine, |machine, project| *machine = Machine::new(machine.shape, project));
        }
        for (machine, saved) in &self.saved {
            fleet.change(*machine, |machine, _| machine.clone_from(saved));
        }
        for &(job, assignment) in &self.assignments {
            fleet.hold_locks(job, assignment, 1);
            fleet.assignments[job] = Some(assignment);
        }
    }
}

/// All of a machine's jobs, those around one moment, or some at random.
fn choose_jobs(fleet: &Fleet, index: usize, all: bool, rng: &mut Rng) -> Vec<usize> {
    let machine = &fleet.machines[index];
    let mut jobs = machine.jobs.clone();
    if all && jobs.len() <= RUIN.most_lifted || jobs.len() < 2 {
        return jobs;
    }
    if fleet.subproblem.kind() == Kind::Runner {
        jobs.retain(|&job| fleet.start(job) > machine.first);
    }
    rng.shuffle(&mut jobs);
    if rng.bool() {
        let moment = if rng.bool() { machine.last } else { machine.first + machine.busy().scaled(rng.f64()) };
        jobs.sort_by_key(|&job| (fleet.start(job) - moment).max(moment - fleet.end(job)).max(Millis::ZERO));
    }
    jobs.truncate(rng.usize(1..=8));
    jobs
}
