//! Runs that meet at a cap, against a repository that is played by other code and against sums by hand.

use itertools::Itertools;
use serde_json::Value;

use crate::repository::{listings, play, pushes, truth};
use crate::support::{Folder, assert_cents, folder, shared};

pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Before included minutes.
pub(crate) fn gross(option: &Value) -> f64 {
    option["charges"]
        .as_array()
        .unwrap()
        .iter()
        .map(|charge| number(&charge["amount"]) + number(&charge["discount"]))
        .sum()
}

#[track_caller]
fn assert_within(actual: f64, expected: f64, share: f64) {
    assert!((actual / expected - 1.0).abs() <= share, "{actual} is not within {share} of {expected}");
}

#[test]
fn a_history_gives_its_own_bill_and_times_and_those_under_another_cap() {
    for (seed, cancels) in (1..=3).cartesian_product([false, true]) {
        let pushes = pushes(seed, 1, 60);
        let recorded = play(&pushes, 14, cancels);
        let folder = Folder::with(&[("jobs.json", &listings(&pushes, &recorded).join("\n"))]);
        let (known, billed) =
            (truth(&pushes, &recorded), &folder.run("import jobs.json --dry-run --format json").json()["billed"]);
        assert_eq!(billed["minutes"], known.minutes);
        assert_cents(number(&billed["gross"]), known.gross);

        assert!(folder.run("import jobs.json -o p.toml").stderr.contains("p.runs.csv"));
        assert!(std::fs::read_to_string(folder.path("p.toml")).unwrap().lines().count() < 60);
        let today = &folder.run("cost p.toml --format json").json()["current"];
        assert_cents(gross(today), known.gross * 365.0 / 7.0);
        assert_eq!(
            (number(&today["duration_at_confidence"]), number(&today["wait_at_confidence"])),
            (known.duration, known.wait)
        );

        for cap in [7, 14, 40] {
            let other = truth(&pushes, &play(&pushes, cap, cancels));
            let today = &folder.run(&format!("cost p.toml --concurrency github={cap} --format json")).json()["current"];
            assert_within(number(&today["duration_at_confidence"]), other.duration, 0.03);
            assert_within(gross(today), other.gross * 365.0 / 7.0, 0.015);
        }
    }
}

#[test]
fn todays_plan_as_an_option_takes_and_costs_what_it_did() {
    let pushes = pushes(4, 1, 60);
    let recorded = play(&pushes, 60, true);
    let folder = Folder::with(&[("jobs.json", &listings(&pushes, &recorded).join("\n"))]);
    folder.run("import jobs.json -o p.toml");
    let result = folder.run("recommend p.toml --provider github --deadline 20m --format json");
    let (result, text) = (result.json(), result.stdout);
    std::fs::write(folder.path("plan.json"), text).unwrap();
    for option in result["recommendations"].as_array().unwrap() {
        let offer_of = |name: &str| {
            let job = option["jobs"].as_array().unwrap().iter().find(|job| job["name"] == name).unwrap();
            option["instances"].as_array().unwrap().iter().find(|instance| instance["id"] == job["instance"]).unwrap()
        };
        assert_eq!(offer_of("lint")["offer"], "windows-latest");
        assert!(
            number(&offer_of("build")["size"]["cpu"]) >= 4.0 && number(&option["duration_at_confidence"]) <= 1200.0
        );
    }
    assert!(number(&result["recommendations"][0]["cost"]["overall"]) <= number(&result["current"]["cost"]["overall"]));
    let checked = folder.run("check p.toml --plan plan.json jobs.json --format json");
    assert_eq!(checked.status, 0, "{}{}", checked.stdout, checked.stderr);
    assert_cents(number(&checked.json()["cost"]), number(&checked.json()["planned_cost"]));

    // The same jobs on a size that holds them all are predicted, and not read from the record.
    let moved = &folder.run("cost p.toml --offer ubuntu-latest-4-cores --format json").json()["current"];
    let known = truth(&pushes, &recorded);
    assert_eq!(number(&moved["duration_at_confidence"]), known.duration);
    let hours: f64 = moved["charges"].as_array().unwrap().iter().map(|charge| number(&charge["hours"])).sum();
    assert_within(hours * 60.0, known.minutes * 365.0 / 7.0, 0.002);
}

