//! What each job runs on today: the `runs_on` keys, the history's labels and the `[runners]` table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use toml::Spanned;

use super::jobs::is_shard_name;
use super::labels::labels_now;
use super::market::Market;
use super::purchase::Setup;
use super::record::Column;
use super::workload::{Job, Workload};
use crate::base::input::{InputError, Source};
use crate::base::units::{Capacity, Millis, Size};
use crate::catalog::{Kind, Offer, Os, Platform, find_offer};
use crate::history::{History, Name};

/// What stands in for a runner that a listing does not name.
pub(crate) const UNNAMED_RUNNER: &str = "unnamed runner";

/// The machine that a job has today.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Runner {
    pub(crate) offer: usize,
    /// What jobs can use of it.
    pub(crate) size: Size,
    /// Whether the job stays there. Otherwise it may move to any instance that is as large.
    pub(crate) is_kept: bool,
}

/// The runner for each label.
#[derive(Debug)]
pub(crate) struct Runners {
    by_label: BTreeMap<Name, Runner>,
    /// For a job without a label.
    default: Runner,
}

/// Every name that may be an offer's, so that the market can sell it even where it is not searched.
pub(super) fn named_offers<'a>(
    table: &'a BTreeMap<String, Spanned<String>>,
    workload: &'a Workload,
    history: &'a History,
) -> Vec<&'a str> {
    let offer = |label: &'a str| table.get(label).map_or(label, |offer| offer.get_ref());
    let recorded =
        recorded_labels(history).into_iter().filter(|label| label.contains('/') || table.contains_key(&***label));
    recorded.chain(stated_labels(workload)).unique().map(|label| offer(label)).collect()
}

fn recorded_labels(history: &History) -> BTreeSet<&Name> {
    let mut labels = BTreeSet::new();
    labels
        .extend(history.runs.iter().flat_map(|run| run.every_attempt()).filter_map(|one| one.runner.as_ref()).dedup());
    labels
}

fn stated_labels(workload: &Workload) -> impl Iterator<Item = &Name> {
    workload.jobs.iter().filter_map(|job| job.runs_on.as_ref())
}

/// The size of a machine as a measurement sees it. A disk is sized for the suite, and says nothing of that.
pub(super) fn measured_size(offer: &Offer, usable: Size) -> Size {
    let mut size = offer.sold(usable);
    if offer.disk.is_some() {
        size[Capacity::Storage] = 0;
    }
    size
}

impl Runners {
    /// Adds an unpriced offer to the market for each label that stands for none.
    pub(super) fn resolve(
        table: &BTreeMap<String, Spanned<String>>,
        (workload, history): (&Workload, &History),
        (market, current): (&mut Market, Option<&Setup>),
        source: &Source,
    ) -> Result<Runners, InputError> {
        let recorded = recorded_labels(history);
        let mut found: Vec<(&Name, Option<usize>)> = Vec::new();
        for label in recorded.iter().copied().chain(stated_labels(workload)).unique() {
            let offer = match table.get(&**label) {
                Some(name) => Some(market.find_host(name.get_ref()).map_err(|m| source.error(name.span(), m))?),
                // A team may have named its own runner like an offer, so a recorded label needs its provider.
                None if recorded.contains(label) => {
                    label.contains('/').then(|| find_offer(&market.offers, label).ok()).flatten()
                }
                None => Some(
                    market
                        .find_host(label)
                        .map_err(|message| InputError::new(format!("{}: under `runs_on`, {message}", source.name)))?,
                ),
            };
            found.push((label, offer));
        }
        let on = |market: &Market, index: usize, size: Option<Size>| {
            let offer = &market.offers[index];
            let wanted = size.unwrap_or_else(|| workload.measured_machine.meet(offer.largest()));
            Runner { offer: index, size: offer.size_for(wanted).unwrap_or(offer.largest()), is_kept: false }
        };
        let unpriced = |market: &mut Market, label: &str| {
            market.offers.push(Offer::unpriced(label, workload.measured_machine));
            on(market, market.offers.len() - 1, None)
        };
        let todays = current.map(|setup| on(market, setup.purchase.offer, setup.size));
        // Where no label is understood, `[current]` says what they all mean, as far as their systems agree.
        let is_any_known = found.iter().any(|label| label.1.is_some());
        let mut by_label = BTreeMap::new();
        for (label, offer) in found {
            let is_todays = |todays: &Runner| match offer {
                Some(offer) => offer == todays.offer,
                None => !is_any_known && Platform::of_label(label).os == market.offers[todays.offer].os,
            };
            let known = todays.filter(is_todays).or(offer.map(|offer| on(market, offer, None)));
            by_label.insert(label.clone(), known.unwrap_or_else(|| unpriced(market, label)));
        }
        Ok(Runners { by_label, default: todays.unwrap_or_else(|| unpriced(market, UNNAMED_RUNNER)) })
    }

    pub(super) fn of(&self, label: Option<&Name>) -> Runner {
        label.and_then(|label| self.by_label.get(label).copied()).unwrap_or(self.default)
    }

