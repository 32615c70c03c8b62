//! The catalog file: its keys, and the checks that turn them into offers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;

use super::offer::family_of;
use super::sizes::WrittenSizes;
use super::{Allowance, Billing, Catalog, Kind, MOST_OFFERS, Offer, Pooling, Provider, Sizes, Term};
use crate::input::{InputError, Source, keyword, suggest};
use crate::units::{Bytes, Capacity, Count, INSTANCE, Millis, Number, Price};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CatalogFile {
    provider: String,
    region: Option<String>,
    currency: String,
    as_of: Option<toml::Value>,
    source: Option<String>,
    #[serde(default)]
    allowances: BTreeMap<String, Millis>,
    offers: Spanned<Vec<OfferEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[offers]] table")]
struct OfferEntry {
    name: Spanned<String>,
    family: Option<String>,
    kind: Spanned<String>,
    service: Option<Spanned<String>>,
    #[serde(default)]
    startup: Millis,
    startup_billed: Option<bool>,
    max_instances: Option<u32>,
    cpu: Option<WrittenSizes<Count>>,
    memory: Option<WrittenSizes<Bytes>>,
    storage: Option<WrittenSizes<Bytes>>,
    gpu: Option<WrittenSizes<Count>>,
    billing: Vec<BillingEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[offers.billing]] table")]
struct BillingEntry {
    name: Spanned<String>,
    period: Option<Spanned<Millis>>,
    #[serde(default)]
    minimum: Millis,
    term: Option<Spanned<Millis>>,
    commitment: Option<Spanned<String>>,
    price: Spanned<PriceEntry>,
    allowance: Option<Spanned<String>>,
    allowance_factor: Option<Number>,
    sustained_use: Option<Spanned<Vec<Number>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a price such as { instance = 0.17 } or { cpu = 0.04, memory = 0.005 }")]
struct PriceEntry {
    per: Option<Millis>,
    instance: Option<Number>,
    cpu: Option<Number>,
    memory: Option<Number>,
    storage: Option<Number>,
    gpu: Option<Number>,
    slot: Option<Number>,
}

impl Catalog {
    pub(crate) fn parse(source: &Source) -> Result<Catalog, InputError> {
        source.limit_tables("offers", MOST_OFFERS)?;
        let file: CatalogFile = source.parse_toml()?;
        source.limit("offers", file.offers.get_ref().len(), MOST_OFFERS)?;
        if file.offers.get_ref().is_empty() {
            return Err(source.error(file.offers.span(), "this catalog has no offers: add an [[offers]] table"));
        }
        let provider = Provider {
            name: file.provider,
            catalog: source.stem(),
            region: file.region,
            currency: file.currency.trim().to_uppercase(),
            as_of: file.as_of.map(|date| date.as_str().map_or_else(|| date.to_string(), str::to_owned)),
            source: file.source,
        };
        let reader = Reader { source, provider: Arc::new(provider.clone()), allowances: &file.allowances };
        let mut names = BTreeSet::new();
        let mut offers = Vec::new();
        for entry in file.offers.into_inner() {
            if !names.insert(entry.name.get_ref().clone()) {
                let message = format!("a second offer is named `{}`: rename one of them", entry.name.get_ref());
                return Err(source.error(entry.name.span(), message));
            }
            offers.push(reader.offer(entry)?);
        }
        Ok(Catalog { provider, offers })
    }
}

struct Reader<'a> {
    source: &'a Source,
    provider: Arc<Provider>,
    allowances: &'a BTreeMap<String, Millis>,
}

