//! The search against brute force, and against itself.

use proptest::prelude::*;
use testimate::{Format, Millis, Objective, Options, Plan, Recommendations, Solvers, recommend};

use crate::oracle::{Tiny, offer, tiny};
use crate::support::{load, seeded};

fn solve(tiny: &Tiny, solvers: Solvers) -> Recommendations {
    let options = Options {
        objective: if tiny.least_unused { Objective::Overprovisioning } else { Objective::Overall },
        plan: tiny.in_stages.then_some(Plan::Stages),
        max_parallel: tiny.max_parallel,
        top: 2,
        solvers,
        ..Options::default()
    };
    recommend(&load(&tiny.problem_text(), &tiny.offers_text()), &options).unwrap()
}

fn value(result: &Recommendations) -> Option<f64> {
    let cost = result.recommendations.first()?.cost;
    Some(if result.context.objective == Objective::Overall { cost.overall } else { cost.overprovisioning })
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-4 + 1e-6 * a.abs()
}

fn equals_brute_force(tiny: &Tiny, solvers: Solvers) -> Result<(), TestCaseError> {
    let result = solve(tiny, solvers);
    let Some((optimum, overall)) = tiny.brute_force() else {
        prop_assert!(
            result.recommendations.is_empty(),
            "an answer where there is none: {:?}",
            result.recommendations[0]
        );
        let no_answer = result.no_answer.unwrap();
        prop_assert!(no_answer.obstacle.is_some(), "impossible, but not proved");
        if let Some(shortest) = no_answer.shortest_deadline.filter(|shortest| shortest.deadline <= Millis(9 * 60_000)) {
            let with = |minutes: i64| tiny.with_deadline(minutes as i32).brute_force().is_some();
            prop_assert!(with(shortest.deadline.0 / 60_000) && !with(shortest.deadline.0 / 60_000 - 1), "{shortest:?}");
        }
        return Ok(());
    };
    prop_assert!(
        value(&result).is_some_and(|found| is_close(found, optimum)),
        "{:?} against {optimum}",
        value(&result)
    );
    prop_assert!(
        is_close(result.recommendations[0].cost.overall, overall),
        "the tie went to {:?}, not {overall}",
        result.recommendations[0].cost
    );
    prop_assert!(result.lower_bound.unwrap() <= optimum + 1e-4);
    prop_assert!(result.optimal || tiny.least_unused, "not proved: {:?} against {optimum}", result.lower_bound);
    for option in &result.recommendations {
        let cost = option.cost;
        prop_assert!(is_close(cost.setup + cost.execution + cost.teardown, cost.testing));
        prop_assert!(is_close(cost.testing + cost.overprovisioning, cost.overall));
        prop_assert!(is_close(option.capacities.iter().map(|bill| bill.cost.overall).sum(), cost.overall));
        prop_assert!(is_close(option.charges.iter().map(|charge| charge.amount).sum(), cost.overall));
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_search_equals_brute_force(tiny in tiny()) {
        equals_brute_force(&tiny, Solvers::All)?;
    }

    #[test]
    fn no_bound_on_fixed_shapes_exceeds_the_optimum(tiny in tiny()) {
        let tiny = tiny.with_fixed_shapes();
        let (result, optimum) = (solve(&tiny, Solvers::WithoutMilp), tiny.brute_force());
        prop_assert!(optimum.is_none() || result.no_answer.is_none_or(|none| none.obstacle.is_none()));
        prop_assert!(result.lower_bound.zip(optimum).is_none_or(|(bound, optimum)| bound <= optimum.0 + 1e-4));
    }

    #[test]
    fn the_search_equals_brute_force_on_vms_that_stay_on(tiny in tiny()) {
        equals_brute_force(&tiny.with_vms_that_stay_on(), Solvers::All)?;
    }

    #[test]
    fn the_milp_alone_equals_brute_force(tiny in tiny()) {
        equals_brute_force(&tiny, Solvers::MilpOnly)?;
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn no_bound_without_the_milp_exceeds_the_optimum(tiny in tiny()) {
        let (result, optimum) = (solve(&tiny, Solvers::WithoutMilp), tiny.brute_force());
        prop_assert!(result.no_answer.as_ref().is_none_or(|none| none.obstacle.is_none() || optimum.is_none()));
        if let Some(bound) = result.lower_bound {
            prop_assert!(bound <= optimum.unwrap().0 + 1e-4 && optimum.unwrap().0 <= value(&result).unwrap() + 1e-4);
        }
    }

    #[test]
    fn more_freedom_never_raises_a_proved_optimum(tiny in tiny(), extra in offer(), minutes in 1..70) {
        let before = solve(&tiny, Solvers::All);
        let mut with_offer = tiny.clone();
        with_offer.offers.push(extra);
        for freer in [with_offer, tiny.with_deadline(tiny.deadline + minutes)].iter().filter(|_| before.optimal) {
            let after = solve(freer, Solvers::All);
            prop_assert!(after.lower_bound.unwrap() <= value(&before).unwrap() + 1e-4);
            prop_assert!(value(&after).unwrap() <= value(&before).unwrap() + 1e-4);
        }
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn one_thread_and_two_give_the_same_answer(mut tiny in tiny(), others in prop::collection::vec(tiny(), 4)) {
        // Enough jobs that the answer depends on the heuristics' every choice.
        tiny.jobs.extend(others.into_iter().flat_map(|other| other.jobs));
        let tiny = tiny.with_deadline(30);
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| solve(&tiny, Solvers::All)).render(Format::Json, None)
        };
        prop_assert_eq!(on(1), on(2));
    }
}
