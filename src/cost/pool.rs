//! Commitments: how much of the usage a pool covers, and how large a pool pays.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::lease::{Lease, Runs, leases};
use super::played::{self, played_length, sweep_spans};
use super::reuse::{Overflow, is_reused, paid_stretches};
use crate::base::units::{DIMENSIONS, Holding, INSTANCE, Millis, NOISE, Quantity};
use crate::catalog::{Billing, Offer, Pooling};
use crate::demand::{Demand, Pulse, Stream, sweep};
use crate::deployment::{Commitment, Deployment};
use crate::problem::{Purchase, Workload};

/// For each dimension, the share of time that usage spends at each level. Levels are in exact parts, and descend.
pub(super) struct Usage {
    pooling: Pooling,
    levels: [Vec<(f64, f64)>; DIMENSIONS],
}

/// Time at each level.
#[derive(Default)]
pub(super) struct Histogram(FxHashMap<Holding, Millis>);

impl Histogram {
    pub(super) fn add(&mut self, level: Holding, time: Millis) {
        *self.0.entry(level).or_default() += time;
    }

    /// For each dimension: descending levels above zero, each with its share of `length`.
    pub(super) fn shares(self, length: Millis) -> [Vec<(f64, f64)>; DIMENSIONS] {
        std::array::from_fn(|dimension| {
            let times =
                self.0.iter().map(|(level, &time)| (level.part(dimension), time)).filter(|(level, _)| *level > 0);
            descending(times.sorted_unstable().map(|(level, time)| (level as f64, time.over(length))))
        })
    }
}

fn descending(levels: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut levels: Vec<(f64, f64)> = levels.collect();
    levels.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    levels
}

/// Visits what `leases` hold together over `0..length`, in which runs begin at `starts`. None of them was played.
pub(super) fn sweep_leases(
    leases: &[Lease],
    starts: &[Millis],
    length: Millis,
    pulse: impl Fn(&Lease) -> Pulse,
    mut visit: impl FnMut(Millis, Millis, Holding),
) {
    let pulses: Vec<Pulse> = leases.iter().map(pulse).collect();
    let mut every = Vec::new();
    let mut streams: Vec<Stream> = Vec::new();
    let mut standing = Holding::default();
    for (lease, pulse) in leases.iter().zip(&pulses) {
        match &lease.runs {
            Runs::Every => every.push(*pulse),
            Runs::Only(starts) => streams.push((starts, std::slice::from_ref(pulse))),
            Runs::Throughout | Runs::Played(_) => standing = standing + pulse.holding,
        }
    }
    streams.push((starts, &every));
    sweep(length, &streams, |from, to, level| visit(from, to, level + standing));
}

impl Usage {
    pub(super) fn measure(
        leases: &[Lease],
        offer: &Offer,
        pool: &Billing,
        metered: &Billing,
        demand: &Demand,
    ) -> Usage {
        let pooling = pool.term.map_or(Pooling::Capacity, |term| term.pooling);
        if pooling == Pooling::Hourly {
            return Usage { pooling, levels: hourly_levels(leases, offer, metered, demand) };
        }
        let mut histogram = Histogram::default();
        if let Some(length) = played_length(leases) {
            sweep_spans(leases, length, |spans| &spans.held, |from, to, level| histogram.add(level, to - from));
            return Usage { pooling, levels: histogram.shares(length) };
        }
        let timeline = demand.timeline(Millis::TICK);
        let (mut starts, mut length): (Vec<Millis>, Millis) = (timeline.starts().collect(), timeline.length());
        let pulses: Vec<Pulse> = leases.iter().map(|lease| lease.pulse).collect();
        if !demand.overlaps(&pulses) {
            // Runs that never meet all look alike, so one of them in its share of the time stands for all.
            let alone = length.round_up(Millis(starts.len() as i64));
            if alone == length {
                (starts, length) = (vec![Millis::ZERO], Millis(length.0 / starts.len() as i64));
            }
        }
        sweep_leases(leases, &starts, length, |lease| lease.pulse, |from, to, level| histogram.add(level, to - from));
        Usage { pooling, levels: histogram.shares(length) }
    }

    /// The capacity-hours that a lease would draw from an unlimited pool. Only an hourly pool counts rounded time.
    pub(super) fn drawn_by(&self, lease: &Lease, demand: &Demand) -> Quantity {
        match (self.pooling, &lease.runs) {
            (Pooling::Capacity, Runs::Every) => {
                lease.pulse.holding.quantity() * ((lease.pulse.to - lease.pulse.from).hours() * demand.runs)
            }
            (Pooling::Capacity, Runs::Played(spans)) => lease.pulse.holding.quantity() * spans.held_hours,
            _ => lease.billed(),
        }
    }

    fn covered(&self, dimension: usize, pool: i64) -> f64 {
        let mean = |cap: f64| self.levels[dimension].iter().map(|(level, time)| level.min(cap) * time).sum::<f64>();
        let total = mean(f64::INFINITY);
        if total > 0.0 { mean(pool as f64) / total } else { 0.0 }
    }

