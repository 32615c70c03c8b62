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
use crate::solver::{Objective, Options, Solvers};

/// The cheapest option that a quick search found for a slightly later deadline, where it saves over a tenth.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LaterDeadline {
    /// The deadline that it needs.
    pub deadline: Millis,
    /// Who sells it.
    pub provider: String,
    /// Overall cost.
    pub overall: f64,
}

/// Only a cost below this is worth mentioning beside one of `best`.
pub(super) fn to_beat(best: f64) -> f64 {
    best * (1.0 - WORTH_SAYING)
}

/// `best` is the overall cost of the best option for `deadline`.
pub(super) fn saving(scope: &Scope, best: f64, deadline: Millis, clock: &Clock) -> Option<LaterDeadline> {
    let to_beat = to_beat(best);
    (scope.options.objective == Objective::Overall && to_beat > 0.0 && !clock.is_over()).then_some(())?;
    let later = deadline + deadline.scaled(SLIGHTLY_LATER.0).max(SLIGHTLY_LATER.1);
    // A free plan is never dearer than another, and this search proves nothing.
    let plan = scope.options.plan.or(Some(Plan::Free));
    let options = Options { plan, top: 1, solvers: Solvers::WithoutMilp, ..scope.options.clone() };
    let scope = Scope { options: &options, is_for_a_hint: true, ..scope.clone() };
    (!scope.is_fixed() || may_cost_less(&scope, later, to_beat, clock)).then_some(())?;
    let found = solve(&scope, Query { deadline: later, rows: 1, effort: LATER.effort }, None, clock);
    let option = found.rows.first()?.in_full(scope.rules(later)).filter(|row| row.bill.cost.overall < to_beat)?;
    let provider = option.deployment.instances[0].offer(scope.workload).provider.name.clone();
    let deadline = option.deployment.takes().max(deadline + Millis::TICK).round_up(Millis::SECOND);
    Some(LaterDeadline { deadline, provider, overall: option.bill.cost.overall })
}
