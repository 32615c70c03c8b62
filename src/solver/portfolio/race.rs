//! Shares the effort out among the subproblems: each round gives more of it to fewer of them.

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use super::candidate::{Candidate, Method, PricedFinding};
use super::enumerate::{Group, Role, enumerate};
use crate::base::units::Millis;
use crate::base::units::money::tolerance;
use crate::solver::bounds::Floors;
use crate::solver::bounds::infeasibility::find_obstacle;
use crate::solver::bounds::quick::quick_bounds;
use crate::solver::budget::{Budget, Clock};
use crate::solver::obstacle::{Blocked, Obstacle};
use crate::solver::options::{Objective, Solvers};
use crate::solver::outcome::{Basis, Found, Proof};
use crate::solver::params::{RACE, RoundParams};
use crate::solver::rounds::{Portfolio, Round, Rounds, Task};
use crate::solver::scope::Scope;
use crate::solver::solution::{Solution, rank};

/// What is wanted of a search.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Query {
    pub(crate) deadline: Millis,
    /// How many rows. With none, the first deployment that meets the deadline will do.
    pub(crate) rows: usize,
    /// As a share of the default effort.
    pub(crate) effort: f64,
}

/// Rows are priced on the demand's sample. `known` is a deployment that meets the deadline already.
pub(crate) fn search(scope: &Scope, query: Query, known: Option<Solution>, clock: &Clock) -> Found<Solution, Blocked> {
    let groups = enumerate(scope, query.deadline);
    let candidates = groups
        .par_iter()
        .enumerate()
        .flat_map_iter(|(index, group)| candidates_of(scope, index, group, clock))
        .collect();
    let steps = RACE.steps(scope.workload.jobs.len()) * query.effort;
    let (mut race, mut rounds) = (Race { scope, query, candidates, known, steps }, Rounds::new(scope.options));
    if scope.options.solvers == Solvers::MilpOnly {
        let is_open = |candidate: &Candidate| candidate.role == Role::Covering && candidate.blocked.is_none();
        let round =
            race.round(race.candidates.iter().positions(is_open).map(|index| (index, Method::Whole)), u64::MAX, clock);
        rounds.run(&mut race, round);
        return race.finish();
    }
    race.build(&mut rounds, clock);
    rounds.run_all(&mut race, RACE.rounds.iter().map(|round| round.effort), clock);
    if query.rows > 0 && !clock.is_over() {
        let rows = race.rows().into_iter().map(|index| (index, Method::Shorten));
        let round = race.round(rows, (steps * RACE.shortening_effort) as u64, clock);
        rounds.run(&mut race, round);
    }
    race.finish()
}

/// Whether the quick floors leave room for a deployment below that overall cost.
pub(crate) fn may_cost_less(scope: &Scope, deadline: Millis, overall: f64, clock: &Clock) -> bool {
    enumerate(scope, deadline).par_iter().any(|Group { base, extras, .. }| {
        extras.around(base.objective, quick_bounds(base, scope.options.solvers, clock)).overall < overall
    })
}

fn candidates_of<'s>(scope: &Scope, index: usize, group: &'s Group<'s>, clock: &Clock) -> Vec<Candidate<'s>> {
    let Group { base, offers, extras, variants } = group;
    let blocked = find_obstacle(base, offers);
    let floors = if blocked.is_some() { Floors::default() } else { quick_bounds(base, scope.options.solvers, clock) };
    let bounds = extras.around(base.objective, floors);
    let blocked = blocked.or_else(|| bounds.overall.is_infinite().then(|| Blocked::exhausted(base)));
    let candidate = |(role, subproblem): &'s (Role, _)| {
        let own = || {
            (*role != Role::Covering || scope.options.plan.is_some())
                .then(|| find_obstacle(subproblem, offers))
                .flatten()
        };
        let blocked = blocked.clone().into_iter().chain(own()).max_by_key(|blocked| blocked.earliest);
        Candidate::new(subproblem, *role, index, *extras, bounds, blocked)
    };
    let mut candidates = variants.iter().map(candidate).collect_vec();
    if candidates.iter().all(|candidate| !candidate.role.covers()) {
        let blocked = blocked.unwrap_or_else(|| Blocked::exhausted(base));
        candidates.push(Candidate::new(base, Role::Covering, index, *extras, bounds, Some(blocked)));
    }
    candidates
}

