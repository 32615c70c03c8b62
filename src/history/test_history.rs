//! Several test reports as one history: reports of the same tests are further runs.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Runner, TestOutcome, TestReport, TestTime, Unit};
use crate::base::input::InputError;

#[derive(Debug, Default)]
pub(crate) struct TestHistory {
    pub(crate) runner: Runner,
    /// Where the runner is Failsafe: the classes that only Surefire ran.
    pub(crate) surefire_classes: BTreeSet<String>,
    /// By id: its seconds in each run. Of several runs, each includes its own retries.
    pub(crate) seconds: Vec<(Box<str>, Vec<f64>)>,
    /// How many tests ran, and their time in a run with every attempt.
    pub(crate) ran: (usize, f64),
    /// What the failed attempts that are not in `seconds` add to them, as a share.
    pub(crate) retries: f64,
    /// The tests' time over the wall clock's, where they ran side by side. Otherwise 1.
    pub(crate) workers: f64,
    /// The seconds of a report that lie outside its tests.
    pub(crate) setup: f64,
    pub(crate) shards: Option<usize>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The runner of all the reports together, each with its file's name. There is at least one.
fn common_runner(reports: &[(String, TestReport)]) -> Result<Runner, InputError> {
    let (first_file, first) = &reports[0];
    let Some((file, other)) = reports.iter().find(|(_, other)| other.runner != first.runner) else {
        return Ok(first.runner);
    };
    if reports.iter().all(|(_, report)| matches!(report.runner, Runner::Surefire | Runner::Failsafe)) {
        // The build that runs Failsafe runs Surefire on its way.
        Ok(Runner::Failsafe)
    } else if reports.iter().all(|(_, report)| report.is_by_class) {
        // Their times can be planned together, but no one command is known to run them all.
        Ok(Runner::Other)
    } else {
        Err(InputError::new(format!(
            "{first_file} is from the runner `{}` and {file} from `{}`: import one suite at a time",
            first.runner, other.runner
        )))
    }
}

fn classes_run_by(runner: Runner, reports: &[(String, TestReport)]) -> BTreeSet<&str> {
    let tests = reports.iter().filter(|(_, report)| report.runner == runner).flat_map(|(_, report)| &report.tests);
    tests.map(|test| runner.unit_of(&test.id, Unit::Class)).collect()
}

impl TestHistory {
    pub(super) fn merge(mut reports: Vec<(String, TestReport)>) -> Result<Option<TestHistory>, InputError> {
        if reports.is_empty() {
            return Ok(None);
        }
        let mut history = TestHistory { runner: common_runner(&reports)?, workers: 1.0, ..TestHistory::default() };
        if history.runner == Runner::Failsafe {
            let [surefire, failsafe] = [Runner::Surefire, Runner::Failsafe].map(|by| classes_run_by(by, &reports));
            history.surefire_classes = surefire.difference(&failsafe).map(|&class| class.to_owned()).collect();
        }
        for (_, report) in &mut reports {
            report.tests.iter_mut().for_each(|test| history.runner.respell(&mut test.id, report.runner));
        }
        let total =
            |report: &TestReport| report.tests.iter().map(|test| test.seconds + f64::from(test.retried)).sum::<f64>();
        let timed =
            reports.iter().filter_map(|(_, report)| Some((total(report), report.wall.filter(|&wall| wall > 0.0)?)));
        let (work, wall): (Vec<f64>, Vec<f64>) = timed.unzip();
        match (mean(&work), mean(&wall)) {
            (work, wall) if work > 1.05 * wall => history.workers = work / wall,
            (work, wall) => history.setup = (wall - work).max(0.0),
        }
        history.shards = reports.iter().filter_map(|(_, report)| report.shards).max();
        let untimed = reports.iter().map(|(_, report)| report.untimed_retries).sum::<f64>()
            / reports.iter().map(|(_, report)| total(report)).sum::<f64>().max(1e-9);

        let skipped =
            reports.iter().flat_map(|(_, report)| &report.tests).filter(|test| test.outcome == TestOutcome::Skipped);
        let skipped: f64 = skipped.map(|test| test.seconds + f64::from(test.retried)).sum();
        let each = reports.iter_mut().enumerate().flat_map(|(file, (_, report))| {
            report.tests.retain(|test| test.outcome != TestOutcome::Skipped);
            report.tests.iter_mut().map(move |test| (test, file))
        });
        let mut all: Vec<(&mut TestTime, usize)> = each.collect();
        all.par_sort_unstable_by(|a, b| (&a.0.id, a.0.project, a.1).cmp(&(&b.0.id, b.0.project, b.1)));
        for same in all.chunk_by_mut(|a, b| a.0.id == b.0.id) {
            let projects = same.chunk_by(|a, b| a.0.project == b.0.project).map(|times| history.take_in(times));
            let projects = projects.collect_vec();
            let runs = projects.iter().map(Vec::len).max().unwrap_or(0);
            let in_run =
                |run: usize| projects.iter().map(|times| times.get(run).copied().unwrap_or_else(|| mean(times))).sum();
            history.seconds.push((std::mem::take(&mut same[0].0.id), (0..runs).map(in_run).collect()));
        }
        history.ran.1 += skipped / history.seconds.iter().map(|test| test.1.len()).max().unwrap_or(1) as f64;
        history.retries = untimed + history.retries / history.total().max(1e-9);
        Ok(Some(history))
    }

    /// One test in one project, in any number of files. Tests of one name in one file are all run, so they add up.
    fn take_in(&mut self, times: &[(&mut TestTime, usize)]) -> Vec<f64> {
        let files = times.chunk_by(|a, b| a.1 == b.1).collect_vec();
        // A retry makes its own run late. One run cannot show which tests are flaky, so its retries count for all.
        let counted = |test: &TestTime| test.seconds + if files.len() > 1 { f64::from(test.retried) } else { 0.0 };
        let took = |file: &&[(&mut TestTime, usize)]| file.iter().map(|time| counted(time.0)).sum::<f64>();
        let has_passed = |file: &&[(&mut TestTime, usize)]| file.iter().all(|one| one.0.outcome != TestOutcome::Failed);
        // A test that fails early would have taken its usual time.
        let usual = mean(&files.iter().filter(|file| has_passed(file)).map(took).collect_vec());
        let seconds =
            files.iter().map(|file| if has_passed(file) { took(file) } else { took(file).max(usual) }).collect_vec();
        let spent =
            times.iter().map(|time| time.0.seconds + f64::from(time.0.retried)).sum::<f64>() / files.len() as f64;
        self.retries += (spent - mean(&seconds)).max(0.0);
        if times[0].0.outcome != TestOutcome::Overhead {
            self.ran = (self.ran.0 + files.iter().map(|file| file.len()).max().unwrap_or(0), self.ran.1 + spent);
        }
        seconds
    }

    /// The seconds of all tests in a run.
    pub(crate) fn total(&self) -> f64 {
        self.seconds.iter().map(|(_, seconds)| mean(seconds)).sum()
    }
}
