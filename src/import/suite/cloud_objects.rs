//! RETORCH's Cloud Object Instances JSON, which becomes catalogs within the problem.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use toml_edit::{Array, InlineTable};

use super::resources::CAPACITIES;
use crate::base::toml_text::number;
use crate::base::units::Capacity;
use crate::import::commented_toml::CommentedToml;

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

impl Contracted {
    fn is_sold_whole(&self) -> bool {
        self.granularity >= self.quantity || self.granularity <= 0.0
    }

    fn size(&self) -> toml_edit::Value {
        if self.is_sold_whole() {
            return number(self.quantity);
        }
        let range = [("min", self.granularity), ("max", self.quantity), ("step", self.granularity)];
        range.into_iter().map(|(key, amount)| (key, number(amount))).collect()
    }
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

    fn billing(&self) -> InlineTable {
        let Billing { billing_name, invoiced_prices, time_period, .. } = &self.billing_option;
        let period = i64::from(*time_period).max(1);
        let mut price = InlineTable::from_iter([("per", period)]);
        price.extend(self.sold().map(|(name, key, _)| (key, number(invoiced_prices[name]))));
        let mut billing = InlineTable::from_iter([("name", billing_name)]);
        billing.insert("period", period.into());
        billing.insert("price", price.into());
        billing
    }

    fn write_offer(&self, toml: &mut CommentedToml) {
        toml.blank_line();
        toml.array_table(&["catalog", "offers"]);
        toml.set("name", &self.object_name);
        toml.set("kind", if self.sold().all(|(.., amounts)| amounts.is_sold_whole()) { "vm" } else { "container" });
        self.sold().for_each(|(_, key, amounts)| toml.set(key, amounts.size()));
        toml.set("billing", Array::from_iter([self.billing()]));
    }
}

/// One catalog for each provider.
pub(super) fn write_catalogs(objects: &[CloudObject], toml: &mut CommentedToml) {
    for (index, provider) in objects.iter().map(|object| &object.billing_option.provider).unique().enumerate() {
        if index > 0 {
            toml.blank_line();
        }
        toml.array_table(&["catalog"]);
        toml.set("provider", provider);
        toml.set("currency", "USD");
        let offers = objects.iter().filter(|object| object.billing_option.provider == *provider);
        offers.for_each(|object| object.write_offer(toml));
    }
}
