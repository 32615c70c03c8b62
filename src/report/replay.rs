//! A replay's verdict, for people and as JUnit XML.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{counted, exact, grouped};
use super::html::escape;
use crate::lab::replay::{Latency, Replayed, RequestFailure};

const MOST_FAILURES: usize = 20;

fn milliseconds(seconds: f64) -> String {
    grouped(seconds * 1e3, 1)
}

fn heading(failure: &RequestFailure) -> String {
    let times = if failure.count > 1 { format!(", {} times", failure.count) } else { String::new() };
    format!("{} ({}, line {}{times})", failure.request, failure.session, failure.line)
}

/// What failed beyond single requests.
fn faults(result: &Replayed) -> Vec<String> {
    let slow = |one: &Latency| {
        format!(
            "Percentile {} took {} ms, past its limit of {} ms.",
            one.percentile,
            milliseconds(one.now),
            milliseconds(one.limit.unwrap_or(0.0))
        )
    };
    result.stopped.clone().into_iter().chain(result.latency.iter().filter(|one| one.is_over()).map(slow)).collect()
}

pub(super) fn verdict(result: &Replayed) -> Document {
    let mut document = Document::with_data(Table::new(&["percentile", "captured", "now"], &[]));
    let skipped = if result.skipped > 0 {
        format!(", and {} not sent", grouped(result.skipped as f64, 0))
    } else {
        String::new()
    };
    document.heading(format!(
        "{} {}: {} in {:.2} s ({} a second), of which {} failed{skipped}.",
        result.name,
        if result.passed { "passed" } else { "FAILED" },
        counted(result.requests, "request"),
        result.seconds,
        grouped(result.requests as f64 / result.seconds, 0),
        grouped(result.failed as f64, 0),
    ));
    faults(result).into_iter().for_each(|fault| document.paragraph(fault));
    for failure in result.failures.iter().take(MOST_FAILURES) {
        document.paragraph(heading(failure));
        document.list(failure.differences.clone());
    }
    if result.failures.len() > MOST_FAILURES {
        document
            .paragraph(format!("... and {} more; --format json has them all.", result.failures.len() - MOST_FAILURES));
    }
    let mut table = Table::new(&["percentile", "captured ms", "now ms"], &[]);
    for one in &result.latency {
        table.push([one.percentile.to_string(), milliseconds(one.captured), milliseconds(one.now)]);
        document.data.push([one.percentile, one.captured, one.now].map(exact));
    }
    (!result.latency.is_empty()).then(|| document.table(table));
    if result.late > 0 {
        document.paragraph(format!(
            "It could not keep pace: {} left up to {:.2} s late, so the load was lighter than asked.",
            counted(result.late, "request"),
            result.most_late
        ));
    }
    document
}

impl Replayed {
    /// One test for each session, and one for the run as a whole.
    pub fn junit(&self) -> String {
        let (name, by_session) =
            (escape(&self.name), self.failures.iter().into_group_map_by(|failure| &failure.session));
        let lines = |session: &String| {
            let failures = by_session.get(session).into_iter().flatten();
            failures.map(|failure| format!("{}: {}", heading(failure), failure.differences.join("; "))).collect_vec()
        };
        let cases = self.sessions.iter().map(|(session, seconds)| (&**session, *seconds, lines(session)));
        let cases = cases.chain([("whole run", 0.0, faults(self))]).collect_vec();
        let case = |(case, seconds, lines): &(&str, f64, Vec<String>)| {
            let failure = lines.first().map(|first| {
                format!(
                    "<failure message=\"{}\">{}</failure>",
                    escape(first),
                    lines.iter().map(|line| escape(line)).join("\n")
                )
            });
            format!(
                "  <testcase classname=\"{name}\" name=\"{}\" time=\"{seconds:.4}\">{}</testcase>\n",
                escape(case),
                failure.unwrap_or_default()
            )
        };
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites time=\"{2:.4}\">\n<testsuite name=\"{name}\" tests=\"{}\" failures=\"{}\" time=\"{:.4}\">\n{}</testsuite>\n</testsuites>\n",
            cases.len(),
            cases.iter().filter(|case| !case.2.is_empty()).count(),
            self.seconds,
            cases.iter().map(case).join("")
        )
    }
}
