//! The search where shards are to be chosen, or durations vary.

pub(crate) mod search;
pub(crate) mod shortest;
pub(crate) mod splits;
