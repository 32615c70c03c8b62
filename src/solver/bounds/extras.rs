//! What lies between the floors on instances and the whole bill: services, and free minutes.

use std::collections::BTreeMap;

use super::Floors;
use crate::base::units::{INSTANCE, NOISE};
use crate::solver::options::Objective;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::tariff::TariffMaker;

/// `bill >= instances' floors + services' floors - rebate`.
///
/// Floors leave free minutes out. An allowance takes off at most all of its hours, at the dearest hourly price of
/// anything that draws on it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Extras {
    services: Floors,
    /// The most that included minutes can take off.
    rebate: f64,
}

impl Extras {
    pub(crate) fn new(subproblem: &Subproblem, maker: &mut TariffMaker) -> Extras {
        let workload = subproblem.project.workload;
        let services =
            subproblem.project.services.iter().map(|service| (&workload.market.offers[service.offer], service.billing));
        let hosts = subproblem.tariffs.iter().map(|tariff| (tariff.offer, tariff.contract.meter().billing));
        let mut allowances: BTreeMap<(&str, &str), f64> = BTreeMap::new();
        for (offer, billing) in hosts.chain(services).map(|(offer, billing)| (offer, &offer.billings[billing])) {
            if let Some(allowance) = &billing.included {
                let hours = allowance.free_hours(workload.demand.horizon);
                let most = allowances.entry((&offer.provider.name, &allowance.name)).or_default();
                *most = most.max(hours * billing.price.of_size(offer.largest()));
            }
        }
        let floors = (0..subproblem.project.services.len()).map(|service| service_floor(subproblem, service, maker));
        let (overall, unused) = floors.fold((0.0, 0.0), |sum, floor| (sum.0 + floor.0, sum.1 + floor.1));
        let objective = if subproblem.objective == Objective::Overall { overall } else { unused };
        Extras { services: Floors { objective, overall }, rebate: allowances.values().sum() }
    }

    /// A floor on the whole bill's overall cost, from one on the instances'.
    pub(crate) fn overall(&self, instances: f64) -> f64 {
        (instances + self.services.overall - self.rebate).max(0.0)
    }

    /// Floors on the whole bill, from those on the instances.
    pub(crate) fn around(&self, objective: Objective, instances: Floors) -> Floors {
        let overall = self.overall(instances.overall);
        match objective {
            Objective::Overall => Floors { objective: overall, overall },
            Objective::Overprovisioning => {
                Floors { objective: instances.objective.max(0.0) + self.services.objective, overall }
            }
        }
    }

    /// What the instances must stay below for the whole bill to stay below `total`.
    pub(crate) fn leaves(&self, objective: Objective, total: f64) -> f64 {
        total - self.services.objective + if objective == Objective::Overall { self.rebate } else { 0.0 }
    }
}

/// The least overall and overprovisioning cost of one service's slots: the lower of paying as one goes, and of a pool.
///
/// Pay-as-you-go costs at least each job's billed time at the rate of a whole month's use. A slot of a pool serves only
/// while some run is going, for `active` hours, so covering the time takes `needed = hours / active` slots. Cost is
/// linear in the number of slots up to that, and rises after it, so the least lies at none, or at the whole number just
/// below or above.
fn service_floor(subproblem: &Subproblem, service: usize, maker: &mut TariffMaker) -> (f64, f64) {
    let (workload, purchase) = (subproblem.project.workload, subproblem.project.services[service]);
    let (offer, demand) = (&workload.market.offers[purchase.offer], &workload.demand);
    let billing = &offer.billings[purchase.billing];
    let slots = subproblem
        .project
        .activities
        .iter()
        .flat_map(|activity| &activity.footprint.supplied)
        .filter(|slots| slots.service == service);
    let (mut held, mut billed) = (0.0, 0.0);
    for supplied in slots {
        let length = supplied.to - supplied.from - offer.unbilled_startup();
        held += length.hours() * f64::from(supplied.slots) * demand.runs;
        billed += maker.least_billed(billing, length).hours() * f64::from(supplied.slots) * demand.runs;
    }
    let is_metered = billing.term.is_none();
    let metered = billed * billing.price.0[INSTANCE] * billing.sustained(1.0);
    let pools = maker.pools(purchase, subproblem.may_pool);
    let is_list_price = billing.included.is_none() && billing.sustained_use.is_empty();
    let rounding = if is_list_price { (billed - held) * billing.price.0[INSTANCE] } else { 0.0 };
    let mut unused = if is_metered { rounding } else { f64::INFINITY };
    let mut least = if is_metered { metered } else { f64::INFINITY };
    for (pool, whole_term) in pools {
        let is_hourly = pool.is_hourly_pool();
        let active = maker.active_share(pool, billing.period.max(billing.minimum)) * demand.horizon.hours();
        // Even a pool of one slot is idle between runs.
        unused = unused.min(whole_term.0[INSTANCE] * (1.0 - active / demand.horizon.hours()).max(0.0));
        let needed = if is_hourly { billed } else { held } / active;
        least = least.min((needed - NOISE).ceil() * whole_term.0[INSTANCE]);
        if is_metered && needed > 0.0 {
            least = least.min(needed.floor() * whole_term.0[INSTANCE] + metered * (1.0 - needed.floor() / needed));
        }
    }
    (least, unused)
}
