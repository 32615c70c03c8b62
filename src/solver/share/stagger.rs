//! Min-conflicts for offsets: fix a cheaper size, then move one suite at a time to where it overflows least.
//!
//! Prefix sums price every offset of a stage in one pass, sliding minima rank the suite's delays, and moments that keep
//! overflowing gain weight, as on a fleet.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;

use super::load::{Offsets, SharedLoad, SuiteLoad};
use super::shelf::Shelf;
use crate::base::units::{Millis, Size};
use crate::solver::budget::Budget;
use crate::solver::heuristics::penalty_grid::{PenaltyGrid, add_windows, cell_length, least};
use crate::solver::heuristics::size_target::SizeTarget;
use crate::solver::params::SHARING;

const MOST_FREE_RUNS: usize = 10_000;

/// Cells from the trigger, and what is held in each dimension then.
type Level<'a> = (Range<i64>, &'a [i64]);

/// A suite on the grid. Its times are rounded outwards, so what fits here fits in exact time.
#[derive(Clone)]
struct Mover {
    /// One for each stage, or one for all where the deadline leaves no time to align them with the grid.
    parts: Vec<Part>,
    /// The scene and the cell of each trigger.
    triggers: Vec<(usize, i64)>,
    max_delay: usize,
    slack: usize,
    /// For each part, in cells. They never fall from one part to the next.
    delays: Vec<usize>,
}

#[derive(Clone)]
struct Part {
    /// Its stages' offsets when it is not delayed.
    offsets: Vec<Millis>,
    /// From the trigger: cells, and the need in them.
    pieces: Vec<(Range<i64>, Vec<f32>)>,
}

#[derive(Clone)]
pub(crate) struct Stagger<'m> {
    load: &'m SharedLoad<'m>,
    cell: Millis,
    /// In one scene.
    cells: i64,
    /// Those of the load's dimensions that anything needs.
    dimensions: Vec<usize>,
    grid: PenaltyGrid,
    room: Vec<f32>,
    movers: Vec<Mover>,
}

