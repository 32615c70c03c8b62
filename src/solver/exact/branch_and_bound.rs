//! Decides whether a small project has a schedule, by branch and bound on the precedence tree (Patterson, Talbot,
//! Slowinski and Weglarz, 1989), with the cutset dominance rule of Demeulemeester and Herroelen (1992).
//!
//! Each branch starts one more job, as early as it fits. Children are tried by start, then by priority. Every pruning
//! rule discards only schedules to which a lexicographically smaller one corresponds, so the smallest schedule, if
//! there is any, is always reached.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::units::{Millis, NOISE};
use crate::solver::budget::Budget;
use crate::solver::outcome::Verdict;
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

pub(crate) const MOST_JOBS: usize = 64;
/// Further cumulatives are left out, which keeps a refutation valid.
const CUMULATIVES: usize = 6;
const WEIGHTINGS: usize = 4;
const MOST_REMEMBERED: usize = 4_000_000;
/// With more jobs than this left, their durations add up to nearly any length, and are not worth adding up.
const MOST_SUMMED: u32 = 11;

type Load = [i64; CUMULATIVES];

struct RankedJob {
    /// Its index in the suite.
    index: usize,
    duration: i64,
    /// Its latest start.
    latest: i64,
    needs: Load,
    weights: [f64; WEIGHTINGS],
    after: u64,
    /// An identical job of higher priority, which may as well start first.
    twin: u64,
}

pub(crate) fn decide(pooled: &PooledProject, cumulatives: &[Cumulative], budget: &mut Budget) -> Verdict<Vec<Millis>> {
    if pooled.is_refuted(cumulatives) {
        return Verdict::Infeasible;
    }
    let project = &pooled.subproblem.project;
    if project.activities.len() > MOST_JOBS {
        return Verdict::Unknown;
    }
    let weightings = pooled.weightings(cumulatives);
    let weight = |job: usize| weightings.first().map_or(0, |fullest| (fullest.1[job] * 1e6) as i64);
    let order = (0..project.activities.len())
        .sorted_by_key(|&job| (Reverse(pooled.tails[job]), project.activities[job].rank))
        .collect_vec();
    // Without `after` any order will do, and heavy jobs first fail soonest.
    let is_free = order.iter().all(|&job| project.after(job).is_empty());
    let order = order
        .into_iter()
        .sorted_by_key(|&job| Reverse(if is_free { weight(job) * pooled.durations[job].0 } else { 0 }))
        .collect_vec();
    let bit = |job: usize| order.iter().position(|&other| other == job).map_or(0, |position| 1u64 << position);
    let are_twins = |a: usize, b: usize| {
        pooled.durations[a] == pooled.durations[b]
            && cumulatives.iter().all(|cumulative| cumulative.needs[a] == cumulative.needs[b])
            && project.after(a) == project.after(b)
            && project.activities[a].followers == project.activities[b].followers
    };
    let job = |(position, &index): (usize, &usize)| RankedJob {
        index,
        duration: pooled.durations[index].0,
        // Without `after`, a schedule mirrored in time is one too, so one job may be kept to the first half.
        latest: (pooled.window - pooled.tails[index]).0 / if is_free && position == 0 { 2 } else { 1 },
        needs: std::array::from_fn(|at| cumulatives.get(at).map_or(0, |cumulative| cumulative.needs[index])),
        weights: std::array::from_fn(|rank| weightings.get(rank).map_or(0.0, |weighting| weighting.1[index])),
        after: project.after(index).iter().map(|&earlier| bit(earlier)).sum(),
        twin: order[..position].iter().rfind(|&&other| are_twins(other, index)).map_or(0, |&other| bit(other)),
    };
    let mut search = Search {
        jobs: order.iter().enumerate().map(job).collect(),
        window: pooled.window.0,
        ends: vec![0; order.len()],
        profiles: vec![Vec::new(); order.len() + 1],
        failed: FxHashMap::default(),
        sums: FxHashMap::from_iter([(0, vec![0])]),
        remembered: 0,
        budget,
    };
    search.profiles[0]
        .push((0, std::array::from_fn(|at| cumulatives.get(at).map_or(0, |cumulative| cumulative.limit.max(0)))));
    match search.extend(0, (0, 0)) {
        Some(true) => {
            let mut starts = vec![Millis::ZERO; order.len()];
            search.jobs.iter().zip(&search.ends).for_each(|(job, end)| starts[job.index] = Millis(end - job.duration));
            Verdict::Feasible(starts)
        }
        Some(false) => Verdict::Infeasible,
        None => Verdict::Unknown,
    }
}

