//! A deployment in plain words.

use std::fmt;

use itertools::Itertools;

use super::document::Document;
use super::figures::{counted, grouped, money, per_horizon, percent};
use crate::analysis::{Context, NoAnswer, PlannedCommitment, PlannedInstance, Recommendation};
use crate::base::units::money::HALF_CENT;
use crate::base::units::{Millis, Percent, Size};
use crate::catalog::{Kind, Provider};
use crate::deployment::Plan;

/// Longer lists are cut, and say so.
const MOST_LINES: usize = 12;

/// The suite, its demand and its deadline.
pub(super) fn introduce(document: &mut Document, context: &Context, deadline: Option<Millis>) {
    let deadline = deadline.map(|deadline| format!(", deadline {deadline}")).unwrap_or_default();
    let (runs, horizon) =
        (grouped(context.runs, if context.runs < 10.0 { 2 } else { 0 }), per_horizon(context.horizon));
    document.heading(format!("{}: {runs} runs {horizon} ({}){deadline}", context.name, context.demand));
}

pub(super) fn conclude(document: &mut Document, context: &Context) {
    document.paragraph(small_print(&context.notes, &context.prices, &context.currency, context.horizon));
}

/// The assumptions, and the dates of the prices.
pub(super) fn small_print(notes: &[String], prices: &[Provider], currency: &str, horizon: Millis) -> String {
    let prices = prices.iter().map(dated);
    let prices = format!("Money is {currency} {}. Prices: {}.", per_horizon(horizon), prices.unique().join("; "));
    notes.iter().chain([&prices]).join(" ")
}

/// As `small_print`, in a section of its own and with the prices' sources.
pub(super) fn assumptions(document: &mut Document, notes: &[String], prices: &[Provider], unit: &str) {
    let price = |provider: &Provider| {
        let source = provider.source.as_ref().map(|source| format!(" Source: {source}")).unwrap_or_default();
        format!("Prices: {}.{source}", dated(provider))
    };
    document.section("Assumptions and prices");
    let money = format!("Money is {unit}. Overprovisioning is what is paid for and not used.");
    document.list([money].into_iter().chain(notes.iter().cloned()).chain(prices.iter().map(price).unique()).collect());
}

fn dated(provider: &Provider) -> String {
    let region = provider.region.as_ref().map(|region| format!(" {region}")).unwrap_or_default();
    let date = provider.as_of.as_ref().map_or("undated".to_owned(), |date| format!("as of {date}"));
    format!("{}{region}, {date}", provider.catalog)
}

/// "USD a year".
pub(super) fn unit(context: &Context) -> String {
    format!("{} {}", context.currency, per_horizon(context.horizon))
}

/// What a row buys, in a few words.
pub(super) fn label(option: &Recommendation, context: &Context) -> String {
    let offers = option.instances.iter().map(|instance| &instance.offer).counts_by_order();
    let moved = option.instances.iter().filter(|instance| !instance.kept);
    let mut label = match (&option.instances[..], &offers[..]) {
        ([only], _) => format!("{} ({})", only.offer, only.size),
        (_, [_, _, _, _, ..]) => {
            let (count, types) = (moved.clone().count(), moved.clone().unique_by(|instance| &instance.offer).count());
            let kept = Some(option.instances.len() - count).filter(|&kept| kept > 0);
            let kept = kept.map(|kept| format!(" + {kept} kept")).unwrap_or_default();
            format!("{} of {types} type{}{kept}", counted(count, option.kind), if types == 1 { "" } else { "s" })
        }
        _ => offers.iter().map(|(offer, count)| format!("{count} x {offer}")).join(" + "),
    };
    if context.prices.iter().any(|provider| provider.name != option.provider) {
        label = format!("{} {label}", option.provider);
    }
    label += &format!(", {}", moved.map(|instance| &instance.billing).unique().join(" + "));
    for service in &option.services {
        label += &format!("; {}, {}", service.offer, service.billing);
    }
    label
}

trait CountsByOrder: Iterator + Sized {
    /// Each distinct item and its count, in order of first appearance.
    fn counts_by_order(self) -> Vec<(Self::Item, usize)>
    where
        Self::Item: Clone + Eq + std::hash::Hash,
    {
        let items = self.collect_vec();
        let counts = items.iter().cloned().counts();
        items.into_iter().unique().map(|item| (counts[&item], item)).map(|(count, item)| (item, count)).collect()
    }
}

