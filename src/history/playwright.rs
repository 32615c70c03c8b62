//! Playwright's JSON report.

use serde::Deserialize;
use serde_json::Value;

use super::runner::ARROW;
use super::{Measured, Runner, TestOutcome, TestReport, TestTime, typed};

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    config: Value,
    suites: Vec<Suite>,
    #[serde(default)]
    errors: Vec<Value>,
    #[serde(default)]
    stats: Value,
}

#[derive(Deserialize)]
struct Suite {
    title: String,
    #[serde(default)]
    specs: Vec<Spec>,
    #[serde(default)]
    suites: Vec<Suite>,
}

#[derive(Deserialize)]
struct Spec {
    title: String,
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    #[serde(default)]
    project_name: String,
    status: String,
    results: Vec<Attempt>,
}

#[derive(Deserialize)]
struct Attempt {
    /// Negative where it was interrupted.
    duration: f64,
}

pub(super) fn read(items: Vec<Value>) -> Result<Measured, String> {
    let reports: Vec<Report> = typed(items, "a Playwright report")?;
    let [report] = &reports[..] else { return Err("this holds several reports: give each as a file".to_owned()) };
    let mut tests = Vec::new();
    report.suites.iter().for_each(|file| file.collect(&file.title.replace('\\', "/"), &mut tests));
    let errors = (!report.errors.is_empty()).then(|| format!("Errors outside the tests: {}.", report.errors.len()));
    let tests = TestReport {
        runner: Runner::Playwright,
        tests,
        wall: report.stats["duration"].as_f64().filter(|&millis| millis > 0.0).map(|millis| millis / 1e3),
        shards: report.config["shard"]["total"].as_u64().map(|total| total as usize),
        ..TestReport::default()
    };
    Ok(Measured {
        kind: "playwright",
        tests: Some(Box::new(tests)),
        remarks: errors.into_iter().collect(),
        ..Measured::default()
    })
}

impl Suite {
    fn collect(&self, path: &str, tests: &mut Vec<TestTime>) {
        for (spec, test) in self.specs.iter().flat_map(|spec| spec.tests.iter().map(move |test| (spec, test))) {
            let mut seconds = test.results.iter().map(|attempt| attempt.duration.max(0.0) / 1e3);
            let outcome = match &*test.status {
                _ if test.results.is_empty() => TestOutcome::Skipped,
                "skipped" => TestOutcome::Skipped,
                "unexpected" => TestOutcome::Failed,
                _ => TestOutcome::Passed,
            };
            let last =
                TestTime::new(format!("{path}{ARROW}{}", spec.title), seconds.next_back().unwrap_or(0.0), outcome);
            tests.push(TestTime { retried: seconds.sum::<f64>() as f32, ..last.in_project(&test.project_name) });
        }
        for suite in &self.suites {
            // A block without a title is no part of its tests' names.
            let inner = if suite.title.is_empty() { path.to_owned() } else { format!("{path}{ARROW}{}", suite.title) };
            suite.collect(&inner, tests);
        }
    }
}
