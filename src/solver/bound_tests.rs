//! Each bound by itself against brute force. In a search only the highest counts, which hides a fault in the others
//! for as long as they happen to be lower.

#[path = "../../tests/all/oracle.rs"]
#[expect(dead_code, reason = "the tests from the outside use the rest of it")]
mod oracle;

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::bounds::infeasibility::find_obstacle;
use super::bounds::quick::{alone, one_capacity, quick_bounds, time_alone};
use super::bounds::set_partition;
use super::bounds::set_partition::set_partition_bound;
use super::budget::{Budget, Clock};
use super::exact::staircase::{PoolPrice, feasibility, staircase};
use super::milp::mix::mix_bound;
use super::milp::whole::solve_whole;
use super::options::{Objective, Options, Solvers};
use super::portfolio::enumerate::{Group, enumerate};
use super::scope::Scope;
use super::subproblem::Subproblem;
use super::subproblem::pooled::PooledProject;
use crate::base::control::Control;
use crate::base::units::{Millis, Size};
use crate::problem::Problem;

/// A floor on the instances of a subproblem, where the bound applies to it.
type Bounder = fn(&Subproblem, &mut Budget) -> Option<f64>;

/// Infinite where a bound proves that there is no deployment.
fn refutes(is_refuted: bool) -> Option<f64> {
    Some(if is_refuted { f64::INFINITY } else { 0.0 })
}

const BOUNDERS: [(&str, Bounder); 10] = [
    ("largest job", |subproblem, _| {
        subproblem.project.activities.iter().map(|job| alone(subproblem, job).overall).reduce(f64::max)
    }),
    ("area", |subproblem, _| (0..4).map(|dimension| one_capacity(subproblem, dimension)).reduce(f64::max)),
    ("time alone", |subproblem, _| Some(time_alone(subproblem))),
    ("mix", |subproblem, budget| mix_bound(subproblem, None, &budget.clock)),
    ("mix in whole numbers", |subproblem, budget| mix_bound(subproblem, Some(300), &budget.clock)),
    ("set partitioning", |subproblem, budget| {
        set_partition::applies(subproblem).then(|| set_partition_bound(subproblem, budget))?
    }),
    ("whole MILP", |subproblem, budget| solve_whole(subproblem, None, 1000, &budget.clock).bound),
    ("dual feasible functions", |subproblem, _| {
        let pooled = PooledProject::new(subproblem);
        refutes(pooled.is_refuted(&pooled.cumulatives(pooled.most_room())))
    }),
    ("branch and bound", |subproblem, budget| {
        feasibility(subproblem, &mut fastrand::Rng::with_seed(0), budget).bound.or(Some(0.0))
    }),
    ("staircase", |subproblem, budget| {
        staircase(subproblem, &PoolPrice::new(subproblem)?, f64::INFINITY, &mut fastrand::Rng::with_seed(0), budget)
            .bound
    }),
];

fn problem(tiny: &oracle::Tiny) -> Problem {
    let offers = tiny.offers_text().replace("[[offers", "[[catalog.offers");
    let text = format!("{}[[catalog]]\nprovider = \"test\"\ncurrency = \"USD\"\n{offers}", tiny.problem_text());
    Problem::from_toml(&text).unwrap()
}

/// Visits seeded problems under a free plan, each with its groups and its optimum.
fn for_each_problem(least_unused: bool, mut visit: impl FnMut(&oracle::Tiny, &[Group], Option<(f64, f64)>)) {
    let mut runner = TestRunner::deterministic();
    for case in 0..150 {
        let mut tiny = oracle::tiny().new_tree(&mut runner).unwrap().current();
        (tiny.in_stages, tiny.least_unused) = (false, least_unused);
        let tiny = match case % 3 {
            0 => tiny,
            1 => tiny.with_fixed_shapes(),
            _ => tiny.with_vms_that_stay_on(),
        };
        let objective = if least_unused { Objective::Overprovisioning } else { Objective::Overall };
        let (problem, options) =
            (problem(&tiny), Options { max_parallel: tiny.max_parallel, objective, ..Options::default() });
        let scope = Scope::new(&problem.workload, &options).unwrap();
        visit(&tiny, &enumerate(&scope, Millis::MINUTE * tiny.deadline.into()), tiny.brute_force());
    }
}

#[test]
fn no_bound_on_cost_exceeds_the_optimum_and_each_is_sometimes_met() {
    let mut met: BTreeMap<&str, usize> = BTreeMap::new();
    for_each_problem(false, |tiny, groups, optimum| {
        for (name, bounder) in BOUNDERS {
            let of_group = |group: &Group| {
                let mut budget = Budget::new(&Clock::new(&Control::default(), None), 10_000_000);
                let floor = bounder(&group.base, &mut budget).unwrap_or(0.0);
                group.extras.overall(floor)
            };
            let bound = groups.iter().map(of_group).fold(f64::INFINITY, f64::min);
            let optimum = optimum.map_or(f64::INFINITY, |optimum| optimum.0);
            assert!(bound <= optimum + 0.001, "{name} gives {bound} against {optimum} for {tiny:?}");
            *met.entry(name).or_default() += usize::from(bound >= optimum - 0.001);
        }
    });
    assert!(met.values().all(|&count| count >= 3), "{met:?}");
}

#[test]
fn no_bound_on_overprovisioning_exceeds_the_optimum() {
    let mut positive = 0;
    for_each_problem(true, |tiny, groups, optimum| {
        let Some((optimum, _)) = optimum else { return };
        let clock = Clock::new(&Control::default(), None);
        let of_group = |group: &Group| {
            group
                .extras
                .around(Objective::Overprovisioning, quick_bounds(&group.base, Solvers::WithoutMilp, &clock))
                .objective
        };
        let bound = groups.iter().map(of_group).fold(f64::INFINITY, f64::min);
        assert!(bound <= optimum + 0.001, "{bound} against {optimum} for {tiny:?}");
        positive += usize::from(bound > 0.0);
    });
    assert!(positive >= 10, "{positive}");
}

#[test]
fn no_obstacle_rules_out_a_deadline_that_can_be_met() {
    let mut proved = 0;
    for_each_problem(false, |tiny, groups, optimum| {
        let is_ruled_out = groups.iter().all(|group| find_obstacle(&group.base, group.offers).is_some());
        assert!(!is_ruled_out || optimum.is_none(), "{tiny:?}");
        proved += usize::from(is_ruled_out);
    });
    assert!(proved >= 10, "{proved}");
}

#[test]
fn no_schedule_needs_less_room_than_energetic_reasoning_says() {
    let mut met = 0;
    for_each_problem(false, |tiny, groups, _| {
        for pooled in groups.iter().map(|group| PooledProject::new(&group.base)) {
            let (project, jobs) = (&pooled.subproblem.project, 0..pooled.durations.len());
            let starts = |job: usize| (0..=(pooled.window - pooled.durations[job]).0).step_by(60_000).map(Millis);
            let is_in_order = |starts: &Vec<Millis>| {
                jobs.clone().all(|job| {
                    project.after(job).iter().all(|&other| starts[other] + pooled.durations[other] <= starts[job])
                })
            };
            let schedules = jobs.clone().map(starts).multi_cartesian_product().filter(is_in_order);
            let Some(least) = schedules.map(|starts| pooled.peak(&starts)).reduce(Size::meet) else { continue };
            assert!(pooled.least_room().fits(least), "{tiny:?}");
            met += usize::from(pooled.least_room() == least && least != project.largest);
        }
    });
    assert!(met >= 3, "{met}");
}
