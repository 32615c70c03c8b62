//! Runs the local search, the exact search and the MILP in rounds, and keeps the best offsets and the best bound.

use fastrand::Rng;
use itertools::Itertools;

use super::load::{Offsets, SharedLoad};
use super::obstacle::{SharingObstacle, quick_obstacle};
use super::shelf::Shelf;
use super::stagger::Stagger;
use super::{milp, precedence_posting};
use crate::base::units::money::tolerance;
use crate::solver::budget::{Budget, Clock};
use crate::solver::options::{Options, Solvers};
use crate::solver::outcome::{Basis, Found, Proof};
use crate::solver::params::SHARING;
use crate::solver::rounds::{Portfolio, Round, Rounds, Task};

#[derive(Clone, Copy, PartialEq)]
enum OffsetMethod {
    Local,
    Exact,
    Milp,
}

/// The method that runs beside the local search in each round, where it applies.
const BESIDE: [OffsetMethod; SHARING.efforts.len()] =
    [OffsetMethod::Local, OffsetMethod::Exact, OffsetMethod::Milp, OffsetMethod::Exact, OffsetMethod::Local];

struct BestOffsets {
    /// The score, and offsets that passed the checker.
    best: Option<(f64, Offsets)>,
    /// Infinite where nothing fits.
    bound: f64,
}

impl BestOffsets {
    fn score(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |best| best.0)
    }

    fn is_closed(&self) -> bool {
        self.bound.is_infinite() || self.bound >= self.score() - tolerance(self.score())
    }

    fn offer(&mut self, load: &SharedLoad, shelf: &Shelf, offsets: Offsets) {
        let score = load.check(&offsets).map_or(f64::INFINITY, |peak| shelf.score(peak));
        if score < self.score() {
            self.best = Some((score, offsets));
        }
    }
}

/// The offsets under which some VM of `shelf` scores best.
pub(crate) fn search_offsets(
    load: &SharedLoad,
    shelf: &Shelf,
    options: &Options,
    clock: &Clock,
) -> Found<Offsets, SharingObstacle> {
    if let Some(obstacle) = quick_obstacle(load, shelf) {
        return Found { rows: Vec::new(), proof: Proof::Impossible(obstacle) };
    }
    let mut race =
        OffsetRace { load, shelf, options, found: BestOffsets { best: None, bound: shelf.score(shelf.least) } };
    race.found.offer(load, shelf, load.unstaggered());
    if options.solvers == Solvers::MilpOnly {
        let milp = Task { work: OffsetMethod::Milp, steps: u64::MAX, subject: 0, is_heuristic: false };
        Rounds::new(options).run(&mut race, Round { tasks: vec![milp], clock: clock.clone() });
    } else {
        Rounds::new(options).run_all(&mut race, SHARING.efforts.into_iter(), clock);
    }
    let BestOffsets { best, bound } = race.found;
    let proof = if bound.is_finite() {
        Proof::at_least(bound, Basis::FixedJobs)
    } else {
        Proof::Impossible(SharingObstacle::Exhausted)
    };
    Found { rows: best.into_iter().map(|best| best.1).collect(), proof }
}

struct OffsetRace<'a> {
    load: &'a SharedLoad<'a>,
    shelf: &'a Shelf,
    options: &'a Options,
    found: BestOffsets,
}

