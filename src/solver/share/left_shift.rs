//! Of offsets that cost the same, those that keep teams waiting less: each suite is shifted left while the peak holds.

use itertools::Itertools;

use super::load::{Offsets, SharedLoad, SuiteLoad};
use crate::base::units::Millis;
use crate::solver::budget::Budget;
use crate::solver::params::SHARING;

/// Delays, in whole minutes, at which a suite would start as another one's stage ends.
fn openings(load: &SharedLoad, offsets: &Offsets, suite: usize) -> Vec<Millis> {
    let ends = load.scenes.iter().take(SHARING.openings).flat_map(|scene| {
        let own = scene[suite].iter().copied().find(|&trigger| trigger >= Millis::ZERO).unwrap_or_default();
        itertools::izip!(&load.suites, scene, offsets).flat_map(move |(other, triggers, offsets)| {
            let ends = other.stages.iter().zip(offsets).map(|(stage, &offset)| offset + stage.length);
            ends.cartesian_product(triggers.iter().take(SHARING.openings))
                .map(move |(end, &trigger)| (trigger + end - own).round_up(Millis::MINUTE))
        })
    });
    ends.chain([Millis::ZERO])
        .filter(|delay| (Millis::ZERO..=offsets[suite][0]).contains(delay))
        .sorted()
        .dedup()
        .collect()
}

/// Moves each suite as early as it goes, without its waits where it can, and never raises the peak.
pub(crate) fn left_shift(load: &SharedLoad, mut offsets: Offsets, budget: &mut Budget) -> Offsets {
    const PASSES: usize = 3;
    let (peak, compact) = (load.size_for(&load.peak(&offsets)), load.unstaggered());
    let pieces = |suite: &SuiteLoad| suite.stages.iter().map(|stage| stage.levels.len()).sum::<usize>();
    let edges: usize = load
        .scenes
        .iter()
        .flat_map(|scene| scene.iter().zip(&load.suites))
        .map(|(runs, suite)| runs.len() * pieces(suite))
        .sum();
    let order = (0..offsets.len()).sorted_by_key(|&suite| offsets[suite][0]).collect_vec();
    for &suite in order.iter().cycle().take(PASSES * order.len()) {
        let now = offsets[suite].clone();
        let shifted =
            |stages: &[Millis], delay: Millis| stages.iter().map(|&offset| offset - stages[0] + delay).collect_vec();
        let delays = if budget.is_spent() { Vec::new() } else { openings(load, &offsets, suite) };
        let tries = delays
            .into_iter()
            .chain([now[0]])
            .flat_map(|delay| [shifted(&compact[suite], delay), shifted(&now, delay)]);
        let mut holds = |stages: &Vec<Millis>| {
            budget.spend(10 * edges as u64);
            offsets[suite].clone_from(stages);
            !budget.is_spent() && load.check(&offsets).is_ok_and(|size| size.fits(peak))
        };
        offsets[suite] = tries.dedup().find(&mut holds).unwrap_or(now);
    }
    offsets
}
