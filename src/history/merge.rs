//! Several files as one history: the parts of a run are joined, and repeats become further runs.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::measured::{Measured, RunListing, without_folder};
use super::run::{Attempt, Name, Run};
use super::test_history::TestHistory;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::base::wildcard::Wildcard;

/// Fewer runs than this are a sample, and say nothing of the demand.
const RUNS_FOR_DEMAND: usize = 5;
/// Files that were fetched the same way lack the same.
const MOST_GAPS_NAMED: usize = 2;
/// After this many runs in a row, a job's new runner or number of shards is taken to stay.
const RUNS_SINCE_A_CHANGE: usize = 7;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// In order of their triggers.
    pub(crate) runs: Vec<Run>,
    pub(crate) tests: Option<TestHistory>,
    /// For each workflow, what a listing of runs says of one of them.
    pub(crate) listings: Vec<RunListing>,
    /// Sentences on jobs and runs that the listings lack.
    pub(crate) gaps: Vec<String>,
}

impl History {
    pub(crate) fn merge(files: Vec<Measured>) -> Result<History, InputError> {
        let is_in_vain = |file: &&Measured| {
            file.is_empty()
                && files.iter().all(|other| other.is_empty() || other.tests.is_some() != file.tests.is_some())
        };
        // Of each sort, runs and reports, one file with something in it is enough.
        let one_of_each_sort = files.iter().unique_by(|file| file.tests.is_some());
        if let Some(empty) = one_of_each_sort.into_iter().find(is_in_vain) {
            return Err(empty.nothing_ran());
        }
        require_a_common_job(&files)?;
        let mut history = History { gaps: missing_pages(&files), ..History::default() };
        let gaps = files
            .iter()
            .flat_map(|file| file.gaps.iter().map(move |gap| format!("{gap} ({})", without_folder(&file.file))));
        history.gaps.extend(gaps.take(MOST_GAPS_NAMED));
        let (mut reports, mut listed) = (Vec::new(), Vec::new());
        let mut latest: FxHashMap<(&str, String), usize> = FxHashMap::default();
        for file in files {
            let is_empty = file.is_empty();
            for run in file.runs.into_iter().filter(|run| run.every_attempt().next().is_some()) {
                let key = run.id.clone().map(|id| (file.kind, id));
                let is_part_of = |&earlier: &usize| is_part_of(&run, &history.runs[earlier], file.kind);
                match key.as_ref().and_then(|key| latest.get(key).copied()).filter(is_part_of) {
                    Some(earlier) => history.runs[earlier].absorb(run),
                    None => {
                        latest.extend(key.map(|key| (key, history.runs.len())));
                        history.runs.push(run);
                    }
                }
            }
            listed.extend(file.listed_runs);
            reports.extend(file.tests.filter(|_| !is_empty).map(|report| (file.file, *report)));
        }
        history.take_in(listed, |id| latest.get(&("github", id.to_owned())).copied());
        history.leave_out_unfinished();
        history.runs.par_iter_mut().for_each(Run::tidy);
        history.runs.sort_by_key(|run| run.trigger.or_else(|| run.attempts.first()?.start));
        history.gaps.extend(missing_first_attempts(&history.runs));
        Ok(History { tests: TestHistory::merge(reports)?, ..history })
    }

    /// A listing of runs knows their triggers, and the true names of their workflows: a job's may be its run's title.
    fn take_in(&mut self, listed: Vec<RunListing>, position_of: impl Fn(&str) -> Option<usize>) {
        let mut without_jobs = FxHashSet::default();
        for mut listing in listed {
            let Some(position) = listing.run.id.as_deref().and_then(&position_of) else {
                without_jobs.insert(listing.run.id);
                continue;
            };
            match self.listings.iter().find(|known| known.path.is_some() && known.path == listing.path) {
                Some(known) => listing.run.workflow.clone_from(&known.run.workflow),
                None if self.listings.iter().any(|known| known.run.workflow == listing.run.workflow) => {
                    listing.run.workflow = listing.path.clone().or(listing.run.workflow);
                    self.listings.extend(listing.path.is_some().then(|| listing.clone()));
                }
                None => self.listings.push(listing.clone()),
            }
            let run = &mut self.runs[position];
            run.workflow = listing.run.workflow.clone().or(run.workflow.take());
            run.absorb(listing.run);
        }
        self.gaps.extend((!without_jobs.is_empty()).then(|| {
            format!("The listing is partial: {} runs come without their jobs, and are left out.", without_jobs.len())
        }));
    }

    /// A run that is still going would count as a short and cheap one. It is taken only for lack of any other.
    fn leave_out_unfinished(&mut self) {
        let count = self.runs.iter().filter(|run| run.is_unfinished()).count();
        if count == self.runs.len() && count > 0 {
            self.gaps.push("The listing is partial: its runs had not ended, so they are too short.".to_owned());
        } else if count > 0 {
            self.runs.retain(|run| !run.is_unfinished());
            self.gaps.push(format!("Runs that had not ended are left out: {count}."));
        }
    }

