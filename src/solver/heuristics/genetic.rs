//! Shortens a project's schedule with a genetic algorithm over orders of jobs (Hartmann, 1998).
//!
//! A child takes part of its order from each parent. It is placed job by job, then justified against the other end of
//! time (Valls, Ballestín and Quintanilla, 2005), and replaces a worse member. Children are bred from either end alike
//! (Debels and Vanhoucke, 2005).

use std::cmp::Reverse;

use fastrand::Rng;
use itertools::Itertools;

use super::order_annealing::shift_within;
use crate::base::units::Millis;
use crate::solver::budget::Budget;
use crate::solver::params::ORDERS;
use crate::solver::subproblem::pooled::{Cumulative, PooledProject};

/// All limits side by side in one number, each under a guard bit that a subtraction clears where room runs out. This is
/// the innermost loop's own copy of the pooled project's cumulatives.
type Packed = u128;

/// Direction 0 is forwards. In direction 1 time runs backwards from the end.
struct Placer {
    durations: Vec<i64>,
    needs: Vec<Packed>,
    room: Packed,
    guards: Packed,
    /// For each direction, the jobs that each job follows.
    before: [Vec<Vec<usize>>; 2],
    ranks: Vec<usize>,
    /// Steps of the room that is left.
    times: Vec<i64>,
    left: Vec<Packed>,
    ends: Vec<i64>,
}

#[derive(Clone)]
struct Member {
    length: i64,
    /// Tells schedules of one length apart.
    mark: i64,
    /// For each direction, an order that gives it.
    orders: [Vec<usize>; 2],
}

impl Placer {
    /// Absent where the cumulatives take more bits than there are, or a job does not fit.
    fn new(pooled: &PooledProject, cumulatives: &[Cumulative]) -> Option<Placer> {
        let (project, count) = (&pooled.subproblem.project, pooled.durations.len());
        let (mut needs, mut room, mut guards, mut shift) = (vec![0; count], 0, 0, 0);
        for cumulative in cumulatives {
            let unit = cumulative.needs.iter().copied().fold(0, num_integer::gcd).max(1);
            let bits = (cumulative.limit / unit).max(1).ilog2() + 1;
            (shift + bits < Packed::BITS && cumulative.needs.iter().all(|&need| need <= cumulative.limit))
                .then_some(())?;
            needs
                .iter_mut()
                .zip(&cumulative.needs)
                .for_each(|(packed, need)| *packed |= ((need / unit) as Packed) << shift);
            room |= ((cumulative.limit / unit) as Packed) << shift;
            guards |= 1 << (shift + bits);
            shift += bits + 1;
        }
        Some(Placer {
            durations: pooled.durations.iter().map(|time| time.0).collect(),
            needs,
            room: room | guards,
            guards,
            before: [
                (0..count).map(|job| project.after(job).to_vec()).collect(),
                project.activities.iter().map(|activity| activity.followers.clone()).collect(),
            ],
            ranks: project.activities.iter().map(|activity| activity.rank).collect(),
            times: Vec::new(),
            left: Vec::new(),
            ends: vec![0; count],
        })
    }

    /// Places each job as early as it fits, and returns the schedule's length.
    fn place(&mut self, order: &[usize], direction: usize, budget: &mut Budget) -> i64 {
        self.times.clear();
        self.times.extend([0, i64::MAX]);
        self.left.clear();
        self.left.extend([self.room; 2]);
        let (mut length, mut looked) = (0, 0);
        for &job in order {
            let (duration, need) = (self.durations[job], self.needs[job]);
            let mut start = self.before[direction][job].iter().map(|&earlier| self.ends[earlier]).max().unwrap_or(0);
            if duration > 0 {
                let mut first = self.times.partition_point(|&time| time <= start) - 1;
                let (from, mut next) = (first, first);
                while self.times[next] < start + duration {
                    next += 1;
                    if (self.left[next - 1] - need) & self.guards != self.guards {
                        (first, start) = (next, self.times[next]);
                    }
                }
                looked += next - from;
                if self.times[next] > start + duration {
                    self.times.insert(next, start + duration);
                    self.left.insert(next, self.left[next - 1]);
                }
                if self.times[first] < start {
                    self.times.insert(first + 1, start);
                    self.left.insert(first + 1, self.left[first]);
                    (first, next) = (first + 1, next + 1);
                }
                self.left[first..next].iter_mut().for_each(|left| *left -= need);
            }
            self.ends[job] = start + duration;
            length = length.max(start + duration);
        }
        budget.spend((7 * order.len() + looked / 5) as u64);
        length
    }

    /// The jobs just placed, last end first: their order for the other direction.
    fn turned(&self, order: &[usize]) -> Vec<usize> {
        let mut turned = order.iter().rev().copied().collect_vec();
        turned.sort_by_key(|&job| Reverse(self.ends[job]));
        turned
    }

