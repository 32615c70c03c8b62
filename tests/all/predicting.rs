//! Durations from measured runs: spread, contention, and the check of a saved plan.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{CATALOG_HEAD, Folder, assert_cents, shared};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn two_of_fullteachings_plans_predict_the_third() {
    let mut within = 0;
    for plan in [3, 4, 5] {
        let path = |name: String| shared(&format!("fullteaching/{name}"));
        let others: Vec<_> = [3, 4, 5]
            .iter()
            .filter(|&&other| other != plan)
            .map(|other| path(format!("runs/{other}parallel/*.csv")))
            .collect();
        let problem = std::fs::read_to_string(path(format!("means-{plan}parallel.toml")))
            .unwrap()
            .replace("prices-2023.toml", "retorch-2023");
        let predicted = Folder::with(&[("p.toml", &format!("{problem}\n[timings]\nfiles = {others:?}"))])
            .run("cost p.toml --format json")
            .json();
        let (mut walls, mut jobs): (Vec<f64>, BTreeMap<String, Vec<f64>>) = Default::default();
        for file in path(format!("runs/{plan}parallel")).read_dir().unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let rows: Vec<Vec<&str>> = text.lines().skip(1).map(|line| line.split(';').collect()).collect();
            let span = |row: &[&str], from: usize, to: usize| {
                row[to].parse::<f64>().unwrap() - row[from].parse::<f64>().unwrap()
            };
            walls.push(span(&rows[0], 2, 11));
            rows.iter().for_each(|row| jobs.entry(row[0].to_owned()).or_default().push(span(row, 4, 9)));
        }
        let today = &predicted["current"];
        let (duration, surely) = (number(&today["duration"]), number(&today["duration_at_confidence"]));
        let error = |job: &Value| {
            ((number(&job["end"]) - number(&job["start"])) / mean(&jobs[job["name"].as_str().unwrap()]) - 1.0).abs()
        };
        assert!(
            (duration / mean(&walls) - 1.0).abs() < 0.06 && surely <= 1.12 * duration,
            "{plan}: {duration}, {surely}"
        );
        assert!(mean(&today["jobs"].as_array().unwrap().iter().map(error).collect::<Vec<_>>()) < 0.065, "{plan}");
        within += walls.iter().filter(|&&wall| wall <= surely).count();
    }
    assert!(within >= 24, "{within}");
}

const RUNNERS: &str = r#"offers = [
    { name = "slow", kind = "runner", cpu = 2, memory = 4, billing = [{ name = "b", period = "1m", price = { per = "1m", instance = 1 } }] },
    { name = "fast", kind = "runner", cpu = 2, memory = 4, speed = 2, billing = [{ name = "b", period = "1m", price = { per = "1m", instance = 3 } }] },
]"#;
const VM: &str = r#"offers = [{ name = "vm", kind = "vm", cpu = { min = 1, max = 16, step = 1 }, memory = 8, billing = [{ name = "b", price = { cpu = 1 } }] }]"#;

fn with_runs(problem: &str, offers: &str, runs: &str) -> Folder {
    let problem = format!(
        "catalogs = \"c.toml\"\ndemand = {{ runs = \"1/day\" }}\n{problem}\n[timings]\nfiles = \"t.csv\"\nmachine = {{ cpu = 2 }}"
    );
    Folder::with(&[("p.toml", &problem), ("c.toml", &format!("{CATALOG_HEAD}{offers}")), ("t.csv", runs)])
}

/// 50 s in four runs of five, and 130 s in the fifth.
fn sometimes_slow(scale: f64) -> String {
    (0..20).fold("job,execution\n".to_owned(), |text, run| {
        format!("{text}a,{}\n", scale * if run % 5 == 0 { 130.0 } else { 50.0 })
    })
}

#[test]
fn the_deadline_holds_at_the_confidence_and_each_run_is_rounded_by_itself() {
    let folder = with_runs("deadline = 100\njobs = [{ name = \"a\" }]", RUNNERS, &sometimes_slow(1.0));
    let best = |arguments: &str| {
        folder.run(&format!("recommend p.toml --format json{arguments}")).json()["recommendations"][0].clone()
    };
    let (sure, bold) = (best(""), best(" --confidence 75"));
    assert_eq!((&sure["instances"][0]["offer"], number(&sure["duration_at_confidence"])), (&"fast".into(), 65.0));
    assert_eq!(
        (&bold["instances"][0]["offer"], number(&bold["median_duration"]), number(&bold["chance_late"])),
        (&"slow".into(), 50.0, 0.2)
    );
    // The mean of 66 s would be billed as 2 minutes.
    assert!((number(&bold["cost_per_run"]) - (0.8 * 1.0 + 0.2 * 3.0)).abs() < 0.005);
    // Its mean on the fast offer is 33 s, but a fifth of its runs take 65 s there.
    let none = folder.run("recommend p.toml --deadline 60");
    assert!(
        none.status == 1 && none.stderr.contains("Proved impossible: job `a` alone takes 1m 5s."),
        "{}",
        none.stderr
    );
}

