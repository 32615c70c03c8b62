//! The jobs of GitLab pipelines, from the REST API.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Attempt, InPipeline, Measured, Run, epoch, ignored, typed};
use crate::base::units::Millis;

#[derive(Deserialize)]
struct Job {
    name: String,
    stage: String,
    status: String,
    started_at: Option<Timestamp>,
    duration: Option<f64>,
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
    let runs: Vec<Run> = jobs.iter().filter_map(Job::run).collect();
    let remarks = ignored(jobs.len() - runs.len(), "jobs that did not start or had not ended").into_iter().collect();
    Ok(Measured { kind: "gitlab", runs, remarks, ..Measured::default() })
}

impl Job {
    fn run(&self) -> Option<Run> {
        ["success", "failed", "canceled"].contains(&&*self.status).then_some(())?;
        let (start, length) = (epoch(self.started_at?), Millis::from_seconds(self.duration?).ok()?);
        let pipeline = InPipeline { released: start, ended: start + length, offer: self.offer() };
        let phases = [Millis::ZERO, length, Millis::ZERO];
        let attempt = Attempt::on_own_runner(self.name.clone(), start, phases, self.status == "success", pipeline);
        Some(Run {
            id: self.pipeline.as_ref().map(|pipeline| pipeline.id.to_string()),
            trigger: Some(self.pipeline.as_ref().and_then(|pipeline| pipeline.created_at).map_or(start, epoch)),
            attempts: vec![Attempt { stage: Some(self.stage.clone()), ..attempt }],
            preparation: None,
        })
    }

    /// A job without a tag for a size gets GitLab.com's small runner.
    fn offer(&self) -> Option<String> {
        let tagged = self.tag_list.iter().flatten().find(|tag| tag.starts_with("saas-")).map(String::as_str);
        let runner = self.runner.as_ref().and_then(|runner| runner.description.as_deref()).unwrap_or_default();
        let is_hosted = runner.contains("runners-manager") && runner.contains("gitlab.com");
        Some(format!("gitlab/{}", tagged.or(is_hosted.then_some("saas-linux-small-amd64"))?))
    }
}
