//! The keys of a catalog file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::sizes::WrittenSizes;
use super::{Arch, Os};
use crate::base::units::{Bytes, Count, Millis, Number, Percent};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CatalogFile {
    pub(super) provider: String,
    pub(super) region: Option<String>,
    pub(super) currency: String,
    #[schemars(with = "Option<serde_json::Value>")]
    pub(super) as_of: Option<toml::Value>,
    pub(super) source: Option<String>,
    #[serde(default)]
    pub(super) allowances: BTreeMap<String, Millis>,
    #[serde(default)]
    pub(super) caps: BTreeMap<String, u32>,
    #[schemars(with = "Vec<OfferEntry>")]
    pub(super) offers: Spanned<Vec<OfferEntry>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an [[offers]] table")]
pub(super) struct OfferEntry {
    /// Absent beside `types`.
    #[schemars(with = "Option<String>")]
    pub(super) name: Option<Spanned<String>>,
    pub(super) family: Option<String>,
    #[schemars(with = "String")]
    pub(super) kind: Spanned<String>,
    #[schemars(with = "Option<String>")]
    pub(super) service: Option<Spanned<String>>,
    pub(super) note: Option<String>,
    #[serde(default)]
    pub(super) startup: Millis,
    pub(super) startup_billed: Option<BilledStartup>,
    #[serde(default)]
    pub(super) startup_estimated: bool,
    pub(super) max_instances: Option<u32>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) caps: Vec<Spanned<String>>,
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub(super) os: Os,
    pub(super) max_duration: Option<Millis>,
    pub(super) cpu: Option<WrittenSizes<Count>>,
    pub(super) memory: Option<WrittenSizes<Bytes>>,
    pub(super) storage: Option<WrittenSizes<Bytes>>,
    pub(super) gpu: Option<WrittenSizes<Count>>,
    pub(super) memory_per_cpu: Option<MemoryPerCpu>,
    #[serde(default)]
    pub(super) sizes: Vec<SizeRow>,
    pub(super) os_memory: Option<Bytes>,
    pub(super) disk: Option<DiskEntry>,
    pub(super) arch: Option<Arch>,
    #[serde(default)]
    pub(super) burstable: bool,
    #[serde(default)]
    pub(super) previous_generation: bool,
    pub(super) docker: Option<bool>,
    pub(super) speed: Option<Number>,
    pub(super) billing: Vec<BillingEntry>,
    pub(super) types: Option<Vec<TypeRow>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false, or the part of the startup that is billed, as in \"20s\"")]
pub(super) enum BilledStartup {
    Whole(bool),
    Part(Millis),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "limits such as { min = 0.5, max = 8 }")]
pub(super) struct MemoryPerCpu {
    pub(super) min: Number,
    pub(super) max: Number,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a row such as { cpu = 1, memory = [2, 4] }")]
pub(super) struct SizeRow {
    pub(super) cpu: Count,
    pub(super) memory: WrittenSizes<Bytes>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a disk such as { size = 30, system = 10, gib_month = 0.08 }")]
pub(super) struct DiskEntry {
    pub(super) size: Bytes,
    pub(super) system: Option<Bytes>,
    pub(super) gib_month: Option<Number>,
}

/// One fixed shape, which takes every other key from its table.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a row such as { name = \"small\", cpu = 2, memory = 8, prices = { ... } }")]
pub(super) struct TypeRow {
    #[schemars(with = "String")]
    pub(super) name: Spanned<String>,
    pub(super) cpu: Count,
    pub(super) memory: Bytes,
    pub(super) gpu: Option<Count>,
    pub(super) disk: Option<DiskEntry>,
    pub(super) arch: Option<Arch>,
    pub(super) burstable: Option<bool>,
    pub(super) previous_generation: Option<bool>,
    pub(super) speed: Option<Number>,
    #[schemars(with = "Option<Vec<Number>>")]
    pub(super) sustained_use: Option<Spanned<Vec<Number>>>,
    pub(super) allowance_factor: Option<Number>,
    /// For an hour, by billing.
    #[schemars(with = "BTreeMap<String, Number>")]
    pub(super) prices: BTreeMap<Spanned<String>, Number>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an [[offers.billing]] table")]
pub(super) struct BillingEntry {
    #[schemars(with = "String")]
    pub(super) name: Spanned<String>,
    #[schemars(with = "Option<Millis>")]
    pub(super) period: Option<Spanned<Millis>>,
    #[serde(default)]
    pub(super) minimum: Millis,
    #[schemars(with = "Option<Millis>")]
    pub(super) term: Option<Spanned<Millis>>,
    #[schemars(with = "Option<String>")]
    pub(super) commitment: Option<Spanned<String>>,
    /// Absent beside `types`.
    #[schemars(with = "Option<PriceEntry>")]
    pub(super) price: Option<Spanned<PriceEntry>>,
    #[schemars(with = "Option<String>")]
    pub(super) allowance: Option<Spanned<String>>,
    pub(super) allowance_factor: Option<Number>,
    #[schemars(with = "Option<Vec<Number>>")]
    pub(super) sustained_use: Option<Spanned<Vec<Number>>>,
    #[serde(default)]
    pub(super) spot: bool,
    pub(super) interruption_rate: Option<Percent>,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a price such as { instance = 0.17 } or { cpu = 0.04, memory = 0.005 }")]
pub(crate) struct PriceEntry {
    pub(crate) per: Option<Millis>,
    pub(crate) instance: Option<Number>,
    pub(crate) cpu: Option<Number>,
    pub(crate) memory: Option<Number>,
    pub(crate) storage: Option<Number>,
    pub(crate) gpu: Option<Number>,
    pub(crate) slot: Option<Number>,
}
