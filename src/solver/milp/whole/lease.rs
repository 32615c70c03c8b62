//! The variables and the cost of one tariff on one instance.

use good_lp::Expression;
use itertools::Itertools;

use super::{TariffChoice, Whole};
use crate::base::units::{INSTANCE, Millis, Size, to_natural};
use crate::catalog::{Kind, Sizes};
use crate::solver::options::Objective;
use crate::solver::subproblem::Subproblem;
use crate::solver::subproblem::formula::Formula;
use crate::solver::subproblem::tariff::Tariff;

impl Whole<'_> {
    /// A size is its least amount plus some parts, each taken or not. That makes size times billed time linear.
    pub(crate) fn lease(&mut self, leader: usize, index: usize, (least, most): (Size, Size)) -> TariffChoice {
        let (subproblem, tariff) = (self.subproblem, &self.subproblem.tariffs[index]);
        let (activity, formula) = (&subproblem.project.activities[leader], formula(subproblem, tariff));
        let (is_chosen, busy) = (self.milp.binary(), self.milp.real(0.0, tariff.longest.seconds()));
        self.milp.require((busy - is_chosen * tariff.longest.seconds()).leq(0));
        self.milp.require((busy - is_chosen * activity.duration.seconds()).geq(0));

        let meter = formula.meter;
        let (shortest_billed, longest_billed) =
            (meter.billed(activity.duration).seconds(), meter.billed(tariff.longest).seconds());
        let billed = self.milp.real(0.0, longest_billed);
        if !formula.is_flat() {
            let mut rounded = busy + is_chosen * meter.extra.seconds();
            if meter.period > Millis::TICK {
                let periods =
                    self.milp.integer(0.0, longest_billed / meter.period.seconds() + 1.0) * meter.period.seconds();
                self.milp.require((periods.clone() - rounded).geq(0));
                rounded = periods;
            }
            self.milp.require((billed - rounded).geq(0));
            self.milp.require((billed - is_chosen * shortest_billed).geq(0));
        }
        self.cost += is_chosen * formula.flat.of_size(least) + billed * (formula.rate.of_size(least) / 3600.0);

        let size = std::array::from_fn(|dimension| {
            let parts = parts(&tariff.offer.sizes[dimension], least.0[dimension], most.0[dimension]);
            let taken = parts.iter().map(|_| self.milp.binary()).collect_vec();
            let added: Expression =
                parts.iter().zip(&taken).map(|(&part, &is_taken)| is_taken * to_natural(part)).sum();
            for (&part, &is_taken) in parts.iter().zip(&taken) {
                self.milp.require((is_taken - is_chosen).leq(0));
                self.cost += is_taken * (formula.flat.0[dimension] * to_natural(part));
                if formula.rate.0[dimension] > 0.0 {
                    let billed_if_taken = self.milp.real(0.0, longest_billed);
                    self.milp.require((billed_if_taken - billed - is_taken * longest_billed).geq(-longest_billed));
                    self.milp.require((billed_if_taken - is_taken * shortest_billed).geq(0));
                    self.cost += billed_if_taken * (formula.rate.0[dimension] * to_natural(part) / 3600.0);
                }
            }
            if !parts.is_empty() {
                self.milp.require(added.clone().leq(to_natural(most.0[dimension] - least.0[dimension])));
            }
            if matches!(tariff.offer.sizes[dimension], Sizes::List(_)) {
                self.milp.require(taken.iter().sum::<Expression>().leq(1));
            }
            added + is_chosen * least.natural()[dimension]
        });
        TariffChoice { tariff: index, least, is_chosen, busy, size }
    }
}

/// With an `instance` price, or a job that takes all of it, what is used of a custom size is not linear in that size.
pub(crate) fn is_linear(subproblem: &Subproblem, tariff: &Tariff) -> bool {
    subproblem.objective == Objective::Overall
        || tariff.worth.0[INSTANCE] == 0.0
            && subproblem.project.activities.iter().all(|activity| !activity.footprint.is_whole)
}

/// The least and the largest useful size for a leader that needs `need`: as one range or, where the objective is not
/// linear over that and the sizes are few, one by one.
pub(crate) fn size_ranges(subproblem: &Subproblem, tariff: &Tariff, need: Size) -> Vec<(Size, Size)> {
    const MOST_LISTED: usize = 30;
    let ample = match subproblem.kind() {
        Kind::Vm => subproblem.project.total,
        Kind::Runner => subproblem.project.largest,
        _ => need,
    };
    let Some((least, most)) =
        tariff.offer.size_for(need).zip(tariff.offer.size_for(ample.meet(tariff.offer.largest())))
    else {
        return Vec::new();
    };
    let amounts = |dimension: usize| {
        let next = move |&amount: &i64| {
            tariff.offer.sizes[dimension].at_least(amount + 1).filter(|&next| next <= most.0[dimension])
        };
        std::iter::successors(Some(least.0[dimension]), next)
    };
    let sizes = (0..4)
        .map(amounts)
        .multi_cartesian_product()
        .map(|amounts| Size(std::array::from_fn(|dimension| amounts[dimension])));
    let sizes = sizes.take(MOST_LISTED + 1).map(|size| (size, size)).collect_vec();
    if is_linear(subproblem, tariff) || sizes.len() > MOST_LISTED { vec![(least, most)] } else { sizes }
}

/// Floors bound the overall cost. Overprovisioning needs the cost itself, since a floor could fall below what is used.
pub(crate) fn formula<'t>(subproblem: &Subproblem, tariff: &'t Tariff) -> &'t Formula {
    if subproblem.objective == Objective::Overall { &tariff.floor } else { &tariff.estimate }
}

/// Amounts whose sums, added to `least`, give the sizes on sale up to `most`. Of a list's, at most one is taken.
fn parts(sizes: &Sizes, least: i64, most: i64) -> Vec<i64> {
    match sizes {
        Sizes::Range { step, .. } => {
            std::iter::successors(Some(*step), |part| Some(2 * part)).take_while(|part| least + part <= most).collect()
        }
        Sizes::List(amounts) => {
            amounts.iter().filter(|&&amount| least < amount && amount <= most).map(|amount| amount - least).collect()
        }
    }
}
