//! Scores a saved option against new runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::result::{FORMAT, instance_id};
use super::saved::{Chosen, Saved};
use crate::base::input::InputError;
use crate::base::units::{Capacity, Millis, Percent};
use crate::history::{History, Run, TestHistory, read_all};
use crate::problem::Problem;
use crate::simulate::replayed;
use crate::timing::{JobTimes, quantile};

/// Late runs count as drift where chance alone would give so many less often than this.
const SIGNIFICANCE: f64 = 0.05;

/// How a saved option fares on new runs.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Check {
    format: u32,
    /// The suite's name.
    pub name: String,
    /// Whether nothing has drifted.
    pub passed: bool,
    /// What has.
    pub drift: Vec<Drift>,
    /// The one that the option was found for.
    pub deadline: Millis,
    /// The share of runs that must meet it, from 0 to 1.
    pub confidence: f64,
    /// Each new run's duration under the option's plan.
    pub durations: Vec<Millis>,
    /// How many of them missed the deadline.
    pub late_runs: usize,
    /// Of every sum of money.
    pub currency: String,
    /// The time that every sum of money is for.
    pub horizon: Millis,
    /// The saved overall cost.
    pub planned_cost: f64,
    /// The overall cost at the new runs' times, and today's prices and demand.
    pub cost: f64,
    /// Tests that ran and are in no shard.
    pub unplanned_tests: Vec<String>,
    /// Jobs that ran and are not in the plan.
    pub unplanned_jobs: Vec<String>,
    /// The plan's jobs that the new runs lack, or that failed early. They keep their planned times.
    pub unmeasured_jobs: Vec<String>,
    /// For each job of the new runs, the most changed first: its name, its planned time and its new one.
    pub jobs: Vec<(String, Millis, Millis)>,
}

/// One way in which a plan no longer holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    /// Most runs are late, or more than the confidence explains.
    Deadline,
    /// The cost has risen by more than the tolerance.
    Cost,
    /// A test is in no shard, or a job is not in the plan.
    Unplanned,
}

/// Replays a saved option with the times in `runs`. `tolerance` is how far its cost may rise.
pub fn check(problem: &Problem, saved: &Saved, runs: &[PathBuf], tolerance: Percent) -> Result<Check, InputError> {
    let (mut chosen, mut history) = (saved.load(&problem.workload)?, History::merge(read_all(runs)?)?);
    let planned = chosen.deployment.placements.iter().map(|job| job.end - job.start).collect_vec();
    // A job that failed early says nothing of how long it takes.
    let length_of: FxHashMap<&str, Millis> =
        chosen.workload.jobs.iter().map(|job| &*job.name).zip(planned.iter().copied()).collect();
    for run in &mut history.runs {
        let passed: BTreeSet<String> =
            run.attempts.iter().filter(|one| one.passed).map(|one| one.job.clone()).collect();
        run.attempts.retain(|one| {
            passed.contains(&one.job) || length_of.get(&*one.job).is_none_or(|&length| one.length() > length)
        });
    }
    history.runs.retain(|run| !run.attempts.is_empty());
    // The speed of the plan's own instances is in their times already.
    let (speed, ids) = (chosen.deployment.instances[0].offer(&problem.workload).speed, chosen.instance_ids());
    let walls = history.runs.iter().map(|run| chosen.wall_clock(run, &ids)).collect_vec();
    for attempt in history.runs.iter_mut().flat_map(|run| &mut run.attempts) {
        if let Some(&instance) = attempt.instance.as_ref().and_then(|id| ids.get(id)) {
            attempt.cpu = Some(chosen.deployment.instances[instance].size.get(Capacity::Cpu));
            attempt.phases = attempt.phases.map(|time| time.scaled(speed));
        }
    }
    let before = chosen.workload.jobs.iter().map(|job| job.times.clone()).collect_vec();
    let known = problem.workload.timings.clone().unwrap_or_default();
    let unplanned_jobs;
    (chosen.workload, unplanned_jobs) = chosen.workload.remeasured(&history, &known);
    let is_new = |job: &crate::problem::Job, before: &Option<Arc<JobTimes>>| {
        job.times.as_ref().is_some_and(|times| before.as_ref().is_none_or(|before| !Arc::ptr_eq(times, before)))
    };
    let is_timed = chosen.workload.jobs.iter().zip(&before).map(|(job, before)| is_new(job, before)).collect_vec();
    let unplanned_tests =
        history.tests.as_ref().map(|tests| chosen.learn_tests(tests, &is_timed)).transpose()?.unwrap_or_default();
    let measured =
        chosen.workload.jobs.iter().zip(&before).positions(|(job, before)| is_new(job, before)).collect_vec();
    if measured.is_empty() && unplanned_tests.is_empty() {
        return Err(InputError::new("none of the plan's jobs or tests passed in the new runs"));
    }

    let durations = chosen.durations(&measured, &walls);
    let (_, expected, bill) = chosen.expected();
    let (deadline, confidence) = (chosen.deadline, problem.workload.confidence.0);
    let late_runs = durations.iter().filter(|&&duration| duration > deadline).count();
    let is_late = 2 * late_runs > durations.len()
        || chance_of_at_least(late_runs, durations.len(), 1.0 - confidence) < SIGNIFICANCE;
    let drift = [
        (is_late, Drift::Deadline),
        (bill.cost.overall > chosen.overall * (1.0 + tolerance.0) + 0.005, Drift::Cost),
        (!unplanned_tests.is_empty() || !unplanned_jobs.is_empty(), Drift::Unplanned),
    ];
    let drift = drift.into_iter().filter(|drift| drift.0).map(|drift| drift.1).collect_vec();
    let job = |&job: &usize| {
        (
            chosen.workload.jobs[job].name.clone(),
            planned[job],
            expected.placements[job].end - expected.placements[job].start,
        )
    };
    Ok(Check {
        format: FORMAT,
        name: problem.name().to_owned(),
        passed: drift.is_empty(),
        drift,
        deadline,
        confidence,
        durations,
        late_runs,
        currency: problem.workload.market.currency.clone(),
        horizon: problem.workload.demand.horizon,
        planned_cost: chosen.overall,
        cost: bill.cost.overall,
        unplanned_tests,
        unplanned_jobs,
        unmeasured_jobs: (chosen.workload.jobs.iter().zip(&before))
            .filter(|(job, before)| !is_new(job, before))
            .map(|(job, _)| job.name.clone())
            .collect(),
        jobs: measured.iter().map(job).sorted_by_key(|job| -(job.2 - job.1).0.abs()).collect(),
    })
}

