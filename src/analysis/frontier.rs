//! Cost against deadline.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::params::FRONTIER;
use super::question::Question;
use super::result::{Context, NoAnswer, Recommendation};
use crate::base::input::InputError;
use crate::base::units::money::tolerance;
use crate::base::units::{Millis, NOISE};
use crate::deployment::Plan;
use crate::problem::Problem;
use crate::solver::Options;
use crate::solver::outcome::{Basis, Outcome, Proof};
use crate::solver::portfolio::race::Query;
use crate::solver::portfolio::shortest::grain;
use crate::solver::robust::search::solve;
use crate::solver::solution::Solution;
use crate::solver::subproblem::longest_useful_run;

/// The cheapest option at each deadline.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Frontier {
    /// What the figures refer to.
    #[serde(flatten)]
    pub context: Context,
    /// From the fastest to the cheapest. Each is the best for deadlines from its own up to the next one's.
    #[serde(rename = "frontier")]
    pub points: Vec<FrontierPoint>,
    /// Whether every deadline between two points was searched. Otherwise there may be further steps between them.
    pub complete: bool,
    /// Whether no deadline that was looked at, however long, allows a better option than the last.
    pub last_is_optimal: bool,
    /// Why there is no point at all.
    #[serde(flatten)]
    pub no_answer: Option<NoAnswer>,
}

/// One step of the frontier.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FrontierPoint {
    /// The shortest deadline that this option meets.
    pub deadline: Millis,
    /// No deployment that meets this deadline does better on the objective.
    pub lower_bound: f64,
    /// Whether the option meets that bound.
    pub optimal: bool,
    /// The option.
    #[serde(flatten)]
    pub recommendation: Recommendation,
}

/// One search, and what it found.
struct Probe {
    deadline: Millis,
    /// On every deployment that meets the deadline.
    floor: Option<f64>,
    best: Option<Solution>,
}

/// Finds the cheapest option at each deadline, from the fastest possible to where waiting saves no more.
///
/// `options.deadline`, if given, is the longest that is looked at. The problem's own deadline sets no limit.
pub fn frontier(problem: &Problem, options: &Options) -> Result<Frontier, InputError> {
    sampled(problem, options, usize::MAX)
}

