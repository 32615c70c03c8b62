//! One run while it is played, and as it is reported when it is over. Times are in milliseconds, on the demand's clock.

use super::blueprint::Blueprint;
use super::crowd::Crowd;
use super::turn::{Cue, Scene, Turn};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Progress {
    #[default]
    Waiting,
    /// It has all that it needs, and starts or has started.
    Going,
    Ended,
    Skipped,
    /// By its run's cancelling, after it had started.
    CutShort,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct JobState {
    pub(super) progress: Progress,
    /// How many of the jobs that it follows have not ended.
    pub(super) missing: u32,
    /// How many of its locks it has.
    pub(super) locks: u32,
    pub(super) release: f64,
    /// When it had all that it queued for.
    pub(super) request: f64,
    /// For its runner. An instance's own setup is no part of it.
    pub(super) wait: f64,
    pub(super) start: f64,
    pub(super) end: f64,
    pub(super) phases: [f64; 3],
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct InstanceState {
    /// How many of its jobs have not ended.
    pub(super) left: u32,
    /// How many of its machine's gates it has passed.
    pub(super) gates: u32,
    pub(super) machine: usize,
    /// From its request, as if its startup took the catalog's time. Absent while no job has had it.
    pub(super) from: Option<f64>,
    /// When the last job ended that ran on it, and when the last one ended or was skipped.
    pub(super) worked_until: f64,
    pub(super) needed_until: f64,
}

pub(super) struct Run {
    pub(super) scene: Scene,
    pub(super) cue: Cue,
    pub(super) trigger: f64,
    /// When it had all its admissions. Absent before that.
    pub(super) admitted: Option<f64>,
    /// For each admission that it has: the units that it still holds, and its instances that are not released.
    pub(super) admissions: Vec<(i64, i64)>,
    pub(super) stage: usize,
    pub(super) left_in_stage: usize,
    pub(super) is_over: bool,
    pub(super) is_cancelled: bool,
    /// The events and the places in queues that name it. Its memory serves another run only when there are none.
    pub(super) mentions: u32,
    pub(super) turns: Vec<Turn>,
    pub(super) jobs: Vec<JobState>,
    pub(super) instances: Vec<InstanceState>,
    pub(super) crowds: Vec<Crowd>,
}

impl JobState {
    pub(super) fn has_run(&self) -> bool {
        matches!(self.progress, Progress::Ended | Progress::CutShort)
    }
}

impl Run {
    pub(super) fn new(blueprint: &Blueprint) -> Run {
        let crowds = if blueprint.is_crowded { blueprint.deployment.instances.len() } else { 0 };
        Run {
            scene: Scene { position: 0, rerun: None },
            cue: Cue::default(),
            trigger: 0.0,
            admitted: None,
            admissions: Vec::new(),
            stage: 0,
            left_in_stage: 0,
            is_over: false,
            is_cancelled: false,
            mentions: 0,
            turns: Vec::new(),
            jobs: Vec::new(),
            instances: Vec::new(),
            crowds: (0..crowds).map(|_| Crowd::default()).collect(),
        }
    }

    /// Forgets the run that it was. Its cue and its turns are the script's to set.
    pub(super) fn reset(&mut self, blueprint: &Blueprint, scene: Scene, trigger: f64) {
        (self.scene, self.trigger, self.admitted) = (scene, trigger, None);
        (self.stage, self.left_in_stage, self.is_over, self.is_cancelled) = (0, 0, false, false);
        self.admissions.clear();
        self.crowds.iter_mut().for_each(Crowd::clear);
        self.jobs.clear();
        self.jobs
            .extend(blueprint.steps.iter().map(|step| JobState { missing: step.predecessors, ..JobState::default() }));
        self.instances.clear();
        let own = blueprint.machines[..blueprint.deployment.instances.len()].iter().enumerate();
        self.instances.extend(own.map(|(machine, own)| InstanceState {
            left: own.jobs,
            machine,
            ..InstanceState::default()
        }));
    }

    /// From its trigger to its last instance's release. Absent where no job ran.
    pub(super) fn duration(&self, blueprint: &Blueprint) -> Option<f64> {
        let end = self.jobs.iter().filter(|job| job.has_run()).map(|job| job.end).reduce(f64::max)?;
        Some(end + blueprint.teardown() - self.trigger)
    }

    /// Whether its duration is one that the deadline is about.
    pub(super) fn counts(&self) -> bool {
        self.scene.rerun.is_none() && !self.is_cancelled && !self.cue.was_cancelled
    }

    /// From an instance's request to its release. Absent where it was never requested.
    pub(super) fn span(&self, blueprint: &Blueprint, instance: usize) -> Option<(f64, f64)> {
        let machine = &blueprint.machines[instance];
        // A VM that gets no job is on for as long as the first.
        let state = &self.instances[if machine.jobs == 0 { 0 } else { instance }];
        let (from, until) = match machine.scheduled {
            None => (state.from?, state.needed_until),
            // A rerun names its jobs, so no VM waits to learn that one is skipped.
            Some(start) if self.scene.rerun.is_some() => {
                (self.admitted? + start, state.from.map(|_| state.worked_until)?)
            }
            Some(start) => (self.admitted? + start, state.needed_until),
        };
        (until > from || state.from.is_some() && !self.is_cancelled)
            .then_some((from, until.max(from) + blueprint.teardown()))
    }
}
