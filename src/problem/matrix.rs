//! The `[matrix]` table: a covering array whose rows are jobs, each as long as a cost model predicts.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::jobs::JobEntry;
use crate::base::input::{InputError, Source};
use crate::base::units::Millis;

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

/// What a `[matrix]` asks for.
pub(crate) struct MatrixRequest<'a> {
    pub(crate) space: PathBuf,
    pub(crate) strength: Option<usize>,
    pub(crate) model: PathBuf,
    /// Which of the model's costs is in seconds.
    pub(crate) cost: Option<&'a str>,
    /// The setup and teardown that each further row adds.
    pub(crate) overhead: Millis,
    /// Points a message at the table.
    pub(crate) fail: &'a dyn Fn(String) -> InputError,
}

/// A covering array with predicted times.
pub(crate) struct MatrixRows {
    pub(crate) summary: Matrix,
    /// The environment variable of each option.
    pub(crate) variables: Vec<String>,
    pub(crate) rows: Vec<MatrixRow>,
}

pub(crate) struct MatrixRow {
    /// One for each option.
    pub(crate) settings: Vec<String>,
    pub(crate) execution: Millis,
}

/// Covering arrays and cost models lie above this layer, so whoever loads a file brings the function that needs them.
pub(crate) type ExpandMatrix = fn(&MatrixRequest) -> Result<MatrixRows, InputError>;

/// `strength` replaces the table's own.
pub(super) fn jobs(
    table: &Spanned<MatrixEntry>,
    strength: Option<usize>,
    source: &Source,
    folder: &Path,
    expand: ExpandMatrix,
) -> Result<(Matrix, Vec<JobEntry>), InputError> {
    let (entry, fail) = (table.get_ref(), |message: String| source.error(table.span(), message));
    let mut template = entry.job.clone().map(Spanned::into_inner).unwrap_or_else(JobEntry::unnamed);
    if template.execution.is_some() {
        return Err(fail("the model predicts each row's `execution`: remove it from [matrix.job]".to_owned()));
    }
    if template.name.get_ref().is_empty() {
        template.name = Spanned::new(table.span(), "matrix".to_owned());
    }
    let MatrixRows { summary, variables, rows } = expand(&MatrixRequest {
        space: folder.join(&entry.space),
        strength: strength.or(entry.strength),
        model: folder.join(&entry.model),
        cost: entry.cost.as_deref(),
        overhead: [&template.setup, &template.teardown].into_iter().flatten().map(|time| *time.get_ref()).sum(),
        fail: &fail,
    })?;
    let job = |(number, row): (usize, &MatrixRow)| {
        let exports = variables.iter().zip(&row.settings).map(|(name, value)| {
            format!("{name}={}", shlex::try_quote(value.trim_start_matches('~')).unwrap_or_default())
        });
        let exports = exports.collect_vec().join(" ");
        let with_settings =
            |command: &Option<String>| command.as_ref().map(|command| format!("export {exports}\n{command}"));
        let settings = if row.settings.len() <= 8 { format!(" ({})", row.settings.join(", ")) } else { String::new() };
        JobEntry {
            name: Spanned::new(table.span(), format!("{} {}{settings}", template.name.get_ref(), number + 1)),
            execution: Some(Spanned::new(table.span(), row.execution)),
            command: with_settings(&template.command),
            setup_command: with_settings(&template.setup_command),
            teardown_command: with_settings(&template.teardown_command),
            ..template.clone()
        }
    };
    Ok((summary, rows.iter().enumerate().map(job).collect()))
}
