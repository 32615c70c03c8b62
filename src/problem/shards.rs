//! Splitting a problem's tests into shards, each of which is a job.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::jobs::shard_name;
use super::test_list::{MOST_SHARDS, Piece, Tests};
use super::{Job, Workload, graph};
use crate::base::units::Millis;
use crate::timing::{JobTimes, Timings, correlation};

/// Up to this many pieces, every split is priced.
const MOST_PIECES_ENUMERATED: usize = 11;

/// The pieces of each shard. None is empty.
pub(crate) type Split = Vec<Vec<usize>>;

/// A problem's tests, and where they stand among its jobs: the shards come last.
#[derive(Debug, Clone)]
pub(crate) struct Sharded {
    pub(crate) tests: Tests,
    /// A shard without tests.
    pub(crate) template: Job,
    /// The number of other jobs.
    pub(crate) first: usize,
}

impl Tests {
    /// The time of all tests on one shard.
    pub(crate) fn work(&self) -> Millis {
        Millis((self.pieces.iter().map(|piece| piece.mean).sum::<f64>() / self.workers).round() as i64)
    }

    /// No shard that holds the longest piece is shorter.
    pub(crate) fn longest(&self) -> Millis {
        self.execution(&[0], None)
    }

    /// The mean time of a shard, or that in one run. Workers cannot share a unit.
    fn execution(&self, shard: &[usize], run: Option<usize>) -> Millis {
        let pieces = shard.iter().map(|&piece| &self.pieces[piece]);
        let time = |piece: &Piece| piece.mean + run.and_then(|run| piece.deviations.get(run)).unwrap_or(&0.0);
        let together = pieces.clone().map(time).sum::<f64>() / self.workers;
        let whole = pieces.map(|piece| time(piece) / (piece.units.len() as f64).min(self.workers));
        Millis(whole.fold(together, f64::max).round() as i64)
    }

    /// How many runs the tests were measured in.
    pub(crate) fn runs(&self) -> usize {
        self.pieces.iter().map(|piece| piece.deviations.len()).max().unwrap_or(0)
    }

    pub(crate) fn most_shards(&self) -> usize {
        self.pieces.len().min(MOST_SHARDS)
    }

    pub(crate) fn balanced(&self, shards: usize) -> Split {
        self.pack(&vec![Millis::ZERO; shards.clamp(1, self.most_shards())])
    }

    /// The split that these lists of units make. As in the shards' script, the last one also takes what none names.
    /// Absent if a list names a unit that there is not, or two lists share a piece.
    pub(crate) fn split_by_lists(&self, lists: &[&[String]]) -> Option<Split> {
        let units =
            self.pieces.iter().enumerate().flat_map(|(index, piece)| piece.units.iter().map(move |unit| (unit, index)));
        let (piece_of, mut shard_of): (FxHashMap<&String, usize>, _) = (units.collect(), vec![None; self.pieces.len()]);
        for (shard, unit) in
            lists.iter().enumerate().flat_map(|(shard, list)| list.iter().map(move |unit| (shard, unit)))
        {
            (*shard_of[*piece_of.get(unit)?].get_or_insert(shard) == shard).then_some(())?;
        }
        let mut split = vec![Vec::new(); lists.len()];
        shard_of.into_iter().enumerate().for_each(|(piece, shard)| split[shard.unwrap_or(lists.len() - 1)].push(piece));
        Some(split)
    }

    /// The fewest shards that were found to run their tests within `window` each.
    pub(crate) fn within(&self, window: Millis) -> Option<Split> {
        let least = (self.work().over(window.max(Millis::TICK)).ceil() as usize).clamp(1, self.most_shards());
        let next =
            |&count: &usize| (count < self.most_shards()).then(|| (count + 1 + count / 50).min(self.most_shards()));
        let counts = std::iter::successors((self.longest() <= window).then_some(least), next);
        counts.map(|count| self.balanced(count)).find(|split| self.fits(split, std::iter::repeat(window)))
    }

