//! What providers sell, and how they bill it.

mod billing;
mod file;
mod offer;
mod sizes;

use std::path::Path;

pub(crate) use billing::{Allowance, Billing, Pooling, Term};
pub(crate) use offer::Offer;
pub use offer::{Kind, Provider};
pub(crate) use sizes::Sizes;

use crate::input::{InputError, Source, suggest};

pub(crate) const MOST_OFFERS: usize = 50_000;

/// The catalogs that are compiled in: name and text.
const BUILT_IN: &[(&str, &str)] = &[("retorch-2023", include_str!("../../catalogs/retorch-2023.toml"))];
/// Those that serve where a problem names none.
pub(crate) const DEFAULT_CATALOGS: &[&str] = &["retorch-2023"];

/// One provider's offers in one region.
pub(crate) struct Catalog {
    pub(crate) provider: Provider,
    pub(crate) offers: Vec<Offer>,
}

impl Catalog {
    /// Finds the text of a built-in catalog, or of a file whose path starts at `folder`.
    pub(crate) fn locate(name: &str, folder: &Path) -> Result<Source, InputError> {
        if let Some((name, text)) = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok(Source::new(name, text));
        }
        let path = folder.join(name);
        if path.exists() {
            return Source::read(&path);
        }
        let built_in = suggest(name, BUILT_IN.iter().map(|(name, _)| *name));
        Err(InputError::new(format!(
            "no catalog `{name}`: there is no file {}; for a built-in one, {built_in}",
            path.display()
        )))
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
