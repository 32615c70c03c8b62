//! The question that is put to the search.

use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;

use super::Control;
use crate::catalog::{Kind, Offer};
use crate::cost::Cost;
use crate::deployment::Plan;
use crate::input::{InputError, keyword, suggest};
use crate::problem::Market;
use crate::units::Millis;

/// What the search makes as small as it can.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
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

/// Narrows the offers that run jobs. An empty list allows everything. Services are not narrowed.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Kinds of offer.
    pub kinds: Vec<Kind>,
    /// Providers' names.
    pub providers: Vec<String>,
    /// Offers' names, bare or as `provider/name`, in which `*` stands for any text.
    pub offers: Vec<String>,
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

fn matches_offer(pattern: &str, offer: &Offer) -> bool {
    let pattern = wildmatch::WildMatch::new_case_insensitive(pattern);
    pattern.matches(&offer.name) || offer.qualified_names().iter().any(|name| pattern.matches(name))
}

impl Filter {
    pub(crate) fn allows(&self, offer: &Offer) -> bool {
        offer.kind != Kind::Service && self.allows_any_kind(offer)
    }

    /// As `allows`, but a service may match too.
    pub(crate) fn allows_any_kind(&self, offer: &Offer) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&offer.kind))
            && (self.providers.is_empty()
                || self.providers.iter().any(|name| name.eq_ignore_ascii_case(&offer.provider.name)))
            && (self.offers.is_empty() || self.offers.iter().any(|pattern| matches_offer(pattern, offer)))
    }

    /// The offers that may run jobs. A name that matches nothing is a mistake, and so is a filter that leaves nothing.
    pub(crate) fn select(&self, market: &Market) -> Result<Vec<usize>, InputError> {
        let offers = &market.offers[..market.searched];
        if let Some(name) = self.offers.iter().find(|name| !offers.iter().any(|offer| matches_offer(name, offer))) {
            let known = suggest(name, offers.iter().map(|offer| &*offer.name));
            return Err(InputError::new(format!("unknown offer `{name}`: {known}")));
        }
        let providers = || market.providers.iter().map(|provider| &*provider.name);
        if let Some(name) =
            self.providers.iter().find(|name| !providers().any(|known| known.eq_ignore_ascii_case(name)))
        {
            return Err(InputError::new(format!("unknown provider `{name}`: {}", suggest(name, providers()))));
        }
        let selected: Vec<usize> = (0..offers.len()).filter(|&index| self.allows(&offers[index])).collect();
        if selected.is_empty() {
            return Err(InputError::new(
                "no VM, container or runner is left to search: add a catalog, or drop a filter",
            ));
        }
        Ok(selected)
    }
}

impl std::fmt::Display for Objective {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(if *self == Objective::Overall { "overall" } else { "overprovisioning" })
    }
}
