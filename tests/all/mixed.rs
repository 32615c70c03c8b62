//! No oracle reaches the mixed problems, so every claim on them is held against every other answer that the product
//! gives.

use fastrand::Rng;
use itertools::iproduct;
use proptest::prelude::*;
use testimate::{Choice, Filter, Millis, Options, Plan, Problem, Recommendation, Solvers, cost, recommend};

use crate::mixed_problems::{Mixed, mixed};
use crate::support::{Folder, seeded};

/// Today's plan on many set-ups, where that is in time.
fn priced_setups(problem: &Problem, offers: usize, deadline: Millis) -> Vec<(String, Recommendation)> {
    let choices =
        iproduct!(0..offers, ["metered", "term"], [None, Some(2), Some(3)], [None, Some("cpu=1"), Some("cpu=2")]);
    let price = |(offer, billing, instances, size): (usize, &str, _, Option<&str>)| {
        let size = size.map(|size| size.parse().unwrap());
        let choice = Choice {
            offer: Some(format!("o{offer}")),
            billing: Some(billing.to_owned()),
            instances,
            size,
            ..Choice::default()
        };
        Some((format!("{choice:?}"), cost(problem, &choice).ok()?.current?))
    };
    choices.filter_map(price).filter(|(_, option)| option.takes() <= deadline).collect()
}

fn narrower_questions(offers: usize, deadline: Millis) -> Vec<Options> {
    // The MILPs take most of the time, and are needed only for the claims.
    let all = Options { top: 1, solvers: Solvers::WithoutMilp, ..Options::default() };
    let one_offer = |offer: usize| Options {
        filter: Filter { offers: vec![format!("o{offer}")], ..Filter::default() },
        ..all.clone()
    };
    let others = [
        Options { plan: Some(Plan::Current), solvers: Solvers::All, ..all.clone() },
        Options { plan: Some(Plan::Stages), ..all.clone() },
        Options { max_parallel: Some(1), ..all.clone() },
        Options { deadline: Some(Millis(deadline.0 * 4 / 5)), ..all.clone() },
    ];
    (0..offers).filter(|_| offers > 1).map(one_offer).chain(others).collect()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn no_valid_deployment_lies_below_a_bound(seed in any::<u64>().no_shrink()) {
        let Mixed { problem: text, catalog, starts, offers } = mixed(&mut Rng::with_seed(seed));
        let folder = Folder::with(&[("p.toml", &text), ("c.toml", &catalog), ("s.csv", &starts)]);
        let problem = Problem::load(folder.path("p.toml")).unwrap();
        let whole = recommend(&problem, &Options::default()).unwrap();
        let deadline = whole.context.deadline.unwrap();
        let setups = priced_setups(&problem, offers, deadline);
        let (mut claims, mut rivals) = (Vec::new(), setups.clone());
        for options in narrower_questions(offers, deadline) {
            let Ok(narrower) = recommend(&problem, &options) else { continue };
            let question = format!("{:?}", (options.plan, options.max_parallel, options.deadline, &options.filter.offers));
            rivals.extend(narrower.recommendations.iter().map(|option| (question.clone(), option.clone())));
            // Every set-up runs today's plan.
            claims.extend((options.plan == Some(Plan::Current)).then_some((narrower, &setups)));
        }
        for (claim, rivals) in claims.into_iter().chain([(whole, &rivals)]) {
            let obstacle = claim.no_answer.and_then(|none| none.obstacle);
            let bound = if obstacle.is_some() { f64::INFINITY } else { claim.lower_bound.unwrap_or(0.0) };
            for (how, rival) in rivals {
                let cost = rival.cost.overall;
                prop_assert!(bound <= cost + 0.005, "{how} costs {cost}, below {bound} ({obstacle:?})\n{text}\n{catalog}\n{starts}");
            }
        }
    }
}
