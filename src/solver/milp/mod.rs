//! Mixed-integer linear programs, written with good_lp and solved by HiGHS.

pub(super) mod cumulative;
pub(super) mod mix;
pub(super) mod program;
pub(super) mod whole;
