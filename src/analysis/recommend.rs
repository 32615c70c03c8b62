//! The ranked options, and the bill for today's plan.

use itertools::Itertools;
use rayon::prelude::*;

use super::later::LaterDeadline;
use super::notes::{queueing, why_unpriced};
use super::params::{CLOSE_BEHIND, LATER};
use super::question::Question;
use super::result::{Context, Recommendation, Recommendations};
use super::{later, other_arch, today};
use crate::base::input::InputError;
use crate::base::units::money::HALF_CENT;
use crate::history::Unit;
use crate::problem::{Choice, Problem};
use crate::solver::outcome::{Basis, Outcome};
use crate::solver::portfolio::race::Query;
use crate::solver::robust::search::solve;
use crate::solver::solution::{Solution, rank};
use crate::solver::{Objective, Options};

/// Prices today's plan on today's set-up, or on what `choice` puts in its place. The bill is in [`Context::current`].
pub fn cost(problem: &Problem, choice: &Choice) -> Result<Context, InputError> {
    let workload = choice.workload(problem);
    let chosen = || today::today(&workload, &choice.resolve(&workload.market, problem.current.as_ref())?);
    let today = choice.is_empty().then(|| today::current(problem)).flatten().unwrap_or_else(chosen);
    let today = today.map_err(InputError::new)?;
    if !today.has_a_bill() {
        return Err(InputError::new(format!("nothing to price: {}", why_unpriced(&today))));
    }
    Ok(Context::new(problem, &workload, &Some(Ok(today)), problem.deadline, Objective::Overall))
}

/// Ranks the cheapest ways to run the suite within its deadline.
///
/// Finding none is an answer too: see [`Recommendations::no_answer`]. An error means that `options` cannot be used.
pub fn recommend(problem: &Problem, options: &Options) -> Result<Recommendations, InputError> {
    let clock = options.clock(&problem.workload);
    let question = Question::new(problem, options)?;
    let deadline = question.deadline();
    let (rules, known) = (question.scope.rules(deadline), question.today_as_an_option(deadline));
    let other_arch = other_arch::cheapest(&question.scope, deadline, &clock);
    let found = solve(
        &question.scope,
        Query { deadline, rows: options.top, effort: 1.0 },
        known,
        &clock.slice(1.0 - LATER.time),
    );

    let value = |row: &Solution| options.objective.of(row.bill.cost);
    let shown = rank(&found.rows.iter().collect_vec(), options.objective, options.top);
    let reach = shown.last().map_or(0.0, |&last| CLOSE_BEHIND * value(&found.rows[last]));
    let in_full = |row: &Solution| (value(row) <= reach).then(|| row.in_full(rules)).flatten();
    let ((mut context, mut rows), if_later): ((Context, Vec<Solution>), _) = rayon::join(
        || {
            let rows = || found.rows.par_iter().with_max_len(1).filter_map(in_full).collect();
            rayon::join(|| question.context(Some(deadline)), rows)
        },
        || later::cheaper(&question.scope, found.rows[*shown.first()?].bill.cost.overall, deadline, &clock),
    );
    // What was found for a later deadline may meet this one too.
    rows.extend(if_later.as_ref().and_then(|option| option.in_full(rules)));
    context.notes.extend(question.assumed_deadline_note());

    let keeps_files_whole = problem
        .workload
        .sharded
        .as_ref()
        .is_some_and(|sharded| sharded.tests.unit == Unit::File && sharded.tests.runner.takes(Unit::Test));
    context.notes.extend(
        (rows.is_empty() && keeps_files_whole)
            .then(|| "Files stay whole: --unit test may allow a shorter run.".to_owned()),
    );
    let (no_answer, fastest) =
        rows.is_empty().then(|| question.no_answer(deadline, found.proof.clone().obstacle(), &clock)).unzip();
    if let Some(fastest) = fastest.flatten() {
        // The search for the shortest deadline may come upon a deployment that this one missed.
        rows.extend(fastest.in_full(rules));
        let queue = queueing(fastest.deployment.workload(), &fastest.deployment).filter(|_| rows.is_empty());
        context
            .notes
            .extend(queue.map(|queue| format!("{queue} That is so in the fastest option too (--concurrency).")));
    }
    let ranked = rank(&rows.iter().collect_vec(), options.objective, options.top);
    let recommendation =
        |(position, &row): (usize, &usize)| Recommendation::of(&rows[row], Some(position + 1), deadline);
    let recommendations: Vec<Recommendation> = ranked.par_iter().enumerate().map(recommendation).collect();
    let best = recommendations.first().map(|best| options.objective.of(best.cost));
    let outcome = Outcome::new(best, Basis::of(&problem.workload), found.proof);
    let has_claim = best.is_some() || no_answer.as_ref().is_some_and(|none| none.obstacle.is_some());
    context.notes.extend(question.bound_note().filter(|_| has_claim));
    Ok(Recommendations {
        later_deadline: if_later.zip(best).and_then(|(option, best)| LaterDeadline::of(&option, best)),
        context,
        lower_bound: outcome.lower_bound(),
        optimal: outcome.is_optimal(),
        no_answer: no_answer.filter(|_| recommendations.is_empty()),
        other_arch: other_arch
            .filter(|other| recommendations.first().is_some_and(|best| other.overall < best.cost.overall - HALF_CENT)),
        interrupted: options.control.is_interrupted(),
        recommendations,
    })
}
