//! Finding the cheapest deployment: enumerate, bound, schedule, prove, then verify and price.

mod adapt;
mod aim;
mod answer;
mod bound;
mod breakeven;
mod candidate;
mod candidates;
mod canvas;
mod control;
mod descend;
mod drift;
mod evolve;
mod exact;
mod filter;
mod fleet;
mod formula;
mod frontier;
mod grid;
mod locks;
mod milp;
mod obstacle;
mod options;
mod other_arch;
mod project;
mod prove;
mod question;
mod ranking;
mod rounds;
mod saved;
mod setting;
mod share;
mod shortest;
mod skyline;
mod splits;
mod stages;
mod study;
mod subsets;
mod suite;
mod switches;
mod tariff;
mod today;

use std::time::Duration;

pub use answer::{
    Context, NoAnswer, Odds, PlannedCommitment, PlannedInstance, PlannedJob, PlannedService, Recommendation,
    Recommendations,
};
pub use breakeven::{Breakeven, Breakevens, breakeven};
use control::Clock;
pub use drift::{Check, Drift, check};
pub use filter::Filter;
pub use frontier::{Frontier, FrontierPoint, frontier};
use itertools::Itertools;
pub use obstacle::Obstacle;
pub use options::{Objective, Options, Solvers};
pub use other_arch::OtherArch;
use question::Question;
use ranking::{Priced, rank, tolerance};
use rayon::prelude::*;
use rounds::Aim;
pub use saved::Saved;
pub(crate) use saved::{Chosen, choose};
pub use share::{SharedVm, Shares, StaggeredSuite, share};
pub use shortest::ShortestDeadline;
pub use study::{Saving, Study, study};
pub use switches::BestChoice;
use today::Today;

use crate::base::control::Control;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::deployment::Plan;
use crate::history::Unit;
use crate::problem::{Choice, Problem, Purchase};

const MOST_ROWS: usize = 100;

/// Prices today's plan on today's set-up, or on what `choice` puts in its place. The bill is in [`Context::current`].
pub fn cost(problem: &Problem, choice: &Choice) -> Result<Context, InputError> {
    let with_disk = choice.with_disk(problem);
    let problem = with_disk.as_ref().unwrap_or(problem);
    let today = choice.resolve(problem).and_then(|setup| today::today(problem, &setup)).map_err(InputError::new)?;
    Ok(Context::new(problem, &Some(Ok(today)), problem.deadline, Objective::Overall))
}

/// Ranks the cheapest ways to run the suite within its deadline.
///
/// Finding none is an answer too: see [`Recommendations::no_answer`]. An error means that `options` cannot be used.
pub fn recommend(problem: &Problem, options: &Options) -> Result<Recommendations, InputError> {
    Ok(rank_options(problem, options)?.0)
}

