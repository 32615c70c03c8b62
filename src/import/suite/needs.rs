//! The peak needs that an experiment measured.

use itertools::Itertools;

use super::Resource;
use crate::base::input::{InputError, Sheet, Source};

const COLUMNS: [&str; 5] = ["job", "resource", "nodes", "cpu", "memory"];

/// Absent for another kind of table. A resource needs the most that it needed in any run.
pub(super) fn read(source: &Source) -> Result<Option<Vec<Resource>>, InputError> {
    let titles = COLUMNS.each_ref().map(std::slice::from_ref);
    let Some(sheet) = Sheet::find(source, &titles).ok().flatten() else { return Ok(None) };
    let columns: Vec<_> = titles.iter().map(|title| sheet.column(title)).try_collect()?;
    let mut resources: Vec<Resource> = Vec::new();
    for row in sheet.rows.iter().filter(|row| !sheet.is_total(row, columns[0])) {
        let gap = || sheet.error(row, "this row has an empty cell");
        let number = |at: usize| sheet.convert(row, columns[at], |text| sheet.read_number(text))?.ok_or_else(gap);
        let (job, name) = sheet.text(row, columns[0]).zip(sheet.text(row, columns[1])).ok_or_else(gap)?;
        let at = resources.iter().position(|known| known.name == name).unwrap_or(resources.len());
        resources.resize_with(resources.len().max(at + 1), || Resource {
            name: name.to_owned(),
            copies: Some(0),
            ..Resource::default()
        });
        resources[at].users.insert(job.to_owned(), number(2)? as u64);
        for (need, measured) in resources[at].needs.iter_mut().zip([number(3)?, number(4)?]) {
            *need = Some(need.unwrap_or_default().max(measured));
        }
    }
    Ok(Some(resources))
}
