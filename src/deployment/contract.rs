//! One way to pay for an instance, or for a service's slots.

use crate::base::units::Millis;
use crate::catalog::{Kind, Offer};
use crate::problem::{Market, Project, Purchase, Workload};

/// What is bought, in the one form that the bill knows.
///
/// The same thing can be asked for in two ways: under a pool's own billing, or pay-as-you-go with a pool on top. A
/// provider meters usage in one way, with its periods and minimums, and only then applies commitments to it. So both
/// become the pay-as-you-go billing here, and one deployment has one bill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Contract {
    offer: usize,
    terms: Terms,
}

/// `billing` meters it. `pool` is a billing whose pool must cover it in full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Terms {
    /// Started for each run.
    Metered { billing: usize, pool: Option<usize> },
    /// VMs that stay on. With `overflow`, a run that finds them all busy starts one of its own, pay-as-you-go.
    Standing { billing: usize, pool: Option<usize>, copies: usize, overflow: bool },
    /// Started for each run, and perhaps interrupted.
    Spot { billing: usize },
}

/// The billing that meters what is bought under `billing`, and the pool that this names, if it is one.
fn meter_and_pool(offer: &Offer, billing: usize) -> (usize, Option<usize>) {
    if offer.is_pool(&offer.billings[billing]) {
        (offer.pay_as_you_go().unwrap_or(billing), Some(billing))
    } else {
        (billing, None)
    }
}

impl Contract {
    /// An instance or slots that each run starts. Absent for a reserved VM, which is always on.
    pub(crate) fn started(market: &Market, purchase: Purchase) -> Option<Contract> {
        let offer = &market.offers[purchase.offer];
        let (billing, pool) = meter_and_pool(offer, purchase.billing);
        let terms = match &offer.billings[billing] {
            reserved if offer.is_reserved(reserved) => return None,
            spot if spot.is_spot() => Terms::Spot { billing },
            _ => Terms::Metered { billing, pool },
        };
        Some(Contract { offer: purchase.offer, terms })
    }

    /// One VM that stays on. Absent for spot and for other kinds, which cannot, and for overflow that nothing bills.
    pub(crate) fn standing(market: &Market, purchase: Purchase, overflow: bool) -> Option<Contract> {
        let offer = &market.offers[purchase.offer];
        let (billing, pool) = meter_and_pool(offer, purchase.billing);
        let can_stay_on = offer.kind == Kind::Vm && !offer.billings[billing].is_spot();
        let terms = Terms::Standing { billing, pool, copies: 1, overflow };
        (can_stay_on && (!overflow || offer.pay_as_you_go().is_some()))
            .then_some(Contract { offer: purchase.offer, terms })
    }

    /// Those of a project's services. Only a VM can be reserved, so each has one.
    pub(crate) fn of_services(project: &Project) -> Vec<Contract> {
        project.services.iter().filter_map(|&service| Contract::started(&project.workload.market, service)).collect()
    }

    /// The same with that many copies, and at least one, if it stays on.
    pub(crate) fn with_copies(mut self, count: usize) -> Contract {
        if let Terms::Standing { copies, .. } = &mut self.terms {
            *copies = count.max(1);
        }
        self
    }

    pub(crate) fn offer(self) -> usize {
        self.offer
    }

    /// The offer, under the billing that meters it.
    pub(crate) fn meter(self) -> Purchase {
        let (Terms::Metered { billing, .. } | Terms::Standing { billing, .. } | Terms::Spot { billing }) = self.terms;
        Purchase { offer: self.offer, billing }
    }

    /// The pool that must cover it in full.
    pub(crate) fn pool(self) -> Option<Purchase> {
        match self.terms {
            Terms::Metered { pool, .. } | Terms::Standing { pool, .. } => {
                pool.map(|billing| Purchase { offer: self.offer, billing })
            }
            Terms::Spot { .. } => None,
        }
    }

    /// How many stay on between runs. Zero for what is started for each run.
    pub(crate) fn copies(self) -> usize {
        if let Terms::Standing { copies, .. } = self.terms { copies } else { 0 }
    }

    pub(crate) fn stays_on(self) -> bool {
        matches!(self.terms, Terms::Standing { .. })
    }

    /// Whether some run starts an instance, so that the timetable must leave time for that.
    pub(crate) fn is_cold(self) -> bool {
        !matches!(self.terms, Terms::Standing { overflow: false, .. })
    }

    pub(crate) fn is_spot(self) -> bool {
        matches!(self.terms, Terms::Spot { .. })
    }

    /// From the request of an instance until its first job can start.
    pub(crate) fn lead(self, workload: &Workload) -> Millis {
        workload.instance_setup + if self.is_cold() { workload.market.offers[self.offer].startup } else { Millis::ZERO }
    }
}
