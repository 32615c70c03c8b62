//! For each setting, the set of rows that hold it. A combination's rows are then one intersection away.

use super::group::MOST_STRENGTH;
use crate::lab::model::rules::{Cell, Level};

/// A combination of settings of different options.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tuple {
    cells: [(u16, Level); MOST_STRENGTH],
    length: u8,
    /// The same for any order of its cells.
    pub(super) key: u128,
}

impl Tuple {
    #[inline]
    pub(super) fn with(mut self, (option, level): Cell) -> Tuple {
        self.cells[usize::from(self.length)] = (option as u16, level);
        self.length += 1;
        // Each cell takes 21 bits, and they stand in order.
        let code = (option as u128 + 1) << 10 | u128::from(level);
        let mut shift = 0;
        while (self.key >> shift) & 0x1f_ffff > code {
            shift += 21;
        }
        self.key = self.key & ((1 << shift) - 1) | code << shift | (self.key >> shift << 21) << shift;
        self
    }

    #[inline]
    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell> + Clone {
        self.cells[..usize::from(self.length)].iter().map(|&(option, level)| (usize::from(option), level))
    }

    #[inline]
    pub(super) fn is_in(&self, row: &[Level]) -> bool {
        self.cells().all(|(option, level)| row[option] == level)
    }
}

/// The rows in one word of a set.
pub(super) fn members(word: usize, bits: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    rest.take_while(|&bits| bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
}

/// The sets are raw words, side by side, and no `FixedBitSet`s. The searches intersect up to six of them in their
/// innermost loops, a word at a time and without storing the result, which that type has no operation for.
pub(super) struct Table {
    /// Where each option's sets begin. One more set follows its settings': the rows in which it is still open.
    first: Vec<usize>,
    pub(super) words: usize,
    bits: Vec<u64>,
}

impl Table {
    pub(super) fn of(sizes: &[usize], rows: &[Vec<Level>], room: usize) -> Table {
        let first: Vec<usize> =
            sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size + 1))).collect();
        let words = room.div_ceil(64).max(1);
        let mut table = Table { first, words, bits: vec![0; words * (sizes.iter().sum::<usize>() + sizes.len())] };
        for (index, row) in rows.iter().enumerate() {
            row.iter().copied().enumerate().for_each(|cell| table.toggle(cell, index));
        }
        table
    }

    #[inline]
    pub(super) fn rows(&self, (option, level): Cell) -> &[u64] {
        &self.bits[(self.first[option] + usize::from(level)) * self.words..][..self.words]
    }

    pub(super) fn toggle(&mut self, (option, level): Cell, row: usize) {
        self.bits[(self.first[option] + usize::from(level)) * self.words + row / 64] ^= 1 << (row % 64);
    }

    pub(super) fn holds(&self, tuple: &Tuple) -> bool {
        (0..self.words).any(|word| tuple.cells().fold(!0, |rows, cell| rows & self.rows(cell)[word]) != 0)
    }
}
