//! The search where shards are to be chosen, or durations vary.
//!
//! The portfolio works on fixed jobs. So each place is solved for a few ways to split the tests and a few caps on
//! crowding; each answer is played; and the portfolio's deadline is moved until the played run just meets the real one.

use itertools::Itertools;
use rayon::prelude::*;

use super::relaxation::bound_jobs;
use super::split_bound::split_floors;
use super::trial::{Durations, Trial, Trials};
use crate::base::units::money::tolerance;
use crate::problem::Tests;
use crate::solver::budget::Clock;
use crate::solver::obstacle::{Blocked, Obstacle};
use crate::solver::outcome::{Basis, Found, Proof};
use crate::solver::params::ROBUST;
use crate::solver::portfolio::race::{Query, search};
use crate::solver::scope::Scope;
use crate::solver::solution::{Solution, rank};

/// As [`search`], with rows that meet the deadline at the workload's confidence, and a proof in its own basis.
pub(crate) fn solve(scope: &Scope, query: Query, known: Option<Solution>, clock: &Clock) -> Found<Solution, Blocked> {
    if scope.is_fixed() {
        return search(scope, query, known, clock);
    }
    let is_skewed = scope.workload.skew() > query.deadline.scaled(ROBUST.least_skew);
    let mut robust = Robust {
        trials: Trials { scope, query, clock },
        durations: [Durations::Means].into_iter().chain(is_skewed.then_some(Durations::WithoutOutliers)).collect(),
        rows: known.into_iter().collect(),
        best: None,
    };
    let (places, proof) = match &scope.workload.sharded {
        Some(sharded) => robust.places_for_shards(&sharded.tests),
        None => robust.places_for_jobs(),
    };
    // That a job fits no offer holds however the runs go.
    let is_unfit = |blocked: &Blocked| matches!(blocked.obstacle, Obstacle::NoOfferFits { .. });
    let holds = scope.workload.has_floors() || matches!(&proof, Proof::Impossible(blocked) if is_unfit(blocked));
    let proof = if holds { proof } else { Proof::Nothing };
    robust.try_places(&places);
    robust.try_nearby_caps();
    robust.polish(proof.floor(Basis::of(scope.workload)).unwrap_or(0.0));
    let ranked = rank(&robust.rows.iter().collect_vec(), scope.options.objective, query.rows + 2);
    Found { rows: ranked.into_iter().map(|row| robust.rows[row].clone()).collect(), proof }
}

/// The offers of one place, and about the least that a deployment on them can cost.
type RatedPlace<'a> = (&'a [usize], f64);

struct Robust<'a> {
    trials: Trials<'a>,
    durations: Vec<Durations>,
    /// Those that hold.
    rows: Vec<Solution>,
    /// The trial that gave the best of them, and its value.
    best: Option<(f64, Trial<'a>)>,
}

impl<'a> Robust<'a> {
    fn value(&self, row: &Solution) -> f64 {
        self.trials.scope.options.objective.of(row.bill.cost)
    }

    fn holds(&self, row: &Solution) -> bool {
        row.deployment.takes() <= self.trials.query.deadline
    }

    /// The most promising first.
    fn places_for_shards(&self, tests: &Tests) -> (Vec<RatedPlace<'a>>, Proof<Blocked>) {
        let Trials { scope, query, .. } = self.trials;
        let floors = split_floors(scope, tests, query.deadline);
        let places = scope.places.iter().map(Vec::as_slice).zip(floors).filter(|place| place.1.is_finite());
        let places = places.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
        let proof = places.first().map_or(Proof::Nothing, |best| Proof::at_least(best.1, Basis::of(scope.workload)));
        (places, proof)
    }

    /// Searches all places at once, keeps the rows that hold, and returns the places that deserve trials of their own.
    fn places_for_jobs(&mut self) -> (Vec<RatedPlace<'a>>, Proof<Blocked>) {
        let Trials { scope, query, clock } = self.trials;
        let is_contended = scope.workload.contention().is_some();
        let (mut places, mut proof) = (Vec::new(), Proof::Nothing);
        let is_relaxed = scope.workload.has_spread() && scope.workload.has_floors();
        if is_relaxed {
            let effort = query.effort * ROBUST.relaxation_effort;
            let relaxed = bound_jobs(
                scope,
                Query { effort, rows: query.rows.min(1), ..query },
                &clock.slice(ROBUST.relaxation_time),
            );
            if matches!(relaxed.proof, Proof::Impossible(_)) {
                return (places, relaxed.proof);
            }
            let played =
                self.trials.judge_all(relaxed.rows).into_iter().flatten().filter(|row| self.holds(row)).collect_vec();
            self.rows.extend(played);
            proof = relaxed.proof;
        }
        for durations in self.durations.clone() {
            let uncrowded = durations.of(scope.workload, 0.0);
            let effort = query.effort * if is_contended { ROBUST.contended_effort } else { 1.0 };
            let rows = if scope.workload.has_floors() { query.rows } else { query.rows.max(ROBUST.least_rows_played) };
            let first = search(
                &scope.about(&uncrowded),
                Query { effort, rows, ..query },
                None,
                &clock.slice(ROBUST.first_time),
            );
            let before = places.len();
            for (planned, played) in first.rows.iter().zip(self.trials.judge_all(first.rows.clone())) {
                let played = played.filter(|played| self.holds(played));
                if played.is_none() || is_contended {
                    let offer = planned.deployment.instances[0].contract.offer();
                    let place = scope.places.iter().find(|place| place.contains(&offer));
                    places.extend(place.map(|place| (&place[..], self.value(planned))));
                }
                self.rows.extend(played);
            }
            // A place that did not make the table costs at least what its last row does.
            if let Some(last) = first.rows.last().filter(|_| places.len() > before) {
                places.extend(scope.places.iter().map(|place| (&place[..], self.value(last))));
            }
            // Without a spread, a played deployment is a fixed one that interruptions and reruns only add to.
            if !is_relaxed {
                proof = first.proof;
            }
        }
        places.sort_by(|a, b| a.1.total_cmp(&b.1));
        (places.into_iter().unique_by(|place| place.0[0]).collect(), proof)
    }

