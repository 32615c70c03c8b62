//! Regroups jobs into stages, whose jobs start together once the stage before has ended.
//!
//! This is shelf packing: first-fit decreasing height (Coffman, Garey, Johnson and Tarjan, 1980) with a stage as a
//! shelf. Hill climbing then varies the order of the jobs, and the width and room that a stage may have.

use std::cmp::Reverse;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use super::list_scheduling::list_schedule;
use super::order_annealing::shift_one;
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::solver::budget::Budget;
use crate::solver::fleet::Fleet;
use crate::solver::params::ORDERS;
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

/// A job looks for room in only this many of the latest stages, which keeps grouping linear.
const STAGES_TRIED: usize = 200;

/// Which stage each job is in, and how long each stage lasts.
pub(crate) struct Grouping {
    stage_of: Vec<usize>,
    lengths: Vec<Millis>,
}

impl Grouping {
    fn length(&self) -> Millis {
        self.lengths.iter().copied().sum()
    }

    /// Each job's start, if each stage begins with a `wait` on top of its jobs' time.
    fn starts(&self, wait: Millis) -> Vec<Millis> {
        let starts =
            self.lengths.iter().scan(Millis::ZERO, |now, &length| Some(std::mem::replace(now, *now + length + wait)));
        let starts = starts.collect_vec();
        self.stage_of.iter().map(|&stage| starts[stage]).collect()
    }
}

/// The project's cumulatives, and those of the claims that it leaves out, here held for the job's whole time.
fn strict_cumulatives(pooled: &PooledProject, room: Size, width: usize) -> Vec<Cumulative> {
    let subproblem = pooled.subproblem;
    let mut cumulatives = pooled.cumulatives(room);
    cumulatives.push(Cumulative { needs: vec![1; subproblem.job_count()], limit: width as i64 });
    for (lock, limit) in subproblem.limited_locks() {
        let claimed = |job| {
            subproblem
                .claims(job)
                .filter(|(claim, _)| claim.lock == lock && claim.during.is_some())
                .map(|c| c.0.amount.0[0])
                .sum()
        };
        cumulatives.push(Cumulative { needs: (0..subproblem.job_count()).map(claimed).collect(), limit: limit.0[0] });
    }
    cumulatives
}

/// Puts each job, in `order`, into the first stage with room that it does not lengthen, or else lengthens least.
fn group(pooled: &PooledProject, cumulatives: &[Cumulative], order: &[usize], budget: &mut Budget) -> Grouping {
    let mut grouping = Grouping { stage_of: vec![0; order.len()], lengths: Vec::new() };
    let mut loads: Vec<i64> = Vec::new();
    for &job in order {
        let (duration, stages) = (pooled.durations[job], grouping.lengths.len());
        let allowed = pooled.subproblem.project.after(job).iter().map(|&earlier| grouping.stage_of[earlier] + 1).max();
        let tried = allowed.unwrap_or(0).max(stages.saturating_sub(STAGES_TRIED))..stages;
        budget.spend(2 + tried.len() as u64);
        let has_room = |&stage: &usize| {
            cumulatives
                .iter()
                .zip(&loads[stage * cumulatives.len()..])
                .all(|(cumulative, load)| load + cumulative.needs[job] <= cumulative.limit)
        };
        let stage = tried
            .filter(has_room)
            .min_by_key(|&stage| (duration - grouping.lengths[stage]).max(Millis::ZERO))
            .unwrap_or(stages);
        if stage == stages {
            grouping.lengths.push(duration);
            loads.resize(loads.len() + cumulatives.len(), 0);
        }
        grouping.stage_of[job] = stage;
        grouping.lengths[stage] = grouping.lengths[stage].max(duration);
        cumulatives
            .iter()
            .zip(&mut loads[stage * cumulatives.len()..])
            .for_each(|(cumulative, load)| *load += cumulative.needs[job]);
    }
    grouping
}

fn longest_first(pooled: &PooledProject) -> Vec<usize> {
    let activities = &pooled.subproblem.project.activities;
    (0..activities.len()).sorted_by_key(|&job| (Reverse(pooled.tails[job]), activities[job].rank)).collect()
}

