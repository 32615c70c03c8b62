//! An array that is being changed: what it lacks, and what each cell alone is needed for.

use rustc_hash::FxHashMap;

use super::group::{Group, MOST_STRENGTH};
use super::table::{Table, Tuple, members};
use crate::lab::model::rules::{Cell, Level};

pub(super) struct Tally<'a> {
    sizes: &'a [usize],
    groups: &'a [Group],
    pub(super) rows: Vec<Vec<Level>>,
    pub(super) table: Table,
    /// For each cell, the weight of the combinations that would be lost with it.
    pub(super) loss: Vec<Vec<i64>>,
    /// Each with its weight.
    pub(super) uncovered: Vec<(Tuple, i64)>,
    position: FxHashMap<u128, usize>,
    /// Of covered combinations, where it is above 1.
    weights: FxHashMap<u128, i64>,
    /// Roughly in nanoseconds.
    pub(super) work: u64,
    /// Combinations of one row that at most one other row holds, and that row.
    rare: Vec<(Tuple, Option<usize>)>,
    sets: Vec<u64>,
    masks: Vec<u64>,
    cells: Vec<Cell>,
}

/// Goes through the combinations of one row's cells. `WORDS` is 0 where it is known only at run time.
struct Walk<'w, const WORDS: usize> {
    words: usize,
    cells: &'w [Cell],
    /// Each cell's rows.
    sets: &'w [u64],
    rare: &'w mut Vec<(Tuple, Option<usize>)>,
    chosen: [usize; MOST_STRENGTH],
    depth: usize,
    base: Tuple,
    visited: usize,
}

impl<const WORDS: usize> Walk<'_, WORDS> {
    /// Chooses `left` more cells from `from` on. `masks` begins with the other rows that hold those chosen so far.
    fn choose(&mut self, left: usize, from: usize, masks: &mut [u64]) {
        let words = if WORDS > 0 { WORDS } else { self.words };
        let (mask, deeper) = masks.split_at_mut(words);
        if left == 0 {
            return self.note(0, mask.iter().copied());
        }
        let sets = self.sets[from * words..].chunks_exact(words);
        self.visited += sets.len() + 4;
        if left == 1 {
            for (offset, set) in sets.enumerate() {
                // Two rows in the folded words are two rows indeed, which is by far the most common case.
                let folded = (0..words).fold(0, |any, word| any | set[word] & mask[word]);
                if folded & folded.wrapping_sub(1) == 0 {
                    self.chosen[self.depth - 1] = from + offset;
                    self.note(self.depth, set.iter().zip(&*mask).map(|(a, b)| a & b));
                }
            }
            return;
        }
        for (offset, set) in sets.enumerate() {
            (0..words).for_each(|word| deeper[word] = set[word] & mask[word]);
            self.chosen[self.depth - left] = from + offset;
            self.choose(left - 1, from + offset + 1, deeper);
        }
    }

    #[inline(never)]
    fn note(&mut self, depth: usize, rows: impl Iterator<Item = u64>) {
        let mut others = rows.enumerate().flat_map(|(word, bits)| members(word, bits));
        if let (other, None) = (others.next(), others.next()) {
            self.rare
                .push((self.chosen[..depth].iter().fold(self.base, |tuple, &at| tuple.with(self.cells[at])), other));
        }
    }
}

