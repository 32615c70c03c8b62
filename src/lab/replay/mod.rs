//! Captured traffic as a test: importing it, sending it again, and comparing the answers.

mod capture;
mod client;
mod compare;
mod encoding;
mod escapes;
mod fields;
mod learn;
mod link;
mod message;
mod names;
mod options;
mod record;
mod redact;
mod results;
mod run;
mod scenario;
mod sessions;
mod template;
mod wanted;
mod write;

pub use capture::Counts;
pub use learn::Learned;
pub use options::{Pace, Replay};
pub use record::{Recorded, Recording};
pub use results::{Latency, Replayed, RequestFailure};
pub use scenario::Scenario;
pub(crate) use scenario::ScenarioFile;
