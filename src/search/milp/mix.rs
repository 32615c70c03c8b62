//! The contracted capacity that covers the suite's work, as if that work could be poured from one instance to another.

use good_lp::Expression;
use itertools::Itertools;

use super::model::{Answer, Model};
use crate::base::units::{INSTANCE, Millis, Price, Size, to_natural};
use crate::search::control::Clock;
use crate::search::setting::Setting;
use crate::search::tariff::Tariff;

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
pub(crate) fn mix_bound(setting: &Setting, nodes: Option<u64>, clock: &Clock) -> Option<f64> {
    let mut model = Model::default();
    let mut cost = Expression::default();
    let usable = setting.tariffs.iter().filter(|tariff| tariff.longest >= setting.suite.shortest);
    let (tariffs, supplies): (Vec<&Tariff>, Vec<Supply>) =
        usable.map(|tariff| (tariff, supply(&mut model, &mut cost, setting, tariff, nodes.is_some()))).unzip();
    work_is_covered(&mut model, setting, &supplies);
    for (_, group) in tariffs
        .iter()
        .zip(&supplies)
        .into_group_map_by(|(tariff, _)| tariff.purchase.offer)
        .into_iter()
        .sorted_by_key(|group| group.0)
    {
        if let Some(limit) = group[0].0.offer.max_instances {
            // An instance that is started takes its place for its own time, and a standing one for the whole run.
            let held = group.iter().map(|(tariff, supply)| match tariff.standing {
                0 => supply.busy.clone() + supply.count.clone() * (tariff.lead + setting.teardown()).hours(),
                _ => supply.count.clone() * setting.deadline.hours(),
            });
            model.require(held.sum::<Expression>().leq(f64::from(limit) * setting.deadline.hours()));
        }
    }
    match model.minimise(cost, nodes.unwrap_or(1), clock) {
        Answer::Infeasible => Some(f64::INFINITY),
        Answer::Bounded { bound, .. } => Some(bound.max(0.0) * (1.0 - 1e-9)),
        Answer::Unknown => None,
    }
}

fn supply(model: &mut Model, cost: &mut Expression, setting: &Setting, tariff: &Tariff, whole_numbers: bool) -> Supply {
    let (smallest, floor, jobs) = (tariff.offer.smallest(), &tariff.floor, setting.job_count() as f64);
    let largest = tariff.offer.size_for(setting.suite.total.meet(tariff.offer.largest())).unwrap_or(smallest);
    let longest = tariff.longest.hours();
    let count = if whole_numbers { model.integer(0.0, jobs) } else { model.real(0.0, jobs) };
    let busy = model.real(0.0, jobs * longest);
    model.require((busy - count * longest).leq(0));
    let mut lane = |lane: usize| -> (Expression, Expression) {
        let (min, max) = (smallest.natural()[lane], largest.natural()[lane]);
        if min == max {
            return (count * min, busy * min);
        }
        let grain = to_natural(tariff.offer.sizes[lane].grain());
        let size = if whole_numbers && floor.is_flat() {
            model.integer(0.0, jobs * max / grain) * grain
        } else {
            model.real(0.0, jobs * max).into()
        };
        let area = model.real(0.0, jobs * max * longest);
        for at_most_zero in [
            count * min - size.clone(),
            size.clone() - count * max,
            area - size.clone() * longest,
            busy * min - area,
            area - busy * max,
        ] {
            model.require(at_most_zero.leq(0));
        }
        (size, area.into())
    };
    let lanes: [(Expression, Expression); 4] = std::array::from_fn(&mut lane);
    let of_sizes = |price: Price| {
        lanes.iter().zip(price.0).map(|(lane, price)| lane.0.clone() * price).sum::<Expression>()
            + count * price.0[INSTANCE]
    };
    *cost += of_sizes(floor.flat);
    if !floor.is_flat() {
        let of_area = lanes.iter().zip(floor.rate.0).map(|(lane, price)| lane.1.clone() * price).sum::<Expression>()
            + busy * floor.rate.0[INSTANCE];
        let metered = model.real(0.0, f64::INFINITY);
        model.require((of_area + of_sizes(floor.rate) * floor.meter.extra.hours() - metered).leq(0));
        model.require((of_sizes(floor.rate) * floor.meter.billed(setting.suite.shortest).hours() - metered).leq(0));
        if whole_numbers && smallest == largest && floor.meter.period > Millis::SECOND {
            let (period, rate) = (floor.meter.period.hours(), floor.rate.of_size(smallest));
            let periods = model.integer(0.0, f64::INFINITY);
            model.require((busy + count * floor.meter.extra.hours() - periods * period).leq(0));
            model.require((periods * (period * rate) - metered).leq(0));
        }
        *cost += metered;
    }
    Supply { largest, count: count.into(), busy: busy.into(), area: lanes.map(|lane| lane.1) }
}

/// Jobs that need more of a capacity than some amount can only use the instances that have more than that.
fn work_is_covered(model: &mut Model, setting: &Setting, supplies: &[Supply]) {
    let suite = &setting.suite;
    for lane in 0..4 {
        let amounts =
            supplies.iter().map(|supply| supply.largest.0[lane]).filter(|&amount| amount < suite.largest.0[lane]);
        let amounts = amounts.sorted().dedup().collect_vec();
        let thresholds = amounts.iter().rev().step_by(amounts.len().div_ceil(MOST_THRESHOLDS).max(1)).copied();
        for above in thresholds.chain((lane == 0 || suite.largest.0[lane] > 0).then_some(-1)) {
            let tasks = || suite.tasks.iter().filter(|task| task.alone.0[lane] > above);
            let hosts = || supplies.iter().filter(|supply| supply.largest.0[lane] > above);
            let longest = tasks().map(|task| task.duration).max().unwrap_or_default();
            let alone: Millis = tasks().filter(|task| suite.runs_alone(task)).map(|task| task.duration).sum();
            model.require(hosts().map(|host| host.count.clone()).sum::<Expression>().geq(1));
            model.require(hosts().map(|host| host.busy.clone()).sum::<Expression>().geq(longest.max(alone).hours()));
            for capacity in (0..4).filter(|&capacity| suite.area.0[capacity] > 0.0 && (above >= 0 || capacity == lane))
            {
                let work: f64 = tasks().map(|task| task.area().0[capacity]).sum();
                model.require(
                    hosts().map(|host| host.area[capacity].clone()).sum::<Expression>().geq(work * (1.0 - 1e-12)),
                );
            }
        }
    }
}
