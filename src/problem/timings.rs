//! The `[timings]` table: measured runs, which replace the jobs' stated durations.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::jobs::{shard_index, shard_name};
use super::labels::name_on;
use super::market::Market;
use super::record::Record;
use super::test_list::TestsEntry;
use super::{Sharded, Workload, is_shard_name};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Capacity, Millis, Percent, Size};
use crate::catalog::Host;
use crate::history::{Attempt, Document, History, Measured, Name, Run, find_files, read_all};
use crate::timing::{Contention, JobTimes, Timings, quantile};

pub(super) const CONFIDENCE: Percent = Percent(0.9);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [timings] table")]
pub(super) struct TimingsEntry {
    pub(super) machine: Option<Size>,
    #[schemars(with = "Option<OneOrMany>")]
    files: Option<Spanned<OneOrMany>>,
    /// The text of a timings table.
    runs: Option<String>,
    /// Where listings have several: the one to take. `*` stands for any text.
    workflow: Option<String>,
    /// What the runs lack, in sentences that every answer repeats.
    #[serde(default)]
    gaps: Vec<String>,
}

/// How a problem takes runs in: of which workflow, and under which names their shards come.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    workflow: Option<String>,
    /// The name of the tests, and those of today's shards in the CI system.
    tests: String,
    ci_jobs: Vec<String>,
    /// The problem's other jobs, which are no shards however alike their names are.
    own_jobs: FxHashSet<String>,
    /// The triggers of the runs that a CI system recorded, ascending.
    pub(crate) known_runs: Vec<Millis>,
}

impl Reading {
    pub(crate) fn history(&self, files: Vec<Measured>) -> Result<History, InputError> {
        let mut history = History::merge(files)?;
        history.select_workflow(self.workflow.as_deref(), "Name one with `workflow` under [timings].")?;
        history.join_retries();
        let attempts = history.runs.iter_mut().flat_map(Run::every_attempt_mut);
        let mut names: FxHashMap<(Name, Option<Name>), Option<Name>> = FxHashMap::default();
        for attempt in attempts {
            let known = names.entry((attempt.job.clone(), attempt.runner.clone()));
            if let Some(name) = known.or_insert_with_key(|(job, label)| self.own_name(job, label.as_ref())) {
                attempt.job = name.clone();
            }
        }
        Ok(history)
    }

    /// What the problem calls a job that had this label, where that is another name.
    fn own_name(&self, job: &str, label: Option<&Name>) -> Option<Name> {
        let on_label = label.map(|label| name_on(job, label)).filter(|name| self.own_jobs.contains(name));
        let shard = || shard_index(job, &self.ci_jobs).filter(|_| !self.own_jobs.contains(job));
        on_label.or_else(|| Some(shard_name(&self.tests, shard()?))).map(Name::from)
    }
}

impl TimingsEntry {
    pub(super) fn history<'a>(
        &self,
        tests: Option<&TestsEntry>,
        own_jobs: impl Iterator<Item = &'a str>,
        source: &Source,
        folder: &Path,
    ) -> Result<(History, Reading), InputError> {
        let mut files = Vec::new();
        if let Some(text) = &self.runs {
            files.push(Document::Text(Source::new(&format!("`runs` in {}", source.name), text)).measured()?);
        }
        if let Some(patterns) = &self.files {
            let fail = |message: String| source.error(patterns.span(), message);
            files.extend(read_all(&find_files(&patterns.get_ref().0, folder).map_err(fail)?)?);
            if let Some(report) = files.iter().find(|file| file.tests.is_some()) {
                return Err(fail(format!("{} times tests, not jobs: give it as `files` under [tests]", report.file)));
            }
        }
        let (tests, ci_jobs) = tests.map(|tests| (tests.name().to_owned(), tests.ci_jobs.clone())).unwrap_or_default();
        let own_jobs = own_jobs.map(str::to_owned).collect();
        let reading = Reading { workflow: self.workflow.clone(), tests, ci_jobs, own_jobs, known_runs: Vec::new() };
        let mut history = reading.history(files)?;
        history.gaps.extend_from_slice(&self.gaps);
        let known_runs = history.runs.iter().filter(|run| run.is_from_ci()).filter_map(|run| run.trigger).collect();
        Ok((history, Reading { known_runs, ..reading }))
    }
}

pub(super) fn confidence(stated: Option<Percent>) -> Result<Percent, InputError> {
    Some(stated.unwrap_or(CONFIDENCE))
        .filter(|confidence| confidence.0 >= 0.5)
        .ok_or_else(|| InputError::new("the confidence must be at least 50%"))
}