struct Race<'q, 's> {
    scope: &'q Scope<'q>,
    query: Query,
    candidates: Vec<Candidate<'s>>,
    known: Option<Solution>,
    /// For the whole search.
    steps: f64,
}

#[derive(Clone, Copy)]
struct Work {
    method: Method,
    /// The objective below which a deployment would matter.
    to_beat: Option<f64>,
    /// A bound this high ends the search on its candidate.
    closed_at: Option<f64>,
}

impl Race<'_, '_> {
    fn value(&self, solution: &Solution) -> f64 {
        self.scope.options.objective.of(solution.bill.cost)
    }

    /// The known deployment comes last.
    fn answers(&self) -> (Vec<usize>, Vec<&Solution>) {
        let found = self.candidates.iter().map(|candidate| candidate.best.as_ref()).chain([self.known.as_ref()]);
        found.enumerate().filter_map(|(index, solution)| Some((index, solution?))).unzip()
    }

    fn ranked(&self, rows: usize) -> Vec<(usize, &Solution)> {
        let (owners, answers) = self.answers();
        let ranked = rank(&answers, self.scope.options.objective, rows);
        ranked.into_iter().map(|position| (owners[position], answers[position])).collect()
    }

    fn best(&self) -> Option<&Solution> {
        self.answers()
            .1
            .into_iter()
            .reduce(|best, other| if other.compare(best, self.scope.options.objective).is_lt() { other } else { best })
    }

    /// The candidates that hold the rows.
    fn rows(&self) -> Vec<usize> {
        self.ranked(self.query.rows)
            .into_iter()
            .map(|row| row.0)
            .filter(|&index| index < self.candidates.len())
            .collect()
    }

    /// What a deployment must cost less than to enter the table. Absent while there is room.
    fn entry_value(&self) -> Option<f64> {
        let rows = self.query.rows.max(1);
        self.ranked(rows).get(rows - 1).map(|row| self.value(row.1))
    }

    /// Gives each candidate a first fleet, lowest bound first, unless its bound keeps it out of the table.
    fn build(&mut self, rounds: &mut Rounds, clock: &Clock) {
        let steps = self.steps * RACE.rounds[0].effort;
        let by_bound = |&a: &usize, &b: &usize| {
            let (a, b) = (&self.candidates[a], &self.candidates[b]);
            (a.role > Role::Narrowed)
                .cmp(&(b.role > Role::Narrowed))
                .then(a.bounds.objective.total_cmp(&b.bounds.objective))
        };
        let mut waiting = (0..self.candidates.len())
            .filter(|&index| self.candidates[index].blocked.is_none() && self.candidates[index].role != Role::Remainder)
            .sorted_by(by_bound)
            .collect_vec();
        let building = clock.slice(RACE.building_time);
        // The first batch is small, so that a short time limit is not spread over many.
        let mut batch = clock.workers().min(RACE.built_at_once - 1);
        while !waiting.is_empty() {
            let tasks = waiting.drain(..batch.min(waiting.len())).map(|index| (index, Method::Build));
            // The lowest bounds come first, and deserve more ways of building.
            let steps = if batch < RACE.built_at_once { RACE.first_builds_effort * steps } else { steps };
            let round = self.round(tasks, steps as u64, if self.best().is_some() { &building } else { clock });
            rounds.run(self, round);
            self.publish(0.0, clock);
            if clock.is_over() || self.best().is_some() && (self.query.rows == 0 || building.is_over()) {
                break;
            }
            if let Some(entry) = self.entry_value() {
                waiting.retain(|&index| self.candidates[index].bounds.objective <= entry + tolerance(entry));
            }
            batch = RACE.built_at_once;
        }
    }

