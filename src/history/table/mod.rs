//! Our own timings CSV: one row for each attempt at a job.

mod columns;
mod read;
mod write;

pub(super) use read::read;
pub(crate) use write::{HEADER, write};
