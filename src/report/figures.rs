//! Numbers as people read them.

use itertools::Itertools;

use crate::base::units::{Millis, trimmed};
use crate::cost::Cost;

/// With thousands separated.
pub(super) fn grouped(number: f64, decimals: usize) -> String {
    let text = format!("{:.decimals$}", number.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    let is_negative = number < 0.0 && text.contains(|digit| ('1'..='9').contains(&digit));
    format!("{}{groups}{fraction}", if is_negative { "-" } else { "" })
}

pub(super) fn money(amount: f64) -> String {
    grouped(amount, 2)
}

/// A small sum, to three or more significant digits.
pub(super) fn small_money(amount: f64) -> String {
    grouped(amount, if amount >= 1.0 { 2 } else { 4 })
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", grouped(100.0 * share, 1))
}

/// In full, for a spreadsheet.
pub(super) fn exact(number: f64) -> String {
    trimmed(number, 6)
}

/// Setup, execution, teardown and overprovisioning in cents that add up to overall, as a reader will check.
pub(super) fn cents(cost: Cost) -> [f64; 4] {
    let (exact, mut cents) = (cost.parts().map(|part| part * 100.0), cost.parts().map(|part| (part * 100.0).round()));
    let missing = (cost.overall * 100.0).round() - cents.iter().sum::<f64>();
    // The phases that were rounded furthest the other way take the odd cents.
    let off = |phase: &usize| (exact[*phase] - cents[*phase]) * missing.signum();
    for phase in (0..3).k_largest_by(missing.abs() as usize, |a, b| off(a).total_cmp(&off(b))).collect_vec() {
        cents[phase] += missing.signum();
    }
    cents.map(|cents| cents / 100.0)
}

/// Testing and overprovisioning, likewise.
pub(super) fn two_parts(cost: Cost) -> [f64; 2] {
    let [setup, execution, teardown, unused] = cents(cost);
    [setup + execution + teardown, unused]
}

/// "a year", or "over 6mo".
pub(super) fn per_horizon(horizon: Millis) -> String {
    match horizon {
        Millis::YEAR => "a year".to_owned(),
        Millis::MONTH => "a month".to_owned(),
        other => format!("over {other}"),
    }
}

/// "1 job", "12 jobs".
pub(super) fn counted(count: usize, noun: impl std::fmt::Display) -> String {
    format!("{} {noun}{}", grouped(count as f64, 0), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_thousands() {
        assert_eq!([0.0, 999.995, -1234567.891, -0.001].map(money), ["0.00", "1,000.00", "-1,234,567.89", "0.00"]);
    }
}
