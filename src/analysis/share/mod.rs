//! Several suites on one VM: its size, and the offset of every stage.

mod result;

pub use result::{SharedVm, Shares, StaggeredSuite};

use std::time::Duration;

use itertools::Itertools;
use rayon::prelude::*;

use super::params::{FREE_RUN_STEPS, LEFT_SHIFT_STEPS};
use super::result::FORMAT;
use crate::base::input::InputError;
use crate::base::units::{Millis, Size, money};
use crate::catalog::Kind;
use crate::cost::standing_bill;
use crate::problem::{Purchase, Sharing, usable_size};
use crate::solver::Options;
use crate::solver::budget::{Budget, Clock};
use crate::solver::outcome::{Basis, Outcome, Proof};
use crate::solver::share::left_shift::left_shift;
use crate::solver::share::load::{Offsets, SharedLoad};
use crate::solver::share::obstacle::SharingObstacle;
use crate::solver::share::race::search_offsets;
use crate::solver::share::shelf::{Goal, Shelf, StandingVm};
use crate::solver::share::stagger::Stagger;
use result::staggered;

/// Picks the VM, its capacities and every suite's stage offsets.
///
/// With `size`, the VM is held at that size and its peak is flattened instead. Of `options`, the objective, the filter,
/// `top` and the settings of the search apply.
pub fn share(sharing: &Sharing, size: Option<Size>, options: &Options) -> Result<Shares, InputError> {
    options.validate()?;
    let closing = Duration::from_millis(10 + 2 * sharing.suites.len() as u64);
    let clock = options.clock_leaving(closing);
    let load = SharedLoad::new(sharing)?;
    let on_offer = Shelf::new(&load, options)?;
    let fixed = size.map(|size| fixed_vms(sharing, size, options)).transpose()?;
    let open = |purchases: &[Purchase], size, need| sharing.market.offers[purchases[0].offer].with_disk_for(size, need);
    let peaks = fixed.as_ref().map(|(purchases, size)| Shelf::within(&load, open(purchases, *size, Size::UNLIMITED)));
    let shelf = peaks.as_ref().unwrap_or(&on_offer);

    let found = search_offsets(&load, shelf, options, &clock);
    let score = found.rows.first().map(|offsets| shelf.score(load.size_for(&load.peak(offsets))));
    let flattest = Outcome::new(score, Basis::FixedJobs, found.proof.clone()).is_optimal();
    let mut recommendations = Vec::new();
    if let Some(offsets) = found.rows.first() {
        let offsets = &left_shift(&load, offsets.clone(), &mut Budget::new(&clock, LEFT_SHIFT_STEPS));
        let vms = match &fixed {
            Some((purchases, size)) => {
                let size = open(purchases, *size, load.size_for(&load.peak(offsets)));
                purchases.iter().map(|&purchase| (purchase, size)).collect()
            }
            None => holding(&on_offer, load.size_for(&load.peak(offsets))),
        };
        recommendations = rank(&load, offsets, vms, options);
        let (stagger, size) = (Stagger::new(&load, offsets), recommendations[0].instances[0].size);
        let unlimited = Clock::new(&Default::default(), None);
        recommendations[0].suites.par_iter_mut().enumerate().for_each(|(index, suite)| {
            suite.free_runs = Some(stagger.free_runs(
                index,
                size,
                &mut Budget::new(&unlimited, FREE_RUN_STEPS / sharing.suites.len() as u64),
            ));
        });
    }
    let value = recommendations.first().map(|best| options.objective.of(best.cost));
    let outcome = match recommendations.first().filter(|_| fixed.is_some()) {
        // The search only flattened the peak. Whether the size could be had for less is another question.
        Some(best) => {
            let (purchases, size) = (fixed.iter().flat_map(|fixed| &fixed.0), best.instances[0].size);
            let floor = least_at_size(
                &load,
                purchases.copied().chain(on_offer.vms.iter().map(|vm| vm.purchase)),
                size,
                options,
            );
            Outcome::new(value, Basis::FixedJobs, Proof::at_least(floor, Basis::FixedJobs))
        }
        None => Outcome::new(value, Basis::FixedJobs, found.proof),
    };
    let (current, mut notes) = before(&load, &on_offer);
    let suites = recommendations.iter().take(1).flat_map(|best| &best.suites);
    let latest =
        suites.max_by_key(|suite| suite.stage_offsets[0]).filter(|suite| suite.stage_offsets[0] > Millis::HOUR);
    notes.extend(latest.map(|suite| {
        format!("`{}` starts {} later than today: `max_delay` limits that.", suite.name, suite.stage_offsets[0])
    }));
    Ok(Shares {
        format: FORMAT,
        name: sharing.name.clone(),
        currency: sharing.market.currency.clone(),
        horizon: sharing.horizon,
        confidence: sharing.confidence.map(|confidence| confidence.0),
        cycle: load.scene_length,
        objective: options.objective,
        prices: sharing.market.providers.clone(),
        notes,
        current,
        lower_bound: outcome.lower_bound(),
        optimal: outcome.is_optimal() && flattest,
        flattest: (fixed.is_some() && value.is_some()).then_some(flattest),
        interrupted: options.control.is_interrupted(),
        recommendations,
        obstacle: outcome.obstacle().map(|obstacle| explain(&obstacle, fixed.is_some())),
    })
}

/// The VMs that hold `peak`, best first.
fn holding(shelf: &Shelf, peak: Size) -> Vec<(Purchase, Size)> {
    let overall = |goal: Goal, size| if let Goal::Money { whole, .. } = goal { whole.of_size(size) } else { 0.0 };
    let key = |&(vm, size, score): &(&StandingVm, Size, f64)| [score, overall(vm.goal, size)].map(money::in_order);
    shelf.holding(peak).sorted_by_key(key).map(|(vm, size, _)| (vm.purchase, size)).collect()
}

