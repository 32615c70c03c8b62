//! One corner of the search: a project, the tariffs that may run it, a plan and its limits.

pub(super) mod formula;
pub(super) mod pooled;
pub(super) mod size_grid;
pub(super) mod tariff;

use std::sync::Arc;

use super::options::Objective;
use crate::base::units::{Millis, Quantity, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::problem::{Activity, Claim, Job, Limits, Project, Workload};
use tariff::Tariff;

/// Under the overprovisioning objective, overall cost weighs this much: enough to break ties and no more.
const TIE_WEIGHT: f64 = 1e-7;

/// Every deployment of one project under some tariffs, one plan and some limits.
#[derive(Clone)]
pub(crate) struct Subproblem<'a> {
    pub(crate) project: Arc<Project<'a>>,
    pub(crate) tariffs: Arc<[Tariff<'a>]>,
    pub(crate) plan: Plan,
    /// For today's plan: when each job is requested.
    pub(crate) pins: Option<Arc<[Millis]>>,
    pub(crate) deadline: Millis,
    /// The question's, which may be later. A run may use the difference for queueing.
    pub(crate) stated_deadline: Millis,
    /// One for each of the suite's locks.
    pub(crate) limits: Limits,
    /// The share of an offer's `max_instances` that one run may use is one in this many.
    pub(crate) overlapping_runs: usize,
    /// The interval at which other runs claim the same locks, where the search takes them into account.
    pub(crate) lock_period: Option<Millis>,
    pub(crate) objective: Objective,
    /// Whether the bill may add pools.
    pub(crate) may_pool: bool,
}

/// A tariff at a size.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) tariff: usize,
    pub(crate) size: Size,
    pub(crate) lead: Millis,
    pub(crate) longest: Millis,
    pub(crate) flat: f64,
    pub(crate) rate: f64,
}

/// What an instance's jobs use of it in one run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Used {
    pub(crate) area: Quantity,
    /// The time of jobs that use all of it.
    pub(crate) whole: Millis,
}

impl Used {
    pub(crate) fn with(mut self, activity: &Activity, sign: i64) -> Used {
        if activity.footprint.is_whole {
            self.whole += activity.duration * sign;
        } else {
            self.area += activity.area() * sign as f64;
        }
        self
    }
}

