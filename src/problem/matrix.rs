//! The `[matrix]` table: a covering array whose rows are jobs, each as long as a cost model predicts.

use std::path::Path;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::jobs::JobEntry;
use crate::base::input::{InputError, Source, suggest};
use crate::base::units::Millis;
use crate::lab::model::{CostModel, Sampling, Space};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [matrix] table")]
pub(super) struct MatrixEntry {
    space: String,
    strength: Option<usize>,
    model: String,
    cost: Option<String>,
    /// The keys that hold for each row.
    #[schemars(with = "Option<JobEntry>")]
    job: Option<Spanned<JobEntry>>,
}

/// What a `[matrix]` came to.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Matrix {
    /// Of its covering array.
    pub strength: usize,
    /// Each is a job.
    pub rows: usize,
    /// The mean relative error of its model, where that is known.
    pub error: Option<f64>,
    /// Whether the model predicts poorly.
    pub is_poor: bool,
}

/// `strength` replaces the table's own.
pub(super) fn jobs(
    table: &Spanned<MatrixEntry>,
    strength: Option<usize>,
    source: &Source,
    folder: &Path,
) -> Result<(Matrix, Vec<JobEntry>), InputError> {
    let (entry, fail) = (table.get_ref(), |message: String| source.error(table.span(), message));
    let (space, mut model) = (Space::load(folder.join(&entry.space))?, CostModel::load(folder.join(&entry.model))?);
    let known = suggest(entry.cost.as_deref().unwrap_or_default(), model.formulas.iter().map(|formula| &*formula.cost));
    model.formulas.retain(|formula| entry.cost.as_ref().is_none_or(|cost| *cost == formula.cost));
    let [formula] = &model.formulas[..] else {
        return Err(fail(format!("`cost` must name the model's cost that is in seconds: {known}")));
    };
    let (quality, strength) = (formula.quality, strength.or(entry.strength).unwrap_or(Sampling::default().strength));
    let mut template = entry.job.clone().map(Spanned::into_inner).unwrap_or_else(JobEntry::unnamed);
    if template.execution.is_some() {
        return Err(fail("the model predicts each row's `execution`: remove it from [matrix.job]".to_owned()));
    }
    if template.name.get_ref().is_empty() {
        template.name = Spanned::new(table.span(), "matrix".to_owned());
    }
    // Each further row is set up and torn down too.
    let overhead: Millis =
        [&template.setup, &template.teardown].into_iter().flatten().map(|time| *time.get_ref()).sum();
    model.formulas.push(crate::lab::model::Formula::constant(overhead.seconds()));
    let sample = space.sample(&Sampling { strength, cost: Some(model), ..Sampling::default() })?;
    let variables = sample.array.variables()?;
    let job = |(number, (row, seconds)): (usize, (&Vec<String>, &f64))| {
        let exports = variables.iter().zip(row).map(|(name, value)| {
            format!("{name}={}", shlex::try_quote(value.trim_start_matches('~')).unwrap_or_default())
        });
        let exports = exports.collect_vec().join(" ");
        let with_settings =
            |command: &Option<String>| command.as_ref().map(|command| format!("export {exports}\n{command}"));
        let settings = if row.len() <= 8 { format!(" ({})", row.join(", ")) } else { String::new() };
        let execution = Millis::from_seconds((seconds - overhead.seconds()).max(0.0)).map_err(fail)?;
        Ok(JobEntry {
            name: Spanned::new(table.span(), format!("{} {}{settings}", template.name.get_ref(), number + 1)),
            execution: Some(Spanned::new(table.span(), execution)),
            command: with_settings(&template.command),
            setup_command: with_settings(&template.setup_command),
            teardown_command: with_settings(&template.teardown_command),
            ..template.clone()
        })
    };
    let jobs: Vec<JobEntry> = sample
        .array
        .rows
        .iter()
        .zip(sample.costs.iter().flatten())
        .enumerate()
        .map(job)
        .collect::<Result<_, InputError>>()?;
    let (error, is_poor) =
        (quality.map(|quality| quality.relative_error), quality.is_some_and(|quality| quality.is_poor()));
    Ok((Matrix { strength, rows: jobs.len(), error, is_poor }, jobs))
}
