//! A whole setting as one MILP: which instances, under which tariffs and at which sizes, and every job's start.
//!
//! Each instance is named after its first job, its leader, so there is one possible instance for each job.

use good_lp::{Expression, Variable};
use itertools::{Itertools, iproduct};

use super::cumulative::{Interval, covers};
use super::model::{Answer, Model, Values};
use crate::catalog::{Kind, Sizes};
use crate::deployment::Plan;
use crate::search::Objective;
use crate::search::control::Clock;
use crate::search::fleet::{Fleet, Spot};
use crate::search::formula::Formula;
use crate::search::prove::Finding;
use crate::search::setting::Setting;
use crate::search::tariff::Tariff;
use crate::units::{INSTANCE, Millis, Quantity, Size, to_natural};

/// Whether HiGHS has a fair chance of closing the setting.
pub(crate) fn is_small(setting: &Setting) -> bool {
    let jobs = setting.job_count();
    jobs <= if setting.kind() == Kind::Container { 10 } else { 7 } && jobs * setting.tariffs.len() <= 120
}

/// Finds the best fleet among those whose instances do better than `cutoff`.
pub(crate) fn solve_whole<'s>(setting: &'s Setting<'s>, cutoff: Option<f64>, nodes: u64, clock: &Clock) -> Finding<'s> {
    if setting.objective == Objective::Overall {
        return solve(setting, nodes, clock, |whole| {
            whole.model.require(whole.cost.clone().leq(cutoff.unwrap_or(f64::INFINITY)));
            (whole.cost.clone(), cutoff)
        });
    }
    let is_posed_exactly = |tariff: &Tariff| {
        size_ranges(setting, tariff, Size::ZERO).iter().all(|range| range.0 == range.1) || is_linear(setting, tariff)
    };
    let is_exact =
        setting.tariffs.iter().all(|tariff| tariff.is_exact && tariff.pool_idle.is_none() && is_posed_exactly(tariff));
    let mut least = solve(setting, nodes, clock, |whole| (whole.overprovisioning(), None));
    if let Some(bound) = least.bound.filter(|bound| least.is_final && bound.is_finite()) {
        let cheapest = solve(setting, nodes, clock, |whole| {
            let overprovisioning = whole.overprovisioning();
            whole.model.require(overprovisioning.leq(bound + 1e-6 * (1.0 + bound.abs())));
            (whole.cost.clone(), None)
        });
        least.tie_bound = cheapest.bound.filter(|bound| is_exact && bound.is_finite());
        least.fleet = cheapest.fleet.into_iter().chain(least.fleet).min_by(|a, b| a.score.total_cmp(&b.score));
    }
    least.bound = least.bound.filter(|bound| is_exact || bound.is_infinite());
    least
}

/// `aim` gives the objective, and the cutoff that it put on it.
fn solve<'s>(
    setting: &'s Setting<'s>,
    nodes: u64,
    clock: &Clock,
    aim: impl FnOnce(&mut Whole) -> (Expression, Option<f64>),
) -> Finding<'s> {
    let mut whole = Whole::new(setting);
    whole.each_job_has_one_instance();
    whole.instances_span_their_jobs();
    whole.jobs_keep_their_order();
    whole.instances_hold_their_jobs();
    whole.locks_hold();
    whole.offers_stay_within_limits();
    let (objective, cutoff) = aim(&mut whole);
    let cutoff = cutoff.unwrap_or(f64::INFINITY);
    match std::mem::take(&mut whole.model).minimise(objective, nodes, clock) {
        Answer::Infeasible => Finding { bound: Some(cutoff), is_final: true, ..Finding::default() },
        Answer::Bounded { bound, values, is_optimal } => {
            let fleet = values.and_then(|values| whole.decode(&values));
            // HiGHS's tolerances let its optimum fall a hair below the same fleet priced exactly.
            let exact = fleet
                .as_ref()
                .map(|fleet| fleet.score)
                .filter(|score| is_optimal && (score - bound).abs() <= 1e-5 * bound.abs());
            let bound = exact.filter(|_| setting.objective == Objective::Overall).unwrap_or(bound).min(cutoff);
            Finding { fleet, bound: Some(bound), tie_bound: None, is_final: is_optimal }
        }
        Answer::Unknown => Finding::default(),
    }
}

