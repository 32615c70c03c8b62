//! Why a subproblem has no deployment, where a quick argument shows it.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::units::{Millis, NOISE, Size};
use crate::catalog::{Kind, Offer};
use crate::deployment::{Contract, Plan};
use crate::problem::{Activity, Lock, Project};
use crate::solver::obstacle::{Blocked, Obstacle};
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::pooled::{PooledProject, most_instances};
use crate::solver::subproblem::size_grid::slack;
use crate::solver::subproblem::tariff::Tariff;

impl Blocked {
    pub(crate) fn for_good(obstacle: Obstacle) -> Blocked {
        Blocked { obstacle, earliest: Millis::NEVER }
    }

    pub(crate) fn exhausted(subproblem: &Subproblem) -> Blocked {
        let locks = subproblem.limited_locks().map(|(lock, limit)| (lock_name(subproblem, lock), limit.0[0]));
        let offers = subproblem
            .tariffs
            .iter()
            .filter_map(|tariff| Some((offer_name(tariff.offer), tariff.offer.max_instances?.into())));
        let mut limits =
            locks.chain(offers).map(|(what, limit)| format!("{what} at most {limit}")).unique().take(8).collect_vec();
        limits.extend((subproblem.plan != Plan::Free).then(|| format!("--plan {}", subproblem.plan)));
        Blocked { obstacle: Obstacle::Exhausted { limits }, earliest: subproblem.deadline + Millis::TICK }
    }
}

fn offer_name(offer: &Offer) -> String {
    format!("offer `{}`", offer.name)
}

fn lock_name(subproblem: &Subproblem, lock: usize) -> String {
    let workload = subproblem.project.workload;
    match subproblem.project.locks[lock] {
        Lock::Parallel | Lock::Pool => "--max-parallel".to_owned(),
        Lock::Slots { service } => offer_name(&workload.market.offers[subproblem.project.services[service].offer]),
        Lock::Resource(resource) => format!("resource `{}`", workload.resources[resource].name),
    }
}

/// The obstacle that rules out the longest deadline, if the subproblem's own is among them. `offers` are those it may
/// use.
pub(crate) fn find_obstacle(subproblem: &Subproblem, offers: &[usize]) -> Option<Blocked> {
    let chain = match longest_chain(subproblem, offers) {
        Ok(chain) => chain,
        Err(obstacle) => return Some(Blocked::for_good(obstacle)),
    };
    let locks = (0..subproblem.limits.len()).filter_map(|lock| lock_obstacle(subproblem, lock));
    let found = [Some(chain), todays_plan(subproblem), instance_limit(subproblem), shared_limit(subproblem)];
    locks
        .chain(found.into_iter().flatten())
        .max_by_key(|blocked| blocked.earliest)
        .filter(|blocked| blocked.earliest > subproblem.deadline)
}

/// For each job, the shortest lead of any tariff that holds it.
fn least_leads(subproblem: &Subproblem, offers: &[usize]) -> Result<Vec<Millis>, Obstacle> {
    let (project, workload) = (&subproblem.project, subproblem.project.workload);
    let by_lead = subproblem.tariffs.iter().sorted_by_key(|tariff| tariff.lead).collect_vec();
    let mut known: FxHashMap<Size, Option<Millis>> = FxHashMap::default();
    let lead = |(job, activity): (usize, &Activity)| {
        let find =
            || by_lead.iter().find(|tariff| activity.alone.fits(tariff.offer.largest())).map(|tariff| tariff.lead);
        known.entry(activity.alone).or_insert_with(find).ok_or_else(|| {
            let held = |offer: &&Offer| (slack(offer.largest(), activity.alone).min(1e6) * 1e6) as i64;
            let closest = offers
                .iter()
                .map(|&offer| &workload.market.offers[offer])
                .max_by_key(|offer| (held(offer), offer.largest()));
            match closest {
                Some(offer) if activity.alone.fits(offer.largest()) => {
                    Obstacle::Overlap { what: offer_name(offer), limit: offer.max_instances.map_or(0, i64::from) }
                }
                _ => Obstacle::NoOfferFits {
                    job: workload.jobs[job].name.clone(),
                    needs: activity.alone,
                    offer: closest.map(|offer| offer.name.clone()).unwrap_or_default(),
                    largest: closest.map(Offer::largest).unwrap_or_default(),
                },
            }
        })
    };
    project.activities.iter().enumerate().map(lead).collect()
}

/// The critical path: no run ends before its longest chain of `after`, with the soonest start that any tariff gives
/// each job. An error is for a job that no tariff holds.
fn longest_chain(subproblem: &Subproblem, offers: &[usize]) -> Result<Blocked, Obstacle> {
    let (project, leads) = (&subproblem.project, least_leads(subproblem, offers)?);
    let wait = |job: usize| if project.kind == Kind::Container { leads[job] } else { Millis::ZERO };
    let heads = project.heads(|job| (wait(job), leads[job]));
    let end = |job: usize| heads[job] + project.activities[job].duration;
    let last = (0..heads.len()).max_by_key(|&job| end(job)).unwrap_or(0);
    let holds_up =
        |&job: &usize| project.after(job).iter().copied().find(|&earlier| end(earlier) + wait(job) == heads[job]);
    let chain = std::iter::successors(Some(last), holds_up).collect_vec();
    let work: Millis = chain.iter().map(|&job| project.activities[job].duration).sum();
    let earliest = end(last) + subproblem.teardown();
    let jobs = chain.iter().rev().map(|&job| project.workload.jobs[job].name.clone()).collect();
    Ok(Blocked { obstacle: Obstacle::Chain { jobs, work, overhead: earliest - work }, earliest })
}

