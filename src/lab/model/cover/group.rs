//! Which combinations an array must hold.

pub(crate) const MOST_STRENGTH: usize = 6;

/// Every combination of `strength` of these options must occur.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) options: Vec<usize>,
    pub(crate) strength: usize,
}

impl Group {
    /// In how many ways `strength` of its options can be chosen.
    pub(crate) fn option_sets(&self) -> f64 {
        num_integer::binomial(self.options.len() as u128, self.strength as u128) as f64
    }

    /// How many combinations of settings it has, valid or not.
    /// That is the sum, over its sets of options, of the product of their sizes.
    pub(crate) fn combinations(&self, size: impl Fn(usize) -> usize) -> f64 {
        let mut counts = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        for &option in &self.options {
            (1..=self.strength).rev().for_each(|chosen| counts[chosen] += counts[chosen - 1] * size(option) as f64);
        }
        counts[self.strength]
    }
}