impl Reader<'_> {
    fn offer(&self, entry: OfferEntry) -> Result<Offer, InputError> {
        let fail =
            |message: &str| self.source.error(entry.name.span(), format!("`{}` {message}", entry.name.get_ref()));
        let kind: Kind = entry.kind.get_ref().parse().map_err(|m: String| self.source.error(entry.kind.span(), m))?;
        let sizes =
            [entry.cpu.map(|s| s.0), entry.memory.map(|s| s.0), entry.storage.map(|s| s.0), entry.gpu.map(|s| s.0)];
        let sizes = sizes.map(|sizes| sizes.unwrap_or(Sizes::only(0)));
        let has_size = sizes.iter().any(|sizes| sizes.max() > 0);
        match (kind == Kind::Service, entry.service.is_some()) {
            (true, false) => {
                return Err(fail("does not say what it supplies: add a key such as service = \"browser\""));
            }
            (false, true) => return Err(fail("has a `service` key: remove it, or write kind = \"service\"")),
            (true, _) if has_size => return Err(fail("is a service and sells slots: remove its sizes")),
            (false, _) if sizes[..2].iter().all(|sizes| sizes.max() == 0) => {
                return Err(fail("has no size: add `cpu` and `memory`"));
            }
            _ if entry.billing.is_empty() => return Err(fail("has no price: add an [[offers.billing]] table")),
            _ => {}
        }
        let mut offer = Offer {
            provider: self.provider.clone(),
            name: entry.name.get_ref().clone(),
            family: entry.family.unwrap_or_else(|| family_of(entry.name.get_ref()).to_owned()),
            kind,
            service: entry.service.map(|service| service.get_ref().to_lowercase()),
            startup: entry.startup,
            startup_billed: entry.startup_billed.unwrap_or(true),
            max_instances: entry.max_instances,
            sizes,
            billings: Vec::new(),
        };
        for billing in &entry.billing {
            if offer.find_billing(billing.name.get_ref()).is_ok() {
                let message = format!("a second billing is named `{}`: rename one of them", billing.name.get_ref());
                return Err(self.source.error(billing.name.span(), message));
            }
            offer.billings.push(self.billing(billing, &offer)?);
        }
        check_pools(&offer).map_err(fail)?;
        Ok(offer)
    }

    fn billing(&self, entry: &BillingEntry, offer: &Offer) -> Result<Billing, InputError> {
        let fail = |span, message: &str| Err(self.source.error(span, message));
        if let Some(period) = entry.period.as_ref().filter(|period| *period.get_ref() == Millis::ZERO) {
            return fail(period.span(), "a period must be at least 1 ms; leave it out for billing by the second");
        }
        let term = self.term(entry)?;
        if term.is_some() && (entry.allowance.is_some() || entry.sustained_use.is_some()) {
            return fail(entry.name.span(), "`allowance` and `sustained_use` belong to a billing without a `term`");
        }
        let mut sustained_use = Vec::new();
        if let Some(steps) = &entry.sustained_use {
            sustained_use = steps.get_ref().iter().map(|step| step.0).collect();
            if entry.allowance.is_some()
                || !sustained_use.is_sorted_by(|a, b| a >= b)
                || sustained_use.first() > Some(&1.0)
            {
                return fail(
                    steps.span(),
                    "write falling shares of the price, as in [1, 0.8, 0.6, 0.4], and no `allowance`",
                );
            }
        }
        Ok(Billing {
            name: entry.name.get_ref().clone(),
            period: entry.period.as_ref().map_or(Millis::SECOND, |period| *period.get_ref()),
            minimum: entry.minimum,
            term,
            price: hourly_price(entry.price.get_ref(), offer).map_err(|m| self.source.error(entry.price.span(), m))?,
            included: self.allowance(entry)?,
            sustained_use,
        })
    }

    fn term(&self, entry: &BillingEntry) -> Result<Option<Term>, InputError> {
        let pooling = match &entry.commitment {
            None => Pooling::Capacity,
            Some(word) if entry.term.is_none() => {
                return Err(self.source.error(word.span(), "a commitment needs a term: add one, as in term = \"1y\""));
            }
            Some(word) => {
                keyword(word.get_ref(), "commitment", &[("capacity", Pooling::Capacity), ("hourly", Pooling::Hourly)])
                    .map_err(|message| self.source.error(word.span(), message))?
            }
        };
        let Some(length) = &entry.term else { return Ok(None) };
        if *length.get_ref() < Millis::HOUR {
            let message = format!(
                "a term of {} is under an hour: write \"1mo\" for a month, \"1y\" for a year",
                length.get_ref()
            );
            return Err(self.source.error(length.span(), message));
        }
        Ok(Some(Term { length: *length.get_ref(), pooling }))
    }

    fn allowance(&self, entry: &BillingEntry) -> Result<Option<Allowance>, InputError> {
        let factor = entry.allowance_factor.map_or(1.0, |factor| factor.0);
        if factor == 0.0 || (entry.allowance.is_none() && entry.allowance_factor.is_some()) {
            return Err(self
                .source
                .error(entry.name.span(), "`allowance_factor` must be above 0, and needs an `allowance`"));
        }
        let Some(name) = &entry.allowance else { return Ok(None) };
        let per_month = *self.allowances.get(name.get_ref()).ok_or_else(|| {
            let known = suggest(name.get_ref(), self.allowances.keys().map(String::as_str));
            self.source.error(name.span(), format!("no `{}` under [allowances]: {known}", name.get_ref()))
        })?;
        Ok(Some(Allowance { name: name.get_ref().clone(), per_month, factor }))
    }
}

/// Nothing that is sold is free by omission, and nothing is priced that is not sold.
fn hourly_price(entry: &PriceEntry, offer: &Offer) -> Result<Price, String> {
    let per = entry.per.unwrap_or(Millis::HOUR);
    if per == Millis::ZERO {
        return Err("`per` must be above 0".to_owned());
    }
    let whole = match (offer.kind, entry.slot, entry.instance) {
        (Kind::Service, None, _) | (Kind::Service, _, Some(_)) => {
            return Err("a service is priced by the slot: write { slot = 0.19 }".to_owned());
        }
        (Kind::Service, slot, None) => slot,
        (_, Some(_), _) => return Err("only a service has slots: write `instance`, or `cpu` and `memory`".to_owned()),
        (_, None, instance) => instance,
    };
    let stated = [entry.cpu, entry.memory, entry.storage, entry.gpu, whole];
    if stated.iter().all(Option::is_none) {
        return Err("this price is empty: write `instance`, or `cpu` and `memory`".to_owned());
    }
    for (capacity, sizes) in Capacity::ALL.into_iter().zip(&offer.sizes) {
        let key = capacity.key();
        match stated[capacity as usize] {
            Some(_) if sizes.max() == 0 => {
                return Err(format!("`{}` sells no {key}: remove this price or add its size", offer.name));
            }
            None if sizes.min() < sizes.max() && whole.is_none() => {
                return Err(format!(
                    "{key} comes in several sizes but has no price: add one, or {key} = 0 if it is free"
                ));
            }
            _ => {}
        }
    }
    Ok(Price(stated.map(|price| price.map_or(0.0, |price| price.0 / per.hours()))))
}

/// A pool is weighed against pay-as-you-go dimension by dimension, at list prices.
fn check_pools(offer: &Offer) -> Result<(), &'static str> {
    for pool in offer.billings.iter().filter(|billing| offer.is_pool(billing)) {
        for metered in offer.billings.iter().filter(|billing| billing.term.is_none()) {
            if metered.included.is_some() || !metered.sustained_use.is_empty() {
                return Err("has a pooled commitment beside `allowance` or `sustained_use`: list it as two offers");
            }
            let priced = |billing: &Billing| billing.price.0[INSTANCE] > 0.0;
            if !offer.has_one_size() && priced(pool) != priced(metered) {
                return Err("comes in several sizes, so all or none of its billings must have an `instance` price");
            }
        }
    }
    Ok(())
}
