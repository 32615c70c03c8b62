//! Where reserving starts to beat pay-as-you-go, for one offer and across offers.

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::best_choices::{BestChoice, best_choices};
use super::question::Question;
use super::result::Context;
use super::today;
use crate::base::input::InputError;
use crate::base::units::money::tolerance;
use crate::base::units::{Holding, Millis, NOISE, Size};
use crate::catalog::{Billing, Kind, Pooling};
use crate::cost::bill;
use crate::demand::{Demand, Pulse, peak_of_one_run};
use crate::deployment::{Checked, Commitment, Contract, Instance, Rules};
use crate::problem::{Problem, Purchase, Setup};
use crate::solver::Options;

/// Runs that come more often than every few seconds are not looked at.
const MOST_RUNS_A_MONTH: usize = 1 << 17;
const MOST_COMPARED: usize = 12;
const CURVE_POINTS: usize = 73;

/// When reserving pays.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Breakevens {
    /// What the figures refer to.
    #[serde(flatten)]
    pub context: Context,
    /// The stated demand.
    pub runs_per_month: f64,
    /// One for each pre-invoiced billing of each offer that also has pay-as-you-go. Today's offer comes first.
    pub breakevens: Vec<Breakeven>,
    /// The best choice over all offers, as evenly spaced runs get more frequent.
    pub best_choices: Vec<BestChoice>,
}

/// The point from which a pre-invoiced billing costs no more than pay-as-you-go, with today's plan on that offer.
/// It is taken over one whole term. An absent figure means never.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Breakeven {
    /// The offer's name in its catalog.
    pub offer: String,
    /// The pre-invoiced billing's name.
    pub billing: String,
    /// Its term.
    pub term: Millis,
    /// How many instances or slots are committed to: what one run needs. Absent for a pool that counts none.
    pub count: Option<usize>,
    /// Their capacities together.
    pub size: Size,
    /// What the commitment costs in a year.
    pub yearly_cost: f64,
    /// The billed hours a year for which it must be in use.
    pub hours_per_year: Option<f64>,
    /// The same as a share of the year, from 0 to 1.
    pub utilization: Option<f64>,
    /// The fewest evenly spaced runs a month at which it wins.
    pub runs_per_month: Option<usize>,
    /// The count from which it keeps winning. It is higher where more runs first make better use of each paid period.
    pub always_from_runs_per_month: Option<usize>,
    /// The billed hours a year that it would cover at the stated demand.
    pub hours_today: f64,
    /// What it saves in a year at the stated demand. Negative for a loss.
    pub yearly_saving: f64,
    /// The month of its term, from 1, in which it has paid for itself at the stated demand.
    pub payback_month: Option<usize>,
    /// The yearly cost of the same capacity pay-as-you-go, at evenly spaced hours from none to the whole year.
    #[serde(skip)]
    pub(crate) curve: Vec<f64>,
}

/// Finds where each pre-invoiced billing starts to win, and at how many runs a month the best offer changes.
pub fn breakeven(problem: &Problem, options: &Options) -> Result<Breakevens, InputError> {
    compare(problem, options, best_choices)
}

/// Without the best choices, which take searches.
pub(super) fn points(problem: &Problem, options: &Options) -> Result<Breakevens, InputError> {
    compare(problem, options, |_, _, _| Ok(Vec::new()))
}

