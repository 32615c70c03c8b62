//! Measured configurations.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::terms::Range;
use crate::base::input::{InputError, Row, Source};
use crate::lab::model::array::{column_named, read_sheet};
use crate::lab::model::formula::ModelOption;
use crate::lab::model::rules::Level;
use crate::lab::model::space::{MOST_OPTIONS, MOST_SETTINGS};
use crate::lab::model::spelling::{key, number};

const MOST_ROWS: usize = 50_000;
/// What `model measure` and `experiment run` write beside the options.
const NO_OPTIONS: [&str; 2] = ["status", "repetition"];

pub(super) struct Data {
    pub(super) options: Vec<ModelOption>,
    pub(super) ranges: Vec<Range>,
    pub(super) rows: Vec<Vec<Level>>,
    /// Each cost's name, and its value in each row.
    pub(super) costs: Vec<(String, Vec<f64>)>,
    pub(super) remarks: Vec<String>,
}

pub(super) fn read(source: &Source, costs: &[String]) -> Result<Data, InputError> {
    let sheet = read_sheet(source, &[])?;
    let (header, titled) =
        (&sheet.header.cells, sheet.header.cells.iter().positions(|title| !title.is_empty()).collect_vec());
    source.limit("rows", sheet.rows.len(), MOST_ROWS)?;
    source.limit("columns", titled.len(), MOST_OPTIONS)?;
    if let Some(twice) = titled.iter().map(|&at| &header[at]).duplicates().next() {
        return Err(sheet.error(&sheet.header, format!("two columns are named `{twice}`: rename one")));
    }
    let named: Vec<usize> = costs.iter().map(|name| column_named(&sheet, name)).try_collect()?;
    let cost_columns =
        if named.is_empty() { titled[titled.len() - 1..].to_vec() } else { named.into_iter().unique().collect() };
    let is_outcome = |row: &Row, at: usize| {
        sheet.text(row, Some(at)).is_none_or(|text| ["passed", "failed", "timeout"].contains(&&*key(text)))
    };
    let status =
        column_named(&sheet, NO_OPTIONS[0]).ok().filter(|&at| sheet.rows.iter().all(|row| is_outcome(row, at)));
    let is_measured = |row: &&Row| {
        let has_passed = sheet.text(row, status).is_none_or(|text| key(text) == "passed");
        has_passed && !sheet.is_total(row, None) && cost_columns.iter().all(|&at| sheet.text(row, Some(at)).is_some())
    };
    let rows = sheet.rows.iter().filter(is_measured).collect_vec();
    // Whatever follows `status` is a result.
    let is_option = |at: &usize| {
        !cost_columns.contains(at) && status.is_none_or(|status| *at < status) && header[*at] != NO_OPTIONS[1]
    };
    let (mut data, left_out) = (
        Data {
            options: Vec::new(),
            ranges: Vec::new(),
            rows: vec![Vec::new(); rows.len()],
            costs: Vec::new(),
            remarks: Vec::new(),
        },
        sheet.rows.len() - rows.len(),
    );
    data.remarks.extend((left_out > 0).then(|| format!("Rows that failed or have no cost are left out: {left_out}.")));
    for &at in &cost_columns {
        let cost = |text: &str| {
            sheet.read_number(text).ok().filter(|cost| (0.0..1e100).contains(cost)).ok_or(format!(
                "`{text}` is no cost: write a clear number, zero or more, or name the right column with --cost"
            ))
        };
        let values = rows.iter().map(|row| Ok(sheet.convert(row, Some(at), cost)?.unwrap_or_default()));
        data.costs.push((header[at].clone(), values.collect::<Result<_, InputError>>()?));
    }
    for at in titled.into_iter().filter(is_option) {
        let texts = rows.iter().map(|row| sheet.text(row, Some(at)).unwrap_or_default()).collect_vec();
        let mut settings = texts.iter().copied().unique().unique_by(|text| key(text)).collect_vec();
        if settings.len() > MOST_SETTINGS || settings.len() == rows.len() && rows.len() >= 20 && header.len() > 2 {
            data.remarks
                .push(format!("`{}` has too many different values to be an option, and is left out.", header[at]));
            continue;
        }
        let is_numeric = settings.iter().all(|text| number(text).is_some());
        let by_number = |text: &str| number(text).filter(|_| is_numeric).unwrap_or_default();
        settings.sort_by(|a, b| by_number(a).total_cmp(&by_number(b)).then(key(a).cmp(&key(b))));
        let level_of: FxHashMap<String, Level> = settings.iter().map(|text| key(text)).zip(0..).collect();
        data.rows.iter_mut().zip(texts).for_each(|(row, text)| row.push(level_of[&key(text)]));
        data.ranges.push(Range { size: settings.len(), is_numeric });
        data.options.push(ModelOption {
            name: header[at].clone(),
            settings: settings.into_iter().map(str::to_owned).collect(),
        });
    }
    if data.rows.iter().unique().count() < 3 {
        return Err(InputError::new(format!(
            "{} has fewer than three different configurations with a cost",
            source.name
        )));
    }
    Ok(data)
}