/// Also gives the deployment of each rank.
fn rank_options(problem: &Problem, options: &Options) -> Result<(Recommendations, Vec<Priced>), InputError> {
    let clock = options.clock(problem);
    let question = Question::new(problem, options)?;
    let (today, stated, deadline) = (question.today(), options.deadline.or(problem.deadline), question.deadline());
    // Keeping today's set-up is an option like any other, where the search could have chosen it.
    let rules = question.rules(deadline);
    let is_allowed = |Today { deployment: today, .. }: &&Today| {
        let searched = |purchase: &Purchase| purchase.offer < problem.market.searched;
        options.plan.is_none()
            && question.places.iter().flatten().contains(&today.instances[0].purchase.offer)
            && today.services.iter().all(searched)
    };
    let known = today.filter(is_allowed).and_then(|Today { deployment, variant, .. }| {
        let priced =
            Priced::of(variant.as_deref().unwrap_or(problem), deployment.clone(), false, &question.sample, rules)?;
        Some(Priced { variant: variant.clone(), ..priced })
    });
    let other_arch = other_arch::cheapest(&question, deadline, &clock.slice(0.1));
    let found = adapt::solve(&question, Aim { deadline, rows: options.top, effort: 1.0 }, known, &clock);

    // The rows were ranked on a sample of the demand, so those close behind the last are priced in full too.
    let value = |row: &Priced| options.objective.of(row.bill.cost);
    let shown = rank(problem, &found.rows.iter().collect_vec(), options.objective, options.top);
    let reach = shown.last().map_or(0.0, |&last| 1.1 * value(&found.rows[last]));
    let in_full = |row: &Priced| (value(row) <= reach).then(|| row.repriced(problem, &problem.demand, rules)).flatten();
    let (mut context, mut rows): (Context, Vec<Priced>) = rayon::join(
        || question.context(Some(deadline)),
        || found.rows.par_iter().with_max_len(1).filter_map(in_full).collect(),
    );
    context.notes.extend(
        stated
            .is_none()
            .then(|| format!("No deadline is given, so a run may take as long as today's plan: {deadline}.")),
    );

    let keeps_files_whole = problem
        .sharded
        .as_ref()
        .is_some_and(|sharded| sharded.tests.unit == Unit::File && sharded.tests.runner.takes(Unit::Test));
    context.notes.extend(
        (rows.is_empty() && keeps_files_whole)
            .then(|| "Files stay whole: --unit test may allow a shorter run.".to_owned()),
    );
    let (no_answer, fastest) = rows.is_empty().then(|| question.no_answer(found.blocked, &clock)).unzip();
    // The search for the shortest deadline may come upon a deployment that this one missed.
    rows.extend(fastest.flatten().and_then(|fastest| fastest.repriced(problem, &problem.demand, rules)));
    let ranked = rank(problem, &rows.iter().collect_vec(), options.objective, options.top);
    let recommendation =
        |(position, &row): (usize, &usize)| Recommendation::of(problem, &rows[row], Some(position + 1), deadline);
    let recommendations: Vec<Recommendation> = ranked.par_iter().enumerate().map(recommendation).collect();
    // Expected times, priced on every start, may come out below a bound on fixed ones.
    let bound_for = |value: f64| if question.is_adaptive() { found.bound.min(value) } else { found.bound };
    let settled = recommendations
        .first()
        .map(|best| options.objective.of(best.cost))
        .map(|value| settle_bound(bound_for(value), value));
    context.notes.extend(question.bound_note().filter(|_| settled.is_some()));
    let result = Recommendations {
        context,
        lower_bound: settled.map(|(bound, _)| bound),
        optimal: settled.is_some_and(|(_, optimal)| optimal),
        no_answer: no_answer.filter(|_| recommendations.is_empty()),
        other_arch: other_arch
            .filter(|other| recommendations.first().is_some_and(|best| other.overall < best.cost.overall - 0.005)),
        interrupted: options.control.is_interrupted(),
        recommendations,
    };
    Ok((result, ranked.into_iter().map(|row| rows[row].clone()).collect()))
}

/// The bound to report beside an answer of that value, and whether the answer meets it.
fn settle_bound(bound: f64, value: f64) -> (f64, bool) {
    debug_assert!(bound <= value + 10.0 * tolerance(value), "the bound {bound} lies above an answer of {value}");
    if bound >= value - 2.0 * tolerance(value) { (value, true) } else { (bound.max(0.0), false) }
}

/// The time of all jobs one after another, each on an instance of its own. No deadline beyond it changes anything.
fn longest_useful_run(problem: &Problem) -> Millis {
    let slowest = problem.market.offers.iter().map(|offer| offer.startup).max().unwrap_or_default();
    let has_service =
        |job: &crate::problem::Job| job.uses.iter().any(|used| problem.resources[used.0].service.is_some());
    let overhead =
        |job| slowest * (1 + i64::from(has_service(job))) + problem.instance_setup + problem.instance_teardown;
    let slower = 1.0 / problem.market.speeds().0;
    let serial: Millis = problem
        .jobs
        .iter()
        .map(|job| job.phases.into_iter().map(|time| time.scaled(slower)).sum::<Millis>() + overhead(job))
        .sum();
    // A job may have to wait for a lock that the next run holds.
    let is_limited =
        |job: &&crate::problem::Job| job.uses.iter().any(|used| problem.resources[used.0].max_instances.is_some());
    let waits = problem.demand.interval().filter(|&interval| serial > interval).unwrap_or_default();
    (serial + waits * problem.jobs.iter().filter(is_limited).take(8).count() as i64).min(Millis::NEVER)
}

impl Options {
    fn validate(&self) -> Result<(), InputError> {
        if !(1..=MOST_ROWS).contains(&self.top) {
            return Err(InputError::new(format!("the number of options to rank must be from 1 to {MOST_ROWS}")));
        }
        if self.max_parallel == Some(0) {
            return Err(InputError::new("the most jobs at once must be at least 1"));
        }
        Ok(())
    }

    /// The random choices of the task with that number.
    fn rng(&self, task: u64) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ task)
    }

    /// Ends early enough to price and print the answer within the time limit.
    fn clock(&self, problem: &Problem) -> Clock {
        let rows = self.top.min(3) + usize::from(self.plan != Some(Plan::Free));
        let closing = Duration::from_micros((3 * rows * problem.jobs.len()) as u64 + 5000);
        Clock::new(&self.control, self.time_limit.map(|limit| limit.saturating_sub(closing.min(limit / 4))))
    }
}
