//! Jobs, their order and today's stages, as measured runs show them.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::base::wildcard::Wildcard;
use crate::catalog::{Os, Platform};
use crate::history::{Attempt, History, Name, TestHistory, listed_name};
use crate::problem::{labels_now, name_on, shard_index};

/// Finding who waits for whom compares every two jobs.
const MOST_CI_JOBS: usize = 2000;
/// Of a history with more pairs of jobs than this, only some runs are compared.
const MOST_PAIRS: usize = 30_000_000;
const TEST_WORDS: [&str; 8] = ["test", "e2e", "spec", "cypress", "playwright", "shard", "jest", "integration"];

pub(super) struct Job {
    pub(super) name: String,
    /// The means.
    pub(super) phases: [Millis; 3],
    pub(super) has_passed: bool,
    /// The one that it has now.
    pub(super) runner: Option<Name>,
    pub(super) needs_docker: bool,
    pub(super) stage: usize,
    /// Positions of earlier jobs.
    pub(super) after: BTreeSet<usize>,
    /// Whether it runs the reported tests.
    pub(super) is_shard: bool,
}

/// The name without what tells the jobs of one matrix apart.
fn family(name: &str) -> &str {
    let plain = name.split(['(', '[']).next().unwrap_or(name);
    Some(plain.trim_end_matches(|c: char| !c.is_alphabetic())).filter(|family| !family.is_empty()).unwrap_or(name)
}

/// Over those of a job's attempts that had `runner`, or else over all.
fn mean_phases(attempts: &[&Attempt], runner: Option<&Name>) -> [Millis; 3] {
    let there = attempts.iter().copied().filter(|attempt| attempt.runner.as_ref() == runner).collect_vec();
    let attempts = if there.is_empty() { attempts } else { &there };
    [0, 1, 2]
        .map(|phase| Millis(attempts.iter().map(|one| one.phases[phase]).sum::<Millis>().0 / attempts.len() as i64))
}

/// Earliest first.
pub(super) fn jobs(history: &History) -> Result<Vec<Job>, InputError> {
    let runners = labels_now(history);
    let job = |attempts: Vec<(usize, usize)>| {
        let attempts = attempts.into_iter().map(|at| history.attempt(at)).collect_vec();
        let runner = runners.get(&attempts[0].job).copied();
        Job {
            name: attempts[0].job.to_string(),
            phases: mean_phases(&attempts, runner),
            has_passed: attempts[0].has_passed(),
            // Elsewhere the job brings its own Docker, if it has any.
            needs_docker: runner.is_none_or(|label| Platform::of_label(label).os == Os::Linux)
                && attempts.iter().any(|attempt| attempt.needs_docker),
            runner: runner.cloned(),
            stage: 0,
            after: BTreeSet::new(),
            is_shard: false,
        }
    };
    let mut jobs = history.by_job().into_iter().map(job).collect_vec();
    if !history.has_ci_runs() {
        number_stages(&mut jobs, history);
        follow_stated(&mut jobs, history);
        return Ok(jobs);
    }
    if jobs.len() > MOST_CI_JOBS {
        return Err(InputError::new(format!("these runs have {} jobs, past the limit of {MOST_CI_JOBS}", jobs.len())));
    }
    let mut jobs = link(jobs, history);
    follow_stated(&mut jobs, history);
    Ok(jobs)
}

/// Today's plan is that of the last run that has all the jobs. Times overrule a `stage` column.
fn number_stages(jobs: &mut [Job], history: &History) {
    let Some(run) = history.runs.iter().max_by_key(|run| run.attempts.iter().unique_by(|attempt| &attempt.job).count())
    else {
        return;
    };
    let by_number = |stage: &&Option<Name>| stage.as_ref().and_then(|stage| stage.parse::<i64>().ok());
    let stated = run.attempts.iter().map(|attempt| &attempt.stage).unique().sorted_by_key(by_number).collect_vec();
    let (mut stage_of, mut stage, mut barrier) = (FxHashMap::default(), 0, None);
    for attempt in run.attempts.iter().unique_by(|attempt| &attempt.job) {
        match attempt.start {
            Some(start) => {
                stage += usize::from(barrier.is_some_and(|barrier| barrier <= start));
                barrier = barrier.max(Some(start + attempt.length()));
            }
            None => stage = stated.iter().position(|&stage| *stage == attempt.stage).unwrap_or(0),
        }
        stage_of.insert(&*attempt.job, stage);
    }
    let last = stage_of.values().copied().max().unwrap_or(0);
    jobs.iter_mut().for_each(|job| job.stage = stage_of.get(&*job.name).copied().unwrap_or(last));
}

