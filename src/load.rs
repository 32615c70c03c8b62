//! Loading problem and sharing files. This is the one place where the core meets `lab`: a `[matrix]` becomes jobs here.

use std::path::Path;

use crate::base::input::{InputError, Source, suggest};
use crate::base::units::Millis;
use crate::lab::model::{CostModel, Formula, Sampling, Space};
use crate::problem::{Matrix, MatrixRequest, MatrixRow, MatrixRows, Overrides, Problem, Sharing};

impl Problem {
    /// Reads a problem file, and the catalogs that it names.
    pub fn load(path: impl AsRef<Path>) -> Result<Problem, InputError> {
        Problem::load_with(path, &Overrides::default())
    }

    /// Reads a problem file, with other catalogs or prices than it names.
    pub fn load_with(path: impl AsRef<Path>, overrides: &Overrides) -> Result<Problem, InputError> {
        let path = path.as_ref();
        Problem::read(&Source::read(path)?, path.parent().unwrap_or(Path::new("")), overrides, expand_matrix)
    }

    /// Reads a problem from TOML text. Paths in it start at the working directory.
    pub fn from_toml(text: &str) -> Result<Problem, InputError> {
        Problem::read(&Source::new("problem", text), Path::new(""), &Overrides::default(), expand_matrix)
    }
}

impl Sharing {
    /// Reads a sharing file, its suites' problem files, and its catalogs.
    pub fn load(path: impl AsRef<Path>) -> Result<Sharing, InputError> {
        Sharing::load_with(path, &Overrides::default())
    }

    /// As [`Sharing::load`], with other catalogs or prices than the file names.
    pub fn load_with(path: impl AsRef<Path>, overrides: &Overrides) -> Result<Sharing, InputError> {
        Sharing::read(path.as_ref(), overrides, expand_matrix)
    }
}

/// Samples the covering array that is predicted to take least time.
fn expand_matrix(request: &MatrixRequest) -> Result<MatrixRows, InputError> {
    let (space, mut model) = (Space::load(&request.space)?, CostModel::load(&request.model)?);
    let known = suggest(request.cost.unwrap_or_default(), model.formulas.iter().map(|formula| &*formula.cost));
    model.formulas.retain(|formula| request.cost.is_none_or(|cost| cost == formula.cost));
    let [formula] = &model.formulas[..] else {
        return Err((request.fail)(format!("`cost` must name the model's cost that is in seconds: {known}")));
    };
    let (quality, strength) = (formula.quality, request.strength.unwrap_or(Sampling::default().strength));
    let overhead = request.overhead.seconds();
    model.formulas.push(Formula::constant(overhead));
    let sample = space.sample(&Sampling { strength, cost: Some(model), ..Sampling::default() })?;
    let row = |(settings, seconds): (&Vec<String>, &f64)| {
        let execution = Millis::from_seconds((seconds - overhead).max(0.0)).map_err(request.fail)?;
        Ok(MatrixRow { settings: settings.clone(), execution })
    };
    let rows: Vec<MatrixRow> =
        sample.array.rows.iter().zip(sample.costs.iter().flatten()).map(row).collect::<Result<_, InputError>>()?;
    let summary = Matrix {
        strength,
        rows: rows.len(),
        error: quality.map(|quality| quality.relative_error),
        is_poor: quality.is_some_and(|quality| quality.is_poor()),
    };
    Ok(MatrixRows { summary, variables: sample.array.variables()?, rows })
}
