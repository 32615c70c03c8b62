//! Bounds and proofs that another valid answer once refuted.

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Folder, assert_cents, folder};

const RUNNER: &str = "offers = [{ name = \"r\", kind = \"runner\", cpu = 2, memory = 8, startup = 10, \
    billing = [{ name = \"b\", price = { instance = 0.36 } }] }]";
const HOURLY_VM: &str = "offers = [{ name = \"vm\", kind = \"vm\", cpu = { min = 1, max = 16, step = 1 }, memory = 8, \
    billing = [{ name = \"b\", period = \"1h\", price = { cpu = 1 } }] }]";

/// A `[timings]` table in which each of `jobs`, on an instance of its own, takes these seconds in successive runs.
fn timings(jobs: &[&str], seconds: &[u32]) -> String {
    let rows = seconds
        .iter()
        .enumerate()
        .cartesian_product(jobs)
        .map(|((run, time), job)| format!("{run},{job},{job},{time}"));
    format!(
        "[timings]\nmachine = {{ cpu = 2, memory = 8 }}\nruns = \"\"\"\nrun,job,instance,execution\n{}\n\"\"\"\n",
        rows.format("\n")
    )
}

fn with_outlier(usual: u32, runs: usize) -> Vec<u32> {
    (0..runs).map(|run| if run == 3 { 1500 } else { usual }).collect()
}

fn json(folder: &Folder, command: &str) -> Value {
    folder.run(&format!("{command} --format json")).json()
}

fn overall(option: &Value) -> f64 {
    option["cost"]["overall"].as_f64().unwrap()
}

/// The first option's cost, once it is seen not to lie below the bound.
fn best(result: &Value) -> f64 {
    let (cost, bound) = (overall(&result["recommendations"][0]), result["lower_bound"].as_f64().unwrap());
    assert!(0.5 * cost < bound && bound <= cost, "{bound} against {cost}");
    cost
}

#[test]
fn a_rare_outlier_does_not_force_a_vm_to_stay_on() {
    let names = ["a", "b", "c", "d"];
    let jobs = names.iter().map(|name| format!("{{ name = \"{name}\", cpu = 1, memory = 1 }}")).join(", ");
    let head = format!("catalogs = [\"aws\"]\ndeadline = 90\ndemand = {{ runs = \"1/day\" }}\njobs = [{jobs}]\n");
    let folder = Folder::with(&[("p.toml", &(head + &timings(&names, &with_outlier(50, 40))))]);
    let started = &json(&folder, "cost p.toml --offer c5a.xlarge --billing pay-as-you-go")["current"];
    assert_eq!(started["duration_at_confidence"], 79.0);
    assert!(overall(started) < 2.0 && best(&json(&folder, "recommend p.toml")) <= overall(started));
}

#[test]
fn jobs_with_outliers_share_a_runner_where_their_quantiles_fit() {
    let head = "deadline = 300\ninstance.setup = 60\njobs = [{ name = \"a\" }, { name = \"b\" }]\n";
    let folder = folder(&(head.to_owned() + &timings(&["a", "b"], &with_outlier(100, 20))), RUNNER);
    for options in ["", " --max-parallel 1"] {
        assert_cents(best(&json(&folder, &format!("recommend p.toml{options}"))), 213.13);
    }
}

#[test]
fn tests_with_outliers_share_a_shard_where_their_quantiles_fit() {
    let seconds = with_outlier(100, 20);
    let problem = format!(
        "deadline = 300\ntimings.machine = {{ cpu = 2, memory = 8 }}\n[tests]\nrunner = \"pytest\"\nsetup = 60\n\
         [tests.seconds]\n\"t/a.py::a\" = {seconds:?}\n\"t/b.py::a\" = {seconds:?}"
    );
    let result = json(&folder(&problem, RUNNER), "recommend p.toml --max-parallel 1");
    assert_eq!(result["recommendations"][0]["duration_at_confidence"], 270.0);
    assert_cents(best(&result), 213.13);
}

#[test]
fn only_a_jobs_own_quantile_makes_a_deadline_impossible() {
    let problem = |seconds: &[u32]| {
        folder(&format!("deadline = 120\njobs = [{{ name = \"a\" }}]\n{}", timings(&["a"], seconds)), RUNNER)
    };
    // The first has a mean above the deadline and a quantile below it, and the second the reverse.
    assert_eq!(problem(&with_outlier(100, 20)).run("recommend p.toml").status, 0);
    let late = json(&problem(&[150, 50, 50, 50, 50].repeat(4)), "recommend p.toml");
    assert_eq!((&late["obstacle"]["kind"], &late["shortest_deadline"]["deadline"]), (&"chain".into(), &160.0.into()));
}

