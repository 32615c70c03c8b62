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
use super::test_list::TestsEntry;
use super::timings::{TimingsEntry, confidence};
use super::workload::Workload;
use super::{MOST_JOBS, Problem, Resource, Sharded, matrix};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Millis, Number, Percent, Size};
use crate::catalog::{Arch, CatalogFile};
use crate::demand::{Demand, DemandEntry};
use crate::history::History;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProblemFile {
    name: Option<String>,
    deadline: Option<Millis>,
    #[schemars(with = "Option<OneOrMany>")]
    catalogs: Option<Spanned<OneOrMany>>,
    currency: Option<String>,
    arch: Option<Arch>,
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
        let history = file.timings.history(source, folder)?;
        let demand = file.demand.build(source, folder)?;
        let (mut workload, matrix) = workload(&file, source, folder, overrides, expand, (demand, &history))?;
        let mut unmatched_timings = workload.take_in(&history);
        let keys = MarketKeys {
            source,
            folder,
            catalogs: file.catalogs.as_ref(),
            inline: &file.catalog,
            currency: file.currency.as_deref(),
            exchange_rates: &file.exchange_rates,
            pricing: &file.pricing,
            arch: file.arch,
        };
        let mut needs = Needs::default();
        needs.add(&workload, 1);
        let (market, current) = keys.load(overrides, needs, file.current.as_ref())?;
        if file.timings.machine.is_none() {
            let todays = current.as_ref().and_then(|setup| todays_machine(&market, setup));
            // Without a measured machine, a modest one stands in: never so large that it rules every offer out.
            let hosts = market.offers.iter().filter(|offer| offer.service.is_none());
            let modest = hosts.map(|offer| offer.sold(offer.largest()).meet(workload.measured_machine)).max();
            workload.measured_machine = todays.or(modest).unwrap_or(workload.measured_machine);
            workload.is_machine_known = todays.is_some();
            unmatched_timings = workload.take_in(&history);
        }
        workload.instance_setup = phase(&file.instance.setup, source)?;
        workload.instance_teardown = phase(&file.instance.teardown, source)?;
        workload.market = Arc::new(market);
        Ok(Problem { deadline: file.deadline, current, workload: Arc::new(workload), unmatched_timings, matrix })
    }
}

/// Absent where today's offer comes in several shapes and the file names none.
fn todays_machine(market: &Market, setup: &Setup) -> Option<Size> {
    let offer = &market.offers[setup.purchase.offer];
    let size = offer.sold(setup.size.or_else(|| offer.has_one_shape().then(|| offer.smallest()))?);
    // A disk is sized for the suite, and says nothing of what was measured.
    Some(if offer.disk.is_some() { size.meet(Size([i64::MAX, i64::MAX, 0, i64::MAX])) } else { size })
}

/// Only the jobs and resources of a problem file, and their timings, under another demand.
pub(super) fn read_jobs(
    path: &Path,
    source: &Source,
    demand: Demand,
    expand: ExpandMatrix,
) -> Result<Arc<Workload>, InputError> {
    let (file, folder) = (parse(source)?, path.parent().unwrap_or(Path::new("")));
    let history = file.timings.history(source, folder)?;
    let (mut workload, _) = workload(&file, source, folder, &Overrides::default(), expand, (demand, &history))?;
    if let Some(size) = file.current.as_ref().and_then(CurrentEntry::size).filter(|_| !workload.is_machine_known) {
        (workload.measured_machine, workload.is_machine_known) = (size, true);
    }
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