    /// About `count` shards, of lengths that fill whole billing periods once `overhead` is added.
    pub(crate) fn in_periods(&self, count: usize, period: Millis, overhead: Millis, window: Millis) -> Option<Split> {
        if self.pieces.len() <= MOST_PIECES_ENUMERATED {
            return self.cheapest(|time| (time <= window).then(|| (time + overhead).round_up(period)));
        }
        let fullest = (window + overhead).round_up(period).0 / period.0;
        let least = |count: usize| (self.work() + overhead * count as i64).round_up(period).0 / period.0;
        let choices = (count..count + 2).flat_map(|count| (0..4).map(move |more| (least(count) + more, count as i64)));
        choices.sorted().cartesian_product([true, false]).find_map(|((periods, count), is_even)| {
            // Either all shards are about as long, or all but the last few are as long as they may be.
            let spare = |shard: i64| (periods - count - shard * (fullest - 1)).clamp(0, fullest - 1);
            let share = |shard: i64| if is_even { (periods + count - 1 - shard) / count } else { 1 + spare(shard) };
            let rooms = (0..count).map(|shard| (period * share(shard) - overhead).min(window)).collect_vec();
            Some(self.pack(&rooms))
                .filter(|split| split.len() == rooms.len() && self.fits(split, rooms.iter().copied()))
        })
    }

    /// The split of least billed time, and then of fewest shards, out of all that there are.
    fn cheapest(&self, billed: impl Fn(Millis) -> Option<Millis>) -> Option<Split> {
        let all = (1usize << self.pieces.len()) - 1;
        let members = |set: usize| (0..self.pieces.len()).filter(|piece| set >> piece & 1 == 1).collect_vec();
        let alone = (0..=all).map(|set| billed(self.execution(&members(set), None))).collect_vec();
        // For each set of pieces: its best billed time, its number of shards, and one of those shards.
        let mut best = vec![Some((Millis::ZERO, 0, 0))];
        for set in 1..=all {
            let subsets = std::iter::successors(Some(set), |&shard| {
                Some((shard - 1) & set).filter(|&next| next.checked_ilog2() == Some(set.ilog2()))
            });
            let with = |shard: usize| {
                let (rest, count, _) = best[set ^ shard]?;
                Some((rest + alone[shard]?, count + 1, shard))
            };
            best.push(subsets.filter_map(with).min());
        }
        let mut left = best[all].map(|_| all)?;
        let mut split = Vec::new();
        while let Some((.., shard)) = best[left].filter(|_| left > 0) {
            split.push(members(shard));
            left ^= shard;
        }
        Some(split)
    }

    fn fits(&self, split: &Split, rooms: impl Iterator<Item = Millis>) -> bool {
        split.iter().zip(rooms).all(|(shard, room)| self.execution(shard, None) <= room)
    }

    /// Leaves every shard about as much of its room. Longest pieces first, and then swaps that relieve the fullest.
    fn pack(&self, rooms: &[Millis]) -> Split {
        let weight = |piece: usize| (self.pieces[piece].mean * 1e3 / self.workers) as i64 + 1;
        let mut spare: BinaryHeap<(i64, Reverse<usize>)> =
            rooms.iter().enumerate().map(|(shard, room)| (room.0 * 1000, Reverse(shard))).collect();
        let mut split = vec![Vec::new(); rooms.len()];
        for piece in 0..self.pieces.len() {
            let mut roomiest = spare.peek_mut().expect("there is a shard");
            roomiest.0 -= weight(piece);
            split[roomiest.1.0].push(piece);
        }
        let mut spare = spare.into_iter().sorted_by_key(|room| room.1.0).map(|room| room.0).collect_vec();
        for _ in 0..4 * rooms.len() {
            let fullest = spare.iter().position_min().unwrap_or(0);
            let swap_with = |other: usize| {
                let gap = Some(spare[other] - spare[fullest]).filter(|&gap| gap > 1000)?;
                // Pieces are numbered longest first, so the best partner is found by bisection.
                let swaps = split[fullest].iter().enumerate().flat_map(|(out, &piece)| {
                    let near = split[other].partition_point(|&partner| weight(partner) > weight(piece) - gap / 2);
                    let partners = near.saturating_sub(1)..split[other].len().min(near + 1);
                    partners.map(move |back| (out, back, piece))
                });
                let swaps = swaps.map(|(out, back, piece)| (out, back, weight(piece) - weight(split[other][back])));
                let (out, back, moved) =
                    swaps.filter(|swap| 0 < swap.2 && swap.2 < gap).min_by_key(|swap| (gap - 2 * swap.2).abs())?;
                Some((other, out, back, moved))
            };
            let others = (0..rooms.len()).k_largest_by_key(8, |&shard| spare[shard]);
            let Some((other, out, back, moved)) = others.filter_map(swap_with).next() else { break };
            (split[fullest][out], split[other][back]) = (split[other][back], split[fullest][out]);
            [fullest, other].into_iter().for_each(|shard| split[shard].sort_unstable());
            (spare[fullest], spare[other]) = (spare[fullest] + moved, spare[other] - moved);
        }
        split.retain(|shard| !shard.is_empty());
        split
    }
}

