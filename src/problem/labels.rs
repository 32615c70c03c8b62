//! Which runner a job has now, where its recorded runs name several.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::units::Size;
use crate::catalog::{Os, Platform, built_in_offer};
use crate::history::{History, Name, has_settled};

/// The label of each of a job's attempts, the latest first.
pub(crate) fn labels_by_job(history: &History) -> FxHashMap<&Name, Vec<&Name>> {
    let mut labels: FxHashMap<&Name, Vec<&Name>> = FxHashMap::default();
    for attempt in history.attempts().rev() {
        labels.entry(&attempt.job).or_default().extend(&attempt.runner);
    }
    labels
}

/// The runner that each job has moved to. One that goes back and forth gets the one that is the hardest to replace.
pub(crate) fn labels_now(history: &History) -> FxHashMap<&Name, &Name> {
    let mut demands: FxHashMap<&Name, (bool, Size)> = FxHashMap::default();
    let mut demand = |label| *demands.entry(label).or_insert_with(|| demand_of(label));
    let now = labels_by_job(history).into_iter().filter_map(|(job, labels)| match has_settled(&labels) {
        true => Some((job, *labels.first()?)),
        false => Some((job, labels.into_iter().unique().rev().max_by_key(|&label| demand(label))?)),
    });
    now.collect()
}

fn demand_of(label: &str) -> (bool, Size) {
    let size = built_in_offer(label, false).map(|offer| offer.smallest());
    (Platform::of_label(label).os != Os::Linux, size.unwrap_or_default())
}

/// What a job is called in the runs that give it another runner than usual, as those of one branch may.
pub(crate) fn name_on(job: &str, label: &str) -> String {
    format!("{job} on {}", label.trim_start_matches("github/").trim_start_matches("gitlab/"))
}
