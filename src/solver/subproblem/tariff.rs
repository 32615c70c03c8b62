//! The ways in which an offer can be bought, each with a cost that depends on one instance alone.
//!
//! The true bill is not a sum over instances: pools and free minutes are shared. So each tariff has an estimate, which
//! guides the search, and a floor, which the bill never falls below and on which every bound rests.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::formula::{Curve, Formula, Meter};
use crate::base::units::{Millis, NOISE, Price, Size};
use crate::catalog::{Billing, Kind, Offer};
use crate::cost::{Overflow, started};
use crate::demand::Demand;
use crate::deployment::Contract;
use crate::problem::{Purchase, Workload};
use crate::solver::params::VARIANTS;
use crate::solver::scope::Scope;

#[derive(Debug, Clone)]
pub(crate) struct Tariff<'a> {
    pub(crate) offer: &'a Offer,
    pub(crate) contract: Contract,
    /// A tariff of many standing copies also stands for somewhat fewer, down to this many. Its floor is theirs.
    pub(crate) fewest_copies: usize,
    /// From its request until its first job can start.
    pub(crate) lead: Millis,
    /// The most time from its first job's start to its last job's end.
    pub(crate) longest: Millis,
    pub(crate) estimate: Formula,
    pub(crate) floor: Formula,
    /// Whether the estimate is the true bill, where no pool is bought.
    pub(crate) is_exact: bool,
    /// Where a pool can be bought: the least share of the time in which it is idle.
    pub(crate) pool_idle: Option<f64>,
    /// What counts as testing for one hour of use in every run.
    pub(crate) worth: Price,
    /// The billed time in each run for which the whole instance counts as used.
    pub(crate) overhead: Millis,
}

impl<'a> Tariff<'a> {
    /// Its times, without its formulas.
    pub(crate) fn unpriced(workload: &'a Workload, contract: Contract, deadline: Millis) -> Tariff<'a> {
        let (offer, billing) = (&workload.market.offers[contract.offer()], workload.market.billing(contract.meter()));
        let lead = contract.lead(workload);
        Tariff {
            offer,
            contract,
            fewest_copies: contract.copies(),
            lead,
            longest: offer.max_duration.map_or(deadline, |most| deadline.min(offer.startup + most))
                - lead
                - workload.instance_teardown,
            estimate: Formula::default(),
            floor: Formula::default(),
            is_exact: billing.included.is_none()
                && billing.sustained_use.is_empty()
                && !offer.is_pool(billing)
                && !billing.is_spot(),
            pool_idle: None,
            worth: billing.price * workload.demand.runs,
            overhead: workload.instance_setup
                + workload.instance_teardown
                + if contract.stays_on() { Millis::ZERO } else { offer.billed_startup },
        }
    }

    pub(crate) fn billing(&self) -> &'a Billing {
        &self.offer.billings[self.contract.meter().billing]
    }

    /// The boot disk comes on top of every formula, at full price.
    fn add_disk(&mut self, demand: &Demand) {
        let (disk, copies) = (self.offer.disk_price(), self.contract.copies() as f64);
        self.worth += disk * demand.runs;
        if !self.contract.stays_on() {
            self.floor.rate += disk * demand.runs;
        }
        if self.contract.is_cold() {
            self.estimate.rate += disk * demand.runs;
        }
        self.estimate.flat += disk * (demand.horizon.hours() * copies);
        self.floor.flat += disk * (demand.horizon.hours() * self.fewest_copies as f64);
    }

