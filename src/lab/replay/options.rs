//! Where and how to send a scenario.

use crate::base::control::Control;
use crate::base::units::Millis;

/// When requests are sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pace {
    /// So many times as fast as they were captured.
    Speed(f64),
    /// Each as soon as the one before it is answered.
    FlatOut,
}

/// Where and how to send a scenario.
#[derive(Debug, Clone)]
pub struct Replay {
    /// Such as `http://localhost:8080`. Nothing is sent anywhere else.
    pub target: String,
    /// When requests are sent.
    pub pace: Pace,
    /// How many times over each session runs at once.
    pub copies: usize,
    /// How often each copy runs, one time after another.
    pub repetitions: usize,
    /// The most sessions that run at once.
    pub connections: usize,
    /// For a response. By default 10 s, or five times what it took in the capture.
    pub timeout: Option<Millis>,
    /// Replaces the scenario's limits on each response's time.
    pub within: Option<Millis>,
    /// Further limits, such as `95` and 200 ms.
    pub percentiles: Vec<(String, Millis)>,
    /// Stops the run early.
    pub control: Control,
}

impl Replay {
    /// Once, at the pace of the capture.
    pub fn to(target: &str) -> Replay {
        let (pace, control) = (Pace::Speed(1.0), Control::default());
        Replay {
            target: target.to_owned(),
            pace,
            copies: 1,
            repetitions: 1,
            connections: 500,
            timeout: None,
            within: None,
            percentiles: Vec::new(),
            control,
        }
    }
}
