//! A deployment's timetable as a graph of who waits for whom, which keeps every limit however long jobs take.
//!
//! Each unit of a limited thing is handed from job to job, and a job waits for those that it takes units from. Jobs that
//! do not wait for each other then never hold the same unit.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Deployment;
use crate::base::units::{Holding, Millis};
use crate::catalog::Kind;
use crate::demand::{Pulse, peak_of_one_run};
use crate::problem::{Footprint, Workload};

/// Past this many jobs, a wait that follows from others is kept all the same.
const MOST_JOBS_REDUCED: usize = 8192;

#[derive(Debug, Clone)]
pub(crate) struct Order {
    /// Each job's stage. It waits for every job of an earlier one. All 0 under a free plan.
    pub(crate) stage: Vec<usize>,
    /// What each job waits for within its stage.
    pub(crate) after: Vec<Vec<usize>>,
    /// Every job, each after those that it waits for.
    pub(crate) sequence: Vec<usize>,
}

/// Something limited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Capacity {
        instance: usize,
        lane: usize,
    },
    /// A job that must be alone takes all of it.
    Room {
        instance: usize,
    },
    Seats {
        instance: usize,
        resource: usize,
    },
    Resource(usize),
    Slots {
        service: usize,
    },
    Offer(usize),
    Parallel,
}

/// For each job, its claims: the lane, the amount, and how much there is.
fn claims(workload: &Workload, deployment: &Deployment, max_parallel: Option<usize>) -> Vec<Vec<(Lane, i64, i64)>> {
    let (footprints, hosted, kind) =
        (deployment.footprints(workload), deployment.jobs_by_instance(), deployment.kind(workload));
    let room = |(instance, jobs): (&super::Instance, &Vec<usize>)| {
        instance.size - workload.shared_needs(jobs.iter().map(|&job| &footprints[job]))
    };
    let rooms = deployment.instances.iter().zip(&hosted).map(room).collect_vec();
    // A pool was sized for the planned peak, so no run may rise above that.
    let limit = |offer: usize, pulses: &[Pulse]| {
        let is_pooled = deployment.commitments.iter().any(|pool| pool.purchase.offer == offer);
        is_pooled.then(|| peak_of_one_run(pulses).count).or(workload.market.offers[offer].max_instances.map(i64::from))
    };
    let leases = deployment.instances.iter().filter(|_| kind != Kind::Vm).map(|instance| {
        (instance.purchase.offer, Pulse { from: instance.start, to: instance.end, holding: Holding::counted(1) })
    });
    let offers: BTreeMap<usize, Option<i64>> =
        leases.into_group_map().into_iter().map(|(offer, pulses)| (offer, limit(offer, &pulses))).collect();
    let slots = deployment.services.iter().zip(deployment.slot_pulses(&footprints));
    let slots = slots.map(|(service, pulses)| limit(service.offer, &pulses)).collect_vec();

    let of_job = |(footprint, placement): (&Footprint, &super::Placement)| {
        let (instance, everyone) = (placement.instance, hosted[placement.instance].len() as i64);
        let offer = deployment.instances[instance].purchase.offer;
        let is_alone = footprint.is_whole || kind != Kind::Vm;
        let capacity =
            |lane: usize| (Lane::Capacity { instance, lane }, footprint.needs.0[lane], Some(rooms[instance].0[lane]));
        let seats = footprint.shared.iter().map(|&(resource, count)| {
            (Lane::Seats { instance, resource }, count.into(), workload.resources[resource].concurrency.map(i64::from))
        });
        let deployed =
            footprint.own.iter().copied().chain(footprint.supplied.iter().map(|one| (one.resource, one.slots)));
        let resources = deployed.map(|(resource, count)| {
            (Lane::Resource(resource), count.into(), workload.resources[resource].max_instances.map(i64::from))
        });
        let services = footprint
            .supplied
            .iter()
            .map(|one| (Lane::Slots { service: one.service }, one.slots.into(), slots[one.service]));
        let single = [
            (Lane::Room { instance }, if is_alone { everyone } else { 1 }, Some(everyone)),
            (Lane::Offer(offer), 1, offers.get(&offer).copied().flatten()),
            (Lane::Parallel, 1, max_parallel.map(|limit| limit as i64)),
        ];
        let all = (0..4).map(capacity).chain(single).chain(seats).chain(resources).chain(services);
        all.filter_map(|(lane, amount, limit)| Some((lane, amount, limit?)).filter(|_| amount > 0)).collect()
    };
    footprints.iter().zip(&deployment.placements).map(of_job).collect()
}

/// For each job, one bit for each job that it waits for, directly or not.
struct Ancestors(Vec<Vec<u64>>);

impl Ancestors {
    fn has(&self, job: usize, earlier: usize) -> bool {
        self.0.get(job).is_some_and(|bits| bits[earlier / 64] >> (earlier % 64) & 1 == 1)
    }

    fn add(&mut self, job: usize, earlier: usize) {
        if let Ok([bits, inherited]) = self.0.get_disjoint_mut([job, earlier]) {
            bits.iter_mut().zip(inherited).for_each(|(own, inherited)| *own |= *inherited);
            bits[earlier / 64] |= 1 << (earlier % 64);
        }
    }
}

impl Order {
    pub(crate) fn of(workload: &Workload, deployment: &Deployment, max_parallel: Option<usize>) -> Order {
        let (count, placements, requests) =
            (workload.jobs.len(), &deployment.placements, deployment.requests(workload));
        let stage = deployment.stages(workload).unwrap_or_else(|| vec![0; count]);
        let mut sequence = workload.order.clone();
        sequence.sort_by_key(|&job| (stage[job], requests[job], placements[job].start, placements[job].end));
        let claims = claims(workload, deployment, max_parallel);
        let mut ancestors =
            Ancestors(if count <= MOST_JOBS_REDUCED { vec![vec![0; count.div_ceil(64)]; count] } else { Vec::new() });
        let mut after = vec![Vec::new(); count];
        for jobs in sequence.chunk_by(|&a, &b| stage[a] == stage[b]) {
            let mut wanted: BTreeMap<Lane, i64> = BTreeMap::new();
            jobs.iter()
                .flat_map(|&job| &claims[job])
                .for_each(|&(lane, amount, _)| *wanted.entry(lane).or_default() += amount);
            // For each lane: who holds how much of it last. Nobody holds any at a stage's start.
            let mut holders: BTreeMap<Lane, Vec<(Option<usize>, i64)>> = BTreeMap::new();
            for &job in jobs {
                let mut waits =
                    workload.jobs[job].after.iter().copied().filter(|&other| stage[other] == stage[job]).collect_vec();
                waits.iter().for_each(|&earlier| ancestors.add(job, earlier));
                for &(lane, amount, limit) in claims[job].iter().filter(|claim| wanted[&claim.0] > claim.2) {
                    let held = holders.entry(lane).or_insert_with(|| vec![(None, limit)]);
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