impl<I: Iterator> CountsByOrder for I {}

fn cut(lines: impl ExactSizeIterator<Item = String>, noun: &str) -> Vec<String> {
    let hidden = lines.len().saturating_sub(MOST_LINES);
    let more = (hidden > 0)
        .then(|| format!("... and {}; --format json has them all", counted(hidden, format!("more {noun}"))));
    lines.take(MOST_LINES).chain(more).collect()
}

/// What to buy, line by line.
pub(super) fn purchases(option: &Recommendation) -> Vec<String> {
    let describe = |instance: &PlannedInstance| {
        if instance.kept {
            return format!("{} runner with {}, as today", instance.offer, instance.size);
        }
        let life = match (option.kind, instance.copies) {
            (Kind::Container, _) => "one for each job".to_owned(),
            (_, 0) => "started for each run".to_owned(),
            (_, 1) => "left on between runs".to_owned(),
            (_, copies) => format!("left on in {copies} copies, since runs overlap"),
        };
        format!("{} {} with {}, {life}", instance.offer, option.kind, instance.size)
    };
    let instances = option.instances.iter().map(describe).counts_by_order();
    let mut lines = cut(instances.into_iter().map(|(instance, count)| format!("{count} x {instance}")), "size");
    for service in &option.services {
        lines.push(format!(
            "{} supplies each {}, up to {} at once",
            service.offer,
            service.service,
            counted(service.slots, "slot")
        ));
    }
    lines.extend(option.commitments.iter().map(commitment));
    let discount: f64 = option.charges.iter().map(|charge| charge.discount).sum();
    lines.extend(
        (discount >= HALF_CENT)
            .then(|| format!("free minutes or sustained use take {} off the list price", money(discount))),
    );
    lines
}

/// What a commitment is to.
pub(super) fn amount(count: Option<usize>, size: Size) -> String {
    match count {
        Some(count) if size == Size::ZERO => counted(count, "slot"),
        Some(count) => format!("{} ({size})", counted(count, "instance")),
        None => size.to_string(),
    }
}

fn commitment(commitment: &PlannedCommitment) -> String {
    let PlannedCommitment { offer, billing, term, .. } = commitment;
    let what = amount(commitment.count, commitment.size);
    let pooled = if commitment.commitment == "hourly" { ", pooled over each clock hour" } else { "" };
    let rest = if commitment.overflows { "; the peaks are pay-as-you-go" } else { "" };
    format!("commit to {what} of {offer} for {term} ({billing}){pooled}{rest}")
}

fn shards(option: &Recommendation) -> usize {
    option.jobs.iter().filter(|job| !job.tests.is_empty()).count()
}

/// How the jobs are ordered, in a word or two.
pub(super) fn plan_name(option: &Recommendation) -> String {
    if shards(option) > 0 { counted(shards(option), "shard") } else { option.plan.to_string() }
}

/// How the jobs are ordered, in a sentence.
pub(super) fn plan(option: &Recommendation) -> String {
    let edges =
        option.jobs.iter().filter(|job| job.start < job.end).flat_map(|job| [(job.start, 1), (job.end, -1)]).sorted();
    let widest = edges.scan(0, |running, (_, change)| Some((*running += change, *running).1)).max().unwrap_or(1);
    let stages = counted(option.jobs.iter().filter_map(|job| job.stage).max().map_or(0, |last| last + 1), "stage");
    let order = match option.plan {
        Plan::Current => format!("Keep today's {stages}"),
        Plan::Stages => format!("Regroup the jobs into {stages}"),
        Plan::Free => "Drop the barriers and start each job at its own time".to_owned(),
    };
    let shards = shards(option);
    let order = match shards {
        0 => order,
        _ if shards == option.jobs.len() && option.jobs.iter().all(|job| job.stage.unwrap_or(0) == 0) => {
            format!("Split the tests into {}", counted(shards, "shard"))
        }
        _ => format!("{order}, with the tests in {}", counted(shards, "shard")),
    };
    format!("{order}. At most {} at once, and a run takes {}", counted(widest as usize, "job"), duration(option))
}

/// How long a run takes, and how surely.
pub(super) fn duration(option: &Recommendation) -> String {
    let Some(odds) = option.odds else { return option.duration.to_string() };
    let late = odds.chance_late.filter(|&late| late > 0.0).map(|late| format!("; {} miss the deadline", percent(late)));
    format!(
        "{} on average (median {}, and at most {} in {} of runs{})",
        rough(option.duration),
        rough(odds.median_duration),
        rough(odds.duration_at_confidence),
        Percent(odds.confidence),
        late.unwrap_or_default()
    )
}

