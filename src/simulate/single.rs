//! Runs that are played on their own, without a queue.

use super::blueprint::Blueprint;
use super::engine::Engine;
use super::rounded;
use super::run::Run;
use super::script::Script;
use super::turn::Times;
use crate::base::units::Millis;
use crate::deployment::{Deployment, Order};
use crate::problem::Workload;

/// Plays the runs at these positions, each from time zero.
pub(super) fn play_apart(
    blueprint: &Blueprint,
    script: &Script,
    positions: impl IntoIterator<Item = usize>,
    report: impl FnMut(&Run),
) {
    let mut engine = Engine::new(blueprint, script, report);
    positions.into_iter().for_each(|position| engine.play([(0.0, position)]));
}

/// The same instances and order at the workload's stated times, with no job requested before its time in `not_before`.
pub(crate) fn retimed(workload: &Workload, planned: &Deployment, order: &Order, not_before: &[Millis]) -> Deployment {
    let mut blueprint = Blueprint::new(workload, planned, order, false);
    blueprint
        .steps
        .iter_mut()
        .zip(not_before)
        .for_each(|(step, time)| step.earliest = step.earliest.max(time.0 as f64));
    let mut deployment = Deployment { spread: None, ..planned.clone() };
    play_apart(&blueprint, &Script::steady(&blueprint), [0], |run| {
        for (job, placement) in deployment.placements.iter_mut().enumerate() {
            placement.end = rounded(run.jobs[job].end);
            placement.start = placement.end - blueprint.footprints[job].duration();
        }
        for (index, instance) in deployment.instances.iter_mut().enumerate() {
            let (start, end) = run.span(&blueprint, index).unwrap_or_default();
            (instance.start, instance.end) = (rounded(start), rounded(end));
        }
    });
    deployment
}

/// How long one run takes in which each job's phases are stretched so.
pub(crate) fn replayed(workload: &Workload, deployment: &Deployment, order: &Order, ratios: &[[f32; 3]]) -> Millis {
    let (blueprint, mut duration) = (Blueprint::new(workload, deployment, order, true), None);
    play_apart(&blueprint, &Script::stretched(&blueprint, ratios), [0], |run| duration = run.duration(&blueprint));
    rounded(duration.unwrap_or(0.0))
}

/// How long each run of the workload's record takes, other than those that are cancelled.
pub(crate) fn replayed_record(workload: &Workload, deployment: &Deployment, order: &Order) -> Vec<Millis> {
    let (mut blueprint, mut durations) = (Blueprint::new(workload, deployment, order, true), Vec::new());
    let script = Script::new(&mut blueprint, Times::Predicted);
    play_apart(&blueprint, &script, 0..workload.record.as_ref().map_or(0, |record| record.runs), |run| {
        durations.extend(run.duration(&blueprint).filter(|_| run.counts()).map(rounded));
    });
    durations
}
