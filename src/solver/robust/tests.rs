//! Each relaxation by itself, against today's plan on many set-ups. The deadline is each one's own time at the confidence,
//! where a bound has no room to be wrong.

#[path = "../../../tests/all/mixed_problems.rs"]
mod mixed_problems;

use itertools::iproduct;

use super::relaxation::{Relaxation, too_long_a_job};
use super::split_bound::at_best_rate;
use crate::problem::{Choice, Problem};
use crate::solver::budget::Clock;
use crate::solver::options::Options;
use crate::solver::outcome::Basis;
use crate::solver::portfolio::race::{Query, search};
use crate::solver::scope::Scope;

#[test]
fn no_relaxation_rules_out_or_exceeds_a_played_deployment() {
    let (mut rng, options) = (fastrand::Rng::with_seed(2027), Options::default());
    let clock = Clock::new(&options.control, None);
    // How often each relaxation of given jobs, each of shards, and the longest job came close.
    let mut close = [0; 5];
    for _ in 0..120 {
        let (mixed, folder) = (mixed_problems::mixed(&mut rng), tempfile::TempDir::new().unwrap());
        for (name, text) in [("p.toml", &mixed.problem), ("c.toml", &mixed.catalog), ("s.csv", &mixed.starts)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let problem = Problem::load(folder.path().join("p.toml")).unwrap();
        let scope = Scope::new(&problem.workload, &options).unwrap();
        for (offer, billing) in
            iproduct!(0..mixed.offers, ["metered", "term"]).filter(|_| problem.workload.has_spread())
        {
            let choice =
                Choice { offer: Some(format!("o{offer}")), billing: Some(billing.to_owned()), ..Choice::default() };
            let Some(played) = crate::cost(&problem, &choice).ok().and_then(|priced| priced.current) else { continue };
            // A queue that grows for ever meets no deadline, however long.
            if played.notes.iter().any(|note| note.contains("grows for ever")) {
                continue;
            }
            let (overall, takes) = (played.cost.overall, played.takes());
            let case = format!("{choice:?} at {takes} for {overall}\n{}\n{}", mixed.problem, mixed.catalog);
            for (index, relaxed) in Relaxation::both(&scope, takes).iter().enumerate() {
                let (floor, counter) = if let Some(sharded) = &problem.workload.sharded {
                    let (work, longest) = sharded.tests.least_means(relaxed.share);
                    let floors = at_best_rate(&relaxed.scope(&scope), relaxed.deadline, work, longest);
                    (floors.into_iter().reduce(f64::min), 2 + index)
                } else {
                    let query = Query { deadline: relaxed.deadline, rows: 0, effort: 0.01 };
                    (search(&relaxed.scope(&scope), query, None, &clock).proof.floor(Basis::FixedJobs), index)
                };
                assert!(floor.is_some_and(|floor| floor <= overall + 0.005), "{floor:?} by relaxation {index}: {case}");
                close[counter] += usize::from(floor > Some(0.7 * overall));
            }
            if problem.workload.sharded.is_none() {
                assert!(too_long_a_job(&scope, takes).is_none(), "{case}");
                close[4] += usize::from(too_long_a_job(&scope, takes.scaled(0.8)).is_some());
            }
        }
    }
    assert!(close.iter().all(|&count| count >= 2), "{close:?}");
}
