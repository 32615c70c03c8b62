//! Timing a command under each configuration.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use super::array::{Configurations, read_sheet};
use super::spelling::key;
use crate::base::control::Control;
use crate::base::input::{InputError, Source};
use crate::base::output::write_whole;
use crate::base::process::{self, Ending};
use crate::base::units::trimmed;

const RESULTS: [&str; 2] = ["status", "seconds"];
const GRACE: Duration = Duration::from_secs(2);

/// What to run, and where its times go.
#[derive(Debug, Clone)]
pub struct Measuring {
    /// For `sh`. Each option is a variable in its environment.
    pub command: String,
    /// It is brought up to date after each row. Rows that it already has are not run again.
    pub results: PathBuf,
    /// For each run.
    pub timeout: Duration,
    /// How often each row is run.
    pub repetitions: usize,
    /// Runs again what failed or timed out before.
    pub retry: bool,
    /// Stops the work, and keeps what was measured.
    pub control: Control,
}

/// How the rows stand.
#[derive(Debug, Clone, Copy)]
pub struct Measured {
    /// Runs with a time.
    pub passed: usize,
    /// Runs that failed or timed out.
    pub failed: usize,
    /// Runs that an interruption left undone.
    pub left: usize,
}

/// What a shell can call an option.
fn variable_name(option: &str) -> String {
    let name: String = option.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if name.starts_with(|c: char| !c.is_ascii_digit()) { name } else { format!("_{name}") }
}

impl Configurations {
    /// Each option's variable. Two options with one are refused.
    pub(crate) fn variables(&self) -> Result<Vec<String>, InputError> {
        let names = self.header.iter().map(|option| variable_name(option)).collect_vec();
        let taken = names.iter().map(String::as_str).chain(["PATH", "HOME"]).chain(RESULTS).duplicates().next();
        match taken {
            Some(name) => Err(InputError::new(format!("an option would set `{name}`, which is taken: rename it"))),
            None => Ok(names),
        }
    }
}

fn earlier_results(measuring: &Measuring, header: Vec<String>) -> Result<Configurations, InputError> {
    if !measuring.results.exists() {
        return Ok(Configurations { header, rows: Vec::new() });
    }
    let source = Source::read(&measuring.results)?;
    let sheet = read_sheet(&source, &RESULTS).ok().filter(|sheet| sheet.header.cells == header);
    let other = || {
        InputError::new(format!("{} holds something other than times of these options: name another file", source.name))
    };
    let rows = sheet
        .ok_or_else(other)?
        .rows
        .into_iter()
        .map(|row| row.cells.into_iter().pad_using(header.len(), |_| String::new()));
    Ok(Configurations { rows: rows.map(|row| row.take(header.len()).collect()).collect(), header })
}

/// Runs the command for each row, one at a time. `tell` gets a line after each.
pub fn measure(
    array: &Configurations,
    measuring: &Measuring,
    tell: &mut dyn FnMut(String),
) -> Result<Measured, InputError> {
    let (variables, width) = (array.variables()?, array.header.len());
    let mut results =
        earlier_results(measuring, array.header.iter().cloned().chain(RESULTS.map(str::to_owned)).collect())?;
    let keys = |row: &[String]| row[..width].iter().map(|cell| key(cell)).collect_vec();
    let mut done =
        results.rows.iter().filter(|row| !measuring.retry || row[width] == "passed").map(|row| keys(row)).counts();
    let is_due =
        |row: &&Vec<String>| done.get_mut(&keys(row)).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
    let due = (0..measuring.repetitions).flat_map(|_| &array.rows).filter(is_due).collect_vec();
    if !results.rows.is_empty() {
        tell(format!(
            "Going on from the {} runs in {}: {} to do.",
            results.rows.len(),
            measuring.results.display(),
            due.len()
        ));
    }
    write_whole(&measuring.results, results.separated(b','))?;
    let mut left = due.len();
    for row in &due {
        let attempt = || {
            let log = tempfile::NamedTempFile::new()?;
            let mut command = Command::new("sh");
            command
                .args(["-c", &measuring.command])
                .envs(variables.iter().zip(row.iter().map(|cell| cell.trim_start_matches('~'))));
            command.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
            let (ending, took) = process::run(&mut command, measuring.timeout, GRACE, &measuring.control)?;
            Ok::<_, std::io::Error>((
                ending,
                took,
                if ending == Ending::Passed { Vec::new() } else { std::fs::read(log.path())? },
            ))
        };
        let (ending, took, log) =
            attempt().map_err(|error| InputError::new(format!("cannot run the command: {error}")))?;
        let (status, seconds) = match ending {
            Ending::Interrupted => break,
            Ending::Passed => ("passed", trimmed(took.as_secs_f64(), 4)),
            Ending::Failed => ("failed", String::new()),
            Ending::TimedOut => ("timeout", String::new()),
        };
        let replaced =
            results.rows.iter().position(|old| measuring.retry && old[width] != "passed" && keys(old) == keys(row));
        replaced.map(|at| results.rows.remove(at));
        results.rows.push(row.iter().cloned().chain([status.to_owned(), seconds]).collect());
        write_whole(&measuring.results, results.separated(b','))?;
        left -= 1;
        let settings = array.header.iter().zip(*row).map(|(option, setting)| format!("{option}={setting}")).join(" ");
        tell(format!(
            "[{}/{}] {status} after {:.2} s: {settings}{}",
            due.len() - left,
            due.len(),
            took.as_secs_f64(),
            process::tail(&log)
        ));
        if measuring.control.is_interrupted() {
            break;
        }
    }
    let passed = results.rows.iter().filter(|row| row[width] == "passed").count();
    Ok(Measured { passed, failed: results.rows.len() - passed, left })
}
