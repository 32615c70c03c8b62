//! A configuration space, as a PICT model describes it.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use super::constraints::{self, Constraint};
use super::cover::{Group, MOST_STRENGTH};
use super::parameter::{Parameter, Setting, find_option};
use super::rules::{Predicate, Rules};
use super::spelling::number;
use crate::base::input::{InputError, Source};

pub(super) const MOST_OPTIONS: usize = 2000;
pub(super) const MOST_SETTINGS: usize = 1000;

/// Options, their settings, and the constraints between them.
#[derive(Debug, Clone)]
pub struct Space {
    pub(super) options: Vec<Parameter>,
    /// Sub-models that state a strength.
    pub(super) groups: Vec<Group>,
    pub(super) constraints: Vec<Constraint>,
}

/// An option's line has a colon before any bracket that a constraint could open.
fn is_constraint(line: &str) -> bool {
    let head = line.split(['[', '"']).next().unwrap_or(line).to_lowercase();
    let word = head.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    !head.contains(':') && (line.starts_with(['[', '(']) || ["if", "not", "isnegative", "ispositive"].contains(&word))
}

fn strength(text: &str) -> Result<usize, String> {
    let strength = text.trim().parse().ok().filter(|strength| (1..=MOST_STRENGTH).contains(strength));
    strength.ok_or_else(|| format!("after @, write a strength from 1 to {MOST_STRENGTH}"))
}

impl Space {
    /// Reads a PICT model.
    pub fn load(path: impl AsRef<Path>) -> Result<Space, InputError> {
        Space::read(&Source::read(path.as_ref())?)
    }

    /// Reads the text of a PICT model.
    pub fn from_pict(text: &str) -> Result<Space, InputError> {
        Space::read(&Source::new("space", text))
    }

    /// Options of so many settings, each named by its position.
    pub(crate) fn of_sizes(sizes: &[usize]) -> Space {
        let option = |(index, &size): (usize, &usize)| Parameter {
            name: index.to_string(),
            settings: (0..size).map(|level| Setting::new(&level.to_string())).collect(),
        };
        Space { options: sizes.iter().enumerate().map(option).collect(), groups: Vec::new(), constraints: Vec::new() }
    }

    fn read(source: &Source) -> Result<Space, InputError> {
        let mut space = Space::of_sizes(&[]);
        let (mut offset, mut strongest) = (0, 0);
        for line in source.text.split_inclusive(['\n', '\r']) {
            let (span, text): (Range<usize>, _) = (offset..offset + line.trim_end().len(), line.trim());
            if is_constraint(text) {
                break;
            }
            offset += line.len();
            let read = match text.chars().next() {
                None | Some('#') => Ok(()),
                Some('{') => space.read_group(text),
                Some(_) => space.read_option(text).map(|stated| strongest = strongest.max(stated)),
            };
            read.map_err(|message| source.error(span, message))?;
        }
        if space.options.is_empty() {
            return Err(
                source.error_at_end("there are no options: write one on each line, as in `Browser: chrome, firefox`")
            );
        }
        let count = space.options.len();
        space
            .groups
            .extend((strongest > 0).then(|| Group { options: (0..count).collect(), strength: strongest.min(count) }));
        space.constraints = constraints::read(source, offset, &space.options)?;
        let Some(conflict) = space.rules([]).contradiction() else { return Ok(space) };
        let quoted = conflict.iter().map(|&at| format!("\n  {}", space.constraints[at].quoted)).join("");
        let what = if conflict.len() == 1 { "this constraint" } else { "these constraints together" };
        Err(InputError::new(format!("{}: no row can meet {what}:{quoted}", source.name)))
    }

    /// Returns the strength that it states, or 0.
    fn read_option(&mut self, line: &str) -> Result<usize, String> {
        let (name, settings) = (line.split_once(':').or(line.split_once(',')))
            .ok_or("write an option and its settings, as in `Browser: chrome, firefox`")?;
        let stated = name.split_once('@').filter(|parts| number(parts.1).is_some());
        let (name, stated) =
            stated.map_or(Ok((name, 0)), |(name, stated)| strength(stated).map(|stated| (name, stated)))?;
        if find_option(&self.options, name).is_ok() {
            return Err(format!("a second option is named `{}`: rename one of them", name.trim()));
        }
        let setting = |text: &str| {
            let other =
                text.strip_prefix('<').and_then(|text| find_option(&self.options, text.strip_suffix('>')?).ok());
            other.map_or_else(|| vec![Setting::new(text)], |other| self.options[other].settings.clone())
        };
        let settings = settings
            .split(',')
            .map(str::trim)
            .flat_map(setting)
            .unique_by(|one| (one.names.clone(), one.is_negative))
            .take(MOST_SETTINGS + 1)
            .collect_vec();
        if settings.len() > MOST_SETTINGS || self.options.len() == MOST_OPTIONS {
            return Err(format!("this is past the limit of {MOST_OPTIONS} options with {MOST_SETTINGS} settings each"));
        }
        if settings.iter().all(|setting| setting.is_negative) {
            return Err("every setting here is marked with ~: add one that is valid".to_owned());
        }
        self.options.push(Parameter { name: name.trim().to_owned(), settings });
        Ok(stated)
    }

    fn read_group(&mut self, line: &str) -> Result<(), String> {
        const FORM: &str = "write a sub-model as in `{ Browser, OS } @ 2`";
        let (names, rest) = line[1..].split_once('}').ok_or(FORM)?;
        let options: Vec<usize> = names.split(',').map(|name| find_option(&self.options, name.trim())).try_collect()?;
        let options = options.into_iter().unique().collect_vec();
        if !rest.trim().is_empty() {
            let strength = strength(rest.trim().strip_prefix('@').ok_or(FORM)?)?.min(options.len());
            self.groups.push(Group { options, strength });
        }
        Ok(())
    }

    /// The constraints, and then `more`.
    pub(super) fn rules(&self, more: impl IntoIterator<Item = Predicate>) -> Rules {
        let predicates = self.constraints.iter().map(|constraint| constraint.predicate.clone()).chain(more);
        Rules::new(self.options.iter().map(|option| option.settings.len()).collect(), predicates.collect())
    }
}
