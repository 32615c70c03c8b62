//! Several suites on one VM: its size, and the offset of every stage.

pub(crate) mod left_shift;
pub(crate) mod load;
mod milp;
pub(crate) mod obstacle;
mod precedence_posting;
pub(crate) mod race;
pub(crate) mod shelf;
pub(crate) mod stagger;
