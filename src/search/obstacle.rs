//! Why a setting has no deployment, where a quick argument shows it.

use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::project::Project;
use super::setting::Setting;
use super::suite::Lock;
use crate::base::units::{Capacity, Millis, Size};
use crate::catalog::{Kind, Offer};

/// What makes every deployment impossible. Each is proved, not guessed.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// No offer is sold in a size that holds a job.
    NoOfferFits {
        /// The job's name.
        job: String,
        /// What it needs.
        needs: Size,
        /// The offer that comes closest.
        offer: String,
        /// That offer's largest size.
        largest: Size,
    },
    /// Jobs that must run one after another take too long.
    Chain {
        /// Their names, in order.
        jobs: Vec<String>,
        /// Their time together.
        work: Millis,
        /// The least that startup, and the instances' setup and teardown, add to it.
        overhead: Millis,
    },
    /// Jobs that need a limited thing cannot all have it in time.
    Limit {
        /// What is limited, such as "resource `database`".
        what: String,
        /// How many there may be at once.
        limit: i64,
        /// The jobs that need it.
        jobs: Vec<String>,
        /// The least that a run then takes. Absent where no deadline helps.
        takes: Option<Millis>,
    },
    /// Runs follow each other so closely that together they need more of a limited thing than there is.
    Overlap {
        /// What is limited.
        what: String,
        /// How many there may be at once, over all runs.
        limit: i64,
    },
    /// Today's plan takes too long.
    TodaysPlan {
        /// How long it takes.
        takes: Millis,
    },
    /// No one thing is to blame, but a search of every schedule found none within the limits.
    Exhausted {
        /// The limits in force.
        limits: Vec<String>,
    },
}

/// An obstacle, and the shortest deadline that it leaves possible.
#[derive(Debug, Clone)]
pub(super) struct Blocked {
    pub(super) obstacle: Obstacle,
    pub(super) earliest: Millis,
}

impl Blocked {
    pub(super) fn for_good(obstacle: Obstacle) -> Blocked {
        Blocked { obstacle, earliest: Millis::NEVER }
    }

    pub(super) fn exhausted(setting: &Setting) -> Blocked {
        let locks = setting
            .limits
            .iter()
            .enumerate()
            .filter_map(|(lock, limit)| Some((lock_name(setting, lock), limit.as_ref()?.0[0])));
        let offers = setting
            .tariffs
            .iter()
            .filter_map(|tariff| Some((offer_name(tariff.offer), tariff.offer.max_instances?.into())));
        let mut limits =
            locks.chain(offers).map(|(what, limit)| format!("{what} at most {limit}")).unique().take(8).collect_vec();
        limits.extend((setting.plan != crate::deployment::Plan::Free).then(|| format!("--plan {}", setting.plan)));
        Blocked { obstacle: Obstacle::Exhausted { limits }, earliest: setting.deadline + Millis::TICK }
    }
}

fn offer_name(offer: &Offer) -> String {
    format!("offer `{}`", offer.name)
}

fn lock_name(setting: &Setting, lock: usize) -> String {
    let problem = setting.suite.problem;
    match setting.suite.locks[lock] {
        Lock::Parallel | Lock::Pool => "--max-parallel".to_owned(),
        Lock::Slots { service } => offer_name(&problem.market.offers[setting.suite.services[service].offer]),
        Lock::Resource(resource) => format!("resource `{}`", problem.resources[resource].name),
    }
}

/// The obstacle that rules out the longest deadline, if the setting's own is among them. `offers` are those it may use.
pub(super) fn find_obstacle(setting: &Setting, offers: &[usize]) -> Option<Blocked> {
    let leads = match least_leads(setting, offers) {
        Ok(leads) => leads,
        Err(obstacle) => return Some(Blocked::for_good(obstacle)),
    };
    let locks = (0..setting.limits.len()).filter_map(|lock| lock_obstacle(setting, lock));
    let found = [Some(chain(setting, &leads)), todays_plan(setting), instance_limit(setting), shared_limit(setting)];
    locks
        .chain(found.into_iter().flatten())
        .max_by_key(|blocked| blocked.earliest)
        .filter(|blocked| blocked.earliest > setting.deadline)
}

