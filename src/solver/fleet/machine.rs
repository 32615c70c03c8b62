//! One instance of a fleet, and its load.

use super::Spot;
use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, Size};
use crate::problem::{Activity, Project};
use crate::solver::subproblem::{Shape, Used};

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) shape: Shape,
    pub(crate) jobs: Vec<usize>,
    pub(crate) load: Skyline,
    seats: Vec<Skyline>,
    /// The shared resources that it deploys, and what they need.
    pub(crate) shared: Vec<usize>,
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
    pub(crate) fn new(shape: Shape, seats: usize) -> Machine {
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
    pub(crate) fn lacking(&self, activity: &Activity) -> impl Iterator<Item = usize> {
        activity.footprint.shared.iter().map(|seat| seat.0).filter(|resource| !self.shared.contains(resource))
    }

    /// How much load there may be beside a further job. Absent if the job can never run here.
    pub(crate) fn room_beside(&self, project: &Project, activity: &Activity) -> Option<Size> {
        let deployed: Size =
            self.lacking(activity).filter_map(|resource| project.workload.resources[resource].needs).sum();
        let room = self.shape.size - self.base - deployed - activity.needs;
        (Size::ZERO.fits(room) && (deployed == Size::ZERO || (self.peak() + deployed).fits(self.shape.size)))
            .then_some(room)
    }

    pub(crate) fn narrow(
        &self,
        project: &Project,
        activity: &Activity,
        room: Size,
        mut window: Window,
        side: Side,
    ) -> Option<Window> {
        loop {
            if !project.runs_alone(activity) {
                window = self.load.narrow(window, activity.duration, room, side)?;
            }
            let before = window;
            for &(seat, count) in &activity.seats {
                window = self.seats[seat].narrow(
                    window,
                    activity.duration,
                    Size::count(project.seats[seat] - count),
                    side,
                )?;
            }
            if window == before {
                return Some(window);
            }
        }
    }

    pub(crate) fn hold(&mut self, project: &Project, activity: &Activity, start: Millis, sign: i64) {
        if !project.runs_alone(activity) {
            self.load.add(start, start + activity.duration, activity.needs * sign);
        }
        for &(seat, count) in &activity.seats {
            self.seats[seat].add(start, start + activity.duration, Size::count(count * sign));
        }
    }

    fn count_in(&mut self, project: &Project, activity: &Activity, start: Millis) {
        (self.first, self.last) = (self.first.min(start), self.last.max(start + activity.duration));
        self.largest = self.largest.join(activity.needs);
        for &(resource, _) in &activity.footprint.shared {
            if !self.shared.contains(&resource) {
                self.shared.push(resource);
                self.base += project.workload.resources[resource].needs.unwrap_or_default();
            }
        }
    }

    pub(crate) fn add(&mut self, project: &Project, job: usize, start: Millis) {
        let activity = &project.activities[job];
        self.jobs.push(job);
        self.hold(project, activity, start, 1);
        self.used = self.used.with(activity, 1);
        self.count_in(project, activity, start);
    }

    /// `spots` must no longer hold the lifted jobs.
    pub(crate) fn remove(&mut self, project: &Project, lifted: &[(usize, Spot)], spots: &[Option<Spot>]) {
        if lifted.len() == self.jobs.len() {
            *self = Machine::new(self.shape, self.seats.len());
            return;
        }
        for &(job, spot) in lifted {
            self.hold(project, &project.activities[job], spot.start, -1);
            self.used = self.used.with(&project.activities[job], -1);
        }
        self.jobs.retain(|&job| spots[job].is_some());
        self.recount(project, spots);
    }

    /// Brings what follows from its jobs and their starts up to date.
    pub(crate) fn recount(&mut self, project: &Project, spots: &[Option<Spot>]) {
        (self.first, self.last, self.largest, self.base) = (Millis::NEVER, -Millis::NEVER, Size::ZERO, Size::ZERO);
        self.shared.clear();
        for index in 0..self.jobs.len() {
            let job = self.jobs[index];
            if let Some(spot) = spots[job] {
                self.count_in(project, &project.activities[job], spot.start);
            }
        }
    }
}
