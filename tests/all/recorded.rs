//! Listings of CI jobs as they really are: skipped, cancelled, run again, on several runners, and partial.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::queueing::{gross, number};
use crate::support::{Folder, assert_cents, shared};

/// A job of run `run`, which is triggered on day `run` of January 2027. Its times are from that trigger.
pub(crate) fn job(run: u32, name: &str, [created, started, ended]: [u32; 3], more: Value) -> Value {
    let at = |second: u32| format!("2027-01-{run:02}T09:{:02}:{:02}Z", second / 60, second % 60);
    let mut job = json!({ "run_id": run, "run_attempt": 1, "name": name, "conclusion": "success", "created_at": at(created),
        "started_at": at(started), "completed_at": at(ended), "labels": ["ubuntu-latest"] });
    job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    job
}

pub(crate) fn listing(jobs: impl IntoIterator<Item = Value>) -> Folder {
    Folder::with(&[("j.json", &json!({ "jobs": jobs.into_iter().collect_vec() }).to_string())])
}

/// Imports into p.toml, and gives today's set-up.
pub(crate) fn today(folder: &Folder, files: &str) -> Value {
    let imported = folder.run(&format!("import {files} -o p.toml --force"));
    assert_eq!(imported.status, 0, "{}", imported.stderr);
    folder.run("cost p.toml --format json").json()["current"].take()
}

/// At list prices.
pub(crate) fn cost_of_a_run(folder: &Folder) -> f64 {
    let result = folder.run("cost p.toml --format json").json();
    (gross(&result["current"]) / number(&result["runs"]) * 1e6).round() / 1e6
}

#[test]
fn skipped_and_unstarted_jobs_are_free_and_cancelled_ones_cost_what_they_ran() {
    let folder = listing([
        job(1, "a", [0, 0, 600], json!({})),
        job(1, "b", [0, 0, 0], json!({ "conclusion": "skipped" })),
        job(2, "a", [0, 0, 90], json!({ "conclusion": "cancelled" })),
        job(2, "b", [0, 0, 90], json!({ "conclusion": "cancelled", "runner_id": 0, "steps": [] })),
        job(3, "a", [0, 0, 600], json!({})),
        job(3, "b", [0, 0, 720], json!({})),
    ]);
    assert_eq!(
        folder.run("import j.json --dry-run --format json").json()["billed"],
        json!({ "minutes": 34.0, "gross": 0.204 })
    );
    let today = today(&folder, "j.json");
    assert_eq!((number(&today["duration"]), cost_of_a_run(&folder)), (660.0, 0.068));
}

#[test]
fn a_retry_lengthens_its_run_and_a_rerun_does_not() {
    let table =
        |again: u32| format!("run,job,wait,start,execution,status\n1,a,0,0,100,failed\n1,a,0,{again},100,passed\n");
    for (again, duration) in [(105, 205.0), (900, 100.0)] {
        let folder = Folder::with(&[("t.csv", &table(again))]);
        folder.run("import t.csv -o p.toml");
        let today = &folder.run("cost p.toml --offer ubuntu-latest --format json").json();
        assert_eq!(folder.run("recommend p.toml --provider github --format json").json()["deadline"], duration);
        assert_cents(gross(&today["current"]) / number(&today["runs"]) / 0.006, 4.0);
    }
    let report = |retries: bool| {
        let results = [json!({ "duration": 200_000 })].into_iter().cycle().take(1 + usize::from(retries)).collect_vec();
        json!({ "suites": [{ "title": "a.spec.ts", "specs": [{ "title": "t", "tests": [{ "status": "expected", "results": results }] }] }] })
    };
    let folder = Folder::with(&[]);
    (0..20).for_each(|run| {
        testimate::write_whole(&folder.path(&format!("r/{run}.json")), report(run < 6).to_string()).unwrap()
    });
    folder.run("import r -o p.toml");
    assert_eq!(
        folder.run("cost p.toml --offer ubuntu-latest --format json").json()["current"]["duration_at_confidence"],
        410.0
    );
}

