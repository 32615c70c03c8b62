//! Finds the cheapest way to run an end-to-end test suite in the cloud within a time budget.
//!
//! Read a [`Problem`], then ask [`recommend`] for the best options, [`cost`] for today's bill, or [`frontier`] for
//! cost against deadline. [`breakeven`] finds where reserving pays, and [`share`] staggers the suites of a [`Sharing`]
//! on one VM. Each result serialises to the program's JSON, and has a `render` method for the
//! other formats.
//!
//! Around that, [`import`], [`detect`] and [`Experiment`] measure; [`Space`] and [`fit`] predict; and [`export`], [`study`]
//! and [`Scenario`] put an answer to work.
//!
//! ```
//! use testimate::{Options, Problem, recommend};
//!
//! let problem = Problem::from_toml(
//!     r#"
//!     deadline = "10m"
//!     catalogs = ["retorch-2023"]
//!     demand = { runs = "3/hour" }
//!     jobs = [
//!         { name = "login", execution = "4m", cpu = 2, memory = 4 },
//!         { name = "search", execution = "5m", cpu = 2, memory = 4 },
//!     ]
//!     "#,
//! )?;
//! let result = recommend(&problem, &Options::default())?;
//!
//! // Two containers, each billed for its job and a minute of startup, beat the smallest reserved VM.
//! let best = &result.recommendations[0];
//! assert_eq!(best.instances.len(), 2);
//! assert_eq!(format!("{:.2}", best.cost.overall), "482.19");
//! assert!(result.optimal);
//! # Ok::<(), testimate::InputError>(())
//! ```

// Each module uses only those before it.
mod base;

mod catalog;

mod demand;

mod history;

mod timing;

mod problem;

mod deployment;

mod simulate;

mod cost;

mod solver;

mod analysis;

mod export;
mod import;

mod lab;

mod load;

mod report;
mod schema;

pub use analysis::{
    BestChoice, Breakeven, Breakevens, Check, Context, Drift, Frontier, FrontierPoint, LaterDeadline, NoAnswer, Odds,
    OtherArch, PlannedCommitment, PlannedInstance, PlannedJob, PlannedService, Recommendation, Recommendations, Saved,
    Saving, SharedVm, Shares, StaggeredSuite, Study, breakeven, check, cost, frontier, recommend, share, study,
};
pub use base::control::{Control, Progress};
pub use base::input::InputError;
pub use base::output::{write_whole, write_whole_with};
pub use base::units::{Capacity, Millis, Percent, Size};
pub use catalog::{Arch, Kind, ListedBilling, ListedOffer, Listing, Provider};
pub use cost::{CapacityBill, Charge, Cost, Utilization};
pub use deployment::Plan;
pub use export::{Export, Exported, Target, export};
pub use history::Unit;
pub use import::{
    Billed, BilledWorkflow, CatalogImport, FileSummary, Import, Imported, ImportedCatalog, import, import_catalog,
};
pub use lab::detect::{Detected, DetectedAs, Evidence, Service, detect};
pub use lab::experiment::{Experiment, GeneratedFile, Outcome, ScenarioResult};
pub use lab::model::{
    Condition, Configurations, CostModel, Fitting, Formula, Link, Measured, Measuring, ModelKind, ModelOption, Quality,
    Sample, Sampling, Space, Term, Verified, fit, measure,
};
pub use lab::replay::{
    Counts, Latency, Learned, Pace, Recorded, Recording, Replay, Replayed, RequestFailure, Scenario,
};
pub use problem::{Choice, Matrix, Overrides, Problem, Sharing, Tweak};
pub use report::{Format, Picture};
pub use schema::schema;
pub use solver::{Filter, Objective, Obstacle, Options, ShortestDeadline, Solvers};
