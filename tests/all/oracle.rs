//! Tiny problems, and a brute force over them that shares no code with the product.
//!
//! Times are whole minutes and there is one run an hour, so runs never meet.

use std::fmt::Write;

use itertools::{Itertools, iproduct};
use proptest::prelude::*;

const RUNS: f64 = 8760.0;

#[derive(Debug, Clone)]
pub(crate) struct Job {
    minutes: i32,
    /// Absent for unknown needs.
    needs: Option<[i32; 2]>,
    after: Vec<usize>,
    locks: bool,
    shares: bool,
    browses: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Vm,
    Container,
    Runner,
}

#[derive(Debug, Clone)]
pub(crate) struct Offer {
    kind: Kind,
    startup: i32,
    startup_billed: bool,
    limit: Option<usize>,
    cpus: Vec<i32>,
    memories: Vec<i32>,
    /// In minutes. 0 is by the second.
    period: i32,
    minimum: i32,
    /// By the hour: instance, cpu, memory.
    price: [f64; 3],
    /// The share of that price that a reserved VM costs.
    reserved: Option<f64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Tiny {
    pub(crate) jobs: Vec<Job>,
    pub(crate) offers: Vec<Offer>,
    pub(crate) deadline: i32,
    setup: i32,
    teardown: i32,
    lock_limit: usize,
    seats: usize,
    /// The hourly price of a browser slot, billed by two minutes, and how many there are.
    service: Option<(f64, usize)>,
    pub(crate) max_parallel: Option<usize>,
    pub(crate) in_stages: bool,
    pub(crate) least_unused: bool,
}

const SHARED: [i32; 2] = [1, 2];
const BROWSER: [i32; 2] = [1, 1];

pub(crate) fn offer() -> impl Strategy<Value = Offer> {
    let kind = prop_oneof![3 => Just(Kind::Vm), 1 => Just(Kind::Container), 1 => Just(Kind::Runner)];
    let cpus = prop::sample::select(vec![vec![2], vec![4], vec![8], vec![2, 4, 6], vec![1, 3, 8]]);
    let memories = prop::sample::select(vec![vec![4], vec![8], vec![2, 4, 6, 8, 10]]);
    let rules = (prop::sample::select(vec![0, 0, 1, 2, 3, 60]), prop::sample::select(vec![0, 0, 3]));
    let prices = (0..3, 1..6, 1..4, prop::option::weighted(0.4, prop::sample::select(vec![0.05, 0.1, 0.6])));
    (kind, 0..2, prop::bool::weighted(0.8), prop::option::weighted(0.3, 1..3usize), cpus, memories, rules, prices)
        .prop_map(
            |(
                kind,
                startup,
                startup_billed,
                limit,
                cpus,
                memories,
                (period, minimum),
                (whole, cpu, memory, reserved),
            )| {
                let is_fixed = cpus.len() == 1 && memories.len() == 1;
                let price = [
                    if is_fixed { f64::from(whole) * 0.07 } else { 0.0 },
                    f64::from(cpu) * 0.011,
                    f64::from(memory) * 0.003,
                ];
                Offer {
                    kind,
                    startup,
                    startup_billed,
                    limit,
                    cpus,
                    memories,
                    period,
                    minimum,
                    price,
                    reserved: reserved.filter(|_| kind == Kind::Vm),
                }
            },
        )
}

pub(crate) fn tiny() -> impl Strategy<Value = Tiny> {
    let sometimes = || prop::bool::weighted(0.25);
    let job = (
        1..4,
        prop::option::weighted(0.93, [1..4, 1..5]),
        [sometimes(), sometimes(), sometimes()],
        [sometimes(), sometimes(), sometimes()],
    );
    let jobs = prop::collection::vec(job, 1..=4).prop_map(|jobs| {
        let job = |(index, (minutes, needs, follows, [locks, shares, browses])): (
            usize,
            (_, Option<_>, [bool; 3], [bool; 3]),
        )| Job {
            minutes,
            needs,
            after: (0..index).filter(|&earlier| follows[earlier]).collect(),
            locks,
            shares: shares && needs.is_some(),
            browses: browses && needs.is_some(),
        };
        jobs.into_iter().enumerate().map(job).collect_vec()
    });
    let service = prop::option::weighted(0.3, (prop::sample::select(vec![0.01, 0.05]), 1..3usize));
    let question = (prop::option::weighted(0.25, 1..3usize), sometimes(), sometimes());
    (jobs, prop::collection::vec(offer(), 1..=3), 3..9, (0..2, 0..2), (1..3usize, 1..3usize), service, question)
        .prop_map(
            |(
                jobs,
                offers,
                deadline,
                (setup, teardown),
                (lock_limit, seats),
                service,
                (max_parallel, in_stages, least_unused),
            )| Tiny {
                jobs,
                offers,
                deadline: deadline + setup + teardown,
                setup,
                teardown,
                lock_limit,
                seats,
                service,
                max_parallel,
                in_stages,
                least_unused,
            },
        )
}

impl Tiny {
    /// Each offer only in its middle size.
    pub(crate) fn with_fixed_shapes(&self) -> Tiny {
        let middle = |sizes: &[i32]| vec![sizes[sizes.len() / 2]];
        let fixed =
            |offer: &Offer| Offer { cpus: middle(&offer.cpus), memories: middle(&offer.memories), ..offer.clone() };
        Tiny { offers: self.offers.iter().map(fixed).collect(), ..self.clone() }
    }

