//! Today's plan on one set-up: how it is paid for, and how long it takes.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::units::{Millis, money};
use crate::catalog::{Kind, Offer};
use crate::cost::{bill, commit};
use crate::deployment::{Checked, Contract, Deployment, Hosts, Outline, Rules, Timetable};
use crate::problem::{Job, Problem, Project, Purchase, Setup, Workload};
use crate::simulate::{Times, forecast};
use crate::solver::bounds::infeasibility::obstacle_under;
use crate::solver::solution::outline;
use crate::solver::subproblem::longest_useful_run;

/// Today's plan on one set-up.
#[derive(Clone)]
pub(super) struct Today {
    /// At its expected times, where times vary.
    pub(super) deployment: Checked,
    /// Whether jobs wait for room on the VM that a larger one would have started sooner.
    pub(super) jobs_queue: bool,
}

impl Today {
    /// Whether every job's runner has a price. A set-up that was chosen has a bill all the same, for the jobs on it.
    pub(super) fn has_a_bill(&self) -> bool {
        self.unpriced().is_empty() || self.deployment.workload().jobs.iter().any(|job| !job.is_kept())
    }

    /// The labels of its runners whose price is unknown.
    pub(super) fn unpriced(&self) -> Vec<&str> {
        let offers = &self.deployment.workload().market.offers;
        let earlier = self.deployment.earlier_runners().map(|runner| runner.offer);
        let used = self.deployment.contracts().map(Contract::offer).chain(earlier).map(|offer| &offers[offer]);
        used.filter(|offer| !offer.is_priced()).map(|offer| &*offer.name).unique().collect()
    }
}

/// What the problem runs on today. Absent where nothing says.
///
/// Where a CI system recorded it, it takes as long as it did, and each job is billed on the runner that it had.
pub(super) fn current(problem: &Problem) -> Option<Result<Today, String>> {
    let market = &problem.workload.market;
    let shared = problem.current.as_ref().filter(|setup| !setup.is_one_runner_each(market));
    let is_recorded = problem.workload.record.is_some();
    let measured = problem.as_today.as_ref().filter(|_| is_recorded || problem.current.is_some() && shared.is_none());
    let Some(measured) = measured.map(on_own_runners) else {
        return problem.current.as_ref().map(|setup| today(&problem.workload, setup));
    };
    let Some(setup) = shared else { return Some(measured) };
    Some(measured.and_then(|measured| {
        let today = today(&problem.workload, setup)?;
        let mut deployment = today.deployment.unchecked();
        let spreads = deployment.spread.as_ref().zip(measured.deployment.spread.as_ref());
        deployment.spread = spreads.map(|(billed, measured)| Arc::new(billed.with_times_of(measured)));
        let deployment = Checked::new(today.deployment.workload(), deployment, Rules::MAY_QUEUE);
        Ok(Today { deployment: deployment.map_err(|broken| broken.to_string())?, ..today })
    }))
}

/// Today's set-up as an option has it: with one runner for each job and one split, where the record had several.
/// Absent where no option can be like it.
pub(super) fn from_now_on(problem: &Problem, today: &Today) -> Option<Today> {
    let (deployment, workload) = (&today.deployment, today.deployment.workload());
    if !workload.jobs.iter().all(Job::is_kept) {
        return Some(today.clone());
    }
    // An option starts its VMs at set times, and not for a job.
    (deployment.kind(workload) != Kind::Vm).then_some(())?;
    let has_paces = workload.record.as_ref().is_some_and(|record| !record.paces.changed_jobs().is_empty());
    if !has_paces && deployment.earlier_runners().next().is_none() {
        return Some(today.clone());
    }
    // Shards that there are no longer would be played with the others.
    let as_today =
        problem.as_today.as_ref().filter(|own| own.jobs.len() == problem.workload.with_kept_jobs().jobs.len())?;
    Some(Today { deployment: played(Outline::of_today(as_today)?, Times::Predicted).ok()?, jobs_queue: false })
}

fn on_own_runners(workload: &Arc<Workload>) -> Result<Today, String> {
    let outline =
        Outline::of_today(workload).ok_or("a job's runner is only sold reserved: name another under [runners]")?;
    let mut caps = outline.deployment.instances.iter().flat_map(|instance| &instance.offer(workload).caps);
    // An assumed demand is no reason to doubt what was measured.
    let is_as_it_was = (workload.demand.is_recorded || workload.demand.assumed) && !caps.any(|cap| cap.is_stated);
    let times = match workload.record {
        None => Times::Predicted,
        Some(_) if is_as_it_was => Times::AsRecorded,
        Some(_) => Times::Today,
    };
    Ok(Today { deployment: played(outline, times)?, jobs_queue: false })
}

fn played(Outline { workload, deployment, order }: Outline, times: Times) -> Result<Checked, String> {
    let checked = forecast(&workload, &deployment, order, &workload.demand, times).and_then(|mut played| {
        commit(&played.workload, &mut played.deployment, &workload.demand, false);
        Checked::new(&played.workload, played.deployment, Rules::MAY_QUEUE)
    });
    checked.map_err(|broken| format!("today's plan breaks a limit: {broken}"))
}

/// As it is where its runs are all alike and never queue, and otherwise as it is played.
fn played_if_needed(planned: Checked) -> Result<Checked, String> {
    if !planned.varies() && !planned.needs_playing() {
        return Ok(planned);
    }
    played(outline(&planned).map_err(|broken| broken.to_string())?, Times::Predicted)
}

