//! What CI systems and test runners record: runs of jobs, and times of tests. One file for each format.

mod github;
mod gitlab;
mod jenkins;
mod junit;
mod merge;
mod playwright;
mod retorch;
mod runner;
mod splitters;
mod table;

use std::path::{Path, PathBuf};

pub(crate) use merge::{History, TestHistory};
use rayon::prelude::*;
pub use runner::Unit;
pub(crate) use runner::{Runner, is_class_name};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use table::{HEADER, listed_name, write as write_runs};

use crate::base::input::{InputError, Source, Stream};
use crate::base::units::Millis;

/// One run of a pipeline.
#[derive(Debug, Clone, Default)]
pub(crate) struct Run {
    /// Joins the parts of a run that lie in several files.
    pub(crate) id: Option<String>,
    /// From the Unix epoch, where known.
    pub(crate) trigger: Option<Millis>,
    pub(crate) attempts: Vec<Attempt>,
    /// The instance's own setup and teardown.
    pub(crate) preparation: Option<[Millis; 2]>,
}

/// One attempt at a job.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Attempt {
    pub(crate) job: String,
    /// On any clock that the whole run shares.
    pub(crate) start: Option<Millis>,
    pub(crate) phases: [Millis; 3],
    /// Between its phases.
    pub(crate) idle: Millis,
    pub(crate) passed: bool,
    /// Attempts that name none share one machine.
    pub(crate) instance: Option<String>,
    /// That machine's vCPUs.
    pub(crate) cpu: Option<f64>,
    pub(crate) stage: Option<String>,
    /// The jobs that it needs, each as by [`listed_name`].
    pub(crate) after: Vec<String>,
    /// Present where a CI system ran it.
    pub(crate) pipeline: Option<InPipeline>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct InPipeline {
    /// When what it waits for had ended, at the latest.
    pub(crate) released: Millis,
    pub(crate) ended: Millis,
    /// The built-in offer that ran it.
    pub(crate) offer: Option<String>,
}

impl Attempt {
    /// How long it held its instance, by phase. Idle time counts as setup.
    pub(crate) fn held(&self) -> [Millis; 3] {
        [self.phases[0] + self.idle, self.phases[1], self.phases[2]]
    }

    pub(crate) fn length(&self) -> Millis {
        self.held().into_iter().sum()
    }

    /// A CI job, which has a runner to itself.
    fn on_own_runner(job: String, start: Millis, phases: [Millis; 3], passed: bool, pipeline: InPipeline) -> Attempt {
        let instance = Some(job.clone());
        Attempt { job, start: Some(start), phases, passed, instance, pipeline: Some(pipeline), ..Attempt::default() }
    }
}

/// One test runner's report.
#[derive(Debug, Default)]
pub(crate) struct TestReport {
    pub(crate) runner: Runner,
    /// Whether each of its suites is a class, as with Maven, Gradle, Ant, PHPUnit and GoogleTest.
    pub(crate) is_by_class: bool,
    pub(crate) tests: Vec<TestTime>,
    /// From the runner's start to its end, in seconds.
    pub(crate) wall: Option<f64>,
    /// Seconds of retries that the report counts but does not time.
    pub(crate) untimed_retries: f64,
    /// Into how many shards the run was split.
    pub(crate) shards: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct TestTime {
    /// As its runner spells it.
    pub(crate) id: Box<str>,
    /// Tells apart the browsers that run one test.
    pub(crate) project: u32,
    /// Of its last attempt.
    pub(crate) seconds: f64,
    /// Of the attempts before.
    pub(crate) retried: f32,
    pub(crate) outcome: TestOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TestOutcome {
    Skipped,
    /// No test, but a file's time outside its tests.
    Overhead,
    Passed,
    Failed,
}

impl TestTime {
    fn new(id: impl Into<Box<str>>, seconds: f64, outcome: TestOutcome) -> TestTime {
        TestTime { id: id.into(), project: 0, seconds, retried: 0.0, outcome }
    }

    fn in_project(self, project: &str) -> TestTime {
        TestTime { project: std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, project) as u32, ..self }
    }
}

/// What one file holds.
#[derive(Debug, Default)]
pub(crate) struct Measured {
    pub(crate) file: String,
    pub(crate) kind: &'static str,
    pub(crate) runs: Vec<Run>,
    pub(crate) tests: Option<TestReport>,
    /// For a list that comes in pages: each run, how many of its jobs are here, and how many it has.
    pub(crate) pages: Vec<(u64, usize, usize)>,
    /// What was ignored or assumed.
    pub(crate) remarks: Vec<String>,
}

impl Measured {
    fn is_empty(&self) -> bool {
        let mut tests = self.tests.iter().flat_map(|report| &report.tests);
        self.runs.is_empty() && tests.all(|test| test.outcome < TestOutcome::Passed)
    }

