//! A `.gitlab-ci.yml`.

use itertools::Itertools;

use super::pipeline::{Pipeline, Task, functions};
use super::text::{indented, yaml};
use crate::base::input::InputError;

const MOST_NEEDS: usize = 50;

pub(super) fn write(pipeline: &Pipeline) -> Result<String, InputError> {
    let stages =
        pipeline.tasks.iter().map(|task| task.stage).dedup().map(|stage| format!("stage-{}", stage + 1)).join(", ");
    let jobs: String = pipeline.tasks.iter().map(|task| job(pipeline, task)).try_collect()?;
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

fn job(pipeline: &Pipeline, task: &Task) -> Result<String, InputError> {
    let Task { id, timeout_minutes, .. } = task;
    // Without `needs`, a job waits for the stage before. Once it has some, it waits for those alone.
    let before = pipeline.needs(task);
    let all = before.union(&task.requires).collect_vec();
    let needs = match all.len() {
        _ if task.waits.is_empty() && (task.requires.is_empty() || all.len() > MOST_NEEDS) => {
            "  dependencies: []\n".to_owned()
        }
        0..=MOST_NEEDS => {
            let need = |other: &&usize| {
                format!(
                    "    - {{ job: {}, artifacts: {} }}\n",
                    pipeline.tasks[**other].id,
                    task.requires.contains(other)
                )
            };
            format!("  needs:\n{}", all.iter().map(need).join(""))
        }
        count => {
            let message =
                format!("`{}` waits for {count} jobs, and GitLab allows {MOST_NEEDS}: try --plan stages", task.title);
            return Err(InputError::new(message));
        }
    };
    let when = if task.requires.is_empty() && !all.is_empty() { "  when: always\n" } else { "" };
    Ok(format!(
        "\n{id}:\n  stage: stage-{}\n  tags: [{}]\n{needs}{when}  timeout: {timeout_minutes} minutes\n  script:\n    - |\n{}",
        task.stage + 1,
        yaml(&task.label),
        indented(&task.script, "      "),
    ))
}
