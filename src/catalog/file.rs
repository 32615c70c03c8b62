//! The checks that turn a catalog file's keys into offers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toml::Spanned;

use super::entries::{BilledStartup, BillingEntry, CatalogFile, DiskEntry, OfferEntry, PriceEntry, TypeRow};
use super::offer::family_of;
use super::{
    Allowance, Billing, Cap, Catalog, Disk, Kind, MOST_OFFERS, MemoryByCpu, Offer, Pooling, Provider, Sizes, Term,
};
use crate::base::input::{InputError, Source, keyword, suggest};
use crate::base::units::{Capacity, INSTANCE, Millis, Number, Percent, Price};

/// No provider publishes an hourly rate, so this is a cautious assumption, which results state.
const INTERRUPTION_RATE: Percent = Percent(0.05);

impl Catalog {
    pub(crate) fn parse(source: &Source) -> Result<Catalog, InputError> {
        source.limit_tables("offers", MOST_OFFERS)?;
        Catalog::of(&source.parse_toml()?, source)
    }

    pub(crate) fn of(file: &CatalogFile, source: &Source) -> Result<Catalog, InputError> {
        let provider = Provider {
            name: file.provider.clone(),
            catalog: source.stem(),
            region: file.region.clone(),
            currency: file.currency.trim().to_uppercase(),
            as_of: file.as_of.as_ref().map(|date| date.as_str().map_or_else(|| date.to_string(), str::to_owned)),
            source: file.source.clone(),
        };
        let reader =
            Reader { source, provider: Arc::new(provider.clone()), allowances: &file.allowances, caps: &file.caps };
        let mut names = BTreeSet::new();
        let mut offers = Vec::new();
        for entry in file.offers.get_ref() {
            let named: Vec<(&Spanned<String>, Option<&TypeRow>)> = match (&entry.name, &entry.types) {
                (Some(name), None) => vec![(name, None)],
                (None, Some(rows)) => rows.iter().map(|row| (&row.name, Some(row))).collect(),
                _ => return Err(source.error(entry.kind.span(), "this table needs either a `name` or `types`")),
            };
            source.limit("offers", offers.len() + named.len(), MOST_OFFERS)?;
            for (name, row) in named {
                if !names.insert(name.get_ref()) {
                    let message = format!("a second offer is named `{}`: rename one of them", name.get_ref());
                    return Err(source.error(name.span(), message));
                }
                offers.push(reader.offer(name, entry, row)?);
            }
        }
        if offers.is_empty() {
            return Err(source.error(file.offers.span(), "this catalog has no offers: add an [[offers]] table"));
        }
        Ok(Catalog { provider, offers })
    }
}

struct Reader<'a> {
    source: &'a Source,
    provider: Arc<Provider>,
    allowances: &'a BTreeMap<String, Millis>,
    caps: &'a BTreeMap<String, u32>,
}

