//! What is known about one setting, and the tasks that find out more.

use fastrand::Rng;

use super::bound::{Bounds, Extras, quick_bounds};
use super::candidates::Role;
use super::control::Budget;
use super::descend::{Descent, on_one};
use super::evolve::evolve;
use super::fleet::{Fleet, build, hurry, improve, shrink};
use super::milp::{is_small, mix_bound, solve_whole};
use super::obstacle::Blocked;
use super::project::{Project, most_instances};
use super::prove::{self, Finding, PoolPrice};
use super::ranking::{Priced, tolerance};
use super::setting::Setting;
use super::{Objective, Question, Solvers, exact, stages, subsets};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::deployment::Plan;

const MOST_JOBS_RESTARTED: usize = 40;

pub(super) struct Candidate<'s> {
    pub(super) setting: &'s Setting<'s>,
    pub(super) role: Role,
    pub(super) group: usize,
    pub(super) extras: Extras,
    pub(super) bounds: Bounds,
    pub(super) blocked: Option<Blocked>,
    pub(super) is_built: bool,
    /// The best by the estimates, which the heuristics go on from.
    fleet: Option<Fleet<'s>>,
    /// The best by the bill that passed the checker.
    pub(super) best: Option<Priced>,
    /// The tasks that have nothing more to give.
    finished: Vec<Task>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Task {
    /// A first fleet.
    Build,
    /// A better fleet, by the heuristics.
    Improve,
    /// A shorter run on the same VM.
    Shorten,
    /// Exact search on the pooled project.
    Exact,
    /// The cheapest split of the jobs into sets, one for each instance.
    Subsets,
    /// The MILP over whole numbers of instances.
    Mix,
    /// The MILP of the whole setting.
    Whole,
}

/// What a task returns: its finding, the fleet priced, and any floors that it raised.
pub(super) struct Report<'s> {
    finding: Finding<'s>,
    priced: Option<Priced>,
    floors: Bounds,
}

