//! The problem file: its keys, and the checks that turn them into a [`Problem`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::jobs::{JobEntry, ResourceEntry, is_shard_name, phase, read_all, resource};
use super::market::{Market, MarketKeys};
use super::matrix::{ExpandMatrix, Matrix, MatrixEntry};
use super::needs::Needs;
use super::pricing::{Overrides, PricingEntry};
use super::purchase::{CurrentEntry, Setup};
use super::record::{Paces, Record};
use super::runners::{Runners, measured_size, named_offers};
use super::test_list::TestsEntry;
use super::timings::{Reading, TimingsEntry, confidence};
use super::workload::{Job, Workload};
use super::{MOST_JOBS, Problem, Resource, Sharded, matrix};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Millis, Number, Percent, Size};
use crate::catalog::{Arch, CatalogFile, Os, Platform};
use crate::demand::{Demand, DemandEntry};
use crate::history::{History, Name};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProblemFile {
    name: Option<String>,
    deadline: Option<Millis>,
    #[schemars(with = "Option<OneOrMany>")]
    catalogs: Option<Spanned<OneOrMany>>,
    currency: Option<String>,
    arch: Option<Arch>,
    /// Whether the repository is public.
    #[serde(default)]
    public: bool,
    /// For each label of a runner, the offer that it stands for.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    runners: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    pricing: PricingEntry,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Number>")]
    exchange_rates: BTreeMap<String, Spanned<Number>>,
    #[serde(default)]
    demand: DemandEntry,
    #[serde(default)]
    instance: InstanceEntry,
    current: Option<CurrentEntry>,
    #[serde(default)]
    timings: TimingsEntry,
    #[schemars(with = "Option<TestsEntry>")]
    tests: Option<Spanned<TestsEntry>>,
    confidence: Option<Percent>,
    #[serde(default)]
    catalog: Vec<CatalogFile>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, ResourceEntry>")]
    resources: BTreeMap<Spanned<String>, ResourceEntry>,
    #[serde(default)]
    #[schemars(with = "Vec<JobEntry>")]
    jobs: Vec<Spanned<JobEntry>>,
    #[schemars(with = "Option<MatrixEntry>")]
    matrix: Option<Spanned<MatrixEntry>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an [instance] table")]
struct InstanceEntry {
    #[schemars(with = "Option<Millis>")]
    setup: Option<Spanned<Millis>>,
    #[schemars(with = "Option<Millis>")]
    teardown: Option<Spanned<Millis>>,
}

fn parse(source: &Source) -> Result<ProblemFile, InputError> {
    source.limit_tables("jobs", MOST_JOBS)?;
    source.refuse_table("suites", "this is a sharing file: give it to `share`")?;
    source.parse_toml()
}

impl Problem {
    /// Validates a problem file. Paths in it start at `folder`.
    pub(crate) fn read(
        source: &Source,
        folder: &Path,
        overrides: &Overrides,
        expand: ExpandMatrix,
    ) -> Result<Problem, InputError> {
        let file = parse(source)?;
        let (mut history, reading) = file.history(source, folder)?;
        let demand = file.demand.build(source, folder, history.triggers().as_deref())?;
        let (mut workload, matrix) = workload(&file, source, folder, overrides, expand, (demand, &history))?;
        workload.take_labels(&history);
        workload.split_as_today();
        workload.instance_setup = phase(&file.instance.setup, source)?;
        workload.instance_teardown = phase(&file.instance.teardown, source)?;
        let keys = MarketKeys {
            source,
            folder,
            catalogs: file.catalogs.as_ref(),
            inline: &file.catalog,
            currency: file.currency.as_deref(),
            exchange_rates: &file.exchange_rates,
            pricing: &file.pricing,
            arch: file.arch,
            is_public: file.public || overrides.public,
            runners: named_offers(&file.runners, &workload, &history),
        };
        let (mut market, current) = keys.load(overrides, Needs::of(&workload), file.current.as_ref())?;
        if file.timings.machine.is_none() {
            let todays = current.as_ref().and_then(|setup| todays_machine(&market, setup));
            // Without a measured machine, a modest one stands in: never so large that it rules every offer out.
            let hosts = market.offers.iter().filter(|offer| offer.service.is_none());
            let modest = hosts.map(|offer| offer.sold(offer.largest()).meet(workload.measured_machine)).max();
            workload.measured_machine = todays.or(modest).unwrap_or(workload.measured_machine);
            workload.is_machine_known = todays.is_some();
        }
        let runners = Runners::resolve(&file.runners, (&workload, &history), (&mut market, current.as_ref()), source)?;
        workload.record = Record::new(&history, &workload, &runners, &mut market).map(Arc::new);
        let searched = runners.searched_platform(&workload, &market);
        (market.os, market.arch) = (searched.os, file.arch.unwrap_or(searched.arch));
        runners.assign(&mut workload, &market, searched, file.timings.machine.is_some());
        workload.record.iter().for_each(|record| record.paces.apply(&mut history));
        let unmatched_timings = workload.take_in(&history);
        let runners = Arc::new(runners);
        workload.market = Arc::new(Market { runners: Some(runners.clone()), ..market });
        let as_today = workload.as_today(&runners);
        workload.set_kept_jobs_aside();
        let needs = Needs::of(&workload);
        Arc::make_mut(&mut workload.market).needs = needs;
        Ok(Problem {
            deadline: file.deadline,
            as_today: as_today.map(|today| today.changed(|today| today.market = workload.market.clone())),
            history_notes: history.waits().into_iter().chain(history.gaps).collect(),
            workload: Arc::new(workload),
            current,
            reading,
            unmatched_timings,
            matrix,
        })
    }
}

impl ProblemFile {
    fn history(&self, source: &Source, folder: &Path) -> Result<(History, Reading), InputError> {
        let own_jobs = self.jobs.iter().map(|job| job.get_ref().name.get_ref().as_str());
        self.timings.history(self.tests.as_ref().map(Spanned::get_ref), own_jobs, source, folder)
    }
}

/// Absent where today's offer comes in several shapes and the file names none.
fn todays_machine(market: &Market, setup: &Setup) -> Option<Size> {
    let offer = &market.offers[setup.purchase.offer];
    Some(measured_size(offer, setup.size.or_else(|| offer.has_one_shape().then(|| offer.smallest()))?))
}

/// Only the jobs and resources of a problem file, and their timings, under another demand.
pub(super) fn read_jobs(
    path: &Path,
    source: &Source,
    demand: Demand,
    expand: ExpandMatrix,
) -> Result<Arc<Workload>, InputError> {
    let (file, folder) = (parse(source)?, path.parent().unwrap_or(Path::new("")));
    let (mut history, _) = file.history(source, folder)?;
    let (mut workload, _) = workload(&file, source, folder, &Overrides::default(), expand, (demand, &history))?;
    workload.take_labels(&history);
    let system = |job: &Job| job.runs_on.as_deref().map(Platform::of_label).unwrap_or_default().os;
    if let Some(job) = workload.jobs.iter().find(|job| system(job) != Os::Linux) {
        let message = format!("{}: job `{}` runs on {}, and a shared VM on Linux", source.name, job.name, system(job));
        return Err(InputError::new(message));
    }
    if let Some(size) = file.current.as_ref().and_then(CurrentEntry::size).filter(|_| !workload.is_machine_known) {
        (workload.measured_machine, workload.is_machine_known) = (size, true);
    }
    // There is no market here, so a label stands for an offer where it names one.
    let offers = named_offers(&file.runners, &workload, &history);
    let offer = |label: Option<&Name>| {
        let name = label.map(|label| file.runners.get(&**label).map_or(&**label, |name| name.get_ref()))?;
        offers.iter().position(|offer| *offer == name)
    };
    let paces = Paces::new(&history, &workload, offer);
    paces.apply(&mut history);
    workload.take_in(&history);
    Ok(Arc::new(workload))
}

/// The jobs as the file states them, with no market yet, and what its `[matrix]` came to.
fn workload(
    file: &ProblemFile,
    source: &Source,
    folder: &Path,
    overrides: &Overrides,
    expand: ExpandMatrix,
    (demand, history): (Demand, &History),
) -> Result<(Workload, Option<Matrix>), InputError> {
    source.limit("jobs", file.jobs.len(), MOST_JOBS)?;
    if file.jobs.is_empty() && file.tests.is_none() && file.matrix.is_none() {
        return Err(
            source.error_at_end("there are no jobs: add a [[jobs]] table with a `name` and an `execution` time")
        );
    }
    let resources: Vec<Resource> =
        file.resources.iter().map(|(name, entry)| resource(name, entry, source)).try_collect()?;
    let tests = file.tests.as_ref().map(|entry| entry.get_ref().build(overrides.unit, source, entry.span(), folder));
    let tests = tests.transpose()?;
    let shard = file.tests.as_ref().zip(tests.as_ref()).map(|(entry, tests)| JobEntry::of_shard(entry, tests));
    if let Some(job) = file.jobs.iter().find(|job| job.get_ref().name.get_ref().is_empty()) {
        return Err(source.error(job.span(), "the key `name` is missing: add it here"));
    }
    if overrides.strength.is_some() && file.matrix.is_none() {
        return Err(InputError::new(format!("a strength is given, and {} has no [matrix]", source.name)));
    }
    let (matrix, rows) = file
        .matrix
        .as_ref()
        .map(|table| matrix::jobs(table, overrides.strength, source, folder, expand))
        .transpose()?
        .unzip();
    let rows = rows.unwrap_or_default();
    let entries = file.jobs.iter().map(Spanned::get_ref).chain(&rows).chain(&shard).collect_vec();
    let (jobs, order) = read_all(&entries, shard.is_some(), &resources, history, source)?;
    let first = file.jobs.len() + rows.len();
    let mut workload = Workload {
        name: file.name.clone().unwrap_or_else(|| source.stem()),
        sharded: tests.map(|tests| Arc::new(Sharded { tests, template: jobs[first].clone(), first })),
        jobs,
        order,
        resources,
        instance_setup: Millis::ZERO,
        instance_teardown: Millis::ZERO,
        demand,
        market: Arc::default(),
        measured_machine: file.timings.machine.unwrap_or(Size::at_least([2.0, 4.0, 0.0, 0.0])),
        is_machine_known: file.timings.machine.is_some(),
        timings: None,
        record: None,
        kept: None,
        confidence: confidence(overrides.confidence.or(file.confidence))?,
        cpu_claimed: 0,
    };
    workload.seat_every_job();
    Ok((workload, matrix))
}

impl Workload {
    /// Learns the jobs' times, and splits the tests as they are split today. A shard's time is that of its tests.
    /// Returns the measured jobs that the file does not have.
    fn take_in(&mut self, history: &History) -> Vec<String> {
        let mut unmatched = self.learn(history, None);
        if let Some(sharded) = self.sharded.as_mut().map(Arc::make_mut) {
            sharded.learn(history);
            unmatched.retain(|name| !is_shard_name(name, &sharded.template.name));
        }
        self.split_as_today();
        unmatched
    }
}
