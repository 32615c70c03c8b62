//! Runs the local search, the exact search and the MILP in rounds, and keeps the best offsets and the best bound.

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use super::model::{Model, Offsets};
use super::shelf::Shelf;
use super::stagger::Stagger;
use super::{conflicts, milp};
use crate::search::control::{Budget, Clock};
use crate::search::grid::Fit;
use crate::search::ranking::tolerance;
use crate::search::{Options, Solvers};

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Local,
    Exact,
    Milp,
}

/// Each round's share of the effort, and the task that runs beside the local search where it applies.
const ROUNDS: [(f64, Task); 5] =
    [(0.03, Task::Local), (0.1, Task::Exact), (0.05, Task::Milp), (0.42, Task::Exact), (0.4, Task::Local)];

#[derive(Default)]
pub(super) struct Found {
    /// The score, and offsets that passed the checker.
    pub(super) best: Option<(f64, Offsets)>,
    /// Infinite where nothing fits.
    pub(super) bound: f64,
}

impl Found {
    fn score(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |best| best.0)
    }

    fn is_closed(&self) -> bool {
        self.bound.is_infinite() || self.bound >= self.score() - tolerance(self.score())
    }

    fn offer(&mut self, model: &Model, shelf: &Shelf, offsets: Offsets) {
        let score = model.check(&offsets).map_or(f64::INFINITY, |peak| shelf.score(peak));
        if score < self.score() {
            self.best = Some((score, offsets));
        }
    }
}

pub(super) fn search(model: &Model, shelf: &Shelf, options: &Options, clock: &Clock) -> Found {
    let mut found = Found { best: None, bound: shelf.score(shelf.least) };
    found.offer(model, shelf, model.unstaggered());
    if options.solvers == Solvers::MilpOnly {
        return run(Task::Milp, model, shelf, &found, &mut Rng::with_seed(0), &mut Budget::new(clock, u64::MAX));
    }
    let stages: usize = model.suites.iter().map(|suite| suite.stages.len()).sum();
    let steps = (stages as f64 * 5e6).clamp(4e7, 2.5e8);
    let mut done = 0.0;
    for (number, (effort, beside)) in ROUNDS.into_iter().enumerate() {
        if found.is_closed() || clock.is_over() {
            break;
        }
        let applies = match beside {
            // Its second, long turn is for the few suites that it stands a chance with.
            Task::Exact => {
                stages <= conflicts::MOST_STAGES && (number < 2 || model.suites.len() <= 6 || found.best.is_none())
            }
            _ => options.solvers == Solvers::All,
        };
        let (slice, workers) = (clock.slice(effort / (1.0 - done)), clock.workers());
        let local = Clock::new(&clock.control, slice.remaining());
        let task = |worker: usize| {
            let task = if worker == 0 && applies { beside } else { Task::Local };
            let steps = if clock.until.is_some() && task != Task::Milp { u64::MAX } else { (steps * effort) as u64 };
            let mut rng = options.rng((number * workers + worker) as u64);
            let result = run(
                task,
                model,
                shelf,
                &found,
                &mut rng,
                &mut Budget::new(if task == Task::Local { &local } else { &slice }, steps),
            );
            if task != Task::Local && result.is_closed() {
                local.call_off();
            }
            result
        };
        let results: Vec<Found> = (0..workers).into_par_iter().with_max_len(1).map(task).collect();
        // After a proof the local searches stopped at no fixed step, so their results are dropped.
        for result in results.into_iter().take(if local.is_called_off() { 1 } else { workers }) {
            found.bound = found.bound.max(result.bound);
            result.best.into_iter().for_each(|best| found.offer(model, shelf, best.1));
        }
        done += effort;
        clock
            .control
            .publish(|progress| (progress.done, progress.best) = (done, found.best.as_ref().map(|best| best.0)));
    }
    found
}

fn run(task: Task, model: &Model, shelf: &Shelf, known: &Found, rng: &mut Rng, budget: &mut Budget) -> Found {
    let mut found = Found { best: known.best.clone(), bound: f64::INFINITY };
    let near = known.best.as_ref().map(|best| &best.1);
    let below = |found: &Found| found.score() - tolerance(found.score()) / 2.0;
    let items =
        shelf.items.iter().sorted_by(|a, b| a.goal.of(a.grid.least).total_cmp(&b.goal.of(b.grid.least))).collect_vec();
    match task {
        Task::Local => {
            let better =
                Stagger::new(model, near.unwrap_or(&model.unstaggered())).descend(shelf, known.score(), rng, budget);
            return Found { best: better, bound: known.bound };
        }
        Task::Exact => {
            let mut refuted = Vec::new();
            for item in items {
                let limit = below(&found);
                let decide = |size, budget: &mut Budget| match conflicts::decide(model, size, budget) {
                    Some(Some(offsets)) => {
                        let peak = model.size_for(&model.peak(&offsets));
                        found.offer(model, shelf, offsets);
                        Fit::Within(peak)
                    }
                    Some(None) => Fit::Never,
                    None => Fit::Unknown,
                };
                let (bound, _) =
                    item.grid.descend(|size| item.goal.of(size), limit, &mut refuted, decide, |_| false, budget);
                found.bound = found.bound.min(bound);
            }
        }
        Task::Milp => {
            let nodes = if budget.steps() == u64::MAX { u64::MAX } else { 200 };
            for (rank, item) in items.into_iter().enumerate() {
                let (floor, cutoff) = (item.goal.of(item.grid.least), below(&found));
                let is_tried = floor < cutoff && (rank < 2 || nodes == u64::MAX);
                let (offsets, bound) = if is_tried {
                    milp::improve(model, item, near, cutoff, nodes, &budget.clock)
                } else {
                    (None, None)
                };
                offsets.into_iter().for_each(|offsets| found.offer(model, shelf, offsets));
                found.bound = found.bound.min(bound.map_or(floor, |bound| bound.max(floor)));
            }
        }
    }
    found.bound = found.bound.max(known.bound);
    found
}
