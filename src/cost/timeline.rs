//! Who uses what and when in one run, and each user's part of the bill.

use std::sync::Arc;

use super::ledger::CapacityBill;
use super::profile::{Changes, Profile, capacity_name};
use crate::base::units::{DIMENSIONS, Holding, Millis, Price, Quantity};
use crate::demand::Demand;
use crate::deployment::{Checked, Commitment, Contract, Instance};
use crate::problem::{Market, Purchase};

/// One run on its own, from the trigger to its end.
#[derive(Debug, Clone)]
pub(crate) struct Timeline {
    pub(crate) stints: Vec<Stint>,
    pub(crate) end: Millis,
    pub(super) rentals: Vec<Rental>,
    pub(super) pools: Vec<Commitment>,
    pub(super) market: Arc<Market>,
    pub(super) demand: Demand,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum User {
    /// Its startup, or the suite's own setup or teardown on it.
    Instance(usize),
    Job(usize),
    /// The slots that a job holds in a service.
    Slots(usize),
    Suite(usize),
}

/// Capacity that is in use through three phases in a row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stint {
    pub(crate) user: User,
    pub(crate) start: Millis,
    pub(crate) phases: [Millis; 3],
    pub(crate) quantity: Quantity,
    /// The list price of an hour of it, in each dimension.
    pub(crate) worth: Quantity,
}

/// An instance or slots, from the request to the release.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rental {
    /// The billing that rounds its time.
    pub(super) purchase: Purchase,
    pub(super) draws_on_pool: bool,
    pub(super) start: Millis,
    pub(super) length: Millis,
    pub(super) quantity: Quantity,
    pub(super) standing: usize,
    pub(super) is_cold: bool,
}

impl Stint {
    /// Each phase's number, start and end.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (usize, Millis, Millis)> {
        self.phases.into_iter().enumerate().scan(self.start, |now, (phase, time)| {
            *now += time;
            Some((phase, *now - time, *now))
        })
    }

    pub(crate) fn end(&self) -> Millis {
        self.start + self.phases.into_iter().sum()
    }
}

impl Timeline {
    pub(crate) fn of(deployment: &Checked) -> Timeline {
        let workload = deployment.workload();
        let rental = |contract: Contract, start, length, quantity| Rental {
            purchase: deployment.rounded_by(workload, contract),
            draws_on_pool: deployment.pool_of(workload, contract.meter()).is_some(),
            start,
            length,
            quantity,
            standing: contract.copies(),
            is_cold: contract.is_cold(),
        };
        let (mut stints, mut rentals) = (Vec::new(), Vec::new());
        let price = |contract: Contract, whole: Quantity| {
            (deployment.billing_in_effect(workload, contract).price
                + workload.market.offers[contract.offer()].disk_price())
            .spread(whole)
        };
        let mut add = |user, start, phases, quantity: Quantity, price: Price| {
            let worth = Quantity::each(|dimension| quantity.0[dimension] * price.0[dimension]);
            stints.push(Stint { user, start, phases, quantity, worth });
        };
        let mut prices = Vec::new();
        for (index, instance) in deployment.instances.iter().enumerate() {
            let Instance { contract, size, start, end } = *instance;
            let (quantity, price) = (Quantity::capacities(size), price(contract, Quantity::instance(size)));
            let booted = start + instance.startup(workload);
            let from = if contract.stays_on() { booted } else { start + instance.offer(workload).unbilled_startup() };
            let (setup, teardown) = (booted + workload.instance_setup - from, workload.instance_teardown);
            add(User::Instance(index), from, [setup, Millis::ZERO, Millis::ZERO], quantity, price);
            add(User::Instance(index), end - teardown, [Millis::ZERO, Millis::ZERO, teardown], quantity, price);
            rentals.push(rental(contract, start, end - start, quantity));
            prices.push(price);
        }
        for (job, (footprint, placement)) in
            deployment.footprints(workload).iter().zip(&deployment.placements).enumerate()
        {
            let share = footprint.share_of(deployment.instances[placement.instance].size);
            add(User::Job(job), placement.start, footprint.phases, share, prices[placement.instance]);
            for supplied in &footprint.supplied {
                let (contract, start) = (deployment.services[supplied.service], placement.start + supplied.from);
                let offer = &workload.market.offers[contract.offer()];
                let quantity = Holding::counted(supplied.slots.into()).quantity();
                let phases = [offer.startup - offer.unbilled_startup(), footprint.phases[1], Millis::ZERO];
                add(User::Slots(job), start + offer.unbilled_startup(), phases, quantity, price(contract, quantity));
                rentals.push(rental(contract, start, supplied.to - supplied.from, quantity));
            }
        }
        let (market, demand) = (workload.market.clone(), workload.demand.clone());
        Timeline { stints, end: deployment.duration(), rentals, pools: deployment.commitments.clone(), market, demand }
    }

    /// Each capacity, by phase.
    pub(crate) fn profiles(&self) -> Vec<Profile> {
        let mut changes = layered(&self.stints, |_, phase| phase);
        for rental in &self.rentals {
            let offer = &self.market.offers[rental.purchase.offer];
            let from = rental.start + offer.unbilled_startup();
            let billed = offer.billings[rental.purchase.billing].billed(rental.start + rental.length - from);
            let (from, to) = if rental.standing > 0 { (Millis::ZERO, self.end) } else { (from, from + billed) };
            changes.hold(None, from, to, rental.quantity);
        }
        changes.into_profiles(self.end)
    }

    /// What each stint's phases cost over the horizon.
    pub(crate) fn costs(&self, bills: &[CapacityBill]) -> Vec<[f64; 3]> {
        let uses: Vec<_> =
            self.stints.iter().map(|stint| stint.phases.map(|time| stint.worth * time.hours())).collect();
        apportion(bills, &uses).into_iter().map(|phases| phases.map(|money| money.0.iter().sum())).collect()
    }
}

fn layered(stints: &[Stint], layer: impl Fn(User, usize) -> usize) -> Changes {
    let mut changes = Changes::default();
    for stint in stints {
        for (phase, from, to) in stint.spans() {
            changes.hold(Some(layer(stint.user, phase)), from, to, stint.quantity);
        }
    }
    changes
}

/// The profiles of a VM that stays on. `layer` takes a user and a phase.
pub(crate) fn standing_profiles(
    stints: &[Stint],
    vm: Quantity,
    end: Millis,
    layer: impl Fn(User, usize) -> usize,
) -> Vec<Profile> {
    let mut changes = layered(stints, layer);
    changes.hold(None, Millis::ZERO, end, vm);
    changes.into_profiles(end)
}

/// Splits each capacity's cost in each phase over its users, in proportion to `uses`.
pub(crate) fn apportion(bills: &[CapacityBill], uses: &[[Quantity; 3]]) -> Vec<[Quantity; 3]> {
    let rate = |phase: usize| -> [f64; DIMENSIONS] {
        std::array::from_fn(|dimension| {
            let bill = bills.iter().find(|bill| bill.capacity == capacity_name(dimension));
            let total: f64 = uses.iter().map(|used| used[phase].0[dimension]).sum();
            bill.filter(|_| total > 0.0).map_or(0.0, |bill| bill.cost.parts()[phase] / total)
        })
    };
    let rates = [0, 1, 2].map(rate);
    let money = |used: &[Quantity; 3]| [0, 1, 2].map(|phase| Quantity::each(|d| used[phase].0[d] * rates[phase][d]));
    uses.iter().map(money).collect()
}
