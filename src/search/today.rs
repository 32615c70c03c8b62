//! Today's plan: its stages in order, with each job started as soon as its stage, `after` and the limits allow.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use super::fleet::{Fleet, Opening, Policy};
use super::locks::Locks;
use super::ranking::Priced;
use super::setting::{Setting, Shape};
use super::skyline::{Side, Window};
use super::suite::Suite;
use super::tariff::{Tariff, TariffMaker};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::cost::{bill, commit};
use crate::deployment::{Deployment, Plan, Rules, check};
use crate::problem::{Problem, Setup};

/// Runs through the stages. `place` gets a job and the earliest that it may be requested, and returns its end.
fn follow(problem: &Problem, mut place: impl FnMut(usize, Window) -> Option<Millis>) -> Option<Millis> {
    let mut ends = vec![Millis::ZERO; problem.jobs.len()];
    let mut barrier = Millis::ZERO;
    for stage in problem.stages() {
        for &job in &stage {
            let from = problem.jobs[job].after.iter().map(|&earlier| ends[earlier]).fold(barrier, Millis::max);
            ends[job] = place(job, Window { from, until: Millis::NEVER })?;
        }
        barrier = stage.iter().map(|&job| ends[job]).fold(barrier, Millis::max);
    }
    Some(barrier)
}

/// When each job is requested if instances take `lead` to get ready and there is room for all that may run.
pub(super) fn timetable(setting: &Setting, lead: Millis) -> Option<Arc<[Millis]>> {
    if setting.kind() != Kind::Vm {
        let fleet = queue(setting, &[], Opening::Alone)?;
        return fleet.spots.iter().map(|spot| spot.map(|spot| spot.start - spot.lead)).collect();
    }
    Some(starts_under_locks(setting, lead)?.0.into())
}

/// Each job's start, and the last one's end, where only the locks hold jobs back.
fn starts_under_locks(setting: &Setting, lead: Millis) -> Option<(Vec<Millis>, Millis)> {
    let wait = if setting.kind() == Kind::Vm { Millis::ZERO } else { lead };
    let mut locks = Locks::new(setting);
    let mut starts = vec![Millis::ZERO; setting.job_count()];
    let end = follow(setting.suite.problem, |job, window| {
        starts[job] =
            locks.find(setting, job, wait, window.shifted(wait).within(lead, Millis::NEVER), Side::Earliest, Some)?;
        locks.hold(setting, job, starts[job], wait, 1);
        Some(starts[job] + setting.suite.tasks[job].duration)
    })?;
    Some((starts, end))
}

/// Today's plan on `standing` machines, or on one more for each job.
fn queue<'s>(setting: &'s Setting<'s>, standing: &[Shape], opening: Opening) -> Option<Fleet<'s>> {
    let mut fleet = Fleet::unhurried(setting);
    let hosts = standing.iter().map(|&shape| fleet.open(Shape { longest: Millis::NEVER, ..shape })).collect_vec();
    follow(setting.suite.problem, |job, window| {
        fleet.insert(job, (window, Millis::NEVER), &hosts, (Policy::Rush, opening), &mut Rng::with_seed(0))?;
        Some(fleet.end(job))
    })?;
    Some(fleet)
}

/// Today's plan on one set-up.
pub(crate) struct Today {
    pub(crate) deployment: Deployment,
    /// The problem with the expected times that `deployment` holds, where times vary.
    pub(crate) variant: Option<Arc<Problem>>,
    /// Whether jobs wait for room on the VM that a larger one would have started sooner.
    pub(crate) jobs_queue: bool,
}

