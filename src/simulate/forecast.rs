//! What a deployment comes to over a demand: its expected times, how they spread, and what it holds.
//!
//! Runs that cannot meet at a gate are alike wherever they start, so drawn runs are played apart and billed by formula.
//! Otherwise, and always for a CI system's record, the demand's own starts are played.

use std::sync::Arc;

use itertools::Itertools;

use super::blueprint::Blueprint;
use super::engine::Engine;
use super::rounded;
use super::script::Script;
use super::single::{play_apart, retimed};
use super::tally::Tally;
use super::turn::Times;
use crate::base::units::Millis;
use crate::demand::{Demand, Stretch};
use crate::deployment::{Deployment, Instance, Order, Played, Spread, Violation};
use crate::problem::Workload;
use crate::timing::quantile;

/// A short demand is repeated for at least this many runs, so that a queue reaches its usual length.
const FEWEST_RUNS: usize = 200;
/// It is repeated for no more jobs than this.
const MOST_JOBS_REPEATED: usize = 400_000;
/// Of a long demand, only the runs up to this many jobs are played.
const MOST_JOBS_PLAYED: usize = 20_000_000;
/// A formula follows this many of an instance's lengths.
const MOST_LENGTHS: usize = 1009;

/// The same instances and order with their expected times, and the workload whose jobs take those times.
pub(crate) struct Forecast {
    pub(crate) workload: Arc<Workload>,
    pub(crate) deployment: Deployment,
}

/// An error means that one run by itself needs more of something than there is.
pub(crate) fn forecast(
    workload: &Workload,
    deployment: &Deployment,
    order: Order,
    demand: &Demand,
    times: Times,
) -> Result<Forecast, Violation> {
    let mut blueprint = Blueprint::new(workload, deployment, &order, true);
    let mut script = Script::new(&mut blueprint, times);
    let uncertainty = workload.timings.as_ref().filter(|_| times == Times::Predicted).map_or(0.0, |it| it.uncertainty);
    let is_spot = deployment.instances.iter().any(|instance| instance.contract.is_spot());
    let draws = if script.is_random() || is_spot || uncertainty > 0.0 { script.draws.count } else { 1 };
    let apart =
        workload.record.is_none().then(|| Sample::new(&blueprint, &mut script, uncertainty, Runs::Apart(draws)));
    if times != Times::AsRecorded {
        blueprint.limit(&order)?;
    }
    let may_queue = |apart: &Sample| {
        let runs = demand.copies(apart.spread.durations.last().copied().unwrap_or_default()) as i64;
        blueprint.limits.iter().any(|limit| limit.for_one_run * runs > limit.capacity)
    };
    let together = apart.as_ref().is_none_or(may_queue).then(|| {
        Sample::new(&blueprint, &mut script, uncertainty, Runs::Together(demand, stretch(workload, demand, draws)))
    });
    // On a sample of the demand, that nobody queued proves nothing.
    let is_whole = demand.has_starts_of(&workload.demand);
    let (means, spread) = match (apart, together) {
        (Some(apart), Some(together)) if together.has_queued || !is_whole => (apart.means, together.spread),
        (Some(only), _) | (None, Some(only)) => (only.means, only.spread),
        (None, None) => unreachable!("a record is always played together"),
    };
    let timed = means.workload(&blueprint);
    // The mean of timetables that keep an order keeps it too, so playing it again only mends the rounding.
    let mut deployment = retimed(&timed, deployment, &order, &means.requests);
    deployment.instances.iter_mut().zip(means.ends).for_each(|(instance, end)| instance.end = instance.end.max(end));
    deployment.spread = Some(Arc::new(Spread { order, ..spread }));
    Ok(Forecast { workload: timed, deployment })
}

/// Whole cycles of the demand with at least `draws` runs, in which each recorded run comes equally often if it can.
fn stretch<'d>(workload: &Workload, demand: &'d Demand, draws: usize) -> Stretch<'d> {
    let (unit, most) = (demand.timeline(Millis::HOUR), (MOST_JOBS_REPEATED / workload.jobs.len()).max(2));
    let (unit, fewest) = match &workload.record {
        None => (unit, draws.max(FEWEST_RUNS)),
        Some(record) if demand.is_recorded || record.runs > most => {
            (unit, draws.max(record.runs.min(unit.run_count())))
        }
        Some(record) => {
            let even = unit.repeated(record.runs / num_integer::gcd(record.runs, unit.run_count()));
            (if even.run_count() <= most { even } else { unit }, draws.max(record.runs).max(FEWEST_RUNS))
        }
    };
    unit.repeated(fewest.min(most).div_ceil(unit.run_count()))
}

#[derive(Clone, Copy)]
enum Runs<'d> {
    /// So many, each by itself.
    Apart(usize),
    Together(&'d Demand, Stretch<'d>),
}

/// The timetable of a mean run.
struct Means {
    /// Absent for a job that never ended.
    phases: Vec<Option<[f64; 3]>>,
    /// Empty where runs were played together, since their requests then include queues.
    requests: Vec<Millis>,
    ends: Vec<Millis>,
}

/// What some runs came to.
struct Sample {
    means: Means,
    /// Without its order.
    spread: Spread,
    has_queued: bool,
}

