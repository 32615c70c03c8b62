//! Which runs were cancelled and why, and what they would have taken otherwise.
//!
//! Where a push cancels its branch's earlier run, a faster deployment finishes runs that were cancelled, and a slower
//! one loses others. So the rule is kept, and not its outcome.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Column, RecordedJob, Row, Try};
use crate::base::units::Millis;
use crate::history::{CLOCK_SKEW, Name, Outcome};
use crate::timing::quantile;

/// A cancelled job stops within this time: GitHub then ends it by force.
const LONGEST_LAG: Millis = Millis(5 * Millis::MINUTE.0);
/// A run that goes on this long after the next push was not cancelled by it.
const SURVIVED: Millis = Millis::MINUTE;

/// When a run's cancelled jobs ended: the first and the last of them. Absent where it has none that was ever released.
fn stopped(attempt: &Try) -> Option<(Millis, Millis)> {
    let cancelled = attempt.ran.iter().chain(&attempt.unstarted).map(|one| one.1);
    let cancelled = cancelled.filter(|one| one.outcome == Outcome::Cancelled && one.end() > one.release());
    cancelled.map(|one| one.end()).minmax().into_option()
}

/// Marks the rows of `tries`, and completes those that were cut short. Returns whether any branch follows the rule.
pub(super) fn learn(tries: &[Try], rows: &mut Vec<Row>, columns: &[Column], in_order: &[usize]) -> bool {
    let mut following: FxHashMap<&Name, Millis> = FxHashMap::default();
    let mut next_pushes =
        tries.iter().rev().map(|attempt| following.insert(attempt.branch?, attempt.trigger)).collect_vec();
    next_pushes.reverse();
    // For each branch: the runs that its next push cancelled, less those that outlived it.
    let (mut evidence, mut lags): (FxHashMap<&Name, i64>, Vec<Millis>) = Default::default();
    for (index, (attempt, &next_push)) in tries.iter().zip(&next_pushes).enumerate() {
        let stopped = stopped(attempt);
        let lag = stopped.zip(next_push).map(|((_, last), push)| last - push);
        let lag = lag.filter(|lag| (-CLOCK_SKEW..=LONGEST_LAG).contains(lag));
        let has_survived = next_push.is_some_and(|push| attempt.end() > push + SURVIVED);
        if let Some(branch) = attempt.branch.filter(|_| lag.is_some() || has_survived) {
            *evidence.entry(branch).or_default() += if lag.is_some() { 1 } else { -1 };
        }
        lags.extend(lag.map(|lag| lag.max(Millis::ZERO)));
        // A failure may cancel the rest of its matrix. That run has ended, and was not cancelled.
        let has_failed_by =
            |time: Millis| attempt.ran.iter().any(|(_, one)| one.outcome == Outcome::Failed && one.end() <= time);
        let cancelled = stopped.filter(|&(first, _)| lag.is_some() || !has_failed_by(first));
        (rows[index].was_cancelled, rows[index].was_superseded) = (cancelled.is_some(), lag.is_some());
        rows[index].cancelled_after = cancelled.map(|(_, last)| last - attempt.trigger);
        if let Some(aftermath) = cancelled.and_then(|(_, last)| aftermath(attempt, &rows[index], last)) {
            rows[index].aftermath = Some(rows.len());
            rows.push(aftermath);
        }
    }
    lags.sort_unstable();
    let is_the_rule = evidence.values().map(|balance| balance.signum()).sum::<i64>() > 0;
    let cancels = |branch: &Name| evidence.get(branch).map_or(is_the_rule, |&balance| balance > 0);
    for ((attempt, row), next_push) in tries.iter().zip(&mut *rows).zip(next_pushes) {
        if let Some(push) = next_push.filter(|_| !row.was_cancelled && attempt.branch.is_some_and(cancels)) {
            row.cancelled_after = Some(push + quantile(&lags, 0.5) - attempt.trigger);
        }
    }
    complete(tries, rows, columns, in_order);
    evidence.values().any(|&balance| balance > 0)
}

/// What a run's jobs still did after it was cancelled at `time`. Absent where that is nothing.
fn aftermath(attempt: &Try, row: &Row, time: Millis) -> Option<Row> {
    let later = row.jobs.iter().zip(&attempt.ran).filter(|(_, (_, one))| one.end() > time + CLOCK_SKEW);
    let rest = later.map(|(&job, (_, one))| match one.end() - time {
        left if left < one.length() => RecordedJob { phases: [Millis::ZERO, left, Millis::ZERO], ..job },
        _ => job,
    });
    Some(Row { jobs: rest.collect(), ..Row::default() }).filter(|row| !row.jobs.is_empty())
}

/// Gives a cancelled job the time of one that passed and took longer. Jobs that were never released are as in a run
/// that was not cancelled, so that they are skipped as often.
fn complete(tries: &[Try], rows: &mut [Row], columns: &[Column], in_order: &[usize]) {
    let whole = (0..tries.len()).filter(|&row| !rows[row].was_cancelled && !rows[row].jobs.is_empty()).collect_vec();
    if whole.len() == tries.len() {
        return;
    }
    let length = |job: &RecordedJob| job.phases.into_iter().sum::<Millis>();
    let mut passed: Vec<Vec<RecordedJob>> = vec![Vec::new(); columns.len()];
    for (&job, (_, one)) in rows.iter().zip(tries).flat_map(|(row, attempt)| row.jobs.iter().zip(&attempt.ran)) {
        passed[job.column].extend(one.has_passed().then_some(job));
    }
    passed.iter_mut().for_each(|jobs| jobs.sort_by_key(length));
    let mut rng = fastrand::Rng::with_seed(0);
    for (index, attempt) in tries.iter().enumerate() {
        let Some(cancelled) = rows[index].cancelled_after.filter(|_| rows[index].was_cancelled) else { continue };
        let (mut jobs, mut is_cut) = (std::mem::take(&mut rows[index].jobs), vec![false; columns.len()]);
        let mut is_settled = vec![false; columns.len()];
        for (job, (_, one)) in jobs.iter_mut().zip(&attempt.ran) {
            (is_settled[job.column], is_cut[job.column]) = (true, one.outcome == Outcome::Cancelled);
            let longer =
                &passed[job.column][passed[job.column].partition_point(|other| length(other) <= one.length())..];
            if let Some(other) = rng.choice(longer).filter(|_| is_cut[job.column]) {
                (job.phases, job.pace) = (other.phases, other.pace);
            }
        }
        for &(column, one) in &attempt.unstarted {
            let was_queued = one.outcome == Outcome::Cancelled && one.end() > one.release();
            if let Some(other) = rng.choice(&passed[column]).filter(|_| was_queued && !is_settled[column]) {
                jobs.push(RecordedJob { ran: None, ..*other });
                (is_settled[column], is_cut[column]) = (true, true);
            }
            // What is skipped at the very end may have been skipped because of the cancelling.
            is_settled[column] |=
                one.outcome == Outcome::Skipped && one.end() + CLOCK_SKEW < attempt.trigger + cancelled;
        }
        let model = rng.choice(&whole).map_or(&[][..], |&row| &rows[row].jobs);
        for &column in in_order.iter().filter(|&&column| !is_settled[column]) {
            is_cut[column] = columns[column].after.iter().any(|&earlier| is_cut[earlier]);
            let job = model.iter().find(|job| job.column == column).filter(|_| is_cut[column]);
            jobs.extend(job.map(|job| RecordedJob { ran: None, ..*job }));
        }
        rows[index].jobs = jobs;
    }
}
