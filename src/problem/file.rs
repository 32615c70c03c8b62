//! The problem file: its keys, and the checks that turn them into a [`Problem`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::jobs::{JobEntry, ResourceEntry, is_shard_name, phase, read_all, resource};
use super::market::MarketKeys;
use super::matrix::{self, MatrixEntry};
use super::needs::Needs;
use super::pricing::{Overrides, PricingEntry};
use super::purchase::CurrentEntry;
use super::test_list::TestsEntry;
use super::timings::{TimingsEntry, confidence};
use super::{MOST_JOBS, Problem, Resource, Sharded};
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

pub(super) fn read(source: &Source, folder: &Path, overrides: &Overrides) -> Result<Problem, InputError> {
    let file = parse(source)?;
    let history = file.timings.history(source, folder)?;
    let mut suite = suite(&file, source, folder, overrides, (file.demand.build(source, folder)?, &history))?;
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
    needs.add(&suite, 1);
    let (market, current) = keys.load(overrides, needs, file.current.as_ref())?;
    let todays_machine = current.as_ref().and_then(|setup| {
        let offer = &market.offers[setup.purchase.offer];
        let size = offer.sold(setup.size.or_else(|| offer.has_one_shape().then(|| offer.smallest()))?);
        // A disk is sized for the suite, and says nothing of what was measured.
        Some(if offer.disk.is_some() { size.meet(Size([i64::MAX, i64::MAX, 0, i64::MAX])) } else { size })
    });
    // Without a measured machine, a modest one stands in: never so large that it rules every offer out.
    let (hosts, modest) = (market.offers.iter().filter(|offer| offer.service.is_none()), suite.measured_machine);
    let modest = hosts.map(|offer| offer.sold(offer.largest()).meet(modest)).max().unwrap_or(modest);
    if file.timings.machine.is_none() {
        (suite.measured_machine, suite.is_machine_known) = (todays_machine.unwrap_or(modest), todays_machine.is_some());
        suite.take_in(&history);
    }
    Ok(Problem {
        deadline: file.deadline,
        instance_setup: phase(&file.instance.setup, source)?,
        instance_teardown: phase(&file.instance.teardown, source)?,
        current,
        market: Arc::new(market),
        ..suite
    })
}

/// Only the jobs and resources of a problem file, and their timings, under another demand.
pub(super) fn read_jobs(path: &Path, source: &Source, demand: Demand) -> Result<Problem, InputError> {
    let (file, folder) = (parse(source)?, path.parent().unwrap_or(Path::new("")));
    let history = file.timings.history(source, folder)?;
    let mut suite = suite(&file, source, folder, &Overrides::default(), (demand, &history))?;
    if let Some(size) = file.current.as_ref().and_then(CurrentEntry::size).filter(|_| !suite.is_machine_known) {
        (suite.measured_machine, suite.is_machine_known) = (size, true);
        suite.take_in(&history);
    }
    Ok(suite)
}

fn suite(
    file: &ProblemFile,
    source: &Source,
    folder: &Path,
    overrides: &Overrides,
    (demand, history): (Demand, &History),
) -> Result<Problem, InputError> {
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
    let (matrix, rows) =
        file.matrix.as_ref().map(|table| matrix::jobs(table, overrides.strength, source, folder)).transpose()?.unzip();
    let rows = rows.unwrap_or_default();
    let entries = file.jobs.iter().map(Spanned::get_ref).chain(&rows).chain(&shard).collect_vec();
    let (jobs, order) = read_all(&entries, shard.is_some(), &resources, history, source)?;
    let first = file.jobs.len() + rows.len();
    let mut problem = Problem {
        name: file.name.clone().unwrap_or_else(|| source.stem()),
        deadline: None,
        demand,
        instance_setup: Millis::ZERO,
        instance_teardown: Millis::ZERO,
        current: None,
        measured_machine: file.timings.machine.unwrap_or(Size::at_least([2.0, 4.0, 0.0, 0.0])),
        is_machine_known: file.timings.machine.is_some(),
        resources,
        sharded: tests.map(|tests| Arc::new(Sharded { tests, template: jobs[first].clone(), first })),
        jobs,
        order,
        market: Arc::default(),
        timings: None,
        unmatched_timings: Vec::new(),
        confidence: confidence(overrides.confidence.or(file.confidence))?,
        least_cpu: 0,
        matrix,
    };
    problem.seat_every_job();
    problem.take_in(history);
    Ok(problem)
}

impl Problem {
    /// Learns the jobs' times, and splits the tests as they are split today. A shard's time is that of its tests.
    fn take_in(&mut self, history: &History) {
        self.learn(history, None);
        self.sharded.iter_mut().for_each(|sharded| Arc::make_mut(sharded).learn(history));
        if let Some(sharded) = self.sharded.clone() {
            self.unmatched_timings.retain(|name| !is_shard_name(name, &sharded.template.name));
            *self = self.with_split(&sharded.tests.balanced(sharded.tests.todays_shards));
        }
    }
}
