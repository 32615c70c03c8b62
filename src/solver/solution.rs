//! Solution deployments, their order, and which of them really differ.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::fleet::Fleet;
use super::options::Objective;
use super::scope::Scope;
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::cost::{Bill, bill, commit};
use crate::demand::Demand;
use crate::deployment::{Deployment, Order, Rules, check};
use crate::problem::Workload;
use crate::simulate::forecast;

/// Sums of money that differ by less than this are equal: far below a cent, and above a solver's rounding.
pub(crate) fn tolerance(money: f64) -> f64 {
    (money.abs() * 1e-6).clamp(4e-6, 2e-3)
}

/// A deployment that passed the checker, and its bill.
#[derive(Debug, Clone)]
pub(crate) struct Solution {
    pub(crate) deployment: Deployment,
    pub(crate) bill: Bill,
    /// Whether pools may be added to what it buys pay-as-you-go.
    pub(crate) commits: bool,
    /// The problem that it solves, where that has other shards or times than the one that was asked.
    pub(crate) variant: Option<Arc<Workload>>,
}

/// What makes one row of the table differ from another.
#[derive(PartialEq, Eq)]
struct Identity<'a> {
    place: (&'a str, Option<&'a String>, Kind),
    billings: BTreeSet<&'a str>,
    services: Vec<(usize, &'a str)>,
}

impl Solution {
    /// Prices a fleet on the demand's sample. Absent if it breaks a limit that the search does not see in full.
    pub(crate) fn new(scope: &Scope, fleet: &Fleet) -> Option<Solution> {
        let rules = Rules { deadline: fleet.subproblem.deadline, max_parallel: scope.options.max_parallel };
        Solution::of(scope.workload, fleet.deployment(), fleet.subproblem.commits, &scope.sample, rules)
    }

    pub(crate) fn of(
        workload: &Workload,
        mut deployment: Deployment,
        commits: bool,
        demand: &Demand,
        rules: Rules,
    ) -> Option<Solution> {
        commit(workload, &mut deployment, demand, commits);
        check(workload, &deployment, rules).ok()?;
        Some(Solution { bill: bill(workload, &deployment, demand), deployment, commits, variant: None })
    }

    /// The same instances and times under another demand, or on every start of this one.
    pub(crate) fn repriced(&self, workload: &Workload, demand: &Demand, rules: Rules) -> Option<Solution> {
        let solution = Solution::of(self.workload(workload), self.deployment.clone(), self.commits, demand, rules)?;
        Some(Solution { variant: self.variant.clone(), ..solution })
    }

    pub(crate) fn workload<'a>(&'a self, asked: &'a Workload) -> &'a Workload {
        self.variant.as_deref().unwrap_or(asked)
    }

    /// A deployment of `problem`, replayed over the measured spread and priced at its expected times.
    pub(crate) fn expected(
        workload: &Workload,
        planned: &Deployment,
        commits: bool,
        demand: &Demand,
        max_parallel: Option<usize>,
    ) -> Option<Solution> {
        let (timed, deployment) = forecast(workload, planned, Order::of(workload, planned, max_parallel));
        let solution =
            Solution::of(&timed, deployment, commits, demand, Rules { deadline: Millis::NEVER, max_parallel })?;
        Some(Solution { variant: Some(timed), ..solution })
    }

    /// Whether the two would share a row.
    pub(crate) fn is_like(&self, other: &Solution, workload: &Workload) -> bool {
        self.identity(workload) == other.identity(workload)
    }

    /// Better first: by objective, overall cost, the simpler plan, fewer instances, the shorter run.
    pub(crate) fn compare(&self, other: &Solution, objective: Objective) -> Ordering {
        let money =
            |a: f64, b: f64| if (a - b).abs() <= tolerance(a.max(b)) { Ordering::Equal } else { a.total_cmp(&b) };
        let effort =
            |Solution { deployment, .. }: &Solution| (deployment.plan, deployment.instances.len(), deployment.takes());
        money(objective.of(self.bill.cost), objective.of(other.bill.cost))
            .then(money(self.bill.cost.overall, other.bill.cost.overall))
            .then_with(|| effort(self).cmp(&effort(other)))
    }

    fn identity<'a>(&self, workload: &'a Workload) -> Identity<'a> {
        let deployment = &self.deployment;
        let offer = deployment.instances[0].offer(workload);
        let billing = |purchase| &*deployment.billing_in_effect(workload, purchase).name;
        let billings =
            deployment.instances.iter().map(|instance| deployment.billing_in_effect(workload, instance.purchase));
        let commits = billings.clone().any(|billing| billing.term.is_some());
        Identity {
            place: (&offer.provider.name, offer.provider.region.as_ref(), offer.kind),
            // Paying as one goes for some instances beside a commitment makes no new kind of option.
            billings: billings
                .filter(|billing| !commits || !billing.is_metered())
                .map(|billing| &*billing.name)
                .collect(),
            services: deployment.services.iter().map(|&service| (service.offer, billing(service))).collect(),
        }
    }

    fn families<'a>(&self, workload: &'a Workload) -> BTreeSet<&'a str> {
        self.deployment.instances.iter().map(|instance| &*instance.offer(workload).family).collect()
    }
}

/// The positions of the best `top` options that really differ, best first.
///
/// Each provider, kind, billing and service gets one row. Other families of offer fill the rows that are left.
pub(crate) fn rank(workload: &Workload, options: &[&Solution], objective: Objective, top: usize) -> Vec<usize> {
    // Equality within a tolerance is not transitive, which a library sort may not be given.
    let mut sorted: Vec<usize> = Vec::new();
    for index in 0..options.len() {
        let at = sorted.iter().position(|&other| options[index].compare(options[other], objective).is_lt());
        sorted.insert(at.unwrap_or(sorted.len()), index);
    }
    let keys = options.iter().map(|solution| (solution.identity(workload), solution.families(workload))).collect_vec();
    let mut rows: Vec<usize> = Vec::new();
    for by_family in [false, true] {
        for &index in &sorted {
            let is_like = |&row: &usize| keys[row].0 == keys[index].0 && (!by_family || keys[row].1 == keys[index].1);
            if rows.len() < top && !rows.iter().any(is_like) {
                rows.push(index);
            }
        }
    }
    sorted.retain(|index| rows.contains(index));
    sorted
}

/// The bound to report beside an answer of that value, and whether the answer meets it.
pub(crate) fn settle_bound(bound: f64, value: f64) -> (f64, bool) {
    debug_assert!(bound <= value + 10.0 * tolerance(value), "the bound {bound} lies above an answer of {value}");
    if bound >= value - 2.0 * tolerance(value) { (value, true) } else { (bound.max(0.0), false) }
}
