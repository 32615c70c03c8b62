//! The one checker that every deployment passes before it is priced or shown.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Deployment, Instance, Plan};
use crate::base::units::{Holding, Millis};
use crate::catalog::Kind;
use crate::demand::{Pulse, peak_of_one_run};
use crate::problem::{Footprint, Workload};

/// The limits that come from the question, not from the problem.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) deadline: Millis,
    /// Jobs at once in one run.
    pub(crate) max_parallel: Option<usize>,
}

/// Names the first rule that `deployment` breaks.
pub(crate) fn check(workload: &Workload, deployment: &Deployment, rules: Rules) -> Result<(), String> {
    require(deployment.placements.len() == workload.jobs.len(), || "a job is missing".to_owned())?;
    let checker = Checker {
        workload,
        deployment,
        footprints: deployment.footprints(workload),
        requests: deployment.requests(workload),
        hosted: deployment.jobs_by_instance(),
    };
    require(deployment.takes() <= rules.deadline, || "the deadline is missed".to_owned())?;
    checker.one_provider_and_kind()?;
    for (instance, jobs) in deployment.instances.iter().zip(&checker.hosted) {
        checker.instance_holds_its_jobs(instance, jobs)?;
    }
    checker.jobs_keep_their_order()?;
    checker.parallelism_is_within(rules.max_parallel)?;
    checker.resources_are_within_limits()?;
    checker.offers_are_within_limits()
}

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

fn counted(from: Millis, to: Millis, count: impl Into<i64>) -> Pulse {
    Pulse { from, to, holding: Holding::counted(count.into()) }
}

struct Checker<'a> {
    workload: &'a Workload,
    deployment: &'a Deployment,
    footprints: Vec<Footprint>,
    requests: Vec<Millis>,
    hosted: Vec<Vec<usize>>,
}

