//! One problem under one set of options.

use itertools::Itertools;

use super::result::{Context, NoAnswer};
use super::today;
use super::today::Today;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::demand::Demand;
use crate::deployment::Rules;
use crate::problem::{Problem, Purchase};
use crate::solver::budget::Clock;
use crate::solver::obstacle::Blocked;
use crate::solver::portfolio::enumerate::{by_place, ways_to_supply};
use crate::solver::portfolio::race::{Query, search};
use crate::solver::portfolio::shortest;
use crate::solver::solution::Solution;
use crate::solver::{Options, ShortestDeadline};

/// A problem and options, with what every search of them shares.
pub(crate) struct Question<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) options: &'a Options,
    pub(crate) sample: Demand,
    pub(crate) places: Vec<Vec<usize>>,
    /// Of the whole question, of which this may be a part.
    pub(crate) place_count: usize,
    pub(crate) service_choices: Vec<Vec<Purchase>>,
    current: Option<Result<Today, String>>,
    left_out: Option<String>,
}

impl<'a> Question<'a> {
    pub(crate) fn new(problem: &'a Problem, options: &'a Options) -> Result<Question<'a>, InputError> {
        options.validate()?;
        let selection = options.filter.select(&problem.market)?;
        let places = by_place(problem, selection.offers);
        Ok(Question {
            left_out: selection.note,
            problem,
            options,
            sample: problem.demand.sample(),
            place_count: places.len(),
            places,
            service_choices: ways_to_supply(problem)?,
            current: problem.current.as_ref().map(|setup| today::today(problem, setup)),
        })
    }

    pub(crate) fn context(&self, deadline: Option<Millis>) -> Context {
        let mut context = Context::new(self.problem, &self.current, deadline, self.options.objective);
        context.notes.extend(self.left_out.clone());
        context.max_parallel = self.options.max_parallel;
        let offers = &self.problem.market.offers;
        let services = self.service_choices.iter().flatten().map(|service| service.offer);
        let today = self.problem.current.iter().flat_map(|today| today.services.iter().chain([&today.purchase]));
        let used = self.places.iter().map(|place| place[0]).chain(services).chain(today.map(|bought| bought.offer));
        let used = used.map(|offer| &offers[offer].provider).collect_vec();
        context
            .prices
            .retain(|provider| used.iter().any(|used| used.name == provider.name && used.region == provider.region));
        context
    }

    /// The same question about a variant of its problem, on some of its places.
    pub(crate) fn about<'b>(&self, problem: &'b Problem, places: &[Vec<usize>]) -> Question<'b>
    where
        'a: 'b,
    {
        let (sample, service_choices) = (self.sample.clone(), self.service_choices.clone());
        Question {
            problem,
            options: self.options,
            sample,
            places: places.to_vec(),
            place_count: self.place_count,
            service_choices,
            current: None,
            left_out: None,
        }
    }

    pub(crate) fn bound_note(&self) -> Option<String> {
        let crowding = if self.problem.contention().is_some() { " at the lowest measured crowding" } else { "" };
        self.problem
            .timings
            .as_ref()
            .map(|_| format!("The bound on further savings is for fixed mean durations{crowding}."))
    }

    pub(crate) fn today(&self) -> Option<&Today> {
        self.current.as_ref()?.as_ref().ok()
    }

    /// The stated one, or else as long as today's plan takes.
    pub(crate) fn deadline(&self) -> Millis {
        let known =
            self.options.deadline.or(self.problem.deadline).or(self.today().map(|today| today.deployment.takes()));
        known.unwrap_or_else(|| {
            let (problem, offers) = (self.problem, self.places.concat());
            let Some(timings) = &problem.timings else { return today::unhindered_duration(problem, &offers) };
            // Every job at once keeps a time that each is far surer to keep.
            let share = 1.0 - (1.0 - problem.confidence.0) / problem.jobs.len() as f64;
            let slow = problem.at_quantile(timings.highest_crowding, share);
            today::unhindered_duration(&slow, &offers).scaled((2.0 * timings.uncertainty).exp())
        })
    }

    pub(crate) fn rules(&self, deadline: Millis) -> Rules {
        Rules { deadline, max_parallel: self.options.max_parallel }
    }

    /// Also gives the deployment that meets the shortest deadline.
    pub(crate) fn no_answer(&self, blocked: Option<Blocked>, clock: &Clock) -> (NoAnswer, Option<Solution>) {
        if self.is_adaptive() {
            return self.no_adapted_answer(blocked, clock);
        }
        self.no_fixed_answer(blocked, clock)
    }

    /// What the solver proves for one split, or for fixed times, is no proof here; a chain that is too long is.
    pub(crate) fn no_adapted_answer(&self, blocked: Option<Blocked>, clock: &Clock) -> (NoAnswer, Option<Solution>) {
        let variant = self.fastest_variant();
        let fixed = self.about(&variant, &self.places);
        let blocked = blocked.or_else(|| {
            let sharded = self.problem.sharded.as_ref()?;
            let longest = crate::problem::Job {
                name: sharded.tests.pieces[0].name.clone(),
                phases: [sharded.template.phases[0], sharded.tests.longest(), sharded.template.phases[2]],
                ..sharded.template.clone()
            };
            let only = variant.with_shards(vec![longest]);
            let query = Query { deadline: self.deadline(), rows: 0, effort: 0.01 };
            search(&self.about(&only, &self.places), query, None, &clock.slice(0.2)).blocked
        });
        let (no_answer, fastest) = fixed.no_fixed_answer(blocked, clock);
        let fastest = fastest.and_then(|fastest| self.judge(&variant, fastest));
        let shortest_deadline =
            fastest.as_ref().map(|row| ShortestDeadline { deadline: row.deployment.takes(), proved: false });
        (NoAnswer { shortest_deadline, ..no_answer }, fastest)
    }

    pub(crate) fn no_fixed_answer(&self, blocked: Option<Blocked>, clock: &Clock) -> (NoAnswer, Option<Solution>) {
        let impossible_below = blocked.as_ref().map_or(Millis::ZERO, |blocked| blocked.earliest);
        let (shortest_deadline, fastest) = shortest::shortest_deadline(self, impossible_below, clock).unzip();
        (NoAnswer { obstacle: blocked.map(|blocked| blocked.obstacle), shortest_deadline }, fastest)
    }
}
