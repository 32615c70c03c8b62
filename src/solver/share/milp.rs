//! The VM's capacities and every stage's offset as one MILP, around the best offsets so far.

use good_lp::{Expression, Variable};
use itertools::Itertools;

use super::load::{CAPACITIES, Offsets, SharedLoad, StageLoad};
use super::precedence_posting::useful_delays;
use super::shelf::{Goal, StandingVm};
use crate::base::units::{INSTANCE, Millis, to_natural};
use crate::catalog::Sizes;
use crate::solver::budget::Clock;
use crate::solver::milp::program::{Milp, Solved, Values};
use crate::solver::params::SHARING;

const MOST_PAIRS: usize = 4_000_000;

/// For each stage, in order: its earliest and latest offset.
type Ranges = Vec<(Millis, Millis)>;

/// One run of a stage that may be going when another starts.
struct Meeting<'m> {
    stage: &'m StageLoad,
    offset: usize,
    /// The other's trigger less its own.
    lag: Millis,
    /// The least and the most time that it can have been going for.
    elapsed: (Millis, Millis),
}

impl Meeting<'_> {
    fn binaries(&self) -> usize {
        let is_open = |end: Millis| self.elapsed.0 < end && end <= self.elapsed.1;
        usize::from(is_open(Millis::ZERO)) + self.stage.levels.iter().filter(|level| is_open(level.0)).count()
    }
}

/// For each run of each stage that can start within a scene: its offset's index, and the runs that it may meet then.
fn meetings<'m>(load: &'m SharedLoad, ranges: &Ranges) -> Vec<(usize, Vec<Meeting<'m>>)> {
    let stages = load
        .suites
        .iter()
        .enumerate()
        .flat_map(|(suite, compiled)| compiled.stages.iter().map(move |stage| (suite, stage)))
        .collect_vec();
    let mut all = Vec::new();
    for scene in &load.scenes {
        let runs = stages
            .iter()
            .enumerate()
            .flat_map(|(offset, &(suite, _))| scene[suite].iter().map(move |&trigger| (offset, trigger)))
            .collect_vec();
        // In a cycle, one run of each trigger stands for its repeats, provided that the scene holds all that it meets.
        for &(starting, at) in runs
            .iter()
            .filter(|&&(offset, at)| at + ranges[offset].1 >= Millis::ZERO && at + ranges[offset].0 < load.scene_length)
        {
            let meeting = |&(offset, trigger): &(usize, Millis)| {
                let lag = at - trigger;
                let elapsed = if offset == starting {
                    (lag, lag)
                } else {
                    (lag + ranges[starting].0 - ranges[offset].1, lag + ranges[starting].1 - ranges[offset].0)
                };
                (elapsed.1 >= Millis::ZERO && elapsed.0 < stages[offset].1.length).then_some(Meeting {
                    stage: stages[offset].1,
                    offset,
                    lag,
                    elapsed,
                })
            };
            all.push((starting, runs.iter().filter_map(meeting).collect()));
        }
    }
    all
}

/// Looks for offsets under which `vm` scores below `cutoff`. Also returns a floor on its score, where the whole problem
/// was small enough to be posed.
pub(crate) fn improve(
    load: &SharedLoad,
    vm: &StandingVm,
    near: Option<&Offsets>,
    cutoff: f64,
    nodes: u64,
    clock: &Clock,
) -> (Option<Offsets>, Option<f64>) {
    let delays = useful_delays(load);
    let ranges = |useful: bool| -> Ranges {
        let suites = load.suites.iter().zip(&delays).map(|(suite, &delay)| {
            (suite, if useful { suite.max_delay - delay.min(suite.max_delay) } else { Millis::ZERO })
        });
        suites
            .flat_map(|(suite, spare)| {
                (0..suite.stages.len()).map(move |stage| (suite.range(stage).0, suite.range(stage).1 - spare))
            })
            .collect()
    };
    let runs = |scene: &Vec<Vec<Millis>>| {
        scene.iter().zip(&load.suites).map(|(triggers, suite)| triggers.len() * suite.stages.len()).sum::<usize>()
    };
    if load.scenes.iter().map(|scene| runs(scene).pow(2)).sum::<usize>() > MOST_PAIRS {
        return (None, None);
    }
    let is_small = |ranges: &Ranges| {
        meetings(load, ranges).iter().flat_map(|start| &start.1).map(Meeting::binaries).sum::<usize>()
            <= SHARING.most_binaries
    };
    if nodes == u64::MAX || is_small(&ranges(true)) {
        return solve(load, vm, &ranges(true), cutoff, nodes, clock);
    }
    let around = |radius: Millis| -> Ranges {
        let offsets = near.into_iter().flatten().flatten();
        ranges(false)
            .into_iter()
            .zip(offsets)
            .map(|((from, to), &offset)| (from.max(offset - radius), to.min(offset + radius)))
            .collect()
    };
    let radii =
        std::iter::successors(Some(load.scene_length), |radius| (radius.0 > 100).then_some(Millis(radius.0 / 3)));
    let narrowed = radii.filter(|_| near.is_some()).map(around).find(is_small);
    (narrowed.and_then(|ranges| solve(load, vm, &ranges, cutoff, nodes, clock).0), None)
}

