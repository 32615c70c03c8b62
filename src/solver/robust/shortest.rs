//! Why no deployment is in time where shards are to be chosen or durations vary, and the fastest one that is found.

use crate::base::units::Millis;
use crate::problem::Job;
use crate::solver::budget::Clock;
use crate::solver::obstacle::Blocked;
use crate::solver::portfolio::race::{Query, search};
use crate::solver::portfolio::shortest::{ShortestDeadline, shortest_deadline};
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;

/// What the solver proves for one split, or for fixed times, is no proof here; a chain that is too long is.
pub(crate) fn fastest(
    scope: &Scope,
    deadline: Millis,
    blocked: Option<Blocked>,
    clock: &Clock,
) -> (Option<Blocked>, Option<(ShortestDeadline, Solution)>) {
    let from = |blocked: &Option<Blocked>| blocked.as_ref().map_or(Millis::ZERO, |blocked| blocked.earliest);
    if scope.is_fixed() {
        let fastest = shortest_deadline(scope, from(&blocked), clock);
        return (blocked, fastest);
    }
    let variant = scope.fastest_variant();
    let blocked = blocked.or_else(|| {
        let sharded = scope.workload.sharded.as_ref()?;
        let longest = Job {
            name: sharded.tests.pieces[0].name.clone(),
            phases: [sharded.template.phases[0], sharded.tests.longest(), sharded.template.phases[2]],
            ..sharded.template.clone()
        };
        let only = variant.with_shards(vec![longest]);
        search(&scope.about(&only), Query { deadline, rows: 0, effort: 0.01 }, None, &clock.slice(0.2)).blocked
    });
    let fastest = shortest_deadline(&scope.about(&variant), from(&blocked), clock);
    let judged = fastest.and_then(|(_, fastest)| scope.judge(fastest));
    (blocked, judged.map(|row| (ShortestDeadline { deadline: row.deployment.takes(), proved: false }, row)))
}
