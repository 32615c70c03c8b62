//! The offers of a file's catalogs, in one currency.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use toml::Spanned;

use super::needs::Needs;
use super::pricing::{Overrides, PricingEntry};
use super::purchase::{CurrentEntry, Setup};
use super::runners::Runners;
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::Number;
use crate::catalog::{
    Arch, Catalog, CatalogFile, Kind, MOST_OFFERS, Offer, Os, Provider, built_in_offer, default_names, find_offer,
    for_repository,
};

/// What can be bought.
#[derive(Debug, Clone, Default)]
pub(crate) struct Market {
    /// Those that are searched, then any that only today's set-up uses.
    pub(crate) offers: Vec<Offer>,
    pub(crate) searched: usize,
    pub(crate) providers: Vec<Provider>,
    pub(crate) currency: String,
    /// That of the measured machine.
    pub(crate) arch: Arch,
    /// That of the jobs that are searched for.
    pub(crate) os: Os,
    /// Which offer each label of today's runners stands for.
    pub(super) runners: Option<Arc<Runners>>,
    pub(crate) needs: Needs,
    /// For each kind of offer, the most memory that the OS takes.
    pub(crate) os_memory: [i64; 4],
    pub(crate) has_own_prices: bool,
}

impl Market {
    /// The slowest and the fastest of its offers.
    pub(crate) fn speeds(&self) -> (f64, f64) {
        self.offers.iter().fold((1.0, 1.0), |(low, high), offer| (offer.speed.min(low), offer.speed.max(high)))
    }

    /// An offer that runs jobs.
    pub(super) fn find_host(&self, name: &str) -> Result<usize, String> {
        let index = find_offer(&self.offers, name)?;
        if self.offers[index].kind == Kind::Service {
            return Err(format!(
                "`{name}` is a service and runs no jobs: give it as `service`, beside an offer that does"
            ));
        }
        Ok(index)
    }

    pub(crate) fn notes(&self) -> Option<String> {
        self.has_own_prices.then(|| "Your own discounts and prices are applied.".to_owned())
    }
}

/// The keys of a file that say what can be bought.
pub(crate) struct MarketKeys<'a> {
    pub(crate) source: &'a Source,
    pub(crate) folder: &'a Path,
    pub(crate) catalogs: Option<&'a Spanned<OneOrMany>>,
    /// Catalogs within the file.
    pub(crate) inline: &'a [CatalogFile],
    pub(crate) currency: Option<&'a str>,
    pub(crate) exchange_rates: &'a BTreeMap<String, Spanned<Number>>,
    pub(crate) pricing: &'a PricingEntry,
    pub(crate) arch: Option<Arch>,
    pub(crate) is_public: bool,
    /// The offers that jobs run on today.
    pub(crate) runners: Vec<&'a str>,
}

fn parse_all(sources: impl Iterator<Item = Result<Source, InputError>>) -> Result<Vec<Catalog>, InputError> {
    let sources: Vec<Source> = sources.collect::<Result<_, _>>()?;
    sources.par_iter().map(Catalog::parse).collect::<Vec<_>>().into_iter().collect()
}

