//! Pages of the Azure Retail Prices API.

use std::io::Read;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Harvest, Rate, Record};
use crate::base::units::Millis;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a page of Azure's Retail Prices, or a list of its items")]
enum Page {
    Envelope {
        #[serde(rename = "Items")]
        items: Vec<Item>,
        #[serde(rename = "NextPageLink")]
        next: Option<String>,
    },
    Items(Vec<Item>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    currency_code: String,
    retail_price: Option<f64>,
    unit_of_measure: String,
    r#type: String,
    reservation_term: Option<String>,
    arm_sku_name: Option<String>,
    arm_region_name: String,
    product_name: String,
    meter_name: String,
    service_name: String,
    effective_start_date: Option<String>,
}

impl Item {
    /// A reservation's price covers its whole term, although its unit says one hour.
    fn rate(&self) -> Result<(Rate, f64), &'static str> {
        let is_other_product = ["Windows", "Cloud Services", "CloudServices", "Dedicated Host", "DedicatedHost"]
            .iter()
            .any(|word| self.product_name.contains(word));
        let (rate, hours) = match (&*self.r#type, self.reservation_term.as_deref()) {
            _ if self.service_name != "Virtual Machines" || self.unit_of_measure != "1 Hour" => {
                return Err("items that are no VMs");
            }
            _ if is_other_product => return Err("items for Windows, Cloud Services or dedicated hosts"),
            _ if self.meter_name.contains("Low Priority") => return Err("low-priority items"),
            ("Consumption", _) if self.meter_name.contains("Spot") => (Rate::Spot, 1.0),
            ("Consumption", _) => (Rate::OnDemand, 1.0),
            ("Reservation", Some("1 Year")) => (Rate::OneYear, Millis::YEAR.hours()),
            ("Reservation", Some("3 Years")) => (Rate::ThreeYears, 3.0 * Millis::YEAR.hours()),
            _ => return Err("items for Dev/Test or other terms"),
        };
        Ok((rate, self.retail_price.ok_or("items without a price")? / hours))
    }
}

pub(super) fn read(reader: impl Read, harvest: &mut Harvest) -> Result<(), String> {
    harvest.provider = Some("azure");
    // A price that has changed is listed once for each period. The latest that has begun counts.
    let today = jiff::Timestamp::now().to_string();
    let mut latest: FxHashMap<(String, String, u8), (Option<String>, usize)> = FxHashMap::default();
    for page in serde_json::Deserializer::from_reader(reader).into_iter() {
        let (items, next) = match page.map_err(|error| error.to_string())? {
            Page::Envelope { items, next } => (items, next),
            Page::Items(items) => (items, None),
        };
        harvest.links_on(next.is_some_and(|link| !link.is_empty()));
        for item in items {
            let rate = item.rate();
            let is_vm = item.service_name == "Virtual Machines";
            if is_vm && !harvest.is_wanted(&[Some(&item.arm_region_name)]) {
                continue;
            }
            let (name, (rate, price)) = match (item.arm_sku_name.filter(|name| !name.is_empty()), rate) {
                (Some(name), Ok(rate)) => (name, rate),
                (_, rate) => {
                    harvest.skip(rate.err().unwrap_or("items without a name"));
                    continue;
                }
            };
            harvest.priced_in(&item.currency_code)?;
            let key = (name.clone(), item.arm_region_name.clone(), rate as u8);
            let record =
                Record { name, region: Some(item.arm_region_name), rates: [(rate, price)].into(), ..Record::default() };
            let begun = item.effective_start_date.filter(|start| *start <= today);
            match latest.get_mut(&key) {
                Some((known, at)) if *known < begun => (*known, harvest.records[*at]) = (begun, record),
                Some((known, _)) if *known > begun => {}
                _ => {
                    latest.insert(key, (begun, harvest.records.len()));
                    harvest.records.push(record);
                }
            }
        }
    }
    Ok(())
}