    /// Each offer as a VM that is billed by the hour, and so never stops between hourly runs.
    pub(crate) fn with_vms_that_stay_on(&self) -> Tiny {
        let hourly = |offer: &Offer| Offer { kind: Kind::Vm, period: 60, ..offer.clone() };
        Tiny { offers: self.offers.iter().map(hourly).collect(), ..self.clone() }
    }

    pub(crate) fn with_deadline(&self, deadline: i32) -> Tiny {
        Tiny { deadline, ..self.clone() }
    }

    pub(crate) fn problem_text(&self) -> String {
        let Tiny { deadline, setup, teardown, lock_limit, seats, .. } = self;
        let mut text = format!(
            "deadline = \"{deadline}m\"\ndemand = {{ runs = \"1/hour\" }}\ninstance = {{ setup = \"{setup}m\", teardown = \"{teardown}m\" }}\n\
             timings.machine = {{ cpu = 1, memory = 1 }}\nresources.lock = {{ max_instances = {lock_limit} }}\n\
             resources.database = {{ cpu = 1, memory = 2, shared = true, concurrency = {seats} }}\n\
             resources.browser = {{ cpu = 1, memory = 1, service = \"browser\" }}\n"
        );
        for (index, job) in self.jobs.iter().enumerate() {
            let needs = job.needs.map(|[cpu, memory]| format!("cpu = {cpu}\nmemory = {memory}\n")).unwrap_or_default();
            let after = job.after.iter().map(|earlier| format!("\"j{earlier}\"")).join(", ");
            let [lock, database, browser] = [job.locks, job.shares, job.browses].map(u8::from);
            let uses = format!("uses = {{ lock = {lock}, database = {database}, browser = {browser} }}");
            writeln!(
                text,
                "[[jobs]]\nname = \"j{index}\"\nexecution = \"{}m\"\n{needs}after = [{after}]\n{uses}",
                job.minutes
            )
            .unwrap();
        }
        text
    }

    pub(crate) fn offers_text(&self) -> String {
        let mut text = String::new();
        for (index, offer) in self.offers.iter().enumerate() {
            let Offer { kind, startup, startup_billed, cpus, minimum, .. } = offer;
            let limit = offer.limit.map(|limit| format!("max_instances = {limit}\n")).unwrap_or_default();
            let memory =
                format!("{{ min = {}, max = {}, step = 2 }}", offer.memories[0], offer.memories.last().unwrap());
            let price = |share: f64| {
                let [whole, cpu, memory] = offer.price.map(|price| price * share);
                format!("price = {{ instance = {whole:?}, cpu = {cpu:?}, memory = {memory:?} }}")
            };
            writeln!(
                text,
                "[[offers]]\nname = \"o{index}\"\nkind = \"{kind:?}\"\nstartup = \"{startup}m\"\nstartup_billed = {startup_billed}\n{limit}\
                 cpu = {cpus:?}\nmemory = {memory}\n[[offers.billing]]\nname = \"metered\"\nperiod = {}\nminimum = \"{minimum}m\"\n{}",
                (offer.period * 60).max(1),
                price(1.0)
            )
            .unwrap();
            if let Some(share) = offer.reserved {
                writeln!(text, "[[offers.billing]]\nname = \"reserved\"\nterm = \"1y\"\n{}", price(share)).unwrap();
            }
        }
        if let Some((price, limit)) = self.service {
            let billing = format!("[[offers.billing]]\nname = \"metered\"\nperiod = 120\nprice = {{ slot = {price} }}");
            writeln!(text, "[[offers]]\nname = \"grid\"\nkind = \"service\"\nservice = \"browser\"\nmax_instances = {limit}\n{billing}").unwrap();
        }
        text
    }

