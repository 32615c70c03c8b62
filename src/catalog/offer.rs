use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;

use super::{Billing, Sizes};
use crate::input::{keyword, suggest};
use crate::units::{Millis, Size};

/// Who sells a catalog's offers, and where its prices come from.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    pub(crate) startup_billed: bool,
    /// How many may exist at once, over all runs.
    pub(crate) max_instances: Option<u32>,
    pub(crate) sizes: [Sizes; 4],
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

    /// The smallest size on sale that holds `need`.
    pub(crate) fn size_for(&self, need: Size) -> Option<Size> {
        let mut size = Size::ZERO;
        for (lane, sizes) in self.sizes.iter().enumerate() {
            size.0[lane] = sizes.at_least(need.0[lane])?;
        }
        Some(size)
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

    pub(crate) fn unbilled_startup(&self) -> Millis {
        if self.startup_billed { Millis::ZERO } else { self.startup }
    }

    /// The billing that charges for whatever a commitment leaves uncovered.
    pub(crate) fn pay_as_you_go(&self) -> Option<usize> {
        self.billings.iter().position(|billing| billing.term.is_none())
    }

    /// The billings under which the search buys. A pool is added to pay-as-you-go afterwards, where there is such.
    pub(crate) fn direct_billings(&self) -> impl Iterator<Item = usize> {
        (0..self.billings.len())
            .filter(|&billing| !self.is_pool(&self.billings[billing]) || self.pay_as_you_go().is_none())
    }

    pub(crate) fn find_billing(&self, name: &str) -> Result<usize, String> {
        self.billings.iter().position(|billing| billing.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = self.billings.iter().map(|billing| &*billing.name);
            format!("`{}` has no billing `{name}`: {}", self.name, suggest(name, known))
        })
    }

    /// Whether a commitment under this billing is a pool to draw from. Otherwise it is a VM that stays on.
    pub(crate) fn is_pool(&self, billing: &Billing) -> bool {
        billing.term.is_some_and(|term| self.kind != Kind::Vm || term.pooling == super::Pooling::Hourly)
    }

    /// Whether this billing pays for a VM that stays on for its whole term.
    pub(crate) fn is_reserved(&self, billing: &Billing) -> bool {
        billing.term.is_some() && !self.is_pool(billing)
    }
}

/// The name without its size: `m7i.xlarge` gives `m7i`, and `e2-standard-4` gives `e2-standard`.
pub(super) fn family_of(name: &str) -> &str {
    let sized = name.rsplit_once('-').filter(|(_, last)| last.starts_with(|c: char| c.is_ascii_digit()));
    sized.or_else(|| name.split_once('.')).map_or(name, |(family, _)| family)
}
