//! First answers: list scheduling onto machines that are opened as they are needed.

use std::cmp::Reverse;
use std::sync::Arc;

use fastrand::Rng;

use super::{Fleet, Opening, Policy};
use crate::catalog::Kind;
use crate::search::control::Budget;
use crate::search::setting::Setting;
use crate::units::{Millis, Quantity};

/// Jobs choose among the machines of their own lot, so that the time to build grows only in step with their number.
const JOBS_IN_A_LOT: usize = 600;

/// The best of a few ways to fill machines, at least one of which is tried whatever the budget.
pub(crate) fn build<'s>(
    setting: &'s Setting<'s>,
    pins: Option<Arc<[Millis]>>,
    rng: &mut Rng,
    budget: &mut Budget,
) -> Option<Fleet<'s>> {
    let attempts: &[(Policy, f64)] = match setting.kind() {
        Kind::Vm => &[
            (Policy::Fill, 1.15),
            (Policy::Fill, 1.04),
            (Policy::Fill, 1.5),
            (Policy::Compare, 0.0),
            (Policy::Fill, 2.5),
            (Policy::Fill, 1e9),
        ],
        Kind::Runner => &[(Policy::Fill, 1.0), (Policy::Compare, 0.0)],
        _ => &[(Policy::Fill, 0.0)],
    };
    let mut best: Option<Fleet> = None;
    for &(policy, slack) in attempts {
        let mut fleet = Fleet::new(setting, pins.clone());
        let is_whole = fleet.fill(policy, slack, rng, budget).is_some();
        budget.spend(fleet.take_work());
        if is_whole && best.as_ref().is_none_or(|best| fleet.score < best.score) {
            best = Some(fleet);
        }
        if budget.is_out_of_time() || best.is_some() && budget.is_spent() {
            break;
        }
    }
    best
}

impl Fleet<'_> {
    /// Places every job, longest chain first. New machines are sized for `slack` times the work that is left.
    fn fill(&mut self, policy: Policy, slack: f64, rng: &mut Rng, budget: &mut Budget) -> Option<()> {
        let setting = self.setting;
        let suite = &setting.suite;
        let mut order: Vec<usize> = (0..suite.tasks.len()).collect();
        let pin = |job: usize| self.pins.as_ref().map(|pins| pins[job]);
        order.sort_by_cached_key(|&job| (pin(job), Reverse(suite.tasks[job].tail), suite.tasks[job].rank));
        let dues = self.dues();
        let is_limited = setting.tariffs.iter().any(|tariff| tariff.offer.max_instances.is_some());
        let lot_count = if is_limited { 1 } else { order.len().div_ceil(JOBS_IN_A_LOT) };
        let mut lots = vec![(Vec::new(), Quantity::default()); lot_count];
        for (position, &job) in order.iter().enumerate() {
            lots[position % lot_count].1 += suite.tasks[job].area();
        }
        for (position, &job) in order.iter().enumerate() {
            let (hosts, left) = &mut lots[position % lot_count];
            let opening = if slack > 0.0 {
                Opening::For { area: *left * slack, time_share: 1.0, noise: 0.0 }
            } else {
                Opening::Alone
            };
            let opened = self.machines.len();
            let machine =
                self.insert(job, (self.requests(job, dues[job]), dues[job]), hosts, (policy, opening), rng)?;
            hosts.extend((machine >= opened && setting.kind() != Kind::Container).then_some(machine));
            *left = *left - suite.tasks[job].area();
            if position % 256 == 255 {
                budget.spend(self.take_work());
                (!budget.is_out_of_time()).then_some(())?;
            }
        }
        for machine in 0..self.machines.len() {
            self.compact(machine, false);
        }
        self.refit_all();
        Some(())
    }

    /// When each job must end for its followers to meet the deadline.
    fn dues(&self) -> Vec<Millis> {
        let (setting, suite) = (self.setting, &self.setting.suite);
        let with_wait = |wait: Millis| {
            let mut dues = vec![self.due; suite.tasks.len()];
            for &job in suite.problem.order.iter().rev() {
                dues[job] = self.due_for(job, |follower| dues[follower] - suite.tasks[follower].duration - wait);
            }
            dues
        };
        // A follower may need a runner of its own, so time is left for that where the deadline allows.
        let lead = setting.least_lead();
        let roomy = (setting.kind() == Kind::Runner && self.pins.is_none()).then(|| with_wait(lead));
        let is_possible =
            |dues: &Vec<Millis>| dues.iter().zip(&suite.tasks).all(|(&due, task)| due >= lead + task.duration);
        roomy.filter(is_possible).unwrap_or_else(|| with_wait(setting.least_wait()))
    }
}
