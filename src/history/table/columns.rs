//! The columns of the timings table, under the titles that people give them.

use itertools::Itertools;

use crate::base::input::{InputError, Row, Sheet, Source, looks_like_moment};
use crate::base::units::Millis;
use crate::history::measured::UNKNOWN;
use crate::history::run::Outcome;

const JOB: &[&str] = &["job", "jobname", "name"];
/// The three phases, and the wait for a runner. The clearest title comes first.
const TIMES: [&[&str]; 4] = [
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
    &["wait", "waittime", "queue", "queued", "queuetime", "queuedduration"],
];
/// What may follow a time's title, and the seconds that it stands for.
const UNITS: [(&[&str], f64); 4] = [
    (&["", "s", "sec", "secs", "seconds"], 1.0),
    (&["ms", "millis", "milliseconds"], 1e-3),
    (&["m", "min", "mins", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
];
const RUN: &[&str] = &["run", "runid", "runnumber", "runno", "runnr", "build", "buildid", "buildnumber"];
const START: &[&str] = &["start", "starts", "startseconds", "starttime", "startedat", "started"];
const TRIGGER: &[&str] = &["trigger", "triggered", "triggeredat", "created", "createdat", "createdunix"];

/// Each outcome's words, of which we write the first.
pub(super) const STATUSES: [(Outcome, &[&str]); 4] = [
    (Outcome::Passed, &["passed", "pass", "success", "succeeded", "completed", "c", "ok", "true", "0"]),
    (Outcome::Failed, &["failed", "fail", "failure", "f", "error", "false", "timeout", "timed_out", "timed out"]),
    (Outcome::Cancelled, &["cancelled", "canceled", "aborted", "a"]),
    (Outcome::Skipped, &["skipped"]),
];

/// A column of times, and the seconds that a bare number in it stands for.
#[derive(Clone, Copy)]
pub(super) struct TimeColumn(Option<usize>, f64);

pub(super) struct Columns {
    pub(super) run: Option<usize>,
    pub(super) workflow: Option<usize>,
    pub(super) branch: Option<usize>,
    pub(super) trigger: Option<usize>,
    pub(super) attempt: Option<usize>,
    pub(super) job: Option<usize>,
    pub(super) runner: Option<usize>,
    pub(super) instance: Option<usize>,
    pub(super) cpu: Option<usize>,
    pub(super) stage: Option<usize>,
    pub(super) after: Option<usize>,
    pub(super) status: Option<usize>,
    pub(super) start: Option<usize>,
    pub(super) phases: [TimeColumn; 3],
    pub(super) wait: TimeColumn,
}

fn titles(time: usize) -> impl Iterator<Item = (String, f64)> {
    let units = UNITS.iter().flat_map(|&(units, seconds)| units.iter().map(move |unit| (unit, seconds)));
    TIMES[time].iter().cartesian_product(units).map(|(title, (unit, seconds))| (format!("{title}{unit}"), seconds))
}

impl TimeColumn {
    fn find(sheet: &Sheet, time: usize) -> Result<TimeColumn, InputError> {
        for (title, seconds) in titles(time) {
            if let Some(column) = sheet.column(&[&title])? {
                return Ok(TimeColumn(Some(column), seconds));
            }
        }
        Ok(TimeColumn(None, 1.0))
    }

    pub(super) fn is_negative(self, sheet: &Sheet, row: &Row) -> bool {
        sheet.text(row, self.0).is_some_and(|text| text.starts_with('-'))
    }

    pub(super) fn read(self, sheet: &Sheet, row: &Row) -> Result<Option<Millis>, InputError> {
        sheet.convert(row, self.0, |text| {
            match text.contains(|c: char| c == ':' || c.is_alphabetic() && c != 'e' && c != 'E') {
                true => text.parse(),
                false => Millis::from_seconds(sheet.read_number(text)? * self.1),
            }
        })
    }
}

impl Columns {
    /// The sheet comes without its rows.
    pub(super) fn find(source: &Source) -> Result<(Sheet<'_>, Columns), InputError> {
        let execution = titles(1).map(|title| title.0).collect_vec();
        let sheet = Sheet::find_header(source, &[JOB, &execution.iter().map(String::as_str).collect_vec()])?;
        let sheet = sheet.ok_or_else(|| InputError::new(format!("{}: {UNKNOWN}", source.name)))?;
        let [setup, execution, teardown, wait] = [0, 1, 2, 3].map(|time| TimeColumn::find(&sheet, time));
        let first = sheet.first_cells()?;
        // People also give these titles to columns of other things, such as the name of a queue.
        let holds = |column: Option<usize>, fits: &dyn Fn(&str) -> bool| {
            column.filter(|&at| first[at].as_deref().is_none_or(fits))
        };
        let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let is_date = |text: &str| looks_like_moment(text, None) || text.parse::<f64>().is_ok_and(|time| time >= 1e9);
        let (trigger, start) = (holds(sheet.column(TRIGGER)?, &is_date), sheet.column(START)?);
        // Only a CI system's record has a runner and a wait for each job. It has dates, or our own title for the wait.
        let is_dated = trigger.is_some() || start.is_some_and(|at| first[at].as_deref().is_some_and(is_date));
        let TimeColumn(wait, unit) = wait?;
        let wait = holds(wait, &is_number).filter(|&at| is_dated || sheet.column(&["wait"]).ok() == Some(Some(at)));
        let runner = sheet.column(&["runner", "runson"])?.filter(|_| wait.is_some() || trigger.is_some());
        let columns = Columns {
            run: sheet.column(RUN)?,
            workflow: sheet.column(&["workflow", "workflowname"])?,
            branch: sheet.column(&["branch", "headbranch"])?,
            trigger,
            attempt: holds(sheet.column(&["attempt", "runattempt"])?, &|text| {
                text.parse::<std::num::NonZeroU32>().is_ok()
            }),
            job: sheet.column(JOB)?,
            runner,
            instance: sheet.column(&["instance"])?,
            cpu: sheet.column(&["cpu", "cpus", "vcpus"])?,
            stage: sheet.column(&["stage"])?,
            after: sheet.column(&["after"])?,
            status: sheet.column(&["status", "result", "conclusion", "outcome", "state"])?,
            start,
            phases: [setup?, execution?, teardown?],
            wait: TimeColumn(wait, unit),
        };
        Ok((sheet, columns))
    }

    pub(super) fn of_numbers(&self) -> Vec<usize> {
        self.phases.iter().map(|phase| phase.0).chain([self.wait.0, self.start, self.cpu]).flatten().collect()
    }

    pub(super) fn all(&self) -> Vec<usize> {
        let of_run = [self.run, self.workflow, self.branch, self.trigger];
        let of_job = [self.attempt, self.job, self.runner, self.instance, self.stage, self.after, self.status];
        of_run.into_iter().chain(of_job).flatten().chain(self.of_numbers()).collect()
    }
}
