//! Histories whose jobs changed, paused, queued for long or were cancelled: today and its options must agree on them.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::queueing::{gross, number};
use crate::recorded::{cost_of_a_run, job, listing, today};
use crate::support::{Folder, assert_cents};

fn on(label: &str) -> Value {
    json!({ "labels": [label] })
}

fn cancelled() -> Value {
    json!({ "conclusion": "cancelled" })
}

/// Its duration at the confidence, and what a run costs at list prices. `check` must accept it on the same listing.
fn best(folder: &Folder, arguments: &str) -> (f64, f64) {
    let saved = folder.run(&format!("recommend p.toml --format json {arguments}"));
    let (result, best) = (saved.json(), saved.json()["recommendations"][0].take());
    std::fs::write(folder.path("plan.json"), saved.stdout).unwrap();
    let checked = folder.run("check p.toml --plan plan.json j.json");
    assert_eq!(checked.status, 0, "{}{}", checked.stdout, checked.stderr);
    (number(&best["duration_at_confidence"]), (gross(&best) / number(&result["runs"]) * 1e6).round() / 1e6)
}

/// A cap that is never reached makes today be played, and not read from the record.
fn assert_played_as_recorded(folder: &Folder, recorded: &Value) {
    let played = &folder.run("cost p.toml --concurrency github=1000 --format json").json()["current"];
    assert_cents(gross(played), gross(recorded));
    assert_eq!(played["duration_at_confidence"], recorded["duration_at_confidence"]);
}

#[test]
fn a_queue_in_which_most_jobs_stood_is_not_counted_twice() {
    // Each day, six jobs of 100 s wait for two runners, which take 2 s to start.
    let run = |run: u32| {
        (0..6).map(move |index| {
            let start = 2 + index / 2 * 102;
            job(run, &format!("e2e ({index})"), [0, start, start + 100], json!({}))
        })
    };
    let folder = listing((1..=7).flat_map(run));
    assert_eq!(today(&folder, "j.json")["duration_at_confidence"], 306.0);
    for (cap, duration) in [(1, 612.0), (2, 306.0), (3, 204.0), (6, 102.0)] {
        let played = folder.run(&format!("cost p.toml --concurrency github={cap} --format json")).json();
        assert_eq!(played["current"]["duration_at_confidence"], duration);
    }
    let late = folder.run("recommend p.toml --provider github --concurrency github=2 --deadline 200").stderr;
    assert!(late.contains("Runs queue") && late.contains("found is 5m"), "{late}");
}

#[test]
fn an_option_takes_a_job_as_it_runs_now() {
    let (small, large) = (|run| job(run, "a", [0, 0, 600], json!({})), on("ubuntu-latest-16-cores"));
    let large = |run| job(run, "a", [0, 0, 240], large.clone());
    let folder = listing((1..=14).map(small).chain((15..=21).map(large)));
    today(&folder, "j.json");
    assert_eq!(best(&folder, "--provider github"), (240.0, 4.0 * 0.042));
    assert!(folder.run("cost p.toml").prose().contains("had another runner"));
    let problem = std::fs::read_to_string(folder.path("p.toml")).unwrap();
    std::fs::write(folder.path("p.toml"), problem.replace("name = \"a\"", "name = \"a\"\ncpu = 1\nmemory = 1"))
        .unwrap();
    let sharing = "suites = [{ name = \"s\", problem = \"p.toml\", cron = \"0 2 * * *\" }]";
    std::fs::write(folder.path("s.toml"), sharing).unwrap();
    assert!(folder.run("share s.toml --provider aws").prose().contains(" 0s 4m "));

    // On the small runner, the runs before the move would have been slower than any that was measured.
    let earlier = |run: u32| job(run, "a", [0, 0, 100 + 200 * (run % 2)], on("ubuntu-latest-16-cores"));
    let folder = listing((1..=14).map(earlier).chain((15..=21).map(small)));
    assert_eq!(today(&folder, "j.json")["duration_at_confidence"], 600.0);
    assert_eq!(best(&folder, "--provider github"), (900.0, 0.06));

    let folder = listing((1..=7).map(small));
    today(&folder, "j.json");
    let problem = std::fs::read_to_string(folder.path("p.toml")).unwrap();
    let moved = problem.replace("name = \"a\"", "name = \"a\"\nruns_on = \"ubuntu-latest-16-cores\"");
    std::fs::write(folder.path("p.toml"), moved).unwrap();
    assert_eq!(cost_of_a_run(&folder), 0.42);
}

