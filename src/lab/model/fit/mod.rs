//! Fitting cost models to measured configurations, and judging them on rows that they have not seen.

mod average;
mod data;
mod paper;
mod shorten;
mod squares;
mod terms;

use std::path::Path;

use data::Data;
use itertools::Itertools;
use rayon::prelude::*;
use terms::{Condition, DesignMatrix};

use super::formula::{self, CostModel, FORMAT, Formula, Link, Quality};
use super::kind::ModelKind;
use crate::base::input::{InputError, Source};

const FOLDS: usize = 5;
const CHAINS: u64 = 4;
/// Of the chain for each fold, and of each for all rows.
const WORK: [f64; 2] = [8e7, 3e8];

/// What to fit.
#[derive(Debug, Clone, Default)]
pub struct Fitting {
    /// The kind of each formula.
    pub kind: ModelKind,
    /// The columns that are costs. By default, the last.
    pub costs: Vec<String>,
}

/// Fits one formula for each cost in a table whose other columns are options.
pub fn fit(table: impl AsRef<Path>, fitting: &Fitting) -> Result<CostModel, InputError> {
    let data = data::read(&Source::read(table.as_ref())?, &fitting.costs)?;
    let fitter = |kind: ModelKind| {
        let conditions =
            if kind == ModelKind::Auto { terms::splits(&data.ranges) } else { terms::contrasts(&data.ranges) };
        Fitter { data: &data, conditions, kind, folds: folds(&data) }
    };
    let formula = |(name, costs): &(String, Vec<f64>)| {
        let found = fitter(fitting.kind).formula(name, costs);
        // Averaging doubts an exact fit to few rows, which plain least squares shows at once.
        let plain = (fitting.kind == ModelKind::Auto && data.options.len() < 100)
            .then(|| fitter(ModelKind::Additive).formula(name, costs));
        let error = |formula: &Formula| formula.quality.map_or(0.0, |quality| quality.relative_error);
        plain.filter(|plain| error(plain) < (0.5 * error(&found)).max(1e-3)).unwrap_or(found)
    };
    let formulas = data.costs.par_iter().map(formula).collect();
    Ok(CostModel { format: FORMAT, formulas, options: data.options, remarks: data.remarks })
}

/// Each row's fold. Repeats of a configuration share one, unless every configuration is measured and none will be new.
fn folds(data: &Data) -> Vec<usize> {
    let mut groups = (0..data.rows.len())
        .into_group_map_by(|&row| &data.rows[row])
        .into_iter()
        .sorted()
        .map(|group| group.1)
        .collect_vec();
    fastrand::Rng::with_seed(0).shuffle(&mut groups);
    if groups.iter().all(|rows| rows.len() > 1)
        && data.ranges.iter().map(|range| range.size as f64).product::<f64>() == groups.len() as f64
    {
        groups = groups.into_iter().flatten().map(|row| vec![row]).collect();
    }
    let dealt = groups
        .into_iter()
        .zip((0..FOLDS).cycle())
        .flat_map(|(rows, fold)| rows.into_iter().map(move |row| (row, fold)));
    dealt.sorted().map(|row| row.1).collect()
}

struct Fitter<'a> {
    data: &'a Data,
    conditions: Vec<Condition>,
    kind: ModelKind,
    /// Of each row.
    folds: Vec<usize>,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}

