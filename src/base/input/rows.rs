//! Tables as spreadsheets save them.

use super::{InputError, Source};

/// One row that is not blank.
pub(crate) struct Row {
    /// Where it starts in the file, in bytes.
    pub(crate) offset: usize,
    pub(crate) cells: Vec<String>,
}

impl Source {
    /// The rows of a CSV file under whichever separator it uses, without blank rows.
    pub(crate) fn rows(&self) -> Result<Vec<Row>, InputError> {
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
        let mut rows = Vec::new();
        let (mut reader, mut record) = (reader(separator.unwrap_or(b',')), csv::StringRecord::new());
        while reader.read_record(&mut record).map_err(|error| InputError::new(format!("{}: {error}", self.name)))? {
            let after_last = record.position().map_or(0, |position| position.byte() as usize);
            let offset = self.text.len() - self.text[after_last..].trim_start_matches(['\r', '\n']).len();
            let is_last = self.text[offset..].trim_end().ends_with(record.iter().next_back().unwrap_or("").trim_end());
            if is_last && record.iter().next_back().is_some_and(|cell| cell.trim().contains('\n')) {
                return Err(self.error(offset..offset, "a quote in this row is never closed: close it, or remove it"));
            }
            let cells: Vec<String> = record.iter().map(|cell| cell.trim().to_owned()).collect();
            if cells.iter().any(|cell| !cell.is_empty()) && !cells[0].eq_ignore_ascii_case("sep=") {
                rows.push(Row { offset, cells });
            }
        }
        Ok(rows)
    }
}