/// With every start pinned, the run's duration is known.
fn todays_plan(subproblem: &Subproblem) -> Option<Blocked> {
    let ends = subproblem
        .pins
        .as_ref()?
        .iter()
        .zip(&subproblem.project.activities)
        .map(|(&pin, activity)| pin + activity.duration);
    let takes = ends.max()? + subproblem.least_wait() + subproblem.teardown();
    Some(Blocked { obstacle: Obstacle::TodaysPlan { takes }, earliest: takes })
}

/// `duration >= lead + (sum of amount x time held) / limit + teardown`: the area bound for one lock.
///
/// Over all runs the same area must fit the horizon, and one job must not meet more copies of itself than the limit
/// allows.
fn lock_obstacle(subproblem: &Subproblem, lock: usize) -> Option<Blocked> {
    let (project, limit) = (&subproblem.project, subproblem.limits[lock]?.0[0]);
    let claims = project.activities.iter().enumerate().flat_map(|(job, activity)| {
        activity.claims.iter().filter(move |claim| claim.lock == lock).map(move |claim| {
            let (from, to) = claim.span(subproblem.least_wait(), activity.duration);
            (job, claim.amount.0[0], to - from)
        })
    });
    let claims = claims.filter(|claim| claim.2 > Millis::ZERO).collect_vec();
    let what = lock_name(subproblem, lock);
    let names =
        |jobs: &mut dyn Iterator<Item = usize>| jobs.map(|job| project.workload.jobs[job].name.clone()).collect();
    if let Some(&(job, ..)) = claims.iter().find(|claim| claim.1 > limit) {
        return Some(Blocked::for_good(Obstacle::Limit {
            what,
            limit,
            jobs: names(&mut [job].into_iter()),
            takes: None,
        }));
    }
    let held = Millis(
        (claims.iter().map(|claim| claim.1 as f64 * claim.2.0 as f64).sum::<f64>() / limit.max(1) as f64
            * (1.0 - NOISE))
            .ceil() as i64,
    );
    let demand = &project.workload.demand;
    // Runs may queue, but all their work must fit the horizon.
    if lock != Project::PARALLEL && (held - Millis::TICK).hours() * demand.runs > demand.horizon.hours() {
        return Some(Blocked::for_good(Obstacle::Overlap { what, limit }));
    }
    let earliest = subproblem.least_lead() - subproblem.least_wait() + held + subproblem.teardown();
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
fn shared_limit(subproblem: &Subproblem) -> Option<Blocked> {
    let (project, workload) = (&subproblem.project, subproblem.project.workload);
    let mut seats = project.activities.iter().enumerate().flat_map(|(job, activity)| {
        activity.footprint.shared.iter().map(move |seat| (&workload.resources[seat.0], job))
    });
    seats.find_map(|(resource, job)| {
        let (what, limit) = (format!("resource `{}`", resource.name), resource.max_instances?);
        let work = (project.activities[job].duration - Millis::TICK).hours() * workload.demand.runs;
        (limit == 0 || work > f64::from(limit) * workload.demand.horizon.hours()).then(|| {
            Blocked::for_good(match limit {
                0 => Obstacle::Limit { what, limit: 0, jobs: vec![workload.jobs[job].name.clone()], takes: None },
                _ => Obstacle::Overlap { what, limit: limit.into() },
            })
        })
    })
}

/// `duration >= lead + work / all the capacity that the quotas allow + teardown`: the area bound for the offers'
/// limits.
///
/// Jobs that run alone also take one of the instances each. Over all runs, the same work must fit the horizon.
fn instance_limit(subproblem: &Subproblem) -> Option<Blocked> {
    let (project, limit) = (&subproblem.project, most_instances(subproblem)?);
    let pooled = PooledProject::new(subproblem);
    let room = pooled.most_room().natural();
    let by_capacity =
        (0..4).filter(|&dimension| room[dimension] > 0.0).map(|dimension| project.area.0[dimension] / room[dimension]);
    let alone: Millis = project
        .activities
        .iter()
        .zip(&pooled.durations)
        .filter(|(activity, _)| project.runs_alone(activity))
        .map(|pair| *pair.1)
        .sum();
    let hours = by_capacity.fold(alone.hours() / limit.max(1) as f64, f64::max) * (1.0 - NOISE);
    let what = subproblem.tariffs.iter().map(|tariff| offer_name(tariff.offer)).unique().take(4).join(" and ");
    let demand = &project.workload.demand;
    if hours * demand.runs > demand.horizon.hours() {
        return Some(Blocked::for_good(Obstacle::Overlap { what, limit }));
    }
    let earliest = subproblem.least_lead() - subproblem.least_wait()
        + Millis((hours * Millis::HOUR.0 as f64).ceil() as i64)
        + subproblem.teardown();
    let jobs = project.workload.jobs.iter().map(|job| job.name.clone()).collect();
    Some(Blocked { obstacle: Obstacle::Limit { what, limit, jobs, takes: Some(earliest) }, earliest })
}

/// What keeps a project from running under one contract, however long it may take.
pub(crate) fn obstacle_under(project: Arc<Project>, contract: Contract) -> Option<Obstacle> {
    let tariff = Tariff { longest: Millis::NEVER, ..Tariff::unpriced(project.workload, contract, Millis::NEVER) };
    let subproblem = Subproblem { tariffs: [tariff].into(), ..Subproblem::unbounded(project, Plan::Current) };
    find_obstacle(&subproblem, &[contract.offer()]).map(|blocked| blocked.obstacle)
}
