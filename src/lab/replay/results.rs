//! What a replay came to.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::compare::Difference;
use super::options::Replay;
use super::redact::Redactor;
use super::scenario::Scenario;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::timing::quantile;

/// A request that leaves later than this has not kept pace.
const LATE: f32 = 0.1;
const MOST_DIFFERENCES_SHOWN: usize = 5;

/// One request that was due.
#[derive(Debug, Clone, Default)]
pub(super) struct Attempt {
    pub(super) session: u32,
    pub(super) step: u32,
    /// 0 without a response.
    pub(super) status: u16,
    pub(super) seconds: f32,
    pub(super) lag: f32,
    pub(super) differences: Box<[Difference]>,
}

/// What a replay came to.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Replayed {
    /// The scenario's.
    pub name: String,
    /// Every request was sent and got what was expected, in time.
    pub passed: bool,
    /// How many were tried.
    pub requests: usize,
    /// How many of those failed.
    pub failed: usize,
    /// How many were not tried, since their session or the run had stopped.
    pub skipped: usize,
    /// Of the whole run.
    pub seconds: f64,
    /// Why it ended early.
    pub stopped: Option<String>,
    /// Requests that left over 0.1 s behind their time.
    pub late: usize,
    /// The seconds by which the latest one did.
    pub most_late: f64,
    /// The median, further percentiles, and the longest.
    pub latency: Vec<Latency>,
    /// One for each request of the scenario that ever failed.
    pub failures: Vec<RequestFailure>,
    /// Each one's name, and the mean seconds of its requests together.
    #[serde(skip)]
    pub(crate) sessions: Vec<(String, f64)>,
    #[serde(skip)]
    pub(super) attempts: Vec<Attempt>,
}

/// One percentile of the responses' times.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Latency {
    /// From 0 to 100.
    pub percentile: f64,
    /// In the capture, in seconds.
    pub captured: f64,
    /// Now, in seconds.
    pub now: f64,
    /// The most that it may be, in seconds.
    pub limit: Option<f64>,
}

/// A request that did not get what was expected.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RequestFailure {
    /// Its session's name.
    pub session: String,
    /// Its method and path.
    pub request: String,
    /// In the scenario.
    pub line: usize,
    /// How many of its copies failed.
    pub count: usize,
    /// Of the first of them.
    pub differences: Vec<String>,
}

impl Latency {
    /// Whether it is past its limit.
    pub fn is_over(&self) -> bool {
        self.limit.is_some_and(|limit| self.now > limit)
    }
}

pub(super) fn percentile_limits(scenario: &Scenario, replay: &Replay) -> Result<Vec<(f64, Millis)>, InputError> {
    let stated = replay.percentiles.iter().map(|(name, limit)| (name, limit)).chain(&scenario.limits.percentiles);
    let limit = |(name, &limit): (&String, &Millis)| {
        let percentile =
            name.trim_matches(['p', 'P', '%']).parse().ok().filter(|percentile| (1.0..=100.0).contains(percentile));
        Ok((
            percentile.ok_or_else(|| InputError::new(format!("`{name}` is no percentile: write one from 1 to 100")))?,
            limit,
        ))
    };
    stated.map(limit).collect()
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &*self.field {
            "request" | "response" => out.write_str(&self.got),
            field => write!(out, "{field}: expected {}, got {}", self.expected.trim(), self.got.trim()),
        }
    }
}

impl Replayed {
    pub(super) fn new(
        scenario: &Scenario,
        attempts: Vec<Attempt>,
        due: usize,
        took: Duration,
        stopped: Option<String>,
        limits: Vec<(f64, Millis)>,
        redactor: &Redactor,
    ) -> Replayed {
        let step = |attempt: &Attempt| &scenario.sessions[attempt.session as usize].1[attempt.step as usize];
        let answered = attempts.iter().filter(|attempt| attempt.status > 0);
        let now =
            answered.clone().map(|attempt| f64::from(attempt.seconds)).sorted_unstable_by(f64::total_cmp).collect_vec();
        let captured = answered.map(|attempt| step(attempt).took).sorted_unstable().collect_vec();
        let percentiles = [50.0, 95.0, 99.0, 100.0]
            .into_iter()
            .chain(limits.iter().map(|limit| limit.0))
            .sorted_by(f64::total_cmp)
            .dedup();
        let latency = |percentile: f64| Latency {
            percentile,
            captured: quantile(&captured, percentile / 100.0).seconds(),
            now: (quantile(&now, percentile / 100.0) * 1e6).round() / 1e6,
            limit: limits.iter().find(|limit| limit.0 == percentile).map(|limit| limit.1.seconds()),
        };
        let latency = percentiles.filter(|_| !now.is_empty()).map(latency).collect_vec();
        let failed = attempts
            .iter()
            .filter(|attempt| !attempt.differences.is_empty())
            .sorted_by_key(|attempt| step(attempt).line)
            .collect_vec();
        let failure = |alike: &[&Attempt]| {
            let more = alike[0]
                .differences
                .len()
                .checked_sub(MOST_DIFFERENCES_SHOWN)
                .filter(|&more| more > 0)
                .map(|more| format!("... and {more} more"));
            RequestFailure {
                session: scenario.sessions[alike[0].session as usize].0.clone(),
                request: redactor.redact(&step(alike[0]).request).into_owned(),
                line: step(alike[0]).line,
                count: alike.len(),
                differences: alike[0]
                    .differences
                    .iter()
                    .take(MOST_DIFFERENCES_SHOWN)
                    .map(ToString::to_string)
                    .chain(more)
                    .collect(),
            }
        };
        let mut times = vec![(0.0, 0.0); scenario.sessions.len()];
        for attempt in &attempts {
            let (seconds, runs) = &mut times[attempt.session as usize];
            (*seconds, *runs) = (*seconds + f64::from(attempt.seconds), *runs + f64::from(attempt.step == 0));
        }
        Replayed {
            name: scenario.name.clone(),
            passed: failed.is_empty() && attempts.len() == due && !latency.iter().any(Latency::is_over),
            requests: attempts.len(),
            failed: failed.len(),
            skipped: due - attempts.len(),
            seconds: took.as_secs_f64(),
            late: attempts.iter().filter(|attempt| attempt.lag > LATE).count(),
            most_late: attempts.iter().map(|attempt| f64::from(attempt.lag)).fold(0.0, f64::max),
            failures: failed.chunk_by(|a, b| (a.session, a.step) == (b.session, b.step)).map(failure).collect(),
            sessions: scenario
                .sessions
                .iter()
                .zip(times)
                .filter(|pair| pair.1.1 > 0.0)
                .map(|(session, time)| (session.0.clone(), time.0 / time.1))
                .collect(),
            stopped,
            latency,
            attempts,
        }
    }

    /// A line for each request, as an experiment's workload gives them: 200, or 0 if it failed, and its seconds.
    pub fn samples(&self) -> String {
        let status = |attempt: &Attempt| if attempt.differences.is_empty() { 200 } else { 0 };
        self.attempts.iter().map(|attempt| format!("{} {:.6}\n", status(attempt), attempt.seconds)).collect()
    }
}
