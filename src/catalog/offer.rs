use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Arch, Billing, Disk, MemoryByCpu, Os, Platform, Sizes};
use crate::base::input::{keyword, suggest};
use crate::base::units::{Capacity, INSTANCE, Millis, Price, Size, to_natural};
use crate::base::wildcard::Wildcard;

/// Who sells a catalog's offers, and where its prices come from.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Provider {
    /// Its name.
    #[serde(rename = "provider")]
    pub name: String,
    /// The catalog's built-in name, or its file's.
    pub catalog: String,
    /// The region that the prices are for.
    pub region: Option<String>,
    /// The catalog's own currency.
    pub currency: String,
    /// The date of the prices.
    pub as_of: Option<String>,
    /// Where they were published.
    pub source: Option<String>,
}

/// How an offer runs jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Runs as many jobs at once as fit.
    Vm,
    /// Runs one job and ends.
    Container,
    /// Hosted CI: runs one job at a time, several in a row.
    Runner,
    /// Supplies slots for one kind of resource, such as browsers.
    Service,
}

impl Kind {
    const WORDS: [(&str, Kind); 4] =
        [("vm", Kind::Vm), ("container", Kind::Container), ("runner", Kind::Runner), ("service", Kind::Service)];
}

impl FromStr for Kind {
    type Err = String;
    fn from_str(text: &str) -> Result<Kind, String> {
        keyword(text, "kind", &Self::WORDS)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(if *self == Kind::Vm { "VM" } else { Self::WORDS[*self as usize].0 })
    }
}

/// What a job's times and needs depend on, of the offer that runs it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Host {
    pub(crate) kind: Kind,
    pub(crate) speed: f64,
}

impl Host {
    pub(crate) const VM: Host = Host { kind: Kind::Vm, speed: 1.0 };
}

/// The provider of runners whose price is unknown.
const UNPRICED: &str = "unpriced";

/// A provider, its region, and a cap's name.
pub(crate) type CapKey<'a> = (&'a str, Option<&'a str>, &'a str);

/// What all instances of one deployment have in common.
pub(crate) type Place<'a> = (&'a str, Option<&'a str>, Kind, Arch, u64);

/// How many instances may exist at once, over all runs and all the offers of a provider that have this cap. Further
/// ones queue.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cap {
    pub(crate) name: Arc<str>,
    pub(crate) limit: u32,
    /// Whether the user gave it for the whole account. Otherwise it is the catalog's.
    pub(crate) is_stated: bool,
}

/// Something that a provider sells.
#[derive(Debug, Clone)]
pub(crate) struct Offer {
    pub(crate) provider: Arc<Provider>,
    pub(crate) name: String,
    /// Offers of one family differ only in size.
    pub(crate) family: String,
    pub(crate) kind: Kind,
    /// The kind of resource that a service supplies.
    pub(crate) service: Option<String>,
    /// From the request until it is ready.
    pub(crate) startup: Millis,
    pub(crate) billed_startup: Millis,
    pub(crate) is_startup_estimated: bool,
    /// The lowest of its caps.
    pub(crate) max_instances: Option<u32>,
    pub(crate) caps: Vec<Cap>,
    pub(crate) os: Os,
    /// The longest that an instance may last once it is ready.
    pub(crate) max_duration: Option<Millis>,
    /// In a market, what is left for jobs: see `make_usable`.
    pub(crate) sizes: [Sizes; 4],
    pub(crate) memory_by_cpu: MemoryByCpu,
    pub(crate) os_memory: i64,
    pub(crate) disk: Option<Disk>,
    pub(crate) arch: Arch,
    pub(crate) is_burstable: bool,
    pub(crate) is_previous_generation: bool,
    pub(crate) runs_docker: bool,
    /// Against the measured machine: at 2, jobs take half as long.
    pub(crate) speed: f64,
    /// What its buyer should know.
    pub(crate) note: Option<String>,
    pub(crate) billings: Vec<Billing>,
}

impl Offer {
    /// `provider/name`, then `provider/region/name`.
    pub(crate) fn qualified_names(&self) -> [String; 2] {
        let Provider { name: provider, region, .. } = &*self.provider;
        let short = format!("{provider}/{}", self.name);
        let long = region.as_ref().map_or_else(|| short.clone(), |region| format!("{provider}/{region}/{}", self.name));
        [short, long]
    }

    /// Whether a name, bare or qualified, in which `*` stands for any text, fits it.
    pub(crate) fn matches(&self, pattern: &str) -> bool {
        let qualified = if pattern.contains('/') { self.qualified_names().to_vec() } else { Vec::new() };
        let pattern = Wildcard::ignoring_case(pattern);
        pattern.matches(&self.name) || qualified.iter().any(|name| pattern.matches(name))
    }

