//! Least squares on terms that come and go, each with a normal prior on its coefficient.

use fixedbitset::FixedBitSet;
use nalgebra::{DMatrix, DVector};

use super::terms::Term;

#[derive(Clone)]
pub(super) struct Column {
    pub(super) term: Term,
    pub(super) rows: FixedBitSet,
    /// The noise's variance over the prior's. Zero for plain least squares.
    pub(super) penalty: f64,
}

#[derive(Clone)]
pub(super) struct Squares<'a> {
    values: &'a [f64],
    pub(super) columns: Vec<Column>,
    /// Of the columns' products, with their penalties on the diagonal.
    pub(super) inverse: DMatrix<f64>,
    pub(super) coefficients: DVector<f64>,
    /// The squared residuals, and the penalties.
    pub(super) deviance: f64,
}

/// What a further column would bring.
pub(super) struct Trial {
    /// The coefficients that best imitate it.
    imitation: DVector<f64>,
    /// Its square beyond that imitation, without its penalty.
    pub(super) novelty: f64,
    /// Its product with the residuals.
    pub(super) pull: f64,
}

impl<'a> Squares<'a> {
    pub(super) fn new(values: &'a [f64], columns: impl IntoIterator<Item = Column>) -> Squares<'a> {
        let (inverse, coefficients) = (DMatrix::zeros(0, 0), DVector::zeros(0));
        let deviance = values.iter().map(|value| value * value).sum();
        let mut squares = Squares { values, columns: Vec::new(), inverse, coefficients, deviance };
        columns.into_iter().for_each(|column| squares.add(column));
        squares
    }

    pub(super) fn trial(&self, rows: &FixedBitSet) -> Trial {
        let products = DVector::from_iterator(
            self.columns.len(),
            self.columns.iter().map(|column| column.rows.intersection_count(rows) as f64),
        );
        let imitation = &self.inverse * &products;
        let pull = rows.ones().map(|row| self.values[row]).sum::<f64>() - products.dot(&self.coefficients);
        Trial { novelty: (rows.count_ones(..) as f64 - products.dot(&imitation)).max(0.0), pull, imitation }
    }

    /// The novelty and the pull of a trial if the column at `at` were gone.
    pub(super) fn in_place_of(&self, trial: &Trial, at: usize) -> (f64, f64) {
        let share = trial.imitation[at] / self.inverse[(at, at)];
        (trial.novelty + share * trial.imitation[at], trial.pull + share * self.coefficients[at])
    }

    /// What the deviance would rise by without that column.
    pub(super) fn worth(&self, at: usize) -> f64 {
        self.coefficients[at].powi(2) / self.inverse[(at, at)]
    }

    /// Leaves out a column that the others add up to.
    pub(super) fn add(&mut self, column: Column) {
        let (Trial { imitation, novelty, pull }, count) = (self.trial(&column.rows), self.columns.len());
        let scale = novelty + column.penalty;
        if column.penalty == 0.0 && scale < 1e-6 {
            return;
        }
        let direction = imitation.push(-1.0);
        self.inverse.resize_mut(count + 1, count + 1, 0.0);
        self.inverse.ger(1.0 / scale, &direction, &direction, 1.0);
        self.coefficients = self.coefficients.push(0.0) - direction * (pull / scale);
        self.deviance = (self.deviance - pull * pull / scale).max(0.0);
        self.columns.push(column);
    }

    pub(super) fn remove(&mut self, at: usize) {
        self.deviance += self.worth(at);
        let direction = self.inverse.column(at).into_owned();
        self.coefficients.axpy(-self.coefficients[at] / direction[at], &direction, 1.0);
        self.inverse.ger(-1.0 / direction[at], &direction, &direction, 1.0);
        self.inverse = std::mem::replace(&mut self.inverse, DMatrix::zeros(0, 0)).remove_row(at).remove_column(at);
        self.coefficients = self.coefficients.clone().remove_row(at);
        self.columns.remove(at);
    }

    pub(super) fn terms(&self) -> Vec<(Term, f64)> {
        self.columns.iter().map(|column| column.term.clone()).zip(self.coefficients.iter().copied()).collect()
    }
}