#[test]
fn today_keeps_its_uneven_shards_and_their_spread_beside_a_report() {
    let run = |run: u32| {
        let slow = if run.is_multiple_of(2) { 240 } else { 0 };
        [job(run, "e2e (1)", [0, 3, 663 + slow], json!({})), job(run, "e2e (2)", [0, 3, 263 + slow], json!({}))]
    };
    let folder = listing((1..=12).flat_map(run));
    let tests: Value = (0..8).map(|test| (format!("t{test}.py::t"), 100)).collect();
    std::fs::write(folder.path("t.json"), tests.to_string()).unwrap();
    let (alone, beside) = (today(&folder, "j.json"), today(&folder, "j.json t.json"));
    assert!(["duration", "duration_at_confidence", "cost"].iter().all(|key| alone[key] == beside[key]));
    let saved = folder.run("recommend p.toml --provider github --format json");
    let (result, best) = (saved.json(), saved.json()["recommendations"][0].take());
    assert_eq!(result["deadline"], 903.0);
    assert!(number(&best["duration_at_confidence"]) < 903.0 - 60.0, "{best}");
    assert!(number(&best["duration_at_confidence"]) > number(&best["median_duration"]) + 120.0, "{best}");

    std::fs::write(folder.path("plan.json"), saved.stdout).unwrap();
    let checked = folder.run("check p.toml --plan plan.json j.json");
    assert_eq!(checked.status, 0, "{}{}", checked.stdout, checked.stderr);
    // Later runs of the plan's two shards are scored as they are.
    std::fs::write(
        folder.path("late.json"),
        json!({ "jobs": [job(20, "e2e (1)", [0, 3, 1000], json!({})), job(20, "e2e (2)", [0, 3, 100], json!({}))] })
            .to_string(),
    )
    .unwrap();
    assert_eq!(
        folder.run("check p.toml --plan plan.json late.json --format json").json()["durations"],
        json!([1000.0])
    );
}

#[test]
fn each_job_keeps_its_system_and_its_size() {
    let on = |label: &str| json!({ "labels": [label], "steps": [{ "name": "Initialize containers" }] });
    let folder = listing([
        job(1, "build", [0, 3, 63], on("ubuntu-22.04-8core")),
        job(1, "windows", [63, 66, 366], json!({ "labels": ["windows-2022"] })),
        job(1, "mac", [63, 66, 126], json!({ "labels": ["macos-14"] })),
        job(1, "publish", [366, 369, 429], json!({})),
    ]);
    assert_eq!(today(&folder, "j.json")["duration"], 429.0);
    assert_eq!(cost_of_a_run(&folder), 0.14);
    assert!(folder.run("cost p.toml --offer fargate").stderr.contains("Docker"));
    assert!(folder.run("cost p.toml --offer windows-latest-8-cores").stderr.contains("need Linux"));
    for arguments in ["--provider github", "--provider aws", "--provider gcp --plan stages"] {
        let saved = folder.run(&format!("recommend p.toml --deadline 15m --format json {arguments}"));
        let best = saved.json()["recommendations"][0].take();
        let placed = |name: &str| best["jobs"].as_array().unwrap().iter().find(|job| job["name"] == name).unwrap();
        let host = |name: &str| {
            best["instances"].as_array().unwrap().iter().find(|on| on["id"] == placed(name)["instance"]).unwrap()
        };
        assert_eq!([&host("windows")["offer"], &host("mac")["offer"]], ["windows-latest", "macos-latest"]);
        assert!(number(&host("build")["size"]["cpu"]) >= 8.0);
        assert!(number(&placed("build")["end"]) <= number(&placed("windows")["start"]));
        assert!(number(&placed("windows")["end"]) <= number(&placed("publish")["start"]));
        std::fs::write(folder.path("plan.json"), saved.stdout).unwrap();
        let workflow = folder.run("export p.toml --from plan.json --to github");
        assert!(
            ["runs-on: windows-latest", "runs-on: macos-latest", "shell: bash"]
                .iter()
                .all(|line| workflow.stdout.contains(line)),
            "{}",
            workflow.stderr
        );
    }
    let only_windows = listing([job(1, "a", [0, 3, 63], json!({ "labels": ["windows-latest"] }))]);
    today(&only_windows, "j.json");
    let options = only_windows.run("recommend p.toml --format json").json()["recommendations"].take();
    assert!(
        options
            .as_array()
            .unwrap()
            .iter()
            .all(|option| option["instances"][0]["offer"].as_str().unwrap().starts_with("windows"))
    );
}