/// One tariff on one leader's instance.
struct Lease {
    tariff: usize,
    least: Size,
    is_chosen: Variable,
    /// In seconds.
    busy: Variable,
    size: [Expression; 4],
}

struct Whole<'s> {
    setting: &'s Setting<'s>,
    model: Model,
    tick: f64,
    horizon: f64,
    starts: Vec<Variable>,
    /// For each job and each leader: whether the job is on that leader's instance.
    is_on: Vec<Vec<Expression>>,
    /// For each leader.
    leases: Vec<Vec<Lease>>,
    cost: Expression,
}

impl<'s> Whole<'s> {
    fn new(setting: &'s Setting<'s>) -> Whole<'s> {
        let (tasks, mut model) = (&setting.suite.tasks, Model::default());
        let job_times = tasks.iter().flat_map(|task| {
            task.claims.iter().flat_map(|claim| <[Millis; 2]>::from(claim.span(Millis::ZERO, task.duration)))
        });
        let tariff_times = setting.tariffs.iter().flat_map(|tariff| {
            let meter = formula(setting, tariff).meter;
            [
                tariff.lead,
                tariff.longest,
                meter.extra,
                meter.minimum,
                if meter.period > Millis::TICK { meter.period } else { Millis::ZERO },
            ]
        });
        let pins = setting.pins.iter().flat_map(|pins| pins.iter().copied());
        let tick = job_times
            .chain(tariff_times)
            .chain(pins)
            .chain([setting.deadline, setting.teardown()])
            .fold(Millis::ZERO, Millis::gcd);
        let starts = tasks.iter().map(|task| model.real(0.0, (setting.due() - task.tail).seconds().max(0.0))).collect();
        let mut may_host = |job: usize, leader: usize| {
            let may = job == leader || setting.kind() != Kind::Container;
            if may { model.binary().into() } else { Expression::default() }
        };
        let is_on =
            (0..tasks.len()).map(|job| (0..tasks.len()).map(|leader| may_host(job, leader)).collect()).collect();
        let (tick, horizon) = (tick.max(Millis::TICK).seconds(), 2.0 * setting.deadline.seconds());
        let mut whole =
            Whole { setting, model, tick, horizon, starts, is_on, leases: Vec::new(), cost: Expression::default() };
        for (leader, task) in tasks.iter().enumerate() {
            let usable = setting.tariffs.iter().enumerate().filter(|(_, tariff)| task.duration <= tariff.longest);
            let ranges = usable.flat_map(|(index, tariff)| {
                size_ranges(setting, tariff, task.alone).into_iter().map(move |range| (index, range))
            });
            let leases = ranges.map(|(tariff, range)| whole.lease(leader, tariff, range)).collect();
            whole.leases.push(leases);
        }
        whole
    }

    fn jobs(&self) -> std::ops::Range<usize> {
        0..self.starts.len()
    }

    fn duration(&self, job: usize) -> f64 {
        self.setting.suite.tasks[job].duration.seconds()
    }

    /// A size is its least amount plus some parts, each taken or not. That makes size times billed time linear.
    fn lease(&mut self, leader: usize, index: usize, (least, most): (Size, Size)) -> Lease {
        let (setting, tariff) = (self.setting, &self.setting.tariffs[index]);
        let (task, formula) = (&setting.suite.tasks[leader], formula(setting, tariff));
        let (is_chosen, busy) = (self.model.binary(), self.model.real(0.0, tariff.longest.seconds()));
        self.model.require((busy - is_chosen * tariff.longest.seconds()).leq(0));
        self.model.require((busy - is_chosen * task.duration.seconds()).geq(0));

        let meter = formula.meter;
        let (shortest_billed, longest_billed) =
            (meter.billed(task.duration).seconds(), meter.billed(tariff.longest).seconds());
        let billed = self.model.real(0.0, longest_billed);
        if !formula.is_flat() {
            let mut rounded = busy + is_chosen * meter.extra.seconds();
            if meter.period > Millis::TICK {
                let periods =
                    self.model.integer(0.0, longest_billed / meter.period.seconds() + 1.0) * meter.period.seconds();
                self.model.require((periods.clone() - rounded).geq(0));
                rounded = periods;
            }
            self.model.require((billed - rounded).geq(0));
            self.model.require((billed - is_chosen * shortest_billed).geq(0));
        }
        self.cost += is_chosen * formula.flat.of_size(least) + billed * (formula.rate.of_size(least) / 3600.0);

        let size = std::array::from_fn(|lane| {
            let parts = parts(&tariff.offer.sizes[lane], least.0[lane], most.0[lane]);
            let taken = parts.iter().map(|_| self.model.binary()).collect_vec();
            let added: Expression =
                parts.iter().zip(&taken).map(|(&part, &is_taken)| is_taken * to_natural(part)).sum();
            for (&part, &is_taken) in parts.iter().zip(&taken) {
                self.model.require((is_taken - is_chosen).leq(0));
                self.cost += is_taken * (formula.flat.0[lane] * to_natural(part));
                if formula.rate.0[lane] > 0.0 {
                    let billed_if_taken = self.model.real(0.0, longest_billed);
                    self.model.require((billed_if_taken - billed - is_taken * longest_billed).geq(-longest_billed));
                    self.model.require((billed_if_taken - is_taken * shortest_billed).geq(0));
                    self.cost += billed_if_taken * (formula.rate.0[lane] * to_natural(part) / 3600.0);
                }
            }
            if !parts.is_empty() {
                self.model.require(added.clone().leq(to_natural(most.0[lane] - least.0[lane])));
            }
            if matches!(tariff.offer.sizes[lane], Sizes::List(_)) {
                self.model.require(taken.iter().sum::<Expression>().leq(1));
            }
            added + is_chosen * least.natural()[lane]
        });
        Lease { tariff: index, least, is_chosen, busy, size }
    }

    fn over_leases(&self, leader: usize, term: impl Fn(&Lease, &Tariff) -> Expression) -> Expression {
        self.leases[leader].iter().map(|lease| term(lease, &self.setting.tariffs[lease.tariff])).sum()
    }

    fn lead(&self, leader: usize) -> Expression {
        self.over_leases(leader, |lease, tariff| lease.is_chosen * tariff.lead.seconds())
    }

    fn busy(&self, leader: usize) -> Expression {
        self.over_leases(leader, |lease, _| lease.busy.into())
    }

    /// From a job's request to its end.
    fn held(&self, job: usize) -> Interval {
        let lead = if self.setting.kind() == Kind::Vm { Expression::default() } else { self.lead(job) };
        Interval { from: self.starts[job] - lead, to: self.starts[job] + self.duration(job) }
    }

    fn each_job_has_one_instance(&mut self) {
        for job in self.jobs() {
            self.model.require(self.is_on[job].iter().sum::<Expression>().eq(1));
            let tariffs_chosen = self.over_leases(job, |lease, _| lease.is_chosen.into());
            self.model.require((tariffs_chosen - self.is_on[job][job].clone()).eq(0));
            for leader in self.jobs().filter(|&leader| leader != job) {
                self.model.require((self.is_on[job][leader].clone() - self.is_on[leader][leader].clone()).leq(0));
            }
        }
    }

    /// A leader starts once its instance is ready, no other job there starts before it, and all end within its time.
    fn instances_span_their_jobs(&mut self) {
        let half = self.horizon / 2.0;
        for leader in self.jobs() {
            self.model.require((self.starts[leader] - self.lead(leader)).geq(0));
            self.model.require((self.starts[leader] + self.duration(leader)).leq(self.setting.due().seconds()));
            for job in self.jobs().filter(|&job| job != leader && self.setting.kind() != Kind::Container) {
                let unless_elsewhere = (1 - self.is_on[job][leader].clone()) * half;
                let offset = self.starts[job] - self.starts[leader];
                self.model.require((offset.clone() + unless_elsewhere.clone()).geq(0));
                self.model.require((offset + self.duration(job) - self.busy(leader) - unless_elsewhere).leq(0));
            }
        }
    }

    /// `after`, today's timetable, and stages: two jobs are requested together, or one ends before the other is.
    fn jobs_keep_their_order(&mut self) {
        for job in self.jobs() {
            for &earlier in self.setting.suite.after(job) {
                self.model.require((self.held(job).from - self.held(earlier).to).geq(0));
            }
            if let Some(pins) = &self.setting.pins {
                self.model.require(self.held(job).from.eq(pins[job].seconds()));
            }
            for other in (0..job).filter(|_| self.setting.plan == Plan::Stages) {
                let (is_before, is_after) = (self.model.binary(), self.model.binary());
                self.model.require((is_before + is_after).leq(1));
                for (first, second, is_first) in [(job, other, is_before), (other, job, is_after)] {
                    let (first, second) = (self.held(first), self.held(second));
                    self.model.require((first.to - second.from.clone() + is_first * self.horizon).leq(self.horizon));
                    self.model.require((second.from - first.from - is_first * self.horizon).leq(0));
                }
            }
        }
    }

    /// At each job's start, the jobs that run on its instance fit that instance's size and seats.
    fn instances_hold_their_jobs(&mut self) {
        let suite = &self.setting.suite;
        if suite.kind == Kind::Container {
            return;
        }
        let running =
            |job: usize| Interval { from: self.starts[job].into(), to: self.starts[job] + self.duration(job) };
        let intervals = self.jobs().map(|job| (self.duration(job) > 0.0).then(|| running(job))).collect_vec();
        let covers = covers(&mut self.model, &intervals, self.tick, self.horizon);
        let rooms = self.jobs().map(|leader| self.room(leader)).collect_vec();
        for job in self.jobs() {
            let beside =
                self.jobs().map(|other| (other, self.is_beside(other, job, &covers[other][job]))).collect_vec();
            for (lane, leader) in iproduct!(0..4, self.jobs()).filter(|&(lane, _)| suite.largest.0[lane] > 0) {
                let load: Expression = beside
                    .iter()
                    .map(|(other, is_beside)| is_beside.clone() * suite.tasks[*other].needs.natural()[lane])
                    .sum();
                let unless_elsewhere = (1 - self.is_on[job][leader].clone()) * suite.total.natural()[lane];
                self.model.require((load - rooms[leader][lane].clone() - unless_elsewhere).leq(0));
            }
            for (seat, &limit) in suite.seats.iter().enumerate() {
                let taken = |other: usize| {
                    suite.tasks[other].seats.iter().filter(|s| s.0 == seat).map(|s| s.1).sum::<i64>() as f64
                };
                self.model.require(
                    beside
                        .iter()
                        .map(|(other, is_beside)| is_beside.clone() * taken(*other))
                        .sum::<Expression>()
                        .leq(limit as f64),
                );
            }
        }
        // Implied by the above, but it tightens the relaxation: an instance's work fits its size over its time.
        for (lane, leader) in iproduct!(0..4, self.jobs()).filter(|&(lane, _)| suite.largest.0[lane] > 0) {
            let work: Expression = self
                .jobs()
                .map(|job| {
                    self.is_on[job][leader].clone() * (suite.tasks[job].needs.natural()[lane] * self.duration(job))
                })
                .sum();
            let by_time = self.over_leases(leader, |lease, tariff| {
                lease.busy * tariff.offer.largest().meet(suite.total).natural()[lane]
            });
            let by_size = self.over_leases(leader, |lease, tariff| lease.size[lane].clone() * tariff.longest.seconds());
            self.model.require((work.clone() - by_time).leq(0));
            self.model.require((work - by_size).leq(0));
        }
    }

    /// At least 1 where `other` covers the start of `job` on the same instance.
    fn is_beside(&mut self, other: usize, job: usize, covers: &Expression) -> Expression {
        if other == job {
            return 1.into();
        }
        let is_beside = self.model.real(0.0, 1.0);
        for leader in self.jobs() {
            let together = self.is_on[other][leader].clone() + self.is_on[job][leader].clone();
            self.model.require((is_beside - covers.clone() - together).geq(-2));
        }
        is_beside.into()
    }

    /// An instance's size, less the shared resources that its jobs make it deploy.
    fn room(&mut self, leader: usize) -> [Expression; 4] {
        let suite = &self.setting.suite;
        let mut room: [Expression; 4] =
            std::array::from_fn(|lane| self.over_leases(leader, |lease, _| lease.size[lane].clone()));
        let uses = self.jobs().flat_map(|job| suite.tasks[job].footprint.shared.iter().map(move |seat| (seat.0, job)));
        for (resource, users) in &uses.sorted().chunk_by(|used| used.0) {
            let is_deployed = self.model.real(0.0, 1.0);
            users.for_each(|(_, job)| self.model.require((is_deployed - self.is_on[job][leader].clone()).geq(0)));
            let needs = suite.problem.resources[resource].needs.unwrap_or_default().natural();
            room.iter_mut().zip(needs).for_each(|(room, need)| *room -= is_deployed * need);
        }
        room
    }

    fn locks_hold(&mut self) {
        let setting = self.setting;
        for (lock, limit) in setting.limits.iter().enumerate().filter_map(|(lock, limit)| Some((lock, (*limit)?))) {
            let claim = |job: usize| setting.suite.tasks[job].claims.iter().find(|claim| claim.lock == lock);
            let interval = |job: usize| match claim(job)?.during {
                None => (self.duration(job) > 0.0 || setting.least_wait() > Millis::ZERO).then(|| self.held(job)),
                Some((from, to)) => (from < to)
                    .then(|| Interval { from: self.starts[job] + from.seconds(), to: self.starts[job] + to.seconds() }),
            };
            let intervals = self.jobs().map(interval).collect_vec();
            let covers = covers(&mut self.model, &intervals, self.tick, self.horizon);
            for (lane, job) in iproduct!(0..4, self.jobs())
                .filter(|&(lane, job)| intervals[job].is_some() && (lane == 0 || limit.0[lane] > 0))
            {
                let scale = limit.0[lane].max(1) as f64;
                let held = self.jobs().filter_map(|other| {
                    Some(covers[other][job].clone() * (claim(other)?.amount.0[lane] as f64 / scale))
                });
                self.model.require(held.sum::<Expression>().leq(limit.0[lane] as f64 / scale));
            }
        }
    }

    fn offers_stay_within_limits(&mut self) {
        let setting = self.setting;
        let most_copies = setting.tariffs.iter().map(|tariff| tariff.standing.max(1)).max().unwrap_or(1);
        let limited =
            setting.tariffs.iter().filter_map(|tariff| Some((tariff.purchase.offer, tariff.offer.max_instances?)));
        let limited =
            limited.unique().filter(|&(_, limit)| (limit as usize) < setting.job_count() * most_copies).collect_vec();
        let may_start =
            |offer: usize| setting.tariffs.iter().any(|tariff| tariff.purchase.offer == offer && tariff.standing == 0);
        let exists = |leader: usize| Interval {
            from: self.starts[leader] - self.lead(leader),
            to: self.starts[leader] + self.busy(leader) + setting.teardown().seconds(),
        };
        let takes_time =
            |leader: usize| self.duration(leader) > 0.0 && limited.iter().any(|&(offer, _)| may_start(offer));
        let intervals = self.jobs().map(|leader| takes_time(leader).then(|| exists(leader))).collect_vec();
        let covers = covers(&mut self.model, &intervals, self.tick, self.horizon);
        for (offer, limit) in limited {
            let count = |leader: usize, of: fn(&Tariff) -> usize| {
                self.over_leases(leader, |lease, tariff| {
                    lease.is_chosen * if tariff.purchase.offer == offer { of(tariff) as f64 } else { 0.0 }
                })
            };
            let standing: Expression = self.jobs().map(|leader| count(leader, |tariff| tariff.standing)).sum();
            let started =
                self.jobs().map(|leader| count(leader, |tariff| usize::from(tariff.standing == 0))).collect_vec();
            for leader in self.jobs() {
                let mut at_once = standing.clone();
                for other in self.jobs().filter(|_| may_start(offer)) {
                    let is_there = self.model.real(0.0, 1.0);
                    self.model.require(
                        (is_there - covers[other][leader].clone() - started[other].clone() - started[leader].clone())
                            .geq(-2),
                    );
                    at_once += is_there;
                }
                self.model.require(at_once.leq(limit));
            }
        }
    }

    /// Overall cost, less what counts as testing.
    fn overprovisioning(&mut self) -> Expression {
        let (setting, mut unused) = (self.setting, self.cost.clone());
        for leader in self.jobs() {
            let mut shares = vec![Expression::default(); self.starts.len()];
            for lease in &self.leases[leader] {
                let tariff = &setting.tariffs[lease.tariff];
                let size = lease.least;
                let worth = tariff.worth.spread(Quantity::instance(size));
                unused -= lease
                    .size
                    .iter()
                    .zip(worth.0)
                    .map(|(size, worth)| size.clone() * (worth * tariff.overhead.hours()))
                    .sum::<Expression>();
                for (task, share) in setting.suite.tasks.iter().zip(&mut shares) {
                    let is_here = self.model.real(0.0, 1.0);
                    self.model.require((is_here - lease.is_chosen).leq(0));
                    *share += is_here;
                    unused -= is_here * (worth.of(task.footprint.share_of(size)) * task.duration.hours());
                }
            }
            for (job, share) in shares.into_iter().enumerate() {
                self.model.require((share - self.is_on[job][leader].clone()).eq(0));
            }
        }
        unused
    }

    fn decode(&self, values: &Values) -> Option<Fleet<'s>> {
        let setting = self.setting;
        let start = |job: usize| Millis((values.of(self.starts[job]) * 1000.0).round() as i64);
        let mut fleet = Fleet::new(setting, None);
        for leader in self.jobs().filter(|&leader| values.is_set(&self.is_on[leader][leader])) {
            let lease = self.leases[leader].iter().find(|lease| values.is_set(lease.is_chosen))?;
            let shape = setting
                .shape(lease.tariff, Size::at_least(lease.size.each_ref().map(|amount| values.of(amount) - 4e-6)))?;
            let machine = fleet.open(shape);
            for job in self.jobs().filter(|&job| values.is_set(&self.is_on[job][leader])) {
                let lead = if job == leader { fleet.opening_lead(&shape) } else { Millis::ZERO };
                fleet.put(job, Spot { machine, start: start(job), lead });
            }
        }
        let requests = fleet.spots.iter().map(|spot| spot.map(|spot| spot.start - spot.lead)).collect::<Option<_>>()?;
        fleet.pins = (setting.plan != Plan::Free).then_some(requests);
        fleet.refit_all();
        Some(fleet)
    }
}