/// For each job, the shortest lead of any tariff that holds it.
fn least_leads(setting: &Setting, offers: &[usize]) -> Result<Vec<Millis>, Obstacle> {
    let (suite, problem) = (&setting.suite, setting.suite.problem);
    let by_lead = setting.tariffs.iter().sorted_by_key(|tariff| tariff.lead).collect_vec();
    let mut known: FxHashMap<Size, Option<Millis>> = FxHashMap::default();
    let lead = |(job, task): (usize, &super::suite::Task)| {
        let find = || by_lead.iter().find(|tariff| task.alone.fits(tariff.offer.largest())).map(|tariff| tariff.lead);
        known.entry(task.alone).or_insert_with(find).ok_or_else(|| {
            let held = |offer: &&Offer| (super::grid::slack(offer.largest(), task.alone).min(1e6) * 1e6) as i64;
            let closest = offers
                .iter()
                .map(|&offer| &problem.market.offers[offer])
                .max_by_key(|offer| (held(offer), offer.largest()));
            match closest {
                Some(offer) if task.alone.fits(offer.largest()) => {
                    Obstacle::Overlap { what: offer_name(offer), limit: offer.max_instances.map_or(0, i64::from) }
                }
                _ => Obstacle::NoOfferFits {
                    job: problem.jobs[job].name.clone(),
                    needs: task.alone,
                    offer: closest.map(|offer| offer.name.clone()).unwrap_or_default(),
                    largest: closest.map(Offer::largest).unwrap_or_default(),
                },
            }
        })
    };
    suite.tasks.iter().enumerate().map(lead).collect()
}

fn chain(setting: &Setting, leads: &[Millis]) -> Blocked {
    let suite = &setting.suite;
    let wait = |job: usize| if suite.kind == Kind::Container { leads[job] } else { Millis::ZERO };
    let heads = suite.heads(|job| (wait(job), leads[job]));
    let end = |job: usize| heads[job] + suite.tasks[job].duration;
    let last = (0..heads.len()).max_by_key(|&job| end(job)).unwrap_or(0);
    let holds_up =
        |&job: &usize| suite.after(job).iter().copied().find(|&earlier| end(earlier) + wait(job) == heads[job]);
    let chain = std::iter::successors(Some(last), holds_up).collect_vec();
    let work: Millis = chain.iter().map(|&job| suite.tasks[job].duration).sum();
    let earliest = end(last) + setting.teardown();
    let jobs = chain.iter().rev().map(|&job| suite.problem.jobs[job].name.clone()).collect();
    Blocked { obstacle: Obstacle::Chain { jobs, work, overhead: earliest - work }, earliest }
}

fn todays_plan(setting: &Setting) -> Option<Blocked> {
    let ends = setting.pins.as_ref()?.iter().zip(&setting.suite.tasks).map(|(&pin, task)| pin + task.duration);
    let takes = ends.max()? + setting.least_wait() + setting.teardown();
    Some(Blocked { obstacle: Obstacle::TodaysPlan { takes }, earliest: takes })
}

