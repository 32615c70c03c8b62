//! Several files as one history: the parts of a run are joined, and repeats become further runs.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Attempt, Measured, Run, Runner, TestOutcome, TestReport, TestTime, Unit};
use crate::base::input::InputError;
use crate::base::units::Millis;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// Each with its attempts in order of their starts.
    pub(crate) runs: Vec<Run>,
    pub(crate) tests: Option<TestHistory>,
}

#[derive(Debug, Default)]
pub(crate) struct TestHistory {
    pub(crate) runner: Runner,
    /// Where the runner is Failsafe: the classes that only Surefire ran.
    pub(crate) surefire_classes: BTreeSet<String>,
    /// By id: the seconds in each run that it passed in, or else in those that it failed in.
    pub(crate) seconds: Vec<(Box<str>, Vec<f64>)>,
    /// How many tests ran, and their time in a run with every attempt.
    pub(crate) ran: (usize, f64),
    /// What failed attempts add to `seconds`, as a share.
    pub(crate) retries: f64,
    /// The tests' time over the wall clock's, where they ran side by side. Otherwise 1.
    pub(crate) workers: f64,
    /// The seconds of a report that lie outside its tests.
    pub(crate) setup: f64,
    pub(crate) shards: Option<usize>,
}

impl History {
    pub(crate) fn merge(files: Vec<Measured>) -> Result<History, InputError> {
        let (empty, files): (Vec<_>, Vec<_>) = files.into_iter().partition(Measured::is_empty);
        if let Some(first) = empty.first().filter(|_| files.iter().all(|file| file.tests.is_none())) {
            return Err(first.nothing_ran());
        }
        let (mut runs, mut reports): (Vec<Run>, Vec<(String, TestReport)>) = Default::default();
        let mut latest: FxHashMap<(&str, String), usize> = FxHashMap::default();
        let pages = files.iter().flat_map(|file| file.pages.iter().map(move |page| (page.0, (file, page.1, page.2))));
        for (run, pages) in pages.into_group_map().into_iter().sorted_by_key(|run| run.0) {
            let (listed, (file, _, total)) = (pages.iter().map(|page| page.1).sum::<usize>(), pages[0]);
            // A list of another length was cut on purpose.
            if listed < total && [30, 100].iter().any(|page| listed % page == 0) {
                let message =
                    format!("{} has {listed} of the {total} jobs of run {run}: fetch them with --paginate", file.file);
                return Err(InputError::new(message));
            }
        }
        // Runs of different systems are averaged as one pipeline's, which takes a job that they have in common.
        let jobs = files.iter().flat_map(|file| {
            file.runs.iter().flat_map(|run| &run.attempts).map(move |one| (file.kind, (&*one.job, &file.file)))
        });
        let kinds = jobs
            .into_group_map()
            .into_iter()
            .sorted()
            .map(|kind| kind.1.into_iter().collect::<FxHashMap<_, _>>())
            .collect_vec();
        if let Some([a, b]) = kinds.iter().array_combinations().find(|[a, b]| a.keys().all(|job| !b.contains_key(job)))
        {
            let [a, b] = [a, b].map(|jobs| jobs.values().min().map_or("", |file| file));
            return Err(InputError::new(format!(
                "{a} and {b} have no job in common, so they are not runs of one pipeline: import one of them"
            )));
        }
        for file in files {
            for run in join(file.runs) {
                // Two tables may each number their runs from 1. A CI system's ids are unique.
                let is_part_of = |&earlier: &usize| {
                    let is_there =
                        |attempt: &Attempt| runs[earlier].attempts.iter().any(|other| other.job == attempt.job);
                    run.attempts.iter().all(|attempt| attempt.pipeline.is_some() || !is_there(attempt))
                };
                let key = run.id.clone().map(|id| (file.kind, id));
                match key.as_ref().and_then(|key| latest.get(key).copied()).filter(is_part_of) {
                    Some(earlier) => runs[earlier].absorb(run),
                    None => {
                        latest.extend(key.map(|key| (key, runs.len())));
                        runs.push(run);
                    }
                }
            }
            reports.extend(file.tests.map(|report| (file.file, report)));
        }
        for run in &mut runs {
            // A partial rerun lists the jobs that it did not touch again.
            let mut seen = FxHashSet::default();
            run.attempts.retain(|attempt| attempt.start.is_none() || seen.insert((attempt.job.clone(), attempt.start)));
            run.attempts.sort_by_key(|attempt| attempt.start);
        }
        runs.sort_by_key(|run| run.trigger.or(run.attempts[0].start));
        Ok(History { runs, tests: TestHistory::merge(reports)? })
    }

