//! The offers that a history's labels stand for.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Import;
use crate::base::input::{InputError, suggest};
use crate::catalog::{Offer, Platform, built_in_offer, default_names};
use crate::history::{History, Name, Run, has_settled};
use crate::problem::{labels_by_job, name_on};

pub(super) struct Runners {
    /// Each label that a job ran under, and its offer if that is known.
    by_label: BTreeMap<Name, Option<Offer>>,
    pub(super) is_public: bool,
}

impl Runners {
    pub(super) fn new(history: &History, options: &Import) -> Result<Runners, InputError> {
        let is_public = options.public || history.listings.iter().any(|listing| listing.is_public == Some(true));
        let labels: FxHashSet<&Name> = history.attempts().filter_map(|attempt| attempt.runner.as_ref()).collect();
        let mut by_label: BTreeMap<Name, _> =
            labels.into_iter().map(|label| (label.clone(), built_in_offer(label, is_public))).collect();
        for (label, name) in &options.runners {
            let known = suggest(label, by_label.keys().map(|label| &**label));
            let offer = by_label
                .get_mut(&**label)
                .ok_or_else(|| InputError::new(format!("no job ran on `{label}`: {known}")))?;
            let qualified = default_names().into_iter().map(|provider| format!("{provider}/{name}"));
            *offer = [name.clone()].into_iter().chain(qualified).find_map(|name| built_in_offer(&name, is_public));
            if offer.is_none() {
                return Err(InputError::new(format!(
                    "no built-in catalog sells `{name}`: name one that does, or write your own under [runners] in the problem"
                )));
            }
        }
        Ok(Runners { by_label, is_public })
    }

    pub(super) fn offer(&self, label: &Name) -> Option<&Offer> {
        self.by_label.get(label)?.as_ref()
    }

    /// Makes a job that goes back and forth between runners one job for each, so that every run keeps its own.
    pub(super) fn tell_jobs_apart(&self, history: &mut History) {
        let kind = |label: &Name| (self.offer(label).map(|offer| &offer.name), Platform::of_label(label).os);
        let mut names: FxHashMap<(Name, Name), Name> = FxHashMap::default();
        for (job, labels) in labels_by_job(history).into_iter().filter(|(_, labels)| !has_settled(labels)) {
            let counts = labels.into_iter().counts();
            let usual = counts.iter().max_by_key(|&(label, count)| (count, label)).map(|(label, _)| kind(label));
            for label in counts.into_keys().filter(|label| Some(kind(label)) != usual) {
                names.insert((job.clone(), label.clone()), name_on(job, label).into());
            }
        }
        let attempts = history.runs.iter_mut().flat_map(Run::every_attempt_mut);
        for attempt in attempts.filter(|_| !names.is_empty()) {
            if let Some(name) = attempt.runner.clone().and_then(|label| names.get(&(attempt.job.clone(), label))) {
                attempt.job = name.clone();
            }
        }
    }

    pub(super) fn count(&self) -> usize {
        self.by_label.len()
    }

    pub(super) fn unknown(&self) -> Vec<&Name> {
        self.by_label.iter().filter(|label| label.1.is_none()).map(|label| label.0).collect()
    }

    /// Each label that the user has mapped, and its offer as `provider/name`.
    pub(super) fn mapped(&self) -> impl Iterator<Item = (&Name, String)> {
        let named = self.by_label.iter().filter_map(|(label, offer)| Some((label, qualified(offer.as_ref()?))));
        named.filter(|(label, name)| ***label != **name)
    }

    pub(super) fn uses_catalog(&self, name: &str) -> bool {
        self.by_label.values().flatten().any(|offer| offer.provider.catalog == name)
    }
}

pub(super) fn qualified(offer: &Offer) -> String {
    let [short, _] = offer.qualified_names();
    short
}
