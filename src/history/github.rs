//! The jobs of GitHub Actions runs, from the REST API or from `gh run view --json jobs`.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Attempt, InPipeline, Measured, Run, epoch, ignored, typed};
use crate::base::units::Millis;

const SETUP_WORDS: [&str; 10] =
    ["set up", "setup", "checkout", "check out", "install", "cache", "initialize", "download", "login", "prepare"];
const TEARDOWN_WORDS: [&str; 6] = ["post ", "complete job", "stop containers", "upload", "clean", "tear"];

#[derive(Deserialize)]
struct Job {
    name: String,
    run_id: Option<u64>,
    url: Option<String>,
    conclusion: Option<String>,
    created_at: Option<Timestamp>,
    #[serde(alias = "startedAt")]
    started_at: Option<Timestamp>,
    #[serde(alias = "completedAt")]
    completed_at: Option<Timestamp>,
    steps: Option<Vec<Step>>,
    labels: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    #[serde(alias = "startedAt")]
    started_at: Option<Timestamp>,
}

pub(super) fn read(items: Vec<Value>) -> Result<Measured, String> {
    let page = |item: &Value| {
        let jobs = item["jobs"].as_array()?;
        Some((jobs.first()?["run_id"].as_u64()?, jobs.len(), item["total_count"].as_u64()? as usize))
    };
    let pages = items.iter().filter_map(page).collect();
    let jobs = items.into_iter().flat_map(|mut item| match item.get_mut("jobs").map(Value::take) {
        Some(Value::Array(jobs)) => jobs,
        _ => vec![item],
    });
    let jobs: Vec<Job> = typed(jobs.collect(), "GitHub Actions jobs")?;
    let runs: Vec<Run> = jobs.iter().filter_map(Job::run).collect();
    let remarks = ignored(jobs.len() - runs.len(), "jobs that were skipped or had not ended");
    let is_linux =
        |label: &&String| !["macos", "windows"].iter().any(|system| label.to_lowercase().starts_with(system));
    let other = jobs.iter().flat_map(|job| job.labels.iter().flatten()).find(|label| !is_linux(label));
    let other = other.map(|label| {
        format!("Some jobs ran on `{label}`, and every built-in offer is Linux: give a catalog of your own.")
    });
    let remarks = remarks.into_iter().chain(other).collect();
    Ok(Measured { kind: "github", runs, remarks, pages, ..Measured::default() })
}

impl Job {
    fn run(&self) -> Option<Run> {
        let (start, end) = (epoch(self.started_at?), epoch(self.completed_at?));
        let conclusion = self.conclusion.as_ref()?.to_lowercase();
        (start <= end && start > Millis::ZERO && !["", "skipped"].contains(&&*conclusion)).then_some(())?;
        // The jobs of a partial rerun are created anew, with their old times.
        let released = self.created_at.map_or(start, |created| epoch(created).min(start));
        let pipeline = InPipeline { released, ended: end, offer: self.offer() };
        let phases = self.phases(start, end);
        let from_url = || Some(self.url.as_ref()?.split_once("/runs/")?.1.split('/').next()?.to_owned());
        Some(Run {
            id: self.run_id.map(|id| id.to_string()).or_else(from_url),
            trigger: Some(released),
            attempts: vec![Attempt::on_own_runner(self.name.clone(), start, phases, conclusion == "success", pipeline)],
            preparation: None,
        })
    }

    /// The first steps that prepare are setup, and the last that tidy up are teardown.
    fn phases(&self, start: Millis, end: Millis) -> [Millis; 3] {
        let steps = self.steps.as_deref().unwrap_or_default();
        let is = |step: &Step, words: &[&str]| words.iter().any(|word| step.name.to_lowercase().contains(word));
        let last = steps.len() - steps.iter().rev().take_while(|step| is(step, &TEARDOWN_WORDS)).count();
        let runs_tests = |step: &Step| {
            is(step, &[" tests", " specs"])
                && !SETUP_WORDS.iter().any(|word| step.name.to_lowercase().starts_with(word))
        };
        let first = steps[..last].iter().position(|step| !is(step, &SETUP_WORDS) || runs_tests(step)).unwrap_or(0);
        let begins = |index: usize| steps.get(index).and_then(|step| step.started_at).map(epoch);
        let from = begins(first).unwrap_or(start).clamp(start, end);
        let to = begins(last).filter(|&to| to >= from).unwrap_or(end).min(end);
        [from - start, to - from, end - to]
    }

    fn offer(&self) -> Option<String> {
        let [label] = self.labels.as_deref()? else { return None };
        let label = label.to_lowercase();
        let parts: Vec<&str> = label.strip_prefix("ubuntu-")?.split('-').collect();
        Some(match parts[..] {
            ["slim"] => return None,
            [_] => "github/ubuntu-latest".to_owned(),
            [_, "arm"] => "github/ubuntu-24.04-arm".to_owned(),
            [_, cores, "core" | "cores"] => format!("github/ubuntu-latest-{cores}-cores"),
            _ => return None,
        })
    }
}