/// The upper tail of the binomial distribution.
fn chance_of_at_least(count: usize, trials: usize, chance: f64) -> f64 {
    let next = |log: &mut f64, hits: usize| {
        let term = log.exp();
        *log += ((trials - hits) as f64 / (hits + 1) as f64 * chance / (1.0 - chance)).ln();
        Some(term)
    };
    1.0 - (0..count).scan(trials as f64 * (-chance).ln_1p(), next).sum::<f64>()
}

impl Chosen {
    pub(crate) fn instance_ids(&self) -> BTreeMap<String, usize> {
        let kind = self.deployment.kind(&self.workload);
        (0..self.deployment.instances.len()).map(|index| (instance_id(kind, index), index)).collect()
    }

    /// How long a run took that was made under this very plan. Its wait for the first instance is not on record.
    fn wall_clock(&self, run: &Run, ids: &BTreeMap<String, usize>) -> Option<Millis> {
        let is_planned =
            run.attempts.iter().all(|attempt| attempt.instance.as_ref().is_some_and(|id| ids.contains_key(id)));
        (is_planned && run.attempts.iter().map(|attempt| &attempt.job).all_unique()).then_some(())?;
        let spans: Vec<_> =
            run.attempts.iter().map(|one| Some((one.start?, one.start? + one.length()))).collect::<Option<_>>()?;
        let lead = self.deployment.placements.iter().map(|job| job.start).min()?;
        Some(
            spans.iter().map(|span| span.1).max()? - spans.iter().map(|span| span.0).min()?
                + lead
                + self.workload.instance_teardown,
        )
    }

    /// Gives each shard that has no time of its own that of its tests. Returns the tests that are in none.
    fn learn_tests(&mut self, new: &TestHistory, is_timed: &[bool]) -> Result<Vec<String>, InputError> {
        let sharded = self.workload.sharded.clone();
        let tests = &sharded
            .as_ref()
            .ok_or_else(|| InputError::new("the new runs time tests, and the problem has no [tests]"))?
            .tests;
        let units = self.tests.iter().enumerate().flat_map(|(job, units)| units.iter().map(move |unit| (&**unit, job)));
        let shard_of: FxHashMap<&str, usize> = units.collect();
        let runs = new.seconds.iter().map(|test| test.1.len()).max().unwrap_or(0);
        let (mut seconds, mut unplanned): (BTreeMap<usize, Vec<f64>>, _) = (BTreeMap::new(), Vec::new());
        for (id, times) in &new.seconds {
            let mut names = [tests.runner.unit_of(id, tests.unit)].into_iter().chain(tests.runner.prefixes(id));
            let shard = names.find_map(|name| shard_of.get(name).copied());
            unplanned.extend(shard.is_none().then(|| id.to_string()));
            // The last shard runs what no list names.
            let sums = seconds.entry(shard.unwrap_or(self.tests.len() - 1)).or_insert_with(|| vec![0.0; runs]);
            sums.iter_mut().zip(times.iter().cycle()).for_each(|(sum, time)| *sum += time);
        }
        // Files or classes that the new reports lack keep their times.
        let reported: BTreeSet<&str> = new.seconds.iter().flat_map(|test| tests.runner.prefixes(&test.0)).collect();
        for piece in tests.pieces.iter().filter(|piece| !piece.units.iter().any(|unit| reported.contains(&**unit))) {
            let sums = shard_of.get(&*piece.units[0]).and_then(|shard| seconds.get_mut(shard));
            sums.into_iter().flatten().for_each(|sum| *sum += piece.mean / 1e3);
        }
        let execution = |seconds: f64| 1e3 * seconds * (1.0 + new.retries) / tests.workers;
        let untimed = seconds.into_iter().filter(|(job, _)| !is_timed[*job]);
        let executions = untimed.map(|(job, seconds)| (job, seconds.into_iter().map(execution).collect()));
        self.workload = self.workload.with_executions(executions);
        Ok(unplanned)
    }

    /// Each new run under the plan's order, or as long as it really took under this plan if that is longer.
    fn durations(&self, measured: &[usize], walls: &[Option<Millis>]) -> Vec<Millis> {
        let times = |job: usize| self.workload.jobs[job].times.as_deref();
        let runs = measured.iter().filter_map(|&job| times(job)).map(|times| times.last_run() + 1).max().unwrap_or(1);
        let duration = |run: usize| {
            let mut ratios = vec![[1.0; 3]; self.workload.jobs.len()];
            for (job, times) in measured.iter().filter_map(|&job| Some((job, times(job)?))) {
                ratios[job] = times.in_run(run).unwrap_or_else(|| quantile(&times.ratios, 0.5));
            }
            replayed(&self.workload, &self.deployment, &self.order, &ratios)
                .max(walls.get(run).copied().flatten().unwrap_or_default())
        };
        (0..runs).map(duration).collect()
    }
}
