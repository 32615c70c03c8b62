//! Test reports, CI exports and Compose files, against the values that an independent script counted.

use toml::Table;

use crate::support::{Folder, Run, assert_cents, shared};

fn import(files: &[&str], arguments: &str) -> Run {
    let paths: Vec<String> =
        files.iter().map(|file| shared(&format!("samples/{file}")).display().to_string()).collect();
    Folder::with(&[]).run(format!("import {} {arguments}", paths.join(" ")).trim())
}

fn problem(files: &[&str]) -> Table {
    import(files, "").stdout.parse().unwrap()
}

fn number(value: &toml::Value) -> f64 {
    value.as_float().or(value.as_integer().map(|whole| whole as f64)).unwrap()
}

fn total<'a>(tables: impl IntoIterator<Item = &'a toml::Value>, key: &str) -> f64 {
    tables.into_iter().filter_map(|table| table.get(key)).map(number).sum()
}

fn after<'a>(problem: &'a Table, job: &str) -> Vec<&'a str> {
    let job = problem["jobs"].as_array().unwrap().iter().find(|other| other["name"].as_str() == Some(job)).unwrap();
    job.get("after")
        .into_iter()
        .flat_map(|names| names.as_array().unwrap())
        .map(|name| name.as_str().unwrap())
        .collect()
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn every_sample_gives_its_count_and_time_and_a_problem_that_is_answered() {
    let samples = [
        ("junit/surefire-flaky.xml", 1, 0.001),
        ("junit/surefire-rerun.xml", 1, 0.001),
        ("junit/thousands-nested.xml", 8, 101.0),
        ("junit/negative-time.xml", 2, 100.0),
        ("junit/jest-big.xml", 4239 - 30, 592.588),
        ("junit/pytest-horovod-spark.xml", 35 - 2, 162.933),
        ("junit/pytest-horovod-spark-run2.xml", 35 - 2, 170.503),
        ("junit/playwright-failures.xml", 16, 25.434),
        ("junit/go-subtests.xml", 3, 0.0),
        ("pytest-split/localstack.test_durations", 5143, 9029.297),
        ("pytest-split/hypha.test_durations", 1774, 706.557),
        ("knapsack/identity-idp.json", 1122, 6919.379),
        ("knapsack/knapsack-own.json", 10, 3.607),
        ("cypress-split/mermaid-2026-04.json", 73, 1842.673),
        ("cypress-split/cypress-split-own.json", 4, 20.471),
        ("playwright-json/filigran.json", 14, 19.227),
        ("playwright-json/daun-retries.json", 14 - 1, 0.278),
        ("playwright-json/daun-sharded.json", 27 - 3, 1.127),
        ("github-jobs/cilium-matrix.json", 9, 1671.0),
        ("github-jobs/drift-bom.json", 4, 209.0),
        ("github-jobs/ghcli-antigravity.json", 1, 31.0),
        ("gitlab-jobs/cistern.json", 1, 91.855),
        ("gitlab-jobs/gitar-docs-sample.json", 2, 0.365),
        // Less the stages that did not run or had not ended, and the pauses.
        ("jenkins-wfapi/metrik-describe.json", 2, 57.399 - 0.036 - 0.030 - 0.029),
        ("jenkins-wfapi/stageview-runs-paused.json", 4, (431.52 - 399.711) / 4.0),
        ("jenkins-wfapi/stageview-in-progress.json", 1, 10.876 - 0.629),
        ("jenkins-wfapi/stageview-failed.json", 4, 90.681 / 2.0),
        ("retorch/sequential-24.csv", 21, 470.0 + 879.0 + 42.0),
    ];
    for (file, items, seconds) in samples {
        let summary = import(&[file], "--dry-run --format json").json();
        assert_eq!(summary["items"], items, "{file}");
        assert!((summary["seconds"].as_f64().unwrap() - seconds).abs() < 0.0011, "{file}: {summary}");
        let answer = Folder::with(&[("p.toml", &import(&[file], "").stdout)]).run("recommend p.toml --provider github");
        assert!(answer.status == 0 || answer.stderr.contains("shortest"), "{file}: {}", answer.stderr);
    }
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn a_report_that_is_cut_off_or_has_no_tests_is_refused() {
    let broken = [
        ("junit/pytest-truncated.xml", "cut off"),
        ("junit/playwright-zero-tests.xml", "no tests"),
        ("playwright-json/load-error.json", "no tests"),
    ];
    for (file, cause) in broken {
        let run = import(&[file], "");
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{file}: {}", run.stderr);
    }
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn two_reports_of_the_same_tests_are_two_runs() {
    let both = ["junit/pytest-horovod-spark.xml", "junit/pytest-horovod-spark-run2.xml"];
    assert_eq!(import(&both, "--dry-run --format json").json()["seconds"], 166.718);
    let times =
        &problem(&both)["tests"]["seconds"]["test/test_spark_keras.py::SparkKerasTests::test_batch_generator_fn"];
    assert_eq!(times.as_array().unwrap().len(), 2);
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn ci_exports_give_the_order_the_runners_and_the_demand() {
    let cilium = import(&["github-jobs/cilium-matrix.json"], "").stdout;
    assert_eq!(after(&cilium.parse().unwrap(), "Display Digests").len(), 8);
    let bill = Folder::with(&[("p.toml", &cilium.replace("# runs = \"20/day\"", "runs = \"1/hour\""))])
        .run("cost p.toml --format json");
    assert_cents(bill.json()["current"]["cost"]["overall"].as_f64().unwrap(), (32.0 * 8760.0 - 36_000.0) * 0.006);
    // These waited for one runner, not for each other.
    assert_eq!(after(&problem(&["github-jobs/drift-bom.json"]), "Test (Python 3.12)"), ["Version format check"]);
    assert_eq!(after(&problem(&["jenkins-wfapi/stageview-failed.json"]), "Staging"), ["QA"]);
    let gitlab = problem(&["gitlab-jobs/devlake-project-jobs.json"]);
    assert_eq!(gitlab["jobs"].as_array().unwrap().len(), 2);
    let bill =
        Folder::with(&[("p.toml", &gitlab.to_string())]).run("cost p.toml --offer m5a.large --format json").json();
    assert!(bill["demand"].as_str().unwrap().contains("recorded runs"), "{bill}");
    let retorch = problem(&["retorch/sequential-24.csv"]);
    assert!(after(&retorch, "tjobd").is_empty());
    assert_eq!((number(&retorch["jobs"][20]["stage"]), number(&retorch["instance"]["teardown"])), (20.0, 0.0));
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn compose_limits_are_needs_and_missing_ones_are_unknown() {
    let stacks = [
        (&["compose/otel-demo.yaml"][..], 20, 3167.0, 0.0, 20),
        (&["compose/wildbox.yml"], 16, 4096.0, 4.0, 13),
        (&["compose/wildbox-prod-override.yml"], 9, 12288.0, 14.0, 0),
        (&["compose/elastic-env.yml"], 6, 0.0, 0.0, 6),
        (&["compose/selenium-grid.yml"], 8, 0.0, 0.0, 8),
    ];
    for (files, count, mebibytes, cpus, unknown) in stacks {
        let resources = problem(files)["resources"].as_table().unwrap().clone();
        assert_eq!((resources.len(), total(resources.values(), "cpu")), (count, cpus), "{files:?}");
        assert_cents(total(resources.values(), "memory") * 1024.0 + 0.0, mebibytes);
        assert_eq!(resources.values().filter(|resource| resource.get("unknown_needs").is_some()).count(), unknown);
    }
    assert_eq!(problem(&["retorch/fullteaching-resources.json"])["resources"].as_table().unwrap().len(), 13);
}

#[test]
fn a_stack_with_a_missing_limit_takes_a_whole_instance() {
    let compose = "services:\n  db:\n    mem_limit: ${DB:-1g}\n    cpus: 0.5\n  web:\n    mem_limit: 6442450944\n";
    let folder = Folder::with(&[("c.yml", compose), (".env", "DB=2g"), ("t.csv", "job,execution\na,60\nb,60\n")]);
    assert_eq!(folder.run("import c.yml t.csv -o p.toml").status, 0);
    let today = &folder.run("cost p.toml --offer c6a.8xlarge --format json").json()["current"];
    assert_eq!(today["duration"], 29.0 + 120.0);
    assert!(folder.run("cost p.toml --offer c6a.large").stderr.contains("8 GiB"));
    assert!(folder.run("import t.csv -o p.toml").stderr.contains("--force"));
}

#[test]
fn timings_read_alike_however_a_spreadsheet_saves_them() {
    let clean = "run,job,start,setup,execution,status\n1,a,0,1.5,1200.25,passed\n2,a,0,2.5,1300,passed\n";
    let saved = [
        "\u{feff}Nightly times\r\n\r\nRun;Job;Start;Setup;Execution;Status\r\n1;a;0;1,5;1.200,25;Passed\r\n2;a;0;2,5;1300;PASSED\r\n",
        "JOB\tSetup (ms)\tDuration (s)\tStart\na\t1500\t1,200.25\t2027-01-04 09:00\na\t2500\t00:21:40\t2027-01-05 09:00\nTotal\t4000\t2500.25\n",
    ];
    let imported = |text: &str| Folder::with(&[("t.csv", text)]).run("import t.csv").stdout;
    assert!(imported(clean).contains("execution = 1250.125"));
    saved.iter().for_each(|text| assert_eq!(imported(text), imported(clean), "{text}"));
}

fn github_job(run: u32, name: &str, from: u32, to: u32, conclusion: &str) -> serde_json::Value {
    let at = |second: u32| format!("2027-01-0{run}T09:{:02}:{:02}Z", second / 60, second % 60);
    serde_json::json!({ "run_id": run, "name": name, "conclusion": conclusion, "created_at": at(from), "started_at": at(from),
        "completed_at": at(to), "labels": ["ubuntu-latest"] })
}

#[test]
fn setup_is_job_time_less_test_time_and_the_build_comes_first() {
    let jobs = [
        github_job(1, "build", 0, 60, "success"),
        github_job(1, "e2e (1)", 60, 200, "success"),
        github_job(1, "e2e (2)", 60, 240, "success"),
    ];
    let (jobs, tests) = (serde_json::json!({ "jobs": jobs }).to_string(), r#"{ "a.py::t": 100, "b.py::t": 140 }"#);
    let problem: Table =
        Folder::with(&[("j.json", &jobs), ("t.json", tests)]).run("import j.json t.json").stdout.parse().unwrap();
    let tests = &problem["tests"];
    assert_eq!(
        (number(&tests["setup"]), number(&tests["shards"]), tests["after"][0].as_str()),
        (40.0, 2.0, Some("build"))
    );
    assert_eq!(problem["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_failed_attempt_is_billed_but_not_timed_and_a_partial_rerun_counts_once() {
    let first = [github_job(1, "a", 0, 120, "success"), github_job(1, "b", 0, 60, "failure")];
    let again = [github_job(1, "a", 0, 120, "success"), github_job(1, "b", 600, 720, "success")];
    let [first, again] = [first, again].map(|jobs| serde_json::json!({ "jobs": jobs }).to_string());
    let folder = Folder::with(&[("1.json", &first), ("2.json", &again)]);
    assert_eq!(folder.run("import 1.json 2.json -o p.toml").status, 0);
    let result = folder.run("cost p.toml --format json").json();
    assert_eq!(result["current"]["duration"], 120.0);
    assert_cents(
        result["current"]["charges"][0]["hours"].as_f64().unwrap(),
        result["runs"].as_f64().unwrap() * 5.0 / 60.0,
    );
}

#[test]
fn a_cloud_object_becomes_an_offer() {
    let objects = r#"[{ "objectName": "box", "billingOption": { "billingName": "As-you-go", "provider": "p", "timePeriod": 3600,
        "invoicedPrices": { "memory": 0.01, "processor": 0.05 } }, "capacitiesContracted": {
        "memory": { "quantity": 32, "granularity": 32 }, "processor": { "quantity": 12, "granularity": 12 } } }]"#;
    let folder = Folder::with(&[("o.json", objects), ("t.csv", "job,execution\na,60\n")]);
    assert_eq!(folder.run("import o.json t.csv -o p.toml").status, 0);
    let today = &folder.run("cost p.toml --offer box --format json").json()["current"];
    let charge = &today["charges"][0];
    assert_cents(charge["amount"].as_f64().unwrap(), charge["hours"].as_f64().unwrap() * (0.32 + 0.6));
}

#[test]
fn tables_with_other_titles_give_the_same_times() {
    let tables = [
        ("Job,Setup time,Execution,Teardown time\na,40,100,10\nb,40,200,10", 400.0),
        ("job,setup (mins),execution (min)\na,2,10", 720.0),
        ("job,execution\na,100\nb,200\nAverage,150\nTotal,300", 300.0),
        ("run,job,execution\n1,a,100\n,b,200\n2,a,100\n,b,200", 300.0),
        ("Run number,job,execution\n1,a,100\n2,a,100\n1,b,200\n2,b,200", 300.0),
        ("job,execution,queue,attempt,created,trigger\na,100,default,first,yesterday,push", 100.0),
        ("job,time,Execution time (s),Outcome\na,09:30:00,100,timed_out", 100.0),
    ];
    for (table, seconds) in tables {
        assert_eq!(
            Folder::with(&[("t.csv", table)]).run("import t.csv --dry-run --format json").json()["seconds"],
            seconds,
            "{table}"
        );
    }
}

#[test]
fn a_recorded_order_binds_and_a_first_page_is_no_run() {
    let job = r#"{"name": "a", "run_id": 7, "conclusion": "success", "started_at": "2027-01-04T09:00:00Z", "completed_at": "2027-01-04T09:01:00Z"}"#;
    let page = format!("{{\"total_count\": 64, \"jobs\": [{}]}}", [job; 30].join(","));
    let folder = Folder::with(&[
        ("t.csv", "job,start,execution,after\nbuild,0,9,\nlint,0,9,\ne2e,10,9,build"),
        ("page.json", &page),
    ]);
    assert!(folder.run("import t.csv").stdout.contains("after = [\"build\"]"));
    std::fs::write(folder.path("one.json"), format!("[{job}]")).unwrap();
    assert!(folder.run("import t.csv one.json").stderr.contains("no job in common"));
    assert!(folder.run("import page.json").stderr.contains("30 of the 64 jobs"));
}
