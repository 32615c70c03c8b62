//! What differs from run to run: which jobs run, how long each takes and waits, and when the run is cancelled.

use super::blueprint::{Blueprint, Step};
use super::recorded::Recorded;
use super::turn::{Cue, Scene, Times, Turn};
use crate::timing::Draws;

/// Draws ascend, so consecutive runs take them in strides. It shares no factor with any number of draws.
const STRIDE: usize = 617;

pub(super) struct Script<'a> {
    /// A run in which every job takes its mean time.
    mean: Vec<Turn>,
    pub(super) draws: Draws,
    /// The jobs whose times are drawn, each with the factors on its phases in every draw.
    drawn: Vec<(usize, Vec<[f32; 3]>)>,
    recorded: Option<Recorded<'a>>,
    /// For each job: its instance, and how often that is interrupted within its length. Empty for no interruptions.
    hazards: Vec<(usize, f64, f64)>,
}

impl<'a> Script<'a> {
    /// Every run takes the blueprint's own times.
    pub(super) fn steady(blueprint: &Blueprint) -> Script<'a> {
        let turn = |step: &Step| Turn {
            machine: step.instance,
            lead: blueprint.machines[step.instance].startup,
            phases: step.phases,
            ..Turn::default()
        };
        let streams = blueprint.steps.len() + blueprint.deployment.instances.len() + 1;
        let correlation = blueprint.workload.timings.as_ref().map_or(0.0, |timings| timings.correlation);
        let (drawn, hazards) = Default::default();
        let mean = blueprint.steps.iter().map(turn).collect();
        Script { mean, draws: Draws::new(streams, correlation), drawn, recorded: None, hazards }
    }

    /// Every run takes the blueprint's times multiplied by these factors.
    pub(super) fn stretched(blueprint: &Blueprint, ratios: &[[f32; 3]]) -> Script<'a> {
        let mut script = Script::steady(blueprint);
        script.mean.iter_mut().zip(ratios).for_each(|(turn, &ratios)| turn.stretch(ratios));
        script
    }

    /// Adds to the blueprint the runners that today's jobs have had.
    pub(super) fn new(blueprint: &mut Blueprint<'a>, times: Times) -> Script<'a> {
        let (workload, mut script) = (blueprint.workload, Script::steady(blueprint));
        script.recorded = workload.record.as_deref().map(|record| Recorded::new(record, blueprint, times));
        let mut is_drawn = vec![true; workload.jobs.len()];
        if let Some(recorded) = &script.recorded {
            recorded.from_rows.iter().for_each(|&job| is_drawn[job] = false);
            recorded.shards.iter().for_each(|&job| is_drawn[job] = recorded.draws_shards);
        }
        let measured = workload.jobs.iter().enumerate().filter_map(|(job, own)| Some((job, own.times.as_ref()?)));
        let drawn = measured.filter(|job| is_drawn[job.0]).map(|(job, times)| (job, script.draws.deal(&times.ratios)));
        script.drawn = drawn.collect();
        script
    }

    /// Whether two runs of one row can differ.
    pub(super) fn is_random(&self) -> bool {
        !self.drawn.is_empty()
    }

    /// Lets spot instances be interrupted. `hazards` has each instance's interruptions in a millisecond, and its length.
    pub(super) fn interrupt(&mut self, blueprint: &Blueprint, hazards: &[(f64, f64)]) {
        let of_job = |step: &Step| hazards.get(step.instance).map(|&(rate, length)| (step.instance, rate, length));
        self.hazards = blueprint.steps.iter().filter_map(of_job).collect();
    }

    pub(super) fn cast(&self, scene: Scene, turns: &mut Vec<Turn>) -> Cue {
        turns.clone_from(&self.mean);
        let cue = self.recorded.as_ref().map(|recorded| recorded.cast(scene, turns));
        let draw = scene.position * STRIDE % self.draws.count;
        self.drawn.iter().for_each(|(job, ratios)| turns[*job].stretch(ratios[draw]));
        for (job, &(instance, rate, length)) in self.hazards.iter().enumerate() {
            turns[job].lost = lost_time(rate, length, self.draws.own(self.mean.len() + instance, draw));
        }
        cue.unwrap_or_default()
    }

    /// What the model misses for a whole run, as a factor on its duration. `deviation` is that of its logarithm.
    pub(super) fn factor(&self, blueprint: &Blueprint, scene: Scene, deviation: f64) -> f64 {
        let stream = self.mean.len() + blueprint.deployment.instances.len();
        if deviation > 0.0 {
            self.draws.factor(stream, scene.position * STRIDE % self.draws.count, deviation)
        } else {
            1.0
        }
    }
}

impl Turn {
    fn stretch(&mut self, ratios: [f32; 3]) {
        self.phases.iter_mut().zip(ratios).for_each(|(time, ratio)| *time *= f64::from(ratio));
    }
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
