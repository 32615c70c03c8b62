//! A cost model, its file, and what it predicts.

use std::path::Path;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::array::{Configurations, column_named, read_sheet};
use super::kind::ModelKind;
use super::parameter::{Setting, find_option};
use super::rules::Level;
use super::space::Space;
use super::spelling::key;
use crate::base::input::{InputError, Source, suggest};
use crate::base::units::trimmed;

pub(super) const FORMAT: u32 = 1;

/// What configurations cost. Serialised, it is the model file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CostModel {
    pub(super) format: u32,
    /// What was varied.
    pub options: Vec<ModelOption>,
    /// One for each cost.
    pub formulas: Vec<Formula>,
    /// What was left out of the fit.
    #[serde(default)]
    pub remarks: Vec<String>,
}

/// An option, and its settings that were measured.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ModelOption {
    /// Its name.
    pub name: String,
    /// Numbers ascend.
    pub settings: Vec<String>,
}

/// One cost, from the sum of the terms that apply to a configuration.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Formula {
    /// The cost's name.
    pub cost: String,
    /// How it was fitted.
    #[serde(default)]
    pub kind: ModelKind,
    /// How the sum becomes a cost.
    #[serde(default)]
    pub link: Link,
    /// The intercept comes first.
    pub terms: Vec<Term>,
    /// Absent for a formula that was written by hand.
    pub quality: Option<Quality>,
}

/// How the sum of a formula's terms becomes a cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    /// It is the cost, or else zero.
    #[default]
    Identity,
    /// It is the cost's natural logarithm, so terms multiply.
    Log,
}

/// A coefficient, and where it applies.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Term {
    /// All must hold.
    #[serde(default)]
    pub when: Vec<Condition>,
    /// What it adds to the sum.
    pub coefficient: f64,
    /// Two-sided, for the paper's kinds. It does not allow for the selection of terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
}

/// An option has one of some settings.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    /// The option's name.
    pub option: String,
    /// Those settings.
    pub settings: Vec<String>,
}

/// How well the method predicted rows that it was not fitted on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Quality {
    /// The rows that were measured.
    pub rows: usize,
    /// The share of the variance that is explained.
    pub r_squared: f64,
    /// The root of the mean squared error, over the mean cost.
    pub cv_rmse: f64,
    /// The mean of each error over its cost.
    pub relative_error: f64,
}

impl Quality {
    /// It explains little, or is far off.
    pub fn is_poor(&self) -> bool {
        self.r_squared < 0.7 || self.relative_error > 0.2
    }
}

impl Formula {
    pub(crate) fn constant(cost: f64) -> Formula {
        let terms = vec![Term { when: Vec::new(), coefficient: cost, p_value: None }];
        Formula { cost: String::new(), kind: ModelKind::Additive, link: Link::Identity, terms, quality: None }
    }
}

impl Link {
    pub(super) fn cost(self, sum: f64) -> f64 {
        if self == Link::Log { sum.min(600.0).exp() } else { sum.max(0.0) }
    }
}

/// A formula whose conditions are options' positions, and marks on their settings.
struct Bound(Link, Vec<(Vec<Marks>, f64)>);
type Marks = (usize, Vec<bool>);

impl Bound {
    fn cost(&self, level: impl Fn(usize) -> Level) -> f64 {
        let applying =
            self.1.iter().filter(|term| term.0.iter().all(|(option, marked)| marked[usize::from(level(*option))]));
        self.0.cost(applying.map(|term| term.1).sum())
    }
}

impl ModelOption {
    fn level_of(&self, text: &str) -> Result<Level, String> {
        let exact = self.settings.iter().position(|setting| setting == text);
        let found = exact.or_else(|| self.settings.iter().position(|setting| key(setting) == key(text)));
        let known = || suggest(text, self.settings.iter().map(String::as_str));
        found
            .map(|level| level as Level)
            .ok_or_else(|| format!("the model has never seen `{text}` for `{}`: {}", self.name, known()))
    }
}

