//! The one loop of both portfolios: rounds of seeded tasks that run side by side and meet at a barrier.
//!
//! A task sees only what was known at the last barrier, and its reports are taken in in a fixed order. So without a
//! time limit, the answer depends neither on the number of cores nor on which task ends first.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;

use super::budget::{Budget, Clock};
use super::options::Options;

/// Some work, for at most so many steps.
pub(super) struct Task<W> {
    pub(super) work: W,
    pub(super) steps: u64,
    /// Which part of the problem it is about.
    pub(super) subject: usize,
    /// Whether it is pointless once a proof has closed its subject.
    pub(super) is_heuristic: bool,
}

/// One round's tasks, and the time that they have.
pub(super) struct Round<W> {
    pub(super) tasks: Vec<Task<W>>,
    pub(super) clock: Clock,
}

/// Several methods that work on one problem, and what they have found so far (Gomes and Selman, 2001).
pub(super) trait Portfolio: Sync {
    type Work: Send + Sync;
    type Report: Send;

    /// The round with that number, which may take `share` of what is left of `clock`. Absent once the search is over.
    fn plan(&self, number: usize, share: f64, clock: &Clock) -> Option<Round<Self::Work>>;

    /// Also tells whether the report proves that no more is to be found on the task's subject.
    fn run(&self, task: &Task<Self::Work>, rng: &mut Rng, budget: &mut Budget) -> (Self::Report, bool);

    fn absorb(&mut self, reports: Vec<(Task<Self::Work>, Self::Report)>);

    /// Tells whoever watches that this share of the effort is spent.
    fn publish(&self, done: f64, clock: &Clock);
}

/// Gives each task of one search a seed of its own.
pub(super) struct Rounds<'a> {
    options: &'a Options,
    tasks_run: u64,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(options: &'a Options) -> Rounds<'a> {
        Rounds { options, tasks_run: 0 }
    }

    /// Runs one round for each of `efforts`, which are shares of the whole.
    pub(super) fn run_all(
        &mut self,
        portfolio: &mut impl Portfolio,
        efforts: impl Iterator<Item = f64>,
        clock: &Clock,
    ) {
        let mut done = 0.0;
        for (number, effort) in efforts.enumerate().take_while(|_| !clock.is_over()) {
            let Some(round) = portfolio.plan(number, effort / (1.0 - done), clock) else { break };
            self.run(portfolio, round);
            done += effort;
            portfolio.publish(done, clock);
        }
    }

    /// Runs one round's tasks on all cores, and has the portfolio take in what they found.
    pub(super) fn run<P: Portfolio>(&mut self, portfolio: &mut P, Round { tasks, clock }: Round<P::Work>) {
        let waves = tasks.len().div_ceil(rayon::current_num_threads()).max(1);
        let each = clock.remaining().map(|remaining| remaining / waves as u32);
        let heuristics: BTreeMap<usize, Clock> =
            tasks.iter().map(|task| (task.subject, Clock::new(&clock.control, None))).collect();
        let run = |(position, task): (usize, &Task<P::Work>)| {
            let own = if task.is_heuristic { &heuristics[&task.subject] } else { &clock };
            let mut budget = Budget::new(&own.lasting(each.min(clock.remaining())), task.steps);
            let (report, closes) =
                portfolio.run(task, &mut self.options.rng(self.tasks_run + position as u64), &mut budget);
            if closes {
                heuristics[&task.subject].call_off();
            }
            report
        };
        let reports: Vec<P::Report> = tasks.par_iter().enumerate().with_max_len(1).map(run).collect();
        self.tasks_run += tasks.len() as u64;
        // A heuristic that was called off stopped at no fixed step, so what it found is dropped.
        let counts = |task: &Task<P::Work>| !task.is_heuristic || !heuristics[&task.subject].is_called_off();
        portfolio.absorb(tasks.into_iter().zip(reports).filter(|(task, _)| counts(task)).collect());
    }
}
