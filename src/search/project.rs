//! A setting with all of its instances pooled into one: a plain resource-constrained project.
//!
//! Every deployment is a schedule of the project, so what the project cannot do, no deployment can.

use std::sync::Arc;

use itertools::Itertools;

use super::setting::Setting;
use super::suite::Task;
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;

pub(super) struct Project<'s> {
    pub(super) setting: &'s Setting<'s>,
    /// Where its time 0 lies in a run.
    origin: Millis,
    /// All jobs must end within this.
    pub(super) window: Millis,
    pub(super) durations: Vec<Millis>,
    /// The longest chain that starts with each job.
    pub(super) tails: Vec<Millis>,
    /// What shared resources take for good.
    base: Size,
    /// Everything that jobs compete for beside the capacities.
    limited: Vec<Lane>,
}

/// One thing that jobs compete for: how much each job takes, and how much there is.
#[derive(Clone)]
pub(super) struct Lane {
    pub(super) needs: Vec<i64>,
    pub(super) limit: i64,
}

impl<'s> Project<'s> {
    pub(super) fn new(setting: &'s Setting<'s>) -> Project<'s> {
        let suite = &setting.suite;
        let wait = setting.least_wait();
        let origin = setting.least_lead() - wait;
        let durations: Vec<Millis> = suite.tasks.iter().map(|task| task.duration + wait).collect();
        let mut tails = durations.clone();
        for &job in suite.problem.order.iter().rev() {
            tails[job] = durations[job]
                + suite.tasks[job].followers.iter().map(|&follower| tails[follower]).max().unwrap_or_default();
        }
        let all_stand = setting.tariffs.iter().all(|tariff| tariff.standing > 0);
        let instances = most_instances(setting);
        let mut window = setting.due() - origin;
        if all_stand && instances == Some(1) {
            window = window.min(setting.tariffs.iter().map(|tariff| tariff.longest).max().unwrap_or_default());
        }

