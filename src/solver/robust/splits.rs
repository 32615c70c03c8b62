//! The ways to split the tests that are worth a search, and a floor on what any split can cost.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::problem::{Job, Project, Sharded, Split, Workload};
use crate::solver::bounds::Floors;
use crate::solver::options::Objective;
use crate::solver::portfolio::enumerate::{Group, enumerate};
use crate::solver::scope::Scope;
use crate::solver::subproblem::tariff::Tariff;

/// More shards on one VM than this are not tried for the floor, but priced as a share of the largest.
const MOST_SIDE_BY_SIDE: i64 = 512;

/// The problem under each split that could be the cheapest on these offers. Without tests, the problem itself.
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
            // A deadline that ends within a period leaves part of it unused in every shard, so more and shorter ones may pay.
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
    splits.iter().unique().map(|split| workload.with_split(split)).collect()
}

/// For each place, what no split of the tests can cost less than: their work at the best rate of any instance.
pub(crate) fn floors(scope: &Scope, deadline: Millis) -> Vec<f64> {
    let Some(Sharded { tests, template, first }) = scope.workload.sharded.as_deref() else { return Vec::new() };
    if scope.options.objective != Objective::Overall {
        return vec![0.0; scope.places.len()];
    }
    // The tariffs of these two hold for shards of every length between theirs.
    let all =
        Job { phases: [template.phases[0], tests.work().max(tests.longest()), template.phases[2]], ..template.clone() };
    let extremes = scope.workload.with_shards(vec![all, Job { uses: Vec::new(), ..template.clone() }]);
    let scope = scope.about(&extremes);
    let floor = |group: &Group| {
        let (project, speed) = (&group.base.project, extremes.market.offers[group.offers[0]].speed);
        let shard = &project.activities[*first];
        let [work, longest] = [tests.work(), tests.longest()].map(|time| time.scaled(1.0 / speed));
        let overhead = shard.duration - shard.footprint.phases[1];
        let (mut rate, mut one) = (f64::INFINITY, f64::INFINITY);
        for tariff in group.base.tariffs.iter() {
            let most = if project.runs_alone(shard) { 1 } else { MOST_SIDE_BY_SIDE };
            let sizes = (1..=most)
                .map_while(|count| Some((count, tariff.offer.size_for(shard.alone + shard.needs * (count - 1))?)));
            for (count, size) in sizes {
                let rates = best_lengths(tariff, overhead, work)
                    .map(|busy| tariff.floor.cost(size, busy) / (busy - overhead).hours());
                let side_by_side = if count == MOST_SIDE_BY_SIDE { tests.most_shards() as i64 } else { count };
                rate = rates.fold(rate, |least, rate| least.min(rate / side_by_side.max(count) as f64));
                if count == 1 && overhead + longest <= tariff.longest {
                    one = one.min(tariff.floor.cost(size, overhead + longest));
                }
            }
        }
        let overall = if work > Millis::ZERO { one.max(rate * work.hours()) } else { one };
        group.extras.around(Objective::Overall, Floors { objective: overall, overall }).overall
    };
    let groups = enumerate(&scope, deadline);
    let of_place = |place: &Vec<usize>| {
        groups.iter().filter(|group| group.offers[0] == place[0]).map(floor).fold(f64::INFINITY, f64::min)
    };
    scope.places.iter().map(of_place).collect()
}

/// The lengths at which an instance's cost over the time that is left for tests may be least.
fn best_lengths(tariff: &Tariff, overhead: Millis, work: Millis) -> impl Iterator<Item = Millis> {
    tariff.floor.meter.best_lengths(tariff.longest.min(overhead + work)).filter(move |&busy| busy > overhead)
}
