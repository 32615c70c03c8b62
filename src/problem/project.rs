//! A workload as a resource-constrained project: its jobs as activities, on one kind of instance and with one choice of
//! services.
//!
//! An activity competes for three things: the capacities of its instance (`needs`), the seats on that instance
//! (`seats`), and locks that all instances share (`claims`).

use super::claims::{Claim, Limits, Lock};
use super::{Footprint, Purchase, Workload};
use crate::base::units::{Millis, Quantity, Size};
use crate::catalog::{Host, Kind};

pub(crate) struct Project<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) kind: Kind,
    pub(crate) services: Vec<Purchase>,
    pub(crate) activities: Vec<Activity>,
    pub(crate) locks: Vec<Lock>,
    /// What each instance has a limited number of, beside its capacities: the seats of each shared resource and, where
    /// some job must be alone, one seat for each job. A job that must be alone takes all of those.
    pub(crate) seats: Vec<i64>,
    /// Capacity-hours of one run.
    pub(crate) area: Quantity,
    /// The most that any one job needs of each capacity.
    pub(crate) largest: Size,
    /// What all jobs together need.
    pub(crate) total: Size,
    pub(crate) shortest: Millis,
    /// All jobs one after another.
    pub(crate) serial: Millis,
}

/// A job on one kind of instance.
pub(crate) struct Activity {
    pub(crate) duration: Millis,
    pub(crate) needs: Size,
    /// The least size of its instance: its needs and its shared resources.
    pub(crate) alone: Size,
    pub(crate) footprint: Footprint,
    pub(crate) followers: Vec<usize>,
    pub(crate) claims: Vec<Claim>,
    /// Which seats it takes on its instance, and how many.
    pub(crate) seats: Vec<(usize, i64)>,
    /// The longest chain of jobs that starts with it.
    pub(crate) tail: Millis,
    /// Its position in the problem's order.
    pub(crate) rank: usize,
}

impl<'a> Project<'a> {
    pub(crate) const PARALLEL: usize = 0;
    pub(crate) const POOL: usize = 1;

    pub(crate) fn new(workload: &'a Workload, host: Host, services: &[Purchase]) -> Project<'a> {
        let (kind, footprints) = (host.kind, workload.footprints(host, services));
        let mut locks = vec![Lock::Parallel, Lock::Pool];
        locks.extend((0..services.len()).map(|service| Lock::Slots { service }));
        let mut seats = Vec::new();
        let full_house = footprints.len() as i64;
        if kind == Kind::Runner || kind == Kind::Vm && footprints.iter().any(|footprint| footprint.is_whole) {
            seats.push(full_house);
        }
        let has_room_seat = !seats.is_empty();
        let (mut lock_of, mut seat_of) = (Vec::new(), Vec::new());
        for (index, resource) in workload.resources.iter().enumerate() {
            lock_of.push(resource.max_instances.map(|_| locks.len()));
            locks.extend(resource.max_instances.map(|_| Lock::Resource(index)));
            seat_of.push(seats.len());
            seats.extend(resource.concurrency.map(i64::from));
        }

        let activity = |footprint: Footprint| {
            let claim = |lock: usize, count: u32, during| Claim { lock, amount: Size::count(count.into()), during };
            let mut claims = vec![claim(Self::PARALLEL, 1, None)];
            claims.extend((kind == Kind::Container).then_some(Claim {
                lock: Self::POOL,
                amount: footprint.needs,
                during: None,
            }));
            claims.extend(footprint.own.iter().filter_map(|&(used, count)| Some(claim(lock_of[used]?, count, None))));
            for supplied in &footprint.supplied {
                let during = Some((supplied.from, supplied.to));
                claims.extend(lock_of[supplied.resource].map(|lock| claim(lock, supplied.slots, during)));
                let slots = Self::POOL + 1 + supplied.service;
                match claims.iter_mut().find(|claim| claim.lock == slots) {
                    Some(earlier) => earlier.amount += Size::count(supplied.slots.into()),
                    None => claims.push(claim(slots, supplied.slots, during)),
                }
            }
            let room =
                has_room_seat.then_some((0, if footprint.is_whole || kind == Kind::Runner { full_house } else { 1 }));
            let shared = footprint.shared.iter().map(|&(used, count)| (seat_of[used], count.into()));
            Activity {
                duration: footprint.duration(),
                needs: footprint.needs,
                alone: footprint.needs + workload.shared_needs([&footprint].into_iter()),
                followers: Vec::new(),
                claims,
                seats: room.into_iter().chain(shared).collect(),
                tail: footprint.duration(),
                rank: 0,
                footprint,
            }
        };
        let mut activities: Vec<Activity> = footprints.into_iter().map(activity).collect();
        for (rank, &job) in workload.order.iter().enumerate().rev() {
            activities[job].rank = rank;
            for &earlier in &workload.jobs[job].after {
                activities[earlier].tail =
                    activities[earlier].tail.max(activities[earlier].duration + activities[job].tail);
                activities[earlier].followers.push(job);
            }
        }
        Project {
            workload,
            kind,
            services: services.to_vec(),
            locks,
            seats,
            area: activities.iter().fold(Quantity::default(), |area, activity| area + activity.area()),
            largest: activities.iter().fold(Size::ZERO, |largest, activity| largest.join(activity.alone)),
            total: activities.iter().map(|activity| activity.alone).sum(),
            shortest: activities.iter().map(|activity| activity.duration).min().unwrap_or_default(),
            serial: activities.iter().map(|activity| activity.duration).sum(),
            activities,
        }
    }

    pub(crate) fn after(&self, job: usize) -> &'a [usize] {
        &self.workload.jobs[job].after
    }

    /// Whether nothing else runs on this job's instance beside it.
    pub(crate) fn runs_alone(&self, activity: &Activity) -> bool {
        self.kind != Kind::Vm || activity.footprint.is_whole
    }

    /// The limit on each lock that the problem and the question set.
    pub(crate) fn limits(&self, max_parallel: Option<usize>) -> Limits {
        let limit = |lock: &Lock| match *lock {
            Lock::Parallel => max_parallel.filter(|&limit| limit < self.activities.len()).map(|limit| limit as i64),
            Lock::Pool => None,
            Lock::Slots { service } => {
                self.workload.market.offers[self.services[service].offer].max_instances.map(i64::from)
            }
            Lock::Resource(resource) => self.workload.resources[resource].max_instances.map(i64::from),
        };
        self.locks.iter().map(|lock| limit(lock).map(Size::count)).collect()
    }

    /// Each job's earliest start if no job waits for room, where `wait` gives the time from its request to its start
    /// and the earliest that it can start in any case.
    pub(crate) fn heads(&self, wait: impl Fn(usize) -> (Millis, Millis)) -> Vec<Millis> {
        let mut heads = vec![Millis::ZERO; self.activities.len()];
        for &job in &self.workload.order {
            let ready = self.after(job).iter().map(|&earlier| heads[earlier] + self.activities[earlier].duration).max();
            let (lead, at_least) = wait(job);
            heads[job] = (ready.unwrap_or_default() + lead).max(at_least);
        }
        heads
    }
}

impl Activity {
    /// Its claims on locks that have a limit, each with that limit.
    pub(crate) fn limited_claims<'a>(&'a self, limits: &'a Limits) -> impl Iterator<Item = (&'a Claim, Size)> {
        self.claims.iter().filter_map(|claim| Some((claim, limits[claim.lock]?)))
    }

    /// The capacity-hours that count as used by it. For a job of unknown needs, the least that they can be.
    pub(crate) fn area(&self) -> Quantity {
        self.footprint.share * self.duration.hours()
    }
}
