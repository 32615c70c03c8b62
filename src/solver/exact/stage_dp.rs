//! Decides whether any stages fit, by dynamic programming over sets of jobs (Held and Karp, 1962).
//!
//! The soonest that a set of jobs can all have ended is the least, over its possible last stages, of the soonest for
//! the rest plus that stage's longest job.

use itertools::Itertools;

use crate::base::units::Millis;
use crate::solver::budget::Budget;
use crate::solver::outcome::Verdict;
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

/// Up to this many jobs, every grouping can be weighed.
pub(crate) const MOST_JOBS_EXACT: usize = 15;

/// Each job's start, if some stages fit the window.
pub(crate) fn decide(pooled: &PooledProject, cumulatives: &[Cumulative], budget: &mut Budget) -> Verdict<Vec<Millis>> {
    let jobs = pooled.durations.len();
    if pooled.is_refuted(cumulatives) {
        return Verdict::Infeasible;
    }
    if jobs > MOST_JOBS_EXACT {
        return Verdict::Unknown;
    }
    let all = (1usize << jobs) - 1;
    let members = |set: usize| (0..jobs).filter(move |job| set >> job & 1 == 1);
    let after = (0..jobs)
        .map(|job| pooled.subproblem.project.after(job).iter().map(|earlier| 1 << earlier).sum())
        .collect::<Vec<usize>>();
    let is_free = after.iter().all(|&earlier| earlier == 0);
    let stage_length = |set: usize| {
        let timed = || members(set).filter(|&job| pooled.durations[job] > Millis::ZERO);
        let fits = cumulatives
            .iter()
            .all(|cumulative| timed().map(|job| cumulative.needs[job]).sum::<i64>() <= cumulative.limit);
        if fits { timed().map(|job| pooled.durations[job]).max().unwrap_or_default() } else { Millis::NEVER }
    };
    let lengths = (0..=all).map(stage_length).collect_vec();
    // For each set of jobs: the soonest that they can all have ended, and the last stage on the way.
    let mut soonest = vec![(Millis::NEVER, 0); all + 1];
    soonest[0].0 = Millis::ZERO;
    for ended in 0..all {
        if soonest[ended].0 > pooled.window {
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
    if soonest[all].0 > pooled.window {
        return Verdict::Infeasible;
    }
    let mut starts = vec![Millis::ZERO; jobs];
    let mut ended = all;
    while ended > 0 {
        let stage = soonest[ended].1;
        ended &= !stage;
        members(stage).for_each(|job| starts[job] = soonest[ended].0);
    }
    Verdict::Feasible(starts)
}
