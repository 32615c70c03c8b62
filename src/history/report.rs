//! One test runner's report.

use super::runner::Runner;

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
    pub(super) fn new(id: impl Into<Box<str>>, seconds: f64, outcome: TestOutcome) -> TestTime {
        TestTime { id: id.into(), project: 0, seconds, retried: 0.0, outcome }
    }

    pub(super) fn in_project(self, project: &str) -> TestTime {
        TestTime { project: std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, project) as u32, ..self }
    }
}