#[test]
fn a_job_that_goes_back_and_forth_keeps_each_runner() {
    for (label, price) in [("ubuntu-latest-16-cores", 0.042), ("macos-latest", 0.062)] {
        let run = |run: u32| match run % 4 {
            0 => job(run, "a", [0, 0, 2400], on(label)),
            _ => job(run, "a", [0, 0, 300], json!({})),
        };
        let folder = listing((1..=28).map(run));
        today(&folder, "j.json");
        let (duration, cost) = best(&folder, "--provider github");
        assert_eq!(duration, 2400.0);
        assert_cents(100.0 * cost, 75.0 * 5.0 * 0.006 + 25.0 * 40.0 * price);
        assert!(folder.run("export p.toml --from plan.json --to github").stderr.contains("skipped as they were"));

        let by_hand = "current.offer = \"ubuntu-latest\"\ntimings.files = \"j.json\"\njobs = [{ name = \"a\" }]";
        std::fs::write(folder.path("p.toml"), by_hand).unwrap();
        assert_eq!(best(&folder, "--provider github"), (2400.0, ((13.75 * price) * 1e6).round() / 1e6));
    }
}

#[test]
fn no_shard_is_lost_or_taken_for_the_whole_suite_where_their_number_varies() {
    let tests: Value = (0..8).map(|test| (format!("t{test}.py::t"), 100)).collect();
    let names: [fn(u32, u32) -> String; 3] = [
        |index, _| format!("e2e ({})", index + 1),
        |index, count| format!("e2e ({index}/{count})"),
        |index, count| if count > 1 { format!("e2e ({index})") } else { "e2e".to_owned() },
    ];
    // One shard runs the whole suite from some day on, or a part of it in the last run.
    for (name, (from, seconds, shards)) in names.into_iter().cartesian_product([(8, 840, 1), (14, 100, 4)]) {
        let run = |run: u32| {
            let (count, seconds) = if run >= from { (1, seconds) } else { (4, 240) };
            (0..count).map(move |index| job(run, &name(index, count), [0, 0, seconds], json!({})))
        };
        let folder = listing((1..=14).flat_map(run));
        std::fs::write(folder.path("t.json"), tests.to_string()).unwrap();
        assert_cents(gross(&today(&folder, "j.json")), gross(&today(&folder, "j.json t.json")));
        let problem = std::fs::read_to_string(folder.path("p.toml")).unwrap();
        assert!(problem.contains(&format!("shards = {shards} ")) && problem.contains("setup = 40\n"), "{problem}");
    }
}

#[test]
fn the_shards_are_those_of_the_latest_split_and_no_other_jobs() {
    let run = |run: u32| {
        let count = if run > 7 { 4 } else { 2 };
        let shard = |index| job(run, &format!("e2e (18, {index}/{count})"), [0, 0, 40 + 800 / count], json!({}));
        let other = run.is_multiple_of(7).then(|| job(run, "e2e (20, 1/4)", [0, 0, 60], json!({})));
        (1..=count).map(shard).chain(other).collect_vec()
    };
    let folder = listing((1..=14).flat_map(run));
    let tests: Value = (0..8).map(|test| (format!("t{test}.py::t"), 100)).collect();
    std::fs::write(folder.path("t.json"), tests.to_string()).unwrap();
    let (alone, beside) = (today(&folder, "j.json"), today(&folder, "j.json t.json --test-jobs *18*"));
    assert_cents(gross(&beside), gross(&alone));
    let problem = std::fs::read_to_string(folder.path("p.toml")).unwrap();
    assert!(problem.contains("shards = 4") && problem.contains("setup = 40\n"), "{problem}");
    assert_eq!(best(&folder, "--provider github --deadline 250").0, 240.0);
}

