//! Our own timings CSV: one row for each attempt at a job.

use itertools::Itertools;
use jiff::tz::TimeZone;
use rustc_hash::FxHashSet;

use super::{Attempt, Measured, Run, UNKNOWN, epoch, ignored};
use crate::base::input::{InputError, Row, Sheet, Source, keyword, parse_moments};
use crate::base::units::{Millis, trimmed};

pub(crate) const HEADER: &str = "run,job,instance,cpu,start,setup,execution,teardown,status";

const JOB: &[&str] = &["job", "jobname", "name"];
/// The clearest title comes first.
const PHASES: [&[&str]; 3] = [
    &["setup", "setuptime", "setupduration"],
    &[
        "execution",
        "executiontime",
        "executionduration",
        "exec",
        "exectime",
        "duration",
        "elapsed",
        "runtime",
        "seconds",
        "time",
    ],
    &["teardown", "teardowntime", "teardownduration"],
];
/// What may follow a phase's title, and the seconds that it stands for.
const UNITS: [(&[&str], f64); 4] = [
    (&["", "s", "sec", "secs", "seconds"], 1.0),
    (&["ms", "millis", "milliseconds"], 1e-3),
    (&["m", "min", "mins", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
];
const RUN: &[&str] = &["run", "runid", "runnumber", "runno", "runnr", "build", "buildid", "buildnumber"];
const START: &[&str] = &["start", "starts", "startseconds", "starttime", "startedat", "started"];
const PASSED: [&str; 7] = ["passed", "pass", "success", "succeeded", "ok", "true", "0"];
const FAILED: [&str; 11] = [
    "failed",
    "fail",
    "failure",
    "error",
    "false",
    "timeout",
    "timed_out",
    "timed out",
    "cancelled",
    "canceled",
    "aborted",
];

fn titles(phase: usize) -> impl Iterator<Item = (String, f64)> {
    let units = UNITS.iter().flat_map(|&(units, seconds)| units.iter().map(move |unit| (unit, seconds)));
    PHASES[phase].iter().cartesian_product(units).map(|(title, (unit, seconds))| (format!("{title}{unit}"), seconds))
}

/// A name as the `after` column has it, between bars.
pub(crate) fn listed_name(name: &str) -> String {
    name.trim().replace('|', "¦")
}

/// A spreadsheet would run a name that starts like a formula, so ours are written behind an apostrophe.
fn unguarded(name: &str) -> &str {
    name.strip_prefix('\'').filter(|name| name.starts_with(['=', '+', '-', '@'])).unwrap_or(name)
}

pub(super) fn read(source: &Source) -> Result<Measured, InputError> {
    let execution = titles(1).map(|title| title.0).collect_vec();
    let sheet = Sheet::find(source, &[JOB, &execution.iter().map(String::as_str).collect_vec()])?;
    let sheet = sheet.ok_or_else(|| InputError::new(format!("{}: {UNKNOWN}", source.name)))?;
    let mut phase_columns = [(None, 1.0); 3];
    for (phase, (title, seconds)) in (0..3).flat_map(|phase| titles(phase).map(move |title| (phase, title))) {
        if phase_columns[phase].0.is_none() {
            phase_columns[phase] = (sheet.column(&[&title])?, seconds);
        }
    }
    let (job, run, instance) = (sheet.column(JOB)?, sheet.column(RUN)?, sheet.column(&["instance"])?);
    let (cpu, stage) = (sheet.column(&["cpu", "cpus", "vcpus"])?, sheet.column(&["stage"])?);
    let (status, after) =
        (sheet.column(&["status", "result", "conclusion", "outcome", "state"])?, sheet.column(&["after"])?);
    let statuses = PASSED.iter().map(|&word| (word, Some(true))).chain(FAILED.map(|word| (word, Some(false))));
    let statuses = statuses.chain([("skipped", None)]).collect_vec();
    let rows = sheet.rows.iter().filter(|row| !sheet.is_total(row, job)).collect_vec();

    let (mut runs, mut in_run, mut skipped): (Vec<Run>, FxHashSet<&str>, _) = Default::default();
    for (&row, start) in rows.iter().zip(starts(&sheet, &rows)?) {
        let Some(passed) = sheet.convert(row, status, |text| keyword(text, "status", &statuses))?.unwrap_or(Some(true))
        else {
            skipped += 1;
            continue;
        };
        let name = sheet.text(row, job).ok_or_else(|| sheet.error(row, "this row names no job"))?;
        let [setup, execution, teardown] = phase_columns.map(|(column, unit)| {
            sheet.convert(row, column, |text| {
                match text.contains(|c: char| c == ':' || c.is_alphabetic() && c != 'e' && c != 'E') {
                    true => text.parse(),
                    false => Millis::from_seconds(sheet.read_number(text)? * unit),
                }
            })
        });
        let execution =
            execution?.ok_or_else(|| sheet.error(row, format!("`{name}` has no execution time in this row")))?;
        let vcpus = |text: &str| {
            Some(sheet.read_number(text)?).filter(|&cpu| cpu > 0.0).ok_or("write a number above 0".to_owned())
        };
        // Merged cells leave a run's further rows empty.
        let id = sheet.text(row, run).map(str::to_owned).or_else(|| runs.last()?.id.clone());
        // Without a `run` column, a job that comes again begins the next run.
        if runs.last().is_none_or(|last| last.id != id) || id.is_none() && in_run.contains(name) {
            runs.push(Run { id, ..Run::default() });
            in_run.clear();
        }
        in_run.insert(name);
        runs.last_mut().expect("one was just added").attempts.push(Attempt {
            job: unguarded(name).to_owned(),
            after: sheet
                .text(row, after)
                .into_iter()
                .flat_map(|names| unguarded(names).split('|'))
                .map(listed_name)
                .collect(),
            start,
            phases: [setup?.unwrap_or_default(), execution, teardown?.unwrap_or_default()],
            passed,
            instance: sheet.text(row, instance).map(str::to_owned),
            cpu: sheet.convert(row, cpu, vcpus)?,
            stage: sheet.text(row, stage).map(str::to_owned),
            ..Attempt::default()
        });
    }
    let read = [job, run, instance, cpu, stage, status, after, sheet.column(START)?]
        .into_iter()
        .chain(phase_columns.map(|column| column.0));
    let remarks = ignored(skipped, "skipped jobs")
        .into_iter()
        .chain(sheet.ignored_columns(&read.flatten().collect_vec()))
        .collect();
    Ok(Measured { kind: "timings", runs, remarks, ..Measured::default() })
}

/// Seconds on any clock, or dates.
fn starts(sheet: &Sheet, rows: &[&Row]) -> Result<Vec<Option<Millis>>, InputError> {
    let column = sheet.column(START)?;
    let (stated, cells): (Vec<&Row>, Vec<String>) =
        rows.iter().filter_map(|&row| Some((row, sheet.text(row, column)?.to_owned()))).unzip();
    let as_seconds = |text: &str| Millis::from_seconds(sheet.read_number(text)?);
    if cells.first().is_none_or(|first| as_seconds(first).is_ok()) {
        return rows.iter().map(|row| sheet.convert(row, column, as_seconds)).collect();
    }
    let moments = parse_moments(&cells, None, &TimeZone::UTC).map_err(|(at, _)| {
        sheet.error(stated[at], "this start is unclear: write seconds, or a date as in 2027-01-04T09:30:00Z")
    })?;
    let mut moments = moments.into_iter().map(epoch);
    Ok(rows.iter().map(|row| sheet.text(row, column).and_then(|_| moments.next())).collect())
}

/// The runs as a table, numbered from 1, each with its times from its own first start.
pub(crate) fn write(runs: &[Run]) -> String {
    let mut writer = csv::Writer::from_writer(format!("{HEADER}\n").into_bytes());
    let seconds = |time: Millis| trimmed(time.seconds(), 3);
    for (index, run) in runs.iter().enumerate() {
        let origin = run.attempts.iter().filter_map(|attempt| attempt.start).min().unwrap_or_default();
        for attempt in &run.attempts {
            // Without a start, a job counts as alone on its machine.
            let shares = attempt.pipeline.is_none();
            let names = [
                (index + 1).to_string(),
                attempt.job.clone(),
                attempt.instance.clone().filter(|_| shares).unwrap_or_default(),
                attempt.cpu.map(|cpu| trimmed(cpu, 3)).unwrap_or_default(),
                attempt.start.filter(|_| shares).map(|start| seconds(start - origin)).unwrap_or_default(),
            ];
            let status = if attempt.passed { PASSED[0] } else { FAILED[0] }.to_owned();
            let row = names.into_iter().chain(attempt.held().map(seconds)).chain([status]);
            writer.write_record(row).expect("memory takes every write");
        }
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
}
