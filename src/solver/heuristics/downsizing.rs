//! Runs the whole suite on one VM that is as small as can be found.
//!
//! It fixes a size that costs less than the best so far, looks for a schedule that fits it, and goes on from there.
//! This is the usual way to solve the resource investment problem (Möhring, 1984): as a series of feasibility problems.

use fastrand::Rng;
use itertools::Itertools;

use super::genetic::breed_orders;
use super::list_scheduling::list_schedule;
use super::min_conflicts::MinConflicts;
use super::order_annealing::anneal_order;
use super::size_target::SizeTarget;
use super::stage_grouping;
use crate::base::units::{Millis, NOISE, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::solver::budget::Budget;
use crate::solver::fleet::{Assignment, Fleet};
use crate::solver::params::{IMPROVEMENT, TARGETS};
use crate::solver::subproblem::pooled::PooledProject;
use crate::solver::subproblem::size_grid::{STEPS_SAMPLED, SizeGrid, slack};
use crate::solver::subproblem::tariff::Tariff;
use crate::solver::subproblem::{Shape, Used};

/// The tariffs under which one instance might run the whole suite.
pub(crate) struct Downsizing<'p, 's> {
    pooled: &'p PooledProject<'s>,
    least: Size,
    used: Used,
    grids: Vec<(usize, SizeGrid)>,
}

impl<'p, 's> Downsizing<'p, 's> {
    /// Absent where one instance is out of the question.
    pub(crate) fn new(pooled: &'p PooledProject<'s>) -> Option<Downsizing<'p, 's>> {
        let subproblem = pooled.subproblem;
        (subproblem.kind() == Kind::Vm && subproblem.pins.is_none()).then_some(())?;
        let least = pooled.least_room();
        let grid = |(index, tariff): (usize, &Tariff)| {
            Some((index, SizeGrid::new(tariff.offer.sizes.clone(), least, subproblem.project.total)?))
        };
        let grids = subproblem.tariffs.iter().enumerate().filter_map(grid).collect_vec();
        let used = subproblem.project.activities.iter().fold(Used::default(), |used, activity| used.with(activity, 1));
        (!grids.is_empty()).then_some(Downsizing { pooled, least, used, grids })
    }

    fn score(&self, tariff: usize, size: Size) -> f64 {
        let subproblem = self.pooled.subproblem;
        subproblem.shape(tariff, size).map_or(f64::INFINITY, |shape| {
            subproblem.score(&shape, shape.longest.min(subproblem.project.serial), &self.used)
        })
    }

    /// The lowest score that one instance could have if it ran as long as it may.
    pub(crate) fn least_score(&self) -> f64 {
        self.grids.iter().map(|(tariff, grid)| self.score(*tariff, grid.least)).fold(f64::INFINITY, f64::min)
    }

    /// The shapes that score below `target`, the roomiest first.
    fn shapes_below(&self, target: f64) -> Vec<Shape> {
        let subproblem = self.pooled.subproblem;
        const TARIFFS: usize = 12;
        let least = |grid: &&(usize, SizeGrid)| self.score(grid.0, grid.1.least);
        let cheapest = self.grids.iter().k_smallest_by(TARIFFS, |a, b| least(a).total_cmp(&least(b)));
        let shapes = cheapest.flat_map(|(tariff, grid)| {
            grid.staircase(|size| self.score(*tariff, size), target, STEPS_SAMPLED)
                .steps
                .into_iter()
                .filter_map(|size| subproblem.shape(*tariff, size))
        });
        let room = |shape: &Shape| slack(shape.size, self.least).min(1.0 / NOISE) * shape.longest.seconds();
        shapes.sorted_by(|a, b| room(b).total_cmp(&room(a))).collect()
    }

    /// A VM that is billed by its time costs less the sooner it ends: tries that on the shapes whose work could cost
    /// least.
    pub(crate) fn shorten_metered(&self, mut best: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        const SHAPES: usize = 3;
        let (subproblem, project) = (self.pooled.subproblem, &self.pooled.subproblem.project);
        let chain = self.pooled.tails.iter().copied().max().unwrap_or_default();
        let hope = |(tariff, grid): &(usize, SizeGrid)| {
            let shape = subproblem
                .shape(*tariff, grid.least)
                .filter(|shape| shape.rate > 0.0 && subproblem.plan == Plan::Free)?;
            let hours = project
                .area
                .0
                .iter()
                .zip(shape.size.natural())
                .map(|(area, size)| area / size.max(NOISE))
                .fold(0.0, f64::max);
            let soonest = Millis::HOUR.scaled(hours).max(chain);
            Some((subproblem.score(&shape, soonest, &self.used), shape, soonest))
        };
        for (score, shape, soonest) in
            self.grids.iter().filter_map(hope).k_smallest_by(SHAPES, |a, b| a.0.total_cmp(&b.0))
        {
            if score < best.score && !budget.is_spent() {
                let fleet = budget.share(IMPROVEMENT.shortening_one, |budget| {
                    shortest_on_one_vm(self.pooled, &shape, soonest, &mut Vec::new(), rng, budget)
                });
                best = fleet.filter(|fleet| fleet.score < best.score).unwrap_or(best);
            }
        }
        best
    }

    /// Returns the best fleet seen. It stops early at a score of `enough`.
    pub(crate) fn run(&self, mut best: Fleet<'s>, enough: f64, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        let (subproblem, mut order) = (self.pooled.subproblem, best.order());
        let mut search: Option<MinConflicts> = None;
        let (floor, mut target) = (
            self.least_score(),
            SizeTarget::new(TARGETS.steps_for_a_job * subproblem.job_count() as u64 + TARGETS.least_steps),
        );
        while !budget.is_spent() && best.score > enough {
            let shapes = self.shapes_below(target.score_to_beat(best.score, floor));
            budget.spend(500 + 50 * shapes.len() as u64);
            let held: Size = best.live().map(|machine| best.machines[machine].shape.size).sum();
            let Some(shape) =
                target.choose(shapes.iter().map(|shape| shape.size), held, rng).map(|chosen| &shapes[chosen])
            else {
                if target.shorten_stride() {
                    continue;
                }
                break;
            };
            if search.is_none()
                && let Ok(machine) = best.live().exactly_one()
            {
                search = MinConflicts::new(&best, &[machine], 0);
            }
            let mut miss = 1.0;
            let fit = |budget: &mut Budget| {
                let Some(search) = &mut search else { return self.fit(shape, &mut order, rng, budget) };
                let fitted = budget.share(IMPROVEMENT.min_conflicts, |budget| search.fit_one(shape, rng, budget));
                // List scheduling often finishes what is nearly packed.
                fitted.map_err(|wrong| miss = wrong).ok().or_else(|| self.fit(shape, &mut search.order(), rng, budget))
            };
            match budget.within(target.patience(), fit).filter(|fleet| fleet.score < best.score) {
                Some(fleet) => {
                    best = fleet;
                    target.hit();
                }
                None => target.missed(shape.size, miss),
            }
        }
        best
    }

    fn fit(&self, shape: &Shape, order: &mut Vec<usize>, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let subproblem = self.pooled.subproblem;
        if subproblem.plan == Plan::Stages {
            let starts = stage_grouping::fit(self.pooled, shape.size, shape.longest, rng, budget)?;
            return list_schedule(
                subproblem,
                Some(starts.into_iter().map(|start| start + shape.lead).collect()),
                rng,
                budget,
            );
        }
        shortest_on_one_vm(self.pooled, shape, shape.longest, order, rng, budget)
    }
}

/// The shortest schedule found on one VM, if it is in time. The search ends once the jobs take no more than `enough`.
pub(crate) fn shortest_on_one_vm<'s>(
    pooled: &PooledProject<'s>,
    shape: &Shape,
    enough: Millis,
    order: &mut Vec<usize>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let subproblem = pooled.subproblem;
    let bred = pooled
        .is_faithful()
        .then(|| breed_orders(pooled, &pooled.cumulatives(shape.size), enough, order, rng, budget))
        .flatten();
    let mut fleet = match bred {
        Some(starts) => {
            let mut fleet = Fleet::new(subproblem, None);
            let machine = fleet.open(*shape);
            starts.iter().enumerate().for_each(|(job, &start)| {
                fleet.put(job, Assignment { machine, start: shape.lead + start, lead: Millis::ZERO })
            });
            *order = fleet.order();
            fleet
        }
        None => anneal_order(subproblem, Some(*shape), shape.lead + enough, order, rng, budget)?,
    };
    fleet.refit_all();
    (fleet.makespan() <= shape.lead + shape.longest).then_some(fleet)
}
