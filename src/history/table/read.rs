//! Reads the timings table, row by row: a long history has a million of them.

use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::{Columns, STATUSES};
use crate::base::input::{InputError, Row, Sheet, Source, keyword, parse_moments};
use crate::base::units::Millis;
use crate::history::labels;
use crate::history::measured::{Measured, epoch};
use crate::history::names::unguarded;
use crate::history::run::{Attempt, Name, Names, Outcome, Run};

/// A start of more seconds than this is a date: 2001 in Unix time.
const EARLIEST_DATE: Millis = Millis(1_000_000_000_000);

/// The dates of one column. They are read together, since only all of them can tell the day from the month.
#[derive(Default)]
struct Dates {
    /// Without those that repeat the cell above.
    cells: Vec<String>,
    offsets: Vec<usize>,
}

impl Dates {
    fn add(&mut self, sheet: &Sheet, row: &Row, column: Option<usize>) {
        if let Some(text) = sheet.text(row, column).filter(|&text| self.cells.last().is_none_or(|last| last != text)) {
            self.cells.push(text.to_owned());
            self.offsets.push(row.offset);
        }
    }

    /// Each with the offset of the first row that has it.
    fn read(self, source: &Source, message: &str) -> Result<Vec<(usize, Millis)>, InputError> {
        let moments = parse_moments(&self.cells, None, &TimeZone::UTC)
            .map_err(|(at, _)| source.error(self.offsets[at]..self.offsets[at], message))?;
        Ok(self.offsets.into_iter().zip(moments.into_iter().map(epoch)).collect())
    }
}

struct Reader<'a> {
    sheet: &'a Sheet<'a>,
    columns: &'a Columns,
    statuses: Vec<(&'static str, Outcome)>,
    triggers: Vec<(usize, Millis)>,
    /// Empty where starts are numbers.
    starts: Vec<(usize, Millis)>,
    names: Names,
    runners: FxHashMap<String, Name>,
    runs: Vec<Run>,
    position_of: FxHashMap<String, usize>,
    /// The run of the row above.
    current: Option<usize>,
    /// The jobs of that run, where rows do not name their runs.
    jobs_of_current: FxHashSet<Name>,
}

pub(in crate::history) fn read(source: &Source) -> Result<Measured, InputError> {
    let (mut sheet, columns) = Columns::find(source)?;
    let (mut decimals, numbers) = (sheet.decimals, columns.of_numbers());
    let (mut triggers, mut starts, mut are_starts_dates) = (Dates::default(), Dates::default(), None);
    sheet.visit(|row| {
        numbers.iter().filter_map(|&column| row.cells.get(column)).for_each(|cell| decimals.observe(cell));
        let is_date = |text: &str| text.contains(['-', '/', ':', 'T']) && text.parse::<f64>().is_err();
        are_starts_dates = are_starts_dates.or_else(|| sheet.text(row, columns.start).map(is_date));
        starts.add(&sheet, row, columns.start.filter(|_| are_starts_dates == Some(true)));
        triggers.add(&sheet, row, columns.trigger);
        Ok(())
    })?;
    sheet.decimals = decimals;
    let mut reader = Reader {
        sheet: &sheet,
        columns: &columns,
        statuses: STATUSES
            .iter()
            .flat_map(|&(outcome, words)| words.iter().map(move |&word| (word, outcome)))
            .collect(),
        triggers: triggers.read(source, "this trigger is unclear: write a date as in 2027-01-04T09:30:00Z")?,
        starts: starts.read(source, "this start is unclear: write seconds, or a date as in 2027-01-04T09:30:00Z")?,
        names: Names::default(),
        runners: FxHashMap::default(),
        runs: Vec::new(),
        position_of: FxHashMap::default(),
        current: None,
        jobs_of_current: FxHashSet::default(),
    };
    sheet.visit(|row| reader.take_in(row))?;
    let mut runs = reader.runs;
    runs.iter_mut().for_each(put_on_one_clock);
    let remarks = sheet.ignored_columns(&columns.all()).into_iter().collect();
    Ok(Measured { kind: "timings", runs, remarks, ..Measured::default() })
}

/// Starts that are no dates count from the trigger, and a run without one was triggered by its first dated job.
fn put_on_one_clock(run: &mut Run) {
    let origin = run.trigger.unwrap_or_default();
    for attempt in run.every_attempt_mut() {
        attempt.start = attempt.start.map(|start| if start < EARLIEST_DATE { origin + start } else { start });
    }
    let dated = run.every_attempt().filter(|attempt| attempt.start >= Some(EARLIEST_DATE));
    run.trigger = run.trigger.or(dated.map(Attempt::release).min());
}