/// A record is always played, and fixed jobs that never queue are billed by formula.
#[test]
fn a_record_of_equal_runs_costs_what_the_formula_gives() {
    let jobs = [("a", 0, 130, "[]"), ("b", 130, 400, r#"["a"]"#), ("c", 130, 250, r#"["a"]"#)];
    let (mut table, mut plain) = ("run,trigger,job,runner,wait,start,execution\n".to_owned(), String::new());
    for (day, minute) in (4..11).cartesian_product([0, 5, 40]) {
        for (name, start, seconds, _) in jobs {
            let trigger = format!("2027-01-{day:02}T09:{minute:02}:00Z");
            table += &format!("{trigger},{trigger},{name},github/ubuntu-latest,0,{start},{seconds}\n");
        }
    }
    for (name, _, seconds, after) in jobs {
        plain += &format!("[[jobs]]\nname = \"{name}\"\nexecution = {seconds}\nafter = {after}\ncpu = 1\nmemory = 2\n");
    }
    let demand = "demand.cron = [\"0,5,40 9 * * *\"]\ncurrent.offer = \"github/ubuntu-latest\"";
    let folder = Folder::with(&[
        ("runs.csv", &table),
        ("fixed.toml", &format!("{demand}\n{plain}")),
        ("played.toml", &format!("{demand}\ntimings.files = [\"runs.csv\"]\n{plain}")),
    ]);
    for offer in ["github/ubuntu-latest-4-cores", "aws/m7i.xlarge", "aws/m7i.xlarge --billing spot", "aws/fargate"] {
        let [fixed, played] = ["fixed", "played"].map(|name| {
            folder.run(&format!("cost {name}.toml --offer {offer} --format json")).json()["current"].take()
        });
        for part in ["overall", "setup", "execution", "teardown", "overprovisioning"] {
            assert_cents(number(&played["cost"][part]), number(&fixed["cost"][part]));
        }
    }
}

const RUNNERS: &str = r#"offers = [{ name = "r", kind = "runner", cpu = 2, memory = 8, max_instances = 2,
    billing = [{ name = "metered", price = { instance = 1 } }] }]"#;

/// Three runs at once, each day.
const BURST: &str = r#"demand = { cron = ["0 9 * * *", "0 9 * * *", "0 9 * * *"] }
confidence = 0.9
"#;

#[test]
fn a_cap_is_a_queue_and_the_deadline_counts_the_wait() {
    let problem = format!(
        "{BURST}current.offer = \"r\"\njobs = [{{ name = \"a\", execution = 600 }}, {{ name = \"b\", execution = 600 }}]"
    );
    let folder = folder(&problem, RUNNERS);
    let today = &folder.run("cost p.toml --format json").json()["current"];
    assert_cents(number(&today["cost"]["overall"]), 365.0);
    assert_eq!(
        [&today["duration"], &today["duration_at_confidence"], &today["wait_at_confidence"]],
        [1200.0, 1800.0, 1200.0]
    );
    assert_eq!(
        folder.run("cost p.toml --concurrency test=3 --format json").json()["current"]["duration_at_confidence"],
        1200.0
    );
    assert_eq!(folder.run("recommend p.toml --deadline 29m").status, 1);
    assert_eq!(folder.run("recommend p.toml --deadline 30m").status, 0);
    assert_eq!(folder.run("recommend p.toml --deadline 20m --confidence 60%").status, 0);
    assert!(folder.run("cost p.toml --concurrency test=0").stderr.contains("at least 1"));
    assert!(folder.run("cost p.toml --concurrency tset=2").stderr.contains("did you mean `test`"));
}

