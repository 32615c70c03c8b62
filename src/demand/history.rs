//! A file of past start times.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::{DateTime, Weekday};
use jiff::tz::TimeZone;

use crate::input::{InputError, Row, Source, looks_like_moment, parse_moments, suggest};
use crate::units::Millis;

/// Headers that name the start of a run, best first, without case or punctuation.
const HEADERS: [&str; 14] = [
    "start",
    "starts",
    "starttime",
    "startdate",
    "runstartedat",
    "startedat",
    "started",
    "createdat",
    "created",
    "triggeredat",
    "timestamp",
    "datetime",
    "date",
    "time",
];

/// Reads the moments in `column`, or in the column that evidently holds the starts.
pub(super) fn read(
    file: &Source,
    column: Option<&str>,
    format: Option<&str>,
    zone: &TimeZone,
) -> Result<Vec<Timestamp>, InputError> {
    let rows = file.rows()?;
    
    let at_row = |row: &Row, message: String| file.error(row.offset..row.offset, message);
    // A header may stand below a title that holds a date of its own.
    let header = rows.iter().take(20).enumerate().find_map(|(at, row)| Some((at, find_column(row, column)?)));
    let (first, index) = match header {
        Some((at, index)) => (at + 1, index),
        None => {
            let moments = |row: &Row| row.cells.iter().positions(|cell| looks_like_moment(cell, format)).collect_vec();
            let first = rows.iter().take(20).position(|row| !moments(row).is_empty()).ok_or_else(|| {
                file.error_at_end("no start times here: write them as in 2027-01-04T09:30:00Z, or give `date_format`")
            })?;
            match (column, &moments(&rows[first])[..]) {
                (None, &[index]) => (first, index),
                (None, _) => return Err(at_row(&rows[first], "several columns hold times: name the right one with `column`".to_owned())),
                (Some(name), _) => {
                    let row = &rows[first.saturating_sub(1)];
                    return Err(at_row(row, format!("no column `{name}`: {}", suggest(name, row.cells.iter().map(String::as_str)))));
                }
            }
        }
    };
    // A spreadsheet often keeps the time of day in a column of its own.
    let clock = header.and_then(|(at, _)| find_column(&rows[at], Some("time"))).filter(|&clock| clock != index);
    let cell = |row: &Row| {
        let text = row.cells.get(index).map_or("", String::as_str);
        match clock.and_then(|clock| row.cells.get(clock)) {
            Some(time) if !text.contains(':') && time.contains(':') => format!("{text} {time}"),
            _ => text.to_owned(),
        }
    };
    let cells: Vec<String> = rows[first..].iter().map(cell).collect();
    let moments = parse_moments(&cells, format, zone).map_err(|(at, message)| at_row(&rows[first + at], message))?;
    if moments.is_empty() {
        return Err(at_row(&rows[first - 1], "no start times follow this header".to_owned()));
    }
    Ok(moments)
}

fn find_column(row: &Row, wanted: Option<&str>) -> Option<usize> {
    let plain = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let position = |name: &str| row.cells.iter().position(|cell| plain(cell) == plain(name));
    wanted.map_or_else(|| HEADERS.into_iter().find_map(position), position)
}

/// The moments as offsets into the stretch that they were taken from, and that stretch's length.
///
/// The stretch is the whole days from the first start to the last. Where nothing starts at a weekend, and only a
/// weekend is missing to make whole weeks, it counts too.
pub(super) fn into_cycle(
    moments: &[Timestamp],
    zone: &TimeZone,
    window: Option<Millis>,
) -> Result<(Vec<Millis>, Millis), String> {
    let local = |moment: &Timestamp| zone.to_datetime(*moment);
    let (Some(first), Some(last)) = (moments.iter().min(), moments.iter().max()) else {
        return Err("the file holds no start times".to_owned());
    };
    let midnight: DateTime = local(first).date().at(0, 0, 0, 0);
    let origin = zone.to_timestamp(midnight).map_err(|error| error.to_string())?;
    let since = |moment: &Timestamp| Millis(moment.as_millisecond() - origin.as_millisecond());
    let mut days = local(last).duration_since(midnight).as_secs() / 86_400 + 1;
    let is_weekend = |moment: &Timestamp| matches!(local(moment).weekday(), Weekday::Saturday | Weekday::Sunday);
    if days % 7 == 5 && midnight.weekday() == Weekday::Monday && !moments.iter().any(is_weekend) {
        days += 2;
    }
    let cycle = window.unwrap_or(Millis::DAY * days);
    let spanned = since(last) - since(first);
    if window.is_some() && cycle <= spanned {
        return Err(format!("these starts span {spanned}, so `window` must be longer than that"));
    }
    Ok((moments.iter().map(|moment| Millis(since(moment).0 % cycle.0)).collect(), cycle))
}