#[test]
fn contention_is_recovered_and_makes_a_smaller_vm_slower() {
    // Each further job on two vCPUs adds half of a job's time.
    let mut runs = "run,job,start,execution\n".to_owned();
    for (run, together) in [1, 2, 4].into_iter().enumerate() {
        let time = 50 * (together + 1);
        (0..4).for_each(|job| runs += &format!("{run},j{job},{},{time}\n", job / together * time));
    }
    let jobs = (0..4).map(|job| format!("{{ name = \"j{job}\", cpu = 0.25 }}")).collect::<Vec<_>>().join(", ");
    let folder = with_runs(&format!("deadline = 160\njobs = [{jobs}]"), VM, &runs);
    let on = |cpu: u32| {
        folder.run(&format!("cost p.toml --offer vm --size cpu={cpu} --format json")).json()["current"].clone()
    };
    for (cpu, seconds) in [(1, 450.0), (2, 250.0), (4, 150.0), (16, 100.0)] {
        assert_cents(number(&on(cpu)["duration"]), seconds);
    }
    assert!(on(1)["notes"][0].as_str().unwrap().contains("a run with 4 jobs at once on 1 vCPU would settle it"));
    let best = &folder.run("recommend p.toml --format json").json()["recommendations"][0];
    assert!(number(&best["duration_at_confidence"]) <= 160.0);
    assert!(number(&best["cost_per_run"]) <= 1.01 * 4.0 * 150.0 / 3600.0, "{best}");
}

#[test]
fn an_interruption_counts_towards_missing_the_deadline() {
    let folder = Folder::with(&[(
        "p.toml",
        "deadline = \"8h 5m\"\ndemand = { runs = \"1/day\" }\njobs = [{ name = \"a\", execution = \"8h\", cpu = 2 }]",
    )]);
    let spot = folder.run("cost p.toml --offer c6a.large --billing spot --format json").json();
    assert!((number(&spot["current"]["chance_late"]) - (1.0 - 0.95f64.powi(8))).abs() < 0.01, "{spot}");
    let options =
        folder.run("recommend p.toml --offer c6a.large --spot --format json").json()["recommendations"].clone();
    assert!(options.as_array().unwrap().iter().all(|option| option["instances"][0]["billing"] != "spot"));
}

#[test]
fn shared_suites_keep_room_for_their_slow_runs() {
    let folder = with_runs("jobs = [{ name = \"a\", cpu = 4 }]", VM, &sometimes_slow(1.0));
    let suite = |name: &str| format!("[[suites]]\nname = \"{name}\"\nproblem = \"p.toml\"\nruns = \"15/hour\"\n");
    std::fs::write(folder.path("s.toml"), format!("catalogs = \"c.toml\"\n{}{}", suite("x"), suite("y"))).unwrap();
    let cpu = |confidence: &str| {
        number(
            &folder.run(&format!("share s.toml --format json --confidence {confidence}")).json()["recommendations"][0]
                ["instances"][0]["size"]["cpu"],
        )
    };
    assert_eq!((cpu("50%"), cpu("90%")), (4.0, 8.0));
}

#[test]
fn check_passes_like_runs_and_fails_slower_ones() {
    let folder = with_runs("deadline = 140\njobs = [{ name = \"a\" }]", RUNNERS, &sometimes_slow(1.0));
    std::fs::write(folder.path("plan.json"), folder.run("recommend p.toml --format json").stdout).unwrap();
    let check = |runs: String| {
        std::fs::write(folder.path("new.csv"), runs).unwrap();
        let run = folder.run("check p.toml --plan plan.json new.csv --format json");
        (run.status, run.json()["drift"].to_string())
    };
    assert_eq!(check(sometimes_slow(1.0)), (0, "[]".to_owned()));
    assert_eq!(check(sometimes_slow(0.5)), (0, "[]".to_owned()));
    assert_eq!(check("job,execution\na,70\na,65\n".to_owned()), (1, r#"["cost"]"#.to_owned()));
    assert_eq!(check(sometimes_slow(3.0)), (1, r#"["deadline","cost"]"#.to_owned()));
    assert_eq!(check("job,execution\na,50\nb,5\n".to_owned()), (1, r#"["unplanned"]"#.to_owned()));
}