/// Where runs overlap, a reserved VM has further copies or leaves the later run to pay-as-you-go, whichever is cheaper.
pub(super) fn today(workload: &Arc<Workload>, setup: &Setup) -> Result<Today, String> {
    let (offer, demand) = (&workload.market.offers[setup.purchase.offer], &workload.demand);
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
    if offer.os != workload.market.os {
        return Err(format!("the jobs need {}, and `{}` has {}", workload.market.os, offer.name, offer.os));
    }
    if let Some(job) = workload.market.needs.docker.as_ref().filter(|_| !offer.runs_docker) {
        return Err(format!("job `{job}` needs a Docker daemon, which `{}` lacks", offer.name));
    }
    let mut obstacle = format!("`{}` allows too few instances at once for these runs", offer.name);
    let mut options = Vec::new();
    for contract in contracts(workload, setup.purchase) {
        let Some((mut deployment, jobs_queue)) = on_setup(&project, setup, contract) else {
            let unfit = || format!("today's plan does not fit `{}` within its limits", offer.name);
            obstacle = obstacle_under(project.clone(), contract).map_or_else(unfit, |obstacle| obstacle.to_string());
            continue;
        };
        commit(workload, &mut deployment, demand, false);
        let planned = Checked::new(workload, deployment, Rules::NO_DEADLINE);
        match planned.map_err(|broken| format!("today's plan breaks a limit: {broken}")).and_then(played_if_needed) {
            Ok(deployment) => options.push(Today { deployment, jobs_queue }),
            Err(broken) => obstacle = broken,
        }
    }
    options.dedup_by(|cold, warm| demand.copies(cold.deployment.duration().max(warm.deployment.duration())) == 1);
    if options.len() > 1 {
        options.sort_by_cached_key(|today| money::in_order(bill(&today.deployment, demand).cost.overall));
    }
    options.into_iter().next().ok_or(obstacle)
}

/// What a set-up's purchase can come to. A VM stays on if it is reserved, or if each run would take over the last
/// one's.
fn contracts(workload: &Workload, purchase: Purchase) -> Vec<Contract> {
    let (market, demand) = (&workload.market, &workload.demand);
    let offer = &market.offers[purchase.offer];
    let standing = |overflow: bool| Contract::standing(market, purchase, overflow);
    let contracts = match Contract::started(market, purchase) {
        _ if offer.max_instances == Some(0) => [None, None],
        Some(started) if demand.interval_divides(market.billing(started.meter()).period) => {
            [standing(false).or(Some(started)), None]
        }
        Some(started) => [Some(started), None],
        None => {
            let may_overlap = demand.copies(longest_useful_run(workload) - offer.startup) > 1;
            [standing(false), standing(true).filter(|_| may_overlap)]
        }
    };
    contracts.into_iter().flatten().collect()
}

/// Today's plan for a run on its own, with every instance started for it.
pub(super) fn started_for_one_run(workload: &Arc<Workload>, setup: &Setup) -> Option<Checked> {
    let project = Project::new(workload, workload.market.offers[setup.purchase.offer].host(), &setup.services);
    let (mut deployment, _) = on_setup(&project, setup, Contract::started(&workload.market, setup.purchase)?)?;
    commit(workload, &mut deployment, &workload.demand, false);
    let planned = Checked::new(workload, deployment, Rules::MAY_QUEUE).ok()?;
    // Only the simulator knows how many of a record's jobs are skipped or cancelled.
    if workload.record.is_some() { played_if_needed(planned).ok() } else { Some(planned) }
}

/// Also tells whether jobs wait for room.
fn on_setup(project: &Project, setup: &Setup, contract: Contract) -> Option<(Deployment, bool)> {
    let offer = &project.workload.market.offers[contract.offer()];
    let (limits, lead) = (project.limits(None), contract.lead(project.workload));
    let on = |hosts: Hosts| Timetable::today(project, &limits, lead, hosts);
    let at_least = setup.size.unwrap_or_default();
    if project.kind != Kind::Vm {
        let timetable = on(Hosts::OneEach { quota: offer.max_instances })?;
        return Some((timetable.deployment(project, contract, at_least)?, false));
    }
    let given = setup.size.and_then(|size| offer.size_for(offer.with_disk_for(size, project.total)));
    let size = given.or_else(|| offer.size_for(project.total.meet(offer.largest())))?;
    let count = setup.instances.unwrap_or(1);
    let timetable = on(Hosts::Vms { count, size })?;
    let is_later = |unqueued: Timetable| timetable.requests().zip(unqueued.requests()).any(|(own, other)| own > other);
    let mut deployment = timetable.deployment(project, contract, at_least)?;
    // A VM that gets no job is paid for all the same.
    deployment.instances.resize(count, deployment.instances[0].clone());
    Some((deployment, on(Hosts::OneEach { quota: None }).is_some_and(is_later)))
}

/// How long today's plan takes where nothing says what it runs on: on the offer that starts soonest.
pub(super) fn unhindered_duration(workload: &Workload, offers: &[usize]) -> Millis {
    let duration = |offer: &Offer| {
        let (project, lead) = (Project::new(workload, offer.host(), &[]), offer.startup + workload.instance_setup);
        let timetable = Timetable::today(&project, &project.limits(None), lead, Hosts::OneEach { quota: None })?;
        Some(timetable.end() + workload.instance_teardown)
    };
    let by_startup = offers.iter().map(|&offer| &workload.market.offers[offer]).sorted_by_key(|offer| offer.startup);
    let soonest_of_each_kind = by_startup.unique_by(|offer| (offer.kind as usize, offer.speed.to_bits()));
    soonest_of_each_kind.filter_map(duration).min().unwrap_or_else(|| longest_useful_run(workload))
}