/// Where runs overlap, a reserved VM has further copies or leaves the later run to pay-as-you-go, whichever is cheaper.
pub(crate) fn today(problem: &Problem, setup: &Setup) -> Result<Today, String> {
    let offer = &problem.market.offers[setup.purchase.offer];
    let suite = Arc::new(Suite::new(problem, offer.host(), &setup.services));
    let room = offer.with_disk_for(setup.size.unwrap_or(offer.largest()), suite.total);
    if let Some((job, task)) = problem.jobs.iter().zip(&suite.tasks).find(|(_, task)| !task.alone.fits(room)) {
        let for_os = if task.alone.fits(offer.sold(room)) { ", or lower `os_memory` under [pricing]" } else { "" };
        return Err(format!(
            "job `{}` needs {}, more than `{}` leaves for jobs ({room}): choose a larger size or offer{for_os}",
            job.name, task.alone, offer.name
        ));
    }
    if let Some(job) = problem.market.needs.docker.as_ref().filter(|_| !offer.runs_docker) {
        return Err(format!("job `{job}` needs a Docker daemon, which `{}` lacks", offer.name));
    }
    let sample = problem.demand.sample();
    let longest = super::longest_useful_run(problem);
    let tariffs = TariffMaker::new(problem, &sample, longest, longest).of(setup.purchase, false);
    let may_stand =
        offer.is_reserved(&offer.billings[setup.purchase.billing]) || tariffs.iter().all(|tariff| tariff.standing > 0);
    let tariffs =
        tariffs.into_iter().filter(|tariff| may_stand || tariff.standing == 0).unique_by(|tariff| tariff.is_cold);
    let mut obstacle = format!("`{}` allows too few instances at once for these runs", offer.name);
    let mut options = Vec::new();
    for tariff in tariffs {
        let setting = Setting {
            tariffs: [Tariff { longest: Millis::NEVER, ..tariff }].into(),
            ..Setting::unbounded(suite.clone(), Plan::Current)
        };
        match on_setup(&setting, setup) {
            Ok(mut today) => {
                commit(problem, &mut today.deployment, &problem.demand, false);
                match check(problem, &today.deployment, Rules { deadline: Millis::NEVER, max_parallel: None }) {
                    Ok(()) => options.push(today),
                    Err(broken) => obstacle = format!("today's plan breaks a limit when runs overlap: {broken}"),
                }
            }
            Err(message) => obstacle = message,
        }
    }
    options
        .dedup_by(|cold, warm| problem.demand.copies(cold.deployment.duration().max(warm.deployment.duration())) == 1);
    if options.len() > 1 {
        options.sort_by_cached_key(|today| {
            (bill(problem, &today.deployment, &problem.demand).cost.overall * 1e4).round() as i64
        });
    }
    let today = options.into_iter().next().ok_or(obstacle)?;
    if problem.timings.is_none() && !offer.billings[setup.purchase.billing].is_spot() {
        return Ok(today);
    }
    let expected = Priced::expected(problem, &today.deployment, false, &problem.demand, None);
    let Priced { deployment, variant, .. } = expected.ok_or("at its expected times, today's plan breaks a limit")?;
    Ok(Today { deployment, variant, ..today })
}

/// Today's plan for a run on its own, with every instance started for it.
pub(super) fn started_for_one_run(problem: &Problem, setup: &Setup) -> Option<Deployment> {
    let suite = Arc::new(Suite::new(problem, problem.market.offers[setup.purchase.offer].host(), &setup.services));
    let tariff = Tariff::unpriced(problem, setup.purchase, 0, true, Millis::NEVER);
    let setting = Setting { tariffs: [tariff].into(), ..Setting::unbounded(suite, Plan::Current) };
    Some(on_setup(&setting, setup).ok()?.deployment)
}

fn on_setup(setting: &Setting, setup: &Setup) -> Result<Today, String> {
    let (suite, offer) = (&setting.suite, setting.tariffs[0].offer);
    let given = setup.size.and_then(|size| setting.shape(0, offer.with_disk_for(size, suite.total)));
    let fleet = if setting.kind() == Kind::Vm {
        let shape = given.or_else(|| setting.shape(0, suite.total.meet(offer.largest())));
        shape.and_then(|shape| queue(setting, &vec![shape; setup.instances.unwrap_or(1)], Opening::Never))
    } else {
        queue(setting, &[], given.map_or(Opening::Alone, Opening::Exactly))
    };
    let blocked =
        || super::obstacle::find_obstacle(setting, &[setup.purchase.offer]).map(|blocked| blocked.obstacle.to_string());
    let mut fleet = fleet.ok_or_else(|| {
        blocked().unwrap_or_else(|| format!("today's plan does not fit `{}` within its limits", offer.name))
    })?;
    (0..fleet.machines.len()).for_each(|machine| fleet.refit(machine, setup.size.unwrap_or_default()));
    let unqueued = (setting.kind() == Kind::Vm).then(|| timetable(setting, setting.least_lead())).flatten();
    let jobs_queue =
        unqueued.is_some_and(|starts| starts.iter().enumerate().any(|(job, &start)| fleet.start(job) > start));
    // A VM that gets no job is paid for all the same.
    let mut deployment = fleet.deployment();
    let count = setup.instances.unwrap_or(0).max(deployment.instances.len());
    deployment.instances.resize(count, deployment.instances[0].clone());
    Ok(Today { deployment, variant: None, jobs_queue })
}

/// How long today's plan takes where nothing says what it runs on: on the offer that starts soonest.
pub(super) fn unhindered_duration(problem: &Problem, offers: &[usize]) -> Millis {
    let duration = |&offer: &usize| {
        let (host, startup) = (problem.market.offers[offer].host(), problem.market.offers[offer].startup);
        let suite = Arc::new(Suite::new(problem, host, &[]));
        let setting = Setting::unbounded(suite, Plan::Current);
        starts_under_locks(&setting, startup + problem.instance_setup).map(|(_, end)| end + problem.instance_teardown)
    };
    let offer = |index: &&usize| &problem.market.offers[**index];
    let soonest_of_each_kind = offers
        .iter()
        .sorted_by_key(|index| offer(index).startup)
        .unique_by(|index| (offer(index).kind as usize, offer(index).speed.to_bits()));
    soonest_of_each_kind.filter_map(duration).min().unwrap_or_else(|| super::longest_useful_run(problem))
}
