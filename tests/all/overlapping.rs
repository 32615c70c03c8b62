//! Up to six jobs on one offer, with pools and runs that overlap, against a brute force that shares no code with the
//! product.
//!
//! Times are whole minutes, and runs start so evenly that every hour is alike. Money is in instance-hours for each hour.

use itertools::Itertools;
use proptest::prelude::*;

use crate::support::{seeded, solve};

const HOURS: f64 = 8760.0;
const CPU: i32 = 4;

#[derive(Debug, Clone)]
struct Job {
    minutes: i32,
    cpu: i32,
    follows_previous: bool,
    locks: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Offer {
    ReservedVm,
    HourlyVm,
    CapacityContainer,
    HourlyContainer,
}

#[derive(Debug, Clone)]
struct Busy {
    jobs: Vec<Job>,
    offer: Offer,
    /// Minutes from one run to the next.
    interval: i32,
    deadline: i32,
    startup: i32,
    minimum: i32,
    /// A commitment's price, as a share of pay-as-you-go.
    share: f64,
    /// Over all runs.
    lock_limit: i32,
}

fn busy() -> impl Strategy<Value = Busy> {
    let job = (1..4, 1..=CPU, prop::bool::weighted(0.2), prop::bool::weighted(0.25))
        .prop_map(|(minutes, cpu, follows_previous, locks)| Job { minutes, cpu, follows_previous, locks });
    let jobs = prop_oneof![prop::collection::vec(job.clone(), 2..6), prop::collection::vec(job, 6)];
    let offers = vec![Offer::ReservedVm, Offer::HourlyVm, Offer::CapacityContainer, Offer::HourlyContainer];
    let (intervals, shares) = (vec![2, 3, 4, 6, 10], vec![0.2, 0.45, 0.7]);
    let terms = (0..2, prop::sample::select(vec![0, 3]), prop::sample::select(shares));
    (jobs, prop::sample::select(offers), prop::sample::select(intervals), 3..6, terms, 1..4).prop_map(
        |(jobs, offer, interval, deadline, (startup, minimum, share), lock_limit)| {
            // With these, no VM is taken over by a later run, and none gains by staying on without a reservation's price.
            let startup = if offer == Offer::HourlyVm { 0 } else { startup };
            let minimum = if matches!(offer, Offer::ReservedVm | Offer::HourlyVm) { 0 } else { minimum };
            Busy { jobs, offer, interval, deadline: deadline + startup, startup, minimum, share, lock_limit }
        },
    )
}

impl Busy {
    fn is_vm(&self) -> bool {
        matches!(self.offer, Offer::ReservedVm | Offer::HourlyVm)
    }

    fn problem_text(&self) -> String {
        let job = |(index, job): (usize, &Job)| {
            let after = if job.follows_previous && index > 0 { format!("\"j{}\"", index - 1) } else { String::new() };
            let Job { minutes, cpu, locks, .. } = job;
            format!(
                "{{ name = \"j{index}\", execution = \"{minutes}m\", cpu = {cpu}, after = [{after}], uses = {{ lock = {} }} }}",
                u8::from(*locks)
            )
        };
        format!(
            "deadline = \"{}m\"\ndemand = {{ runs = \"{}/hour\" }}\nresources.lock = {{ max_instances = {} }}\njobs = [{}]",
            self.deadline,
            60 / self.interval,
            self.lock_limit,
            self.jobs.iter().enumerate().map(job).join(", ")
        )
    }

    fn offers_text(&self) -> String {
        let Busy { startup, minimum, share, .. } = self;
        let kind = if self.is_vm() { "vm" } else { "container" };
        let commitment =
            if matches!(self.offer, Offer::HourlyVm | Offer::HourlyContainer) { "hourly" } else { "capacity" };
        format!(
            "offers = [{{ name = \"o\", kind = \"{kind}\", cpu = {CPU}, startup = \"{startup}m\", billing = [\
             {{ name = \"metered\", minimum = \"{minimum}m\", price = {{ instance = 1 }} }}, \
             {{ name = \"term\", term = \"1y\", commitment = \"{commitment}\", price = {{ instance = {share} }} }}] }}]"
        )
    }

    /// How many of `spans` there are in each minute between two runs, over all runs.
    fn levels(&self, spans: impl Iterator<Item = (i32, i32)>) -> Vec<i32> {
        let mut levels = vec![0; self.interval as usize];
        spans.flat_map(|(from, to)| from..to).for_each(|minute| levels[(minute % self.interval) as usize] += 1);
        levels
    }

