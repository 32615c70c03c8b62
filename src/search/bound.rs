//! Quick floors on what a setting can cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::control::Clock;
use super::milp::mix_bound;
use super::setting::{Setting, Used};
use super::suite::{Suite, Task};
use super::tariff::{Tariff, TariffMaker};
use super::{Objective, Solvers};
use crate::base::units::{INSTANCE, Millis, Size};
use crate::catalog::{Kind, Pooling};

/// Floors on the objective, and on the overall cost of the deployments that meet the first.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bounds {
    pub(super) objective: f64,
    pub(super) overall: f64,
}

/// What lies between the sum of the instances' floors and the whole bill.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Extras {
    services: Bounds,
    /// The most that included minutes can take off.
    rebate: f64,
}

impl Bounds {
    pub(super) fn join(self, other: Bounds) -> Bounds {
        Bounds { objective: self.objective.max(other.objective), overall: self.overall.max(other.overall) }
    }
}

impl Extras {
    pub(super) fn new(setting: &Setting, maker: &mut TariffMaker) -> Extras {
        let problem = setting.suite.problem;
        let services =
            setting.suite.services.iter().map(|service| (&problem.market.offers[service.offer], service.billing));
        let hosts = setting.tariffs.iter().map(|tariff| (tariff.offer, tariff.purchase.billing));
        let mut allowances: BTreeMap<(&str, &str), f64> = BTreeMap::new();
        for (offer, billing) in hosts.chain(services).map(|(offer, billing)| (offer, &offer.billings[billing])) {
            if let Some(allowance) = &billing.included {
                let hours = allowance.per_month.hours() / allowance.factor * problem.demand.horizon.over(Millis::MONTH);
                let most = allowances.entry((&offer.provider.name, &allowance.name)).or_default();
                *most = most.max(hours * billing.price.of_size(offer.largest()));
            }
        }
        let floors = (0..setting.suite.services.len()).map(|service| service_floor(setting, service, maker));
        let (overall, unused) = floors.fold((0.0, 0.0), |sum, floor| (sum.0 + floor.0, sum.1 + floor.1));
        let objective = if setting.objective == Objective::Overall { overall } else { unused };
        Extras { services: Bounds { objective, overall }, rebate: allowances.values().sum() }
    }

    /// Floors on the whole bill, from those on the instances.
    pub(super) fn around(&self, objective: Objective, instances: Bounds) -> Bounds {
        let overall = (instances.overall + self.services.overall - self.rebate).max(0.0);
        match objective {
            Objective::Overall => Bounds { objective: overall, overall },
            Objective::Overprovisioning => {
                Bounds { objective: instances.objective.max(0.0) + self.services.objective, overall }
            }
        }
    }

    /// What the instances must stay below for the whole bill to stay below `total`.
    pub(super) fn leaves(&self, objective: Objective, total: f64) -> f64 {
        total - self.services.objective + if objective == Objective::Overall { self.rebate } else { 0.0 }
    }
}

/// The least overall and overprovisioning cost of one service's slots.
fn service_floor(setting: &Setting, service: usize, maker: &mut TariffMaker) -> (f64, f64) {
    let (problem, purchase) = (setting.suite.problem, setting.suite.services[service]);
    let (offer, demand) = (&problem.market.offers[purchase.offer], &problem.demand);
    let billing = &offer.billings[purchase.billing];
    let slots =
        setting.suite.tasks.iter().flat_map(|task| &task.footprint.supplied).filter(|slots| slots.service == service);
    let (mut held, mut billed) = (0.0, 0.0);
    for supplied in slots {
        let length = supplied.to - supplied.from - offer.unbilled_startup();
        held += length.hours() * f64::from(supplied.slots) * demand.runs;
        billed += billing.billed(length).hours() * f64::from(supplied.slots) * demand.runs;
    }
    let is_metered = billing.term.is_none();
    let metered = billed * billing.price.0[INSTANCE] * billing.sustained(1.0);
    let pools = maker.pools(purchase, setting.commits);
    let is_list_price = billing.included.is_none() && billing.sustained_use.is_empty();
    let rounding = if is_list_price { (billed - held) * billing.price.0[INSTANCE] } else { 0.0 };
    let mut unused = if is_metered { rounding } else { f64::INFINITY };
    let mut least = if is_metered { metered } else { f64::INFINITY };
    for (pool, whole_term) in pools {
        let is_hourly = pool.term.is_some_and(|term| term.pooling == Pooling::Hourly);
        let active = maker.active_share(pool, billing.period.max(billing.minimum)) * demand.horizon.hours();
        // Even a pool of one slot is idle between runs.
        unused = unused.min(whole_term.0[INSTANCE] * (1.0 - active / demand.horizon.hours()).max(0.0));
        let needed = if is_hourly { billed } else { held } / active;
        least = least.min((needed - 1e-9).ceil() * whole_term.0[INSTANCE]);
        if is_metered && needed > 0.0 {
            least = least.min(needed.floor() * whole_term.0[INSTANCE] + metered * (1.0 - needed.floor() / needed));
        }
    }
    (least, unused)
}

