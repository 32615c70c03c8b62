//! Durations from measured runs: how they spread, and how jobs slow each other down.

mod contention;
mod crowding;
mod draws;
mod spread;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use contention::Contention;
use crowding::{Observation, observe};
pub(crate) use draws::{Draws, Leeway, Marginal};
use itertools::Itertools;
pub(crate) use spread::{correlation, quantile};

use crate::base::units::Millis;
use crate::history::History;

/// What all jobs' runs have in common.
#[derive(Debug, Clone, Default)]
pub(crate) struct Timings {
    pub(crate) runs: usize,
    /// Absent unless some job ran at two levels of crowding.
    pub(crate) contention: Option<Contention>,
    /// Of the ranks of two jobs' times in one run.
    pub(crate) correlation: f64,
    /// The standard deviation of the logarithm of what the model misses for a whole run.
    pub(crate) uncertainty: f64,
    /// The time of attempts that were made again, as a share.
    pub(crate) reruns: f64,
    /// The most jobs for each vCPU that any run had going.
    pub(crate) highest_crowding: f64,
    /// The vCPUs of the measured machines, ascending.
    pub(crate) machines: Vec<f64>,
}

/// One job's measured times.
#[derive(Debug, Clone, Default)]
pub(crate) struct JobTimes {
    /// By phase, in milliseconds.
    pub(crate) mean: [f64; 3],
    /// The mean pressure that each phase was measured under.
    pressure: [f64; 3],
    /// For each run, its phases over those predicted for it. The shortest run comes first.
    pub(crate) ratios: Vec<[f32; 3]>,
    /// The run that each of `ratios` is from.
    runs: Vec<usize>,
}

impl JobTimes {
    /// A job of which only the execution was measured, once in each run.
    pub(crate) fn of_execution(phases: [Millis; 3], executions: &[f64]) -> JobTimes {
        let mean = executions.iter().sum::<f64>() / executions.len().max(1) as f64;
        let ratio = |&time: &f64| [1.0, if mean > 0.0 { (time / mean) as f32 } else { 1.0 }, 1.0];
        let (runs, ratios) =
            executions.iter().map(ratio).enumerate().sorted_by(|a, b| a.1[1].total_cmp(&b.1[1])).unzip();
        JobTimes { mean: [phases[0].0 as f64, mean, phases[2].0 as f64], pressure: [f64::NAN; 3], ratios, runs }
    }

    pub(crate) fn in_run(&self, run: usize) -> Option<[f32; 3]> {
        Some(self.ratios[self.runs.iter().position(|&own| own == run)?])
    }

