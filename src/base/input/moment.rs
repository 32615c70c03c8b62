//! Dates and times as people and programs write them.

use itertools::iproduct;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;

const DAYS: [&str; 18] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d.%m.%y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%y/%m/%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const CLOCKS: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f %z"];

/// One way to write a moment.
enum Spelling {
    Standard,
    Pattern(String),
}

impl Spelling {
    fn all(format: Option<&str>) -> Vec<Spelling> {
        let common = iproduct!(DAYS, [" ", ", "], CLOCKS)
            .map(|(day, gap, clock)| Spelling::Pattern(format!("{day}{gap}{clock}")));
        format.map_or_else(
            || [Spelling::Standard].into_iter().chain(common).collect(),
            |f| vec![Spelling::Pattern(f.to_owned())],
        )
    }

    /// `zone` serves where the text names none.
    fn read(&self, text: &str, zone: &TimeZone) -> Option<Timestamp> {
        let in_utc = text.strip_suffix(" UTC").or_else(|| text.strip_suffix(" utc"));
        let utc = TimeZone::UTC;
        let local = |time: DateTime| if in_utc.is_some() { &utc } else { zone }.to_timestamp(time).ok();
        let moment = match self {
            Spelling::Pattern(pattern) => {
                let parts = strtime::parse(pattern, in_utc.unwrap_or(text)).ok()?;
                parts.to_timestamp().ok().or_else(|| local(parts.to_datetime().ok()?))
            }
            Spelling::Standard => match text.parse::<f64>() {
                Ok(seconds) if (1e9..1e10).contains(&seconds) => {
                    Timestamp::from_millisecond((seconds * 1e3) as i64).ok()
                }
                Ok(millis) => Timestamp::from_millisecond(millis as i64).ok(),
                // A bare date says nothing of when in the day the run started.
                Err(_) if !text.contains([':', 'T']) => None,
                Err(_) => (text.parse().ok())
                    .or_else(|| local(in_utc.unwrap_or(text).parse().ok()?))
                    .or_else(|| rfc2822::parse(text).ok().map(|moment| moment.timestamp())),
            },
        };
        // 1990 to 2100: this keeps ids and durations from passing as moments, and "27" from passing as a year.
        moment.filter(|moment| (631_152_000..4_102_444_800).contains(&moment.as_second()))
    }
}

pub(crate) fn looks_like_moment(text: &str, format: Option<&str>) -> bool {
    // A bare number could as well be an id.
    (format.is_some() || text.parse::<f64>().is_err())
        && text.contains(|c: char| c.is_ascii_digit())
        && Spelling::all(format).iter().any(|spelling| spelling.read(text, &TimeZone::UTC).is_some())
}

/// Reads a column of moments, which must all be spelled one way. An error gives the index of the cell at fault.
pub(crate) fn parse_moments(
    cells: &[String],
    format: Option<&str>,
    zone: &TimeZone,
) -> Result<Vec<Timestamp>, (usize, String)> {
    let mut readings: Vec<Vec<Timestamp>> = Vec::new();
    let mut furthest = 0;
    for spelling in Spelling::all(format) {
        let moments: Vec<Timestamp> = cells.iter().map_while(|cell| spelling.read(cell, zone)).collect();
        furthest = furthest.max(moments.len());
        if moments.len() == cells.len() {
            if matches!(spelling, Spelling::Standard) {
                return Ok(moments);
            }
            readings.push(moments);
        }
    }
    let Some(first) = readings.first() else {
        let message = format!(
            "`{}` is not a date with a time of day, spelled like the others: write it as in 2027-01-04T09:30:00Z, or give `date_format`",
            cells[furthest]
        );
        return Err((furthest, message));
    };
    match readings.iter().find_map(|other| first.iter().zip(other).position(|(a, b)| a != b)) {
        Some(at) => Err((
            at,
            format!(
                "`{}` could have the day, the month or the year first: say which, as in date_format = \"%d/%m/%Y %H:%M\"",
                cells[at]
            ),
        )),
        None => Ok(readings.swap_remove(0)),
    }
}
