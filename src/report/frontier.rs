//! Cost against deadline.

use super::document::{Document, Table};
use super::figures::{money, percent, small_money, two_parts};
use super::plot::{Axis, Series, chart};
use super::{recommend, words};
use crate::analysis::{Context, Frontier, FrontierPoint};
use crate::base::units::Millis;

pub(super) fn document(frontier: &Frontier) -> Document {
    let (context, points) = (&frontier.context, &frontier.points);
    let mut document = Document::with_data(recommend::data(points.iter().map(|point| &point.recommendation), context));
    words::introduce(&mut document, context, None);
    if let Some(no_answer) = &frontier.no_answer {
        document.paragraph(no_answer.to_string());
    }
    if let Some(cheapest) = points.last() {
        steps(&mut document, points, context);
        let beyond = if frontier.last_is_optimal { "waiting saves no more" } else { "no further saving was found" };
        let between = if frontier.complete {
            ""
        } else {
            " Deadlines were sampled, so there may be further steps between these."
        };
        document.paragraph(format!(
            "Each row is the best found from its deadline to the next row's. Past {}, {beyond}.{between}",
            cheapest.deadline
        ));
    }
    words::conclude(&mut document, context);
    document
}

/// The chart and the table.
pub(super) fn steps(document: &mut Document, points: &[FrontierPoint], context: &Context) {
    document.chart(super::chart::curves::frontier(points, context));
    let value = |point: &FrontierPoint| context.objective.of(point.recommendation.cost);
    let mut table = Table::new(&["deadline", "option", "overall", "overprov.", "one run", "could save"], &[1]);
    for point in points {
        let option = &point.recommendation;
        let gap = match point.lower_bound {
            _ if point.optimal => "optimal".to_owned(),
            ..0.005 => "unknown".to_owned(),
            bound => percent(1.0 - bound / value(point)),
        };
        let [overall, unused] = [option.cost.overall, two_parts(option.cost)[1]].map(money);
        table.push([
            point.deadline.round_up(Millis(100)).to_string(),
            words::label(option, context),
            overall,
            unused,
            small_money(option.cost_per_run),
            gap,
        ]);
    }
    document.table(table);
    if let [fastest, .., cheapest] = points {
        let at = |seconds: f64| points.iter().rfind(|point| point.deadline.seconds() <= seconds + 1e-6).map(value);
        let axis = Axis {
            from: fastest.deadline.seconds(),
            to: cheapest.deadline.seconds(),
            label: &|seconds| Millis((seconds.round() * 1000.0) as i64).to_string(),
        };
        document.drawing(chart(
            &format!("{} cost by deadline", context.objective),
            &axis,
            &[Series { mark: '█', fills: true, value: &at }],
        ));
    }
}
