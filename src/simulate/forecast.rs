//! What a deployment comes to over many runs: its expected times, and how they spread.

use std::sync::Arc;

use itertools::Itertools;

use super::replay::{Played, Replay, retimed, rounded};
use crate::base::units::Millis;
use crate::deployment::{Deployment, Order, Spread};
use crate::problem::{Footprint, Workload};
use crate::timing::{Draws, quantile};

/// The same instances and order with their expected times, and the workload whose jobs take those times.
pub(crate) fn forecast(workload: &Workload, deployment: &Deployment, order: Order) -> (Arc<Workload>, Deployment) {
    let replay = Replay::new(workload, deployment, &order);
    let (jobs, instances) = (workload.jobs.len(), deployment.instances.len());
    let timings = workload.timings.clone().unwrap_or_default();
    let mut draws = Draws::new(jobs + instances + 1, timings.correlation);
    let teardown = workload.instance_teardown.0 as f64;
    let end_of = |played: &Played| played.ends.iter().copied().fold(0.0, f64::max) + teardown;
    let (mut requests, mut phases, mut ends) = (vec![0.0; jobs], vec![[0.0; 3]; jobs], vec![0.0; instances]);
    let (mut lengths, mut executions) = (vec![Vec::new(); instances], vec![Vec::new(); jobs]);
    let (mut durations, mut expected, share) = (Vec::new(), 0.0, 1.0 / draws.count as f64);
    let dealt = workload.jobs.iter().map(|job| Some(draws.deal(&job.times.as_ref()?.ratios))).collect_vec();
    for run in 0..draws.count {
        let ratios = dealt.iter().map(|job| job.as_ref().map_or([1.0; 3], |ratios| ratios[run])).collect_vec();
        let played = replay.play(&ratios, &vec![0.0; instances]);
        for job in 0..jobs {
            requests[job] += share * played.requests[job];
            phases[job] = [0, 1, 2].map(|phase| phases[job][phase] + share * played.phases[job][phase]);
            executions[job]
                .extend((!replay.footprints[job].supplied.is_empty()).then(|| rounded(played.phases[job][1])));
        }
        let mut delays = Vec::new();
        for (index, instance) in deployment.instances.iter().enumerate() {
            let (start, end) = replay.span(index, &played);
            ends[index] += share * end;
            lengths[index].push(rounded(end - start));
            let rate = workload.market.billing(instance.contract.meter()).interruptions() / Millis::HOUR.0 as f64;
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
    let workload = at_mean_times(workload, deployment.instances[0].offer(workload).speed, &replay.footprints, &phases);
    // The mean of timetables that keep an order keeps it too, so playing it again only mends the rounding.
    let mut deployment = retimed(&workload, deployment, &order, &requests.into_iter().map(rounded).collect_vec());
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

/// The same jobs at the mean times in `phases`, which are those on the deployment's instances.
fn at_mean_times(workload: &Workload, speed: f64, footprints: &[Footprint], phases: &[[f64; 3]]) -> Arc<Workload> {
    workload.with_phases(|index, job| {
        let for_services = |phase: usize| footprints[index].phases[phase] - job.phases[phase].scaled(1.0 / speed);
        let own = |phase: usize| rounded((phases[index][phase] - for_services(phase).0 as f64).max(0.0) * speed);
        if job.times.is_some() { [0, 1, 2].map(own) } else { job.phases }
    })
}
