//! Configuration spaces: covering arrays over them, measuring their rows, and models of what a row costs.

mod array;
mod constraints;
mod cover;
mod fit;
mod formula;
mod kind;
mod measure;
mod parameter;
mod rules;
mod sample;
mod space;
mod spelling;
mod verify;

pub use array::Configurations;
pub use fit::{Fitting, fit};
pub use formula::{Condition, CostModel, Formula, Link, ModelOption, Quality, Term};
pub use kind::ModelKind;
pub use measure::{Measured, Measuring, measure};
pub use sample::{Sample, Sampling};
pub use space::Space;
pub use verify::Verified;
