//! One instance of a fleet, and its load.

use super::Spot;
use crate::base::units::{Millis, Size};
use crate::search::setting::{Shape, Used};
use crate::search::skyline::{Side, Skyline, Window};
use crate::search::suite::{Suite, Task};

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) shape: Shape,
    pub(crate) jobs: Vec<usize>,
    pub(super) load: Skyline,
    seats: Vec<Skyline>,
    /// The shared resources that it deploys, and what they need.
    pub(super) shared: Vec<usize>,
    base: Size,
    /// The most that any one of its jobs needs. A job that takes no time adds no load, yet must fit.
    largest: Size,
    pub(crate) used: Used,
    /// The first job's start and the last job's end.
    pub(crate) first: Millis,
    pub(crate) last: Millis,
    pub(crate) score: f64,
}

impl Machine {
    pub(super) fn new(shape: Shape, seats: usize) -> Machine {
        Machine {
            shape,
            jobs: Vec::new(),
            load: Skyline::default(),
            seats: vec![Skyline::default(); seats],
            shared: Vec::new(),
            base: Size::ZERO,
            largest: Size::ZERO,
            used: Used::default(),
            first: Millis::NEVER,
            last: -Millis::NEVER,
            score: 0.0,
        }
    }

    pub(crate) fn busy(&self) -> Millis {
        self.last - self.first
    }

    /// The least size that holds its jobs as they are placed.
    pub(crate) fn peak(&self) -> Size {
        self.load.peak().join(self.largest) + self.base
    }

    /// The shared resources that it would have to deploy for a further job.
    pub(super) fn lacking(&self, task: &Task) -> impl Iterator<Item = usize> {
        task.footprint.shared.iter().map(|seat| seat.0).filter(|resource| !self.shared.contains(resource))
    }

    /// How much load there may be beside a further job. Absent if the job can never run here.
    pub(super) fn room_beside(&self, suite: &Suite, task: &Task) -> Option<Size> {
        let deployed: Size = self.lacking(task).filter_map(|resource| suite.problem.resources[resource].needs).sum();
        let room = self.shape.size - self.base - deployed - task.needs;
        (Size::ZERO.fits(room) && (deployed == Size::ZERO || (self.peak() + deployed).fits(self.shape.size)))
            .then_some(room)
    }

    pub(super) fn narrow(
        &self,
        suite: &Suite,
        task: &Task,
        room: Size,
        mut window: Window,
        side: Side,
    ) -> Option<Window> {
        loop {
            if !suite.runs_alone(task) {
                window = self.load.narrow(window, task.duration, room, side)?;
            }
            let before = window;
            for &(seat, count) in &task.seats {
                window =
                    self.seats[seat].narrow(window, task.duration, Size::count(suite.seats[seat] - count), side)?;
            }
            if window == before {
                return Some(window);
            }
        }
    }

    pub(super) fn hold(&mut self, suite: &Suite, task: &Task, start: Millis, sign: i64) {
        if !suite.runs_alone(task) {
            self.load.add(start, start + task.duration, task.needs * sign);
        }
        for &(seat, count) in &task.seats {
            self.seats[seat].add(start, start + task.duration, Size::count(count * sign));
        }
    }

    fn count_in(&mut self, suite: &Suite, task: &Task, start: Millis) {
        (self.first, self.last) = (self.first.min(start), self.last.max(start + task.duration));
        self.largest = self.largest.join(task.needs);
        for &(resource, _) in &task.footprint.shared {
            if !self.shared.contains(&resource) {
                self.shared.push(resource);
                self.base += suite.problem.resources[resource].needs.unwrap_or_default();
            }
        }
    }

    pub(super) fn add(&mut self, suite: &Suite, job: usize, start: Millis) {
        let task = &suite.tasks[job];
        self.jobs.push(job);
        self.hold(suite, task, start, 1);
        self.used = self.used.with(task, 1);
        self.count_in(suite, task, start);
    }

    /// `spots` must no longer hold the lifted jobs.
    pub(super) fn remove(&mut self, suite: &Suite, lifted: &[(usize, Spot)], spots: &[Option<Spot>]) {
        if lifted.len() == self.jobs.len() {
            *self = Machine::new(self.shape, self.seats.len());
            return;
        }
        for &(job, spot) in lifted {
            self.hold(suite, &suite.tasks[job], spot.start, -1);
            self.used = self.used.with(&suite.tasks[job], -1);
        }
        self.jobs.retain(|&job| spots[job].is_some());
        self.recount(suite, spots);
    }

    /// Brings what follows from its jobs and their starts up to date.
    pub(super) fn recount(&mut self, suite: &Suite, spots: &[Option<Spot>]) {
        (self.first, self.last, self.largest, self.base) = (Millis::NEVER, -Millis::NEVER, Size::ZERO, Size::ZERO);
        self.shared.clear();
        for index in 0..self.jobs.len() {
            let job = self.jobs[index];
            if let Some(spot) = spots[job] {
                self.count_in(suite, &suite.tasks[job], spot.start);
            }
        }
    }
}