/// A job starts after those that it needs, so they come before it.
fn follow_stated(jobs: &mut [Job], history: &History) {
    let index_of: FxHashMap<String, usize> = jobs.iter().map(|job| listed_name(&job.name)).zip(0..).collect();
    let own: FxHashMap<String, usize> = jobs.iter().map(|job| job.name.clone()).zip(0..).collect();
    for (job, names) in history.attempts().filter_map(|one| Some((own[&*one.job], one.after.as_ref()?))).unique() {
        let earlier = names.split('|').filter_map(|name| index_of.get(&listed_name(name)));
        jobs[job].after.extend(earlier.filter(|&&earlier| earlier < job));
    }
}

/// CI exports do not list dependencies. A job follows those that had ended by its release in every run, other than
/// those of its own stage or matrix, which only hold it up for lack of runners.
fn link(jobs: Vec<Job>, history: &History) -> Vec<Job> {
    let index_of: FxHashMap<&str, usize> = jobs.iter().map(|job| &*job.name).zip(0..).collect();
    let families = jobs.iter().map(|job| family(&job.name)).collect_vec();
    let is_matrix = jobs.iter().map(|job| job.name.contains(['(', '[', '/'])).collect_vec();
    let mut follows: Vec<Vec<Option<bool>>> = vec![vec![None; jobs.len()]; jobs.len()];
    let pairs: usize = history.runs.iter().map(|run| run.attempts.len().pow(2)).sum();
    for run in history.runs.iter().rev().step_by(1 + pairs / MOST_PAIRS).filter(|run| run.is_from_ci()) {
        let firsts =
            run.attempts.iter().map(|attempt| (index_of[&*attempt.job], attempt)).sorted_by_key(|first| first.0);
        let firsts = firsts.dedup_by(|a, b| a.0 == b.0).collect_vec();
        // A job that only a later attempt got to says nothing of what the others wait for.
        let pairs = firsts.iter().cartesian_product(&firsts).filter(|(own, other)| own.1.number >= other.1.number);
        for ((later, own), (earlier, other)) in pairs {
            let is_sibling = |own: &Attempt, other: &Attempt| match &own.stage {
                Some(_) => own.stage == other.stage,
                None => is_matrix[*later] && is_matrix[*earlier] && families[*later] == families[*earlier],
            };
            let holds = other.end() <= own.release() && other.start < own.start && !is_sibling(own, other);
            *follows[*later][*earlier].get_or_insert(true) &= holds;
        }
    }
    // Pipelines that changed over time can show a cycle, which is then cut at the job that waits for the fewest.
    let (mut order, mut waiting) =
        (Vec::new(), follows.iter().map(|row| row.iter().filter(|&&it| it == Some(true)).count()).collect_vec());
    let mut left = (0..jobs.len()).collect_vec();
    while let Some(at) = left.iter().position_min_by_key(|job| waiting[*job]) {
        let job = left.remove(at);
        left.iter().for_each(|&other| waiting[other] -= usize::from(follows[other][job] == Some(true)));
        order.push(job);
    }
    let after = |position: usize| {
        (0..position).filter(|&earlier| follows[order[position]][order[earlier]] == Some(true)).collect()
    };
    let mut jobs = jobs.into_iter().map(Some).collect_vec();
    (0..order.len())
        .filter_map(|position| Some(Job { after: after(position), ..jobs[order[position]].take()? }))
        .collect()
}

