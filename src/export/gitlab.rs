//! A `.gitlab-ci.yml`.

use itertools::Itertools;

use super::pipeline::{CiJob, Pipeline, functions};
use super::text::{indented, yaml};
use crate::base::input::InputError;

const MOST_NEEDS: usize = 50;

pub(super) fn write(pipeline: &Pipeline) -> Result<String, InputError> {
    let stages = pipeline
        .ci_jobs
        .iter()
        .map(|ci_job| ci_job.stage)
        .dedup()
        .map(|stage| format!("stage-{}", stage + 1))
        .join(", ");
    let jobs: String = pipeline.ci_jobs.iter().map(|ci_job| job(pipeline, ci_job)).try_collect()?;
    Ok(format!(
        "{}stages: [{stages}]

default:
  before_script:
    - |
{}  artifacts:
    when: always
    paths: [timings/]
{jobs}",
        pipeline.comment("#"),
        indented(&format!("run=$CI_PIPELINE_ID\n{}", functions()), "      "),
    ))
}

fn job(pipeline: &Pipeline, ci_job: &CiJob) -> Result<String, InputError> {
    let CiJob { id, timeout_minutes, .. } = ci_job;
    // Without `needs`, a job waits for the stage before. Once it has some, it waits for those alone.
    let before = pipeline.needs(ci_job);
    let all = before.union(&ci_job.requires).collect_vec();
    let needs = match all.len() {
        _ if ci_job.waits.is_empty() && (ci_job.requires.is_empty() || all.len() > MOST_NEEDS) => {
            "  dependencies: []\n".to_owned()
        }
        0..=MOST_NEEDS => {
            let need = |other: &&usize| {
                format!(
                    "    - {{ job: {}, artifacts: {} }}\n",
                    pipeline.ci_jobs[**other].id,
                    ci_job.requires.contains(other)
                )
            };
            format!("  needs:\n{}", all.iter().map(need).join(""))
        }
        count => {
            let message =
                format!("`{}` waits for {count} jobs, and GitLab allows {MOST_NEEDS}: try --plan stages", ci_job.title);
            return Err(InputError::new(message));
        }
    };
    let when = if ci_job.requires.is_empty() && !all.is_empty() { "  when: always\n" } else { "" };
    Ok(format!(
        "\n{id}:\n  stage: stage-{}\n  tags: [{}]\n{needs}{when}  timeout: {timeout_minutes} minutes\n  script:\n    - |\n{}",
        ci_job.stage + 1,
        yaml(&ci_job.label),
        indented(&ci_job.script, "      "),
    ))
}
