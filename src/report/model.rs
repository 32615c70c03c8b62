//! Cost models in words, and what was found of an array.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{counted, exact, money, percent};
use super::words;
use crate::analysis::Recommendations;
use crate::base::units::trimmed;
use crate::lab::model::{Condition, CostModel, Formula, Link, Term, Verified};

const MOST_TERMS: usize = 25;

fn condition(condition: &Condition, model: &CostModel) -> String {
    let Condition { option, settings } = condition;
    let all = model.options.iter().find(|known| known.name == *option).map_or(settings, |known| &known.settings);
    let is_numeric = all.iter().all(|setting| setting.parse::<f64>().is_ok());
    match &settings[..] {
        [only] => format!("{option} is {only}"),
        [.., last] if is_numeric && all.starts_with(settings) => format!("{option} is at most {last}"),
        [first, ..] if is_numeric && all.ends_with(settings) => format!("{option} is at least {first}"),
        _ if settings.len() + 1 == all.len() => {
            format!("{option} is not {}", all.iter().filter(|one| !settings.contains(one)).join(""))
        }
        _ => format!("{option} is {}", settings.join(" or ")),
    }
}

fn when(term: &Term, model: &CostModel) -> String {
    term.when.iter().map(|each| condition(each, model)).join(" and ")
}

/// To four significant digits.
fn figure(number: f64) -> String {
    trimmed(number, (3.0 - number.abs().log10().floor()).clamp(0.0, 12.0) as usize)
}

fn line(term: &Term, formula: &Formula, model: &CostModel) -> String {
    let amount = if formula.link == Link::Log { term.coefficient.exp() } else { term.coefficient };
    let p = term
        .p_value
        .map(|p| if p < 0.001 { " (p < 0.001)".to_owned() } else { format!(" (p = {p:.3})") })
        .unwrap_or_default();
    let verb = match formula.link {
        _ if term.when.is_empty() => return format!("start from {}", figure(amount)),
        Link::Log => "times",
        Link::Identity if amount < 0.0 => "minus",
        Link::Identity => "plus",
    };
    format!("{verb} {} if {}{p}", figure(amount.abs()), when(term, model))
}

pub(super) fn formulas(model: &CostModel) -> Document {
    let mut document = Document::with_data(Table::new(&["cost", "when", "coefficient", "p_value"], &[0, 1]));
    for formula in &model.formulas {
        document.heading(format!("{}, in {}:", formula.cost, counted(formula.terms.len(), "term")));
        let size = |term: &&Term| if term.when.is_empty() { f64::INFINITY } else { term.coefficient.abs() };
        let largest = formula.terms.iter().sorted_by(|a, b| size(b).total_cmp(&size(a))).take(MOST_TERMS);
        let more = formula
            .terms
            .len()
            .checked_sub(MOST_TERMS)
            .filter(|&more| more > 0)
            .map(|more| format!("... and {more} smaller ones"));
        document.list(largest.map(|term| line(term, formula, model)).chain(more).collect());
        for term in &formula.terms {
            let p_value = term.p_value.map(|p| format!("{p:e}")).unwrap_or_default();
            document.data.push([formula.cost.clone(), when(term, model), exact(term.coefficient), p_value]);
        }
        if let Some(quality) = formula.quality {
            document.paragraph(format!(
                "Cross-validated on {}: R² {:.3}, CV(RMSE) {:.3}, and a mean error of {}.{}",
                counted(quality.rows, "row"),
                quality.r_squared,
                quality.cv_rmse,
                percent(quality.relative_error),
                if quality.is_poor() {
                    " This model predicts poorly: measure more rows, or repeat noisy ones, before you rely on it."
                } else {
                    ""
                }
            ));
        }
    }
    model.remarks.iter().for_each(|remark| document.paragraph(remark));
    document
}

pub(super) fn verdict(verified: &Verified) -> Document {
    let Verified { passed, strength, rows, invalid, missing, examples } = verified;
    let mut document = Document::with_data(Table::new(&["rows", "strength", "invalid", "missing"], &[]));
    document.data.push([*rows, *strength, invalid.len(), *missing].map(|count| count.to_string()));
    if *passed {
        document
            .paragraph(format!("Valid: every {strength}-way combination is covered, in {}.", counted(*rows, "row")));
    }
    if !invalid.is_empty() {
        document.paragraph(format!("{} of {rows}:", counted(invalid.len(), "invalid row")));
        document.list(
            invalid
                .iter()
                .take(examples.len().max(10))
                .map(|(row, broken)| format!("row {row} breaks {broken}"))
                .collect(),
        );
    }
    if *missing > 0 {
        document.paragraph(format!(
            "{} in no valid row, such as:",
            counted(*missing, format!("{strength}-way combination"))
        ));
        document.list(examples.clone());
    }
    document
}

/// The best option at each strength of a matrix.
pub(super) fn strengths(results: &[Recommendations]) -> Document {
    let header = ["strength", "rows", "best option", "overall", "duration"];
    let (mut table, mut document) = (Table::new(&header, &[2]), Document::with_data(Table::new(&header, &[2])));
    results.iter().take(1).for_each(|first| words::introduce(&mut document, &first.context, None));
    for (result, matrix) in results.iter().filter_map(|result| Some((result, result.context.matrix?))) {
        let best = result.recommendations.first();
        let label = best.map_or_else(|| result.no_answer.iter().join(""), |best| words::label(best, &result.context));
        let names = [matrix.strength.to_string(), matrix.rows.to_string(), label];
        let figures = best.map(|best| [money(best.cost.overall), words::rough(best.takes()).to_string()]);
        table.push(names.clone().into_iter().chain(figures.unwrap_or_default()));
        document.data.push(
            names
                .into_iter()
                .chain(best.map(|best| [best.cost.overall, best.takes().seconds()].map(exact)).unwrap_or_default()),
        );
    }
    document.table(table);
    results.iter().take(1).for_each(|first| words::conclude(&mut document, &first.context));
    document
}
