//! Running an experiment's scripts, and reading what they measured.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::generate::Experiment;
use crate::base::control::Control;
use crate::base::input::{InputError, Row, Sheet, Source};
use crate::base::process::{self, Ending};

/// Destroying cloud machines takes minutes.
const GRACE: Duration = Duration::from_secs(3600);

/// What an experiment has measured so far.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Outcome {
    /// Whether every run was made and passed.
    pub complete: bool,
    /// Those that have run.
    pub scenarios: Vec<ScenarioResult>,
}

/// One scenario. Each figure is the mean of its runs that passed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ScenarioResult {
    /// Its factors' values.
    pub name: String,
    /// How many runs passed.
    pub runs: usize,
    /// How many did not.
    pub failures: usize,
    /// Seconds until every node was ready.
    pub setup: Option<f64>,
    /// Seconds of the workload.
    pub duration: Option<f64>,
    /// Requests a second.
    pub throughput: Option<f64>,
    /// The median latency.
    pub median_ms: Option<f64>,
    /// Its 95th percentile.
    pub p95_ms: Option<f64>,
    /// The component whose node used the most processor time at once, in the last run.
    pub busiest: String,
}

impl Experiment {
    /// Runs the scripts in `folder`, creating any machines without asking. They write their progress to standard error.
    pub fn run(folder: &Path, control: &Control) -> Result<Outcome, InputError> {
        let mut command = Command::new("bash");
        let ran = process::run(command.args(["run.sh", "--yes"]).current_dir(folder), Duration::MAX, GRACE, control);
        let complete = ran.map_err(|error| InputError::new(format!("cannot run bash: {error}")))?.0 == Ending::Passed;
        let Ok(source) = Source::read(&folder.join("results/timings.csv")) else {
            return Ok(Outcome { complete, scenarios: Vec::new() });
        };
        let sheet = Sheet::under(&source, source.rows()?, 0)?;
        let text = |row: &Row, title: &str| {
            sheet.text(row, sheet.header.cells.iter().rposition(|cell| cell == title)).unwrap_or_default().to_owned()
        };
        let scenario = |name: String| {
            let (passed, failed): (Vec<_>, Vec<_>) = sheet
                .rows
                .iter()
                .filter(|row| text(row, "job") == name)
                .partition(|row| text(row, "status") == "passed");
            let [setup, duration, throughput, median_ms, p95_ms] =
                ["setup", "execution", "throughput", "median_ms", "p95_ms"].map(|title| {
                    let values = passed.iter().filter_map(|row| text(row, title).parse::<f64>().ok()).collect_vec();
                    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
                });
            let busiest = passed.last().map(|row| text(row, "busiest")).unwrap_or_default();
            ScenarioResult {
                name,
                runs: passed.len(),
                failures: failed.len(),
                setup,
                duration,
                throughput,
                median_ms,
                p95_ms,
                busiest,
            }
        };
        Ok(Outcome {
            complete,
            scenarios: sheet.rows.iter().map(|row| text(row, "job")).unique().map(scenario).collect(),
        })
    }
}
