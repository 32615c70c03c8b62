//! RETORCH's Cloud Object Instances JSON, which becomes catalogs within the problem.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::resources::CAPACITIES;
use crate::base::toml_text::quoted;
use crate::base::units::Capacity;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CloudObject {
    object_name: String,
    billing_option: Billing,
    capacities_contracted: BTreeMap<String, Contracted>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Billing {
    billing_name: String,
    provider: String,
    invoiced_prices: BTreeMap<String, f64>,
    time_period: u32,
}

#[derive(Deserialize)]
struct Contracted {
    quantity: f64,
    granularity: f64,
}

pub(super) const ASSUMED: &str = "Cloud Objects are taken to be priced in USD for one unit and one `timePeriod`, to start at \
    once, and to be VMs where they are sold whole and containers otherwise. Their slots are left out. Check [[catalog]].";

pub(super) fn is_one(value: &Value) -> bool {
    value[0].get("billingOption").is_some()
}

pub(super) fn read(value: &Value) -> Result<Vec<CloudObject>, String> {
    let objects = Vec::<CloudObject>::deserialize(value).map_err(|error| error.to_string())?;
    for object in &objects {
        let unpriced = object.sold().find(|(name, ..)| !object.billing_option.invoiced_prices.contains_key(*name));
        if let Some((name, ..)) = unpriced {
            return Err(format!("`{}` has no price for its {name}", object.object_name));
        }
        if object.sold().next().is_none() {
            return Err(format!("`{}` has no processor or memory", object.object_name));
        }
    }
    Ok(objects)
}

impl CloudObject {
    /// RETORCH's name for each capacity, ours, and its amounts.
    fn sold(&self) -> impl Iterator<Item = (&str, &str, &Contracted)> {
        let each = CAPACITIES.into_iter().zip(Capacity::ALL);
        each.filter_map(|(name, capacity)| {
            Some((name, capacity.key(), self.capacities_contracted.get(name).filter(|it| it.quantity > 0.0)?))
        })
    }

    fn offer(&self) -> String {
        let Billing { billing_name, invoiced_prices, time_period, .. } = &self.billing_option;
        let is_whole = |amounts: &Contracted| amounts.granularity >= amounts.quantity || amounts.granularity <= 0.0;
        let size = |(_, key, amounts): (&str, &str, &Contracted)| match is_whole(amounts) {
            true => format!("{key} = {}\n", amounts.quantity),
            false => format!("{key} = {{ min = {0}, max = {1}, step = {0} }}\n", amounts.granularity, amounts.quantity),
        };
        let (period, prices) = (
            time_period.max(&1),
            self.sold().map(|(name, key, _)| format!("{key} = {}", invoiced_prices[name])).join(", "),
        );
        format!(
            "\n[[catalog.offers]]\nname = {}\nkind = \"{}\"\n{}billing = [{{ name = {}, period = {period}, price = {{ per = {period}, {prices} }} }}]\n",
            quoted(&self.object_name),
            if self.sold().all(|sold| is_whole(sold.2)) { "vm" } else { "container" },
            self.sold().map(size).join(""),
            quoted(billing_name),
        )
    }
}

pub(super) fn catalogs(objects: &[CloudObject]) -> String {
    let catalog = |provider: &String| {
        let offers = objects
            .iter()
            .filter(|object| object.billing_option.provider == *provider)
            .map(CloudObject::offer)
            .join("");
        format!("\n[[catalog]]\nprovider = {}\ncurrency = \"USD\"\n{offers}", quoted(provider))
    };
    objects.iter().map(|object| &object.billing_option.provider).unique().map(catalog).join("")
}
