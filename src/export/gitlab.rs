//! A `.gitlab-ci.yml`.

use itertools::Itertools;
use minijinja::{Value, context};

use super::pipeline::{CiJob, Pipeline};
use super::template::render;
use crate::base::input::InputError;

const MOST_NEEDS: usize = 50;

pub(super) fn write(pipeline: &Pipeline) -> Result<String, InputError> {
    let stages = pipeline.ci_jobs.iter().map(stage).dedup().collect_vec();
    let jobs: Vec<Value> = pipeline.ci_jobs.iter().map(|job| values(pipeline, job)).try_collect()?;
    Ok(render(include_str!("../../templates/pipelines/gitlab.yml"), pipeline, context! { stages, jobs }))
}

fn stage(job: &CiJob) -> String {
    format!("stage-{}", job.stage + 1)
}

fn values(pipeline: &Pipeline, job: &CiJob) -> Result<Value, InputError> {
    let earlier = pipeline.needs(job);
    // Without `needs`, a job waits for the stage before. Once it has some, it waits for those alone.
    let stage_suffices = job.waits.is_empty() && (job.requires.is_empty() || earlier.len() > MOST_NEEDS);
    if !stage_suffices && earlier.len() > MOST_NEEDS {
        return Err(InputError::new(format!(
            "`{}` waits for {} jobs, and GitLab allows {MOST_NEEDS}: try --plan stages",
            job.title,
            earlier.len()
        )));
    }
    let need = |&other: &usize| {
        context! { id => &*pipeline.ci_jobs[other].id, is_required => job.requires.contains(&other) }
    };
    let needs = if stage_suffices { Vec::new() } else { earlier.iter().map(need).collect() };
    Ok(context! {
        id => &*job.id,
        stage => stage(job),
        label => &*job.label,
        needs,
        waits_only_for_room => job.requires.is_empty() && !earlier.is_empty(),
        timeout_minutes => job.timeout_minutes,
        script => &*job.script,
    })
}