impl<'m> Stagger<'m> {
    /// Starts as near to `offsets` as the grid allows.
    pub(crate) fn new(load: &'m SharedLoad<'m>, offsets: &Offsets) -> Stagger<'m> {
        let scenes = load.scenes.len() as i64;
        let cell = cell_length(load.grain(), load.scene_length * scenes, SHARING.most_cells.max(1440 * scenes));
        let cells = load.scene_length.round_up(cell).0 / cell.0;
        let needs = |dimension: usize| {
            load.suites
                .iter()
                .flat_map(|suite| &suite.stages)
                .flat_map(|stage| &stage.levels)
                .map(|level| level.1[dimension])
                .collect_vec()
        };
        let needs = (0..load.dimension_count())
            .map(|dimension| (dimension, needs(dimension)))
            .filter(|(_, needs)| needs.iter().any(|&need| need > 0))
            .collect_vec();
        let copies = load
            .sharing
            .suites
            .iter()
            .map(|suite| suite.demand.copies(suite.deadline.min(Millis::YEAR)))
            .max()
            .unwrap_or(1) as i64;
        let grid = PenaltyGrid::new(
            (cells * scenes) as usize,
            needs.iter().map(|(_, needs)| (&needs[..], needs.iter().sum::<i64>().saturating_mul(copies))),
        );
        let dimensions = needs.into_iter().map(|dimension| dimension.0).collect_vec();
        let mut stagger =
            Stagger { load, cell, cells, room: vec![0.0; dimensions.len()], dimensions, grid, movers: Vec::new() };
        for (index, (suite, offsets)) in load.suites.iter().zip(offsets).enumerate() {
            let triggers = load
                .scenes
                .iter()
                .enumerate()
                .flat_map(|(scene, triggers)| triggers[index].iter().map(move |&at| (scene, at)));
            let mut mover = stagger.mover(suite, triggers.collect(), suite.max_delay);
            let mut allowed = 0..=mover.max_delay;
            for (index, part) in mover.parts.iter().enumerate() {
                mover.delays[index] = (((offsets[index] - part.offsets[0]).0.max(0) / cell.0) as usize)
                    .clamp(*allowed.start(), *allowed.end());
                allowed = mover.delays[index]..=mover.delays[0] + mover.slack;
            }
            stagger.hold(&mover, 1.0);
            stagger.movers.push(mover);
        }
        stagger
    }

    fn mover(&self, suite: &SuiteLoad, triggers: Vec<(usize, Millis)>, max_delay: Millis) -> Mover {
        let cell = self.cell;
        // A trigger between two cells reaches into one more.
        let blur = if triggers.iter().all(|trigger| trigger.1.0 % cell.0 == 0) { Millis::ZERO } else { cell };
        let waits = suite.stages[..suite.stages.len() - 1]
            .iter()
            .map(|stage| stage.length.round_up(cell) + blur - stage.length);
        let is_aligned = waits.clone().sum::<Millis>() <= suite.slack;
        let mut offset = Millis::ZERO;
        let mut parts: Vec<(Vec<Millis>, Vec<Level>)> = Vec::new();
        for stage in &suite.stages {
            if is_aligned || parts.is_empty() {
                parts.push(Default::default());
            }
            let last = parts.len() - 1;
            parts[last].0.push(offset);
            let ends = stage.levels.iter().map(|level| ((offset + level.0).round_up(cell) + blur).0 / cell.0);
            parts[last].1.extend(ends.zip(&stage.levels).map(|(end, level)| (offset.0 / cell.0..end, &level.1[..])));
            offset += if is_aligned { stage.length.round_up(cell) + blur } else { stage.length };
        }
        let part = |(offsets, levels): (Vec<Millis>, Vec<Level>)| {
            let edges = levels.iter().flat_map(|level| [level.0.start, level.0.end]).sorted().dedup();
            let piece = |(from, to): (i64, i64)| {
                let most = |&dimension: &usize| {
                    levels
                        .iter()
                        .filter(|level| level.0.contains(&from))
                        .map(|level| level.1[dimension])
                        .max()
                        .unwrap_or(0)
                };
                (from..to, self.grid.need(self.dimensions.iter().map(most)))
            };
            Part { offsets, pieces: edges.tuple_windows().map(piece).collect() }
        };
        Mover {
            delays: vec![0; parts.len()],
            slack: if is_aligned { ((suite.slack - waits.sum()).0 / cell.0) as usize } else { 0 },
            parts: parts.into_iter().map(part).collect(),
            triggers: triggers.into_iter().map(|(scene, at)| (scene, at.0.div_euclid(cell.0))).collect(),
            max_delay: (max_delay.0 / cell.0) as usize,
        }
    }

    /// The cells of the grid that `cells`, counted from each trigger, fall on, and how many were cut off before them.
    fn spans(&self, mover: &Mover, cells: Range<i64>) -> impl Iterator<Item = (Range<usize>, usize)> {
        let scene_cells = self.cells;
        mover.triggers.iter().filter_map(move |&(scene, trigger)| {
            let (from, to, origin) =
                ((trigger + cells.start).max(0), (trigger + cells.end).min(scene_cells), scene as i64 * scene_cells);
            (from < to)
                .then(|| ((origin + from) as usize..(origin + to) as usize, (from - trigger - cells.start) as usize))
        })
    }

    fn placed<'a>(&self, mover: &'a Mover) -> Vec<(Range<usize>, &'a [f32])> {
        let pieces = mover
            .parts
            .iter()
            .zip(&mover.delays)
            .flat_map(|(part, &delay)| part.pieces.iter().map(move |piece| (piece, delay as i64)));
        pieces
            .flat_map(|((cells, need), delay)| {
                self.spans(mover, cells.start + delay..cells.end + delay).map(move |span| (span.0, &need[..]))
            })
            .collect()
    }

    fn hold(&mut self, mover: &Mover, sign: f32) {
        self.placed(mover).into_iter().for_each(|(cells, need)| self.grid.add(cells, need, sign));
    }

    fn overflows(&self, mover: &Mover) -> bool {
        self.placed(mover).into_iter().any(|(cells, need)| self.grid.overflows(cells, need))
    }

    fn all_cells(&self) -> Range<usize> {
        0..self.cells as usize * self.load.scenes.len()
    }

    fn resize(&mut self, size: Size) {
        let room = self.load.room(size);
        let room = self.grid.room(self.dimensions.iter().map(|&dimension| room[dimension]));
        let change = self.room.iter().zip(&room).map(|(old, new)| old - new).collect_vec();
        self.grid.add(self.all_cells(), &change, 1.0);
        self.room = room;
    }

    /// For each part, its penalty at each delay from the start of `firsts`, which are the first part's delays.
    fn penalties(&self, mover: &Mover, firsts: &Range<usize>, budget: &mut Budget) -> Vec<Vec<f32>> {
        let mut cells = Vec::new();
        let part = |(index, part): (usize, &Part)| {
            let mut sums = vec![0.0; firsts.len() + if index > 0 { mover.slack } else { 0 }];
            for (piece, need) in &part.pieces {
                let length = (piece.end - piece.start) as usize;
                cells.clear();
                cells.resize(sums.len() + length, 0.0);
                let from = piece.start + firsts.start as i64;
                for (span, skipped) in self.spans(mover, from..from + cells.len() as i64 - 1) {
                    budget.spend(1 + (span.len() * need.len()) as u64 / 40);
                    self.grid.penalise(span.start, need, &mut cells[skipped..skipped + span.len()]);
                }
                budget.spend(5 + cells.len() as u64 / 7);
                add_windows(&mut cells, length, &mut sums);
            }
            sums
        };
        mover.parts.iter().enumerate().map(part).collect()
    }

    /// Moves a lifted suite to its best delays among `firsts`, and returns their penalty. Ties go to the first from
    /// `seam`.
    fn move_to_least_overflow(&self, mover: &mut Mover, firsts: Range<usize>, seam: f64, budget: &mut Budget) -> f32 {
        const STARTS_TRIED: usize = 6;
        let penalties = self.penalties(mover, &firsts, budget);
        // Letting each later part wait as it likes gives a floor for each first delay, which ranks them.
        let mut floors = penalties[0].clone();
        for later in &penalties[1..] {
            floors.iter_mut().zip(window_minima(later, mover.slack + 1)).for_each(|(floor, least)| *floor += least);
        }
        budget.spend((floors.len() * penalties.len()) as u64 / 3);
        let seam = (seam * floors.len() as f64) as usize;
        let mut best = f32::INFINITY;
        for _ in 0..STARTS_TRIED {
            let floor = least(&floors);
            let first = (seam..floors.len()).chain(0..seam).find(|&first| floors[first] <= floor).unwrap_or(0);
            if floor >= best {
                break;
            }
            let (penalty, waits) = best_waits(&penalties, first, mover.slack);
            if penalty < best {
                best = penalty;
                mover.delays = waits.into_iter().map(|wait| firsts.start + first + wait).collect();
            }
            let near = 1 + mover.slack / 8;
            let tried = first.saturating_sub(near)..(first + near).min(floors.len());
            floors[tried].fill(f32::MAX);
            budget.spend((mover.slack * penalties.len()) as u64 / 4 + floors.len() as u64 / 20);
        }
        best
    }

    fn offsets(&self) -> Offsets {
        let delayed = |mover: &Mover| {
            let parts = mover.parts.iter().zip(&mover.delays);
            parts
                .flat_map(|(part, &delay)| part.offsets.iter().map(move |&offset| offset + self.cell * delay as i64))
                .collect()
        };
        self.movers.iter().map(delayed).collect()
    }

    /// Gives every suite that overflows one move. Returns the overflow after that.
    fn sweep(&mut self, rng: &mut Rng, budget: &mut Budget) -> f32 {
        let mut movers = std::mem::take(&mut self.movers);
        let mut order =
            (0..movers.len()).filter(|&index| movers[index].max_delay + movers[index].slack > 0).collect_vec();
        rng.shuffle(&mut order);
        for index in order {
            let mover = &mut movers[index];
            budget.spend(20 + mover.triggers.len() as u64 * 8);
            // A suite that fits is still moved now and then, since that can make room for another.
            if (self.overflows(mover) || rng.f64() < SHARING.moves_anyway) && !budget.is_spent() {
                self.hold(mover, -1.0);
                self.move_to_least_overflow(mover, 0..mover.max_delay + 1, rng.f64(), budget);
                self.hold(mover, 1.0);
            }
        }
        self.movers = movers;
        budget.spend(20 + (self.all_cells().len() * self.grid.layer_count()) as u64 / 12);
        self.grid.reweigh(self.all_cells(), SHARING.growth, SHARING.decay)
    }

    /// Returns offsets that score below `to_beat`, if it finds any, and their score.
    pub(crate) fn descend(
        &mut self,
        shelf: &Shelf,
        mut to_beat: f64,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Option<(f64, Offsets)> {
        let (floor, mut best) = (shelf.score(shelf.least), None);
        let (mut held, mut target) = (
            self.load.size_for(&self.load.peak(&self.offsets())),
            SizeTarget::new(SHARING.steps_for_a_suite * self.movers.len() as u64),
        );
        while !budget.is_spent() {
            let sizes = shelf.sizes_below(target.score_to_beat(to_beat, floor));
            budget.spend(2000);
            let Some(size) = target.choose(sizes.iter().copied(), held, rng).map(|chosen| sizes[chosen]) else {
                if target.shorten_stride() {
                    continue;
                }
                break;
            };
            self.resize(size);
            let mut miss = f32::MAX;
            budget.within(target.patience(), |budget| {
                while miss > 0.0 && !budget.is_spent() {
                    miss = miss.min(self.sweep(rng, budget));
                }
            });
            // Even a failed attempt may have reached a cheaper size than the best.
            let offsets = self.offsets();
            budget.spend(
                self.movers.iter().map(|mover| 30 * mover.triggers.len() * mover.parts.len()).sum::<usize>() as u64
            );
            match self.load.check(&offsets).ok().filter(|&peak| shelf.score(peak) < to_beat) {
                Some(peak) => {
                    (to_beat, held) = (shelf.score(peak), peak);
                    best = Some((to_beat, offsets));
                    target.hit();
                }
                None => target.missed(size, miss),
            }
        }
        best
    }

    /// How many further runs of one suite fit into every scene on a VM of that size, each placed as early as it goes.
    pub(crate) fn free_runs(&self, suite: usize, size: Size, budget: &mut Budget) -> usize {
        let (mut stagger, load) = (self.clone(), self.load);
        stagger.resize(size);
        let laps = load.sharing.suites[suite].deadline.min(Millis::WEEK).0 / load.scene_length.0 + 2;
        let triggers = (0..load.scenes.len()).cartesian_product((-laps..=0).map(|lap| load.scene_length * lap));
        let mut extra = stagger.mover(&load.suites[suite], triggers.collect(), load.scene_length);
        let fits = |_: &usize| {
            let is_free = !budget.is_spent()
                && stagger.move_to_least_overflow(&mut extra, 0..stagger.cells as usize, 0.0, budget) <= 0.0;
            stagger.hold(&extra, 1.0);
            is_free && !stagger.overflows(&extra)
        };
        (0..MOST_FREE_RUNS).take_while(fits).count()
    }
}

