//! A GitHub Actions workflow.

use minijinja::{Value, context};

use super::pipeline::{CiJob, Pipeline};
use super::template::render;
use super::text::slug;

/// Every repository has runners under these labels.
const STANDARD: [&str; 6] =
    ["ubuntu-latest", "ubuntu-24.04-arm", "windows-latest", "windows-11-arm", "macos-latest", "macos-15-intel"];

pub(super) fn write(pipeline: &Pipeline) -> String {
    let jobs: Vec<Value> = pipeline.ci_jobs.iter().map(|job| values(pipeline, job)).collect();
    let values = context! { name => &*pipeline.name, schedule => pipeline.schedule.clone(), jobs };
    render(include_str!("../../templates/pipelines/github.yml"), pipeline, values)
}

fn values(pipeline: &Pipeline, job: &CiJob) -> Value {
    // A repository variable can put another label in the place of one that is not standard.
    let is_standard = job.is_hosted && STANDARD.contains(&&*job.label);
    let label_variable =
        (!is_standard).then(|| format!("RUNNER_{}", slug(&job.label).replace('-', "_").to_uppercase()));
    context! {
        id => &*job.id,
        title => &*job.title,
        label => &*job.label,
        label_variable,
        is_windows => job.is_windows,
        needs => pipeline.ids(&pipeline.needs(job)),
        requires => pipeline.ids(&job.requires),
        timeout_minutes => job.timeout_minutes,
        script => &*job.script,
    }
}
