//! The sharing file: several suites that repeat on one VM.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::market::MarketKeys;
use super::matrix::ExpandMatrix;
use super::needs::Needs;
use super::pricing::{Overrides, PricingEntry};
use super::purchase::CurrentEntry;
use super::{Footprint, Market, Setup, Workload, file};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Millis, Number, Percent};
use crate::catalog::{Arch, Host, Kind};
use crate::demand::{Demand, DemandEntry};

const MOST_SUITES: usize = 1000;

/// Suites that repeat on one VM, and the offers that could be that VM.
#[derive(Debug, Clone)]
pub struct Sharing {
    pub(crate) name: String,
    pub(crate) horizon: Millis,
    pub(crate) current: Option<Setup>,
    pub(crate) suites: Vec<SharedSuite>,
    pub(crate) market: Market,
    /// Present where some jobs have timings.
    pub(crate) confidence: Option<Percent>,
}

#[derive(Debug, Clone)]
pub(crate) struct SharedSuite {
    pub(crate) name: String,
    /// Only its jobs and resources count.
    pub(crate) workload: Arc<Workload>,
    /// With the times that room is kept for.
    pub(crate) footprints: Vec<Footprint>,
    /// With the mean times, which count as used.
    pub(crate) expected: Vec<Footprint>,
    has_stated_deadline: bool,
    pub(crate) demand: Demand,
    pub(crate) stages: Vec<Stage>,
    /// From its first stage's start to its last stage's end.
    pub(crate) deadline: Millis,
    /// The latest offset of its first stage.
    pub(crate) max_delay: Millis,
}

