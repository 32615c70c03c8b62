//! What one file holds, and what the readers of all formats share.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::report::{TestOutcome, TestReport};
use super::run::{Name, Run};
use crate::base::input::InputError;
use crate::base::units::Millis;

pub(super) const UNKNOWN: &str = "this is none of the formats that can be read: JUnit XML; Playwright, pytest-split, \
    Knapsack or cypress-split JSON; GitHub, GitLab or Jenkins jobs; GitHub's usage report; RETORCH's files; Docker \
    Compose; or a table with the columns `job` and `execution`";

#[derive(Debug, Default)]
pub(crate) struct Measured {
    pub(crate) file: String,
    pub(crate) kind: &'static str,
    pub(crate) runs: Vec<Run>,
    pub(crate) tests: Option<Box<TestReport>>,
    /// GitHub's runs as it lists them apart from their jobs.
    pub(crate) listed_runs: Vec<RunListing>,
    pub(crate) pages: Vec<Page>,
    /// Sentences on jobs and runs that it lacks.
    pub(crate) gaps: Vec<String>,
    /// What was ignored or assumed.
    pub(crate) remarks: Vec<String>,
}

/// What a listing of runs says of one, beyond its jobs.
#[derive(Debug, Clone)]
pub(crate) struct RunListing {
    /// Without attempts.
    pub(crate) run: Run,
    /// The file of its workflow.
    pub(crate) path: Option<Name>,
    /// As `owner/name`.
    pub(crate) repository: Option<Name>,
    pub(crate) is_public: Option<bool>,
}

/// A part of one run's jobs.
#[derive(Debug)]
pub(crate) struct Page {
    pub(super) run: String,
    pub(super) listed: usize,
    pub(super) total: usize,
}

impl Measured {
    pub(super) fn is_empty(&self) -> bool {
        let mut tests = self.tests.iter().flat_map(|report| &report.tests);
        self.runs.iter().all(|run| run.attempts.is_empty()) && tests.all(|test| test.outcome < TestOutcome::Passed)
    }

    pub(super) fn nothing_ran(&self) -> InputError {
        if !self.listed_runs.is_empty() {
            return InputError::new(format!("{} lists runs without their jobs: give their jobs too", self.file));
        }
        let remarks = self.remarks.iter().map(|remark| format!(" {remark}")).collect::<String>();
        let what = if self.tests.is_some() { "tests" } else { "jobs" };
        InputError::new(format!("{} has no {what} that ran.{remarks}", self.file))
    }
}

/// A file's folder means nothing to whoever reads a problem or an answer.
pub(crate) fn without_folder(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

pub(super) fn typed<T: DeserializeOwned>(items: Vec<Value>, what: &str) -> Result<Vec<T>, String> {
    let convert = |(item, number): (Value, usize)| {
        let name = item["name"].as_str().map(|name| format!(" (`{name}`)")).unwrap_or_default();
        serde_json::from_value(item)
            .map_err(|error| format!("this looks like {what}, but entry {number}{name}: {error}"))
    };
    items.into_iter().zip(1..).map(convert).collect()
}

pub(super) fn epoch(moment: jiff::Timestamp) -> Millis {
    Millis(moment.as_millisecond())
}

pub(super) fn ignored(count: usize, what: &str) -> Option<String> {
    (count > 0).then(|| format!("Ignored {what}: {count}."))
}
