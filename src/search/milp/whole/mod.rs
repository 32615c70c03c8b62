//! A whole setting as one MILP: which instances, under which tariffs and at which sizes, and every job's start.
//!
//! Each instance is named after its first job, its leader, so there is one possible instance for each job.

mod lease;
mod rules;

use good_lp::{Expression, Variable};
use lease::{formula, is_linear, size_ranges};

use super::cumulative::Interval;
use super::model::{Answer, Model, Values};
use crate::base::units::{Millis, Quantity, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::search::Objective;
use crate::search::control::Clock;
use crate::search::fleet::{Fleet, Spot};
use crate::search::prove::Finding;
use crate::search::setting::Setting;
use crate::search::tariff::Tariff;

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
