//! The `[[jobs]]` and `[resources]` tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::test_list::{Tests, TestsEntry};
use super::{Job, Resource, graph};
use crate::base::input::{InputError, OneOrMany, Source, suggest};
use crate::base::units::{Bytes, Count, Millis, Size};
use crate::history::History;

const LONGEST_PHASE: Millis = Millis(30 * Millis::DAY.0);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [resources.NAME] table")]
pub(super) struct ResourceEntry {
    cpu: Option<Count>,
    memory: Option<Bytes>,
    storage: Option<Bytes>,
    gpu: Option<Count>,
    service: Option<String>,
    max_instances: Option<u32>,
    #[serde(default)]
    shared: bool,
    #[serde(default)]
    docker: bool,
    #[schemars(with = "Option<u32>")]
    concurrency: Option<Spanned<u32>>,
    #[serde(default)]
    unknown_needs: bool,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [[jobs]] table")]
pub(super) struct JobEntry {
    #[serde(default = "no_name")]
    #[schemars(with = "String")]
    pub(super) name: Spanned<String>,
    #[serde(default)]
    pub(super) stage: u32,
    #[schemars(with = "Option<Millis>")]
    pub(super) setup: Option<Spanned<Millis>>,
    #[schemars(with = "Option<Millis>")]
    pub(super) execution: Option<Spanned<Millis>>,
    #[schemars(with = "Option<Millis>")]
    pub(super) teardown: Option<Spanned<Millis>>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, u32>")]
    pub(super) uses: BTreeMap<Spanned<String>, u32>,
    pub(super) cpu: Option<Count>,
    pub(super) memory: Option<Bytes>,
    pub(super) storage: Option<Bytes>,
    pub(super) gpu: Option<Count>,
    #[schemars(with = "Option<OneOrMany>")]
    pub(super) after: Option<Spanned<OneOrMany>>,
    #[serde(default)]
    pub(super) docker: bool,
    pub(super) runs_on: Option<String>,
    pub(super) command: Option<String>,
    pub(super) setup_command: Option<String>,
    pub(super) teardown_command: Option<String>,
}

fn no_name() -> Spanned<String> {
    Spanned::new(0..0, String::new())
}

impl JobEntry {
    pub(super) fn unnamed() -> JobEntry {
        toml::from_str("").expect("every key has a default")
    }

    /// A shard without tests.
    pub(super) fn of_shard(table: &Spanned<TestsEntry>, tests: &Tests) -> JobEntry {
        let entry = table.get_ref();
        JobEntry {
            name: entry.name.clone().unwrap_or_else(|| Spanned::new(table.span(), entry.name().to_owned())),
            stage: entry.stage,
            setup: entry.setup.clone().or(Some(Spanned::new(table.span(), tests.setup))),
            execution: None,
            teardown: entry.teardown.clone(),
            uses: entry.uses.clone(),
            cpu: entry.cpu,
            memory: entry.memory,
            storage: entry.storage,
            gpu: entry.gpu,
            after: entry.after.clone(),
            docker: entry.docker,
            runs_on: entry.runs_on.clone(),
            command: entry.command.clone(),
            setup_command: entry.setup_command.clone(),
            teardown_command: entry.teardown_command.clone(),
        }
    }
}

/// `index` counts from 0.
pub(crate) fn shard_name(tests: &str, index: usize) -> String {
    format!("{tests}-{}", index + 1)
}

/// Whether a job's name is that of a shard of `tests`, as `tests-3` is.
pub(crate) fn is_shard_name(name: &str, tests: &str) -> bool {
    name.strip_prefix(tests).and_then(|rest| rest.strip_prefix('-')).is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The jobs, and an order that keeps `after`. With `has_tests`, the last entry stands for the shards.
pub(super) fn read_all(
    entries: &[&JobEntry],
    has_tests: bool,
    resources: &[Resource],
    history: &History,
    source: &Source,
) -> Result<(Vec<Job>, Vec<usize>), InputError> {
    let tests = entries.last().filter(|_| has_tests).map(|entry| entry.name.get_ref());
    let mut job_index = FxHashMap::default();
    for (index, entry) in entries.iter().enumerate() {
        let name = entry.name.get_ref();
        if job_index.insert(name.as_str(), index).is_some() || tests.is_some_and(|tests| is_shard_name(name, tests)) {
            return Err(source.error(entry.name.span(), format!("a second job is named `{name}`: rename one of them")));
        }
    }
    let measured = history.attempts().map(|attempt| &*attempt.job).collect();
    let reader = JobReader { source, resources, entries, job_index, measured };
    let jobs: Vec<Job> = entries.iter().map(|entry| reader.job(entry)).try_collect()?;
    let order = graph::order(&jobs).map_err(|cycle| {
        let names =
            cycle.iter().take(12).chain(&cycle[..1]).map(|&job| format!("`{}`", jobs[job].name)).join(" after ");
        let span = entries[cycle[0]].after.as_ref().map_or(0..0, Spanned::span);
        source.error(span, format!("these jobs wait for each other in a cycle: {names}; remove one `after`"))
    })?;
    Ok((jobs, order))
}

fn stated_needs(cpu: Option<Count>, memory: Option<Bytes>, storage: Option<Bytes>, gpu: Option<Count>) -> Option<Size> {
    (cpu.or(gpu).is_some() || memory.or(storage).is_some()).then(|| Size::from_keys(cpu, memory, storage, gpu))
}

pub(super) fn resource(name: &Spanned<String>, entry: &ResourceEntry, source: &Source) -> Result<Resource, InputError> {
    if let Some(seats) = entry.concurrency.as_ref().filter(|seats| !entry.shared || *seats.get_ref() == 0) {
        return Err(source.error(seats.span(), "`concurrency` must be at least 1, and needs shared = true"));
    }
    Ok(Resource {
        name: name.get_ref().clone(),
        needs: stated_needs(entry.cpu, entry.memory, entry.storage, entry.gpu),
        service: entry.service.as_ref().map(|service| service.to_lowercase()),
        max_instances: entry.max_instances,
        has_stated_concurrency: entry.concurrency.is_some(),
        has_unknown_needs: entry.unknown_needs,
        needs_docker: entry.docker,
        concurrency: entry.shared.then(|| entry.concurrency.as_ref().map_or(u32::MAX, |seats| *seats.get_ref())),
    })
}

pub(super) fn phase(time: &Option<Spanned<Millis>>, source: &Source) -> Result<Millis, InputError> {
    match time {
        Some(time) if *time.get_ref() > LONGEST_PHASE => Err(source
            .error(time.span(), format!("this is past the limit of {LONGEST_PHASE}; a bare number means seconds"))),
        _ => Ok(time.as_ref().map_or(Millis::ZERO, |time| *time.get_ref())),
    }
}

struct JobReader<'a> {
    source: &'a Source,
    /// Sorted by name.
    resources: &'a [Resource],
    entries: &'a [&'a JobEntry],
    /// The names of the jobs that have timings.
    measured: FxHashSet<&'a str>,
    job_index: FxHashMap<&'a str, usize>,
}

