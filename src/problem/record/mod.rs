//! A CI system's runs as they really went, in the form in which they can be played again.

mod approvals;
mod cancelling;
mod paces;
mod queueing;

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

pub(super) use self::paces::Paces;
use super::jobs::is_shard_name;
use super::market::Market;
use super::runners::{Runner, Runners};
use super::workload::Workload;
use crate::base::units::Millis;
use crate::history::{Attempt, History, Name, Run};

/// A CI system takes no longer to release a job once another has ended.
const LONGEST_DISPATCH: Millis = Millis::MINUTE;

/// A job that the record has: one of the problem's, or one of today's shards.
#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) name: Name,
    pub(crate) is_shard: bool,
    /// Of each phase, in milliseconds and at today's pace, over the attempts that tell its duration.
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
    /// That delay without a wait for other jobs, which another plan may not have.
    pub(crate) own_delay: Millis,
    /// From its release to its start, as recorded.
    pub(crate) wait: Millis,
    /// That wait without the queue behind the history's own jobs, which the simulator forms again.
    pub(crate) pickup: Millis,
    /// What it takes if nothing cancels it.
    pub(crate) phases: [Millis; 3],
    /// The factor that brings them to how the job runs now. See [`Paces`].
    pub(crate) pace: f64,
    /// How long it really ran. Absent where its run was cancelled before it started.
    pub(crate) ran: Option<Millis>,
}

impl RecordedJob {
    /// Whether it waited for something outside its run, such as an approval.
    pub(crate) fn was_held(&self) -> bool {
        self.own_delay > LONGEST_DISPATCH
    }
}

/// One attempt at a run. A job that it does not have was skipped.
#[derive(Debug, Default)]
pub(crate) struct Row {
    pub(crate) jobs: Vec<RecordedJob>,
    pub(crate) was_cancelled: bool,
    /// Whether it was a later push that cancelled it, so that a faster run would have got to its end.
    pub(crate) was_superseded: bool,
    /// How long after its trigger it is cancelled, if it is still going.
    pub(crate) cancelled_after: Option<Millis>,
    /// The row of the jobs that ran on after it was cancelled, as those with `if: always()` do.
    pub(crate) aftermath: Option<usize>,
    /// How long after its end it is run again, and the row of that attempt.
    pub(crate) rerun: Option<(Millis, usize)>,
}

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) columns: Vec<Column>,
    /// The first attempt of each run, in order, and then the reruns and aftermaths.
    pub(crate) rows: Vec<Row>,
    pub(crate) runs: usize,
    /// For each provider that ran a job, the median wait for a free runner.
    pub(crate) usual_waits: BTreeMap<String, Millis>,
    /// Whether a push cancels its branch's earlier run, on some branches at least.
    pub(crate) cancels_superseded: bool,
    /// Whether every run is all of the problem's jobs, once and to their end, and the history has no other runs.
    pub(crate) is_plain: bool,
    pub(crate) paces: Paces,
}

