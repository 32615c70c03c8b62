//! Time, capacities and prices.

mod holding;
pub(crate) mod money;
mod price;
mod size;
mod time;

pub(crate) use holding::Holding;
pub(crate) use price::{DIMENSIONS, INSTANCE, Price, Quantity};
pub(crate) use size::{Bytes, Count, parse_amount, to_natural};
pub use size::{Capacity, Size};
pub use time::Millis;

use serde::de::{self, Deserializer, Visitor};

/// A value that a file may give as a bare number or as text with a unit.
pub(crate) enum Written {
    Number(f64),
    Text(String),
}

impl Written {
    /// Reads the value and converts it while the parser still knows its place, so that an error names the line.
    pub(crate) fn read<'de, D: Deserializer<'de>, T>(
        deserializer: D,
        expecting: &'static str,
        convert: impl FnOnce(Written) -> Result<T, String>,
    ) -> Result<T, D::Error> {
        deserializer.deserialize_any(WrittenVisitor { expecting, convert })
    }
}

struct WrittenVisitor<F> {
    expecting: &'static str,
    convert: F,
}

impl<T, F: FnOnce(Written) -> Result<T, String>> Visitor<'_> for WrittenVisitor<F> {
    type Value = T;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.expecting)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        (self.convert)(Written::Number(number)).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.convert)(Written::Text(text.to_owned())).map_err(E::custom)
    }
}

/// Accepts a finite number from zero up.
pub(crate) fn non_negative(number: f64) -> Result<f64, String> {
    if number.is_finite() && number >= 0.0 {
        Ok(number)
    } else {
        Err(format!("{number} is not allowed here: write a finite number, zero or more"))
    }
}

/// A plain finite number from zero up, such as a price.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Number(pub(crate) f64);

impl<'de> serde::Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const LARGEST: f64 = 1e12;
        Written::read(deserializer, "a number", |written| {
            let number = match written {
                Written::Number(number) => number,
                Written::Text(text) => {
                    text.trim().parse().map_err(|_| format!("`{text}` is not a number: write it like 0.25"))?
                }
            };
            if non_negative(number)? > LARGEST {
                return Err(format!("{number} is past the limit of {LARGEST:e}"));
            }
            Ok(Number(number))
        })
    }
}

/// Prints a number with at most `decimals` decimals and no trailing zeros.
pub(crate) fn trimmed(number: f64, decimals: usize) -> String {
    // Adding zero turns -0, which an empty sum is, into 0.
    let text = format!("{:.decimals$}", number + 0.0);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// A share from 0 up to, but not including, 1. Written as `"12%"` or `0.12`.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Percent(pub(crate) f64);

impl Percent {
    fn checked(share: f64) -> Result<Percent, String> {
        if (0.0..1.0).contains(&share) {
            return Ok(Percent(share));
        }
        Err("write a share from 0 to below 100%, as in \"12%\" or 0.12".to_owned())
    }
}

impl std::str::FromStr for Percent {
    type Err = String;
    fn from_str(text: &str) -> Result<Percent, String> {
        let (digits, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
        Percent::checked(digits.trim().replace(',', ".").parse().unwrap_or(f64::NAN) / whole)
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}%", trimmed(100.0 * self.0, 3))
    }
}

impl<'de> serde::Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Written::read(deserializer, "a share such as \"12%\"", |written| match written {
            Written::Number(share) => Percent::checked(share),
            Written::Text(text) => text.parse(),
        })
    }
}

/// The most that rounding adds to a floating-point result, as a share of it. Far below any real difference in times,
/// sizes or prices.
pub(crate) const NOISE: f64 = 1e-10;
