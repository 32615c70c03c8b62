//! What a job takes, once it is known where it runs.

use super::runners::measured_size;
use super::workload::Job;
use super::{Purchase, Resource, Workload};
use crate::base::units::{Capacity, Holding, Millis, Quantity, Size};
use crate::catalog::{Host, Kind, Offer};
use crate::demand::Pulse;

/// A job's phases by name. Teardown is the third.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Setup,
    Execution,
}

/// A job's times and needs on one kind of instance, with some of its resources supplied by services.
#[derive(Debug, Clone, Default)]
pub(crate) struct Footprint {
    /// Setup includes the wait for its services to start.
    pub(crate) phases: [Millis; 3],
    /// What it holds on its instance while it runs, shared resources aside.
    pub(crate) needs: Size,
    /// Its needs are unknown, so it takes a whole instance.
    pub(crate) is_whole: bool,
    /// Resources that it deploys for itself, and how many of each.
    pub(crate) own: Vec<(usize, u32)>,
    /// Resources that its instance deploys once, and the seats that it takes in each.
    pub(crate) shared: Vec<(usize, u32)>,
    /// Resources that a service supplies.
    pub(crate) supplied: Vec<Supplied>,
    /// The capacity that counts as used by it: its needs, and its seats' part of the shared resources.
    pub(crate) share: Quantity,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Supplied {
    pub(crate) resource: usize,
    /// An index into the deployment's services.
    pub(crate) service: usize,
    pub(crate) slots: u32,
    /// From the job's start until the slots are requested, and until they are released.
    pub(crate) from: Millis,
    pub(crate) to: Millis,
}

impl Supplied {
    /// The slots of a job with that start, from their request to their release.
    pub(crate) fn pulse(&self, start: Millis) -> Pulse {
        Pulse { from: start + self.from, to: start + self.to, holding: Holding::counted(self.slots.into()) }
    }
}

impl Footprint {
    pub(crate) fn duration(&self) -> Millis {
        self.phases.into_iter().sum()
    }

    /// What counts as used by the job on an instance of `size`.
    pub(crate) fn share_of(&self, size: Size) -> Quantity {
        if self.is_whole { Quantity::capacities(size) } else { self.share }
    }
}

impl Workload {
    /// A resource of the kind that a service supplies, which needs more than the service has.
    pub(crate) fn beyond_service(&self, service: &Offer) -> Option<&Resource> {
        self.resources.iter().filter(|resource| resource.service == service.service).find(|resource| {
            resource.needs_docker && !service.runs_docker
                || resource.needs.is_some_and(|needs| needs[Capacity::Gpu] > 0)
        })
    }

    pub(crate) fn footprints(&self, Host { kind, speed }: Host, services: &[Purchase]) -> Vec<Footprint> {
        // The measured machine had an OS too.
        let whole = |job: &Job| {
            let own = job.runner.map(|runner| measured_size(&self.market.offers[runner.offer], runner.size));
            (own.unwrap_or(self.measured_machine) - Size([0, self.market.os_memory[kind as usize], 0, 0]))
                .join(Size::ZERO)
        };
        let offer = |service: usize| &self.market.offers[services[service].offer];
        let supplier: Vec<Option<usize>> = (self.resources.iter())
            .map(|resource| (0..services.len()).find(|&service| offer(service).service == resource.service))
            .collect();
        let footprint = |job: &Job| {
            // A kept job runs as it does today: on a runner of its own, with nothing from a service.
            let (kind, speed) = if job.is_kept() { (Kind::Runner, 1.0) } else { (kind, speed) };
            let supplier = |resource: usize| supplier[resource].filter(|_| !job.is_kept());
            let used = job.uses.iter().map(|used| &self.resources[used.0]);
            let is_whole = job.needs.is_none() && used.clone().all(|resource| resource.needs.is_none())
                || used.clone().any(|resource| resource.has_unknown_needs);
            let needs = job.needs.unwrap_or_default();
            let mut footprint = Footprint {
                phases: job.phases.map(|time| time.scaled(1.0 / speed)),
                needs,
                is_whole,
                ..Footprint::default()
            };
            let startups = job.uses.iter().filter_map(|&(used, _)| Some(offer(supplier(used)?).startup));
            footprint.phases[0] += startups.max().unwrap_or_default();
            for &(resource, count) in &job.uses {
                let needs = self.resources[resource].needs.unwrap_or_default();
                match (supplier(resource), self.resources[resource].concurrency) {
                    (Some(service), _) => {
                        let [setup, execution, _] = footprint.phases;
                        let (from, to) = (setup - offer(service).startup, setup + execution);
                        footprint.supplied.push(Supplied { resource, service, slots: count, from, to });
                    }
                    (None, Some(seats)) if kind == Kind::Vm => {
                        footprint.shared.push((resource, count));
                        footprint.share += Quantity::capacities(needs) * (f64::from(count) / f64::from(seats));
                    }
                    (None, concurrency) => {
                        let copies = if concurrency.is_some() { 1 } else { count };
                        footprint.own.push((resource, copies));
                        footprint.needs += needs * copies.into();
                    }
                }
            }
            footprint.needs = footprint.needs.join(if is_whole { whole(job) } else { Size::ZERO });
            footprint.needs[Capacity::Cpu] = footprint.needs[Capacity::Cpu].max(self.cpu_claimed);
            if let Some(runner) = job.runner.filter(|runner| runner.is_kept) {
                footprint.needs = footprint.needs.meet(runner.size);
            }
            footprint.share += Quantity::capacities(footprint.needs);
            footprint
        };
        self.jobs.iter().map(footprint).collect()
    }

    /// What the shared resources that some of `footprints` use take on their instance.
    pub(crate) fn shared_needs<'a>(&self, footprints: impl Iterator<Item = &'a Footprint>) -> Size {
        let resources: std::collections::BTreeSet<usize> =
            footprints.flat_map(|f| &f.shared).map(|seat| seat.0).collect();
        resources.into_iter().filter_map(|resource| self.resources[resource].needs).sum()
    }
}