#[test]
fn jobs_of_one_name_are_told_apart_by_their_runners() {
    let run = |run: u32| {
        let mut jobs = [job(run, "test", [0, 0, 60], json!({})), job(run, "test", [0, 0, 600], on("windows-latest"))];
        jobs.rotate_left(run as usize % 2);
        jobs
    };
    let folder = listing((1..=6).flat_map(run));
    today(&folder, "j.json");
    assert_eq!(best(&folder, "--provider github"), (600.0, 0.106));
}

#[test]
fn a_label_is_billed_as_it_was_mapped_and_keeps_its_times() {
    let own = json!({ "labels": ["linux", "build-8-cores"] });
    let run = |run: u32| [job(run, "a", [0, 2, 1802], json!({})), job(run, "b", [1802, 2102, 2162], own.clone())];
    let folder = listing((1..=7).flat_map(run));
    assert!(folder.run("import j.json -o p.toml").status == 0 && folder.run("cost p.toml").status == 2);
    for offer in ["aws/m7i.xlarge", "ubuntu-latest-4-cores"] {
        let files = format!("j.json --runner linux,build-8-cores={offer}");
        let billed = folder.run(&format!("import {files} --dry-run --format json")).json()["billed"].take();
        let today = today(&folder, &files);
        assert_eq!(today["duration_at_confidence"], 2162.0);
        assert_cents(gross(&today), number(&billed["gross"]) * 365.0 / 7.0);
    }
}

#[test]
fn what_follows_a_cancelling_is_played_with_it() {
    let run = |run: u32| match run % 3 {
        // It is cancelled by hand, and run again.
        0 => {
            vec![job(run, "a", [0, 0, 120], cancelled()), job(run, "a", [900, 900, 1500], json!({ "run_attempt": 2 }))]
        }
        1 => vec![job(run, "a", [0, 0, 120], cancelled()), job(run, "always", [120, 120, 420], json!({}))],
        _ => vec![job(run, "a", [0, 0, 600], json!({})), job(run, "always", [600, 600, 900], json!({}))],
    };
    let folder = listing((1..=21).flat_map(run));
    assert_played_as_recorded(&folder, &today(&folder, "j.json"));
    assert_eq!(best(&folder, "--provider github --plan stages"), (900.0, 0.068));
}

#[test]
fn a_job_that_never_passed_takes_as_long_as_its_first_attempts() {
    let failed = |attempt: u32| json!({ "conclusion": "failure", "run_attempt": attempt });
    let run = |run: u32| {
        let (first, again) = ([0, 0, 1080 + 120 * (run % 3)], [2000, 2000, 2030]);
        [job(run, "a", first, failed(1)), job(run, "a", again, failed(2))]
    };
    let folder = listing((1..=21).flat_map(run));
    today(&folder, "j.json");
    assert!(std::fs::read_to_string(folder.path("p.toml")).unwrap().contains("execution = 1200\n"));
    assert_eq!(best(&folder, "--provider github"), (1320.0, 21.0 * 6.0 / 1e3));

    // Without a CI system's record, reruns are billed as a share.
    let folder = Folder::with(&[("t.csv", "run,attempt,job,execution,status\n1,1,a,1200,failed\n1,2,a,60,failed\n")]);
    folder.run("import t.csv -o p.toml");
    let result = folder.run("cost p.toml --offer ubuntu-latest --format json").json();
    assert_cents(gross(&result["current"]), number(&result["runs"]) * 21.0 * 0.006);
}

#[test]
fn a_start_that_is_cancelled_uses_no_more_than_is_billed() {
    let run = |run: u32| match run % 2 {
        0 => job(run, "a", [0, 0, 5], cancelled()),
        _ => job(run, "a", [0, 0, 60], json!({})),
    };
    let folder = listing((1..=14).map(run));
    today(&folder, "j.json");
    let cost = &folder.run("cost p.toml --offer container-instances --format json").json()["current"]["cost"];
    assert!(number(&cost["testing"]) <= number(&cost["overall"]) + 0.005, "{cost}");
}

