//! Priced deployments, their order, and which of them really differ.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::fleet::Fleet;
use super::options::Objective;
use super::scope::Scope;
use super::subproblem::Subproblem;
use crate::base::units::Millis;
use crate::base::units::money::tolerance;
use crate::catalog::Kind;
use crate::cost::{Bill, bill, commit};
use crate::demand::Demand;
use crate::deployment::{Checked, Contract, Deployment, Order, Outline, Rules, Violation};
use crate::problem::{Purchase, Workload};
use crate::simulate::{Forecast, Times, forecast};

/// A deployment that passed the checker, and its bill.
#[derive(Debug, Clone)]
pub(crate) struct Solution {
    pub(crate) deployment: Checked,
    pub(crate) bill: Bill,
    /// Whether pools may be added to what it buys pay-as-you-go.
    pub(crate) may_pool: bool,
}

/// What makes one row of the table differ from another.
#[derive(PartialEq, Eq)]
struct Identity<'a> {
    place: (&'a str, Option<&'a String>, Kind),
    billings: BTreeSet<&'a str>,
    services: Vec<(usize, &'a str)>,
}

impl Scope<'_> {
    pub(crate) fn may_advise(&self, solution: &Solution) -> bool {
        !self.is_deadline_assumed || !solution.commits_only_for_speed(&self.sample)
    }
}

impl Solution {
    /// Chooses a deployment's commitments for `demand`, checks it, and prices it. Where its runs queue, it is played.
    pub(crate) fn new(
        workload: &Arc<Workload>,
        deployment: Deployment,
        may_pool: bool,
        demand: &Demand,
        rules: Rules,
    ) -> Result<Solution, Violation> {
        let checked = committed(workload, deployment, may_pool, demand, rules)?;
        if checked.needs_playing() {
            return Solution::played(&checked, may_pool, demand, rules.deadline);
        }
        Ok(Solution::priced(checked, may_pool, demand))
    }

    fn priced(deployment: Checked, may_pool: bool, demand: &Demand) -> Solution {
        Solution { bill: bill(&deployment, demand), deployment, may_pool }
    }

    /// Prices a fleet on the demand's sample. Absent if it breaks a limit that the search does not see in full.
    pub(crate) fn of_fleet(scope: &Scope, fleet: &Fleet) -> Option<Solution> {
        let Subproblem { stated_deadline, may_pool, .. } = *fleet.subproblem;
        let (deployment, rules) = (fleet.deployment(), scope.rules(stated_deadline));
        let solution = match scope.workload.is_played() {
            // It is played once it is among the best, and its queues with it.
            true => committed(scope.workload, deployment, may_pool, &scope.sample, rules)
                .map(|planned| Solution::priced(planned, may_pool, &scope.sample)),
            false => Solution::new(scope.workload, deployment, may_pool, &scope.sample, rules),
        };
        solution.ok().filter(|solution| scope.may_advise(solution))
    }

    /// The same instances and times, priced on every start of the demand.
    pub(crate) fn in_full(&self, rules: Rules) -> Option<Solution> {
        let workload = self.deployment.workload();
        if self.deployment.played().is_some() && self.deployment.played_on(&workload.demand).is_none() {
            return Solution::played(&self.deployment, self.may_pool, &workload.demand, rules.deadline).ok();
        }
        self.under(workload, &workload.demand, rules)
    }

    /// The same instances and times for the same jobs under another demand, priced on `starts` of that.
    pub(crate) fn under(&self, workload: &Arc<Workload>, starts: &Demand, rules: Rules) -> Option<Solution> {
        Solution::new(workload, self.deployment.unchecked(), self.may_pool, starts, rules).ok()
    }

    /// A deployment as the simulator plays it, with any kept jobs, and priced at what it held there.
    pub(crate) fn played(
        planned: &Checked,
        may_pool: bool,
        demand: &Demand,
        deadline: Millis,
    ) -> Result<Solution, Violation> {
        Solution::of_outline(outline(planned)?, may_pool, demand, Rules { deadline, ..planned.rules() })
    }

