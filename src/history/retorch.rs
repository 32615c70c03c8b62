//! RETORCH's lifecycle CSV: the start and end of each phase, in seconds.

use itertools::Itertools;

use super::{Attempt, Measured, Run};
use crate::base::input::{InputError, Sheet, Source};
use crate::base::units::Millis;

const SPANS: [&str; 5] = ["tjobsetup", "tjobtestexec", "tjobteardown", "coisetup", "coiteardown"];

/// Absent for a table of another kind.
pub(super) fn read(source: &Source) -> Result<Option<Measured>, InputError> {
    let Some(sheet) = Sheet::find(source, &[&["tjobname"]])? else { return Ok(None) };
    let column = |title: String| {
        sheet.column(&[&title])?.ok_or_else(|| sheet.error(&sheet.header, format!("the column `{title}` is missing")))
    };
    let name = column("tjobname".to_owned())?;
    let edges = SPANS.iter().cartesian_product(["start", "end"]);
    let columns: Vec<usize> = edges.map(|(span, edge)| column(format!("{span}{edge}"))).try_collect()?;
    let mut runs = vec![Run::default()];
    for row in sheet.rows.iter().filter(|row| !sheet.is_total(row, Some(name))) {
        let missing = |at: usize| sheet.error(row, format!("`{}` is empty in this row", sheet.header.cells[at]));
        let time = |&at: &usize| {
            sheet
                .convert(row, Some(at), |text| Millis::from_seconds(sheet.read_number(text)?))?
                .ok_or_else(|| missing(at))
        };
        let times: Vec<Millis> = columns.iter().map(time).try_collect()?;
        if !times[..6].is_sorted() || times[6] > times[7] {
            return Err(
                sheet.error(row, "a phase of this job ends before it starts, or starts before the last has ended")
            );
        }
        let job = sheet.text(row, Some(name)).ok_or_else(|| missing(name))?;
        if runs.last().is_some_and(|run| run.attempts.iter().any(|attempt| *attempt.job == *job)) {
            runs.push(Run::default());
        }
        let phases = [0, 2, 4].map(|at| times[at + 1] - times[at]);
        let idle = times[5] - times[0] - phases.into_iter().sum();
        // Some files repeat the setup's times in the teardown's columns.
        let teardown = if times[8] >= times[5] { (times[9] - times[8]).max(Millis::ZERO) } else { Millis::ZERO };
        let run = runs.last_mut().expect("there is always a run");
        run.preparation = Some([times[7] - times[6], teardown]);
        run.attempts.push(Attempt { job: job.into(), start: Some(times[0]), phases, idle, ..Attempt::default() });
    }
    Ok(Some(Measured { kind: "retorch", runs, ..Measured::default() }))
}