    /// Stands in for a runner of which only the label is known. No figure includes its price.
    pub(crate) fn unpriced(label: &str, size: Size) -> Offer {
        let (Platform { os, arch }, name) = (Platform::of_label(label), UNPRICED.to_owned());
        let (currency, catalog) = (String::new(), String::new());
        Offer {
            provider: Arc::new(Provider { name, catalog, region: None, currency, as_of: None, source: None }),
            name: label.to_owned(),
            family: label.to_owned(),
            kind: Kind::Runner,
            service: None,
            startup: Millis::ZERO,
            billed_startup: Millis::ZERO,
            is_startup_estimated: false,
            max_instances: None,
            caps: Vec::new(),
            max_duration: None,
            sizes: size.0.map(Sizes::only),
            memory_by_cpu: MemoryByCpu::default(),
            os_memory: 0,
            disk: None,
            os,
            arch,
            is_burstable: false,
            is_previous_generation: false,
            runs_docker: true,
            speed: 1.0,
            note: Some(format!("The price of `{label}` is unknown and in no figure: name its offer under [runners].")),
            billings: vec![Billing::unpriced()],
        }
    }

    pub(crate) fn is_priced(&self) -> bool {
        self.provider.name != UNPRICED
    }

    pub(crate) fn platform(&self) -> Platform {
        Platform { os: self.os, arch: self.arch }
    }

    pub(crate) fn set_caps(&mut self, caps: Vec<Cap>) {
        (self.max_instances, self.caps) = (caps.iter().map(|cap| cap.limit).min(), caps);
    }

    /// Each of its caps, with what tells it from those of other catalogs.
    pub(crate) fn caps(&self) -> impl Iterator<Item = (CapKey<'_>, &Cap)> {
        let Provider { name, region, .. } = &*self.provider;
        self.caps.iter().map(move |cap| ((&**name, region.as_deref().filter(|_| !cap.is_stated), &*cap.name), cap))
    }

    pub(crate) fn host(&self) -> Host {
        Host { kind: self.kind, speed: self.speed }
    }

