//! Sampling a space.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::array::{Configurations, column_named, read_sheet};
use super::cover::{CoverRequest, Group, MOST_STRENGTH};
use super::formula::CostModel;
use super::parameter::Parameter;
use super::rules::{Cell, Level, Predicate, Rules};
use super::space::Space;
use crate::base::control::Control;
use crate::base::input::{InputError, Source};

const MOST_COMBINATIONS: f64 = 3e8;
const MOST_ROWS: f64 = 50_000.0;

/// Which covering array to build. The default covers every pair of settings.
#[derive(Debug, Clone)]
pub struct Sampling {
    /// Every valid combination of this many settings occurs in some row.
    pub strength: usize,
    /// Searches for this long. Without it, the same input gives the same array.
    pub time_limit: Option<Duration>,
    /// Seeds the random choices.
    pub seed: u64,
    /// A table of rows, whole or in part, that the array begins with.
    pub seed_rows: Option<PathBuf>,
    /// Makes the rows' total cost small, in place of their number. Several formulas are added up.
    pub cost: Option<CostModel>,
    /// Stops the search early.
    pub control: Control,
}

impl Default for Sampling {
    fn default() -> Sampling {
        Sampling { strength: 2, time_limit: None, seed: 0, seed_rows: None, cost: None, control: Control::default() }
    }
}

/// A covering array.
#[derive(Debug, Clone)]
pub struct Sample {
    /// Its rows.
    pub array: Configurations,
    /// Each row's predicted cost, where there is a model.
    pub costs: Option<Vec<f64>>,
    /// What was left out.
    pub remarks: Vec<String>,
}

/// The rows without a negative setting, or those with one given such. Only a part's own rows cover its combinations.
pub(super) struct Part {
    pub(super) negative: Option<Cell>,
    pub(super) rules: Rules,
    pub(super) groups: Vec<Group>,
}

impl Space {
    /// The parts that have a valid row.
    pub(super) fn parts(&self, strength: usize) -> Result<Vec<Part>, InputError> {
        if !(1..=MOST_STRENGTH).contains(&strength) {
            return Err(InputError::new(format!("the strength must be from 1 to {MOST_STRENGTH}")));
        }
        let groups = self.groups(strength.min(self.options.len()));
        groups.iter().try_for_each(|group| self.check_size(group))?;
        let cells = self.options.iter().enumerate().flat_map(|(at, option)| {
            option.settings.iter().positions(|setting| setting.is_negative).map(move |level| (at, level as Level))
        });
        let negatives = cells.collect_vec();
        let part = |negative: Option<Cell>| {
            let limit = |at: usize| match negative.filter(|cell| cell.0 == at) {
                Some((_, level)) => Predicate::Among(
                    at,
                    (0..self.options[at].settings.len()).map(|each| each == usize::from(level)).collect(),
                ),
                None => self.options[at].among(at, |setting| !setting.is_negative),
            };
            let rules = self.rules(negatives.iter().map(|cell| cell.0).dedup().map(limit));
            let beside = |group: &Group, at: usize| Group {
                options: group.options.iter().copied().filter(|&other| other != at).collect(),
                strength: group.strength - 1,
            };
            let groups = match negative {
                Some((at, _)) => {
                    groups.iter().filter(|group| group.options.contains(&at)).map(|group| beside(group, at)).collect()
                }
                None => groups.clone(),
            };
            let groups = groups.into_iter().filter(|group: &Group| group.strength > 0).collect();
            let is_possible = rules.solver().can_hold(&[]);
            is_possible.then_some(Part { negative, rules, groups })
        };
        let parts = [None].into_iter().chain(negatives.iter().copied().map(Some)).filter_map(part).collect_vec();
        Some(parts)
            .filter(|parts| !parts.is_empty())
            .ok_or_else(|| InputError::new("the constraints allow no row with at most one ~ setting"))
    }

    /// A weaker sub-model excuses the combinations that take more of its options than its own strength.
    fn groups(&self, strength: usize) -> Vec<Group> {
        const MOST_LISTED: f64 = 20_000.0;
        let whole = Group { options: (0..self.options.len()).collect(), strength };
        let weaker =
            self.groups.iter().filter(|group| group.strength < strength.min(group.options.len())).collect_vec();
        if weaker.is_empty() || whole.option_sets() > MOST_LISTED {
            return [whole]
                .into_iter()
                .chain(self.groups.iter().filter(|group| group.strength > strength).cloned())
                .collect();
        }
        let is_asked = |set: &[usize]| {
            weaker.iter().all(|group| set.iter().filter(|at| group.options.contains(at)).count() <= group.strength)
        };
        let can_grow = |set: &[usize]| {
            set.len() < strength
                && whole.options.iter().any(|at| !set.contains(at) && is_asked(&[set, &[*at]].concat()))
        };
        let sets = (1..=strength)
            .flat_map(|size| whole.options.iter().copied().combinations(size))
            .filter(|set| is_asked(set) && !can_grow(set));
        sets.map(|options| Group { strength: options.len(), options })
            .chain(self.groups.iter().filter(|group| group.strength > strength).cloned())
            .collect()
    }

