//! Experiments: a short spec becomes scripts that deploy an application, load it and measure it.

mod design;
mod folder;
mod generate;
mod machines;
mod run;
mod spec;
mod templates;

pub use generate::{Experiment, GeneratedFile};
pub use run::{Outcome, ScenarioResult};
pub(crate) use spec::Spec;
