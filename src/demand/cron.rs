//! Cron lines, expanded over real calendar time.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ZonedDateTime};

use super::MOST_RUNS;
use crate::units::Millis;

pub(super) fn parse(line: &str) -> Result<Cron, String> {
    // As in Vixie cron, a line without wildcards in its time runs once when the clocks change.
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    parser.parse(line.trim()).map_err(|error| {
        format!(
            "`{line}` is not a cron line ({error}): write minute, hour, day, month and weekday, as in \"0 9 * * 1-5\""
        )
    })
}

/// Every start within `horizon` of the midnight that begins `from`.
pub(super) fn expand(cron: &Cron, zone: &TimeZone, from: Date, horizon: Millis) -> Result<Vec<Millis>, String> {
    let pattern = &cron.pattern;
    let matching = |count: u32, matches: &dyn Fn(u32) -> bool| (0..count).filter(|&n| matches(n)).collect::<Vec<_>>();
    let hours = matching(24, &|hour| pattern.hour_match(hour).unwrap_or(false));
    let minutes = matching(60, &|minute| pattern.minute_match(minute).unwrap_or(false));
    let times: Vec<Millis> = itertools::iproduct!(&hours, &minutes)
        .map(|(&hour, &minute)| Millis::HOUR * hour.into() + Millis::MINUTE * minute.into())
        .collect();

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
    Ok(starts)
}
