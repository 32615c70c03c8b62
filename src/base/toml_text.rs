//! How comments, numbers and lists are spelled in the TOML that is written.

use toml_edit::{Array, Table, Value};

use super::units::trimmed;

pub(crate) fn comment(text: &str) -> String {
    let text: String = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let options = textwrap::Options::new(120).initial_indent("# ").subsequent_indent("# ").break_words(false);
    textwrap::fill(&text, options) + "\n"
}

/// A whole number is written without a point.
pub(crate) fn number(number: f64) -> Value {
    let whole = number as i64;
    if whole as f64 == number { whole.into() } else { number.into() }
}

/// A number with at most so many decimals.
pub(crate) fn rounded(exact: f64, decimals: usize) -> Value {
    number(trimmed(exact, decimals).parse().unwrap_or(exact))
}

/// An array with each item on a line of its own.
pub(crate) fn one_per_line(items: impl IntoIterator<Item = impl Into<Value>>) -> Array {
    let mut array = Array::new();
    items.into_iter().for_each(|item| array.push_formatted(item.into().decorated("\n    ", "")));
    array.set_trailing_comma(true);
    array.set_trailing("\n");
    array
}

/// A table that is written only as part of its children's headers.
pub(crate) fn parent_table() -> Table {
    let mut table = Table::new();
    table.set_implicit(true);
    table
}
