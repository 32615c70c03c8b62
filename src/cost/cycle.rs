//! The usage profile over a billing cycle: every run of the busiest hour or day, and what is paid for meanwhile.

use super::profile::{Changes, Profile};
use super::reuse::{Overflow, follow};
use super::timeline::{Rental, Timeline};
use crate::base::units::{Millis, Quantity};
use crate::deployment::Commitment;

const MOST_RUNS_A_DAY: usize = 30;
/// Past this many instances and slots in all its runs, a cycle is not drawn.
const MOST_RENTALS: usize = 100_000;

pub(crate) struct Cycle {
    pub(crate) length: Millis,
    pub(crate) runs: usize,
    /// By phase.
    pub(crate) profiles: Vec<Profile>,
}

impl Timeline {
    /// `run` is the profiles of one run.
    pub(crate) fn cycle(&self, run: &[Profile]) -> Option<Cycle> {
        let count = |length: Millis| self.demand.busiest(length, Millis::ZERO).len();
        let is_hourly = self.demand.pattern().0 <= Millis::HOUR || count(Millis::DAY) > MOST_RUNS_A_DAY;
        let length = self.end.max(Millis::TICK).round_up(if is_hourly { Millis::HOUR } else { Millis::DAY });
        // Earlier runs may still be going, or have left a VM that is paid for.
        let billed = |rental: &Rental| {
            self.market.offers[rental.purchase.offer].billings[rental.purchase.billing].billed(rental.length)
        };
        let paid = self.rentals.iter().filter(|rental| rental.standing == 0).map(billed).max().unwrap_or_default();
        let starts = self.demand.busiest(length, length.max(paid));
        (starts.len() * (self.rentals.len() + 100) <= MOST_RENTALS).then_some(())?;

        let mut changes = Changes::default();
        for (profile, &start) in itertools::iproduct!(run, &starts) {
            for (step, phase) in itertools::iproduct!(&profile.steps, 0..3) {
                changes.hold_one(profile.dimension, Some(phase), start + step.from, start + step.to, step.used[phase]);
            }
        }
        self.rentals.iter().for_each(|rental| self.rent(rental, &starts, length, &mut changes));
        self.pools.iter().for_each(|pool| self.add_idle(pool, &starts, length, &mut changes));
        Some(Cycle { length, runs: count(length), profiles: changes.into_profiles(length) })
    }

    fn rent(&self, rental: &Rental, starts: &[Millis], length: Millis, changes: &mut Changes) {
        let offer = &self.market.offers[rental.purchase.offer];
        changes.hold(None, Millis::ZERO, length, rental.quantity * rental.standing as f64);
        let (billing, starts) = match offer.pay_as_you_go() {
            _ if rental.standing == 0 => (rental.purchase.billing, starts.to_vec()),
            Some(metered) if rental.is_cold => {
                let overflow =
                    Overflow::among(starts.iter().map(|&start| (start, rental.length)), 1.0, offer, offer.startup);
                (metered, overflow.starts(rental.standing).collect())
            }
            _ => return,
        };
        let requests = starts.into_iter().map(|start| (start + rental.start, rental.length));
        follow(requests, 1.0, offer, &offer.billings[billing], |from, to| {
            changes.hold(None, from, to, rental.quantity);
        });
    }

    /// What a pool pays for and nothing draws.
    fn add_idle(&self, pool: &Commitment, starts: &[Millis], length: Millis, changes: &mut Changes) {
        let offer = &self.market.offers[pool.purchase.offer];
        let draws = |rental: &&Rental| rental.draws_on_pool && rental.purchase.offer == pool.purchase.offer;
        let mut drawn = Changes::default();
        self.rentals.iter().filter(draws).for_each(|rental| self.rent(rental, starts, length, &mut drawn));
        let is_hourly = offer.billings[pool.purchase.billing].is_hourly_pool();
        let sold = pool.holding.quantity();
        let committed = if offer.service.is_some() { sold } else { Quantity::capacities(pool.holding.size) };
        for Profile { dimension, steps } in drawn.into_profiles(length) {
            let mut idle =
                |from, to, drawn: f64| changes.hold_one(dimension, None, from, to, committed.0[dimension] - drawn);
            if !is_hourly {
                steps.iter().for_each(|step| idle(step.from, step.to, step.contracted));
                continue;
            }
            for from in (0..length.0 / Millis::HOUR.0).map(|hour| Millis::HOUR * hour) {
                let within =
                    |step: &super::Step| (step.to.min(from + Millis::HOUR) - step.from.max(from)).hours().max(0.0);
                idle(from, from + Millis::HOUR, steps.iter().map(|step| step.contracted * within(step)).sum());
            }
        }
    }
}