impl Sharded {
    /// Lengthens all tests alike where recorded shards took longer. It never shortens them: a run may lack some shards.
    pub(super) fn learn(&mut self, history: &History) {
        let overhead = self.template.phases[0] + self.template.phases[2];
        let work = |shards: Vec<&Attempt>| shards.iter().map(|one| one.length() - overhead).sum::<Millis>();
        let runs = history.in_todays_split(|job| is_shard_name(job, &self.template.name));
        let runs = runs.into_iter().map(work).collect_vec();
        let factor = runs.iter().copied().sum::<Millis>().over(self.tests.work() * runs.len() as i64);
        if factor.is_finite() && factor > 1.02 {
            self.tests.stretch *= factor;
            for piece in &mut self.tests.pieces {
                piece.deviations.iter_mut().chain([&mut piece.mean]).for_each(|time| *time *= factor);
            }
        }
    }
}

impl Workload {
    /// Takes each job's times from its measured runs, and returns the measured jobs that it does not have. With
    /// `known`, contention stays as it was fitted there.
    pub(super) fn learn(&mut self, history: &History, known: Option<&Timings>) -> Vec<String> {
        if history.runs.is_empty() {
            return Vec::new();
        }
        let (mut timings, mut measured) = Timings::fit(history, self.measured_machine.get(Capacity::Cpu), known);
        let own_machines = self.jobs.iter().filter_map(|job| Some(job.runner?.size.get(Capacity::Cpu)));
        let alone = own_machines.clone().filter(|&cpu| cpu > 0.0).map(f64::recip);
        timings.highest_crowding = alone.fold(timings.highest_crowding, f64::max);
        timings.machines = own_machines.chain(timings.machines).sorted_by(f64::total_cmp).dedup().collect();
        for job in &mut self.jobs {
            if let Some(times) = measured.remove(&job.name) {
                (job.phases, job.times) = (times.phases(), Some(times));
            }
        }
        self.timings = Some(timings);
        measured.into_keys().collect()
    }

    /// The same jobs at their times in new runs, and the jobs of those runs that it does not have.
    pub(crate) fn remeasured(&self, history: &History, known: &Timings) -> (Arc<Workload>, Vec<String>) {
        let mut unmatched = Vec::new();
        (self.changed(|workload| unmatched = workload.learn(history, Some(known))), unmatched)
    }

    /// The runs of its jobs that a CI system recorded in `history`. What the market knows of waits and caps stays.
    pub(crate) fn record_of(&self, history: &History) -> Option<Record> {
        Record::new(history, self, self.market.runners.as_ref()?, &mut Market::clone(&self.market))
    }

    pub(crate) fn with_record(&self, record: Record) -> Arc<Workload> {
        self.changed(|workload| workload.record = Some(Arc::new(record)))
    }

    /// The same workload, with some jobs' executions as they were in each of a few runs, in milliseconds.
    pub(crate) fn with_executions(&self, executions: impl Iterator<Item = (usize, Vec<f64>)>) -> Arc<Workload> {
        self.changed(|workload| {
            for (job, executions) in executions {
                let job = &mut workload.jobs[job];
                job.phases[1] = Millis((executions.iter().sum::<f64>() / executions.len() as f64).round() as i64);
                job.times = Some(Arc::new(JobTimes::of_execution(job.phases, &executions)));
            }
            workload.timings.get_or_insert_with(Timings::default);
        })
    }

    /// The same workload with each job as long as it is expected to be among that many jobs for each vCPU.
    pub(crate) fn at_crowding(&self, crowding: f64) -> Arc<Workload> {
        self.with_times(crowding, |_| [1.0; 3])
    }

    /// As `at_crowding`, with each job as long as it is at most in `share` of its runs.
    pub(crate) fn at_quantile(&self, crowding: f64, share: f64) -> Arc<Workload> {
        self.with_times(crowding, |ratios| quantile(ratios, share))
    }

    fn with_times(&self, crowding: f64, pick: impl Fn(&[[f32; 3]]) -> [f32; 3]) -> Arc<Workload> {
        self.with_phases(|_, job| {
            let Some(times) = &job.times else { return job.phases };
            let ratios = pick(&times.ratios);
            let time = |phase: usize| times.at(phase, crowding, self.contention()) * f64::from(ratios[phase]);
            [0, 1, 2].map(|phase| Millis(time(phase).round() as i64))
        })
    }

    pub(crate) fn contention(&self) -> Option<&Contention> {
        self.timings.as_ref()?.contention.as_ref()
    }

    /// The jobs for each vCPU on an instance that their needs fill.
    pub(crate) fn full_crowding(&self) -> f64 {
        let footprints = self.footprints(Host::VM, &[]);
        let time: f64 = footprints.iter().map(|job| job.duration().hours()).sum();
        let area: f64 = footprints.iter().map(|job| job.share.0[0] * job.duration().hours()).sum();
        if area > 0.0 { time / area } else { self.timings.as_ref().map_or(0.0, |timings| timings.highest_crowding) }
    }
}
