//! One recorded run of a pipeline, and each attempt at its jobs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::units::Millis;

/// A job that a CI system releases again this soon after it failed was retried by the system, and not by a person.
const SOONEST_RERUN: Millis = Millis(30_000);

/// A long history repeats a few names very often, so they are shared.
pub(crate) type Name = Arc<str>;

#[derive(Default)]
pub(super) struct Names(FxHashSet<Name>);

impl Names {
    pub(super) fn share(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Run {
    /// Joins the parts of a run that lie in several files.
    pub(crate) id: Option<String>,
    pub(crate) workflow: Option<Name>,
    pub(crate) branch: Option<Name>,
    /// From the Unix epoch, where known.
    pub(crate) trigger: Option<Millis>,
    /// Those that held a machine, in order of their starts.
    pub(crate) attempts: Vec<Attempt>,
    /// Those that were skipped, or cancelled while they waited. Each takes no time, and starts when it was given up.
    pub(crate) unstarted: Vec<Attempt>,
    /// The instance's own setup and teardown.
    pub(crate) preparation: Option<[Millis; 2]>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outcome {
    #[default]
    Passed,
    Failed,
    Cancelled,
    Skipped,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Attempt {
    pub(crate) job: Name,
    /// 1 for the run's first attempt, with its retries. Reruns count on from there. 0 until it is known.
    pub(crate) number: u32,
    /// On any clock that the whole run shares, which is that of its trigger if it has one.
    pub(crate) start: Option<Millis>,
    /// From its release until it had a runner. Present where a CI system gave it a runner of its own.
    pub(crate) wait: Option<Millis>,
    pub(crate) phases: [Millis; 3],
    /// Between its phases.
    pub(crate) idle: Millis,
    pub(crate) outcome: Outcome,
    /// A built-in offer, as `provider/name`, or else the label that it asked for.
    pub(crate) runner: Option<Name>,
    pub(crate) needs_docker: bool,
    /// Without a runner of their own, attempts that name no instance share one.
    pub(crate) instance: Option<Name>,
    /// That machine's vCPUs.
    pub(crate) cpu: Option<f64>,
    pub(crate) stage: Option<Name>,
    /// The jobs that it needs, with bars between them.
    pub(crate) after: Option<Name>,
}

impl Attempt {
    /// How long it held its instance, by phase. Idle time counts as setup.
    pub(crate) fn held(&self) -> [Millis; 3] {
        [self.phases[0] + self.idle, self.phases[1], self.phases[2]]
    }

    pub(crate) fn length(&self) -> Millis {
        self.held().into_iter().sum()
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }

    pub(crate) fn is_rerun(&self) -> bool {
        self.number > 1
    }

    /// When it asked for a runner. For an attempt without a start, the clock's zero.
    pub(crate) fn release(&self) -> Millis {
        self.start.unwrap_or_default() - self.wait.unwrap_or_default()
    }

    /// On the clock of [`Attempt::release`].
    pub(crate) fn end(&self) -> Millis {
        self.start.unwrap_or_default() + self.length()
    }
}

impl Run {
    /// Whether a CI system recorded it, with each job's release and a runner for each.
    pub(crate) fn is_from_ci(&self) -> bool {
        self.every_attempt().next().is_some_and(|attempt| attempt.wait.is_some())
    }

    pub(crate) fn every_attempt(&self) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.iter().chain(&self.unstarted)
    }

    pub(super) fn repeats_a_job(&self) -> bool {
        self.attempts.iter().map(|attempt| &attempt.job).collect::<FxHashSet<_>>().len() < self.attempts.len()
    }

    pub(super) fn add(&mut self, attempt: Attempt, has_started: bool) {
        if has_started { &mut self.attempts } else { &mut self.unstarted }.push(attempt);
    }

    pub(super) fn absorb(&mut self, part: Run) {
        self.trigger = self.trigger.into_iter().chain(part.trigger).min();
        self.workflow = self.workflow.take().or(part.workflow);
        self.branch = self.branch.take().or(part.branch);
        self.attempts.extend(part.attempts);
        self.unstarted.extend(part.unstarted);
    }

    /// Once all its parts are in: orders the attempts, drops those that were listed twice, and numbers the rest.
    pub(super) fn tidy(&mut self) {
        for attempts in [&mut self.attempts, &mut self.unstarted] {
            attempts.sort_by_key(|attempt| (attempt.start, attempt.release(), attempt.number));
            let mut seen = FxHashSet::default();
            attempts.retain(|attempt| attempt.start.is_none() || seen.insert((attempt.job.clone(), attempt.start)));
            attempts.shrink_to_fit();
        }
        self.unstarted.iter_mut().for_each(|attempt| attempt.number = attempt.number.max(1));
        let mut latest: FxHashMap<Name, (u32, Millis)> = FxHashMap::default();
        for attempt in self.attempts.iter_mut().filter(|attempt| attempt.number == 0) {
            let is_later = |end: Millis| attempt.start.is_some() && attempt.release() > end + SOONEST_RERUN;
            attempt.number = latest.get(&attempt.job).map_or(1, |&(number, end)| number + u32::from(is_later(end)));
            latest.insert(attempt.job.clone(), (attempt.number, attempt.end()));
        }
    }

    /// Makes one attempt of a job and its retries inside the run, since whatever follows the job waits for them all.
    pub(super) fn join_retries(&mut self) {
        if !self.repeats_a_job() {
            return;
        }
        let (mut joined, mut position_of): (Vec<Attempt>, FxHashMap<(Name, u32), usize>) = Default::default();
        for retry in std::mem::take(&mut self.attempts) {
            let key = (retry.job.clone(), retry.number);
            let Some(first) = position_of.get(&key).map(|&at| &mut joined[at]).filter(|one| !one.has_passed()) else {
                position_of.insert(key, joined.len());
                joined.push(retry);
                continue;
            };
            // No runner is held between the two, so that time counts as waiting.
            if let Some(wait) = first.wait {
                let between = (retry.start.unwrap_or_default() - first.end()).max(Millis::ZERO);
                (first.wait, first.start) = (Some(wait + between), first.start.map(|start| start + between));
            }
            first.phases = [0, 1, 2].map(|phase| first.phases[phase] + retry.phases[phase]);
            (first.idle, first.outcome) = (first.idle + retry.idle, retry.outcome);
        }
        self.attempts = joined;
    }
}