impl Fitter<'_> {
    fn design(&self, rows: &[usize]) -> DesignMatrix<'_> {
        DesignMatrix::new(&self.conditions, &rows.iter().map(|&row| &self.data.rows[row][..]).collect_vec())
    }

    /// Each step takes longer on many rows.
    fn work(&self, base: f64) -> f64 {
        base * (self.folds.len() as f64 / 2000.0).max(1.0)
    }

    /// Each row's sum, from the rows of the other folds.
    fn held_out(&self, values: &[f64]) -> Vec<f64> {
        let fold = |fold: usize| {
            let (tested, known): (Vec<usize>, Vec<usize>) = (0..values.len()).partition(|&row| self.folds[row] == fold);
            let (design, values) = (self.design(&known), known.iter().map(|&row| values[row]).collect_vec());
            let terms = match self.kind {
                ModelKind::Auto => average::average(&design, &values, self.work(WORK[0]), fold as u64),
                kind => paper::fit(&design, &values, kind).into_iter().map(|(term, value, _)| (term, value)).collect(),
            };
            let sums = self.design(&tested).evaluate(&terms);
            tested.into_iter().zip(sums).collect_vec()
        };
        let sums: Vec<_> = (0..FOLDS).into_par_iter().flat_map_iter(fold).collect();
        sums.into_iter().sorted_by_key(|sum| sum.0).map(|sum| sum.1).collect()
    }

    fn formula(&self, name: &str, costs: &[f64]) -> Formula {
        let may_multiply = self.kind == ModelKind::Auto && costs.iter().all(|&cost| cost > 0.0);
        let judged = [Link::Identity, Link::Log][..1 + usize::from(may_multiply)].par_iter().map(|&link| {
            let values = costs.iter().map(|&cost| if link == Link::Log { cost.ln() } else { cost }).collect_vec();
            let sums = self.held_out(&values);
            let error = mean(sums.iter().zip(&values).map(|(sum, value)| (sum - value).powi(2))).sqrt();
            (link, values, error, quality(costs, &sums.iter().map(|&sum| link.cost(sum)).collect_vec()))
        });
        // Few rows cannot tell the links apart, and a wrong logarithm does far less harm than a missing one.
        let doubt = |link: Link| if link == Link::Log { 0.0 } else { 4.0 / costs.len() as f64 - 0.05 };
        let score = |link: Link, quality: &Quality| quality.relative_error * (1.0 + doubt(link));
        let best = judged.min_by(|a, b| score(a.0, &a.3).total_cmp(&score(b.0, &b.3)));
        let (link, values, error, quality) = best.expect("there is a link");
        let design = self.design(&(0..costs.len()).collect_vec());
        let terms = if self.kind == ModelKind::Auto {
            let chain = |seed: u64| average::average(&design, &values, self.work(WORK[1]), seed);
            let all: Vec<_> = (0..CHAINS).into_par_iter().flat_map_iter(chain).collect();
            let mut long = std::collections::BTreeMap::new();
            all.into_iter().for_each(|(term, value)| *long.entry(term).or_default() += value / CHAINS as f64);
            let rows = self.data.rows.iter().map(Vec::as_slice).collect_vec();
            let short = shorten::shorten(&self.conditions, &rows, &long.into_iter().collect_vec(), error);
            short.into_iter().map(|(term, value)| (term, value, None)).collect()
        } else {
            paper::fit(&design, &values, self.kind)
        };
        let condition = |at: usize| {
            let (Condition { option, levels }, options) = (&self.conditions[at], &self.data.options);
            let settings = levels.iter().map(|&level| options[*option].settings[usize::from(level)].clone()).collect();
            formula::Condition { option: options[*option].name.clone(), settings }
        };
        let term = |(term, coefficient, p_value): (terms::Term, _, _)| formula::Term {
            when: term.into_iter().map(condition).collect(),
            coefficient,
            p_value,
        };
        Formula {
            cost: name.to_owned(),
            kind: self.kind,
            link,
            terms: terms.into_iter().map(term).collect(),
            quality: Some(quality),
        }
    }
}

fn quality(costs: &[f64], predicted: &[f64]) -> Quality {
    let (middle, pairs) = (mean(costs.iter().copied()), costs.iter().zip(predicted));
    let squared = mean(pairs.clone().map(|(cost, predicted)| (cost - predicted).powi(2)));
    let variance = mean(costs.iter().map(|cost| (cost - middle).powi(2)));
    let relative =
        pairs.filter(|pair| *pair.0 > 0.0).map(|(cost, predicted)| (cost - predicted).abs() / cost).collect_vec();
    Quality {
        rows: costs.len(),
        r_squared: (1.0 - squared / variance.max(1e-18 * middle * middle).max(1e-300)).max(-1e6),
        cv_rmse: (squared.sqrt() / middle.max(1e-300)).min(1e6),
        relative_error: mean(relative.into_iter()).min(1e6),
    }
}