    /// Runs trials on one place after another, until the next is unlikely to enter the table.
    fn try_places(&mut self, places: &[RatedPlace<'a>]) {
        let Trials { scope, query, clock } = self.trials;
        let most_places = match scope.workload.jobs.len() {
            _ if query.effort < ROBUST.least_effort_for_all_places => 1,
            jobs if jobs > ROBUST.most_jobs_for_all_places => ROBUST.places_for_many_jobs,
            _ => usize::MAX,
        };
        // How far above its floor a place has come out at least. The others are unlikely to do much better.
        let mut markup: Option<f64> = None;
        for (number, &(offers, floor)) in places.iter().enumerate() {
            let shown = rank(&self.rows.iter().collect_vec(), scope.options.objective, query.rows);
            let entry = shown.get(query.rows.max(1) - 1).map(|&row| self.value(&self.rows[row]));
            // Skipped and cancelled jobs can bring a place below what was planned for it.
            let lowest = if scope.workload.has_floors() { 1.0 } else { 0.0 };
            let likely = floor * markup.map_or(lowest, |least| (ROBUST.markup_trusted * least).max(lowest));
            if entry.is_some_and(|entry| likely > entry)
                || !self.rows.is_empty() && (number >= most_places || clock.is_over())
            {
                break;
            }
            let trial = |(&durations, crowding)| Trial { offers, durations, crowding, deadline: query.deadline };
            let before = self.rows.len();
            self.pursue_all(&self.durations.iter().cartesian_product(self.caps()).map(trial).collect_vec());
            let found = self.rows[before..].iter().filter(|_| floor > 0.0).map(|row| self.value(row) / floor);
            markup = found.chain(markup).reduce(f64::min);
            clock.control.publish(|progress| progress.done = 0.8 * (number + 1) as f64 / places.len() as f64);
        }
    }

    /// Room that no job needs can still be worth its price, by making the jobs faster.
    fn caps(&self) -> Vec<Option<f64>> {
        let (workload, full) = (self.trials.scope.workload, self.trials.scope.workload.full_crowding());
        let levels = workload
            .contention()
            .into_iter()
            .flat_map(|known| ROBUST.caps.map(|share| known.lowest.max(known.highest * share)));
        [None].into_iter().chain(levels.filter(|&level| level < full).dedup().map(Some)).collect()
    }

    /// The caps lie far apart, so the best one is moved a little either way.
    fn try_nearby_caps(&mut self) {
        let Trials { scope, query, clock } = self.trials;
        let applies = || query.effort >= 1.0 && scope.workload.contention().is_some() && !clock.is_over();
        for step in ROBUST.cap_steps.into_iter().filter(|_| applies()) {
            let Some((_, trial)) = self.best else { break };
            let cap = trial.crowding.unwrap_or_else(|| scope.workload.full_crowding());
            self.pursue_all(&[cap * step, cap / step].map(|cap| Trial {
                crowding: Some(cap),
                deadline: query.deadline,
                ..trial
            }));
        }
    }

    /// Gives the best trial the whole effort, unless it has met `bound`.
    fn polish(&mut self, bound: f64) {
        if let Some((_, trial)) =
            self.best.filter(|best| best.0 > bound + tolerance(bound) && !self.trials.clock.is_over())
        {
            let polished = self.trials.run(trial, 1.0, 1.0).into_iter().map(|found| found.1);
            let holding = polished.filter(|row| self.holds(row)).collect_vec();
            self.rows.extend(holding);
        }
    }

    fn pursue_all(&mut self, trials: &[Trial<'a>]) {
        for (trial, row) in trials.par_iter().flat_map_iter(|&trial| self.trials.pursue(trial)).collect::<Vec<_>>() {
            let value = self.value(&row);
            self.best = self.best.filter(|best| best.0 <= value).or(Some((value, trial)));
            self.rows.push(row);
        }
    }
}
