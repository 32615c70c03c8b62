//! Price tables: SkyPilot's catalogs, and any table of name, cpu, memory and price.

use super::{Harvest, Rate, Record};
use crate::base::input::{InputError, Row, Sheet, Source, plain};
use crate::base::units::{Capacity, Millis, non_negative, parse_amount, to_natural};
use crate::catalog::Arch;

const NAME: &[&str] = &["instancetype", "name", "armskuname", "machinetype", "instance", "type", "offer"];
const CPU: &[&str] = &["vcpus", "vcpu", "vcpucount", "cpu", "cpus", "cores"];
const MEMORY: &[&str] =
    &["memorygib", "memory", "memorygb", "ram", "ramgib", "ramgb", "memorymib", "memorymb", "rammib", "rammb"];
const ON_DEMAND: &[&str] = &[
    "price",
    "hour",
    "hourly",
    "priceperhour",
    "pricehour",
    "hourlyprice",
    "usdperhour",
    "ondemand",
    "ondemandusdperhour",
];
/// Each rate's titles, and the time that its price is for.
const RATES: [(Rate, &[&str], Millis); 6] = [
    (Rate::OnDemand, ON_DEMAND, Millis::HOUR),
    (Rate::Spot, &["spotprice", "spot", "hourspot", "spotavgusdperhour"], Millis::HOUR),
    (Rate::OneYear, &["1year", "reserved1yrallupfrontusdperhour"], Millis::HOUR),
    (Rate::ThreeYears, &["3year", "reserved3yrallupfrontusdperhour"], Millis::HOUR),
    (Rate::OneYear, &["month1y"], Millis::MONTH),
    (Rate::ThreeYears, &["month3y"], Millis::MONTH),
];
const SYMBOLS: [(char, &str); 3] = [('$', "USD"), ('€', "EUR"), ('£', "GBP")];

/// Without `is_priced`, the table is read for its sizes.
pub(super) fn read(source: &Source, harvest: &mut Harvest, is_priced: bool) -> Result<(), InputError> {
    let sheet = Sheet::find(source, &[NAME, if is_priced { ON_DEMAND } else { CPU }])?.ok_or_else(|| {
        let price = if is_priced { ", and `price` for an hour" } else { "" };
        source.error(0..0, format!("no header was found: name the columns `name`, `cpu`, `memory`{price}"))
    })?;
    let titles: [&[&str]; 14] = [
        NAME,
        CPU,
        MEMORY,
        &["gpu", "gpus", "gpucount", "acceleratorcount"],
        &["region"],
        &["availabilityzone", "zone"],
        &["arch", "architecture"],
        &["physicalprocessor"],
        &["generationlabel"],
        &["currency"],
        &["month"],
        &["storage", "storagegib", "storagegb", "disk", "diskgib", "diskgb"],
        &["os", "operatingsystem"],
        &["acceleratorname"],
    ];
    let columns: Vec<Option<usize>> = titles.iter().map(|titles| sheet.column(titles)).collect::<Result<_, _>>()?;
    let [name, cpu, memory, gpu, region, zone, arch, processor, generation, currency, month, storage, os, accelerator] =
        columns[..]
    else {
        unreachable!("there is a column for each list of titles")
    };
    let rates: Vec<_> = RATES
        .iter()
        .map(|&(rate, titles, per)| Ok((rate, sheet.column(titles)?, per)))
        .collect::<Result<_, InputError>>()?;
    if sheet.header.cells.iter().any(|title| title.to_lowercase().contains("usd") || title == "SpotPrice") {
        harvest.priced_in("USD").map_err(|message| sheet.error(&sheet.header, message))?;
    }
    let mut seen = std::collections::BTreeMap::new();
    for row in sheet.rows.iter().filter(|row| !sheet.is_total(row, name)) {
        let Some(name) = sheet.text(row, name) else {
            harvest.skip("rows without a name, such as lone accelerators");
            continue;
        };

        if sheet.text(row, os).is_some_and(|os| os.to_lowercase().contains("windows")) {
            harvest.skip("rows for Windows");
            continue;
        }
        if !harvest.is_wanted(&[sheet.text(row, region)]) {
            continue;
        }
        let amount = |column: Option<usize>, capacity| {
            let title = column.map_or(String::new(), |column| plain(&sheet.header.cells[column]));
            let default_unit = if title.ends_with("mb") || title.ends_with("mib") { "MiB" } else { "" };
            sheet.convert(row, column, |text| {
                let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace());
                let unit = if digits == text { default_unit } else { &text[digits.len()..] };
                parse_amount(&format!("{}{unit}", sheet.read_number(digits)?), capacity).map(to_natural)
            })
        };
        let is_gpu = sheet.text(row, accelerator).is_none_or(|name| {
            !["inferentia", "trainium", "tpu", "gaudi"].iter().any(|other| name.to_lowercase().starts_with(other))
        });
        let is_graviton = sheet.text(row, processor).is_some_and(|name| name.contains("Graviton"));
        let mut record = Record {
            name: name.to_owned(),
            region: sheet.text(row, region).map(str::to_owned),
            zone: sheet.text(row, zone).map(str::to_owned),
            size: amount(cpu, Capacity::Cpu)?.zip(amount(memory, Capacity::Memory)?).filter(|size| size.0 > 0.0),
            gpu: amount(gpu, Capacity::Gpu)?.filter(|&count| count > 0.0 && is_gpu),
            // Providers' tables describe local disks in words, and those are not the boot disk.
            storage: amount(storage, Capacity::Storage).ok().flatten().filter(|&size| size > 0.0),
            arch: sheet
                .convert(row, arch, |text| text.trim_end_matches("_mac").parse())?
                .or(is_graviton.then_some(Arch::Arm64)),
            is_previous: sheet.text(row, generation).map(|label| label.eq_ignore_ascii_case("previous")),
            ..Record::default()
        };
        sheet.convert(row, currency, |code| harvest.priced_in(code))?;
        let undiscounted_month = price(&sheet, row, month, harvest)?;
        for &(rate, column, per) in &rates {
            // Where no commitment is sold, Google's table repeats the plain month.
            let price = price(&sheet, row, column, harvest)?
                .filter(|&price| per == Millis::HOUR || Some(price) != undiscounted_month);
            record.rates.extend(price.map(|price| (rate, price / per.hours())));
        }

        let place = (record.name.clone(), record.region.clone(), record.zone.clone());
        let facts = (record.size, record.rates.get(&Rate::OnDemand).copied());
        if facts.1.is_some() && *seen.entry(place).or_insert(facts) != facts {
            return Err(
                sheet.error(row, format!("`{name}` is listed before, with another size or price: keep one row"))
            );
        }
        harvest.records.push(record);
    }
    Ok(())
}

fn price(sheet: &Sheet, row: &Row, column: Option<usize>, harvest: &mut Harvest) -> Result<Option<f64>, InputError> {
    let read = |text: &str| {
        if ["-", "n/a", "na", "nan", "null", "unavailable"].contains(&&*text.to_lowercase()) {
            return Ok(None);
        }
        SYMBOLS
            .iter()
            .filter(|(symbol, _)| text.contains(*symbol))
            .try_for_each(|(_, code)| harvest.priced_in(code))?;
        non_negative(sheet.read_number(text.trim_matches(SYMBOLS.map(|symbol| symbol.0)).trim())?).map(Some)
    };
    Ok(sheet.convert(row, column, read)?.flatten())
}
