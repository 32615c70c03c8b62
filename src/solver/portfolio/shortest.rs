//! The shortest deadline that can be met.

use schemars::JsonSchema;
use serde::Serialize;

use super::race::{Query, search};
use crate::base::units::Millis;
use crate::problem::Workload;
use crate::solver::budget::Clock;
use crate::solver::params::PROBES;
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;
use crate::solver::subproblem::longest_useful_run;

/// A deadline for which a deployment was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ShortestDeadline {
    /// The duration of that deployment.
    pub deadline: Millis,
    /// Whether no shorter one can be met.
    pub proved: bool,
}

/// Every duration is a whole number of this.
pub(crate) fn grain(workload: &Workload) -> Millis {
    if workload.market.speeds() != (1.0, 1.0) {
        return Millis::TICK;
    }
    let phases = workload.jobs.iter().flat_map(|job| job.phases);
    let startups = workload.market.offers.iter().map(|offer| offer.startup);
    phases
        .chain(startups)
        .chain([workload.instance_setup, workload.instance_teardown])
        .fold(Millis::ZERO, Millis::gcd)
        .max(Millis::TICK)
}

/// Bisects from `impossible_below` up, asking each time for any deployment at all. Absent if none was found.
pub(crate) fn shortest_deadline(
    scope: &Scope,
    impossible_below: Millis,
    clock: &Clock,
) -> Option<(ShortestDeadline, Solution)> {
    let (grain, longest) = (grain(scope.workload), longest_useful_run(scope.workload));
    let mut proved_from = impossible_below.round_up(grain);
    let mut untried_from = proved_from;
    let mut fastest: Option<Solution> = None;
    for probe in 0..PROBES.most {
        let deadline = match fastest.as_ref().map(|fastest| fastest.deployment.duration()) {
            _ if untried_from > longest || clock.is_over() && probe > 0 => break,
            Some(met) if untried_from >= met => break,
            Some(met) => untried_from + grain * ((met - untried_from).0 / grain.0 / 2),
            // The bound is usually the answer, or leads straight to a higher one that is.
            None if probe < 3 && untried_from == proved_from => untried_from,
            None => longest,
        };
        let found = search(scope, Query { deadline, rows: 0, effort: PROBES.effort }, None, &clock.slice(PROBES.time));
        match (found.rows.into_iter().min_by_key(|row| row.deployment.duration()), found.proof.obstacle()) {
            (Some(faster), _) => fastest = Some(faster),
            (None, Some(blocked)) => proved_from = proved_from.max(blocked.earliest.round_up(grain)),
            (None, None) => untried_from = deadline + grain,
        }
        untried_from = untried_from.max(proved_from);
    }
    let deadline = fastest.as_ref()?.deployment.duration();
    Some((ShortestDeadline { deadline, proved: deadline <= proved_from }, fastest?))
}
