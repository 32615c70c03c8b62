//! Scores a saved option against new runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::chosen::{Chosen, as_played};
use super::result::FORMAT;
use super::saved::{Reopened, Saved};
use crate::base::input::InputError;
use crate::base::units::money::HALF_CENT;
use crate::base::units::{Capacity, Millis, Percent};
use crate::cost::Bill;
use crate::deployment::Violation;
use crate::history::{Attempt, History, Run, TestHistory, read_all};
use crate::problem::{Job, Problem, Record, Workload};
use crate::simulate::{replayed, replayed_record};
use crate::timing::quantile;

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
    /// Present for an invalid plan: which of the problem's needs, order or limits it breaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken_rule: Option<String>,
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
    /// The overall cost at the new runs' times, and today's prices and demand. For an invalid plan, the saved one.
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
    /// The plan cannot run the problem as it is now, so the new runs are not scored.
    Invalid,
}

/// Replays a saved option with the times in `runs`. `tolerance` is how far its cost may rise.
pub fn check(problem: &Problem, saved: &Saved, runs: &[PathBuf], tolerance: Percent) -> Result<Check, InputError> {
    let (Reopened { chosen, deadline, overall, planned }, history) =
        (saved.open(problem)?, problem.reading.history(read_all(runs)?)?);
    let unscored = Check {
        format: FORMAT,
        name: problem.name().to_owned(),
        passed: false,
        drift: vec![Drift::Invalid],
        broken_rule: None,
        deadline,
        confidence: problem.workload.confidence.0,
        durations: Vec::new(),
        late_runs: 0,
        currency: problem.workload.market.currency.clone(),
        horizon: problem.workload.demand.horizon,
        planned_cost: overall,
        cost: overall,
        unplanned_tests: Vec::new(),
        unplanned_jobs: Vec::new(),
        unmeasured_jobs: Vec::new(),
        jobs: Vec::new(),
    };
    match chosen {
        Ok(chosen) => score(&chosen, &planned, (history, &problem.reading.known_runs), tolerance, unscored),
        Err(broken) => Ok(unscored.invalid(&broken)),
    }
}

impl Check {
    fn invalid(self, broken: &Violation) -> Check {
        Check { broken_rule: Some(broken.to_string()), ..self }
    }
}

/// Fills in what the new runs say. `planned` is how long each job was saved as taking.
fn score(
    chosen: &Chosen,
    planned: &[Millis],
    (mut history, known_runs): (History, &[Millis]),
    tolerance: Percent,
    unscored: Check,
) -> Result<Check, InputError> {
    let record = chosen.workload().record_of(&history);
    record.iter().for_each(|record| record.paces.apply(&mut history));
    let other_split = record.as_ref().and_then(|record| chosen.in_another_split(record, &mut history, known_runs));
    // A job that failed early says nothing of how long it takes.
    let length_of: FxHashMap<&str, Millis> =
        chosen.workload().jobs.iter().map(|job| &*job.name).zip(planned.iter().copied()).collect();
    // A record is played against its own means, so there a job counts with all its attempts or with none.
    let columns = record.iter().flat_map(|record| &record.columns);
    let means: FxHashMap<&str, f64> = columns.map(|column| (&*column.name, column.mean.iter().sum())).collect();
    let length = |one: &Attempt| means.get(&*one.job).map_or(one.length(), |&mean| Millis(mean as i64));
    for run in &mut history.runs {
        let passed: BTreeSet<_> =
            run.attempts.iter().filter(|one| one.has_passed()).map(|one| one.job.clone()).collect();
        run.attempts.retain(|one| {
            passed.contains(&one.job)
                || length_of.get(&*one.job).is_none_or(|&planned| length(one) >= planned - Millis::SECOND)
        });
    }
    history.runs.retain(|run| !run.attempts.is_empty());
    // The speed of the plan's own instances is in their times already.
    let (speed, ids) = (chosen.deployment.instances[0].offer(chosen.workload()).speed, chosen.instance_ids());
    let walls = history.runs.iter().map(|run| chosen.wall_clock(run, &ids)).collect_vec();
    for attempt in history.runs.iter_mut().flat_map(|run| &mut run.attempts) {
        if let Some(&instance) = attempt.instance.as_deref().and_then(|id| ids.get(id)) {
            attempt.cpu = Some(chosen.deployment.instances[instance].size.get(Capacity::Cpu));
            attempt.phases = attempt.phases.map(|time| time.scaled(speed));
        }
    }
    let known = chosen.workload().timings.clone().unwrap_or_default();
    let (mut workload, unplanned_jobs) = chosen.workload().remeasured(&history, &known);
    if let Some(executions) = other_split {
        workload = workload.with_executions(executions.into_iter());
    }
    let is_measured = |workload: &Workload| {
        let is_new = |(job, before): (&Job, &Job)| {
            job.times
                .as_ref()
                .is_some_and(|times| before.times.as_ref().is_none_or(|before| !Arc::ptr_eq(times, before)))
        };
        workload.jobs.iter().zip(&chosen.workload().jobs).map(is_new).collect_vec()
    };
    let mut unplanned_tests = Vec::new();
    if let Some(tests) = &history.tests {
        (workload, unplanned_tests) = chosen.with_tests(&workload, tests, &is_measured(&workload))?;
    }
    let is_measured = is_measured(&workload);
    let (measured, unmeasured): (Vec<usize>, Vec<usize>) = (0..is_measured.len()).partition(|&job| is_measured[job]);
    if measured.is_empty() && unplanned_tests.is_empty() {
        return Err(InputError::new("none of the plan's jobs or tests passed in the new runs"));
    }

    let durations = match record {
        Some(record) => replayed_record(&workload.with_record(record), &chosen.deployment, &chosen.order),
        None => chosen.durations(&workload, &measured, &walls),
    };
    let (expected, Bill { cost, .. }) = match as_played(&workload, &chosen.deployment, &chosen.order) {
        Ok(played) => played,
        Err(broken) => return Ok(unscored.invalid(&broken)),
    };
    let late_runs = durations.iter().filter(|&&duration| duration > chosen.deadline).count();
    let drift = [
        (is_too_often(late_runs, durations.len(), unscored.confidence), Drift::Deadline),
        (cost.overall > chosen.overall * (1.0 + tolerance.0) + HALF_CENT, Drift::Cost),
        (!unplanned_tests.is_empty() || !unplanned_jobs.is_empty(), Drift::Unplanned),
    ];
    let drift = drift.into_iter().filter(|drift| drift.0).map(|drift| drift.1).collect_vec();
    let name = |job: usize| workload.jobs[job].name.clone();
    let change = |job: usize| (name(job), planned[job], expected.placements[job].end - expected.placements[job].start);
    Ok(Check {
        passed: drift.is_empty(),
        drift,
        durations,
        late_runs,
        cost: cost.overall,
        unplanned_tests,
        unplanned_jobs,
        unmeasured_jobs: unmeasured.into_iter().map(name).collect(),
        jobs: measured.into_iter().map(change).sorted_by_key(|job| -(job.2 - job.1).0.abs()).collect(),
        ..unscored
    })
}

