//! The one checker that every deployment passes before it is priced or shown.
//!
//! It works out what jobs hold from their footprints, and shares nothing with the solver's claims, so that a fault in
//! one does not hide in the other.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use itertools::Itertools;

use super::violation::{Flaw, Violation};
use super::{Deployment, Instance, Placement};
use crate::base::units::{Holding, Millis};
use crate::catalog::{CapKey, Kind};
use crate::demand::{Pulse, peak_of_one_run};
use crate::problem::{Footprint, Resource, Workload};

/// The limits that come from the question, not from the problem.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) deadline: Millis,
    /// Jobs at once in one run.
    pub(crate) max_parallel: Option<usize>,
    /// Whether a job may wait for what another of its run holds. Then a limit on how many exist at once, or a barrier
    /// between stages, can make a run late but not invalid. A run may always wait for other runs.
    pub(crate) may_queue: bool,
}

impl Rules {
    pub(crate) const NO_DEADLINE: Rules = Rules { deadline: Millis::NEVER, max_parallel: None, may_queue: false };
    /// For pricing a plan that exists already, at other times or under another demand.
    pub(crate) const MAY_QUEUE: Rules = Rules { may_queue: true, ..Rules::NO_DEADLINE };
}

/// A valid deployment, and the workload that it is valid for. Only the checker makes one, and nothing changes it.
#[derive(Debug, Clone)]
pub(crate) struct Checked {
    workload: Arc<Workload>,
    deployment: Deployment,
    rules: Rules,
    needs_playing: bool,
}

impl Deref for Checked {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Checked {
    /// Otherwise names the first rule that `deployment` breaks.
    pub(crate) fn new(workload: &Arc<Workload>, deployment: Deployment, rules: Rules) -> Result<Checked, Violation> {
        let checker = Checker::new(workload, &deployment)?;
        require(deployment.takes() <= rules.deadline, || Violation::Late)?;
        checker.needs_and_order_are_met()?;
        checker.each_instance(|instance, jobs| checker.times_add_up(instance, jobs))?;
        if !rules.may_queue {
            checker.each_instance(|instance, _| checker.is_free_for_the_next_run(instance))?;
            checker.nothing_waits(rules.max_parallel)?;
        }
        let needs_playing = deployment.spread.is_none() && checker.runs_meet_a_limit();
        Ok(Checked { workload: workload.clone(), deployment, rules, needs_playing })
    }

    /// Whether its runs together would pass a limit, and so must queue. Its timetable then says too little.
    pub(crate) fn needs_playing(&self) -> bool {
        self.needs_playing
    }

    pub(crate) fn workload(&self) -> &Arc<Workload> {
        &self.workload
    }

    /// Those that it was checked under.
    pub(crate) fn rules(&self) -> Rules {
        self.rules
    }

    /// A copy that may be changed, and must then be checked again.
    pub(crate) fn unchecked(&self) -> Deployment {
        self.deployment.clone()
    }

    /// Whether one run may take longer than another.
    pub(crate) fn varies(&self) -> bool {
        self.workload.is_played() || self.instances.iter().any(|instance| instance.contract.is_spot())
    }
}

/// Checks the needs, order and locks of a timetable that was made for other durations or startup times.
pub(crate) fn check_saved(
    workload: &Workload,
    saved: &Deployment,
    max_parallel: Option<usize>,
) -> Result<(), Violation> {
    let checker = Checker::new(workload, saved)?;
    checker.needs_and_order_are_met()?;
    checker.nothing_waits(max_parallel)
}

fn require(holds: bool, broken: impl FnOnce() -> Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(broken()) }
}

/// No order helps a job that needs more slots than there are.
fn slots_suffice_for_one(workload: &Workload, deployment: &Deployment, footprint: &Footprint) -> Result<(), Violation> {
    let held = || footprint.supplied.iter().filter(|slots| slots.from < slots.to);
    for slots in held() {
        let (resource, offer) =
            (&workload.resources[slots.resource], &workload.market.offers[deployment.services[slots.service].offer()]);
        let from_service = held().filter(|other| other.service == slots.service).map(|other| other.slots).sum();
        for (name, limit, count) in
            [(&resource.name, resource.max_instances, slots.slots), (&offer.name, offer.max_instances, from_service)]
        {
            if let Some(limit) = limit.filter(|&limit| count > limit) {
                return Err(Violation::TooMany { name: name.clone(), limit });
            }
        }
    }
    Ok(())
}