fn compare(
    problem: &Problem,
    options: &Options,
    best_choices: fn(&Problem, &Options, Millis) -> Result<Vec<BestChoice>, InputError>,
) -> Result<Breakevens, InputError> {
    let market = &problem.workload.market;
    let is_chosen = |index: &usize| options.filter.allows_any_kind(&market.offers[*index]);
    let chosen = (0..market.searched).filter(is_chosen).collect_vec();
    // Naming only a service asks about that service, and leaves the choice of instances open.
    let names_a_host = chosen.is_empty() || chosen.iter().any(|&index| market.offers[index].kind != Kind::Service);
    let options =
        &Options { filter: if names_a_host { options.filter.clone() } else { Default::default() }, ..options.clone() };
    let question = Question::new(problem, options)?;
    let deadline = question.deadline();
    let mut context = question.context(Some(deadline));
    context.notes.extend(question.assumed_deadline_note());

    context.notes.extend(
        (!question.scope.is_fixed()).then(|| "Break-even points are for mean durations and today's shards.".to_owned()),
    );
    let hosts = question.scope.places.concat();
    let is_todays = |term: &Purchase| problem.current.as_ref().is_some_and(|today| today.purchase.offer == term.offer);
    let is_open = |offer: usize| {
        market.offers[offer].kind == Kind::Service
            || hosts.contains(&offer)
            || is_todays(&Purchase { offer, billing: 0 })
    };
    let terms = chosen
        .iter()
        .filter(|&&offer| is_open(offer))
        .filter(|&&offer| market.offers[offer].pay_as_you_go().is_some())
        .flat_map(|&offer| {
            market.offers[offer]
                .billings
                .iter()
                .positions(|billing| billing.term.is_some())
                .map(move |billing| Purchase { offer, billing })
        });
    let terms = terms.collect_vec();
    let mut comparisons: Vec<(f64, Comparison)> =
        (terms.par_iter().filter_map(|&term| Comparison::new(problem, term, &hosts)))
            .map(|comparison| (bill(&comparison.metered, &question.scope.sample).cost.overall, comparison))
            .collect();
    let unable = terms.len() - comparisons.len();
    if unable > 0 {
        context.notes.push(format!(
            "{unable} of the billings are left out, since their offers cannot run today's plan or have nothing to supply."
        ));
    }
    // A catalog has hundreds of types, so of each provider's only the cheapest that is fast enough is compared.
    if comparisons.len() > MOST_COMPARED {
        let fastest = comparisons.iter().map(|(_, comparison)| comparison.metered.duration()).min().unwrap_or_default();
        let is_late = |comparison: &Comparison| comparison.metered.duration() > deadline.max(fastest.scaled(1.1));
        comparisons.sort_by(|a, b| is_late(&a.1).cmp(&is_late(&b.1)).then(a.0.total_cmp(&b.0)));
        let offers = comparisons.iter().map(|(_, comparison)| comparison.term.offer);
        let cheapest = offers
            .unique_by(|&offer| (&market.offers[offer].provider.name, market.offers[offer].kind as usize))
            .collect_vec();
        comparisons.retain(|(_, comparison)| is_todays(&comparison.term) || cheapest.contains(&comparison.term.offer));
        context.notes.push(
            "Of each provider, only the cheapest offer for today's plan is compared; --offer names others.".to_owned(),
        );
    }
    let mut found: Vec<(Purchase, Breakeven)> =
        comparisons.par_iter().filter_map(|(_, comparison)| Some((comparison.term, comparison.breakeven()?))).collect();
    found.sort_by_key(|(term, point)| {
        (!is_todays(term), market.offers[term.offer].kind, (point.yearly_cost * 100.0) as i64)
    });
    if found.iter().any(|(_, point)| point.term > problem.workload.demand.horizon) {
        context.notes.push("A term that is longer than the horizon pays only if the demand lasts as long.".to_owned());
    }
    Ok(Breakevens {
        runs_per_month: problem.workload.demand.runs / problem.workload.demand.horizon.over(Millis::MONTH),
        breakevens: found.into_iter().map(|found| found.1).collect(),
        best_choices: best_choices(problem, options, deadline)?,
        context,
    })
}

/// Today's plan on one offer, without and with a commitment to what one run needs.
struct Comparison<'a> {
    problem: &'a Problem,
    term: Purchase,
    metered: Checked,
    committed: Checked,
    holding: Holding,
}

