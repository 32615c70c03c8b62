//! The hours billed for one VM of a deployment, where one run's VM can serve another.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::base::units::Millis;
use crate::catalog::{Billing, Kind, Offer};
use crate::demand::Demand;

/// What an instance that runs start comes to over the horizon.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Started {
    /// Billed.
    pub(crate) hours: f64,
    /// How often it really starts, rather than being taken over.
    pub(crate) startups: f64,
}

/// For an instance that each run requests and holds for `length`.
pub(crate) fn started(demand: &Demand, offer: &Offer, billing: &Billing, length: Millis) -> Started {
    let billed = billing.billed(length - offer.unbilled_startup());
    if !is_reused(demand, offer, billing, length) {
        return Started { hours: billed.hours() * demand.runs, startups: demand.runs };
    }
    follow(demand.whole_timeline().starts(), demand, offer, billing, length, |_, _| {})
}

/// Visits each stretch of the whole timeline for which a VM is paid that every run holds for `length`.
pub(super) fn paid_stretches(
    demand: &Demand,
    offer: &Offer,
    billing: &Billing,
    length: Millis,
    visit: impl FnMut(Millis, Millis),
) {
    follow(demand.whole_timeline().starts(), demand, offer, billing, length, visit);
}

/// As [`paid_stretches`], for these requests of any instance or slot.
pub(super) fn visit_paid(
    requests: impl Iterator<Item = Millis>,
    demand: &Demand,
    offer: &Offer,
    billing: &Billing,
    length: Millis,
    mut visit: impl FnMut(Millis, Millis),
) {
    if is_reusable(offer, billing, length) {
        follow(requests, demand, offer, billing, length, visit);
    } else {
        let (unbilled, billed) = (offer.unbilled_startup(), billing.billed(length - offer.unbilled_startup()));
        requests.for_each(|request| visit(request + unbilled, request + unbilled + billed));
    }
}

/// Whether some run can find the VM of another still paid for.
pub(super) fn is_reused(demand: &Demand, offer: &Offer, billing: &Billing, length: Millis) -> bool {
    is_reusable(offer, billing, length)
        && offer.unbilled_startup() + billing.billed(length - offer.unbilled_startup()) > demand.shortest_gap()
}

/// Whether a paid remainder is left for a later run. Billing by the second leaves none to speak of.
fn is_reusable(offer: &Offer, billing: &Billing, length: Millis) -> bool {
    offer.kind == Kind::Vm && (billing.period > Millis::SECOND || billing.minimum > length - offer.unbilled_startup())
}

/// Follows the runs one by one. Each takes the idle VM with the most paid time left, or else starts a new one.
fn follow(
    starts: impl Iterator<Item = Millis>,
    demand: &Demand,
    offer: &Offer,
    billing: &Billing,
    length: Millis,
    mut visit: impl FnMut(Millis, Millis),
) -> Started {
    let scale = demand.whole_timeline().scale();
    if !is_reusable(offer, billing, length) {
        let startups = starts.count() as f64 * scale;
        return Started { hours: billing.billed(length - offer.unbilled_startup()).hours() * startups, startups };
    }
    let (mut total, mut startups) = (Millis::ZERO, 0.0);
    // A VM is the end of its paid time and the start of it. All runs take equally long, so they end in order.
    let mut busy: VecDeque<(Millis, (Millis, Millis))> = VecDeque::new();
    let mut idle: BinaryHeap<(Millis, Millis)> = BinaryHeap::new();
    for start in starts {
        while let Some((_, vm)) = busy.pop_front_if(|(released, _)| *released <= start) {
            idle.push(vm);
        }
        let (paid_until, launched) = idle.pop().filter(|&(paid_until, _)| paid_until > start).unwrap_or_else(|| {
            idle.clear();
            startups += scale;
            (start + offer.unbilled_startup(), start + offer.unbilled_startup())
        });
        let extended = launched + billing.billed(start + length - launched);
        total += extended - paid_until;
        visit(paid_until, extended);
        busy.push_back((start + length, (extended, launched)));
    }
    Started { hours: total.hours() * scale, startups }
}

/// Which runs find every standing copy of a VM busy, for each number of copies.
pub(crate) struct Overflow<'a> {
    demand: &'a Demand,
    offer: &'a Offer,
    /// How long a VM that is started for the run exists.
    length: Millis,
    /// Each start, and the lowest-numbered copy that is free then.
    runs: Vec<(Millis, usize)>,
}

impl<'a> Overflow<'a> {
    pub(crate) fn new(demand: &'a Demand, offer: &'a Offer, length: Millis) -> Overflow<'a> {
        Overflow::among(demand.whole_timeline().starts(), demand, offer, length)
    }

    pub(super) fn among(
        starts: impl Iterator<Item = Millis>,
        demand: &'a Demand,
        offer: &'a Offer,
        length: Millis,
    ) -> Overflow<'a> {
        let mut busy: VecDeque<(Millis, usize)> = VecDeque::new();
        let mut free: BinaryHeap<Reverse<usize>> = BinaryHeap::new();
        let assign = |start: Millis| {
            while let Some((_, copy)) = busy.pop_front_if(|(released, _)| *released <= start) {
                free.push(Reverse(copy));
            }
            let copy = free.pop().map_or(busy.len(), |Reverse(copy)| copy);
            busy.push_back((start + length - offer.startup, copy));
            (start, copy)
        };
        Overflow { demand, offer, length, runs: starts.map(assign).collect() }
    }

    pub(crate) fn starts(&self, standing: usize) -> impl Iterator<Item = Millis> {
        self.runs.iter().filter(move |run| run.1 >= standing).map(|run| run.0)
    }

    /// For the runs that start a VM of their own.
    pub(crate) fn started(&self, standing: usize, billing: &Billing) -> Started {
        follow(self.starts(standing), self.demand, self.offer, billing, self.length, |_, _| {})
    }

    /// The number of standing copies that costs least, given the money for one copy and for one hour.
    /// Each further copy takes fewer runs than the one before, so with many runs it is enough to walk down from `guess`.
    pub(crate) fn cheapest(&self, guess: usize, copy: f64, hour: f64, billing: &Billing) -> usize {
        const MANY_RUNS: usize = 5000;
        let most = self.runs.iter().map(|run| run.1 + 1).max().unwrap_or(1);
        let cost = |standing: usize| copy * standing as f64 + hour * self.started(standing, billing).hours;
        let (is_walk, first) = (self.runs.len() > MANY_RUNS, guess.clamp(1, most));
        let mut best = (first, cost(first));
        for counts in [(1..first).rev().collect::<Vec<_>>(), (first + 1..=most).collect()] {
            for standing in counts {
                let tried = if copy * standing as f64 >= best.1 { f64::INFINITY } else { cost(standing) };
                if tried < best.1 {
                    best = (standing, tried);
                } else if is_walk {
                    break;
                }
            }
        }
        best.0
    }
}
