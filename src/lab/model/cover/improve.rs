//! Local search: drop a row or a dear setting, then change single cells until everything is covered again.
//! A combination that stays uncovered gains weight, which leads out of dead ends.

use std::time::Instant;

use fastrand::Rng;
use itertools::Itertools;

use super::request::CoverRequest;
use super::table::{Tuple, members};
use super::tally::Tally;
use crate::lab::model::rules::{Cell, Level, Solver};

/// A cell that was changed is left alone for this many steps.
const TABU: u64 = 3;
/// Without a time limit: the least work, that for each combination, and the most.
const WORK: [f64; 3] = [1e8, 25.0, 2e10];

#[derive(Clone, Copy)]
struct Move {
    /// Its gain, and then how long the cell has been left alone.
    rank: (i64, u64),
    row: usize,
    cell: Cell,
    price: f64,
}

struct Search<'a> {
    request: &'a CoverRequest<'a>,
    tally: Tally<'a>,
    solver: Solver<'a>,
    rng: Rng,
    step: u64,
    /// What the last change of a cell took.
    move_work: u64,
    /// The step from which each cell may change again.
    free_from: Vec<Vec<u64>>,
    /// Whether costs are heeded yet.
    is_aware: bool,
    /// By how much the total cost may rise and still beat the best array.
    slack: f64,
}

pub(super) fn improve(request: &CoverRequest, rows: Vec<Vec<Level>>, fewest: usize, number: u64) -> Vec<Vec<Level>> {
    let sizes = &request.rules.sizes;
    let combinations: f64 = request.groups.iter().map(|group| group.combinations(|option| sizes[option])).sum();
    // Options of many settings take more steps for each combination.
    let breadth = (sizes.iter().sum::<usize>() as f64 / sizes.len() as f64 / 2.0).powi(2).clamp(1.0, 100.0);
    let effort = if request.cost.is_some() { 8.0 } else { 1.0 };
    let (began, budget) =
        (Instant::now(), effort * (WORK[0] + WORK[1] * breadth * combinations).min(WORK[2]).min(3e5 * combinations));
    // Counting alone can take longer than is allowed.
    let counting =
        request.groups.iter().map(|group| group.option_sets()).sum::<f64>() * rows.len().pow(2) as f64 / 128.0;
    if counting > request.until.map_or(8.0 * budget, |until| until.saturating_duration_since(began).as_nanos() as f64) {
        return rows;
    }
    let mut search = Search {
        request,
        free_from: vec![vec![0; sizes.len()]; rows.len()],
        tally: Tally::new(sizes, &request.groups, rows.clone()),
        solver: request.rules.solver(),
        rng: Rng::with_seed(request.seed.wrapping_mul(31) + number + 1),
        step: 0,
        move_work: 0,
        is_aware: false,
        slack: f64::INFINITY,
    };
    for (row, &(option, _)) in
        request.seed_rows.iter().enumerate().flat_map(|(row, cells)| cells.iter().map(move |cell| (row, cell)))
    {
        search.free_from[row][option] = u64::MAX;
    }
    search.tally.work = 0;
    let (mut best, mut least, mut covered_at, mut progress) = (rows, f64::INFINITY, 0, 0.0);
    while progress < 1.0 {
        // One search begins with the smallest array that it finds, so that heeding costs never does worse.
        let is_small = progress > 0.25 || search.tally.rows.len() <= fewest && search.tally.uncovered.is_empty();
        if request.cost.is_some() && !search.is_aware && (number == 0 || is_small) {
            search.is_aware = true;
            search.restore(&best);
        }
        if search.tally.uncovered.is_empty() {
            let total = request.total(&search.tally.rows);
            if total < least {
                best.clone_from(&search.tally.rows);
                least = total;
            }
            covered_at = search.step;
            if !search.tighten(fewest) {
                break;
            }
        } else if search.is_aware && search.step - covered_at > 2000 + search.step / 20 {
            search.restore(&best);
        } else {
            search.mend(search.step - covered_at);
        }
        progress = match request.until {
            _ if (request.is_interrupted)() => 1.0,
            Some(until) => began.elapsed().div_duration_f64(until.saturating_duration_since(began)),
            None => search.tally.work as f64 / budget,
        };
    }
    if request.weights.iter().any(|weights| !weights.is_empty()) {
        search.restore(&best);
        search.prefer();
        best = search.tally.rows;
    }
    best
}

