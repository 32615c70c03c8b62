//! Terms of a formula, and the rows in which each applies.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use crate::lab::model::rules::Level;

/// An option has one of these settings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Condition {
    pub(crate) option: usize,
    /// Ascending.
    pub(crate) levels: Vec<Level>,
}

/// Conditions on different options, ascending, as positions in a list of conditions. None for the intercept.
pub(super) type Term = Vec<usize>;

/// The settings of one option.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Range {
    pub(crate) size: usize,
    /// Its settings are numbers, in ascending order.
    pub(crate) is_numeric: bool,
}

/// Each setting but the first.
pub(super) fn contrasts(ranges: &[Range]) -> Vec<Condition> {
    let of = |(option, range): (usize, &Range)| {
        (1..range.size as Level).map(move |level| Condition { option, levels: vec![level] })
    };
    ranges.iter().enumerate().flat_map(of).collect()
}

/// Each setting, all but each one, and for numbers all below and all from each one.
pub(super) fn splits(ranges: &[Range]) -> Vec<Condition> {
    let of = |(option, range): (usize, &Range)| {
        let (all, is_numeric) = (0..range.size as Level, range.is_numeric);
        let sets = all.clone().filter(|_| range.size > 1).flat_map(|level| {
            let others = all.clone().filter(|&other| other != level).collect_vec();
            let halves =
                if is_numeric { [(0..level).collect(), (level..all.end).collect()] } else { [others, Vec::new()] };
            halves.into_iter().chain([vec![level]])
        });
        let sets = sets.filter(|levels: &Vec<Level>| (1..range.size).contains(&levels.len()));
        sets.unique().map(|levels| Condition { option, levels }).collect_vec()
    };
    ranges.iter().enumerate().flat_map(of).collect()
}

/// For each condition, the set of rows that meet it.
pub(super) struct DesignMatrix<'a> {
    pub(super) conditions: &'a [Condition],
    sets: Vec<FixedBitSet>,
    row_count: usize,
}

impl<'a> DesignMatrix<'a> {
    pub(super) fn new(conditions: &'a [Condition], rows: &[&[Level]]) -> DesignMatrix<'a> {
        let meeting = |condition: &Condition| {
            let mut set = FixedBitSet::with_capacity(rows.len());
            set.extend(rows.iter().positions(|row| condition.levels.binary_search(&row[condition.option]).is_ok()));
            set
        };
        DesignMatrix { conditions, sets: conditions.iter().map(meeting).collect(), row_count: rows.len() }
    }

    pub(super) fn rows_of(&self, term: &[usize]) -> FixedBitSet {
        let Some((&first, others)) = term.split_first() else { return (0..self.row_count).collect() };
        let mut rows = self.sets[first].clone();
        others.iter().for_each(|&condition| rows.intersect_with(&self.sets[condition]));
        rows
    }

    /// The sum of the terms in each row.
    pub(super) fn evaluate(&self, terms: &[(Term, f64)]) -> Vec<f64> {
        let mut sums = vec![0.0; self.row_count];
        for (term, coefficient) in terms {
            self.rows_of(term).ones().for_each(|row| sums[row] += coefficient);
        }
        sums
    }
}
