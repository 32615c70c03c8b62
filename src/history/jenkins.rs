//! The stages of Jenkins builds, from `wfapi/describe` or `wfapi/runs`.

use serde::Deserialize;
use serde_json::Value;

use super::measured::{Measured, ignored, typed};
use super::run::{Attempt, Outcome, Run};
use crate::base::units::Millis;

/// `wfapi/runs` gives no more builds than this.
const MOST_LISTED: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    start_time_millis: u64,
    #[serde(default)]
    queue_duration_millis: i64,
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
    let (runs, stages): (Vec<Run>, _) =
        (builds.iter().map(Build::run).collect(), builds.iter().flat_map(|build| &build.stages));
    let unfinished = stages.clone().count() - runs.iter().map(|run| run.attempts.len()).sum::<usize>();
    let paused = stages.filter(|stage| stage.pause_duration_millis > 0).count();
    let partial = (builds.len() == MOST_LISTED).then(|| {
        format!(
            "The listing is partial: wfapi/runs gives only the last {MOST_LISTED} builds. Fetch wfapi/describe for each build, or give --runs."
        )
    });
    let remarks =
        [ignored(unfinished, "stages that did not run or had not ended"), ignored(paused, "pauses for input")];
    let (remarks, gaps) = (remarks.into_iter().flatten().collect(), partial.into_iter().collect());
    Ok(Measured { kind: "jenkins", runs, remarks, gaps, ..Measured::default() })
}

fn moment(millis: u64) -> Option<Millis> {
    Millis::from_seconds(millis as f64 / 1e3).ok()
}

impl Build {
    /// A pause waits for a person, so each stage moves up by those before it.
    fn run(&self) -> Run {
        let trigger = moment(self.start_time_millis);
        let stages: Vec<(Attempt, Millis)> = self.stages.iter().filter_map(Stage::attempt).collect();
        let attempt = |(attempt, _): &(Attempt, Millis)| {
            let earlier = stages.iter().filter(|(other, pause)| other.end() + *pause <= attempt.release());
            let is_first = earlier.clone().all(|(other, _)| other.start == attempt.start);
            let start = attempt.release() - earlier.map(|stage| stage.1).sum();
            let since_trigger = (start - trigger.unwrap_or(start)).max(Millis::ZERO);
            let wait = Millis(if is_first { self.queue_duration_millis } else { 0 }).clamp(Millis::ZERO, since_trigger);
            Attempt { start: Some(start), wait: Some(wait), ..attempt.clone() }
        };
        let (id, attempts) = (Some(self.start_time_millis.to_string()), stages.iter().map(attempt).collect());
        let going = self.stages.iter().filter(|stage| stage.status.as_deref() == Some("IN_PROGRESS"));
        Run { id, trigger, attempts, going: going.map(|stage| stage.name.as_str().into()).collect(), ..Run::default() }
    }
}

impl Stage {
    /// Without its pause, which comes second.
    fn attempt(&self) -> Option<(Attempt, Millis)> {
        let outcome = match self.status.as_deref()? {
            "SUCCESS" => Outcome::Passed,
            "FAILED" | "UNSTABLE" => Outcome::Failed,
            "ABORTED" => Outcome::Cancelled,
            _ => return None,
        };
        let (start, length) = (moment(self.start_time_millis)?, moment(self.duration_millis.try_into().ok()?)?);
        let pause = Millis(self.pause_duration_millis).clamp(Millis::ZERO, length);
        let phases = [Millis::ZERO, length - pause, Millis::ZERO];
        let job = self.name.as_str().into();
        Some((Attempt { job, start: Some(start), phases, outcome, ..Attempt::default() }, pause))
    }
}
