//! Runs a deployment's order of jobs with other durations, and with jobs slowing each other down.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use crate::base::units::{Capacity, Millis};
use crate::catalog::Kind;
use crate::deployment::{Deployment, Order, Plan};
use crate::problem::{Footprint, Workload};

pub(super) struct Replay<'a> {
    workload: &'a Workload,
    deployment: &'a Deployment,
    order: &'a Order,
    pub(super) footprints: Vec<Footprint>,
    hosted: Vec<Vec<usize>>,
    followers: Vec<Vec<usize>>,
    stages: Vec<&'a [usize]>,
    /// For each job: the earliest that it may be requested, and the time from then to its start.
    waits: Vec<(f64, f64)>,
    speed: f64,
    is_crowded: bool,
    /// Whether jobs take their measured times. Otherwise they take exactly their stated ones.
    is_measured: bool,
}

/// One run, in milliseconds.
pub(super) struct Played {
    pub(super) requests: Vec<f64>,
    pub(super) phases: Vec<[f64; 3]>,
    pub(super) ends: Vec<f64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End(usize),
    /// A phase on this instance is due, unless its jobs have changed since that version.
    Due(usize, u32),
    Start(usize),
}

/// The jobs that share an instance now.
#[derive(Default, Clone)]
struct Crowd {
    since: f64,
    version: u32,
    /// Each job, its phase, the share of that which is left, and how long the whole phase takes in this crowd.
    running: Vec<(usize, usize, f64, f64)>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(workload: &'a Workload, deployment: &'a Deployment, order: &'a Order) -> Replay<'a> {
        let (is_vm, count) = (deployment.kind(workload) == Kind::Vm, workload.jobs.len());
        let (mut followers, mut waits) = (vec![Vec::new(); count], vec![(0.0, 0.0); count]);
        let mut is_open = vec![false; deployment.instances.len()];
        for &job in &order.sequence {
            order.after[job].iter().for_each(|&earlier| followers[earlier].push(job));
            let index = deployment.placements[job].instance;
            let instance = &deployment.instances[index];
            let lead = instance.contract.lead(workload);
            waits[job] = match std::mem::replace(&mut is_open[index], true) {
                _ if is_vm => ((instance.start + lead).0 as f64, 0.0),
                false => (0.0, lead.0 as f64),
                true => (0.0, 0.0),
            };
        }
        let stages = order.sequence.chunk_by(|&a, &b| order.stage[a] == order.stage[b]).collect_vec();
        for jobs in stages.iter().filter(|_| deployment.plan == Plan::Stages) {
            let ready = jobs.iter().map(|&job| waits[job].0).fold(0.0, f64::max);
            jobs.iter().for_each(|&job| waits[job].0 = ready);
        }
        Replay {
            footprints: deployment.footprints(workload),
            speed: deployment.instances[0].offer(workload).speed,
            hosted: deployment.jobs_by_instance(),
            is_measured: true,
            is_crowded: is_vm && workload.contention().is_some(),
            workload,
            deployment,
            order,
            followers,
            stages,
            waits,
        }
    }

    /// From an instance's request to its release. A VM is requested when it was planned to be, and a container or
    /// runner with its first job.
    pub(super) fn span(&self, index: usize, played: &Played) -> (f64, f64) {
        // A VM that gets no job is on for as long as the first.
        let jobs = if self.hosted[index].is_empty() { &self.hosted[0] } else { &self.hosted[index] };
        let start = match self.deployment.kind(self.workload) {
            Kind::Vm => self.deployment.instances[index].start.0 as f64,
            _ => jobs.iter().map(|&job| played.requests[job]).fold(f64::INFINITY, f64::min),
        };
        (
            start,
            jobs.iter().map(|&job| played.ends[job]).fold(start, f64::max) + self.workload.instance_teardown.0 as f64,
        )
    }

    /// How long a phase takes beside so many jobs in all.
    fn time(&self, job: usize, phase: usize, running: usize, ratio: f32) -> f64 {
        let (stated, planned) = (&self.workload.jobs[job], self.footprints[job].phases[phase].0 as f64);
        let Some(times) = stated.times.as_ref().filter(|_| self.is_measured) else { return planned };
        let cpu = self.deployment.instances[self.deployment.placements[job].instance].size.get(Capacity::Cpu);
        let crowding = if cpu > 0.0 { running as f64 / cpu } else { 0.0 };
        let for_services = planned - stated.phases[phase].scaled(1.0 / self.speed).0 as f64;
        times.at(phase, crowding, self.workload.contention()) * f64::from(ratio) / self.speed + for_services
    }

    /// `ratios` stretch each job's phases, and `delays` put off each instance's first job.
    pub(super) fn play(&self, ratios: &[[f32; 3]], delays: &[f64]) -> Played {
        let count = ratios.len();
        let mut played = Played { requests: vec![0.0; count], phases: vec![[0.0; 3]; count], ends: vec![0.0; count] };
        let mut missing = self.order.after.iter().map(Vec::len).collect_vec();
        let mut crowds = vec![Crowd::default(); if self.is_crowded { delays.len() } else { 0 }];
        // The bits of numbers from zero up are in the order of the numbers.
        let mut events: BinaryHeap<Reverse<(u64, Event)>> = BinaryHeap::new();
        let (mut stages, mut left_in_stage, mut now) = (self.stages.iter(), 0, 0.0);
        let mut released: Vec<usize> = Vec::new();
        loop {
            if left_in_stage == 0 {
                let Some(jobs) = stages.next() else { return played };
                left_in_stage = jobs.len();
                released.extend(jobs.iter().filter(|&&job| missing[job] == 0));
            }
            for job in released.drain(..) {
                let ((earliest, lead), delay) = (self.waits[job], delays[self.deployment.placements[job].instance]);
                played.requests[job] = f64::max(now, earliest);
                let start =
                    if lead > 0.0 { played.requests[job] + lead + delay } else { f64::max(now, earliest + delay) };
                events.push(Reverse((start.to_bits(), Event::Start(job))));
            }
            let Reverse((time, event)) = events.pop().expect("a job is running or about to");
            now = f64::from_bits(time);
            let (instance, joining) = match event {
                Event::End(job) => {
                    (played.ends[job], left_in_stage) = (now, left_in_stage - 1);
                    for &follower in &self.followers[job] {
                        missing[follower] -= 1;
                        released.extend((missing[follower] == 0).then_some(follower));
                    }
                    continue;
                }
                Event::Start(job) if !self.is_crowded => {
                    played.phases[job] = [0, 1, 2].map(|phase| self.time(job, phase, 1, ratios[job][phase]));
                    events.push(Reverse(((now + played.phases[job].iter().sum::<f64>()).to_bits(), Event::End(job))));
                    continue;
                }
                Event::Start(job) => (self.deployment.placements[job].instance, Some(job)),
                Event::Due(instance, version) if crowds[instance].version == version => (instance, None),
                Event::Due(..) => continue,
            };
            let crowd = &mut crowds[instance];
            let passed = now - std::mem::replace(&mut crowd.since, now);
            crowd.running.retain_mut(|(job, phase, left, whole)| {
                played.phases[*job][*phase] += passed;
                let remaining = *left * *whole - passed;
                (*phase, *left) = if remaining < 1e-3 { (*phase + 1, 1.0) } else { (*phase, remaining / *whole) };
                events.extend((*phase == 3).then_some(Reverse((time, Event::End(*job)))));
                *phase < 3
            });
            crowd.running.extend(joining.map(|job| (job, 0, 1.0, 0.0)));
            let (running, mut due) = (crowd.running.len(), f64::INFINITY);
            for (job, phase, left, whole) in &mut crowd.running {
                *whole = self.time(*job, *phase, running, ratios[*job][*phase]);
                due = due.min(now + *left * *whole);
            }
            crowd.version += 1;
            events.extend((running > 0).then_some(Reverse((due.to_bits(), Event::Due(instance, crowd.version)))));
        }
    }
}

pub(super) fn rounded(millis: f64) -> Millis {
    Millis(millis.round() as i64)
}

/// The same instances and order at the workload's stated times, with no job requested before its time in `not_before`.
pub(crate) fn retimed(workload: &Workload, planned: &Deployment, order: &Order, not_before: &[Millis]) -> Deployment {
    let mut replay = Replay { is_measured: false, is_crowded: false, ..Replay::new(workload, planned, order) };
    replay.waits.iter_mut().zip(not_before).for_each(|(wait, time)| wait.0 = wait.0.max(time.0 as f64));
    let played = replay.play(&vec![[1.0; 3]; not_before.len()], &vec![0.0; planned.instances.len()]);
    let mut deployment = Deployment { spread: None, ..planned.clone() };
    for (job, placement) in deployment.placements.iter_mut().enumerate() {
        placement.end = rounded(played.ends[job]);
        placement.start = placement.end - replay.footprints[job].duration();
    }
    for (index, instance) in deployment.instances.iter_mut().enumerate() {
        let (start, end) = replay.span(index, &played);
        (instance.start, instance.end) = (rounded(start), rounded(end));
    }
    deployment
}

/// How long one run takes in which each job's phases are stretched so.
pub(crate) fn replayed(workload: &Workload, deployment: &Deployment, order: &Order, ratios: &[[f32; 3]]) -> Millis {
    let played = Replay::new(workload, deployment, order).play(ratios, &vec![0.0; deployment.instances.len()]);
    rounded(played.ends.into_iter().fold(0.0, f64::max)) + workload.instance_teardown
}
