//! Writes runs as the timings table.

use std::borrow::Cow;

use itertools::Itertools;
use rayon::prelude::*;

use super::columns::STATUSES;
use crate::base::units::{Millis, trimmed};
use crate::history::merge::History;
use crate::history::names::guarded;
use crate::history::run::{Attempt, Name, Run};

/// The columns that every recorder writes.
pub(crate) const HEADER: &str = "run,job,instance,cpu,start,setup,execution,teardown,status";
/// With those for triggers, runners and reruns.
const WHOLE_HEADER: &str =
    "run,trigger,branch,attempt,job,runner,wait,instance,cpu,start,setup,execution,teardown,status";
/// So many runs are written by one thread at a time.
const RUNS_AT_ONCE: usize = 4096;

fn seconds(time: Millis) -> Cow<'static, str> {
    match time.0 {
        0 => "0".into(),
        millis if millis % 1000 == 0 => (millis / 1000).to_string().into(),
        _ => trimmed(time.seconds(), 3).into(),
    }
}

fn name(name: &Option<Name>) -> Option<Cow<'_, str>> {
    name.as_deref().map(guarded)
}

pub(crate) fn write(history: &History) -> String {
    let is_whole = history.has_ci_runs() || history.triggers().is_some() || history.attempts().any(Attempt::is_rerun);
    // A CI system's ids lead back to its pages. Those of several tables may clash.
    let keeps_ids = history.runs.iter().all(|run| run.is_from_ci() && run.id.is_some())
        && history.runs.iter().map(|run| &run.id).all_unique();
    let header = if is_whole { WHOLE_HEADER } else { HEADER };
    let titles = header.split(',').collect_vec();
    let part = |(part, runs): (usize, &[Run])| {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (run, number) in runs.iter().zip(part * RUNS_AT_ONCE + 1..) {
            let id = run.id.clone().filter(|_| keeps_ids).unwrap_or_else(|| number.to_string());
            write_run(&mut writer, &titles, run, &id).expect("memory takes every write");
        }
        String::from_utf8(writer.into_inner().expect("memory takes every write")).expect("every cell is text")
    };
    let parts: Vec<String> = history.runs.par_chunks(RUNS_AT_ONCE).enumerate().map(part).collect();
    parts.into_iter().fold(format!("{header}\n"), |table, part| table + &part)
}

/// Times count from its trigger or its first start. What holds for the whole run stands in its first row.
fn write_run(writer: &mut csv::Writer<Vec<u8>>, titles: &[&str], run: &Run, id: &str) -> csv::Result<()> {
    let dated = run.every_attempt().filter(|attempt| attempt.start.is_some());
    let origin = dated.map(Attempt::release).chain(run.trigger).min().unwrap_or_default();
    let trigger = run.trigger.and_then(|_| jiff::Timestamp::from_millisecond(origin.0).ok());
    for (position, attempt) in run.every_attempt().enumerate() {
        let time = |phase: usize| (position < run.attempts.len()).then(|| seconds(attempt.held()[phase]));
        let cell = |title: &&str| match *title {
            "run" => Some(guarded(id)),
            "trigger" => trigger.filter(|_| position == 0).map(|trigger| trigger.to_string().into()),
            "branch" => name(&run.branch).filter(|_| position == 0),
            "attempt" => Some(attempt.number.to_string().into()),
            "job" => Some(guarded(&attempt.job)),
            "runner" => name(&attempt.runner),
            "wait" => attempt.wait.map(seconds),
            "instance" => name(&attempt.instance),
            "cpu" => attempt.cpu.map(|cpu| trimmed(cpu, 3).into()),
            "start" => attempt.start.map(|start| seconds(start - origin)),
            "setup" => time(0),
            "execution" => time(1),
            "teardown" => time(2),
            _ => STATUSES.iter().find(|status| status.0 == attempt.outcome).map(|status| status.1[0].into()),
        };
        titles.iter().map(cell).try_for_each(|cell| writer.write_field(cell.unwrap_or_default().as_bytes()))?;
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(())
}
