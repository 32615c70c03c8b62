//! The cloud machines of an experiment, and what they cost.

use std::path::Path;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::input::{InputError, Source};
use crate::base::units::{Capacity, Size};
use crate::catalog::{Arch, Kind, Listing};

/// Two vCPUs and 8 GiB on each cloud.
const DEFAULT_OFFERS: [(&str, &str); 3] =
    [("aws", "m7i.large"), ("gcp", "e2-standard-2"), ("azure", "Standard_D2s_v5")];
const MOST_MACHINES: usize = 500;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [machines] table")]
pub(super) struct MachinesEntry {
    offer: Option<String>,
    size: Option<Size>,
    count: Option<std::num::NonZeroU16>,
    from: Option<String>,
    rank: Option<usize>,
    region: Option<String>,
    ssh_from: Option<String>,
    disk_gib: Option<u32>,
    lifetime_hours: Option<u8>,
}

#[derive(Serialize)]
pub(super) struct Machines {
    /// One for each machine, as its cloud names it.
    types: Vec<String>,
    region: String,
    ssh_from: String,
    disk_gib: u32,
    /// After which a machine ends by itself, in case nothing is left to destroy it.
    lifetime_hours: u8,
    is_arm: bool,
    /// In words.
    #[serde(skip)]
    pub(super) bill: String,
}

#[derive(Deserialize)]
struct Saved {
    recommendations: Vec<SavedOption>,
}

#[derive(Deserialize)]
struct SavedOption {
    provider: String,
    instances: Vec<SavedInstance>,
}

#[derive(Deserialize)]
struct SavedInstance {
    offer: String,
    size: Size,
}

impl MachinesEntry {
    fn wanted(&self, platform: &str, default: &str, folder: &Path) -> Result<Vec<(String, Option<Size>)>, String> {
        let Some(path) = &self.from else {
            let offer = self.offer.as_deref().unwrap_or(default).to_owned();
            return Ok(vec![(offer, self.size); self.count.map_or(1, |count| count.get().into())]);
        };
        if self.offer.is_some() || self.count.is_some() || self.size.is_some() {
            return Err("`from` gives the machines: remove `offer`, `size` and `count`".to_owned());
        }
        let text = Source::read(&folder.join(path)).map_err(|error| error.to_string())?.text;
        let saved: Saved = serde_json::from_str(&text)
            .map_err(|error| format!("{path} is not what `recommend --format json` writes: {error}"))?;
        let rank = self.rank.unwrap_or(1);
        let option = saved
            .recommendations
            .into_iter()
            .nth(rank.wrapping_sub(1))
            .ok_or_else(|| format!("{path} has no option {rank}"))?;
        if option.provider != platform {
            return Err(format!("option {rank} of {path} is on {}, and the platform is {platform}", option.provider));
        }
        Ok(option.instances.into_iter().map(|instance| (instance.offer, Some(instance.size))).collect())
    }

    /// Absent for a platform that is no cloud.
    pub(super) fn on(&self, platform: &str, folder: &Path) -> Result<Option<Machines>, InputError> {
        let Some((_, default)) = DEFAULT_OFFERS.iter().find(|cloud| cloud.0 == platform) else { return Ok(None) };
        let fail = |message: String| InputError::new(format!("under [machines], {message}"));
        let (wanted, catalog) = (self.wanted(platform, default, folder).map_err(fail)?, Listing::load(platform, &[])?);
        if !(1..=MOST_MACHINES).contains(&wanted.len()) {
            return Err(fail(format!("there must be from 1 to {MOST_MACHINES} machines")));
        }
        let (ssh_from, disk_gib, lifetime_hours) = (
            self.ssh_from.as_deref().unwrap_or("0.0.0.0/0"),
            self.disk_gib.unwrap_or(30),
            self.lifetime_hours.unwrap_or(12),
        );
        let is_block = ssh_from.split_once('/').is_some_and(|(address, bits)| {
            address.parse::<std::net::Ipv4Addr>().is_ok() && bits.parse().is_ok_and(|bits: u8| bits <= 32)
        });
        if !is_block || disk_gib < 30 || !(1..24).contains(&lifetime_hours) {
            return Err(fail("`ssh_from` must be a block such as 192.0.2.7/32, `disk_gib` at least 30, and `lifetime_hours` from 1 to 23".to_owned()));
        }
        let machine = |(name, size): &(String, Option<Size>)| {
            let vms = catalog.offers.iter().filter(|offer| offer.kind == Kind::Vm);
            let known = || crate::base::input::suggest(name, vms.clone().map(|offer| &*offer.name));
            let offer = vms
                .clone()
                .find(|offer| offer.name.eq_ignore_ascii_case(name))
                .ok_or_else(|| format!("{platform} has no VM `{name}`: {}", known()))?;
            let price = &offer
                .billings
                .iter()
                .find(|billing| billing.name == "pay-as-you-go")
                .ok_or("it has no pay-as-you-go price")?
                .price;
            if let Some(&hourly) = price.get("instance").filter(|_| price.len() == 1) {
                return Ok((offer.name.clone(), hourly, offer.arch));
            }
            let size = size.ok_or_else(|| format!("`{name}` needs a `size`"))?;
            let hourly = Capacity::ALL
                .iter()
                .map(|&capacity| size.get(capacity) * price.get(capacity.key()).unwrap_or(&0.0))
                .sum();
            let (family, cpu, mib) =
                (offer.name.trim_start_matches("n1-"), size.get(Capacity::Cpu), size.get(Capacity::Memory) * 1024.0);
            Ok((format!("{family}-{cpu}-{mib:.0}"), hourly, offer.arch))
        };
        let machines: Vec<(String, f64, Arch)> =
            wanted.iter().map(machine).collect::<Result<_, String>>().map_err(fail)?;
        let (priced, currency) = (catalog.provider.region.clone().unwrap_or_default(), &catalog.provider.currency);
        let region = self.region.clone().unwrap_or(priced.clone());
        let listed = machines
            .iter()
            .map(|machine| &machine.0)
            .sorted()
            .dedup_with_count()
            .map(|(count, name)| format!("{count} x {name}"))
            .join(", ");
        let hourly: f64 = machines.iter().map(|machine| machine.1).sum();
        Ok(Some(Machines {
            bill: format!(
                "This creates {listed} in {platform} {region}, for {hourly:.3} {currency} an hour at the list prices of {priced}, plus disks and addresses. They end after {lifetime_hours} hours at the latest."
            ),
            is_arm: machines[0].2 == Arch::Arm64,
            types: machines.into_iter().map(|machine| machine.0).collect(),
            ssh_from: ssh_from.to_owned(),
            disk_gib,
            lifetime_hours,
            region,
        }))
    }
}
