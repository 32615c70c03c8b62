//! Solution deployments, their order, and which of them really differ.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::fleet::Fleet;
use super::options::Objective;
use crate::analysis::question::Question;
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::cost::{Bill, bill, commit};
use crate::demand::Demand;
use crate::deployment::{Deployment, Order, Rules, check, forecast};
use crate::problem::Problem;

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
    pub(crate) variant: Option<Arc<Problem>>,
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
    pub(crate) fn new(question: &Question, fleet: &Fleet) -> Option<Solution> {
        let rules = Rules { deadline: fleet.subproblem.deadline, max_parallel: question.options.max_parallel };
        Solution::of(question.problem, fleet.deployment(), fleet.subproblem.commits, &question.sample, rules)
    }

    pub(crate) fn of(
        problem: &Problem,
        mut deployment: Deployment,
        commits: bool,
        demand: &Demand,
        rules: Rules,
    ) -> Option<Solution> {
        commit(problem, &mut deployment, demand, commits);
        check(problem, &deployment, rules).ok()?;
        Some(Solution { bill: bill(problem, &deployment, demand), deployment, commits, variant: None })
    }

    /// The same instances and times under another demand, or on every start of this one.
    pub(crate) fn repriced(&self, problem: &Problem, demand: &Demand, rules: Rules) -> Option<Solution> {
        let solution = Solution::of(self.problem(problem), self.deployment.clone(), self.commits, demand, rules)?;
        Some(Solution { variant: self.variant.clone(), ..solution })
    }

    pub(crate) fn problem<'a>(&'a self, asked: &'a Problem) -> &'a Problem {
        self.variant.as_deref().unwrap_or(asked)
    }

    /// A deployment of `problem`, replayed over the measured spread and priced at its expected times.
    pub(crate) fn expected(
        problem: &Problem,
        planned: &Deployment,
        commits: bool,
        demand: &Demand,
        max_parallel: Option<usize>,
    ) -> Option<Solution> {
        let (timed, deployment) = forecast(problem, planned, Order::of(problem, planned, max_parallel));
        let solution =
            Solution::of(&timed, deployment, commits, demand, Rules { deadline: Millis::NEVER, max_parallel })?;
        Some(Solution { variant: Some(Arc::new(timed)), ..solution })
    }

    /// Whether the two would share a row.
    pub(crate) fn is_like(&self, other: &Solution, problem: &Problem) -> bool {
        self.identity(problem) == other.identity(problem)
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

    fn identity<'a>(&self, problem: &'a Problem) -> Identity<'a> {
        let deployment = &self.deployment;
        let offer = deployment.instances[0].offer(problem);
        let billing = |purchase| &*deployment.billing_in_effect(problem, purchase).name;
        let billings =
            deployment.instances.iter().map(|instance| deployment.billing_in_effect(problem, instance.purchase));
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

    fn families<'a>(&self, problem: &'a Problem) -> BTreeSet<&'a str> {
        self.deployment.instances.iter().map(|instance| &*instance.offer(problem).family).collect()
    }
}

/// The positions of the best `top` options that really differ, best first.
///
/// Each provider, kind, billing and service gets one row. Other families of offer fill the rows that are left.
pub(crate) fn rank(problem: &Problem, options: &[&Solution], objective: Objective, top: usize) -> Vec<usize> {
    // Equality within a tolerance is not transitive, which a library sort may not be given.
    let mut sorted: Vec<usize> = Vec::new();
    for index in 0..options.len() {
        let at = sorted.iter().position(|&other| options[index].compare(options[other], objective).is_lt());
        sorted.insert(at.unwrap_or(sorted.len()), index);
    }
    let keys = options.iter().map(|solution| (solution.identity(problem), solution.families(problem))).collect_vec();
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
