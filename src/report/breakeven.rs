//! When reserving pays.

use super::document::{Document, Table};
use super::figures::{exact, grouped, money, percent};
use super::plot::{Axis, Series, chart};
use super::words;
use crate::analysis::{Breakeven, Breakevens, Context};
use crate::base::units::Millis;

const MOST_ROWS: usize = 20;
const MOST_PLOTS: usize = 2;

pub(super) fn document(result: &Breakevens) -> Document {
    let (context, points) = (&result.context, &result.breakevens);
    let mut document = Document::with_data(data(points));
    words::introduce(&mut document, context, context.deadline);
    if points.is_empty() {
        document.paragraph("No offer here has both a pay-as-you-go and a pre-invoiced billing.");
    } else {
        comparisons(&mut document, points, result.runs_per_month, context);
    }
    if !result.best_choices.is_empty() {
        document.paragraph(
            "Across offers, with the plan free to change, the best choice at each number of evenly spaced runs:",
        );
        let mut table = Table::new(&["runs a month", "best choice", "overall there"], &[1]);
        for choice in &result.best_choices {
            let from = format!("from {}", grouped(choice.from_runs_per_month as f64, 0));
            table.push([from, words::label(&choice.option, context), money(choice.option.cost.overall)]);
        }
        document.table(table);
    }
    words::conclude(&mut document, context);
    document
}

pub(super) fn comparisons(document: &mut Document, points: &[Breakeven], runs_per_month: f64, context: &Context) {
    document.paragraph("With today's plan, committing to what one run needs beats pay-as-you-go from:");
    document.table(table(&points[..points.len().min(MOST_ROWS)]));
    let more = if points.len() > MOST_ROWS {
        format!(" {} more are in --format json or csv.", points.len() - MOST_ROWS)
    } else {
        String::new()
    };
    document.paragraph(format!(
        "Hours are billed hours, and the runs in the table are evenly spaced.{more} With the stated {} runs a month as they really fall, where runs at once cannot all use one commitment:",
        grouped(runs_per_month, 0)
    ));
    document.list(points.iter().take(MOST_ROWS).map(standing).collect());
    for (row, point) in (1..=MOST_PLOTS).zip(points) {
        document.drawing(curves(point, row));
        document.chart(super::chart::curves::breakeven(point, row, &context.currency));
    }
}

fn table(points: &[Breakeven]) -> Table {
    let mut table = Table::new(&["#", "commitment", "a year", "hours a year", "utilization", "runs a month"], &[1]);
    for (row, point) in points.iter().enumerate() {
        let again = point.always_from_runs_per_month.filter(|&again| Some(again) != point.runs_per_month);
        let runs = |runs: usize| {
            grouped(runs as f64, 0)
                + &again.map(|again| format!(", for good from {}", grouped(again as f64, 0))).unwrap_or_default()
        };
        let figures = [
            point.hours_per_year.map(|hours| grouped(hours, 1)),
            point.utilization.map(percent),
            point.runs_per_month.map(runs),
        ];
        let name = format!(
            "{}, {}: {} for {}",
            point.offer,
            point.billing,
            words::amount(point.count, point.size),
            point.term
        );
        table.push(
            [(row + 1).to_string(), name, money(point.yearly_cost)]
                .into_iter()
                .chain(figures.map(|figure| figure.unwrap_or("never".to_owned()))),
        );
    }
    table
}

/// Where this team stands.
fn standing(point: &Breakeven) -> String {
    let verdict = match point.payback_month {
        Some(month) => format!("saves {} a year, and has paid for itself in month {month}", money(point.yearly_saving)),
        None => format!("loses {} a year, and never pays for itself", money(-point.yearly_saving)),
    };
    format!(
        "{}, {}: in use for {} hours a year, it {verdict}.",
        point.offer,
        point.billing,
        grouped(point.hours_today, 0)
    )
}

fn curves(point: &Breakeven, row: usize) -> Vec<String> {
    let year = Millis::YEAR.hours();
    let index = |hours: f64| (hours / year * (point.curve.len() - 1) as f64).round() as usize;
    let metered = |hours: f64| point.curve.get(index(hours)).copied();
    let today = |hours: f64| metered(hours).filter(|_| (hours - point.hours_today).abs() <= year / 140.0);
    let series = [
        Series { mark: '◆', fills: false, value: &today },
        Series { mark: '─', fills: false, value: &|_| Some(point.yearly_cost) },
        Series { mark: '•', fills: false, value: &metered },
    ];
    let axis = Axis { from: 0.0, to: year, label: &|hours| format!("{} hours", grouped(hours, 0)) };
    chart(&format!("Yearly cost of row {row}:  • pay-as-you-go  ─ pre-invoiced  ◆ this team"), &axis, &series)
}

fn data(points: &[Breakeven]) -> Table {
    let header = [
        "offer",
        "billing",
        "yearly_cost",
        "hours_per_year",
        "utilization",
        "runs_per_month",
        "hours_today",
        "yearly_saving",
        "payback_month",
    ];
    let mut table = Table::new(&header, &[0, 1]);
    for point in points {
        let [runs, month] = [point.runs_per_month, point.payback_month].map(|count| count.map(|count| count as f64));
        let figures = [
            Some(point.yearly_cost),
            point.hours_per_year,
            point.utilization,
            runs,
            Some(point.hours_today),
            Some(point.yearly_saving),
            month,
        ];
        table.push(
            [point.offer.clone(), point.billing.clone()]
                .into_iter()
                .chain(figures.map(|figure| figure.map_or("never".to_owned(), exact))),
        );
    }
    table
}
