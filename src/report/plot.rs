//! Small plots in text.

use super::figures::grouped;
use crate::base::units::{Millis, trimmed};
use crate::cost::Profile;

/// Setup, execution, teardown, and what is contracted but unused.
const MARKS: [char; 4] = ['░', '█', '▒', '·'];

fn columns() -> usize {
    (*super::document::WIDTH - 12).min(72)
}

fn frame(title: String, rows: Vec<(String, String)>) -> Vec<String> {
    [title].into_iter().chain(rows.into_iter().map(|(label, row)| format!("{label:>10} │{row}"))).collect()
}

fn baseline(from: &str, to: &str) -> [String; 2] {
    [
        format!("{:>10} └{}", "", "─".repeat(columns())),
        format!("{:>12}{from}{to:>width$}", "", width = columns().saturating_sub(from.chars().count())),
    ]
}

/// Each capacity over time, stacked by phase under what is contracted.
pub(super) fn usage_profiles(profiles: &[Profile], span: &str) -> Vec<String> {
    const ROWS: usize = 5;
    let [setup, execution, teardown, unused] = MARKS;
    let mut lines =
        vec![format!("Usage over {span}:  {setup} setup  {execution} execution  {teardown} teardown  {unused} unused")];
    let end = profiles.iter().filter_map(|profile| profile.steps.last()).map(|step| step.to).max().unwrap_or_default();
    for profile in profiles {
        let top = profile.top();
        let mark = |row: usize, column: usize| {
            let time = end.scaled((column as f64 + 0.5) / columns() as f64);
            let step = profile.steps[profile.steps.partition_point(|step| step.from <= time).saturating_sub(1)];
            let [setup, execution, teardown, ..] = step.used;
            let level = top * (row as f64 + 0.5) / ROWS as f64;
            let stack = [
                (execution, MARKS[1]),
                (execution + setup, MARKS[0]),
                (execution + setup + teardown, MARKS[2]),
                (step.contracted, MARKS[3]),
            ];
            stack.into_iter().find(|layer| level < layer.0).map_or(' ', |layer| layer.1)
        };
        let row = |row: usize| {
            let label = match row {
                _ if row == ROWS - 1 => trimmed(top, 2),
                _ if row == ROWS / 2 => profile.capacity().to_owned(),
                0 => "0".to_owned(),
                _ => String::new(),
            };
            (label, (0..columns()).map(|column| mark(row, column)).collect())
        };
        lines.extend(frame(String::new(), (0..ROWS).rev().map(row).collect()));
    }
    lines.extend(baseline(&Millis::ZERO.to_string(), &end.to_string()));
    lines
}

pub(super) struct Axis<'a> {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) label: &'a dyn Fn(f64) -> String,
}

pub(super) struct Series<'a> {
    pub(super) mark: char,
    /// Whether the area below it is marked too.
    pub(super) fills: bool,
    pub(super) value: &'a dyn Fn(f64) -> Option<f64>,
}

/// Money, from zero up, along an axis. Earlier series are drawn on top.
pub(super) fn chart(title: &str, axis: &Axis, series: &[Series]) -> Vec<String> {
    const ROWS: usize = 10;
    let at = |column: usize| axis.from + (axis.to - axis.from) * column as f64 / (columns() - 1) as f64;
    let values: Vec<Vec<Option<f64>>> =
        series.iter().map(|series| (0..columns()).map(|column| (series.value)(at(column))).collect()).collect();
    let top = values.iter().flatten().flatten().copied().fold(1e-9, f64::max);
    let mark = |row: usize, column: usize| {
        let is_here = |(series, values): &(&Series, &Vec<Option<f64>>)| {
            let level = values[column].map(|value| ((value / top * ROWS as f64).round() as usize).max(1));
            level.is_some_and(|level| level == row || series.fills && level > row)
        };
        series.iter().zip(&values).find(is_here).map_or(' ', |(series, _)| series.mark)
    };
    let label = |row: usize| {
        if row.is_multiple_of(ROWS / 2) {
            grouped(top * row as f64 / ROWS as f64, if top < 100.0 { 2 } else { 0 })
        } else {
            String::new()
        }
    };
    let rows = (1..=ROWS).rev().map(|row| (label(row), (0..columns()).map(|column| mark(row, column)).collect()));
    let mut lines = frame(title.to_owned(), rows.collect());
    lines.extend(baseline(&(axis.label)(axis.from), &(axis.label)(axis.to)));
    lines
}