struct Search<'b> {
    jobs: Vec<RankedJob>,
    window: i64,
    /// Of the placed jobs.
    ends: Vec<i64>,
    /// For each depth: steps of the room that is left over time.
    profiles: Vec<Vec<(i64, Load)>>,
    /// For each set of placed jobs, the states that led nowhere, one after another: the last start, the number of jobs
    /// still running then, and each of those with its end.
    failed: FxHashMap<u64, Vec<i64>>,
    /// For sets of jobs, every total that some of their durations make, ascending.
    sums: FxHashMap<u64, Vec<i64>>,
    remembered: usize,
    budget: &'b mut Budget,
}

fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

impl Search<'_> {
    /// Whether the placed jobs, the last of which has that start and position, can be completed. Absent when out of
    /// steps.
    fn extend(&mut self, placed: u64, last: (i64, usize)) -> Option<bool> {
        let depth = placed.count_ones() as usize;
        if depth == self.jobs.len() {
            return Some(true);
        }
        self.budget.spend(6 + (self.jobs.len() - depth) as u64 * (2 + depth as u64 / 4));
        if self.budget.is_spent() {
            return None;
        }
        if self.is_dominated(placed, last.0) {
            return Some(false);
        }
        let waiting = !placed & (u64::MAX >> (64 - self.jobs.len()));
        if !self.can_fill(placed, waiting, last.0) {
            return Some(false);
        }
        let mut children = [(0, 0); MOST_JOBS];
        let mut count = 0;
        let mut first_end = (i64::MAX, 0);
        for position in members(waiting).filter(|&position| self.jobs[position].after & !placed == 0) {
            let job = &self.jobs[position];
            let start =
                self.earliest(depth, job, members(job.after).map(|earlier| self.ends[earlier]).max().unwrap_or(0));
            if start.max(last.0) > job.latest {
                return Some(false);
            }
            first_end = first_end.min((start + job.duration, position));
            // A job that could start before the last one has been tried there.
            if (start, position) >= last && job.twin & !placed == 0 {
                children[count] = (start, position);
                count += 1;
            }
        }
        children[..count].sort_unstable();
        for &(start, position) in &children[..count] {
            // Past that end, the job that has it would fit in before.
            if (start, position) > first_end || !self.has_time(placed, waiting, start) {
                break;
            }
            self.place(depth, position, start);
            if self.extend(placed | 1 << position, (start, position))? {
                return Some(true);
            }
        }
        self.remember(placed, last.0);
        Some(false)
    }

    fn earliest(&self, depth: usize, job: &RankedJob, mut start: i64) -> i64 {
        for pair in self.profiles[depth].windows(2).filter(|_| job.duration > 0) {
            if pair[0].0 >= start + job.duration {
                break;
            }
            if pair[1].0 > start
                && pair[0].1.iter().zip(job.needs).fold(0, |sign, (room, need)| sign | (room - need)) < 0
            {
                start = pair[1].0;
            }
        }
        start
    }

    /// Whether the work that is left fits between `now` and the end of the window.
    fn has_time(&self, placed: u64, waiting: u64, now: i64) -> bool {
        let mut work = [0.0; WEIGHTINGS];
        for (position, job) in self.jobs.iter().enumerate() {
            if waiting >> position & 1 == 1 && now > job.latest {
                return false;
            }
            let left = if placed >> position & 1 == 1 { (self.ends[position] - now).max(0) } else { job.duration };
            work.iter_mut().zip(job.weights).for_each(|(work, weight)| *work += weight * left as f64);
        }
        work.iter().all(|&work| work <= (self.window - now) as f64 + NOISE * self.window as f64)
    }

    /// As `has_time`, but room that frees up can only be used for as long as some of the waiting jobs last together.
    fn can_fill(&mut self, placed: u64, waiting: u64, now: i64) -> bool {
        if waiting.count_ones() > MOST_SUMMED || self.sums.len() > MOST_REMEMBERED / 40 {
            return true;
        }
        self.add_up(waiting);
        let sums = &self.sums[&waiting];
        let usable = |from: i64| sums[sums.partition_point(|&sum| sum <= self.window - from).max(1) - 1] as f64;
        let from_now = usable(now);
        let mut room = [from_now; WEIGHTINGS];
        for position in members(placed).filter(|&position| self.ends[position] > now) {
            let lost = from_now - usable(self.ends[position]);
            room.iter_mut().zip(self.jobs[position].weights).for_each(|(room, weight)| *room -= weight * lost);
        }
        for job in members(waiting).map(|position| &self.jobs[position]) {
            room.iter_mut().zip(job.weights).for_each(|(room, weight)| *room -= weight * job.duration as f64);
        }
        room.iter().all(|&room| room >= -NOISE * self.window as f64)
    }

    fn add_up(&mut self, set: u64) {
        if !self.sums.contains_key(&set) {
            let (rest, duration) = (set & (set - 1), self.jobs[set.trailing_zeros() as usize].duration);
            self.add_up(rest);
            let without = &self.sums[&rest];
            let with = without.iter().map(|sum| sum + duration).take_while(|&sum| sum <= self.window);
            let sums = without.iter().copied().merge(with).dedup().collect_vec();
            self.budget.spend(10 + sums.len() as u64 / 2);
            self.sums.insert(set, sums);
        }
    }

    fn place(&mut self, depth: usize, position: usize, start: i64) {
        let job = &self.jobs[position];
        let end = start + job.duration;
        self.ends[position] = end;
        let (done, next) = self.profiles.split_at_mut(depth + 1);
        let profile = &mut next[0];
        profile.clone_from(&done[depth]);
        for time in [start, end] {
            let index = profile.partition_point(|step| step.0 <= time);
            if profile[index - 1].0 != time {
                profile.insert(index, (time, profile[index - 1].1));
            }
        }
        for (_, room) in profile.iter_mut().filter(|step| start <= step.0 && step.0 < end) {
            room.iter_mut().zip(job.needs).for_each(|(room, need)| *room -= need);
        }
    }

    /// Whether the same jobs were already placed no later in every respect, and led nowhere.
    fn is_dominated(&mut self, placed: u64, now: i64) -> bool {
        let mut rest = self.failed.get(&placed).map_or(&[][..], Vec::as_slice);
        self.budget.spend(rest.len() as u64 / 16);
        while let [then, count, others @ ..] = rest {
            let (running, later) = others.split_at(2 * *count as usize);
            if *then <= now && running.chunks_exact(2).all(|job| job[1] <= self.ends[job[0] as usize].max(now)) {
                return true;
            }
            rest = later;
        }
        false
    }

    fn remember(&mut self, placed: u64, now: i64) {
        if self.remembered < MOST_REMEMBERED {
            let running = || members(placed).filter(|&position| self.ends[position] > now);
            let states = self.failed.entry(placed).or_default();
            states.extend([now, running().count() as i64]);
            states.extend(running().flat_map(|position| [position as i64, self.ends[position]]));
            self.remembered += 1;
        }
    }
}
