//! A floor on what any split of the tests can cost.

use super::relaxation::Relaxation;
use crate::base::units::Millis;
use crate::problem::{Job, Sharded, Tests};
use crate::solver::options::Objective;
use crate::solver::portfolio::enumerate::{Group, enumerate};
use crate::solver::scope::Scope;
use crate::solver::subproblem::tariff::Tariff;

/// For each place, what no split of the tests can cost less than, in the basis of the scope's workload.
pub(super) fn split_floors(scope: &Scope, tests: &Tests, deadline: Millis) -> Vec<f64> {
    if !scope.workload.has_spread() {
        return at_best_rate(scope, deadline, tests.work(), tests.longest());
    }
    let [means, in_time] = Relaxation::both(scope, deadline).map(|relaxed| {
        let (work, longest) = tests.least_means(relaxed.share);
        at_best_rate(&relaxed.scope(scope), relaxed.deadline, work, longest)
    });
    means.into_iter().zip(in_time).map(|(one, other)| one.max(other)).collect()
}

/// `cost >= max(work x least rate, the cheapest instance for the longest piece)`.
///
/// An instance that is busy for `t` with `k` shards side by side runs at most `k (t - overhead)` of tests, since each
/// shard pays its setup and teardown. Its floor over that is its rate, and all instances together run all the `work`.
pub(super) fn at_best_rate(scope: &Scope, deadline: Millis, work: Millis, longest: Millis) -> Vec<f64> {
    let Some(Sharded { tests, template, first }) = scope.workload.sharded.as_deref() else { return Vec::new() };
    if scope.options.objective != Objective::Overall {
        return vec![0.0; scope.places.len()];
    }
    // The tariffs of these two hold for shards of every length between theirs.
    let all = Job { phases: [template.phases[0], work.max(longest), template.phases[2]], ..template.clone() };
    let extremes = scope.workload.with_shards(vec![all, Job { uses: Vec::new(), ..template.clone() }]);
    let scope = scope.about(&extremes);
    let floor = |group: &Group| {
        let (project, speed) = (&group.base.project, extremes.market.offers[group.offers[0]].speed);
        let shard = &project.activities[*first];
        let [work, longest] = [work, longest].map(|time| time.scaled(1.0 / speed));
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
        group.extras.overall(overall)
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

/// More shards on one VM than this are not tried for the floor, but priced as a share of the largest.
const MOST_SIDE_BY_SIDE: i64 = 512;