impl Search<'_> {
    fn restore(&mut self, rows: &[Vec<Level>]) {
        let work = self.tally.work;
        self.tally = Tally::new(&self.request.rules.sizes, &self.request.groups, rows.to_vec());
        self.tally.work += work;
        self.free_from.resize(rows.len(), vec![0; self.request.rules.sizes.len()]);
    }

    /// What changing a cell adds to the cost. Absent where it is not allowed.
    fn price(&mut self, row: usize, (option, level): Cell) -> Option<f64> {
        (self.free_from[row][option] < u64::MAX).then_some(())?;
        let (cells, cost) = (
            &mut self.tally.rows[row],
            |cells: &[Level]| if self.is_aware { self.request.cost_of(cells) } else { 0.0 },
        );
        let (before, old) = (cost(cells), std::mem::replace(&mut cells[option], level));
        let price = self.request.rules.allow(cells, option).then(|| cost(cells) - before);
        cells[option] = old;
        self.tally.work += if self.is_aware { 60 } else { 10 };
        price
    }

    fn other_levels(&self, row: usize) -> Vec<Cell> {
        let cells = self
            .request
            .rules
            .sizes
            .iter()
            .enumerate()
            .flat_map(|(option, &size)| (0..size).map(move |level| (option, level as Level)));
        cells.filter(|&(option, level)| self.tally.rows[row][option] != level).collect()
    }

    /// Makes the change that saves the most for what it uncovers, give or take. Returns whether there is one.
    fn tighten(&mut self, fewest: usize) -> bool {
        let (count, strength) =
            (self.tally.rows.len(), self.request.groups.first().map_or(1, |group| group.strength) as f64);
        let mut changes: Vec<(usize, Option<Cell>, f64, f64)> = Vec::new();
        for row in (self.request.seed_rows.len()..count).filter(|_| count > fewest) {
            let saving = if self.is_aware { self.request.cost_of(&self.tally.rows[row]) } else { 1.0 };
            changes.push((row, None, saving, self.tally.loss[row].iter().sum::<i64>() as f64 / strength));
        }
        self.tally.work += (count * (20 + self.request.rules.sizes.len())) as u64;
        for row in 0..if self.is_aware { count } else { 0 } {
            for cell in self.other_levels(row) {
                let saving = self.price(row, cell).map(|price| -price).filter(|&saving| saving > 1e-9);
                changes.extend(saving.map(|saving| (row, Some(cell), saving, self.tally.loss[row][cell.0] as f64)));
            }
        }
        let noise = if self.is_aware { 4 } else { 0 };
        let worth = changes.iter().map(|change| change.2 / (change.3 + 0.1) * self.rng.f64().powi(noise));
        let Some(best) = worth.position_max_by(f64::total_cmp) else { return false };
        let (row, cell, saving, _) = changes[best];
        self.slack = if self.is_aware { saving * (1.0 - 1e-6) } else { f64::INFINITY };
        match cell {
            Some(cell) => self.tally.set(row, cell),
            None => {
                self.tally.remove(row);
                self.free_from.swap_remove(row);
            }
        }
        true
    }

    /// One step towards covering a random combination that is missing, `stalled` steps since none was.
    fn mend(&mut self, stalled: u64) {
        self.step += 1;
        let first = self.rng.usize(..self.tally.uncovered.len());
        let tuple = self.tally.uncovered[first].0;
        if self.is_aware && stalled % 200 == 199 && self.add_row(&tuple) {
            return;
        }
        // The dearer a move is, the more are worth weighing.
        let (mut best, enough): (Option<Move>, _) = (None, self.tally.work + self.move_work / 2);
        for at in (first..self.tally.uncovered.len()).chain(0..first) {
            let missing = self.tally.uncovered[at].0;
            missing.cells().for_each(|cell| self.weigh(&missing, cell, &mut best));
            if self.tally.work > enough {
                break;
            }
        }
        if best.is_none_or(|best| best.rank.0 <= 0) && self.step.is_multiple_of((self.move_work / 500).clamp(1, 30)) {
            self.tally.uncovered.iter_mut().for_each(|missing| missing.1 += 1);
        }
        match best.filter(|_| self.rng.u32(..1000) > 0) {
            Some(Move { row, cell, price, .. }) => {
                let before = self.tally.work;
                self.tally.set(row, cell);
                self.move_work = self.tally.work - before;
                (self.free_from[row][cell.0], self.slack) = (self.step + TABU, self.slack - price);
            }
            None => self.force(&tuple),
        }
    }

    /// Looks at each row that lacks only `cell` of `tuple`.
    fn weigh(&mut self, tuple: &Tuple, cell: Cell, best: &mut Option<Move>) {
        let helped =
            self.tally.uncovered.iter().filter(|other| other.0.cells().any(|own| own == cell)).copied().collect_vec();
        self.tally.work += 5 * self.tally.uncovered.len() as u64 + 100;
        for word in 0..self.tally.rows.len().div_ceil(64) {
            let present = u64::MAX >> (64 * (word + 1)).saturating_sub(self.tally.rows.len());
            let others = tuple.cells().filter(|&other| other != cell).map(|other| self.tally.table.rows(other)[word]);
            for row in members(word, others.fold(present, |rows, set| rows & set)) {
                let (cells, free_from) = (&self.tally.rows[row], self.free_from[row][cell.0]);
                let is_gained =
                    |other: &&(Tuple, i64)| other.0.cells().all(|(at, level)| at == cell.0 || cells[at] == level);
                let gain: i64 = helped.iter().filter(is_gained).map(|other| other.1).sum();
                self.tally.work += 5 * helped.len() as u64 + 5;
                let rank = (gain - self.tally.loss[row][cell.0], !free_from);
                if free_from <= self.step && best.is_none_or(|best| rank > best.rank) {
                    let price = self.price(row, cell).filter(|&price| price <= self.slack);
                    *best = price.map(|price| Move { rank, row, cell, price }).or(*best);
                }
            }
        }
    }

    /// Writes a whole combination into a row that has little to lose, and mends what that breaks.
    fn force(&mut self, tuple: &Tuple) {
        let rows = (0..8).map(|_| self.rng.usize(..self.tally.rows.len()));
        let loss = |&row: &usize| -> i64 {
            tuple
                .cells()
                .filter(|cell| self.tally.rows[row][cell.0] != cell.1)
                .map(|cell| self.tally.loss[row][cell.0])
                .sum()
        };
        let row = rows.min_by_key(loss).unwrap_or(0);
        self.tally.work += 3000;
        let Some(new) = self.solver.nearest(&self.tally.rows[row], &tuple.cells().collect_vec(), &mut self.rng) else {
            return;
        };
        let old = &self.tally.rows[row];
        let changed = (0..new.len()).filter(|&option| new[option] != old[option]).collect_vec();
        let price = if self.is_aware { self.request.cost_of(&new) - self.request.cost_of(old) } else { 0.0 };
        if price <= self.slack && changed.iter().all(|&option| self.free_from[row][option] < u64::MAX) {
            changed.into_iter().for_each(|option| self.free_from[row][option] = self.step + TABU);
            self.tally.replace(row, &new);
            self.slack -= price;
        }
    }

    /// Spends what a dear row has saved on a cheap one. Returns whether that was enough.
    fn add_row(&mut self, tuple: &Tuple) -> bool {
        let cells = tuple.cells().collect_vec();
        let models = (0..8).map(|_| self.rng.usize(..self.tally.rows.len())).collect_vec();
        let rows =
            models.into_iter().filter_map(|row| self.solver.nearest(&self.tally.rows[row], &cells, &mut self.rng));
        let cheapest = rows.map(|row| (self.request.cost_of(&row), row)).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((cost, row)) = cheapest.filter(|row| 0.0 < row.0 && row.0 <= self.slack) else { return false };
        self.free_from.push(vec![0; row.len()]);
        self.tally.add(row);
        self.slack -= cost;
        true
    }

    /// Draws each cell that nothing needs by its option's weights.
    fn prefer(&mut self) {
        for (row, (option, weights)) in
            itertools::iproduct!(0..self.tally.rows.len(), self.request.weights.iter().enumerate())
        {
            let mut draw = self.rng.f64() * weights.iter().copied().map(f64::from).sum::<f64>();
            let level = weights.iter().position(|&weight| (draw -= f64::from(weight), draw < 0.0).1);
            let cell = level.map(|level| (option, level as Level)).filter(|_| self.tally.loss[row][option] == 0);
            if let Some(cell) = cell.filter(|&cell| self.price(row, cell).is_some_and(|price| price <= 0.0)) {
                self.tally.set(row, cell);
            }
        }
    }
}