    /// Which methods a round runs, on which candidates.
    fn methods(&self, round: &RoundParams, number: usize, clock: &Clock) -> Vec<(usize, Method)> {
        let best = self.best();
        let value =
            |index: usize| self.candidates[index].best.as_ref().map_or(f64::INFINITY, |solution| self.value(solution));
        let contenders =
            self.candidates.iter().positions(|candidate| candidate.role != Role::Remainder && candidate.may_beat(best));
        let by_value = |&a: &usize, &b: &usize| {
            value(a)
                .total_cmp(&value(b))
                .then(self.candidates[a].bounds.objective.total_cmp(&self.candidates[b].bounds.objective))
        };
        let contenders = contenders.sorted_by(by_value).collect_vec();

        let searched = contenders.iter().copied().filter(|&index| self.candidates[index].role != Role::SimplerPlan);
        let is_close = |&index: &usize| {
            let candidate = &self.candidates[index];
            let may_find_one = candidate.role == Role::Covering && !candidate.has_fleet() && round.tends_rows;
            may_find_one
                || best.is_none_or(|best| value(index) <= self.value(best) * (1.0 + round.margin) + tolerance(0.0))
        };
        let mut improved = searched.clone().filter(is_close).take(round.candidates).collect_vec();
        improved.extend(searched.take(usize::from(improved.is_empty())));
        // A variant only earns a place in the long rounds by doing better than the subproblem that covers it.
        if !round.tends_rows
            && let Some(&leader) = improved.first()
        {
            improved.retain(|&index| index == leader || self.candidates[index].role == Role::Covering);
        }
        let leader = improved.first().copied();

        let covering = contenders
            .iter()
            .copied()
            .filter(|&index| self.candidates[index].role == Role::Covering)
            .take(2 * RACE.rounds[0].candidates);
        // HiGHS comes in from the second round: the first one often closes a subproblem for far less.
        // The exact search keeps a core in the long rounds only where it stands a chance.
        let is_hopeful = round.tends_rows
            || self.scope.workload.jobs.len() <= RACE.most_jobs_for_long_proofs * if best.is_none() { 2 } else { 1 };
        let is_due = |task: &Method| {
            if *task == Method::Exact { is_hopeful } else { number > 0 || *task == Method::SetPartition }
        };
        let proofs =
            |index: usize| self.candidates[index].proofs(self.scope).into_iter().map(move |task| (index, task));
        let mut tasks = covering.flat_map(proofs).filter(|task| is_due(&task.1)).collect_vec();
        if round.tends_rows {
            let groups_shown = self.rows().into_iter().map(|index| self.candidates[index].group).collect_vec();
            let may_show = |candidate: &Candidate| {
                candidate.role == Role::Covering && candidate.is_built && groups_shown.contains(&candidate.group)
            };
            let rows = self.rows().into_iter().chain(self.candidates.iter().positions(may_show));
            improved
                .extend(rows.filter(|&index| self.candidates[index].may_beat(self.candidates[index].best.as_ref())));
            tasks.extend(improved.iter().flat_map(|&index| proofs(index)).filter(|task| task.1 == Method::Exact));
        }
        let mut tasks =
            tasks.into_iter().chain(improved.into_iter().map(|index| (index, Method::Improve))).unique().collect_vec();
        let workers = clock.workers();
        tasks.extend(
            leader
                .into_iter()
                .cycle()
                .take(tasks.len().next_multiple_of(workers) - tasks.len())
                .map(|leader| (leader, Method::Improve)),
        );
        tasks
    }

