//! Naming what is bought: the `[current]` table, and the options that stand in for it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::workload::Workload;
use super::{Market, Problem};
use crate::base::input::{InputError, OneOrMany, Source};
use crate::base::units::{Capacity, Size};
use crate::catalog::{Billing, Kind, Offer, find_offer};

/// An offer under one of its billings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Purchase {
    pub(crate) offer: usize,
    pub(crate) billing: usize,
}

/// One way to run today's plan.
#[derive(Debug, Clone)]
pub(crate) struct Setup {
    pub(crate) purchase: Purchase,
    /// Absent for the smallest that holds the plan.
    pub(crate) size: Option<Size>,
    /// How many VMs there are. Absent for one.
    pub(crate) instances: Option<usize>,
    pub(crate) services: Vec<Purchase>,
}

/// What to price today's plan on. Whatever is left out comes from the problem's `[current]` table.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// An offer's name. Naming another offer than today's also drops today's billing and size.
    pub offer: Option<String>,
    /// A billing of that offer. The default is pay-as-you-go.
    pub billing: Option<String>,
    /// The size of each instance. The default is the smallest that holds the plan.
    pub size: Option<Size>,
    /// How many VMs share the jobs. The default is one. Containers and runners come one for each job.
    pub instances: Option<usize>,
    /// Services, each as `offer` or `offer:billing`. The single name `none` drops today's.
    pub services: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [current] table")]
pub(crate) struct CurrentEntry {
    #[schemars(with = "String")]
    offer: Spanned<String>,
    #[schemars(with = "Option<String>")]
    billing: Option<Spanned<String>>,
    #[schemars(with = "Option<Size>")]
    size: Option<Spanned<Size>>,
    #[schemars(with = "Option<u32>")]
    instances: Option<Spanned<u32>>,
    #[schemars(with = "Option<OneOrMany>")]
    service: Option<Spanned<OneOrMany>>,
}

impl Setup {
    /// `size`, with the capacities that it leaves out as they are today.
    pub(crate) fn resized(&self, offer: &Offer, size: Size) -> Result<Size, String> {
        usable_size(
            offer,
            size.zip(self.size.map(|today| offer.sold(today)).unwrap_or_default(), |given, today| {
                if given > 0 { given } else { today }
            }),
        )
    }
}

impl CurrentEntry {
    pub(super) fn size(&self) -> Option<Size> {
        self.size.as_ref().map(|size| *size.get_ref())
    }

    pub(crate) fn offer_names(&self) -> Vec<&str> {
        let services = self.service.iter().flat_map(|names| &names.get_ref().0).map(|name| split_service(name).0);
        services.chain([&**self.offer.get_ref()]).collect()
    }

    pub(crate) fn resolve(&self, market: &mut Market, source: &Source) -> Result<Setup, InputError> {
        let index =
            market.find_host(self.offer.get_ref()).map_err(|message| source.error(self.offer.span(), message))?;
        self.size.iter().for_each(|size| market.offers[index].admit_disk(*size.get_ref()));
        let offer = &market.offers[index];
        let billing =
            source.convert_or(&self.billing, "", |name| find_billing(offer, self.billing.as_ref().map(|_| name)))?;
        let size = self
            .size
            .as_ref()
            .map(|size| usable_size(offer, *size.get_ref()).map_err(|m| source.error(size.span(), m)));
        let services = match &self.service {
            Some(names) => find_services(market, &names.get_ref().0).map_err(|m| source.error(names.span(), m))?,
            None => Vec::new(),
        };
        let instances = self
            .instances
            .as_ref()
            .map(|count| vm_count(offer, *count.get_ref() as usize).map_err(|m| source.error(count.span(), m)));
        Ok(Setup {
            purchase: Purchase { offer: index, billing },
            size: size.transpose()?,
            instances: instances.transpose()?,
            services,
        })
    }
}

impl Choice {
    /// Whether it leaves everything as it is today.
    pub(crate) fn is_empty(&self) -> bool {
        let Choice { offer, billing, size, instances, services } = self;
        offer.is_none() && billing.is_none() && size.is_none() && instances.is_none() && services.is_empty()
    }

    /// The problem's workload, with the chosen disk on sale.
    pub(crate) fn workload(&self, problem: &Problem) -> Arc<Workload> {
        let Some(size) = self.size.filter(|size| size[Capacity::Storage] > 0) else { return problem.workload.clone() };
        let admit = |workload: &mut Workload| {
            Arc::make_mut(&mut workload.market).offers.iter_mut().for_each(|offer| offer.admit_disk(size));
        };
        problem.workload.changed(admit)
    }