impl<'s> Candidate<'s> {
    pub(super) fn new(
        setting: &'s Setting<'s>,
        role: Role,
        group: usize,
        extras: Extras,
        bounds: Bounds,
        blocked: Option<Blocked>,
    ) -> Self {
        let bounds =
            if blocked.is_some() { Bounds { objective: f64::INFINITY, overall: f64::INFINITY } } else { bounds };
        Candidate {
            setting,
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
    pub(super) fn may_beat(&self, rival: Option<&Priced>) -> bool {
        let Some(rival) = rival else { return self.bounds.objective.is_finite() };
        let (value, overall) = (self.setting.objective.of(rival.bill.cost), rival.bill.cost.overall);
        self.bounds.objective < value - tolerance(value)
            || self.bounds.objective <= value + tolerance(value) && self.bounds.overall < overall - tolerance(overall)
    }

    pub(super) fn has_fleet(&self) -> bool {
        self.fleet.is_some()
    }

    /// The proofs that apply to it and may still tell something.
    pub(super) fn proofs(&self, solvers: Solvers) -> Vec<Task> {
        let setting = self.setting;
        let has_staircase = PoolPrice::new(setting).is_some();
        let applies = |task: &Task| match task {
            Task::Exact => {
                solvers != Solvers::MilpOnly
                    && (has_staircase || self.fleet.is_none() && setting.job_count() <= exact::MOST_JOBS)
            }
            Task::Subsets => solvers != Solvers::MilpOnly && subsets::applies(setting),
            Task::Mix => {
                solvers == Solvers::All
                    && setting.kind() != Kind::Container
                    && !has_staircase
                    && setting.tariffs.len() <= 64
            }
            _ => solvers == Solvers::MilpOnly || solvers == Solvers::All && is_small(setting),
        };
        [Task::Exact, Task::Subsets, Task::Mix, Task::Whole]
            .into_iter()
            .filter(|task| !self.finished.contains(task))
            .filter(applies)
            .collect()
    }

    /// `to_beat` is the objective below which a deployment would matter. Tasks change nothing, so that many can run at once.
    pub(super) fn run(
        &self,
        task: Task,
        question: &Question,
        to_beat: Option<f64>,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Report<'s> {
        let (setting, objective) = (self.setting, self.setting.objective);
        let cutoff = to_beat.map(|value| self.extras.leaves(objective, value));
        let found = |fleet| Finding { fleet, ..Finding::default() };
        let mut floors = Bounds::default();
        let finding = match task {
            Task::Build => {
                if matches!(self.role, Role::Narrowed | Role::Family) {
                    floors = quick_bounds(setting, question.options.solvers, &budget.clock);
                }
                found(
                    cutoff
                        .is_none_or(|cutoff| floors.objective <= cutoff + tolerance(cutoff))
                        .then(|| self.first_fleet(rng, budget))
                        .flatten(),
                )
            }
            Task::Improve => found(
                self.fleet
                    .clone()
                    .or_else(|| self.first_fleet(rng, budget))
                    .map(|fleet| self.improve(fleet, rng, budget)),
            ),
            Task::Shorten => found(self.shorten(rng, budget)),
            Task::Exact => match PoolPrice::new(setting) {
                Some(price) => {
                    // A tie matters under the overprovisioning objective, since overall cost breaks it.
                    let below = cutoff.map_or(f64::INFINITY, |cutoff| {
                        cutoff + if objective == Objective::Overall { 0.0 } else { 3.0 * tolerance(cutoff) }
                    });
                    prove::staircase(setting, &price, below, rng, budget)
                }
                None => prove::feasibility(setting, rng, budget),
            },
            Task::Subsets | Task::Mix => {
                let bound = if task == Task::Mix {
                    mix_bound(setting, Some(300), &budget.clock)
                } else {
                    subsets::subset_bound(setting, budget)
                };
                floors.overall = bound.unwrap_or(0.0);
                Finding {
                    bound: floors.overall.is_infinite().then_some(f64::INFINITY),
                    is_final: bound.is_some(),
                    ..Finding::default()
                }
            }
            Task::Whole => {
                let nodes =
                    if question.options.solvers == Solvers::MilpOnly { u64::MAX } else { budget.steps() / 20_000 + 50 };
                solve_whole(setting, cutoff, nodes, &budget.clock)
            }
        };
        let is_new =
            |fleet: &&Fleet| task != Task::Improve || self.fleet.as_ref().is_none_or(|old| fleet.score < old.score);
        let priced = finding.fleet.as_ref().filter(is_new).and_then(|fleet| Priced::new(question, fleet));
        Report { finding, priced, floors }
    }

    /// Whether a report proves that nothing here does better than `to_beat`, or than what the report itself found.
    pub(super) fn is_closed_by(&self, report: &Report, to_beat: Option<f64>) -> bool {
        let floor =
            report.finding.bound.filter(|_| report.finding.is_final && self.setting.objective == Objective::Overall);
        let values = to_beat.into_iter().chain(report.priced.as_ref().map(|priced| priced.bill.cost.overall));
        let best = values.fold(f64::MAX, f64::min);
        floor.is_some_and(|floor| {
            self.extras.around(Objective::Overall, Bounds { objective: floor, overall: floor }).objective
                >= best - tolerance(best)
        })
    }

    fn first_fleet(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let setting = self.setting;
        match setting.plan {
            Plan::Current => build(setting, setting.pins.clone(), rng, budget),
            Plan::Stages => stages::build_stages(&Project::new(setting), rng, budget),
            Plan::Free => build(setting, None, rng, budget)
                .or_else(|| budget.share(0.9, |budget| self.evolved(rng, budget)))
                .or_else(|| {
                    let mut fleet = hurry(setting, None, setting.due(), &mut Vec::new(), rng, budget)
                        .filter(|fleet| fleet.makespan() <= setting.due())?;
                    fleet.refit_all();
                    Some(fleet)
                }),
        }
    }

    /// A schedule of the pooled project that meets the deadline, where the real instances can follow it.
    fn evolved(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let project = Project::new(self.setting);
        // A pool of several limited instances has more room than they have apart, and runners wait for their startup.
        let is_close =
            self.setting.kind() == Kind::Container || most_instances(self.setting).is_none_or(|count| count == 1);
        let lanes = (is_close && project.is_faithful()).then(|| project.lanes(project.most_room()))?;
        prove::realise(&project, &evolve(&project, &lanes, project.window, &[], rng, budget)?, rng, budget)
    }

    fn improve(&self, mut fleet: Fleet<'s>, rng: &mut Rng, budget: &mut Budget) -> Fleet<'s> {
        let setting = self.setting;
        let is_overall = setting.objective == Objective::Overall;
        let enough =
            if is_overall { self.extras.leaves(setting.objective, self.bounds.objective) * (1.0 + 1e-9) } else { 0.0 };
        let project = Project::new(setting);
        let descent = Descent::new(&project);
        if let Some(descent) = &descent {
            fleet = budget.share(0.1, |budget| descent.hasten(fleet, rng, budget));
        }
        if let Some(descent) = descent.filter(|descent| descent.least_score() < fleet.score) {
            let is_flat = setting.tariffs.iter().all(|tariff| tariff.estimate.is_flat());
            fleet = budget.share(if is_flat { 0.9 } else { 0.12 }, |budget| descent.run(fleet, enough, rng, budget));
        }
        if setting.plan == Plan::Stages {
            fleet = budget.share(0.5, |budget| stages::regroup(&project, fleet, rng, budget));
        }
        let polish = |mut fleet: Fleet<'s>, rng: &mut Rng, budget: &mut Budget| {
            // Annealing is the surer search on a small fleet, and the quicker one on a very large fleet.
            let jobs = setting.job_count() as f64;
            fleet = budget.share((0.05 + (20.0 / jobs).powi(2) + jobs / 1e4).min(0.7), |budget| {
                improve(fleet, enough, rng, budget)
            });
            if fleet.score > enough {
                fleet = budget.share(0.9, |budget| shrink(fleet, rng, budget));
            }
            improve(fleet, enough, rng, budget)
        };
        // A small fleet soon settles on one set of shapes, so it is begun afresh many times.
        let fresh = (setting.job_count() <= MOST_JOBS_RESTARTED)
            .then(|| build(setting, fleet.pins.clone(), rng, budget))
            .flatten();
        let steps = 4000 * (setting.job_count() as u64).pow(2);
        while let Some(fresh) = fresh.as_ref().filter(|_| budget.progress() < 0.75 && fleet.score > enough) {
            let other = budget.within(steps, |budget| polish(fresh.clone(), rng, budget));
            fleet = if other.score < fleet.score { other } else { fleet };
        }
        polish(fleet, rng, budget)
    }

    fn shorten(&self, rng: &mut Rng, budget: &mut Budget) -> Option<Fleet<'s>> {
        let fleet = self.fleet.as_ref().filter(|fleet| self.setting.plan == Plan::Free && fleet.live().count() == 1)?;
        let shape = fleet
            .live()
            .map(|machine| fleet.machines[machine].shape)
            .next()
            .filter(|_| self.setting.kind() == Kind::Vm)?;
        let longest_chain = self.setting.suite.tasks.iter().map(|task| task.tail).max().unwrap_or(Millis::ZERO);
        on_one(&Project::new(self.setting), &shape, longest_chain, &mut fleet.order(), rng, budget)
    }

    pub(super) fn absorb(&mut self, task: Task, Report { finding, priced, mut floors }: Report<'s>) {
        let objective = self.setting.objective;
        self.is_built |= task == Task::Build;
        self.finished.extend(finding.is_final.then_some(task));
        if let Some(fleet) = finding.fleet.filter(|fleet| self.fleet.as_ref().is_none_or(|old| fleet.score < old.score))
        {
            self.fleet = Some(fleet);
        }
        if let Some(priced) =
            priced.filter(|priced| self.best.as_ref().is_none_or(|old| priced.compare(old, objective).is_lt()))
        {
            self.best = Some(priced);
        }
        floors.objective = floors.objective.max(finding.bound.unwrap_or(0.0));
        let overall = if objective == Objective::Overall { floors.objective } else { finding.tie_bound.unwrap_or(0.0) };
        floors.overall = floors.overall.max(overall);
        self.bounds = self.bounds.join(self.extras.around(objective, floors));
        if self.bounds.objective.is_infinite() && self.blocked.is_none() {
            self.blocked = Some(Blocked::exhausted(self.setting));
        }
    }
}
