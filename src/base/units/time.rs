use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Written, non_negative, trimmed};

/// A length of time, or a moment counted from the trigger, in milliseconds.
///
/// ```
/// use testimate::Millis;
/// assert_eq!("1m 44.6s".parse(), Ok(Millis(104_600)));
/// assert_eq!(Millis(104_600).to_string(), "1m 44.6s");
/// ```
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Millis(pub i64);

impl Millis {
    pub(crate) const ZERO: Millis = Millis(0);
    pub(crate) const TICK: Millis = Millis(1);
    pub(crate) const SECOND: Millis = Millis(1000);
    pub(crate) const MINUTE: Millis = Millis(60_000);
    pub(crate) const HOUR: Millis = Millis(3_600_000);
    pub(crate) const DAY: Millis = Millis(24 * Self::HOUR.0);
    pub(crate) const WEEK: Millis = Millis(7 * Self::DAY.0);
    pub(crate) const MONTH: Millis = Millis(730 * Self::HOUR.0);
    pub(crate) const YEAR: Millis = Millis(365 * Self::DAY.0);
    /// Later than any real moment, yet safe to add to.
    pub(crate) const NEVER: Millis = Millis(i64::MAX / 8);
    const LONGEST: Millis = Millis(100 * Self::YEAR.0);

    /// The same time in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub(crate) fn hours(self) -> f64 {
        self.over(Self::HOUR)
    }

    pub(crate) fn over(self, other: Millis) -> f64 {
        self.0 as f64 / other.0 as f64
    }

    pub(crate) fn round_up(self, period: Millis) -> Millis {
        Millis(num_integer::Integer::div_ceil(&self.0, &period.0) * period.0)
    }

    pub(crate) fn scaled(self, factor: f64) -> Millis {
        Millis((self.0 as f64 * factor).round() as i64)
    }

    pub(crate) fn gcd(self, other: Millis) -> Millis {
        Millis(num_integer::gcd(self.0, other.0))
    }

    pub(crate) fn from_seconds(seconds: f64) -> Result<Millis, String> {
        if non_negative(seconds)? > Self::LONGEST.seconds() {
            return Err(format!("{seconds:e} seconds is past the limit of 100 years"));
        }
        Ok(Millis((seconds * 1000.0).round() as i64))
    }
}

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        if let Ok(seconds) = lower.parse::<f64>() {
            return Self::from_seconds(seconds);
        }
        let span: jiff::Span = lower
            .parse()
            .map_err(|_| format!("`{text}` is not a duration: write seconds, or units as in \"1m 30s\" or \"1y\""))?;
        let parts = [
            (f64::from(span.get_years()), Self::YEAR.seconds()),
            (f64::from(span.get_months()), Self::MONTH.seconds()),
            (f64::from(span.get_weeks()), Self::WEEK.seconds()),
            (f64::from(span.get_days()), Self::DAY.seconds()),
            (span.get_hours() as f64, 3600.0),
            (span.get_minutes() as f64, 60.0),
            (span.get_seconds() as f64, 1.0),
            (span.get_milliseconds() as f64, 1e-3),
            (span.get_microseconds() as f64, 1e-6),
            (span.get_nanoseconds() as f64, 1e-9),
        ];
        if lower.split(',').skip(1).any(|rest| rest.chars().take_while(char::is_ascii_digit).count() == 3) {
            return Err(format!(
                "the comma in `{text}` could mark thousands or decimals: leave it out, or write a point"
            ));
        }
        if lower.matches(':').count() == 1 {
            return Err(format!("`{text}` could be hours or minutes: write units, as in \"1m 30s\""));
        }
        Self::from_seconds(parts.iter().map(|(count, unit)| count * unit).sum())
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut rest = self.0;
        let mut parts = Vec::new();
        if rest % Self::YEAR.0 != 0 && rest % Self::MONTH.0 == 0 {
            return write!(formatter, "{}mo", rest / Self::MONTH.0);
        }
        for (unit, name) in [(Self::YEAR, "y"), (Self::DAY, "d"), (Self::HOUR, "h"), (Self::MINUTE, "m")] {
            if rest >= unit.0 {
                parts.push(format!("{}{name}", rest / unit.0));
                rest %= unit.0;
            }
        }
        if rest != 0 || parts.is_empty() {
            parts.push(format!("{}s", trimmed(Millis(rest).seconds(), 3)));
        }
        formatter.pad(&parts.join(" "))
    }
}

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Written::read(deserializer, "seconds, or a duration such as \"1m 30s\"", |written| match written {
            Written::Number(seconds) => Self::from_seconds(seconds),
            Written::Text(text) => text.parse(),
        })
    }
}

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.seconds())
    }
}

impl Add for Millis {
    type Output = Millis;
    fn add(self, other: Millis) -> Millis {
        Millis(self.0 + other.0)
    }
}

impl Sub for Millis {
    type Output = Millis;
    fn sub(self, other: Millis) -> Millis {
        Millis(self.0 - other.0)
    }
}

impl Neg for Millis {
    type Output = Millis;
    fn neg(self) -> Millis {
        Millis(-self.0)
    }
}

impl Mul<i64> for Millis {
    type Output = Millis;
    fn mul(self, count: i64) -> Millis {
        Millis(self.0 * count)
    }
}

impl AddAssign for Millis {
    fn add_assign(&mut self, other: Millis) {
        self.0 += other.0;
    }
}

impl SubAssign for Millis {
    fn sub_assign(&mut self, other: Millis) {
        self.0 -= other.0;
    }
}

impl Sum for Millis {
    fn sum<I: Iterator<Item = Millis>>(times: I) -> Millis {
        times.fold(Millis::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, millis) in [
            ("90", 90_000),
            ("1.5m", 90_000),
            ("1M 30S", 90_000),
            ("1 minute 30 seconds", 90_000),
            ("00:01:30", 90_000),
            ("PT1M30S", 90_000),
            ("250ms", 250),
            ("1mo", 730 * 3_600_000),
            ("1y", 365 * 86_400_000),
        ] {
            assert_eq!(text.parse(), Ok(Millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_length_of_time() {
        for text in ["", "-1", "-1m", "1m ago", "nan", "inf", "1e300", "soon", "1:30", "1,500s"] {
            assert!(text.parse::<Millis>().is_err(), "{text}");
        }
    }

    #[test]
    fn prints_what_it_reads() {
        for text in ["0s", "0.001s", "11m", "10m 50.8s", "1h 1s", "1mo", "3y", "2d 3h"] {
            assert_eq!(text.parse::<Millis>().unwrap().to_string(), text);
        }
    }
}