/// Floors on the instances alone.
pub(super) fn quick_bounds(setting: &Setting, solvers: Solvers, clock: &Clock) -> Bounds {
    const LARGEST_JOBS: usize = 32;
    let suite = &setting.suite;
    if suite.kind == Kind::Container {
        let alone = suite.tasks.iter().map(|task| alone(setting, task));
        return alone.fold(Bounds::default(), |sum, one| Bounds {
            objective: sum.objective + one.objective,
            overall: sum.overall + one.overall,
        });
    }
    let weight = |task: &&Task| {
        Reverse(task.duration.0 as i128 * task.alone.0.iter().map(|&need| need as i128 + 1).sum::<i128>())
    };
    let largest = suite.tasks.iter().k_smallest_by_key(LARGEST_JOBS, weight).map(|task| alone(setting, task).overall);
    let mix = if solvers == Solvers::WithoutMilp { None } else { mix_bound(setting, None, clock) };
    let overall = largest
        .chain([time_alone(setting, suite)])
        .chain((0..4).map(|lane| one_capacity(setting, lane)))
        .chain(mix)
        .fold(0.0, f64::max);
    Bounds {
        objective: if setting.objective == Objective::Overall {
            overall
        } else {
            overall.min(f64::MAX) * least_idle_share(setting)
        },
        overall,
    }
}

/// The least that an instance holding this job can cost, and the least that one holding only it can waste.
fn alone(setting: &Setting, task: &Task) -> Bounds {
    let mut least = Bounds { objective: f64::INFINITY, overall: f64::INFINITY };
    for shape in setting.shapes(task.alone).filter(|shape| task.duration <= shape.longest) {
        let tariff = &setting.tariffs[shape.tariff];
        let floor = tariff.floor.cost(shape.size, task.duration);
        let objective = match setting.objective {
            Objective::Overall => floor,
            Objective::Overprovisioning if !tariff.is_exact => 0.0,
            Objective::Overprovisioning => {
                let unused =
                    setting.cost(&shape, task.duration) - setting.testing(&shape, &Used::default().with(task, 1));
                tariff.pool_idle.map_or(unused, |idle| unused.min(floor * idle))
            }
        };
        least = Bounds { objective: least.objective.min(objective), overall: least.overall.min(floor) };
    }
    least
}

/// The least that one busy hour in every run costs on an instance.
fn hourly(tariff: &Tariff, size: Size) -> f64 {
    let rates =
        tariff.floor.meter.best_lengths(tariff.longest).map(|busy| tariff.floor.cost(size, busy) / busy.hours());
    // With a negative overhead the best length lies elsewhere; such a tariff then bounds nothing here.
    if tariff.floor.meter.extra < Millis::ZERO { 0.0 } else { rates.fold(f64::INFINITY, f64::min) }
}

/// The cost of the work in one capacity at its best price. It stands in where there is no time for the mix.
fn one_capacity(setting: &Setting, lane: usize) -> f64 {
    let rate = |tariff: &Tariff| {
        // The price of a unit is least with the most of this capacity and the least of the others.
        let mut size = tariff.offer.smallest();
        size.0[lane] = tariff.offer.largest().0[lane];
        (size.0[lane] > 0).then(|| hourly(tariff, size) / size.natural()[lane])
    };
    let work = setting.suite.area.0[lane];
    if work > 0.0 {
        work * setting.tariffs.iter().filter_map(rate).fold(f64::INFINITY, f64::min) * (1.0 - 1e-12)
    } else {
        0.0
    }
}

/// The cost of the time in which jobs have an instance to themselves, at the best rate of any instance that holds them.
fn time_alone(setting: &Setting, suite: &Suite) -> f64 {
    let mut time_by_needs: BTreeMap<Size, Millis> = BTreeMap::new();
    for task in suite.tasks.iter().filter(|task| suite.runs_alone(task) && task.duration > Millis::ZERO) {
        *time_by_needs.entry(task.alone).or_default() += task.duration;
    }
    let best_rate = |needs: Size| {
        setting
            .tariffs
            .iter()
            .filter_map(|tariff| Some(hourly(tariff, tariff.offer.size_for(needs)?)))
            .fold(f64::INFINITY, f64::min)
    };
    time_by_needs.into_iter().map(|(needs, time)| best_rate(needs) * time.hours()).sum()
}

/// The share of any instance's cost that is overprovisioning just because it stands idle between runs.
fn least_idle_share(setting: &Setting) -> f64 {
    let idle = |tariff: &Tariff| {
        let size = tariff.offer.largest();
        let used = tariff.worth.of_size(size) * (tariff.longest + tariff.overhead).hours();
        if tariff.is_exact && tariff.standing > 0 && used > 0.0 {
            (1.0 - used / tariff.floor.flat.of_size(size)).max(0.0)
        } else {
            0.0
        }
    };
    setting.tariffs.iter().map(idle).fold(1.0, f64::min)
}