#[test]
fn runs_queue_for_a_lock_and_for_the_only_reserved_vm() {
    let vm = r#"offers = [{ name = "vm", kind = "vm", cpu = 2, memory = 8, max_instances = 1,
        billing = [{ name = "owned", term = "1y", price = { instance = 0.1 } }] }]"#;
    let jobs = "jobs = [{ name = \"a\", execution = 600, cpu = 1, uses = { db = 1 } }]";
    let locked = folder(&format!("{BURST}current.offer = \"r\"\nresources.db.max_instances = 1\n{jobs}"), RUNNERS);
    let owned = folder(&format!("{BURST}resources.db.cpu = 1\n{jobs}"), vm);
    for (folder, overall) in [(locked, 182.5), (owned, 876.0)] {
        let best = &folder.run("recommend p.toml --deadline 30m --format json").json()["recommendations"][0];
        assert_eq!(best["duration_at_confidence"], 1800.0);
        assert_cents(number(&best["cost"]["overall"]), overall);
    }
}

#[test]
fn a_queue_that_grows_for_ever_is_priced_and_never_advised() {
    let problem = "demand.runs = \"13/hour\"\ncurrent.offer = \"r\"\njobs = [{ name = \"a\", execution = 600 }]";
    let folder = folder(problem, RUNNERS);
    assert!(folder.run("cost p.toml").prose().contains("grows for ever"));
    assert!(folder.run("recommend p.toml --deadline 9h").stderr.contains("Proved impossible"));
    // Of three devices, one is never of use to a job that takes two.
    let jobs = "resources.device.max_instances = 3\njobs = [{ name = \"a\", execution = 605, uses = { device = 2 } }]";
    let in_pairs = crate::support::folder(&format!("demand.runs = \"6/hour\"\ncurrent.offer = \"r\"\n{jobs}"), RUNNERS);
    assert!(in_pairs.run("cost p.toml").prose().contains("grows for ever"));
}

#[test]
fn githubs_standard_runners_of_all_systems_share_one_cap() {
    let jobs = (0..70).map(|job| {
        let runner = if job < 35 { "ubuntu-latest" } else { "windows-latest" };
        format!("{{ name = \"j{job}\", execution = 590, runs_on = \"{runner}\" }}")
    });
    let problem = format!("current.offer = \"ubuntu-latest\"\njobs = [{}]", jobs.format(", "));
    let today = &Folder::with(&[("p.toml", &problem)]).run("cost p.toml --format json").json()["current"];
    assert_eq!(today["duration_at_confidence"], 1200.0);
}

#[test]
fn more_shards_are_chosen_where_the_queue_leaves_fewer_too_little_time() {
    let tests = (0..12).map(|test| format!("\"t{test}.py::t\" = 100")).join("\n");
    let problem = format!("{BURST}[tests]\nrunner = \"pytest\"\nsetup = 100\n[tests.seconds]\n{tests}");
    let folder = folder(&problem, RUNNERS);
    let best = |arguments: &str| {
        let best = &folder.run(&format!("recommend p.toml --format json {arguments}")).json()["recommendations"][0];
        (best["jobs"].as_array().map(Vec::len), best["duration_at_confidence"].as_f64())
    };
    // On two runners, three runs of one shard take two rounds of 1,300 s, and those of two shards three of 700 s.
    assert_eq!(best("--deadline 2600"), (Some(1), Some(2600.0)));
    assert_eq!(best("--deadline 2100"), (Some(2), Some(2100.0)));
    assert_eq!(best("--deadline 1300 --concurrency test=3"), (Some(1), Some(1300.0)));
}