    pub(super) fn covered_by(&self, pool: Holding) -> Quantity {
        Quantity::each(|dimension| self.covered(dimension, pool.part(dimension)))
    }

    /// The multiple of `grain` that costs least, given the money for one part of pool and for all usage uncovered.
    fn cheapest(&self, dimension: usize, grain: i64, part: f64, uncovered: f64) -> (i64, f64) {
        let levels = &self.levels[dimension];
        let mean: f64 = levels.iter().map(|(level, time)| level * time).sum();
        // One more part pays as long as usage reaches it for a large enough share of the time.
        let mut reached = 0.0;
        let paying = levels.iter().find(|(_, time)| {
            reached += time;
            reached * uncovered > part * mean
        });
        let steps = paying.map_or(0.0, |(level, _)| level / grain as f64);
        let cost = |pool: i64| (pool, pool as f64 * part + (1.0 - self.covered(dimension, pool)) * uncovered);
        let (below, above) = (cost(steps.floor() as i64 * grain), cost(steps.ceil() as i64 * grain));
        if above.1 < below.1 { above } else { below }
    }

    fn peak(&self, dimension: usize, grain: i64) -> i64 {
        self.levels[dimension].first().map_or(0, |(level, _)| (level / grain as f64 - NOISE).ceil() as i64 * grain)
    }
}

/// The mean level in each clock hour, of the time that is billed.
fn hourly_levels(leases: &[Lease], offer: &Offer, metered: &Billing, demand: &Demand) -> [Vec<(f64, f64)>; DIMENSIONS] {
    let length_of = |lease: &Lease| lease.pulse.to - lease.pulse.from + offer.unbilled_startup();
    let is_reused =
        |lease: &Lease| matches!(lease.runs, Runs::Every) && is_reused(demand, offer, metered, length_of(lease));
    let is_irregular = leases.iter().any(|lease| is_reused(lease) || matches!(lease.runs, Runs::Only(_)));
    let timeline = if is_irregular { demand.whole_timeline() } else { demand.timeline(Millis::HOUR) };
    let played = played_length(leases);
    let mut hours = vec![
        [0.0; DIMENSIONS];
        (played.unwrap_or(timeline.length()).round_up(Millis::HOUR).0 / Millis::HOUR.0) as usize
    ];
    let mut add = |mut from: Millis, to: Millis, level: Holding| {
        while from < to && level != Holding::default() {
            let (hour, count) = (from.0 / Millis::HOUR.0, hours.len());
            let until = to.min(Millis::HOUR * (hour + 1));
            for (dimension, sum) in hours[hour as usize % count].iter_mut().enumerate() {
                *sum += level.part(dimension) as f64 * (until - from).0 as f64;
            }
            from = until;
        }
    };
    for lease in leases.iter().filter(|lease| is_reused(lease)) {
        let request = lease.pulse.from - offer.unbilled_startup();
        paid_stretches(demand, offer, metered, length_of(lease), |from, to| {
            add(request + from, request + to, lease.pulse.holding)
        });
    }
    let billed = |lease: &Lease| {
        let length = if is_reused(lease) { Millis::ZERO } else { metered.billed(lease.pulse.to - lease.pulse.from) };
        Pulse { to: lease.pulse.from + length, ..lease.pulse }
    };
    match played {
        Some(length) => sweep_spans(leases, length, |spans| &spans.paid, add),
        None => sweep_leases(leases, &timeline.starts().collect::<Vec<_>>(), timeline.length(), billed, add),
    }
    let share = 1.0 / hours.len() as f64;
    std::array::from_fn(|dimension| {
        descending(
            hours.iter().map(|sums| (sums[dimension] / Millis::HOUR.0 as f64, share)).filter(|hour| hour.0 > 0.0),
        )
    })
}

/// Chooses how much to commit: the standing copies of VMs, and a pool for each offer where one pays.
///
/// A contract that names a pool is covered by it in full. Another gets a pool only with `may_pool`.
pub(crate) fn commit(workload: &Workload, deployment: &mut Deployment, demand: &Demand, may_pool: bool) {
    choose_copies(workload, deployment, demand);
    deployment.commitments.clear();
    let market = &workload.market;
    let named: BTreeMap<Purchase, Purchase> =
        deployment.contracts().filter_map(|contract| Some((contract.meter(), contract.pool()?))).collect();
    let optional = |bought: Purchase| {
        let (offer, is_open) = (&market.offers[bought.offer], may_pool && market.billing(bought).is_metered());
        let billings = offer.billings.iter().positions(move |billing| is_open && offer.is_pool(billing));
        billings.map(move |billing| Purchase { billing, ..bought })
    };
    if named.is_empty() && deployment.contracts().all(|contract| optional(contract.meter()).next().is_none()) {
        return;
    }
    for (bought, leases) in leases(workload, deployment, demand) {
        let offer = &market.offers[bought.offer];
        let best = match named.get(&bought) {
            Some(&pool) => Some(size_pool(offer, pool, bought, &leases, demand, Cover::Peak)),
            None => optional(bought)
                .filter(|&pool| could_pay(offer, pool, bought, &leases, demand))
                .map(|pool| size_pool(offer, pool, bought, &leases, demand, Cover::Cheapest))
                .min_by(|a, b| a.1.total_cmp(&b.1)),
        };
        deployment.commitments.extend(best.map(|(pool, _)| pool).filter(|pool| pool.holding != Holding::default()));
    }
}