impl Runs<'_> {
    /// Also tells whether any queued, and what runs that were played together have to say for themselves.
    fn play<'a>(
        self,
        blueprint: &'a Blueprint<'a>,
        script: &Script,
        uncertainty: f64,
    ) -> (Tally<'a>, bool, Option<Played>) {
        let mut tally = Tally::new(blueprint, uncertainty);
        let (demand, stretch) = match self {
            Runs::Together(demand, stretch) => (demand, stretch),
            Runs::Apart(count) => {
                play_apart(blueprint, script, 0..count, |run| tally.add(run, script));
                return (tally, false, None);
            }
        };
        let runs = stretch.run_count().min((MOST_JOBS_PLAYED / blueprint.steps.len()).max(FEWEST_RUNS));
        let length = stretch.starts().nth(runs).unwrap_or(stretch.length()).max(Millis::TICK);
        let mut engine = Engine::new(blueprint, script, |run| tally.add(run, script));
        engine.play(stretch.starts().map(|start| start.0 as f64).zip(stretch.positions()).take(runs));
        let overloaded = engine.overloaded_gate(length.0 as f64).map(|gate| &blueprint.limits[gate]);
        let overloaded = overloaded.map(|limit| (limit.name.clone(), limit.capacity as u32));
        let (has_queued, rented) = (engine.has_queued, Vec::new());
        (tally, has_queued, Some(Played { demand: demand.clone(), length, runs, has_queued, overloaded, rented }))
    }
}

impl Sample {
    fn new(blueprint: &Blueprint, script: &mut Script, uncertainty: f64, runs: Runs) -> Sample {
        let Blueprint { workload, deployment, .. } = *blueprint;
        script.interrupt(blueprint, &[]);
        let (mut tally, has_queued, played) = runs.play(blueprint, script, uncertainty);
        let lengths = |spans: &[(Millis, Millis)]| {
            let lengths = spans.iter().map(|&(from, to)| to - from);
            lengths.step_by(spans.len().div_ceil(MOST_LENGTHS).max(1)).sorted_unstable().collect_vec()
        };
        let own = &tally.machines[..deployment.instances.len()];
        let with_reruns =
            1.0 + workload.timings.as_ref().filter(|_| workload.record.is_none()).map_or(0.0, |it| it.reruns);
        let count = played.as_ref().map_or(tally.durations.len(), |played| played.runs) as f64;
        let mean = |times: &mut dyn ExactSizeIterator<Item = Millis>| {
            let count = times.len().max(1) as f64;
            times.map(|time| time.0 as f64).sum::<f64>() / count
        };
        let apart = own.iter().filter(|_| played.is_none());
        let means = Means {
            phases: tally
                .jobs
                .iter()
                .map(|&(count, _, sums)| (count > 0.0).then(|| sums.map(|sum| sum / count)))
                .collect(),
            requests: tally.jobs.iter().filter(|_| played.is_none()).map(|job| rounded(job.1 / job.0)).collect(),
            ends: apart.map(|(spans, _)| rounded(mean(&mut spans.iter().map(|span| span.1)))).collect(),
        };
        let mut spread = Spread {
            lengths: own.iter().map(|(spans, _)| lengths(spans)).collect(),
            frequencies: own.iter().map(|(spans, _)| spans.len() as f64 / count).collect(),
            executions: tally.executions.iter().map(|spans| lengths(spans)).collect(),
            with_reruns,
            ..Spread::default()
        };
        // Interruptions are billed by formula, so they are played only for what they do to durations.
        let hazard = |(instance, lengths): (&Instance, &Vec<Millis>)| {
            let rate = workload.market.billing(instance.contract.meter()).interruptions() / Millis::HOUR.0 as f64;
            (rate, mean(&mut lengths.iter().copied()))
        };
        let hazards = deployment.instances.iter().zip(&spread.lengths).map(hazard).collect_vec();
        if hazards.iter().any(|hazard| hazard.0 > 0.0) {
            script.interrupt(blueprint, &hazards);
            spread.take_times(&mut runs.play(blueprint, script, uncertainty).0, workload.confidence.0);
        } else {
            spread.take_times(&mut tally, workload.confidence.0);
        }
        spread.played = played.map(|played| Played { rented: tally.into_rented(), ..played });
        Sample { means, spread, has_queued }
    }
}

impl Spread {
    fn take_times(&mut self, tally: &mut Tally, confidence: f64) {
        self.durations = std::mem::take(&mut tally.durations);
        // Where every run is cancelled, they are all that there is to go by.
        if self.durations.is_empty() {
            self.durations = std::mem::take(&mut tally.cancelled);
            self.durations.resize(self.durations.len().max(1), Millis::ZERO);
            tally.total_duration = self.durations.iter().copied().sum::<Millis>().0 as f64;
        }
        self.durations.sort_unstable();
        tally.waits.resize(tally.waits.len().max(1), Millis::ZERO);
        tally.waits.sort_unstable();
        self.expected = rounded(tally.total_duration / self.durations.len() as f64);
        (self.at_confidence, self.wait_at_confidence) =
            (quantile(&self.durations, confidence), quantile(&tally.waits, confidence));
    }
}

impl Means {
    /// The same jobs at these times, which are those on the deployment's instances. Jobs of a record keep theirs unless
    /// they slow each other down: its means include the jobs that failed early.
    fn workload(&self, blueprint: &Blueprint) -> Arc<Workload> {
        let is_kept = blueprint.workload.record.is_some() && !blueprint.is_crowded;
        blueprint.workload.with_phases(|index, job| {
            let Some(phases) = self.phases[index].filter(|_| job.times.is_some() && !is_kept) else {
                return job.phases;
            };
            let own = |phase: usize| (phases[phase] - blueprint.steps[index].for_services[phase]).max(0.0);
            [0, 1, 2].map(|phase| rounded(own(phase) * blueprint.speed(index)))
        })
    }
}