/// A time that varies, to a tenth of a second.
pub(super) fn rough(time: Millis) -> Millis {
    Millis(time.0 / 100 * 100)
}

/// Which jobs start when.
pub(super) fn timetable(option: &Recommendation) -> Vec<String> {
    let shows_instance = option.instances.len() > 1 && option.kind != Kind::Container;
    let by_start = option.jobs.iter().sorted_by_key(|job| (job.stage, job.start)).collect_vec();
    let waves = by_start.chunk_by(|a, b| (a.stage, a.start) == (b.stage, b.start)).collect_vec();
    let line = |jobs: &&[&crate::analysis::PlannedJob]| {
        let name = |job: &&crate::analysis::PlannedJob| {
            if shows_instance { format!("{} on {}", job.name, job.instance) } else { job.name.clone() }
        };
        let more =
            if jobs.len() > MOST_LINES { format!(" and {} more", jobs.len() - MOST_LINES) } else { String::new() };
        format!(
            "at {}: {}{more}",
            if option.odds.is_some() { rough(jobs[0].start) } else { jobs[0].start },
            jobs.iter().take(MOST_LINES).map(name).join(", ")
        )
    };
    cut(waves.iter().map(line), "start")
}

/// Why the second option lost to the first.
pub(super) fn why_it_lost(first: &Recommendation, second: &Recommendation, context: &Context) -> String {
    let more = |of: fn(&Recommendation) -> f64| of(second) - of(first);
    let (overall, unused) = (more(|option| option.cost.overall), more(|option| option.cost.overprovisioning));
    let name = format!("The runner-up, {},", label(second, context));
    if context.objective == crate::solver::Objective::Overprovisioning && unused >= HALF_CENT {
        let side = if overall < 0.0 { "less" } else { "more" };
        return format!(
            "{name} leaves {} more unused, and costs {} {side} overall.",
            money(unused),
            money(overall.abs())
        );
    }
    if overall < HALF_CENT {
        return format!(
            "{name} costs the same, but needs a larger change to the plan, more instances or a longer run."
        );
    }
    if first.cost.testing < HALF_CENT {
        return format!("{name} costs {} more: option 1 runs its tests for free.", money(overall));
    }
    let slots = |option: &Recommendation| {
        option.capacities.iter().filter(|bill| bill.capacity == "slot").map(|bill| bill.cost.overall).sum::<f64>()
    };
    let idle = |option: &Recommendation| 100.0 * option.cost.overprovisioning / option.cost.overall.max(1e-9);
    let work = more(|option| option.cost.execution + option.cost.teardown);
    // The same work costs more at a higher price, setup included; what is left of setup is more instances to start.
    let dearer = work / (first.cost.execution + first.cost.teardown).max(1e-9);
    let reasons = [
        (slots(second) - slots(first), format!("its service's slots alone cost {}", money(slots(second)))),
        (unused, format!("{:.0}% of what it pays for goes unused, against {:.0}%", idle(second), idle(first))),
        (
            work + dearer * first.cost.setup,
            format!("the capacity that the tests use costs {:.0}% more", 100.0 * dearer),
        ),
        (
            more(|option| option.cost.setup) - dearer * first.cost.setup,
            "it spends more on starting and setting up instances".to_owned(),
        ),
    ];
    let reason = reasons.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map(|reason| reason.1).unwrap_or_default();
    format!("{name} costs {} more: {reason}.", money(overall))
}

pub(super) fn why_none(obstacle: Option<impl fmt::Display>) -> String {
    obstacle.map_or_else(
        || {
            "No deployment was found in the time allowed, but none is ruled out: a longer --time-limit may find one."
                .to_owned()
        },
        |obstacle| format!("Proved impossible: {obstacle}."),
    )
}

impl fmt::Display for NoAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&why_none(self.obstacle.as_ref()))?;
        match self.shortest_deadline {
            Some(shortest) if shortest.proved => {
                write!(formatter, " The shortest deadline that can be met is {}.", shortest.deadline)
            }
            Some(shortest) => {
                write!(formatter, " The shortest deadline for which one was found is {}.", shortest.deadline)
            }
            None => Ok(()),
        }
    }
}
