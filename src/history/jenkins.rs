//! The stages of Jenkins builds, from `wfapi/describe` or `wfapi/runs`.

use serde::Deserialize;
use serde_json::Value;

use super::{Attempt, InPipeline, Measured, Run, ignored, typed};
use crate::base::units::Millis;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    start_time_millis: u64,
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stage {
    name: String,
    status: Option<String>,
    start_time_millis: u64,
    duration_millis: i64,
    #[serde(default)]
    pause_duration_millis: i64,
}

pub(super) fn read(items: Vec<Value>) -> Result<Measured, String> {
    let builds: Vec<Build> = typed(items, "Jenkins builds")?;
    let run = |build: &Build| Run {
        id: Some(build.start_time_millis.to_string()),
        trigger: moment(build.start_time_millis),
        attempts: build.stages.iter().filter_map(Stage::attempt).collect(),
        preparation: None,
    };
    let (runs, stages): (Vec<Run>, _) =
        (builds.iter().map(run).collect(), builds.iter().flat_map(|build| &build.stages));
    let unfinished = stages.clone().count() - runs.iter().map(|run| run.attempts.len()).sum::<usize>();
    let paused = stages.filter(|stage| stage.pause_duration_millis > 0).count();
    let remarks =
        [ignored(unfinished, "stages that did not run or had not ended"), ignored(paused, "pauses for input")];
    Ok(Measured { kind: "jenkins", runs, remarks: remarks.into_iter().flatten().collect(), ..Measured::default() })
}

fn moment(millis: u64) -> Option<Millis> {
    Millis::from_seconds(millis as f64 / 1e3).ok()
}

impl Stage {
    fn attempt(&self) -> Option<Attempt> {
        let status =
            self.status.as_deref().filter(|status| ["SUCCESS", "FAILED", "UNSTABLE", "ABORTED"].contains(status))?;
        let (start, length) = (moment(self.start_time_millis)?, moment(self.duration_millis.try_into().ok()?)?);
        let working = length - Millis(self.pause_duration_millis).clamp(Millis::ZERO, length);
        let pipeline = InPipeline { released: start, ended: start + length, offer: None };
        let phases = [Millis::ZERO, working, Millis::ZERO];
        Some(Attempt::on_own_runner(self.name.clone(), start, phases, status == "SUCCESS", pipeline))
    }
}
