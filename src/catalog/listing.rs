//! A catalog as `catalog list`, `show` and `check` present it.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::{Arch, BUILT_IN, Billing, Catalog, Kind, Offer, Provider};
use crate::base::input::{InputError, Source};
use crate::base::units::{Capacity, INSTANCE, Millis};

/// One catalog and its offers, at list prices.
#[derive(Debug, Clone, Serialize)]
pub struct Listing {
    /// Who sells them.
    #[serde(flatten)]
    pub provider: Provider,
    /// Whether it serves where a problem names no catalog.
    pub default: bool,
    /// In the order of the file.
    pub offers: Vec<ListedOffer>,
    /// What is allowed, but looks like a slip.
    pub warnings: Vec<String>,
}

/// Something that a provider sells.
#[derive(Debug, Clone, Serialize)]
pub struct ListedOffer {
    /// Its name in its catalog.
    pub name: String,
    /// How it runs jobs.
    pub kind: Kind,
    /// Its architecture.
    pub arch: Arch,
    /// For each capacity, the amounts on sale.
    pub sizes: BTreeMap<&'static str, String>,
    /// From the request until it is ready.
    pub startup: Millis,
    /// What else tells it apart, in words.
    pub remarks: Vec<String>,
    /// The ways to pay for it.
    pub billings: Vec<ListedBilling>,
}

/// One way to pay.
#[derive(Debug, Clone, Serialize)]
pub struct ListedBilling {
    /// Its name.
    pub name: String,
    /// For an hour, by what is priced. A boot disk comes on top.
    pub price: BTreeMap<&'static str, f64>,
    /// Billed time is rounded up to this.
    pub period: Millis,
    /// The least time billed.
    pub minimum: Millis,
    /// Absent for pay-as-you-go.
    pub term: Option<Millis>,
}

impl Listing {
    /// Every catalog that is compiled in.
    pub fn built_in() -> Result<Vec<Listing>, InputError> {
        BUILT_IN.iter().map(|built_in| Listing::load(built_in.name, &[])).collect()
    }

    /// Reads and checks a built-in catalog or a file. Any `patterns` narrow its offers, as in `m7*`.
    pub fn load(name: &str, patterns: &[String]) -> Result<Listing, InputError> {
        Listing::of(&Catalog::locate(name, Path::new(""))?, patterns)
    }

    pub(crate) fn of(source: &Source, patterns: &[String]) -> Result<Listing, InputError> {
        let Catalog { provider, mut offers } = Catalog::parse(source)?;
        super::require_matches(&offers, patterns).map_err(InputError::new)?;
        offers.retain(|offer| patterns.is_empty() || patterns.iter().any(|pattern| offer.matches(pattern)));
        let undated = provider.as_of.is_none().then(|| "there is no `as_of`, so results will be undated".to_owned());
        Ok(Listing {
            default: BUILT_IN.iter().any(|built_in| built_in.is_default && built_in.name == source.name),
            warnings: undated.into_iter().chain(offers.iter().flat_map(warnings)).collect(),
            offers: offers.iter().map(listed).collect(),
            provider,
        })
    }
}

fn warnings(offer: &Offer) -> impl Iterator<Item = String> {
    let price = |billing: &Billing| billing.price.of_size(offer.largest());
    let metered = offer.pay_as_you_go().map(|index| &offer.billings[index]);
    offer.billings.iter().filter_map(move |billing| {
        let slip = match metered {
            // A note can say why it is.
            _ if price(billing) == 0.0 && offer.note.is_none() => "is free",
            Some(metered) if !billing.is_metered() && price(billing) > price(metered) => {
                "costs more an hour than pay-as-you-go"
            }
            _ => return None,
        };
        Some(format!("`{}` under `{}` {slip}", offer.name, billing.name))
    })
}

fn listed(offer: &Offer) -> ListedOffer {
    let whole = if offer.kind == Kind::Service { "slot" } else { "instance" };
    let billing = |billing: &Billing| ListedBilling {
        name: billing.name.clone(),
        price: (Capacity::ALL.map(Capacity::key).into_iter().chain([whole]).zip(billing.price.0))
            .enumerate()
            .filter(|&(at, (_, price))| price > 0.0 || at == INSTANCE && billing.price == Default::default())
            .map(|(_, priced)| priced)
            .collect(),
        period: billing.period,
        minimum: billing.minimum,
        term: billing.term.map(|term| term.length),
    };
    let sold = Capacity::ALL.iter().zip(&offer.sizes).filter(|(_, sizes)| sizes.max() > 0);
    let remarks = [
        (offer.os != super::Os::Linux).then(|| offer.os.to_string()),
        (offer.arch != Arch::X86_64).then(|| offer.arch.to_string()),
        offer.is_burstable.then(|| "burstable".to_owned()),
        offer.is_previous_generation.then(|| "previous generation".to_owned()),
        (!offer.runs_docker && offer.kind != Kind::Service).then(|| "no Docker".to_owned()),
        (!offer.memory_by_cpu.0.is_empty()).then(|| "memory depends on vCPUs".to_owned()),
        (offer.speed != 1.0).then(|| format!("speed {}", offer.speed)),
        offer.max_instances.map(|limit| format!("{limit} at once")),
        offer.max_duration.map(|limit| format!("up to {limit}")),
        offer.billings.iter().find_map(|billing| billing.included.as_ref()).map(|free| {
            format!("{} minutes a month included", (free.per_month.over(Millis::MINUTE) / free.factor).round())
        }),
    ];
    ListedOffer {
        name: offer.name.clone(),
        kind: offer.kind,
        arch: offer.arch,
        sizes: sold.map(|(capacity, sizes)| (capacity.key(), sizes.to_string())).collect(),
        startup: offer.startup,
        remarks: remarks.into_iter().flatten().collect_vec(),
        billings: offer.billings.iter().map(billing).collect(),
    }
}
