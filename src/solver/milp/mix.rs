//! The mix: the cheapest capacity that covers the work, as if work could be poured from one instance to another.
//!
//! This is the fully elastic relaxation (Baptiste, Le Pape and Nuijten, 1999), with a choice of what to buy:
//!
//! ```text
//! minimise  sum over tariffs of floor(count, size, busy)
//! so that   busy <= count x longest,  area <= size x longest,  area <= busy x largest size
//!           sum of area >= the jobs' work, in each capacity
//! ```
//!
//! Adding up any deployment's instances by tariff gives a solution that costs no more than their floors, so the optimum
//! is a lower bound.

use good_lp::Expression;
use itertools::Itertools;

use super::program::{ACCURACY, Milp, Solved};
use crate::base::units::{INSTANCE, Millis, NOISE, Price, Size, to_natural};
use crate::solver::budget::Clock;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::tariff::Tariff;

const MOST_THRESHOLDS: usize = 12;

/// All the instances of one tariff together.
struct Supply {
    largest: Size,
    count: Expression,
    /// Hours for which they are busy, and the capacity-hours in that.
    busy: Expression,
    area: [Expression; 4],
}

/// A floor on the instances' overall cost, infinite if they cannot hold the work. `nodes` caps the search for whole
/// numbers of instances; without it, fractions of an instance count.
pub(crate) fn mix_bound(subproblem: &Subproblem, nodes: Option<u64>, clock: &Clock) -> Option<f64> {
    let solve = |look: Look| {
        let (milp, cost) = pose(subproblem, nodes.is_some(), look);
        milp.minimise(cost, nodes.unwrap_or(1), clock)
    };
    let solved = match solve(Look::First) {
        Solved::Infeasible => solve(Look::Second),
        solved => solved,
    };
    match solved {
        Solved::Infeasible => Some(f64::INFINITY),
        Solved::Bounded { bound, .. } => Some(bound.max(0.0) * (1.0 - NOISE)),
        Solved::Unknown => None,
    }
}

/// "Infeasible" would tell a user that no deployment exists, and a solver's presolve and rounding can both say it of
/// work that only just fits. So it is believed only if it is said again, without presolve and of slightly less work.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    First,
    Second,
}

/// The constraints, and the cost.
fn pose(subproblem: &Subproblem, whole_numbers: bool, look: Look) -> (Milp, Expression) {
    let mut milp = if look == Look::First { Milp::default() } else { Milp::without_presolve() };
    let mut cost = Expression::default();
    let usable = subproblem.tariffs.iter().filter(|tariff| tariff.longest >= subproblem.project.shortest);
    let (tariffs, supplies): (Vec<&Tariff>, Vec<Supply>) =
        usable.map(|tariff| (tariff, supply(&mut milp, &mut cost, subproblem, tariff, whole_numbers))).unzip();
    work_is_covered(&mut milp, subproblem, &supplies, 1.0 - if look == Look::First { NOISE } else { 10.0 * ACCURACY });
    for (_, group) in tariffs
        .iter()
        .zip(&supplies)
        .into_group_map_by(|(tariff, _)| tariff.contract.offer())
        .into_iter()
        .sorted_by_key(|group| group.0)
    {
        if let Some(limit) = group[0].0.offer.max_instances {
            // An instance that is started takes its place for its own time, and a standing one for the whole run.
            let held = group.iter().map(|(tariff, supply)| match tariff.contract.copies() {
                0 => supply.busy.clone() + supply.count.clone() * (tariff.lead + subproblem.teardown()).hours(),
                _ => supply.count.clone() * subproblem.deadline.hours(),
            });
            milp.require(held.sum::<Expression>().leq(f64::from(limit) * subproblem.deadline.hours()));
        }
    }
    (milp, cost)
}