    /// The least yearly cost over every start, every sharing of instances and every commitment.
    fn brute_force(&self) -> Option<f64> {
        let wait = if self.is_vm() { 0 } else { self.startup };
        let is_allowed = |starts: &Vec<i32>| {
            let held = self
                .jobs
                .iter()
                .zip(starts)
                .map(|(job, start)| (job, (start - wait, start + job.minutes)))
                .collect_vec();
            let locked = held.iter().filter(|(job, _)| job.locks).map(|job| job.1);
            held.iter()
                .tuple_windows()
                .all(|((_, earlier), (job, later))| !job.follows_previous || earlier.1 <= later.0)
                && self.levels(locked).into_iter().all(|level| level <= self.lock_limit)
        };
        let starts = self.jobs.iter().map(|job| wait..=self.deadline - job.minutes).multi_cartesian_product();
        starts.filter(is_allowed).map(|starts| self.cheapest(&starts) * HOURS).reduce(f64::min)
    }

    fn cheapest(&self, starts: &[i32]) -> f64 {
        let interval = f64::from(self.interval);
        if self.is_vm() {
            return match self.offer {
                Offer::ReservedVm => self.least_over_splits(starts, |first, busy| self.reserved_vm(first, busy)),
                _ => self.with_hourly_pool(self.least_over_splits(starts, |_, busy| f64::from(busy) / interval)),
            };
        }
        let spans = || self.jobs.iter().zip(starts).map(|(job, start)| (start - self.startup, start + job.minutes));
        let billed = f64::from(spans().map(|(from, to)| (to - from).max(self.minimum)).sum::<i32>()) / interval;
        if self.offer == Offer::HourlyContainer {
            return self.with_hourly_pool(billed);
        }
        let levels = self.levels(spans());
        let covered = |pool: i32| {
            f64::from(levels.iter().map(|&level| level.min(pool)).sum::<i32>()) / f64::from(levels.iter().sum::<i32>())
        };
        (0..20).map(|pool| f64::from(pool) * self.share + (1.0 - covered(pool)) * billed).fold(f64::INFINITY, f64::min)
    }

    fn with_hourly_pool(&self, billed: f64) -> f64 {
        (0..20).map(f64::from).map(|pool| pool * self.share + (billed - pool).max(0.0)).fold(f64::INFINITY, f64::min)
    }

    /// One VM of each run: every copy reserved or, where there is time to start one, only some.
    fn reserved_vm(&self, first: i32, busy: i32) -> f64 {
        let copies = (busy + self.interval - 1) / self.interval;
        let started = f64::from(busy + self.startup) / f64::from(self.interval);
        let with = |reserved: i32| {
            f64::from(reserved) * self.share + f64::from(copies - reserved) / f64::from(copies) * started
        };
        (if first >= self.startup { 0 } else { copies }..=copies).map(with).fold(f64::INFINITY, f64::min)
    }

    /// The least sum of `cost`, which takes a VM's first start and its busy time, over all ways to share VMs.
    fn least_over_splits(&self, starts: &[i32], cost: impl Fn(i32, i32) -> f64) -> f64 {
        let on_one_vm = |set: usize| {
            let jobs =
                || self.jobs.iter().zip(starts).enumerate().filter(|(index, _)| set >> index & 1 == 1).map(|job| job.1);
            let load = |minute: i32| {
                jobs()
                    .filter(|&(job, &start)| (start..start + job.minutes).contains(&minute))
                    .map(|(job, _)| job.cpu)
                    .sum::<i32>()
            };
            let (first, last) =
                (jobs().map(|job| *job.1).min()?, jobs().map(|(job, start)| start + job.minutes).max()?);
            (first..last).all(|minute| load(minute) <= CPU).then(|| cost(first, last - first))
        };
        let alone = (0..1 << starts.len()).map(on_one_vm).collect_vec();
        let mut least = vec![0.0];
        for set in 1..alone.len() {
            let parts = (1..=set).filter(|part| part & set == *part);
            least.push(parts.filter_map(|part| Some(alone[part]? + least[set - part])).fold(f64::INFINITY, f64::min));
        }
        least[least.len() - 1]
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_optimum_lies_between_the_bound_and_the_answer(busy in busy()) {
        let (result, optimum) = (solve(&busy.problem_text(), &busy.offers_text()), busy.brute_force());
        let Some(best) = result.recommendations.first() else {
            prop_assert!(optimum.is_none() || result.no_answer.unwrap().obstacle.is_none(), "impossible, but {optimum:?}");
            return Ok(());
        };
        let (cost, bound) = (best.cost.overall, result.lower_bound.unwrap());
        prop_assert!(optimum.is_some_and(|optimum| bound <= optimum + 0.01 && optimum <= cost + 0.01), "{bound}, {optimum:?}, {cost}");
    }
}
