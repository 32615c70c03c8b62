//! Even rates, around the clock or within working hours.

use super::MOST_RUNS;
use crate::base::input::keyword;
use crate::base::units::Millis;

/// So many runs in so much time, in lowest terms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rate {
    pub(crate) count: i64,
    pub(crate) per: Millis,
    /// The unit as it was written.
    unit: Millis,
}

impl Rate {
    pub(crate) fn parse(text: &str) -> Result<Rate, String> {
        const THOUSANDTHS: i64 = 1000;
        let example = || format!("`{text}` is not a rate: write a count and a unit, as in \"3/hour\" or \"20/day\"");
        let lower = text.to_lowercase();
        let (count, unit) = lower.split_once('/').or_else(|| lower.split_once(" per ")).ok_or_else(example)?;
        let count = (count.trim().parse::<f64>().map_err(|_| example())? * THOUSANDTHS as f64).round();
        if !(1.0..=(MOST_RUNS as i64 * THOUSANDTHS) as f64).contains(&count) {
            return Err(format!("`{text}` is out of range: the count must be above 0 and at most {MOST_RUNS}"));
        }
        let units = [
            ("minute", Millis::MINUTE),
            ("hour", Millis::HOUR),
            ("day", Millis::DAY),
            ("week", Millis::WEEK),
            ("month", Millis::MONTH),
            ("year", Millis::YEAR),
        ];
        let unit = keyword(unit.trim().trim_end_matches('s'), "unit", &units).or_else(|error| {
            keyword(
                unit,
                "unit",
                &[("h", Millis::HOUR), ("d", Millis::DAY), ("w", Millis::WEEK), ("mo", Millis::MONTH)],
            )
            .map_err(|_| error)
        })?;
        let (count, per) = (count as i64, unit * THOUSANDTHS);
        let common = num_integer::gcd(count, per.0);
        if count / common > MOST_RUNS as i64 {
            return Err(format!("`{text}` takes too long to repeat: use a whole count"));
        }
        Ok(Rate { count: count / common, per: Millis(per.0 / common), unit })
    }

    /// The starts of one cycle of length `per`.
    pub(crate) fn starts(self) -> Vec<Millis> {
        spread(self.count, self.per).collect()
    }

    /// The starts of a cycle of whole weeks from Monday, and its length, with every run inside `hours` on `days`.
    /// A rate by the minute or hour counts working time, and one by the day counts working days.
    pub(crate) fn within(self, days: &[i64], hours: (Millis, Millis)) -> Result<(Vec<Millis>, Millis), String> {
        let shift = hours.1 - hours.0;
        let working_week = shift * days.len() as i64;
        let per_week = self.count as f64 / self.per.0 as f64
            * match self.unit {
                unit if unit < Millis::DAY => working_week.0,
                Millis::DAY => Millis::DAY.0 * days.len() as i64,
                _ => Millis::WEEK.0,
            } as f64;
        let is_whole = |count: f64| (count - count.round()).abs() < 1e-9;
        // Months and years hold no whole number of weeks; their rates come out within a run in ten years.
        let weeks = (1..520).find(|&weeks| is_whole(per_week * weeks as f64)).unwrap_or(520);
        let count = (per_week * weeks as f64).round() as i64;
        if !(1..=MOST_RUNS as i64).contains(&count) {
            return Err(format!(
                "that makes {per_week:.3} runs a week: give between one a year and {MOST_RUNS} a year"
            ));
        }
        let starts = spread(count, working_week * weeks).map(|worked| {
            let shifts = worked.0 / shift.0;
            let (week, day) = (shifts / days.len() as i64, days[shifts as usize % days.len()]);
            Millis(
                (Millis::WEEK * week + Millis::DAY * day + hours.0 + worked - shift * shifts).0
                    % (Millis::WEEK * weeks).0,
            )
        });
        Ok((starts.collect(), Millis::WEEK * weeks))
    }
}

pub(super) fn spread(count: i64, length: Millis) -> impl Iterator<Item = Millis> {
    (0..count).map(move |index| Millis((i128::from(length.0) * i128::from(index) / i128::from(count)) as i64))
}

/// Reads `"09:00-17:00"` or `"9-17"`. A shift that ends at or before its start runs through midnight.
pub(super) fn parse_hours(text: &str) -> Result<(Millis, Millis), String> {
    let clock = |part: &str| {
        let (hour, minute) = part.trim().split_once(':').unwrap_or((part.trim(), "0"));
        let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok()?);
        let time = Millis::HOUR * hour.into() + Millis::MINUTE * minute.into();
        (minute < 60 && time <= Millis::DAY).then_some(time)
    };
    let times = text.split_once(['-', '–']).and_then(|(from, to)| Some((clock(from)?, clock(to)?)));
    match times {
        Some((from, to)) if from < Millis::DAY => Ok((from, if to <= from { to + Millis::DAY } else { to })),
        _ => Err(format!("`{text}` is not a span of hours: write it on the 24-hour clock, as in \"09:00-17:00\"")),
    }
}

/// Reads `"mon-fri"` or `"mon, wed, fri"` into days counted from Monday.
pub(super) fn parse_days(text: &str) -> Result<Vec<i64>, String> {
    const NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let day = |name: &str| {
        let name = name.trim().to_lowercase();
        NAMES.iter().position(|full| name.len() >= 3 && full.starts_with(&name)).ok_or_else(|| {
            format!("`{name}` is not a day of the week: write days as in \"mon-fri\" or \"mon, wed, fri\"")
        })
    };
    let mut chosen = [false; 7];
    for part in text.split(',') {
        let (from, to) = part.split_once(['-', '–']).unwrap_or((part, part));
        let (from, to) = (day(from)?, day(to)?);
        (from..=from + (to + 7 - from) % 7).for_each(|index| chosen[index % 7] = true);
    }
    Ok((0..7).filter(|&index| chosen[index as usize]).collect())
}
