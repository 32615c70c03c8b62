//! Which offers may run the jobs, and why the others may not.

use itertools::Itertools;

use crate::base::input::{InputError, suggest};
use crate::catalog::{Arch, Kind, Offer, require_matches};
use crate::problem::Market;

/// Narrows the offers that run jobs. An empty list allows everything. Services are not narrowed.
///
/// The default keeps to what works wherever the measured machine did.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Kinds of offer.
    pub kinds: Vec<Kind>,
    /// Providers' names.
    pub providers: Vec<String>,
    /// Offers' names, bare or as `provider/name`, in which `*` stands for any text.
    pub offers: Vec<String>,
    /// Architectures. Empty for that of the measured machine.
    pub archs: Vec<Arch>,
    /// Allows spot prices.
    pub spot: bool,
    /// Allows burstable and shared-core types. So does a name in `offers` that matches nothing else.
    pub burstable: bool,
    /// Allows previous generations, likewise.
    pub previous_generation: bool,
}

/// The offers that may run jobs, and a sentence on those that were asked for and may not.
pub(crate) struct Selection {
    pub(crate) offers: Vec<usize>,
    pub(crate) note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    System,
    NoDocker,
    NoGpu,
    TooLong,
    Arch(Arch),
    Burstable,
    PreviousGeneration,
    OnlySpot,
}

impl Filter {
    pub(crate) fn allows(&self, offer: &Offer) -> bool {
        offer.kind != Kind::Service && self.allows_any_kind(offer)
    }

    /// As `allows`, but a service may match too.
    pub(crate) fn allows_any_kind(&self, offer: &Offer) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&offer.kind))
            && (self.providers.is_empty()
                || self.providers.iter().any(|name| name.eq_ignore_ascii_case(&offer.provider.name)))
            && (self.offers.is_empty() || self.offers.iter().any(|pattern| offer.matches(pattern)))
    }

    /// A name that matches nothing is a mistake, and so is a filter that leaves nothing.
    pub(crate) fn select(&self, market: &Market) -> Result<Selection, InputError> {
        let offers = &market.offers[..market.searched];
        require_matches(offers, &self.offers).map_err(InputError::new)?;
        let providers = || market.providers.iter().map(|provider| &*provider.name);
        if let Some(name) =
            self.providers.iter().find(|name| !providers().any(|known| known.eq_ignore_ascii_case(name)))
        {
            return Err(InputError::new(format!("unknown provider `{name}`: {}", suggest(name, providers()))));
        }
        let is_ordinary = |offer: &Offer| !offer.is_burstable && !offer.is_previous_generation;
        let asking = (self.offers.iter())
            .filter(|pattern| !offers.iter().any(|offer| is_ordinary(offer) && offer.matches(pattern)))
            .collect_vec();
        let has_gpu = |offer: &&Offer| offer.sizes[3].max() > 0;
        let with_gpus = offers.iter().filter(has_gpu).map(|offer| (&offer.provider.name, offer.kind)).collect_vec();
        let archs = if self.archs.is_empty() { std::slice::from_ref(&market.arch) } else { &self.archs };
        let reason = |offer: &Offer| {
            let is_asked_for = asking.iter().any(|pattern| offer.matches(pattern));
            // Where nobody sells a GPU, the search names the job that fits nowhere.
            let lacks_gpu = !with_gpus.is_empty() && !with_gpus.contains(&(&offer.provider.name, offer.kind));
            let reasons = [
                (offer.os != market.os, Reason::System),
                (market.needs.docker.is_some() && !offer.runs_docker, Reason::NoDocker),
                (market.needs.gpu.is_some() && lacks_gpu, Reason::NoGpu),
                (
                    offer.max_duration.is_some_and(|most| market.needs.longest.0.scaled(1.0 / offer.speed) > most),
                    Reason::TooLong,
                ),
                (!archs.contains(&offer.arch), Reason::Arch(offer.arch)),
                (offer.is_burstable && !self.burstable && !is_asked_for, Reason::Burstable),
                (
                    offer.is_previous_generation && !self.previous_generation && !is_asked_for,
                    Reason::PreviousGeneration,
                ),
                (offer.direct_billings(self.spot).next().is_none(), Reason::OnlySpot),
            ];
            reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
        };
        let (mut selected, mut left_out) = (Vec::new(), Vec::new());
        for (index, offer) in offers.iter().enumerate().filter(|(_, offer)| self.allows(offer)) {
            match reason(offer) {
                None => selected.push(index),
                Some(reason) => left_out.push((reason, offer)),
            }
        }
        // Nobody misses the offers of another system, unless they were asked for.
        left_out.retain(|(reason, _)| *reason != Reason::System || selected.is_empty() || !self.offers.is_empty());
        left_out.sort_by_key(|(reason, _)| *reason);
        let mut clauses = left_out.chunk_by(|a, b| a.0 == b.0).map(|group| clause(group, market)).collect_vec();
        let has_spot = |&offer: &usize| offers[offer].billings.iter().any(|billing| billing.is_spot());
        clauses.extend((!self.spot && selected.iter().any(has_spot)).then(|| "spot prices (--spot)".to_owned()));
        let note = (!clauses.is_empty()).then(|| format!("Left out: {}.", clauses.join("; ")));
        if selected.is_empty() {
            let mend = note.map_or(": add a catalog, or drop a filter".to_owned(), |note| format!(". {note}"));
            return Err(InputError::new(format!("no VM, container or runner is left to search{mend}")));
        }
        Ok(Selection { offers: selected, note })
    }
}

fn clause(group: &[(Reason, &Offer)], market: &Market) -> String {
    let (count, plural) = (group.len(), if group.len() == 1 { "" } else { "s" });
    let names = {
        let places = group.iter().map(|(_, offer)| format!("{} {}s", offer.provider.name, offer.kind)).unique();
        if count <= 4 { group.iter().map(|(_, offer)| &offer.name).join(", ") } else { places.collect_vec().join(", ") }
    };
    let lacking = |what: &str, job: &Option<String>| {
        format!("{names}, for lack of the {what} that job `{}` needs", job.as_deref().unwrap_or_default())
    };
    match group[0].0 {
        Reason::System => format!("{names}, since the jobs need {}", market.os),
        Reason::NoDocker => lacking("Docker daemon", &market.needs.docker),
        Reason::NoGpu => lacking("GPU", &market.needs.gpu),
        Reason::TooLong => format!("{names}, where job `{}` would pass the time limit", market.needs.longest.1),
        Reason::Arch(arch) => format!("{count} {arch} offer{plural} (--arch {arch})"),
        Reason::Burstable => format!("{count} burstable offer{plural} (--burstable)"),
        Reason::PreviousGeneration => format!("{count} of previous generations (--previous-generation)"),
        Reason::OnlySpot => format!("{count} sold only as spot (--spot)"),
    }
}
