//! Users' names as cells of our table, which a spreadsheet neither runs nor trims.

use std::borrow::Cow;

const FORMULA: [char; 4] = ['=', '+', '-', '@'];

/// A name as the `after` column has it, between bars.
pub(crate) fn listed_name(name: &str) -> String {
    name.trim().replace('|', "¦")
}

/// Whether one apostrophe in front would not bring the name back as it is.
fn needs_both(name: &str) -> bool {
    name.trim() != name || name.starts_with('\'') || name.starts_with(FORMULA) && name.ends_with('\'')
}

/// A name that starts like a formula goes behind an apostrophe, and one with blanks at its ends between two.
pub(crate) fn guarded(name: &str) -> Cow<'_, str> {
    match () {
        () if needs_both(name) => format!("'{name}'").into(),
        () if name.starts_with(FORMULA) => format!("'{name}").into(),
        () => name.into(),
    }
}

pub(super) fn unguarded(cell: &str) -> &str {
    let Some(rest) = cell.strip_prefix('\'') else { return cell };
    rest.strip_suffix('\'')
        .filter(|name| needs_both(name))
        .or(rest.starts_with(FORMULA).then_some(rest))
        .unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_short_name_comes_back_from_a_trimmed_cell() {
        for name in (1..=5).flat_map(|length| vec!["' =a".chars(); length].into_iter().multi_cartesian_product()) {
            let name = String::from_iter(name);
            assert!(!guarded(&name).starts_with('='));
            assert_eq!(unguarded(guarded(&name).trim()), name);
        }
    }
}
