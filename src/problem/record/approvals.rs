//! Waits that were not for a runner. GitHub counts the wait for an approval as part of a job's time in the queue.

use itertools::Itertools;

use super::{LONGEST_DISPATCH, Row, Try};
use crate::base::units::Millis;
use crate::timing::quantile;

/// A job is taken to be held if it waits long in this share of its runs, and prompt if it does not in as many.
const MOST_RUNS: f64 = 0.75;
/// Fewer runs may show that by chance.
const FEWEST_RUNS: usize = 5;

/// Where one job mostly waits long and another gets the same runner at once, the difference becomes a delay.
pub(super) fn learn(tries: &[Try], rows: &mut [Row]) {
    // A job that starts when another of its run ends has queued behind that one.
    let waits = tries.iter().zip(&*rows).flat_map(|(attempt, row)| {
        attempt.ran.iter().zip(&row.jobs).map(|((_, one), job)| {
            let is_explained = job.wait > LONGEST_DISPATCH && attempt.has_an_end_just_before(one.release() + job.wait);
            ((job.runner.offer, job.column), if is_explained { Millis::ZERO } else { job.wait })
        })
    });
    let mut waits = waits.into_group_map();
    waits.retain(|_, own| own.len() >= FEWEST_RUNS);
    waits.values_mut().for_each(|own| own.sort_unstable());
    let prompt = waits.iter().map(|(&(offer, _), own)| (offer, quantile(own, MOST_RUNS))).into_grouping_map().min();
    let is_held = |(offer, _): (usize, usize), own: &[Millis]| {
        prompt[&offer] <= LONGEST_DISPATCH && quantile(own, 1.0 - MOST_RUNS) > prompt[&offer] + LONGEST_DISPATCH
    };
    let held = waits.iter().filter(|&(&job, own)| is_held(job, own)).map(|(&job, _)| job).collect_vec();
    for job in rows.iter_mut().flat_map(|row| &mut row.jobs) {
        if held.contains(&(job.runner.offer, job.column)) {
            let extra = job.wait - job.wait.min(prompt[&job.runner.offer]);
            (job.delay, job.own_delay) = (job.delay + extra, job.own_delay + extra);
            (job.wait, job.pickup) = (job.wait - extra, job.pickup - extra);
        }
    }
}
