//! Decides whether any offsets fit a size, by precedence constraint posting (Cesta, Oddi and Smith, 2002).
//!
//! Intervals on a line share no point only if two of them are disjoint. So for an overload, some stage in it must start
//! after another's level has ended. Each branch adds one such rule to a simple temporal network of differences between
//! offsets, and the earliest offsets that the network allows are tried next.

use itertools::Itertools;

use super::load::{Offsets, SharedLoad, StageLoad};
use crate::base::units::{Millis, Size};
use crate::solver::budget::Budget;
use crate::solver::outcome::Verdict;

pub(crate) const MOST_STAGES: usize = 24;
const DEEPEST: usize = 1000;
const FAR: i64 = i64::MAX / 4;

/// `most[a * len + b]` is the most that offset `b` can exceed offset `a` by. The last offset is the trigger itself.
#[derive(Clone)]
struct Network {
    len: usize,
    most: Vec<i64>,
}

impl Network {
    fn most(&self, a: usize, b: usize) -> i64 {
        self.most[a * self.len + b]
    }

    /// Requires that `b` exceed `a` by at most `limit`. Returns whether that is possible.
    fn limit(&mut self, a: usize, b: usize, limit: i64) -> bool {
        if self.most(b, a) + limit < 0 {
            return false;
        }
        for from in 0..self.len {
            let to_b = self.most(from, a) + limit;
            if to_b < self.most(from, b) {
                for to in 0..self.len {
                    self.most[from * self.len + to] = self.most(from, to).min(to_b + self.most(b, to));
                }
            }
        }
        true
    }

    fn earliest(&self, offset: usize) -> i64 {
        -self.most(offset, self.len - 1)
    }
}

/// One run of one stage.
#[derive(Clone, Copy)]
struct Run<'m> {
    stage: &'m StageLoad,
    offset: usize,
    trigger: i64,
}

/// Offset `later` must exceed offset `earlier` by at least `gap`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    /// How far that moves it now.
    push: i64,
    earlier: usize,
    later: usize,
    gap: i64,
}

struct Search<'m> {
    scenes: Vec<Vec<Run<'m>>>,
    scene_length: i64,
    /// The dimensions that anything needs, each with its room.
    room: Vec<(usize, i64)>,
}

/// The latest that each suite's first stage need start. Where all suites can turn freely, turning them together
/// changes nothing, so the first is pinned and each further one only matters within what it shares with those before.
pub(crate) fn useful_delays(load: &SharedLoad) -> Vec<Millis> {
    let mut delays = load
        .suites
        .iter()
        .map(|suite| suite.period.map_or(suite.max_delay, |period| period - Millis::TICK))
        .collect_vec();
    if load.scenes.len() == 1 && load.suites.iter().all(|suite| suite.period.is_some()) {
        let mut fixed_cycle: Option<i64> = None;
        for (suite, period) in load
            .suites
            .iter()
            .enumerate()
            .filter_map(|(index, suite)| Some((index, suite.period?.0)))
            .sorted_by_key(|suite| -suite.1)
        {
            delays[suite] = Millis(fixed_cycle.map_or(0, |cycle| num_integer::gcd(cycle, period) - 1));
            fixed_cycle = Some(num_integer::lcm(fixed_cycle.unwrap_or(1), period));
        }
    }
    delays
}

/// Whether any offsets fit a VM of that size.
pub(crate) fn decide(load: &SharedLoad, size: Size, budget: &mut Budget) -> Verdict<Offsets> {
    let count: usize = load.suites.iter().map(|suite| suite.stages.len()).sum();
    if count > MOST_STAGES {
        return Verdict::Unknown;
    }
    let mut network = Network { len: count + 1, most: vec![FAR; (count + 1) * (count + 1)] };
    (0..=count).for_each(|offset| network.most[offset * (count + 2)] = 0);
    let mut scenes = vec![Vec::new(); load.scenes.len()];
    let mut first = 0;
    for (index, (suite, delay)) in load.suites.iter().zip(useful_delays(load)).enumerate() {
        let last = suite.stages.len() - 1;
        network.limit(count, first, delay.0);
        network.limit(first, count, 0);
        network.limit(first, first + last, (suite.range(last).0 + suite.slack).0);
        for (number, stage) in suite.stages.iter().enumerate() {
            if number < last {
                network.limit(first + number + 1, first + number, -stage.length.0);
            }
            for (runs, scene) in scenes.iter_mut().zip(&load.scenes) {
                runs.extend(scene[index].iter().map(|trigger| Run {
                    stage,
                    offset: first + number,
                    trigger: trigger.0,
                }));
            }
        }
        first += suite.stages.len();
    }
    let is_needed = |dimension: usize| {
        load.suites
            .iter()
            .flat_map(|suite| &suite.stages)
            .flat_map(|stage| stage.levels.first())
            .any(|level| level.1[dimension] > 0)
    };
    let room = load.room(size).into_iter().enumerate().filter(|room| is_needed(room.0)).collect();
    let found = Search { scenes, scene_length: load.scene_length.0, room }.resolve(network, 0, budget);
    found.map(|network| {
        let mut offsets = (0..count).map(|offset| Millis(network.earliest(offset)));
        load.suites.iter().map(|suite| offsets.by_ref().take(suite.stages.len()).collect()).collect()
    })
}

