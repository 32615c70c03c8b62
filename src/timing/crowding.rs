//! How crowded each measured job's machine was, through time.

use itertools::Itertools;

use crate::base::units::Millis;
use crate::history::{Attempt, History};

/// One attempt at a job.
#[derive(Debug, Clone, Default)]
pub(super) struct Observation {
    pub(super) run: usize,
    /// In milliseconds.
    pub(super) phases: [f64; 3],
    /// For each phase: the levels of crowding that it saw, each with its share of the phase.
    pub(super) crowding: [Vec<(f64, f64)>; 3],
    /// The highest crowding on its machine in that run, which tells plans apart.
    pub(super) plan: f64,
}

/// For each run, one for each attempt. Crowding is running jobs over vCPUs.
pub(super) fn observe(history: &History, cpu: f64) -> Vec<Vec<Observation>> {
    history.runs.iter().enumerate().map(|(index, run)| observe_run(index, &run.attempts, cpu)).collect()
}

fn observe_run(run: usize, attempts: &[Attempt], cpu: f64) -> Vec<Observation> {
    // A CI job has a runner to itself.
    let shared = attempts.iter().filter(|attempt| attempt.wait.is_none());
    let started = shared.filter_map(|attempt| Some((&attempt.instance, (attempt.start?, attempt.length()))));
    let mut machines = rustc_hash::FxHashMap::default();
    for (instance, jobs) in started.into_group_map() {
        let edges = jobs.iter().flat_map(|&(start, length)| [(start, 1), (start + length, -1)]).sorted().collect_vec();
        let steps = edges.chunk_by(|a, b| a.0 == b.0).scan(0, |running, edges| {
            *running += edges.iter().map(|edge| edge.1).sum::<i64>();
            Some((edges[0].0, *running))
        });
        let steps = steps.collect_vec();
        machines.insert(instance, (steps.iter().map(|step| step.1).max().unwrap_or(1), steps));
    }
    let observation = |attempt: &Attempt| {
        let (cpu, held) = (attempt.cpu.unwrap_or(cpu).max(1e-3), attempt.held());
        let phases = held.map(|time| time.0 as f64);
        let Some((mut from, (peak, steps))) =
            attempt.start.filter(|_| attempt.wait.is_none()).zip(machines.get(&attempt.instance))
        else {
            return Observation {
                run,
                phases,
                crowding: std::array::from_fn(|_| vec![(1.0 / cpu, 1.0)]),
                plan: 1.0 / cpu,
            };
        };
        let crowding = held.map(|time| {
            let (begin, end) = (from, from + time.max(Millis::TICK));
            from += time;
            let first = steps.partition_point(|step| step.0 <= begin) - 1;
            let ends = steps[first + 1..].iter().map(|step| step.0).chain([Millis::NEVER]);
            let seen = steps[first..].iter().zip(ends).take_while(|(step, _)| step.0 < end);
            let share = |from: Millis, to: Millis| (to.min(end) - from.max(begin)).over(end - begin);
            seen.map(|(step, until)| (step.1.max(1) as f64 / cpu, share(step.0, until))).collect()
        });
        Observation { run, phases, crowding, plan: (*peak).max(1) as f64 / cpu }
    };
    attempts.iter().map(observation).collect()
}
