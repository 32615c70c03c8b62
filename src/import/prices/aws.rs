//! AWS Price List JSON: offer files, which run to gigabytes and are streamed, and GetProducts answers.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{Harvest, Rate, Record};
use crate::base::units::Millis;
use crate::catalog::Arch;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Product {
    sku: String,
    product_family: Option<String>,
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attributes {
    instance_type: String,
    vcpu: String,
    memory: String,
    gpu: String,
    physical_processor: String,
    current_generation: String,
    operating_system: String,
    tenancy: String,
    pre_installed_sw: String,
    capacitystatus: Option<String>,
    marketoption: Option<String>,
    location_type: Option<String>,
    region_code: Option<String>,
    location: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
    #[serde(default)]
    term_attributes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    unit: String,
    price_per_unit: BTreeMap<String, String>,
}

struct Reader<'h> {
    harvest: &'h mut Harvest,
    /// For each SKU that is kept, its record.
    kept: FxHashMap<String, usize>,
    has_products: bool,
}

impl Reader<'_> {
    fn product(&mut self, Product { sku, product_family, attributes: it }: Product) {
        self.has_products = true;
        if !product_family.is_some_and(|family| family.starts_with("Compute Instance")) {
            return self.harvest.skip("products that are no VMs");
        }
        let is = |value: &Option<String>, plain: &str| value.as_ref().is_none_or(|value| value == plain);
        let is_plain = (&*it.operating_system, &*it.tenancy, &*it.pre_installed_sw) == ("Linux", "Shared", "NA")
            && is(&it.capacitystatus, "Used")
            && is(&it.marketoption, "OnDemand")
            && is(&it.location_type, "AWS Region");
        if !is_plain {
            return self.harvest.skip("products for another OS, tenancy, software, location or kind of purchase");
        }
        if !self.harvest.is_wanted(&[it.region_code.as_deref(), it.location.as_deref()]) {
            return;
        }
        let number = |text: &str| text.trim_end_matches(" GiB").replace(',', "").parse::<f64>().ok();
        self.kept.insert(sku, self.harvest.records.len());
        self.harvest.records.push(Record {
            size: number(&it.vcpu).zip(number(&it.memory)),
            gpu: number(&it.gpu).filter(|&count| count > 0.0),
            arch: it.physical_processor.contains("Graviton").then_some(Arch::Arm64),
            is_previous: Some(it.current_generation == "No"),
            name: it.instance_type,
            region: it.region_code.or(it.location),
            ..Record::default()
        });
    }

    /// Of the standard reservations of one length, the cheapest counts, with its upfront fee spread over its hours.
    fn term(&mut self, record: usize, term: &Term) -> Result<(), String> {
        let attribute = |key: &str| term.term_attributes.get(key).map(|value| value.replace(' ', ""));
        let (rate, years) = match (attribute("LeaseContractLength").as_deref(), attribute("OfferingClass").as_deref()) {
            (_, Some("convertible")) => return Ok(()),
            (None, _) => (Rate::OnDemand, 0.0),
            (Some("1yr"), _) => (Rate::OneYear, 1.0),
            (Some("3yr"), _) => (Rate::ThreeYears, 3.0),
            _ => return Ok(()),
        };
        let mut hourly = 0.0;
        for dimension in term.price_dimensions.values() {
            let Some((currency, price)) = dimension.price_per_unit.first_key_value() else { return Ok(()) };
            self.harvest.priced_in(currency)?;
            let price: f64 = price.parse().map_err(|_| format!("`{price}` is not a price"))?;
            match &*dimension.unit {
                "Hrs" | "Hours" | "hours" => hourly += price,
                "Quantity" if years > 0.0 => hourly += price / (years * Millis::YEAR.hours()),
                _ => return Ok(()),
            }
        }
        if hourly > 0.0 {
            let known = self.harvest.records[record].rates.entry(rate).or_insert(hourly);
            *known = known.min(hourly);
        }
        Ok(())
    }

    fn documents(&mut self, reader: impl Read) -> Result<(), serde_json::Error> {
        let mut json = serde_json::Deserializer::from_reader(reader);
        // JSON Lines hold one document after another.
        while json.end().is_err() {
            Part(self, Level::Document).deserialize(&mut json)?;
        }
        Ok(())
    }
}

/// Where in a document a value stands.
#[derive(Clone, Copy)]
enum Level {
    /// An offer file, a GetProducts answer, one of its records (also as JSON inside a string), or a list of those.
    Document,
    Products,
    /// `OnDemand` and `Reserved`.
    Terms,
    /// By SKU in an offer file, and by `SKU.TERM` in a record.
    TermsOfKind,
}

struct Part<'r, 'h>(&'r mut Reader<'h>, Level);

impl<'de> DeserializeSeed<'de> for Part<'_, '_> {
    type Value = ();
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("AWS Price List JSON")
    }

    fn visit_str<E: Error>(self, record: &str) -> Result<(), E> {
        self.deserialize(&mut serde_json::Deserializer::from_str(record)).map_err(E::custom)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<(), S::Error> {
        while list.next_element_seed(Part(self.0, self.1))?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let Part(reader, level) = self;
        while let Some(key) = map.next_key::<String>()? {
            let kept = reader.kept.get(key.split('.').next().unwrap_or(&key)).copied();
            match (level, &*key, kept) {
                (Level::Document, "products", _) => map.next_value_seed(Part(reader, Level::Products))?,
                (Level::Document, "PriceList", _) => {
                    reader.harvest.links_on(false);
                    map.next_value_seed(Part(reader, Level::Document))?;
                }
                (Level::Document, "terms", _) => map.next_value_seed(Part(reader, Level::Terms))?,
                (Level::Document, "product", _) | (Level::Products, ..) => reader.product(map.next_value()?),
                (Level::Document, "publicationDate", _) => {
                    reader.harvest.as_of = Some(map.next_value::<String>()?.chars().take(10).collect());
                }
                (Level::Document, "NextToken", _) => {
                    let has_more = map.next_value::<Option<String>>()?.is_some_and(|token| !token.is_empty());
                    reader.harvest.links_on(has_more);
                }
                (Level::Terms, ..) => map.next_value_seed(Part(reader, Level::TermsOfKind))?,
                (Level::TermsOfKind, _, Some(record)) => {
                    let terms = if key.contains('.') {
                        vec![map.next_value()?]
                    } else {
                        map.next_value::<BTreeMap<String, Term>>()?.into_values().collect()
                    };
                    terms.iter().try_for_each(|term| reader.term(record, term)).map_err(M::Error::custom)?;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

pub(super) fn read(file: impl Read, harvest: &mut Harvest) -> Result<(), String> {
    harvest.provider = Some("aws");
    let mut reader = Reader { harvest, kept: FxHashMap::default(), has_products: false };
    reader.documents(file).map_err(|error| error.to_string())?;
    if !reader.has_products {
        return Err("this is neither AWS Price List JSON nor a page of Azure's Retail Prices".to_owned());
    }
    Ok(())
}
