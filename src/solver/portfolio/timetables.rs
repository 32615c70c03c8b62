//! The timetables that today's plan has, on every set-up that a subproblem could buy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::base::units::{Millis, NOISE, Size};
use crate::catalog::Kind;
use crate::deployment::{Hosts, Plan, Timetable};
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::tariff::Tariff;

/// Placements, counted once for each VM that is looked at, after which no further set-up is tried.
const MOST_PLACEMENTS: usize = 2_000_000;
/// Of the timetables in which jobs queue, only those of so many of the cheapest set-ups are searched.
const MOST_QUEUED: usize = 24;

/// When each job is requested.
type Pins = Arc<[Millis]>;

/// The subproblem with its jobs pinned to the timetable on `hosts` that take `lead` to get ready.
pub(super) fn pinned<'a>(subproblem: &Subproblem<'a>, lead: Millis, hosts: Hosts) -> Option<Subproblem<'a>> {
    let pins = Timetable::today(&subproblem.project, &subproblem.limits, lead, hosts)?.requests().collect();
    // A VM that is ready sooner can wait for its jobs, but a container or runner starts its job at once.
    let is_ready = |tariff: &&Tariff| tariff.lead == lead || subproblem.kind() == Kind::Vm && tariff.lead < lead;
    let tariffs = subproblem.tariffs.iter().filter(is_ready).cloned().collect();
    Some(Subproblem { plan: Plan::Current, pins: Some(pins), tariffs, ..subproblem.clone() })
}

/// The set-ups on which no job waits for room: one for each lead, and for each quota that could hold a job back.
pub(super) fn roomy_setups(subproblem: &Subproblem) -> Vec<(Millis, Hosts)> {
    let can_bind = |&quota: &u32| subproblem.kind() != Kind::Vm && (quota as usize) < subproblem.job_count();
    let setup = |tariff: &Tariff| (tariff.lead, Hosts::OneEach { quota: tariff.offer.max_instances.filter(can_bind) });
    subproblem.tariffs.iter().map(setup).sorted().dedup().collect()
}

/// Sets of VMs on which jobs wait for room and still end in time, one for each timetable that comes of it.
pub(super) struct CrampedSetups {
    /// The cheapest first.
    pub(super) hosts: Vec<Hosts>,
    /// Whether every such timetable is among them.
    pub(super) is_complete: bool,
}

/// Tries every number of VMs of every one of `tariffs`, from its largest useful size down.
///
/// A size between a timetable's peak and the size that it was made on gives the same timetable: each job still fits
/// where it started, and still nowhere sooner. So the next sizes to try are those just below the peak in one capacity.
pub(super) fn cramped_setups(subproblem: &Subproblem, tariffs: &[Tariff]) -> CrampedSetups {
    let (project, lead) = (&*subproblem.project, subproblem.least_lead());
    let today = |hosts: Hosts| Timetable::today(project, &subproblem.limits, lead, hosts);
    let roomy = today(Hosts::OneEach { quota: None }).filter(|_| project.kind == Kind::Vm);
    // Without locks, less room can only delay each job.
    let Some(roomy) = roomy.filter(|roomy| roomy.end() <= subproblem.due() || subproblem.has_locks()) else {
        return CrampedSetups { hosts: Vec::new(), is_complete: true };
    };
    let roomy: Pins = roomy.requests().collect();
    let hours = (subproblem.due() - lead).hours() * (1.0 + NOISE);
    let holds_the_work = |count: usize, size: Size| {
        let has_room = |(&area, amount): (&f64, f64)| area <= amount * count as f64 * hours;
        project.largest.fits(size) && project.area.0.iter().zip(size.natural()).all(has_room)
    };

    let mut tried: BTreeMap<Hosts, Option<(Pins, Millis, Size)>> = BTreeMap::new();
    let mut cheapest: BTreeMap<Pins, (f64, Hosts)> = BTreeMap::new();
    let mut placements = 0;
    'search: for count in 1..=project.activities.len() {
        let is_on_sale = |tariff: &&Tariff| tariff.offer.max_instances.is_none_or(|most| count <= most as usize);
        for tariff in tariffs.iter().filter(is_on_sale).unique_by(|tariff| tariff.contract.offer()) {
            let (mut sizes, mut seen) = (vec![tariff.offer.largest().meet(project.total)], BTreeSet::new());
            while let Some(size) = sizes.pop() {
                if !holds_the_work(count, size) || !seen.insert(size) {
                    continue;
                }
                if placements > MOST_PLACEMENTS {
                    break 'search;
                }
                let hosts = Hosts::Vms { count, size };
                let timetable = tried.entry(hosts).or_insert_with(|| {
                    placements += count * project.activities.len();
                    let timetable = today(hosts)?;
                    let peak = timetable.peaks.iter().copied().fold(Size::ZERO, Size::join);
                    Some((timetable.requests().collect(), timetable.end(), peak))
                });
                let Some((pins, end, peak)) = timetable else { continue };
                if *end <= subproblem.due() && *pins != roomy {
                    let bought = tariff.offer.size_for(*peak).unwrap_or(size);
                    let cost = count as f64 * tariff.estimate.cost(bought, *end - lead);
                    let known = cheapest.entry(pins.clone()).or_insert((cost, hosts));
                    known.0 = known.0.min(cost);
                }
                sizes.extend((0..4).filter_map(|dimension| {
                    let mut smaller = size;
                    smaller.0[dimension] = tariff.offer.sizes[dimension].at_most(peak.0[dimension] - 1)?;
                    Some(smaller)
                }));
            }
        }
    }
    let is_complete = placements <= MOST_PLACEMENTS && cheapest.len() <= MOST_QUEUED;
    let by_cost = cheapest.into_values().k_smallest_by(MOST_QUEUED, |a, b| a.0.total_cmp(&b.0));
    CrampedSetups { hosts: by_cost.map(|(_, hosts)| hosts).collect(), is_complete }
}
