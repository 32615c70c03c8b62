//! Today's plan: its stages in order, with each job started as soon as its stage, `after` and the limits allow.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use crate::base::skyline::{Side, Window};
use crate::base::units::Millis;
use crate::catalog::Kind;
use crate::cost::{bill, commit};
use crate::deployment::{Deployment, Plan, Rules, check};
use crate::problem::{Project, Setup, Workload};
use crate::solver::bounds::infeasibility::find_obstacle;
use crate::solver::fleet::Fleet;
use crate::solver::fleet::insert::{Opening, Policy};
use crate::solver::fleet::locks::Locks;
use crate::solver::solution::Solution;
use crate::solver::subproblem::tariff::{Tariff, TariffMaker};
use crate::solver::subproblem::{Shape, Subproblem, longest_useful_run};

/// Runs through the stages. `place` gets a job and the earliest that it may be requested, and returns its end.
fn follow(workload: &Workload, mut place: impl FnMut(usize, Window) -> Option<Millis>) -> Option<Millis> {
    let mut ends = vec![Millis::ZERO; workload.jobs.len()];
    let mut barrier = Millis::ZERO;
    for stage in workload.stages() {
        for &job in &stage {
            let from = workload.jobs[job].after.iter().map(|&earlier| ends[earlier]).fold(barrier, Millis::max);
            ends[job] = place(job, Window { from, until: Millis::NEVER })?;
        }
        barrier = stage.iter().map(|&job| ends[job]).fold(barrier, Millis::max);
    }
    Some(barrier)
}

/// When each job is requested if instances take `lead` to get ready and there is room for all that may run.
pub(crate) fn timetable(subproblem: &Subproblem, lead: Millis) -> Option<Arc<[Millis]>> {
    if subproblem.kind() != Kind::Vm {
        let fleet = queue(subproblem, &[], Opening::Alone)?;
        return fleet.spots.iter().map(|spot| spot.map(|spot| spot.start - spot.lead)).collect();
    }
    Some(starts_under_locks(subproblem, lead)?.0.into())
}

/// Each job's start, and the last one's end, where only the locks hold jobs back.
fn starts_under_locks(subproblem: &Subproblem, lead: Millis) -> Option<(Vec<Millis>, Millis)> {
    let wait = if subproblem.kind() == Kind::Vm { Millis::ZERO } else { lead };
    let mut locks = Locks::new(subproblem);
    let mut starts = vec![Millis::ZERO; subproblem.job_count()];
    let end = follow(subproblem.project.workload, |job, window| {
        starts[job] = locks.find(
            subproblem,
            job,
            wait,
            window.shifted(wait).within(lead, Millis::NEVER),
            Side::Earliest,
            Some,
        )?;
        locks.hold(subproblem, job, starts[job], wait, 1);
        Some(starts[job] + subproblem.project.activities[job].duration)
    })?;
    Some((starts, end))
}

/// Today's plan on `standing` machines, or on one more for each job.
fn queue<'s>(subproblem: &'s Subproblem<'s>, standing: &[Shape], opening: Opening) -> Option<Fleet<'s>> {
    let mut fleet = Fleet::without_deadline(subproblem);
    let hosts = standing.iter().map(|&shape| fleet.open(Shape { longest: Millis::NEVER, ..shape })).collect_vec();
    follow(subproblem.project.workload, |job, window| {
        fleet.insert(job, (window, Millis::NEVER), &hosts, (Policy::Rush, opening), &mut Rng::with_seed(0))?;
        Some(fleet.end(job))
    })?;
    Some(fleet)
}

/// Today's plan on one set-up.
pub(crate) struct Today {
    pub(crate) deployment: Deployment,
    /// The problem with the expected times that `deployment` holds, where times vary.
    pub(crate) variant: Option<Arc<Workload>>,
    /// Whether jobs wait for room on the VM that a larger one would have started sooner.
    pub(crate) jobs_queue: bool,
}