impl Workload {
    /// What selects a shard's tests. Empty for another job.
    pub(crate) fn units_of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a str> {
        let pieces =
            self.sharded.iter().flat_map(|sharded| job.pieces.iter().map(|&piece| &sharded.tests.pieces[piece]));
        pieces.flat_map(|piece| &piece.units).map(String::as_str).sorted()
    }

    /// The same workload with its tests split otherwise.
    pub(crate) fn with_split(&self, split: &Split) -> Arc<Workload> {
        self.changed(|workload| workload.split_tests(split))
    }

    /// The same workload with these jobs in the place of its shards.
    pub(crate) fn with_shards(&self, shards: Vec<Job>) -> Arc<Workload> {
        self.changed(|workload| workload.replace_shards(shards))
    }

    /// Splits the tests evenly over as many shards as there are today.
    pub(super) fn split_as_today(&mut self) {
        if let Some(sharded) = self.sharded.clone() {
            self.split_tests(&sharded.tests.balanced(sharded.tests.todays_shards));
        }
    }

    fn split_tests(&mut self, split: &Split) {
        let Some(sharded) = self.sharded.clone() else { return };
        let Sharded { tests, template, .. } = &*sharded;
        let runs = tests.runs();
        let in_runs =
            |shard: &Vec<usize>| (0..runs).map(|run| tests.execution(shard, Some(run)).0 as f64).collect_vec();
        let executions = split.iter().map(in_runs).collect_vec();
        let shard = |(index, pieces): (usize, &Vec<usize>)| {
            let phases = [template.phases[0], tests.execution(pieces, None), template.phases[2]];
            Job {
                name: shard_name(&template.name, index),
                phases,
                times: (runs > 1).then(|| Arc::new(JobTimes::of_execution(phases, &executions[index]))),
                pieces: pieces.as_slice().into(),
                ..template.clone()
            }
        };
        self.replace_shards(split.iter().enumerate().map(shard).collect());
        if runs > 1 {
            let by_run = executions.iter().map(|shard| shard.iter().copied().enumerate().collect()).collect_vec();
            let timings = self.timings.get_or_insert_with(Timings::default);
            (timings.runs, timings.correlation) = (timings.runs.max(runs), correlation(&by_run));
        }
    }

    /// What followed the tests follows all of the new shards.
    pub(super) fn replace_shards(&mut self, shards: Vec<Job>) {
        let first = self.sharded.as_ref().map_or(self.jobs.len(), |sharded| sharded.first);
        self.jobs.truncate(first);
        for job in self.jobs.iter_mut().filter(|job| job.after.contains(&first)) {
            job.after.retain(|&earlier| earlier < first);
            job.after.extend(first..first + shards.len());
        }
        self.jobs.extend(shards);
        self.order = graph::order(&self.jobs).expect("shards add no cycle");
        self.seat_every_job();
    }
}
