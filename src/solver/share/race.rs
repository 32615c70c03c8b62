//! Runs the local search, the exact search and the MILP in rounds, and keeps the best offsets and the best bound.

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use super::load::{Offsets, SharedLoad};
use super::obstacle::{SharingObstacle, quick_obstacle};
use super::shelf::Shelf;
use super::stagger::Stagger;
use super::{milp, precedence_posting};
use crate::base::units::money::tolerance;
use crate::solver::budget::{Budget, Clock};
use crate::solver::options::{Options, Solvers};
use crate::solver::outcome::{Basis, Found, Proof};

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Local,
    Exact,
    Milp,
}

/// Each round's share of the effort, and the task that runs beside the local search where it applies.
const ROUNDS: [(f64, Method); 5] =
    [(0.03, Method::Local), (0.1, Method::Exact), (0.05, Method::Milp), (0.42, Method::Exact), (0.4, Method::Local)];

struct BestOffsets {
    /// The score, and offsets that passed the checker.
    pub(crate) best: Option<(f64, Offsets)>,
    /// Infinite where nothing fits.
    pub(crate) bound: f64,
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
    let BestOffsets { best, bound } = race(load, shelf, options, clock);
    let proof = if bound.is_finite() {
        Proof::at_least(bound, Basis::FixedJobs)
    } else {
        Proof::Impossible(SharingObstacle::Exhausted)
    };
    Found { rows: best.into_iter().map(|best| best.1).collect(), proof }
}

fn race(load: &SharedLoad, shelf: &Shelf, options: &Options, clock: &Clock) -> BestOffsets {
    let mut found = BestOffsets { best: None, bound: shelf.score(shelf.least) };
    found.offer(load, shelf, load.unstaggered());
    if options.solvers == Solvers::MilpOnly {
        return run(Method::Milp, load, shelf, &found, &mut Rng::with_seed(0), &mut Budget::new(clock, u64::MAX));
    }
    let stages: usize = load.suites.iter().map(|suite| suite.stages.len()).sum();
    let steps = (stages as f64 * 5e6).clamp(4e7, 2.5e8);
    let mut done = 0.0;
    for (number, (effort, beside)) in ROUNDS.into_iter().enumerate() {
        if found.is_closed() || clock.is_over() {
            break;
        }
        let applies = match beside {
            // Its second, long turn is for the few suites that it stands a chance with.
            Method::Exact => {
                stages <= precedence_posting::MOST_STAGES
                    && (number < 2 || load.suites.len() <= 6 || found.best.is_none())
            }
            _ => options.solvers == Solvers::All,
        };
        let (slice, workers) = (clock.slice(effort / (1.0 - done)), clock.workers());
        let local = Clock::new(&clock.control, slice.remaining());
        let method = |worker: usize| {
            let method = if worker == 0 && applies { beside } else { Method::Local };
            let steps =
                if clock.until.is_some() && method != Method::Milp { u64::MAX } else { (steps * effort) as u64 };
            let mut rng = options.rng((number * workers + worker) as u64);
            let result = run(
                method,
                load,
                shelf,
                &found,
                &mut rng,
                &mut Budget::new(if method == Method::Local { &local } else { &slice }, steps),
            );
            if method != Method::Local && result.is_closed() {
                local.call_off();
            }
            result
        };
        let results: Vec<BestOffsets> = (0..workers).into_par_iter().with_max_len(1).map(method).collect();
        // After a proof the local searches stopped at no fixed step, so their results are dropped.
        for result in results.into_iter().take(if local.is_called_off() { 1 } else { workers }) {
            found.bound = found.bound.max(result.bound);
            result.best.into_iter().for_each(|best| found.offer(load, shelf, best.1));
        }
        done += effort;
        clock
            .control
            .publish(|progress| (progress.done, progress.best) = (done, found.best.as_ref().map(|best| best.0)));
    }
    found
}

fn run(
    method: Method,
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
        Method::Local => {
            let better =
                Stagger::new(load, near.unwrap_or(&load.unstaggered())).descend(shelf, known.score(), rng, budget);
            return BestOffsets { best: better, bound: known.bound };
        }
        Method::Exact => {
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
        Method::Milp => {
            let nodes = if budget.steps() == u64::MAX { u64::MAX } else { 200 };
            for (rank, vm) in vms.into_iter().enumerate() {
                let (floor, cutoff) = (vm.goal.of(vm.grid.least), below(&found));
                let is_tried = floor < cutoff && (rank < 2 || nodes == u64::MAX);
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
