//! Plays a deployment's order of jobs at other times than it was planned for.

mod forecast;
mod replay;

pub(crate) use forecast::forecast;
pub(crate) use replay::{replayed, retimed};
