//! One corner of the search: a suite, the tariffs that may run it, a plan and its limits.

use std::sync::Arc;

use super::Objective;
use super::suite::{Claim, Suite, Task};
use super::tariff::Tariff;
use crate::base::units::{Millis, Quantity, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;

/// Under the overprovisioning objective, overall cost weighs this much: enough to break ties and no more.
const TIE_WEIGHT: f64 = 1e-7;

#[derive(Clone)]
pub(super) struct Setting<'a> {
    pub(super) suite: Arc<Suite<'a>>,
    pub(super) tariffs: Arc<[Tariff<'a>]>,
    pub(super) plan: Plan,
    /// For today's plan: when each job is requested.
    pub(super) pins: Option<Arc<[Millis]>>,
    pub(super) deadline: Millis,
    /// One for each of the suite's locks.
    pub(super) limits: Vec<Option<Size>>,
    /// The share of an offer's `max_instances` that one run may use is one in this many.
    pub(super) overlapping_runs: usize,
    /// The interval at which other runs claim the same locks, where the search takes them into account.
    pub(super) lock_period: Option<Millis>,
    pub(super) objective: Objective,
    /// Whether the bill may add pools.
    pub(super) commits: bool,
}

/// A tariff at a size.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub(super) tariff: usize,
    pub(super) size: Size,
    pub(super) lead: Millis,
    pub(super) longest: Millis,
    pub(super) flat: f64,
    pub(super) rate: f64,
}

/// What an instance's jobs use of it in one run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Used {
    pub(super) area: Quantity,
    /// The time of jobs that use all of it.
    pub(super) whole: Millis,
}

impl Used {
    pub(super) fn with(mut self, task: &Task, sign: i64) -> Used {
        if task.footprint.is_whole {
            self.whole += task.duration * sign;
        } else {
            self.area += task.area() * sign as f64;
        }
        self
    }
}

impl<'a> Setting<'a> {
    /// A setting without tariffs or a deadline, under the problem's own limits.
    pub(super) fn unbounded(suite: Arc<Suite<'a>>, plan: Plan) -> Setting<'a> {
        Setting {
            limits: suite.limits(None),
            suite,
            tariffs: [].into(),
            plan,
            pins: None,
            deadline: Millis::NEVER,
            overlapping_runs: 1,
            lock_period: None,
            objective: Objective::Overall,
            commits: false,
        }
    }

    pub(super) fn kind(&self) -> Kind {
        self.suite.kind
    }

    pub(super) fn job_count(&self) -> usize {
        self.suite.tasks.len()
    }

    pub(super) fn teardown(&self) -> Millis {
        self.suite.problem.instance_teardown
    }

    /// When the last job must have ended.
    pub(super) fn due(&self) -> Millis {
        self.deadline - self.teardown()
    }

    pub(super) fn least_lead(&self) -> Millis {
        self.tariffs.iter().map(|tariff| tariff.lead).min().unwrap_or_default()
    }

    /// The least time from any job's request to its start.
    pub(super) fn least_wait(&self) -> Millis {
        if self.kind() == Kind::Container { self.least_lead() } else { Millis::ZERO }
    }

    /// A job's claims on locks that have a limit, each with that limit.
    pub(super) fn claims(&self, job: usize) -> impl Iterator<Item = (&Claim, Size)> {
        self.suite.tasks[job].claims.iter().filter_map(|claim| Some((claim, self.limits[claim.lock]?)))
    }

    pub(super) fn has_locks(&self) -> bool {
        self.limits.iter().any(Option::is_some)
    }

    /// How many instances of a tariff's offer one run may hold at once.
    pub(super) fn instance_limit(&self, tariff: &Tariff) -> Option<i64> {
        let runs = if tariff.is_cold { self.overlapping_runs } else { 1 };
        tariff.offer.max_instances.map(|limit| i64::from(limit) / runs as i64)
    }

    /// The smallest shape of a tariff that holds `need`.
    pub(super) fn shape(&self, index: usize, need: Size) -> Option<Shape> {
        let tariff = &self.tariffs[index];
        let size = tariff.offer.size_for(need)?;
        let quantity = Quantity::instance(size);
        let (flat, rate) = (tariff.estimate.flat.of(quantity), tariff.estimate.rate.of(quantity));
        Some(Shape { tariff: index, size, lead: tariff.lead, longest: tariff.longest, flat, rate })
    }

    pub(super) fn shapes(&self, need: Size) -> impl Iterator<Item = Shape> {
        (0..self.tariffs.len()).filter_map(move |tariff| self.shape(tariff, need))
    }

    /// The estimated cost of an instance over the horizon.
    pub(super) fn cost(&self, shape: &Shape, busy: Millis) -> f64 {
        if shape.rate == 0.0 {
            shape.flat
        } else {
            shape.flat + shape.rate * self.tariffs[shape.tariff].estimate.hours(busy)
        }
    }

    /// The part of an instance's cost that counts as testing.
    pub(super) fn testing(&self, shape: &Shape, used: &Used) -> f64 {
        let tariff = &self.tariffs[shape.tariff];
        let area = used.area + Quantity::capacities(shape.size) * (tariff.overhead + used.whole).hours();
        tariff.worth.spread(Quantity::instance(shape.size)).of(area)
    }

    /// What the heuristics minimise, for one instance.
    pub(super) fn score(&self, shape: &Shape, busy: Millis, used: &Used) -> f64 {
        let cost = self.cost(shape, busy);
        match self.objective {
            Objective::Overall => cost,
            Objective::Overprovisioning => (cost - self.testing(shape, used)).max(0.0) + cost * TIE_WEIGHT,
        }
    }
}