impl Reader<'_> {
    fn offer(&self, name: &Spanned<String>, entry: &OfferEntry, row: Option<&TypeRow>) -> Result<Offer, InputError> {
        let fail = |message: &str| self.source.error(name.span(), format!("`{}` {message}", name.get_ref()));
        let kind: Kind = entry.kind.get_ref().parse().map_err(|m: String| self.source.error(entry.kind.span(), m))?;
        let (sizes, memory_by_cpu) = sizes(entry, row).map_err(fail)?;
        let disk = row.and_then(|row| row.disk).or(entry.disk).map(|DiskEntry { size, system, gib_month }| Disk {
            size: size.0,
            system: system.map_or(0, |system| system.0),
            gib_month: gib_month.map(|price| price.0),
        });
        let os_memory = entry.os_memory.map_or(0, |memory| memory.0);
        let billed_startup = match entry.startup_billed {
            None | Some(BilledStartup::Whole(true)) => entry.startup,
            Some(BilledStartup::Whole(false)) => Millis::ZERO,
            Some(BilledStartup::Part(part)) => part,
        };
        let is_service = kind == Kind::Service;
        let slips = [
            (
                is_service && entry.service.is_none(),
                "does not say what it supplies: add a key such as service = \"browser\"",
            ),
            (!is_service && entry.service.is_some(), "has a `service` key: remove it, or write kind = \"service\""),
            (is_service && sizes.iter().any(|sizes| sizes.max() > 0), "is a service and sells slots: remove its sizes"),
            (!is_service && sizes[..2].iter().all(|sizes| sizes.max() == 0), "has no size: add `cpu` and `memory`"),
            (os_memory > 0 && os_memory >= sizes[1].min(), "leaves jobs no memory: lower `os_memory`"),
            (disk.is_some() && sizes[2].max() > 0, "has both `storage` and a `disk`: keep one"),
            (disk.is_some_and(|disk| disk.system > disk.size), "has a disk that is smaller than its `system`"),
            (
                kind != Kind::Vm && disk.is_some_and(|disk| disk.gib_month.is_some()),
                "is no VM, so its disk has no price",
            ),
            (
                entry.max_duration.is_some() && !matches!(kind, Kind::Runner | Kind::Container),
                "is no runner or container, so it has no `max_duration`",
            ),
            (billed_startup > entry.startup, "bills more than its whole `startup`"),
        ];
        if let Some((_, message)) = slips.iter().find(|(applies, _)| *applies) {
            return Err(fail(message));
        }
        let mut offer = Offer {
            provider: self.provider.clone(),
            name: name.get_ref().clone(),
            family: entry.family.clone().unwrap_or_else(|| family_of(name.get_ref())),
            kind,
            service: entry.service.as_ref().map(|service| service.get_ref().to_lowercase()),
            startup: entry.startup,
            billed_startup,
            is_startup_estimated: entry.startup_estimated,
            max_instances: None,
            caps: Vec::new(),
            os: entry.os,
            max_duration: entry.max_duration,
            sizes,
            memory_by_cpu,
            os_memory,
            disk,
            arch: row.and_then(|row| row.arch).or(entry.arch).unwrap_or_default(),
            is_burstable: row.and_then(|row| row.burstable).unwrap_or(entry.burstable),
            is_previous_generation: row.and_then(|row| row.previous_generation).unwrap_or(entry.previous_generation),
            runs_docker: entry.docker.unwrap_or(matches!(kind, Kind::Vm | Kind::Runner)),
            speed: row
                .and_then(|row| row.speed)
                .or(entry.speed)
                .map_or(Ok(1.0), speed)
                .map_err(|m| fail(&format!("has a bad speed: {m}")))?,
            note: entry.note.clone(),
            billings: Vec::new(),
        };
        offer.set_caps(self.caps(name.get_ref(), entry)?);
        for billing in &row.map_or_else(|| Ok(entry.billing.clone()), |row| self.billings_of(row, &entry.billing))? {
            if offer.billings.iter().any(|other| other.name.eq_ignore_ascii_case(billing.name.get_ref())) {
                let message = format!("a second billing is named `{}`: rename one of them", billing.name.get_ref());
                return Err(self.source.error(billing.name.span(), message));
            }
            offer.billings.push(self.billing(billing, &offer)?);
        }
        if offer.billings.is_empty() {
            return Err(fail("has no price: add an [[offers.billing]] table"));
        }
        check_pools(&offer).map_err(fail)?;
        Ok(offer)
    }

    fn caps(&self, offer: &str, entry: &OfferEntry) -> Result<Vec<Cap>, InputError> {
        let shared = entry.caps.iter().map(|name| {
            let limit = *self.caps.get(name.get_ref()).ok_or_else(|| {
                let known = suggest(name.get_ref(), self.caps.keys().map(String::as_str));
                self.source.error(name.span(), format!("no `{}` under [caps]: {known}", name.get_ref()))
            })?;
            Ok(Cap { name: format!("{} {}", self.provider.name, name.get_ref()).into(), limit, is_stated: false })
        });
        let own = entry.max_instances.map(|limit| Cap { name: offer.into(), limit, is_stated: false });
        own.map(Ok).into_iter().chain(shared).collect()
    }

    /// A row is sold under the billings that it has a price for.
    fn billings_of(&self, row: &TypeRow, shared: &[BillingEntry]) -> Result<Vec<BillingEntry>, InputError> {
        if let Some(price) = shared.iter().find_map(|billing| billing.price.as_ref()) {
            return Err(self
                .source
                .error(price.span(), "beside `types`, each row gives its own `prices`: remove this"));
        }
        if let Some(name) = row.prices.keys().find(|&name| shared.iter().all(|billing| billing.name != *name)) {
            let known = suggest(name.get_ref(), shared.iter().map(|billing| billing.name.get_ref().as_str()));
            return Err(self.source.error(name.span(), format!("there is no billing `{}`: {known}", name.get_ref())));
        }
        let priced = |billing: &BillingEntry| {
            let price = PriceEntry { instance: Some(*row.prices.get(&billing.name)?), ..PriceEntry::default() };
            let mut billing = BillingEntry { price: Some(Spanned::new(row.name.span(), price)), ..billing.clone() };
            if billing.term.is_none() && !billing.spot {
                billing.sustained_use = row.sustained_use.clone().or(billing.sustained_use);
                billing.allowance_factor = row.allowance_factor.or(billing.allowance_factor);
            }
            Some(billing)
        };
        Ok(shared.iter().filter_map(priced).collect())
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
        if entry.spot && (term.is_some() || offer.kind == Kind::Service)
            || entry.interruption_rate.is_some() && !entry.spot
        {
            return fail(
                entry.name.span(),
                "`interruption_rate` needs spot = true, which suits no term and no service",
            );
        }
        let Some(price) = &entry.price else {
            return fail(entry.name.span(), "the key `price` is missing: add it here");
        };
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
            price: hourly_price(price.get_ref(), offer).map_err(|m| self.source.error(price.span(), m))?,
            interruption_rate: entry.spot.then(|| entry.interruption_rate.unwrap_or(INTERRUPTION_RATE)),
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

fn sizes(entry: &OfferEntry, row: Option<&TypeRow>) -> Result<([Sizes; 4], MemoryByCpu), &'static str> {
    let [cpu, gpu] = [&entry.cpu, &entry.gpu].map(|sizes| sizes.as_ref().map(|sizes| sizes.0.clone()));
    let [memory, storage] = [&entry.memory, &entry.storage].map(|sizes| sizes.as_ref().map(|sizes| sizes.0.clone()));
    let has_lists = cpu.is_some() || memory.is_some() || entry.memory_per_cpu.is_some();
    if [has_lists, !entry.sizes.is_empty(), row.is_some()].into_iter().filter(|&given| given).count() > 1 {
        return Err("has its sizes twice: keep one of `cpu` with `memory`, `sizes`, and `types`");
    }
    let mut sizes = [cpu, memory, storage, gpu].map(|sizes| sizes.unwrap_or(Sizes::only(0)));
    if let Some(row) = row {
        [sizes[0], sizes[1]] = [row.cpu.0, row.memory.0].map(Sizes::only);
        sizes[3] = row.gpu.map_or(sizes[3].clone(), |gpu| Sizes::only(gpu.0));
    }
    let memory_by_cpu = match entry.memory_per_cpu {
        Some(limits) => MemoryByCpu::within(&sizes[0], &sizes[1], limits.min.0, limits.max.0)?,
        None if entry.sizes.is_empty() => return Ok((sizes, MemoryByCpu::default())),
        None => MemoryByCpu::new(entry.sizes.iter().map(|row| (row.cpu.0, row.memory.0.clone())).collect())?,
    };
    [sizes[0], sizes[1]] = memory_by_cpu.hull();
    Ok((sizes, memory_by_cpu))
}

pub(crate) fn speed(factor: Number) -> Result<f64, &'static str> {
    if (0.01..=100.0).contains(&factor.0) { Ok(factor.0) } else { Err("write a factor from 0.01 to 100") }
}

/// Nothing that is sold is free by omission, and nothing is priced that is not sold.
pub(crate) fn hourly_price(entry: &PriceEntry, offer: &Offer) -> Result<Price, String> {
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
pub(crate) fn check_pools(offer: &Offer) -> Result<(), &'static str> {
    for pool in offer.billings.iter().filter(|billing| offer.is_pool(billing)) {
        for metered in offer.billings.iter().filter(|billing| billing.is_metered()) {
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