    /// Whether a CI system recorded any of its runs.
    pub(crate) fn has_ci_runs(&self) -> bool {
        self.runs.iter().any(Run::is_from_ci)
    }

    /// The names of its workflows, each with its number of runs, the busiest first.
    pub(crate) fn workflows(&self) -> Vec<(&Name, usize)> {
        let counts = self.runs.iter().filter_map(|run| run.workflow.as_ref()).counts();
        counts.into_iter().sorted_by_key(|&(name, runs)| (std::cmp::Reverse(runs), name)).collect()
    }

    /// Keeps the runs of the workflows that `pattern` names. Without one, there may be only one workflow. `how` says
    /// where the user names it.
    pub(crate) fn select_workflow(&mut self, pattern: Option<&str>, how: &str) -> Result<(), InputError> {
        let workflows = self.workflows();
        let known = workflows.iter().take(12).map(|(name, runs)| format!("`{name}` ({runs})")).join(", ");
        let Some(text) = pattern.filter(|_| !workflows.is_empty()) else {
            let message = format!("these are runs of {} workflows, and a problem is one: {known}", workflows.len());
            // A table of timings may have such a column for other ends.
            return if workflows.len() > 1 && self.has_ci_runs() {
                Err(InputError::new(format!("{message}. {how}")))
            } else {
                Ok(())
            };
        };
        let pattern = Wildcard::ignoring_case(text);
        if !workflows.iter().any(|workflow| pattern.matches(workflow.0)) {
            return Err(InputError::new(format!("no run is of the workflow `{text}`. They are of {known}")));
        }
        self.runs.retain(|run| run.workflow.as_ref().is_none_or(|name| pattern.matches(name)));
        Ok(())
    }

    /// A sentence on how long jobs waited for runners. Absent where none did.
    pub(crate) fn waits(&self) -> Option<String> {
        let waits = self.attempts().filter_map(|attempt| attempt.wait).sorted_unstable().collect_vec();
        let (shortest, median, longest) = (waits.first()?, waits[(waits.len() - 1) / 2], waits.last()?);
        let range = match waits.len() {
            _ if shortest == longest => longest.to_string(),
            ..5 => format!("{shortest} to {longest}"),
            _ => format!("{shortest} to {longest} (median {median})"),
        };
        (*longest > Millis::ZERO).then(|| format!("Recorded jobs waited {range} for their runners."))
    }

    /// See [`Run::join_retries`].
    pub(crate) fn join_retries(&mut self) {
        self.runs.par_iter_mut().for_each(Run::join_retries);
    }

    /// When its runs were triggered, if there are enough to tell the demand. Runs that were added to a CI system's
    /// listings are a sample of other days, and do not count.
    pub(crate) fn triggers(&self) -> Option<Vec<Millis>> {
        let has_ci = self.has_ci_runs();
        let triggers = self.runs.iter().filter(|run| run.is_from_ci() == has_ci).filter_map(|run| run.trigger);
        Some(triggers.collect_vec()).filter(|triggers| triggers.len() >= RUNS_FOR_DEMAND)
    }

    /// Each job's attempts that tell its duration: see [`Attempt::weight`]. Jobs come as they first appear.
    pub(crate) fn by_job(&self) -> Vec<Vec<(usize, usize)>> {
        let (mut jobs, mut index_of) = (Vec::new(), FxHashMap::default());
        for (run, attempts) in self.runs.iter().map(|run| &run.attempts).enumerate() {
            for (position, attempt) in attempts.iter().enumerate() {
                let index = *index_of.entry(&attempt.job).or_insert(jobs.len());
                jobs.resize(jobs.len().max(index + 1), Vec::new());
                jobs[index].push((run, position));
            }
        }
        for attempts in &mut jobs {
            let most = attempts.iter().map(|&at| self.attempt(at).weight()).max();
            attempts.retain(|&at| Some(self.attempt(at).weight()) == most);
        }
        jobs
    }

    /// The shards of each run in which they all passed and are as many as they are now. The latest come first.
    pub(crate) fn in_todays_split(&self, is_shard: impl Fn(&str) -> bool) -> Vec<Vec<&Attempt>> {
        let whole = self.runs.iter().rev().filter_map(|run| {
            let shards = run.every_attempt().filter(|one| is_shard(&one.job));
            let passed = shards.clone().filter(|one| one.has_passed()).unique_by(|one| &one.job).collect_vec();
            (!passed.is_empty() && passed.len() == shards.unique_by(|one| &one.job).count()).then_some(passed)
        });
        let mut runs = whole.collect_vec();
        let counts = runs.iter().map(Vec::len).collect_vec();
        // Where the number depends on the run, as with only the affected tests, the most shards run the whole suite.
        let now = if has_settled(&counts) { counts.first() } else { counts.iter().max() };
        runs.retain(|shards| Some(&shards.len()) == now);
        runs
    }

