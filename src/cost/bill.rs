//! The one function that prices a deployment.

use super::discount::{allowance_shares, sustained_shares};
use super::lease::{Lease, Runs, leases};
use super::ledger::{Bill, Ledger, Portion};
use super::pool::Usage;
use crate::base::units::money::tolerance;
use crate::base::units::{INSTANCE, Millis, Price, Quantity, Size};
use crate::catalog::{Billing, Offer};
use crate::demand::Demand;
use crate::deployment::{Checked, Commitment};
use crate::problem::{Purchase, Workload};

const WHOLE: Quantity = Quantity([1.0; 5]);

/// Prices a checked deployment over `demand`: the workload's own, or a sample of it.
pub(crate) fn bill(deployment: &Checked, demand: &Demand) -> Bill {
    let workload = deployment.workload();
    let leases = leases(workload, deployment, demand);
    let unpaid = allowance_shares(workload, &leases, demand);
    let mut ledger = Ledger::default();
    for (&purchase, leases) in &leases {
        let offer = &workload.market.offers[purchase.offer];
        let billing = &offer.billings[purchase.billing];
        let pool = deployment.pool_of(workload, purchase);
        let covered = match pool {
            Some(pool) => book_pool(&mut ledger, workload, pool, purchase, leases, demand),
            None => Quantity::default(),
        };
        let free =
            billing.included.as_ref().map_or(0.0, |allowance| unpaid[&(&*offer.provider.name, &*allowance.name)]);
        let paid = sustained_shares(billing, leases, demand) * (1.0 - free);
        let price = Price::each(|dimension| billing.price.0[dimension] * paid.0[dimension]);
        let share = WHOLE - covered;
        let amount: f64 = leases.iter().map(|lease| ledger.book(&Portion::of(lease, price, share))).sum();
        let billed = leases.iter().fold(Quantity::default(), |sum, lease| sum + lease.billed());
        let uncovered = Quantity::each(|dimension| billed.0[dimension] * share.0[dimension]);
        let list_price = billing.price.of(uncovered);
        if list_price > tolerance(0.0) || pool.is_none() {
            let counts_instances = pool.is_none_or(|pool| pool.holding.count > 0);
            let hours = counts_instances.then_some(uncovered.0[INSTANCE]);
            ledger.charge(offer, &billing.name, hours, (list_price - amount).max(0.0), amount);
        }
        // A term may outlast the horizon, but the disk is deleted with its VM.
        let held = |lease: &Lease| {
            if billing.term.is_some() && matches!(lease.runs, Runs::Throughout) {
                demand.horizon.hours()
            } else {
                lease.hours
            }
        };
        book_disks(
            &mut ledger,
            offer,
            leases.iter().map(|lease| (lease.pulse.holding.quantity() * held(lease), lease.used)),
        );
    }
    ledger.close()
}

/// Books the boot disks of instances, each given as its contracted and its used capacity-hours.
fn book_disks(ledger: &mut Ledger, offer: &Offer, instances: impl Iterator<Item = (Quantity, [Quantity; 3])>) {
    let (price, mut hours, mut amount) = (offer.disk_price(), 0.0, 0.0);
    if price != Price::default() {
        for (contracted, used) in instances {
            hours += contracted.0[INSTANCE];
            amount += ledger.surcharge(&Portion { price, share: WHOLE, contracted, used });
        }
        ledger.charge(offer, "boot disk", Some(hours), 0.0, amount);
    }
}

/// Books a commitment, used and idle, and returns the share of each dimension of `leases` that it covers.
fn book_pool(
    ledger: &mut Ledger,
    workload: &Workload,
    pool: &Commitment,
    metered: Purchase,
    leases: &[Lease],
    demand: &Demand,
) -> Quantity {
    let offer = &workload.market.offers[pool.purchase.offer];
    let billing = &offer.billings[pool.purchase.billing];
    let usage = Usage::measure(leases, offer, billing, &offer.billings[metered.billing], demand);
    let covered = usage.covered_by(pool.holding);
    let mut drawn = Quantity::default();
    for lease in leases {
        let contracted = usage.drawn_by(lease, demand);
        drawn += contracted;
        ledger.book(&Portion { contracted, ..Portion::of(lease, billing.price, covered) });
    }
    let committed = pool.holding.quantity() * billing.billed_throughout(demand.horizon).hours();
    let idle =
        Quantity::each(|d| if drawn.0[d] > 0.0 { (committed.0[d] / drawn.0[d] - covered.0[d]).max(0.0) } else { 0.0 });
    ledger.book(&Portion { price: billing.price, share: idle, contracted: drawn, used: Default::default() });
    let hours = (pool.holding.count > 0).then_some(committed.0[INSTANCE]);
    ledger.charge(offer, &billing.name, hours, 0.0, billing.price.of(committed));
    covered
}

/// The hourly price of a lone VM that is on throughout, after its monthly discounts.
pub(crate) fn standing_price(billing: &Billing, horizon: Millis) -> Price {
    let included = billing.free_hours(horizon);
    billing.price * (billing.sustained(1.0) * (1.0 - included / billing.billed_throughout(horizon).hours()).max(0.0))
}

/// Prices a lone VM that is on throughout, of which each phase uses so many capacity-hours.
pub(crate) fn standing_bill(
    offer: &Offer,
    billing: &Billing,
    size: Size,
    used: [Quantity; 3],
    horizon: Millis,
) -> Bill {
    let hours = billing.billed_throughout(horizon).hours();
    let contracted = Quantity::instance(size) * hours;
    let mut ledger = Ledger::default();
    let amount = ledger.book(&Portion { price: standing_price(billing, horizon), share: WHOLE, contracted, used });
    ledger.charge(offer, &billing.name, Some(hours), (billing.price.of(contracted) - amount).max(0.0), amount);
    book_disks(&mut ledger, offer, [(Quantity::instance(size) * horizon.hours(), used)].into_iter());
    ledger.close()
}
