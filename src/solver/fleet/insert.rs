//! Finding a place for one job.

use fastrand::Rng;

use super::{Assignment, Fleet};
use crate::base::skyline::{Side, Window};
use crate::base::units::{Millis, NOISE, Quantity, Size};
use crate::catalog::Kind;
use crate::solver::options::Objective;
use crate::solver::params::LIST_SCHEDULING;
use crate::solver::subproblem::{Shape, Used};

/// How a job chooses between the machines that exist and a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    /// The machine on which it adds least. A new one only where none has room.
    Fill,
    /// As `Fill`, but a new machine also where that is cheaper.
    Compare,
    /// Wherever it starts soonest.
    Rush,
}

/// How a new machine is chosen.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Opening {
    Never,
    /// The cheapest for this job alone.
    Alone,
    /// The best value for that many capacity-hours, in that share of the longest time, with prices blurred by `noise`.
    For {
        area: Quantity,
        time_share: f64,
        noise: f64,
    },
    /// The one with the most room among those that start soonest.
    Largest,
}

/// A place for a job.
#[derive(Debug, Clone, Copy)]
enum Position {
    On { machine: usize, start: Millis },
    New { shape: Shape, start: Millis },
}

impl Fleet<'_> {
    /// When the job may be requested, if it is to end by `due` after starting at once.
    pub(crate) fn requests(&self, job: usize, due: Millis) -> Window {
        let project = &self.subproblem.project;
        let from = project.after(job).iter().map(|&earlier| self.end(earlier)).max().unwrap_or_default();
        let window = Window { from, until: due - project.activities[job].duration };
        self.pins.as_ref().map_or(window, |pins| window.within(pins[job], pins[job]))
    }

    /// When the job must end so as not to delay its placed followers. `unplaced` gives the request time of the others.
    pub(crate) fn due_for(&self, job: usize, unplaced: impl Fn(usize) -> Millis) -> Millis {
        let request = |&follower: &usize| {
            self.assignments[follower]
                .map_or_else(|| unplaced(follower), |assignment| assignment.start - assignment.lead)
        };
        self.subproblem.project.activities[job].followers.iter().map(request).fold(self.due, Millis::min)
    }

    /// Places a job that is requested within `requests` and ends by `due`, and returns its machine.
    pub(crate) fn insert(
        &mut self,
        job: usize,
        (requests, due): (Window, Millis),
        hosts: &[usize],
        (policy, opening): (Policy, Opening),
        rng: &mut Rng,
    ) -> Option<usize> {
        let mut best: Option<(f64, Position)> = None;
        for &machine in hosts.iter().filter(|_| self.subproblem.kind() != Kind::Container) {
            let Some((added, start)) = self.place_on(machine, job, requests, policy) else { continue };
            let rank = if policy == Policy::Rush { start.0 as f64 } else { added };
            if best.is_none_or(|(least, _)| rank < least) {
                best = Some((rank, Position::On { machine, start }));
            }
            if if policy == Policy::Rush {
                start <= requests.from
            } else {
                self.subproblem.objective == Objective::Overall && added <= 0.0
            } {
                return Some(self.take(job, Position::On { machine, start }));
            }
        }
        let is_better = |rank: f64| best.is_none_or(|(least, _)| rank < least);
        let opened = match policy {
            Policy::Fill if best.is_some() => None,
            Policy::Compare
                if self.new_place(job, requests, due, Opening::Alone, rng).is_none_or(|alone| !is_better(alone.0)) =>
            {
                None
            }
            Policy::Rush => {
                self.new_place(job, requests, due, opening, rng).filter(|(_, _, start)| is_better(start.0 as f64))
            }
            _ => self.new_place(job, requests, due, opening, rng),
        };
        let place = opened.map(|(_, shape, start)| Position::New { shape, start }).or(best.map(|best| best.1))?;
        Some(self.take(job, place))
    }

    fn take(&mut self, job: usize, place: Position) -> usize {
        let assignment = match place {
            Position::On { machine, start } => Assignment { machine, start, lead: Millis::ZERO },
            Position::New { shape, start } => {
                Assignment { machine: self.open(shape), start, lead: self.opening_lead(&shape) }
            }
        };
        self.put(job, assignment);
        assignment.machine
    }

    fn may_deploy(&self, mut resources: impl Iterator<Item = usize>) -> bool {
        let limit = |resource: usize| self.subproblem.project.workload.resources[resource].max_instances;
        let runs = self.subproblem.overlapping_runs as i64;
        resources.all(|resource| limit(resource).is_none_or(|limit| self.hosts[resource] < i64::from(limit) / runs))
    }

    /// The first start in `window`, seen from `side`, at which a job fits on a machine that has `room` beside it.
    pub(crate) fn find(&self, machine: usize, job: usize, room: Size, window: Window, side: Side) -> Option<Millis> {
        let project = &self.subproblem.project;
        let activity = &project.activities[job];
        let narrow = |window| self.machines[machine].occupancy.narrow(project, activity, room, window, side);
        self.locks.find(activity, &self.subproblem.limits, Millis::ZERO, window, side, narrow)
    }

    /// The start on an existing machine that adds least to the score, and what it adds.
    fn place_on(&mut self, index: usize, job: usize, requests: Window, policy: Policy) -> Option<(f64, Millis)> {
        self.work += 3;
        let (subproblem, machine) = (self.subproblem, &self.machines[index]);
        let (activity, shape) = (&subproblem.project.activities[job], &machine.shape);
        let is_new = machine.jobs.is_empty();
        if is_new && subproblem.kind() != Kind::Vm
            || !self.may_deploy(machine.occupancy.lacking(activity))
            || activity.duration > shape.longest
        {
            return None;
        }
        let room = machine.occupancy.room_beside(&subproblem.project, activity, machine.shape.size)?;
        let ready = if subproblem.kind() == Kind::Vm {
            shape.lead
        } else {
            machine.first + Millis(i64::from(activity.duration == Millis::ZERO))
        };
        let window =
            requests.within(ready.max(machine.last - shape.longest), machine.first + shape.longest - activity.duration);
        let used = machine.used.with(activity, 1);
        let rate = |start: Millis| {
            let (first, last) = (machine.first.min(start), machine.last.max(start + activity.duration));
            (is_new || self.may_stretch(machine, first, last))
                .then(|| (subproblem.score(shape, last - first, &used) - machine.score, start))
        };
        let work = machine.occupancy.steps() / 4 + 4;
        let place = if policy == Policy::Rush || is_new || subproblem.tariffs[shape.tariff].estimate.is_flat() {
            self.find(index, job, room, window, Side::Earliest).and_then(rate)
        } else {
            let later =
                self.find(index, job, room, window.within(machine.first, Millis::NEVER), Side::Earliest).and_then(rate);
            let sooner = || {
                self.find(index, job, room, window.within(-Millis::NEVER, machine.first - Millis::TICK), Side::Latest)
                    .and_then(rate)
            };
            match later {
                Some((_, start)) if start + activity.duration <= machine.last => later,
                _ => [later, sooner()].into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0)),
            }
        };
        self.work += work;
        place
    }

    /// A new machine for the job: how it ranks, its shape, and the job's start.
    fn new_place(
        &mut self,
        job: usize,
        requests: Window,
        due: Millis,
        opening: Opening,
        rng: &mut Rng,
    ) -> Option<(f64, Shape, Millis)> {
        let subproblem = self.subproblem;
        let activity = &subproblem.project.activities[job];
        if matches!(opening, Opening::Never) || !self.may_deploy(activity.footprint.shared.iter().map(|seat| seat.0)) {
            return None;
        }
        let mut best: Option<(f64, Shape, Millis)> = None;
        for tariff in 0..subproblem.tariffs.len() {
            let Some((rank, shape)) = self.rank_opening(job, tariff, opening, rng) else { continue };
            if activity.duration > shape.longest || best.is_some_and(|(least, ..)| least <= rank) {
                continue;
            }
            let lead = self.opening_lead(&shape);
            let window = requests.shifted(lead).within(shape.lead, due - activity.duration);
            let rent = |window| self.narrow_to_rental(&shape, window, activity.duration);
            if let Some(start) = self.locks.find(activity, &subproblem.limits, lead, window, Side::Earliest, rent) {
                best = Some((rank, shape, start));
            }
        }
        self.work += 6 * subproblem.tariffs.len() as u64;
        best
    }

    fn rank_opening(&self, job: usize, index: usize, opening: Opening, rng: &mut Rng) -> Option<(f64, Shape)> {
        let subproblem = self.subproblem;
        let (project, activity, tariff) =
            (&subproblem.project, &subproblem.project.activities[job], &subproblem.tariffs[index]);
        let at_most_largest = |want: Size| want.meet(project.total).meet(tariff.offer.largest()).join(activity.alone);
        match opening {
            Opening::Never => None,
            Opening::Largest if subproblem.kind() != Kind::Container => {
                let shape = subproblem.shape(
                    index,
                    at_most_largest(if subproblem.kind() == Kind::Vm { project.total } else { project.largest }),
                )?;
                let held = shape
                    .size
                    .0
                    .iter()
                    .zip(project.total.0)
                    .map(|(&size, total)| (size + 1) as f64 / (total + 1) as f64);
                // Leads are whole milliseconds, so room only breaks their ties.
                Some((shape.lead.0 as f64 - held.fold(1.0, f64::min) * 0.9, shape))
            }
            Opening::Largest => subproblem.shape(index, activity.alone).map(|shape| (shape.lead.0 as f64, shape)),
            Opening::For { area, time_share, noise } if !project.runs_alone(activity) => {
                let busy =
                    tariff.longest.min(project.serial).scaled(time_share).max(activity.duration).max(Millis::TICK);
                let want: [f64; 4] = std::array::from_fn(|dimension| area.0[dimension] / busy.hours());
                let shape = subproblem.shape(index, at_most_largest(Size::at_least(want)))?;
                // Jobs never fill an instance to the brim, and the gap matters more in a small one.
                let usable = |dimension: usize| {
                    shape.size.natural()[dimension]
                        - LIST_SCHEDULING.lost_room * project.area.0[dimension] / project.serial.hours().max(NOISE)
                };
                let held = (0..4)
                    .filter(|&dimension| want[dimension] > 0.0)
                    .map(|dimension| usable(dimension).max(NOISE) / want[dimension])
                    .fold(1.0, f64::min);
                let used = Used { area: area * held, whole: Millis::ZERO };
                Some((subproblem.score(&shape, busy, &used) / held * (1.0 + noise * rng.f64()), shape))
            }
            Opening::For { time_share, noise, .. } if subproblem.kind() != Kind::Container => {
                let shape = subproblem.shape(index, activity.alone)?;
                let busy =
                    tariff.longest.min(project.serial).scaled(time_share).max(activity.duration).max(Millis::TICK);
                let used = Used::default().with(activity, busy.0 / activity.duration.0.max(1));
                Some((subproblem.score(&shape, busy, &used) / busy.hours() * (1.0 + noise * rng.f64()), shape))
            }
            Opening::Alone | Opening::For { .. } => {
                let shape = subproblem.shape(index, activity.alone)?;
                Some((subproblem.score(&shape, activity.duration, &Used::default().with(activity, 1)), shape))
            }
        }
    }
}