    pub(crate) fn attempt(&self, (run, position): (usize, usize)) -> &Attempt {
        &self.runs[run].attempts[position]
    }

    /// Those that held a machine.
    pub(crate) fn attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.runs.iter().flat_map(|run| &run.attempts)
    }

    /// The time of a job's other attempts in a run, as a share of that of the one that tells its duration.
    pub(crate) fn reruns(&self) -> f64 {
        let telling = |run: &Run| {
            let attempts = run.attempts.iter().rev().sorted_by_key(|attempt| std::cmp::Reverse(attempt.weight()));
            attempts.unique_by(|attempt| &attempt.job).map(Attempt::length).sum::<Millis>()
        };
        let once: Millis = self.runs.iter().map(telling).sum();
        (self.attempts().map(Attempt::length).sum::<Millis>() - once).over(once.max(Millis::TICK))
    }

    /// How many different jobs ran, and the mean time of their phases in a run.
    pub(crate) fn jobs_ran(&self) -> (usize, f64) {
        let all: Millis = self.attempts().flat_map(|attempt| attempt.phases).sum();
        let jobs: FxHashSet<&Name> = self.attempts().map(|attempt| &attempt.job).collect();
        (jobs.len(), all.seconds() / self.runs.len().max(1) as f64)
    }
}

/// Whether the first of these values, which is the latest, is the only one or has replaced the others for good.
pub(crate) fn has_settled<T: PartialEq>(values: &[T]) -> bool {
    let (since, before) = values.split_at(values.iter().take_while(|value| **value == values[0]).count());
    let was_rare = 2 * before.iter().filter(|value| **value == values[0]).count() <= before.len();
    was_rare && since.len() >= RUNS_SINCE_A_CHANGE.min(before.len())
}

/// A CI system's ids are unique, but two tables may each number their runs from 1.
fn is_part_of(part: &Run, run: &Run, kind: &str) -> bool {
    let is_there = |attempt: &Attempt| run.attempts.iter().any(|other| other.job == attempt.job);
    let is_listed_again = part.is_from_ci() && part.trigger.is_some() && part.trigger == run.trigger;
    kind != "timings" || is_listed_again || !part.attempts.iter().any(is_there)
}

/// Runs of different systems are averaged as one pipeline's, which takes a job that they have in common.
fn require_a_common_job(files: &[Measured]) -> Result<(), InputError> {
    let mut kinds: std::collections::BTreeMap<&str, (&str, FxHashSet<&str>)> = Default::default();
    for file in files.iter().filter(|file| file.tests.is_none() && !file.is_empty()) {
        let jobs = &mut kinds.entry(file.kind).or_insert((&file.file, FxHashSet::default())).1;
        jobs.extend(file.runs.iter().flat_map(|run| &run.attempts).map(|attempt| &*attempt.job));
    }
    match kinds.values().array_combinations().find(|[a, b]| a.1.is_disjoint(&b.1)) {
        Some([(a, _), (b, _)]) => Err(InputError::new(format!(
            "{a} and {b} have no job in common, so they are not runs of one pipeline: import one of them"
        ))),
        None => Ok(()),
    }
}

fn missing_pages(files: &[Measured]) -> Vec<String> {
    let pages = files
        .iter()
        .flat_map(|file| file.pages.iter().map(move |page| (&page.run, (without_folder(&file.file), page))));
    let runs = pages.into_group_map().into_iter().filter_map(|(run, pages)| {
        let (file, total) = pages.iter().map(|(file, page)| (file, page.total)).max_by_key(|page| page.1)?;
        // The same listing may have been given twice, or beside that of the latest attempt.
        let of_this_listing = pages.iter().filter(|(_, page)| page.total == total);
        let listed: usize = of_this_listing.map(|(_, page)| page.listed).sum();
        (listed < total).then(|| format!("{file} has {listed} of the {total} jobs of run {run}"))
    });
    let partial = runs.sorted().collect_vec();
    let sentence = |first: &String| {
        let others = Some(partial.len() - 1)
            .filter(|&count| count > 0)
            .map(|count| format!(", and {count} more runs lack some"));
        format!("The listing is partial: {first}{}. Fetch them with --paginate.", others.unwrap_or_default())
    };
    partial.first().map(sentence).into_iter().collect()
}

fn missing_first_attempts(runs: &[Run]) -> Option<String> {
    let lacking = |run: &Run| {
        let numbers = run.every_attempt().map(|attempt| attempt.number).sorted().dedup();
        let (number, expected) = numbers.zip(1..).find(|(number, expected)| number != expected)?;
        Some(format!("run {} has attempt {number} without attempt {expected}", run.id.as_deref()?))
    };
    let partial =
        runs.iter().filter(|run| run.every_attempt().any(Attempt::is_rerun)).filter_map(lacking).collect_vec();
    let others = if partial.len() > 1 { format!(", like {} more runs", partial.len() - 1) } else { String::new() };
    Some(format!("The listing is partial: {}{others}. Fetch the jobs with filter=all.", partial.first()?))
}