/// The least of each `width` values in a row (van Herk, 1992).
fn window_minima(values: &[f32], width: usize) -> Vec<f32> {
    let (mut ahead, mut behind) = (values.to_vec(), values.to_vec());
    for (ahead, behind) in ahead.chunks_mut(width).zip(behind.chunks_mut(width)) {
        let (mut left, mut right) = (f32::MAX, f32::MAX);
        for (ahead, behind) in ahead.iter_mut().rev().zip(behind) {
            (right, left) = (if *ahead < right { *ahead } else { right }, if *behind < left { *behind } else { left });
            (*ahead, *behind) = (right, left);
        }
    }
    ahead
        .iter()
        .zip(&behind[width - 1..])
        .map(|(&ahead, &behind)| if ahead < behind { ahead } else { behind })
        .collect()
}

/// With the first part at `first`: the least penalty, and each part's further delay. Dynamic programming over the
/// parts.
fn best_waits(penalties: &[Vec<f32>], first: usize, slack: usize) -> (f32, Vec<usize>) {
    // For each part and each wait: the least penalty up to that part with at most that wait, and the wait that gives
    // it.
    let mut tables: Vec<Vec<(f32, usize)>> = vec![vec![(penalties[0][first], 0); slack + 1]];
    for later in &penalties[1..] {
        let totals = tables[tables.len() - 1].iter().zip(&later[first..]).map(|(before, penalty)| before.0 + penalty);
        let mut best = (f32::INFINITY, 0);
        let mut keep_best = |(wait, total): (usize, f32)| {
            best = if total < best.0 { (total, wait) } else { best };
            best
        };
        let table = totals.enumerate().map(&mut keep_best).collect();
        tables.push(table);
    }
    let mut wait = slack;
    let mut waits = vec![0; tables.len()];
    for (part, table) in tables.iter().enumerate().rev() {
        wait = table[wait].1;
        waits[part] = wait;
    }
    (tables[tables.len() - 1][slack].0, waits)
}