    fn check_size(&self, group: &Group) -> Result<(), InputError> {
        let size = |option: usize| self.options[option].settings.len();
        let rows: f64 = group
            .options
            .iter()
            .map(|&option| size(option))
            .k_largest(group.strength)
            .map(|size| size as f64)
            .product();
        let (count, what, limit) = if rows > MOST_ROWS {
            (rows, "rows", MOST_ROWS)
        } else {
            (group.combinations(size), "combinations", MOST_COMBINATIONS)
        };
        if count > limit {
            return Err(InputError::new(format!(
                "strength {} takes {count} {what}, past the limit of {limit}",
                group.strength
            )));
        }
        Ok(())
    }

    /// The cells that are known, and a remark on each that is not.
    fn seed_rows(&self, path: &Path, remarks: &mut Vec<String>) -> Result<Vec<Vec<Cell>>, InputError> {
        let source = Source::read(path)?;
        let sheet = read_sheet(&source, &self.options.iter().map(|option| &*option.name).collect_vec())?;
        let columns = self.options.iter().map(|option| column_named(&sheet, &option.name).ok()).collect_vec();
        remarks.extend(sheet.ignored_columns(&columns.iter().flatten().copied().collect_vec()));
        let mut cell = |row, at: usize| {
            let (option, text) = (&self.options[at], sheet.text(row, columns[at])?);
            let level = option.level_of(text);
            remarks.extend(
                level
                    .is_none()
                    .then(|| format!("Ignored in the seed rows: `{}` has no setting `{text}`.", option.name)),
            );
            Some((at, level?))
        };
        Ok(sheet.rows.iter().map(|row| (0..columns.len()).filter_map(|at| cell(row, at)).collect()).collect())
    }

    /// Builds a covering array. No row breaks a constraint.
    pub fn sample(&self, sampling: &Sampling) -> Result<Sample, InputError> {
        let (began, parts, mut remarks) = (Instant::now(), self.parts(sampling.strength)?, Vec::new());
        let seeds = sampling.seed_rows.as_ref().map_or(Ok(Vec::new()), |path| self.seed_rows(path, &mut remarks))?;
        let mut seeds = seeds.into_iter().filter(|cells| !cells.is_empty()).unique().collect_vec();
        let cost = sampling.cost.as_ref().map(|model| model.over(self)).transpose()?;
        let modelled = sampling
            .cost
            .iter()
            .flat_map(|model| &model.options)
            .map(|option| option.name.to_lowercase())
            .collect_vec();
        let free = self
            .options
            .iter()
            .filter(|option| cost.is_some() && !modelled.contains(&option.name.to_lowercase()))
            .collect_vec();
        remarks.extend(free.first().map(|first| {
            format!("Options that the model lacks count as free: {}, such as `{}`.", free.len(), first.name)
        }));
        let weights = |option: &Parameter| {
            let weights = option.settings.iter().map(|setting| setting.weight).collect_vec();
            if weights.iter().all_equal() { Vec::new() } else { weights }
        };
        let weights = self.options.iter().map(weights).collect_vec();
        let mut rows = Vec::new();
        for (index, Part { rules, groups, .. }) in parts.iter().enumerate() {
            let mut solver = rules.solver();
            let left = sampling.time_limit.map(|limit| limit.mul_f64(0.97).saturating_sub(began.elapsed()));
            let request = CoverRequest {
                rules,
                groups: groups.clone(),
                seed_rows: seeds.extract_if(.., |cells| solver.can_hold(cells)).collect(),
                cost: cost.as_ref().map(|cost| cost as _),
                weights: &weights,
                until: left.and_then(|left| Instant::now().checked_add(left / (parts.len() - index) as u32)),
                is_interrupted: &|| sampling.control.is_interrupted(),
                seed: sampling.seed,
            };
            rows.extend(request.solve());
        }
        remarks.extend(
            (!seeds.is_empty()).then(|| format!("Seed rows that break a constraint are left out: {}.", seeds.len())),
        );
        let array = self.named(&rows);
        for (at, option) in self.options.iter().enumerate() {
            let unused = option
                .settings
                .iter()
                .enumerate()
                .filter(|(level, _)| rows.iter().all(|row| usize::from(row[at]) != *level));
            remarks.extend(
                unused.map(|(_, setting)| format!("The constraints rule out {} = {}.", option.name, setting.shown(0))),
            );
        }
        let costs = cost.map(|cost| rows.iter().map(|row| cost(row)).collect());
        Ok(Sample { array, costs, remarks: remarks.into_iter().unique().collect() })
    }

    fn named(&self, rows: &[Vec<Level>]) -> Configurations {
        let mut turns = self.options.iter().map(|option| vec![0; option.settings.len()]).collect_vec();
        let mut name = |(at, &level): (usize, &Level)| {
            let turn = &mut turns[at][usize::from(level)];
            self.options[at].settings[usize::from(level)].shown(std::mem::replace(turn, *turn + 1))
        };
        Configurations {
            header: self.options.iter().map(|option| option.name.clone()).collect(),
            rows: rows.iter().map(|row| row.iter().enumerate().map(&mut name).collect()).collect(),
        }
    }
}
