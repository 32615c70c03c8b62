//! The ways in which one setting may be written.

/// Settings with one key are the same, whatever their letter case or their spelling of a number.
pub(super) fn key(setting: &str) -> String {
    let bare = setting.trim().trim_start_matches('~');
    match number(bare) {
        // 3.10 is a version, and not 3.1.
        Some(number) if number.fract() == 0.0 && number.abs() < 1e15 => number.to_string(),
        Some(_) => bare.replace(',', "."),
        None => bare.to_lowercase(),
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}