impl<'a> Subproblem<'a> {
    /// A subproblem without tariffs or a deadline, under the problem's own limits.
    pub(crate) fn unbounded(project: Arc<Project<'a>>, plan: Plan) -> Subproblem<'a> {
        Subproblem {
            limits: project.limits(None),
            project,
            tariffs: [].into(),
            plan,
            pins: None,
            deadline: Millis::NEVER,
            stated_deadline: Millis::NEVER,
            overlapping_runs: 1,
            lock_period: None,
            objective: Objective::Overall,
            may_pool: false,
        }
    }

    /// The same with an earlier deadline.
    pub(crate) fn within(&self, deadline: Millis) -> Subproblem<'a> {
        let shorter = |tariff: &Tariff<'a>| Tariff {
            longest: tariff.longest.min(deadline - tariff.lead - self.teardown()),
            ..tariff.clone()
        };
        Subproblem { deadline, tariffs: self.tariffs.iter().map(shorter).collect(), ..self.clone() }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.project.kind
    }

    pub(crate) fn job_count(&self) -> usize {
        self.project.activities.len()
    }

    pub(crate) fn teardown(&self) -> Millis {
        self.project.workload.instance_teardown
    }

    /// When the last job must have ended.
    pub(crate) fn due(&self) -> Millis {
        self.deadline - self.teardown()
    }

    pub(crate) fn least_lead(&self) -> Millis {
        self.tariffs.iter().map(|tariff| tariff.lead).min().unwrap_or_default()
    }

    /// The least time from any job's request to its start.
    pub(crate) fn least_wait(&self) -> Millis {
        if self.kind() == Kind::Container { self.least_lead() } else { Millis::ZERO }
    }

    /// A job's claims on locks that have a limit, each with that limit.
    pub(crate) fn claims(&self, job: usize) -> impl Iterator<Item = (&Claim, Size)> {
        self.project.activities[job].limited_claims(&self.limits)
    }

    /// The locks that have a limit, each with that limit.
    pub(crate) fn limited_locks(&self) -> impl Iterator<Item = (usize, Size)> {
        self.limits.iter().enumerate().filter_map(|(lock, limit)| Some((lock, (*limit)?)))
    }

    pub(crate) fn has_locks(&self) -> bool {
        self.limits.iter().any(Option::is_some)
    }

    /// How many instances of a tariff's offer one run may hold at once.
    pub(crate) fn instance_limit(&self, tariff: &Tariff) -> Option<i64> {
        let runs = if tariff.contract.is_cold() { self.overlapping_runs } else { 1 };
        tariff.offer.max_instances.map(|limit| i64::from(limit) / runs as i64)
    }

    /// The smallest shape of a tariff that holds `need`.
    pub(crate) fn shape(&self, index: usize, need: Size) -> Option<Shape> {
        let tariff = &self.tariffs[index];
        let size = tariff.offer.size_for(need)?;
        let quantity = Quantity::instance(size);
        let (flat, rate) = (tariff.estimate.flat.of(quantity), tariff.estimate.rate.of(quantity));
        Some(Shape { tariff: index, size, lead: tariff.lead, longest: tariff.longest, flat, rate })
    }

    pub(crate) fn shapes(&self, need: Size) -> impl Iterator<Item = Shape> {
        (0..self.tariffs.len()).filter_map(move |tariff| self.shape(tariff, need))
    }

    /// The estimated cost of an instance over the horizon.
    pub(crate) fn cost(&self, shape: &Shape, busy: Millis) -> f64 {
        if shape.rate == 0.0 {
            shape.flat
        } else {
            shape.flat + shape.rate * self.tariffs[shape.tariff].estimate.hours(busy)
        }
    }

    /// The part of an instance's cost that counts as testing.
    pub(crate) fn testing(&self, shape: &Shape, used: &Used) -> f64 {
        let tariff = &self.tariffs[shape.tariff];
        let area = used.area + Quantity::capacities(shape.size) * (tariff.overhead + used.whole).hours();
        tariff.worth.spread(Quantity::instance(shape.size)).of(area)
    }

    /// What the heuristics minimise, for one instance.
    pub(crate) fn score(&self, shape: &Shape, busy: Millis, used: &Used) -> f64 {
        let cost = self.cost(shape, busy);
        match self.objective {
            Objective::Overall => cost,
            Objective::Overprovisioning => (cost - self.testing(shape, used)).max(0.0) + cost * TIE_WEIGHT,
        }
    }
}

/// The time of all jobs one after another, each on an instance of its own. No deadline beyond it changes anything.
pub(crate) fn longest_useful_run(workload: &Workload) -> Millis {
    let slowest = workload.market.offers.iter().map(|offer| offer.startup).max().unwrap_or_default();
    let has_service = |job: &Job| job.uses.iter().any(|used| workload.resources[used.0].service.is_some());
    let overhead =
        |job| slowest * (1 + i64::from(has_service(job))) + workload.instance_setup + workload.instance_teardown;
    let slower = 1.0 / workload.market.speeds().0;
    let serial: Millis = workload
        .jobs
        .iter()
        .map(|job| job.phases.into_iter().map(|time| time.scaled(slower)).sum::<Millis>() + overhead(job))
        .sum();
    // A job may have to wait for a lock that the next run holds.
    let is_limited = |job: &&Job| job.uses.iter().any(|used| workload.resources[used.0].max_instances.is_some());
    let waits = workload.demand.interval().filter(|&interval| serial > interval).unwrap_or_default();
    (serial + waits * workload.jobs.iter().filter(is_limited).take(8).count() as i64).min(Millis::NEVER)
}
