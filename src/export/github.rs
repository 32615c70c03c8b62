//! A GitHub Actions workflow.

use itertools::Itertools;

use super::pipeline::{CiJob, Pipeline, functions};
use super::text::{indented, slug, yaml};

/// Every repository has runners under these labels.
const STANDARD: [&str; 2] = ["ubuntu-latest", "ubuntu-24.04-arm"];

fn title(text: &str) -> String {
    // GitHub expands `${{` within any string, and no escape holds in a workflow's own name.
    yaml(&text.replace("${{", "$ {{"))
}

pub(super) fn write(pipeline: &Pipeline) -> String {
    let schedule = pipeline.schedule.iter().map(|line| format!("    - cron: {}\n", yaml(line))).join("");
    let trigger = if schedule.is_empty() { "  pull_request:\n".to_owned() } else { format!("  schedule:\n{schedule}") };
    format!(
        "{}name: {}\n\non:\n{trigger}  workflow_dispatch:\n\npermissions:\n  contents: read\n\nenv:\n  TESTIMATE_FUNCTIONS: |\n{}\njobs:{}",
        pipeline.comment("#"),
        title(&pipeline.name),
        indented(&format!("run=$GITHUB_RUN_ID\n{}", functions()), "    "),
        pipeline.ci_jobs.iter().map(|ci_job| job(pipeline, ci_job)).join(""),
    )
}

fn job(pipeline: &Pipeline, ci_job: &CiJob) -> String {
    let CiJob { id, label, timeout_minutes, .. } = ci_job;
    // A repository variable can put another label in its place.
    let runner = match ci_job.is_hosted && STANDARD.contains(&&**label) {
        true => label.clone(),
        false => format!("${{{{ vars.RUNNER_{} || '{label}' }}}}", slug(label).replace('-', "_").to_uppercase()),
    };
    let needs = pipeline.needs(ci_job).union(&ci_job.requires).map(|&other| &pipeline.ci_jobs[other].id).join(", ");
    let passed = ci_job
        .requires
        .iter()
        .map(|&other| format!(" && needs.{}.result == 'success'", pipeline.ci_jobs[other].id))
        .join("");
    let order = if needs.is_empty() {
        needs
    } else {
        format!("    needs: [{needs}]\n    if: ${{{{ !cancelled(){passed} }}}}\n")
    };
    format!(
        "
  {id}:
    name: {}
    runs-on: {runner}
{order}    timeout-minutes: {timeout_minutes}
    steps:
      - uses: actions/checkout@v5
      - run: |
          eval \"$TESTIMATE_FUNCTIONS\"
          # shellcheck disable=SC2016,SC1003,SC1112
          {{
{}          }}
      - uses: actions/upload-artifact@v4
        if: ${{{{ !cancelled() }}}}
        with:
          name: timings-{id}-${{{{ github.run_attempt }}}}
          path: timings/
",
        title(&ci_job.title),
        indented(&ci_job.script, "          "),
    )
}
