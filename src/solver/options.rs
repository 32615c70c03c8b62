//! The question that is put to the search.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::budget::Clock;
use super::filter::Filter;
use crate::base::control::Control;
use crate::base::input::{InputError, keyword};
use crate::base::units::Millis;
use crate::cost::Cost;
use crate::deployment::Plan;
use crate::problem::Workload;

/// What the search makes as small as it can.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// What the provider invoices.
    #[default]
    Overall,
    /// What is paid for and not used. Ties go to the lower overall cost.
    Overprovisioning,
}

/// Which solvers take part.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Solvers {
    /// Heuristics, exact search and the MILP together.
    #[default]
    All,
    /// Only the MILP of the whole problem, without a cap on its size. For a handful of jobs.
    MilpOnly,
    /// Everything but the MILPs, to measure what they add.
    WithoutMilp,
}

/// Limits and settings of a search. The default asks for the five best options within the problem's own deadline.
#[derive(Debug, Clone)]
pub struct Options {
    /// Replaces the problem's deadline.
    pub deadline: Option<Millis>,
    /// What to minimise.
    pub objective: Objective,
    /// How many options to rank.
    pub top: usize,
    /// Searches only this kind of plan.
    pub plan: Option<Plan>,
    /// The most jobs that one run has going at once.
    pub max_parallel: Option<usize>,
    /// Which offers may run the jobs.
    pub filter: Filter,
    /// Searches for this long. Without it, effort is counted in steps, and the same input gives the same answer.
    pub time_limit: Option<Duration>,
    /// Seeds the random choices.
    pub seed: u64,
    /// Which solvers take part.
    pub solvers: Solvers,
    /// Stops the search early, and tells how far it is.
    pub control: Control,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            deadline: None,
            objective: Objective::default(),
            top: 5,
            plan: None,
            max_parallel: None,
            filter: Filter::default(),
            time_limit: None,
            seed: 0,
            solvers: Solvers::default(),
            control: Control::default(),
        }
    }
}

impl Objective {
    pub(crate) fn of(self, cost: Cost) -> f64 {
        match self {
            Objective::Overall => cost.overall,
            Objective::Overprovisioning => cost.overprovisioning,
        }
    }
}

impl FromStr for Objective {
    type Err = String;
    fn from_str(text: &str) -> Result<Objective, String> {
        keyword(
            text,
            "objective",
            &[("overall", Objective::Overall), ("overprovisioning", Objective::Overprovisioning)],
        )
    }
}

impl std::fmt::Display for Objective {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(if *self == Objective::Overall { "overall" } else { "overprovisioning" })
    }
}

const MOST_ROWS: usize = 100;

impl Options {
    pub(crate) fn validate(&self) -> Result<(), InputError> {
        if !(1..=MOST_ROWS).contains(&self.top) {
            return Err(InputError::new(format!("the number of options to rank must be from 1 to {MOST_ROWS}")));
        }
        if self.max_parallel == Some(0) {
            return Err(InputError::new("the most jobs at once must be at least 1"));
        }
        Ok(())
    }

    /// The random choices of the task with that number.
    pub(crate) fn rng(&self, task: u64) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ task)
    }

    /// Ends early enough to price and print the answer within the time limit.
    pub(crate) fn clock(&self, workload: &Workload) -> Clock {
        let rows = self.top.min(3) + usize::from(self.plan != Some(Plan::Free));
        self.clock_leaving(Duration::from_micros((3 * rows * workload.jobs.len()) as u64 + 5000))
    }

    /// Ends `closing` before the time limit, or a quarter of the limit if that is less.
    pub(crate) fn clock_leaving(&self, closing: Duration) -> Clock {
        Clock::new(&self.control, self.time_limit.map(|limit| limit.saturating_sub(closing.min(limit / 4))))
    }
}
