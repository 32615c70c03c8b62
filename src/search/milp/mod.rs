//! Mixed-integer linear programs, written with good_lp and solved by HiGHS.

mod cumulative;
mod mix;
mod model;
mod whole;

pub(super) use mix::mix_bound;
pub(super) use model::{Answer, Model, Values};
pub(super) use whole::{is_small, solve_whole};