#[test]
fn a_job_that_changed_its_runner_is_billed_on_each() {
    let folder = listing([
        job(1, "a", [0, 0, 60], json!({ "labels": ["ubuntu-latest-8-cores"] })),
        job(2, "a", [0, 0, 120], json!({})),
    ]);
    today(&folder, "j.json");
    assert_eq!(cost_of_a_run(&folder), (0.022 + 0.012) / 2.0);
}

#[test]
fn an_unknown_label_is_asked_for_by_name_and_can_be_mapped() {
    let big = json!({ "labels": ["ubuntu-big"], "runner_group_name": "Default" });
    let folder = listing([job(1, "a", [0, 145, 205], json!({})), job(1, "b", [0, 236, 536], big)]);
    let remarks = folder.run("import j.json -o p.toml").stderr;
    assert!(remarks.contains("`ubuntu-big`") && remarks.contains("waited 2m 25s to 3m 56s"), "{remarks}");
    assert!(folder.run("cost p.toml").stderr.contains("`ubuntu-big`"));
    let result = folder.run("recommend p.toml --provider aws --format json").json();
    assert!(
        result["current"].is_null() && result["deadline"] == 536.0 && result["notes"].to_string().contains("8m 56s")
    );
    assert_eq!(result["recommendations"][0]["instances"][1]["offer"], "ubuntu-big");
    assert_eq!(today(&folder, "j.json --runner ubuntu-big=ubuntu-latest-16-cores")["wait_at_confidence"], 236.0);
    assert_eq!(cost_of_a_run(&folder), 0.216);
    assert!(folder.run("import j.json --runner ubuntu-bug=m5.large").stderr.contains("did you mean `ubuntu-big`"));
}

#[test]
fn a_public_repositorys_standard_runners_are_free_and_have_four_vcpus() {
    let folder = listing([job(1, "a", [0, 3, 603], json!({}))]);
    today(&folder, "j.json --runs 200/day");
    assert!(folder.run("recommend p.toml --provider github").prose().contains("assume a private repository"));
    let runs = json!({ "workflow_runs": [{ "id": 1, "name": "CI", "conclusion": "success", "repository": { "private": false } }] });
    std::fs::write(folder.path("runs.json"), runs.to_string()).unwrap();
    let by_option = folder.run("cost p.toml --public --format json").json()["current"].take();
    for public in [by_option, today(&folder, "j.json --public"), today(&folder, "j.json runs.json")] {
        assert_eq!((gross(&public), number(&public["instances"][0]["size"]["cpu"])), (0.0, 4.0));
    }
}

#[test]
fn workflows_are_told_apart_and_compared_with_the_usage_report() {
    let of = |workflow: &str| json!({ "workflow_name": workflow });
    let folder = listing([job(4, "test", [0, 0, 600], of("CI")), job(5, "test", [0, 0, 60], of("Docs"))]);
    let refused = folder.run("import j.json -o p.toml");
    assert!(refused.status == 2 && refused.stderr.contains("`CI` (1), `Docs` (1)") && !folder.path("p.toml").exists());
    assert_eq!(today(&folder, "j.json --workflow docs")["duration"], 60.0);
    let report = "date,product,sku,quantity,unit_type,applied_cost_per_quantity,gross_amount,discount_amount,net_amount,repository,workflow_path
2027-01-04,actions,actions_linux,13,minutes,0.006,0.078,0.06,0.018,shop,.github/workflows/ci.yml
2027-01-04,actions,actions_storage,5,gigabyte-hours,9.4086E-05,4.7E-04,0,4.7E-04,shop,
2027-01-05,actions,actions_linux,1,minutes,6E-03,0.006,0,0.006,shop,.github/workflows/docs.yml
2027-01-09,actions,actions_linux,7,minutes,0.006,0.042,0,0.042,shop,.github/workflows/docs.yml
";
    std::fs::write(folder.path("usage.csv"), report).unwrap();
    assert_eq!(
        folder.run("import usage.csv --dry-run --format json").json()["billed"],
        json!({ "minutes": 21.0, "gross": 0.126, "net": 0.066 })
    );
    std::fs::write(folder.path("again.csv"), report).unwrap();
    let compared = folder.run("import j.json usage.csv again.csv --dry-run").prose();
    assert!(
        compared.contains("`CI`: 1 run, 10 minutes predicted, 13 billed. The rest is of runs or attempts"),
        "{compared}"
    );
    assert!(
        compared.contains("`Docs`: 1 run, 1 minutes predicted, 1 billed. 7 billed minutes on other days"),
        "{compared}"
    );
}

