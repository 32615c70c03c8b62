//! What a deployment comes to over many runs: its expected times, and how they spread.

use std::sync::Arc;

use itertools::Itertools;

use super::replay::{Played, Replay};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::deployment::{Deployment, Order, Spread};
use crate::problem::Workload;
use crate::timing::{Draws, quantile};

fn rounded(millis: f64) -> Millis {
    Millis(millis.round() as i64)
}

/// The same instances and order with their expected times, and the problem whose jobs take those times.
pub(crate) fn forecast(workload: &Workload, deployment: &Deployment, order: Order) -> (Arc<Workload>, Deployment) {
    let replay = Replay::new(workload, deployment, &order);
    let (jobs, instances, hosted) = (workload.jobs.len(), deployment.instances.len(), deployment.jobs_by_instance());
    let timings = workload.timings.clone().unwrap_or_default();
    let mut draws = Draws::new(jobs + instances + 1, timings.correlation);
    let (is_vm, teardown) = (deployment.kind(workload) == Kind::Vm, workload.instance_teardown.0 as f64);
    let end_of = |played: &Played| played.ends.iter().copied().fold(0.0, f64::max) + teardown;
    let (mut requests, mut phases, mut ends) = (vec![0.0; jobs], vec![[0.0; 3]; jobs], vec![0.0; instances]);
    let (mut lengths, mut executions) = (vec![Vec::new(); instances], vec![Vec::new(); jobs]);
    let (mut durations, mut expected, share) = (Vec::new(), 0.0, 1.0 / draws.count as f64);
    for run in 0..draws.count {
        let draw = |job: usize| {
            workload.jobs[job].times.as_ref().map_or([1.0; 3], |times| draws.pick(job, run, &times.ratios))
        };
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
                instance.offer(workload).billings[instance.purchase.billing].interruptions() / Millis::HOUR.0 as f64;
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
    let (workload, mut deployment) = with_times(workload, deployment, &replay, &requests, &phases);
    for (instance, end) in deployment.instances.iter_mut().zip(ends) {
        instance.end = instance.end.max(rounded(end));
    }
    let (expected, at_confidence) = (rounded(expected), quantile(&durations, workload.confidence.0));
    deployment.spread = Some(Arc::new(Spread { durations, expected, at_confidence, lengths, executions, order }));
    (workload, deployment)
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
    workload: &Workload,
    planned: &Deployment,
    replay: &Replay,
    requests: &[f64],
    phases: &[[f64; 3]],
) -> (Arc<Workload>, Deployment) {
    let (mut deployment, speed) = (planned.clone(), planned.instances[0].offer(workload).speed);
    let timed = workload.with_phases(|index, job| {
        let for_services =
            |phase: usize| replay.footprints[index].phases[phase] - job.phases[phase].scaled(1.0 / speed);
        let own = |phase: usize| rounded((phases[index][phase] - for_services(phase).0 as f64).max(0.0) * speed);
        if job.times.is_some() { [0, 1, 2].map(own) } else { job.phases }
    });
    let (footprints, order) = (deployment.footprints(&timed), replay.order);
    let (is_vm, mut barrier) = (deployment.kind(workload) == Kind::Vm, Millis::ZERO);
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
                (instance.start.min(request), instance.end.max(placement.end + workload.instance_teardown));
        }
        barrier = jobs.iter().map(|&job| deployment.placements[job].end).fold(barrier, Millis::max);
    }
    (timed, deployment)
}

/// How long one run takes in which each job's phases are stretched so.
pub(crate) fn replayed(workload: &Workload, deployment: &Deployment, order: &Order, ratios: &[[f32; 3]]) -> Millis {
    let played = Replay::new(workload, deployment, order).play(ratios, &vec![0.0; deployment.instances.len()]);
    rounded(played.ends.into_iter().fold(0.0, f64::max)) + workload.instance_teardown
}
