//! What every layer needs, and none of it particular to tests or clouds.

pub(crate) mod control;
pub(crate) mod input;
pub(crate) mod output;
pub(crate) mod process;
pub(crate) mod skyline;
pub(crate) mod toml_text;
pub(crate) mod units;
pub(crate) mod wildcard;
