//! The jobs of GitLab pipelines, from the REST API.

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::labels;
use super::measured::{Measured, epoch, ignored, typed};
use super::run::{Attempt, Outcome, Run};
use crate::base::units::Millis;

/// A pipeline creates all its jobs at once. One that was created this much later takes the place of another.
const CREATED_TOGETHER: Millis = Millis::MINUTE;
/// A job that is only `created` may be behind a manual one for ever.
const GOING: [&str; 4] = ["waiting_for_resource", "preparing", "pending", "running"];
/// What the API gives at once, by default and at most.
const PAGES: [usize; 2] = [20, 100];

#[derive(Deserialize)]
struct Job {
    name: String,
    stage: String,
    status: String,
    #[serde(rename = "ref")]
    branch: Option<String>,
    created_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    duration: Option<f64>,
    queued_duration: Option<f64>,
    pipeline: Option<Pipeline>,
    tag_list: Option<Vec<String>>,
    runner: Option<Runner>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Runner {
    description: Option<String>,
}

pub(super) fn read(items: Vec<Value>) -> Result<Measured, String> {
    let jobs: Vec<Job> = typed(items, "GitLab jobs")?;
    let pipelines = jobs.iter().into_group_map_by(|job| job.pipeline.as_ref().map(|pipeline| pipeline.id));
    let pipelines = pipelines.into_iter().sorted_by_key(|pipeline| pipeline.0).collect_vec();
    let runs = pipelines.iter().map(|(id, jobs)| run(*id, jobs)).collect_vec();
    let ended: usize = runs.iter().map(|run| run.every_attempt().count()).sum();
    let hidden = pipelines.iter().find_map(|(_, jobs)| retried_unlisted(jobs)).map(|job| {
        format!(
            "The listing is partial: `{}` was retried, and its first attempt is missing. Fetch the jobs with include_retried=true.",
            job.name
        )
    });
    let one_page = PAGES.contains(&jobs.len()).then(|| {
        format!("The listing may be partial: {} jobs are exactly one page. Fetch them with --paginate.", jobs.len())
    });
    let remarks = ignored(jobs.len() - ended, "jobs that had not ended").into_iter().collect();
    Ok(Measured {
        kind: "gitlab",
        runs,
        remarks,
        gaps: hidden.into_iter().chain(one_page).collect(),
        ..Measured::default()
    })
}

fn run(id: Option<u64>, jobs: &[&Job]) -> Run {
    let mut run = Run {
        id: id.map(|id| id.to_string()),
        branch: jobs.iter().find_map(|job| job.branch.as_deref()).map(Into::into),
        going: jobs.iter().filter(|job| GOING.contains(&&*job.status)).map(|job| job.name.as_str().into()).collect(),
        ..Run::default()
    };
    jobs.iter().filter_map(|job| job.attempt()).for_each(|(attempt, has_started)| run.add(attempt, has_started));
    let created = jobs.iter().filter_map(|job| job.pipeline.as_ref()?.created_at).map(epoch);
    run.trigger = created.chain(run.every_attempt().map(Attempt::release)).min();
    run
}

/// A job that took the place of one that is not listed.
fn retried_unlisted<'a>(jobs: &[&'a Job]) -> Option<&'a Job> {
    let created = jobs.iter().flat_map(|job| [job.created_at, job.pipeline.as_ref().and_then(|own| own.created_at)]);
    let together = epoch(created.flatten().min()?) + CREATED_TOGETHER;
    let is_late = |job: &&Job| job.created_at.is_some_and(|created| epoch(created) > together);
    let firsts = jobs.iter().copied().sorted_by_key(|job| job.created_at).unique_by(|job| &job.name);
    firsts.into_iter().find(is_late)
}

impl Job {
    /// Also tells whether it had a runner. Absent for a job that has not ended.
    fn attempt(&self) -> Option<(Attempt, bool)> {
        let outcome = match &*self.status {
            "success" => Outcome::Passed,
            "failed" => Outcome::Failed,
            "canceled" => Outcome::Cancelled,
            "skipped" | "manual" => Outcome::Skipped,
            _ => return None,
        };
        let time = |seconds: Option<f64>| Millis::from_seconds(seconds?).ok();
        let between = || Some((epoch(self.finished_at?) - epoch(self.started_at?)).max(Millis::ZERO));
        let ran = self.started_at.zip(time(self.duration).or_else(between)).filter(|_| outcome != Outcome::Skipped);
        let (start, length) = ran.or_else(|| Some((self.finished_at.or(self.created_at)?, Millis::ZERO)))?;
        let description = self.runner.as_ref().and_then(|runner| runner.description.as_deref()).unwrap_or_default();
        let attempt = Attempt {
            job: self.name.as_str().into(),
            start: Some(epoch(start)),
            wait: Some(time(self.queued_duration).unwrap_or_default()),
            phases: [Millis::ZERO, length, Millis::ZERO],
            outcome: if ran.is_some() || outcome == Outcome::Cancelled { outcome } else { Outcome::Skipped },
            runner: labels::gitlab(self.tag_list.as_deref().unwrap_or_default(), description).map(Into::into),
            stage: Some(self.stage.as_str().into()),
            ..Attempt::default()
        };
        Some((attempt, ran.is_some()))
    }
}
