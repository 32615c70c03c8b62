//! A file of past start times.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::{DateTime, Weekday};
use jiff::tz::TimeZone;

use crate::base::input::{InputError, Row, Source, looks_like_moment, parse_moments, suggest};
use crate::base::units::Millis;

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

const MOST_TITLE_ROWS: usize = 20;
/// Where fewer than one run in this many starts at a weekend, the team works from Monday to Friday.
const WORKING_WEEK: usize = 50;

/// Reads the moments in `column`, or in the column that evidently holds the starts.
pub(super) fn read(
    file: &Source,
    column: Option<&str>,
    format: Option<&str>,
    zone: &TimeZone,
) -> Result<Vec<Timestamp>, InputError> {
    let rows = file.rows()?;

    let at_row = |row: &Row, message: String| file.error(row.offset..row.offset, message);
    let moments = |row: &Row| row.cells.iter().positions(|cell| looks_like_moment(cell, format)).collect_vec();
    // A title may hold a word like a header's, but then it has its date beside it.
    let titles = rows.iter().take(MOST_TITLE_ROWS).enumerate();
    let header =
        titles.filter(|(_, row)| moments(row).is_empty()).find_map(|(at, row)| Some((at, find_column(row, column)?)));
    let (first, columns) = match header {
        Some((at, index)) => (at + 1, with_other_half(&rows[at], rows.get(at + 1), index)),
        None => {
            let is_start =
                |row: &Row| !moments(row).is_empty() || matches!(&row.cells[..], [only] if only.parse::<f64>().is_ok());
            let first = rows.iter().take(MOST_TITLE_ROWS).position(is_start).ok_or_else(|| {
                file.error_at_end(
                    "no start times here: write them as in 2027-01-04T09:30:00Z, or give `column` and `date_format`",
                )
            })?;
            if let Some(name) = column {
                let row = &rows[first.saturating_sub(1)];
                return Err(at_row(
                    row,
                    format!("no column `{name}`: {}", suggest(name, row.cells.iter().map(String::as_str))),
                ));
            }
            let index = moments(&rows[first]).into_iter().at_most_one().map_err(|_| {
                at_row(&rows[first], "several columns hold times: name the right one with `column`".to_owned())
            })?;
            // A row above that starts like a date is a mistyped one, not a title.
            let is_data = |row: &&Row| {
                row.cells.get(index.unwrap_or(0)).is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
            };
            (first - rows[..first].iter().rev().take_while(is_data).count(), vec![index.unwrap_or(0)])
        }
    };
    let cell = |row: &Row| columns.iter().filter_map(|&index| row.cells.get(index)).join(" ").trim().to_owned();
    // A run that never started has an empty cell.
    let (started, cells): (Vec<&Row>, Vec<String>) =
        rows[first..].iter().map(|row| (row, cell(row))).filter(|row| !row.1.is_empty()).unzip();
    parse_moments(&cells, format, zone).map_err(|(at, message)| at_row(started[at], message))
}

/// The columns that make up a start: a spreadsheet often keeps the day and the time of day apart.
fn with_other_half(header: &Row, example: Option<&Row>, index: usize) -> Vec<usize> {
    let text = example.and_then(|row| row.cells.get(index)).map_or("", String::as_str);
    let other =
        |names: &[&str]| names.iter().filter_map(|name| find_column(header, Some(name))).find(|&other| other != index);
    match (
        text.contains(['-', '/', '.']) && text.parse::<f64>().is_err() && text.find(':').is_none_or(|colon| colon > 2),
        text.contains(':'),
    ) {
        (true, false) => [index].into_iter().chain(other(&["starttime", "start", "time"])).collect(),
        (false, true) => other(&["startdate", "date", "day"]).into_iter().chain([index]).collect(),
        _ => vec![index],
    }
}

fn find_column(row: &Row, wanted: Option<&str>) -> Option<usize> {
    let plain = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let position = |name: &str| row.cells.iter().position(|cell| plain(cell) == plain(name));
    wanted.map_or_else(|| HEADERS.into_iter().find_map(position), position)
}

/// The moments as offsets into the stretch that they were taken from, and that stretch's length.
///
/// The stretch is the whole days from the first start to the last. Where hardly anything starts at a weekend, and only
/// a weekend or its Sunday is missing to make whole weeks, that counts too.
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
    let rests_at_weekends = moments.iter().filter(|moment| is_weekend(moment)).count() * WORKING_WEEK < moments.len();
    if days % 7 >= 5 && midnight.weekday() == Weekday::Monday && rests_at_weekends {
        days += 7 - days % 7;
    }
    let cycle = window.unwrap_or(Millis::DAY * days);
    let spanned = since(last) - since(first);
    if window.is_some() && cycle <= spanned {
        return Err(format!("these starts span {spanned}, so `window` must be longer than that"));
    }
    Ok((moments.iter().map(|moment| Millis(since(moment).0 % cycle.0)).collect(), cycle))
}
