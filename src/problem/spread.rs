//! Workloads of fixed durations that stand in for one whose times vary: to plan with, and to bound it from below.

use std::sync::Arc;

use itertools::Itertools;

use super::shards::Sharded;
use super::test_list::{Piece, Tests};
use super::workload::{Job, Workload};
use crate::base::units::Millis;
use crate::timing::{JobTimes, Marginal, quantile};

/// At most that many milliseconds, also once each phase has been scaled by a speed and rounded.
fn safely_below(millis: f64) -> Millis {
    // Measured ratios are kept to seven digits.
    Millis((millis * (1.0 - f64::from(f32::EPSILON))) as i64 - 2).max(Millis::ZERO)
}

impl Piece {
    /// Its time in each of `runs`. In a run that lacks it, it takes its mean.
    fn times(&self, runs: usize) -> impl Iterator<Item = f64> {
        (0..runs.max(1)).map(|run| self.mean + self.deviations.get(run).unwrap_or(&0.0))
    }

    fn at_quantile(&self, runs: usize, share: f64) -> f64 {
        quantile(&self.times(runs).sorted_by(f64::total_cmp).collect_vec(), share)
    }
}

impl Tests {
    /// Floors on the mean over any `share` of the runs: of all shards' executions together, and of the longest one.
    pub(crate) fn least_means(&self, share: f64) -> (Millis, Millis) {
        let runs = self.runs();
        let least = |piece: &Piece| Marginal::new(piece.times(runs), true).least_mean(share);
        let least = self.pieces.iter().map(least).collect_vec();
        let alone =
            self.pieces.iter().zip(&least).map(|(piece, time)| time / (piece.units.len() as f64).min(self.workers));
        // Each shard's time is rounded to a millisecond.
        let work = least.iter().sum::<f64>() / self.workers - self.most_shards() as f64;
        (safely_below(work), safely_below(alone.fold(0.0, f64::max)))
    }
}

impl Workload {
    /// Whether a deployment's played times can differ from those that it was planned with.
    pub(crate) fn has_spread(&self) -> bool {
        let Some(timings) = &self.timings else { return false };
        // Measured times are played unrounded, so on a faster or slower machine they differ by a fraction.
        let is_rescaled = self.market.speeds() != (1.0, 1.0);
        timings.contention.is_some()
            || timings.uncertainty > 0.0
            || self.jobs.iter().flat_map(|job| &job.times).any(|times| is_rescaled || times.varies())
            || self.sharded.as_ref().is_some_and(|sharded| sharded.tests.runs() > 1)
    }

    /// Whether its runs are more than the solver's timetable, so that every answer has to be played.
    pub(crate) fn is_played(&self) -> bool {
        self.timings.is_some() || self.kept.is_some()
    }

    /// Whether the solver's floors hold for it as it is played. They take every job to run in every run, to its end, and
    /// on the instances that the solver chose.
    pub(crate) fn has_floors(&self) -> bool {
        let is_prepared = self.instance_setup + self.instance_teardown > Millis::ZERO;
        self.kept.is_none() && self.record.as_ref().is_none_or(|record| record.is_plain && !is_prepared)
    }

    /// The most by which a job's or a piece's mean exceeds its time at the confidence, as it does with rare outliers.
    pub(crate) fn skew(&self) -> Millis {
        let of_job = |times: &Arc<JobTimes>| {
            let ratios = quantile(&times.ratios, self.confidence.0);
            times.mean.iter().zip(ratios).map(|(mean, ratio)| mean * f64::from(1.0 - ratio)).sum::<f64>()
        };
        let of_pieces = self.sharded.iter().flat_map(|sharded| {
            let runs = sharded.tests.runs();
            sharded.tests.pieces.iter().map(move |piece| piece.mean - piece.at_quantile(runs, self.confidence.0))
        });
        Millis(self.jobs.iter().flat_map(|job| &job.times).map(of_job).chain(of_pieces).fold(0.0, f64::max) as i64)
    }

    /// As `at_crowding`, with each job and each piece of the tests at its own quantile where that is below its mean.
    pub(crate) fn without_outliers(&self, crowding: f64) -> Arc<Workload> {
        let (means, share) = (self.at_crowding(crowding), self.confidence.0);
        self.at_quantile(crowding, share).changed(|workload| {
            for (job, at_mean) in workload.jobs.iter_mut().zip(&means.jobs) {
                job.phases =
                    std::cmp::min_by_key(at_mean.phases, job.phases, |phases| phases.iter().copied().sum::<Millis>());
            }
            if let Some(Sharded { tests, .. }) = workload.sharded.as_mut().map(Arc::make_mut) {
                let runs = tests.runs();
                for piece in tests.pieces.iter_mut().filter(|_| runs > 1) {
                    // Its times in the measured runs stay as they are.
                    let planned = piece.at_quantile(runs, share).min(piece.mean);
                    piece.deviations = piece.times(runs).map(|time| time - planned).collect();
                    piece.mean = planned;
                }
                tests.pieces.sort_by(|a, b| b.mean.total_cmp(&a.mean));
            }
            workload.split_as_today();
        })
    }

    /// Each job no longer than its mean over any `share` of the runs, and no time at all if it ever takes none.
    pub(crate) fn at_least_means(&self, share: f64) -> Arc<Workload> {
        self.with_phases(|_, job| {
            let Some(times) = &job.times else { return job.phases };
            let [whole, execution] = [0..3, 1..2].map(|phases| times.uncrowded(phases, self.contention()));
            let total = if whole.least() < 1.0 { Millis::ZERO } else { safely_below(whole.least_mean(share)) };
            // Only the execution holds a service's slots. Where in the job it lies does not matter, since a played order
            // hands slots on only when a job has ended.
            let execution = safely_below(execution.least_mean(share)).min(total);
            [total - execution, execution, Millis::ZERO]
        })
    }

    /// Its longest measured job, and a time that this reaches in any `share` of the runs. Absent if none is measured.
    pub(crate) fn longest_job_at(&self, share: f64) -> Option<(&Job, Millis)> {
        let time = |times: &JobTimes| times.uncrowded(0..3, self.contention()).least_quantile(share).round() as i64;
        self.jobs.iter().filter_map(|job| Some((job, Millis(time(job.times.as_ref()?))))).max_by_key(|job| job.1)
    }

    /// Its other jobs, and one shard that holds only the longest piece of the tests and bears that piece's name.
    pub(crate) fn with_longest_piece_only(&self) -> Arc<Workload> {
        self.with_split(&vec![vec![0]]).changed(|workload| {
            if let Some(sharded) = workload.sharded.take() {
                workload.jobs[sharded.first].name.clone_from(&sharded.tests.pieces[0].name);
            }
        })
    }
}