impl Portfolio for OffsetRace<'_> {
    type Work = OffsetMethod;
    type Report = BestOffsets;

    fn plan(&self, number: usize, share: f64, clock: &Clock) -> Option<Round<OffsetMethod>> {
        (!self.found.is_closed()).then_some(())?;
        let stages: usize = self.load.suites.iter().map(|suite| suite.stages.len()).sum();
        // The exact search's second, long turn is for the few suites that it stands a chance with.
        let is_hopeful =
            number < 2 || self.load.suites.len() <= SHARING.most_suites_for_long_proofs || self.found.best.is_none();
        let applies = match BESIDE[number] {
            OffsetMethod::Exact => stages <= precedence_posting::MOST_STAGES && is_hopeful,
            _ => self.options.solvers == Solvers::All,
        };
        let task = |worker: usize| {
            let work = if worker == 0 && applies { BESIDE[number] } else { OffsetMethod::Local };
            let is_timed = clock.until.is_some() && work != OffsetMethod::Milp;
            let steps = if is_timed { u64::MAX } else { (SHARING.steps(stages) * SHARING.efforts[number]) as u64 };
            Task { work, steps, subject: 0, is_heuristic: work == OffsetMethod::Local }
        };
        Some(Round { tasks: (0..clock.workers()).map(task).collect(), clock: clock.slice(share) })
    }

    fn run(&self, task: &Task<OffsetMethod>, rng: &mut Rng, budget: &mut Budget) -> (BestOffsets, bool) {
        let found = apply(task.work, self.load, self.shelf, &self.found, rng, budget);
        let closes = !task.is_heuristic && found.is_closed();
        (found, closes)
    }

    fn absorb(&mut self, reports: Vec<(Task<OffsetMethod>, BestOffsets)>) {
        for (_, BestOffsets { best, bound }) in reports {
            self.found.bound = self.found.bound.max(bound);
            best.into_iter().for_each(|best| self.found.offer(self.load, self.shelf, best.1));
        }
    }

    fn publish(&self, done: f64, clock: &Clock) {
        let best = self.found.best.as_ref().map(|best| best.0);
        clock.control.publish(|progress| (progress.done, progress.best) = (done, best));
    }
}

/// What is known once one method has worked on from `known`.
fn apply(
    method: OffsetMethod,
    load: &SharedLoad,
    shelf: &Shelf,
    known: &BestOffsets,
    rng: &mut Rng,
    budget: &mut Budget,
) -> BestOffsets {
    let mut found = BestOffsets { best: known.best.clone(), bound: f64::INFINITY };
    let near = known.best.as_ref().map(|best| &best.1);
    let below = |found: &BestOffsets| found.score() - tolerance(found.score()) / 2.0;
    let vms =
        shelf.vms.iter().sorted_by(|a, b| a.goal.of(a.grid.least).total_cmp(&b.goal.of(b.grid.least))).collect_vec();
    match method {
        OffsetMethod::Local => {
            let better =
                Stagger::new(load, near.unwrap_or(&load.unstaggered())).descend(shelf, known.score(), rng, budget);
            return BestOffsets { best: better, bound: known.bound };
        }
        OffsetMethod::Exact => {
            let mut refuted = Vec::new();
            for vm in vms {
                let limit = below(&found);
                let decide = |size, budget: &mut Budget| {
                    precedence_posting::decide(load, size, budget).map(|offsets| {
                        let peak = load.size_for(&load.peak(&offsets));
                        found.offer(load, shelf, offsets);
                        peak
                    })
                };
                let (bound, _) =
                    vm.grid.descend(|size| vm.goal.of(size), limit, &mut refuted, decide, |_| false, budget);
                found.bound = found.bound.min(bound);
            }
        }
        OffsetMethod::Milp => {
            let nodes = if budget.steps() == u64::MAX { u64::MAX } else { SHARING.milp_nodes };
            for (rank, vm) in vms.into_iter().enumerate() {
                let (floor, cutoff) = (vm.goal.of(vm.grid.least), below(&found));
                let is_tried = floor < cutoff && (rank < SHARING.vms_for_milp || nodes == u64::MAX);
                let (offsets, bound) =
                    if is_tried { milp::improve(load, vm, near, cutoff, nodes, &budget.clock) } else { (None, None) };
                offsets.into_iter().for_each(|offsets| found.offer(load, shelf, offsets));
                found.bound = found.bound.min(bound.map_or(floor, |bound| bound.max(floor)));
            }
        }
    }
    found.bound = found.bound.max(known.bound);
    found
}
