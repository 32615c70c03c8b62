//! A whole subproblem as one MILP: which instances, under which tariffs and at which sizes, and every job's start.
//!
//! Each instance is named after its first job, its leader, so there is one possible instance for each job and no two
//! solutions differ only in their numbering. Every deployment is a solution that costs its floors, so the MILP's dual
//! bound is a lower bound.

mod lease;
mod rules;

use good_lp::{Expression, Variable};

use super::cumulative::Interval;
use super::program::{ACCURACY, Milp, Solved, Values};
use crate::base::units::{Millis, Quantity, Size, to_natural};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::solver::budget::Clock;
use crate::solver::finding::Finding;
use crate::solver::fleet::{Assignment, Fleet};
use crate::solver::options::Objective;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::tariff::Tariff;
use lease::{formula, is_linear, size_ranges};

/// Whether HiGHS has a fair chance of closing the subproblem.
pub(crate) fn is_small(subproblem: &Subproblem) -> bool {
    let jobs = subproblem.job_count();
    jobs <= if subproblem.kind() == Kind::Container { 10 } else { 7 } && jobs * subproblem.tariffs.len() <= 120
}

/// Finds the best fleet among those whose instances do better than `cutoff`.
pub(crate) fn solve_whole<'s>(
    subproblem: &'s Subproblem<'s>,
    cutoff: Option<f64>,
    nodes: u64,
    clock: &Clock,
) -> Finding<'s> {
    if subproblem.objective == Objective::Overall {
        return solve(subproblem, nodes, clock, |whole| {
            whole.milp.require(whole.cost.clone().leq(cutoff.unwrap_or(f64::INFINITY)));
            (whole.cost.clone(), cutoff)
        });
    }
    let is_posed_exactly = |tariff: &Tariff| {
        size_ranges(subproblem, tariff, Size::ZERO).iter().all(|range| range.0 == range.1)
            || is_linear(subproblem, tariff)
    };
    let is_exact = subproblem
        .tariffs
        .iter()
        .all(|tariff| tariff.is_exact && tariff.pool_idle.is_none() && is_posed_exactly(tariff));
    let mut least = solve(subproblem, nodes, clock, |whole| (whole.overprovisioning(), None));
    if let Some(bound) = least.bound.filter(|bound| least.is_final && bound.is_finite()) {
        let cheapest = solve(subproblem, nodes, clock, |whole| {
            let overprovisioning = whole.overprovisioning();
            whole.milp.require(overprovisioning.leq(bound + ACCURACY * (1.0 + bound.abs())));
            (whole.cost.clone(), None)
        });
        least.tie_bound = cheapest.bound.filter(|bound| is_exact && bound.is_finite());
        least.fleet = cheapest.fleet.into_iter().chain(least.fleet).min_by(|a, b| a.score.total_cmp(&b.score));
    }
    least.bound = least.bound.filter(|bound| is_exact || bound.is_infinite());
    least
}

/// `pose` gives the objective, and the cutoff that it put on it.
fn solve<'s>(
    subproblem: &'s Subproblem<'s>,
    nodes: u64,
    clock: &Clock,
    pose: impl FnOnce(&mut Whole) -> (Expression, Option<f64>),
) -> Finding<'s> {
    let mut whole = Whole::new(subproblem);
    whole.each_job_has_one_instance();
    whole.instances_span_their_jobs();
    whole.jobs_keep_their_order();
    whole.instances_hold_their_jobs();
    whole.locks_hold();
    whole.offers_stay_within_limits();
    let (objective, cutoff) = pose(&mut whole);
    let cutoff = cutoff.unwrap_or(f64::INFINITY);
    match std::mem::take(&mut whole.milp).minimise(objective, nodes, clock) {
        Solved::Infeasible => Finding { bound: Some(cutoff), is_final: true, ..Finding::default() },
        Solved::Bounded { bound, values, is_optimal } => {
            let fleet = values.and_then(|values| whole.decode(&values));
            // HiGHS's tolerances let its optimum fall a hair below the same fleet priced exactly.
            let exact = fleet
                .as_ref()
                .map(|fleet| fleet.score)
                .filter(|score| is_optimal && (score - bound).abs() <= 10.0 * ACCURACY * bound.abs());
            let bound = exact.filter(|_| subproblem.objective == Objective::Overall).unwrap_or(bound).min(cutoff);
            Finding { fleet, bound: Some(bound), tie_bound: None, is_final: is_optimal }
        }
        Solved::Unknown => Finding::default(),
    }
}

/// One tariff on one leader's instance.
struct TariffChoice {
    tariff: usize,
    least: Size,
    is_chosen: Variable,
    /// In seconds.
    busy: Variable,
    size: [Expression; 4],
}

struct Whole<'s> {
    subproblem: &'s Subproblem<'s>,
    milp: Milp,
    tick: f64,
    horizon: f64,
    starts: Vec<Variable>,
    /// For each job and each leader: whether the job is on that leader's instance.
    is_on: Vec<Vec<Expression>>,
    /// For each leader.
    leases: Vec<Vec<TariffChoice>>,
    cost: Expression,
}

