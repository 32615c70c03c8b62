//! The ranked options.

use super::document::{Document, Table};
use super::figures::{exact, money, percent, small_money, two_parts};
use super::{detail, words};
use crate::analysis::{Context, Recommendation, Recommendations};
use crate::base::units::money::HALF_CENT;
use crate::base::units::{Millis, Percent};
use crate::solver::Objective;

pub(super) fn document(result: &Recommendations, show: Option<usize>) -> Document {
    let (context, options) = (&result.context, &result.recommendations);
    let mut document = Document::with_data(data(options.iter().chain(&context.current), context));
    words::introduce(&mut document, context, context.deadline);
    if let Some(no_answer) = &result.no_answer {
        document.paragraph(no_answer.to_string());
    }
    if let Some(best) = options.first() {
        ranking(&mut document, result);
        later_deadline(result).into_iter().for_each(|hint| document.paragraph(hint));
        match show.and_then(|rank| options.get(rank.checked_sub(1)?)) {
            Some(option) => {
                document.paragraph(format!(
                    "Option {}, for {} {}:",
                    option.rank.unwrap_or(1),
                    money(option.cost.overall),
                    context.currency
                ));
                detail::in_full(&mut document, option);
            }
            None => {
                document.paragraph(format!("The best option, for {} {}:", money(best.cost.overall), context.currency));
                detail::plan(&mut document, best);
            }
        }
        runners_up(&mut document, result);
    }
    words::conclude(&mut document, context);
    document
}

/// The table, and how sure it is. There must be an option.
pub(super) fn ranking(document: &mut Document, result: &Recommendations) {
    let (objective, options) = (result.context.objective, &result.recommendations);
    let (value, bound) = (objective.of(options[0].cost), result.lower_bound.unwrap_or(0.0));
    document.table(table(options, &result.context));
    let context = &result.context;
    let late = context
        .current
        .as_ref()
        .zip(context.deadline)
        .map(|(today, deadline)| today.takes() - deadline)
        .filter(|&late| late >= Millis::SECOND);
    let late =
        late.map(|late| format!(" Today's set-up misses the deadline by {}.", words::rough(late))).unwrap_or_default();
    document.paragraph(certainty(value, bound, result.optimal, objective, result.interrupted) + &late);
}

pub(super) fn later_deadline(result: &Recommendations) -> Option<String> {
    let (later, best) = (result.later_deadline.as_ref()?, result.recommendations.first()?.cost.overall);
    Some(format!(
        "A deadline that is {} later would save at least {} ({}) on option 1: {} then costs {} or less. Try --deadline {}s.",
        (later.deadline - result.context.deadline?).round_up(Millis::SECOND),
        money(best - later.overall),
        percent(1.0 - later.overall / best),
        later.provider,
        money(later.overall),
        later.deadline.seconds()
    ))
}

pub(super) fn runners_up(document: &mut Document, result: &Recommendations) {
    let best = &result.recommendations[0];
    if let Some(second) = result.recommendations.get(1) {
        document.paragraph(words::why_it_lost(best, second, &result.context));
    }
    if let Some(other) = &result.other_arch {
        document.paragraph(format!(
            "If the suite runs as fast on {0}, {1} would cost {2} and save {3} more: try --arch {0}.",
            other.arch,
            other.provider,
            money(other.overall),
            money(best.cost.overall - other.overall)
        ));
    }
}

/// How sure the best option is.
pub(super) fn certainty(value: f64, bound: f64, is_optimal: bool, objective: Objective, interrupted: bool) -> String {
    let (less, saved) = match objective {
        Objective::Overall => ("costs less", ""),
        Objective::Overprovisioning => ("overprovisions less", " of overprovisioning"),
    };
    if is_optimal {
        return format!("Option 1 is proved optimal: no deployment within these limits {less}.");
    }
    let stopped = if interrupted { "Interrupted, so this is the best so far. " } else { "" };
    if bound < HALF_CENT {
        return format!("{stopped}No bound is known on what another deployment could save on option 1.");
    }
    let gap = ((value - bound) * 100.0).ceil() / 100.0;
    format!(
        "{stopped}No other deployment can save more than {}{saved} ({}) on option 1.",
        money(gap),
        percent(gap / value)
    )
}

fn saving(option: &Recommendation, context: &Context) -> Option<f64> {
    context.current.as_ref().map(|today| today.cost.overall - option.cost.overall)
}

fn table(options: &[Recommendation], context: &Context) -> Table {
    let odds = options.iter().find_map(|option| option.odds);
    let duration = odds.map_or("duration".to_owned(), |odds| format!("{} within", Percent(odds.confidence)));
    let header = ["#", "option", "plan", "overall", "testing", "overprov.", "one run", &duration, "saving"];
    let mut table = Table::new(&header, &[1, 2]);
    for option in options.iter().chain(&context.current) {
        let [testing, unused] = two_parts(option.cost).map(money);
        table.push([
            option.rank.map_or("now".to_owned(), |rank| rank.to_string()),
            words::label(option, context),
            words::plan_name(option),
            money(option.cost.overall),
            testing,
            unused,
            small_money(option.cost_per_run),
            option.odds.map_or(option.duration, |odds| words::rough(odds.duration_at_confidence)).to_string(),
            option.rank.and(saving(option, context)).map(money).unwrap_or_default(),
        ]);
    }
    if context.current.is_some() { table } else { table.without(header.len() - 1) }
}

pub(super) fn data<'a>(options: impl Iterator<Item = &'a Recommendation>, context: &Context) -> Table {
    let header = [
        "rank",
        "option",
        "plan",
        "overall",
        "testing",
        "setup",
        "execution",
        "teardown",
        "overprovisioning",
        "cost_per_run",
        "duration",
        "saving",
        "currency",
        "duration_at_confidence",
    ];
    let mut table = Table::new(&header, &[1, 12]);
    for option in options {
        let cost = option.cost;
        let figures = [cost.overall, cost.testing, cost.setup, cost.execution, cost.teardown, cost.overprovisioning];
        let names = [
            option.rank.map_or("current".to_owned(), |rank| rank.to_string()),
            words::label(option, context),
            option.plan.to_string(),
        ];
        let figures = figures.into_iter().chain([option.cost_per_run, option.duration.seconds()]).map(exact);
        table.push(names.into_iter().chain(figures).chain([
            saving(option, context).map(exact).unwrap_or_default(),
            context.currency.clone(),
            exact(option.takes().seconds()),
        ]));
    }
    table
}
