//! The one simulator: it plays runs against a deployment, with queues, and says what they took and what they held.
//!
//! A [`blueprint`] is what every run has in common, and a [`script`] what differs from run to run. The [`engine`] plays
//! them, a [`tally`] adds the runs up, and [`forecast`] chooses which runs to play.

mod blueprint;
mod crowd;
mod engine;
mod forecast;
mod gate;
mod recorded;
mod run;
mod script;
mod single;
mod tally;
mod turn;

pub(crate) use forecast::{Forecast, forecast};
pub(crate) use single::{replayed, replayed_record, retimed};
pub(crate) use turn::Times;

use crate::base::units::Millis;

/// The simulator counts in fractions of milliseconds.
fn rounded(millis: f64) -> Millis {
    Millis(millis.round() as i64)
}