    /// Each job's attempts that tell its duration: those that passed, or else all. Jobs come as they first appear.
    pub(crate) fn by_job(&self) -> Vec<Vec<(usize, usize)>> {
        let (mut jobs, mut index_of) = (Vec::new(), FxHashMap::default());
        for (run, attempts) in self.runs.iter().map(|run| &run.attempts).enumerate() {
            for (position, attempt) in attempts.iter().enumerate() {
                let index = *index_of.entry(&attempt.job).or_insert(jobs.len());
                jobs.resize(jobs.len().max(index + 1), Vec::new());
                jobs[index].push((run, position));
            }
        }
        for attempts in jobs.iter_mut().filter(|attempts| attempts.iter().any(|&at| self.attempt(at).passed)) {
            attempts.retain(|&at| self.attempt(at).passed);
        }
        jobs
    }

    pub(crate) fn attempt(&self, (run, position): (usize, usize)) -> &Attempt {
        &self.runs[run].attempts[position]
    }

    /// The time of attempts that were made again, as a share of that of the last ones.
    pub(crate) fn reruns(&self) -> f64 {
        let last = self.runs.iter().flat_map(|run| run.attempts.iter().rev().unique_by(|attempt| &attempt.job));
        let last: Millis = last.map(Attempt::length).sum();
        let all: Millis = self.runs.iter().flat_map(|run| &run.attempts).map(Attempt::length).sum();
        (all - last).over(last.max(Millis::TICK))
    }

    /// How many different jobs ran, and the mean time of their phases in a run.
    pub(crate) fn jobs_ran(&self) -> (usize, f64) {
        let all: Millis = self.runs.iter().flat_map(|run| &run.attempts).flat_map(|attempt| attempt.phases).sum();
        (self.by_job().len(), all.seconds() / self.runs.len().max(1) as f64)
    }
}

impl Run {
    fn absorb(&mut self, part: Run) {
        self.trigger = self.trigger.into_iter().chain(part.trigger).min();
        self.attempts.extend(part.attempts);
    }
}

/// Within one file, an id always means one run. Jobs of a CI system that have none make one run too.
fn join(parts: Vec<Run>) -> Vec<Run> {
    let (mut runs, mut index_of): (Vec<Run>, FxHashMap<Option<String>, usize>) = Default::default();
    for part in parts {
        let can_join = part.id.is_some() || part.attempts[0].pipeline.is_some();
        match *index_of.entry(part.id.clone()).or_insert(runs.len()) {
            earlier if can_join && earlier < runs.len() => runs[earlier].absorb(part),
            _ => runs.push(part),
        }
    }
    runs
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
    fn merge(mut reports: Vec<(String, TestReport)>) -> Result<Option<TestHistory>, InputError> {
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
        let last = |file: &&[(&mut TestTime, usize)]| file.iter().map(|time| time.0.seconds).sum::<f64>();
        let has_passed =
            |file: &&&[(&mut TestTime, usize)]| file.iter().all(|time| time.0.outcome != TestOutcome::Failed);
        let mut seconds = files.iter().filter(has_passed).map(last).collect_vec();
        if seconds.is_empty() {
            seconds = files.iter().map(last).collect();
        }
        let spent =
            times.iter().map(|time| time.0.seconds + f64::from(time.0.retried)).sum::<f64>() / files.len() as f64;
        self.retries += (spent - mean(&seconds)).max(0.0);
        if times[0].0.outcome != TestOutcome::Overhead {
            self.ran = (self.ran.0 + files.iter().map(|file| file.len()).max().unwrap_or(0), self.ran.1 + spent);
        }
        seconds
    }

    /// The seconds of all tests in a run that passes.
    pub(crate) fn total(&self) -> f64 {
        self.seconds.iter().map(|(_, seconds)| mean(seconds)).sum()
    }
}