impl Checker<'_> {
    fn one_provider_and_kind(&self) -> Result<(), String> {
        let is_one = self.deployment.instances.iter().map(|instance| instance.offer(self.workload).place()).all_equal();
        require(is_one, || "instances come from two providers, regions, kinds, architectures or speeds".to_owned())
    }

    fn instance_holds_its_jobs(&self, instance: &Instance, jobs: &[usize]) -> Result<(), String> {
        let workload = self.workload;
        let offer = instance.offer(workload);
        let rule = |holds: bool, broken: &str| require(holds, || format!("an instance of `{}` {broken}", offer.name));
        rule(offer.size_for(instance.size) == Some(instance.size), "has a size that is not on sale")?;
        rule(offer.kind != Kind::Container || jobs.len() == 1, "does not hold exactly one job")?;
        rule(
            offer.max_duration.is_none_or(|most| instance.occupied(workload) <= most),
            "lasts longer than its provider allows",
        )?;
        rule(instance.start >= Millis::ZERO, "starts before the trigger")?;
        rule(offer.kind == Kind::Vm || instance.standing == 0, "stays on, which only a VM can")?;
        rule(instance.standing == 0 || !offer.billings[instance.purchase.billing].is_spot(), "is spot, and stays on")?;
        rule(
            instance.standing > 0 || !offer.is_reserved(&offer.billings[instance.purchase.billing]),
            "is reserved but not on",
        )?;
        let overflows = instance.standing < workload.demand.copies(instance.occupied(workload));
        let can_start = instance.is_cold && (instance.standing == 0 || offer.pay_as_you_go().is_some());
        rule(can_start || !overflows, "is still busy when the next run needs it")?;

        let ready = instance.start + instance.startup(workload) + workload.instance_setup;
        let shared = workload.shared_needs(jobs.iter().map(|&job| &self.footprints[job]));
        let mut loads = Vec::new();
        let mut seats: BTreeMap<usize, Vec<Pulse>> = BTreeMap::new();
        for &job in jobs {
            let (placement, footprint) = (self.deployment.placements[job], &self.footprints[job]);
            rule(placement.end - placement.start == footprint.duration(), "has a job of the wrong length")?;
            rule(ready <= placement.start, "has a job that starts before it is ready")?;
            rule(placement.end + workload.instance_teardown <= instance.end, "has a job that outlives it")?;
            rule((footprint.needs + shared).fits(instance.size), "is too small for one of its jobs")?;
            // Counting a job that runs alone as a full house makes any company an overload.
            let count = if footprint.is_whole || offer.kind != Kind::Vm { jobs.len() as i64 } else { 1 };
            loads.push(Pulse {
                from: placement.start,
                to: placement.end,
                holding: Holding { size: footprint.needs, count },
            });
            for &(resource, count) in &footprint.shared {
                seats.entry(resource).or_default().push(counted(placement.start, placement.end, count));
            }
        }
        let peak = peak_of_one_run(&loads);
        rule((peak.size + shared).fits(instance.size), "is over capacity")?;
        rule(peak.count <= jobs.len() as i64, "runs a job beside one that must be alone")?;
        seats.iter().try_for_each(|(&resource, pulses)| {
            let concurrency = workload.resources[resource].concurrency.map_or(0, i64::from);
            rule(peak_of_one_run(pulses).count <= concurrency, "serves too many jobs from a shared resource")
        })
    }

    fn jobs_keep_their_order(&self) -> Result<(), String> {
        let end = |job: usize| self.deployment.placements[job].end;
        for (job, &request) in self.workload.jobs.iter().zip(&self.requests) {
            let is_after = job.after.iter().all(|&earlier| end(earlier) <= request);
            require(is_after, || format!("`{}` starts before a job that it follows has ended", job.name))?;
        }
        let mut barrier = Millis::ZERO;
        if self.deployment.plan == Plan::Stages {
            let by_request = (0..self.requests.len()).sorted_by_key(|&job| self.requests[job]);
            for (request, stage) in &by_request.chunk_by(|&job| self.requests[job]) {
                require(barrier <= request, || "two stages overlap".to_owned())?;
                barrier = stage.map(end).max().unwrap_or(barrier);
            }
        }
        Ok(())
    }

    fn held(&self, job: usize, count: u32) -> Pulse {
        counted(self.requests[job], self.deployment.placements[job].end, count)
    }

    fn parallelism_is_within(&self, limit: Option<usize>) -> Result<(), String> {
        let Some(limit) = limit else { return Ok(()) };
        let running: Vec<Pulse> = (0..self.requests.len()).map(|job| self.held(job, 1)).collect();
        require(peak_of_one_run(&running).count as usize <= limit, || format!("more than {limit} jobs run at once"))
    }

    fn resources_are_within_limits(&self) -> Result<(), String> {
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
        self.workload.resources.iter().zip(&pulses).try_for_each(|(resource, pulses)| {
            let exceeded = resource.max_instances.filter(|&limit| self.workload.demand.exceeds(pulses, limit.into()));
            exceeded
                .map_or(Ok(()), |limit| Err(format!("more than {limit} of `{}` would exist at once", resource.name)))
        })
    }

    fn offers_are_within_limits(&self) -> Result<(), String> {
        let demand = &self.workload.demand;
        let mut held: BTreeMap<usize, (i64, Vec<Pulse>)> = BTreeMap::new();
        for instance in &self.deployment.instances {
            let (standing, started) = held.entry(instance.purchase.offer).or_default();
            if instance.standing > 0 {
                let at_worst = if instance.is_cold { demand.copies(instance.end - instance.start) } else { 0 };
                *standing += instance.standing.max(at_worst) as i64;
            } else {
                started.push(counted(instance.start, instance.end, 1));
            }
        }
        let services = self.deployment.services.iter().zip(self.deployment.slot_pulses(&self.footprints));
        held.extend(services.map(|(service, slots)| (service.offer, (0, slots))));
        held.iter().try_for_each(|(&offer, (standing, started))| {
            let offer = &self.workload.market.offers[offer];
            let exceeded = offer.max_instances.filter(|&limit| demand.exceeds(started, i64::from(limit) - standing));
            exceeded.map_or(Ok(()), |limit| Err(format!("more than {limit} of `{}` would exist at once", offer.name)))
        })
    }
}
