//! Lowers the cost of a fleet by deciding on the machines first, and on the jobs second.
//!
//! It proposes machines that cost a little less than the best so far, with as much room as that money buys, and has
//! min-conflicts fit the jobs into them. After a success it aims lower, and after a failure less low. Vehicle routing
//! minimises fleets in the same way (Nagata and Bräysy, 2009).

use fastrand::Rng;
use itertools::Itertools;

use super::min_conflicts::{MinConflicts, Row};
use crate::base::units::{NOISE, Quantity, Size};
use crate::solver::budget::Budget;
use crate::solver::fleet::Fleet;
use crate::solver::params::REDUCTION;
use crate::solver::subproblem::{Shape, Subproblem};

/// Returns the best fleet seen.
pub(crate) fn reduce_fleet<'s>(mut fleet: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
    let mut machines = fleet.live().collect_vec();
    rng.shuffle(&mut machines);
    let favourites = favourites(fleet.subproblem, rng);
    let parts = machines
        .len()
        .div_ceil(REDUCTION.most_machines)
        .max(fleet.assignments.len().div_ceil(REDUCTION.most_jobs))
        .min(machines.len());
    let steps = REDUCTION.steps_for_a_job * (fleet.assignments.len() / parts) as u64;
    for (done, part) in machines.chunks(machines.len().div_ceil(parts)).enumerate() {
        let share = (1.0 / (parts - done) as f64).max(steps as f64 / budget.steps_left().max(1) as f64);
        budget.share(share.min(1.0), |budget| reduce_part(&mut fleet, part, &favourites, rng, budget));
        if budget.is_spent() {
            break;
        }
    }
    fleet
}

/// The tariffs that give most for the money under some weighting of the capacities.
fn favourites(subproblem: &Subproblem, rng: &mut Rng) -> Vec<usize> {
    let area = subproblem.project.area;
    let largest = (0..subproblem.tariffs.len())
        .filter_map(|tariff| subproblem.shape(tariff, subproblem.tariffs[tariff].offer.largest()))
        .collect_vec();
    let best_value = |_| {
        let weights: [f64; 4] =
            std::array::from_fn(
                |dimension| if area.0[dimension] > 0.0 { rng.f64().powi(3) / area.0[dimension] } else { 0.0 },
            );
        let held = |shape: &Shape| {
            shape.size.natural().iter().zip(weights).map(|(size, weight)| size * weight).sum::<f64>()
                * shape.longest.hours()
        };
        let price = |shape: &Shape| subproblem.cost(shape, shape.longest) / held(shape).max(NOISE);
        largest.iter().k_smallest_by(5, |a, b| price(a).total_cmp(&price(b))).map(|shape| shape.tariff).collect_vec()
    };
    (0..20).flat_map(best_value).collect()
}

fn reduce_part(fleet: &mut Fleet, machines: &[usize], favourites: &[usize], rng: &mut Rng, budget: &mut Budget) {
    let Some(mut search) = MinConflicts::new(fleet, machines, REDUCTION.spare_rows) else { return };
    let project = &fleet.subproblem.project;
    let area = search.jobs().fold(Quantity::default(), |area, job| area + project.activities[job].area());
    let first = machines.iter().map(|&machine| fleet.machines[machine].score).sum::<f64>();
    let (mut best, mut best_layout) = (first, None);
    // The share of the cost to cut in one go.
    let (mut stride, shorter) =
        (REDUCTION.first_stride, |stride: f64| f64::max(stride * REDUCTION.shrinkage, REDUCTION.least_stride));
    // The least that was wrong with the current rows, or nothing where they hold the jobs.
    let mut wrong = 0.0;
    while !budget.is_spent() {
        let Some(rows) =
            (Planner { search: &search, area, favourites }).propose(best * (1.0 - stride), wrong > 0.0, rng, budget)
        else {
            stride = shorter(stride);
            continue;
        };
        let before = search.layout.clone();
        budget.spend((before.rows.len() * search.cells) as u64 / 10);
        search.set_rows(rows, rng, budget);
        let now = search.run(REDUCTION.patience, rng, budget);
        if now == 0.0 {
            (best, wrong) = (Planner { search: &search, area, favourites }.cost(&search.layout.rows), 0.0);
            best_layout = Some(search.layout.clone());
            stride *= REDUCTION.growth;
        } else {
            stride = shorter(stride);
            // Rows that miss by much more than the last are dropped, though less strictly each time.
            if wrong > 0.0 && now > wrong * REDUCTION.worst_miss {
                search.layout = before;
                wrong *= REDUCTION.relenting;
            } else {
                wrong = now;
            }
        }
    }
    let Some(layout) = best_layout else { return };
    search.layout = layout;
    let before =
        fleet.subproblem.tariffs.iter().any(|tariff| tariff.offer.max_instances.is_some()).then(|| fleet.clone());
    for &machine in machines {
        fleet.lift(machine, &fleet.machines[machine].jobs.clone());
    }
    search.place(fleet);
    if let Some(before) = before.filter(|_| !fleet.is_within_offer_limits()) {
        *fleet = before;
    }
}

struct Planner<'q, 's> {
    search: &'q MinConflicts<'s>,
    /// Of the jobs that the rows must hold.
    area: Quantity,
    favourites: &'q [usize],
}

