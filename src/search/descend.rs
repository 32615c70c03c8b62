//! Shrinking one VM: fix a cheaper size, look for a schedule that fits it, and go on from there.

use fastrand::Rng;
use itertools::Itertools;

use super::aim::Aim;
use super::control::Budget;
use super::evolve::evolve;
use super::fleet::{Fleet, Spot, Squeeze, build, hurry};
use super::grid::{Grid, STEPS_SAMPLED, slack};
use super::project::Project;
use super::setting::{Shape, Used};
use super::stages;
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;

/// The tariffs under which one instance might run the whole suite.
pub(super) struct Descent<'p, 's> {
    project: &'p Project<'s>,
    least: Size,
    used: Used,
    grids: Vec<(usize, Grid)>,
}

impl<'p, 's> Descent<'p, 's> {
    /// Absent where one instance is out of the question.
    pub(super) fn new(project: &'p Project<'s>) -> Option<Descent<'p, 's>> {
        let setting = project.setting;
        (setting.kind() == Kind::Vm && setting.pins.is_none()).then_some(())?;
        let least = project.least_room();
        let grid = |(index, tariff): (usize, &super::tariff::Tariff)| {
            Some((index, Grid::new(tariff.offer.sizes.clone(), least, setting.suite.total)?))
        };
        let grids = setting.tariffs.iter().enumerate().filter_map(grid).collect_vec();
        let used = setting.suite.tasks.iter().fold(Used::default(), |used, task| used.with(task, 1));
        (!grids.is_empty()).then_some(Descent { project, least, used, grids })
    }

    fn score(&self, tariff: usize, size: Size) -> f64 {
        let setting = self.project.setting;
        setting
            .shape(tariff, size)
            .map_or(f64::INFINITY, |shape| setting.score(&shape, shape.longest.min(setting.suite.serial), &self.used))
    }

    /// The lowest score that one instance could have if it ran as long as it may.
    pub(super) fn least_score(&self) -> f64 {
        self.grids.iter().map(|(tariff, grid)| self.score(*tariff, grid.least)).fold(f64::INFINITY, f64::min)
    }

    /// The shapes that score below `target`, the roomiest first.
    fn shapes_below(&self, target: f64) -> Vec<Shape> {
        let setting = self.project.setting;
        const TARIFFS: usize = 12;
        let least = |grid: &&(usize, Grid)| self.score(grid.0, grid.1.least);
        let cheapest = self.grids.iter().k_smallest_by(TARIFFS, |a, b| least(a).total_cmp(&least(b)));
        let shapes = cheapest.flat_map(|(tariff, grid)| {
            grid.staircase(|size| self.score(*tariff, size), target, STEPS_SAMPLED)
                .steps
                .into_iter()
                .filter_map(|size| setting.shape(*tariff, size))
        });
        let room = |shape: &Shape| slack(shape.size, self.least).min(1e9) * shape.longest.seconds();
        shapes.sorted_by(|a, b| room(b).total_cmp(&room(a))).collect()
    }

    /// A VM that is billed by its time costs less the sooner it ends: tries that on the shapes whose work could cost least.
    pub(super) fn hasten(&self, mut best: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        const SHAPES: usize = 3;
        let (setting, suite) = (self.project.setting, &self.project.setting.suite);
        let chain = self.project.tails.iter().copied().max().unwrap_or_default();
        let hope = |(tariff, grid): &(usize, Grid)| {
            let shape =
                setting.shape(*tariff, grid.least).filter(|shape| shape.rate > 0.0 && setting.plan == Plan::Free)?;
            let hours = suite
                .area
                .0
                .iter()
                .zip(shape.size.natural())
                .map(|(area, size)| area / size.max(1e-9))
                .fold(0.0, f64::max);
            let soonest = Millis::HOUR.scaled(hours).max(chain);
            Some((setting.score(&shape, soonest, &self.used), shape, soonest))
        };
        for (score, shape, soonest) in
            self.grids.iter().filter_map(hope).k_smallest_by(SHAPES, |a, b| a.0.total_cmp(&b.0))
        {
            if score < best.score && !budget.is_spent() {
                let fleet =
                    budget.share(0.6, |budget| on_one(self.project, &shape, soonest, &mut Vec::new(), rng, budget));
                best = fleet.filter(|fleet| fleet.score < best.score).unwrap_or(best);
            }
        }
        best
    }

    /// Returns the best fleet seen. It stops early at a score of `enough`.
    pub(super) fn run(&self, mut best: Fleet<'s>, enough: f64, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        let (setting, mut order) = (self.project.setting, best.order());
        let mut squeeze: Option<Squeeze> = None;
        let (floor, mut aim) = (self.least_score(), Aim::new(1000 * setting.job_count() as u64 + 30_000));
        while !budget.is_spent() && best.score > enough {
            let shapes = self.shapes_below(aim.target(best.score, floor));
            budget.spend(500 + 50 * shapes.len() as u64);
            let held: Size = best.live().map(|machine| best.machines[machine].shape.size).sum();
            let Some(shape) =
                aim.choose(shapes.iter().map(|shape| shape.size), held, rng).map(|chosen| &shapes[chosen])
            else {
                if aim.shorten_stride() {
                    continue;
                }
                break;
            };
            if squeeze.is_none()
                && let Ok(machine) = best.live().exactly_one()
            {
                squeeze = Squeeze::new(&best, &[machine], 0);
            }
            let mut miss = 1.0;
            let fit = |budget: &mut Budget| {
                let Some(squeeze) = &mut squeeze else { return self.fit(shape, &mut order, rng, budget) };
                let squeezed = budget.share(0.5, |budget| squeeze.fit_one(shape, rng, budget));
                // List scheduling often finishes what is nearly packed.
                squeezed
                    .map_err(|wrong| miss = wrong)
                    .ok()
                    .or_else(|| self.fit(shape, &mut squeeze.order(), rng, budget))
            };
            match budget.within(aim.patience(), fit).filter(|fleet| fleet.score < best.score) {
                Some(fleet) => {
                    best = fleet;
                    aim.hit();
                }
                None => aim.missed(shape.size, miss),
            }
        }
        best
    }

    fn fit(&self, shape: &Shape, order: &mut Vec<usize>, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let setting = self.project.setting;
        if setting.plan == Plan::Stages {
            let starts = stages::fit(self.project, shape.size, shape.longest, rng, budget)?;
            return build(setting, Some(starts.into_iter().map(|start| start + shape.lead).collect()), rng, budget);
        }
        on_one(self.project, shape, shape.longest, order, rng, budget)
    }
}

/// The shortest schedule found on one VM, if it is in time. The search ends once the jobs take no more than `enough`.
pub(super) fn on_one<'s>(
    project: &Project<'s>,
    shape: &Shape,
    enough: Millis,
    order: &mut Vec<usize>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let setting = project.setting;
    let evolved = project
        .is_faithful()
        .then(|| evolve(project, &project.lanes(shape.size), enough, order, rng, budget))
        .flatten();
    let mut fleet = match evolved {
        Some(starts) => {
            let mut fleet = Fleet::new(setting, None);
            let machine = fleet.open(*shape);
            starts.iter().enumerate().for_each(|(job, &start)| {
                fleet.put(job, Spot { machine, start: shape.lead + start, lead: Millis::ZERO })
            });
            *order = fleet.order();
            fleet
        }
        None => hurry(setting, Some(*shape), shape.lead + enough, order, rng, budget)?,
    };
    fleet.refit_all();
    (fleet.makespan() <= shape.lead + shape.longest).then_some(fleet)
}
