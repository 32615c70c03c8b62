//! What the architecture that was not searched would cost.

use schemars::JsonSchema;
use serde::Serialize;

use super::params::OTHER_ARCH;
use crate::base::units::Millis;
use crate::catalog::Arch;
use crate::deployment::Plan;
use crate::solver::budget::Clock;
use crate::solver::portfolio::race::Query;
use crate::solver::robust::search::solve;
use crate::solver::scope::Scope;
use crate::solver::{Filter, Objective, Options};

/// The cheapest option that a quick search found on another architecture, if the jobs take as long there.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct OtherArch {
    /// The architecture.
    pub arch: Arch,
    /// Who sells it.
    pub provider: String,
    /// Overall cost.
    pub overall: f64,
}

pub(super) fn cheapest(scope: &Scope, deadline: Millis, clock: &Clock) -> Option<OtherArch> {
    let Scope { workload, options, .. } = *scope;
    (options.filter.archs.is_empty() && options.objective == Objective::Overall).then_some(())?;
    let arch = if workload.market.arch == Arch::X86_64 { Arch::Arm64 } else { Arch::X86_64 };
    workload
        .market
        .offers
        .iter()
        .any(|offer| offer.arch == arch && offer.os == workload.market.os && offer.service.is_none())
        .then_some(())?;
    // A free plan is never dearer than another.
    let plan = options.plan.or(Some(Plan::Free));
    let options =
        Options { filter: Filter { archs: vec![arch], ..options.filter.clone() }, plan, top: 1, ..options.clone() };
    let other = Scope { is_deadline_assumed: scope.is_deadline_assumed, ..Scope::new(workload, &options).ok()? };
    let found =
        solve(&other, Query { deadline, rows: 1, effort: OTHER_ARCH.effort }, None, &clock.slice(OTHER_ARCH.time));
    let best = found.rows.first()?.in_full(other.rules(deadline))?;
    let provider = best.deployment.instances[0].offer(workload).provider.name.clone();
    Some(OtherArch { arch, provider, overall: best.bill.cost.overall })
}
