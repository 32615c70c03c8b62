//! What every run of a deployment has in common: who waits for whom, and what each must get before it starts.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::gate::Claim;
use crate::base::units::{Capacity, Holding, Millis};
use crate::catalog::{CapKey, Kind, Offer};
use crate::demand::{Pulse, peak_of_one_run};
use crate::deployment::{Deployment, Instance, Order, Plan, Violation};
use crate::problem::{Footprint, Runner, Workload};

/// Times are in milliseconds, from when the run is admitted.
pub(super) struct Blueprint<'a> {
    pub(super) workload: &'a Workload,
    pub(super) deployment: &'a Deployment,
    pub(super) footprints: Vec<Footprint>,
    pub(super) steps: Vec<Step>,
    pub(super) stages: Vec<&'a [usize]>,
    /// The deployment's instances, and then the other runners that their jobs have had.
    pub(super) machines: Vec<Machine<'a>>,
    pub(super) limits: Vec<Limit>,
    /// What a run takes as a whole before any of it starts.
    pub(super) admission: Vec<Admission>,
    /// Whether jobs on one VM slow each other down.
    pub(super) is_crowded: bool,
}

/// One job.
pub(super) struct Step {
    pub(super) instance: usize,
    pub(super) followers: Vec<usize>,
    pub(super) predecessors: u32,
    /// It is not requested before this.
    pub(super) earliest: f64,
    /// By gate. It holds them from its request to its end.
    pub(super) locks: Vec<Claim>,
    /// Its phases on an empty instance, and the part of each that is a wait for services.
    pub(super) phases: [f64; 3],
    pub(super) for_services: [f64; 3],
}

pub(super) struct Machine<'a> {
    pub(super) offer: &'a Offer,
    /// Present for one that is not the deployment's own.
    pub(super) runner: Option<Runner>,
    pub(super) jobs: u32,
    /// A VM is requested at this time. A container or runner is requested with its first job.
    pub(super) scheduled: Option<f64>,
    pub(super) startup: f64,
    /// By gate. It holds one unit of each from its request to its release.
    pub(super) gates: Vec<usize>,
    /// The admissions that it is a part of, and gives back with its release.
    pub(super) admitted_under: Vec<usize>,
}

/// What a gate stands for.
pub(super) struct Limit {
    pub(super) name: String,
    pub(super) capacity: i64,
    /// No run holds more.
    pub(super) for_one_run: i64,
}

/// An instance that waits for other instances cannot queue by itself: all that a cap allows could end up waiting for
/// those still in the queue. So its run takes what it needs of that cap at once.
pub(super) struct Admission {
    pub(super) claim: Claim,
    /// How many of the run's instances are under it.
    pub(super) instances: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GateKey<'a> {
    Cap(CapKey<'a>),
    Resource(usize),
}

impl<'a> Blueprint<'a> {
    /// Without limits, so that no run waits for another. With `is_measured`, jobs take their measured mean times.
    pub(super) fn new(
        workload: &'a Workload,
        deployment: &'a Deployment,
        order: &'a Order,
        is_measured: bool,
    ) -> Blueprint<'a> {
        // A VM that stands for a job's runner is started for that job, as a runner is.
        let is_scheduled = |instance: &Instance, jobs: &[usize]| {
            instance.offer(workload).kind == Kind::Vm && !jobs.iter().any(|&job| workload.jobs[job].is_kept())
        };
        let machine = |(instance, jobs): (&Instance, Vec<usize>)| Machine {
            jobs: jobs.len() as u32,
            scheduled: is_scheduled(instance, &jobs).then_some(instance.start.0 as f64),
            startup: instance.startup(workload).0 as f64,
            ..Machine::on_request(instance.offer(workload))
        };
        let mut blueprint = Blueprint {
            workload,
            deployment,
            footprints: deployment.footprints(workload),
            steps: Vec::new(),
            stages: order.sequence.chunk_by(|&a, &b| order.stage[a] == order.stage[b]).collect(),
            machines: deployment.instances.iter().zip(deployment.jobs_by_instance()).map(machine).collect(),
            limits: Vec::new(),
            admission: Vec::new(),
            is_crowded: is_measured && deployment.kind(workload) == Kind::Vm && workload.contention().is_some(),
        };
        blueprint.steps = (0..workload.jobs.len()).map(|job| blueprint.step(job, order, is_measured)).collect();
        for &job in &order.sequence {
            order.after[job].iter().for_each(|&earlier| blueprint.steps[earlier].followers.push(job));
        }
        for jobs in blueprint.stages.iter().filter(|_| deployment.plan == Plan::Stages) {
            let ready = jobs.iter().map(|&job| blueprint.steps[job].earliest).fold(0.0, f64::max);
            jobs.iter().for_each(|&job| blueprint.steps[job].earliest = ready);
        }
        blueprint
    }