    /// Whether `other` never does better than this one, at any size and length.
    fn beats(&self, other: &Tariff) -> bool {
        let is_same_offer = self.contract.offer() == other.contract.offer();
        let is_available =
            self.offer.max_instances.is_none() || is_same_offer && self.contract.copies() == other.contract.copies();
        if !is_available
            || self.lead > other.lead
            || self.longest < other.longest
            || other.billing().included.is_some()
            || self.billing().is_spot() && !other.billing().is_spot()
        {
            return false;
        }
        let cheaper_at = |mine: Size, theirs: Size| {
            let at_most = |a: Price, b: Price| a.of_size(mine) <= b.of_size(theirs);
            let estimate_at = |busy| self.estimate.cost(mine, busy) <= other.estimate.cost(theirs, busy);
            at_most(self.floor.flat, other.floor.flat)
                && at_most(self.floor.rate, other.floor.rate)
                && (self.floor.is_flat() || self.floor.meter.is_at_most(other.floor.meter))
                && estimate_at(other.longest)
                && estimate_at(Millis::ZERO)
        };
        // Prices are linear in the size, so the corners of the range decide.
        let (smallest, largest) = (other.offer.smallest(), other.offer.largest());
        if other.offer.has_one_shape() {
            let is_cheaper = |theirs| self.offer.size_for(theirs).is_some_and(|mine| cheaper_at(mine, theirs));
            return is_cheaper(smallest) && (smallest == largest || is_cheaper(largest));
        }
        let corner = |bits: usize| {
            Size(std::array::from_fn(|dimension| {
                if bits >> dimension & 1 == 1 { largest.0[dimension] } else { smallest.0[dimension] }
            }))
        };
        is_same_offer && (0..16).map(corner).all(|size| cheaper_at(size, size))
    }
}

/// Drops the tariffs that another one beats on overall cost.
pub(crate) fn undominated(tariffs: Vec<Tariff>) -> Vec<Tariff> {
    const MOST_RIVALS: usize = 500;
    let cost = |tariff: &Tariff| tariff.estimate.cost(tariff.offer.smallest(), Millis::ZERO);
    let mut kept: Vec<Tariff> = Vec::new();
    for tariff in tariffs.into_iter().sorted_by(|a, b| cost(a).total_cmp(&cost(b))) {
        if !kept.iter().rev().take(MOST_RIVALS).any(|rival| rival.beats(&tariff)) {
            kept.push(tariff);
        }
    }
    kept
}

/// What decides how runs share an offer's VMs: its startup, the unbilled part of that, the period and the minimum.
type SharingRule = [Millis; 4];

/// Lists tariffs for one deadline, and remembers the simulations that offers with the same rules share.
pub(crate) struct TariffMaker<'a> {
    workload: &'a Workload,
    sample: &'a Demand,
    is_averaged: bool,
    /// No later than a run can usefully last.
    deadline: Millis,
    /// For how long after its trigger a run can draw on a pool.
    longest_run: Millis,
    shortest_job: Millis,
    reuse: BTreeMap<SharingRule, Arc<[f64]>>,
    /// For each knot, and each number of standing copies from one up, the hours that overflow.
    overflow: BTreeMap<SharingRule, Vec<Vec<(usize, f64)>>>,
    active: BTreeMap<Millis, f64>,
}

impl<'a> TariffMaker<'a> {
    pub(crate) fn new(scope: &'a Scope, deadline: Millis, stated_deadline: Millis) -> Self {
        let (workload, sample, is_averaged) = (&**scope.workload, &scope.sample, scope.averaged.is_some());
        let mut longest_run = scope.averaged.map_or(stated_deadline, |averaged| averaged.longest_run);
        // A queue spreads the load: the runs that may be late can draw on a pool at any time.
        if scope.may_queue(deadline, |offer| offer.billings.iter().any(|billing| billing.term.is_some())) {
            longest_run = workload.demand.horizon;
        }
        let faster = 1.0 / workload.market.speeds().1;
        let lengths = workload.jobs.iter().map(|job| job.phases.into_iter().map(|time| time.scaled(faster)).sum());
        let shortest_job = lengths.min().unwrap_or_default();
        let (reuse, overflow, active) = Default::default();
        TariffMaker { workload, sample, is_averaged, deadline, longest_run, shortest_job, reuse, overflow, active }
    }