/// With an `instance` price, or a job that takes all of it, what is used of a custom size is not linear in that size.
fn is_linear(setting: &Setting, tariff: &Tariff) -> bool {
    setting.objective == Objective::Overall
        || tariff.worth.0[INSTANCE] == 0.0 && setting.suite.tasks.iter().all(|task| !task.footprint.is_whole)
}

/// The least and the largest useful size for a leader that needs `need`: as one range or, where the objective is not
/// linear over that and the sizes are few, one by one.
fn size_ranges(setting: &Setting, tariff: &Tariff, need: Size) -> Vec<(Size, Size)> {
    const MOST_LISTED: usize = 30;
    let ample = match setting.kind() {
        Kind::Vm => setting.suite.total,
        Kind::Runner => setting.suite.largest,
        _ => need,
    };
    let Some((least, most)) =
        tariff.offer.size_for(need).zip(tariff.offer.size_for(ample.meet(tariff.offer.largest())))
    else {
        return Vec::new();
    };
    let amounts = |lane: usize| {
        let next =
            move |&amount: &i64| tariff.offer.sizes[lane].at_least(amount + 1).filter(|&next| next <= most.0[lane]);
        std::iter::successors(Some(least.0[lane]), next)
    };
    let sizes =
        (0..4).map(amounts).multi_cartesian_product().map(|amounts| Size(std::array::from_fn(|lane| amounts[lane])));
    let sizes = sizes.take(MOST_LISTED + 1).map(|size| (size, size)).collect_vec();
    if is_linear(setting, tariff) || sizes.len() > MOST_LISTED { vec![(least, most)] } else { sizes }
}

/// Floors bound the overall cost. Overprovisioning needs the cost itself, since a floor could fall below what is used.
fn formula<'t>(setting: &Setting, tariff: &'t Tariff) -> &'t Formula {
    if setting.objective == Objective::Overall { &tariff.floor } else { &tariff.estimate }
}

/// Amounts whose sums, added to `least`, give the sizes on sale up to `most`. Of a list's, at most one is taken.
fn parts(sizes: &Sizes, least: i64, most: i64) -> Vec<i64> {
    match sizes {
        Sizes::Range { step, .. } => {
            std::iter::successors(Some(*step), |part| Some(2 * part)).take_while(|part| least + part <= most).collect()
        }
        Sizes::List(amounts) => {
            amounts.iter().filter(|&&amount| least < amount && amount <= most).map(|amount| amount - least).collect()
        }
    }
}