    /// The platform that the search is for: that of the tests, or else Linux, or else the one with the most work.
    pub(super) fn searched_platform(&self, workload: &Workload, market: &Market) -> Platform {
        let platform = |job: &Job| market.offers[self.of(job.runs_on.as_ref()).offer].platform();
        let mut work: BTreeMap<Platform, Millis> = BTreeMap::new();
        for job in &workload.jobs[workload.sharded.as_ref().map_or(0, |sharded| sharded.first)..] {
            *work.entry(platform(job)).or_default() += job.phases.into_iter().sum();
        }
        let busiest = work.into_iter().max_by_key(|&(platform, work)| (platform.os == Os::Linux, work));
        busiest.map(|(platform, _)| platform).unwrap_or_default()
    }

    /// Gives its runner to each job that has another than the measured machine.
    ///
    /// A job of another platform keeps its runner. So does one whose size is unknown while others' is known, unless the
    /// file gives its needs or the `machine`. Shards cannot stay behind, so for them the measured machine is a guess.
    pub(super) fn assign(&self, workload: &mut Workload, market: &Market, searched: Platform, is_machine_stated: bool) {
        let offer = |job: &Job| &market.offers[self.of(job.runs_on.as_ref()).offer];
        let is_any_known = workload.jobs.iter().map(offer).any(|own| own.is_priced() && own.platform() == searched);
        let is_unsized = |job: &Job| !offer(job).is_priced() && job.needs.is_none() && !is_machine_stated;
        let assign = |job: &mut Job, may_stay: bool| {
            let runner = self.of(job.runs_on.as_ref());
            let is_kept = offer(job).platform() != searched || may_stay && is_any_known && is_unsized(job);
            let is_its_own = is_kept || runner != self.default && offer(job).is_priced();
            job.runner = is_its_own.then_some(Runner { is_kept, ..runner });
        };
        workload.jobs.iter_mut().for_each(|job| assign(job, job.pieces.is_empty() && job.runs_on.is_some()));
        if let Some(sharded) = workload.sharded.as_mut().map(Arc::make_mut) {
            assign(&mut sharded.template, false);
            workload.is_machine_known &= !is_unsized(&sharded.template);
        }
    }
}

impl Workload {
    /// Looks up a recorded job's `runs_on`. Whatever is none of its jobs is one of its shards.
    pub(super) fn label_by_name<'a>(&'a self) -> impl Fn(&str) -> Option<&'a Name> {
        let stated: FxHashMap<&str, _> = self.jobs.iter().map(|job| (&*job.name, job.runs_on.as_ref())).collect();
        let of_shards = self.sharded.as_ref().and_then(|sharded| sharded.template.runs_on.as_ref());
        move |job| stated.get(job).copied().unwrap_or(of_shards)
    }

    /// A job without `runs_on` runs where it lately has.
    pub(super) fn take_labels(&mut self, history: &History) {
        let latest: BTreeMap<&str, &Name> = labels_now(history).into_iter().map(|own| (&**own.0, own.1)).collect();
        for job in self.jobs.iter_mut().filter(|job| job.runs_on.is_none()) {
            job.runs_on = latest.get(&*job.name).copied().cloned();
        }
        if let Some(template) = self.sharded.as_mut().map(|sharded| &mut Arc::make_mut(sharded).template) {
            let of_shard = latest.iter().find(|job| is_shard_name(job.0, &template.name)).map(|job| Name::clone(job.1));
            template.runs_on = template.runs_on.take().or(of_shard);
        }
    }
}

impl Workload {
    /// Every job kept on today's runner, and the shards as they were recorded. Absent where that says nothing new.
    pub(super) fn as_today(&self, runners: &Runners) -> Option<Arc<Workload>> {
        (self.record.is_some() || self.jobs.iter().any(|job| job.runner.is_some())).then_some(())?;
        Some(self.changed(|today| {
            if let Some(record) = &self.record {
                // A recorded job's time includes whatever prepared its runner.
                (today.instance_setup, today.instance_teardown) = (Millis::ZERO, Millis::ZERO);
                let shards = record.columns.iter().filter(|column| column.is_shard).collect_vec();
                if let Some(sharded) = self.sharded.as_ref().filter(|_| !shards.is_empty()) {
                    // Which tests each shard ran is not on record, so an even split stands in for the lists.
                    let mut lists = sharded.tests.balanced(shards.len()).into_iter();
                    let shard = |column: &&Column| Job {
                        name: column.name.to_string(),
                        phases: column.mean.map(|time| Millis(time.round() as i64)),
                        pieces: lists.next().unwrap_or_default().into(),
                        ..sharded.template.clone()
                    };
                    today.replace_shards(shards.iter().map(shard).collect());
                }
            }
            for job in &mut today.jobs {
                job.runner = Some(Runner { is_kept: true, ..runners.of(job.runs_on.as_ref()) });
            }
        }))
    }
}

impl Setup {
    /// Whether each job gets an instance of its own, pay-as-you-go, as in a hosted CI system.
    pub(crate) fn is_one_runner_each(&self, market: &Market) -> bool {
        market.offers[self.purchase.offer].kind != Kind::Vm
            && self.services.is_empty()
            && market.billing(self.purchase).is_metered()
    }
}
