//! Packs tighter than list scheduling can, by min-conflicts (Minton, Johnston, Philips and Laird, 1992).
//!
//! The machines are fixed, and jobs may overflow them or break `after`. Each sweep moves jobs to where they overflow
//! least, and makes the moments that still overflow weigh more, until none does. It takes free plans on VMs without
//! locks or seats.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;

use super::penalty_grid::{PenaltyGrid, add_windows, cell_length, least};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::solver::budget::Budget;
use crate::solver::fleet::{Assignment, Fleet};
use crate::solver::options::Objective;
use crate::solver::params::MIN_CONFLICTS;
use crate::solver::subproblem::{Shape, Subproblem};

/// A machine, and the cells in which it may run jobs. Without cells it is a place to reuse.
#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) shape: Shape,
    pub(crate) cells: Range<usize>,
}

/// A job on the grid, with its length rounded up.
struct Tile {
    job: usize,
    length: usize,
    need: Vec<f32>,
    /// The cells that it must lie within, given the chains before and after it.
    span: Range<usize>,
    /// The `after` rules between it and other tiles.
    links: Vec<usize>,
}

/// Where the tiles are. Copying this saves a state.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) rows: Vec<Row>,
    grid: PenaltyGrid,
    /// Each tile's row and first cell.
    places: Vec<(usize, usize)>,
    /// Each link's earlier and later tile, and its weight. A link may be broken too, at a penalty.
    links: Vec<(usize, usize, f32)>,
    /// For each row, as of the last sweep.
    pub(crate) overflows: Vec<f32>,
}

pub(crate) struct MinConflicts<'s> {
    pub(crate) subproblem: &'s Subproblem<'s>,
    pub(crate) cell: Millis,
    /// In one row.
    pub(crate) cells: usize,
    /// The capacities that anything needs.
    dimensions: Vec<usize>,
    tiles: Vec<Tile>,
    pub(crate) layout: Layout,
    penalties: Vec<f32>,
    sums: Vec<f32>,
}

