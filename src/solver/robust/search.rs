//! The search where shards are to be chosen, or durations vary.
//!
//! The solver works on fixed jobs. So each provider and kind is solved for a few ways to split the tests and a few caps
//! on crowding; each answer is replayed; and the solver's deadline is moved until the replay just meets the real one.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::splits;
use crate::base::units::Millis;
use crate::base::units::money::tolerance;
use crate::problem::Workload;
use crate::solver::budget::Clock;
use crate::solver::portfolio::race::{Found, Query, search};
use crate::solver::scope::Scope;
use crate::solver::solution::{Solution, rank};

/// Of the whole effort, for each of the many small searches.
const TRIAL_EFFORT: f64 = 0.04;
const MOST_STEPS: usize = 8;

/// Where to search, and for what.
#[derive(Clone, Copy)]
struct Trial<'a> {
    offers: &'a [usize],
    /// The most jobs for each vCPU. Absent for as many as their needs allow.
    crowding: Option<f64>,
    /// For the solver's fixed durations.
    deadline: Millis,
}

struct Adapter<'a> {
    scope: &'a Scope<'a>,
    query: Query,
    clock: &'a Clock,
}

impl Scope<'_> {
    /// What a row that was found for fixed durations really comes to.
    pub(crate) fn judge(&self, row: Solution) -> Option<Solution> {
        if row.deployment.varies() {
            Solution::expected(&row.deployment, row.may_pool, &self.sample).ok()
        } else {
            Some(row)
        }
    }

    /// The problem as fast as it can be: with the most shards that help, and each job among the fewest others.
    pub(crate) fn fastest_variant(&self) -> Arc<Workload> {
        let Some(tests) = self.workload.sharded.as_ref().map(|sharded| &sharded.tests) else {
            return self.workload.at_crowding(0.0);
        };
        let split = tests.within(tests.longest()).unwrap_or_else(|| tests.balanced(tests.most_shards()));
        self.workload.with_split(&split).at_crowding(0.0)
    }
}

/// As [`search`], with rows that meet the deadline at the problem's confidence.
pub(crate) fn solve(scope: &Scope, query: Query, known: Option<Solution>, clock: &Clock) -> Found {
    if scope.is_fixed() {
        return search(scope, query, known, clock);
    }
    let (adapter, workload) = (Adapter { scope, query, clock }, scope.workload);
    let mut rows = known.into_iter().collect_vec();
    // Each place with a floor on what it can cost, the most promising first.
    let (places, bound, blocked): (Vec<(&[usize], f64)>, _, _) = if workload.sharded.is_some() {
        let floors = splits::floors(scope, query.deadline);
        let bound = floors.iter().copied().fold(f64::INFINITY, f64::min);
        let places = scope.places.iter().map(Vec::as_slice).zip(floors).filter(|place| place.1.is_finite());
        (places.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect(), bound, None)
    } else {
        let hopeful = scope.fastest_variant();
        let effort = query.effort * if workload.contention().is_some() { 0.2 } else { 1.0 };
        let first = search(&scope.about(&hopeful), Query { effort, ..query }, None, &clock.slice(0.3));
        let mut places = Vec::new();
        for (row, judged) in first.rows.iter().zip(adapter.judge_all(first.rows.clone())) {
            let judged = judged.filter(|judged| judged.deployment.takes() <= query.deadline);
            if judged.is_none() || workload.contention().is_some() {
                let place =
                    scope.places.iter().find(|place| place.contains(&row.deployment.instances[0].contract.offer()));
                places.extend(place.map(|place| (&place[..], adapter.value(row))));
            }
            rows.extend(judged);
        }
        // A place that did not make the table costs at least what its last row does.
        let last = first.rows.last().map(|row| adapter.value(row)).filter(|_| !places.is_empty());
        places.extend(last.into_iter().flat_map(|last| scope.places.iter().map(move |place| (&place[..], last))));
        (places.into_iter().unique_by(|place| place.0[0]).collect(), first.bound, first.blocked)
    };

    let most_places = if query.effort < 0.1 {
        1
    } else if workload.jobs.len() > 200 {
        3
    } else {
        usize::MAX
    };
    // How far above its floor a place has come out at least. The others are unlikely to do much better.
    let mut markup: Option<f64> = None;
    let mut best: Option<(f64, Trial)> = None;
    for (number, &(offers, floor)) in places.iter().enumerate() {
        let shown = rank(&rows.iter().collect_vec(), scope.options.objective, query.rows);
        let entry = shown.get(query.rows.max(1) - 1).map(|&row| adapter.value(&rows[row]));
        if entry.is_some_and(|entry| floor * markup.map_or(1.0, |least| (0.85 * least).max(1.0)) > entry)
            || !rows.is_empty() && (number >= most_places || clock.is_over())
        {
            break;
        }
        let trials = adapter.caps().into_iter().map(|crowding| Trial { offers, crowding, deadline: query.deadline });
        let before = rows.len();
        adapter.pursue_all(&trials.collect_vec(), &mut best, &mut rows);
        let found = rows[before..].iter().filter(|_| floor > 0.0).map(|row| adapter.value(row) / floor);
        markup = found.chain(markup).reduce(f64::min);
        clock.control.publish(|progress| progress.done = 0.8 * (number + 1) as f64 / places.len() as f64);
    }
    // The caps lie far apart, so the best one is moved a little either way.
    for step in
        [1.25, 1.1].into_iter().filter(|_| query.effort >= 1.0 && workload.contention().is_some() && !clock.is_over())
    {
        let Some((_, trial)) = best else { break };
        let (cap, deadline) = (trial.crowding.unwrap_or_else(|| workload.full_crowding()), query.deadline);
        let nearby = [cap * step, cap / step].map(|cap| Trial { crowding: Some(cap), deadline, ..trial });
        adapter.pursue_all(&nearby, &mut best, &mut rows);
    }
    if let Some((_, trial)) = best.filter(|best| best.0 > bound + tolerance(bound) && !clock.is_over()) {
        let polished = adapter.run(trial, 1.0, 1.0).into_iter().map(|found| found.1);
        rows.extend(polished.filter(|row| row.deployment.takes() <= query.deadline));
    }
    let ranked = rank(&rows.iter().collect_vec(), scope.options.objective, query.rows + 2);
    // Rounding can favour times that vary over their mean.
    let bound = rows.iter().map(|row| adapter.value(row)).fold(bound, f64::min);
    Found { rows: ranked.into_iter().map(|row| rows[row].clone()).collect(), bound, blocked }
}

