//! Which combinations an array must hold.

pub(crate) const MOST_STRENGTH: usize = 6;

/// Every combination of `strength` of these options must occur.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) options: Vec<usize>,
    pub(crate) strength: usize,
}

impl Group {
    /// How many combinations of settings it has, valid or not.
    pub(crate) fn combinations(&self, size: impl Fn(usize) -> usize) -> f64 {
        let mut counts = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        for &option in &self.options {
            (1..=self.strength).rev().for_each(|chosen| counts[chosen] += counts[chosen - 1] * size(option) as f64);
        }
        counts[self.strength]
    }
}
