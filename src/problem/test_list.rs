//! The `[tests]` table: tests that the search splits into shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Bytes, Count, Millis, Number};
use crate::base::wildcard::Wildcard;
use crate::history::{History, Runner, TestHistory, Unit, find_files, read_all};

pub(crate) const MOST_SHARDS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [tests] table")]
pub(super) struct TestsEntry {
    #[schemars(with = "Option<String>")]
    pub(super) name: Option<Spanned<String>>,
    runner: Option<Runner>,
    #[serde(default)]
    surefire_classes: BTreeSet<String>,
    unit: Option<Unit>,
    #[schemars(with = "Option<u32>")]
    shards: Option<Spanned<u32>>,
    #[schemars(with = "Option<Number>")]
    workers: Option<Spanned<Number>>,
    retries: Option<Number>,
    list: Option<String>,
    /// The names of today's shards in the CI system, in order.
    #[serde(default)]
    pub(super) ci_jobs: Vec<String>,
    #[schemars(with = "Option<OneOrMany>")]
    files: Option<Spanned<OneOrMany>>,
    #[serde(default)]
    seconds: BTreeMap<String, Seconds>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, OneOrMany>")]
    groups: BTreeMap<String, Spanned<OneOrMany>>,
    // The keys of a job, which hold for each shard.
    #[serde(default)]
    pub(super) stage: u32,
    #[schemars(with = "Option<Millis>")]
    pub(super) setup: Option<Spanned<Millis>>,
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

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected seconds, zero or more, or a list of them with one for each run")]
enum Seconds {
    Once(Number),
    Runs(Vec<Number>),
}

/// Tests and their times, in the pieces that stay together.
#[derive(Debug, Clone)]
pub(crate) struct Tests {
    pub(crate) runner: Runner,
    /// Where the runner is Failsafe: the classes that Surefire runs in the same build.
    pub(crate) surefire_classes: BTreeSet<String>,
    /// Whether any test lies in a nested JVM class.
    pub(crate) has_nested_classes: bool,
    pub(crate) unit: Unit,
    /// A command that prints every test file.
    pub(crate) list: Option<String>,
    /// The longest first.
    pub(crate) pieces: Vec<Piece>,
    /// How many tests a shard runs side by side.
    pub(crate) workers: f64,
    pub(crate) todays_shards: usize,
    /// By how much recorded shards have lengthened the tests' own times.
    pub(super) stretch: f64,
    /// What the reports spend outside their tests.
    pub(super) setup: Millis,
}

/// A unit, or a named group of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Piece {
    pub(crate) name: String,
    /// What selects its tests.
    pub(crate) units: Vec<String>,
    /// In milliseconds, with retries.
    pub(crate) mean: f64,
    /// How far from the mean it was in each run. Empty for a single run.
    pub(crate) deviations: Vec<f64>,
}

impl TestsEntry {
    pub(super) fn name(&self) -> &str {
        self.name.as_ref().map_or("tests", |name| name.get_ref())
    }

    /// `unit` replaces the table's own.
    pub(super) fn build(
        &self,
        unit: Option<Unit>,
        source: &Source,
        span: std::ops::Range<usize>,
        folder: &Path,
    ) -> Result<Tests, InputError> {
        let mut history = self.history(source, folder)?;
        let (runner, unit) = (self.runner.unwrap_or(history.runner), unit.or(self.unit).unwrap_or_default());
        history.seconds.iter_mut().for_each(|(id, _)| runner.respell(id, history.runner));
        let numbers = |seconds: &Seconds| match seconds {
            Seconds::Once(seconds) => vec![seconds.0],
            Seconds::Runs(runs) => runs.iter().map(|seconds| seconds.0).collect(),
        };
        let measured: FxHashSet<Box<str>> = history.seconds.iter().map(|test| test.0.clone()).collect();
        let stated = self.seconds.iter().filter(|(id, _)| !measured.contains(id.as_str()));
        history.seconds.extend(stated.map(|(id, seconds)| (id.as_str().into(), numbers(seconds))));
        let fail = |message: String| Err(source.error(span.clone(), message));
        if history.seconds.is_empty() {
            return fail("there are no tests here: add `files`, or a [tests.seconds] table".to_owned());
        }
        if let Some((id, _)) = history.seconds.iter().find(|(_, seconds)| seconds.is_empty()) {
            return fail(format!("`{id}` has an empty list of times: give it one"));
        }
        if !runner.takes(unit) {
            return fail(format!("`{runner}` can only be handed whole files, so the unit cannot be `{unit}`"));
        }
        if runner != Runner::Failsafe && !self.surefire_classes.is_empty() {
            return fail(format!("`surefire_classes` goes with the runner `failsafe`, and this one is `{runner}`"));
        }
        if let Some(workers) = self.workers.as_ref().filter(|workers| workers.get_ref().0 < 1.0) {
            return Err(source.error(workers.span(), "`workers` must be at least 1"));
        }
        if let Some(shards) = self.shards.as_ref().filter(|shards| !(1..=MOST_SHARDS as u32).contains(shards.get_ref()))
        {
            return Err(source.error(shards.span(), format!("`shards` must be from 1 to {MOST_SHARDS}")));
        }
        let retries = self.retries.map_or(history.retries, |retries| retries.0);
        if history.total() * (1.0 + retries) > Millis::YEAR.seconds() {
            return fail("these tests take more than the limit of a year; a number means seconds".to_owned());
        }
        let groups = self.groups(&history, runner, unit, source)?;
        let is_nested = |id: &str| id[runner.unit_of(id, unit).len()..].starts_with('$');
        Ok(Tests {
            runner,
            surefire_classes: &self.surefire_classes | &history.surefire_classes,
            has_nested_classes: runner.is_jvm() && history.seconds.iter().any(|(id, _)| is_nested(id)),
            unit,
            list: self.list.clone(),
            stretch: 1.0,
            pieces: pieces(&history, runner, unit, &groups, retries),
            workers: self.workers.as_ref().map_or(history.workers, |workers| workers.get_ref().0),
            todays_shards: self
                .shards
                .as_ref()
                .map(|shards| *shards.get_ref() as usize)
                .or(history.shards)
                .unwrap_or(1),
            setup: Millis::SECOND.scaled(history.setup),
        })
    }