/// One option for each provider and billing.
fn rank(load: &SharedLoad, offsets: &Offsets, vms: Vec<(Purchase, Size)>, options: &Options) -> Vec<SharedVm> {
    let (offers, suites) = (&load.sharing.market.offers, staggered(load, offsets));
    let differing = vms
        .into_iter()
        .unique_by(|(vm, _)| (&offers[vm.offer].provider.name, &offers[vm.offer].billings[vm.billing].name));
    let vm = |(index, (purchase, size))| SharedVm {
        rank: Some(index + 1),
        ..SharedVm::new(load, offsets, &suites, purchase, size)
    };
    differing.take(options.top).enumerate().map(vm).collect()
}

/// What an existing VM of that size is bought as: today's set-up, or else whatever sells the size, cheapest first.
fn fixed_vms(sharing: &Sharing, size: Size, options: &Options) -> Result<(Vec<Purchase>, Size), InputError> {
    let offers = &sharing.market.offers;
    if let Some(today) = sharing.current.as_ref().filter(|today| options.filter.allows(&offers[today.purchase.offer])) {
        return Ok((
            vec![today.purchase],
            today.resized(&offers[today.purchase.offer], size).map_err(InputError::new)?,
        ));
    }
    let usable = |offer: usize| usable_size(&offers[offer], size).ok().filter(|_| offers[offer].kind == Kind::Vm);
    let selling = options.filter.select(&sharing.market)?.offers.into_iter().filter(|&offer| usable(offer).is_some());
    let purchases = selling.flat_map(|offer| {
        offers[offer]
            .billings
            .iter()
            .positions(|billing| !billing.is_spot())
            .map(move |billing| Purchase { offer, billing })
    });
    let value = |purchase: &Purchase| {
        let offer = &offers[purchase.offer];
        standing_bill(
            offer,
            &offer.billings[purchase.billing],
            usable(purchase.offer).unwrap_or(size),
            Default::default(),
            sharing.horizon,
        )
        .cost
        .overall
    };
    let mut purchases = purchases.sorted_by(|a, b| value(a).total_cmp(&value(b))).collect_vec();
    let room = purchases.first().and_then(|cheapest| usable(cheapest.offer)).ok_or_else(|| {
        InputError::new(format!("no VM is sold with {size}: give every capacity, in a size that is on sale"))
    })?;
    purchases.retain(|purchase| usable(purchase.offer) == Some(room));
    Ok((purchases, room))
}

/// The suites as they run today, and what to say about that.
fn before(load: &SharedLoad, on_offer: &Shelf) -> (Option<SharedVm>, Vec<String>) {
    let (offsets, offers) = (load.unstaggered(), &load.sharing.market.offers);
    let peak = load.size_for(&load.peak(&offsets));
    let vm = match &load.sharing.current {
        Some(today) => {
            let offer = &offers[today.purchase.offer];
            today
                .size
                .map(|size| offer.with_disk_for(size, peak))
                .or_else(|| offer.size_for(peak))
                .map(|size| (today.purchase, size))
        }
        None => holding(on_offer, peak).into_iter().next(),
    };
    let mut notes = on_offer.notes.clone();
    notes.extend(load.sharing.confidence.map(|confidence| {
        format!("Room is kept for every job of a cycle to end in time at {confidence} confidence, on a full VM.")
    }));
    notes.extend(
        vm.filter(|(_, size)| !peak.fits(*size))
            .map(|_| format!("Today's VM is overloaded: its suites need {peak} at their peak.")),
    );
    notes.extend(load.check(&offsets).err().map(|broken| format!("Without delays, {broken}.")));
    notes.extend((load.sharing.current.is_none() && vm.is_some()).then(|| {
        "No [current] is given, so \"before\" is the best VM that holds the suites without delays.".to_owned()
    }));
    (vm.map(|(purchase, size)| SharedVm::new(load, &offsets, &staggered(load, &offsets), purchase, size)), notes)
}

/// The best objective of any of `purchases` that is sold in that size.
fn least_at_size(load: &SharedLoad, purchases: impl Iterator<Item = Purchase>, size: Size, options: &Options) -> f64 {
    let (market, horizon) = (&load.sharing.market, load.sharing.horizon);
    let value = |purchase: Purchase| {
        let offer = &market.offers[purchase.offer];
        let usable = offer.with_disk_for(usable_size(offer, size).ok()?, Size::ZERO);
        Some(options.objective.of(standing_bill(offer, market.billing(purchase), usable, load.used, horizon).cost))
    };
    purchases.filter_map(value).fold(f64::INFINITY, f64::min)
}

fn explain(obstacle: &SharingObstacle, is_fixed: bool) -> String {
    match obstacle {
        SharingObstacle::Deadline { suite, takes } => {
            format!("the stages of `{suite}` take {takes}, which is the shortest deadline that it can meet")
        }
        SharingObstacle::Stage { suite, stage, lock, needed, limit } => {
            format!("stage {stage} of `{suite}` needs {needed} of `{lock}` at once, and its limit is {limit}")
        }
        SharingObstacle::Lock { lock, limit, share } => {
            format!(
                "the suites need `{lock}`, which is limited to {limit} at once, for {:.0}% of the time",
                100.0 * share
            )
        }
        SharingObstacle::Size { least } => {
            let what = if is_fixed { "that size has" } else { "any VM on offer has" };
            format!("however they are staggered, the suites need at least {least}, which is more than {what}")
        }
        SharingObstacle::Exhausted => {
            "no offsets keep the suites within the VM's size and the resources' limits".to_owned()
        }
    }
}