/// Marks the jobs that run the reported tests: those that `patterns` name, or else the likeliest matrix.
pub(super) fn mark_shards(jobs: &mut [Job], tests: &TestHistory, patterns: &[String]) -> Result<(), InputError> {
    let families = jobs.iter().map(|job| family(&job.name)).unique().collect_vec();
    let time = |name: &str| {
        jobs.iter().filter(|job| family(&job.name) == name).flat_map(|job| job.phases).sum::<Millis>().seconds()
    };
    let is_named =
        |name: &&&str| families.len() == 1 || TEST_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let spare = families.iter().filter(is_named).map(|name| (time(name) - 0.9 * tests.total() / tests.workers, name));
    let likeliest =
        spare.filter(|spare| spare.0 >= 0.0).min_by(|a, b| a.0.total_cmp(&b.0)).map(|spare| spare.1.to_string());
    let patterns = patterns.iter().map(|pattern| Wildcard::ignoring_case(pattern)).collect_vec();
    for job in jobs.iter_mut() {
        job.is_shard = match &patterns[..] {
            [] => likeliest.as_deref() == Some(family(&job.name)),
            patterns => patterns.iter().any(|pattern| pattern.matches(&job.name)),
        };
    }
    // The same tests on another system, or in runs with another runner, are another job and no further shard.
    let is_on_another = |job: &Job| job.runner.as_ref().is_some_and(|label| job.name.ends_with(&name_on("", label)));
    if jobs.iter().any(|job| job.is_shard && !is_on_another(job)) {
        jobs.iter_mut().for_each(|job| job.is_shard &= !is_on_another(job));
    }
    let platform = |job: &Job| job.runner.as_deref().map(Platform::of_label).unwrap_or_default();
    if let Some(first) = jobs.iter().filter(|job| job.is_shard).map(platform).min() {
        jobs.iter_mut().for_each(|job| job.is_shard &= platform(job) == first);
        return Ok(());
    }
    let names = jobs.iter().take(12).map(|job| format!("`{}`", job.name)).join(", ");
    Err(InputError::new(format!(
        "which jobs run the reported tests? Give --test-jobs, as in 'e2e*'. The jobs are {names}"
    )))
}

/// The shards that there are now, by number: each one's name and its mean phases. Other runs may have had others,
/// and those whose names do not tell which shard they were become jobs like any other.
pub(super) fn todays_shards(jobs: &mut [Job], history: &History) -> Vec<(String, [Millis; 3])> {
    let shards: FxHashMap<&str, &Job> = jobs.iter().filter(|job| job.is_shard).map(|job| (&*job.name, job)).collect();
    let runs = history.in_todays_split(|job| shards.contains_key(job));
    let attempts = runs.iter().flatten().copied().into_group_map_by(|attempt| &*attempt.job);
    let todays = shards.iter().filter_map(|(&name, job)| match runs.first() {
        Some(latest) if latest.iter().all(|attempt| *attempt.job != *name) => None,
        Some(_) => Some((name, mean_phases(&attempts[name], job.runner.as_ref()))),
        None => Some((name, job.phases)),
    });
    let todays = todays.sorted_by_key(|&(name, _)| (name.len(), name));
    let todays = todays.map(|(name, phases)| (name.to_owned(), phases)).collect_vec();
    let names = todays.iter().map(|(name, _)| name).collect_vec();
    jobs.iter_mut().for_each(|job| job.is_shard = job.is_shard && shard_index(&job.name, &names).is_some());
    todays
}

/// For each job, the fewest others that keep its order, where the first shard stands for all of them.
pub(super) fn direct_predecessors(jobs: &[Job]) -> Vec<Vec<usize>> {
    if jobs.iter().all(|job| job.after.is_empty()) {
        return vec![Vec::new(); jobs.len()];
    }
    let first_shard = jobs.iter().position(|job| job.is_shard);
    let node = |job: usize| first_shard.filter(|_| jobs[job].is_shard).unwrap_or(job);
    let mut before = vec![BTreeSet::new(); jobs.len()];
    for (job, earlier) in
        jobs.iter().enumerate().flat_map(|(job, own)| own.after.iter().map(move |&earlier| (job, earlier)))
    {
        before[node(job)].extend(Some(node(earlier)).filter(|&earlier| earlier < node(job)));
    }
    let mut reached = vec![vec![false; jobs.len()]; jobs.len()];
    let reduce = |job: usize| {
        let (earlier_jobs, own) = reached.split_at_mut(job);
        let mut direct = Vec::new();
        for &earlier in before[job].iter().rev() {
            if !std::mem::replace(&mut own[0][earlier], true) {
                own[0].iter_mut().zip(&earlier_jobs[earlier]).for_each(|(own, inherited)| *own |= inherited);
                direct.insert(0, earlier);
            }
        }
        direct
    };
    (0..jobs.len()).map(reduce).collect()
}