impl MarketKeys<'_> {
    /// Loads the file's catalogs, or else those of `overrides`. Today's set-up may use the offers of either.
    pub(crate) fn load(
        &self,
        overrides: &Overrides,
        needs: Needs,
        current: Option<&CurrentEntry>,
    ) -> Result<(Market, Option<Setup>), InputError> {
        let replacements = &overrides.catalogs[..];
        let kept = [current.map(CurrentEntry::offer_names).unwrap_or_default(), self.runners.clone()].concat();
        let mut market = Market { currency: self.currency.unwrap_or("").trim().to_uppercase(), ..Market::default() };
        let catalogs = match replacements {
            [] => self.own_catalogs()?,
            names => parse_all(names.iter().map(|name| self.locate(name, Path::new(""))))?,
        };
        for catalog in catalogs {
            self.add(&mut market, catalog)?;
        }
        market.searched = market.offers.len();
        let missing: Vec<&str> =
            kept.iter().copied().filter(|name| find_offer(&market.offers, name).is_err()).collect();
        if !replacements.is_empty() && !missing.is_empty() {
            for mut catalog in self.own_catalogs()? {
                let wanted: Vec<usize> =
                    missing.iter().filter_map(|name| find_offer(&catalog.offers, name).ok()).unique().collect();
                catalog.offers = wanted.into_iter().map(|index| catalog.offers[index].clone()).collect();
                if !catalog.offers.is_empty() {
                    self.add(&mut market, catalog)?;
                }
            }
        }
        // A history names its runners whatever the catalogs are.
        for name in &self.runners {
            let is_missing = find_offer(&market.offers, name).is_err();
            if let Some(offer) = is_missing.then(|| built_in_offer(name, self.is_public)).flatten() {
                self.add(&mut market, Catalog { provider: Provider::clone(&offer.provider), offers: vec![offer] })?;
            }
        }
        self.pricing.apply(overrides, &mut market, self.source)?;
        for offer in &mut market.offers {
            offer.make_usable(needs.storage);
            market.os_memory[offer.kind as usize] = market.os_memory[offer.kind as usize].max(offer.os_memory);
        }
        let current = current.map(|entry| entry.resolve(&mut market, self.source)).transpose()?;
        // The times were measured on today's offer, so every speed counts from there.
        let todays_speed = current.as_ref().map_or(1.0, |setup| market.offers[setup.purchase.offer].speed);
        market.offers.iter_mut().for_each(|offer| offer.speed /= todays_speed);
        let todays = current.as_ref().map(|setup| market.offers[setup.purchase.offer].platform()).unwrap_or_default();
        (market.os, market.arch, market.needs) = (todays.os, self.arch.unwrap_or(todays.arch), needs);
        Ok((market, current))
    }

    fn locate(&self, name: &str, folder: &Path) -> Result<Source, InputError> {
        Catalog::locate(for_repository(name, self.is_public), folder)
    }

    fn own_catalogs(&self) -> Result<Vec<Catalog>, InputError> {
        let mut catalogs = self.named_catalogs()?;
        for file in self.inline {
            let mut catalog = Catalog::of(file, self.source)?;
            catalog.provider.catalog.clone_from(&catalog.provider.name);
            catalogs.push(catalog);
        }
        Ok(catalogs)
    }

    fn named_catalogs(&self) -> Result<Vec<Catalog>, InputError> {
        let Some(names) = self.catalogs else {
            let defaults = default_names().into_iter().filter(|_| self.inline.is_empty());
            return parse_all(defaults.map(|name| self.locate(name, self.folder)));
        };
        if names.get_ref().0.is_empty() {
            return Err(self.source.error(names.span(), "this list is empty: name a catalog, or remove the line"));
        }
        let locate = |name: &String| {
            self.locate(name, self.folder).map_err(|error| self.source.error(names.span(), error.to_string()))
        };
        parse_all(names.get_ref().0.iter().map(locate))
    }

    fn add(&self, market: &mut Market, mut catalog: Catalog) -> Result<(), InputError> {
        let fail = |message: String| self.source.error(self.catalogs.map_or(0..0, Spanned::span), message);
        let Provider { name: provider, region, currency, .. } = &catalog.provider;
        if market.currency.is_empty() {
            market.currency.clone_from(currency);
        }
        if *currency != market.currency {
            let rate =
                self.exchange_rates.iter().find(|(code, _)| code.eq_ignore_ascii_case(currency)).map(|(_, rate)| rate);
            let rate = rate.filter(|rate| rate.get_ref().0 > 0.0).ok_or_else(|| {
                fail(format!(
                    "`{provider}` has prices in {currency}, and results are in {0}: \
                     add exchange_rates = {{ {currency} = ... }} with the worth of 1 {currency} in {0}",
                    market.currency
                ))
            })?;
            catalog.offers.iter_mut().for_each(|offer| offer.scale_prices(rate.get_ref().0));
        }
        let same_place = |offer: &&Offer| offer.provider.name == *provider && offer.provider.region == *region;
        let known: std::collections::BTreeSet<&str> =
            market.offers.iter().filter(same_place).map(|o| &*o.name).collect();
        if let Some(repeated) = catalog.offers.iter().find(|offer| known.contains(&*offer.name)) {
            return Err(fail(format!(
                "two catalogs sell `{provider}/{}`: drop one, or give them different regions",
                repeated.name
            )));
        }
        market.offers.append(&mut catalog.offers);
        market.providers.extend(Some(catalog.provider).filter(|provider| !market.providers.contains(provider)));
        self.source.limit("offers in its catalogs", market.offers.len(), MOST_OFFERS)
    }
}
