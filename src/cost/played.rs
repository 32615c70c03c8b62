//! The leases of a deployment that was played on the demand's own starts.

use super::lease::{Lease, Runs};
use super::reuse::{Overflow, Request, follow};
use crate::base::units::{Holding, Millis, Quantity};
use crate::catalog::{Billing, Offer};
use crate::demand::{Demand, Pulse};
use crate::deployment::{Contract, Deployment, Played, Rented, Tenant};
use crate::problem::{Phase, Purchase, Workload};

/// When a lease exists within the stretch that was played.
pub(super) struct Spans {
    pub(super) length: Millis,
    /// While it is held and billable, and the hours of that over the horizon.
    pub(super) held: Vec<(Millis, Millis)>,
    pub(super) held_hours: f64,
    /// With its rounding.
    pub(super) paid: Vec<(Millis, Millis)>,
}

fn requests(rented: &Rented) -> impl Iterator<Item = Request> + Clone {
    rented.spans.iter().map(|&(from, to)| (from, to - from))
}

/// Which requests for one of the deployment's instances find its standing copies busy.
pub(super) fn overflow<'a>(
    played: &Played,
    index: usize,
    contract: Contract,
    offer: &'a Offer,
    demand: &Demand,
) -> Overflow<'a> {
    let startup = if contract.is_cold() { offer.startup } else { Millis::ZERO };
    Overflow::among(requests(&played.rented[index]), demand.runs / played.runs as f64, offer, startup)
}

pub(super) fn leases(
    workload: &Workload,
    deployment: &Deployment,
    played: &Played,
    demand: &Demand,
) -> Vec<(Purchase, Lease)> {
    let with_reruns = deployment.spread.as_ref().map_or(1.0, |spread| spread.with_reruns);
    let mut leases = Vec::new();
    for (index, rented) in played.rented.iter().enumerate() {
        let contract = match rented.tenant {
            Tenant::Instance(instance) => Some(deployment.instances[instance].contract),
            Tenant::Slots { service } => Some(deployment.services[service]),
            Tenant::Runner(runner) => Contract::of_runner(&workload.market, runner),
        };
        let Some(contract) = contract else { continue };
        let (purchase, offer) = (contract.meter(), &workload.market.offers[contract.offer()]);
        let renter =
            Renter { rented, offer, length: played.length, scale: demand.runs / played.runs as f64, with_reruns };
        if !contract.stays_on() {
            leases.push((purchase, renter.started(requests(rented), &offer.billings[purchase.billing])));
            continue;
        }
        let mut served = 1.0;
        if let Some(metered) = offer.pay_as_you_go().filter(|_| contract.is_cold()) {
            let overflow = overflow(played, index, contract, offer, demand);
            let beyond = overflow.beyond(contract.copies());
            served -= renter.share(beyond.clone());
            let lease = (served < 1.0).then(|| renter.started(beyond, &offer.billings[metered]));
            leases.extend(lease.map(|lease| (Purchase { billing: metered, ..purchase }, lease)));
        }
        let pulse = Pulse { from: Millis::ZERO, to: Millis::ZERO, holding: rented.holding * contract.copies() as i64 };
        let hours = offer.billings[purchase.billing].billed_throughout(demand.horizon).hours();
        let used = rented.used.map(|used| used * (served * renter.scale));
        leases.push((purchase, Lease { pulse, runs: Runs::Throughout, hours, used }));
    }
    leases
}

struct Renter<'a> {
    rented: &'a Rented,
    offer: &'a Offer,
    length: Millis,
    /// Turns a total over the stretch that was played into one over the horizon.
    scale: f64,
    with_reruns: f64,
}

impl Renter<'_> {
    /// The share of its time that these requests have.
    fn share(&self, some: impl Iterator<Item = Request>) -> f64 {
        let all: Millis = requests(self.rented).map(|request| request.1).sum();
        some.map(|request| request.1).sum::<Millis>().over(all.max(Millis::TICK))
    }

    fn started(&self, requests: impl Iterator<Item = Request> + Clone, billing: &Billing) -> Lease {
        let (offer, holding, mut paid) = (self.offer, self.rented.holding, Vec::new());
        let started = follow(requests.clone(), self.scale, offer, billing, |from, to| paid.push((from, to)));
        let held: Vec<_> =
            requests.clone().map(|(from, length)| (from + offer.unbilled_startup(), from + length)).collect();
        let hours = |weight: &dyn Fn(Millis) -> f64| {
            held.iter().map(|&(from, to)| (to - from).hours() * weight(to - from)).sum::<f64>()
        };
        let held_hours = hours(&|_| 1.0);
        let interrupted = if billing.is_spot() && held_hours > 0.0 {
            hours(&|length| billing.with_reruns(length)) / held_hours
        } else {
            1.0
        };
        let mut used = self.rented.used.map(|used| used * (self.share(requests.clone()) * self.scale));
        let whole =
            if holding.size == Default::default() { holding.quantity() } else { Quantity::capacities(holding.size) };
        // A run may be cancelled while its instance is still starting.
        let starting: Millis = held.iter().map(|&(from, to)| offer.billed_startup.min(to - from)).sum();
        used[Phase::Setup as usize] += whole * (starting.hours() / held.len().max(1) as f64 * started.startups);
        Lease {
            pulse: Pulse { from: Millis::ZERO, to: Millis::ZERO, holding },
            runs: Runs::Played(Spans { length: self.length, held, held_hours: held_hours * self.scale, paid }),
            hours: started.hours * interrupted * self.with_reruns,
            used,
        }
    }
}

/// The length of the stretch that some of these leases were played in.
pub(super) fn played_length(leases: &[Lease]) -> Option<Millis> {
    leases.iter().find_map(|lease| if let Runs::Played(spans) = &lease.runs { Some(spans.length) } else { None })
}

/// Visits each stretch of `0..length` with what played and standing leases hold throughout it. What lies outside loads
/// the other end.
pub(super) fn sweep_spans(
    leases: &[Lease],
    length: Millis,
    pick: impl Fn(&Spans) -> &[(Millis, Millis)],
    mut visit: impl FnMut(Millis, Millis, Holding),
) {
    let (mut level, mut edges) = (Holding::default(), Vec::new());
    for (index, lease) in leases.iter().enumerate() {
        let Runs::Played(spans) = &lease.runs else {
            level = level + lease.pulse.holding;
            continue;
        };
        let mut laps = 0;
        for (time, sign) in pick(spans).iter().flat_map(|&(from, to)| [(from, 1), (to, -1)]) {
            laps -= i64::from(sign) * time.0.div_euclid(length.0);
            edges.push((Millis(time.0.rem_euclid(length.0)), index as u32, sign));
        }
        level = level + lease.pulse.holding * laps;
    }
    edges.sort_unstable_by_key(|edge: &(Millis, u32, i32)| edge.0);
    let mut since = Millis::ZERO;
    for (time, index, sign) in edges {
        if time > since {
            visit(std::mem::replace(&mut since, time), time, level);
        }
        level = level + leases[index as usize].pulse.holding * sign.into();
    }
    visit(since, length, level);
}