fn counted(from: Millis, to: Millis, count: impl Into<i64>) -> Pulse {
    Pulse { from, to, holding: Holding::counted(count.into()) }
}

/// What one run holds of something that is limited.
struct Load<'a> {
    name: &'a str,
    limit: u32,
    pulses: Vec<Pulse>,
    /// Its VMs that stay on, and how many copies of them all runs together can need.
    standing: i64,
    copies: i64,
}

struct Checker<'a> {
    workload: &'a Workload,
    deployment: &'a Deployment,
    footprints: Vec<Footprint>,
    requests: Vec<Millis>,
    hosted: Vec<Vec<usize>>,
}

impl<'a> Checker<'a> {
    fn new(workload: &'a Workload, deployment: &'a Deployment) -> Result<Checker<'a>, Violation> {
        let (placements, instances) = (&deployment.placements, deployment.instances.len());
        let is_whole = placements.len() == workload.jobs.len() && placements.iter().all(|job| job.instance < instances);
        require(is_whole, || Violation::Unplaced)?;
        let mut footprints = deployment.footprints(workload);
        footprints.iter().try_for_each(|footprint| slots_suffice_for_one(workload, deployment, footprint))?;
        // When a job holds its slots is known only at the length that it has now. At another, its order keeps it from
        // meeting the other jobs' slots.
        for (footprint, job) in footprints.iter_mut().zip(placements) {
            if footprint.duration() != job.end - job.start {
                footprint.supplied.iter_mut().for_each(|slots| (slots.from, slots.to) = (Millis::ZERO, Millis::ZERO));
            }
        }
        let (requests, hosted) = (deployment.requests(workload), deployment.jobs_by_instance());
        Ok(Checker { workload, deployment, footprints, requests, hosted })
    }

    fn each_instance(&self, rule: impl Fn(&Instance, &[usize]) -> Result<(), Violation>) -> Result<(), Violation> {
        self.deployment.instances.iter().zip(&self.hosted).try_for_each(|(instance, jobs)| rule(instance, jobs))
    }

    fn rule(&self, instance: &Instance, holds: bool, flaw: Flaw) -> Result<(), Violation> {
        require(holds, || Violation::Instance { offer: instance.offer(self.workload).name.clone(), flaw })
    }

    fn needs_and_order_are_met(&self) -> Result<(), Violation> {
        let moved = self.deployment.instances.iter().zip(&self.hosted).filter(|(_, jobs)| !self.are_kept(jobs));
        let mut places = moved.map(|(instance, _)| instance.offer(self.workload).place());
        require(places.all_equal(), || Violation::MixedPlaces)?;
        self.services_and_pools_are_on_sale()?;
        self.each_instance(|instance, jobs| self.holds_its_jobs(instance, jobs))?;
        self.jobs_keep_their_order()
    }

    fn nothing_waits(&self, max_parallel: Option<usize>) -> Result<(), Violation> {
        self.stages_follow_each_other()?;
        self.parallelism_is_within(max_parallel)?;
        let is_within = |load: &Load| peak_of_one_run(&load.pulses).count + load.standing <= i64::from(load.limit);
        let mut loads = self.resource_loads().into_iter().chain(self.offer_loads(false));
        loads
            .find(|load| !is_within(load))
            .map_or(Ok(()), |load| Err(Violation::TooMany { name: load.name.to_owned(), limit: load.limit }))
    }

    fn runs_meet_a_limit(&self) -> bool {
        let mut loads = self.resource_loads().into_iter().chain(self.offer_loads(true));
        loads.any(|load| self.workload.demand.exceeds(&load.pulses, i64::from(load.limit) - load.copies))
    }

    fn are_kept(&self, jobs: &[usize]) -> bool {
        jobs.first().is_some_and(|&job| self.workload.jobs[job].is_kept())
    }

    fn services_and_pools_are_on_sale(&self) -> Result<(), Violation> {
        let (market, commitments) = (&self.workload.market, &self.deployment.commitments);
        for offer in self.deployment.services.iter().map(|service| &market.offers[service.offer()]) {
            let supplies = offer.kind == Kind::Service && self.workload.beyond_service(offer).is_none();
            require(supplies, || Violation::Service { offer: offer.name.clone() })?;
        }
        for pool in commitments.iter().map(|pool| pool.purchase) {
            let offer = &market.offers[pool.offer];
            require(offer.is_pool(market.billing(pool)), || Violation::Pool { offer: offer.name.clone() })?;
        }
        Ok(())
    }

    fn holds_its_jobs(&self, instance: &Instance, jobs: &[usize]) -> Result<(), Violation> {
        let (workload, offer) = (self.workload, instance.offer(self.workload));
        let is_on_sale = offer.kind != Kind::Service && offer.size_for(instance.size) == Some(instance.size);
        self.rule(instance, is_on_sale, Flaw::NotOnSale)?;
        let system = |job: usize| {
            workload.jobs[job].runner.map_or(workload.market.os, |own| workload.market.offers[own.offer].os)
        };
        self.rule(instance, jobs.iter().all(|&job| system(job) == offer.os), Flaw::WrongSystem)?;
        let has_docker = offer.runs_docker || workload.market.needs.docker.is_none() || self.are_kept(jobs);
        self.rule(instance, has_docker, Flaw::NoDocker)?;
        self.rule(instance, offer.kind != Kind::Container || jobs.len() == 1, Flaw::NotOneJob)?;

        let shared = workload.shared_needs(jobs.iter().map(|&job| &self.footprints[job]));
        let mut loads = Vec::new();
        let mut seats: BTreeMap<usize, Vec<Pulse>> = BTreeMap::new();
        for &job in jobs {
            let (Placement { start, end, .. }, footprint) = (self.deployment.placements[job], &self.footprints[job]);
            let (needs, size) = (footprint.needs + shared, instance.size);
            let job = &workload.jobs[job].name;
            require(needs.fits(size), || Violation::TooSmall {
                offer: offer.name.clone(),
                job: job.clone(),
                needs,
                size,
            })?;
            // Counting a job that runs alone as a full house makes any company an overload.
            let count = if footprint.is_whole || offer.kind != Kind::Vm { jobs.len() as i64 } else { 1 };
            loads.push(Pulse { from: start, to: end, holding: Holding { size: footprint.needs, count } });
            for &(resource, count) in &footprint.shared {
                seats.entry(resource).or_default().push(counted(start, end, count));
            }
        }
        let peak = peak_of_one_run(&loads);
        self.rule(instance, peak.count <= jobs.len() as i64, Flaw::NotAlone)?;
        self.rule(instance, (peak.size + shared).fits(instance.size), Flaw::OverCapacity)?;
        seats.iter().try_for_each(|(&resource, pulses)| {
            let concurrency = workload.resources[resource].concurrency.map_or(0, i64::from);
            self.rule(instance, peak_of_one_run(pulses).count <= concurrency, Flaw::OutOfSeats)
        })
    }

    fn times_add_up(&self, instance: &Instance, jobs: &[usize]) -> Result<(), Violation> {
        let workload = self.workload;
        let longest = instance.offer(workload).max_duration.filter(|_| !self.are_kept(jobs)).unwrap_or(Millis::NEVER);
        self.rule(instance, instance.occupied(workload) <= longest, Flaw::LastsTooLong)?;
        self.rule(instance, instance.start >= Millis::ZERO, Flaw::BeforeTheTrigger)?;
        jobs.iter().try_for_each(|&job| {
            let Placement { start, end, .. } = self.deployment.placements[job];
            self.rule(instance, end - start == self.footprints[job].duration(), Flaw::WrongLength)?;
            self.rule(instance, instance.start + instance.contract.lead(workload) <= start, Flaw::NotReady)?;
            self.rule(instance, end + workload.instance_teardown <= instance.end, Flaw::Outlived)
        })
    }

    fn is_free_for_the_next_run(&self, instance: &Instance) -> Result<(), Violation> {
        let needed = || self.workload.demand.copies(instance.occupied(self.workload));
        self.rule(instance, instance.contract.is_cold() || needed() <= instance.contract.copies(), Flaw::StillBusy)
    }

    fn jobs_keep_their_order(&self) -> Result<(), Violation> {
        self.workload.jobs.iter().zip(&self.requests).try_for_each(|(job, &request)| {
            let is_after = job.after.iter().all(|&earlier| self.deployment.placements[earlier].end <= request);
            require(is_after, || Violation::OutOfOrder { job: job.name.clone() })
        })
    }

    fn stages_follow_each_other(&self) -> Result<(), Violation> {
        let Some(stage_of) = self.deployment.stages(self.workload) else { return Ok(()) };
        let jobs = (0..stage_of.len()).sorted_by_key(|&job| stage_of[job]).collect_vec();
        let mut barrier = Millis::ZERO;
        for stage in jobs.chunk_by(|&a, &b| stage_of[a] == stage_of[b]) {
            require(stage.iter().all(|&job| barrier <= self.requests[job]), || Violation::StagesOverlap)?;
            barrier = stage.iter().map(|&job| self.deployment.placements[job].end).fold(barrier, Millis::max);
        }
        Ok(())
    }

    fn held(&self, job: usize, count: u32) -> Pulse {
        counted(self.requests[job], self.deployment.placements[job].end, count)
    }

    fn parallelism_is_within(&self, limit: Option<usize>) -> Result<(), Violation> {
        let Some(limit) = limit else { return Ok(()) };
        let running: Vec<Pulse> = (0..self.requests.len()).map(|job| self.held(job, 1)).collect();
        require(peak_of_one_run(&running).count as usize <= limit, || Violation::TooParallel { limit })
    }

    fn resource_loads(&self) -> Vec<Load<'a>> {
        if self.workload.resources.iter().all(|resource| resource.max_instances.is_none()) {
            return Vec::new();
        }
        let mut pulses = vec![Vec::new(); self.workload.resources.len()];
        for (job, (footprint, placement)) in self.footprints.iter().zip(&self.deployment.placements).enumerate() {
            footprint.own.iter().for_each(|&(resource, count)| pulses[resource].push(self.held(job, count)));
            for supplied in &footprint.supplied {
                pulses[supplied.resource].push(supplied.pulse(placement.start));
            }
        }
        for (instance, jobs) in self.deployment.instances.iter().zip(&self.hosted) {
            let shared = jobs.iter().flat_map(|&job| &self.footprints[job].shared).map(|seat| seat.0).sorted().dedup();
            shared.for_each(|resource| pulses[resource].push(counted(instance.start, instance.end, 1)));
        }
        let load = |(resource, pulses): (&'a Resource, _)| {
            Some(Load { name: &resource.name, limit: resource.max_instances?, pulses, standing: 0, copies: 0 })
        };
        self.workload.resources.iter().zip(pulses).filter_map(load).collect()
    }

    /// With `by_cap`, the offers that share a cap count together. Otherwise each has its lowest cap to itself, since a
    /// timetable keeps only that.
    fn offer_loads(&self, by_cap: bool) -> Vec<Load<'a>> {
        let (offers, demand) = (&self.workload.market.offers, &self.workload.demand);
        let mut loads: BTreeMap<(Option<usize>, CapKey), Load> = BTreeMap::new();
        let mut add = |offer: usize, pulses: &[Pulse], standing: i64, copies: usize| {
            for (key, cap) in offers[offer].caps() {
                let (name, limit) = (&*offers[offer].name, cap.limit);
                let empty = Load { name, limit, pulses: Vec::new(), standing: 0, copies: 0 };
                let load = loads.entry(((!by_cap).then_some(offer), key)).or_insert(empty);
                load.pulses.extend(pulses);
                (load.standing, load.copies) = (load.standing + standing, load.copies + copies as i64);
            }
        };
        for &Instance { contract, start, end, .. } in &self.deployment.instances {
            match contract.copies() {
                _ if offers[contract.offer()].caps.is_empty() => {}
                0 => add(contract.offer(), &[counted(start, end, 1)], 0, 0),
                copies if contract.is_cold() => add(contract.offer(), &[], 1, copies.max(demand.copies(end - start))),
                copies => add(contract.offer(), &[], 1, copies),
            }
        }
        for (service, slots) in self.deployment.services.iter().zip(self.deployment.slot_pulses(&self.footprints)) {
            add(service.offer(), &slots, 0, 0);
        }
        loads.into_values().collect()
    }
}
