//! Adds played runs up: how long they took, and what they held.

use itertools::Itertools;

use super::blueprint::Blueprint;
use super::rounded;
use super::run::{Progress, Run};
use super::script::Script;
use crate::base::units::{Holding, Millis, Quantity};
use crate::deployment::{Rented, Tenant};

/// Each from its start to its end.
type Spans = Vec<(Millis, Millis)>;

pub(super) struct Tally<'a> {
    blueprint: &'a Blueprint<'a>,
    /// See [`crate::timing::Timings::uncertainty`].
    uncertainty: f64,
    /// Of the runs that count, with the model's uncertainty. And their sum without it.
    pub(super) durations: Vec<Millis>,
    pub(super) total_duration: f64,
    /// How long the others went on.
    pub(super) cancelled: Vec<Millis>,
    pub(super) waits: Vec<Millis>,
    /// For each job, over the first attempts that it ended: their number, and the sums of its requests and its phases.
    pub(super) jobs: Vec<(f64, f64, [f64; 3])>,
    /// For each machine: from each request to its release, and the capacity-hours that each phase used of it.
    pub(super) machines: Vec<(Spans, [Quantity; 3])>,
    /// For each job that holds slots, its executions.
    pub(super) executions: Vec<Spans>,
    /// For each job, the time of each phase on its own instance.
    worked: Vec<[f64; 3]>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(blueprint: &'a Blueprint<'a>, uncertainty: f64) -> Tally<'a> {
        let jobs = blueprint.steps.len();
        Tally {
            blueprint,
            uncertainty,
            durations: Vec::new(),
            total_duration: 0.0,
            cancelled: Vec::new(),
            waits: Vec::new(),
            jobs: vec![Default::default(); jobs],
            machines: vec![Default::default(); blueprint.machines.len()],
            executions: vec![Vec::new(); jobs],
            worked: vec![[0.0; 3]; jobs],
        }
    }

    pub(super) fn add(&mut self, run: &Run, script: &Script) {
        let blueprint = self.blueprint;
        match run.duration(blueprint) {
            Some(duration) if run.counts() => {
                self.total_duration += duration;
                self.durations.push(rounded(duration * script.factor(blueprint, run.scene, self.uncertainty)));
            }
            Some(duration) if run.scene.rerun.is_none() => self.cancelled.push(rounded(duration)),
            _ => {}
        }
        for (job, state) in run.jobs.iter().enumerate().filter(|(_, state)| state.has_run()) {
            self.waits.push(rounded(state.wait));
            let machine = run.instances[blueprint.steps[job].instance].machine;
            match blueprint.machines[machine].runner {
                Some(runner) => add_use(&mut self.machines[machine].1, Quantity::capacities(runner.size), state.phases),
                None => self.worked[job].iter_mut().zip(state.phases).for_each(|(sum, time)| *sum += time),
            }
            if state.progress == Progress::Ended && run.scene.rerun.is_none() {
                let (count, requests, phases) = &mut self.jobs[job];
                (*count, *requests) = (*count + 1.0, *requests + state.request - run.trigger);
                phases.iter_mut().zip(state.phases).for_each(|(sum, time)| *sum += time);
            }
            if !blueprint.footprints[job].supplied.is_empty() {
                let from = rounded(state.start + state.phases[0]);
                self.executions[job].push((from, from + rounded(state.phases[1])));
            }
        }
        for (instance, state) in run.instances.iter().enumerate() {
            let Some((from, to)) = run.span(blueprint, instance) else { continue };
            // What is cancelled before its billed time begins costs nothing.
            let unbilled = blueprint.machines[state.machine].offer.unbilled_startup().0 as f64;
            if !run.is_cancelled || to - blueprint.teardown() > from + unbilled {
                self.machines[state.machine].0.push((rounded(from), rounded(from) + rounded(to - from)));
            }
        }
    }

    /// What the runs held: the machines in their order, and then each job's slots.
    pub(super) fn into_rented(mut self) -> Vec<Rented> {
        let Blueprint { workload, deployment, footprints, steps, machines, .. } = self.blueprint;
        for (job, step) in steps.iter().enumerate() {
            let share = footprints[job].share_of(deployment.instances[step.instance].size);
            add_use(&mut self.machines[step.instance].1, share, self.worked[job]);
        }
        let mut rented = Vec::new();
        for (index, (mut spans, mut used)) in self.machines.into_iter().enumerate() {
            let (tenant, size) = match machines[index].runner {
                Some(runner) => (Tenant::Runner(runner), runner.size),
                None => (Tenant::Instance(index), deployment.instances[index].size),
            };
            let preparation = [self.blueprint.setup(), 0.0, self.blueprint.teardown()];
            add_use(&mut used, Quantity::capacities(size), preparation.map(|time| time * spans.len() as f64));
            spans.sort_unstable();
            rented.push(Rented { tenant, holding: Holding::instance(size), spans, used });
        }
        for (footprint, executions) in footprints.iter().zip(&self.executions) {
            for supplied in &footprint.supplied {
                let startup = workload.market.offers[deployment.services[supplied.service].offer()].startup;
                let spans = executions.iter().map(|&(from, to)| (from - startup, to)).sorted_unstable().collect();
                let holding = Holding::counted(supplied.slots.into());
                let busy: Millis = executions.iter().map(|&(from, to)| to - from).sum();
                let used = [Millis::ZERO, busy, Millis::ZERO].map(|time| holding.quantity() * time.hours());
                rented.push(Rented { tenant: Tenant::Slots { service: supplied.service }, holding, spans, used });
            }
        }
        rented
    }
}

fn add_use(used: &mut [Quantity; 3], quantity: Quantity, millis: [f64; 3]) {
    used.iter_mut().zip(millis).for_each(|(used, time)| *used += quantity * (time / Millis::HOUR.0 as f64));
}
