//! Cron lines, expanded over real calendar time.

use std::collections::{BTreeMap, BTreeSet};

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ZonedDateTime};

use super::MOST_RUNS;
use crate::base::units::Millis;

pub(super) fn parse(line: &str) -> Result<Cron, String> {
    // As in Vixie cron, a line without wildcards in its time runs once when the clocks change, and a day must match both
    // day fields where one of them starts with a star.
    let has_starred_day = line.split_whitespace().skip(2).step_by(2).any(|field| field.starts_with('*'));
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .dom_and_dow(has_starred_day)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    parser.parse(line.trim()).map_err(|error| {
        format!(
            "`{line}` is not a cron line ({error}): write minute, hour, day, month and weekday, as in \"0 9 * * 1-5\""
        )
    })
}

/// Suites are compared over these whole weeks, which hold a year and some to spare.
pub(crate) const CALENDAR: Millis = Millis(55 * Millis::WEEK.0);
const FIRST_MONDAY: Date = jiff::civil::date(2026, 12, 14);

/// Cron lines, and where they apply.
#[derive(Debug, Clone)]
pub(super) struct Calendar {
    pub(super) lines: Vec<String>,
    pub(super) zone: TimeZone,
}

impl Calendar {
    fn starts_of(&self, line: &str) -> Option<Vec<Millis>> {
        expand(&parse(line).ok()?, &self.zone, FIRST_MONDAY, CALENDAR).ok()
    }

    /// Ascending, over the [`CALENDAR`].
    pub(super) fn starts(&self) -> Vec<Millis> {
        self.lines.iter().filter_map(|line| self.starts_of(line)).flatten().sorted().collect()
    }

    /// Lines that start every run `delay` later, on the days when the clocks change too. Absent where there are none.
    pub(super) fn delayed(&self, delay: Millis) -> Option<Vec<String>> {
        let starts = |line: &str| self.starts_of(line);
        let inner = |starts: Vec<Millis>| {
            starts
                .into_iter()
                .filter(|&start| Millis::DAY * 2 + delay <= start && start < CALENDAR - Millis::DAY * 2)
                .sorted()
                .collect_vec()
        };
        let delayed = |line: &String| {
            let days = line.split_whitespace().skip(2).join(" ");
            let later = lines(
                times_of_day(&parse(line).ok()?).into_iter().map(|time| time + delay),
                if days.is_empty() { "* * *" } else { &days },
            )?;
            let (wanted, got) = (
                starts(line)?.into_iter().map(|start| start + delay).collect(),
                later.iter().map(|line| starts(line)).collect::<Option<Vec<_>>>()?,
            );
            (inner(wanted) == inner(got.concat())).then_some(later)
        };
        if delay == Millis::ZERO {
            Some(self.lines.clone())
        } else {
            Some(self.lines.iter().map(delayed).collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

/// A few lines that start a run at each of those times of day, on `days`. Absent unless all are whole minutes.
pub(super) fn lines(times: impl Iterator<Item = Millis>, days: &str) -> Option<Vec<String>> {
    const MOST_LINES: usize = 6;
    let mut hours_of: BTreeMap<i64, BTreeSet<i64>> = BTreeMap::new();
    for time in times {
        (time.0 % Millis::MINUTE.0 == 0).then_some(())?;
        hours_of.entry(time.0 / Millis::MINUTE.0 % 60).or_default().insert(time.0 / Millis::HOUR.0 % 24);
    }
    let mut minutes_of: BTreeMap<BTreeSet<i64>, Vec<i64>> = BTreeMap::new();
    hours_of.into_iter().for_each(|(minute, hours)| minutes_of.entry(hours).or_default().push(minute));
    let line = |(hours, minutes): (&BTreeSet<i64>, &Vec<i64>)| {
        format!(
            "{} {} {days}",
            minutes.iter().join(","),
            if hours.len() == 24 { "*".to_owned() } else { hours.iter().join(",") }
        )
    };
    (minutes_of.len() <= MOST_LINES).then(|| minutes_of.iter().map(line).collect())
}

fn times_of_day(cron: &Cron) -> Vec<Millis> {
    let hours = (0..24).filter(|&hour| cron.pattern.hour_match(hour).unwrap_or(false));
    let minutes = (0..60).filter(|&minute| cron.pattern.minute_match(minute).unwrap_or(false));
    hours
        .cartesian_product(minutes)
        .map(|(hour, minute)| Millis::HOUR * hour.into() + Millis::MINUTE * minute.into())
        .collect()
}

/// Every start within `horizon` of the midnight that begins `from`, counted from that day's midnight in UTC. Those
/// that then fall outside the horizon wrap round. So lines in different zones meet as they really do.
pub(super) fn expand(cron: &Cron, zone: &TimeZone, from: Date, horizon: Millis) -> Result<Vec<Millis>, String> {
    let times = times_of_day(cron);
    let midnight = |date: Date| zone.to_zoned_datetime(date.at(0, 0, 0, 0)).map_err(|error| error.to_string());
    let origin = midnight(from)?;
    let since =
        |moment: &ZonedDateTime| Millis(moment.timestamp().as_millisecond() - origin.timestamp().as_millisecond());
    let mut starts = Vec::new();
    let mut today = origin.clone();
    while since(&today) < horizon {
        let tomorrow = midnight(today.date().tomorrow().map_err(|error| error.to_string())?)?;
        let first = today.date().at(0, 0, 0, 0);
        if since(&tomorrow) - since(&today) == Millis::DAY && today.datetime() == first {
            // On an ordinary day one test stands for all of its starts, which is far quicker than searching for each.
            let probe = first + SignedDuration::from_millis(times.first().map_or(0, |time| time.0));
            if cron.is_time_matching(&probe).unwrap_or(false) {
                starts.extend(times.iter().map(|&time| since(&today) + time));
            }
        } else {
            let before = today.checked_sub(SignedDuration::from_secs(1)).map_err(|error| error.to_string())?;
            starts.extend(cron.iter_after(before).map(|moment| since(&moment)).take_while(|&at| at < since(&tomorrow)));
        }
        if starts.len() > MOST_RUNS {
            return Err(format!("that makes more than the limit of {MOST_RUNS} runs in {horizon}"));
        }
        today = tomorrow;
    }
    starts.retain(|&start| start < horizon);
    let ahead = Millis::SECOND * origin.offset().seconds().into();
    Ok(starts.into_iter().map(|start| Millis((start - ahead).0.rem_euclid(horizon.0))).collect())
}