/// With at most `limit` searches.
pub(super) fn sampled(problem: &Problem, options: &Options, limit: usize) -> Result<Frontier, InputError> {
    // A free plan is never dearer or slower than another.
    let options = &Options { plan: options.plan.or(Some(Plan::Free)), top: 1, ..options.clone() };
    let (mut question, clock) = (Question::new(problem, options)?, options.clock(&problem.workload));
    // Each point states its own deadline.
    question.scope.is_deadline_assumed = false;
    let context = question.context(problem.deadline);
    let for_size = FRONTIER.probes.into_iter().find(|&(most, _)| problem.workload.jobs.len() <= most);
    let most_probes =
        for_size.filter(|_| question.scope.is_fixed()).map_or(FRONTIER.robust_probes, |size| size.1).min(limit);
    let is_exhaustive = most_probes >= FRONTIER.exhaustive_from;
    let effort = if is_exhaustive { FRONTIER.thorough_effort } else { FRONTIER.effort };
    let (shortest_deadline, quickest) = question.fastest(Millis::ZERO, &clock.slice(FRONTIER.fastest_time)).unzip();
    // Queues and jobs on other runners can make even the fastest run longer than all the solver's jobs in a row.
    let useful = longest_useful_run(&problem.workload).max(shortest_deadline.map_or(Millis::ZERO, |it| it.deadline));
    let longest = options.deadline.unwrap_or(Millis::NEVER).min(useful * if question.scope.varies() { 2 } else { 1 });
    let basis = Basis::of(&problem.workload);
    let Some(shortest) = shortest_deadline.filter(|shortest| shortest.deadline <= longest) else {
        let found = solve(&question.scope, Query { deadline: longest, rows: 0, effort }, None, &clock);
        return Ok(Frontier {
            context,
            points: Vec::new(),
            complete: false,
            last_is_optimal: false,
            no_answer: Some(question.no_answer(longest, found.proof.obstacle(), &clock).0),
        });
    };

    let value = |solution: &Solution| options.objective.of(solution.bill.cost);
    let mut probes: Vec<Probe> = Vec::new();
    let mut next = Some(longest);
    while let Some(deadline) = next.filter(|_| probes.len() < most_probes && (probes.len() < 2 || !clock.is_over())) {
        let slice = clock.slice(1.0 / (most_probes - probes.len()).min(FRONTIER.most_sharing_time) as f64);
        let known = quickest.clone().filter(|_| !question.scope.is_fixed());
        let found = solve(&question.scope, Query { deadline, rows: 1, effort }, known, &slice);
        let best = found.rows.first().and_then(|row| row.in_full(question.scope.rules(deadline)));
        probes.push(Probe { deadline, floor: found.proof.floor(basis), best });
        options.control.publish(|progress| progress.done = probes.len() as f64 / most_probes as f64);
        next = if probes.len() == 1 {
            Some(shortest.deadline)
        } else {
            widest_gap(&probes, grain(&problem.workload), is_exhaustive, value)
        };
    }

    let mut steps: Vec<&Solution> = Vec::new();
    let found = probes.iter().filter_map(|probe| probe.best.as_ref());
    for solution in
        found.sorted_by(|a, b| a.deployment.takes().cmp(&b.deployment.takes()).then(value(a).total_cmp(&value(b))))
    {
        steps.extend(
            steps.last().is_none_or(|last| value(solution) < value(last) - tolerance(value(last))).then_some(solution),
        );
    }
    // What holds for a longer deadline holds for this one.
    let outcome = |solution: &Solution, deadline: Millis| {
        let floors = probes.iter().filter(|probe| probe.deadline >= deadline).filter_map(|probe| probe.floor);
        let proof = floors.reduce(f64::max).map_or(Proof::<()>::Nothing, |floor| Proof::at_least(floor, basis));
        Outcome::new(Some(value(solution)), basis, proof)
    };
    let point = |(index, solution): (usize, &&Solution)| {
        let deadline = solution.deployment.takes();
        let outcome = outcome(solution, deadline);
        FrontierPoint {
            deadline,
            lower_bound: outcome.lower_bound().unwrap_or(0.0),
            optimal: outcome.is_optimal(),
            recommendation: Recommendation::of(solution, Some(index + 1), deadline),
        }
    };
    let points = steps.iter().enumerate().map(point).collect_vec();
    let last_is_optimal = steps.last().is_some_and(|last| outcome(last, longest).is_optimal());
    let no_answer = points.is_empty().then(|| question.no_answer(longest, None, &clock).0);
    Ok(Frontier { context, points, complete: next.is_none(), last_is_optimal, no_answer })
}

/// The next deadline to search: in the unsearched stretch across which most could change.
///
/// A search at one deadline settles all those down to its answer's duration. With `exhaustive`, a narrow stretch is
/// searched from its top, which either finds the next step or closes it.
fn widest_gap(probes: &[Probe], grain: Millis, exhaustive: bool, value: impl Fn(&Solution) -> f64) -> Option<Millis> {
    let settled_from = |probe: &Probe| probe.best.as_ref().map_or(probe.deadline, |best| best.deployment.takes());
    let cheapest_by = |deadline: Millis| {
        let in_time =
            probes.iter().filter_map(|probe| probe.best.as_ref()).filter(|best| best.deployment.takes() <= deadline);
        in_time.map(&value).fold(f64::INFINITY, f64::min)
    };
    let mut gaps = Vec::new();
    let mut settled_to: Option<Millis> = None;
    for probe in probes.iter().sorted_by_key(|probe| settled_from(probe)) {
        let to = settled_from(probe);
        if let Some(from) = settled_to.filter(|&from| from + grain < to) {
            let (before, after) = (cheapest_by(from), cheapest_by(to));
            gaps.extend((before > after + tolerance(after)).then(|| {
                ((before - after).min(1.0 / NOISE) / before.max(NOISE) * to.over(from.max(grain)).ln(), from, to)
            }));
        }
        settled_to = settled_to.max(Some(probe.deadline));
    }
    let (_, from, to) = gaps.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let middle =
        Millis((from.0 as f64 * to.0 as f64).sqrt() as i64).round_up(grain).clamp(from + Millis::TICK, to - grain);
    Some(if exhaustive && to.over(from.max(grain)) < FRONTIER.narrow { to - grain } else { middle })
}
