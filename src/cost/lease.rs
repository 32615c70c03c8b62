//! A deployment as the things that are rented in each run: instances, and slots of services.

use std::collections::BTreeMap;

use super::played::{self, Spans};
use super::reuse::{Overflow, Started, is_reused, started};
use crate::base::units::{Holding, Millis, Quantity};
use crate::catalog::{Billing, Offer};
use crate::demand::{Demand, Pulse};
use crate::deployment::{Deployment, Instance};
use crate::problem::{Phase, Purchase, Workload};

/// Instances or slots under one billing, over the whole horizon.
pub(super) struct Lease {
    /// When it is held and billable in a run.
    pub(super) pulse: Pulse,
    pub(super) runs: Runs,
    /// Hours billed for `pulse.holding`.
    pub(super) hours: f64,
    /// Capacity-hours that count as used, by phase.
    pub(super) used: [Quantity; 3],
}

/// The runs in which a lease is held.
pub(super) enum Runs {
    Every,
    /// Those at these starts of the demand's whole timeline.
    Only(Vec<Millis>),
    /// As the simulator found. Its pulse then gives only what it holds.
    Played(Spans),
    /// It stays on between runs.
    Throughout,
}

impl Lease {
    /// Billed capacity-hours.
    pub(super) fn billed(&self) -> Quantity {
        self.pulse.holding.quantity() * self.hours
    }
}

/// Every lease of a deployment, grouped by what it is bought as.
pub(super) fn leases(workload: &Workload, deployment: &Deployment, demand: &Demand) -> BTreeMap<Purchase, Vec<Lease>> {
    let mut leases: BTreeMap<Purchase, Vec<Lease>> = BTreeMap::new();
    if let Some(played) = deployment.played_on(demand) {
        let all = played::leases(workload, deployment, played, demand);
        all.into_iter().for_each(|(purchase, lease)| leases.entry(purchase).or_default().push(lease));
        return leases;
    }
    let (footprints, spread) = (deployment.footprints(workload), deployment.spread.as_deref());
    let measured_reruns = || 1.0 + workload.timings.as_ref().map_or(0.0, |timings| timings.reruns);
    let with_reruns = spread.map_or_else(measured_reruns, |spread| spread.with_reruns);
    let frequency = |instance: usize| spread.map_or(1.0, |spread| spread.frequencies[instance]);
    for (index, (instance, jobs)) in deployment.instances.iter().zip(deployment.jobs_by_instance()).enumerate() {
        let whole = Quantity::capacities(instance.size);
        let mut used =
            [workload.instance_setup, Millis::ZERO, workload.instance_teardown].map(|time| whole * time.hours());
        for footprint in jobs.iter().map(|&job| &footprints[job]) {
            for (used, time) in used.iter_mut().zip(footprint.phases) {
                *used += footprint.share_of(instance.size) * time.hours();
            }
        }
        let lengths = spread.map_or(&[][..], |spread| &spread.lengths[index]);
        let used = used.map(|used| used * frequency(index).min(1.0));
        for (purchase, mut lease) in instance_leases(instance, instance.offer(workload), used, lengths, demand) {
            lease.hours *= if matches!(lease.runs, Runs::Throughout) { 1.0 } else { with_reruns * frequency(index) };
            leases.entry(purchase).or_default().push(lease);
        }
    }
    for (job, (footprint, placement)) in footprints.iter().zip(&deployment.placements).enumerate() {
        for supplied in &footprint.supplied {
            let purchase = deployment.services[supplied.service].meter();
            let offer = &workload.market.offers[purchase.offer];
            let holding = Holding::counted(supplied.slots.into());
            let times =
                [offer.startup - offer.unbilled_startup(), footprint.phases[Phase::Execution as usize], Millis::ZERO];
            let executions = spread.map_or(&[][..], |spread| &spread.executions[job]);
            let lengths: Vec<Millis> = executions.iter().map(|&time| time + offer.startup).collect();
            let from = placement.start + supplied.from + offer.unbilled_startup();
            leases.entry(purchase).or_default().push(Lease {
                pulse: Pulse { from, to: placement.start + supplied.to, holding },
                runs: Runs::Every,
                hours: with_reruns
                    * frequency(placement.instance)
                    * expected(demand, offer, &offer.billings[purchase.billing], supplied.to - supplied.from, &lengths)
                        .hours,
                used: times.map(|time| holding.quantity() * (time.hours() * demand.runs)),
            });
        }
    }
    leases
}

/// For something that is held for `mean` on average. Where `lengths` say how that varies, each is rounded by itself.
fn expected(demand: &Demand, offer: &Offer, billing: &Billing, mean: Millis, lengths: &[Millis]) -> Started {
    /// Following every run is slow, so only this many lengths are followed.
    const FOLLOWED: usize = 8;
    let hours = |length: Millis| started(demand, offer, billing, length).hours * billing.with_reruns(length);
    let at_mean = started(demand, offer, billing, mean);
    let Some(&longest) = lengths.last() else {
        return Started { hours: at_mean.hours * billing.with_reruns(mean), ..at_mean };
    };
    let part = if is_reused(demand, offer, billing, longest) { lengths.len().div_ceil(FOLLOWED) } else { 1 };
    let of_part =
        |part: &[Millis]| hours(Millis(part.iter().copied().sum::<Millis>().0 / part.len() as i64)) * part.len() as f64;
    Started { hours: lengths.chunks(part).map(of_part).sum::<f64>() / lengths.len() as f64, ..at_mean }
}

/// `used` is what one run uses of the instance, startup aside.
fn instance_leases(
    instance: &Instance,
    offer: &Offer,
    used: [Quantity; 3],
    lengths: &[Millis],
    demand: &Demand,
) -> Vec<(Purchase, Lease)> {
    let (purchase, copies) = (instance.contract.meter(), instance.contract.copies());
    let billing = &offer.billings[purchase.billing];
    let length = instance.end - instance.start;
    let holding = Holding::instance(instance.size);
    let requested = |runs: Runs, count: f64, Started { hours, startups }: Started| {
        let mut used = used.map(|used| used * count);
        let startup = (offer.startup - offer.unbilled_startup()).hours();
        used[Phase::Setup as usize] += Quantity::capacities(instance.size) * (startup * startups);
        let pulse = Pulse { from: instance.start + offer.unbilled_startup(), to: instance.end, holding };
        Lease { pulse, runs, hours, used }
    };
    if copies == 0 {
        let started = expected(demand, offer, billing, length, lengths);
        return vec![(purchase, requested(Runs::Every, demand.runs, started))];
    }

    let mut leases = Vec::new();
    let mut served = demand.runs;
    let overflows = instance.contract.is_cold() && copies < demand.copies(length - offer.startup);
    if let Some(metered) = offer.pay_as_you_go().filter(|_| overflows) {
        let overflow = Overflow::new(demand, offer, length);
        let starts: Vec<Millis> = overflow.starts(copies).collect();
        let count = starts.len() as f64 * demand.whole_timeline().scale();
        served -= count;
        let lease = requested(Runs::Only(starts), count, overflow.started(copies, &offer.billings[metered]));
        leases.push((Purchase { billing: metered, ..purchase }, lease));
    }
    let pulse = Pulse { from: instance.start, to: instance.end, holding: holding * copies as i64 };
    let hours = billing.billed_throughout(demand.horizon).hours();
    leases.push((purchase, Lease { pulse, runs: Runs::Throughout, hours, used: used.map(|used| used * served) }));
    leases
}
