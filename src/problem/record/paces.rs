//! Jobs that have had another runner, or another number of shards beside them, than they have now.
//!
//! Today's bill takes such attempts as they were. An option is planned from how a job runs now, so their times are
//! brought to that pace first. How much each differed from its like is kept.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::history::{Attempt, History, Name, Run, has_settled};
use crate::problem::{Workload, is_shard_name, labels_by_job};

/// What a job's time depends on: its runner's offer, where that is known, and for a shard the number of them.
type Setting = (Option<usize>, usize);

/// For each job, the factor on its times under each label and number of shards that is not its own.
#[derive(Debug, Default)]
pub(crate) struct Paces {
    factors: FxHashMap<Name, Vec<(Option<Name>, usize, f64)>>,
    /// What the shards are named after.
    tests: Option<String>,
}

impl Paces {
    /// `offer` gives what a label stands for.
    pub(in crate::problem) fn new(
        history: &History,
        workload: &Workload,
        offer: impl Fn(Option<&Name>) -> Option<usize>,
    ) -> Paces {
        let (own_label, sharded) = (workload.label_by_name(), workload.sharded.as_ref());
        let mut paces = Paces { tests: sharded.map(|sharded| sharded.template.name.clone()), ..Paces::default() };
        let mut totals: FxHashMap<(&Name, Option<&Name>, usize), (f64, f64)> = FxHashMap::default();
        for run in history.runs.iter().filter(|run| run.is_from_ci()) {
            let shards = paces.shards_in(run);
            for one in run.attempts.iter().filter(|one| one.has_passed()) {
                let total = totals.entry((&one.job, one.runner.as_ref(), paces.split(&one.job, shards))).or_default();
                *total = (total.0 + one.length().0 as f64, total.1 + 1.0);
            }
        }
        let shards_now = history.in_todays_split(|job| paces.is_shard(job)).first().map_or(0, Vec::len);
        let labels = labels_by_job(history);
        for (job, totals) in totals.into_iter().into_group_map_by(|total| total.0.0) {
            // A job that goes back and forth between runners may do other work on each, so its times stay as they are.
            let has_moved = has_settled(&labels[job]);
            let setting =
                |label: Option<&Name>, shards| (offer(label.filter(|_| has_moved).or(own_label(job))), shards);
            let mean = |wanted: Setting| {
                let alike = totals.iter().filter(|((_, label, shards), _)| setting(*label, *shards) == wanted);
                alike.map(|total| total.1).reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(time, count)| time / count)
            };
            let now = setting(None, paces.split(job, shards_now));
            let factors = totals.iter().filter_map(|&((_, label, shards), _)| {
                let then = Some(setting(label, shards)).filter(|&then| then != now)?;
                Some((label.cloned(), shards, mean(now)? / mean(then)?.max(1.0)))
            });
            paces
                .factors
                .extend(Some(factors.collect_vec()).filter(|own| !own.is_empty()).map(|own| (job.clone(), own)));
        }
        paces
    }

    fn is_shard(&self, job: &str) -> bool {
        self.tests.as_ref().is_some_and(|tests| is_shard_name(job, tests))
    }

    fn split(&self, job: &str, shards: usize) -> usize {
        if self.is_shard(job) { shards } else { 0 }
    }

    pub(super) fn shards_in(&self, run: &Run) -> usize {
        run.every_attempt().map(|one| &one.job).filter(|job| self.is_shard(job)).unique().count()
    }

    /// The factor for an attempt in a run with so many shards.
    pub(super) fn of(&self, attempt: &Attempt, shards: usize) -> f64 {
        let mut factors = self.factors.get(&attempt.job).into_iter().flatten();
        let own = factors.find(|own| own.0 == attempt.runner && own.1 == self.split(&attempt.job, shards));
        own.map_or(1.0, |own| own.2)
    }

    /// The jobs that have changed, by name.
    pub(crate) fn changed_jobs(&self) -> Vec<&Name> {
        self.factors.keys().sorted().collect()
    }

    pub(crate) fn apply(&self, history: &mut History) {
        for run in history.runs.iter_mut().filter(|run| !self.factors.is_empty() && run.is_from_ci()) {
            let shards = self.shards_in(run);
            for attempt in &mut run.attempts {
                let factor = self.of(attempt, shards);
                attempt.phases = attempt.phases.map(|time| time.scaled(factor));
                attempt.idle = attempt.idle.scaled(factor);
            }
        }
    }
}
