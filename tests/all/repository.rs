//! A made-up repository on GitHub Actions, played second by second without any of the product's code.
//!
//! `build` and `lint` start with each push, and `build` releases the shards unless only the docs changed. Jobs wait for
//! one of so many runners, first come, first served. Failed shards are run again later.

use std::collections::VecDeque;

use serde_json::{Value, json};

const PICK_UP: u32 = 4;
const SHARDS: usize = 3;
const DAY: u32 = 86_400;

pub(crate) struct Push {
    at: u32,
    branch: u32,
    /// Those of `build`, `lint` and the shards.
    seconds: [u32; 2 + SHARDS],
    is_docs_only: bool,
    fails: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct Attempt {
    job: usize,
    number: u32,
    created: u32,
    started: Option<u32>,
    ended: Option<(u32, &'static str)>,
}

#[derive(Default)]
pub(crate) struct Run {
    attempts: Vec<Attempt>,
    first_end: Option<u32>,
}

/// The five working days of each week, in bursts.
pub(crate) fn pushes(seed: u64, weeks: u32, each_day: u32) -> Vec<Push> {
    let (mut rng, mut pushes, mut branch) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
    let means = [rng.u32(100..160), 40, rng.u32(200..400), rng.u32(200..400), rng.u32(200..400)];
    for day in (0..7 * weeks).filter(|day| day % 7 < 5) {
        for _ in 0..each_day / 2 {
            let mut at = day * DAY + [10, 14][rng.usize(..2)] * 3600 + rng.u32(..each_day * 60);
            branch += 1;
            loop {
                let seconds = means.map(|mean| rng.u32(mean * 9 / 10..mean * 11 / 10));
                let fails = (rng.f64() < 0.1).then(|| 2 + rng.usize(..SHARDS));
                pushes.push(Push { at, branch, seconds, is_docs_only: rng.f64() < 0.3, fails });
                at += rng.u32(30..900);
                if rng.bool() {
                    break;
                }
            }
        }
    }
    pushes.sort_by_key(|push| push.at);
    pushes
}

/// With `cancels`, a push cancels its branch's earlier run.
pub(crate) fn play(pushes: &[Push], runners: usize, cancels: bool) -> Vec<Run> {
    let mut runs: Vec<Run> = pushes.iter().map(|_| Run::default()).collect();
    let mut queue: VecDeque<(usize, usize)> = VecDeque::new();
    let mut running: Vec<(usize, usize)> = Vec::new();
    let (mut reruns, mut next, mut now): (Vec<(u32, usize)>, _, _) = (Vec::new(), 0, 0);
    while next < pushes.len() || !running.is_empty() || !reruns.is_empty() {
        now = if running.is_empty() && reruns.is_empty() { pushes[next].at } else { now + 1 };
        let mut released = Vec::new();
        for &(run, index) in &running {
            let (attempt, push) = (&mut runs[run].attempts[index], &pushes[run]);
            if attempt.started.unwrap() + push.seconds[attempt.job] == now {
                let has_failed = push.fails == Some(attempt.job) && attempt.number == 1;
                attempt.ended = Some((now, if has_failed { "failure" } else { "success" }));
                released.extend((2..2 + SHARDS).filter(|_| attempt.job == 0).map(|shard| (run, shard, 1)));
            }
        }
        released
            .extend(reruns.extract_if(.., |rerun| rerun.0 == now).map(|(_, run)| (run, pushes[run].fails.unwrap(), 2)));
        let mut superseded = Vec::new();
        while pushes.get(next).is_some_and(|push| push.at == now) {
            superseded
                .extend((0..next).rev().take(200).find(|&run| cancels && pushes[run].branch == pushes[next].branch));
            released.extend([(next, 0, 1), (next, 1, 1)]);
            next += 1;
        }
        for (run, job, number) in released {
            let ended = (job >= 2 && pushes[run].is_docs_only).then_some((now, "skipped"));
            queue.extend(ended.is_none().then_some((run, runs[run].attempts.len())));
            runs[run].attempts.push(Attempt { job, number, created: now, started: None, ended });
        }
        for &(run, _) in &running {
            if runs[run].first_end.is_none() && runs[run].attempts.iter().all(|attempt| attempt.ended.is_some()) {
                runs[run].first_end = Some(now);
                reruns.extend(pushes[run].fails.filter(|_| !pushes[run].is_docs_only).map(|_| (now + 300, run)));
            }
        }
        for run in superseded {
            for attempt in
                runs[run].attempts.iter_mut().filter(|attempt| attempt.ended.is_none() && attempt.number == 1)
            {
                (attempt.started, attempt.ended) = (attempt.started.filter(|&at| at < now), Some((now, "cancelled")));
            }
        }
        running.retain(|&(run, index)| runs[run].attempts[index].ended.is_none());
        queue.retain(|&(run, index)| runs[run].attempts[index].ended.is_none());
        for (run, index) in queue.drain(..queue.len().min(runners - running.len())) {
            runs[run].attempts[index].started = Some(now + PICK_UP);
            running.push((run, index));
        }
    }
    runs
}

/// What was billed and measured.
pub(crate) struct Truth {
    pub(crate) minutes: f64,
    pub(crate) gross: f64,
    /// The 90th percentiles, in seconds.
    pub(crate) duration: f64,
    pub(crate) wait: f64,
}

fn runner(job: usize) -> (&'static str, f64) {
    [("ubuntu-latest-4-cores", 0.012), ("windows-latest", 0.010), ("ubuntu-latest", 0.006)][job.min(2)]
}

pub(crate) fn truth(pushes: &[Push], runs: &[Run]) -> Truth {
    let percentile = |mut times: Vec<u32>| {
        times.sort_unstable();
        f64::from(times[(times.len() * 9).div_ceil(10) - 1])
    };
    let ran = || runs.iter().flat_map(|run| &run.attempts).filter(|attempt| attempt.started.is_some());
    let minutes = |attempt: &Attempt| f64::from((attempt.ended.unwrap().0 - attempt.started.unwrap()).div_ceil(60));
    Truth {
        minutes: ran().map(minutes).sum(),
        gross: ran().map(|attempt| minutes(attempt) * runner(attempt.job).1).sum(),
        duration: percentile(
            runs.iter().zip(pushes).filter_map(|(run, push)| Some(run.first_end? - push.at)).collect(),
        ),
        wait: percentile(ran().map(|attempt| attempt.started.unwrap() - attempt.created).collect()),
    }
}

/// One page for each run, as `gh api --paginate` saves them.
pub(crate) fn listings(pushes: &[Push], runs: &[Run]) -> impl Iterator<Item = Value> {
    let monday: jiff::Timestamp = "2027-01-04T00:00:00Z".parse().unwrap();
    let at = move |seconds: u32| (monday + jiff::SignedDuration::from_secs(seconds.into())).to_string();
    runs.iter().zip(pushes).zip(1..).map(move |((run, push), id)| {
        let job = |attempt: &Attempt| {
            let (ended, conclusion) = attempt.ended.unwrap();
            let name = ["build", "lint"].get(attempt.job).map_or_else(|| format!("e2e ({})", attempt.job - 1), |name| (*name).to_owned());
            json!({
                "run_id": id, "run_attempt": attempt.number, "workflow_name": "CI", "head_branch": format!("b{}", push.branch),
                "name": name, "conclusion": conclusion, "labels": [runner(attempt.job).0], "steps": [],
                "runner_id": u32::from(attempt.started.is_some()), "created_at": at(attempt.created),
                "started_at": at(attempt.started.unwrap_or(attempt.created)), "completed_at": at(ended),
            })
        };
        json!({ "total_count": run.attempts.len(), "jobs": run.attempts.iter().map(job).collect::<Vec<_>>() })
    })
}