        let lane =
            |limit: i64, need: &dyn Fn(&Task) -> i64| Lane { needs: suite.tasks.iter().map(need).collect(), limit };
        let mut limited = Vec::new();
        for (lock, limit) in setting.limits.iter().enumerate().filter_map(|(lock, limit)| Some((lock, (*limit)?))) {
            for part in (0..4).filter(|&part| part == 0 || limit.0[part] > 0) {
                // A claim on part of a job's time is left out, which only relaxes the project.
                let claimed = |task: &Task| {
                    task.claims.iter().filter(|c| c.lock == lock && c.during.is_none()).map(|c| c.amount.0[part]).sum()
                };
                limited.push(lane(limit.0[part], &claimed));
            }
        }
        if let Some(instances) = instances {
            limited.push(lane(instances, &|task| suite.runs_alone(task).into()));
            for (seat, &count) in suite.seats.iter().enumerate().filter(|_| suite.kind == Kind::Vm) {
                limited.push(lane(count * instances, &|task| {
                    task.seats.iter().filter(|s| s.0 == seat).map(|s| s.1).sum()
                }));
            }
        }
        let base = if all_stand {
            suite.problem.shared_needs(suite.tasks.iter().map(|task| &task.footprint))
        } else {
            Size::ZERO
        };
        Project { setting, origin, window, durations, tails, base, limited }
    }

    /// Whether a schedule of the project is one of a single VM too: it has no seats, and no claim was left out.
    pub(super) fn is_faithful(&self) -> bool {
        let is_whole = |job: usize| self.setting.claims(job).all(|(claim, _)| claim.during.is_none());
        self.setting.suite.seats.is_empty()
            && self.setting.lock_period.is_none()
            && (0..self.durations.len()).all(is_whole)
    }

    /// The most capacity that the setting's offers can have at once.
    pub(super) fn most_room(&self) -> Size {
        let offers = self.setting.tariffs.iter().unique_by(|tariff| tariff.purchase.offer);
        offers.map(|tariff| tariff.offer.largest() * tariff.offer.max_instances.map_or(1 << 20, i64::from)).sum()
    }

    /// The lanes that can hold a job back, with `room` for the capacities.
    pub(super) fn lanes(&self, room: Size) -> Vec<Lane> {
        let tasks = &self.setting.suite.tasks;
        let capacity = |lane: usize| Lane {
            needs: tasks.iter().map(|task| task.needs.0[lane]).collect(),
            limit: (room - self.base).0[lane],
        };
        let lanes = (0..4).map(capacity).chain(self.limited.iter().cloned());
        lanes.filter(|lane| lane.needs.iter().sum::<i64>() > lane.limit).collect()
    }

    /// When each job is requested in a run, given its start in the project.
    pub(super) fn pins(&self, starts: &[Millis]) -> Arc<[Millis]> {
        starts.iter().map(|&start| start + self.origin).collect()
    }

    /// The most capacity in use at once.
    pub(super) fn peak(&self, starts: &[Millis]) -> Size {
        let mut load = super::skyline::Skyline::default();
        for (job, task) in self.setting.suite.tasks.iter().enumerate() {
            load.add(starts[job], starts[job] + self.durations[job], task.needs);
        }
        (load.peak() + self.base).join(self.setting.suite.largest)
    }

    /// Room below which no schedule exists: the work that must fall within some stretch of time, over its length.
    pub(super) fn least_room(&self) -> Size {
        const EDGES: usize = 12;
        let suite = &self.setting.suite;
        let wait = self.setting.least_wait();
        let heads: Vec<Millis> = suite.heads(|_| (wait, Millis::ZERO)).into_iter().map(|head| head - wait).collect();
        let latest = |job: usize| self.window - self.tails[job];
        let edges = |times: Vec<Millis>| {
            let times = times.into_iter().sorted().dedup().collect_vec();
            (0..EDGES).map(|edge| times[edge * (times.len() - 1) / (EDGES - 1)]).dedup().collect_vec()
        };
        let jobs = 0..heads.len();
        let froms = edges(jobs.clone().flat_map(|job| [heads[job], latest(job)]).collect());
        let tos = edges(
            jobs.clone().flat_map(|job| [heads[job], latest(job)].map(|start| start + self.durations[job])).collect(),
        );
        let mut least = Size::ZERO;
        for (&from, &to) in froms.iter().cartesian_product(&tos).filter(|(from, to)| from < to) {
            let mut work = [0.0; 4];
            for job in jobs.clone() {
                let inside = (heads[job] + self.durations[job] - from)
                    .min(to - latest(job))
                    .min(self.durations[job])
                    .min(to - from);
                if inside > Millis::ZERO {
                    work.iter_mut()
                        .zip(suite.tasks[job].needs.0)
                        .for_each(|(work, need)| *work += need as f64 * inside.0 as f64);
                }
            }
            least = least.join(Size(work.map(|work| (work / (to - from).0 as f64 * (1.0 - 1e-12)).ceil() as i64)));
        }
        (least + self.base).join(suite.largest)
    }

    /// Weights under which jobs that fit together never weigh more than 1, with the share of the window that they fill.
    /// A share above 1 proves that there is no schedule. The fullest come first.
    pub(super) fn weightings(&self, lanes: &[Lane]) -> Vec<(f64, Vec<f64>)> {
        const MOST_THRESHOLDS: usize = 24;
        let mut weightings = Vec::new();
        for Lane { needs, limit } in lanes {
            weightings.push(needs.iter().map(|&need| need as f64 / (*limit).max(1) as f64).collect_vec());
            let thresholds =
                needs.iter().copied().filter(|&need| 0 < need && 2 * need <= *limit).sorted().dedup().collect_vec();
            let tried = thresholds.iter().step_by(thresholds.len().div_ceil(MOST_THRESHOLDS).max(1)).copied();
            for unit in tried.chain([limit / 2]).filter(|&unit| unit > 0) {
                // Dual feasible functions of Carlier, Clautiaux and Moukrim (2007), and of Fekete and Schepers (2001).
                let whole = (limit / unit) as f64;
                let counted = |&need: &i64| match (2 * need).cmp(limit) {
                    std::cmp::Ordering::Less => (need / unit) as f64 / whole,
                    std::cmp::Ordering::Equal => 0.5,
                    std::cmp::Ordering::Greater => 1.0 - ((limit - need).max(0) / unit) as f64 / whole,
                };
                let rounded = |&need: &i64| {
                    if need > limit - unit {
                        1.0
                    } else if need < unit {
                        0.0
                    } else {
                        need as f64 / *limit as f64
                    }
                };
                weightings.extend([needs.iter().map(counted).collect(), needs.iter().map(rounded).collect()]);
            }
        }
        let filled = |weights: &[f64]| {
            weights.iter().zip(&self.durations).map(|(weight, time)| weight * time.0 as f64).sum::<f64>()
        };
        let shares = weightings.into_iter().map(|weights| (filled(&weights) / self.window.0.max(1) as f64, weights));
        shares.sorted_by(|a, b| b.0.total_cmp(&a.0)).dedup_by(|a, b| a.1 == b.1).collect()
    }

    /// Whether a quick argument shows that `lanes` leave no schedule.
    pub(super) fn is_refuted(&self, lanes: &[Lane]) -> bool {
        let too_large = |lane: &Lane| {
            lane.needs.iter().zip(&self.durations).any(|(&need, &time)| need > lane.limit && time > Millis::ZERO)
        };
        self.tails.iter().any(|&tail| tail > self.window)
            || lanes.iter().any(too_large)
            || self.weightings(lanes).first().is_some_and(|fullest| fullest.0 > 1.0 + 1e-9)
    }
}

/// How many instances there can be at once. Absent if any offer has no limit.
pub(super) fn most_instances(setting: &Setting) -> Option<i64> {
    setting
        .tariffs
        .iter()
        .unique_by(|tariff| tariff.purchase.offer)
        .map(|tariff| tariff.offer.max_instances.map(i64::from))
        .sum()
}