#[test]
fn a_partial_listing_is_named_as_such() {
    let gitlab = |name: &str, created: &str| {
        json!({ "name": name, "stage": "test", "status": "success", "pipeline": { "id": 1 }, "duration": 60, "queued_duration": 2,
            "created_at": format!("2027-01-04T09:{created}Z"), "started_at": "2027-01-04T09:20:00Z", "tag_list": ["saas-linux-large-amd64"] })
    };
    let build = |number: u64| {
        let start = 1_800_000_000_000 + number * 3_600_000;
        json!({ "startTimeMillis": start, "stages": [{ "name": "a", "status": "SUCCESS", "startTimeMillis": start, "durationMillis": 9000 }] })
    };
    let listings = [
        (json!({ "total_count": 40, "jobs": [job(1, "a", [0, 0, 60], json!({}))] }), "1 of the 40 jobs"),
        (json!({ "jobs": [job(1, "a", [0, 0, 60], json!({ "run_attempt": 2 }))] }), "attempt 2 without attempt 1"),
        ((0..10).map(build).collect(), "only the last 10 builds"),
        (json!([gitlab("a", "00:00"), gitlab("b", "19:00")]), "include_retried=true"),
    ];
    for (listing, words) in &listings {
        let folder = Folder::with(&[("j.json", &listing.to_string())]);
        let imported = folder.run("import j.json -o p.toml");
        assert!(folder.run("cost p.toml --offer ubuntu-latest-8-cores").prose().contains(words));
        assert!(
            imported.status == 0 && imported.stderr.contains("partial") && imported.stderr.contains(words),
            "{}",
            imported.stderr
        );
    }
    let premium = today(&Folder::with(&[("j.json", &listings[3].0.to_string())]), "j.json");
    assert_eq!(premium["instances"][0]["offer"], "saas-linux-large-amd64");
}

#[test]
fn a_history_that_cannot_be_read_names_its_entry_and_writes_nothing() {
    let many = || (1..=70).map(|number| job(1, &format!("j{number}"), [0, 0, 60], json!({})));
    let flaws =
        [json!({ "started_at": "noon" }), json!({ "name": 7 }), json!({ "completed_at": "2026-01-01T00:00:00Z" })];
    for flaw in flaws {
        let folder = listing(many().chain([job(1, "x", [0, 0, 60], flaw)]));
        let refused = folder.run("import j.json -o p.toml");
        assert!(
            refused.status == 2 && refused.stderr.contains("j.json") && refused.stderr.contains("entry 71"),
            "{}",
            refused.stderr
        );
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
    }
    let folder = listing(many());
    std::fs::write(folder.path("p.runs.csv"), "mine").unwrap();
    assert!(folder.run("import j.json -o p.toml").stderr.contains("--force") && !folder.path("p.toml").exists());
}

