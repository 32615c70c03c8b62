//! A deployment under construction: instances, and the jobs that are placed on them so far.

mod build;
mod hurry;
mod insert;
mod machine;
mod recreate;
mod settle;
mod shrink;
mod squeeze;

use std::sync::Arc;

pub(super) use build::build;
pub(super) use hurry::{hurry, shift_one, shift_within};
pub(super) use insert::{Opening, Policy};
pub(super) use machine::Machine;
pub(super) use recreate::improve;
use rustc_hash::FxHashMap;
pub(super) use shrink::shrink;
pub(super) use squeeze::Squeeze;

use super::locks::Locks;
use super::setting::{Setting, Shape};
use super::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::deployment::{Deployment, Instance, Placement};

/// Where and when a job runs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spot {
    pub(super) machine: usize,
    pub(super) start: Millis,
    /// How long before its start it is requested: above zero only for the first job on a container or runner.
    pub(super) lead: Millis,
}

#[derive(Clone)]
pub(super) struct Fleet<'s> {
    pub(super) setting: &'s Setting<'s>,
    /// Under a plan with stages: when each job is requested.
    pub(super) pins: Option<Arc<[Millis]>>,
    /// When the last job must have ended.
    due: Millis,
    /// Those without jobs are places to reuse.
    pub(super) machines: Vec<Machine>,
    vacant: Vec<usize>,
    pub(super) spots: Vec<Option<Spot>>,
    locks: Locks,
    /// How many instances exist over time, for offers with a limit.
    rented: FxHashMap<usize, Skyline>,
    /// For each resource, how many instances deploy it as a shared one.
    hosts: Vec<i64>,
    pub(super) score: f64,
    /// The steps taken since they were last collected.
    work: u64,
}

