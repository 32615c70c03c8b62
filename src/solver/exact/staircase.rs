//! Proofs on the pooled project: that no schedule exists, or that no cheaper set of standing VMs has one.
//!
//! The second is a destructive bound (Klein and Scholl, 1999): `cost >= the least price of a pooled size that is not
//! refuted`. Standing VMs cost at least the pooled price of their total size, and the pooled project has a schedule in
//! that size. A size that has none refutes every smaller one, so only the largest sizes below a price are decided.

use fastrand::Rng;

use super::{branch_and_bound, stage_dp};
use crate::base::units::{INSTANCE, Millis, Price, Quantity, Size};
use crate::catalog::{Kind, Sizes};
use crate::deployment::Plan;
use crate::solver::budget::Budget;
use crate::solver::finding::Finding;
use crate::solver::fleet::Fleet;
use crate::solver::heuristics::list_scheduling::realise;
use crate::solver::options::Objective;
use crate::solver::outcome::Verdict;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::pooled::{PooledProject, most_instances};
use crate::solver::subproblem::size_grid::SizeGrid;
use crate::solver::subproblem::tariff::Tariff;

fn decide(pooled: &PooledProject, room: Size, budget: &mut Budget) -> Verdict<Vec<Millis>> {
    let cumulatives = pooled.cumulatives(room);
    budget.spend(100 * pooled.durations.len() as u64);
    match &pooled.subproblem.pins {
        Some(pins) if pooled.peak(pins).fits(room) => Verdict::Feasible(pins.to_vec()),
        Some(_) => Verdict::Infeasible,
        None if pooled.subproblem.plan == Plan::Stages => stage_dp::decide(pooled, &cumulatives, budget),
        None => branch_and_bound::decide(pooled, &cumulatives, budget),
    }
}

/// Looks for any schedule at all, or a proof that there is none.
pub(crate) fn feasibility<'s>(subproblem: &'s Subproblem<'s>, rng: &mut Rng, budget: &mut Budget) -> Finding<'s> {
    let pooled = PooledProject::new(subproblem);
    match decide(&pooled, pooled.most_room(), budget) {
        Verdict::Feasible(starts) => {
            Finding { fleet: realise(&pooled, &starts, rng, budget), is_final: true, ..Finding::default() }
        }
        Verdict::Infeasible => Finding { bound: Some(f64::INFINITY), is_final: true, ..Finding::default() },
        Verdict::Unknown => Finding::default(),
    }
}

/// A price of pooled capacity that no set of the subproblem's VMs falls below.
pub(crate) struct PoolPrice {
    price: Price,
    constant: f64,
}

impl PoolPrice {
    /// Absent unless every VM stays on and some capacity has a price of its own.
    pub(crate) fn new(subproblem: &Subproblem) -> Option<PoolPrice> {
        let tariffs = &subproblem.tariffs;
        (subproblem.kind() == Kind::Vm && tariffs.iter().all(|tariff| tariff.contract.stays_on())).then_some(())?;
        let least = |of: &dyn Fn(&Tariff) -> Price| {
            Price::each(|d| tariffs.iter().map(|t| of(t).0[d]).fold(f64::INFINITY, f64::min))
        };
        let pool_price = match subproblem.objective {
            Objective::Overall => PoolPrice { price: least(&|tariff| tariff.floor.flat), constant: 0.0 },
            Objective::Overprovisioning => {
                let is_linear =
                    |tariff: &Tariff| tariff.is_exact && tariff.pool_idle.is_none() && tariff.worth.0[INSTANCE] == 0.0;
                (tariffs.iter().all(is_linear)
                    && subproblem.project.activities.iter().all(|activity| !activity.footprint.is_whole))
                .then_some(())?;
                // Whatever is idle costs at least the lowest price, and every VM is paid for at least the fewest hours.
                let worth = least(&|tariff| tariff.worth);
                let hours = least(&|t| {
                    Price::each(|d| {
                        if t.worth.0[d] > 0.0 { t.floor.flat.0[d] / t.worth.0[d] - t.overhead.hours() } else { 0.0 }
                    })
                });
                PoolPrice {
                    price: Price::each(|d| worth.0[d] * hours.0[d].max(0.0)),
                    constant: -worth.of(subproblem.project.area),
                }
            }
        };
        pool_price.price.0[..INSTANCE].iter().any(|&price| price > 0.0).then_some(pool_price)
    }

    fn of(&self, size: Size) -> f64 {
        self.price.of(Quantity::instance(size)) + self.constant
    }
}

fn pooled_grid(pooled: &PooledProject) -> Option<SizeGrid> {
    let subproblem = pooled.subproblem;
    let offers = || subproblem.tariffs.iter().map(|tariff| tariff.offer);
    let sizes = std::array::from_fn(|dimension| {
        if most_instances(subproblem) == Some(1) {
            return subproblem.tariffs[0].offer.sizes[dimension].clone();
        }
        let step = offers().map(|offer| offer.sizes[dimension].grain()).fold(0, num_integer::gcd).max(1);
        let min = offers().map(|offer| offer.sizes[dimension].min()).min().unwrap_or(0);
        Sizes::Range { min, max: pooled.most_room().0[dimension] / step * step, step }
    });
    let least = subproblem.pins.as_ref().map_or_else(|| pooled.least_room(), |pins| pooled.peak(pins));
    SizeGrid::new(sizes, least, subproblem.project.total)
}

/// Walks down the staircase of pooled sizes that cost less than `below`, refuting each or finding its schedule.
pub(crate) fn staircase<'s>(
    subproblem: &'s Subproblem<'s>,
    price: &PoolPrice,
    below: f64,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Finding<'s> {
    let pooled = PooledProject::new(subproblem);
    let Some(grid) = pooled_grid(&pooled) else {
        return Finding { bound: Some(f64::INFINITY), is_final: true, ..Finding::default() };
    };
    let mut fleet: Option<Fleet> = None;
    let fit = |size: Size, budget: &mut Budget| {
        decide(&pooled, size, budget).map(|starts| {
            let realised = realise(&pooled, &starts, rng, budget);
            fleet = fleet.take().into_iter().chain(realised).min_by(|a, b| a.score.total_cmp(&b.score));
            pooled.peak(&starts)
        })
    };
    let is_hopeless = |size: Size| {
        subproblem.job_count() <= branch_and_bound::MOST_JOBS && pooled.is_refuted(&pooled.cumulatives(size))
    };
    let (bound, is_final) = grid.descend(|size| price.of(size), below, &mut Vec::new(), fit, is_hopeless, budget);
    Finding { fleet, bound: Some(bound), tie_bound: None, is_final }
}