fn solve(
    load: &SharedLoad,
    vm: &StandingVm,
    ranges: &Ranges,
    cutoff: f64,
    nodes: u64,
    clock: &Clock,
) -> (Option<Offsets>, Option<f64>) {
    let mut milp = Milp::default();
    let offsets: Vec<Variable> = ranges.iter().map(|range| milp.real(range.0.seconds(), range.1.seconds())).collect();
    let mut rest = &offsets[..];
    for suite in &load.suites {
        let own;
        (own, rest) = rest.split_at(suite.stages.len());
        own.windows(2)
            .zip(&suite.stages)
            .for_each(|(pair, stage)| milp.require((pair[1] - pair[0]).geq(stage.length.seconds())));
        milp.require((own[own.len() - 1] - own[0]).leq((suite.range(own.len() - 1).0 + suite.slack).seconds()));
    }
    let size: [Expression; CAPACITIES] = std::array::from_fn(|dimension| contracted(&mut milp, vm, dimension));
    let scale = |dimension: usize| if dimension < CAPACITIES { to_natural(1) } else { 1.0 };
    let room = |dimension: usize| match dimension {
        _ if dimension < CAPACITIES => size[dimension].clone() - load.base.natural()[dimension],
        _ => (load.locks[dimension - CAPACITIES].1 as f64).into(),
    };
    let tick = load.grain().seconds();
    for (starting, meetings) in meetings(load, ranges) {
        let mut loads = vec![Expression::default(); load.dimension_count()];
        for Meeting { stage, offset, lag, elapsed: (least, most) } in meetings {
            let elapsed = offsets[starting] - offsets[offset] + lag.seconds();
            let mut has_started = Expression::from(1);
            if least < Millis::ZERO {
                let started = milp.binary();
                milp.require((elapsed.clone() - started * (most.seconds() + tick)).leq(-tick));
                has_started = started.into();
            }
            for (level, (end, needs)) in stage.levels.iter().enumerate().filter(|(_, level)| least < level.0) {
                let mut is_going = has_started.clone();
                if *end <= most {
                    let has_ended = milp.binary();
                    milp.require((elapsed.clone() - has_ended * (*end - least).seconds()).geq(least.seconds()));
                    milp.require((has_ended - has_started.clone()).leq(0));
                    is_going -= has_ended;
                }
                for (dimension, held) in loads.iter_mut().enumerate() {
                    *held += is_going.clone()
                        * ((needs[dimension] - stage.levels.get(level + 1).map_or(0, |next| next.1[dimension])) as f64
                            * scale(dimension));
                }
            }
        }
        loads.into_iter().enumerate().for_each(|(dimension, held)| milp.require((held - room(dimension)).leq(0)));
    }

    let (score, is_exact) = score(&mut milp, vm, &size);
    milp.require(score.clone().leq(cutoff));
    match milp.minimise(score, nodes, clock) {
        Solved::Infeasible => (None, is_exact.then_some(cutoff)),
        Solved::Bounded { bound, values, .. } => {
            let decode = |values: Values| {
                let mut offsets = offsets.iter().map(|&offset| Millis((values.of(offset) * 1000.0).round() as i64));
                load.suites.iter().map(|suite| offsets.by_ref().take(suite.stages.len()).collect()).collect()
            };
            (values.map(decode), is_exact.then_some(bound))
        }
        Solved::Unknown => (None, None),
    }
}

/// One capacity of the VM, among the amounts on sale.
fn contracted(milp: &mut Milp, vm: &StandingVm, dimension: usize) -> Expression {
    let least = vm.grid.least.0[dimension];
    match vm.grid.sizes(dimension) {
        Sizes::Range { max, step, .. } => {
            milp.integer(0.0, ((max - least) / step) as f64) * to_natural(*step) + to_natural(least)
        }
        Sizes::List(amounts) => {
            let chosen = amounts
                .iter()
                .filter(|&&amount| amount >= least)
                .map(|&amount| (milp.binary(), to_natural(amount)))
                .collect_vec();
            milp.require(chosen.iter().map(|choice| choice.0).sum::<Expression>().eq(1));
            chosen.into_iter().map(|(is_chosen, amount)| is_chosen * amount).sum()
        }
    }
}

/// The goal in terms of the size, and whether that is exact.
fn score(milp: &mut Milp, vm: &StandingVm, size: &[Expression; CAPACITIES]) -> (Expression, bool) {
    match vm.goal {
        Goal::Money { whole, hourly, used } => {
            let least = vm.grid.least;
            let added: Expression = (0..CAPACITIES)
                .map(|dimension| (size[dimension].clone() - least.natural()[dimension]) * whole.0[dimension])
                .sum();
            (
                added + vm.goal.of(least),
                hourly.0[INSTANCE] == 0.0 || used == Default::default() || vm.grid.has_one_size(),
            )
        }
        Goal::Share(fixed) => {
            let fullest = milp.real(0.0, 1.0);
            let shares = (0..CAPACITIES)
                .filter(|&dimension| fixed.0[dimension] > 0)
                .map(|dimension| size[dimension].clone() * (1.0 / fixed.natural()[dimension]))
                .collect_vec();
            shares.iter().for_each(|share| milp.require((share.clone() - fullest).leq(0)));
            (fullest + shares.into_iter().sum::<Expression>() * SHARING.tie_weight, true)
        }
    }
}
