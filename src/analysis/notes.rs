//! What the buyer of an option should know.

use itertools::Itertools;

use super::today::Today;
use crate::base::units::{Capacity, Millis, NOISE, trimmed};
use crate::catalog::Billing;
use crate::deployment::{Contract, Deployment};
use crate::problem::{UNNAMED_RUNNER, Workload};

pub(super) fn for_the_buyer(workload: &Workload, deployment: &Deployment) -> Vec<String> {
    let notes = deployment.contracts().unique().flat_map(|contract| {
        let offer = &workload.market.offers[contract.offer()];
        let spot = workload.market.billing(contract.meter()).interruption_rate.map(|rate| {
            format!("A spot instance is assumed to be interrupted within an hour in {rate} of cases (--interruption-rate); reruns are in the bill.")
        });
        offer.notes().chain(spot).chain(long_term(deployment.billing_in_effect(workload, contract), workload.demand.horizon))
    });
    notes.unique().chain(queueing(workload, deployment)).chain(beyond_the_measured(workload, deployment)).collect()
}

/// What is asked of a user whose runners have no price.
pub(super) fn why_unpriced(today: &Today) -> String {
    let labels = today.unpriced();
    match &labels[..] {
        [UNNAMED_RUNNER] => "the runs do not name their runners: add a [current] table, or give --offer".to_owned(),
        _ => format!(
            "the size and the price of `{}` are unknown: name an offer for each label under [runners], as in \"{}\" = \"aws/m7i.xlarge\"",
            labels.iter().take(8).join("`, `"),
            labels[0]
        ),
    }
}

pub(super) fn of_today(today: &Today) -> impl Iterator<Item = String> {
    let (deployment, workload) = (&today.deployment, today.deployment.workload());
    let is_private = |contract: Contract| {
        workload.market.offers[contract.offer()].provider.catalog == "github"
            && workload.market.billing(contract.meter()).included.is_some()
    };
    let notes = [
        today.jobs_queue.then(|| "Today's stages do not fit the VM at once, so some jobs wait for room.".to_owned()),
        deployment.played().and_then(|played| played.overloaded.as_ref()).map(|(name, limit)| {
            format!("Today's runs bring more work than {limit} of `{name}` can do, so today's duration is only that of the first runs.")
        }),
        (!today.has_a_bill()).then(|| {
            let (takes, share) = (deployment.takes(), workload.confidence);
            format!("Today a run takes {takes} or less in {share} of cases. It has no bill, since {}.", why_unpriced(today))
        }),
        deployment.contracts().any(is_private).then(|| {
            "Today's bill and the savings assume a private repository: in a public one, GitHub's standard runners are free (--public).".to_owned()
        }),
    ];
    notes.into_iter().flatten()
}

pub(super) fn queueing(workload: &Workload, deployment: &Deployment) -> Option<String> {
    let played = deployment.played().filter(|played| played.has_queued)?;
    Some(match &played.overloaded {
        Some((name, limit)) => format!(
            "The runs bring more work than {limit} of `{name}` can do, so the queue grows for ever: these times are those of the first {} runs.",
            played.runs
        ),
        None => format!(
            "Runs queue at a limit, and {} of jobs wait at most {} for a runner.",
            workload.confidence,
            deployment.wait(workload).round_up(Millis::SECOND)
        ),
    })
}

pub(super) fn long_term(billing: &Billing, horizon: Millis) -> Option<String> {
    let term = billing.term.filter(|term| term.length > horizon)?.length;
    Some(format!(
        "The whole term of `{}`, {term}, is charged to a horizon of {horizon}: a longer `horizon` spreads it.",
        billing.name
    ))
}

/// How a plan lies outside the measured runs, and the run that would settle it.
pub(super) fn beyond_the_measured(workload: &Workload, deployment: &Deployment) -> Option<String> {
    let timings =
        workload.timings.as_ref().filter(|timings| !timings.machines.is_empty() && workload.is_machine_known)?;
    let mut sizes = deployment.instances.iter().map(|instance| instance.size.get(Capacity::Cpu));
    let measured = timings.machines[0]..=timings.machines[timings.machines.len() - 1];
    let (crowding, other_size) = (deployment.crowding(), sizes.clone().find(|cpu| !measured.contains(cpu)));
    let reasons = [
        (crowding > 1.01 * timings.highest_crowding).then(|| {
            format!(
                "{} jobs for each vCPU, against at most {}",
                trimmed(crowding, 2),
                trimmed(timings.highest_crowding, 2)
            )
        }),
        other_size.map(|cpu| {
            format!(
                "{}, against {}",
                Capacity::Cpu.describe(cpu),
                timings.machines.iter().map(|&cpu| trimmed(cpu, 2)).join(" and ")
            )
        }),
    ];
    let reasons = Some(reasons.into_iter().flatten().join("; ")).filter(|reasons| !reasons.is_empty())?;
    let assumed = match timings.contention {
        Some(_) => "Its times are extrapolated",
        None => "All runs were equally crowded, so its jobs are assumed to take as long",
    };
    let cpu = other_size.or_else(|| sizes.next())?;
    let jobs = (crowding * cpu + NOISE).floor().max(1.0);
    Some(format!(
        "This plan lies outside what was measured ({reasons}). {assumed}; a run with {jobs} job{} at once on {} would settle it.",
        if jobs > 1.0 { "s" } else { "" },
        Capacity::Cpu.describe(cpu)
    ))
}
