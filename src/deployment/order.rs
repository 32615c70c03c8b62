//! A deployment's timetable as a graph of who waits for whom, which keeps every limit however long jobs take.
//!
//! Each unit of a limited thing is handed from job to job, and a job waits for those that it takes units from. Jobs
//! that do not wait for each other then never hold the same unit.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::check::Checked;
use super::{Deployment, Instance, Placement};
use crate::base::units::{Holding, Millis, Size};
use crate::catalog::Kind;
use crate::demand::{Pulse, peak_of_one_run};
use crate::problem::{Activity, Lock, Project, Workload};

/// Past this many jobs, a wait that follows from others is kept all the same.
const MOST_JOBS_REDUCED: usize = 8192;

#[derive(Debug, Clone, Default)]
pub(crate) struct Order {
    /// Each job's stage. It waits for every job of an earlier one. All 0 under a free plan.
    pub(crate) stage: Vec<usize>,
    /// What each job waits for within its stage.
    pub(crate) after: Vec<Vec<usize>>,
    /// Every job, each after those that it waits for.
    pub(crate) sequence: Vec<usize>,
}

/// Something of which a deployment has only so much.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stock {
    Capacity {
        instance: usize,
        dimension: usize,
    },
    Seat {
        instance: usize,
        seat: usize,
    },
    Lock(usize),
    /// The containers or runners of one offer.
    Offer(usize),
}

/// For each job, what it takes: of which stock, how much, and how much there is.
fn claims(deployment: &Deployment, project: &Project, max_parallel: Option<usize>) -> Vec<Vec<(Stock, i64, i64)>> {
    let workload = project.workload;
    let room = |(instance, jobs): (&Instance, &Vec<usize>)| {
        instance.size - workload.shared_needs(jobs.iter().map(|&job| &project.activities[job].footprint))
    };
    let rooms = deployment.instances.iter().zip(&deployment.jobs_by_instance()).map(room).collect_vec();
    // A pool was sized for the planned peak, so no run may rise above that.
    let limit = |offer: usize, pulses: &[Pulse]| {
        let is_pooled = deployment.commitments.iter().any(|pool| pool.purchase.offer == offer);
        is_pooled.then(|| peak_of_one_run(pulses).count).or(workload.market.offers[offer].max_instances.map(i64::from))
    };
    let leases =
        deployment.instances.iter().filter(|instance| instance.offer(workload).kind != Kind::Vm).map(|instance| {
            (instance.contract.offer(), Pulse { from: instance.start, to: instance.end, holding: Holding::counted(1) })
        });
    let offers: BTreeMap<usize, Option<i64>> =
        leases.into_group_map().into_iter().map(|(offer, pulses)| (offer, limit(offer, &pulses))).collect();
    let (mut limits, slots) = (project.limits(max_parallel), deployment.slot_pulses(&deployment.footprints(workload)));
    for (lock, most) in project.locks.iter().zip(&mut limits) {
        if let Lock::Slots { service } = *lock {
            *most = limit(deployment.services[service].offer(), &slots[service]).map(Size::count);
        }
    }

    let of_job = |(activity, &Placement { instance, .. }): (&Activity, &Placement)| {
        let offer = deployment.instances[instance].contract.offer();
        let capacities = (0..4).map(|dimension| {
            (Stock::Capacity { instance, dimension }, activity.needs.0[dimension], rooms[instance].0[dimension])
        });
        let seats =
            activity.seats.iter().map(|&(seat, count)| (Stock::Seat { instance, seat }, count, project.seats[seat]));
        let rental = offers.get(&offer).copied().flatten().map(|limit| (Stock::Offer(offer), 1, limit));
        let locks = activity
            .limited_claims(&limits)
            .map(|(claim, limit)| (Stock::Lock(claim.lock), claim.amount.0[0], limit.0[0]));
        capacities.chain(seats).chain(rental).chain(locks).filter(|&(_, amount, _)| amount > 0).collect()
    };
    project.activities.iter().zip(&deployment.placements).map(of_job).collect()
}

