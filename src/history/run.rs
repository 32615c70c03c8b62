//! One recorded run of a pipeline, and each attempt at its jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::units::Millis;

/// A CI system's clocks disagree, so its times may be this much out of order.
pub(crate) const CLOCK_SKEW: Millis = Millis(5000);
/// A job that a CI system releases again this soon after it failed was retried by the system, and not by a person.
const SOONEST_RERUN: Millis = Millis(30_000);
/// A job that is released this long after all others have ended was started by a person.
const LONGEST_PAUSE: Millis = Millis::HOUR;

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
    /// The jobs that were still waiting or running when it was listed.
    pub(crate) going: Vec<Name>,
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

    /// A job's duration is taken from its attempts with the most of this: those that passed, or else those that were
    /// not reruns, which often fail at once.
    pub(crate) fn weight(&self) -> u8 {
        if self.has_passed() { 2 } else { u8::from(!self.is_rerun()) }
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

    pub(crate) fn every_attempt_mut(&mut self) -> impl Iterator<Item = &mut Attempt> {
        self.attempts.iter_mut().chain(&mut self.unstarted)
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
        self.going.extend(part.going);
    }

    /// Another listing may have the same job once it had ended, or an earlier attempt at it.
    pub(super) fn is_unfinished(&self) -> bool {
        self.going.iter().any(|job| self.every_attempt().all(|attempt| attempt.job != *job))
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
        if self.attempts.iter().any(|attempt| attempt.number == 0) {
            self.number_attempts();
        }
    }

    /// What a person sets going, by a retry or after a pause, begins a further attempt. The jobs that follow it belong to that.
    fn number_attempts(&mut self) {
        let mut latest: FxHashMap<Name, (u32, Millis)> = FxHashMap::default();
        // The number of the attempt at each end.
        let mut ends: BTreeMap<Millis, u32> = BTreeMap::new();
        let mut since_pause = 1;
        for attempt in &mut self.attempts {
            let is_after = |end: Millis, gap: Millis| attempt.start.is_some() && attempt.release() > end + gap;
            let own = latest.get(&attempt.job).map(|&(number, end)| number + u32::from(is_after(end, SOONEST_RERUN)));
            let followed = ends.range(..=attempt.release()).next_back().map_or(1, |(_, &number)| number);
            if ends.last_key_value().is_some_and(|(&end, _)| is_after(end, LONGEST_PAUSE)) {
                since_pause = followed + 1;
            }
            if attempt.number == 0 {
                attempt.number = own.unwrap_or(1).max(followed).max(since_pause);
            }
            latest.insert(attempt.job.clone(), (attempt.number, attempt.end()));
            ends.extend(attempt.wait.map(|_| (attempt.end(), attempt.number)));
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
