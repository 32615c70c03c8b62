//! What the jobs that are placed so far hold over time, and when a further one fits.

use crate::base::skyline::{Side, Skyline, Window};
use crate::base::units::{Millis, Size};
use crate::problem::{Activity, Claim, Limits, Project};

/// What one instance's jobs hold of it.
#[derive(Clone)]
pub(crate) struct Occupancy {
    load: Skyline,
    seats: Vec<Skyline>,
    /// The shared resources that it deploys, and what they need.
    pub(crate) shared: Vec<usize>,
    base: Size,
    /// The most that any one of its jobs needs. A job that takes no time adds no load, yet must fit.
    largest: Size,
}

impl Occupancy {
    pub(crate) fn empty(project: &Project) -> Occupancy {
        let seats = vec![Skyline::default(); project.seats.len()];
        Occupancy { load: Skyline::default(), seats, shared: Vec::new(), base: Size::ZERO, largest: Size::ZERO }
    }

    /// How often its load changes, which is what a look at it costs.
    pub(crate) fn steps(&self) -> u64 {
        self.load.len() as u64
    }

    /// The least size that holds its jobs as they are placed.
    pub(crate) fn peak(&self) -> Size {
        self.load.peak().join(self.largest) + self.base
    }

    /// The shared resources that it would have to deploy for a further job.
    pub(crate) fn lacking(&self, activity: &Activity) -> impl Iterator<Item = usize> {
        activity.footprint.shared.iter().map(|seat| seat.0).filter(|resource| !self.shared.contains(resource))
    }

    /// How much load there may be beside a further job, on an instance of that size. Absent if the job can never run
    /// here.
    pub(crate) fn room_beside(&self, project: &Project, activity: &Activity, size: Size) -> Option<Size> {
        let deployed: Size =
            self.lacking(activity).filter_map(|resource| project.workload.resources[resource].needs).sum();
        let room = size - self.base - deployed - activity.needs;
        (Size::ZERO.fits(room) && (deployed == Size::ZERO || (self.peak() + deployed).fits(size))).then_some(room)
    }

    /// Narrows `window` from `side` to the first start at which the job has its seats, and the load is within `room`.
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

    /// Takes (`sign` 1) or returns (`sign` -1) what a job holds while it runs.
    pub(crate) fn hold(&mut self, project: &Project, activity: &Activity, start: Millis, sign: i64) {
        if !project.runs_alone(activity) {
            self.load.add(start, start + activity.duration, activity.needs * sign);
        }
        for &(seat, count) in &activity.seats {
            self.seats[seat].add(start, start + activity.duration, Size::count(count * sign));
        }
    }

    /// Deploys what a job needs for as long as the instance exists.
    pub(crate) fn provide_for(&mut self, project: &Project, activity: &Activity) {
        self.largest = self.largest.join(activity.needs);
        for &(resource, _) in &activity.footprint.shared {
            if !self.shared.contains(&resource) {
                self.shared.push(resource);
                self.base += project.workload.resources[resource].needs.unwrap_or_default();
            }
        }
    }

    /// Undoes every [`Occupancy::provide_for`].
    pub(crate) fn provide_nothing(&mut self) {
        (self.largest, self.base) = (Size::ZERO, Size::ZERO);
        self.shared.clear();
    }
}

/// What the jobs on all instances hold of each lock.
#[derive(Clone)]
pub(crate) struct LockLoad(Vec<Skyline>);

impl LockLoad {
    pub(crate) fn empty(limits: &Limits) -> LockLoad {
        LockLoad(vec![Skyline::default(); if limits.iter().any(Option::is_some) { limits.len() } else { 0 }])
    }

    /// Takes (`sign` 1) or returns (`sign` -1) a claim of a job that starts `lead` after its request.
    pub(crate) fn hold(&mut self, activity: &Activity, claim: &Claim, start: Millis, lead: Millis, sign: i64) {
        let (from, to) = claim.span(lead, activity.duration);
        self.0[claim.lock].add(start + from, start + to, claim.amount * sign);
    }

    /// The first start in `window`, seen from `side`, at which the job's locks are free and `others` narrows no more.
    pub(crate) fn find(
        &self,
        activity: &Activity,
        limits: &Limits,
        lead: Millis,
        mut window: Window,
        side: Side,
        mut others: impl FnMut(Window) -> Option<Window>,
    ) -> Option<Millis> {
        loop {
            window = others(window)?;
            let before = window;
            for (claim, limit) in activity.limited_claims(limits) {
                let (from, to) = claim.span(lead, activity.duration);
                if from < to {
                    let held = &self.0[claim.lock];
                    window = held.narrow(window.shifted(from), to - from, limit - claim.amount, side)?.shifted(-from);
                }
            }
            if window == before {
                return (window.from <= window.until).then(|| window.end(side));
            }
        }
    }
}
