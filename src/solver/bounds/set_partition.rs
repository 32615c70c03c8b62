//! The set partitioning bound, for a small fleet of fixed shapes.
//!
//! `cost >= min over partitions of the jobs, of the sum over its sets of min over tariffs of floor(size, least
//! busy(set))`.
//!
//! Every deployment partitions the jobs by instance, and each instance is busy for at least the shortest schedule of
//! its own jobs. Only what ties instances to each other is ignored: locks, quotas, and waits for jobs elsewhere. The
//! minimum is found by dynamic programming over sets.

use itertools::Itertools;

use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, NOISE, Size};
use crate::catalog::Kind;
use crate::solver::budget::Budget;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

const MOST_JOBS: usize = 15;
/// Sets of jobs, times tariffs.
const MOST_PRICED: usize = 2_000_000;
/// Sets are scheduled in every order, up to the size at which that makes this many orders in all.
const MOST_ORDERS: usize = 400_000;
const WEIGHTINGS: usize = 12;

pub(crate) fn applies(subproblem: &Subproblem) -> bool {
    subproblem.kind() != Kind::Container
        && subproblem.job_count() <= MOST_JOBS
        && subproblem.tariffs.len() << subproblem.job_count() <= MOST_PRICED
        && subproblem.tariffs.iter().all(|tariff| tariff.offer.has_one_size())
}

/// A floor on the instances' overall cost. Absent where the time ran out.
pub(crate) fn set_partition_bound(subproblem: &Subproblem, budget: &mut Budget) -> Option<f64> {
    let (pooled, lags) = (PooledProject::new(subproblem), lags(subproblem));
    let mut alone = vec![f64::INFINITY; 1 << subproblem.job_count()];
    for tariff in subproblem.tariffs.iter() {
        let size = tariff.offer.smallest();
        let (flat, rate) = (tariff.floor.flat.of_size(size), tariff.floor.rate.of_size(size));
        for (cost, busy) in
            alone.iter_mut().zip(least_busy(&pooled, &lags, size)).filter(|(_, busy)| *busy <= tariff.longest)
        {
            *cost = cost.min(flat + rate * tariff.floor.hours(busy));
        }
        budget.spend((MOST_ORDERS * 10 / subproblem.tariffs.len() + 5 * alone.len()) as u64);
        (!budget.is_out_of_time()).then_some(())?;
    }
    let mut cheapest = vec![0.0; alone.len()];
    for set in 1..alone.len() {
        // The instance that holds the set's first job, with each choice of the others.
        let others = set & (set - 1);
        let beside = std::iter::successors(Some(others), |&chosen| (chosen > 0).then(|| (chosen - 1) & others));
        cheapest[set] =
            beside.map(|chosen| alone[set - others + chosen] + cheapest[others - chosen]).fold(f64::INFINITY, f64::min);
    }
    cheapest.pop()
}

/// `lags[a][b]` is the least time from the start of `a` to that of `b`, where `b` follows `a`, directly or not.
fn lags(subproblem: &Subproblem) -> Vec<Vec<Option<Millis>>> {
    let project = &subproblem.project;
    let mut lags = vec![vec![None; project.activities.len()]; project.activities.len()];
    for (from, lags) in lags.iter_mut().enumerate() {
        for &job in &project.workload.order {
            let start = |earlier: usize| if earlier == from { Some(Millis::ZERO) } else { lags[earlier] };
            lags[job] = project
                .after(job)
                .iter()
                .filter_map(|&earlier| Some(start(earlier)? + project.activities[earlier].duration))
                .max();
        }
    }
    lags
}

