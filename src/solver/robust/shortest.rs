//! Why no deployment is in time, and the fastest one that is found.

use super::relaxation::bound_jobs;
use crate::base::units::Millis;
use crate::problem::Sharded;
use crate::solver::budget::Clock;
use crate::solver::obstacle::{Blocked, Obstacle};
use crate::solver::portfolio::race::{Query, search};
use crate::solver::portfolio::shortest::{ShortestDeadline, shortest_deadline};
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;

/// What keeps even the best split from meeting the deadline: the other jobs, and a shard of the longest piece alone.
pub(crate) fn obstacle_to_any_split(scope: &Scope, deadline: Millis, clock: &Clock) -> Option<Blocked> {
    scope.workload.sharded.as_ref()?;
    let (workload, query) = (scope.workload.with_longest_piece_only(), Query { deadline, rows: 0, effort: 0.01 });
    let scope = scope.about(&workload);
    let found =
        if workload.has_spread() { bound_jobs(&scope, query, clock) } else { search(&scope, query, None, clock) };
    found
        .proof
        .obstacle()
        .filter(|blocked| workload.has_floors() || matches!(blocked.obstacle, Obstacle::NoOfferFits { .. }))
}

/// The shortest deadline that was found to be met, and the deployment that meets it. None is below `impossible_below`.
pub(crate) fn fastest(scope: &Scope, impossible_below: Millis, clock: &Clock) -> Option<(ShortestDeadline, Solution)> {
    if scope.is_fixed() {
        return shortest_deadline(scope, impossible_below, clock);
    }
    // As fast as it can be: each job among the fewest others, and as many shards as help.
    let mut workload = scope.workload.without_outliers(0.0);
    if let Some(Sharded { tests, .. }) = workload.sharded.clone().as_deref() {
        workload =
            workload.with_split(&tests.within(tests.longest()).unwrap_or_else(|| tests.balanced(tests.most_shards())));
    }
    // What is proved for one split, or for fixed times, is no proof here. Nor does a floor on varying times limit them.
    let from = if scope.workload.has_spread() { Millis::ZERO } else { impossible_below };
    let (_, planned) = shortest_deadline(&scope.about(&workload), from, clock)?;
    let played = scope.judge(planned)?;
    Some((ShortestDeadline { deadline: played.deployment.takes(), proved: false }, played))
}
