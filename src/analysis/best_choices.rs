//! The numbers of runs a month at which the best choice changes.

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::params::BEST_CHOICES;
use super::question::stated_deadline;
use super::result::Recommendation;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::demand::Demand;
use crate::problem::Problem;
use crate::solver::Options;
use crate::solver::portfolio::race::{Query, search};
use crate::solver::robust::search::solve;
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;

/// The search runs at each of these. In between, its answers are only priced again.
const RUNS_SEARCHED: [usize; 9] = [1, 10, 30, 100, 300, 1000, 2000, 4000, 10_000];

/// The cheapest kind of option from some number of runs a month up to the next one's.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct BestChoice {
    /// The fewest evenly spaced runs a month at which it is the cheapest found.
    pub from_runs_per_month: usize,
    /// The option, priced at that many runs.
    pub option: Recommendation,
}

pub(super) fn best_choices(
    problem: &Problem,
    options: &Options,
    deadline: Millis,
) -> Result<Vec<BestChoice>, InputError> {
    let (clock, horizon) = (options.clock(&problem.workload), problem.workload.demand.horizon);
    let monthly = |runs: usize| problem.workload.with_demand(Demand::monthly(runs, horizon));
    let rules = Scope::new(&problem.workload, options)?.rules(deadline);
    let is_deadline_assumed = stated_deadline(problem, options).is_none();
    let mut known: Vec<Solution> = Vec::new();
    for (done, runs) in RUNS_SEARCHED.into_iter().enumerate() {
        let workload = monthly(runs);
        let slice = clock.slice(BEST_CHOICES.time / (RUNS_SEARCHED.len() - done) as f64);
        // Mean durations say too little of runs that skip jobs or leave some to other runners.
        let find = if workload.has_floors() { search } else { solve };
        known.extend(
            find(
                &Scope { is_deadline_assumed, ..Scope::new(&workload, options)? },
                Query { deadline, rows: 2, effort: BEST_CHOICES.effort },
                None,
                &slice,
            )
            .rows
            .into_iter()
            .take(3),
        );
        options.control.publish(|progress| progress.done = done as f64 / RUNS_SEARCHED.len() as f64);
    }

    let outline = |Solution { deployment, .. }: &Solution| {
        (
            deployment.services.clone(),
            deployment
                .instances
                .iter()
                .map(|at| (at.contract.with_copies(1), at.size, at.end - at.start))
                .sorted()
                .collect_vec(),
        )
    };
    let known = known.into_iter().unique_by(|solution| (solution.may_pool, outline(solution))).collect_vec();
    let best_at = |runs: usize| {
        let demand = Demand::monthly(runs, horizon);
        let sample = demand.sample();
        let solution = known
            .par_iter()
            .filter_map(|solution| {
                solution.under(&solution.deployment.workload().with_demand(demand.clone()), &sample, rules)
            })
            .collect::<Vec<_>>()
            .into_iter();
        solution
            .sorted_by(|a, b| a.compare(b, options.objective))
            .find(|solution| !is_deadline_assumed || !solution.commits_only_for_speed(&sample))
    };
    let most = RUNS_SEARCHED[RUNS_SEARCHED.len() - 1];
    let next_count = |&runs: &usize| (runs < most).then(|| (runs + 10 + runs / 12).min(most));
    let mut choices = Vec::new();
    let mut last: Option<Solution> = None;
    for (mut from, to) in std::iter::successors(Some(0), next_count).tuple_windows() {
        while from < to {
            let is_same = |found: &Option<Solution>| {
                found.as_ref().is_none_or(|found| last.as_ref().is_some_and(|last| last.is_like(found)))
            };
            let (mut differs, mut found) = (to, best_at(to));
            if is_same(&found) {
                break;
            }
            while differs - from > 1 {
                let (middle, there) = (usize::midpoint(from, differs), best_at(usize::midpoint(from, differs)));
                if is_same(&there) { from = middle } else { (differs, found) = (middle, there) }
            }
            let Some(solution) = found else { break };
            let in_full = solution.deployment.workload().with_demand(Demand::monthly(differs, horizon));
            let exact = solution.under(&in_full, &in_full.demand, rules).unwrap_or_else(|| solution.clone());
            let option = Recommendation::of(&exact, None, deadline);
            choices.push(BestChoice { from_runs_per_month: differs, option });
            (from, last) = (differs, Some(solution));
        }
    }
    Ok(choices)
}