impl Reader<'_> {
    fn take_in(&mut self, row: &Row) -> Result<(), InputError> {
        let (sheet, columns) = (self.sheet, self.columns);
        if sheet.is_total(row, columns.job) && self.sums_up(row)? {
            return Ok(());
        }
        let name = self.name(row, columns.job).ok_or_else(|| sheet.error(row, "this row names no job"))?;
        let outcome = sheet.convert(row, columns.status, |text| self.outcome(text))?.unwrap_or_default();
        let phases = self.phases(row, outcome, &name)?;
        let runner = self.runner(row);
        // Runs from elsewhere may stand in a CI system's table, without a wait or a runner.
        let wait = columns.wait.read(sheet, row)?.or(runner.as_ref().map(|_| Millis::ZERO));
        let start = match &self.starts[..] {
            [] => sheet.convert(row, columns.start, |text| Millis::from_seconds(sheet.read_number(text)?))?,
            dates => date(dates, sheet, row, columns.start),
        };
        let from_one = |text: &str| {
            Some(sheet.read_number(text)?).filter(|&number| number > 0.0).ok_or("write a number above 0".to_owned())
        };
        let attempt = Attempt {
            number: sheet.convert(row, columns.attempt, from_one)?.map_or(0, |number| number as u32),
            start: start.or(wait),
            cpu: sheet.convert(row, columns.cpu, from_one)?,
            instance: self.name(row, columns.instance),
            stage: self.name(row, columns.stage),
            after: self.name(row, columns.after),
            job: name.clone(),
            wait,
            phases: phases.unwrap_or_default(),
            outcome,
            runner,
            ..Attempt::default()
        };
        self.run_of(row, name).add(attempt, phases.is_some());
        Ok(())
    }

    /// Absent for a job that never had a runner.
    fn phases(&self, row: &Row, outcome: Outcome, name: &str) -> Result<Option<[Millis; 3]>, InputError> {
        let Reader { sheet, columns, .. } = *self;
        // GitHub ends such a job up to a second before its start.
        if outcome == Outcome::Skipped || outcome == Outcome::Cancelled && columns.phases[1].is_negative(sheet, row) {
            return Ok(None);
        }
        let [setup, execution, teardown] = columns.phases.map(|column| column.read(sheet, row));
        let (phases, is_cancelled) = ([setup?, execution?, teardown?], outcome == Outcome::Cancelled);
        if phases[1].is_none() && !is_cancelled {
            return Err(sheet.error(row, format!("`{name}` has no execution time in this row")));
        }
        Ok(Some(phases.map(Option::unwrap_or_default)).filter(|phases| !is_cancelled || *phases != [Millis::ZERO; 3]))
    }

    /// Whether a row that is named like a total is one. In a run, it must be the sum of the jobs above it.
    fn sums_up(&self, row: &Row) -> Result<bool, InputError> {
        let Reader { sheet, columns, .. } = *self;
        if sheet.text(row, columns.job).is_none() || sheet.text(row, columns.run.or(columns.status)).is_none() {
            return Ok(true);
        }
        let above = self.current.map_or(&[][..], |run| &self.runs[run].attempts);
        let sum: Millis = above.iter().map(|attempt| attempt.phases[1]).sum();
        let is_their_sum = above.len() > 1 && columns.phases[1].read(sheet, row)? == Some(sum);
        Ok(is_their_sum && sheet.text(row, columns.status).is_none())
    }

    fn outcome(&self, text: &str) -> Result<Outcome, String> {
        let known = self.statuses.iter().find(|status| status.0 == text);
        known.map_or_else(|| keyword(text, "status", &self.statuses), |status| Ok(status.1))
    }

    fn name(&mut self, row: &Row, column: Option<usize>) -> Option<Name> {
        self.sheet.text(row, column).map(|cell| self.names.share(unguarded(cell)))
    }

    fn runner(&mut self, row: &Row) -> Option<Name> {
        let label = unguarded(self.sheet.text(row, self.columns.runner)?);
        if !self.runners.contains_key(label) {
            self.runners.insert(label.to_owned(), labels::in_table(label).into());
        }
        self.runners.get(label).cloned()
    }

    fn run_of(&mut self, row: &Row, job: Name) -> &mut Run {
        let (sheet, columns) = (self.sheet, self.columns);
        let trigger = date(&self.triggers, sheet, row, columns.trigger);
        let above = self.current.map(|run| (run, &self.runs[run]));
        let known = match (sheet.text(row, columns.run), above) {
            (Some(id), Some((above, run))) if run.id.as_deref() == Some(id) => Some(above),
            (Some(id), _) => self.position_of.get(id).copied(),
            // Merged cells leave a run's further rows empty.
            (None, Some((above, run))) if run.id.is_some() => Some(above),
            // Without a `run` column, another trigger or a job that comes again begins the next run.
            (None, Some((above, run))) => Some(above).filter(|_| {
                trigger.is_none_or(|own| run.trigger == Some(own)) && self.jobs_of_current.insert(job.clone())
            }),
            (None, None) => None,
        };
        let position = known.unwrap_or_else(|| {
            let id = sheet.text(row, columns.run).map(str::to_owned);
            self.position_of.extend(id.clone().map(|id| (id, self.runs.len())));
            self.jobs_of_current.clear();
            self.jobs_of_current.insert(job);
            self.runs.last_mut().into_iter().for_each(|run| run.attempts.shrink_to_fit());
            self.runs.push(Run { id, ..Run::default() });
            self.runs.len() - 1
        });
        self.current = Some(position);
        let [workflow, branch] = [columns.workflow, columns.branch].map(|column| self.name(row, column));
        self.runs[position].absorb(Run { workflow, branch, trigger, ..Run::default() });
        &mut self.runs[position]
    }
}

/// The date that was read for a cell. Absent for an empty one.
fn date(dates: &[(usize, Millis)], sheet: &Sheet, row: &Row, column: Option<usize>) -> Option<Millis> {
    sheet.text(row, column).map(|_| dates[dates.partition_point(|date| date.0 <= row.offset) - 1].1)
}
