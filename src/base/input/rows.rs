//! Tables as spreadsheets save them.

use std::ops::ControlFlow;

use super::{InputError, Source};

/// One row that is not blank.
#[derive(Clone, Default)]
pub(crate) struct Row {
    /// Where it starts in the file, in bytes.
    pub(crate) offset: usize,
    pub(crate) cells: Vec<String>,
}

impl Source {
    /// The rows of a CSV file under whichever separator it uses, without blank rows.
    pub(crate) fn rows(&self) -> Result<Vec<Row>, InputError> {
        self.first_rows(usize::MAX)
    }

    pub(super) fn first_rows(&self, most: usize) -> Result<Vec<Row>, InputError> {
        let mut rows = Vec::new();
        self.visit_rows(|row| {
            rows.push(row.clone());
            Ok(if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(rows)
    }

    /// As [`Source::rows`], with only one row in memory at a time.
    pub(super) fn visit_rows(
        &self,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>, InputError>,
    ) -> Result<(), InputError> {
        let reader = |separator: u8| {
            csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .from_reader(self.text.as_bytes())
        };
        // The separator splits the most rows. Commas come last, since they also occur in numbers and dates.
        let split_rows =
            |separator: &u8| reader(*separator).into_records().take(50).flatten().filter(|row| row.len() > 1).count();
        let separator = [b',', b'|', b';', b'\t'].into_iter().max_by_key(split_rows).filter(|s| split_rows(s) > 0);
        let (mut reader, mut record) = (reader(separator.unwrap_or(b',')), csv::StringRecord::new());
        let mut row = Row::default();
        while reader.read_record(&mut record).map_err(|error| InputError::new(format!("{}: {error}", self.name)))? {
            let after_last = record.position().map_or(0, |position| position.byte() as usize);
            row.offset = self.text.len() - self.text[after_last..].trim_start_matches(['\r', '\n']).len();
            let last = record.iter().next_back().unwrap_or("").trim_end();
            if last.trim_start().contains('\n') && self.text[row.offset..].trim_end().ends_with(last) {
                let message = "a quote in this row is never closed: close it, or remove it";
                return Err(self.error(row.offset..row.offset, message));
            }
            row.cells.resize_with(record.len(), String::new);
            row.cells.iter_mut().zip(&record).for_each(|(cell, text)| text.trim().clone_into(cell));
            let is_blank = row.cells.iter().all(String::is_empty) || row.cells[0].eq_ignore_ascii_case("sep=");
            if !is_blank && visit(&row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
