//! What recorded jobs cost at list prices, and how that compares with GitHub's usage report.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::Imported;
use super::runners::Runners;
use crate::base::input::plain;
use crate::base::units::{Millis, trimmed};
use crate::history::{History, Name, Run, UsageRow};

/// Minutes, and their cost in USD.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Billed {
    /// Each job's are rounded as its provider does.
    pub minutes: f64,
    /// At list prices, before included minutes.
    pub gross: f64,
    /// What was paid. Only a usage report of 2025 or later says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net: Option<f64>,
}

/// One workflow of the listings.
#[derive(Debug, Clone, Serialize)]
pub struct BilledWorkflow {
    /// Absent where the listings do not name it, or the report does not tell workflows apart.
    pub name: Option<String>,
    /// How many of its runs are listed.
    pub runs: usize,
    /// What its listed jobs come to.
    pub predicted: Billed,
    /// What the usage report has for it, on the days of those runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed: Option<Billed>,
    /// Why the two differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanation: Vec<String>,
}

impl Billed {
    /// Millionths drop the noise of floating-point sums.
    fn new(minutes: f64, gross: f64, net: Option<f64>) -> Billed {
        let round = |sum: f64| (sum * 1e6).round() / 1e6 + 0.0;
        Billed { minutes: round(minutes), gross: round(gross), net: net.map(round) }
    }

    /// Absent where no job ran on a runner with a price.
    pub(super) fn of_runs<'a>(runs: impl IntoIterator<Item = &'a Run>, runners: &Runners) -> Option<Billed> {
        let billed = runs.into_iter().flat_map(|run| &run.attempts).filter_map(|attempt| {
            let offer = runners.offer(attempt.runner.as_ref()?)?;
            let billing = &offer.billings[offer.pay_as_you_go()?];
            let time = billing.billed(attempt.length() + offer.billed_startup);
            Some((time, (billing.price + offer.disk_price()).of_size(offer.smallest()) * time.hours()))
        });
        let (time, gross) = billed.reduce(|sum, job| (sum.0 + job.0, sum.1 + job.1))?;
        Some(Billed::new(time.over(Millis::MINUTE), gross, None))
    }

    pub(super) fn of_usage<'a>(rows: impl IntoIterator<Item = &'a UsageRow> + Clone) -> Billed {
        let sum = |of: fn(&UsageRow) -> f64| rows.clone().into_iter().map(of).sum();
        Billed::new(sum(|row| row.minutes), sum(|row| row.gross), rows.clone().into_iter().map(|row| row.net).sum())
    }
}

/// Each workflow's minutes, and those of the usage report where there is one.
pub(super) fn by_workflow(history: &History, runners: &Runners, usage: Option<&[UsageRow]>) -> Vec<BilledWorkflow> {
    let is_by_workflow =
        usage.is_none_or(|rows| rows.iter().any(|row| row.workflow_name.is_some() || row.workflow_path.is_some()));
    let mut workflows: BTreeMap<Option<&Name>, Vec<&Run>> = BTreeMap::new();
    for run in history.runs.iter().filter(|run| run.is_from_ci()) {
        workflows.entry(run.workflow.as_ref().filter(|_| is_by_workflow)).or_default().push(run);
    }
    let workflow = |(name, runs): (Option<&Name>, Vec<&Run>)| {
        let predicted = Billed::of_runs(runs.iter().copied(), runners).unwrap_or_default();
        let mut workflow = BilledWorkflow {
            name: name.map(|name| name.to_string()),
            runs: runs.len(),
            predicted,
            billed: None,
            explanation: Vec::new(),
        };
        if let Some(usage) = usage {
            workflow.compare(&runs, &rows_of(name, history, usage), history, runners);
        }
        workflow
    };
    workflows.into_iter().map(workflow).collect()
}

/// The report's rows for a workflow of this repository, as far as the listings say which that is.
fn rows_of<'a>(name: Option<&Name>, history: &History, usage: &'a [UsageRow]) -> Vec<&'a UsageRow> {
    let listing = history.listings.iter().find(|listing| listing.run.workflow.as_ref() == name);
    let repository = history.listings.iter().find_map(|listing| listing.repository.as_deref()?.rsplit('/').next());
    let is_of_repository = |row: &&UsageRow| {
        repository.zip(row.repository.as_deref()).is_none_or(|(own, its)| own.eq_ignore_ascii_case(its))
    };
    let is_of_workflow = |row: &&UsageRow| {
        let Some(name) = name else { return true };
        match (listing.and_then(|listing| listing.path.as_deref()), row.workflow_path.as_deref(), &row.workflow_name) {
            (Some(own), Some(its), _) => own == its,
            (_, _, Some(its)) => **name == **its,
            // A workflow without a `name` goes by its path, and most others have a file that is named like them.
            (_, Some(its), None) => {
                **name == *its || its.rsplit(['/', '.']).nth(1).is_some_and(|stem| plain(stem) == plain(name))
            }
            (_, None, None) => false,
        }
    };
    usage.iter().filter(is_of_repository).filter(is_of_workflow).collect()
}

