//! Floors that take one pass over the jobs, and so are worked out for every subproblem.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Floors;
use crate::base::units::{Millis, NOISE, Size};
use crate::catalog::Kind;
use crate::problem::Activity;
use crate::solver::budget::Clock;
use crate::solver::milp::mix::mix_bound;
use crate::solver::options::{Objective, Solvers};
use crate::solver::subproblem::tariff::Tariff;
use crate::solver::subproblem::{Subproblem, Used};

/// Floors on the instances alone. Each of those below holds by itself, so the highest does. Containers hold one job
/// each, so theirs add up.
pub(crate) fn quick_bounds(subproblem: &Subproblem, solvers: Solvers, clock: &Clock) -> Floors {
    const LARGEST_JOBS: usize = 32;
    let project = &subproblem.project;
    if project.kind == Kind::Container {
        let alone = project.activities.iter().map(|activity| alone(subproblem, activity));
        return alone.fold(Floors::default(), |sum, one| Floors {
            objective: sum.objective + one.objective,
            overall: sum.overall + one.overall,
        });
    }
    let weight = |activity: &&Activity| {
        Reverse(activity.duration.0 as i128 * activity.alone.0.iter().map(|&need| need as i128 + 1).sum::<i128>())
    };
    let largest = project
        .activities
        .iter()
        .k_smallest_by_key(LARGEST_JOBS, weight)
        .map(|activity| alone(subproblem, activity).overall);
    let mix = if solvers == Solvers::WithoutMilp { None } else { mix_bound(subproblem, None, clock) };
    let overall = largest
        .chain([time_alone(subproblem)])
        .chain((0..4).map(|dimension| one_capacity(subproblem, dimension)))
        .chain(mix)
        .fold(0.0, f64::max);
    Floors {
        objective: if subproblem.objective == Objective::Overall {
            overall
        } else {
            overall.min(f64::MAX) * least_idle_share(subproblem)
        },
        overall,
    }
}

/// `cost >= min over tariffs of floor(least size that holds the job, its duration)`.
///
/// Some instance runs this job. It is at least that large and busy for at least that long. The objective is what an
/// instance that holds only this job can waste, which counts where every job has one of its own.
pub(crate) fn alone(subproblem: &Subproblem, activity: &Activity) -> Floors {
    let mut least = Floors { objective: f64::INFINITY, overall: f64::INFINITY };
    for shape in subproblem.shapes(activity.alone).filter(|shape| activity.duration <= shape.longest) {
        let tariff = &subproblem.tariffs[shape.tariff];
        let floor = tariff.floor.cost(shape.size, activity.duration);
        let objective = match subproblem.objective {
            Objective::Overall => floor,
            Objective::Overprovisioning if !tariff.is_exact => 0.0,
            Objective::Overprovisioning => {
                let unused = subproblem.cost(&shape, activity.duration)
                    - subproblem.testing(&shape, &Used::default().with(activity, 1));
                tariff.pool_idle.map_or(unused, |idle| unused.min(floor * idle))
            }
        };
        least = Floors { objective: least.objective.min(objective), overall: least.overall.min(floor) };
    }
    least
}

/// `floor(size, busy) >= busy x hourly` for every `busy` that the tariff allows.
///
/// Within one billing period the floor is constant, so its ratio to `busy` is least where a period or the minimum ends,
/// or at the longest time.
fn hourly(tariff: &Tariff, size: Size) -> f64 {
    let rates =
        tariff.floor.meter.best_lengths(tariff.longest).map(|busy| tariff.floor.cost(size, busy) / busy.hours());
    // With a negative overhead the best length lies elsewhere; such a tariff then bounds nothing here.
    if tariff.floor.meter.extra < Millis::ZERO { 0.0 } else { rates.fold(f64::INFINITY, f64::min) }
}

/// The area bound: `cost >= work in one capacity x the least price of a unit-hour of it`.
///
/// An instance with `c` of the capacity that is busy for `t` does at most `c t` of the work, and costs at least `t x
/// hourly`. It stands in where there is no time for the mix.
pub(crate) fn one_capacity(subproblem: &Subproblem, dimension: usize) -> f64 {
    let rate = |tariff: &Tariff| {
        // The price of a unit is least with the most of this capacity and the least of the others.
        let mut size = tariff.offer.smallest();
        size.0[dimension] = tariff.offer.largest().0[dimension];
        (size.0[dimension] > 0).then(|| hourly(tariff, size) / size.natural()[dimension])
    };
    let work = subproblem.project.area.0[dimension];
    if work > 0.0 {
        work * subproblem.tariffs.iter().filter_map(rate).fold(f64::INFINITY, f64::min) * (1.0 - NOISE)
    } else {
        0.0
    }
}

/// `cost >= sum of duration x the least hourly floor of an instance that holds the job`, over jobs that run alone.
///
/// No two of them share any time on an instance, so their hours are paid for apart.
pub(crate) fn time_alone(subproblem: &Subproblem) -> f64 {
    let project = &subproblem.project;
    let mut time_by_needs: BTreeMap<Size, Millis> = BTreeMap::new();
    for activity in
        project.activities.iter().filter(|activity| project.runs_alone(activity) && activity.duration > Millis::ZERO)
    {
        *time_by_needs.entry(activity.alone).or_default() += activity.duration;
    }
    let best_rate = |needs: Size| {
        subproblem
            .tariffs
            .iter()
            .filter_map(|tariff| Some(hourly(tariff, tariff.offer.size_for(needs)?)))
            .fold(f64::INFINITY, f64::min)
    };
    time_by_needs.into_iter().map(|(needs, time)| best_rate(needs) * time.hours()).sum()
}

/// `overprovisioning >= cost x the least share in which any tariff's instance stands idle`.
///
/// A VM that stays on is paid for throughout, and is used for at most its longest time in each run. If any tariff is
/// started for each run, the share is zero.
pub(crate) fn least_idle_share(subproblem: &Subproblem) -> f64 {
    let idle = |tariff: &Tariff| {
        let size = tariff.offer.largest();
        let used = tariff.worth.of_size(size) * (tariff.longest + tariff.overhead).hours();
        if tariff.is_exact && tariff.contract.stays_on() && used > 0.0 {
            (1.0 - used / tariff.floor.flat.of_size(size)).max(0.0)
        } else {
            0.0
        }
    };
    subproblem.tariffs.iter().map(idle).fold(1.0, f64::min)
}