    pub(crate) fn place(&self) -> Place<'_> {
        (&self.provider.name, self.provider.region.as_deref(), self.kind, self.arch, self.speed.to_bits())
    }

    pub(crate) fn scale_prices(&mut self, factor: f64) {
        self.billings.iter_mut().for_each(|billing| billing.price = billing.price * factor);
        self.disk.iter_mut().filter_map(|disk| disk.gib_month.as_mut()).for_each(|price| *price *= factor);
    }

    /// Turns the sizes on sale into what jobs can use, at the same prices. `storage` is the most that they can need.
    pub(crate) fn make_usable(&mut self, storage: i64) {
        self.sizes[Capacity::Memory as usize] = self.sizes[Capacity::Memory as usize].shifted(-self.os_memory);
        self.memory_by_cpu = self.memory_by_cpu.shifted(-self.os_memory);
        for billing in &mut self.billings {
            billing.price.0[INSTANCE] += billing.price.0[Capacity::Memory as usize] * to_natural(self.os_memory);
        }
        if let Some(disk) = self.disk.filter(|_| storage > 0) {
            self.sizes[Capacity::Storage as usize] = disk.usable_sizes(disk.size - disk.system, storage);
        }
    }

    /// Whether its disk is paid for beside it, in any size.
    pub(crate) fn has_growing_disk(&self) -> bool {
        self.disk.is_some_and(|disk| disk.gib_month.is_some())
    }

    /// `size`, with the disk that comes closest to holding `need` if it leaves that open.
    pub(crate) fn with_disk_for(&self, mut size: Size, need: Size) -> Size {
        if size[Capacity::Storage] == 0 {
            let sizes = &self.sizes[Capacity::Storage as usize];
            size[Capacity::Storage] = sizes.at_least(need[Capacity::Storage]).unwrap_or(sizes.max());
        }
        size
    }

    /// Puts the disk of a machine that exists already on sale, whatever the jobs need.
    pub(crate) fn admit_disk(&mut self, size: Size) {
        if let Some(disk) = self.disk.filter(|disk| self.has_growing_disk() && size[Capacity::Storage] > disk.system) {
            let (stated, sizes) = (size[Capacity::Storage] - disk.system, &mut self.sizes[Capacity::Storage as usize]);
            *sizes = disk.usable_sizes(stated.min(disk.size - disk.system), stated.max(sizes.max()));
        }
    }

    /// The size to order, for one of which jobs can use `usable`.
    pub(crate) fn sold(&self, usable: Size) -> Size {
        let system = self.disk.filter(|_| usable[Capacity::Storage] > 0).map_or(0, |disk| disk.system);
        usable + Size([0, self.os_memory, system, 0])
    }

    /// For an hour of one instance. No commitment or monthly discount covers it.
    pub(crate) fn disk_price(&self) -> Price {
        let mut price = Price::default();
        if let Some((disk, gib_month)) = self.disk.and_then(|disk| Some((disk, disk.gib_month?))) {
            let (gib, is_sized) = (gib_month / Millis::MONTH.hours(), self.largest()[Capacity::Storage] > 0);
            price.0[Capacity::Storage as usize] = if is_sized { gib } else { 0.0 };
            price.0[INSTANCE] = gib * to_natural(if is_sized { disk.system } else { disk.size });
        }
        price
    }

    /// What to tell whoever buys it.
    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        let startup =
            self.is_startup_estimated.then(|| format!("The startup time of {} is an estimate.", self.startup));
        self.note.clone().into_iter().chain(startup)
    }

    /// The smallest size on sale that holds `need`.
    pub(crate) fn size_for(&self, need: Size) -> Option<Size> {
        let mut size = Size::ZERO;
        for (lane, sizes) in self.sizes.iter().enumerate() {
            size.0[lane] = sizes.at_least(need.0[lane])?;
        }
        self.memory_by_cpu.round_up(size)
    }

    pub(crate) fn smallest(&self) -> Size {
        Size(self.sizes.each_ref().map(Sizes::min))
    }

    pub(crate) fn largest(&self) -> Size {
        Size(self.sizes.each_ref().map(Sizes::max))
    }

    pub(crate) fn has_one_size(&self) -> bool {
        self.smallest() == self.largest()
    }

    /// Whether its billings see one size only. A growing disk is priced apart.
    pub(crate) fn has_one_shape(&self) -> bool {
        let is_fixed = |capacity: Capacity| self.smallest()[capacity] == self.largest()[capacity];
        Capacity::ALL.into_iter().all(|c| is_fixed(c) || c == Capacity::Storage && self.has_growing_disk())
    }

    pub(crate) fn unbilled_startup(&self) -> Millis {
        self.startup - self.billed_startup
    }

    /// The billing that charges for whatever a commitment leaves uncovered.
    pub(crate) fn pay_as_you_go(&self) -> Option<usize> {
        self.billings.iter().position(Billing::is_metered)
    }

    /// The billings under which the search buys. A pool is added to pay-as-you-go afterwards, where there is such.
    pub(crate) fn direct_billings(&self, spot: bool) -> impl Iterator<Item = usize> {
        (0..self.billings.len())
            .filter(move |&billing| spot || !self.billings[billing].is_spot())
            .filter(|&billing| !self.is_pool(&self.billings[billing]) || self.pay_as_you_go().is_none())
    }

    pub(crate) fn find_billing(&self, name: &str) -> Result<usize, String> {
        let is_alias = ["pay-as-you-go", "on-demand"].iter().any(|alias| alias.eq_ignore_ascii_case(name));
        let named = self.billings.iter().position(|billing| billing.name.eq_ignore_ascii_case(name));
        named.or(self.pay_as_you_go().filter(|_| is_alias)).ok_or_else(|| {
            let known = self.billings.iter().map(|billing| &*billing.name);
            format!("`{}` has no billing `{name}`: {}", self.name, suggest(name, known))
        })
    }

    /// Whether a commitment under this billing is a pool to draw from. Otherwise it is a VM that stays on.
    pub(crate) fn is_pool(&self, billing: &Billing) -> bool {
        billing.term.is_some_and(|term| self.kind != Kind::Vm || term.pooling == super::Pooling::Hourly)
    }

    /// Whether a pool of this offer covers what is bought under this billing.
    pub(crate) fn draws_on_pool(&self, billing: &Billing) -> bool {
        !self.is_reserved(billing) && !billing.is_spot()
    }

    /// Whether this billing pays for a VM that stays on for its whole term.
    pub(crate) fn is_reserved(&self, billing: &Billing) -> bool {
        billing.term.is_some() && !self.is_pool(billing)
    }
}

/// The name without its size: `m7i` for `m7i.xlarge`, `e2-standard` for `e2-standard-4`, `Das_v5` for `Standard_D4as_v5`.
pub(crate) fn family_of(name: &str) -> String {
    if let Some((series, rest)) = name.strip_prefix("Standard_").and_then(|size| size.split_once(char::is_numeric)) {
        return format!("{series}{}", rest.trim_start_matches(|c: char| c.is_numeric() || c == '-'));
    }
    let sized = name.rsplit_once('-').filter(|(_, last)| last.starts_with(|c: char| c.is_ascii_digit()));
    sized.or_else(|| name.split_once('.')).map_or(name, |(family, _)| family).to_owned()
}