/// Gives each VM that stays on as many copies as overlapping runs need or, where runs may overflow, as cost least.
pub(crate) fn choose_copies(workload: &Workload, deployment: &mut Deployment, demand: &Demand) {
    let spread = deployment.spread.clone().filter(|_| deployment.played_on(demand).is_some());
    let played = spread.as_ref().and_then(|spread| spread.played.as_ref());
    for (index, instance) in deployment.instances.iter_mut().enumerate().filter(|(_, on)| on.contract.stays_on()) {
        let (offer, contract) = (instance.offer(workload), instance.contract);
        let overflow = played.map(|played| played::overflow(played, index, contract, offer, demand));
        let mut copies = overflow.as_ref().map_or_else(|| demand.copies(instance.occupied(workload)), Overflow::enough);
        if let Some(metered) = offer.pay_as_you_go().filter(|_| contract.is_cold() && copies > 1) {
            let (reserved, metered) = (workload.market.billing(contract.meter()), &offer.billings[metered]);
            let copy = reserved.price.of_size(instance.size) * reserved.billed_throughout(demand.horizon).hours();
            let overflow = overflow.unwrap_or_else(|| Overflow::new(demand, offer, instance.end - instance.start));
            copies = overflow.cheapest(contract.copies(), copy, metered.price.of_size(instance.size), metered);
        }
        instance.contract = contract.with_copies(copies);
    }
}

/// How large a pool is made.
#[derive(Clone, Copy, PartialEq)]
enum Cover {
    Peak,
    Cheapest,
}

/// A quick test that spares the sweep: a pool of capacity is in use at most while some run is.
fn could_pay(offer: &Offer, pool: Purchase, bought: Purchase, leases: &[Lease], demand: &Demand) -> bool {
    let (billing, metered) = (&offer.billings[pool.billing], &offer.billings[bought.billing]);
    let span = leases.iter().map(|lease| lease.pulse.to).max().unwrap_or_default();
    let rounding = leases
        .iter()
        .map(|lease| lease.hours / demand.runs / (lease.pulse.to - lease.pulse.from).hours().max(NOISE))
        .fold(1.0, f64::max);
    let most_avoided = metered.price * (rounding * demand.active_share(span) * demand.horizon.hours());
    let whole_term = billing.price * billing.billed_throughout(demand.horizon).hours();
    billing.is_hourly_pool()
        || played_length(leases).is_some()
        || whole_term.0.iter().zip(most_avoided.0).any(|(&cost, avoided)| cost < avoided)
}

/// The cheapest pool under one billing, and what the leases then cost.
fn size_pool(
    offer: &Offer,
    pool: Purchase,
    bought: Purchase,
    leases: &[Lease],
    demand: &Demand,
    cover: Cover,
) -> (Commitment, f64) {
    let (billing, metered) = (&offer.billings[pool.billing], &offer.billings[bought.billing]);
    let usage = Usage::measure(leases, offer, billing, metered, demand);
    let term_hours = billing.billed_throughout(demand.horizon).hours();
    let billed = leases.iter().fold(Quantity::default(), |sum, lease| sum + lease.billed());
    let mut cost = 0.0;
    let mut choose = |dimension: usize, grain: i64, part: f64, uncovered: f64| {
        let (amount, money) = if cover == Cover::Peak {
            (usage.peak(dimension, grain), 0.0)
        } else {
            usage.cheapest(dimension, grain, part, uncovered)
        };
        cost += money;
        amount
    };
    let holding = if offer.has_one_shape() {
        let unit = Holding::instance(offer.smallest());
        unit * choose(INSTANCE, 1, billing.price.of(unit.quantity()) * term_hours, metered.price.of(billed))
    } else {
        let one_part = Holding::from_parts(|_| 1).quantity();
        Holding::from_parts(|dimension| {
            let grain = offer.sizes.get(dimension).map_or(1, |sizes| sizes.grain().max(1));
            let part = billing.price.0[dimension] * one_part.0[dimension] * term_hours;
            let is_priced = dimension != INSTANCE || part > 0.0;
            if is_priced { choose(dimension, grain, part, metered.price.0[dimension] * billed.0[dimension]) } else { 0 }
        })
    };
    (Commitment { purchase: pool, holding }, cost)
}
