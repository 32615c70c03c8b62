//! Cost against deadline, and against hours of use.

use itertools::Itertools;

use super::{Align, Chart, Ink, Point, Scale, Shape};
use crate::analysis::{Breakeven, Context, FrontierPoint};
use crate::base::units::Millis;
use crate::report::figures::{grouped, money};
use crate::report::words::{self, rough};

const TOP: f64 = 22.0;

/// A label beside `x`, on the side that has room.
fn beside(chart: &mut Chart, (x, y): Point, text: String) {
    let (x, align) = if x < 0.5 { (x + 0.02, Align::Start) } else { (x - 0.02, Align::End) };
    chart.text((x, y), align, text);
}

pub(in crate::report) fn frontier(points: &[FrontierPoint], context: &Context) -> Chart {
    const BOTTOM: f64 = 240.0;
    let unit = words::unit(context);
    let mut chart =
        Chart::new("frontier", format!("The best {} cost found for each deadline, in {unit}", context.objective));
    // A rush that costs many times more would flatten the rest. The table has it.
    let usual = points.iter().rfind(|point| Some(point.deadline) <= context.deadline).or(points.last());
    let usual = usual
        .map(|point| &point.recommendation)
        .into_iter()
        .chain(&context.current)
        .map(|option| context.objective.of(option.cost));
    let most = Some(5.0 * usual.fold(0.0, f64::max)).filter(|&most| most > 0.0).unwrap_or(f64::INFINITY);
    let points = &points[points.partition_point(|point| context.objective.of(point.recommendation.cost) > most)..];
    let options = points.iter().map(|point| &point.recommendation).chain(&context.current);
    let value = |option: &crate::analysis::Recommendation| context.objective.of(option.cost);
    let longest = options.clone().map(|option| option.takes()).chain(context.deadline).max().unwrap_or_default();
    let time = Scale::time(longest.scaled(1.1));
    let y = chart.left_axis(&Scale::numbers(1.05 * options.map(value).fold(0.0, f64::max), 5), TOP, BOTTOM);
    chart.bottom_axis(&time, BOTTOM);
    if let Some(deadline) = context.deadline {
        chart.draw(Shape::Dashed((time.at(deadline), 4.0), (time.at(deadline), BOTTOM)), Ink::Text);
        beside(&mut chart, (time.at(deadline), 13.0), format!("deadline {}", rough(deadline)));
    }
    let corners = points.iter().map(|point| (time.at(point.deadline), y(value(&point.recommendation)))).collect_vec();
    let ends = corners.iter().skip(1).map(|corner| corner.0).chain([1.0]);
    chart
        .draw(Shape::Line(corners.iter().zip(ends).flat_map(|(&(x, y), end)| [(x, y), (end, y)]).collect()), Ink::Line);
    let hint = |option| {
        format!("{}: {} {unit}, within {}", words::label(option, context), money(value(option)), rough(option.takes()))
    };
    for (point, &corner) in points.iter().zip(&corners) {
        chart.explain(Shape::Dot(corner), Ink::Line, hint(&point.recommendation));
    }
    chart.legend.push((Ink::Line, "best option".to_owned()));
    if let Some(today) = &context.current {
        chart.explain(
            Shape::Dot((time.at(today.takes()), y(value(today)))),
            Ink::Text,
            format!("Today, {}", hint(today)),
        );
        chart.legend.push((Ink::Text, "today".to_owned()));
    }
    chart
}

pub(in crate::report) fn breakeven(point: &Breakeven, row: usize, currency: &str) -> Chart {
    const BOTTOM: f64 = 170.0;
    let title = format!("{}, {}: {currency} a year, by hours of use", point.offer, point.billing);
    let (mut chart, year) = (Chart::new(&format!("breakeven-{row}"), title), Millis::YEAR.hours());
    chart.legend = vec![(Ink::Metered, "pay-as-you-go".to_owned()), (Ink::Reserved, "pre-invoiced".to_owned())];
    let y = chart.left_axis(
        &Scale::numbers(1.05 * point.curve.iter().copied().fold(point.yearly_cost, f64::max), 4),
        TOP,
        BOTTOM,
    );
    chart.bottom_axis(&Scale::numbers(year, 5), BOTTOM);
    let (today, hours) = ((point.hours_today / year).min(1.0), grouped(point.hours_today, 0));
    chart.draw(Shape::Dashed((today, 4.0), (today, BOTTOM)), Ink::Text);
    beside(&mut chart, (today, 13.0), format!("today: {hours} hours"));
    let curve = point.curve.iter().enumerate().map(|(at, &cost)| (at as f64 / (point.curve.len() - 1) as f64, y(cost)));
    let metered = money(point.yearly_cost + point.yearly_saving);
    chart.explain(
        Shape::Line(curve.collect()),
        Ink::Metered,
        format!("pay-as-you-go: {metered} {currency} a year at today's demand"),
    );
    let (level, reserved) =
        (y(point.yearly_cost), format!("{}: {} {currency} a year", point.billing, money(point.yearly_cost)));
    chart.explain(Shape::Line(vec![(0.0, level), (1.0, level)]), Ink::Reserved, reserved);
    if let Some(hours) = point.hours_per_year {
        chart.explain(
            Shape::Dot((hours / year, level)),
            Ink::Text,
            format!("Break-even: {} hours a year", grouped(hours, 1)),
        );
        chart.legend.push((Ink::Text, "break-even".to_owned()));
    }
    chart
}
