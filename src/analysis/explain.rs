//! An obstacle in words.

use std::fmt;

use itertools::Itertools;

use crate::base::units::{Capacity, Millis};
use crate::solver::Obstacle;

/// At most a few names, in backticks.
fn listed(names: &[String], separator: &str) -> String {
    const SHOWN: usize = 8;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).join(separator);
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Obstacle::NoOfferFits { job, needs, offer, largest } => {
                let lacks = |capacity: &Capacity| needs[*capacity] > 0 && largest[*capacity] == 0;
                let lacking =
                    Capacity::ALL.into_iter().find(lacks).map(|capacity| format!(" and lists no `{}`", capacity.key()));
                write!(
                    formatter,
                    "no offer fits job `{job}`: it needs {needs}, and the closest, `{offer}`, has at most {largest}{}",
                    lacking.unwrap_or_default()
                )
            }
            Obstacle::Chain { jobs, work, overhead } => {
                match &jobs[..] {
                    [job] => write!(formatter, "job `{job}` alone takes {work}")?,
                    _ => write!(formatter, "the chain {} takes {work}", listed(jobs, " -> "))?,
                }
                if *overhead > Millis::ZERO {
                    write!(formatter, ", and getting instances ready and releasing them adds at least {overhead}")?;
                }
                Ok(())
            }
            Obstacle::Limit { what, limit, jobs, takes: None } => {
                write!(
                    formatter,
                    "job {} needs more of {what} than the {limit} that may exist at once",
                    listed(jobs, ", ")
                )
            }
            Obstacle::Limit { what, limit, jobs, takes: Some(takes) } => {
                write!(
                    formatter,
                    "with {what} limited to {limit} at once, {} take at least {takes}",
                    listed(jobs, ", ")
                )
            }
            Obstacle::Overlap { what, limit } => {
                write!(
                    formatter,
                    "{what} is limited to {limit} at once over all runs, and the runs bring more work than that can do"
                )
            }
            Obstacle::TodaysPlan { takes } => write!(formatter, "today's plan takes {takes}"),
            Obstacle::Exhausted { limits } if limits.is_empty() => write!(formatter, "every schedule takes longer"),
            Obstacle::Exhausted { limits } => {
                write!(formatter, "every schedule takes longer under these limits: {}", limits.join("; "))
            }
        }
    }
}