    fn step(&self, job: usize, order: &Order, is_measured: bool) -> Step {
        let (stated, instance) = (&self.workload.jobs[job], self.deployment.placements[job].instance);
        let (machine, planned) = (&self.machines[instance], self.footprints[job].phases.map(|time| time.0 as f64));
        let own = stated.phases.map(|time| time.scaled(1.0 / self.speed(job)).0 as f64);
        let for_services = [0, 1, 2].map(|phase| planned[phase] - own[phase]);
        let measured = |phase: usize| self.measured(job, phase, 1).filter(|_| is_measured).unwrap_or(own[phase]);
        Step {
            instance,
            followers: Vec::new(),
            predecessors: order.after[job].len() as u32,
            earliest: machine.scheduled.map_or(0.0, |start| start + machine.startup + self.setup()),
            locks: Vec::new(),
            phases: [0, 1, 2].map(measured),
            for_services,
        }
    }

    pub(super) fn setup(&self) -> f64 {
        self.workload.instance_setup.0 as f64
    }

    pub(super) fn teardown(&self) -> f64 {
        self.workload.instance_teardown.0 as f64
    }

    /// Against the measured machine.
    pub(super) fn speed(&self, job: usize) -> f64 {
        if self.workload.jobs[job].is_kept() { 1.0 } else { self.machines[0].offer.speed }
    }

    /// The mean time of a phase among so many jobs on its instance. Absent for a job that was not measured.
    pub(super) fn measured(&self, job: usize, phase: usize, running: usize) -> Option<f64> {
        let cpu = self.deployment.instances[self.deployment.placements[job].instance].size.get(Capacity::Cpu);
        let crowding = if cpu > 0.0 { running as f64 / cpu } else { 0.0 };
        let times = self.workload.jobs[job].times.as_ref()?;
        Some(times.at(phase, crowding, self.workload.contention()) / self.speed(job))
    }

    /// A further machine that a job runs on in some runs, in the place of its instance.
    pub(super) fn add_runner(&mut self, runner: Runner) -> usize {
        let offer = &self.workload.market.offers[runner.offer];
        self.machines.push(Machine { runner: Some(runner), ..Machine::on_request(offer) });
        self.machines.len() - 1
    }

