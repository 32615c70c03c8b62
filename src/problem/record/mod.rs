//! A CI system's runs as they really went, in the form in which they can be played again.

mod cancelling;
mod queueing;

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::jobs::is_shard_name;
use super::market::Market;
use super::runners::{Runner, Runners};
use super::workload::Workload;
use crate::base::units::Millis;
use crate::history::{Attempt, History, Name, Run};

/// A job that the record has: one of the problem's, or one of today's shards.
#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) name: Name,
    pub(crate) is_shard: bool,
    /// Of each phase, in milliseconds, over the attempts that passed or else over all.
    pub(crate) mean: [f64; 3],
    /// The columns that it waits for.
    after: Vec<usize>,
}

/// One job in one attempt at a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RecordedJob {
    pub(crate) column: usize,
    pub(crate) runner: Runner,
    /// From the end of what it follows to its release.
    pub(crate) delay: Millis,
    /// From its release to its start, as recorded.
    pub(crate) wait: Millis,
    /// That wait without the queue behind the history's own jobs, which the simulator forms again.
    pub(crate) pickup: Millis,
    /// What it takes if nothing cancels it.
    pub(crate) phases: [Millis; 3],
    /// How long it really ran. Absent where its run was cancelled before it started.
    pub(crate) ran: Option<Millis>,
}

/// One attempt at a run. A job that it does not have was skipped.
#[derive(Debug, Default)]
pub(crate) struct Row {
    pub(crate) jobs: Vec<RecordedJob>,
    pub(crate) was_cancelled: bool,
    /// How long after its trigger it is cancelled, if it is still going.
    pub(crate) cancelled_after: Option<Millis>,
    /// How long after its end it is run again, and the row of that attempt.
    pub(crate) rerun: Option<(Millis, usize)>,
}

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) columns: Vec<Column>,
    /// The first attempt of each run, in order, and then the reruns.
    pub(crate) rows: Vec<Row>,
    pub(crate) runs: usize,
    /// For each provider that ran a job, the median of the waits there.
    pub(crate) usual_waits: BTreeMap<String, Millis>,
    /// Whether a push cancels its branch's earlier run, on some branches at least.
    pub(crate) cancels_superseded: bool,
    /// Whether every run is all of the problem's jobs, once and to their end, and the history has no other runs.
    pub(crate) is_plain: bool,
}

/// One attempt at a run, as the history has it.
struct Try<'h> {
    branch: Option<&'h Name>,
    trigger: Millis,
    /// Each with its column, in the order of its row's jobs.
    ran: Vec<(usize, &'h Attempt)>,
    unstarted: Vec<(usize, &'h Attempt)>,
}

impl Try<'_> {
    fn end(&self) -> Millis {
        self.ran.iter().map(|one| one.1.end()).fold(self.trigger, Millis::max)
    }
}

impl Record {
    /// Absent unless a CI system recorded some of the workload's jobs. What the record shows of startups and caps
    /// replaces the market's guesses.
    pub(super) fn new(
        history: &History,
        workload: &Workload,
        runners: &Runners,
        market: &mut Market,
    ) -> Option<Record> {
        let runs = history.runs.iter().filter(|run| run.is_from_ci()).collect_vec();
        let (columns, in_order) = columns(&runs, workload);
        (!columns.is_empty()).then_some(())?;
        let column_of: FxHashMap<&str, usize> = columns.iter().map(|column| &*column.name).zip(0..).collect();
        let (mut tries, mut reruns): (Vec<Try>, Vec<(usize, Try)>) = Default::default();
        for (position, run) in runs.iter().enumerate() {
            let (mut attempts, mut earlier) = (tries_of(run, &column_of).into_iter(), position);
            tries.extend(attempts.next());
            for rerun in attempts {
                reruns.push((std::mem::replace(&mut earlier, runs.len() + reruns.len()), rerun));
            }
        }
        let stated: FxHashMap<&str, Option<&Name>> =
            workload.jobs.iter().map(|job| (&*job.name, job.runs_on.as_ref())).collect();
        let of_shards = workload.sharded.as_ref().and_then(|sharded| sharded.template.runs_on.as_ref());
        let runner = |one: &Attempt| {
            runners.of(one.runner.as_ref().or_else(|| stated.get(&*one.job).copied().unwrap_or(of_shards)))
        };
        let mut rows = tries.iter().map(|first| row(first, &columns, runner)).collect_vec();
        for (earlier, rerun) in reruns {
            rows[earlier].rerun = Some(((rerun.trigger - tries[earlier].end()).max(Millis::ZERO), rows.len()));
            rows.push(row(&rerun, &columns, runner));
            tries.push(rerun);
        }
        let usual_waits = queueing::learn(&tries, &mut rows, market);
        let cancels_superseded = cancelling::learn(&tries[..runs.len()], &mut rows, &columns, &in_order);
        let is_whole = |(row, attempt): (&Row, &Try)| {
            row.jobs.len() == workload.jobs.len()
                && row.cancelled_after.is_none()
                && (runs.len() == 1 || attempt.ran.iter().all(|one| one.1.has_passed()))
        };
        let is_plain = workload.sharded.is_none()
            && rows.len() == runs.len()
            && runs.len() == history.runs.len()
            && rows.iter().zip(&tries).all(is_whole);
        Some(Record { columns, rows, runs: runs.len(), usual_waits, cancels_superseded, is_plain })
    }