impl CostModel {
    /// Reads what `model fit` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<CostModel, InputError> {
        let source = Source::read(path.as_ref())?;
        let fail = |message: String| InputError::new(format!("{}: {message}", source.name));
        let model: CostModel =
            serde_json::from_str(&source.text).map_err(|error| fail(format!("this is no cost model: {error}")))?;
        if model.format > FORMAT {
            return Err(fail(format!("its format {} is newer than this program: upgrade it", model.format)));
        }
        model.bound().map_err(|error| fail(error.to_string()))?;
        if model.formulas.is_empty() { Err(fail("it has no formula".to_owned())) } else { Ok(model) }
    }

    fn bound(&self) -> Result<Vec<Bound>, InputError> {
        let condition = |condition: &Condition| {
            let at = self.options.iter().position(|option| option.name == condition.option);
            let at =
                at.ok_or_else(|| format!("a term names `{}`, which is not among the options", condition.option))?;
            let levels: Vec<Level> =
                condition.settings.iter().map(|setting| self.options[at].level_of(setting)).try_collect()?;
            Ok::<_, String>((
                at,
                (0..self.options[at].settings.len()).map(|level| levels.contains(&(level as Level))).collect(),
            ))
        };
        let term = |term: &Term| Ok::<_, String>((term.when.iter().map(condition).try_collect()?, term.coefficient));
        let formula = |formula: &Formula| {
            Ok(Bound(formula.link, formula.terms.iter().map(term).try_collect().map_err(InputError::new)?))
        };
        self.formulas.iter().map(formula).collect()
    }

    /// The cost of a row of a space, over all formulas.
    pub(super) fn over(&self, space: &Space) -> Result<impl Fn(&[Level]) -> f64 + Sync + use<>, InputError> {
        let rules = space.rules([]);
        let mut solver = rules.solver();
        let mut translation = |option: &ModelOption| {
            let at = find_option(&space.options, &option.name)
                .map_err(|error| format!("the model is for another space, since {error}"))?;
            let level = |(level, setting): (usize, &Setting)| {
                let known = setting.names.iter().find_map(|name| option.level_of(name).ok());
                // What no row can hold was never measured, and needs no cost.
                known
                    .or_else(|| (!solver.can_hold(&[(at, level as Level)])).then_some(0))
                    .map_or_else(|| option.level_of(&setting.names[0]), Ok)
            };
            Ok((at, space.options[at].settings.iter().enumerate().map(level).collect::<Result<Vec<Level>, String>>()?))
        };
        let levels: Vec<_> =
            self.options.iter().map(&mut translation).collect::<Result<_, String>>().map_err(InputError::new)?;
        let formulas = self.bound()?;
        Ok(move |row: &[Level]| {
            formulas
                .iter()
                .map(|formula| formula.cost(|option| levels[option].1[usize::from(row[levels[option].0])]))
                .sum()
        })
    }

    /// The table in a file with a last column `predicted`, or with one such for each of several costs.
    pub fn predict(&self, configurations: impl AsRef<Path>) -> Result<Configurations, InputError> {
        let (source, formulas) = (Source::read(configurations.as_ref())?, self.bound()?);
        let sheet = read_sheet(&source, &self.options.iter().map(|option| &*option.name).collect_vec())?;
        let columns: Vec<usize> = self.options.iter().map(|option| column_named(&sheet, &option.name)).try_collect()?;
        let title = |formula: &Formula| {
            if formulas.len() == 1 { "predicted".to_owned() } else { format!("predicted {}", formula.cost) }
        };
        let titles = self.formulas.iter().map(title).collect_vec();
        let kept =
            sheet.header.cells.iter().positions(|title| !title.is_empty() && !titles.contains(title)).collect_vec();
        let predicted = |row| {
            let text = |&column: &usize| sheet.text(row, Some(column)).unwrap_or_default();
            let levels = self.options.iter().zip(&columns).map(|(option, column)| option.level_of(text(column)));
            let levels: Vec<Level> = levels.try_collect().map_err(|message| sheet.error(row, message))?;
            let costs = formulas.iter().map(|formula| formula.cost(|option| levels[option]));
            let costs = costs.map(|cost| trimmed(cost, (7.0 - cost.log10().floor()).clamp(0.0, 18.0) as usize));
            Ok(kept.iter().map(|column| text(column).to_owned()).chain(costs).collect())
        };
        let rows = sheet.rows.iter().map(predicted).collect::<Result<_, InputError>>()?;
        Ok(Configurations {
            header: kept.iter().map(|&column| sheet.header.cells[column].clone()).chain(titles).collect(),
            rows,
        })
    }
}
