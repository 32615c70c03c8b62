//! A scripted Jenkinsfile.

use minijinja::{Value, context};

use super::pipeline::{CiJob, Pipeline};
use super::template::render;
use super::text::one_line;

pub(super) fn write(pipeline: &Pipeline) -> String {
    let stage = |jobs: &[CiJob]| jobs.iter().map(|job| values(pipeline, job)).collect();
    let stages: Vec<Vec<Value>> = pipeline.ci_jobs.chunk_by(|a, b| a.stage == b.stage).map(stage).collect();
    render(include_str!("../../templates/pipelines/jenkins.groovy"), pipeline, context! { stages })
}

fn values(pipeline: &Pipeline, job: &CiJob) -> Value {
    context! {
        id => &*job.id,
        title => one_line(&job.title),
        label => &*job.label,
        waits => pipeline.ids(&job.waits),
        requires => pipeline.ids(&job.requires),
        timeout_minutes => job.timeout_minutes,
        script => job.script.trim_end(),
    }
}