    fn member(&mut self, order: &[usize], direction: usize, budget: &mut Budget) -> Member {
        self.place(order, direction, budget);
        let mut orders = [self.turned(order), Vec::new()];
        let length = self.place(&orders[0], 1 - direction, budget);
        orders[1] = self.turned(&orders[0]);
        orders.rotate_left(1 - direction);
        Member {
            length,
            mark: self.ends.iter().zip(1..).fold(0i64, |mark, (end, weight)| mark.wrapping_add(end * weight)),
            orders,
        }
    }

    /// Moves a job as far as `after` allows towards a random place.
    fn shift_one(&self, order: &mut [usize], direction: usize, rng: &mut Rng) {
        shift_within(order, |job| [&self.before[direction][job], &self.before[1 - direction][job]], rng);
    }
}

/// Each job's start in the shortest schedule found. The search ends at a length of `enough`. `known` may be a good
/// order.
pub(crate) fn breed_orders(
    pooled: &PooledProject,
    cumulatives: &[Cumulative],
    enough: Millis,
    known: &[usize],
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Vec<Millis>> {
    (pooled.durations.len() <= ORDERS.most_jobs_bred).then_some(())?;
    let mut placer = Placer::new(pooled, cumulatives)?;
    let count = placer.durations.len();
    let children = budget.steps_left() / (20 * count as u64);
    let size = ((children as f64).sqrt() * ORDERS.population)
        .clamp(ORDERS.population_within.0, ORDERS.population_within.1) as usize;
    let mut members: Vec<Member> = Vec::new();
    let mut best: Option<Member> = None;
    let mut since_gain = 0;
    while best.as_ref().is_none_or(|best| best.length > enough.0 && !budget.is_spent()) {
        let child = if members.len() < size {
            let order = if best.is_none() && !known.is_empty() {
                known.to_vec()
            } else {
                longest_chains_first(pooled, &placer, best.is_some(), rng)
            };
            placer.member(&order, 0, budget)
        } else {
            let direction = rng.usize(..2);
            let mut parent = || {
                [rng.usize(..size), rng.usize(..size)]
                    .map(|index| &members[index])
                    .into_iter()
                    .min_by_key(|member| member.length)
            };
            let (mother, father) = (&parent()?.orders[direction], &parent()?.orders[direction]);
            let mut order = cross(mother, father, rng);
            (0..rng.usize(..=3)).for_each(|_| placer.shift_one(&mut order, direction, rng));
            placer.member(&order, direction, budget)
        };
        if best.as_ref().is_none_or(|best| child.length < best.length) {
            (best, since_gain) = (Some(child.clone()), 0);
        }
        since_gain += 1;
        if members.len() < size {
            members.push(child);
        } else if since_gain > ORDERS.patience * size {
            // The population has settled on one valley.
            (members, since_gain) = (Vec::new(), 0);
        } else if members.iter().all(|member| (member.length, member.mark) != (child.length, child.mark)) {
            let worst = (0..3).map(|_| rng.usize(..size)).max_by_key(|&index| members[index].length)?;
            if child.length <= members[worst].length {
                members[worst] = child;
            }
        }
    }
    placer.place(&best?.orders[0], 0, budget);
    Some(placer.ends.iter().zip(&placer.durations).map(|(end, duration)| Millis(end - duration)).collect())
}

/// With `noisy`, a job's chain counts for more or less at random, though never for less than a follower's.
fn longest_chains_first(pooled: &PooledProject, placer: &Placer, noisy: bool, rng: &mut Rng) -> Vec<usize> {
    let noise = if noisy {
        rng.f64() * pooled.window.0.min(pooled.tails.iter().max().map_or(0, |tail| tail.0)) as f64 * ORDERS.noise
    } else {
        0.0
    };
    let mut priorities = vec![0; placer.ranks.len()];
    for &job in pooled.subproblem.project.workload.order.iter().rev() {
        let own = pooled.tails[job].0 + (noise * rng.f64()) as i64;
        priorities[job] = placer.before[1][job].iter().map(|&follower| priorities[follower]).fold(own, i64::max);
    }
    (0..priorities.len()).sorted_by_key(|&job| (Reverse(priorities[job]), placer.ranks[job])).collect()
}

/// The mother's first jobs, then some in the father's order, then the rest in hers (Hartmann, 1998). It keeps `after`.
fn cross(mother: &[usize], father: &[usize], rng: &mut Rng) -> Vec<usize> {
    let (first, second) =
        [rng.usize(..mother.len()), rng.usize(..=mother.len())].into_iter().minmax().into_option().unwrap_or((0, 0));
    let mut is_taken = vec![false; mother.len()];
    let mut child = Vec::with_capacity(mother.len());
    for (parent, until) in [(mother, first), (father, second), (mother, mother.len())] {
        let wanted = until - child.len();
        child.extend(parent.iter().copied().filter(|&job| !std::mem::replace(&mut is_taken[job], true)).take(wanted));
    }
    child
}