fn day(time: Millis) -> Option<Date> {
    Some(TimeZone::UTC.to_datetime(jiff::Timestamp::from_millisecond(time.0).ok()?).date())
}

impl BilledWorkflow {
    fn compare(&mut self, runs: &[&Run], rows: &[&UsageRow], history: &History, runners: &Runners) {
        let attempts = || runs.iter().flat_map(|run| &run.attempts);
        let ends = attempts().flat_map(|attempt| [attempt.release(), attempt.end()]).minmax().into_option();
        let days = ends.and_then(|(first, last)| Some(day(first)?..=day(last)?));
        let is_in_time = |row: &&UsageRow| days.as_ref().zip(row.day).is_none_or(|(days, day)| days.contains(&day));
        let (hosted, own): (Vec<&UsageRow>, Vec<&UsageRow>) = rows.iter().partition(|row| !row.is_self_hosted);
        let (compared, other_days): (Vec<&UsageRow>, Vec<&UsageRow>) = hosted.into_iter().partition(is_in_time);
        let billed = Billed::of_usage(compared.iter().copied());
        let minutes = |rows: &[&UsageRow]| trimmed(rows.iter().map(|row| row.minutes).sum(), 1);
        let unpriced =
            attempts().filter(|attempt| attempt.runner.as_ref().is_none_or(|label| runners.offer(label).is_none()));
        let unpriced: Millis = unpriced.map(|attempt| attempt.length().round_up(Millis::MINUTE)).sum();
        let reported = compared.iter().filter_map(|row| row.day).minmax().into_option();
        let is_unreported = |run: &&&Run| {
            reported.zip(run.trigger.and_then(day)).is_some_and(|((first, last), day)| !(first..=last).contains(&day))
        };
        let unreported = Billed::of_runs(runs.iter().filter(is_unreported).copied(), runners);
        let repositories = compared.iter().filter_map(|row| row.repository.as_ref()).unique().count();
        let (more, rate) = (billed.minutes - self.predicted.minutes, |sum: Billed| sum.gross / sum.minutes);
        let unexplained = more + unreported.map_or(0.0, |part| part.minutes);
        let reasons = [
            rows.is_empty().then(|| {
                "The report has no row for it: give the listing of runs too, which names its file.".to_owned()
            }),
            (!other_days.is_empty())
                .then(|| format!("{} billed minutes on other days are left out.", minutes(&other_days))),
            (!own.is_empty()).then(|| format!("{} free minutes on self-hosted runners are left out.", minutes(&own))),
            unreported.map(|part| {
                format!("{} predicted minutes are on days that the report lacks.", trimmed(part.minutes, 1))
            }),
            (unpriced > Millis::ZERO && more > 0.0).then(|| {
                format!("{} minutes on runners of unknown size are not predicted.", unpriced.over(Millis::MINUTE))
            }),
            (repositories > 1).then(|| {
                format!(
                    "The report has it in {repositories} repositories: give the listing of runs too, which names yours."
                )
            }),
            (unexplained > unpriced.over(Millis::MINUTE) && repositories <= 1).then(|| match history.gaps.is_empty() {
                true => "The rest is of runs or attempts of those days that are not among the listings.".to_owned(),
                false => "The listings are partial.".to_owned(),
            }),
            (unexplained < 0.0 && !compared.is_empty()).then(|| {
                "The report has less: it may end before the last runs were billed, or have been filtered.".to_owned()
            }),
            ((rate(billed) / rate(self.predicted) - 1.0).abs() > 0.01 && self.predicted.gross > 0.0).then(|| {
                let [theirs, ours] = [billed, self.predicted].map(|sum| trimmed(rate(sum), 4));
                format!("A minute cost {theirs} on average, and costs {ours} at the catalog's prices.")
            }),
        ];
        (self.billed, self.explanation) = (Some(billed), reasons.into_iter().flatten().collect());
    }
}

impl Imported {
    pub(super) fn bills_in_words(&self) -> Vec<String> {
        let minutes = |sum: Billed| trimmed(sum.minutes, 1);
        let total = self.billed.map(|sum| {
            let net = sum.net.map(|net| format!(", of which {net:.2} were paid")).unwrap_or_default();
            format!("Billed: {} minutes, {:.2} USD at list prices{net}.", minutes(sum), sum.gross)
        });
        let shown = self.workflows.iter().filter(|workflow| self.workflows.len() > 1 || workflow.billed.is_some());
        let workflow = |workflow: &BilledWorkflow| {
            let name = workflow.name.as_ref().map_or("All workflows".to_owned(), |name| format!("Workflow `{name}`"));
            let billed = workflow.billed.map(|sum| format!(" predicted, {} billed", minutes(sum))).unwrap_or_default();
            let runs = format!("{} run{}", workflow.runs, if workflow.runs == 1 { "" } else { "s" });
            let figures = format!("{name}: {runs}, {} minutes{billed}.", minutes(workflow.predicted));
            [&figures].into_iter().chain(&workflow.explanation).join(" ")
        };
        total.into_iter().chain(shown.map(workflow)).collect()
    }
}