    /// Makes the runs share every cap and every limited resource.
    pub(super) fn limit(&mut self, order: &Order) -> Result<(), Violation> {
        let (workload, deployment) = (self.workload, self.deployment);
        let of_resource = |resource: usize| {
            let limited = &workload.resources[resource];
            Some((GateKey::Resource(resource), (limited.name.as_str(), limited.max_instances?)))
        };
        let of_offer = |offer: &'a Offer| offer.caps().map(|(key, cap)| (GateKey::Cap(key), (&*cap.name, cap.limit)));
        // For each gate: its name and capacity, the jobs that take some of it, and the machines that take one.
        type Users<'a> = ((&'a str, u32), BTreeMap<usize, i64>, Vec<usize>);
        let mut gates: BTreeMap<GateKey, Users> = BTreeMap::new();
        for (job, footprint) in self.footprints.iter().enumerate() {
            let own = footprint.own.iter().copied().chain(footprint.supplied.iter().map(|it| (it.resource, it.slots)));
            let slots = footprint.supplied.iter().flat_map(|supplied| {
                let service = &workload.market.offers[deployment.services[supplied.service].offer()];
                of_offer(service).map(|gate| (gate, supplied.slots))
            });
            for ((key, limit), units) in own.filter_map(|(used, units)| Some((of_resource(used)?, units))).chain(slots)
            {
                *gates.entry(key).or_insert((limit, BTreeMap::new(), Vec::new())).1.entry(job).or_default() +=
                    i64::from(units);
            }
        }
        let hosted = deployment.jobs_by_instance();
        for (index, machine) in self.machines.iter().enumerate() {
            let seats = hosted.get(index).into_iter().flatten().flat_map(|&job| &self.footprints[job].shared);
            let shared = seats.map(|seat| seat.0).sorted().dedup().filter_map(of_resource);
            for (key, limit) in of_offer(machine.offer).chain(shared) {
                gates.entry(key).or_insert((limit, BTreeMap::new(), Vec::new())).2.push(index);
            }
        }
        let waits_for_others = self.waits_for_others(order);
        for (gate, ((name, limit), jobs, machines)) in gates.into_values().enumerate() {
            let (capacity, too_many) = (i64::from(limit), || Violation::TooMany { name: name.to_owned(), limit });
            for (&job, &units) in &jobs {
                self.steps[job]
                    .locks
                    .push(Some(Claim { gate, units }).filter(|_| units <= capacity).ok_or_else(too_many)?);
            }
            // A run's own order keeps it within a lock, and within the cap of one offer.
            let mut for_one_run = jobs.values().sum::<i64>() + machines.len() as i64;
            if machines.iter().map(|&machine| &self.machines[machine].offer.name).all_equal() {
                for_one_run = for_one_run.min(capacity);
            }
            if machines.iter().any(|&machine| waits_for_others[machine]) {
                (self.peak(&machines) <= capacity).then_some(()).ok_or_else(too_many)?;
                for_one_run = for_one_run.min(capacity);
                self.admit(Claim { gate, units: for_one_run }, &machines);
            } else {
                machines.iter().for_each(|&machine| self.machines[machine].gates.push(gate));
            }
            self.limits.push(Limit { name: name.to_owned(), capacity, for_one_run });
        }
        Ok(())
    }

    /// For each machine, whether it can stand idle until a job on another has ended.
    fn waits_for_others(&self, order: &Order) -> Vec<bool> {
        let mut waits = self.machines.iter().map(|machine| machine.scheduled.is_some()).collect_vec();
        let mut first_stage = vec![None; waits.len()];
        for &job in &order.sequence {
            let instance = self.steps[job].instance;
            if let Some(stage) = first_stage[instance] {
                let is_elsewhere = |&earlier: &usize| self.steps[earlier].instance != instance;
                waits[instance] |= stage != order.stage[job] || order.after[job].iter().any(is_elsewhere);
            }
            first_stage[instance].get_or_insert(order.stage[job]);
        }
        waits
    }

    /// The most of these machines that the timetable has at once.
    fn peak(&self, machines: &[usize]) -> i64 {
        let pulse = |instance: &Instance| {
            let (from, to) = (instance.start, instance.end.max(instance.start + Millis::TICK));
            Pulse { from, to, holding: Holding::counted(1) }
        };
        peak_of_one_run(&machines.iter().filter_map(|&at| self.deployment.instances.get(at)).map(pulse).collect_vec())
            .count
    }

    /// A VM that stays on has as many copies as runs are admitted at once, so its run keeps that unit to the end.
    fn admit(&mut self, claim: Claim, machines: &[usize]) {
        for &machine in machines {
            if self.deployment.instances.get(machine).is_some_and(|instance| !instance.contract.stays_on()) {
                self.machines[machine].admitted_under.push(self.admission.len());
            }
        }
        self.admission.push(Admission { claim, instances: machines.len() as i64 });
    }
}

impl<'a> Machine<'a> {
    fn on_request(offer: &'a Offer) -> Machine<'a> {
        let (gates, admitted_under) = Default::default();
        Machine {
            offer,
            runner: None,
            jobs: 1,
            scheduled: None,
            startup: offer.startup.0 as f64,
            gates,
            admitted_under,
        }
    }
}