/// Where runs overlap, a reserved VM has further copies or leaves the later run to pay-as-you-go, whichever is cheaper.
pub(crate) fn today(workload: &Workload, setup: &Setup) -> Result<Today, String> {
    let offer = &workload.market.offers[setup.purchase.offer];
    let project = Arc::new(Project::new(workload, offer.host(), &setup.services));
    let room = offer.with_disk_for(setup.size.unwrap_or(offer.largest()), project.total);
    if let Some((job, activity)) =
        workload.jobs.iter().zip(&project.activities).find(|(_, activity)| !activity.alone.fits(room))
    {
        let for_os = if activity.alone.fits(offer.sold(room)) { ", or lower `os_memory` under [pricing]" } else { "" };
        return Err(format!(
            "job `{}` needs {}, more than `{}` leaves for jobs ({room}): choose a larger size or offer{for_os}",
            job.name, activity.alone, offer.name
        ));
    }
    if let Some(job) = workload.market.needs.docker.as_ref().filter(|_| !offer.runs_docker) {
        return Err(format!("job `{job}` needs a Docker daemon, which `{}` lacks", offer.name));
    }
    let sample = workload.demand.sample();
    let longest = longest_useful_run(workload);
    let tariffs = TariffMaker::new(workload, &sample, longest, longest).of(setup.purchase, false);
    let may_stand =
        offer.is_reserved(&offer.billings[setup.purchase.billing]) || tariffs.iter().all(|tariff| tariff.standing > 0);
    let tariffs =
        tariffs.into_iter().filter(|tariff| may_stand || tariff.standing == 0).unique_by(|tariff| tariff.is_cold);
    let mut obstacle = format!("`{}` allows too few instances at once for these runs", offer.name);
    let mut options = Vec::new();
    for tariff in tariffs {
        let subproblem = Subproblem {
            tariffs: [Tariff { longest: Millis::NEVER, ..tariff }].into(),
            ..Subproblem::unbounded(project.clone(), Plan::Current)
        };
        match on_setup(&subproblem, setup) {
            Ok(mut today) => {
                commit(workload, &mut today.deployment, &workload.demand, false);
                match check(workload, &today.deployment, Rules { deadline: Millis::NEVER, max_parallel: None }) {
                    Ok(()) => options.push(today),
                    Err(broken) => obstacle = format!("today's plan breaks a limit when runs overlap: {broken}"),
                }
            }
            Err(message) => obstacle = message,
        }
    }
    options
        .dedup_by(|cold, warm| workload.demand.copies(cold.deployment.duration().max(warm.deployment.duration())) == 1);
    if options.len() > 1 {
        options.sort_by_cached_key(|today| {
            (bill(workload, &today.deployment, &workload.demand).cost.overall * 1e4).round() as i64
        });
    }
    let today = options.into_iter().next().ok_or(obstacle)?;
    if workload.timings.is_none() && !offer.billings[setup.purchase.billing].is_spot() {
        return Ok(today);
    }
    let expected = Solution::expected(workload, &today.deployment, false, &workload.demand, None);
    let Solution { deployment, variant, .. } = expected.ok_or("at its expected times, today's plan breaks a limit")?;
    Ok(Today { deployment, variant, ..today })
}

/// Today's plan for a run on its own, with every instance started for it.
pub(crate) fn started_for_one_run(workload: &Workload, setup: &Setup) -> Option<Deployment> {
    let project =
        Arc::new(Project::new(workload, workload.market.offers[setup.purchase.offer].host(), &setup.services));
    let tariff = Tariff::unpriced(workload, setup.purchase, 0, true, Millis::NEVER);
    let subproblem = Subproblem { tariffs: [tariff].into(), ..Subproblem::unbounded(project, Plan::Current) };
    Some(on_setup(&subproblem, setup).ok()?.deployment)
}

fn on_setup(subproblem: &Subproblem, setup: &Setup) -> Result<Today, String> {
    let (project, offer) = (&subproblem.project, subproblem.tariffs[0].offer);
    let given = setup.size.and_then(|size| subproblem.shape(0, offer.with_disk_for(size, project.total)));
    let fleet = if subproblem.kind() == Kind::Vm {
        let shape = given.or_else(|| subproblem.shape(0, project.total.meet(offer.largest())));
        shape.and_then(|shape| queue(subproblem, &vec![shape; setup.instances.unwrap_or(1)], Opening::Never))
    } else {
        queue(subproblem, &[], given.map_or(Opening::Alone, Opening::Exactly))
    };
    let blocked = || find_obstacle(subproblem, &[setup.purchase.offer]).map(|blocked| blocked.obstacle.to_string());
    let mut fleet = fleet.ok_or_else(|| {
        blocked().unwrap_or_else(|| format!("today's plan does not fit `{}` within its limits", offer.name))
    })?;
    (0..fleet.machines.len()).for_each(|machine| fleet.refit(machine, setup.size.unwrap_or_default()));
    let unqueued = (subproblem.kind() == Kind::Vm).then(|| timetable(subproblem, subproblem.least_lead())).flatten();
    let jobs_queue =
        unqueued.is_some_and(|starts| starts.iter().enumerate().any(|(job, &start)| fleet.start(job) > start));
    // A VM that gets no job is paid for all the same.
    let mut deployment = fleet.deployment();
    let count = setup.instances.unwrap_or(0).max(deployment.instances.len());
    deployment.instances.resize(count, deployment.instances[0].clone());
    Ok(Today { deployment, variant: None, jobs_queue })
}

/// How long today's plan takes where nothing says what it runs on: on the offer that starts soonest.
pub(crate) fn unhindered_duration(workload: &Workload, offers: &[usize]) -> Millis {
    let duration = |&offer: &usize| {
        let (host, startup) = (workload.market.offers[offer].host(), workload.market.offers[offer].startup);
        let project = Arc::new(Project::new(workload, host, &[]));
        let subproblem = Subproblem::unbounded(project, Plan::Current);
        starts_under_locks(&subproblem, startup + workload.instance_setup)
            .map(|(_, end)| end + workload.instance_teardown)
    };
    let offer = |index: &&usize| &workload.market.offers[**index];
    let soonest_of_each_kind = offers
        .iter()
        .sorted_by_key(|index| offer(index).startup)
        .unique_by(|index| (offer(index).kind as usize, offer(index).speed.to_bits()));
    soonest_of_each_kind.filter_map(duration).min().unwrap_or_else(|| longest_useful_run(workload))
}
