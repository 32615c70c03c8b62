//! The timing files of pytest-split, Knapsack and cypress-split.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::{Measured, Runner, TestOutcome, TestReport, TestTime, UNKNOWN, ignored, typed};
use crate::base::units::Millis;

/// Seconds by test or by file, as one table or as a list of pairs.
pub(super) fn by_name(items: Vec<Value>) -> Result<Measured, String> {
    let mut times = Vec::new();
    for item in items {
        match item {
            Value::Object(table) => times.extend(table.into_iter().map(|(name, time)| (name, time.as_f64()))),
            pair => times.push((pair[0].as_str().ok_or(UNKNOWN)?.to_owned(), pair[1].as_f64())),
        }
    }
    let is_path = |name: &str| name.contains(['.', '/']);
    let times = times.into_iter().map(|(name, time)| time.filter(|_| is_path(&name)).map(|time| (name, time)));
    let times: Vec<(String, f64)> = times.collect::<Option<_>>().ok_or(UNKNOWN)?;
    let mut measured = match times.iter().any(|(name, _)| name.contains("::")) {
        true => report("pytest-split", Runner::Pytest, &times)?,
        false if times.iter().all(|(name, _)| name.ends_with("_spec.rb")) => report("knapsack", Runner::Rspec, &times)?,
        false => report("knapsack", Runner::Other, &times)?,
    };
    measured.remarks.extend(fixture_setup(&times).filter(|_| measured.kind == "pytest-split"));
    Ok(measured)
}

pub(super) fn cypress(items: Vec<Value>) -> Result<Measured, String> {
    #[derive(Deserialize)]
    struct File {
        durations: Vec<Row>,
    }
    #[derive(Deserialize)]
    struct Row {
        spec: String,
        duration: f64,
    }
    let rows =
        typed::<File>(items, "cypress-split's timings")?.into_iter().flat_map(|file| file.durations).collect_vec();
    let first = rows.iter().unique_by(|row| &row.spec).map(|row| (row.spec.clone(), row.duration / 1e3)).collect_vec();
    let mut measured = report("cypress-split", Runner::Cypress, &first)?;
    measured.remarks.extend(ignored(rows.len() - first.len(), "rows for a spec that is listed before"));
    Ok(measured)
}

fn report(kind: &'static str, runner: Runner, times: &[(String, f64)]) -> Result<Measured, String> {
    let test = |(name, seconds): &(String, f64)| match Millis::from_seconds(*seconds) {
        Ok(_) => Ok(TestTime::new(&**name, *seconds, TestOutcome::Passed)),
        Err(message) => Err(format!("for `{name}`, {message}")),
    };
    let tests = TestReport { runner, tests: times.iter().map(test).try_collect()?, ..TestReport::default() };
    Ok(Measured { kind, tests: Some(Box::new(tests)), ..Measured::default() })
}

/// pytest-split charges a fixture to the test that ran first, which shows as a few alike tests far above the rest.
fn fixture_setup(times: &[(String, f64)]) -> Option<String> {
    let longest = times.iter().map(|time| time.1).k_largest_by(times.len() / 50, f64::total_cmp).collect_vec();
    let count = longest.windows(2).position(|pair| pair[0] > 10.0 * pair[1])? + 1;
    let least = longest[count - 1];
    (count > 1 && least > 5.0 && longest[0] < 2.0 * least).then(|| {
        format!(
            "{count} tests take {least:.0} s or more, ten times any other. Their times are kept. If that is fixture \
             setup charged to each worker's first test, move it to `setup` under [tests]."
        )
    })
}
