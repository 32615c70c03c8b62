//! The variables and the cost of one tariff on one instance.

use good_lp::Expression;
use itertools::Itertools;

use crate::base::units::{INSTANCE, Millis, Size, to_natural};
use crate::catalog::{Kind, Sizes};
use crate::search::Objective;
use crate::search::formula::Formula;
use crate::search::setting::Setting;
use crate::search::tariff::Tariff;

use super::{Lease, Whole};

impl Whole<'_> {
    /// A size is its least amount plus some parts, each taken or not. That makes size times billed time linear.
    pub(super) fn lease(&mut self, leader: usize, index: usize, (least, most): (Size, Size)) -> Lease {
        let (setting, tariff) = (self.setting, &self.setting.tariffs[index]);
        let (task, formula) = (&setting.suite.tasks[leader], formula(setting, tariff));
        let (is_chosen, busy) = (self.model.binary(), self.model.real(0.0, tariff.longest.seconds()));
        self.model.require((busy - is_chosen * tariff.longest.seconds()).leq(0));
        self.model.require((busy - is_chosen * task.duration.seconds()).geq(0));

        let meter = formula.meter;
        let (shortest_billed, longest_billed) =
            (meter.billed(task.duration).seconds(), meter.billed(tariff.longest).seconds());
        let billed = self.model.real(0.0, longest_billed);
        if !formula.is_flat() {
            let mut rounded = busy + is_chosen * meter.extra.seconds();
            if meter.period > Millis::TICK {
                let periods =
                    self.model.integer(0.0, longest_billed / meter.period.seconds() + 1.0) * meter.period.seconds();
                self.model.require((periods.clone() - rounded).geq(0));
                rounded = periods;
            }
            self.model.require((billed - rounded).geq(0));
            self.model.require((billed - is_chosen * shortest_billed).geq(0));
        }
        self.cost += is_chosen * formula.flat.of_size(least) + billed * (formula.rate.of_size(least) / 3600.0);

        let size = std::array::from_fn(|lane| {
            let parts = parts(&tariff.offer.sizes[lane], least.0[lane], most.0[lane]);
            let taken = parts.iter().map(|_| self.model.binary()).collect_vec();
            let added: Expression =
                parts.iter().zip(&taken).map(|(&part, &is_taken)| is_taken * to_natural(part)).sum();
            for (&part, &is_taken) in parts.iter().zip(&taken) {
                self.model.require((is_taken - is_chosen).leq(0));
                self.cost += is_taken * (formula.flat.0[lane] * to_natural(part));
                if formula.rate.0[lane] > 0.0 {
                    let billed_if_taken = self.model.real(0.0, longest_billed);
                    self.model.require((billed_if_taken - billed - is_taken * longest_billed).geq(-longest_billed));
                    self.model.require((billed_if_taken - is_taken * shortest_billed).geq(0));
                    self.cost += billed_if_taken * (formula.rate.0[lane] * to_natural(part) / 3600.0);
                }
            }
            if !parts.is_empty() {
                self.model.require(added.clone().leq(to_natural(most.0[lane] - least.0[lane])));
            }
            if matches!(tariff.offer.sizes[lane], Sizes::List(_)) {
                self.model.require(taken.iter().sum::<Expression>().leq(1));
            }
            added + is_chosen * least.natural()[lane]
        });
        Lease { tariff: index, least, is_chosen, busy, size }
    }
}

/// With an `instance` price, or a job that takes all of it, what is used of a custom size is not linear in that size.
pub(super) fn is_linear(setting: &Setting, tariff: &Tariff) -> bool {
    setting.objective == Objective::Overall
        || tariff.worth.0[INSTANCE] == 0.0 && setting.suite.tasks.iter().all(|task| !task.footprint.is_whole)
}

/// The least and the largest useful size for a leader that needs `need`: as one range or, where the objective is not
/// linear over that and the sizes are few, one by one.
pub(super) fn size_ranges(setting: &Setting, tariff: &Tariff, need: Size) -> Vec<(Size, Size)> {
    const MOST_LISTED: usize = 30;
    let ample = match setting.kind() {
        Kind::Vm => setting.suite.total,
        Kind::Runner => setting.suite.largest,
        _ => need,
    };
    let Some((least, most)) =
        tariff.offer.size_for(need).zip(tariff.offer.size_for(ample.meet(tariff.offer.largest())))
    else {
        return Vec::new();
    };
    let amounts = |lane: usize| {
        let next =
            move |&amount: &i64| tariff.offer.sizes[lane].at_least(amount + 1).filter(|&next| next <= most.0[lane]);
        std::iter::successors(Some(least.0[lane]), next)
    };
    let sizes =
        (0..4).map(amounts).multi_cartesian_product().map(|amounts| Size(std::array::from_fn(|lane| amounts[lane])));
    let sizes = sizes.take(MOST_LISTED + 1).map(|size| (size, size)).collect_vec();
    if is_linear(setting, tariff) || sizes.len() > MOST_LISTED { vec![(least, most)] } else { sizes }
}

/// Floors bound the overall cost. Overprovisioning needs the cost itself, since a floor could fall below what is used.
pub(super) fn formula<'t>(setting: &Setting, tariff: &'t Tariff) -> &'t Formula {
    if setting.objective == Objective::Overall { &tariff.floor } else { &tariff.estimate }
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