    fn history(&self, source: &Source, folder: &Path) -> Result<TestHistory, InputError> {
        let Some(patterns) = &self.files else { return Ok(TestHistory { workers: 1.0, ..TestHistory::default() }) };
        let files =
            find_files(&patterns.get_ref().0, folder).map_err(|message| source.error(patterns.span(), message))?;
        let tests = History::merge(read_all(&files)?)?.tests;
        tests.ok_or_else(|| source.error(patterns.span(), "these files time no tests: runs of jobs go under [timings]"))
    }

    /// The group of each unit that is in one.
    fn groups<'a>(
        &'a self,
        history: &'a TestHistory,
        runner: Runner,
        unit: Unit,
        source: &Source,
    ) -> Result<FxHashMap<&'a str, &'a str>, InputError> {
        let mut group_of = FxHashMap::default();
        for (group, patterns) in &self.groups {
            for text in &patterns.get_ref().0 {
                let pattern = Wildcard::new(text);
                let ids = || history.seconds.iter().map(|test| &*test.0);
                let mut named =
                    ids().filter(|id| runner.prefixes(id).any(|prefix| pattern.matches(prefix))).collect_vec();
                if named.is_empty() {
                    // Where tests are listed by file, as PHPUnit's are, a class is the name of its file.
                    let stem = |id| Path::new(runner.unit_of(id, Unit::File)).file_stem()?.to_str();
                    named = ids().filter(|id| stem(id).is_some_and(|stem| pattern.matches(stem))).collect();
                }
                if named.is_empty() {
                    return Err(source.error(patterns.span(), format!("no test matches `{text}`")));
                }
                for name in named.into_iter().map(|id| runner.unit_of(id, unit)) {
                    if let Some(other) = group_of.insert(name, &**group).filter(|other| other != group) {
                        return Err(source.error(patterns.span(), format!("`{name}` is in group `{other}` too")));
                    }
                }
            }
        }
        Ok(group_of)
    }
}

fn pieces(
    history: &TestHistory,
    runner: Runner,
    unit: Unit,
    groups: &FxHashMap<&str, &str>,
    retries: f64,
) -> Vec<Piece> {
    let units: FxHashSet<&str> = history.seconds.iter().map(|test| runner.unit_of(&test.0, unit)).collect();
    let mut pieces: BTreeMap<(bool, &str), Piece> = BTreeMap::new();
    let mut listed = FxHashSet::default();
    for (id, seconds) in &history.seconds {
        // To Playwright a name selects all that lies under it, so that has to stay with it.
        let outer = runner.prefixes(id).find(|prefix| runner == Runner::Playwright && units.contains(prefix));
        let name = outer.unwrap_or_else(|| runner.unit_of(id, unit));
        let key = groups.get(name).map_or((false, name), |group| (true, group));
        let piece = pieces.entry(key).or_insert_with(|| Piece { name: key.1.to_owned(), ..Piece::default() });
        piece.units.extend(listed.insert(name).then(|| name.to_owned()));
        let (scale, mean) = (1e3 * (1.0 + retries), seconds.iter().sum::<f64>() / seconds.len() as f64);
        piece.mean += scale * mean;
        if seconds.len() > 1 {
            piece.deviations.resize(piece.deviations.len().max(seconds.len()), 0.0);
            piece.deviations.iter_mut().zip(seconds).for_each(|(sum, time)| *sum += scale * (time - mean));
        }
    }
    pieces.into_values().sorted_by(|a, b| b.mean.total_cmp(&a.mean)).collect()
}