    /// Every tariff of an offer. With `pools`, floors allow for the commitments that the bill may add.
    pub(crate) fn all(&mut self, offer: usize, pools: bool, spot: bool) -> Vec<Tariff<'a>> {
        self.workload.market.offers[offer]
            .direct_billings(spot)
            .flat_map(|billing| self.of(Purchase { offer, billing }, pools))
            .collect()
    }

    fn of(&mut self, purchase: Purchase, pools: bool) -> Vec<Tariff<'a>> {
        let (market, demand) = (&self.workload.market, &self.workload.demand);
        let offer = &market.offers[purchase.offer];
        if offer.max_instances == Some(0) {
            return Vec::new();
        }
        let (started, standing) = (Contract::started(market, purchase), Contract::standing(market, purchase, false));
        // A VM whose paid period always lasts until the next run is taken over by it, and so never stops.
        // Where times vary it is still listed as started, which needs a further copy only in the runs that are long.
        let never_stops = standing.is_some() && demand.interval_divides(market.billing(purchase).period);
        let mut tariffs = started
            .filter(|_| !never_stops || self.is_averaged)
            .map(|contract| self.started(contract, pools))
            .into_iter()
            .collect_vec();
        if let Some(contract) = standing.filter(|_| started.is_none() || never_stops || offer.startup > Millis::ZERO) {
            tariffs.extend(self.standing(contract, pools));
        }
        if started.is_none() && demand.copies(self.deadline - offer.startup) > 1 {
            let overflowing = Contract::standing(market, purchase, true).zip(offer.pay_as_you_go());
            tariffs.extend(overflowing.map(|(contract, metered)| self.overflowing(contract, &offer.billings[metered])));
        }
        tariffs.iter_mut().for_each(|tariff| tariff.add_disk(demand));
        tariffs
    }

    /// The least time that is billed for holding a slot for `length`.
    pub(crate) fn least_billed(&self, billing: &Billing, length: Millis) -> Millis {
        if self.is_averaged { length.max(billing.minimum) } else { billing.billed(length) }
    }

    fn preparation(&self) -> Millis {
        self.workload.instance_setup + self.workload.instance_teardown
    }

    /// The most of the time in which a pool can be drawn on, by instances that are billed for at most `billed`.
    pub(crate) fn active_share(&mut self, pool: &Billing, billed: Millis) -> f64 {
        let is_hourly = pool.is_hourly_pool();
        // A run touches the whole of the clock hours in which it starts and ends.
        let reach = self.longest_run + if is_hourly { billed + Millis::HOUR * 2 } else { Millis::ZERO };
        *self.active.entry(reach).or_insert_with(|| self.workload.demand.active_share(reach.max(Millis::TICK)))
    }

    /// The pools that may cover a purchase, each with its money for one unit over the horizon.
    pub(crate) fn pools(&self, purchase: Purchase, pools: bool) -> Vec<(&'a Billing, Price)> {
        let offer = &self.workload.market.offers[purchase.offer];
        let is_metered = offer.billings[purchase.billing].is_metered();
        let usable = |&(index, pool): &(usize, &Billing)| {
            offer.is_pool(pool) && (index == purchase.billing || pools && is_metered)
        };
        let whole_term = |pool: &Billing| pool.price * pool.billed_throughout(self.workload.demand.horizon).hours();
        offer.billings.iter().enumerate().filter(usable).map(|(_, pool)| (pool, whole_term(pool))).collect()
    }

    /// An instance that is started for each run: `bill >= runs x price x billed(busy)`, at the lowest price that
    /// applies.
    ///
    /// Sustained use is granted as for a whole month. Where runs can take over each other's VMs, rounding is dropped. A
    /// pool is drawn on for at most its active share of the time, so an hour from it costs at least its price over that
    /// share.
    fn started(&mut self, contract: Contract, pools: bool) -> Tariff<'a> {
        let mut tariff = Tariff::unpriced(self.workload, contract, self.deadline);
        let (offer, billing, demand) = (tariff.offer, tariff.billing(), &self.workload.demand);
        let meter = Meter { extra: tariff.overhead, period: billing.period, minimum: billing.minimum };
        tariff.estimate = Formula::metered(tariff.worth, meter);
        tariff.floor = Formula::metered(tariff.worth * billing.sustained(1.0), meter);

        let paid_beyond_end =
            if billing.period > Millis::SECOND { meter.billed(tariff.longest) } else { billing.minimum };
        if offer.kind == Kind::Vm && offer.unbilled_startup() + paid_beyond_end > demand.shortest_gap() {
            let (from, to) = (self.shortest_job, tariff.longest);
            let factors = self.reuse.entry(sharing_rule(offer, billing)).or_insert_with(|| {
                let hours = |busy| {
                    started(self.sample, offer, billing, tariff.lead + busy + self.workload.instance_teardown).hours
                };
                Curve::knots(from, to)
                    .map(|busy| hours(busy) / demand.runs / meter.billed(busy).hours().max(NOISE))
                    .collect()
            });
            tariff.estimate.curve = Some(Curve::new(from, to, factors.clone()));
            // However VMs are shared, each start lies in a paid period, and one period holds only so many starts.
            let paid = billing.period.max(billing.minimum);
            let minimum = Millis(billing.period.0 / demand.copies(paid + offer.unbilled_startup()) as i64);
            tariff.floor.meter = Meter { minimum, ..Meter::unrounded(meter.extra) };
            tariff.is_exact = false;
        }
        if offer.is_pool(billing) {
            tariff.floor.meter = Meter::unrounded(meter.extra);
        }
        for (pool, whole_term) in self.pools(contract.meter(), pools) {
            let active = self.active_share(pool, billing.period.max(billing.minimum));
            let pooled = whole_term * (demand.runs / (demand.horizon.hours() * active));
            let is_hourly = pool.is_hourly_pool();
            // A pool of capacity saves the rounding too, which counts most for the shortest instance.
            let shortest = (self.shortest_job + meter.extra).max(Millis::TICK);
            let rounding =
                if is_hourly { 1.0 } else { (shortest + billing.period).max(billing.minimum).over(shortest) };
            if offer.is_pool(billing) {
                tariff.floor.rate = pooled;
            } else if cheaper_of(offer, pooled, tariff.floor.rate * rounding) != tariff.floor.rate * rounding {
                tariff.floor.rate = cheaper_of(offer, pooled, tariff.floor.rate);
                if !is_hourly {
                    tariff.floor.meter = Meter::unrounded(meter.extra);
                }
            }
            tariff.pool_idle = Some(tariff.pool_idle.unwrap_or(1.0).min(1.0 - active));
        }
        if self.is_averaged {
            tariff.floor.meter = tariff.floor.meter.averaged(self.shortest_job);
            if tariff.estimate.curve.is_none() {
                tariff.estimate.meter = meter.averaged(self.shortest_job);
            }
        }
        tariff
    }

    /// A VM that stays on: `bill >= copies x the cheapest price of one copy throughout`, in as many copies as
    /// overlapping runs need.
    fn standing(&mut self, contract: Contract, pools: bool) -> Vec<Tariff<'a>> {
        let (one, demand) = (Tariff::unpriced(self.workload, contract, self.deadline), &self.workload.demand);
        let billing = one.billing();
        let copy = billing.price * (billing.billed_throughout(demand.horizon).hours() * billing.sustained(1.0));
        let pools = self.pools(contract.meter(), pools);
        let cheapest_copy = pools.iter().fold(copy, |cheapest, pool| cheaper_of(one.offer, pool.1, cheapest));
        let mut fewest = demand.copies(self.shortest_job + self.preparation());
        let most = demand
            .copies(self.deadline)
            .max(fewest)
            .min(one.offer.max_instances.map_or(usize::MAX, |limit| limit as usize));
        let mut tariffs = Vec::new();
        while fewest <= most {
            // Many copies are tried in coarser steps. The floor is that of the fewest in the step.
            let copies = (fewest + fewest / VARIANTS.copies_step).min(most);
            tariffs.push(Tariff {
                contract: contract.with_copies(copies),
                fewest_copies: fewest,
                longest: one.longest.min(demand.longest_for(copies) - self.preparation()),
                estimate: Formula::flat(cheapest_copy * copies as f64),
                floor: Formula::flat(cheapest_copy * fewest as f64),
                is_exact: one.is_exact && copies == fewest && cheapest_copy == copy,
                pool_idle: pools.first().map(|_| 0.0),
                ..one.clone()
            });
            fewest = copies + 1;
        }
        // Where the cap allows too few copies for a burst, its runs queue for those that there are.
        if most < demand.copies(self.deadline) || tariffs.is_empty() {
            let (estimate, floor) = (Formula::flat(cheapest_copy * most as f64), Formula::flat(cheapest_copy));
            tariffs.push(Tariff { estimate, floor, is_exact: false, pool_idle: pools.first().map(|_| 0.0), ..one });
        }
        tariffs
    }

    /// A reserved VM, beside which runs that find it busy start one pay-as-you-go: `bill >= one copy + runs x (busy -
    /// the time that this copy has for each run) x the lowest hourly price`.
    fn overflowing(&mut self, contract: Contract, metered: &Billing) -> Tariff<'a> {
        let mut tariff = Tariff::unpriced(self.workload, contract, self.deadline);
        let (offer, billing, demand) = (tariff.offer, tariff.billing(), &self.workload.demand);
        let copy = billing.price * billing.billed_throughout(demand.horizon).hours();
        let (from, to) = (self.shortest_job, tariff.longest);
        let meter = Meter { minimum: Millis::SECOND, ..Meter::unrounded(self.preparation()) };
        let overflow = self.overflow.entry(sharing_rule(offer, metered)).or_insert_with(|| {
            let at_knot = |busy| {
                let length = tariff.lead + busy + self.workload.instance_teardown;
                let overflow = Overflow::new(self.sample, offer, length);
                let most = demand.copies(length - offer.startup);
                let counts = std::iter::successors(Some(1), |&count| {
                    (count < most).then(|| (count + 1 + count / VARIANTS.copies_step).min(most))
                });
                counts.map(|count| (count, overflow.started(count, metered).hours)).collect()
            };
            Curve::knots(from, to).map(at_knot).collect()
        });
        let (one_copy, hour) = (copy.of_size(offer.largest()), metered.price.of_size(offer.largest()).max(NOISE));
        let beyond_one_copy = |(busy, options): (Millis, &Vec<(usize, f64)>)| {
            let in_hours = options.iter().map(|&(count, hours)| (count - 1) as f64 * one_copy / hour + hours);
            in_hours.fold(f64::INFINITY, f64::min) / demand.runs / meter.billed(busy).hours()
        };
        let curve = Curve::new(from, to, Curve::knots(from, to).zip(overflow.iter()).map(beyond_one_copy).collect());
        tariff.estimate = Formula { flat: copy, rate: metered.price * demand.runs, meter, curve: Some(curve) };

        // A copy works at most while some run is going. Work beyond that costs at least the lower of the two prices.
        let active = self.active_share(billing, Millis::ZERO);
        let pools = self.pools(Purchase { billing: offer.pay_as_you_go().unwrap_or(0), ..contract.meter() }, true);
        let whole_terms = pools.iter().map(|pool| pool.1).chain([copy * (1.0 / active)]);
        let metered_throughout = metered.price * (demand.horizon.hours() * metered.sustained(1.0));
        let cheapest = whole_terms.fold(metered_throughout, |cheapest, other| cheaper_of(offer, other, cheapest));
        let interval = Millis((active * demand.horizon.0 as f64 / demand.runs).ceil() as i64);
        let rate = if metered.included.is_some() {
            Price::default()
        } else {
            cheapest * (demand.runs / demand.horizon.hours())
        };
        tariff.floor =
            Formula { flat: copy, rate, meter: Meter::unrounded(self.preparation() - interval), curve: None };
        tariff.is_exact = false;
        tariff
    }
}

fn sharing_rule(offer: &Offer, billing: &Billing) -> SharingRule {
    [offer.startup, offer.unbilled_startup(), billing.period, billing.minimum]
}

/// A price that is at most either of the two at every size on sale. Where they tie, the second.
fn cheaper_of(offer: &Offer, first: Price, second: Price) -> Price {
    if !offer.has_one_shape() {
        return Price::each(|dimension| first.0[dimension].min(second.0[dimension]));
    }
    if first.of_size(offer.smallest()) < second.of_size(offer.smallest()) { first } else { second }
}
