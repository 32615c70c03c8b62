//! A saved plan against a problem that has changed since.

use crate::support::{CATALOG_HEAD, Folder, Run, folder};

const PROBLEM: &str = "deadline = 100\ndemand = { runs = \"1/day\" }\nresources.db = { max_instances = 2 }\njobs = [\n\
    { name = \"a\", cpu = 1, execution = 60, uses = { db = 1 }, command = \"true\" },\n\
    { name = \"b\", cpu = 1, execution = 60, uses = { db = 1 }, command = \"true\" }]";
const OFFERS: &str = "offers = [{ name = \"vm\", kind = \"vm\", cpu = 2, startup = 20, speed = 1, \
    billing = [{ name = \"b\", price = { instance = 1 } }] }]";

/// Saves the best plan, replaces some text in the problem and its catalog, and runs `check` and `export` on the plan.
fn after_changing_in(problem: &str, offers: &str, changes: &[(&str, &str)]) -> (Run, Run) {
    let plan = folder(problem, offers).run("recommend p.toml --format json").stdout;
    let changed = |text: &str| changes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    let folder = Folder::with(&[
        ("p.toml", &format!("catalogs = [\"c.toml\"]\n{}", changed(problem))),
        ("c.toml", &format!("{CATALOG_HEAD}{}", changed(offers))),
        ("plan.json", &plan),
        ("new.csv", "job,execution\na,60\nb,60\n"),
    ]);
    (
        folder.run("check p.toml --plan plan.json new.csv --format json"),
        folder.run("export p.toml --from plan.json --to github"),
    )
}

fn after_changing(from: &str, to: &str) -> (Run, Run) {
    after_changing_in(PROBLEM, OFFERS, &[(from, to)])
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

const BROWSER: &str = "resources.browser = { cpu = 2, service = \"browser\" }\n";
const WITH_GRID: &str = "offers = [{ name = \"r\", kind = \"runner\", cpu = 1, speed = 1, billing = [{ name = \"b\", price = { instance = 1 } }] },\n\
    { name = \"grid\", kind = \"service\", service = \"browser\", startup = 30, max_instances = 2, billing = [{ name = \"b\", price = { slot = 1 } }] }]";

#[test]
fn shards_take_the_time_of_their_tests_as_they_are_now() {
    let seconds = (0..20).map(|run| if run == 3 { 1500 } else { 100 }).collect::<Vec<_>>();
    let problem = format!(
        "deadline = 260\n{BROWSER}[tests]\nrunner = \"pytest\"\nsetup = 20\ncpu = 1\nuses = {{ browser = 1 }}\n\
         [tests.seconds]\n\"a.py::a\" = {seconds:?}\n\"b.py::a\" = {seconds:?}"
    );
    for (change, is_late) in
        [(("", ""), false), (("speed = 1", "speed = 0.25"), true), (("setup = 20", "setup = 200"), true)]
    {
        let (_, export) = after_changing_in(&problem, WITH_GRID, &[change]);
        assert_eq!((export.status, export.stderr.contains("misses")), (0, is_late), "{change:?}: {}", export.stderr);
    }
}

#[test]
fn a_job_that_needs_more_slots_than_there_are_is_invalid_at_any_length() {
    let problem = format!(
        "{BROWSER}deadline = 200\njobs = [{{ name = \"a\", cpu = 1, execution = 100, uses = {{ browser = 1 }} }}]"
    );
    for length in ["execution = 100", "execution = 101"] {
        let (check, export) =
            after_changing_in(&problem, WITH_GRID, &[("browser = 1", "browser = 5"), ("execution = 100", length)]);
        assert_eq!((check.status, export.status), (1, 1));
        assert_eq!(check.json()["broken_rule"], "more than 2 of `grid` would exist at once");
    }
}

#[test]
fn a_reserved_vm_keeps_its_overflow_when_the_startup_changes() {
    // Runs overlap in only one hour of the day, which is too seldom to reserve a second VM for.
    let problem = "deadline = 200\ndemand = { cron = [\"*/2 * * * *\", \"1-59/2 3 * * *\"] }\njobs = [{ name = \"a\", cpu = 1, execution = 61 }]";
    let offers = "offers = [{ name = \"vm\", kind = \"vm\", cpu = 1, startup = 30, billing = [\
        { name = \"metered\", price = { instance = 1 } }, { name = \"term\", term = \"1y\", price = { instance = 0.4 } }] }]";
    let cost = |startup: &str| {
        let check = after_changing_in(problem, offers, &[("startup = 30", startup)]).0.json();
        (
            check["cost"].as_f64().unwrap() / check["planned_cost"].as_f64().unwrap(),
            check["durations"][0].as_f64().unwrap(),
        )
    };
    assert!(cost("startup = 31").0 < 1.01);
    assert_eq!((cost("startup = 31").1, cost("startup = 600").1), (91.0, 660.0));
}