#[test]
fn our_own_table_gives_the_demand_and_every_name_back() {
    let names = ["Total", "' padded '", "''quoted'", "'=1+1"];
    let row = |(day, name): (u32, &str)| format!("{day},{name},{},50\n", 1_799_053_200 + 86_400 * day);
    let folder = Folder::with(&[(
        "t.csv",
        &format!("run,job,start,execution\n{}", (0..7).cartesian_product(names).map(row).join("")),
    )]);
    folder.run("import t.csv -o p.toml");
    let result = folder.run("cost p.toml --offer ubuntu-latest --format json").json();
    let read =
        result["current"]["jobs"].as_array().unwrap().iter().map(|job| job["name"].as_str().unwrap()).collect_vec();
    assert_eq!((read, number(&result["runs"])), (vec!["Total", " padded ", "'quoted", "=1+1"], 365.0));
    assert!(!result["notes"].to_string().contains("measured run"));
    folder.run("import t.csv --runs 2/day -o p.toml --force");
    assert_eq!(folder.run("cost p.toml --offer ubuntu-latest --format json").json()["runs"], 730.0);
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn the_real_listings_and_reports_give_their_right_values() {
    let files = [
        ("dbt-core_run29147972600_jobs_filter_all.json", 177.0, 1.06, None),
        ("dbt-core_run29147972600_jobs_filter_latest.json", 15.0, 0.09, None),
        ("github-usage-legacy-2023.csv", 26_683.0, 1612.86, None),
        ("github-usage-enhanced-2025.csv", 5467.0, 53.07, Some("35.22")),
        ("github-billing-summary-api-2026-10.json", 2306.0, 14.29, Some("0.00")),
    ];
    let import = |file: &str| {
        Folder::with(&[])
            .run(&format!("import {} --dry-run --format json", shared("history/real").join(file).display()))
            .json()
    };
    for (file, minutes, gross, net) in files {
        let billed = &import(file)["billed"];
        assert_eq!(
            (number(&billed["minutes"]), billed["net"].as_f64().map(|net| format!("{net:.2}")).as_deref()),
            (minutes, net)
        );
        assert_cents(number(&billed["gross"]), gross);
    }
    assert!(import("dbt-core_run29121623799_jobs_filter_all.json")["remarks"].to_string().contains("100 of the 228"));
}

/// The figures of docs/history.md.
#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn the_percentile_of_each_weeks_first_half_is_scored_on_its_second() {
    let mut table = csv::Reader::from_path(shared("history/real/bitcoin-core-jobs.csv")).unwrap();
    let header = table.headers().unwrap().clone();
    let seconds = |job: &csv::StringRecord, column: usize| job[column].parse::<i64>().unwrap();
    let runs = table.records().map(Result::unwrap).into_group_map_by(|job| (seconds(job, 3), job[0].to_owned()));
    let runs = runs.into_iter().sorted_by_key(|run| run.0.clone()).collect_vec();
    // Unix time began on a Thursday.
    let week = |created: i64| (created / 86_400 + 3) / 7;
    let scores = runs.chunk_by(|a, b| week(a.0.0) == week(b.0.0)).map(|runs| {
        let (first, second) = runs.split_at(runs.len() / 2);
        let folder = Folder::with(&[]);
        let mut half = csv::Writer::from_path(folder.path("t.csv")).unwrap();
        [&header]
            .into_iter()
            .chain(first.iter().flat_map(|run| &run.1))
            .for_each(|job| half.write_record(job).unwrap());
        half.flush().unwrap();
        folder.run("import t.csv -o p.toml");
        let learned = number(
            &folder.run("recommend p.toml --offer ubuntu-latest --time-limit 0.1s --format json").json()["deadline"],
        );
        let was_cancelled = |jobs: &[csv::StringRecord]| jobs.iter().any(|job| &job[2] == "A" && seconds(job, 5) > 0);
        let ended = second.iter().filter(|run| !was_cancelled(&run.1));
        let durations =
            ended.map(|run| run.1.iter().map(|job| seconds(job, 4) + seconds(job, 5)).max().unwrap()).collect_vec();
        (learned, durations.iter().filter(|&&duration| duration as f64 <= learned).count(), durations.len())
    });
    assert_eq!(scores.collect_vec(), [(4575.0, 19, 36), (6819.0, 55, 61)]);
}
