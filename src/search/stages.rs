//! Regrouping jobs into stages, whose jobs start together once the stage before has ended.

use std::cmp::Reverse;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use super::control::Budget;
use super::exact::Verdict;
use super::fleet::{Fleet, build, shift_one};
use super::project::{Lane, Project};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;

/// Up to this many jobs, every grouping can be weighed.
pub(super) const MOST_JOBS_EXACT: usize = 15;
/// A job looks for room in only this many of the latest stages, which keeps grouping linear.
const STAGES_TRIED: usize = 200;

/// Which stage each job is in, and how long each stage lasts.
pub(super) struct Grouping {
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

/// The project's lanes, and those of the claims that it leaves out, here held for the job's whole time.
fn strict_lanes(project: &Project, room: Size, width: usize) -> Vec<Lane> {
    let setting = project.setting;
    let mut lanes = project.lanes(room);
    lanes.push(Lane { needs: vec![1; setting.job_count()], limit: width as i64 });
    for (lock, limit) in
        setting.limits.iter().enumerate().filter_map(|(lock, limit)| Some((lock, limit.as_ref()?.0[0])))
    {
        let claimed = |job| {
            setting
                .claims(job)
                .filter(|(claim, _)| claim.lock == lock && claim.during.is_some())
                .map(|c| c.0.amount.0[0])
                .sum()
        };
        lanes.push(Lane { needs: (0..setting.job_count()).map(claimed).collect(), limit });
    }
    lanes
}

/// Puts each job, in `order`, into the first stage with room that it does not lengthen, or else lengthens least.
fn group(project: &Project, lanes: &[Lane], order: &[usize], budget: &mut Budget) -> Grouping {
    let mut grouping = Grouping { stage_of: vec![0; order.len()], lengths: Vec::new() };
    let mut loads: Vec<i64> = Vec::new();
    for &job in order {
        let (duration, stages) = (project.durations[job], grouping.lengths.len());
        let allowed = project.setting.suite.after(job).iter().map(|&earlier| grouping.stage_of[earlier] + 1).max();
        let tried = allowed.unwrap_or(0).max(stages.saturating_sub(STAGES_TRIED))..stages;
        budget.spend(2 + tried.len() as u64);
        let has_room = |&stage: &usize| {
            lanes.iter().zip(&loads[stage * lanes.len()..]).all(|(lane, load)| load + lane.needs[job] <= lane.limit)
        };
        let stage = tried
            .filter(has_room)
            .min_by_key(|&stage| (duration - grouping.lengths[stage]).max(Millis::ZERO))
            .unwrap_or(stages);
        if stage == stages {
            grouping.lengths.push(duration);
            loads.resize(loads.len() + lanes.len(), 0);
        }
        grouping.stage_of[job] = stage;
        grouping.lengths[stage] = grouping.lengths[stage].max(duration);
        lanes.iter().zip(&mut loads[stage * lanes.len()..]).for_each(|(lane, load)| *load += lane.needs[job]);
    }
    grouping
}

fn longest_first(project: &Project) -> Vec<usize> {
    let tasks = &project.setting.suite.tasks;
    (0..tasks.len()).sorted_by_key(|&job| (Reverse(project.tails[job]), tasks[job].rank)).collect()
}

/// Searches for stages within `room` that together last at most `window`, and returns the shortest that it found.
fn shorten(project: &Project, lanes: &[Lane], window: Millis, rng: &mut Rng, budget: &mut Budget) -> Grouping {
    let mut order = longest_first(project);
    let mut best = group(project, lanes, &order, budget);
    while best.length() > window && !budget.is_spent() {
        let mut tried = order.clone();
        for _ in 0..rng.usize(1..=3) {
            shift_one(project.setting, &mut tried, rng);
        }
        let grouping = group(project, lanes, &tried, budget);
        if grouping.length() <= best.length() {
            (best, order) = (grouping, tried);
        }
    }
    best
}

/// Stages that fit on one instance of size `room` within `window`: each job's start in the project.
pub(super) fn fit(
    project: &Project,
    room: Size,
    window: Millis,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Vec<Millis>> {
    let grouping = shorten(project, &strict_lanes(project, room, project.durations.len()), window, rng, budget);
    (grouping.length() <= window).then(|| grouping.starts(Millis::ZERO))
}

/// The best fleet for a grouping, under each startup time that its first stage may wait for.
fn deploy<'s>(project: &Project<'s>, grouping: &Grouping, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
    const MOST_LEADS: usize = 3;
    let setting = project.setting;
    let leads = setting.tariffs.iter().map(|tariff| tariff.lead).sorted().dedup().collect_vec();
    let mut timetables: Vec<Arc<[Millis]>> = Vec::new();
    for rank in (0..MOST_LEADS).map(|rank| rank * (leads.len() - 1) / (MOST_LEADS - 1)).dedup() {
        let (lead, starts) = (leads[rank], grouping.starts(Millis::ZERO).into_iter());
        if setting.kind() == Kind::Vm {
            timetables.push(starts.map(|start| start + lead).collect());
            continue;
        }
        timetables.push(grouping.starts(lead - setting.least_wait()).into());
        // Runners that stay for the next stage save it the wait.
        let kept = starts.map(|start| if start > Millis::ZERO { start + lead } else { start });
        timetables.extend((setting.kind() == Kind::Runner).then(|| kept.collect()));
    }
    let in_time = |pins: &Arc<[Millis]>| {
        pins.iter().zip(&setting.suite.tasks).all(|(&pin, task)| pin + task.duration <= setting.due())
    };
    let fleets = timetables.into_iter().filter(in_time).filter_map(|pins| build(setting, Some(pins), rng, budget));
    fleets.min_by(|a, b| a.score.total_cmp(&b.score))
}

/// The best fleet over the levels of parallelism: every level for a small suite, and a spread of them for a large one.
pub(super) fn build_stages<'s>(project: &Project<'s>, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
    let jobs = project.durations.len();
    let narrowest = (project.durations.iter().copied().sum::<Millis>().0 / project.window.0.max(1)).max(1) as usize;
    let widths = std::iter::successors(Some(narrowest.min(jobs)), |&width| {
        (width < jobs).then(|| (width + 1 + width / 12).min(jobs))
    });
    let order = longest_first(project);
    let mut best: Option<Fleet> = None;
    for width in widths {
        let grouping = group(project, &strict_lanes(project, project.most_room(), width), &order, budget);
        let fleet = deploy(project, &grouping, rng, budget);
        best = best.into_iter().chain(fleet).min_by(|a, b| a.score.total_cmp(&b.score));
        if budget.is_out_of_time() || best.is_some() && budget.is_spent() {
            break;
        }
    }
    best.or_else(|| {
        let grouping = shorten(project, &strict_lanes(project, project.most_room(), jobs), project.window, rng, budget);
        deploy(project, &grouping, rng, budget)
    })
}

