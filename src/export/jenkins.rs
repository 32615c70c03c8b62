//! A scripted Jenkinsfile.

use itertools::Itertools;

use super::pipeline::{CiJob, Pipeline, functions};
use super::text::{groovy, one_line};

const RUN_JOB: &str = include_str!("../../templates/run_job.groovy");

pub(super) fn write(pipeline: &Pipeline) -> String {
    let stage = |ci_jobs: &[CiJob]| {
        format!("\nparallel(\n{})\n", ci_jobs.iter().map(|ci_job| branch(pipeline, ci_job)).join(""))
    };
    format!(
        "{}\nfunctions = {}\n{RUN_JOB}{}",
        pipeline.comment("//"),
        groovy(&format!("#!/bin/sh -e\nrun=$BUILD_NUMBER\n{}", functions())),
        pipeline.ci_jobs.chunk_by(|a, b| a.stage == b.stage).map(stage).join(""),
    )
}

fn branch(pipeline: &Pipeline, ci_job: &CiJob) -> String {
    let ids = |ci_jobs: &std::collections::BTreeSet<usize>| {
        ci_jobs.iter().map(|&other| groovy(&pipeline.ci_jobs[other].id)).join(", ")
    };
    format!(
        "    '{0}': {{\n        runJob(id: '{0}', title: {1}, label: '{2}', minutes: {3}, waits: [{4}], requires: [{5}],\n            script: {6})\n    }},\n",
        ci_job.id,
        groovy(&one_line(&ci_job.title)),
        ci_job.label,
        ci_job.timeout_minutes,
        ids(&ci_job.waits),
        ids(&ci_job.requires),
        groovy(ci_job.script.trim_end()),
    )
}