    /// The best objective and, among those, the least overall cost. Absent where there is no deployment.
    pub(crate) fn brute_force(&self) -> Option<(f64, f64)> {
        let count = self.jobs.len();
        let mut best: Option<(f64, f64)> = None;
        let assignments = (0..count).map(|job| 0..=job).multi_cartesian_product();
        let assignments =
            assignments.filter(|hosts| (0..count).all(|job| hosts[hosts[job]] == hosts[job])).collect_vec();
        let starts = self
            .jobs
            .iter()
            .map(|job| self.setup..=self.deadline - self.teardown - job.minutes)
            .multi_cartesian_product();
        for starts in starts.filter(|starts| self.is_in_order(starts, starts)) {
            for (hosts, served) in iproduct!(&assignments, [None].into_iter().chain(self.service.map(Some))) {
                let blocks = (0..count).into_group_map_by(|&job| hosts[job]).into_values().collect_vec();
                let rentals = blocks.iter().map(|block| self.rentals(block, &starts, served.is_some()));
                for fleet in rentals.multi_cartesian_product() {
                    let Some((overall, unused)) = self.price(&fleet, &starts, served) else { continue };
                    let value = (if self.least_unused { unused } else { overall }, overall);
                    if best.is_none_or(|best| value.0 < best.0 - 1e-7 || value.0 < best.0 + 1e-7 && value.1 < best.1) {
                        best = Some(value);
                    }
                }
            }
        }
        best
    }

    fn end(&self, starts: &[i32], job: usize) -> i32 {
        starts[job] + self.jobs[job].minutes
    }

    fn is_in_order(&self, starts: &[i32], requests: &[i32]) -> bool {
        self.jobs
            .iter()
            .zip(requests)
            .all(|(job, &request)| job.after.iter().all(|&earlier| self.end(starts, earlier) <= request))
    }

    /// Every way to rent one instance for the jobs of `block`.
    fn rentals(&self, block: &[usize], starts: &[i32], has_service: bool) -> Vec<Rental> {
        let opener = *block.iter().min_by_key(|&&job| starts[job]).unwrap();
        let (first, last) = (starts[opener], block.iter().map(|&job| self.end(starts, job)).max().unwrap());
        let running = |minute: i32| {
            block
                .iter()
                .filter(move |&&job| starts[job] <= minute && minute < self.end(starts, job))
                .map(|&job| &self.jobs[job])
        };
        let mut rentals = Vec::new();
        for (index, offer) in self.offers.iter().enumerate() {
            let is_vm = offer.kind == Kind::Vm;
            let own = |job: &Job, lane: usize| {
                job.needs.map_or(0, |needs| needs[lane])
                    + i32::from(job.browses && !has_service) * BROWSER[lane]
                    + i32::from(job.shares && !is_vm) * SHARED[lane]
            };
            let is_crowded = |minute: i32| {
                running(minute).count() > 1 && (!is_vm || running(minute).any(|job| job.needs.is_none()))
                    || running(minute).filter(|job| job.shares).count() > self.seats
            };
            let deploys = is_vm && block.iter().any(|&job| self.jobs[job].shares);
            let peak = |lane: usize| {
                (first..last).map(|minute| running(minute).map(|job| own(job, lane)).sum::<i32>()).max().unwrap()
                    + i32::from(deploys) * SHARED[lane]
            };
            let size = [(&offer.cpus, 0), (&offer.memories, 1)]
                .map(|(sizes, lane)| sizes.iter().copied().find(|&size| size >= peak(lane)));
            let [Some(cpu), Some(memory)] = size else { continue };
            if (first..last).any(is_crowded) || offer.kind == Kind::Container && block.len() > 1 {
                continue;
            }
            let size = [f64::from(cpu), f64::from(memory)];
            let per_gib = offer.price[0] / (7.5 * size[0] + size[1]);
            let rates = [offer.price[1] + 7.5 * per_gib, offer.price[2] + per_gib];
            let hourly = rates[0] * size[0] + rates[1] * size[1];
            let share = |job: &Job, lane: usize| {
                f64::from(own(job, lane)) + f64::from(i32::from(job.shares && is_vm) * SHARED[lane]) / self.seats as f64
            };
            let job_rate = |job: &Job| {
                if job.needs.is_none() { hourly } else { rates[0] * share(job, 0) + rates[1] * share(job, 1) }
            };
            let work: f64 =
                block.iter().map(|&job| job_rate(&self.jobs[job]) * f64::from(self.jobs[job].minutes)).sum();
            let mut rent = |factor: f64, startup: i32, minutes: i32, stays_on: bool| {
                let overhead = self.setup + self.teardown + if offer.startup_billed { startup } else { 0 };
                let overall = factor * hourly * f64::from(minutes) / 60.0 * RUNS;
                let testing = factor * (hourly * f64::from(overhead) + work) / 60.0 * RUNS;
                let (from, to) = (first - self.setup - startup, last + self.teardown);
                rentals.extend((from >= 0).then_some(Rental {
                    offer: index,
                    opener,
                    from,
                    to,
                    stays_on,
                    overall,
                    testing,
                }));
            };
            if !is_vm || offer.period != 60 {
                let length =
                    last - first + self.setup + self.teardown + if offer.startup_billed { offer.startup } else { 0 };
                let period = offer.period.max(1);
                rent(1.0, offer.startup, ((length + period - 1) / period * period).max(offer.minimum), false);
            }
            for factor in [1.0].into_iter().chain(offer.reserved).filter(|_| is_vm) {
                rent(factor, 0, 60, true);
            }
        }
        rentals
    }

