//! The paper's three models: least squares against each option's first setting.

use itertools::Itertools;
use statrs::function::beta::beta_reg;

use super::squares::{Column, Squares};
use super::terms::{DesignMatrix, Term};
use crate::lab::model::kind::ModelKind;

/// Deviance falls with any option, so one has to lower it by more than chance would this often.
const ENTRY: f64 = 0.05;
const SIGNIFICANCE: f64 = 0.001;
const MOST_TERMS: usize = 600;

/// The chance that `added` terms explain so much of the deviance by luck, with `freedom` rows to spare.
fn f_test(before: f64, after: f64, added: usize, freedom: usize) -> Option<f64> {
    let left = Some(after / before).filter(|left| left.is_finite() && added > 0 && freedom > 0)?;
    Some(beta_reg(freedom as f64 / 2.0, added as f64 / 2.0, left.clamp(0.0, 1.0)))
}

/// Each term, with its coefficient and p-value.
pub(super) fn fit(design: &DesignMatrix, values: &[f64], kind: ModelKind) -> Vec<(Term, f64, Option<f64>)> {
    let column = |term: Term| Column { rows: design.rows_of(&term), term, penalty: 0.0 };
    // Without the mean, rounding would drown a small deviance.
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let values = &values.iter().map(|value| value - mean).collect_vec();
    let mut squares = Squares::new(values, [column(Vec::new())]);
    let noise = 1e-13 * squares.deviance;
    if kind == ModelKind::Additive {
        (0..design.conditions.len().min(MOST_TERMS)).for_each(|condition| squares.add(column(vec![condition])));
    } else {
        let mut left = (0..design.conditions.len())
            .into_group_map_by(|&at| design.conditions[at].option)
            .into_values()
            .sorted()
            .collect_vec();
        let mut chosen: Vec<usize> = Vec::new();
        loop {
            let with = |option: &Vec<usize>| {
                let count = squares.columns.len() + option.len() * (1 + chosen.len());
                let pairs = option.iter().cartesian_product(&chosen).map(|(&a, &b)| vec![a.min(b), a.max(b)]);
                let mut more = Some(squares.clone()).filter(|_| count <= MOST_TERMS)?;
                option.iter().map(|&main| vec![main]).chain(pairs).for_each(|term| more.add(column(term)));
                (more.columns.len() < values.len()).then_some(more)
            };
            let tried = left.iter().enumerate().filter_map(|(at, option)| Some((at, with(option)?)));
            let Some((at, best)) = tried.min_by(|a, b| a.1.deviance.total_cmp(&b.1.deviance)) else { break };
            let (added, freedom) = (best.columns.len() - squares.columns.len(), values.len() - best.columns.len());
            if f_test(squares.deviance + noise, best.deviance + noise, added, freedom)
                .is_none_or(|chance| chance >= ENTRY)
            {
                break;
            }
            chosen.extend(left.remove(at));
            squares = best;
        }
    }
    let p_value = |squares: &Squares, at: usize| {
        let shift = if at == 0 { mean } else { 0.0 };
        let worth = (squares.coefficients[at] + shift).powi(2) / squares.inverse[(at, at)];
        f_test(
            squares.deviance + noise + worth,
            squares.deviance + noise,
            1,
            values.len().saturating_sub(squares.columns.len()),
        )
    };
    if kind == ModelKind::Significant {
        let kept =
            (0..squares.columns.len()).filter(|&at| at == 0 || p_value(&squares, at).is_some_and(|p| p < SIGNIFICANCE));
        squares = Squares::new(values, kept.map(|at| squares.columns[at].clone()).collect_vec());
    }
    let terms = squares.terms().into_iter().enumerate();
    terms.map(|(at, (term, value))| (term, if at == 0 { value + mean } else { value }, p_value(&squares, at))).collect()
}
