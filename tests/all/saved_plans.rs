//! A saved plan against a problem that has changed since.

use crate::support::{CATALOG_HEAD, Folder, Run, folder};

const PROBLEM: &str = "deadline = 100\ndemand = { runs = \"1/day\" }\nresources.db = { max_instances = 2 }\njobs = [\n\
    { name = \"a\", cpu = 1, execution = 60, uses = { db = 1 }, command = \"true\" },\n\
    { name = \"b\", cpu = 1, execution = 60, uses = { db = 1 }, command = \"true\" }]";
const OFFERS: &str = "offers = [{ name = \"vm\", kind = \"vm\", cpu = 2, startup = 20, speed = 1, \
    billing = [{ name = \"b\", price = { instance = 1 } }] }]";

/// Saves the best plan, replaces some text in the problem and its catalog, and runs `check` and `export` on the plan.
fn after_changing(from: &str, to: &str) -> (Run, Run) {
    let plan = folder(PROBLEM, OFFERS).run("recommend p.toml --format json").stdout;
    let changed = Folder::with(&[
        ("p.toml", &format!("catalogs = [\"c.toml\"]\n{}", PROBLEM.replace(from, to))),
        ("c.toml", &format!("{CATALOG_HEAD}{}", OFFERS.replace(from, to))),
        ("plan.json", &plan),
        ("new.csv", "job,execution\na,60\nb,60\n"),
    ]);
    (
        changed.run("check p.toml --plan plan.json new.csv --format json"),
        changed.run("export p.toml --from plan.json --to github"),
    )
}

#[test]
fn changed_needs_order_or_locks_make_it_invalid() {
    for (from, to, broken) in [
        ("cpu = 1", "cpu = 12", "job `a` needs 12 vCPUs"),
        ("cpu = 1", "cpu = 1.5", "is over capacity"),
        ("name = \"b\", cpu", "name = \"b\", after = [\"a\"], cpu", "`b` starts before a job that it follows"),
        ("max_instances = 2", "max_instances = 1", "more than 1 of `db`"),
    ] {
        let (check, export) = after_changing(from, to);
        assert_eq!((check.status, export.status, &*export.stdout), (1, 1, ""), "{to}");
        assert_eq!(check.json()["drift"], serde_json::json!(["invalid"]));
        assert!(check.json()["broken_rule"].as_str().unwrap().contains(broken), "{}", check.stdout);
        assert!(export.stderr.split_whitespace().collect::<Vec<_>>().join(" ").contains(broken), "{}", export.stderr);
    }
}

#[test]
fn a_changed_startup_or_speed_only_makes_it_late() {
    for (from, to, seconds) in [
        ("startup = 20", "startup = 25", 85.0),
        ("startup = 20", "startup = 50", 110.0),
        ("speed = 1", "speed = 0.5", 140.0),
    ] {
        let (check, export) = after_changing(from, to);
        let is_late = seconds > 100.0;
        assert_eq!((check.status, &check.json()["durations"][0]), (is_late.into(), &seconds.into()), "{to}");
        assert_eq!(check.json()["drift"].as_array().unwrap().contains(&"deadline".into()), is_late);
        assert!(export.status == 0 && export.stdout.contains("jobs:"), "{}", export.stderr);
        assert_eq!(export.stderr.contains("misses"), is_late, "{}", export.stderr);
    }
}
