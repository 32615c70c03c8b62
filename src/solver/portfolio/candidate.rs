//! What is known about one subproblem, and the tasks that find out more.

use fastrand::Rng;

use super::enumerate::Role;
use crate::base::units::money::tolerance;
use crate::base::units::{Millis, NOISE};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::solver::bounds::extras::Extras;
use crate::solver::bounds::quick::quick_bounds;
use crate::solver::bounds::{Floors, set_partition};
use crate::solver::budget::Budget;
use crate::solver::exact::branch_and_bound;
use crate::solver::exact::staircase::{PoolPrice, feasibility, staircase};
use crate::solver::finding::Finding;
use crate::solver::fleet::Fleet;
use crate::solver::heuristics::downsizing::{Downsizing, shortest_on_one_vm};
use crate::solver::heuristics::fleet_reduction::reduce_fleet;
use crate::solver::heuristics::genetic::breed_orders;
use crate::solver::heuristics::list_scheduling::{list_schedule, realise};
use crate::solver::heuristics::order_annealing::anneal_order;
use crate::solver::heuristics::ruin_and_recreate::ruin_and_recreate;
use crate::solver::heuristics::stage_grouping;
use crate::solver::milp::mix::mix_bound;
use crate::solver::milp::whole::{is_small, solve_whole};
use crate::solver::obstacle::Blocked;
use crate::solver::options::{Objective, Solvers};
use crate::solver::params::{IMPROVEMENT, RACE};
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::pooled::{PooledProject, most_instances};

/// One subproblem, with its best deployment and its best bound so far.
pub(crate) struct Candidate<'s> {
    pub(crate) subproblem: &'s Subproblem<'s>,
    pub(crate) role: Role,
    pub(crate) group: usize,
    pub(crate) extras: Extras,
    pub(crate) bounds: Floors,
    pub(crate) blocked: Option<Blocked>,
    pub(crate) is_built: bool,
    /// The best by the estimates, which the heuristics go on from.
    fleet: Option<Fleet<'s>>,
    /// The best by the bill that passed the checker.
    pub(crate) best: Option<Solution>,
    /// The tasks that have nothing more to give.
    finished: Vec<Method>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    /// A first fleet.
    Build,
    /// A better fleet, by the heuristics.
    Improve,
    /// A shorter run on the same VM.
    Shorten,
    /// Exact search on the pooled project.
    Exact,
    /// The cheapest split of the jobs into sets, one for each instance.
    SetPartition,
    /// The MILP over whole numbers of instances.
    Mix,
    /// The MILP of the whole subproblem.
    Whole,
}

/// What a task returns: its finding, the fleet priced, and any floors that it raised.
pub(crate) struct PricedFinding<'s> {
    finding: Finding<'s>,
    solution: Option<Solution>,
    floors: Floors,
}

impl<'s> Candidate<'s> {
    pub(crate) fn new(
        subproblem: &'s Subproblem<'s>,
        role: Role,
        group: usize,
        extras: Extras,
        bounds: Floors,
        blocked: Option<Blocked>,
    ) -> Self {
        let bounds =
            if blocked.is_some() { Floors { objective: f64::INFINITY, overall: f64::INFINITY } } else { bounds };
        Candidate {
            subproblem,
            role,
            group,
            extras,
            bounds,
            blocked,
            is_built: false,
            fleet: None,
            best: None,
            finished: Vec::new(),
        }
    }

    /// Whether its bounds leave room for a deployment that is better than `rival`.
    pub(crate) fn may_beat(&self, rival: Option<&Solution>) -> bool {
        let Some(rival) = rival else { return self.bounds.objective.is_finite() };
        let (value, overall) = (self.subproblem.objective.of(rival.bill.cost), rival.bill.cost.overall);
        self.bounds.objective < value - tolerance(value)
            || self.bounds.objective <= value + tolerance(value) && self.bounds.overall < overall - tolerance(overall)
    }

    pub(crate) fn has_fleet(&self) -> bool {
        self.fleet.is_some()
    }

    /// The proofs that apply to it and may still tell something.
    pub(crate) fn proofs(&self, scope: &Scope) -> Vec<Method> {
        let (subproblem, solvers) = (self.subproblem, scope.options.solvers);
        let has_staircase = PoolPrice::new(subproblem).is_some();
        let applies = |method: &Method| match method {
            Method::Exact => {
                solvers != Solvers::MilpOnly
                    && (has_staircase || self.fleet.is_none() && subproblem.job_count() <= branch_and_bound::MOST_JOBS)
            }
            Method::SetPartition => {
                solvers != Solvers::MilpOnly && !scope.is_for_a_hint && set_partition::applies(subproblem)
            }
            Method::Mix => {
                solvers == Solvers::All
                    && subproblem.kind() != Kind::Container
                    && !has_staircase
                    && subproblem.tariffs.len() <= RACE.most_tariffs_mixed
            }
            // Shorter jobs can leave a runner waiting longer between two of them, and this MILP would bill that wait.
            _ if scope.averaged.is_some() && subproblem.kind() != Kind::Vm => false,
            _ => solvers == Solvers::MilpOnly || solvers == Solvers::All && is_small(subproblem),
        };
        [Method::Exact, Method::SetPartition, Method::Mix, Method::Whole]
            .into_iter()
            .filter(|method| !self.finished.contains(method))
            .filter(applies)
            .collect()
    }

