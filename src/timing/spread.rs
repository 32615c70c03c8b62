//! How times vary from run to run.

use itertools::Itertools;

use super::crowding::Observation;

/// Below this many runs, the longest one says too little about the next.
const ENOUGH_RUNS: usize = 10;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// The least of the ascending `values` that at least `share` of them do not exceed.
pub(crate) fn quantile<T: Copy>(values: &[T], share: f64) -> T {
    values[((share * values.len() as f64 - 1e-9).ceil() as usize).clamp(1, values.len()) - 1]
}

/// The mean correlation of two jobs' ranks in one run, from 0 to 1. Each job gives its runs and its times in them.
pub(crate) fn correlation(jobs: &[Vec<(usize, f64)>]) -> f64 {
    // For each run: the sum of its jobs' standard scores, that of their squares, and their number.
    let mut runs: std::collections::BTreeMap<usize, [f64; 3]> = Default::default();
    for job in jobs {
        let sorted = job.iter().map(|run| run.1).sorted_by(f64::total_cmp).collect_vec();
        let rank = |time: f64| {
            (sorted.partition_point(|&other| other < time) + sorted.partition_point(|&other| other <= time)) as f64
        };
        let ranks = job.iter().map(|run| rank(run.1)).collect_vec();
        let (middle, deviation) = (mean(&ranks), (squares(&ranks) / ranks.len() as f64).sqrt());
        for (&(run, _), rank) in job.iter().zip(&ranks).filter(|_| deviation > 0.0) {
            let (score, sums) = ((rank - middle) / deviation, runs.entry(run).or_default());
            *sums = [sums[0] + score, sums[1] + score * score, sums[2] + 1.0];
        }
    }
    let products: f64 = runs.values().map(|[sum, squares, _]| sum * sum - squares).sum();
    let pairs: f64 = runs.values().map(|[.., count]| count * (count - 1.0)).sum();
    (products / pairs.max(1.0)).clamp(0.0, 1.0)
}

/// What contention leaves unexplained of a job's time under different plans, beyond chance.
pub(super) fn between_plans(jobs: &[Vec<Observation>], ratios: &[Vec<f64>]) -> f64 {
    let (mut excess, mut weight) = (0.0, 0.0);
    for (job, ratios) in jobs.iter().zip(ratios) {
        let sorted = job.iter().map(|one| one.plan).zip(ratios).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        let plans =
            sorted.chunk_by(|a, b| a.0 == b.0).map(|plan| plan.iter().map(|run| *run.1).collect_vec()).collect_vec();
        let within = plans.iter().map(|plan| squares(plan)).sum::<f64>() / (job.len() - plans.len()).max(1) as f64;
        let chance = mean(&plans.iter().map(|plan| within / plan.len() as f64).collect_vec());
        let (time, freedom) = (job[0].phases.iter().sum::<f64>(), (plans.len() - 1) as f64);
        excess += time * (squares(&plans.iter().map(|plan| mean(plan)).collect_vec()) - freedom * chance);
        weight += time * freedom;
    }
    (excess / weight.max(1.0)).max(0.0).sqrt()
}

/// The standard error of the mean run, where there are few.
pub(super) fn of_few_runs(jobs: &[Vec<(usize, f64)>]) -> f64 {
    let runs = jobs.iter().flatten().copied().sorted_by_key(|run| run.0).collect_vec();
    let means =
        runs.chunk_by(|a, b| a.0 == b.0).map(|run| mean(&run.iter().map(|job| job.1).collect_vec())).collect_vec();
    let count = means.len() as f64;
    if (2..ENOUGH_RUNS).contains(&means.len()) { (squares(&means) / (count - 1.0) / count).sqrt() } else { 0.0 }
}
