//! The checker against one invalid deployment of every kind.

use std::sync::Arc;

use super::violation::Flaw;
use super::{Checked, Commitment, Contract, Deployment, Instance, Placement, Plan, Rules, Violation};
use crate::base::units::{Holding, Millis};
use crate::catalog::find_offer;
use crate::problem::{Problem, Purchase, Workload};

const PROBLEM: &str = r#"
demand = { runs = "6/hour" }
instance = { setup = 5, teardown = 5 }
timings.machine = { cpu = 1 }
resources.lock = { max_instances = 2 }
resources.database = { shared = true, concurrency = 2 }
resources.browser = { service = "browser" }
jobs = [
    { name = "a", execution = 60, cpu = 2, uses = { lock = 1, database = 1, browser = 1 } },
    { name = "b", execution = 60, cpu = 2, uses = { lock = 1, database = 1, browser = 1 } },
    { name = "c", execution = 60, cpu = 2, after = ["a"], stage = 1 },
]
[[catalog]]
provider = "test"
currency = "USD"
offers = [
    { name = "vm", kind = "vm", cpu = [2, 4], startup = 10, billing = [{ name = "b", price = { cpu = 1 } }] },
    { name = "box", kind = "container", cpu = 4, startup = 10, billing = [{ name = "b", price = { cpu = 1 } }] },
    { name = "grid", kind = "service", service = "browser", billing = [{ name = "b", price = { slot = 1 } }] },
]
"#;

fn seconds(count: i64) -> Millis {
    Millis::SECOND * count
}

fn purchase(workload: &Workload, offer: &str) -> Purchase {
    Purchase { offer: find_offer(&workload.market.offers, offer).unwrap(), billing: 0 }
}

fn started(workload: &Workload, offer: &str) -> Contract {
    Contract::started(&workload.market, purchase(workload, offer)).unwrap()
}

/// `a` and `b` side by side on one VM, and then `c`.
fn valid(workload: &Workload) -> Deployment {
    let at = |start: i64| Placement { instance: 0, start: seconds(start), end: seconds(start + 60) };
    let (contract, size) = (started(workload, "vm"), "cpu=4".parse().unwrap());
    Deployment {
        plan: Plan::Free,
        instances: vec![Instance { contract, size, start: Millis::ZERO, end: seconds(140) }],
        placements: vec![at(15), at(15), at(75)],
        services: vec![started(workload, "grid")],
        commitments: Vec::new(),
        spread: None,
    }
}

fn workload(from: &str, to: &str) -> Arc<Workload> {
    assert!(PROBLEM.contains(from));
    Problem::from_toml(&PROBLEM.replacen(from, to, 1)).unwrap().workload
}

fn broken_by(change: impl FnOnce(&mut Deployment, &Workload)) -> Violation {
    let workload = workload("", "");
    let mut deployment = valid(&workload);
    change(&mut deployment, &workload);
    Checked::new(&workload, deployment, Rules::NO_DEADLINE).unwrap_err()
}

/// What the valid deployment breaks in a problem with some text replaced.
fn broken_in(from: &str, to: &str) -> Violation {
    let workload = workload(from, to);
    Checked::new(&workload, valid(&workload), Rules::NO_DEADLINE).unwrap_err()
}

fn vm(flaw: Flaw) -> Violation {
    Violation::Instance { offer: "vm".to_owned(), flaw }
}

fn too_many(name: &str, limit: u32) -> Violation {
    Violation::TooMany { name: name.to_owned(), limit }
}

fn shift(job: &mut Placement, by: Millis) {
    (job.start, job.end) = (job.start + by, job.end + by);
}

#[test]
fn the_questions_limits_are_kept_to_the_millisecond() {
    let workload = workload("", "");
    let under = |deadline, jobs| {
        Checked::new(&workload, valid(&workload), Rules { deadline, max_parallel: Some(jobs), may_queue: false }).err()
    };
    assert_eq!(under(seconds(140), 2), None);
    assert_eq!(under(seconds(140) - Millis::TICK, 2), Some(Violation::Late));
    assert_eq!(under(seconds(140), 1), Some(Violation::TooParallel { limit: 1 }));
}