/// One attempt at a run, as the history has it.
struct Try<'h> {
    branch: Option<&'h Name>,
    trigger: Millis,
    /// How many shards its run has.
    shards: usize,
    /// Each with its column, in the order of its row's jobs.
    ran: Vec<(usize, &'h Attempt)>,
    unstarted: Vec<(usize, &'h Attempt)>,
}

impl Try<'_> {
    fn has_an_end_just_before(&self, time: Millis) -> bool {
        self.ran.iter().any(|(_, one)| (time - LONGEST_DISPATCH..=time).contains(&one.end()))
    }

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
        (!runs.is_empty()).then_some(())?;
        let own_label = workload.label_by_name();
        let offer = |label: Option<&Name>| Some(runners.of(label).offer).filter(|&at| market.offers[at].is_priced());
        let paces = Paces::new(history, workload, offer);
        let (columns, in_order) = columns(&runs, workload, &paces);
        (!columns.is_empty()).then_some(())?;
        let column_of: FxHashMap<&str, usize> = columns.iter().map(|column| &*column.name).zip(0..).collect();
        let (mut tries, mut reruns): (Vec<Try>, Vec<(usize, Try)>) = Default::default();
        for (position, run) in runs.iter().enumerate() {
            let (mut attempts, mut earlier) = (tries_of(run, &column_of, &paces).into_iter(), position);
            tries.extend(attempts.next());
            for rerun in attempts {
                reruns.push((std::mem::replace(&mut earlier, runs.len() + reruns.len()), rerun));
            }
        }
        let runner = |one: &Attempt| runners.of(one.runner.as_ref().or_else(|| own_label(&one.job)));
        let mut rows = tries.iter().map(|first| row(first, &columns, &paces, runner)).collect_vec();
        for (earlier, rerun) in reruns {
            rows[earlier].rerun = Some(((rerun.trigger - tries[earlier].end()).max(Millis::ZERO), rows.len()));
            rows.push(row(&rerun, &columns, &paces, runner));
            tries.push(rerun);
        }
        follow_runs_on(&mut rows, &columns, |column| own_label(&column.name).map(|label| runners.of(Some(label))));
        approvals::learn(&tries, &mut rows);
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
        Some(Record { columns, rows, runs: runs.len(), usual_waits, cancels_superseded, is_plain, paces })
    }

    /// Whether a run that was not cancelled went without one of the jobs.
    pub(crate) fn skips_jobs(&self) -> bool {
        self.rows[..self.runs].iter().any(|row| !row.was_cancelled && row.jobs.len() < self.columns.len())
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
fn columns(runs: &[&Run], workload: &Workload, paces: &Paces) -> (Vec<Column>, Vec<usize>) {
    // For each job: the greatest weight of its attempts, the sums of the phases of those that have it, and their number.
    let mut sums: FxHashMap<&Name, (u8, [f64; 3], f64)> = FxHashMap::default();
    for run in runs {
        let shards = paces.shards_in(run);
        for (attempt, pace) in run.attempts.iter().map(|attempt| (attempt, paces.of(attempt, shards))) {
            let (weight, phases, count) = sums.entry(&attempt.job).or_default();
            if attempt.weight() > *weight {
                (*weight, *phases, *count) = (attempt.weight(), [0.0; 3], 0.0);
            }
            if attempt.weight() == *weight {
                phases.iter_mut().zip(attempt.held()).for_each(|(sum, time)| *sum += time.0 as f64 * pace);
                *count += 1.0;
            }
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
        let (_, phases, count) = sums[name];
        let (mean, after) = (phases.map(|sum| sum / count), of_jobs(&workload.jobs[job].after));
        Column { name: name.clone(), is_shard: job == first_shard, mean, after }
    };
    (listed.iter().map(column).collect(), of_jobs(&workload.order))
}

/// There is at least one. Attempts in which nothing ran are passed over where a later one has jobs.
fn tries_of<'h>(run: &'h Run, column_of: &FxHashMap<&str, usize>, paces: &Paces) -> Vec<Try<'h>> {
    let shards = paces.shards_in(run);
    let numbered = |attempts: &'h [Attempt], number: u32| {
        let own = attempts.iter().filter(|one| one.number == number);
        own.filter_map(|one| Some((*column_of.get(&*one.job)?, one))).unique_by(|one| one.0).collect_vec()
    };
    let attempt = |number: u32| {
        let (ran, unstarted) = (numbered(&run.attempts, number), numbered(&run.unstarted, number));
        let released = ran.iter().map(|one| one.1.release()).chain(run.trigger.filter(|_| number == 1));
        Try { branch: run.branch.as_ref(), trigger: released.min().unwrap_or_default(), shards, ran, unstarted }
    };
    let numbers = run.attempts.iter().map(|one| one.number).sorted_unstable().dedup();
    let tries = numbers.map(attempt).filter(|attempt| !attempt.ran.is_empty()).collect_vec();
    if tries.is_empty() { vec![attempt(1)] } else { tries }
}

fn row(attempt: &Try, columns: &[Column], paces: &Paces, runner: impl Fn(&Attempt) -> Runner) -> Row {
    let ends: FxHashMap<usize, Millis> = attempt.ran.iter().map(|&(column, one)| (column, one.end())).collect();
    let job = |&(column, one): &(usize, &Attempt)| {
        let ready = ready(column, columns, &ends).unwrap_or(attempt.trigger);
        let (delay, wait) = ((one.release() - ready).max(Millis::ZERO), one.wait.unwrap_or_default());
        let waited_for_a_job = delay > LONGEST_DISPATCH && attempt.has_an_end_just_before(one.release());
        RecordedJob {
            column,
            runner: runner(one),
            delay,
            own_delay: if waited_for_a_job { LONGEST_DISPATCH } else { delay },
            pace: paces.of(one, attempt.shards),
            wait,
            pickup: wait,
            phases: one.held(),
            ran: Some(one.length()),
        }
    };
    Row { jobs: attempt.ran.iter().map(job).collect(), ..Row::default() }
}

/// A job whose `runs_on` names a runner that it never had has been moved by the user, and is billed there.
fn follow_runs_on(rows: &mut [Row], columns: &[Column], stated: impl Fn(&Column) -> Option<Runner>) {
    let mut moved_to = columns.iter().map(stated).collect_vec();
    let mut have_shards_stayed = false;
    for job in rows.iter().flat_map(|row| &row.jobs) {
        if moved_to[job.column].take_if(|stated| stated.offer == job.runner.offer).is_some() {
            have_shards_stayed |= columns[job.column].is_shard;
        }
    }
    for job in rows.iter_mut().flat_map(|row| &mut row.jobs) {
        let has_stayed = have_shards_stayed && columns[job.column].is_shard;
        job.runner = moved_to[job.column].filter(|_| !has_stayed).unwrap_or(job.runner);
    }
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