#[test]
fn a_quota_is_kept_at_mean_times_and_not_at_the_quantile() {
    let offers = "offers = [{ name = \"vm\", kind = \"vm\", cpu = 2, memory = 8, startup = 45, max_instances = 3, billing = [\
        { name = \"metered\", price = { instance = 1 } }, { name = \"term\", term = \"1y\", price = { instance = 0.1 } }] }]";
    let head = "deadline = 410\ndemand = { runs = \"30/hour\" }\njobs = [{ name = \"a\" }]\n";
    let folder = folder(&(head.to_owned() + &timings(&["a"], &[400, 250, 250, 250, 250].repeat(4))), offers);
    let result = json(&folder, "recommend p.toml");
    assert_eq!(result["recommendations"][0]["duration_at_confidence"], 400.0);
    assert_cents(best(&result), 3.0 * 0.1 * 8760.0);
}

#[test]
fn the_mean_of_rounded_times_can_lie_below_the_rounded_mean() {
    let offer = |name: &str, period: u32, price: f64| {
        format!(
            "{{ name = \"{name}\", family = \"f\", kind = \"runner\", cpu = 2, memory = 8, \
             billing = [{{ name = \"b\", period = {period}, price = {{ per = \"1m\", instance = {price:?} }} }}] }}"
        )
    };
    let offers = format!("offers = [{}, {}]", offer("by-minute", 60, 1.0), offer("by-second", 1, 1.6));
    let head = "deadline = \"10m\"\ndemand = { runs = \"1/day\" }\njobs = [{ name = \"a\" }]\n";
    let folder = folder(&(head.to_owned() + &timings(&["a"], &[130, 50, 50, 50, 50].repeat(4))), &offers);
    assert_cents(best(&json(&folder, "recommend p.toml")), 511.14);
    assert_cents(overall(&json(&folder, "frontier p.toml")["frontier"][0]), 511.14);
}

#[test]
fn an_hourly_pool_has_one_bill_however_it_is_asked_for() {
    let offers = "offers = [{ name = \"o\", kind = \"container\", cpu = 1, billing = [\
        { name = \"metered\", minimum = \"10m\", price = { instance = 1 } }, \
        { name = \"plan\", term = \"1y\", commitment = \"hourly\", price = { instance = 0.2 } }] }]";
    let folder = folder(
        "deadline = \"5m\"\ndemand = { runs = \"12/hour\" }\njobs = [{ name = \"a\", execution = 60, cpu = 1 }]",
        offers,
    );
    // Twelve minimums of ten minutes use up two instance-hours in each hour.
    let (asked, found) = (json(&folder, "cost p.toml --offer o --billing plan"), json(&folder, "recommend p.toml"));
    assert_cents(overall(&asked["current"]), 2.0 * 0.2 * 8760.0);
    assert_cents(best(&found), 2.0 * 0.2 * 8760.0);
    assert_eq!(asked["current"]["charges"], found["recommendations"][0]["charges"]);
}

#[test]
fn todays_plan_is_the_same_to_cost_and_to_the_search() {
    let jobs = "demand = { runs = \"1/day\" }\njobs = [{ name = \"a\", cpu = 1, execution = 60 }, { name = \"b\", cpu = 1, execution = 60 }]\n";
    for current in ["current = { offer = \"vm\", size = { cpu = 1, memory = 8 } }", ""] {
        let folder = folder(&format!("{jobs}{current}"), HOURLY_VM);
        assert_cents(overall(&json(&folder, "cost p.toml --offer vm --size cpu=1")["current"]), 365.0);
        // On one vCPU the jobs queue, which only the later deadline allows.
        for (deadline, cost) in [("10m", 365.0), ("90s", 730.0)] {
            let result = json(&folder, &format!("recommend p.toml --plan current --deadline {deadline}"));
            assert_cents(best(&result), cost);
            assert_eq!(result["optimal"], true);
        }
    }
}

#[test]
fn a_fixed_size_is_optimal_only_where_nothing_sells_it_for_less() {
    let catalog = "provider = \"test\"\ncurrency = \"USD\"\noffers = [{ name = \"vm\", kind = \"vm\", cpu = [2, 4], billing = [\
        { name = \"metered\", price = { cpu = 1 } }, { name = \"reserved\", term = \"1y\", price = { cpu = 0.5 } }] }]";
    for (billing, is_optimal) in [("metered", false), ("reserved", true)] {
        let sharing = format!(
            "catalogs = [\"c.toml\"]\ncurrent = {{ offer = \"vm\", billing = \"{billing}\" }}\n\
             suites = [{{ name = \"s\", problem = \"p.toml\", runs = \"1/hour\" }}]"
        );
        let problem = "jobs = [{ name = \"a\", cpu = 2, execution = 60 }]";
        let folder = Folder::with(&[("c.toml", catalog), ("s.toml", &sharing), ("p.toml", problem)]);
        let result = json(&folder, "share s.toml --size cpu=4");
        assert_eq!((&result["optimal"], &result["flattest"]), (&is_optimal.into(), &true.into()));
        assert_cents(result["lower_bound"].as_f64().unwrap(), 4.0 * 0.5 * 8760.0);
    }
}