impl JobReader<'_> {
    fn job(&self, entry: &JobEntry) -> Result<Job, InputError> {
        let fail =
            |message: &str| self.source.error(entry.name.span(), format!("`{}` {message}", entry.name.get_ref()));
        let times = [&entry.setup, &entry.execution, &entry.teardown];
        if times.iter().all(|time| time.is_none()) && !self.measured.contains(entry.name.get_ref().as_str()) {
            return Err(fail("has no duration: add `execution`, in seconds or as in \"1m 30s\""));
        }
        let [setup, execution, teardown] = times.map(|time| phase(time, self.source));
        let needs = stated_needs(entry.cpu, entry.memory, entry.storage, entry.gpu);
        let uses = self.uses(entry)?;
        let deployed = uses.iter().filter_map(|&(used, count)| Some(self.resources[used].needs? * count.into()));
        if !deployed.chain(needs).sum::<Size>().is_within_limit() {
            return Err(fail("needs more than the limit of ten million vCPUs or GiB: check its `uses`"));
        }
        Ok(Job {
            name: entry.name.get_ref().clone(),
            stage: entry.stage,
            phases: [setup?, execution?, teardown?],
            needs,
            uses,
            after: self.after(entry)?,
            needs_docker: entry.docker,
            commands: [&entry.setup_command, &entry.command, &entry.teardown_command]
                .map(|text| text.as_deref().map(Arc::from)),
            runs_on: entry.runs_on.as_deref().map(Arc::from),
            runner: None,
            times: None,
            pieces: Arc::default(),
        })
    }

    fn uses(&self, entry: &JobEntry) -> Result<Vec<(usize, u32)>, InputError> {
        let mut uses = Vec::new();
        for (key, &count) in &entry.uses {
            let name = key.get_ref();
            let index = self.resources.binary_search_by(|resource| resource.name.cmp(name)).map_err(|_| {
                let known = suggest(name, self.resources.iter().map(|resource| &*resource.name));
                self.source.error(key.span(), format!("there is no [resources.{name}]: {known}"))
            })?;
            if let Some(seats) = self.resources[index].concurrency.filter(|&seats| count > seats) {
                let message =
                    format!("this takes {count} seats of `{name}`, which has {seats}: raise its `concurrency`");
                return Err(self.source.error(key.span(), message));
            }
            uses.extend((count > 0).then_some((index, count)));
        }
        Ok(uses)
    }

    fn after(&self, entry: &JobEntry) -> Result<Vec<usize>, InputError> {
        let Some(names) = &entry.after else { return Ok(Vec::new()) };
        let find = |name: &String| {
            self.job_index.get(name.as_str()).copied().ok_or_else(|| {
                let known = suggest(name, self.entries.iter().map(|other| other.name.get_ref().as_str()));
                self.source.error(names.span(), format!("there is no job `{name}`: {known}"))
            })
        };
        names.get_ref().0.iter().map(find).process_results(|jobs| jobs.sorted().dedup().collect())
    }
}

/// Which shard a CI job is, given the names of today's. One that differs only in its numbers is of another split.
pub(crate) fn shard_index(job: &str, ci_jobs: &[impl AsRef<str>]) -> Option<usize> {
    let words = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let numbers = |name: &str| name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<usize>).collect_vec();
    let by_number = || {
        let siblings = ci_jobs.iter().map(AsRef::as_ref).filter(|name| words(name) == words(job));
        let siblings = siblings.map(numbers).collect_vec();
        let first = siblings.first()?;
        // The shard's number is the first that differs between today's, or else the first that could be a first shard's.
        let varying = (0..first.len()).find(|&at| !siblings.iter().map(|own| own.get(at)).all_equal());
        let at = varying.or_else(|| first.iter().position(|&number| number <= 1))?;
        numbers(job).get(at)?.checked_sub(first[at].min(1))
    };
    ci_jobs.iter().position(|name| name.as_ref() == job).or_else(by_number)
}
