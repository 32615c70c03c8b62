//! A saved option against new runs.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{counted, exact, money, per_horizon, percent};
use crate::analysis::{Check, Drift};
use crate::base::units::money::HALF_CENT;
use crate::timing::quantile;

const MOST_LISTED: usize = 10;

pub(super) fn document(check: &Check) -> Document {
    let mut document = Document::default();
    if let Some(rule) = &check.broken_rule {
        document.heading(format!("{}: the plan is invalid", check.name));
        document.paragraph(format!("It cannot run the problem as it is now: {rule}. Run `testimate recommend` again."));
        document.data = Table::new(&["job", "planned", "new"], &[0]);
        return document;
    }
    document.heading(format!("{}: the plan {}", check.name, if check.passed { "holds" } else { "has drifted" }));
    let verdict = |drift: Drift| if check.drift.contains(&drift) { "DRIFTED" } else { "ok" }.to_owned();
    let durations = check.durations.iter().copied().sorted().collect_vec();
    let change = (check.cost - check.planned_cost) / check.planned_cost.max(HALF_CENT);
    let (tests, jobs) = (check.unplanned_tests.len(), check.unplanned_jobs.len());
    let mut table = Table::new(&["", "planned", "new runs", "verdict"], &[0, 1, 2, 3]);
    table.push([
        "deadline".to_owned(),
        format!("{} in {:.0}% of runs", check.deadline, 100.0 * check.confidence),
        format!(
            "{} of {} late; median {}, longest {}",
            check.late_runs,
            durations.len(),
            quantile(&durations, 0.5),
            quantile(&durations, 1.0)
        ),
        verdict(Drift::Deadline),
    ]);
    table.push([
        format!("{} {}", check.currency, per_horizon(check.horizon)),
        money(check.planned_cost),
        format!("{} ({}{})", money(check.cost), if change >= 0.0005 { "+" } else { "" }, percent(change)),
        verdict(Drift::Cost),
    ]);
    let unplanned = format!("{} in no shard, {} new", counted(tests, "test"), counted(jobs, "job"));
    table.push(["coverage".to_owned(), "everything".to_owned(), unplanned, verdict(Drift::Unplanned)]);
    document.table(table);
    if tests + jobs > 0 {
        document.paragraph(if jobs == 0 { "In no shard, and so left to the last one:" } else { "Not in the plan:" });
        let more = (tests + jobs > MOST_LISTED).then(|| format!("... and {} more", tests + jobs - MOST_LISTED));
        document.list(
            check.unplanned_jobs.iter().chain(&check.unplanned_tests).take(MOST_LISTED).cloned().chain(more).collect(),
        );
    }
    if let Some(first) = check.unmeasured_jobs.first() {
        let count = counted(check.unmeasured_jobs.len(), "job");
        document.paragraph(format!(
            "Missing from the new runs or failed early, and so taken as planned: {count}, such as `{first}`."
        ));
    }
    let mut changed = Table::new(&["job", "planned", "new runs"], &[0]);
    document.data = Table::new(&["job", "planned", "new"], &[0]);
    for (index, (name, planned, new)) in check.jobs.iter().enumerate() {
        document.data.push([name.clone(), exact(planned.seconds()), exact(new.seconds())]);
        if index < MOST_LISTED / 2 {
            changed.push([name.clone(), planned.to_string(), new.to_string()]);
        }
    }
    if !check.passed {
        document.paragraph("The jobs that changed most:");
        document.table(changed);
        document.paragraph("Add the new runs to the problem, and run `testimate recommend` again.");
    }
    document
}
