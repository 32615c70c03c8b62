//! Load over cells of time, on which work may overflow the room, at a penalty.
//!
//! Searches that use it fix the room and move work to where it overflows least. Cells that keep overflowing gain
//! weight, which drives the search out of local minima (the breakout method of Morris, 1993).

use std::ops::Range;

use crate::base::units::Millis;
use crate::solver::params::MIN_CONFLICTS;

/// Amounts are whole numbers in `f32`, which holds them exactly below this and lets the loops use vector instructions.
const MOST_UNITS: i64 = 1 << 22;

/// One thing that work competes for.
#[derive(Clone)]
struct Layer {
    unit: i64,
    /// The weight of a cell that has never overflowed.
    base: f32,
    /// Load less room, in units.
    excess: Vec<f32>,
    weights: Vec<f32>,
}

#[derive(Clone)]
pub(crate) struct PenaltyGrid {
    layers: Vec<Layer>,
}

/// The shortest cell, from `exact` up, that splits `length` into at most `cells`. Coarser ones are round numbers.
pub(crate) fn cell_length(exact: Millis, length: Millis, cells: i64) -> Millis {
    const ROUND: [i64; 16] =
        [1, 10, 20, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000, 15_000, 20_000, 30_000, 60_000];
    let fits = |cell: &Millis| *cell > Millis::ZERO && length.0 / cell.0 <= cells;
    let round = ROUND.into_iter().map(Millis).filter(|&cell| cell > exact);
    [exact].into_iter().chain(round).find(fits).unwrap_or_else(|| Millis(length.0 / cells).round_up(Millis::MINUTE))
}

impl PenaltyGrid {
    /// For each layer, `needs` lists the amounts that will be placed, and `most` bounds any load.
    pub(crate) fn new<'a>(cells: usize, layers: impl Iterator<Item = (&'a [i64], i64)>) -> PenaltyGrid {
        let layer = |(needs, most): (&[i64], i64)| {
            let exact = needs.iter().copied().fold(0, num_integer::gcd).max(1);
            let unit = exact * (most / exact / MOST_UNITS + 1);
            let mean = needs.iter().sum::<i64>() as f64 / needs.iter().filter(|&&need| need > 0).count().max(1) as f64;
            let base = (unit as f64 / mean.max(1.0)) as f32;
            Layer { unit, base, excess: vec![0.0; cells], weights: vec![base; cells] }
        };
        PenaltyGrid { layers: layers.map(layer).collect() }
    }

    pub(crate) fn layer_count(&self) -> usize {
        self.layers.len()
    }

    /// Needs in units, rounded up.
    pub(crate) fn need(&self, amounts: impl Iterator<Item = i64>) -> Vec<f32> {
        self.layers.iter().zip(amounts).map(|(layer, amount)| ((amount + layer.unit - 1) / layer.unit) as f32).collect()
    }

    /// Room in units, rounded down.
    pub(crate) fn room(&self, amounts: impl Iterator<Item = i64>) -> Vec<f32> {
        self.layers
            .iter()
            .zip(amounts)
            .map(|(layer, amount)| amount.div_euclid(layer.unit).min(MOST_UNITS) as f32)
            .collect()
    }

    /// Adds load, or room with a `sign` of -1.
    #[inline]
    pub(crate) fn add(&mut self, cells: Range<usize>, amounts: &[f32], sign: f32) {
        for (layer, &amount) in self.layers.iter_mut().zip(amounts).filter(|(_, amount)| **amount != 0.0) {
            layer.excess[cells.clone()].iter_mut().for_each(|excess| *excess += sign * amount);
        }
    }

    /// Adds to `penalties` what a further `need` would overflow by in each cell from `first` on, weighted.
    #[inline]
    pub(crate) fn penalise(&self, first: usize, need: &[f32], penalties: &mut [f32]) {
        for (layer, &amount) in self.layers.iter().zip(need).filter(|(_, amount)| **amount != 0.0) {
            for ((penalty, &excess), &weight) in
                penalties.iter_mut().zip(&layer.excess[first..]).zip(&layer.weights[first..])
            {
                // Plain comparisons compile to single vector instructions, which `clamp` and `max` do not.
                let over = if excess + amount > 0.0 { excess + amount } else { 0.0 };
                *penalty += weight * if over < amount { over } else { amount };
            }
        }
    }

    /// Whether any of `cells` overflows in a layer that `need` takes from.
    #[inline]
    pub(crate) fn overflows(&self, cells: Range<usize>, need: &[f32]) -> bool {
        let mut layers = self.layers.iter().zip(need).filter(|(_, amount)| **amount != 0.0);
        layers.any(|(layer, _)| layer.excess[cells.clone()].iter().fold(false, |any, &excess| any | (excess > 0.0)))
    }

    /// Raises the weight of the cells that overflow by `growth`, and lets all others sink back by `decay`.
    /// Returns the overflow, in typical needs times cells.
    pub(crate) fn reweigh(&mut self, cells: Range<usize>, growth: f32, decay: f32) -> f32 {
        let mut total = 0.0;
        for Layer { base, excess, weights, .. } in &mut self.layers {
            let (floor, ceiling) = (*base, *base * MIN_CONFLICTS.most_weight);
            // The tiny term keeps a weight from sinking into subnormal numbers, which are slow.
            for (weight, &excess) in weights[cells.clone()].iter_mut().zip(&excess[cells.clone()]) {
                let changed =
                    if excess > 0.0 { *weight * growth } else { floor + (*weight - floor) * decay + floor * 1e-6 };
                *weight = if changed < ceiling { changed } else { ceiling };
            }
            total += *base
                * excess[cells.clone()].iter().map(|&excess| excess.max(0.0) as i32).fold(0, i32::saturating_add)
                    as f32;
        }
        total
    }
}

/// Adds to each of `sums` the total of the `length` penalties that start at its index.
#[inline]
pub(crate) fn add_windows(penalties: &mut [f32], length: usize, sums: &mut [f32]) {
    // Summing in blocks leaves one addition in eight waiting for the one before.
    let mut total = 0.0;
    let mut add_up = |block: &mut [f32]| {
        let mut within = 0.0;
        for penalty in block {
            within += std::mem::replace(penalty, total + within);
        }
        total += within;
    };
    let (blocks, rest) = penalties.as_chunks_mut::<8>();
    blocks.iter_mut().for_each(|block| add_up(block));
    add_up(rest);
    for ((sum, before), after) in sums.iter_mut().zip(&*penalties).zip(&penalties[length..]) {
        *sum += after - before;
    }
}

/// The least of `values`, which must not be empty or negative.
#[inline]
pub(crate) fn least(values: &[f32]) -> f32 {
    // Their bits order as integers do, and an integer minimum vectorises.
    f32::from_bits(
        values.iter().map(|value| value.to_bits() as i32).fold(i32::MAX, |least, bits| least.min(bits.max(0))) as u32,
    )
}
