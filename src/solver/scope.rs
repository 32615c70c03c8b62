//! What one search may choose from.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::options::Options;
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::catalog::Offer;
use crate::demand::Demand;
use crate::deployment::Rules;
use crate::problem::{Purchase, Workload};

const MOST_SERVICE_CHOICES: usize = 256;

/// A workload, and the offers and limits under which it is to be run.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub(crate) workload: &'a Arc<Workload>,
    pub(crate) options: &'a Options,
    /// A demand of the same shape that is quick to bill. Deployments are compared on it.
    pub(crate) sample: Demand,
    /// The offers that may run jobs, by provider, region, kind, architecture and speed. A deployment stays in one
    /// place.
    pub(crate) places: Vec<Vec<usize>>,
    /// Of the whole search, of which this may be a part.
    pub(crate) place_count: usize,
    pub(crate) service_choices: Vec<Vec<Purchase>>,
    /// Present where the durations are means of times that vary.
    pub(crate) averaged: Option<Averaged>,
    /// Whether nobody stated the deadline. Then meeting it is not worth a commitment.
    pub(crate) is_deadline_assumed: bool,
    /// Whether the search is only for a hint, which is not worth the time of a set partition.
    pub(crate) is_for_a_hint: bool,
    /// A sentence on the offers that were asked for and may not run jobs.
    pub(crate) left_out: Option<String>,
}

/// What floors must allow for where a duration is a mean.
///
/// Each run's time is rounded by itself, and the mean of rounded times can lie below the rounded mean. So floors do not
/// round at all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Averaged {
    /// No mean run is longer. Late runs count in the mean, so the deadline does not limit it.
    pub(crate) longest_run: Millis,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(workload: &'a Arc<Workload>, options: &'a Options) -> Result<Scope<'a>, InputError> {
        options.validate()?;
        let selection = options.filter.select(&workload.market)?;
        let places = by_place(workload, selection.offers);
        Ok(Scope {
            workload,
            options,
            sample: workload.demand.sample(),
            place_count: places.len(),
            places,
            service_choices: ways_to_supply(workload)?,
            averaged: None,
            is_deadline_assumed: false,
            is_for_a_hint: false,
            left_out: selection.note,
        })
    }

    /// The same choices for a workload with other shards or times.
    pub(crate) fn about(&self, workload: &'a Arc<Workload>) -> Scope<'a> {
        Scope { workload, ..self.clone() }
    }

    /// Only one of its places.
    pub(crate) fn at(self, offers: &[usize]) -> Scope<'a> {
        Scope { places: vec![offers.to_vec()], ..self }
    }

    pub(crate) fn rules(&self, deadline: Millis) -> Rules {
        Rules { deadline, max_parallel: self.options.max_parallel, may_queue: false }
    }

    /// Whether runs of that length can meet at a limit of the suite's own, or at the cap of an offer that `matters`.
    pub(crate) fn may_queue(&self, length: Millis, matters: impl Fn(&Offer) -> bool) -> bool {
        let (workload, offers) = (self.workload, &self.workload.market.offers);
        let runs = workload.demand.copies(length.min(workload.demand.horizon));
        let shards = workload.sharded.as_ref().map_or(0, |sharded| sharded.tests.most_shards());
        let can_fill = |limit: u32| runs * (workload.jobs.len() + shards) > limit as usize;
        let mut hosts = self.places.iter().flatten().map(|&offer| &offers[offer]);
        let mut services = self.service_choices.iter().flatten().map(|service| &offers[service.offer]);
        runs > 1
            && (workload.resources.iter().any(|resource| resource.max_instances.is_some())
                || services.any(|service| service.max_instances.is_some())
                || hosts.any(|offer| offer.max_instances.is_some_and(can_fill) && matters(offer)))
    }

    /// Whether one run may take longer than another.
    pub(crate) fn varies(&self) -> bool {
        self.workload.is_played() || self.options.filter.spot
    }

    /// Whether the jobs are given and take fixed times, which is all that the portfolio solves.
    pub(crate) fn is_fixed(&self) -> bool {
        !self.varies() && self.workload.sharded.is_none()
    }
}

fn by_place(workload: &Workload, offers: Vec<usize>) -> Vec<Vec<usize>> {
    let mut places: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for index in offers {
        let offer = &workload.market.offers[index];
        places.entry(offer.place()).or_default().push(index);
    }
    places.into_values().collect()
}

/// Every way to supply the suite's resources by services, starting with none.
fn ways_to_supply(workload: &Workload) -> Result<Vec<Vec<Purchase>>, InputError> {
    let used = workload.jobs.iter().flat_map(|job| &job.uses).map(|used| used.0).unique();
    let mut choices = vec![Vec::new()];
    for kind in used.filter_map(|resource| workload.resources[resource].service.as_ref()).sorted().dedup() {
        let offers = workload.market.offers[..workload.market.searched].iter().enumerate();
        let purchases = offers
            .filter(|(_, offer)| offer.service.as_ref() == Some(kind) && workload.beyond_service(offer).is_none())
            .flat_map(|(index, offer)| {
                offer.direct_billings(false).map(move |billing| Purchase { offer: index, billing })
            });
        let purchases = purchases.collect_vec();
        if choices.len() * (purchases.len() + 1) > MOST_SERVICE_CHOICES {
            let message = format!(
                "the services combine in more than the limit of {MOST_SERVICE_CHOICES} ways: drop some from the catalogs"
            );
            return Err(InputError::new(message));
        }
        let with_one =
            purchases.iter().cartesian_product(&choices).map(|(&purchase, others)| [&others[..], &[purchase]].concat());
        choices.extend(with_one.collect_vec());
    }
    Ok(choices)
}
