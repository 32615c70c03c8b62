//! Configuration spaces: covering arrays over them, measuring their rows, and models of what a row costs.

mod array;
mod constraints;
mod cover;
mod fit;
mod formula;
mod measure;
mod rules;
mod sample;
mod space;
mod verify;

pub use array::Configurations;
pub use fit::{Fitting, ModelKind, fit};
pub use formula::{Condition, CostModel, Formula, Link, ModelOption, Quality, Term};
pub use measure::{Measured, Measuring, measure};
pub use sample::{Sample, Sampling};
pub use space::Space;
pub use verify::Verified;

/// The members of one word of a set.
fn members(word: usize, bits: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    rest.take_while(|&bits| bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
}

/// Settings with one key are the same, whatever their letter case or their spelling of a number.
fn key(setting: &str) -> String {
    let bare = setting.trim().trim_start_matches('~');
    match number(bare) {
        // 3.10 is a version, and not 3.1.
        Some(number) if number.fract() == 0.0 && number.abs() < 1e15 => number.to_string(),
        Some(_) => bare.replace(',', "."),
        None => bare.to_lowercase(),
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}
