//! Everything that a report says about one problem.

use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;

use super::breakeven::{Breakeven, points};
use super::frontier::{FrontierPoint, sampled};
use super::params::STUDY;
use super::question::stated_deadline;
use super::recommend::recommend;
use super::result::{Recommendation, Recommendations};
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::base::units::money::HALF_CENT;
use crate::problem::{Problem, Tweak, Workload};
use crate::solver::Options;
use crate::solver::portfolio::race::Query;
use crate::solver::robust::search::solve;
use crate::solver::scope::Scope;

/// The ranked options, and what lies around the best one.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Study {
    /// As [`recommend`] gives them.
    #[serde(flatten)]
    pub ranking: Recommendations,
    /// The cheapest option at some deadlines up to three times the problem's. The best option is among them.
    pub frontier: Vec<FrontierPoint>,
    /// As [`breakeven`](crate::breakeven()) gives them.
    pub breakevens: Vec<Breakeven>,
    /// The largest first.
    pub savings: Vec<Saving>,
}

/// What a change would save on the best option, found by searching again.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Saving {
    /// The change.
    #[serde(flatten)]
    pub tweak: Tweak,
    /// On the objective. Zero where nothing better was found.
    pub saves: f64,
    /// The overall cost that it leads to.
    pub overall: f64,
}

/// Ranks the options, then searches other deadlines and changed suites. A time limit covers all of that.
pub fn study(problem: &Problem, options: &Options) -> Result<Study, InputError> {
    let began = Instant::now();
    let with_time = |share: f64| Options {
        time_limit: options.time_limit.map(|limit| limit.saturating_sub(began.elapsed()).mul_f64(share)),
        ..options.clone()
    };
    let ranking = recommend(problem, &with_time(STUDY.ranking_time))?;
    let mut study = Study { ranking, frontier: Vec::new(), breakevens: Vec::new(), savings: Vec::new() };
    let (Some(best), Some(deadline)) = (study.ranking.recommendations.first(), study.ranking.context.deadline) else {
        return Ok(study);
    };
    study.breakevens = points(problem, options)?.breakevens;
    if study.ranking.interrupted {
        return Ok(study);
    }
    let around = Options { deadline: Some(deadline * 3), ..with_time(STUDY.frontier_time) };
    let (lower_bound, optimal) = (study.ranking.lower_bound.unwrap_or(0.0), study.ranking.optimal);
    let own = FrontierPoint { deadline: best.takes(), lower_bound, optimal, recommendation: best.clone() };
    let value = |point: &FrontierPoint| options.objective.of(point.recommendation.cost);
    let mut found = sampled(problem, &around, STUDY.frontier_probes)?.points;
    found.retain(|point| point.deadline < own.deadline || value(point) < value(&own) - HALF_CENT);
    found.insert(found.partition_point(|point| point.deadline < own.deadline), own);

    let mut tweaks: Vec<_> = problem.tweaks().into_iter().map(|(tweak, changed)| (tweak, changed, deadline)).collect();
    let later = deadline + Millis::MINUTE;
    tweaks.push((Tweak::LaterDeadline { deadline: later }, problem.workload.clone(), later));
    let is_assumed = stated_deadline(problem, options).is_none();
    for (left, (tweak, changed, deadline)) in (1..=tweaks.len()).rev().zip(tweaks) {
        if !options.control.is_interrupted() {
            study.savings.push(saving(tweak, &changed, (deadline, is_assumed), best, &with_time(1.0 / left as f64))?);
        }
    }
    // Past the first minute, the step that saves the most for each further one.
    let gain = |point: &FrontierPoint| options.objective.of(best.cost) - value(point);
    let rate = |point: &&FrontierPoint| gain(point) / (point.deadline - deadline).hours();
    let first_minute = study.savings.last().map_or(0.0, |saving| saving.saves);
    let steps = found.iter().filter(|point| point.deadline > later && gain(point) > first_minute + HALF_CENT);
    study.savings.extend(steps.max_by(|a, b| rate(a).total_cmp(&rate(b))).map(|point| Saving {
        tweak: Tweak::LaterDeadline { deadline: point.deadline.round_up(Millis::SECOND) },
        saves: gain(point),
        overall: point.recommendation.cost.overall,
    }));
    study.savings.sort_by(|a, b| b.saves.total_cmp(&a.saves));
    Ok(Study { frontier: found, ..study })
}

fn saving(
    tweak: Tweak,
    changed: &Arc<Workload>,
    (deadline, is_deadline_assumed): (Millis, bool),
    best: &Recommendation,
    options: &Options,
) -> Result<Saving, InputError> {
    let scope = Scope { is_deadline_assumed, ..Scope::new(changed, options)? };
    let effort = if changed.jobs.len() <= STUDY.few_jobs && scope.is_fixed() {
        STUDY.tweak_efforts.0
    } else {
        STUDY.tweak_efforts.1
    };
    let found = solve(&scope, Query { deadline, rows: 1, effort }, None, &options.clock(changed));
    let solution = found.rows.first().and_then(|row| row.in_full(scope.rules(deadline)));
    let saves = |cost| options.objective.of(best.cost) - options.objective.of(cost);
    let cost =
        solution.map(|solution| solution.bill.cost).filter(|&cost| saves(cost) >= HALF_CENT).unwrap_or(best.cost);
    Ok(Saving { tweak, saves: saves(cost), overall: cost.overall })
}
