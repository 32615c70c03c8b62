//! The VMs on offer, and what each size of them scores.

use itertools::Itertools;

use super::load::SharedLoad;
use crate::base::input::InputError;
use crate::base::units::{Price, Quantity, Size};
use crate::catalog::{Kind, MemoryByCpu, Sizes};
use crate::cost::standing_price;
use crate::problem::Purchase;
use crate::solver::filter::Filter;
use crate::solver::options::{Objective, Options};
use crate::solver::params::SHARING;
use crate::solver::subproblem::size_grid::{STEPS_SAMPLED, SizeGrid, slack};

/// One VM that stays on, in any of its sizes.
pub(crate) struct StandingVm {
    pub(crate) purchase: Purchase,
    /// The box around its sizes, which is what bounds rest on.
    pub(crate) grid: SizeGrid,
    memory_by_cpu: MemoryByCpu,
    pub(crate) goal: Goal,
}

/// What the search makes small.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// Money over the horizon, less that for `used` at `hourly`.
    Money { whole: Price, hourly: Price, used: Quantity },
    /// The share of a VM of this size that the peak takes.
    Share(Size),
}

pub(crate) struct Shelf {
    pub(crate) vms: Vec<StandingVm>,
    pub(crate) least: Size,
    pub(crate) notes: Vec<String>,
}

impl StandingVm {
    fn size_for(&self, peak: Size) -> Option<Size> {
        self.memory_by_cpu.round_up(self.grid.round_up(peak)?)
    }
}

impl Goal {
    pub(crate) fn of(&self, size: Size) -> f64 {
        match *self {
            Goal::Money { whole, hourly, used } => {
                whole.of_size(size) - hourly.spread(Quantity::instance(size)).of(used)
            }
            Goal::Share(fixed) => {
                let shares = size.0.iter().zip(fixed.0).map(|(&peak, held)| peak as f64 / held.max(1) as f64);
                // The fullest capacity counts most; the others break ties.
                shares.clone().fold(0.0, f64::max) + SHARING.tie_weight * shares.sum::<f64>()
            }
        }
    }
}

impl Shelf {
    /// Every VM that the options allow, under every billing. Those that are too small for any stagger are left out.
    pub(crate) fn new(load: &SharedLoad, options: &Options) -> Result<Shelf, InputError> {
        let (market, least) = (&load.sharing.market, load.least_size());
        // A VM that must stay on is never spot, so that is no loss to report.
        let selection = Filter { spot: true, ..options.filter.clone() }.select(market)?;
        let mut vms = selection.offers.into_iter().filter(|&offer| market.offers[offer].kind == Kind::Vm).collect_vec();
        let speeds = vms.iter().any(|&offer| market.offers[offer].speed != 1.0).then(|| {
            "Stages keep their measured times, so VMs with a speed below 1 are left out, and faster ones gain nothing.".to_owned()
        });
        vms.retain(|&offer| market.offers[offer].speed >= 1.0);
        let notes = [market.notes(), selection.note, speeds].into_iter().flatten().collect();
        if vms.is_empty() {
            return Err(InputError::new("suites share a VM, and none is on offer: add a catalog, or drop a filter"));
        }
        let available = vms.into_iter().filter(|&offer| market.offers[offer].max_instances != Some(0));
        let purchases = available
            .flat_map(|offer| (0..market.offers[offer].billings.len()).map(move |billing| Purchase { offer, billing }));
        let vm = |purchase: Purchase| {
            let offer = &market.offers[purchase.offer];
            (!offer.billings[purchase.billing].is_spot()).then_some(())?;
            let grid = SizeGrid::new(offer.sizes.clone(), least, offer.largest())?;
            let hourly = standing_price(&offer.billings[purchase.billing], load.sharing.horizon);
            let whole = hourly * offer.billings[purchase.billing].billed_throughout(load.sharing.horizon).hours();
            let used = load
                .used
                .into_iter()
                .filter(|_| options.objective == Objective::Overprovisioning)
                .fold(Quantity::default(), |a, b| a + b);
            let (whole, hourly) =
                (whole + offer.disk_price() * load.sharing.horizon.hours(), hourly + offer.disk_price());
            Some(StandingVm {
                purchase,
                grid,
                memory_by_cpu: offer.memory_by_cpu.clone(),
                goal: Goal::Money { whole, hourly, used },
            })
        };
        Ok(Shelf { vms: purchases.filter_map(vm).collect(), least, notes })
    }

    /// Every peak that a VM of size `fixed` holds.
    pub(crate) fn within(load: &SharedLoad, fixed: Size) -> Shelf {
        let least = load.least_size();
        let sizes = std::array::from_fn(|dimension| {
            let needs = load
                .sharing
                .suites
                .iter()
                .flat_map(|suite| &suite.footprints)
                .map(|footprint| footprint.needs.0[dimension]);
            let step = needs.fold(load.base.0[dimension], num_integer::gcd).max(1);
            Sizes::Range { min: 0, max: fixed.0[dimension] / step * step, step }
        });
        let vm = SizeGrid::new(sizes, least, fixed).map(|grid| StandingVm {
            purchase: Purchase { offer: 0, billing: 0 },
            grid,
            memory_by_cpu: MemoryByCpu::default(),
            goal: Goal::Share(fixed),
        });
        Shelf { vms: vm.into_iter().collect(), least, notes: Vec::new() }
    }

    /// The VMs that hold `peak`, each with its smallest such size and that size's score.
    pub(crate) fn holding(&self, peak: Size) -> impl Iterator<Item = (&StandingVm, Size, f64)> {
        self.vms.iter().filter_map(move |vm| vm.size_for(peak).map(|size| (vm, size, vm.goal.of(size))))
    }

    /// Infinite where nothing holds `peak`.
    pub(crate) fn score(&self, peak: Size) -> f64 {
        self.holding(peak).map(|held| held.2).fold(f64::INFINITY, f64::min)
    }

    /// The largest sizes that score below `target`, the roomiest first.
    pub(crate) fn sizes_below(&self, target: f64) -> Vec<Size> {
        let sizes = self.vms.iter().flat_map(|vm| {
            vm.grid
                .staircase(
                    |size| vm.size_for(size).map_or(f64::INFINITY, |size| vm.goal.of(size)),
                    target,
                    STEPS_SAMPLED,
                )
                .steps
        });
        let mut kept: Vec<Size> = Vec::new();
        for size in sizes.sorted_by(|&a, &b| slack(b, self.least).total_cmp(&slack(a, self.least)).then(b.cmp(&a))) {
            kept.extend((kept.len() < 64 && !kept.iter().any(|&larger| size.fits(larger))).then_some(size));
        }
        kept
    }
}
