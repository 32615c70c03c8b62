//! A team's own prices: discounts, replaced prices and allowances, on top of any catalog.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::Market;
use crate::base::input::{InputError, Source, suggest};
use crate::base::units::{Bytes, Millis, Number, Percent};
use crate::catalog::{Cap, Kind, Offer, PriceEntry, find_offer, hourly_price};

/// What replaces parts of a problem or sharing file. The default replaces nothing.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// Replaces the strength of the `[matrix]`.
    pub strength: Option<usize>,
    /// Built-in names or paths to search in place of the file's. Today's set-up may still come from those.
    pub catalogs: Vec<String>,
    /// Each a provider or an offer's name, in which `*` stands for any text, and the share taken off its prices.
    pub discounts: Vec<(String, Percent)>,
    /// Each `offer` or `offer:billing`, and its price for an hour of one instance or slot.
    pub prices: Vec<(String, f64)>,
    /// The chance that a spot instance is taken away within an hour.
    pub interruption_rate: Option<Percent>,
    /// The share of runs that must meet the deadline.
    pub confidence: Option<Percent>,
    /// Each a provider, and the most jobs that the account runs there at once. Further ones queue.
    pub concurrency: Vec<(String, u32)>,
    /// Whether the repository is public, which makes GitHub's standard runners free and larger.
    pub public: bool,
    /// What stays together when tests are split into shards.
    pub unit: Option<crate::history::Unit>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [pricing] table")]
