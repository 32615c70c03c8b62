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
    paid_stretches(demand, offer, billing, length, |_, _| {})
}

/// Visits each stretch of the whole timeline for which a VM is paid that every run holds for `length`.
pub(super) fn paid_stretches(
    demand: &Demand,
    offer: &Offer,
    billing: &Billing,
    length: Millis,
    visit: impl FnMut(Millis, Millis),
) -> Started {
    let timeline = demand.whole_timeline();
    follow(timeline.starts().map(|start| (start, length)), timeline.scale(), offer, billing, visit)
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

/// A request for an instance, and how long it is held from then.
pub(super) type Request = (Millis, Millis);

/// Adds an instance to those that are busy, which are in order of their releases. Most are released last.
fn occupy<T>(busy: &mut VecDeque<(Millis, T)>, until: Millis, instance: T) {
    match busy.back() {
        Some(last) if last.0 > until => busy.insert(busy.partition_point(|other| other.0 <= until), (until, instance)),
        _ => busy.push_back((until, instance)),
    }
}

/// Follows ascending requests one by one, and visits each stretch that is paid for. A request takes the idle VM with
/// the most paid time left, or else starts a new one. `scale` turns their total into one over the horizon.
pub(super) fn follow(
    requests: impl Iterator<Item = Request>,
    scale: f64,
    offer: &Offer,
    billing: &Billing,
    mut visit: impl FnMut(Millis, Millis),
) -> Started {
    let (mut total, mut startups, unbilled) = (Millis::ZERO, 0.0, offer.unbilled_startup());
    // A VM is the end of its paid time and the start of it.
    let mut busy: VecDeque<(Millis, (Millis, Millis))> = VecDeque::new();
    let mut idle: BinaryHeap<(Millis, Millis)> = BinaryHeap::new();
    for (start, length) in requests {
        while let Some((_, vm)) = busy.pop_front_if(|(released, _)| *released <= start) {
            idle.push(vm);
        }
        let (paid_until, launched) = idle.pop().filter(|&(paid_until, _)| paid_until > start).unwrap_or_else(|| {
            idle.clear();
            startups += 1.0;
            (start + unbilled, start + unbilled)
        });
        let extended = launched + billing.billed(start + length - launched);
        total += extended - paid_until;
        visit(paid_until, extended);
        if is_reusable(offer, billing, start + length - launched + unbilled) {
            occupy(&mut busy, start + length, (extended, launched));
        }
    }
    Started { hours: total.hours() * scale, startups: startups * scale }
}

/// Which requests find every standing copy of a VM busy, for each number of copies.
pub(crate) struct Overflow<'a> {
    offer: &'a Offer,
    scale: f64,
    /// Each with the lowest-numbered copy that is free then.
    requests: Vec<(Request, usize)>,
}

impl<'a> Overflow<'a> {
    /// For a VM that exists for `length` if it is started for the run.
    pub(crate) fn new(demand: &Demand, offer: &'a Offer, length: Millis) -> Overflow<'a> {
        let timeline = demand.whole_timeline();
        Overflow::among(timeline.starts().map(|start| (start, length)), timeline.scale(), offer, offer.startup)
    }

    /// `startup` is the part of each request's length that a copy which is on does not need.
    pub(super) fn among(
        requests: impl Iterator<Item = Request>,
        scale: f64,
        offer: &'a Offer,
        startup: Millis,
    ) -> Overflow<'a> {
        let mut busy: VecDeque<(Millis, usize)> = VecDeque::new();
        let mut free: BinaryHeap<Reverse<usize>> = BinaryHeap::new();
        let assign = |(start, length): Request| {
            while let Some((_, copy)) = busy.pop_front_if(|(released, _)| *released <= start) {
                free.push(Reverse(copy));
            }
            let copy = free.pop().map_or(busy.len(), |Reverse(copy)| copy);
            occupy(&mut busy, start + length - startup, copy);
            ((start, length), copy)
        };
        Overflow { offer, scale, requests: requests.map(assign).collect() }
    }

    pub(super) fn beyond(&self, standing: usize) -> impl Iterator<Item = Request> + Clone {
        self.requests.iter().filter(move |request| request.1 >= standing).map(|request| request.0)
    }

    pub(super) fn starts(&self, standing: usize) -> impl Iterator<Item = Millis> {
        self.beyond(standing).map(|request| request.0)
    }

    /// For the runs that start a VM of their own.
    pub(crate) fn started(&self, standing: usize, billing: &Billing) -> Started {
        follow(self.beyond(standing), self.scale, self.offer, billing, |_, _| {})
    }

    /// With this many copies, no request finds them all busy.
    pub(super) fn enough(&self) -> usize {
        self.requests.iter().map(|request| request.1 + 1).max().unwrap_or(1)
    }

    /// The number of standing copies that costs least, given the money for one copy and for one hour.
    /// Each further copy takes fewer runs than the one before, so with many runs it is enough to walk down from `guess`.
    pub(crate) fn cheapest(&self, guess: usize, copy: f64, hour: f64, billing: &Billing) -> usize {
        const MANY_RUNS: usize = 5000;
        let most = self.enough();
        let cost = |standing: usize| copy * standing as f64 + hour * self.started(standing, billing).hours;
        let (is_walk, first) = (self.requests.len() > MANY_RUNS, guess.clamp(1, most));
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