impl Planner<'_, '_> {
    fn row_cost(&self, row: &Row, cells: usize) -> f64 {
        if cells == 0 { 0.0 } else { self.search.subproblem.cost(&row.shape, self.search.cell * cells as i64) }
    }

    fn cost(&self, rows: &[Row]) -> f64 {
        rows.iter().map(|row| self.row_cost(row, row.cells.len())).sum()
    }

    /// The room that the rows have over the work, in the tightest capacity, less what is likely lost at their edges.
    fn slack(&self, rows: &[Row]) -> f64 {
        let project = &self.search.subproblem.project;
        let usable = |dimension: usize| {
            let lost = REDUCTION.lost_room * project.area.0[dimension] / project.serial.hours();
            rows.iter()
                .map(|row| {
                    (row.shape.size.natural()[dimension] - lost) * (self.search.cell * row.cells.len() as i64).hours()
                })
                .sum::<f64>()
        };
        (0..4)
            .filter(|&dimension| self.area.0[dimension] > 0.0)
            .map(|dimension| usable(dimension) / self.area.0[dimension])
            .fold(f64::MAX, f64::min)
    }

    /// Rows that cost at most `target`: a climb from the current ones towards more room. Unless the search is stuck,
    /// a change must gain some room to be worth moving the jobs for.
    fn propose(&self, target: f64, is_stuck: bool, rng: &mut Rng, budget: &mut Budget) -> Option<Vec<Row>> {
        let current = &self.search.layout.rows;
        let tries = if is_stuck && rng.bool() { rng.usize(1..=8) } else { 2 * current.len() };
        let mut best: Option<(f64, Vec<Row>)> = None;
        for attempt in 0..tries {
            let mut rows = best.as_ref().map_or(current, |best| &best.1).clone();
            for _ in 0..if attempt == 0 && !is_stuck { 0 } else { rng.usize(1..=3) } {
                self.change(&mut rows, rng);
            }
            budget.spend(40 + 8 * rows.len() as u64);
            let slack = if self.fit_cost(&mut rows, target, rng) { self.slack(&rows) } else { 0.0 };
            if slack > best.as_ref().map_or(REDUCTION.least_slack_climbed, |best| best.0 + REDUCTION.least_gain)
                && self.search.can_use(&rows)
            {
                budget.spend(2 * self.search.jobs().count() as u64);
                best = Some((slack, rows));
            }
        }
        best.filter(|best| best.0 > REDUCTION.least_slack_tried).map(|best| best.1)
    }

    /// Drops a row, or gives one another shape or length. A place without cells becomes a new machine.
    fn change(&self, rows: &mut [Row], rng: &mut Rng) {
        let subproblem = self.search.subproblem;
        let like = rows[rng.usize(..rows.len())].shape;
        let row = &mut rows[rng.usize(..rows.len())];
        match rng.u8(..8) {
            0 => row.cells = 0..0,
            1 => row.cells.end -= rng.usize(..=row.cells.len() / 8),
            2 => row.cells = if row.cells.is_empty() { 0..0 } else { self.search.longest(&row.shape) },
            roll => {
                let tariff = match roll {
                    3 => like.tariff,
                    4 => rng.usize(..subproblem.tariffs.len()),
                    _ => rng.choice(self.favourites).copied().unwrap_or(like.tariff),
                };
                let wanted = Size(row.shape.size.0.map(|amount| {
                    (amount as f64 * (REDUCTION.least_resize + REDUCTION.resize_range * rng.f64())) as i64
                }));
                if let Some(shape) = subproblem.shape(tariff, wanted.meet(subproblem.tariffs[tariff].offer.largest())) {
                    *row = Row { shape, cells: self.search.longest(&shape) };
                }
            }
        }
    }

    /// Shortens or lengthens rows until they cost just under `target`. Returns whether they do.
    fn fit_cost(&self, rows: &mut [Row], target: f64, rng: &mut Rng) -> bool {
        let mut spare = target - self.cost(rows);
        let mut order = (0..rows.len()).filter(|&row| !rows[row].cells.is_empty()).collect_vec();
        rng.shuffle(&mut order);
        // Each machine pays its startup whatever its length, so cuts are best made where one is short or small already.
        if rng.bool() {
            order.sort_by(|&a, &b| {
                self.row_cost(&rows[a], rows[a].cells.len()).total_cmp(&self.row_cost(&rows[b], rows[b].cells.len()))
            });
        }
        for index in order {
            let row = &mut rows[index];
            let (allowed, before) = (self.search.longest(&row.shape), self.row_cost(row, row.cells.len()));
            if spare >= 0.0 && (row.cells.len() == allowed.len() || spare < target * REDUCTION.spare_ignored) {
                continue;
            }
            let (mut affordable, mut too_long) = (0, allowed.len() + 1);
            while too_long - affordable > 1 {
                let middle = usize::midpoint(affordable, too_long);
                *(if self.row_cost(row, middle) <= before + spare { &mut affordable } else { &mut too_long }) = middle;
            }
            spare += before - self.row_cost(row, affordable);
            let start = if rng.u8(..4) == 0 { row.cells.end.saturating_sub(affordable) } else { row.cells.start };
            let start = start.min(self.search.cells.saturating_sub(affordable)).max(allowed.start);
            row.cells = if affordable == 0 { 0..0 } else { start..start + affordable };
        }
        spare >= 0.0
    }
}
