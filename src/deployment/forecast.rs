//! What a deployment comes to over many runs: its expected times, and how they spread.

use std::sync::Arc;

use itertools::Itertools;

use super::replay::{Played, Replay};
use super::{Deployment, Order};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::problem::Problem;
use crate::timing::{Draws, quantile};

/// How a deployment's times vary around the expected ones that it holds.
#[derive(Debug)]
pub(crate) struct Spread {
    /// Of whole runs, ascending, with interruptions and the model's own uncertainty.
    pub(crate) durations: Vec<Millis>,
    pub(crate) expected: Millis,
    pub(crate) at_confidence: Millis,
    /// For each instance, ascending: from its request to its release.
    pub(crate) lengths: Vec<Vec<Millis>>,
    /// For each job that holds slots, ascending.
    pub(crate) executions: Vec<Vec<Millis>>,
    /// The order that was replayed.
    pub(crate) order: Order,
}

impl Spread {
    pub(crate) fn share_over(&self, deadline: Millis) -> f64 {
        1.0 - self.durations.partition_point(|&duration| duration <= deadline) as f64 / self.durations.len() as f64
    }
}

fn rounded(millis: f64) -> Millis {
    Millis(millis.round() as i64)
}

/// The same instances and order with their expected times, and the problem whose jobs take those times.
pub(crate) fn forecast(problem: &Problem, deployment: &Deployment, order: Order) -> (Problem, Deployment) {
    let replay = Replay::new(problem, deployment, &order);
    let (jobs, instances, hosted) = (problem.jobs.len(), deployment.instances.len(), deployment.jobs_by_instance());
    let timings = problem.timings.clone().unwrap_or_default();
    let mut draws = Draws::new(jobs + instances + 1, timings.correlation);
    let (is_vm, teardown) = (deployment.kind(problem) == Kind::Vm, problem.instance_teardown.0 as f64);
    let end_of = |played: &Played| played.ends.iter().copied().fold(0.0, f64::max) + teardown;
    let (mut requests, mut phases, mut ends) = (vec![0.0; jobs], vec![[0.0; 3]; jobs], vec![0.0; instances]);
    let (mut lengths, mut executions) = (vec![Vec::new(); instances], vec![Vec::new(); jobs]);
    let (mut durations, mut expected, share) = (Vec::new(), 0.0, 1.0 / draws.count as f64);
    for run in 0..draws.count {
        let draw =
            |job: usize| problem.jobs[job].times.as_ref().map_or([1.0; 3], |times| draws.pick(job, run, &times.ratios));
        let ratios = (0..jobs).map(draw).collect_vec();
        let played = replay.play(&ratios, &vec![0.0; instances]);
        for job in 0..jobs {
            requests[job] += share * played.requests[job];
            phases[job] = [0, 1, 2].map(|phase| phases[job][phase] + share * played.phases[job][phase]);
            executions[job]
                .extend((!replay.footprints[job].supplied.is_empty()).then(|| rounded(played.phases[job][1])));
        }
        let mut delays = Vec::new();
        for (index, instance) in deployment.instances.iter().enumerate() {
            // A VM that gets no job is on for as long as the first.
            let hosted = if hosted[index].is_empty() { &hosted[0] } else { &hosted[index] };
            let first = hosted.iter().map(|&job| played.requests[job]).fold(f64::INFINITY, f64::min);
            let start = if is_vm { instance.start.0 as f64 } else { first };
            let end = hosted.iter().map(|&job| played.ends[job]).fold(start, f64::max) + teardown;
            ends[index] += share * end;
            lengths[index].push(rounded(end - start));
            let rate =
                instance.offer(problem).billings[instance.purchase.billing].interruptions() / Millis::HOUR.0 as f64;
            delays.push(lost_time(rate, end - start, draws.own(jobs + index, run)));
        }
        let duration = if delays.iter().any(|&delay| delay > 0.0) {
            end_of(&replay.play(&ratios, &delays))
        } else {
            end_of(&played)
        };
        expected += share * duration;
        durations.push(rounded(duration * draws.factor(jobs + instances, run, timings.uncertainty)));
    }
    lengths.iter_mut().chain(&mut executions).chain([&mut durations]).for_each(|times| times.sort_unstable());
    let (problem, mut deployment) = with_times(problem, deployment, &replay, &requests, &phases);
    for (instance, end) in deployment.instances.iter_mut().zip(ends) {
        instance.end = instance.end.max(rounded(end));
    }
    let (expected, at_confidence) = (rounded(expected), quantile(&durations, problem.confidence.0));
    deployment.spread = Some(Arc::new(Spread { durations, expected, at_confidence, lengths, executions, order }));
    (problem, deployment)
}

/// The time that an instance loses to interruptions, if it begins again after each. `luck` lies between 0 and 1.
fn lost_time(rate: f64, length: f64, mut luck: f64) -> f64 {
    const MOST_ATTEMPTS: usize = 100;
    let (chance, mut lost) = (-(-rate * length).exp_m1(), 0.0);
    for _ in 0..MOST_ATTEMPTS {
        if luck >= chance {
            break;
        }
        lost += -(-luck).ln_1p() / rate;
        luck /= chance;
    }
    lost
}

/// The mean of timetables that keep an order keeps it too. Only rounding needs mending.
fn with_times(
    problem: &Problem,
    planned: &Deployment,
    replay: &Replay,
    requests: &[f64],
    phases: &[[f64; 3]],
) -> (Problem, Deployment) {
    let (mut timed, mut deployment, speed) =
        (problem.clone(), planned.clone(), planned.instances[0].offer(problem).speed);
    for (index, job) in timed.jobs.iter_mut().enumerate().filter(|(_, job)| job.times.is_some()) {
        let for_services =
            |phase: usize| replay.footprints[index].phases[phase] - job.phases[phase].scaled(1.0 / speed);
        job.phases =
            [0, 1, 2].map(|phase| rounded((phases[index][phase] - for_services(phase).0 as f64).max(0.0) * speed));
    }
    let (footprints, order) = (deployment.footprints(&timed), replay.order);
    let (is_vm, mut barrier) = (deployment.kind(problem) == Kind::Vm, Millis::ZERO);
    for instance in &mut deployment.instances {
        instance.start = if is_vm { instance.start } else { Millis::NEVER };
        instance.end = Millis::ZERO;
    }
    for jobs in order.sequence.chunk_by(|&a, &b| order.stage[a] == order.stage[b]) {
        for &job in jobs {
            let earlier = order.after[job].iter().map(|&earlier| deployment.placements[earlier].end);
            let request = earlier.fold(barrier.max(rounded(requests[job])), Millis::max);
            let placement = &mut deployment.placements[job];
            placement.start = request + rounded(replay.waits[job].1);
            placement.end = placement.start + footprints[job].duration();
            let instance = &mut deployment.instances[placement.instance];
            (instance.start, instance.end) =
                (instance.start.min(request), instance.end.max(placement.end + problem.instance_teardown));
        }
        barrier = jobs.iter().map(|&job| deployment.placements[job].end).fold(barrier, Millis::max);
    }
    (timed, deployment)
}

/// How long one run takes in which each job's phases are stretched so.
pub(crate) fn replayed(problem: &Problem, deployment: &Deployment, order: &Order, ratios: &[[f32; 3]]) -> Millis {
    let played = Replay::new(problem, deployment, order).play(ratios, &vec![0.0; deployment.instances.len()]);
    rounded(played.ends.into_iter().fold(0.0, f64::max)) + problem.instance_teardown
}