/// Whether most runs are late, or more than a plan that keeps its confidence would give by chance.
fn is_too_often(late: usize, runs: usize, confidence: f64) -> bool {
    let by_chance = Binomial::new(1.0 - confidence, runs as u64).expect("a confidence lies between 0 and 1");
    2 * late > runs || late > 0 && by_chance.sf(late as u64 - 1) < SIGNIFICANCE
}

impl Chosen {
    /// Where the listed shards are not the plan's, because there are more or fewer of them or the plan was made from
    /// these very runs: takes them out of `history`, and gives each of the plan's its part of their time.
    fn in_another_split(
        &self,
        record: &Record,
        history: &mut History,
        known_runs: &[Millis],
    ) -> Option<Vec<(usize, Vec<f64>)>> {
        let (workload, sharded) = (self.workload(), self.workload().sharded.as_ref()?);
        let (listed, planned) =
            (record.columns.iter().filter(|column| column.is_shard).collect_vec(), &workload.jobs[sharded.first..]);
        let is_known = |run: &Run| run.trigger.is_some_and(|trigger| known_runs.binary_search(&trigger).is_ok());
        (!listed.is_empty() && (listed.len() != planned.len() || history.runs.iter().any(is_known))).then_some(())?;
        for run in &mut history.runs {
            run.attempts.retain(|attempt| listed.iter().all(|column| column.name != attempt.job));
        }
        let overhead = (sharded.template.phases[0] + sharded.template.phases[2]).0 as f64;
        let work: f64 = listed.iter().map(|column| (column.mean.iter().sum::<f64>() - overhead).max(0.0)).sum();
        let factor = work / planned.iter().map(|job| job.phases[1]).sum::<Millis>().max(Millis::TICK).0 as f64;
        Some((sharded.first..).zip(planned.iter().map(|job| vec![job.phases[1].0 as f64 * factor])).collect())
    }

    /// How long a run took that was made under this very plan. Its wait for the first instance is not on record.
    fn wall_clock(&self, run: &Run, ids: &BTreeMap<String, usize>) -> Option<Millis> {
        let is_planned =
            run.attempts.iter().all(|attempt| attempt.instance.as_deref().is_some_and(|id| ids.contains_key(id)));
        (is_planned && run.attempts.iter().map(|attempt| &attempt.job).all_unique()).then_some(())?;
        let spans: Vec<_> =
            run.attempts.iter().map(|one| Some((one.start?, one.start? + one.length()))).collect::<Option<_>>()?;
        let lead = self.deployment.placements.iter().map(|job| job.start).min()?;
        Some(
            spans.iter().map(|span| span.1).max()? - spans.iter().map(|span| span.0).min()?
                + lead
                + self.workload().instance_teardown,
        )
    }

    /// Gives each shard that has no time of its own that of its tests. Also returns the tests that are in none.
    fn with_tests(
        &self,
        workload: &Workload,
        new: &TestHistory,
        is_timed: &[bool],
    ) -> Result<(Arc<Workload>, Vec<String>), InputError> {
        let tests = &workload
            .sharded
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
        Ok((workload.with_executions(executions), unplanned))
    }

    /// Each new run under the plan's order, or as long as it really took under this plan if that is longer.
    fn durations(&self, workload: &Workload, measured: &[usize], walls: &[Option<Millis>]) -> Vec<Millis> {
        let times = |job: usize| workload.jobs[job].times.as_deref();
        let runs = measured.iter().filter_map(|&job| times(job)).map(|times| times.last_run() + 1).max().unwrap_or(1);
        let duration = |run: usize| {
            let mut ratios = vec![[1.0; 3]; workload.jobs.len()];
            for (job, times) in measured.iter().filter_map(|&job| Some((job, times(job)?))) {
                ratios[job] = times.in_run(run).unwrap_or_else(|| quantile(&times.ratios, 0.5));
            }
            replayed(workload, &self.deployment, &self.order, &ratios)
                .max(walls.get(run).copied().flatten().unwrap_or_default())
        };
        (0..runs).map(duration).collect()
    }
}