#[test]
fn a_commitment_is_sized_on_the_jobs_that_really_run() {
    let offers = r#"offers = [{ name = "r", kind = "runner", cpu = 2, memory = 8, billing = [
        { name = "metered", price = { instance = 1 } }, { name = "pool", term = "1y", price = { instance = 0.5 } }] }]"#;
    // All day long, `always` keeps one runner busy. `seldom` is skipped in nine runs of ten.
    let row = |run: u32| {
        let seldom = if run.is_multiple_of(10) { "600,passed" } else { ",skipped" };
        format!("{run},{},always,0,600,passed\n{run},,seldom,0,{seldom}\n", 1_799_020_800 + 600 * run)
    };
    let table = format!("run,trigger,job,wait,execution,status\n{}", (0..1440).map(row).join(""));
    let folder = folder(
        "deadline = 600\ntimings.files = \"t.csv\"\njobs = [{ name = \"always\" }, { name = \"seldom\" }]",
        offers,
    );
    std::fs::write(folder.path("t.csv"), table).unwrap();
    let best = &folder.run("recommend p.toml --format json").json()["recommendations"][0];
    assert_eq!(best["commitments"][0]["count"], 1);
    assert_cents(number(&best["cost"]["overall"]), 8760.0 * (0.5 + 0.1));
}

#[test]
fn no_commitment_is_advised_to_save_a_boot_unless_the_deadline_is_stated() {
    let offers = r#"offers = [
        { name = "r", kind = "runner", cpu = 2, memory = 8, billing = [{ name = "metered", price = { instance = 30 } }] },
        { name = "vm", kind = "vm", cpu = 2, memory = 8, startup = 30, billing = [
            { name = "metered", price = { instance = 1 } }, { name = "reserved", term = "1y", price = { instance = 0.5 } }] }]"#;
    let folder =
        folder("demand.runs = \"4/day\"\ncurrent.offer = \"r\"\njobs = [{ name = \"a\", execution = 600 }]", offers);
    let stated = folder.run("recommend p.toml --deadline 600 --format json").json();
    assert_eq!(stated["recommendations"][0]["commitments"][0]["billing"], "reserved");
    let assumed = folder.run("recommend p.toml --format json").json();
    assert!(assumed["recommendations"].as_array().unwrap().iter().all(|option| option["commitments"][0].is_null()));
    for result in [stated, assumed] {
        assert_eq!(result["later_deadline"]["deadline"], 630.0);
        assert_cents(number(&result["later_deadline"]["overall"]), 4.0 * 365.0 * 630.0 / 3600.0);
    }
    // At 30 a run-hour the runner is far dearer, but the commitment pays only once it beats starting the VM.
    let choices = folder.run("breakeven p.toml --format json").json()["best_choices"].take();
    let committed = choices.as_array().unwrap().iter().find(|choice| !choice["option"]["commitments"][0].is_null());
    assert_within(number(&committed.unwrap()["from_runs_per_month"]), 0.5 * 730.0 * 3600.0 / 630.0, 0.001);
    assert!(folder.run("recommend p.toml").prose().contains("A deadline that is 30s later would save"));
    assert!(folder.run("recommend p.toml --deadline 630 --format json").json()["later_deadline"].is_null());
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn the_public_world_gives_its_truth() {
    for arguments in [&["7"][..], &["8", "--cancel"]] {
        let folder = Folder::with(&[]);
        let mut generator = std::process::Command::new("python3");
        generator.arg("-B").arg(shared("history/world.py")).arg(folder.path("w")).args(arguments);
        let known: Value = serde_json::from_slice(&generator.output().unwrap().stdout).unwrap();
        assert_eq!(
            number(&folder.run("import w/jobs --dry-run --format json").json()["billed"]["minutes"]),
            number(&known["recorded"]["minutes"])
        );
        folder.run("import w/jobs w/runs.json -o p.toml");
        for (cap, truth, share) in [("", "recorded", 0.03), (" --concurrency github=25", "with_25_slots", 0.08)] {
            let today = &folder.run(&format!("cost p.toml --format json{cap}")).json()["current"];
            assert_within(gross(today), number(&known[truth]["gross_a_year"]), 0.01);
            assert_within(number(&today["duration_at_confidence"]), number(&known[truth]["duration_p90"]), share);
        }
    }
}
