//! The `[demand]` table.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::rate::{Rate, parse_days, parse_hours};
use super::{Demand, cron, history};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::Millis;

/// Cron lines are expanded from a fixed day, so that the same file always gives the same bill.
const FIRST_DAY: Date = date(2027, 1, 1);
const LONGEST_HORIZON: Millis = Millis(10 * Millis::YEAR.0);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [demand] table")]
pub(crate) struct DemandEntry {
    #[schemars(with = "Option<String>")]
    pub(crate) runs: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    pub(crate) hours: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    pub(crate) days: Option<Spanned<String>>,
    #[schemars(with = "Option<OneOrMany>")]
    pub(crate) cron: Option<Spanned<OneOrMany>>,
    #[schemars(with = "Option<String>")]
    pub(crate) timezone: Option<Spanned<String>>,
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) from: Option<Spanned<toml::Value>>,
    #[schemars(with = "Option<Starts>")]
    pub(crate) starts: Option<Spanned<Starts>>,
    #[schemars(with = "Option<String>")]
    pub(crate) column: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    pub(crate) date_format: Option<Spanned<String>>,
    #[schemars(with = "Option<Millis>")]
    pub(crate) window: Option<Spanned<Millis>>,
    #[schemars(with = "Option<Millis>")]
    pub(crate) horizon: Option<Spanned<Millis>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a file's path, or a list of start times in quotes")]
pub(crate) enum Starts {
    File(String),
    Listed(Vec<String>),
}

impl DemandEntry {
    /// Paths start at `folder`. `triggers` are those of the problem's history, and serve where the table gives no runs.
    pub(crate) fn build(
        &self,
        source: &Source,
        folder: &Path,
        triggers: Option<&[Millis]>,
    ) -> Result<Demand, InputError> {
        self.refuse_stray_keys(source, triggers.is_some())?;
        let horizon = match &self.horizon {
            Some(horizon) if !(Millis::HOUR..=LONGEST_HORIZON).contains(horizon.get_ref()) => {
                return Err(
                    source.error(horizon.span(), "the horizon must be from \"1h\" to \"10y\"; a month is \"1mo\"")
                );
            }
            horizon => horizon.as_ref().map_or(Millis::YEAR, |horizon| *horizon.get_ref()),
        };
        let zone = source.convert_or(&self.timezone, "UTC", |name| {
            TimeZone::get(name.trim())
                .map_err(|_| format!("unknown time zone `{name}`: write an IANA name, such as \"Europe/Madrid\""))
        })?;
        if let Some(lines) = &self.cron {
            return self.cron_demand(lines, &zone, horizon, source);
        }
        if let Some(path) = &self.starts {
            let at_key = |message: String| source.error(path.span(), message);
            let (file, place) = match path.get_ref() {
                Starts::File(path) => (
                    Source::read(&folder.join(path)).map_err(|error| at_key(error.to_string()))?,
                    format!(" in {path}"),
                ),
                Starts::Listed(starts) => {
                    (Source::new(&format!("`starts` in {}", source.name), &starts.join("\n")), String::new())
                }
            };
            let text = |key: &Option<Spanned<String>>| key.as_ref().map(|text| text.get_ref().clone());
            let moments =
                history::read(&file, text(&self.column).as_deref(), text(&self.date_format).as_deref(), &zone)?;
            return self.past_starts(&moments, &format!("starts{place}"), &zone, horizon).map_err(at_key);
        }
        if let Some(triggers) = triggers.filter(|_| self.is_unstated()) {
            let moments = triggers.iter().filter_map(|at| Timestamp::from_millisecond(at.0).ok()).collect::<Vec<_>>();
            let at_key = |message: String| source.error(self.window.as_ref().map_or(0..0, Spanned::span), message);
            let demand = self.past_starts(&moments, "recorded runs", &zone, horizon).map_err(at_key)?;
            return Ok(Demand { is_recorded: true, ..demand });
        }
        self.rate_demand(horizon, source)
    }

    fn is_unstated(&self) -> bool {
        self.runs.is_none()
            && self.hours.is_none()
            && self.days.is_none()
            && self.cron.is_none()
            && self.starts.is_none()
    }

