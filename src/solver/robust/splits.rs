//! The ways to split the tests that are worth a search.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::problem::{Project, Sharded, Split, Workload};
use crate::solver::params::VARIANTS;

/// The workload under each split that could be the cheapest on these offers. Without tests, the workload itself.
///
/// Each shard pays its setup, so more than the deadline asks for help only to fill a VM or a billing period.
pub(crate) fn variants(workload: &Arc<Workload>, offers: &[usize], deadline: Millis) -> Vec<Arc<Workload>> {
    let Some(Sharded { tests, template, first }) = workload.sharded.as_deref() else { return vec![workload.clone()] };
    let offers = offers.iter().map(|&offer| &workload.market.offers[offer]).collect_vec();
    let (host, empty) = (offers[0].host(), workload.with_shards(vec![template.clone()]));
    let project = Project::new(&empty, host, &[]);
    let (shard, is_vm) = (&project.activities[*first], host.kind == Kind::Vm);
    let preparation = workload.instance_setup + workload.instance_teardown;
    let longest = offers.iter().map(|offer| offer.max_duration.unwrap_or(Millis::NEVER)).max().unwrap_or(Millis::NEVER);
    let window = |startup: Millis, deadline: Millis| {
        let lead = startup + workload.instance_setup;
        let wait = if is_vm { Millis::ZERO } else { lead };
        let following = if shard.followers.is_empty() { Millis::ZERO } else { wait };
        let around = project.heads(|_| (wait, lead))[*first] + shard.tail + following + workload.instance_teardown;
        (deadline - around).min(longest - shard.duration - preparation).scaled(host.speed)
    };
    let startups =
        offers.iter().map(|offer| offer.startup).chain(is_vm.then_some(Millis::ZERO)).sorted().dedup().collect_vec();
    let (mut splits, gap): (Vec<Split>, _) = (Vec::new(), workload.demand.shortest_gap());
    for &startup in startups.iter().take(3).chain(startups.last()).dedup() {
        let Some(fewest) = tests.within(window(startup, deadline)) else { continue };
        let count = fewest.len();
        splits.push(fewest);
        let metered = offers.iter().filter(|offer| offer.startup == startup).flat_map(|offer| {
            offer
                .billings
                .iter()
                .filter(|billing| billing.term.is_none())
                .map(|billing| (billing.period, offer.billed_startup))
        });
        for (period, billed) in metered.filter(|rule| rule.0 > Millis::SECOND && count > 1).unique().take(2) {
            let [period, overhead] =
                [period, billed + preparation + shard.duration].map(|time| time.scaled(host.speed));
            let longest = window(startup, deadline);
            // A deadline that ends within a period leaves part of it unused in every shard, so more and shorter ones
            // may pay.
            let whole_periods = Millis((longest + overhead).0 / period.0 * period.0) - overhead;
            let counts = [count].into_iter().chain(tests.within(whole_periods).map(|split| split.len())).dedup();
            splits.extend(counts.filter_map(|count| tests.in_periods(count, period, overhead, longest)));
        }
        let is_supplied = template.uses.iter().any(|used| workload.resources[used.0].service.is_some());
        if !project.runs_alone(shard) || is_supplied {
            let counts = [count + 1, count.next_multiple_of(4), count.next_power_of_two()];
            splits.extend(counts.map(|count| tests.balanced(count)));
        }
    }
    // A run that ends before the next one starts needs no second set of what is limited or stays on.
    let is_limited = offers.iter().any(|offer| offer.max_instances.is_some())
        || !project.runs_alone(shard)
        || project.locks.len() > 2;
    splits.extend((is_limited && gap < deadline).then(|| tests.within(window(startups[0], gap))).flatten());
    // Where runs queue, the wait takes a part of the deadline. More shards leave time for it, but lengthen the queue.
    let runs = workload.demand.copies(deadline.min(workload.demand.horizon));
    let shards = splits.first().map_or(0, Vec::len);
    let can_queue =
        offers.iter().filter_map(|offer| offer.max_instances).any(|cap| runs > 1 && runs * shards > cap as usize);
    let shares = VARIANTS.left_by_a_queue.into_iter().filter(|_| can_queue && !workload.is_played());
    splits.extend(shares.filter_map(|share| tests.within(window(startups[0], deadline.scaled(share)))));
    // Only the shard that failed is run again, so a few shards may cost less than one or two.
    let has_reruns = workload.record.as_ref().is_some_and(|record| record.rows.len() > record.runs);
    let finer = (shards + 1..=VARIANTS.most_shards_for_reruns).filter(|_| has_reruns && shards > 0);
    splits.extend(finer.map(|count| tests.balanced(count)));
    splits.iter().unique().map(|split| workload.with_split(split)).collect()
}