    fn nothing_ran(&self) -> InputError {
        let remarks = self.remarks.iter().map(|remark| format!(" {remark}")).collect::<String>();
        let what = if self.tests.is_some() { "tests" } else { "jobs" };
        InputError::new(format!("{} has no {what} that ran.{remarks}", self.file))
    }
}

/// A file, parsed as far as is needed to tell its kind.
pub(crate) enum Document {
    Xml(Stream),
    /// Pages that were saved one after another are several values.
    Json(String, Vec<Value>),
    Text(Source),
}

impl Document {
    pub(crate) fn open(path: &Path) -> Result<Document, InputError> {
        if path.is_dir() {
            return Err(InputError::new(format!(
                "{} is a folder: name its files, as in {}",
                path.display(),
                path.join("*").display()
            )));
        }
        let stream = Stream::open(path)?;
        if stream.head.starts_with('<') {
            return Ok(Document::Xml(stream));
        }
        let (is_json, source) = (stream.is_json(), stream.into_source()?);
        if !is_json {
            return Ok(Document::Text(source));
        }
        let values = serde_json::Deserializer::from_str(&source.text).into_iter().collect::<Result<_, _>>();
        let values = values.map_err(|error| InputError::new(format!("{} is not valid JSON: {error}", source.name)))?;
        Ok(Document::Json(source.name, values))
    }

    /// A file in which nothing ran is refused, unless it is one of a JVM build's reports. There is one of those for
    /// each class, a disabled one included.
    pub(crate) fn measured(self) -> Result<Measured, InputError> {
        let (file, measured) = match self {
            Document::Xml(stream) => (stream.name.clone(), junit::read(stream)),
            Document::Json(name, values) => (name, read_json(values)),
            Document::Text(source) => {
                let measured = retorch::read(&source)?.map_or_else(|| table::read(&source), Ok)?;
                (source.name, Ok(measured))
            }
        };
        let mut measured = measured.map_err(|message| InputError::new(format!("{file}: {message}")))?;
        measured.runs.retain(|run| !run.attempts.is_empty());
        measured.file = file;
        if measured.is_empty() && !measured.tests.as_ref().is_some_and(|report| report.runner.is_jvm()) {
            return Err(measured.nothing_ran());
        }
        Ok(measured)
    }
}

pub(crate) const UNKNOWN: &str = "this is none of the formats that can be read: JUnit XML; Playwright, pytest-split, \
    Knapsack or cypress-split JSON; GitHub, GitLab or Jenkins jobs; RETORCH's files; Docker Compose; or a table with \
    the columns `job` and `execution`";

fn read_json(values: Vec<Value>) -> Result<Measured, String> {
    let flatten = |value| if let Value::Array(items) = value { items } else { vec![value] };
    let items: Vec<Value> = values.into_iter().flat_map(flatten).collect();
    let has = |key: &str| items.first().and_then(|first| first.get(key)).is_some_and(|value| !value.is_number());
    match () {
        () if has("suites") => playwright::read(items),
        () if has("durations") => splitters::cypress(items),
        () if has("jobs") || has("conclusion") => github::read(items),
        () if has("stage") => gitlab::read(items),
        () if has("stages") => jenkins::read(items),
        () => splitters::by_name(items),
    }
}

fn typed<T: DeserializeOwned>(items: Vec<Value>, what: &str) -> Result<Vec<T>, String> {
    serde_json::from_value(Value::Array(items)).map_err(|error| format!("this looks like {what}, but: {error}"))
}

fn epoch(moment: jiff::Timestamp) -> Millis {
    Millis(moment.as_millisecond())
}

fn ignored(count: usize, what: &str) -> Option<String> {
    (count > 0).then(|| format!("Ignored {what}: {count}."))
}

pub(crate) fn read_all(paths: &[PathBuf]) -> Result<Vec<Measured>, InputError> {
    paths.par_iter().map(|path| Document::open(path)?.measured()).collect::<Vec<_>>().into_iter().collect()
}

/// The files that patterns such as `runs/*.csv` name, from `folder`. Each pattern must name one.
pub(crate) fn find_files(patterns: &[String], folder: &Path) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::new();
    for pattern in patterns {
        let escaped = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let mut found = vec![folder.join(pattern)];
        if !found[0].is_file() {
            let paths = glob::glob(&escaped.to_string_lossy()).map_err(|error| format!("`{pattern}`: {error}"))?;
            found = paths.flatten().filter(|path| path.is_file()).collect();
        }
        if found.is_empty() {
            return Err(format!("no file matches {}", folder.join(pattern).display()));
        }
        files.extend(found);
    }
    Ok(itertools::Itertools::unique(files.into_iter()).collect())
}
