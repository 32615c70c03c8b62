//! A table whose columns are found by name.

use std::ops::ControlFlow;

use super::{Decimals, InputError, Row, Source};

/// A title and notes may take up this many rows above the header.
const MOST_ROWS_ABOVE: usize = 30;

pub(crate) struct Sheet<'a> {
    pub(crate) source: &'a Source,
    /// As the file has it.
    pub(crate) header: Row,
    pub(crate) rows: Vec<Row>,
    pub(crate) decimals: Decimals,
}

/// Letters and digits in lower case, so that `Memory (GiB)` and `memory_gib` are one name.
pub(crate) fn plain(title: &str) -> String {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl<'a> Sheet<'a> {
    /// The table under the first row that has one title of each of `required`. Titles are given as by [`plain`].
    pub(crate) fn find(source: &'a Source, required: &[&[&str]]) -> Result<Option<Sheet<'a>>, InputError> {
        Sheet::find_header(source, required)?.map(Sheet::with_rows).transpose()
    }

    /// As [`Sheet::find`] without the rows, for a table that is too long to hold. See [`Sheet::visit`].
    pub(crate) fn find_header(source: &'a Source, required: &[&[&str]]) -> Result<Option<Sheet<'a>>, InputError> {
        let is_header =
            |row: &Row| required.iter().all(|titles| row.cells.iter().any(|cell| titles.contains(&&*plain(cell))));
        Ok(source.first_rows(MOST_ROWS_ABOVE)?.into_iter().find(is_header).map(|header| Sheet::empty(source, header)))
    }

    /// The table whose header is the row at that position.
    pub(crate) fn under(source: &'a Source, mut rows: Vec<Row>, at: usize) -> Result<Sheet<'a>, InputError> {
        Sheet::empty(source, rows.swap_remove(at)).with_rows()
    }

    fn empty(source: &'a Source, header: Row) -> Sheet<'a> {
        Sheet { source, header, rows: Vec::new(), decimals: Decimals::default() }
    }

    fn with_rows(self) -> Result<Sheet<'a>, InputError> {
        let (mut rows, mut decimals) = (Vec::new(), Decimals::default());
        self.visit(|row| {
            row.cells.iter().for_each(|cell| decimals.observe(cell));
            rows.push(row.clone());
            Ok(())
        })?;
        Ok(Sheet { rows, decimals, ..self })
    }

    /// Reads the rows under the header from the file, one at a time.
    pub(crate) fn visit(&self, mut visit: impl FnMut(&Row) -> Result<(), InputError>) -> Result<(), InputError> {
        self.source.visit_rows(|row| {
            // Files that were joined end to end repeat their header.
            if row.offset > self.header.offset && row.cells != self.header.cells {
                if row.cells.iter().skip(self.header.cells.len()).any(|cell| !cell.is_empty()) {
                    let message =
                        "this row has more cells than the header: put a cell that holds the separator in quotes";
                    return Err(self.error(row, message));
                }
                visit(row)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// For each column, the first cell that is not empty, of the rows at the top of the file.
    pub(crate) fn first_cells(&self) -> Result<Vec<Option<String>>, InputError> {
        let rows = self.source.first_rows(4 * MOST_ROWS_ABOVE)?;
        let rows = || rows.iter().filter(|row| row.offset > self.header.offset);
        let first = |column: usize| rows().find_map(|row| self.text(row, Some(column))).map(str::to_owned);
        Ok((0..self.header.cells.len()).map(first).collect())
    }

    /// The column with the first of these titles that there is.
    pub(crate) fn column(&self, titles: &[&str]) -> Result<Option<usize>, InputError> {
        for title in titles {
            let mut found = (0..self.header.cells.len()).filter(|&at| plain(&self.header.cells[at]) == *title);
            match (found.next(), found.next()) {
                (Some(at), Some(_)) => {
                    let message = format!("two columns are named `{}`: rename one", self.header.cells[at]);
                    return Err(self.error(&self.header, message));
                }
                (Some(at), None) => return Ok(Some(at)),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Absent for an empty cell, and for a column that is not there.
    pub(crate) fn text<'r>(&self, row: &'r Row, column: Option<usize>) -> Option<&'r str> {
        Some(row.cells.get(column?)?.as_str()).filter(|cell| !cell.is_empty())
    }

    pub(crate) fn read_number(&self, text: &str) -> Result<f64, String> {
        if let Ok(whole) = text.parse::<i64>() {
            return Ok(whole as f64);
        }
        // Spaces can only mark thousands.
        let mut groups = text.split([' ', '\u{a0}', '\u{202f}']);
        let is_grouped = groups.clone().skip(1).all(|group| group.bytes().take_while(u8::is_ascii_digit).count() == 3);
        self.decimals.read(&if is_grouped { itertools::Itertools::join(&mut groups, "") } else { text.to_owned() })
    }

    /// Whether a row sums up the others, going by the column of names or else the first.
    pub(crate) fn is_total(&self, row: &Row, names: Option<usize>) -> bool {
        self.text(row, names)
            .or(self.text(row, Some(0)))
            .is_some_and(|name| ["total", "grandtotal", "average", "mean", "median"].contains(&&*plain(name)))
    }

    /// A remark that names the columns other than those read.
    pub(crate) fn ignored_columns(&self, read: &[usize]) -> Option<String> {
        let titles = self.header.cells.iter().enumerate().filter(|(at, title)| !read.contains(at) && !title.is_empty());
        let titles: Vec<String> = titles.map(|(_, title)| format!("`{title}`")).collect();
        (!titles.is_empty()).then(|| format!("Ignored columns: {}.", titles.join(", ")))
    }

    /// Converts a cell that is not empty, and points any error at its row.
    pub(crate) fn convert<T>(
        &self,
        row: &Row,
        column: Option<usize>,
        convert: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, InputError> {
        let title = |column: usize| &self.header.cells[column];
        let in_column = |message| self.error(row, format!("under `{}`, {message}", title(column.unwrap_or(0))));
        self.text(row, column).map(convert).transpose().map_err(in_column)
    }

    pub(crate) fn error(&self, row: &Row, message: impl AsRef<str>) -> InputError {
        self.source.error(row.offset..row.offset, message)
    }
}