impl<'s> MinConflicts<'s> {
    /// Takes over the jobs of `machines`, with `spare` further rows. Absent for what it does not model: locks, seats,
    /// stages, and times too fine for its grid.
    pub(crate) fn new(fleet: &Fleet<'s>, machines: &[usize], spare: usize) -> Option<MinConflicts<'s>> {
        let (subproblem, project) = (fleet.subproblem, &fleet.subproblem.project);
        let is_plain =
            project.kind == Kind::Vm && project.seats.is_empty() && !subproblem.has_locks() && fleet.pins.is_none();
        (is_plain && (subproblem.objective == Objective::Overall || spare == 0)).then_some(())?;
        let jobs = machines
            .iter()
            .flat_map(|&machine| fleet.machines[machine].jobs.iter().copied())
            .sorted_by_key(|&job| project.activities[job].rank)
            .collect_vec();
        let durations = || jobs.iter().map(|&job| project.activities[job].duration);
        let cell = cell_length(
            durations().chain(subproblem.tariffs.iter().map(|tariff| tariff.lead)).fold(Millis::ZERO, Millis::gcd),
            subproblem.due(),
            MIN_CONFLICTS.most_cells,
        );
        (durations().map(|time| time.round_up(cell)).sum::<Millis>()
            <= durations().sum::<Millis>().scaled(MIN_CONFLICTS.most_rounding))
        .then_some(())?;
        let cells = (subproblem.due().0 / cell.0) as usize;

        let needs = |dimension: usize| jobs.iter().map(|&job| project.activities[job].needs.0[dimension]).collect_vec();
        let needs = (0..4)
            .map(|dimension| (dimension, needs(dimension)))
            .filter(|(_, needs)| needs.iter().any(|&need| need > 0))
            .collect_vec();
        let grid = PenaltyGrid::new(
            cells * (machines.len() + spare),
            needs.iter().map(|(_, needs)| (&needs[..], needs.iter().sum())),
        );
        let dimensions = needs.into_iter().map(|dimension| dimension.0).collect_vec();
        let (up, down) = (
            |time: Millis| (time.round_up(cell).0 / cell.0) as usize,
            |time: Millis| (time.0.max(0) / cell.0) as usize,
        );
        let index_of = |job: usize| {
            jobs.binary_search_by_key(&project.activities[job].rank, |&other| project.activities[other].rank).ok()
        };
        let (mut tiles, mut links): (Vec<Tile>, Vec<(usize, usize, f32)>) = Default::default();
        for (index, &job) in jobs.iter().enumerate() {
            let activity = &project.activities[job];
            let due = activity
                .followers
                .iter()
                .filter(|&&other| index_of(other).is_none())
                .map(|&other| down(fleet.start(other)))
                .fold(cells, usize::min);
            let need = grid.need(dimensions.iter().map(|&dimension| activity.needs.0[dimension]));
            let mut tile = Tile {
                job,
                length: up(activity.duration),
                need,
                span: up(subproblem.least_lead())..due,
                links: Vec::new(),
            };
            for &earlier in project.after(job) {
                let ready = index_of(earlier).map_or_else(
                    || up(fleet.end(earlier)),
                    |earlier| {
                        tiles[earlier].links.push(links.len());
                        tile.links.push(links.len());
                        links.push((earlier, index, 1.0));
                        tiles[earlier].span.start + tiles[earlier].length
                    },
                );
                tile.span.start = tile.span.start.max(ready);
            }
            tiles.push(tile);
        }
        for &(earlier, later, _) in links.iter().rev() {
            tiles[earlier].span.end =
                tiles[earlier].span.end.min(tiles[later].span.end.saturating_sub(tiles[later].length));
        }
        tiles.iter().all(|tile| tile.span.start + tile.length <= tile.span.end).then_some(())?;

        let vacant = Row { shape: fleet.machines[machines[0]].shape, cells: 0..0 };
        let row_of = |job: usize| {
            machines
                .iter()
                .position(|&machine| fleet.assignments[job].is_some_and(|assignment| assignment.machine == machine))
                .unwrap_or(0)
        };
        let places = tiles
            .iter()
            .map(|tile| {
                (row_of(tile.job), down(fleet.start(tile.job)).clamp(tile.span.start, tile.span.end - tile.length))
            })
            .collect();
        let rows = vec![vacant; machines.len() + spare];
        let layout = Layout { overflows: vec![1.0; rows.len()], rows, grid, places, links };
        let mut search = MinConflicts {
            subproblem,
            cell,
            cells,
            dimensions,
            tiles,
            layout,
            penalties: Vec::new(),
            sums: Vec::new(),
        };
        (0..search.tiles.len()).for_each(|tile| search.hold(tile, 1.0));
        for row in 0..search.layout.rows.len() {
            let machine = &fleet.machines[*machines.get(row).unwrap_or(&machines[0])];
            search.add_room(row, machine.shape, 1.0);
            let cells = if row < machines.len() {
                down(machine.first).max(up(machine.shape.lead))..up(machine.last).min(cells)
            } else {
                0..0
            };
            search.layout.rows[row] = Row { shape: machine.shape, cells: if cells.is_empty() { 0..0 } else { cells } };
        }
        Some(search)
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = usize> {
        self.tiles.iter().map(|tile| tile.job)
    }

    /// The jobs by start, each after those that it follows.
    pub(crate) fn order(&self) -> Vec<usize> {
        let mut starts = self.layout.places.iter().map(|place| place.1).collect_vec();
        self.layout.links.iter().for_each(|&(earlier, later, _)| starts[later] = starts[later].max(starts[earlier]));
        (0..starts.len()).sorted_by_key(|&tile| starts[tile]).map(|tile| self.tiles[tile].job).collect()
    }

    /// The cells in which a machine of that shape can run jobs, if it starts at once.
    pub(crate) fn longest(&self, shape: &Shape) -> Range<usize> {
        let first = ((shape.lead.round_up(self.cell).0 / self.cell.0) as usize).min(self.cells);
        first..self.cells.min(first + (shape.longest.0.max(0) / self.cell.0) as usize).max(first)
    }

    fn add_room(&mut self, row: usize, shape: Shape, sign: f32) {
        let room = self.layout.grid.room(self.dimensions.iter().map(|&dimension| shape.size.0[dimension]));
        self.layout.grid.add(row * self.cells..(row + 1) * self.cells, &room, -sign);
    }

    fn cells_of(&self, tile: usize) -> Range<usize> {
        let (row, start) = self.layout.places[tile];
        row * self.cells + start..row * self.cells + start + self.tiles[tile].length
    }

    fn hold(&mut self, tile: usize, sign: f32) {
        let cells = self.cells_of(tile);
        self.layout.grid.add(cells, &self.tiles[tile].need, sign);
    }

    /// The cells at which a tile may start on a row.
    fn starts(&self, tile: &Tile, row: &Row) -> Range<usize> {
        let fits = !row.cells.is_empty() && self.subproblem.project.activities[tile.job].needs.fits(row.shape.size);
        row.cells.start.max(tile.span.start)..if fits {
            (row.cells.end.min(tile.span.end) + 1).saturating_sub(tile.length)
        } else {
            0
        }
    }

    /// Whether every job has some place on these rows.
    pub(crate) fn can_use(&self, rows: &[Row]) -> bool {
        self.tiles.iter().all(|tile| rows.iter().any(|row| !self.starts(tile, row).is_empty()))
    }

    /// Changes the machines, and moves the jobs that are left without a place. [`MinConflicts::can_use`] must accept
    /// them.
    pub(crate) fn set_rows(&mut self, rows: Vec<Row>, rng: &mut Rng, budget: &mut Budget) {
        for (index, row) in rows.iter().enumerate() {
            let old = self.layout.rows[index].shape;
            if old.size != row.shape.size {
                self.add_room(index, old, -1.0);
                self.add_room(index, row.shape, 1.0);
            }
        }
        self.layout.rows = rows;
        self.layout.overflows.fill(1.0);
        let is_astray = |&tile: &usize| {
            !self
                .starts(&self.tiles[tile], &self.layout.rows[self.layout.places[tile].0])
                .contains(&self.layout.places[tile].1)
        };
        let astray = (0..self.tiles.len())
            .filter(is_astray)
            .sorted_by_key(|&tile| std::cmp::Reverse(self.tiles[tile].length))
            .collect_vec();
        astray.iter().for_each(|&tile| self.hold(tile, -1.0));
        astray.into_iter().for_each(|tile| self.move_to_least_overflow(tile, usize::MAX, rng, budget));
        budget.spend(2 * self.tiles.len() as u64);
    }

    /// Puts a lifted tile where it overflows least, on its own row or one of so many others.
    fn move_to_least_overflow(&mut self, index: usize, others: usize, rng: &mut Rng, budget: &mut Budget) {
        let (tile, layout) = (&self.tiles[index], &self.layout);
        let (own, count, turn) = (layout.places[index].0, layout.rows.len(), rng.usize(..layout.rows.len()));
        let stride = [1, 3, 5, 7, 11, 13]
            .into_iter()
            .cycle()
            .skip(rng.usize(..6))
            .find(|&stride| num_integer::gcd(stride, count) == 1)
            .unwrap_or(1);
        let rows = (0..count)
            .map(|step| (turn + step * stride) % count)
            .filter(|&row| row != own && !layout.rows[row].cells.is_empty());
        let mut best = (f32::INFINITY, layout.places[index]);
        for row in rows.take(others).chain([own]) {
            let starts = self.starts(tile, &layout.rows[row]);
            if starts.is_empty() || best.0 <= 0.0 {
                continue;
            }
            self.penalties.clear();
            self.penalties.resize(starts.len() + tile.length, 0.0);
            self.sums.clear();
            self.sums.resize(starts.len(), 0.0);
            layout.grid.penalise(
                row * self.cells + starts.start,
                &tile.need,
                &mut self.penalties[..starts.len() + tile.length - 1],
            );
            add_windows(&mut self.penalties, tile.length, &mut self.sums);
            for &(earlier, later, weight) in tile.links.iter().map(|&link| &layout.links[link]) {
                let (edge, slope) = match later == index {
                    true => ((layout.places[earlier].1 + self.tiles[earlier].length) as f32, -weight),
                    false => (layout.places[later].1 as f32 - tile.length as f32, weight),
                };
                for (sum, start) in self.sums.iter_mut().zip(starts.start as i32..) {
                    let broken = (start as f32 - edge) * slope;
                    *sum += if broken > 0.0 { broken } else { 0.0 };
                }
            }
            budget.spend(10 + (self.penalties.len() * (4 + tile.need.len() + tile.links.len())) as u64 / 40);
            let penalty = least(&self.sums);
            if penalty < best.0 {
                // Of equal places, one at the edge of a gap leaves the rest of that gap in one piece.
                let is_best = |sum: &f32| *sum <= penalty;
                let offset =
                    if rng.bool() { self.sums.iter().position(is_best) } else { self.sums.iter().rposition(is_best) };
                best = (penalty, (row, starts.start + offset.unwrap_or(0)));
            }
        }
        self.layout.places[index] = best.1;
        self.hold(index, 1.0);
    }

    fn broken_by(&self, link: usize) -> usize {
        let (earlier, later, _) = self.layout.links[link];
        (self.layout.places[earlier].1 + self.tiles[earlier].length).saturating_sub(self.layout.places[later].1)
    }

    /// Gives each job that overflows or breaks a link one move, and returns how much is wrong after that.
    fn sweep(&mut self, rng: &mut Rng, budget: &mut Budget) -> f32 {
        let is_wrong = |search: &MinConflicts, tile: usize| {
            search.layout.overflows[search.layout.places[tile].0] > 0.0
                && search.layout.grid.overflows(search.cells_of(tile), &search.tiles[tile].need)
                || search.tiles[tile].links.iter().any(|&link| search.broken_by(link) > 0)
        };
        let mut order = (0..self.tiles.len()).collect_vec();
        rng.shuffle(&mut order);
        for tile in order {
            // A job that fits is still moved now and then, since that can make room for another.
            if rng.bool() || is_wrong(self, tile) {
                self.hold(tile, -1.0);
                self.move_to_least_overflow(tile, MIN_CONFLICTS.other_rows, rng, budget);
            }
        }
        let mut wrong = 0.0;
        for link in 0..self.layout.links.len() {
            let (broken, weight) = (self.broken_by(link), self.layout.links[link].2);
            self.layout.links[link].2 = if broken > 0 {
                (weight * MIN_CONFLICTS.growth).min(MIN_CONFLICTS.most_weight)
            } else {
                1.0 + (weight - 1.0) * MIN_CONFLICTS.decay
            };
            wrong += broken as f32;
        }
        for (row, overflow) in self.layout.overflows.iter_mut().enumerate() {
            let cells = &self.layout.rows[row].cells;
            *overflow = self.layout.grid.reweigh(
                row * self.cells + cells.start..row * self.cells + cells.end,
                MIN_CONFLICTS.growth,
                MIN_CONFLICTS.decay,
            );
            budget.spend((cells.len() * self.dimensions.len()) as u64 / 15);
            wrong += *overflow;
        }
        budget.spend(10 + 5 * self.tiles.len() as u64);
        wrong
    }

    /// Sweeps until nothing is wrong, or so many sweeps bring no new low. Returns the least that was wrong.
    pub(crate) fn run(&mut self, patience: usize, rng: &mut Rng, budget: &mut Budget) -> f32 {
        let (mut lowest, mut since) = (f32::INFINITY, 0);
        while lowest > 0.0 && since < patience && !budget.is_spent() {
            let wrong = self.sweep(rng, budget);
            (lowest, since) = if wrong < lowest { (wrong, 0) } else { (lowest, since + 1) };
        }
        lowest
    }

    /// Tries to fit all jobs on the only row, at that shape. Otherwise gives the least that was wrong.
    pub(crate) fn fit_one(&mut self, shape: &Shape, rng: &mut Rng, budget: &mut Budget) -> Result<Fleet<'s>, f32> {
        let rows = vec![Row { shape: *shape, cells: self.longest(shape) }];
        self.can_use(&rows).then(|| self.set_rows(rows, rng, budget)).ok_or(f32::MAX)?;
        let wrong = self.run(usize::MAX, rng, budget);
        (wrong == 0.0).then_some(()).ok_or(wrong)?;
        let mut fleet = Fleet::new(self.subproblem, None);
        self.place(&mut fleet);
        Ok(fleet)
    }

    /// Puts the jobs, which must not overflow, on new machines of a fleet that lacks them. Returns those machines.
    pub(crate) fn place(&self, fleet: &mut Fleet) -> Vec<usize> {
        let mut machines = vec![None; self.layout.rows.len()];
        for (tile, &(row, start)) in self.tiles.iter().zip(&self.layout.places) {
            let machine = *machines[row].get_or_insert_with(|| fleet.open(self.layout.rows[row].shape));
            fleet.put(tile.job, Assignment { machine, start: self.cell * start as i64, lead: Millis::ZERO });
        }
        let machines = machines.into_iter().flatten().collect_vec();
        for &machine in &machines {
            fleet.compact(machine, false);
            fleet.refit(machine, Size::ZERO);
        }
        machines
    }
}
