//! The systems of the other three papers: cost models of configurations, experiments, and replayed traffic.

pub(crate) mod detect;
pub(crate) mod experiment;
pub(crate) mod model;
pub(crate) mod replay;