impl<'a> Tally<'a> {
    /// `rows` must cover everything.
    pub(super) fn new(sizes: &'a [usize], groups: &'a [Group], rows: Vec<Vec<Level>>) -> Tally<'a> {
        let mut tally = Tally {
            sizes,
            groups,
            table: Table::of(sizes, &rows, rows.len()),
            loss: vec![vec![0; sizes.len()]; rows.len()],
            rows,
            uncovered: Vec::new(),
            position: FxHashMap::default(),
            weights: FxHashMap::default(),
            work: 0,
            rare: Vec::new(),
            sets: Vec::new(),
            masks: Vec::new(),
            cells: Vec::new(),
        };
        for row in 0..tally.rows.len() {
            tally.find_rare(row, None);
            let cells = tally.rare.iter().filter(|rare| rare.1.is_none()).flat_map(|rare| rare.0.cells());
            cells.for_each(|(option, _)| tally.loss[row][option] += 1);
        }
        tally
    }

    /// Among a row's combinations, or those of them with `option`.
    fn find_rare(&mut self, row: usize, option: Option<usize>) {
        self.rare.clear();
        let (words, cell) = (self.table.words, |option: usize| (option, self.rows[row][option]));
        for group in self.groups.iter().filter(|group| option.is_none_or(|option| group.options.contains(&option))) {
            self.cells.clear();
            self.cells.extend(group.options.iter().copied().filter(|&other| Some(other) != option).map(cell));
            self.sets.clear();
            self.cells.iter().for_each(|&cell| self.sets.extend_from_slice(self.table.rows(cell)));
            self.masks.clear();
            self.masks.resize(words * (group.strength + 1), !0);
            option.iter().for_each(|&option| self.masks[..words].copy_from_slice(self.table.rows(cell(option))));
            self.masks[row / 64] &= !(1 << (row % 64));
            let base = option.map_or(Tuple::default(), |option| Tuple::default().with(cell(option)));
            let depth = group.strength - usize::from(option.is_some());
            macro_rules! walk {
                ($words:literal) => {{
                    let (cells, sets, rare, chosen) = (&self.cells, &self.sets, &mut self.rare, Default::default());
                    let mut walk = Walk::<$words> { words, cells, sets, rare, chosen, depth, base, visited: 0 };
                    walk.choose(depth, 0, &mut self.masks);
                    walk.visited
                }};
            }
            let visited = match words {
                1 => walk!(1),
                2 => walk!(2),
                3 => walk!(3),
                4 => walk!(4),
                _ => walk!(0),
            };
            self.work += ((visited + 8 * self.cells.len()) * (words + 2) / 2 + 50 * self.rare.len()) as u64;
        }
    }

    /// Counts a row's combinations in, with `sign` 1, or out.
    fn count(&mut self, row: usize, option: Option<usize>, sign: i64) {
        self.find_rare(row, option);
        for &(tuple, other) in &self.rare {
            let mut weight = self.weights.get(&tuple.key).copied().unwrap_or(1);
            if other.is_none() && sign < 0 {
                self.position.entry(tuple.key).or_insert_with(|| {
                    self.uncovered.push((tuple, weight));
                    self.uncovered.len() - 1
                });
            } else if let Some(at) = other.is_none().then(|| self.position.remove(&tuple.key)).flatten() {
                weight = self.uncovered.swap_remove(at).1;
                self.position.extend(self.uncovered.get(at).map(|moved| (moved.0.key, at)));
                self.weights.extend((weight > 1).then_some((tuple.key, weight)));
            }
            let (holder, change) = other.map_or((row, sign * weight), |other| (other, -sign * weight));
            tuple.cells().for_each(|(option, _)| self.loss[holder][option] += change);
        }
    }

    /// The row must be valid afterwards.
    pub(super) fn set(&mut self, row: usize, (option, level): Cell) {
        self.count(row, Some(option), -1);
        self.table.toggle((option, std::mem::replace(&mut self.rows[row][option], level)), row);
        self.table.toggle((option, level), row);
        self.count(row, Some(option), 1);
    }

    /// Cell by cell, so the rows in between may be invalid. What only they held is not missed.
    pub(super) fn replace(&mut self, row: usize, new: &[Level]) {
        let (old, missed) = (self.rows[row].clone(), self.position.clone());
        new.iter()
            .copied()
            .enumerate()
            .filter(|&(option, level)| old[option] != level)
            .for_each(|cell| self.set(row, cell));
        self.uncovered.retain(|(tuple, _)| missed.contains_key(&tuple.key) || tuple.is_in(&old));
        self.position = self.uncovered.iter().map(|missed| missed.0.key).zip(0..).collect();
        self.work += 30 * self.uncovered.len() as u64;
    }

    /// The last row takes its place.
    pub(super) fn remove(&mut self, row: usize) {
        self.count(row, None, -1);
        let last = self.rows.len() - 1;
        self.toggle(row);
        (row < last).then(|| self.toggle(last));
        self.rows.swap_remove(row);
        self.loss.swap_remove(row);
        (row < last).then(|| self.toggle(row));
        if self.table.words > last.div_ceil(64) {
            self.table = Table::of(self.sizes, &self.rows, last);
        }
    }

    pub(super) fn add(&mut self, new: Vec<Level>) {
        self.rows.push(new);
        self.loss.push(vec![0; self.sizes.len()]);
        self.table = Table::of(self.sizes, &self.rows, self.rows.len());
        self.count(self.rows.len() - 1, None, 1);
    }

    fn toggle(&mut self, row: usize) {
        self.rows[row].iter().copied().enumerate().for_each(|cell| self.table.toggle(cell, row));
    }
}