    /// A round in which each of `methods` works on its candidate for `steps`.
    fn round(&self, methods: impl Iterator<Item = (usize, Method)>, steps: u64, clock: &Clock) -> Round<Work> {
        let (best, entry, rows) = (self.best().map(|best| self.value(best)), self.entry_value(), self.rows());
        // A small suite has a good chance of a proof, which is worth more than further polish.
        let proof_effort =
            if self.scope.workload.jobs.len() <= RACE.most_jobs_for_long_proofs { RACE.long_proof_effort } else { 1 };
        let task = |(index, method): (usize, Method)| {
            let (candidate, has_row) = (&self.candidates[index], rows.contains(&index));
            let own = candidate.best.as_ref().map(|solution| self.value(solution));
            let to_beat = match method {
                Method::Build => entry,
                Method::Exact if has_row || candidate.role != Role::Covering => own,
                _ => best,
            };
            Task {
                work: Work { method, to_beat, closed_at: if has_row { own } else { best } },
                steps: if method == Method::Exact { steps.saturating_mul(proof_effort) } else { steps },
                subject: index,
                is_heuristic: method == Method::Improve,
            }
        };
        Round { tasks: methods.map(task).collect(), clock: clock.clone() }
    }

    fn finish(self) -> Found<Solution, Blocked> {
        let covering = || self.candidates.iter().filter(|candidate| candidate.role.covers());
        let blocked: Option<Vec<&Blocked>> = covering().map(|candidate| candidate.blocked.as_ref()).collect();
        // A job that fits no offer of one kind says less than what stops the others.
        let mildest = |blocked: &&Blocked| (blocked.earliest, matches!(blocked.obstacle, Obstacle::NoOfferFits { .. }));
        let bound = covering().map(|candidate| candidate.bounds.objective).fold(f64::INFINITY, f64::min);
        let blocked = blocked.and_then(|blocked| blocked.into_iter().min_by_key(mildest).cloned());
        Found {
            // The sample may rank close rows in the wrong order, so a few more are passed on.
            rows: self.ranked(self.query.rows + 2).into_iter().map(|row| row.1.clone()).collect(),
            proof: blocked.map_or(Proof::at_least(bound, Basis::FixedJobs), Proof::Impossible),
        }
    }
}

impl<'s> Portfolio for Race<'_, 's> {
    type Work = Work;
    type Report = PricedFinding<'s>;

    fn plan(&self, number: usize, share: f64, clock: &Clock) -> Option<Round<Work>> {
        let (round, has_answer) = (&RACE.rounds[number], self.best().is_some());
        (self.query.rows > 0 || !has_answer).then_some(())?;
        let methods = self.methods(round, number, clock).into_iter();
        // With no answer in sight, some time is kept back to find the shortest deadline that can be met.
        let share = share * if has_answer { 1.0 } else { RACE.time_without_answer };
        Some(match clock.until {
            Some(_) if !round.tends_rows => self.round(methods, u64::MAX, &clock.slice(share)),
            // The short rounds count steps even under a time limit, and may take twice their share of it.
            _ => self.round(methods, (self.steps * round.effort) as u64, &clock.slice(2.0 * share)),
        })
    }

    fn run(&self, task: &Task<Work>, rng: &mut Rng, budget: &mut Budget) -> (PricedFinding<'s>, bool) {
        let (candidate, Work { method, to_beat, closed_at }) = (&self.candidates[task.subject], task.work);
        let report = candidate.run(method, self.scope, to_beat, rng, budget);
        let closes = candidate.is_closed_by(&report, closed_at);
        (report, closes)
    }

    fn absorb(&mut self, reports: Vec<(Task<Work>, PricedFinding<'s>)>) {
        for (task, report) in reports {
            self.candidates[task.subject].absorb(task.work.method, report);
        }
        // What bounds a whole group bounds each of its narrower subproblems.
        for group in self.candidates.chunk_by_mut(|a, b| a.group == b.group) {
            let covering = group.iter().filter(|candidate| candidate.role.covers());
            let objective = covering.map(|candidate| candidate.bounds.objective).fold(f64::INFINITY, f64::min);
            let overall = if self.scope.options.objective == Objective::Overall { objective } else { 0.0 };
            group
                .iter_mut()
                .for_each(|candidate| candidate.bounds = candidate.bounds.join(Floors { objective, overall }));
        }
    }

    fn publish(&self, done: f64, clock: &Clock) {
        let best = self.best().map(|best| best.bill.cost.overall);
        clock.control.publish(|progress| progress.best = best.or(progress.best));
        if self.query.effort >= 1.0 {
            clock.control.publish(|progress| progress.done = done);
        }
    }
}
