//! The search where shards are to be chosen, or durations vary.

mod relaxation;
pub(crate) mod search;
pub(crate) mod shortest;
mod split_bound;
mod splits;
#[cfg(test)]
mod tests;
mod trial;
