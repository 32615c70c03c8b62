//! An experiment's scenarios, and the middleware that was detected.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{exact, grouped};
use crate::lab::detect::Detected;
use crate::lab::experiment::Outcome;

pub(super) fn scenarios(outcome: &Outcome) -> Document {
    let header =
        ["scenario", "runs", "failed", "setup s", "duration s", "requests/s", "median ms", "p95 ms", "busiest"];
    let (mut table, mut document) = (Table::new(&header, &[0, 8]), Document::with_data(Table::new(&header, &[0, 8])));
    for one in &outcome.scenarios {
        let row = |figure: fn(f64) -> String| {
            let figures = [one.setup, one.duration, one.throughput, one.median_ms, one.p95_ms]
                .map(|value| value.map(figure).unwrap_or_default());
            [one.name.clone(), one.runs.to_string(), one.failures.to_string()]
                .into_iter()
                .chain(figures)
                .chain([one.busiest.clone()])
        };
        table.push(row(|value| grouped(value, if value < 100.0 { 2 } else { 0 })));
        document.data.push(row(exact));
    }
    document.table(table);
    document
}

pub(super) fn services(detected: &Detected) -> Document {
    let mut document =
        Document::with_data(Table::new(&["service", "kind", "application", "file", "line", "found"], &[0, 1, 2, 3, 5]));
    if detected.services.is_empty() {
        document.paragraph("No middleware was found.");
    }
    for service in &detected.services {
        let joined =
            |before: &str, names: &[String]| (!names.is_empty()).then(|| format!("{before} {}", names.join(" and ")));
        let facts = [
            Some(service.kind.clone()),
            joined("used by", &service.applications).filter(|_| detected.applications.len() > 1),
            joined("in the profile", &service.profiles),
            joined("an alternative to", &service.alternatives),
            service.system.clone(),
        ];
        document.paragraph(format!("{} ({})", service.name, facts.into_iter().flatten().join("; ")));
        document.list(
            service.evidence.iter().take(4).map(|one| format!("{}:{}: {}", one.file, one.line, one.found)).collect(),
        );
        for one in &service.evidence {
            let cells = [&service.name, &service.kind, &one.application, &one.file, &one.line.to_string(), &one.found];
            document.data.push(cells.map(String::clone));
        }
    }
    let embedded = detected.embedded.iter().map(|service| &service.name).join(", ");
    (!embedded.is_empty()).then(|| document.paragraph(format!("Within the applications' own processes: {embedded}.")));
    for hint in &detected.hints {
        document.paragraph(format!("Hint at {}:{}: {}", hint.file, hint.line, hint.found));
    }
    document
}
