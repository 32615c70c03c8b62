//! What providers sell, and how they bill it.

mod billing;
mod built_in;
mod entries;
mod file;
mod listing;
mod offer;
mod platform;
mod shape;
mod sizes;

use std::path::Path;

pub(crate) use billing::{Allowance, Billing, Pooling, Term};
pub(crate) use built_in::{BUILT_IN, built_in_offer, default_names, for_repository, vm_rules};
pub(crate) use entries::{CatalogFile, PriceEntry};
pub(crate) use file::{check_pools, hourly_price, speed};
pub use listing::{ListedBilling, ListedOffer, Listing};
pub(crate) use offer::{Cap, CapKey, Host, Offer, family_of};
pub use offer::{Kind, Provider};
pub use platform::Arch;
pub(crate) use platform::{Os, Platform};
pub(crate) use shape::{Disk, MemoryByCpu};
pub(crate) use sizes::Sizes;
pub(crate) use sizes::WrittenSizes;

use crate::base::input::{InputError, Source, suggest};

pub(crate) const MOST_OFFERS: usize = 50_000;

/// One provider's offers in one region.
pub(crate) struct Catalog {
    pub(crate) provider: Provider,
    pub(crate) offers: Vec<Offer>,
}

impl Catalog {
    /// Finds the text of a built-in catalog, or of a file whose path starts at `folder`.
    pub(crate) fn locate(name: &str, folder: &Path) -> Result<Source, InputError> {
        if let Some(built_in) = BUILT_IN.iter().find(|built_in| built_in.name.eq_ignore_ascii_case(name)) {
            return Ok(built_in.source());
        }
        let path = folder.join(name);
        if path.exists() {
            return Source::read(&path);
        }
        let built_in = suggest(name, BUILT_IN.iter().map(|built_in| built_in.name));
        Err(InputError::new(format!(
            "no catalog `{name}`: there is no file {}; for a built-in one, {built_in}",
            path.display()
        )))
    }
}

/// A name that matches no offer is a mistake.
pub(crate) fn require_matches(offers: &[Offer], patterns: &[String]) -> Result<(), String> {
    match patterns.iter().find(|pattern| !offers.iter().any(|offer| offer.matches(pattern))) {
        Some(name) => {
            Err(format!("unknown offer `{name}`: {}", suggest(name, offers.iter().map(|offer| &*offer.name))))
        }
        None => Ok(()),
    }
}

/// Finds an offer by `provider/name`, or by its bare name where that is unique.
pub(crate) fn find_offer(offers: &[Offer], name: &str) -> Result<usize, String> {
    let named = |same: fn(&str, &str) -> bool| -> Vec<usize> {
        let is_named = |offer: &Offer| same(&offer.name, name) || offer.qualified_names().iter().any(|n| same(n, name));
        (0..offers.len()).filter(|&index| is_named(&offers[index])).collect()
    };
    let mut found = named(|a, b| a == b);
    if found.is_empty() {
        found = named(str::eq_ignore_ascii_case);
    }
    match found[..] {
        [index] => Ok(index),
        [] => Err(format!("unknown offer `{name}`: {}", suggest(name, offers.iter().map(|offer| &*offer.name)))),
        [first, second, ..] => {
            let same_provider = offers[first].provider.name == offers[second].provider.name;
            let [first, second] =
                [first, second].map(|index| offers[index].qualified_names()[usize::from(same_provider)].clone());
            Err(format!("several catalogs sell `{name}`: write `{first}` or `{second}`"))
        }
    }
}