    fn of_outline(outline: Outline, may_pool: bool, demand: &Demand, rules: Rules) -> Result<Solution, Violation> {
        let Forecast { workload, deployment } =
            forecast(&outline.workload, &outline.deployment, outline.order, demand, Times::Predicted)?;
        if let Some((name, limit)) = deployment.played().and_then(|played| played.overloaded.clone()) {
            return Err(Violation::TooMany { name, limit });
        }
        Ok(Solution::priced(committed(&workload, deployment, may_pool, demand, rules)?, may_pool, demand))
    }

    /// Whether it commits to VMs that stay on, which would cost less if each run started them. What it then buys is
    /// only the time that they take to boot.
    pub(crate) fn commits_only_for_speed(&self, demand: &Demand) -> bool {
        let (deployment, workload) = (&self.deployment, self.deployment.workload());
        let is_committed =
            |contract: Contract| contract.stays_on() && deployment.billing_in_effect(workload, contract).term.is_some();
        let metered = || {
            let mut outline = outline(deployment).ok()?;
            for instance in outline.deployment.instances.iter_mut().filter(|instance| instance.contract.stays_on()) {
                let (offer, billing) = (instance.contract.offer(), instance.offer(workload).pay_as_you_go()?);
                instance.contract = Contract::started(&workload.market, Purchase { offer, billing })?;
            }
            Solution::of_outline(outline, false, demand, Rules::NO_DEADLINE).ok()
        };
        deployment.contracts().any(is_committed)
            && metered().is_some_and(|metered| metered.compare(self, Objective::Overall).is_lt())
    }

    /// Whether the two would share a row.
    pub(crate) fn is_like(&self, other: &Solution) -> bool {
        self.identity() == other.identity()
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

    fn identity(&self) -> Identity<'_> {
        let (deployment, workload) = (&self.deployment, self.deployment.workload());
        let offer = deployment.instances[0].offer(workload);
        let billing = |contract| &*deployment.billing_in_effect(workload, contract).name;
        let billings =
            deployment.instances.iter().map(|instance| deployment.billing_in_effect(workload, instance.contract));
        let commits = billings.clone().any(|billing| billing.term.is_some());
        Identity {
            place: (&offer.provider.name, offer.provider.region.as_ref(), offer.kind),
            // Paying as one goes for some instances beside a commitment makes no new kind of option.
            billings: billings
                .filter(|billing| !commits || !billing.is_metered())
                .map(|billing| &*billing.name)
                .collect(),
            services: deployment.services.iter().map(|&service| (service.offer(), billing(service))).collect(),
        }
    }

    fn families(&self) -> BTreeSet<&str> {
        self.deployment.instances.iter().map(|instance| &*instance.offer(self.deployment.workload()).family).collect()
    }
}

/// A deployment that was played has kept every limit by queueing.
fn committed(
    workload: &Arc<Workload>,
    mut deployment: Deployment,
    may_pool: bool,
    demand: &Demand,
    rules: Rules,
) -> Result<Checked, Violation> {
    commit(workload, &mut deployment, demand, may_pool);
    let may_queue = rules.may_queue || deployment.spread.is_some();
    Checked::new(workload, deployment, Rules { may_queue, ..rules })
}

/// The order comes from the cpu that jobs claimed, and the bill from what they need.
pub(crate) fn outline(planned: &Checked) -> Result<Outline, Violation> {
    let workload = planned.workload().with_crowding_capped(None);
    let outline = Outline { workload, deployment: planned.unchecked(), order: Order::of(planned) };
    outline.with_kept_jobs().ok_or(Violation::Unplaced)
}

/// The positions of the best `top` options that really differ, best first.
///
/// Each provider, kind, billing and service gets one row. Other families of offer fill the rows that are left.
pub(crate) fn rank(options: &[&Solution], objective: Objective, top: usize) -> Vec<usize> {
    // Equality within a tolerance is not transitive, which a library sort may not be given.
    let mut sorted: Vec<usize> = Vec::new();
    for index in 0..options.len() {
        let at = sorted.iter().position(|&other| options[index].compare(options[other], objective).is_lt());
        sorted.insert(at.unwrap_or(sorted.len()), index);
    }
    let keys = options.iter().map(|solution| (solution.identity(), solution.families())).collect_vec();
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
