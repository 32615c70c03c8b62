//! The problem file: its keys, and the checks that turn them into a [`Problem`].

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use toml::Spanned;

use super::market::MarketKeys;
use super::purchase::CurrentEntry;
use super::{Job, MOST_JOBS, Problem, Resource, graph};
use crate::demand::DemandEntry;
use crate::input::{InputError, OneOrMany, Source, suggest};
use crate::units::{Bytes, Count, Millis, Number, Size};

const LONGEST_PHASE: Millis = Millis(30 * Millis::DAY.0);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProblemFile {
    name: Option<String>,
    deadline: Option<Millis>,
    catalogs: Option<Spanned<OneOrMany>>,
    currency: Option<String>,
    #[serde(default)]
    exchange_rates: BTreeMap<String, Spanned<Number>>,
    #[serde(default)]
    demand: DemandEntry,
    #[serde(default)]
    instance: InstanceEntry,
    current: Option<CurrentEntry>,
    timings: Option<TimingsEntry>,
    #[serde(default)]
    resources: BTreeMap<Spanned<String>, ResourceEntry>,
    #[serde(default)]
    jobs: Vec<JobEntry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [instance] table")]
struct InstanceEntry {
    setup: Option<Spanned<Millis>>,
    teardown: Option<Spanned<Millis>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [timings] table")]
struct TimingsEntry {
    machine: Size,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [resources.NAME] table")]
struct ResourceEntry {
    cpu: Option<Count>,
    memory: Option<Bytes>,
    storage: Option<Bytes>,
    gpu: Option<Count>,
    service: Option<String>,
    max_instances: Option<u32>,
    #[serde(default)]
    shared: bool,
    concurrency: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[jobs]] table")]
struct JobEntry {
    name: Spanned<String>,
    #[serde(default)]
    stage: u32,
    setup: Option<Spanned<Millis>>,
    execution: Option<Spanned<Millis>>,
    teardown: Option<Spanned<Millis>>,
    #[serde(default)]
    uses: BTreeMap<Spanned<String>, u32>,
    cpu: Option<Count>,
    memory: Option<Bytes>,
    storage: Option<Bytes>,
    gpu: Option<Count>,
    after: Option<Spanned<OneOrMany>>,
    #[expect(dead_code, reason = "a note of how the job runs; no price depends on it")]
    command: Option<String>,
}

pub(super) fn read(source: &Source, folder: &Path, catalogs: &[String]) -> Result<Problem, InputError> {
    source.limit_tables("jobs", MOST_JOBS)?;
    let file: ProblemFile = source.parse_toml()?;
    let (resources, jobs, order) = suite(&file, source)?;
    let keys = MarketKeys {
        source,
        folder,
        catalogs: file.catalogs.as_ref(),
        currency: file.currency.as_deref(),
        exchange_rates: &file.exchange_rates,
    };
    let market = keys.load(catalogs, &file.current.as_ref().map(CurrentEntry::offer_names).unwrap_or_default())?;
    let current = file.current.as_ref().map(|entry| entry.resolve(&market, source)).transpose()?;
    let todays_machine = current.as_ref().and_then(|setup| {
        let offer = &market.offers[setup.purchase.offer];
        setup.size.or_else(|| offer.has_one_size().then(|| offer.smallest()))
    });
    let stem = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
    Ok(Problem {
        name: file.name.unwrap_or_else(|| stem.into_owned()),
        deadline: file.deadline,
        demand: file.demand.build(source, folder)?,
        instance_setup: phase(&file.instance.setup, source)?,
        instance_teardown: phase(&file.instance.teardown, source)?,
        measured_machine: file.timings.map(|timings| timings.machine).or(todays_machine).unwrap_or_default(),
        current,
        resources,
        jobs,
        order,
        market,
    })
}

type Suite = (Vec<Resource>, Vec<Job>, Vec<usize>);

fn suite(file: &ProblemFile, source: &Source) -> Result<Suite, InputError> {
    source.limit("jobs", file.jobs.len(), MOST_JOBS)?;
    if file.jobs.is_empty() {
        let end = source.text.trim_end().len();
        return Err(
            source.error(end..end, "there are no jobs: add a [[jobs]] table with a `name` and an `execution` time")
        );
    }
    let mut resources: Vec<Resource> =
        file.resources.iter().map(|(name, entry)| resource(name, entry, source)).try_collect()?;
    let mut job_index = FxHashMap::default();
    for (index, entry) in file.jobs.iter().enumerate() {
        if job_index.insert(entry.name.get_ref().as_str(), index).is_some() {
            let message = format!("a second job is named `{}`: rename one of them", entry.name.get_ref());
            return Err(source.error(entry.name.span(), message));
        }
    }
    let reader = JobReader { source, resources: &resources, entries: &file.jobs, job_index };
    let jobs: Vec<Job> = file.jobs.iter().map(|entry| reader.job(entry)).try_collect()?;
    let order = graph::order(&jobs).map_err(|cycle| {
        let names =
            cycle.iter().take(12).chain(&cycle[..1]).map(|&job| format!("`{}`", jobs[job].name)).join(" after ");
        let span = file.jobs[cycle[0]].after.as_ref().map_or(0..0, Spanned::span);
        source.error(span, format!("these jobs wait for each other in a cycle: {names}; remove one `after`"))
    })?;
    // A shared resource never serves more seats than the suite has jobs for.
    let mut seats = vec![0u32; resources.len()];
    jobs.iter().flat_map(|job| &job.uses).for_each(|&(used, count)| seats[used] = seats[used].saturating_add(count));
    for (resource, seats) in resources.iter_mut().zip(seats) {
        resource.concurrency =
            resource.concurrency.map(|stated| if stated == u32::MAX { seats.max(1) } else { stated });
    }
    Ok((resources, jobs, order))
}

fn stated_needs(cpu: Option<Count>, memory: Option<Bytes>, storage: Option<Bytes>, gpu: Option<Count>) -> Option<Size> {
    (cpu.or(gpu).is_some() || memory.or(storage).is_some()).then(|| Size::from_keys(cpu, memory, storage, gpu))
}

fn resource(name: &Spanned<String>, entry: &ResourceEntry, source: &Source) -> Result<Resource, InputError> {
    if let Some(seats) = entry.concurrency.as_ref().filter(|seats| !entry.shared || *seats.get_ref() == 0) {
        return Err(source.error(seats.span(), "`concurrency` must be at least 1, and needs shared = true"));
    }
    Ok(Resource {
        name: name.get_ref().clone(),
        needs: stated_needs(entry.cpu, entry.memory, entry.storage, entry.gpu),
        service: entry.service.as_ref().map(|service| service.to_lowercase()),
        max_instances: entry.max_instances,
        concurrency: entry.shared.then(|| entry.concurrency.as_ref().map_or(u32::MAX, |seats| *seats.get_ref())),
    })
}

fn phase(time: &Option<Spanned<Millis>>, source: &Source) -> Result<Millis, InputError> {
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
    entries: &'a [JobEntry],
    job_index: FxHashMap<&'a str, usize>,
}

impl JobReader<'_> {
    fn job(&self, entry: &JobEntry) -> Result<Job, InputError> {
        let fail =
            |message: &str| self.source.error(entry.name.span(), format!("`{}` {message}", entry.name.get_ref()));
        let times = [&entry.setup, &entry.execution, &entry.teardown];
        if times.iter().all(|time| time.is_none()) {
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