#[test]
fn what_is_bought_must_be_on_sale() {
    assert_eq!(broken_by(|plan, _| plan.instances[0].size = "cpu=5".parse().unwrap()), vm(Flaw::NotOnSale));
    let other_kind = |plan: &mut Deployment, workload: &Workload| {
        plan.instances.push(Instance { contract: started(workload, "box"), ..plan.instances[0].clone() });
    };
    assert_eq!(broken_by(other_kind), Violation::MixedPlaces);
    assert_eq!(
        broken_by(|plan, workload| plan.services[0] = started(workload, "vm")),
        Violation::Service { offer: "vm".to_owned() }
    );
    let no_pool = |plan: &mut Deployment, workload: &Workload| {
        plan.commitments.push(Commitment { purchase: purchase(workload, "vm"), holding: Holding::counted(1) });
    };
    assert_eq!(broken_by(no_pool), Violation::Pool { offer: "vm".to_owned() });
    let workload = workload("", "");
    assert_eq!(Contract::standing(&workload.market, purchase(&workload, "box"), false), None);
}

#[test]
fn every_job_needs_room() {
    assert_eq!(broken_by(|plan, _| plan.placements.truncate(2)), Violation::Unplaced);
    assert_eq!(broken_by(|plan, _| plan.placements[2].instance = 1), Violation::Unplaced);
    assert!(matches!(broken_in("cpu = 2, after", "cpu = 5, after"), Violation::TooSmall { job, .. } if job == "c"));
    assert_eq!(broken_by(|plan, _| plan.instances[0].size = "cpu=2".parse().unwrap()), vm(Flaw::OverCapacity));
    assert_eq!(broken_in("cpu = 2, uses", "uses"), vm(Flaw::NotAlone));
    assert_eq!(broken_in("concurrency = 2", "concurrency = 1"), vm(Flaw::OutOfSeats));
    let crowded = broken_by(|plan, workload| plan.instances[0].contract = started(workload, "box"));
    assert_eq!(crowded, Violation::Instance { offer: "box".to_owned(), flaw: Flaw::NotOneJob });
    let text = PROBLEM.replace("stage = 1", "docker = true").replace("cpu = [2, 4]", "cpu = [2, 4], docker = false");
    let workload = Problem::from_toml(&text).unwrap().workload;
    assert_eq!(Checked::new(&workload, valid(&workload), Rules::NO_DEADLINE).unwrap_err(), vm(Flaw::NoDocker));
}

#[test]
fn times_must_add_up() {
    assert_eq!(broken_by(|plan, _| plan.instances[0].start = -Millis::TICK), vm(Flaw::BeforeTheTrigger));
    assert_eq!(broken_by(|plan, _| shift(&mut plan.placements[0], -Millis::TICK)), vm(Flaw::NotReady));
    assert_eq!(broken_by(|plan, _| shift(&mut plan.placements[2], Millis::TICK)), vm(Flaw::Outlived));
    assert_eq!(broken_by(|plan, _| plan.placements[2].end = seconds(134)), vm(Flaw::WrongLength));
    let workload = workload("kind = \"vm\"", "kind = \"runner\", max_duration = 189");
    let mut in_a_row = valid(&workload);
    in_a_row.placements[1..].iter_mut().for_each(|job| shift(job, seconds(60)));
    in_a_row.instances[0].end = seconds(200);
    assert_eq!(Checked::new(&workload, in_a_row, Rules::NO_DEADLINE).unwrap_err(), vm(Flaw::LastsTooLong));
}

#[test]
fn jobs_and_stages_keep_their_order() {
    assert_eq!(
        broken_in("name = \"b\"", "name = \"b\", after = [\"a\"]"),
        Violation::OutOfOrder { job: "b".to_owned() }
    );
    for staged in [Plan::Stages, Plan::Current] {
        let overlapping = |plan: &mut Deployment, _: &Workload| {
            plan.plan = staged;
            shift(&mut plan.placements[1], Millis::TICK);
        };
        assert_eq!(broken_by(overlapping), Violation::StagesOverlap);
    }
}

#[test]
fn limits_hold_within_a_run_and_make_overlapping_runs_queue() {
    assert_eq!(broken_in("max_instances = 2", "max_instances = 1"), too_many("lock", 1));
    let must_queue = |rate: &str| {
        let workload = workload("6/hour", rate);
        Checked::new(&workload, valid(&workload), Rules::NO_DEADLINE).unwrap().needs_playing()
    };
    assert_eq!(["6/hour", "90/hour"].map(must_queue), [false, true]);
    assert_eq!(broken_in("kind = \"service\"", "kind = \"service\", max_instances = 1"), too_many("grid", 1));
    assert_eq!(broken_in("cpu = [2, 4]", "cpu = [2, 4], max_instances = 0"), too_many("vm", 0));
    let held_too_long = |plan: &mut Deployment, workload: &Workload| {
        plan.instances[0].contract = Contract::standing(&workload.market, purchase(workload, "vm"), false).unwrap();
        plan.instances[0].end = seconds(601);
    };
    assert_eq!(broken_by(held_too_long), vm(Flaw::StillBusy));
}