    /// Each different runner of a column, the latest first.
    pub(crate) fn runners(&self) -> Vec<Vec<Runner>> {
        let mut runners = vec![Vec::new(); self.columns.len()];
        let (firsts, reruns) = self.rows.split_at(self.runs);
        for job in firsts.iter().rev().chain(reruns).flat_map(|row| &row.jobs) {
            if !runners[job.column].contains(&job.runner) {
                runners[job.column].push(job.runner);
            }
        }
        runners
    }
}

/// The workload's jobs that ran, and then today's shards by number. Also gives them each after those that it follows.
fn columns(runs: &[&Run], workload: &Workload) -> (Vec<Column>, Vec<usize>) {
    // For each job: the sums of its phases and their number, over all attempts and over those that passed.
    let mut sums: FxHashMap<&Name, [([f64; 3], f64); 2]> = FxHashMap::default();
    for attempt in runs.iter().flat_map(|run| &run.attempts) {
        for (phases, count) in &mut sums.entry(&attempt.job).or_default()[..=usize::from(attempt.has_passed())] {
            phases.iter_mut().zip(attempt.held()).for_each(|(sum, time)| *sum += time.0 as f64);
            *count += 1.0;
        }
    }
    let first_shard = workload.sharded.as_ref().map_or(workload.jobs.len(), |sharded| sharded.first);
    let name_of: FxHashMap<&str, &Name> = sums.keys().map(|&name| (&**name, name)).collect();
    let own = (0..first_shard).filter_map(|job| Some((job, *name_of.get(&*workload.jobs[job].name)?)));
    let is_shard = |name: &&Name| workload.sharded.as_ref().is_some_and(|own| is_shard_name(name, &own.template.name));
    let shards = sums.keys().copied().filter(is_shard).sorted_by_key(|&name| (name.len(), name));
    let listed = own.chain(shards.map(|name| (first_shard, name))).collect_vec();
    let columns_of = listed.iter().map(|column| column.0).zip(0..).into_group_map();
    let of_jobs = |jobs: &[usize]| jobs.iter().filter_map(|job| columns_of.get(job)).flatten().copied().collect_vec();
    let column = |&(job, name): &(usize, &Name)| {
        let [all, passed] = sums[name];
        let (phases, count) = if passed.1 > 0.0 { passed } else { all };
        let (mean, after) = (phases.map(|sum| sum / count), of_jobs(&workload.jobs[job].after));
        Column { name: name.clone(), is_shard: job == first_shard, mean, after }
    };
    (listed.iter().map(column).collect(), of_jobs(&workload.order))
}

/// There is at least one. Attempts in which nothing ran are passed over where a later one has jobs.
fn tries_of<'h>(run: &'h Run, column_of: &FxHashMap<&str, usize>) -> Vec<Try<'h>> {
    let numbered = |attempts: &'h [Attempt], number: u32| {
        let own = attempts.iter().filter(|one| one.number == number);
        own.filter_map(|one| Some((*column_of.get(&*one.job)?, one))).unique_by(|one| one.0).collect_vec()
    };
    let attempt = |number: u32| {
        let (ran, unstarted) = (numbered(&run.attempts, number), numbered(&run.unstarted, number));
        let released = ran.iter().map(|one| one.1.release()).chain(run.trigger.filter(|_| number == 1));
        Try { branch: run.branch.as_ref(), trigger: released.min().unwrap_or_default(), ran, unstarted }
    };
    let numbers = run.attempts.iter().map(|one| one.number).sorted_unstable().dedup();
    let tries = numbers.map(attempt).filter(|attempt| !attempt.ran.is_empty()).collect_vec();
    if tries.is_empty() { vec![attempt(1)] } else { tries }
}

fn row(attempt: &Try, columns: &[Column], runner: impl Fn(&Attempt) -> Runner) -> Row {
    let ends: FxHashMap<usize, Millis> = attempt.ran.iter().map(|&(column, one)| (column, one.end())).collect();
    let job = |&(column, one): &(usize, &Attempt)| {
        let ready = ready(column, columns, &ends).unwrap_or(attempt.trigger);
        let wait = one.wait.unwrap_or_default();
        RecordedJob {
            column,
            runner: runner(one),
            delay: (one.release() - ready).max(Millis::ZERO),
            wait,
            pickup: wait,
            phases: one.held(),
            ran: Some(one.length()),
        }
    };
    Row { jobs: attempt.ran.iter().map(job).collect(), ..Row::default() }
}

/// When the last job ended that a column waits for, directly or through jobs that were skipped.
fn ready(column: usize, columns: &[Column], ends: &FxHashMap<usize, Millis>) -> Option<Millis> {
    let (mut latest, mut skipped, mut next) = (None, Vec::new(), 0);
    let mut earlier = &columns[column].after;
    loop {
        for &job in earlier {
            latest = latest.max(ends.get(&job).copied());
            skipped.extend((!ends.contains_key(&job) && !skipped.contains(&job)).then_some(job));
        }
        let Some(&job) = skipped.get(next) else { return latest };
        (earlier, next) = (&columns[job].after, next + 1);
    }
}
