//! What CI systems and test runners record: runs of jobs, times of tests, and bills. One file for each format.

mod document;
mod github;
mod gitlab;
mod jenkins;
mod junit;
mod labels;
mod measured;
mod merge;
mod names;
mod playwright;
mod report;
mod retorch;
mod run;
mod runner;
mod splitters;
mod table;
mod test_history;
mod usage;

pub(crate) use document::{Document, files_in, find_files, read_all};
pub(crate) use measured::{Measured, without_folder};
use measured::{UNKNOWN, ignored, typed};
pub(crate) use merge::{History, has_settled};
pub(crate) use names::{guarded, listed_name};
use report::{TestOutcome, TestReport, TestTime};
pub(crate) use run::{Attempt, CLOCK_SKEW, Name, Outcome, Run};
pub use runner::Unit;
pub(crate) use runner::{Runner, is_class_name};
pub(crate) use table::{HEADER, write as write_runs};
pub(crate) use test_history::TestHistory;
pub(crate) use usage::UsageRow;