impl<'a> Comparison<'a> {
    fn new(problem: &'a Problem, term: Purchase, hosts: &[usize]) -> Option<Comparison<'a>> {
        let offers = &problem.workload.market.offers;
        let (offer, current) = (&offers[term.offer], problem.current.as_ref());
        let on = |host: usize, services: Vec<Purchase>| {
            let same = current.filter(|current| current.purchase.offer == host);
            let purchase = Purchase { offer: host, billing: offers[host].pay_as_you_go().unwrap_or(0) };
            let (size, instances) = (same.and_then(|same| same.size), same.and_then(|same| same.instances));
            today::started_for_one_run(&problem.workload, &Setup { purchase, size, instances, services })
        };
        let metered = if offer.kind == Kind::Service {
            let service = Purchase { billing: offer.pay_as_you_go()?, ..term };
            current
                .map(|current| current.purchase.offer)
                .iter()
                .chain(hosts)
                .find_map(|&host| on(host, vec![service]))?
        } else {
            on(term.offer, current.map(|current| current.services.clone()).unwrap_or_default())?
        };

        let billing = &offer.billings[term.billing];
        let is_compared = |instance: &Instance| instance.contract.offer() == term.offer;
        let held = |instance: &Instance| Pulse {
            from: instance.start + offer.unbilled_startup(),
            to: instance.end,
            holding: Holding::instance(instance.size),
        };
        let pulses = match offer.kind {
            Kind::Service => metered.slot_pulses(&metered.footprints(metered.workload())).concat(),
            _ => metered.instances.iter().filter(|instance| is_compared(instance)).map(held).collect(),
        };
        let mut committed = metered.unchecked();
        let holding = match billing.term?.pooling {
            _ if offer.is_reserved(billing) => pulses.iter().fold(Holding::default(), |sum, pulse| sum + pulse.holding),
            Pooling::Capacity => peak_of_one_run(&pulses),
            Pooling::Hourly => {
                Holding::instance(pulses.iter().fold(Size::ZERO, |size, pulse| size.join(pulse.holding.size)))
            }
        };
        if offer.is_reserved(billing) {
            let reserved = Contract::standing(&problem.workload.market, term, true)?;
            committed
                .instances
                .iter_mut()
                .filter(|instance| is_compared(instance))
                .for_each(|instance| instance.contract = reserved);
        } else {
            committed.commitments.push(Commitment { purchase: term, holding });
        }
        let committed = Checked::new(metered.workload(), committed, Rules::MAY_QUEUE).ok()?;
        (!pulses.is_empty()).then_some(Comparison { problem, term, metered, committed, holding })
    }

    /// Over the demand's horizon.
    fn saving(&self, demand: &Demand) -> f64 {
        bill(&self.metered, demand).cost.overall - bill(&self.committed, demand).cost.overall
    }

    fn breakeven(&self) -> Option<Breakeven> {
        let offer = &self.problem.workload.market.offers[self.term.offer];
        let (billing, metered) = (&offer.billings[self.term.billing], &offer.billings[offer.pay_as_you_go()?]);
        let (term, year) = (billing.term?.length, Millis::YEAR.hours());
        // A reserved VM keeps its disk all year. Beside a pool, both sides pay the same for disks.
        let disk = if offer.is_reserved(billing) { offer.disk_price().of(self.holding.quantity()) * year } else { 0.0 };
        let yearly_cost = billing.price.of(self.holding.quantity()) * year + disk;
        let metered_cost = |share: f64| {
            metered.price.of(self.holding.quantity()) * year * paid_share(metered, share, self.holding.count)
                + disk * share
        };
        let share_at = |cost: f64| {
            let bisect = |(low, high): (f64, f64), _| {
                if metered_cost(f64::midpoint(low, high)) < cost {
                    (f64::midpoint(low, high), high)
                } else {
                    (low, f64::midpoint(low, high))
                }
            };
            ((0..60).fold((0.0, 1.0), bisect).1 * 1e12).round() / 1e12
        };
        let utilization = (metered_cost(1.0) > yearly_cost * (1.0 + NOISE)).then(|| share_at(yearly_cost));
        let yearly_saving = self.saving(&self.problem.workload.demand.over(term)) / term.over(Millis::YEAR);
        let avoided = yearly_saving + yearly_cost;
        let months = (yearly_cost / avoided * term.over(Millis::MONTH) - NOISE).ceil().max(1.0);
        let runs_per_month = utilization.and_then(|_| self.fewest_runs(term, yearly_cost));
        let counts = offer.has_one_shape() || offer.is_reserved(billing);
        Some(Breakeven {
            offer: offer.name.clone(),
            billing: billing.name.clone(),
            term,
            count: counts.then_some(self.holding.count as usize),
            size: self.holding.size + (offer.sold(offer.smallest()) - offer.smallest()) * self.holding.count,
            yearly_cost,
            hours_per_year: utilization.map(|share| (share * year * 1e6).round() / 1e6),
            utilization,
            runs_per_month,
            always_from_runs_per_month: runs_per_month.map(|first| self.keeps_winning_from(first, term)),
            hours_today: (share_at(avoided) * year * 1e3).round() / 1e3,
            yearly_saving,
            payback_month: (yearly_saving >= 0.0 && avoided > 0.0).then_some(months as usize),
            curve: (0..CURVE_POINTS).map(|point| metered_cost(point as f64 / (CURVE_POINTS - 1) as f64)).collect(),
        })
    }

    fn wins_at(&self, runs: usize, term: Millis) -> bool {
        self.saving(&Demand::monthly(runs, term).sample()) >= -tolerance(0.0)
    }

    /// Pay-as-you-go can fall as runs get closer, since they then share paid periods. Counts are tried 2% apart.
    fn keeps_winning_from(&self, first: usize, term: Millis) -> usize {
        let offer = &self.problem.workload.market.offers[self.term.offer];
        let paid = offer.billings.iter().map(|billing| billing.period.max(billing.minimum)).max().unwrap_or_default();
        let shortest =
            self.metered.instances.iter().map(|instance| instance.end - instance.start).min().unwrap_or_default();
        // Once runs overlap nothing is idle any more.
        let most = if offer.kind == Kind::Vm && paid > Millis::MINUTE {
            Millis::MONTH.over(shortest.max(Millis::MINUTE)) as usize
        } else {
            0
        };
        let counts = std::iter::successors(Some(most), |&runs| (runs > first).then(|| runs - 1 - runs / 50));
        let loses = counts.filter(|&runs| runs > first).find(|&runs| !self.wins_at(runs, term));
        loses.and_then(|loses| (loses..=most).find(|&runs| self.wins_at(runs, term))).unwrap_or(first)
    }

    /// Each count is judged by the two real bills, so periods, minimums and overlapping runs all count.
    fn fewest_runs(&self, term: Millis, yearly_cost: f64) -> Option<usize> {
        let saving = |runs: usize| self.saving(&Demand::monthly(runs, term)) / term.over(Millis::YEAR);
        let wins = |runs: usize| saving(runs) >= -tolerance(0.0);
        // No run avoids more than one on its own does, which usually gives the answer at once.
        let avoided = saving(1) + yearly_cost;
        let has_steps = self.problem.workload.market.offers[self.term.offer]
            .billings
            .iter()
            .any(|billing| billing.included.is_some());
        let at_least = if avoided > 0.0 && !has_steps {
            (yearly_cost / avoided * (1.0 - 1e-4)).min(MOST_RUNS_A_MONTH as f64) as usize
        } else {
            0
        };
        let (mut loses, mut step) = (at_least.saturating_sub(1), 1);
        while !wins(loses + step) {
            (loses, step) = (loses + step, step * 2);
            (loses + step <= MOST_RUNS_A_MONTH).then_some(())?;
        }
        while step > 1 {
            step /= 2;
            loses += if wins(loses + step) { 0 } else { step };
        }
        Some(loses + 1)
    }
}

/// The share of a month's list price that `count` instances pay for being in use for `share` of it.
fn paid_share(metered: &Billing, share: f64, count: i64) -> f64 {
    let free = metered.free_hours(Millis::YEAR) / Millis::YEAR.hours() / count.max(1) as f64;
    metered.sustained((share - free).max(0.0))
}