    /// `to_beat` is the objective below which a deployment would matter. Tasks change nothing, so that many can run at
    /// once.
    pub(crate) fn run(
        &self,
        method: Method,
        scope: &Scope,
        to_beat: Option<f64>,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> PricedFinding<'s> {
        let (subproblem, objective) = (self.subproblem, self.subproblem.objective);
        let cutoff = to_beat.map(|value| self.extras.leaves(objective, value));
        let found = |fleet| Finding { fleet, ..Finding::default() };
        let mut floors = Floors::default();
        let finding = match method {
            Method::Build => {
                if matches!(self.role, Role::Narrowed | Role::Family) {
                    floors = quick_bounds(subproblem, scope.options.solvers, &budget.clock);
                }
                found(
                    cutoff
                        .is_none_or(|cutoff| floors.objective <= cutoff + tolerance(cutoff))
                        .then(|| self.first_fleet(rng, budget))
                        .flatten(),
                )
            }
            Method::Improve => found(
                self.fleet
                    .clone()
                    .or_else(|| self.first_fleet(rng, budget))
                    .map(|fleet| self.improve(fleet, rng, budget)),
            ),
            Method::Shorten => found(self.shorten(rng, budget)),
            Method::Exact => match PoolPrice::new(subproblem) {
                Some(price) => {
                    // A tie matters under the overprovisioning objective, since overall cost breaks it.
                    let below = cutoff.map_or(f64::INFINITY, |cutoff| {
                        cutoff + if objective == Objective::Overall { 0.0 } else { 3.0 * tolerance(cutoff) }
                    });
                    staircase(subproblem, &price, below, rng, budget)
                }
                None => feasibility(subproblem, rng, budget),
            },
            Method::SetPartition | Method::Mix => {
                let bound = if method == Method::Mix {
                    mix_bound(subproblem, Some(RACE.mix_nodes), &budget.clock)
                } else {
                    set_partition::set_partition_bound(subproblem, budget)
                };
                floors.overall = bound.unwrap_or(0.0);
                Finding {
                    bound: floors.overall.is_infinite().then_some(f64::INFINITY),
                    is_final: bound.is_some(),
                    ..Finding::default()
                }
            }
            Method::Whole => {
                let nodes = if scope.options.solvers == Solvers::MilpOnly {
                    u64::MAX
                } else {
                    budget.steps() / RACE.steps_for_a_node + RACE.least_nodes
                };
                solve_whole(subproblem, cutoff, nodes, &budget.clock)
            }
        };
        let is_new =
            |fleet: &&Fleet| method != Method::Improve || self.fleet.as_ref().is_none_or(|old| fleet.score < old.score);
        let solution = finding.fleet.as_ref().filter(is_new).and_then(|fleet| Solution::of_fleet(scope, fleet));
        PricedFinding { finding, solution, floors }
    }

    /// Whether a report proves that nothing here does better than `to_beat`, or than what the report itself found.
    pub(crate) fn is_closed_by(&self, report: &PricedFinding, to_beat: Option<f64>) -> bool {
        let floor =
            report.finding.bound.filter(|_| report.finding.is_final && self.subproblem.objective == Objective::Overall);
        let values = to_beat.into_iter().chain(report.solution.as_ref().map(|solution| solution.bill.cost.overall));
        let best = values.fold(f64::MAX, f64::min);
        floor.is_some_and(|floor| self.extras.overall(floor) >= best - tolerance(best))
    }

    fn first_fleet(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let subproblem = self.subproblem;
        match subproblem.plan {
            Plan::Current => list_schedule(subproblem, subproblem.pins.clone(), rng, budget),
            Plan::Stages => stage_grouping::build_stages(&PooledProject::new(subproblem), rng, budget),
            Plan::Free => list_schedule(subproblem, None, rng, budget)
                .or_else(|| budget.share(IMPROVEMENT.breeding, |budget| self.bred(rng, budget)))
                .or_else(|| {
                    let mut fleet = anneal_order(subproblem, None, subproblem.due(), &mut Vec::new(), rng, budget)
                        .filter(|fleet| fleet.makespan() <= subproblem.due())?;
                    fleet.refit_all();
                    Some(fleet)
                }),
        }
    }

