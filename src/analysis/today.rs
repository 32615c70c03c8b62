//! Today's plan on one set-up: how it is paid for, and how long it takes.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::units::{Millis, money};
use crate::catalog::{Kind, Offer};
use crate::cost::{bill, commit};
use crate::deployment::{Checked, Contract, Deployment, Hosts, Rules, Timetable};
use crate::problem::{Project, Purchase, Setup, Workload};
use crate::solver::bounds::infeasibility::obstacle_under;
use crate::solver::solution::Solution;
use crate::solver::subproblem::longest_useful_run;

/// Today's plan on one set-up.
pub(super) struct Today {
    /// At its expected times, where times vary.
    pub(super) deployment: Checked,
    /// Whether jobs wait for room on the VM that a larger one would have started sooner.
    pub(super) jobs_queue: bool,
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
        match Checked::new(workload, deployment, Rules::NO_DEADLINE) {
            Ok(deployment) => options.push(Today { deployment, jobs_queue }),
            Err(broken) => obstacle = format!("today's plan breaks a limit when runs overlap: {broken}"),
        }
    }
    options.dedup_by(|cold, warm| demand.copies(cold.deployment.duration().max(warm.deployment.duration())) == 1);
    if options.len() > 1 {
        options.sort_by_cached_key(|today| money::in_order(bill(&today.deployment, demand).cost.overall));
    }
    let today = options.into_iter().next().ok_or(obstacle)?;
    if !today.deployment.varies() {
        return Ok(today);
    }
    let expected = Solution::expected(&today.deployment, false, demand);
    let expected =
        expected.map_err(|broken| format!("at its expected times, today's plan breaks a limit: {broken}"))?;
    Ok(Today { deployment: expected.deployment, ..today })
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
    Checked::new(workload, deployment, Rules::MAY_QUEUE).ok()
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