/// For each set of jobs, a time that they keep one instance of that size busy for at least.
///
/// It is the highest of four: the jobs that pairwise cannot overlap, one after another; the area under dual feasible
/// weights; the same for any subset; and, for a small set, its shortest schedule.
fn least_busy(pooled: &PooledProject, lags: &[Vec<Option<Millis>>], size: Size) -> Vec<Millis> {
    let (project, jobs) = (&pooled.subproblem.project, lags.len());
    let needs = project
        .activities
        .iter()
        .map(|activity| if project.runs_alone(activity) { size } else { activity.needs.meet(size) })
        .collect_vec();
    let mut orders = Orders {
        pooled,
        lags,
        size,
        needs: &needs,
        placed: Vec::new(),
        load: Skyline::default(),
        shortest: vec![Millis::NEVER; 1 << jobs],
    };
    let counts = (0..jobs).scan(pooled.subproblem.tariffs.len(), |count, depth| {
        Some(*count * (jobs - depth)).inspect(|&more| *count = more)
    });
    let depth = counts.take_while(|&count| count <= MOST_ORDERS).count().max(1);
    orders.extend(0, Millis::ZERO, depth);

    let cumulatives = (0..4).filter(|&dimension| size.0[dimension] > 0).map(|dimension| Cumulative {
        needs: needs.iter().map(|needs| needs.0[dimension]).collect(),
        limit: size.0[dimension],
    });
    let weightings = pooled.weightings(&cumulatives.collect_vec()).into_iter().take(WEIGHTINGS).collect_vec();
    let is_apart = |a: usize, b: usize| lags[a][b].or(lags[b][a]).is_some() || !(needs[a] + needs[b]).fits(size);
    let apart = (0..jobs)
        .map(|job| (0..jobs).filter(|&other| is_apart(job, other)).map(|other| 1 << other).sum())
        .collect::<Vec<usize>>();
    let (mut busy, mut in_a_row) = (vec![Millis::ZERO; 1 << jobs], vec![Millis::ZERO; 1 << jobs]);
    let mut work = vec![[0.0; WEIGHTINGS]; 1 << jobs];
    for set in 1..busy.len() {
        let (job, rest) = (set.trailing_zeros() as usize, set & (set - 1));
        let duration = project.activities[job].duration;
        in_a_row[set] = in_a_row[rest].max(duration + in_a_row[rest & apart[job]]);
        work[set] = std::array::from_fn(|rank| {
            work[rest][rank] + weightings.get(rank).map_or(0.0, |weights| weights.1[job] * duration.0 as f64)
        });
        let by_work = Millis((work[set].into_iter().fold(0.0, f64::max) * (1.0 - NOISE)).ceil() as i64);
        let by_parts = (0..jobs)
            .filter(|other| set >> other & 1 == 1)
            .map(|other| busy[set ^ 1 << other])
            .max()
            .unwrap_or_default();
        let by_orders = if set.count_ones() as usize <= depth { orders.shortest[set] } else { Millis::ZERO };
        busy[set] = if project.activities[job].alone.fits(size) {
            in_a_row[set].max(by_work).max(by_parts).max(by_orders)
        } else {
            Millis::NEVER
        };
    }
    busy
}

/// Places jobs as early as they fit, in every order. One of those orders gives each set its shortest schedule.
struct Orders<'a> {
    pooled: &'a PooledProject<'a>,
    lags: &'a [Vec<Option<Millis>>],
    size: Size,
    needs: &'a [Size],
    /// Each with its start.
    placed: Vec<(usize, Millis)>,
    load: Skyline,
    shortest: Vec<Millis>,
}

impl Orders<'_> {
    fn extend(&mut self, set: usize, end: Millis, depth: usize) {
        self.shortest[set] = self.shortest[set].min(end);
        for job in (0..self.needs.len()).filter(|job| depth > 0 && set >> job & 1 == 0) {
            if self.placed.iter().any(|&(other, _)| self.lags[job][other].is_some()) {
                continue;
            }
            let duration = self.pooled.subproblem.project.activities[job].duration;
            let from = self
                .placed
                .iter()
                .filter_map(|&(other, start)| Some(start + self.lags[other][job]?))
                .max()
                .unwrap_or_default();
            let found = self.load.narrow(
                Window { from, until: Millis::NEVER },
                duration,
                self.size - self.needs[job],
                Side::Earliest,
            );
            let start = found.map_or(from, |window| window.from);
            self.load.add(start, start + duration, self.needs[job]);
            self.placed.push((job, start));
            self.extend(set | 1 << job, end.max(start + duration), depth - 1);
            self.placed.pop();
            self.load.add(start, start + duration, -self.needs[job]);
        }
    }
}
