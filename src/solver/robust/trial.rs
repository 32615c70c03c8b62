//! One search for fixed durations whose answer is played at the real ones, and the deadline that makes it hold.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::splits;
use crate::base::units::Millis;
use crate::problem::Workload;
use crate::solver::budget::Clock;
use crate::solver::options::{Options, Solvers};
use crate::solver::params::ROBUST;
use crate::solver::portfolio::race::{Query, search};
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;

/// The fixed durations that stand in for times that vary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Durations {
    Means,
    /// Each job's own quantile, where rare outliers put its mean above that.
    WithoutOutliers,
}

impl Durations {
    pub(super) fn of(self, workload: &Workload, crowding: f64) -> Arc<Workload> {
        match self {
            Durations::Means => workload.at_crowding(crowding),
            Durations::WithoutOutliers => workload.without_outliers(crowding),
        }
    }
}

/// Where to search, and for what.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub(super) offers: &'a [usize],
    pub(super) durations: Durations,
    /// The most jobs for each vCPU. Absent for as many as their needs allow.
    pub(super) crowding: Option<f64>,
    /// For the fixed durations.
    pub(super) deadline: Millis,
}

/// Runs trials for one question.
pub(super) struct Trials<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) query: Query,
    pub(super) clock: &'a Clock,
}

impl Scope<'_> {
    /// What a row that was found for fixed durations really comes to.
    pub(crate) fn judge(&self, row: Solution) -> Option<Solution> {
        if row.deployment.varies() {
            Solution::played(&row.deployment, row.may_pool, &self.sample, Millis::NEVER)
                .ok()
                .filter(|row| self.may_advise(row))
        } else {
            Some(row)
        }
    }
}

impl Trials<'_> {
    /// Each row as it is played, where it still keeps every limit.
    pub(super) fn judge_all(&self, rows: Vec<Solution>) -> Vec<Option<Solution>> {
        rows.into_par_iter().map(|row| self.scope.judge(row)).collect()
    }

    /// Moves the trial's deadline towards the longest whose answer holds, and returns the rows that do.
    ///
    /// Each step scales the deadline by how early or late the played answer was, and bisects where that would leave the
    /// range between a deadline that held and one that failed.
    pub(super) fn pursue<'t>(&self, mut trial: Trial<'t>) -> Vec<(Trial<'t>, Solution)> {
        let (wanted, is_contended) = (self.query.deadline, self.scope.workload.contention().is_some());
        let (mut held, mut holds_at, mut fails_at) = (Vec::new(), Millis::ZERO, Millis::NEVER);
        for step in 0..ROBUST.most_steps {
            let rows = self.run(trial, ROBUST.trial_effort, ROBUST.trial_time);
            let best = rows.iter().min_by(|a, b| a.1.compare(&b.1, self.scope.options.objective));
            let mut next = match best.map(|(planned, row)| (*planned, row.deployment.takes())) {
                // The fixed durations are those of a full instance, which a real one may beat.
                None if is_contended && step < 2 || fails_at < Millis::NEVER => {
                    holds_at = trial.deadline;
                    trial.deadline.scaled(ROBUST.loosening)
                }
                None => break,
                Some((planned, takes)) => {
                    if takes <= wanted {
                        holds_at = trial.deadline
                    } else {
                        fails_at = planned
                    }
                    planned.scaled(
                        wanted.over(takes.max(Millis::TICK)).min(2.0) * (1.0 - ROBUST.undershoot * (step + 1) as f64),
                    )
                }
            };
            let is_met = best.is_some_and(|best| best.1.deployment.takes() <= wanted);
            held.extend(rows.into_iter().filter(|row| row.1.deployment.takes() <= wanted).map(|row| (trial, row.1)));
            if next <= holds_at || next >= fails_at {
                next = Millis(i64::midpoint(holds_at.0, fails_at.0));
            }
            let is_settled = fails_at.over(holds_at.max(Millis::TICK)) < ROBUST.settled_ratio || next >= wanted * 2;
            if is_settled
                || is_met && step >= ROBUST.most_steps / 2 - 1
                || self.clock.is_over()
                || is_met && !is_contended && step == 0
            {
                break;
            }
            trial.deadline = next;
        }
        held
    }

    /// Each row that the portfolio finds, with the duration that it planned. `time` is a share of what is left.
    pub(super) fn run(&self, trial: Trial, effort: f64, time: f64) -> Vec<(Millis, Solution)> {
        let capped = self.scope.workload.with_crowding_capped(trial.crowding);
        let variants =
            splits::variants(&trial.durations.of(&capped, capped.full_crowding()), trial.offers, trial.deadline);
        let share = 1.0 / variants.len().max(1) as f64;
        let query = Query {
            deadline: trial.deadline,
            rows: self.query.rows.min(3),
            effort: self.query.effort * effort * share.max(0.25),
        };
        // What the MILPs prove here holds only for this trial's durations, which is not worth their time in every step.
        let solvers = if effort < 1.0 && self.scope.options.solvers == Solvers::All {
            Solvers::WithoutMilp
        } else {
            self.scope.options.solvers
        };
        let options = Options { solvers, ..self.scope.options.clone() };
        let solve = |variant: &Arc<Workload>| {
            let scope = Scope { options: &options, ..self.scope.about(variant).at(trial.offers) };
            let mut rows = search(&scope, query, None, &self.clock.slice(time * share)).rows;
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
