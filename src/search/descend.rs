//! Shrinking one VM: fix a cheaper size, look for a schedule that fits it, and go on from there.

use fastrand::Rng;
use itertools::Itertools;

use super::control::Budget;
use super::fleet::{Fleet, build, hurry};
use super::grid::{Grid, slack};
use super::project::Project;
use super::setting::{Setting, Shape, Used};
use super::stages;
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::units::{Millis, Size};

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
        let shapes = self.grids.iter().flat_map(|(tariff, grid)| {
            grid.staircase(|size| self.score(*tariff, size), target)
                .steps
                .into_iter()
                .filter_map(|size| setting.shape(*tariff, size))
        });
        let room = |shape: &Shape| slack(shape.size, self.least).min(1e9) * shape.longest.seconds();
        shapes.sorted_by(|a, b| room(b).total_cmp(&room(a))).collect()
    }

    /// Returns the best fleet seen. It stops early at a score of `enough`.
    pub(super) fn run(&self, mut best: Fleet<'s>, enough: f64, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        let (setting, mut order) = (self.project.setting, best.order());
        // Bold strides while they succeed at once; then single steps, with ever more patience.
        let mut stride = 0.5;
        let mut patience = 400 * setting.job_count() as u64;
        let floor = self.least_score();
        while !budget.is_spent() && best.score > enough {
            let shapes = self.shapes_below(best.score - (best.score - floor).max(0.0) * stride - best.score * 1e-9);
            budget.spend(500 + 50 * shapes.len() as u64);
            let rank = if stride > 0.0 { 0 } else { (-rng.f64().ln()) as usize };
            let Some(shape) = shapes.get(rank).or(shapes.first()) else {
                if stride == 0.0 {
                    break;
                }
                stride = 0.0;
                continue;
            };
            match budget
                .within(patience, |budget| self.fit(shape, &mut order, rng, budget))
                .filter(|fleet| fleet.score < best.score)
            {
                Some(fleet) => best = fleet,
                None if stride > 0.0 => stride = if stride > 0.05 { stride / 2.0 } else { 0.0 },
                None => patience = patience.saturating_add(patience / 2),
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
        on_one(setting, shape, shape.lead + shape.longest, order, rng, budget)
    }
}

/// The shortest schedule found on one instance, if it is in time. The search ends once all jobs end by `enough`.
pub(super) fn on_one<'s>(
    setting: &'s Setting<'s>,
    shape: &Shape,
    enough: Millis,
    order: &mut Vec<usize>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let mut fleet = hurry(setting, Some(*shape), enough, order, rng, budget)
        .filter(|fleet| fleet.makespan() <= shape.lead + shape.longest)?;
    fleet.refit_all();
    Some(fleet)
}