/// Tries other groupings, within other widths and rooms, and returns the best fleet seen.
pub(super) fn regroup<'s>(project: &Project<'s>, mut best: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
    let mut order = longest_first(project);
    while !budget.is_spent() {
        let pins = best.pins.clone().unwrap_or_default();
        let widest = pins.iter().sorted().dedup_with_count().map(|(count, _)| count).max().unwrap_or(1);
        let held: Size = best.live().map(|machine| best.machines[machine].shape.size).sum();
        let factor = 0.75 + 0.35 * rng.f64();
        let (room, width) = if rng.bool() {
            (project.most_room(), (widest + rng.usize(..=2)).saturating_sub(1).max(1))
        } else {
            (Size(held.0.map(|amount| (amount as f64 * factor) as i64)).join(project.setting.suite.largest), pins.len())
        };
        let mut tried = order.clone();
        for _ in 0..rng.usize(..=3) {
            shift_one(project.setting, &mut tried, rng);
        }
        let grouping = group(project, &strict_lanes(project, room, width), &tried, budget);
        budget.spend(20 * pins.len() as u64);
        if let Some(fleet) = deploy(project, &grouping, rng, budget).filter(|fleet| fleet.score <= best.score) {
            (best, order) = (fleet, tried);
        }
    }
    best
}

/// Decides whether any stages fit, by dynamic programming over the sets of jobs that have ended.
pub(super) fn decide(project: &Project, lanes: &[Lane], budget: &mut Budget) -> Verdict {
    let jobs = project.durations.len();
    if project.is_refuted(lanes) {
        return Verdict::Impossible;
    }
    if jobs > MOST_JOBS_EXACT {
        return Verdict::Unknown;
    }
    let all = (1usize << jobs) - 1;
    let members = |set: usize| (0..jobs).filter(move |job| set >> job & 1 == 1);
    let after = (0..jobs)
        .map(|job| project.setting.suite.after(job).iter().map(|earlier| 1 << earlier).sum())
        .collect::<Vec<usize>>();
    let is_free = after.iter().all(|&earlier| earlier == 0);
    let stage_length = |set: usize| {
        let timed = || members(set).filter(|&job| project.durations[job] > Millis::ZERO);
        let fits = lanes.iter().all(|lane| timed().map(|job| lane.needs[job]).sum::<i64>() <= lane.limit);
        if fits { timed().map(|job| project.durations[job]).max().unwrap_or_default() } else { Millis::NEVER }
    };
    let lengths = (0..=all).map(stage_length).collect_vec();
    // For each set of jobs: the soonest that they can all have ended, and the last stage on the way.
    let mut soonest = vec![(Millis::NEVER, 0); all + 1];
    soonest[0].0 = Millis::ZERO;
    for ended in 0..all {
        if soonest[ended].0 > project.window {
            continue;
        }
        let ready: usize = members(all & !ended).filter(|&job| after[job] & !ended == 0).map(|job| 1 << job).sum();
        // Where order does not matter, the next stage may as well hold the first job that is left.
        let required = if is_free { ready & ready.wrapping_neg() } else { 0 };
        let optional = ready & !required;
        for stage in std::iter::successors(Some(optional), |&set| (set > 0).then(|| (set - 1) & optional))
            .map(|set| set | required)
        {
            if soonest[ended].0 + lengths[stage] < soonest[ended | stage].0 {
                soonest[ended | stage] = (soonest[ended].0 + lengths[stage], stage);
            }
        }
        budget.spend(2 + (1 << optional.count_ones()) / 8);
        if budget.is_spent() {
            return Verdict::Unknown;
        }
    }
    if soonest[all].0 > project.window {
        return Verdict::Impossible;
    }
    let mut starts = vec![Millis::ZERO; jobs];
    let mut ended = all;
    while ended > 0 {
        let stage = soonest[ended].1;
        ended &= !stage;
        members(stage).for_each(|job| starts[job] = soonest[ended].0);
    }
    Verdict::Schedule(starts)
}
