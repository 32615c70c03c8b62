//! Today's plan: its stages in order, and each job, in the order of the file, started as soon as it can be.
//!
//! This is the one definition. `cost` prices it on one set-up, and `--plan current` searches its timetables on all.

use itertools::Itertools;

use super::contract::Contract;
use super::occupancy::{LockLoad, Occupancy};
use super::{Deployment, Instance, Placement, Plan};
use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::problem::{Activity, Limits, Project};

/// What today's plan runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hosts {
    /// That many VMs of that size. A job waits until one has room.
    Vms { count: usize, size: Size },
    /// An instance for each job, of which at most `quota` exist at once.
    OneEach { quota: Option<u32> },
}

/// Today's plan on some hosts.
pub(crate) struct Timetable {
    /// For each job. Hosts are numbered as they are first used.
    pub(crate) placements: Vec<Placement>,
    /// For each host that gets a job: the least size that holds its jobs.
    pub(crate) peaks: Vec<Size>,
    /// From a job's request to its start. A VM is started ahead of its jobs, and a container or runner only on request.
    wait: Millis,
}

impl Timetable {
    /// `lead` is the time that a host takes to get ready. Absent where some job can never start.
    pub(crate) fn today(project: &Project, limits: &Limits, lead: Millis, hosts: Hosts) -> Option<Timetable> {
        let wait = if project.kind == Kind::Vm { Millis::ZERO } else { lead };
        let (locks, rented) = (LockLoad::empty(limits), Skyline::default());
        let mut scheduler = Scheduler { project, limits, hosts, lead, wait, locks, rented, used: Vec::new() };
        let unplaced = Placement { instance: 0, start: Millis::ZERO, end: Millis::ZERO };
        let (mut placements, mut barrier) = (vec![unplaced; project.activities.len()], Millis::ZERO);
        for stage in project.workload.stages() {
            for &job in &stage {
                let request =
                    project.after(job).iter().map(|&earlier| placements[earlier].end).fold(barrier, Millis::max);
                placements[job] = scheduler.place(&project.activities[job], (request + wait).max(lead))?;
            }
            barrier = stage.iter().map(|&job| placements[job].end).fold(barrier, Millis::max);
        }
        Some(Timetable { placements, peaks: scheduler.used.iter().map(Occupancy::peak).collect(), wait })
    }

    /// When each job is requested.
    pub(crate) fn requests(&self) -> impl Iterator<Item = Millis> {
        self.placements.iter().map(|placement| placement.start - self.wait)
    }

    /// When the last job ends.
    pub(crate) fn end(&self) -> Millis {
        self.placements.iter().map(|placement| placement.end).max().unwrap_or_default()
    }

    /// Each host under `contract`, in the least size on sale that is `at_least` and holds its jobs. Absent where none
    /// does.
    pub(crate) fn deployment(&self, project: &Project, contract: Contract, at_least: Size) -> Option<Deployment> {
        let workload = project.workload;
        let offer = &workload.market.offers[contract.offer()];
        // For each host: its first start, its first job and its last end. Instances are listed in that order.
        let mut spans = vec![(Millis::NEVER, usize::MAX, Millis::ZERO); self.peaks.len()];
        for (job, placement) in self.placements.iter().enumerate() {
            let (start, first, end) = spans[placement.instance];
            spans[placement.instance] = (start.min(placement.start), first.min(job), end.max(placement.end));
        }
        let hosts = (0..spans.len()).sorted_by_key(|&host| spans[host]).collect_vec();
        let mut number = vec![0; hosts.len()];
        hosts.iter().enumerate().for_each(|(position, &host)| number[host] = position);
        let instance = |&host: &usize| {
            Some(Instance {
                contract,
                size: offer.size_for(self.peaks[host].join(at_least))?,
                start: spans[host].0 - contract.lead(workload),
                end: spans[host].2 + workload.instance_teardown,
            })
        };
        Some(Deployment {
            plan: Plan::Current,
            instances: hosts.iter().map(instance).collect::<Option<_>>()?,
            placements: self
                .placements
                .iter()
                .map(|&job| Placement { instance: number[job.instance], ..job })
                .collect(),
            services: Contract::of_services(project),
            commitments: Vec::new(),
            spread: None,
        })
    }
}

/// The serial schedule generation scheme: each job gets the earliest start that those before it leave.
struct Scheduler<'a> {
    project: &'a Project<'a>,
    limits: &'a Limits,
    hosts: Hosts,
    lead: Millis,
    wait: Millis,
    locks: LockLoad,
    /// How many instances exist over time, where they have a quota.
    rented: Skyline,
    used: Vec<Occupancy>,
}

impl Scheduler<'_> {
    fn place(&mut self, activity: &Activity, from: Millis) -> Option<Placement> {
        let window = Window { from, until: Millis::NEVER };
        let (start, host) = match self.hosts {
            Hosts::Vms { count, size } => self.soonest_vm(activity, window, count, size)?,
            Hosts::OneEach { quota } => (self.rent(activity, window, quota)?, self.used.len()),
        };
        if host == self.used.len() {
            self.used.push(Occupancy::empty(self.project));
        }
        self.used[host].hold(self.project, activity, start, 1);
        self.used[host].provide_for(self.project, activity);
        for (claim, _) in activity.limited_claims(self.limits) {
            self.locks.hold(activity, claim, start, self.wait, 1);
        }
        Some(Placement { instance: host, start, end: start + activity.duration })
    }

    /// The earliest start on any VM, and the first VM that allows it.
    fn soonest_vm(&self, activity: &Activity, window: Window, count: usize, size: Size) -> Option<(Millis, usize)> {
        let (project, unused) = (self.project, Occupancy::empty(self.project));
        let may_deploy = |resource: usize| {
            let copies = || self.used.iter().filter(|vm| vm.shared.contains(&resource)).count();
            project.workload.resources[resource].max_instances.is_none_or(|limit| copies() < limit as usize)
        };
        let start_on = |vm: &Occupancy| {
            let room = vm.room_beside(project, activity, size).filter(|_| vm.lacking(activity).all(may_deploy))?;
            let has_room = |window| vm.narrow(project, activity, room, window, Side::Earliest);
            self.locks.find(activity, self.limits, self.wait, window, Side::Earliest, has_room)
        };
        let vms = self.used.iter().chain([&unused]).take(count).enumerate();
        let starts = vms.filter_map(|(host, vm)| Some((start_on(vm)?, host)));
        starts.take_while_inclusive(|&(start, _)| start > window.from).min()
    }

    /// Rents an instance for this job alone, and returns the job's start.
    fn rent(&mut self, activity: &Activity, window: Window, quota: Option<u32>) -> Option<Millis> {
        let (lead, length) = (self.lead, self.lead + activity.duration + self.project.workload.instance_teardown);
        let is_within_quota = |window: Window| {
            let Some(quota) = quota else { return Some(window) };
            let others = Size::count(i64::from(quota) - 1);
            Some(self.rented.narrow(window.shifted(-lead), length, others, Side::Earliest)?.shifted(lead))
        };
        let start = self.locks.find(activity, self.limits, self.wait, window, Side::Earliest, is_within_quota)?;
        if quota.is_some() {
            self.rented.add(start - lead, start - lead + length, Size::count(1));
        }
        Some(start)
    }
}