/// For each job, those that it waits for, directly or not. Empty for a suite that is too large to keep track of.
struct Ancestors(Vec<FixedBitSet>);

impl Ancestors {
    fn has(&self, job: usize, earlier: usize) -> bool {
        self.0.get(job).is_some_and(|bits| bits.contains(earlier))
    }

    fn add(&mut self, job: usize, earlier: usize) {
        if let Ok([bits, inherited]) = self.0.get_disjoint_mut([job, earlier]) {
            bits.union_with(inherited);
            bits.insert(earlier);
        }
    }
}

impl Order {
    /// The one that it was played in, or else that of its timetable.
    pub(crate) fn of(deployment: &Checked) -> Order {
        let planned = || Order::within(deployment.workload(), deployment, deployment.rules().max_parallel);
        deployment.spread.as_ref().map_or_else(planned, |spread| spread.order.clone())
    }

    /// For a timetable that keeps its limits, whatever durations it was made for.
    pub(crate) fn within(workload: &Workload, deployment: &Deployment, max_parallel: Option<usize>) -> Order {
        let (count, placements, requests) =
            (workload.jobs.len(), &deployment.placements, deployment.requests(workload));
        let stage = deployment.stages(workload).unwrap_or_else(|| vec![0; count]);
        let mut sequence = workload.order.clone();
        sequence.sort_by_key(|&job| (stage[job], requests[job], placements[job].start, placements[job].end));
        let claims = claims(deployment, &deployment.project(workload), max_parallel);
        let mut ancestors = Ancestors(if count <= MOST_JOBS_REDUCED {
            vec![FixedBitSet::with_capacity(count); count]
        } else {
            Vec::new()
        });
        let mut after = vec![Vec::new(); count];
        for jobs in sequence.chunk_by(|&a, &b| stage[a] == stage[b]) {
            let mut wanted: BTreeMap<Stock, i64> = BTreeMap::new();
            jobs.iter()
                .flat_map(|&job| &claims[job])
                .for_each(|&(stock, amount, _)| *wanted.entry(stock).or_default() += amount);
            // For each stock: who holds how much of it last. Nobody holds any at a stage's start.
            let mut holders: BTreeMap<Stock, Vec<(Option<usize>, i64)>> = BTreeMap::new();
            for &job in jobs {
                let mut waits =
                    workload.jobs[job].after.iter().copied().filter(|&other| stage[other] == stage[job]).collect_vec();
                waits.iter().for_each(|&earlier| ancestors.add(job, earlier));
                for &(stock, amount, limit) in claims[job].iter().filter(|claim| wanted[&claim.0] > claim.2) {
                    let held = holders.entry(stock).or_insert_with(|| vec![(None, limit)]);
                    let mut missing = amount;
                    while missing > 0 {
                        let is_free =
                            |holder: usize| holder == job || waits.contains(&holder) || ancestors.has(job, holder);
                        let cost = |&(holder, _): &(Option<usize>, i64)| match holder {
                            Some(holder) if holder == job => (3, Millis::ZERO),
                            Some(holder) if is_free(holder) => (0, -placements[holder].end),
                            None => (1, Millis::ZERO),
                            Some(holder) => (2, placements[holder].end),
                        };
                        let Some(best) = held.iter().map(cost).position_min() else { break };
                        let (holder, taken) = (held[best].0, held[best].1.min(missing));
                        if let Some(holder) = holder.filter(|&holder| !is_free(holder)) {
                            waits.push(holder);
                            ancestors.add(job, holder);
                        }
                        (held[best].1, missing) = (held[best].1 - taken, missing - taken);
                        held.retain(|holder| holder.1 > 0);
                    }
                    held.push((Some(job), amount - missing));
                }
                let is_implied = |earlier: usize| {
                    count <= MOST_JOBS_REDUCED && waits.iter().any(|&other| ancestors.has(other, earlier))
                };
                after[job] = waits.iter().copied().filter(|&earlier| !is_implied(earlier)).sorted().collect();
            }
        }
        Order { stage, after, sequence }
    }
}
