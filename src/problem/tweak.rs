//! Changes that a team could make to its suite, for pricing before anyone does the work.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::shards::Sharded;
use super::{Job, Phase, Problem, Workload};
use crate::base::units::Millis;

/// A change to the suite or to its deadline.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Tweak {
    /// The longest job of the longest chain, or the longest piece of the tests, runs in half the time.
    FasterJob {
        /// Its name.
        job: String,
        /// How much shorter it gets.
        by: Millis,
    },
    /// A resource is deployed once on each VM, and serves all its jobs.
    SharedResource {
        /// Its name.
        resource: String,
    },
    /// Setup takes half the time.
    ShorterSetup {
        /// The job whose setup it is. Absent for every job's.
        job: Option<String>,
    },
    /// The suite's own setup on each instance takes half the time.
    ShorterInstanceSetup,
    /// A run may take longer.
    LaterDeadline {
        /// The new deadline.
        deadline: Millis,
    },
}

impl Job {
    fn halve(&mut self, phase: Phase) {
        self.phases[phase as usize] = self.phases[phase as usize].scaled(0.5);
        self.times.iter_mut().for_each(|times| Arc::make_mut(times).mean[phase as usize] /= 2.0);
    }
}

impl Problem {
    /// The changes that are worth pricing, each with the workload that it leads to.
    pub(crate) fn tweaks(&self) -> Vec<(Tweak, Arc<Workload>)> {
        let workload = &self.workload;
        workload.faster_job().into_iter().chain(workload.shared_resources()).chain(workload.shorter_setups()).collect()
    }
}

impl Workload {
    /// The jobs that are not shards.
    fn own_jobs(&self) -> usize {
        self.sharded.as_ref().map_or(self.jobs.len(), |sharded| sharded.first)
    }

    fn faster_job(&self) -> Option<(Tweak, Arc<Workload>)> {
        // Shards can be made as short as their longest piece.
        let piece = self.sharded.as_ref().map_or(Millis::ZERO, |sharded| sharded.tests.longest());
        let execution = |job: usize| if job < self.own_jobs() { self.jobs[job].phases[1] } else { piece };
        let mut ends = vec![Millis::ZERO; self.jobs.len()];
        for &job in &self.order {
            let Job { after, phases, .. } = &self.jobs[job];
            let start = after.iter().map(|&earlier| ends[earlier]).max().unwrap_or_default();
            ends[job] = start + phases[0] + execution(job) + phases[2];
        }
        let before = |&job: &usize| self.jobs[job].after.iter().copied().max_by_key(|&earlier| ends[earlier]);
        let job = std::iter::successors(ends.iter().position_max(), before).max_by_key(|&job| execution(job))?;
        let by = Some(execution(job).scaled(0.5)).filter(|&by| by > Millis::ZERO)?;
        let Some(sharded) = self.sharded.as_ref().filter(|_| job >= self.own_jobs()) else {
            let faster = self.changed(|workload| workload.jobs[job].halve(Phase::Execution));
            return Some((Tweak::FasterJob { job: self.jobs[job].name.clone(), by }, faster));
        };
        let faster = self.resharded(|sharded| {
            let pieces = &mut sharded.tests.pieces;
            pieces[0].mean /= 2.0;
            pieces[0].deviations.iter_mut().for_each(|deviation| *deviation /= 2.0);
            pieces.sort_by(|a, b| b.mean.total_cmp(&a.mean));
        });
        Some((Tweak::FasterJob { job: sharded.tests.pieces[0].name.clone(), by }, faster))
    }

    /// The same workload after a change to its tests, split as they are today.
    fn resharded(&self, change: impl FnOnce(&mut Sharded)) -> Arc<Workload> {
        self.changed(|workload| {
            workload.sharded.as_mut().map(Arc::make_mut).map(change);
            workload.split_as_today();
        })
    }

    /// The two that take most room. One that a service could supply, like a browser, serves one job by its nature.
    fn shared_resources(&self) -> impl Iterator<Item = (Tweak, Arc<Workload>)> {
        let mut use_of = vec![(0, 0.0); self.resources.len()];
        for (job, &(resource, count)) in self.jobs.iter().flat_map(|job| job.uses.iter().map(move |used| (job, used))) {
            let [cpu, memory, ..] = self.resources[resource].needs.unwrap_or_default().natural();
            let hours = job.phases.into_iter().sum::<Millis>().hours() * f64::from(count);
            use_of[resource] = (use_of[resource].0 + 1, use_of[resource].1 + (cpu + memory / 4.0) * hours);
        }
        let could_share = |&index: &usize| {
            let (resource, (users, room)) = (&self.resources[index], use_of[index]);
            let is_own =
                resource.concurrency.is_none() && resource.service.is_none() && resource.max_instances.is_none();
            is_own && room > 0.0 && (users > 1 || self.sharded.is_some())
        };
        let largest =
            (0..use_of.len()).filter(could_share).k_largest_by(2, |&a, &b| use_of[a].1.total_cmp(&use_of[b].1));
        largest.map(|index| {
            let shared = self.changed(|workload| {
                workload.resources[index].concurrency = Some(u32::MAX);
                workload.seat_every_job();
            });
            (Tweak::SharedResource { resource: self.resources[index].name.clone() }, shared)
        })
    }

    fn shorter_setups(&self) -> impl Iterator<Item = (Tweak, Arc<Workload>)> {
        let with_setup = (0..self.jobs.len()).filter(|&job| self.jobs[job].phases[0] > Millis::ZERO).collect_vec();
        let longest =
            with_setup.iter().filter(|&&job| job < self.own_jobs()).max_by_key(|&&job| self.jobs[job].phases[0]);
        let one = longest.map(|&job| {
            let shorter = self.changed(|workload| workload.jobs[job].halve(Phase::Setup));
            (Tweak::ShorterSetup { job: Some(self.jobs[job].name.clone()) }, shorter)
        });
        let all = (with_setup.len() > usize::from(one.is_some())).then(|| {
            let shorter = self.changed(|workload| workload.jobs.iter_mut().for_each(|job| job.halve(Phase::Setup)));
            (Tweak::ShorterSetup { job: None }, shorter.resharded(|sharded| sharded.template.halve(Phase::Setup)))
        });
        let instance = (self.instance_setup > Millis::ZERO).then(|| {
            (
                Tweak::ShorterInstanceSetup,
                self.changed(|workload| workload.instance_setup = self.instance_setup.scaled(0.5)),
            )
        });
        [one, all, instance].into_iter().flatten()
    }
}
