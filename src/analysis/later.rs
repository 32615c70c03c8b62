//! What a slightly later deadline would save.

use schemars::JsonSchema;
use serde::Serialize;

use super::params::{LATER, SLIGHTLY_LATER, WORTH_SAYING};
use crate::base::units::Millis;
use crate::deployment::Plan;
use crate::solver::budget::Clock;
use crate::solver::portfolio::race::{Query, may_cost_less};
use crate::solver::robust::search::solve;
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;
use crate::solver::{Objective, Options, Solvers};

/// The cheapest option that a quick search found for a slightly later deadline, where it saves over a tenth.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LaterDeadline {
    /// The deadline that it needs.
    pub deadline: Millis,
    /// Who sells it.
    pub provider: String,
    /// Overall cost. The whole search may find less.
    pub overall: f64,
}

/// Only a cost below this is worth mentioning beside one of `best`.
fn to_beat(best: f64) -> f64 {
    best * (1.0 - WORTH_SAYING)
}

/// An option for a slightly later deadline that is far cheaper than `best`, the overall cost at `deadline`.
pub(super) fn cheaper(scope: &Scope, best: f64, deadline: Millis, clock: &Clock) -> Option<Solution> {
    let to_beat = to_beat(best);
    (scope.options.objective == Objective::Overall && to_beat > 0.0 && !clock.is_over()).then_some(())?;
    let later = deadline + deadline.scaled(SLIGHTLY_LATER.0).max(SLIGHTLY_LATER.1);
    // A free plan is never dearer than another, and this search proves nothing.
    let plan = scope.options.plan.or(Some(Plan::Free));
    let options = Options { plan, top: 1, solvers: Solvers::WithoutMilp, ..scope.options.clone() };
    let scope = Scope { options: &options, is_for_a_hint: true, ..scope.clone() };
    (!scope.is_fixed() || may_cost_less(&scope, later, to_beat, clock)).then_some(())?;
    let found = solve(&scope, Query { deadline: later, rows: 1, effort: LATER.effort }, None, clock);
    found.rows.first()?.in_full(scope.rules(later)).filter(|row| row.bill.cost.overall < to_beat)
}

impl LaterDeadline {
    /// Absent where `option` saves too little on `best` to be mentioned.
    pub(super) fn of(option: &Solution, best: f64) -> Option<LaterDeadline> {
        let Solution { deployment, bill, .. } = option;
        (bill.cost.overall < to_beat(best)).then(|| LaterDeadline {
            deadline: deployment.takes().round_up(Millis::SECOND),
            provider: deployment.instances[0].offer(deployment.workload()).provider.name.clone(),
            overall: bill.cost.overall,
        })
    }
}