fn supply(
    milp: &mut Milp,
    cost: &mut Expression,
    subproblem: &Subproblem,
    tariff: &Tariff,
    whole_numbers: bool,
) -> Supply {
    let (smallest, floor, jobs) = (tariff.offer.smallest(), &tariff.floor, subproblem.job_count() as f64);
    let largest = tariff.offer.size_for(subproblem.project.total.meet(tariff.offer.largest())).unwrap_or(smallest);
    let longest = tariff.longest.hours();
    let count = if whole_numbers { milp.integer(0.0, jobs) } else { milp.real(0.0, jobs) };
    let busy = milp.real(0.0, jobs * longest);
    milp.require((busy - count * longest).leq(0));
    let mut dimension = |dimension: usize| -> (Expression, Expression) {
        let (min, max) = (smallest.natural()[dimension], largest.natural()[dimension]);
        if min == max {
            return (count * min, busy * min);
        }
        let grain = to_natural(tariff.offer.sizes[dimension].grain());
        let size = if whole_numbers && floor.is_flat() {
            milp.integer(0.0, jobs * max / grain) * grain
        } else {
            milp.real(0.0, jobs * max).into()
        };
        let area = milp.real(0.0, jobs * max * longest);
        for at_most_zero in [
            count * min - size.clone(),
            size.clone() - count * max,
            area - size.clone() * longest,
            busy * min - area,
            area - busy * max,
        ] {
            milp.require(at_most_zero.leq(0));
        }
        (size, area.into())
    };
    let dimensions: [(Expression, Expression); 4] = std::array::from_fn(&mut dimension);
    let of_sizes = |price: Price| {
        dimensions.iter().zip(price.0).map(|(dimension, price)| dimension.0.clone() * price).sum::<Expression>()
            + count * price.0[INSTANCE]
    };
    *cost += of_sizes(floor.flat);
    if !floor.is_flat() {
        let of_area = dimensions
            .iter()
            .zip(floor.rate.0)
            .map(|(dimension, price)| dimension.1.clone() * price)
            .sum::<Expression>()
            + busy * floor.rate.0[INSTANCE];
        let metered = milp.real(0.0, f64::INFINITY);
        milp.require((of_area + of_sizes(floor.rate) * floor.meter.extra.hours() - metered).leq(0));
        milp.require((of_sizes(floor.rate) * floor.meter.billed(subproblem.project.shortest).hours() - metered).leq(0));
        if whole_numbers && smallest == largest && floor.meter.period > Millis::SECOND {
            let (period, rate) = (floor.meter.period.hours(), floor.rate.of_size(smallest));
            let periods = milp.integer(0.0, f64::INFINITY);
            milp.require((busy + count * floor.meter.extra.hours() - periods * period).leq(0));
            milp.require((periods * (period * rate) - metered).leq(0));
        }
        *cost += metered;
    }
    Supply { largest, count: count.into(), busy: busy.into(), area: dimensions.map(|dimension| dimension.1) }
}

/// Jobs that need more of a capacity than some amount can only use the instances that have more than that.
/// `share` of their work must be covered.
fn work_is_covered(milp: &mut Milp, subproblem: &Subproblem, supplies: &[Supply], share: f64) {
    let project = &subproblem.project;
    for dimension in 0..4 {
        let amounts = supplies
            .iter()
            .map(|supply| supply.largest.0[dimension])
            .filter(|&amount| amount < project.largest.0[dimension]);
        let amounts = amounts.sorted().dedup().collect_vec();
        let thresholds = amounts.iter().rev().step_by(amounts.len().div_ceil(MOST_THRESHOLDS).max(1)).copied();
        for above in thresholds.chain((dimension == 0 || project.largest.0[dimension] > 0).then_some(-1)) {
            let activities = || project.activities.iter().filter(|activity| activity.alone.0[dimension] > above);
            let hosts = || supplies.iter().filter(|supply| supply.largest.0[dimension] > above);
            let longest = activities().map(|activity| activity.duration).max().unwrap_or_default();
            let alone: Millis =
                activities().filter(|activity| project.runs_alone(activity)).map(|activity| activity.duration).sum();
            milp.require(hosts().map(|host| host.count.clone()).sum::<Expression>().geq(1));
            milp.require(
                hosts().map(|host| host.busy.clone()).sum::<Expression>().geq(longest.max(alone).hours() * share),
            );
            for capacity in
                (0..4).filter(|&capacity| project.area.0[capacity] > 0.0 && (above >= 0 || capacity == dimension))
            {
                let work: f64 = activities().map(|activity| activity.area().0[capacity]).sum();
                milp.require(hosts().map(|host| host.area[capacity].clone()).sum::<Expression>().geq(work * share));
            }
        }
    }
}