/// Jobs that start together.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub(crate) jobs: Vec<usize>,
    pub(crate) length: Millis,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SharingFile {
    name: Option<String>,
    #[schemars(with = "Option<OneOrMany>")]
    catalogs: Option<Spanned<OneOrMany>>,
    currency: Option<String>,
    arch: Option<Arch>,
    confidence: Option<Percent>,
    #[serde(default)]
    pricing: PricingEntry,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Number>")]
    exchange_rates: BTreeMap<String, Spanned<Number>>,
    #[serde(default)]
    demand: HorizonEntry,
    #[schemars(with = "Option<CurrentEntry>")]
    current: Option<Spanned<CurrentEntry>>,
    #[serde(default)]
    suites: Vec<SuiteEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [demand] table")]
struct HorizonEntry {
    #[schemars(with = "Option<Millis>")]
    horizon: Option<Spanned<Millis>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [[suites]] table")]
struct SuiteEntry {
    #[schemars(with = "String")]
    name: Spanned<String>,
    #[schemars(with = "String")]
    problem: Spanned<String>,
    #[schemars(with = "Option<String>")]
    runs: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    hours: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    days: Option<Spanned<String>>,
    #[schemars(with = "Option<OneOrMany>")]
    cron: Option<Spanned<OneOrMany>>,
    #[schemars(with = "Option<String>")]
    timezone: Option<Spanned<String>>,
    deadline: Option<Millis>,
    max_delay: Option<Millis>,
}

impl Sharing {
    /// Whether the file is a sharing file, and not a problem file.
    pub fn is_in(path: impl AsRef<Path>) -> bool {
        #[derive(Deserialize)]
        struct Keys {
            suites: Option<serde::de::IgnoredAny>,
        }
        let source = Source::read(path.as_ref()).ok().filter(|source| source.text.contains("suites"));
        source.and_then(|source| source.parse_toml::<Keys>().ok()).is_some_and(|keys| keys.suites.is_some())
    }

    /// Validates a sharing file and its suites' problem files.
    pub(crate) fn read(path: &Path, overrides: &Overrides, expand: ExpandMatrix) -> Result<Sharing, InputError> {
        let (source, folder) = (&Source::read(path)?, path.parent().unwrap_or(Path::new("")));
        source.limit_tables("suites", MOST_SUITES)?;
        source
            .refuse_table("jobs", "this is a problem file: give it to `recommend`, or name it in a [[suites]] table")?;
        let file: SharingFile = source.parse_toml()?;
        source.limit("suites", file.suites.len(), MOST_SUITES)?;
        if file.suites.is_empty() {
            return Err(
                source.error_at_end("there are no suites: add a [[suites]] table with `name`, `problem` and `runs`")
            );
        }
        let mut names = BTreeSet::new();
        let mut suites: Vec<SharedSuite> = Vec::new();
        for entry in file.suites {
            if !names.insert(entry.name.get_ref().clone()) {
                return Err(source.error(entry.name.span(), "a second suite has this name: rename one of them"));
            }
            suites.push(entry.build(source, folder, &file.demand, expand)?);
            source.limit(
                "jobs in its suites",
                suites.iter().map(|suite| suite.footprints.len()).sum(),
                super::MOST_JOBS,
            )?;
        }
        let confidence = super::timings::confidence(overrides.confidence.or(file.confidence))?;
        let measured = suites.iter().flat_map(|suite| &suite.workload.jobs).filter(|job| job.times.is_some()).count();
        // For every job of a cycle to keep its time at that confidence, each one must be far surer to.
        suites.iter_mut().for_each(|suite| suite.allow_for_spread(1.0 - (1.0 - confidence.0) / measured.max(1) as f64));
        let mut needs = Needs::default();
        suites.iter().for_each(|suite| needs.add(&suite.workload, suite.demand.copies(suite.deadline)));
        let keys = MarketKeys {
            is_public: overrides.public,
            runners: Vec::new(),
            source,
            folder,
            catalogs: file.catalogs.as_ref(),
            inline: &[],
            currency: file.currency.as_deref(),
            exchange_rates: &file.exchange_rates,
            pricing: &file.pricing,
            arch: file.arch,
        };
        let (market, current) = keys.load(overrides, needs, file.current.as_ref().map(Spanned::get_ref))?;
        if let Some((entry, setup)) = file.current.as_ref().zip(current.as_ref())
            && (market.offers[setup.purchase.offer].kind != Kind::Vm
                || setup.instances > Some(1)
                || !setup.services.is_empty())
        {
            return Err(source
                .error(entry.span(), "suites share one VM: name a `vm` offer here, without `instances` or `service`"));
        }
        Ok(Sharing {
            name: file.name.unwrap_or_else(|| source.stem()),
            horizon: suites[0].demand.horizon,
            current,
            suites,
            market,
            confidence: (measured > 0).then_some(confidence),
        })
    }
}

impl SharedSuite {
    /// Keeps room for each job for as long as it lasts in `share` of its runs, on a VM that is full.
    fn allow_for_spread(&mut self, share: f64) {
        let crowding = self.workload.full_crowding();
        self.expected = self.workload.at_crowding(crowding).footprints(Host::VM, &[]);
        self.footprints = self.workload.at_quantile(crowding, share).footprints(Host::VM, &[]);
        self.stages = stages(&self.workload, &self.footprints);
        if !self.has_stated_deadline {
            self.deadline = self.stages.iter().map(|stage| stage.length).sum();
        }
    }
}

impl SuiteEntry {
    fn build(
        self,
        source: &Source,
        folder: &Path,
        horizon: &HorizonEntry,
        expand: ExpandMatrix,
    ) -> Result<SharedSuite, InputError> {
        let SuiteEntry { name, problem: path, runs, hours, days, cron, timezone, deadline, max_delay } = self;
        if runs.is_none() && cron.is_none() {
            return Err(
                source.error(name.span(), "this suite does not say when it runs: add runs = \"4/hour\", or `cron`")
            );
        }
        if let Some(zone) = timezone.as_ref().filter(|_| cron.is_none()) {
            return Err(source
                .error(zone.span(), "rates count in UTC here: for local times, give `cron` lines in place of `runs`"));
        }
        let entry = DemandEntry {
            runs,
            hours,
            days,
            cron,
            timezone,
            horizon: horizon.horizon.clone(),
            ..DemandEntry::default()
        };
        let demand = entry.build(source, folder, None)?;
        let at_path = |message: String| source.error(path.span(), message);
        let text = Source::read(&folder.join(path.get_ref())).map_err(|error| at_path(error.to_string()))?;
        let workload = file::read_jobs(&folder.join(path.get_ref()), &text, demand.clone(), expand)?;
        let footprints = workload.footprints(Host::VM, &[]);
        if let Some(job) = footprints.iter().position(|footprint| footprint.is_whole) {
            let job = &workload.jobs[job].name;
            return Err(at_path(format!(
                "job `{job}` states no needs, so it cannot share a VM: give its `cpu` and `memory`"
            )));
        }
        let stages = stages(&workload, &footprints);
        Ok(SharedSuite {
            name: name.into_inner(),
            deadline: deadline.unwrap_or_else(|| stages.iter().map(|stage| stage.length).sum()),
            max_delay: max_delay.unwrap_or_else(|| demand.shortest_gap()),
            workload,
            expected: footprints.clone(),
            has_stated_deadline: deadline.is_some(),
            footprints,
            demand,
            stages,
        })
    }
}

/// Today's stages. One in which a job follows another is split, since a stage's jobs start together.
fn stages(workload: &Workload, footprints: &[Footprint]) -> Vec<Stage> {
    let mut place = vec![(usize::MAX, 0); workload.jobs.len()];
    for (stage, jobs) in workload.stages().into_iter().enumerate() {
        for job in jobs {
            let within = workload.jobs[job].after.iter().filter(|&&earlier| place[earlier].0 == stage);
            place[job] = (stage, within.map(|&earlier| place[earlier].1 + 1).max().unwrap_or(0));
        }
    }
    let jobs = (0..place.len()).sorted_by_key(|&job| place[job]).collect_vec();
    let stage = |jobs: &[usize]| Stage {
        jobs: jobs.to_vec(),
        length: jobs.iter().map(|&job| footprints[job].duration()).max().unwrap_or_default(),
    };
    jobs.chunk_by(|&a, &b| place[a] == place[b]).map(stage).collect()
}
