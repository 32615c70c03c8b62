//! Monthly rules that lower a pay-as-you-go bill: included minutes and sustained use.

use std::collections::BTreeMap;

use super::lease::Lease;
use super::played::{played_length, sweep_spans};
use super::pool::{Histogram, sweep_leases};
use crate::base::units::{INSTANCE, Millis, Quantity};
use crate::catalog::{Allowance, Billing};
use crate::demand::Demand;
use crate::problem::{Purchase, Workload};

/// For each allowance, by provider and name, the share of the time drawn on it that is free.
pub(super) fn allowance_shares<'a>(
    workload: &'a Workload,
    leases: &BTreeMap<Purchase, Vec<Lease>>,
    demand: &Demand,
) -> BTreeMap<(&'a str, &'a str), f64> {
    let mut drawn: BTreeMap<(&str, &str), (&Allowance, f64)> = BTreeMap::new();
    for (purchase, leases) in leases {
        let offer = &workload.market.offers[purchase.offer];
        if let Some(allowance) = &offer.billings[purchase.billing].included {
            let hours: f64 = leases.iter().map(|lease| lease.billed().0[INSTANCE]).sum();
            let entry = drawn.entry((&offer.provider.name, &allowance.name)).or_insert((allowance, 0.0));
            // Offers use the allowance up at different rates, so their hours are counted as those of the first.
            entry.1 += hours * allowance.factor / entry.0.factor;
        }
    }
    drawn.into_iter().map(|(key, (allowance, hours))| (key, free_share(allowance, hours, demand))).collect()
}

/// What one month leaves unused is lost, so a busy month and a quiet one cost more than two average ones.
fn free_share(allowance: &Allowance, hours: f64, demand: &Demand) -> f64 {
    let timeline = demand.timeline(Millis::TICK);
    let (month, length) = (demand.month_of(timeline.length()), timeline.length());
    let mut runs = vec![0.0; (length.round_up(month).0 / month.0) as usize];
    timeline.starts().for_each(|start| runs[(start.0 / month.0) as usize] += 1.0);
    let included = |index: usize| allowance.free_hours(month.min(length - month * index as i64));
    let free: f64 =
        runs.iter().enumerate().map(|(index, runs)| (runs * hours / demand.runs).min(included(index))).sum();
    if hours > 0.0 { (free * timeline.scale() / hours).min(1.0) } else { 0.0 }
}

/// The share of the list price that is paid in each dimension.
///
/// In each month, usage is stacked into as few imaginary instances as possible, and each gets the discount for the
/// share of the month that it is on.
pub(super) fn sustained_shares(billing: &Billing, leases: &[Lease], demand: &Demand) -> Quantity {
    if billing.sustained_use.is_empty() {
        return Quantity::each(|_| 1.0);
    }
    let timeline = demand.whole_timeline();
    let played = played_length(leases);
    let length = played.unwrap_or(timeline.length());
    let month = demand.month_of(length);
    let mut months: Vec<Histogram> = (0..length.round_up(month).0 / month.0).map(|_| Histogram::default()).collect();
    let add = |mut from: Millis, to: Millis, level| {
        while from < to {
            let index = from.0 / month.0;
            let until = to.min(month * (index + 1));
            months[index as usize].add(level, until - from);
            from = until;
        }
    };
    match played {
        Some(_) => sweep_spans(leases, length, |spans| &spans.held, add),
        None => sweep_leases(leases, &timeline.starts().collect::<Vec<_>>(), length, |lease| lease.pulse, add),
    }
    let (mut paid, mut listed) = (Quantity::default(), Quantity::default());
    for (index, histogram) in months.into_iter().enumerate() {
        let days = month.min(length - month * index as i64);
        for (dimension, levels) in histogram.shares(days).iter().enumerate() {
            let mut on = 0.0;
            for (rank, (level, time)) in levels.iter().enumerate() {
                on += time;
                let band = (level - levels.get(rank + 1).map_or(0.0, |next| next.0)) * days.hours();
                paid.0[dimension] += band * billing.sustained(on);
                listed.0[dimension] += band * on;
            }
        }
    }
    Quantity::each(|dimension| if listed.0[dimension] > 0.0 { paid.0[dimension] / listed.0[dimension] } else { 1.0 })
}