    pub(crate) fn last_run(&self) -> usize {
        self.runs.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn phases(&self) -> [Millis; 3] {
        self.mean.map(|time| Millis(time.round() as i64))
    }

    /// The mean time of a phase at that many jobs for each vCPU.
    pub(crate) fn at(&self, phase: usize, crowding: f64, contention: Option<&Contention>) -> f64 {
        contention.map_or(self.mean[phase], |contention| self.under(phase, contention.pressure(crowding), contention))
    }

    pub(crate) fn varies(&self) -> bool {
        self.ratios.iter().flatten().any(|&ratio| ratio != 1.0)
    }

    /// The time of some of its phases in each run, where the machine is as empty as was ever measured.
    pub(crate) fn uncrowded(&self, phases: Range<usize>, contention: Option<&Contention>) -> Marginal {
        let is_dealt_in_order = phases.len() == 3 && contention.is_none();
        let time = |ratios: &[f32; 3]| {
            phases.clone().map(|phase| self.at(phase, 0.0, contention) * f64::from(ratios[phase])).sum()
        };
        Marginal::new(self.ratios.iter().map(time), is_dealt_in_order)
    }

    fn under(&self, phase: usize, pressure: f64, contention: &Contention) -> f64 {
        let mean = self.mean[phase];
        if mean == 0.0 || self.pressure[phase].is_nan() {
            return mean;
        }
        // A straight line could run down to nothing.
        (mean + contention.slope(phase, mean) * (pressure - self.pressure[phase])).max(0.3 * mean)
    }

    fn new(observed: &[Observation], contention: Option<&Contention>) -> (JobTimes, Vec<f64>) {
        let mean = |of: &dyn Fn(&Observation) -> f64| observed.iter().map(of).sum::<f64>() / observed.len() as f64;
        let pressure = |one: &Observation, phase: usize| contention.map_or(f64::NAN, |known| known.during(one, phase));
        let mut times = JobTimes {
            mean: [0, 1, 2].map(|phase| mean(&|one| one.phases[phase])),
            pressure: [0, 1, 2].map(|phase| mean(&|one| pressure(one, phase))),
            ratios: Vec::new(),
            runs: Vec::new(),
        };
        let ratio = |one: &Observation, phase: usize| {
            let predicted =
                contention.map_or(times.mean[phase], |known| times.under(phase, pressure(one, phase), known));
            if predicted > 0.0 { one.phases[phase] / predicted } else { 1.0 }
        };
        let scale = [0, 1, 2].map(|phase| mean(&|one| ratio(one, phase)).max(1e-9));
        let ratios =
            observed.iter().map(|one| [0, 1, 2].map(|phase| (ratio(one, phase) / scale[phase]) as f32)).collect_vec();
        let totals = ratios.iter().map(|ratios| times.overall(ratios)).collect();
        let by_run = observed.iter().map(|one| one.run).zip(ratios);
        (times.runs, times.ratios) =
            by_run.sorted_by(|a, b| times.overall(&a.1).total_cmp(&times.overall(&b.1))).unzip();
        (times, totals)
    }

    /// One run's whole time over the mean.
    fn overall(&self, ratios: &[f32; 3]) -> f64 {
        let total: f64 = self.mean.iter().sum();
        if total > 0.0 {
            self.mean.iter().zip(ratios).map(|(mean, &ratio)| mean * f64::from(ratio)).sum::<f64>() / total
        } else {
            1.0
        }
    }
}

impl Timings {
    /// `cpu` is that of the machine, for runs that state none. With `known`, contention is taken as given.
    pub(crate) fn fit(
        history: &History,
        cpu: f64,
        known: Option<&Timings>,
    ) -> (Timings, BTreeMap<String, Arc<JobTimes>>) {
        let (attempts, observed) = (history.by_job(), observe(history, cpu));
        let of_job =
            |attempts: &Vec<(usize, usize)>| attempts.iter().map(|&(run, at)| observed[run][at].clone()).collect_vec();
        let jobs = attempts.iter().map(of_job).collect_vec();
        let contention = known.map_or_else(|| Contention::fit(&jobs), |known| known.contention.clone());
        let (times, totals): (Vec<JobTimes>, Vec<Vec<f64>>) =
            jobs.iter().map(|job| JobTimes::new(job, contention.as_ref())).unzip();
        let by_run = jobs
            .iter()
            .zip(&totals)
            .map(|(job, totals)| job.iter().map(|one| one.run).zip(totals.clone()).collect())
            .collect_vec();
        let machines = history.attempts().map(|attempt| attempt.cpu.unwrap_or(cpu));
        let timings = Timings {
            runs: history.runs.len(),
            correlation: correlation(&by_run),
            uncertainty: spread::between_plans(&jobs, &totals).hypot(spread::of_few_runs(&by_run)),
            reruns: history.reruns(),
            highest_crowding: observed.iter().flatten().map(|one| one.plan).fold(0.0, f64::max),
            machines: machines.sorted_by(f64::total_cmp).dedup().collect(),
            contention,
        };
        let names = attempts.iter().map(|attempts| history.attempt(attempts[0]).job.to_string());
        (timings, names.zip(times.into_iter().map(Arc::new)).collect())
    }
}
