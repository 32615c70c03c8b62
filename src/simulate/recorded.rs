//! A CI system's record as the turns of a deployment's jobs, which may have other instances and shards than it had.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::blueprint::Blueprint;
use super::turn::{Cue, Scene, Times, Turn};
use crate::base::units::Millis;
use crate::problem::{Record, RecordedJob, Runner};

pub(super) struct Recorded<'a> {
    record: &'a Record,
    times: Times,
    /// For each column: its job, and the factors on its phases. Absent for one of today's shards, in another split.
    jobs: Vec<Option<(usize, [f64; 3])>>,
    /// The deployment's shards, where they follow the recorded ones.
    pub(super) shards: Vec<usize>,
    /// The jobs that are skipped unless a row has them.
    pub(super) from_rows: Vec<usize>,
    /// For each column: the runners other than its instance that it has had, each with its machine.
    machines: Vec<Vec<(Runner, usize)>>,
    /// For each offer, its provider's number and usual wait; and for each job, the number of its provider.
    offers: Vec<(usize, f64)>,
    providers: Vec<usize>,
    /// Whether shards take their tests' times in the drawn runs, which are more than the recorded ones.
    pub(super) draws_shards: bool,
}

impl<'a> Recorded<'a> {
    pub(super) fn new(record: &'a Record, blueprint: &mut Blueprint<'a>, times: Times) -> Recorded<'a> {
        let (workload, is_today) = (blueprint.workload, times != Times::Predicted);
        let job_of: FxHashMap<&str, usize> = workload.jobs.iter().map(|job| &*job.name).zip(0..).collect();
        let jobs = record.columns.iter().map(|column| {
            let job = *job_of.get(&*column.name).filter(|_| is_today || !column.is_shard)?;
            let factor = |phase: usize| match column.mean[phase] {
                mean if mean > 0.0 && !is_today => blueprint.steps[job].phases[phase] / mean,
                _ => 1.0 / blueprint.speed(job),
            };
            Some((job, [0, 1, 2].map(factor)))
        });
        let jobs = jobs.collect_vec();
        let sharded = workload.sharded.as_ref().filter(|_| !is_today && record.columns.iter().any(|it| it.is_shard));
        let shards = sharded.map_or(0..0, |sharded| sharded.first..workload.jobs.len()).collect_vec();
        let mut machines = vec![Vec::new(); jobs.len()];
        for (column, runners) in is_today.then(|| record.runners()).into_iter().flatten().enumerate() {
            let own = jobs[column]
                .map(|job| blueprint.deployment.instances[blueprint.steps[job.0].instance].contract.offer());
            let others = runners.into_iter().filter(|runner| Some(runner.offer) != own);
            machines[column] = others.map(|runner| (runner, blueprint.add_runner(runner))).collect();
        }
        let number = |provider: &String| record.usual_waits.keys().position(|known| known == provider);
        let of_offer = workload.market.offers.iter().map(|offer| &offer.provider.name).map(|provider| {
            (number(provider).unwrap_or(usize::MAX), record.usual_waits.get(provider).map_or(0.0, |wait| wait.0 as f64))
        });
        let of_job = blueprint.steps.iter().map(|step| number(&blueprint.machines[step.instance].offer.provider.name));
        Recorded {
            from_rows: jobs.iter().flatten().map(|job| job.0).chain(shards.iter().copied()).collect(),
            draws_shards: sharded.is_some_and(|sharded| sharded.tests.runs() > record.runs),
            offers: of_offer.collect(),
            providers: of_job.map(|provider| provider.unwrap_or(usize::MAX)).collect(),
            record,
            times,
            jobs,
            shards,
            machines,
        }
    }

    pub(super) fn cast(&self, scene: Scene, turns: &mut [Turn]) -> Cue {
        let row = &self.record.rows[scene.rerun.unwrap_or(scene.position % self.record.runs)];
        match scene.rerun {
            Some(_) => turns.iter_mut().for_each(|turn| turn.is_skipped = true),
            None => self.from_rows.iter().for_each(|&job| turns[job].is_skipped = true),
        }
        let is_as_recorded = self.times == Times::AsRecorded;
        for recorded in row.jobs.iter().filter(|turn| !is_as_recorded || turn.ran.is_some()) {
            let Some((job, factors)) = self.jobs[recorded.column] else { continue };
            let turn = &mut turns[job];
            self.release(job, recorded, turn);
            let mut left = recorded.ran.filter(|_| is_as_recorded).unwrap_or(Millis::NEVER);
            let pace = if self.times == Times::Predicted { recorded.pace } else { 1.0 };
            for (phase, time) in recorded.phases.into_iter().enumerate() {
                turn.phases[phase] = time.min(left).0 as f64 * pace * factors[phase];
                left -= time.min(left);
            }
            let mut others = self.machines[recorded.column].iter();
            turn.machine = others.find(|other| other.0 == recorded.runner).map_or(turn.machine, |other| other.1);
        }
        if !self.shards.is_empty() {
            self.cast_shards(scene, &row.jobs, turns);
        }
        Cue {
            cancelled_after: row.cancelled_after.filter(|_| !is_as_recorded).map(|time| time.0 as f64),
            was_cancelled: row.was_cancelled && (is_as_recorded || !row.was_superseded),
            aftermath: row.aftermath,
            rerun: row.rerun.map(|(after, row)| (after.0 as f64, row)),
        }
    }

    /// A job waits as it did wherever it stays with its provider, since other repositories go on filling that queue.
    fn release(&self, job: usize, recorded: &RecordedJob, turn: &mut Turn) {
        let (provider, usual) = self.offers[recorded.runner.offer];
        (turn.is_skipped, turn.is_held) = (false, recorded.was_held());
        turn.delay = if self.times == Times::Predicted { recorded.own_delay } else { recorded.delay }.0 as f64;
        if self.times == Times::AsRecorded {
            turn.lead = recorded.wait.0 as f64;
        } else if self.times == Times::Today || provider == self.providers[job] {
            turn.lead = usual.min(recorded.pickup.0 as f64);
            turn.before_queue = recorded.pickup.0 as f64 - turn.lead;
        }
    }

    /// Each shard is as much slower or faster than usual as one of the recorded ones was. Shards beyond their number
    /// keep what the whole run shared, and take what was a shard's own from another run.
    fn cast_shards(&self, scene: Scene, recorded: &[RecordedJob], turns: &mut [Turn]) {
        let of_row = |row: &'_ [RecordedJob]| {
            let shards = row.iter().filter(|turn| self.record.columns[turn.column].is_shard);
            shards.map(|turn| (*turn, self.ratio(turn))).collect_vec()
        };
        let mean = |shards: &[(_, f64)]| shards.iter().map(|shard| shard.1).sum::<f64>() / shards.len() as f64;
        let own = of_row(recorded);
        let mut play = |job: usize, (recorded, ratio): &(RecordedJob, f64)| {
            if turns[job].is_skipped {
                self.release(job, recorded, &mut turns[job]);
                turns[job].phases = turns[job].phases.map(|time| if self.draws_shards { time } else { time * ratio });
            }
        };
        if scene.rerun.is_some() || own.is_empty() {
            return own.iter().for_each(|shard| play(self.shards[shard.0.column % self.shards.len()], shard));
        }
        for (lap, jobs) in self.shards.chunks(own.len()).enumerate() {
            let other = (lap > 0).then(|| of_row(&self.record.rows[(scene.position + lap) % self.record.runs].jobs));
            let other = other.filter(|other| other.len() == own.len() && mean(other) > 0.0);
            for (position, (&job, &(recorded, ratio))) in jobs.iter().zip(&own).enumerate() {
                play(
                    job,
                    &(recorded, other.as_ref().map_or(ratio, |other| mean(&own) * other[position].1 / mean(other))),
                );
            }
        }
    }

    /// A job's time over its mean.
    fn ratio(&self, turn: &RecordedJob) -> f64 {
        let mean: f64 = self.record.columns[turn.column].mean.iter().sum();
        if mean > 0.0 { turn.phases.into_iter().sum::<Millis>().0 as f64 * turn.pace / mean } else { 1.0 }
    }
}