impl<'s> Fleet<'s> {
    pub(super) fn new(setting: &'s Setting<'s>, pins: Option<Arc<[Millis]>>) -> Fleet<'s> {
        Fleet {
            setting,
            pins,
            due: setting.due(),
            machines: Vec::new(),
            vacant: Vec::new(),
            spots: vec![None; setting.job_count()],
            locks: Locks::new(setting),
            rented: FxHashMap::default(),
            hosts: vec![0; setting.suite.problem.resources.len()],
            score: 0.0,
            work: setting.job_count() as u64 + 20,
        }
    }

    pub(super) fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    pub(super) fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.machines.len()).filter(|&machine| !self.machines[machine].jobs.is_empty())
    }

    pub(super) fn start(&self, job: usize) -> Millis {
        self.spots[job].map_or(Millis::ZERO, |spot| spot.start)
    }

    pub(super) fn end(&self, job: usize) -> Millis {
        self.start(job) + self.setting.suite.tasks[job].duration
    }

    /// The jobs by start.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.spots.len()).collect();
        order.sort_by_key(|&job| (self.start(job), self.setting.suite.tasks[job].rank));
        order
    }

    /// When the last job ends.
    pub(super) fn makespan(&self) -> Millis {
        self.live().map(|machine| self.machines[machine].last).max().unwrap_or_default()
    }

    pub(super) fn open(&mut self, shape: Shape) -> usize {
        let machine = Machine::new(shape, self.setting.suite.seats.len());
        while let Some(index) = self.vacant.pop() {
            if self.machines[index].jobs.is_empty() {
                self.machines[index] = machine;
                return index;
            }
        }
        self.machines.push(machine);
        self.machines.len() - 1
    }

    /// Places a job without checking that it fits.
    pub(super) fn put(&mut self, job: usize, spot: Spot) {
        self.change(spot.machine, |machine, suite| machine.add(suite, job, spot.start));
        self.locks.hold(self.setting, job, spot.start, spot.lead, 1);
        self.spots[job] = Some(spot);
    }

    /// Takes `jobs` off one machine.
    pub(super) fn lift(&mut self, index: usize, jobs: &[usize]) {
        let lifted: Vec<(usize, Spot)> = jobs.iter().filter_map(|&job| Some((job, self.spots[job].take()?))).collect();
        for &(job, spot) in &lifted {
            self.locks.hold(self.setting, job, spot.start, spot.lead, -1);
        }
        let spots = std::mem::take(&mut self.spots);
        self.change(index, |machine, suite| machine.remove(suite, &lifted, &spots));
        self.spots = spots;
        self.work += 10 * lifted.len() as u64;
    }

    /// Applies a change to one machine, and keeps the totals that depend on it.
    fn change(&mut self, index: usize, change: impl FnOnce(&mut Machine, &super::suite::Suite)) {
        self.account(index, -1);
        let machine = &mut self.machines[index];
        change(machine, &self.setting.suite);
        machine.score = if machine.jobs.is_empty() {
            0.0
        } else {
            self.setting.score(&machine.shape, machine.busy(), &machine.used)
        };
        if machine.jobs.is_empty() {
            self.vacant.push(index);
        }
        self.work += 8 + machine.load.len() as u64 / 4;
        self.account(index, 1);
    }

    fn account(&mut self, index: usize, sign: i64) {
        let machine = &self.machines[index];
        if machine.jobs.is_empty() {
            return;
        }
        self.score += machine.score * sign as f64;
        machine.shared.iter().for_each(|&resource| self.hosts[resource] += sign);
        let tariff = &self.setting.tariffs[machine.shape.tariff];
        if tariff.offer.max_instances.is_some() {
            let (from, to, count) = self.rental(&machine.shape, machine.first, machine.last);
            self.rented.entry(tariff.purchase.offer).or_default().add(from, to, Size::count(count * sign));
        }
    }

    /// When an instance exists whose jobs run from `first` to `last`, and in how many copies.
    fn rental(&self, shape: &Shape, first: Millis, last: Millis) -> (Millis, Millis, i64) {
        match self.setting.tariffs[shape.tariff].standing {
            0 => (first - shape.lead, last + self.setting.teardown(), 1),
            copies => (-Millis::NEVER, Millis::NEVER, copies as i64),
        }
    }

    /// Narrows the starts of the first job of a further instance, which is busy for `busy`, to its offer's limit.
    fn narrow_to_rental(&self, shape: &Shape, window: Window, busy: Millis) -> Option<Window> {
        let tariff = &self.setting.tariffs[shape.tariff];
        let Some(limit) = self.setting.instance_limit(tariff) else { return Some(window) };
        let (from, to, count) = self.rental(shape, Millis::ZERO, busy);
        let room = Size::count(limit - count);
        match self.rented.get(&tariff.purchase.offer) {
            None => Size::ZERO.fits(room).then_some(window),
            Some(rented) if tariff.standing > 0 => rented.peak().fits(room).then_some(window),
            Some(rented) => Some(rented.narrow(window.shifted(from), to - from, room, Side::Earliest)?.shifted(-from)),
        }
    }

    /// Whether a machine's offer stays within its limit while the machine's jobs run from `first` to `last`.
    fn may_stretch(&self, machine: &Machine, first: Millis, last: Millis) -> bool {
        let tariff = &self.setting.tariffs[machine.shape.tariff];
        let limit = self.setting.instance_limit(tariff).filter(|_| tariff.standing == 0);
        let Some((limit, rented)) = limit.zip(self.rented.get(&tariff.purchase.offer)) else { return true };
        let (old, new) =
            (self.rental(&machine.shape, machine.first, machine.last), self.rental(&machine.shape, first, last));
        [(new.0, old.0), (old.1, new.1)].into_iter().all(|(from, to)| {
            from >= to
                || rented
                    .narrow(Window { from, until: from }, to - from, Size::count(limit - 1), Side::Earliest)
                    .is_some()
        })
    }

    fn is_within_offer_limits(&self) -> bool {
        self.setting.tariffs.iter().all(|tariff| {
            let held = self.setting.instance_limit(tariff).zip(self.rented.get(&tariff.purchase.offer));
            held.is_none_or(|(limit, rented)| rented.peak().fits(Size::count(limit)))
        })
    }

    /// Every job must be placed.
    pub(super) fn deployment(&self) -> Deployment {
        let setting = self.setting;
        let mut machines: Vec<usize> = self.live().collect();
        machines.sort_by_key(|&index| (self.machines[index].first, self.machines[index].jobs.iter().min().copied()));
        let mut number = vec![0; self.machines.len()];
        machines.iter().enumerate().for_each(|(position, &index)| number[index] = position);
        let instance = |&index: &usize| {
            let machine = &self.machines[index];
            let tariff = &setting.tariffs[machine.shape.tariff];
            Instance {
                purchase: tariff.purchase,
                size: machine.shape.size,
                start: machine.first - tariff.lead,
                end: machine.last + setting.teardown(),
                standing: tariff.standing,
                is_cold: tariff.is_cold,
            }
        };
        let placement = |(job, spot): (usize, &Option<Spot>)| {
            spot.map(|spot| Placement { instance: number[spot.machine], start: spot.start, end: self.end(job) })
        };
        Deployment {
            plan: setting.plan,
            instances: machines.iter().map(instance).collect(),
            placements: self.spots.iter().enumerate().filter_map(placement).collect(),
            services: setting.suite.services.clone(),
            commitments: Vec::new(),
            spread: None,
        }
    }

    /// How long before its start the first job on a new instance of `shape` is requested.
    pub(super) fn opening_lead(&self, shape: &Shape) -> Millis {
        if self.setting.kind() == Kind::Vm { Millis::ZERO } else { shape.lead }
    }
}