pub(crate) struct PricingEntry {
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Percent>")]
    discounts: BTreeMap<Spanned<String>, Percent>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, OwnPrice>")]
    prices: BTreeMap<Spanned<String>, OwnPrice>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Millis>")]
    allowances: BTreeMap<Spanned<String>, Millis>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Number>")]
    speeds: BTreeMap<Spanned<String>, Spanned<Number>>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, u32>")]
    concurrency: BTreeMap<Spanned<String>, u32>,
    interruption_rate: Option<Percent>,
    os_memory: Option<Bytes>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the price of an hour, or a table such as { cpu = 0.04, memory = 0.005 }")]
enum OwnPrice {
    Whole(Number),
    Parts(PriceEntry),
}

impl PricingEntry {
    /// A replaced price is what is paid, so no discount comes on top of it.
    pub(super) fn apply(&self, overrides: &Overrides, market: &mut Market, source: &Source) -> Result<(), InputError> {
        // With other catalogs than the file's, its keys may well name offers that are not there.
        let in_file = |key: &Spanned<String>, result: Result<(), String>| match result {
            Err(message) if overrides.catalogs.is_empty() => Err(source.error(key.span(), message)),
            _ => Ok(()),
        };
        let mut discounts = vec![None; market.offers.len()];
        for (key, &share) in by_generality(&self.discounts) {
            in_file(key, each_named(&market.offers, key.get_ref(), |offer| discounts[offer] = Some(share)))?;
        }
        for (key, share) in &overrides.discounts {
            each_named(&market.offers, key, |offer| discounts[offer] = Some(*share)).map_err(InputError::new)?;
        }
        for (offer, discount) in market.offers.iter_mut().zip(&discounts) {
            offer.scale_prices(1.0 - discount.map_or(0.0, |share| share.0));
        }
        for (key, price) in &self.prices {
            in_file(key, replace_price(&mut market.offers, key.get_ref(), price))?;
        }
        for (key, price) in &overrides.prices {
            let price = OwnPrice::Whole(Number(crate::base::units::non_negative(*price).map_err(InputError::new)?));
            replace_price(&mut market.offers, key, &price).map_err(InputError::new)?;
        }
        for (key, &per_month) in &self.allowances {
            in_file(key, replace_allowance(&mut market.offers, key.get_ref(), per_month))?;
        }
        for (key, &limit) in &self.concurrency {
            in_file(key, cap_account(&mut market.offers, key.get_ref(), limit))?;
        }
        for (provider, limit) in &overrides.concurrency {
            cap_account(&mut market.offers, provider, *limit).map_err(InputError::new)?;
        }
        for (key, speed) in by_generality(&self.speeds) {
            let speed = crate::catalog::speed(*speed.get_ref()).map_err(|m| source.error(speed.span(), m))?;
            let mut named = Vec::new();
            in_file(key, each_named(&market.offers, key.get_ref(), |offer| named.push(offer)))?;
            named.into_iter().for_each(|offer| market.offers[offer].speed = speed);
        }
        if let Some(rate) = overrides.interruption_rate.or(self.interruption_rate) {
            let billings = market.offers.iter_mut().flat_map(|offer| &mut offer.billings);
            billings.filter_map(|billing| billing.interruption_rate.as_mut()).for_each(|stated| *stated = rate);
        }
        if let Some(Bytes(stated)) = self.os_memory {
            let reserving =
                market.offers.iter_mut().filter(|offer| offer.os_memory > 0 && offer.sizes[1].min() > stated);
            reserving.for_each(|offer| offer.os_memory = stated);
        }
        market.has_own_prices =
            discounts.iter().any(Option::is_some) || !self.prices.is_empty() || !overrides.prices.is_empty();
        Ok(())
    }
}

/// The most specific key comes last, so that it wins.
fn by_generality<T>(keys: &BTreeMap<Spanned<String>, T>) -> Vec<(&Spanned<String>, &T)> {
    let mut keys: Vec<_> = keys.iter().collect();
    keys.sort_by_key(|(key, _)| {
        let key = key.get_ref();
        (key.contains(['*', '/', '.', '-', '_']), !key.contains('*'), key.len())
    });
    keys
}

fn each_named(offers: &[Offer], name: &str, visit: impl FnMut(usize)) -> Result<(), String> {
    let is_provider = |offer: &Offer| offer.provider.name.eq_ignore_ascii_case(name);
    if !offers.iter().any(|offer| is_provider(offer) || offer.matches(name)) {
        let providers = offers.iter().map(|offer| &*offer.provider.name).dedup();
        let known = suggest(name, providers.chain(offers.iter().map(|offer| &*offer.name)));
        return Err(format!("unknown provider or offer `{name}`: {known}"));
    }
    (0..offers.len()).filter(|&index| is_provider(&offers[index]) || offers[index].matches(name)).for_each(visit);
    Ok(())
}

fn replace_price(offers: &mut [Offer], key: &str, price: &OwnPrice) -> Result<(), String> {
    let (name, billing) = key.split_once(':').map_or((key, None), |(name, billing)| (name, Some(billing)));
    let offer = &mut offers[find_offer(offers, name)?];
    let billing = billing.map_or(Ok(offer.pay_as_you_go().unwrap_or(0)), |name| offer.find_billing(name))?;
    let entry = match price {
        OwnPrice::Parts(entry) => entry.clone(),
        &OwnPrice::Whole(price) if offer.kind == Kind::Service => {
            PriceEntry { slot: Some(price), ..Default::default() }
        }
        &OwnPrice::Whole(price) if offer.has_one_shape() => PriceEntry { instance: Some(price), ..Default::default() },
        OwnPrice::Whole(_) => {
            return Err(format!(
                "`{name}` comes in several sizes: under [pricing.prices], write {{ cpu = ..., memory = ... }}"
            ));
        }
    };
    offer.billings[billing].price = hourly_price(&entry, offer)?;
    crate::catalog::check_pools(offer).map_err(|message| format!("`{name}` {message}"))
}

/// One cap for all that runs jobs at a provider, in the place of the catalog's.
fn cap_account(offers: &mut [Offer], provider: &str, limit: u32) -> Result<(), String> {
    let is_named = |offer: &Offer| offer.kind != Kind::Service && offer.provider.name.eq_ignore_ascii_case(provider);
    if limit == 0 {
        return Err(format!("the concurrency of `{provider}` must be at least 1"));
    }
    if !offers.iter().any(is_named) {
        let known = suggest(provider, offers.iter().map(|offer| &*offer.provider.name).unique());
        return Err(format!("unknown provider `{provider}`: {known}"));
    }
    for offer in offers.iter_mut().filter(|offer| is_named(offer) && offer.max_instances != Some(0)) {
        offer.set_caps(vec![Cap { name: offer.provider.name.as_str().into(), limit, is_stated: true }]);
    }
    Ok(())
}

fn replace_allowance(offers: &mut [Offer], provider: &str, per_month: Millis) -> Result<(), String> {
    let has_one = |offer: &Offer| offer.billings.iter().any(|billing| billing.included.is_some());
    let is_named = |offer: &Offer| offer.provider.name.eq_ignore_ascii_case(provider);
    if !offers.iter().any(|offer| has_one(offer) && is_named(offer)) {
        let mut known: Vec<&str> = offers.iter().filter(|o| has_one(o)).map(|offer| &*offer.provider.name).collect();
        known.dedup();
        return Err(format!("no provider `{provider}` has included minutes: {}", suggest(provider, known)));
    }
    let billings = offers.iter_mut().filter(|offer| is_named(offer)).flat_map(|offer| &mut offer.billings);
    billings.filter_map(|billing| billing.included.as_mut()).for_each(|included| included.per_month = per_month);
    Ok(())
}