impl Adapter<'_> {
    fn value(&self, row: &Solution) -> f64 {
        self.scope.options.objective.of(row.bill.cost)
    }

    fn judge_all(&self, rows: Vec<Solution>) -> Vec<Option<Solution>> {
        rows.into_par_iter().map(|row| self.scope.judge(row)).collect()
    }

    /// Room that no job needs can still be worth its price, by making the jobs faster.
    fn caps(&self) -> Vec<Option<f64>> {
        let (workload, full) = (self.scope.workload, self.scope.workload.full_crowding());
        let levels = workload
            .contention()
            .into_iter()
            .flat_map(|known| [1.0, 0.7, 0.4].map(|share| known.lowest.max(known.highest * share)));
        [None].into_iter().chain(levels.filter(|&level| level < full).dedup().map(Some)).collect()
    }

    /// Adds what holds to `rows`, and keeps the trial that gave the best of them.
    fn pursue_all<'t>(&self, trials: &[Trial<'t>], best: &mut Option<(f64, Trial<'t>)>, rows: &mut Vec<Solution>) {
        for (trial, row) in trials.par_iter().flat_map_iter(|&trial| self.pursue(trial)).collect::<Vec<_>>() {
            *best = best.filter(|best| best.0 <= self.value(&row)).or(Some((self.value(&row), trial)));
            rows.push(row);
        }
    }

    /// Moves the solver's deadline towards the longest whose answer holds. Returns the rows that do.
    fn pursue<'t>(&self, mut trial: Trial<'t>) -> Vec<(Trial<'t>, Solution)> {
        let (wanted, is_contended) = (self.query.deadline, self.scope.workload.contention().is_some());
        let (mut held, mut holds_at, mut fails_at) = (Vec::new(), Millis::ZERO, Millis::NEVER);
        for step in 0..MOST_STEPS {
            let rows = self.run(trial, TRIAL_EFFORT, 0.05);
            let best = rows.iter().min_by(|a, b| a.1.compare(&b.1, self.scope.options.objective));
            let mut next = match best.map(|(planned, row)| (*planned, row.deployment.takes())) {
                // The fixed durations are those of a full instance, which a real one may beat.
                None if is_contended && step < 2 || fails_at < Millis::NEVER => {
                    holds_at = trial.deadline;
                    trial.deadline.scaled(1.25)
                }
                None => break,
                Some((planned, takes)) => {
                    if takes <= wanted {
                        holds_at = trial.deadline
                    } else {
                        fails_at = planned
                    }
                    planned.scaled(wanted.over(takes.max(Millis::TICK)).min(2.0) * (1.0 - 0.004 * (step + 1) as f64))
                }
            };
            let is_met = best.is_some_and(|best| best.1.deployment.takes() <= wanted);
            held.extend(rows.into_iter().filter(|row| row.1.deployment.takes() <= wanted).map(|row| (trial, row.1)));
            if next <= holds_at || next >= fails_at {
                next = Millis(i64::midpoint(holds_at.0, fails_at.0));
            }
            let is_settled = fails_at.over(holds_at.max(Millis::TICK)) < 1.015 || next >= wanted * 2;
            if is_settled
                || is_met && step >= MOST_STEPS / 2 - 1
                || self.clock.is_over()
                || is_met && !is_contended && step == 0
            {
                break;
            }
            trial.deadline = next;
        }
        held
    }

    /// Each row that the solver finds, with the duration that it planned. `time` is a share of what is left.
    fn run(&self, trial: Trial, effort: f64, time: f64) -> Vec<(Millis, Solution)> {
        let scope = self.scope;
        let capped = scope.workload.with_crowding_capped(trial.crowding);
        let variants = splits::variants(&capped.at_crowding(capped.full_crowding()), trial.offers, trial.deadline);
        let share = 1.0 / variants.len().max(1) as f64;
        let query = Query {
            deadline: trial.deadline,
            rows: self.query.rows.min(3),
            effort: self.query.effort * effort * share.max(0.25),
        };
        let solve = |variant: &Arc<Workload>| {
            let mut rows =
                search(&scope.about(variant).at(trial.offers), query, None, &self.clock.slice(time * share)).rows;
            rows.truncate(query.rows.max(1));
            let planned = rows.iter().map(|row| row.deployment.duration()).collect_vec();
            planned
                .into_iter()
                .zip(self.judge_all(rows))
                .filter_map(|(planned, row)| Some((planned, row?)))
                .collect_vec()
        };
        variants.par_iter().flat_map_iter(solve).collect()
    }
}