/// Searches for stages within `room` that together last at most `window`, and returns the shortest that it found.
fn shorten(
    pooled: &PooledProject,
    cumulatives: &[Cumulative],
    window: Millis,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Grouping {
    let mut order = longest_first(pooled);
    let mut best = group(pooled, cumulatives, &order, budget);
    while best.length() > window && !budget.is_spent() {
        let mut tried = order.clone();
        for _ in 0..rng.usize(1..=3) {
            shift_one(pooled.subproblem, &mut tried, rng);
        }
        let grouping = group(pooled, cumulatives, &tried, budget);
        if grouping.length() <= best.length() {
            (best, order) = (grouping, tried);
        }
    }
    best
}

/// Stages that fit on one instance of size `room` within `window`: each job's start in the project.
pub(crate) fn fit(
    pooled: &PooledProject,
    room: Size,
    window: Millis,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Vec<Millis>> {
    let grouping = shorten(pooled, &strict_cumulatives(pooled, room, pooled.durations.len()), window, rng, budget);
    (grouping.length() <= window).then(|| grouping.starts(Millis::ZERO))
}

/// The best fleet for a grouping, under each startup time that its first stage may wait for.
fn deploy<'s>(
    pooled: &PooledProject<'s>,
    grouping: &Grouping,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    const MOST_LEADS: usize = 3;
    let subproblem = pooled.subproblem;
    let leads = subproblem.tariffs.iter().map(|tariff| tariff.lead).sorted().dedup().collect_vec();
    let mut timetables: Vec<Arc<[Millis]>> = Vec::new();
    for rank in (0..MOST_LEADS).map(|rank| rank * (leads.len() - 1) / (MOST_LEADS - 1)).dedup() {
        let (lead, starts) = (leads[rank], grouping.starts(Millis::ZERO).into_iter());
        if subproblem.kind() == Kind::Vm {
            timetables.push(starts.map(|start| start + lead).collect());
            continue;
        }
        timetables.push(grouping.starts(lead - subproblem.least_wait()).into());
        // Runners that stay for the next stage save it the wait.
        let kept = starts.map(|start| if start > Millis::ZERO { start + lead } else { start });
        timetables.extend((subproblem.kind() == Kind::Runner).then(|| kept.collect()));
    }
    let in_time = |pins: &Arc<[Millis]>| {
        pins.iter()
            .zip(&subproblem.project.activities)
            .all(|(&pin, activity)| pin + activity.duration <= subproblem.due())
    };
    let fleets =
        timetables.into_iter().filter(in_time).filter_map(|pins| list_schedule(subproblem, Some(pins), rng, budget));
    fleets.min_by(|a, b| a.score.total_cmp(&b.score))
}

/// The best fleet over the levels of parallelism: every level for a small suite, and a spread of them for a large one.
pub(crate) fn build_stages<'s>(pooled: &PooledProject<'s>, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
    let jobs = pooled.durations.len();
    let narrowest = (pooled.durations.iter().copied().sum::<Millis>().0 / pooled.window.0.max(1)).max(1) as usize;
    let widths = std::iter::successors(Some(narrowest.min(jobs)), |&width| {
        (width < jobs).then(|| (width + 1 + width / 12).min(jobs))
    });
    let order = longest_first(pooled);
    let mut best: Option<Fleet> = None;
    for width in widths {
        let grouping = group(pooled, &strict_cumulatives(pooled, pooled.most_room(), width), &order, budget);
        let fleet = deploy(pooled, &grouping, rng, budget);
        best = best.into_iter().chain(fleet).min_by(|a, b| a.score.total_cmp(&b.score));
        if budget.is_out_of_time() || best.is_some() && budget.is_spent() {
            break;
        }
    }
    best.or_else(|| {
        let grouping =
            shorten(pooled, &strict_cumulatives(pooled, pooled.most_room(), jobs), pooled.window, rng, budget);
        deploy(pooled, &grouping, rng, budget)
    })
}

/// Tries other groupings, within other widths and rooms, and returns the best fleet seen.
pub(crate) fn regroup<'s>(
    pooled: &PooledProject<'s>,
    mut best: Fleet<'s>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Fleet<'s> {
    let mut order = longest_first(pooled);
    while !budget.is_spent() {
        let pins = best.pins.clone().unwrap_or_default();
        let widest = pins.iter().sorted().dedup_with_count().map(|(count, _)| count).max().unwrap_or(1);
        let held: Size = best.live().map(|machine| best.machines[machine].shape.size).sum();
        let factor = ORDERS.least_room + ORDERS.room_range * rng.f64();
        let (room, width) = if rng.bool() {
            (pooled.most_room(), (widest + rng.usize(..=2)).saturating_sub(1).max(1))
        } else {
            (
                Size(held.0.map(|amount| (amount as f64 * factor) as i64)).join(pooled.subproblem.project.largest),
                pins.len(),
            )
        };
        let mut tried = order.clone();
        for _ in 0..rng.usize(..=3) {
            shift_one(pooled.subproblem, &mut tried, rng);
        }
        let grouping = group(pooled, &strict_cumulatives(pooled, room, width), &tried, budget);
        budget.spend(20 * pins.len() as u64);
        if let Some(fleet) = deploy(pooled, &grouping, rng, budget).filter(|fleet| fleet.score <= best.score) {
            (best, order) = (fleet, tried);
        }
    }
    best
}