fn lock_obstacle(setting: &Setting, lock: usize) -> Option<Blocked> {
    let (suite, limit) = (&setting.suite, setting.limits[lock]?.0[0]);
    let claims = suite.tasks.iter().enumerate().flat_map(|(job, task)| {
        task.claims.iter().filter(move |claim| claim.lock == lock).map(move |claim| {
            let (from, to) = claim.span(setting.least_wait(), task.duration);
            (job, claim.amount.0[0], to - from)
        })
    });
    let claims = claims.filter(|claim| claim.2 > Millis::ZERO).collect_vec();
    let what = lock_name(setting, lock);
    let names = |jobs: &mut dyn Iterator<Item = usize>| jobs.map(|job| suite.problem.jobs[job].name.clone()).collect();
    if let Some(&(job, ..)) = claims.iter().find(|claim| claim.1 > limit) {
        return Some(Blocked::for_good(Obstacle::Limit {
            what,
            limit,
            jobs: names(&mut [job].into_iter()),
            takes: None,
        }));
    }
    let held = Millis(
        (claims.iter().map(|claim| claim.1 as f64 * claim.2.0 as f64).sum::<f64>() / limit.max(1) as f64 - 1e-6).ceil()
            as i64,
    );
    let demand = &suite.problem.demand;
    // A job meets itself in the runs that follow within its time, and all runs' work must fit the horizon.
    let meets_itself = |&(_, amount, time): &(usize, i64, Millis)| demand.longest_for((limit / amount) as usize) < time;
    if lock != super::suite::Suite::PARALLEL
        && (claims.iter().any(meets_itself) || (held - Millis::TICK).hours() * demand.runs > demand.horizon.hours())
    {
        return Some(Blocked::for_good(Obstacle::Overlap { what, limit }));
    }
    let earliest = setting.least_lead() - setting.least_wait() + held + setting.teardown();
    Some(Blocked {
        obstacle: Obstacle::Limit {
            what,
            limit,
            jobs: names(&mut claims.iter().map(|claim| claim.0)),
            takes: Some(earliest),
        },
        earliest,
    })
}

/// A shared resource exists for at least as long as each job that uses it.
fn shared_limit(setting: &Setting) -> Option<Blocked> {
    let (suite, problem) = (&setting.suite, setting.suite.problem);
    let mut seats = suite
        .tasks
        .iter()
        .enumerate()
        .flat_map(|(job, task)| task.footprint.shared.iter().map(move |seat| (&problem.resources[seat.0], job)));
    seats.find_map(|(resource, job)| {
        let (what, limit) = (format!("resource `{}`", resource.name), resource.max_instances?);
        (limit == 0 || problem.demand.longest_for(limit as usize) < suite.tasks[job].duration).then(|| {
            Blocked::for_good(match limit {
                0 => Obstacle::Limit { what, limit: 0, jobs: vec![problem.jobs[job].name.clone()], takes: None },
                _ => Obstacle::Overlap { what, limit: limit.into() },
            })
        })
    })
}

/// All the instances that there may be cannot do the work in time.
fn instance_limit(setting: &Setting) -> Option<Blocked> {
    let (suite, limit) = (&setting.suite, super::project::most_instances(setting)?);
    let project = Project::new(setting);
    let room = project.most_room().natural();
    let by_capacity = (0..4).filter(|&lane| room[lane] > 0.0).map(|lane| suite.area.0[lane] / room[lane]);
    let alone: Millis =
        suite.tasks.iter().zip(&project.durations).filter(|(task, _)| suite.runs_alone(task)).map(|pair| *pair.1).sum();
    let hours = by_capacity.fold(alone.hours() / limit.max(1) as f64, f64::max) * (1.0 - 1e-12);
    let what = setting.tariffs.iter().map(|tariff| offer_name(tariff.offer)).unique().take(4).join(" and ");
    let demand = &suite.problem.demand;
    if hours * demand.runs > demand.horizon.hours() {
        return Some(Blocked::for_good(Obstacle::Overlap { what, limit }));
    }
    let earliest = setting.least_lead() - setting.least_wait()
        + Millis((hours * Millis::HOUR.0 as f64).ceil() as i64)
        + setting.teardown();
    let jobs = suite.problem.jobs.iter().map(|job| job.name.clone()).collect();
    Some(Blocked { obstacle: Obstacle::Limit { what, limit, jobs, takes: Some(earliest) }, earliest })
}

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
                    "{what} is limited to {limit} at once over all runs, and runs start too close together for that"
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
