//! The mean of many small formulas, each weighted by how well it explains the costs (Bayesian model averaging).
//! A Markov chain adds, drops and changes terms, as Bayesian MARS does.

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::squares::{Column, Squares};
use super::terms::{DesignMatrix, Term};

const MOST_CONDITIONS: usize = 3;
const MOST_TERMS: usize = 150;
/// The range of a coefficient's prior variance over the noise's, as natural logarithms.
const SCALES: (f64, f64) = (-2.0, 10.0);
/// The share of new terms that are main effects for sure.
const MAIN_EFFECTS: f64 = 0.4;
/// The number of terms that is expected beforehand, for each option.
const TERMS_FOR_AN_OPTION: f64 = 0.25;

struct Chain<'a> {
    design: &'a DesignMatrix<'a>,
    /// Each option's conditions.
    by_option: Vec<Vec<usize>>,
    squares: Squares<'a>,
    rng: Rng,
    freedom: f64,
    /// Keeps an exact fit from looking infinitely good.
    floor: f64,
}

/// `work` is roughly in nanoseconds.
pub(super) fn average(design: &DesignMatrix, values: &[f64], work: f64, seed: u64) -> Vec<(Term, f64)> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let centred = values.iter().map(|value| value - mean).collect_vec();
    let squares = Squares::new(&centred, [Column { term: Vec::new(), rows: design.rows_of(&[]), penalty: 0.0 }]);
    let options = (0..design.conditions.len()).chunk_by(|&condition| design.conditions[condition].option);
    let mut chain = Chain {
        design,
        by_option: options.into_iter().map(|(_, conditions)| conditions.collect()).collect(),
        rng: Rng::with_seed(seed),
        freedom: (values.len() - 1) as f64,
        floor: squares.deviance / values.len() as f64 * 1e-2 + 1e-200,
        squares,
    };
    let (mut sums, mut samples, mut spent): (FxHashMap<Term, f64>, _, _) = (FxHashMap::default(), 0.0, 0.0);
    while (spent < work || samples == 0.0) && !chain.by_option.is_empty() {
        for _ in 0..20 {
            (0..25).for_each(|_| chain.step());
            let count = chain.squares.columns.len() as f64;
            spent += 25.0 * (300.0 + values.len() as f64 * (0.3 + count / 50.0) + count * count * 0.6);
            if spent > 0.3 * work {
                chain.squares.terms().into_iter().for_each(|(term, value)| *sums.entry(term).or_default() += value);
                samples += 1.0;
            }
        }
        // Rounding errors would add up.
        chain.squares = Squares::new(&centred, chain.squares.columns.clone());
    }
    sums.values_mut().for_each(|sum| *sum /= samples);
    *sums.entry(Vec::new()).or_default() += mean;
    sums.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).collect()
}

impl Chain<'_> {
    /// The logarithm of how much likelier the costs are with a column than without, where the deviance is `without`.
    fn evidence(&self, (novelty, pull): (f64, f64), penalty: f64, without: f64) -> f64 {
        let with = (without - pull * pull / (novelty + penalty)).max(0.0);
        0.5 * (self.freedom * ((without + self.floor) / (with + self.floor)).ln() - (novelty / penalty).ln_1p())
    }

    fn step(&mut self) {
        let count = self.squares.columns.len();
        let (threshold, at) = (self.rng.f64().ln(), self.rng.usize(..count));
        let penalty = (-SCALES.0 - self.rng.f64() * (SCALES.1 - SCALES.0)).exp();
        let odds = |terms: usize| (TERMS_FOR_AN_OPTION * self.by_option.len() as f64 / terms as f64).ln_1p();
        let (birth_odds, death_odds) = (odds(count), odds(count.max(2) - 1));
        let kind = self.rng.u32(..3);
        if kind == 0 {
            let Some(column) = self.newcomer(penalty).filter(|_| count < MOST_TERMS) else { return };
            let trial = self.squares.trial(&column.rows);
            if self.evidence((trial.novelty, trial.pull), penalty, self.squares.deviance) + birth_odds > threshold {
                self.squares.add(column);
            }
        } else if at > 0 {
            let (without, scale) =
                (self.squares.deviance + self.squares.worth(at), 1.0 / self.squares.inverse[(at, at)]);
            let own = self.squares.columns[at].penalty;
            let lost = self.evidence(((scale - own).max(0.0), self.squares.coefficients[at] * scale), own, without);
            if kind == 1 {
                (-lost - death_odds > threshold).then(|| self.squares.remove(at));
            } else if let Some(column) = self.neighbour(at, penalty) {
                let trial = self.squares.in_place_of(&self.squares.trial(&column.rows), at);
                if self.evidence(trial, column.penalty, without) - lost > threshold {
                    self.squares.remove(at);
                    self.squares.add(column);
                }
            }
        }
    }

    /// A main effect, or a condition on top of a term that is there already.
    fn newcomer(&mut self, penalty: f64) -> Option<Column> {
        let mut term = self.squares.columns[self.rng.usize(..self.squares.columns.len())].term.clone();
        if self.rng.f64() < MAIN_EFFECTS {
            term.clear();
        }
        if term.len() == MOST_CONDITIONS || term.len() > 1 && self.rng.bool() {
            term.remove(self.rng.usize(..term.len()));
        }
        term.push(self.any_condition());
        self.column(term, penalty)
    }

    /// The same term with another prior, or with one condition changed, added or dropped.
    fn neighbour(&mut self, at: usize, penalty: f64) -> Option<Column> {
        let Column { mut term, penalty: own, .. } = self.squares.columns[at].clone();
        let changed = self.rng.usize(..term.len());
        match self.rng.u32(..12) {
            0..3 => return self.column(term, penalty),
            3..6 => {
                let same = self.by_option.iter().find(|conditions| conditions.contains(&term[changed]))?;
                term[changed] = same[self.rng.usize(..same.len())];
            }
            6..8 => term[changed] = self.any_condition(),
            8 => term.push(self.any_condition()),
            _ => drop(term.remove(changed)),
        }
        self.column(term, own)
    }

    fn any_condition(&mut self) -> usize {
        let conditions = &self.by_option[self.rng.usize(..self.by_option.len())];
        conditions[self.rng.usize(..conditions.len())]
    }

    fn column(&self, mut term: Term, penalty: f64) -> Option<Column> {
        term.sort_unstable();
        let is_sound = term
            .windows(2)
            .all(|pair| self.design.conditions[pair[0]].option != self.design.conditions[pair[1]].option);
        (is_sound && (1..=MOST_CONDITIONS).contains(&term.len())).then_some(())?;
        let rows = self.design.rows_of(&term);
        (!rows.is_clear()).then_some(Column { term, rows, penalty })
    }
}
