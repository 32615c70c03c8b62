//! What recorded waits say: how soon a free runner starts, and how many there are.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Row, Try};
use crate::base::units::Millis;
use crate::catalog::{Cap, Offer};
use crate::problem::market::Market;
use crate::timing::quantile;

/// One job on a provider's runner.
struct Held {
    row: usize,
    position: usize,
    offer: usize,
    release: Millis,
    start: Millis,
    end: Millis,
}

/// Sets each job's `pickup`, corrects the market, and returns each provider's median wait for a free runner.
pub(super) fn learn(tries: &[Try], rows: &mut [Row], market: &mut Market) -> BTreeMap<String, Millis> {
    let mut by_provider: BTreeMap<&str, Vec<Held>> = BTreeMap::new();
    for (row, attempt) in tries.iter().enumerate() {
        for (position, (_, one)) in attempt.ran.iter().enumerate() {
            let (offer, start) = (rows[row].jobs[position].runner.offer, one.end() - one.length());
            let held =
                Held { row, position, offer, release: start - rows[row].jobs[position].wait, start, end: one.end() };
            by_provider.entry(&market.offers[offer].provider.name).or_default().push(held);
        }
    }
    let by_provider = by_provider.into_iter().map(|(provider, jobs)| (provider.to_owned(), jobs)).collect_vec();
    let mut usual_waits = BTreeMap::new();
    for (provider, jobs) in by_provider {
        // Most jobs of a busy repository may have queued, so only the others tell how soon a free runner starts.
        let unhindered = in_order(&jobs, peak(jobs.iter(), Millis::ZERO)).filter(|(_, is_behind)| !is_behind);
        let waits = unhindered.map(|(job, _)| job.start - job.release).sorted_unstable().collect_vec();
        let usual = quantile(&waits, 0.5);
        let shortest = jobs.iter().map(|job| job.start - job.release).fold(usual, Millis::min);
        let caps = jobs.iter().map(|job| job.offer).unique().flat_map(|offer| market.offers[offer].caps.clone());
        let caps = caps.sorted().dedup().collect_vec();
        let most = peak(jobs.iter(), usual);
        // Waits behind the history's own jobs are formed again where the cap is known: stated, or seen to be reached.
        if caps.iter().any(|cap| cap.is_stated || most >= cap.limit) {
            for (job, _) in in_order(&jobs, most).filter(|(_, is_behind)| *is_behind) {
                let job = &mut rows[job.row].jobs[job.position];
                job.pickup = job.wait.min(usual);
            }
        }
        for cap in caps.iter().filter(|cap| !cap.is_stated) {
            let seen = peak(jobs.iter().filter(|job| market.offers[job.offer].caps.contains(cap)), Millis::ZERO);
            raise(market.offers.iter_mut().filter(|offer| offer.provider.name == provider), cap, seen);
        }
        // The solver plans with the shortest wait, so that its bounds hold. The simulator plays each job's own.
        for offer in market.offers.iter_mut().filter(|offer| offer.provider.name == provider) {
            if offer.is_startup_estimated && offer.billed_startup == Millis::ZERO {
                (offer.startup, offer.is_startup_estimated) = (shortest, false);
            }
        }
        usual_waits.insert(provider, usual);
    }
    usual_waits
}

/// The most jobs that had a runner at once, if each has it from up to `before` its start.
fn peak<'a>(jobs: impl Iterator<Item = &'a Held>, before: Millis) -> u32 {
    let edges = jobs.flat_map(|job| [((job.start - before).max(job.release), 1), (job.end, -1)]).sorted_unstable();
    edges.scan(0, |running, (_, change): (_, i64)| Some((*running += change, *running).1)).max().unwrap_or(0) as u32
}

/// The jobs as they were released, each with whether it found `count` others running or waiting.
fn in_order(jobs: &[Held], count: u32) -> impl Iterator<Item = (&Held, bool)> {
    let ends = jobs.iter().map(|job| job.end).sorted_unstable().collect_vec();
    jobs.iter().sorted_unstable_by_key(|job| (job.release, job.start)).enumerate().map(move |(earlier, job)| {
        let going = earlier.saturating_sub(ends.partition_point(|&end| end <= job.release));
        (job, going >= count.max(1) as usize)
    })
}

/// An account that has run more jobs at once than the catalog's plan allows has a larger plan.
fn raise<'a>(offers: impl Iterator<Item = &'a mut Offer>, cap: &Cap, seen: u32) {
    for offer in offers {
        let raised = |own: &Cap| Cap { limit: if own == cap { own.limit.max(seen) } else { own.limit }, ..own.clone() };
        offer.set_caps(offer.caps.iter().map(raised).collect());
    }
}