    /// A schedule of the pooled project that meets the deadline, where the real instances can follow it.
    fn bred(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let pooled = PooledProject::new(self.subproblem);
        // A pool of several limited instances has more room than they have apart, and runners wait for their startup.
        let is_close =
            self.subproblem.kind() == Kind::Container || most_instances(self.subproblem).is_none_or(|count| count == 1);
        let cumulatives = (is_close && pooled.is_faithful()).then(|| pooled.cumulatives(pooled.most_room()))?;
        realise(&pooled, &breed_orders(&pooled, &cumulatives, pooled.window, &[], rng, budget)?, rng, budget)
    }

    fn improve(&self, mut fleet: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        let subproblem = self.subproblem;
        let is_overall = subproblem.objective == Objective::Overall;
        let enough = if is_overall {
            self.extras.leaves(subproblem.objective, self.bounds.objective) * (1.0 + NOISE)
        } else {
            0.0
        };
        let pooled = PooledProject::new(subproblem);
        let downsizing = Downsizing::new(&pooled);
        if let Some(downsizing) = &downsizing {
            fleet = budget.share(IMPROVEMENT.shortening, |budget| downsizing.shorten_metered(fleet, rng, budget));
        }
        if let Some(downsizing) = downsizing.filter(|downsizing| downsizing.least_score() < fleet.score) {
            let is_flat = subproblem.tariffs.iter().all(|tariff| tariff.estimate.is_flat());
            fleet = budget
                .share(if is_flat { IMPROVEMENT.downsizing_flat } else { IMPROVEMENT.downsizing_metered }, |budget| {
                    downsizing.run(fleet, enough, rng, budget)
                });
        }
        if subproblem.plan == Plan::Stages {
            fleet = budget.share(IMPROVEMENT.regrouping, |budget| stage_grouping::regroup(&pooled, fleet, rng, budget));
        }
        let polish = |mut fleet: Fleet<'s>, rng: &mut Rng, budget: &mut Budget| {
            fleet = budget.share(IMPROVEMENT.annealing(subproblem.job_count()), |budget| {
                ruin_and_recreate(fleet, enough, rng, budget)
            });
            if fleet.score > enough {
                fleet = budget.share(IMPROVEMENT.reduction, |budget| reduce_fleet(fleet, rng, budget));
            }
            ruin_and_recreate(fleet, enough, rng, budget)
        };
        // A small fleet soon settles on one set of shapes, so it is begun afresh many times.
        let fresh = (subproblem.job_count() <= IMPROVEMENT.most_jobs_restarted)
            .then(|| list_schedule(subproblem, fleet.pins.clone(), rng, budget))
            .flatten();
        let steps = IMPROVEMENT.restart_steps * (subproblem.job_count() as u64).pow(2);
        while let Some(fresh) =
            fresh.as_ref().filter(|_| budget.progress() < IMPROVEMENT.restarts_until && fleet.score > enough)
        {
            let other = budget.within(steps, |budget| polish(fresh.clone(), rng, budget));
            fleet = if other.score < fleet.score { other } else { fleet };
        }
        polish(fleet, rng, budget)
    }

    fn shorten(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let fleet =
            self.fleet.as_ref().filter(|fleet| self.subproblem.plan == Plan::Free && fleet.live().count() == 1)?;
        let shape = fleet
            .live()
            .map(|machine| fleet.machines[machine].shape)
            .next()
            .filter(|_| self.subproblem.kind() == Kind::Vm)?;
        let longest_chain =
            self.subproblem.project.activities.iter().map(|activity| activity.tail).max().unwrap_or(Millis::ZERO);
        shortest_on_one_vm(&PooledProject::new(self.subproblem), &shape, longest_chain, &mut fleet.order(), rng, budget)
    }

    pub(crate) fn absorb(
        &mut self,
        method: Method,
        PricedFinding { finding, solution, mut floors }: PricedFinding<'s>,
    ) {
        let objective = self.subproblem.objective;
        self.is_built |= method == Method::Build;
        self.finished.extend(finding.is_final.then_some(method));
        if let Some(fleet) = finding.fleet.filter(|fleet| self.fleet.as_ref().is_none_or(|old| fleet.score < old.score))
        {
            self.fleet = Some(fleet);
        }
        if let Some(solution) =
            solution.filter(|solution| self.best.as_ref().is_none_or(|old| solution.compare(old, objective).is_lt()))
        {
            self.best = Some(solution);
        }
        floors.objective = floors.objective.max(finding.bound.unwrap_or(0.0));
        let overall = if objective == Objective::Overall { floors.objective } else { finding.tie_bound.unwrap_or(0.0) };
        floors.overall = floors.overall.max(overall);
        self.bounds = self.bounds.join(self.extras.around(objective, floors));
        if self.bounds.objective.is_infinite() && self.blocked.is_none() {
            self.blocked = Some(Blocked::exhausted(self.subproblem));
        }
    }
}
