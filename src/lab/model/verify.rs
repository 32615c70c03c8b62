//! Checking any array against a space.

use std::path::Path;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::array::{column_named, read_sheet};
use super::cover::missing;
use super::parameter::Parameter;
use super::rules::{Cell, Level};
use super::space::Space;
use crate::base::input::{InputError, Source, suggest};

const MOST_LISTED: usize = 10;

/// Whether an array is a covering array.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Verified {
    /// No row is invalid, and no combination is missing.
    pub passed: bool,
    /// The one that was checked.
    pub strength: usize,
    /// How many the array has.
    pub rows: usize,
    /// Each invalid row's number, from 1, and what it breaks. It covers nothing.
    pub invalid: Vec<(usize, String)>,
    /// How many valid combinations no row holds.
    pub missing: usize,
    /// The first few of them.
    pub examples: Vec<String>,
}

impl Space {
    /// Checks the table in a file. Columns other than the options' are ignored.
    pub fn verify(&self, array: impl AsRef<Path>, strength: usize) -> Result<Verified, InputError> {
        let (source, parts) = (Source::read(array.as_ref())?, self.parts(strength)?);
        let sheet = read_sheet(&source, &self.options.iter().map(|option| &*option.name).collect_vec())?;
        let columns: Vec<usize> = self.options.iter().map(|option| column_named(&sheet, &option.name)).try_collect()?;
        let (mut valid, mut invalid) = (Vec::new(), Vec::new());
        for (number, row) in (1..).zip(&sheet.rows) {
            let level = |(option, &column): (&Parameter, &usize)| {
                let text = sheet.text(row, Some(column)).unwrap_or_default();
                let known = || suggest(text, option.settings.iter().map(|setting| &*setting.names[0]));
                option
                    .level_of(text)
                    .ok_or_else(|| sheet.error(row, format!("`{}` has no setting `{text}`: {}", option.name, known())))
            };
            let row: Vec<Level> = self.options.iter().zip(&columns).map(level).try_collect()?;
            let negative = row
                .iter()
                .copied()
                .enumerate()
                .filter(|&(at, level)| self.options[at].settings[usize::from(level)].is_negative);
            match (
                self.constraints.iter().find(|constraint| !constraint.predicate.holds(&row)),
                negative.at_most_one().ok(),
            ) {
                (Some(broken), _) => invalid.push((number, broken.quoted.clone())),
                (None, None) => invalid.push((number, "the rule of one ~ setting in a row".to_owned())),
                (None, Some(negative)) => valid.push((negative, row)),
            }
        }
        let (mut count, mut examples) = (0, Vec::new());
        for part in &parts {
            let mut note = |cells: &mut dyn Iterator<Item = Cell>| {
                let cell = |(at, level): Cell| {
                    format!("{} = {}", self.options[at].name, self.options[at].settings[usize::from(level)].shown(0))
                };
                examples
                    .extend((count < MOST_LISTED).then(|| cells.chain(part.negative).sorted().map(cell).join(", ")));
                count += 1;
            };
            let rows = valid.iter().filter(|row| row.0 == part.negative).map(|row| row.1.clone()).collect_vec();
            missing(&part.rules, &part.groups, &rows, |tuple| note(&mut tuple.cells()));
            if part.groups.is_empty() && rows.is_empty() {
                note(&mut std::iter::empty());
            }
        }
        Ok(Verified {
            passed: count == 0 && invalid.is_empty(),
            strength,
            rows: sheet.rows.len(),
            invalid,
            missing: count,
            examples,
        })
    }
}
