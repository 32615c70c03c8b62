//! Tables of configurations.

use itertools::Itertools;
use serde::ser::{Serialize, Serializer};

use crate::base::input::{InputError, Row, Sheet, Source};

/// Rows of settings under their options' names. Serialised, each row is an object.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Configurations {
    /// The names.
    pub header: Vec<String>,
    /// Each as long as the header.
    pub rows: Vec<Vec<String>>,
}

impl Configurations {
    /// With that between cells: a comma, or a tab as PICT has it.
    pub fn separated(&self, separator: u8) -> String {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        for row in [&self.header].into_iter().chain(&self.rows) {
            // A spreadsheet would run a cell that starts like a formula, and is no number or flag.
            let is_plain =
                |cell: &str| cell.starts_with('-') && cell.chars().all(|c| c.is_alphanumeric() || "-.=_".contains(c));
            let is_formula =
                |cell: &str| separator == b',' && cell.starts_with(['=', '+', '-', '@']) && !is_plain(cell);
            let cells = row.iter().map(|cell| format!("{}{cell}", if is_formula(cell) { "'" } else { "" }));
            writer.write_record(cells).expect("rows are as long as the header");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
    }
}

impl Serialize for Configurations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Named<'a>(&'a [String], &'a [String]);
        impl Serialize for Named<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(self.1))
            }
        }
        serializer.collect_seq(self.rows.iter().map(|row| Named(&self.header, row)))
    }
}

/// The table under the row that has most of `names`, or without any, under the first row that is about full.
pub(super) fn read_sheet<'a>(source: &'a Source, names: &[&str]) -> Result<Sheet<'a>, InputError> {
    let mut rows = source.rows()?;
    for cell in rows.iter_mut().flat_map(|row| &mut row.cells) {
        if cell.strip_prefix('\'').is_some_and(|rest| rest.starts_with(['=', '+', '-', '@'])) {
            cell.remove(0);
        }
    }
    let is_title =
        |cell: &&String| !cell.is_empty() && (names.is_empty() || names.iter().any(|name| is_named(cell, name)));
    let counts = rows.iter().take(30).map(|row: &Row| row.cells.iter().filter(is_title).count()).collect_vec();
    let most = counts.iter().copied().max().unwrap_or(0);
    let enough = if names.is_empty() { most.saturating_sub(1).max(2) } else { most.max(1) };
    let at = counts.iter().position(|&count| count >= enough);
    Sheet::under(
        source,
        rows,
        at.ok_or_else(|| InputError::new(format!("{} has no header that names the options", source.name)))?,
    )
}

fn is_named(title: &str, name: &str) -> bool {
    title.to_lowercase() == name.to_lowercase()
}

pub(super) fn column_named(sheet: &Sheet, name: &str) -> Result<usize, InputError> {
    let exact = sheet.header.cells.iter().position(|title| title == name);
    let found = exact.or_else(|| sheet.header.cells.iter().position(|title| is_named(title, name)));
    found.ok_or_else(|| sheet.error(&sheet.header, format!("there is no column `{name}`")))
}
