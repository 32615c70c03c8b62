//! One problem under one set of options.

use itertools::Itertools;

use super::params::OBSTACLE_TIME;
use super::result::{Context, NoAnswer};
use super::today;
use super::today::Today;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::deployment::{Contract, Plan, check_saved};
use crate::problem::Problem;
use crate::solver::Options;
use crate::solver::budget::Clock;
use crate::solver::obstacle::Blocked;
use crate::solver::portfolio::shortest::ShortestDeadline;
use crate::solver::robust::shortest::{fastest, obstacle_to_any_split};
use crate::solver::scope::Scope;
use crate::solver::solution::Solution;

/// A problem, what the options leave to choose from, and today's set-up.
pub(super) struct Question<'a> {
    pub(super) problem: &'a Problem,
    pub(super) scope: Scope<'a>,
    current: Option<Result<Today, String>>,
    /// Today's set-up as it would go on. See [`today::from_now_on`].
    continued: Option<Today>,
}

pub(super) fn stated_deadline(problem: &Problem, options: &Options) -> Option<Millis> {
    options.deadline.or(problem.deadline)
}

impl<'a> Question<'a> {
    pub(super) fn new(problem: &'a Problem, options: &'a Options) -> Result<Question<'a>, InputError> {
        let is_deadline_assumed = stated_deadline(problem, options).is_none();
        let scope = Scope { is_deadline_assumed, ..Scope::new(&problem.workload, options)? };
        let current = today::current(problem);
        let continued = current.iter().flatten().find_map(|today| today::from_now_on(problem, today));
        Ok(Question { problem, scope, current, continued })
    }

    pub(super) fn context(&self, deadline: Option<Millis>) -> Context {
        let mut context =
            Context::new(self.problem, self.scope.workload, &self.current, deadline, self.scope.options.objective);
        context.notes.extend(self.scope.left_out.clone());
        context.max_parallel = self.scope.options.max_parallel;
        let offers = &self.scope.workload.market.offers;
        let services = self.scope.service_choices.iter().flatten().map(|service| service.offer);
        let today = self.problem.current.iter().flat_map(|today| today.services.iter().chain([&today.purchase]));
        let used =
            self.scope.places.iter().map(|place| place[0]).chain(services).chain(today.map(|bought| bought.offer));
        let kept = self.scope.workload.kept_jobs().filter_map(|job| Some(job.runner?.offer));
        let todays = self.today().into_iter().flat_map(|today| today.deployment.contracts()).map(Contract::offer);
        let used = used.chain(kept).chain(todays).map(|offer| &offers[offer].provider).collect_vec();
        context
            .prices
            .retain(|provider| used.iter().any(|used| used.name == provider.name && used.region == provider.region));
        context
    }

    pub(super) fn assumed_deadline_note(&self) -> Option<String> {
        let share = self.today().filter(|today| today.deployment.spread.is_some());
        let share = share.map(|_| format!(" in {} of runs", self.scope.workload.confidence)).unwrap_or_default();
        self.scope.is_deadline_assumed.then(|| {
            format!("No deadline is given, so a run may take as long as today's plan: {}{share}.", self.deadline())
        })
    }

    pub(super) fn bound_note(&self) -> Option<String> {
        let workload = self.scope.workload;
        let crowding = if workload.contention().is_some() { ", at the lowest measured crowding," } else { "" };
        (workload.has_spread() && workload.has_floors()).then(|| {
            format!("Times vary, so what is proved assumes each job's quicker runs{crowding} and no rounding of billed time.")
        })
    }

    pub(super) fn today(&self) -> Option<&Today> {
        self.current.as_ref()?.as_ref().ok()
    }

    /// Keeping today's set-up is an option like any other, where the search could have chosen it.
    pub(super) fn today_as_an_option(&self, deadline: Millis) -> Option<Solution> {
        let (today, Scope { workload, options, places, .. }) = (&self.continued.as_ref()?.deployment, &self.scope);
        let whole = workload.with_kept_jobs();
        let needs = whole.footprints(today.instances[0].offer(workload).host(), &today.service_purchases());
        let mut moving = Vec::new();
        for (job, placement) in today.placements.iter().enumerate() {
            // Today may have more shards than the problem, and all shards need the same.
            let (job, instance) = (job.min(needs.len() - 1), &today.instances[placement.instance]);
            moving.extend(
                (!whole.jobs[job].is_kept()).then(|| (instance.contract.offer(), needs[job].needs.fits(instance.size))),
            );
        }
        // Every option leaves out the price of a kept runner that has none. Today may leave out no more.
        let is_kept = |label: &str| {
            workload.kept_jobs().filter_map(|job| job.runner).any(|own| workload.market.offers[own.offer].name == label)
        };
        let is_allowed = options.plan.is_none_or(|plan| plan == Plan::Current)
            && places.iter().any(|place| moving.iter().all(|(offer, fits)| *fits && place.contains(offer)))
            && today.services.iter().all(|service| service.offer() < workload.market.searched)
            && self.continued.as_ref()?.unpriced().into_iter().all(is_kept)
            && today.played().is_none_or(|played| played.overloaded.is_none())
            && options.max_parallel.is_none_or(|most| check_saved(today.workload(), today, Some(most)).is_ok());
        // What was played is priced on the starts that it was played on.
        let demand = if today.played().is_some() { &workload.demand } else { &self.scope.sample };
        is_allowed.then(|| {
            Solution::new(today.workload(), today.unchecked(), false, demand, self.scope.rules(deadline)).ok()
        })?
    }

    /// The stated one, or else as long as today's plan took or will take.
    pub(super) fn deadline(&self) -> Millis {
        let todays = self.today().into_iter().chain(&self.continued).map(|today| today.deployment.takes()).max();
        let known = stated_deadline(self.problem, self.scope.options).or(todays);
        known.unwrap_or_else(|| {
            let (workload, offers) = (self.scope.workload, self.scope.places.concat());
            let Some(timings) = &workload.timings else { return today::unhindered_duration(workload, &offers) };
            // Every job at once keeps a time that each is far surer to keep.
            let share = 1.0 - (1.0 - workload.confidence.0) / workload.jobs.len() as f64;
            let slow = workload.at_quantile(timings.highest_crowding, share);
            today::unhindered_duration(&slow, &offers).scaled((2.0 * timings.uncertainty).exp())
        })
    }

    /// What to say when `deadline` is not met. Also gives the deployment that meets the shortest one.
    pub(super) fn no_answer(
        &self,
        deadline: Millis,
        blocked: Option<Blocked>,
        clock: &Clock,
    ) -> (NoAnswer, Option<Solution>) {
        let blocked = blocked.or_else(|| obstacle_to_any_split(&self.scope, deadline, &clock.slice(OBSTACLE_TIME)));
        let impossible_below = blocked.as_ref().map_or(Millis::ZERO, |blocked| blocked.earliest);
        let (shortest_deadline, solution) = self.fastest(impossible_below, clock).unzip();
        (NoAnswer { obstacle: blocked.map(|blocked| blocked.obstacle), shortest_deadline }, solution)
    }

    /// The plan that is fastest by itself takes the most instances, so where runs queue, today's may be faster.
    pub(super) fn fastest(&self, impossible_below: Millis, clock: &Clock) -> Option<(ShortestDeadline, Solution)> {
        let today = self.today_as_an_option(Millis::NEVER).filter(|today| today.deployment.played().is_some());
        let today = today.map(|today| (ShortestDeadline { deadline: today.deployment.takes(), proved: false }, today));
        fastest(&self.scope, impossible_below, clock).into_iter().chain(today).min_by_key(|found| found.0.deadline)
    }
}