    fn past_starts(
        &self,
        moments: &[Timestamp],
        what: &str,
        zone: &TimeZone,
        horizon: Millis,
    ) -> Result<Demand, String> {
        let window = self.window.as_ref().map(|window| *window.get_ref());
        let (starts, cycle) = history::into_cycle(moments, zone, window)?;
        let [first, last] = [moments.iter().min(), moments.iter().max()]
            .map(|at| at.map(|&at| zone.to_datetime(at).date().to_string()).unwrap_or_default());
        let description = format!("{} {what} from {first} to {last}, repeated every {cycle}", starts.len());
        Demand::new(starts, cycle, horizon, description)
    }

    fn rate_demand(&self, horizon: Millis, source: &Source) -> Result<Demand, InputError> {
        let rate = source.convert_or(&self.runs, "20/day", Rate::parse)?;
        let written = |key: &Option<Spanned<String>>, default: &str| {
            key.as_ref().map_or(default, |t| t.get_ref()).trim().to_owned()
        };
        let at_key = |message: String| source.error(self.runs.as_ref().map_or(0..0, Spanned::span), message);
        let mut description = written(&self.runs, "20/day");
        let (starts, cycle) = if self.runs.is_some() && self.hours.is_none() && self.days.is_none() {
            (rate.starts(), rate.per)
        } else {
            let all_day = self.runs.is_some() && self.hours.is_none();
            let (days, hours) = ("mon-fri", if all_day { "00:00-24:00" } else { "09:00-17:00" });
            description += &format!(", {} {}", written(&self.days, days), written(&self.hours, hours));
            let (days, hours) =
                (source.convert_or(&self.days, days, parse_days)?, source.convert_or(&self.hours, hours, parse_hours)?);
            rate.within(&days, hours).map_err(at_key)?
        };
        let demand = Demand::new(starts, cycle, horizon, description).map_err(at_key)?;
        Ok(Demand { assumed: self.runs.is_none(), ..demand })
    }

    fn cron_demand(
        &self,
        lines: &Spanned<OneOrMany>,
        zone: &TimeZone,
        horizon: Millis,
        source: &Source,
    ) -> Result<Demand, InputError> {
        let at_key = |message: String| source.error(lines.span(), message);
        let from = match &self.from {
            None => FIRST_DAY,
            Some(day) => {
                let text = day.get_ref().as_str().map_or_else(|| day.get_ref().to_string(), str::to_owned);
                text.parse().map_err(|_| source.error(day.span(), "this is not a date: write it as in 2027-01-01"))?
            }
        };
        let mut starts = Vec::new();
        for line in &lines.get_ref().0 {
            starts.extend(cron::parse(line).and_then(|cron| cron::expand(&cron, zone, from, horizon)).map_err(at_key)?);
            if starts.len() > super::MOST_RUNS {
                break;
            }
        }
        if starts.is_empty() {
            return Err(at_key(format!(
                "no run starts in the {horizon} from {from}: check the day and month, or give `from`"
            )));
        }
        let description = format!("cron {} ({})", lines.get_ref().0.join(" and "), zone.iana_name().unwrap_or("UTC"));
        let calendar = Some(cron::Calendar { lines: lines.get_ref().0.clone(), zone: zone.clone() });
        Ok(Demand { calendar, ..Demand::new(starts, horizon, horizon, description).map_err(at_key)? })
    }

    /// A key that the chosen kind of demand would ignore is a mistake.
    fn refuse_stray_keys(&self, source: &Source, has_history: bool) -> Result<(), InputError> {
        fn span<T>(key: &Option<Spanned<T>>) -> Option<std::ops::Range<usize>> {
            key.as_ref().map(Spanned::span)
        }
        if let Some(second) = [span(&self.runs), span(&self.cron), span(&self.starts)].into_iter().flatten().nth(1) {
            return Err(source.error(second, "give only one of `runs`, `cron` and `starts`"));
        }
        let is_rate = self.cron.is_none() && self.starts.is_none();
        let rules = [
            (span(&self.hours).or(span(&self.days)), is_rate, "runs"),
            (span(&self.from), self.cron.is_some(), "cron"),
            (span(&self.column).or(span(&self.date_format)), self.starts.is_some(), "starts"),
            (span(&self.window), self.starts.is_some() || has_history && self.is_unstated(), "starts"),
        ];
        match rules.into_iter().find_map(|(key, allowed, owner)| key.filter(|_| !allowed).zip(Some(owner))) {
            Some((key, owner)) => Err(source.error(key, format!("this key goes with `{owner}`: remove it"))),
            None => Ok(()),
        }
    }
}
