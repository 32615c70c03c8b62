//! Proofs on the pooled project: that no schedule exists, or that no cheaper set of standing VMs has one.

use fastrand::Rng;

use super::Objective;
use super::control::Budget;
use super::exact::{self, Verdict};
use super::fleet::{Fleet, build};
use super::grid::{Fit, Grid};
use super::project::{Project, most_instances};
use super::setting::Setting;
use super::stages;
use crate::base::units::{INSTANCE, Millis, Price, Quantity, Size};
use crate::catalog::{Kind, Sizes};
use crate::deployment::Plan;

/// What a task learnt about its setting.
#[derive(Default)]
pub(super) struct Finding<'s> {
    pub(super) fleet: Option<Fleet<'s>>,
    /// No deployment's instances do better on the objective. Infinite where there is none.
    pub(super) bound: Option<f64>,
    /// Among the deployments that meet that bound, none has a lower overall cost.
    pub(super) tie_bound: Option<f64>,
    /// Whether more effort of the same kind would learn nothing more.
    pub(super) is_final: bool,
}

fn decide(project: &Project, room: Size, budget: &mut Budget) -> Verdict {
    let lanes = project.lanes(room);
    budget.spend(100 * project.durations.len() as u64);
    match &project.setting.pins {
        Some(pins) if project.peak(pins).fits(room) => Verdict::Schedule(pins.to_vec()),
        Some(_) => Verdict::Impossible,
        None if project.setting.plan == Plan::Stages => stages::decide(project, &lanes, budget),
        None => exact::decide(project, &lanes, budget),
    }
}

/// Turns a schedule of the project into a fleet, where the real instances can follow it.
pub(super) fn realise<'s>(
    project: &Project<'s>,
    starts: &[Millis],
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let setting = project.setting;
    let mut fleet = build(setting, Some(setting.pins.clone().unwrap_or_else(|| project.pins(starts))), rng, budget)?;
    fleet.pins = fleet.pins.filter(|_| setting.plan != Plan::Free);
    Some(fleet)
}

/// Looks for any schedule at all, or a proof that there is none.
pub(super) fn feasibility<'s>(setting: &'s Setting<'s>, rng: &mut Rng, budget: &mut Budget) -> Finding<'s> {
    let project = Project::new(setting);
    match decide(&project, project.most_room(), budget) {
        Verdict::Schedule(starts) => {
            Finding { fleet: realise(&project, &starts, rng, budget), is_final: true, ..Finding::default() }
        }
        Verdict::Impossible => Finding { bound: Some(f64::INFINITY), is_final: true, ..Finding::default() },
        Verdict::Unknown => Finding::default(),
    }
}

/// A price of pooled capacity that no set of the setting's VMs falls below.
pub(super) struct PoolPrice {
    price: Price,
    constant: f64,
}

impl PoolPrice {
    /// Absent unless every VM stays on and some capacity has a price of its own.
    pub(super) fn new(setting: &Setting) -> Option<PoolPrice> {
        let tariffs = &setting.tariffs;
        (setting.kind() == Kind::Vm && tariffs.iter().all(|tariff| tariff.standing > 0)).then_some(())?;
        let least = |of: &dyn Fn(&super::tariff::Tariff) -> Price| {
            Price::each(|d| tariffs.iter().map(|t| of(t).0[d]).fold(f64::INFINITY, f64::min))
        };
        let pool_price = match setting.objective {
            Objective::Overall => PoolPrice { price: least(&|tariff| tariff.floor.flat), constant: 0.0 },
            Objective::Overprovisioning => {
                let is_linear = |tariff: &super::tariff::Tariff| {
                    tariff.is_exact && tariff.pool_idle.is_none() && tariff.worth.0[INSTANCE] == 0.0
                };
                (tariffs.iter().all(is_linear) && setting.suite.tasks.iter().all(|task| !task.footprint.is_whole))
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
                    constant: -worth.of(setting.suite.area),
                }
            }
        };
        pool_price.price.0[..INSTANCE].iter().any(|&price| price > 0.0).then_some(pool_price)
    }

    fn of(&self, size: Size) -> f64 {
        self.price.of(Quantity::instance(size)) + self.constant
    }
}

fn pooled_grid(project: &Project) -> Option<Grid> {
    let setting = project.setting;
    let offers = || setting.tariffs.iter().map(|tariff| tariff.offer);
    let sizes = std::array::from_fn(|lane| {
        if most_instances(setting) == Some(1) {
            return setting.tariffs[0].offer.sizes[lane].clone();
        }
        let step = offers().map(|offer| offer.sizes[lane].grain()).fold(0, num_integer::gcd).max(1);
        let min = offers().map(|offer| offer.sizes[lane].min()).min().unwrap_or(0);
        Sizes::Range { min, max: project.most_room().0[lane] / step * step, step }
    });
    let least = setting.pins.as_ref().map_or_else(|| project.least_room(), |pins| project.peak(pins));
    Grid::new(sizes, least, setting.suite.total)
}

/// Walks down the staircase of pooled sizes that cost less than `below`, refuting each or finding its schedule.
pub(super) fn staircase<'s>(
    setting: &'s Setting<'s>,
    price: &PoolPrice,
    below: f64,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Finding<'s> {
    let project = Project::new(setting);
    let Some(grid) = pooled_grid(&project) else {
        return Finding { bound: Some(f64::INFINITY), is_final: true, ..Finding::default() };
    };
    let mut fleet: Option<Fleet> = None;
    let fit = |size: Size, budget: &mut Budget| match decide(&project, size, budget) {
        Verdict::Schedule(starts) => {
            let realised = realise(&project, &starts, rng, budget);
            fleet = fleet.take().into_iter().chain(realised).min_by(|a, b| a.score.total_cmp(&b.score));
            Fit::Within(project.peak(&starts))
        }
        Verdict::Impossible => Fit::Never,
        Verdict::Unknown => Fit::Unknown,
    };
    let is_hopeless = |size: Size| setting.job_count() <= exact::MOST_JOBS && project.is_refuted(&project.lanes(size));
    let (bound, is_final) = grid.descend(|size| price.of(size), below, &mut Vec::new(), fit, is_hopeless, budget);
    Finding { fleet, bound: Some(bound), tie_bound: None, is_final }
}