impl<'s> Whole<'s> {
    fn new(subproblem: &'s Subproblem<'s>) -> Whole<'s> {
        let (activities, mut milp) = (&subproblem.project.activities, Milp::default());
        let job_times = activities.iter().flat_map(|activity| {
            activity.claims.iter().flat_map(|claim| <[Millis; 2]>::from(claim.span(Millis::ZERO, activity.duration)))
        });
        let tariff_times = subproblem.tariffs.iter().flat_map(|tariff| {
            let meter = formula(subproblem, tariff).meter;
            [
                tariff.lead,
                tariff.longest,
                meter.extra,
                meter.minimum,
                if meter.period > Millis::TICK { meter.period } else { Millis::ZERO },
            ]
        });
        let pins = subproblem.pins.iter().flat_map(|pins| pins.iter().copied());
        let tick = job_times
            .chain(tariff_times)
            .chain(pins)
            .chain([subproblem.deadline, subproblem.teardown()])
            .fold(Millis::ZERO, Millis::gcd);
        let starts = activities
            .iter()
            .map(|activity| milp.real(0.0, (subproblem.due() - activity.tail).seconds().max(0.0)))
            .collect();
        let mut may_host = |job: usize, leader: usize| {
            let may = job == leader || subproblem.kind() != Kind::Container;
            if may { milp.binary().into() } else { Expression::default() }
        };
        let is_on = (0..activities.len())
            .map(|job| (0..activities.len()).map(|leader| may_host(job, leader)).collect())
            .collect();
        let (tick, horizon) = (tick.max(Millis::TICK).seconds(), 2.0 * subproblem.deadline.seconds());
        let mut whole =
            Whole { subproblem, milp, tick, horizon, starts, is_on, leases: Vec::new(), cost: Expression::default() };
        for (leader, activity) in activities.iter().enumerate() {
            let usable =
                subproblem.tariffs.iter().enumerate().filter(|(_, tariff)| activity.duration <= tariff.longest);
            let ranges = usable.flat_map(|(index, tariff)| {
                size_ranges(subproblem, tariff, activity.alone).into_iter().map(move |range| (index, range))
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
        self.subproblem.project.activities[job].duration.seconds()
    }

    fn over_leases(&self, leader: usize, term: impl Fn(&TariffChoice, &Tariff) -> Expression) -> Expression {
        self.leases[leader].iter().map(|lease| term(lease, &self.subproblem.tariffs[lease.tariff])).sum()
    }

    fn lead(&self, leader: usize) -> Expression {
        self.over_leases(leader, |lease, tariff| lease.is_chosen * tariff.lead.seconds())
    }

    fn busy(&self, leader: usize) -> Expression {
        self.over_leases(leader, |lease, _| lease.busy.into())
    }

    /// From a job's request to its end.
    fn held(&self, job: usize) -> Interval {
        let lead = if self.subproblem.kind() == Kind::Vm { Expression::default() } else { self.lead(job) };
        Interval { from: self.starts[job] - lead, to: self.starts[job] + self.duration(job) }
    }

    /// Overall cost, less what counts as testing.
    fn overprovisioning(&mut self) -> Expression {
        let (subproblem, mut unused) = (self.subproblem, self.cost.clone());
        for leader in self.jobs() {
            let mut shares = vec![Expression::default(); self.starts.len()];
            for lease in &self.leases[leader] {
                let tariff = &subproblem.tariffs[lease.tariff];
                let size = lease.least;
                let worth = tariff.worth.spread(Quantity::instance(size));
                unused -= lease
                    .size
                    .iter()
                    .zip(worth.0)
                    .map(|(size, worth)| size.clone() * (worth * tariff.overhead.hours()))
                    .sum::<Expression>();
                for (activity, share) in subproblem.project.activities.iter().zip(&mut shares) {
                    let is_here = self.milp.real(0.0, 1.0);
                    self.milp.require((is_here - lease.is_chosen).leq(0));
                    *share += is_here;
                    unused -= is_here * (worth.of(activity.footprint.share_of(size)) * activity.duration.hours());
                }
            }
            for (job, share) in shares.into_iter().enumerate() {
                self.milp.require((share - self.is_on[job][leader].clone()).eq(0));
            }
        }
        unused
    }

    fn decode(&self, values: &Values) -> Option<Fleet<'s>> {
        let subproblem = self.subproblem;
        let start = |job: usize| Millis((values.of(self.starts[job]) * 1000.0).round() as i64);
        let mut fleet = Fleet::new(subproblem, None);
        for leader in self.jobs().filter(|&leader| values.is_set(&self.is_on[leader][leader])) {
            let lease = self.leases[leader].iter().find(|lease| values.is_set(lease.is_chosen))?;
            let shape = subproblem.shape(
                lease.tariff,
                Size(lease.size.each_ref().map(|amount| (values.of(amount) / to_natural(1)).round() as i64)),
            )?;
            let machine = fleet.open(shape);
            for job in self.jobs().filter(|&job| values.is_set(&self.is_on[job][leader])) {
                let lead = if job == leader { fleet.opening_lead(&shape) } else { Millis::ZERO };
                fleet.put(job, Assignment { machine, start: start(job), lead });
            }
        }
        let requests = fleet
            .assignments
            .iter()
            .map(|assignment| assignment.map(|assignment| assignment.start - assignment.lead))
            .collect::<Option<_>>()?;
        fleet.pins = (subproblem.plan != Plan::Free).then_some(requests);
        fleet.refit_all();
        Some(fleet)
    }
}
