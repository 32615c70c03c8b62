//! A short formula that predicts nearly what a long one does.

use itertools::Itertools;

use super::squares::{Column, Squares};
use super::terms::{Condition, DesignMatrix, Term};
use crate::lab::model::rules::Level;

const IMAGINED_ROWS: usize = 2000;
const MOST_CANDIDATES: usize = 500;
const MOST_TERMS: usize = 150;
/// A term stays if it moves predictions by this share of their error.
const WORTH_READING: f64 = 0.04;

/// `error` is the root of the long formula's mean squared error.
pub(super) fn shorten(
    conditions: &[Condition],
    measured: &[&[Level]],
    long: &[(Term, f64)],
    error: f64,
) -> Vec<(Term, f64)> {
    let mut rng = fastrand::Rng::with_seed(0);
    let imagined = (0..IMAGINED_ROWS)
        .map(|_| (0..measured[0].len()).map(|at| measured[rng.usize(..measured.len())][at]).collect_vec());
    let imagined = imagined.collect_vec();
    let rows = measured
        .iter()
        .copied()
        .step_by(measured.len().div_ceil(IMAGINED_ROWS))
        .chain(imagined.iter().map(Vec::as_slice))
        .collect_vec();
    let design = DesignMatrix::new(conditions, &rows);
    let (values, count) = (design.evaluate(long), rows.len() as f64);
    let column = |term: &Term| Column { rows: design.rows_of(term), term: term.clone(), penalty: 0.0 };
    let effect =
        |(term, coefficient): &&(Term, f64)| coefficient.abs() * (design.rows_of(term).count_ones(..) as f64).sqrt();
    let largest =
        long.iter().map(|term| (effect(&term), &term.0)).k_largest_by(MOST_CANDIDATES, |a, b| a.0.total_cmp(&b.0));
    let terms = largest.flat_map(|(_, term)| term.iter().map(|&main| vec![main]).chain([term.clone()]));
    let candidates = terms.unique().map(|term| column(&term)).collect_vec();

    let mut squares = Squares::new(&values, [column(&Vec::new())]);
    let least = (count * (WORTH_READING * error).powi(2))
        .max(1e-7 * squares.deviance)
        .max(1e-12 * values.iter().map(|value| value * value).sum::<f64>());
    let gain = |squares: &Squares, column: &Column| {
        let trial = squares.trial(&column.rows);
        // Of two that do as well, the one with fewer conditions reads better.
        if trial.novelty > 1e-5 {
            trial.pull.powi(2) / trial.novelty * (1.0 - 1e-3 * column.term.len() as f64)
        } else {
            0.0
        }
    };
    while squares.columns.len() < MOST_TERMS {
        let gains = candidates.iter().map(|column| (gain(&squares, column), column));
        let best = gains.k_largest_by(1 + squares.columns.len(), |a, b| a.0.total_cmp(&b.0)).collect_vec();
        let Some(bar) = best.first().filter(|best| best.0 > least).map(|best| least.max(best.0 / 2.0)) else { break };
        for (_, column) in best {
            (gain(&squares, column) >= bar).then(|| squares.add(column.clone()));
        }
    }
    let weakest =
        |squares: &Squares| (1..squares.columns.len()).min_by(|&a, &b| squares.worth(a).total_cmp(&squares.worth(b)));
    while let Some(at) = weakest(&squares).filter(|&at| squares.worth(at) < least) {
        squares.remove(at);
    }
    squares.terms()
}