impl Search<'_> {
    fn resolve(&self, mut network: Network, depth: usize, budget: &mut Budget) -> Verdict<Network> {
        loop {
            if budget.is_spent() || depth > DEEPEST {
                return Verdict::Unknown;
            }
            let Some(mut rules) = self.narrowest_overload(&network, budget) else { return Verdict::Feasible(network) };
            let Some(last) = rules.pop() else { return Verdict::Infeasible };
            for rule in rules {
                let mut branch = network.clone();
                budget.spend(5 + (network.len * network.len) as u64 / 6);
                if branch.limit(rule.later, rule.earlier, -rule.gap) {
                    match self.resolve(branch, depth + 1, budget) {
                        Verdict::Infeasible => {}
                        decided => return decided,
                    }
                }
                if !network.limit(rule.earlier, rule.later, rule.gap - 1) {
                    return Verdict::Infeasible;
                }
            }
            if !network.limit(last.later, last.earlier, -last.gap) {
                return Verdict::Infeasible;
            }
        }
    }

    /// The ways out of the overload that has the fewest. Absent where the earliest offsets overload nothing.
    fn narrowest_overload(&self, network: &Network, budget: &mut Budget) -> Option<Vec<Rule>> {
        let mut narrowest: Option<Vec<Rule>> = None;
        let mut running: Vec<(i64, Run, usize)> = Vec::new();
        for runs in &self.scenes {
            let timed = runs.iter().map(|run| (run.trigger + network.earliest(run.offset), *run));
            let timed = timed
                .filter(|(start, run)| *start < self.scene_length && start + run.stage.length.0 > 0)
                .sorted_unstable_by_key(|run| run.0)
                .collect_vec();
            budget.spend(10 + runs.len() as u64 / 2 + 3 * timed.len() as u64);
            running.clear();
            for (position, &(now, run)) in timed.iter().enumerate() {
                running.push((now, run, 0));
                if timed.get(position + 1).is_some_and(|next| next.0 == now) {
                    continue;
                }
                running.retain_mut(|(start, run, level)| {
                    run.stage.level_at(Millis(now - *start)).map(|at| *level = at).is_some()
                });
                for &(dimension, room) in &self.room {
                    let excess =
                        running.iter().map(|(_, run, level)| run.stage.levels[*level].1[dimension]).sum::<i64>() - room;
                    if excess > 0 {
                        budget.spend(10 + 2 * (running.len() * running.len()) as u64);
                        let rules = ways_out(network, &running, dimension, excess);
                        if rules.len() <= 1 {
                            return Some(rules);
                        }
                        narrowest = narrowest.filter(|narrowest| narrowest.len() <= rules.len()).or(Some(rules));
                    }
                }
            }
        }
        narrowest
    }
}

/// The rules of which one must hold for `running` not to overload a dimension, the gentlest first.
fn ways_out(network: &Network, running: &[(i64, Run, usize)], dimension: usize, mut excess: i64) -> Vec<Rule> {
    let need = |run: &Run, level: usize| run.stage.levels.get(level).map_or(0, |level| level.1[dimension]);
    // Fewer runs, at lower and longer levels, make fewer and stronger rules.
    let mut culprits =
        running.iter().copied().sorted_unstable_by_key(|(_, run, level)| need(run, *level)).collect_vec();
    culprits.retain(|(_, run, level)| {
        let is_needed = need(run, *level) >= excess;
        excess -= if is_needed { 0 } else { need(run, *level) };
        is_needed
    });
    for (_, run, level) in &mut culprits {
        while *level + 1 < run.stage.levels.len() && need(run, *level) - need(run, *level + 1) < excess {
            excess -= need(run, *level) - need(run, *level + 1);
            *level += 1;
        }
    }
    let rule = |(&(start, earlier, level), &(other_start, later, _)): (&(i64, Run, usize), &(i64, Run, usize))| {
        let length = earlier.stage.levels[level].0.0;
        let gap = earlier.trigger + length - later.trigger;
        let rule = Rule { push: start + length - other_start, earlier: earlier.offset, later: later.offset, gap };
        (network.most(rule.earlier, rule.later) >= gap).then_some(rule)
    };
    culprits.iter().cartesian_product(&culprits).filter_map(rule).sorted_unstable().dedup().collect()
}
