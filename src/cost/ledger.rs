//! A bill, and the sums that make it.

use schemars::JsonSchema;
use serde::Serialize;

use super::lease::Lease;
use super::profile::capacity_name;
use crate::base::units::{DIMENSIONS, INSTANCE, Price, Quantity};
use crate::catalog::Offer;

/// Money over the whole horizon. `overall` is `testing` plus `overprovisioning`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Cost {
    /// What the provider invoices.
    pub overall: f64,
    /// Setup, execution and teardown together.
    pub testing: f64,
    /// Startup, the instances' setup, and the jobs' setup.
    pub setup: f64,
    /// Running the tests.
    pub execution: f64,
    /// The jobs' and the instances' teardown.
    pub teardown: f64,
    /// What is paid for and not used.
    pub overprovisioning: f64,
}

/// Shares of a contracted capacity over the horizon, from 0 to 1. They add up to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Utilization {
    /// Used for setup.
    pub setup: f64,
    /// Used for running tests.
    pub execution: f64,
    /// Used for teardown.
    pub teardown: f64,
    /// Not used.
    pub overprovisioning: f64,
}

/// One capacity's part of a bill.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct CapacityBill {
    /// `cpu`, `memory`, `storage`, `gpu` or `slot`.
    pub capacity: &'static str,
    /// The amount contracted, multiplied by its hours: vCPU-hours, GiB-hours or slot-hours.
    pub contracted_hours: f64,
    /// What it is used for.
    pub utilization: Utilization,
    /// What it costs.
    pub cost: Cost,
}

/// One line of an invoice.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Charge {
    /// The offer's name in its catalog.
    pub offer: String,
    /// The billing's name, or `boot disk`.
    pub billing: String,
    /// Instance-hours or slot-hours billed. Absent for a pool of capacity that counts no instances.
    pub hours: Option<f64>,
    /// What free minutes and sustained use take off the list price.
    pub discount: f64,
    /// What is paid, after the discount.
    pub amount: f64,
}

/// What a deployment costs over the horizon.
#[derive(Debug, Clone)]
pub(crate) struct Bill {
    pub(crate) cost: Cost,
    pub(crate) capacities: Vec<CapacityBill>,
    pub(crate) charges: Vec<Charge>,
}

impl Utilization {
    /// In the order of [`Cost::parts`].
    pub(crate) fn parts(self) -> [f64; 4] {
        [self.setup, self.execution, self.teardown, self.overprovisioning]
    }
}

impl Cost {
    /// The three phases, and overprovisioning.
    pub(crate) fn parts(self) -> [f64; 4] {
        [self.setup, self.execution, self.teardown, self.overprovisioning]
    }

    fn new(overall: f64, [setup, execution, teardown]: [f64; 3]) -> Cost {
        let testing = setup + execution + teardown;
        // Millionths keep every cent, and drop the noise of floating-point sums.
        let [overall, testing, setup, execution, teardown, overprovisioning] =
            [overall, testing, setup, execution, teardown, (overall - testing).max(0.0)]
                .map(|money| (money * 1e6).round() / 1e6);
        Cost { overall, testing, setup, execution, teardown, overprovisioning }
    }
}

/// Capacity-hours and money in each dimension: contracted, and used in each phase.
#[derive(Default)]
pub(super) struct Ledger {
    contracted: Quantity,
    paid: Quantity,
    used: [Quantity; 3],
    paid_for_use: [Quantity; 3],
    charges: Vec<Charge>,
}

/// The part of a lease that one price applies to.
pub(super) struct Portion {
    pub(super) price: Price,
    /// Of each dimension.
    pub(super) share: Quantity,
    /// The capacity-hours of which `share` is taken.
    pub(super) contracted: Quantity,
    pub(super) used: [Quantity; 3],
}

impl Portion {
    pub(super) fn of(lease: &Lease, price: Price, share: Quantity) -> Portion {
        Portion { price, share, contracted: lease.billed(), used: lease.used }
    }
}

impl Ledger {
    /// Books a portion, and returns its money.
    pub(super) fn book(&mut self, portion: &Portion) -> f64 {
        self.enter(portion, portion.share)
    }

    /// Books money on top of capacity that is booked already.
    pub(super) fn surcharge(&mut self, portion: &Portion) -> f64 {
        self.enter(portion, Quantity::default())
    }

    /// `share` is the part of the portion's capacity that is counted.
    fn enter(&mut self, portion: &Portion, share: Quantity) -> f64 {
        let Portion { price, share: paid, contracted, used } = *portion;
        let price = Price::each(|dimension| price.0[dimension] * paid.0[dimension]).spread(contracted);
        let is_slots = contracted.0[..INSTANCE].iter().all(|&amount| amount == 0.0);
        for dimension in 0..if is_slots { DIMENSIONS } else { INSTANCE } {
            self.contracted.0[dimension] += contracted.0[dimension] * share.0[dimension];
            self.paid.0[dimension] += contracted.0[dimension] * price.0[dimension];
            for (phase, used) in used.iter().enumerate() {
                self.used[phase].0[dimension] += used.0[dimension] * share.0[dimension];
                self.paid_for_use[phase].0[dimension] += used.0[dimension] * price.0[dimension];
            }
        }
        price.of(contracted)
    }

    pub(super) fn charge(&mut self, offer: &Offer, billing: &str, hours: Option<f64>, discount: f64, amount: f64) {
        let billing = billing.to_owned();
        self.charges.push(Charge { offer: offer.name.clone(), billing, hours, discount, amount });
    }

    pub(super) fn close(self) -> Bill {
        let capacity_bill = |dimension: usize| {
            let contracted_hours = self.contracted.0[dimension];
            let [setup, execution, teardown] = self.used.map(|used| used.0[dimension] / contracted_hours);
            let overprovisioning = (1.0 - setup - execution - teardown).max(0.0);
            CapacityBill {
                capacity: capacity_name(dimension),
                contracted_hours,
                utilization: Utilization { setup, execution, teardown, overprovisioning },
                cost: Cost::new(self.paid.0[dimension], self.paid_for_use.map(|paid| paid.0[dimension])),
            }
        };
        let total = |money: Quantity| money.0.iter().sum();
        Bill {
            cost: Cost::new(total(self.paid), self.paid_for_use.map(total)),
            capacities: (0..DIMENSIONS)
                .filter(|&dimension| self.contracted.0[dimension] > 0.0)
                .map(capacity_bill)
                .collect(),
            charges: self.charges,
        }
    }
}