    pub(crate) fn resolve(&self, market: &Market, current: Option<&Setup>) -> Result<Setup, String> {
        let index = match (&self.offer, current) {
            (Some(name), _) => market.find_host(name)?,
            (None, Some(current)) => current.purchase.offer,
            (None, None) => {
                return Err("nothing to price: add a [current] table to the problem, or give --offer".to_owned());
            }
        };
        let (offer, same) = (&market.offers[index], current.filter(|current| current.purchase.offer == index));
        let billing = match (&self.billing, same) {
            (None, Some(current)) => current.purchase.billing,
            (name, _) => find_billing(offer, name.as_deref())?,
        };
        let size = match self.size {
            Some(size) => Some(same.map_or_else(|| usable_size(offer, size), |current| current.resized(offer, size))?),
            None => same.and_then(|current| current.size),
        };
        let services = match &self.services[..] {
            [] => current.map(|current| current.services.clone()).unwrap_or_default(),
            [only] if only == "none" => Vec::new(),
            names => find_services(market, names)?,
        };
        let instances = self
            .instances
            .map(|count| vm_count(offer, count))
            .transpose()?
            .or(same.and_then(|current| current.instances));
        Ok(Setup { purchase: Purchase { offer: index, billing }, size, instances, services })
    }
}

fn find_billing(offer: &Offer, name: Option<&str>) -> Result<usize, String> {
    name.map_or(Ok(offer.pay_as_you_go().unwrap_or(0)), |name| offer.find_billing(name))
}

/// What jobs can use of a size as it is ordered. Fills in the capacities that come in one size, and refuses a size that
/// is not on sale. A growing disk that is left out stays at zero, for "as large as needed".
pub(crate) fn usable_size(offer: &Offer, mut size: Size) -> Result<Size, String> {
    let mut taken = offer.sold(offer.smallest()) - offer.smallest();
    for (capacity, sizes) in Capacity::ALL.into_iter().zip(&offer.sizes) {
        if capacity == Capacity::Storage && size[capacity] == 0 && offer.has_growing_disk() {
            taken[capacity] = 0;
            continue;
        }
        let sizes = sizes.shifted(taken[capacity]);
        if size[capacity] == 0 && sizes.min() == sizes.max() {
            size[capacity] = sizes.min();
        }
        if sizes.at_least(size[capacity]) != Some(size[capacity]) {
            let key = capacity.key();
            if size[capacity] == 0 {
                return Err(format!("this size leaves out {key}: add it; for `{}` it is {sizes}", offer.name));
            }
            return Err(format!(
                "`{}` is not sold with {key} = {}: its {key} is {sizes}",
                offer.name,
                size.get(capacity)
            ));
        }
    }
    match offer.size_for(size - taken) {
        Some(usable) if usable.0[..2] != (size - taken).0[..2] => {
            Err(format!("`{}` is not sold with {size}: the next size is {}", offer.name, offer.sold(usable)))
        }
        _ => Ok(size - taken),
    }
}

fn vm_count(offer: &Offer, count: usize) -> Result<usize, String> {
    let most = offer.max_instances.map_or(10_000, |limit| limit as usize);
    match offer.kind {
        Kind::Vm if (1..=most).contains(&count) => Ok(count),
        Kind::Vm => Err(format!("the number of instances of `{}` must be from 1 to {most}", offer.name)),
        kind => Err(format!("each job gets a {kind} of its own: leave out the number of instances")),
    }
}

fn split_service(name: &str) -> (&str, Option<&str>) {
    name.split_once(':').map_or((name, None), |(offer, billing)| (offer, Some(billing)))
}

fn find_services(market: &Market, names: &[String]) -> Result<Vec<Purchase>, String> {
    let mut services: Vec<Purchase> = Vec::new();
    for (name, billing) in names.iter().map(|name| split_service(name)) {
        let index = find_offer(&market.offers, name)?;
        let offer = &market.offers[index];
        let Some(supplies) = &offer.service else {
            return Err(format!("`{name}` is a {}, not a service: give it as `offer`", offer.kind));
        };
        if services.iter().any(|other| market.offers[other.offer].service == offer.service) {
            return Err(format!("two services supply `{supplies}`: keep one"));
        }
        services.push(Purchase { offer: index, billing: find_billing(offer, billing)? });
    }
    Ok(services)
}

impl Market {
    pub(crate) fn billing(&self, purchase: Purchase) -> &Billing {
        &self.offers[purchase.offer].billings[purchase.billing]
    }
}
