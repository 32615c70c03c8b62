//! GitHub's usage report: the minutes that it really billed.
//!
//! The table has had three layouts, of 2023, 2025 and 2026. The billing API gives the same as JSON.

use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;

use super::measured::typed;
use crate::base::input::{InputError, Row, Sheet, Source, parse_moments, plain};

/// Minutes of GitHub Actions. Whatever is absent, the report does not say.
#[derive(Debug, Clone, Default)]
pub(crate) struct UsageRow {
    pub(crate) day: Option<Date>,
    /// Without its owner.
    pub(crate) repository: Option<String>,
    pub(crate) workflow_name: Option<String>,
    pub(crate) workflow_path: Option<String>,
    pub(crate) is_self_hosted: bool,
    pub(crate) minutes: f64,
    pub(crate) gross: f64,
    /// After included minutes and public repositories.
    pub(crate) net: Option<f64>,
}

fn is_minutes_of_actions(product: &str, unit: &str) -> bool {
    plain(product) == "actions" && plain(unit).starts_with("minute")
}

fn is_self_hosted(sku: &str) -> bool {
    plain(sku).contains("selfhosted")
}

fn without_owner(repository: &str) -> String {
    repository.rsplit('/').next().unwrap_or(repository).to_owned()
}

/// Absent for a table of another kind.
pub(super) fn read_table(source: &Source) -> Result<Option<Vec<UsageRow>>, InputError> {
    let required: [&[&str]; 4] = [&["product"], &["sku"], &["quantity"], &["unittype"]];
    let Some(sheet) = Sheet::find(source, &required)? else { return Ok(None) };
    let [product, sku, quantity, unit] = required.map(|titles| sheet.column(titles));
    let (product, sku, quantity, unit) = (product?, sku?, quantity?, unit?);
    let price = sheet.column(&["priceperunit", "appliedcostperquantity"])?;
    let (gross, net) = (sheet.column(&["grossamount"])?, sheet.column(&["netamount"])?);
    let repository = sheet.column(&["repository", "repositoryname", "repositoryslug"])?;
    let (name, path) = (sheet.column(&["workflowname"])?, sheet.column(&["workflowpath", "actionsworkflow"])?);
    let word = |row: &Row, column| sheet.text(row, column).unwrap_or_default().to_owned();
    let rows =
        sheet.rows.iter().filter(|row| is_minutes_of_actions(&word(row, product), &word(row, unit))).collect_vec();
    let read = |(row, day): (&&Row, Option<Date>)| {
        let number = |column| sheet.convert(row, column, |text| sheet.read_number(text.trim_start_matches('$')));
        let text = |column| sheet.text(row, column).map(str::to_owned);
        let minutes = number(quantity)?.ok_or_else(|| sheet.error(row, "this row has no quantity"))?;
        let gross = number(gross)?.or(number(price)?.map(|price| price * minutes));
        Ok(UsageRow {
            day,
            repository: sheet.text(row, repository).map(without_owner),
            workflow_name: text(name),
            workflow_path: text(path),
            is_self_hosted: is_self_hosted(&word(row, sku)),
            minutes,
            gross: gross.ok_or_else(|| sheet.error(row, "this row has neither a price nor a gross amount"))?,
            net: number(net)?,
        })
    };
    rows.iter().zip(days(&sheet, &rows)?).map(read).try_collect().map(Some)
}

fn days(sheet: &Sheet, rows: &[&Row]) -> Result<Vec<Option<Date>>, InputError> {
    let Some(column) = sheet.column(&["date", "formatteddate", "usageat"])? else { return Ok(vec![None; rows.len()]) };
    let at_midnight = |row: &&Row| {
        let text = sheet.text(row, Some(column)).unwrap_or_default();
        if text.contains(':') { text.to_owned() } else { format!("{text} 00:00") }
    };
    let moments = parse_moments(&rows.iter().map(at_midnight).collect_vec(), None, &TimeZone::UTC)
        .map_err(|(at, _)| sheet.error(rows[at], "this date is unclear: write it as GitHub does, as in 2027-01-04"))?;
    Ok(moments.into_iter().map(|moment| Some(TimeZone::UTC.to_datetime(moment).date())).collect())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    date: Option<String>,
    product: String,
    sku: String,
    unit_type: String,
    #[serde(alias = "grossQuantity")]
    quantity: f64,
    gross_amount: f64,
    net_amount: Option<f64>,
    repository_name: Option<String>,
}

/// Absent for JSON of another kind.
pub(super) fn read_json(values: &[Value]) -> Result<Option<Vec<UsageRow>>, String> {
    let lists = values.iter().filter_map(|value| value.get("usageItems")?.as_array()).collect_vec();
    let items: Vec<Item> = typed(lists.iter().copied().flatten().cloned().collect(), "GitHub's usage report")?;
    let row = |item: Item| UsageRow {
        day: item.date.and_then(|date| date.get(..10)?.parse().ok()),
        repository: item.repository_name.as_deref().map(without_owner),
        is_self_hosted: is_self_hosted(&item.sku),
        minutes: item.quantity,
        gross: item.gross_amount,
        net: item.net_amount,
        ..UsageRow::default()
    };
    let minutes = items.into_iter().filter(|item| is_minutes_of_actions(&item.product, &item.unit_type));
    Ok((!lists.is_empty()).then(|| minutes.map(row).collect()))
}