#[test]
fn without_labels_a_jobs_name_tells_its_system() {
    let folder =
        listing(["test (ubuntu)", "test (windows)"].map(|name| job(1, name, [0, 0, 60], json!({ "labels": [] }))));
    folder.run("import j.json -o p.toml");
    let best = &folder.run("recommend p.toml --provider aws --deadline 5m --format json").json()["recommendations"][0];
    assert_eq!(best["instances"][1]["offer"], "windows-latest");
}

#[test]
fn a_run_that_timed_out_has_no_duration_in_an_option_either() {
    let run = |run: u32| match run % 3 {
        0 => job(run, "a", [0, 0, 3000], cancelled()),
        _ => job(run, "a", [0, 0, 600], json!({})),
    };
    let folder = listing((1..=21).map(run));
    today(&folder, "j.json");
    assert_eq!(best(&folder, "--provider github").0, 600.0);
}

#[test]
fn a_wait_for_something_outside_the_run_stays_in_its_options() {
    // The wait lies before the job's creation, or between that and its start.
    for created in [1860, 60] {
        let run = |run| [job(run, "a", [0, 0, 60], json!({})), job(run, "b", [created, 1860, 1920], json!({}))];
        let folder = listing((1..=7).flat_map(run));
        today(&folder, "j.json");
        assert_eq!(best(&folder, "--provider github --plan stages").0, 1920.0);
        assert_eq!(folder.run("recommend p.toml --deadline 20m").status, 1);
    }
}

#[test]
fn what_a_person_sets_going_is_billed_and_is_no_part_of_the_duration() {
    let rows = [
        "1,e2e,0,0,100,failed\n1,e2e,0,200,100,passed\n1,deploy,0,300,60,passed",
        "1,e2e,0,0,100,passed\n1,deploy,0,9000,60,passed\n1,notify,0,9001,60,passed",
    ];
    for (rows, minutes) in rows.into_iter().zip([5.0, 4.0]) {
        let folder = Folder::with(&[("t.csv", &format!("run,job,wait,start,execution,status\n{rows}"))]);
        folder.run("import t.csv -o p.toml");
        assert!(std::fs::read_to_string(folder.path("p.toml")).unwrap().contains("after = [\"e2e\"]"));
        assert_eq!(folder.run("recommend p.toml --provider github --format json").json()["deadline"], 100.0);
        let today = &folder.run("cost p.toml --offer ubuntu-latest --format json").json();
        assert_cents(gross(&today["current"]) / number(&today["runs"]) / 0.006, minutes);
    }
}

#[test]
fn a_run_that_is_still_going_is_left_out() {
    let going = json!({ "conclusion": null, "completed_at": null, "status": "in_progress" });
    let run = |run: u32, last: Value| [job(run, "a", [0, 0, 60], json!({})), job(run, "b", [60, 60, 660], last)];
    let folder = listing(run(1, json!({})).into_iter().chain(run(2, going.clone())));
    assert_eq!((number(&today(&folder, "j.json")["duration"]), cost_of_a_run(&folder)), (660.0, 0.066));
    assert!(listing(run(2, going)).run("import j.json").stderr.contains("had not ended, so they are too short"));
}

#[test]
fn no_runner_stands_idle_for_a_job_on_another_system() {
    let run = |run: u32| {
        let windows = job(run, "windows", [0, 0, 600], on("windows-latest"));
        [job(run, "a", [0, 0, 20], json!({})), windows, job(run, "b", [600, 600, 620], json!({}))]
    };
    let folder = listing((1..=7).flat_map(run));
    today(&folder, "j.json");
    assert_eq!(best(&folder, "--provider github --plan free --deadline 1h"), (620.0, 0.112));
}

#[test]
fn a_table_of_timings_may_have_other_columns_under_the_titles_of_a_record() {
    let table = "run,workflow,job,runner,queued,duration\n1,nightly,a,big-box,3,600\n2,pr,a,ubuntu-latest,n/a,600\n";
    let problem = "current.offer = \"ubuntu-latest\"\ntimings.files = \"t.csv\"\njobs = [{ name = \"a\" }]";
    assert_eq!(cost_of_a_run(&Folder::with(&[("t.csv", table), ("p.toml", problem)])), 0.06);
}