    /// Overall and overprovisioning cost, if the deployment keeps every limit.
    fn price(&self, fleet: &[Rental], starts: &[i32], service: Option<(f64, usize)>) -> Option<(f64, f64)> {
        let kind = fleet.iter().map(|rental| self.offers[rental.offer].kind).all_equal_value().ok()?;
        let mut requests = starts.to_vec();
        fleet.iter().filter(|_| kind != Kind::Vm).for_each(|rental| requests[rental.opener] = rental.from);
        let jobs = || 0..self.jobs.len();
        let within_limits = (0..self.deadline).all(|minute| {
            let going = || jobs().filter(|&job| requests[job] <= minute && minute < self.end(starts, job));
            let exists = |rental: &&Rental| rental.stays_on || rental.from <= minute && minute < rental.to;
            let rented = |offer: usize| fleet.iter().filter(exists).filter(|rental| rental.offer == offer).count();
            going().count() <= self.max_parallel.unwrap_or(usize::MAX)
                && going().filter(|&job| self.jobs[job].locks).count() <= self.lock_limit
                && going().filter(|&job| self.jobs[job].browses && starts[job] <= minute).count()
                    <= service.map_or(usize::MAX, |service| service.1)
                && self
                    .offers
                    .iter()
                    .enumerate()
                    .all(|(index, offer)| rented(index) <= offer.limit.unwrap_or(usize::MAX))
        });
        let is_staged =
            iproduct!(jobs(), jobs()).all(|(a, b)| requests[a] >= requests[b] || self.end(starts, a) <= requests[b]);
        (within_limits && self.is_in_order(starts, &requests) && (is_staged || !self.in_stages)).then_some(())?;
        let slots = |minutes: fn(i32) -> i32| {
            let minutes: i32 = self.jobs.iter().filter(|job| job.browses).map(|job| minutes(job.minutes)).sum();
            service.map_or(0.0, |service| service.0 * f64::from(minutes) / 60.0 * RUNS)
        };
        let overall = fleet.iter().map(|rental| rental.overall).sum::<f64>() + slots(|minutes| (minutes + 1) / 2 * 2);
        Some((overall, overall - fleet.iter().map(|rental| rental.testing).sum::<f64>() - slots(|minutes| minutes)))
    }
}

#[derive(Clone)]
struct Rental {
    offer: usize,
    opener: usize,
    from: i32,
    to: i32,
    stays_on: bool,
    overall: f64,
    testing: f64,
}
