//! The report for whoever pays: the decision first, and then the pictures behind it.

use itertools::Itertools;
use rayon::prelude::*;

use super::chart::{bars, gantt, usage};
use super::document::{Document, Table};
use super::figures::{counted, money, percent};
use super::{breakeven, detail, frontier, recommend, words};
use crate::analysis::{Context, Recommendation, Recommendations, Saving, Study};
use crate::base::units::money::HALF_CENT;
use crate::base::units::{Millis, Percent};
use crate::problem::Tweak;

const MOST_PICTURED: usize = 8;
const MOST_BREAKEVENS: usize = 6;

pub(super) fn study(study: &Study) -> Document {
    let (context, mut document) = (&study.ranking.context, decision(&study.ranking, None));
    if !study.savings.is_empty() {
        document.section("What would save the most next");
        savings(&mut document, &study.savings, context);
    }
    if !study.frontier.is_empty() {
        document.section("Cost against deadline");
        frontier::steps(&mut document, &study.frontier, context);
        document.paragraph("Only a few deadlines were searched, so there may be further steps between these.");
    }
    if !study.breakevens.is_empty() {
        document.section("When reserving pays");
        let runs = context.runs / context.horizon.over(Millis::MONTH);
        breakeven::comparisons(
            &mut document,
            &study.breakevens[..study.breakevens.len().min(MOST_BREAKEVENS)],
            runs,
            context,
        );
    }
    words::assumptions(&mut document, &context.notes, &context.prices, &words::unit(context));
    document
}

pub(super) fn ranking(result: &Recommendations, show: Option<usize>) -> Document {
    let (context, mut document) = (&result.context, decision(result, show));
    words::assumptions(&mut document, &context.notes, &context.prices, &words::unit(context));
    document
}

pub(super) fn cost(context: &Context) -> Document {
    let mut document = Document::default();
    words::introduce(&mut document, context, context.deadline);
    if let Some(today) = &context.current {
        document.lead(detail::todays_cost(today, context));
        pictures(&mut document, today, context);
    }
    words::assumptions(&mut document, &context.notes, &context.prices, &words::unit(context));
    document
}

fn decision(result: &Recommendations, show: Option<usize>) -> Document {
    let (context, options, mut document) = (&result.context, &result.recommendations, Document::default());
    document.data = recommend::data(options.iter().chain(&context.current), context);
    words::introduce(&mut document, context, context.deadline);
    result.no_answer.iter().for_each(|no_answer| document.lead(no_answer.to_string()));
    if let Some(best) = options.first() {
        document.lead(advice(best, context));
        recommend::later_deadline(result).into_iter().for_each(|hint| document.paragraph(hint));
        document.section("The options");
        let bar =
            |option: &Recommendation| (format!("{}: {}", name(option), words::label(option, context)), option.cost);
        document
            .chart(bars::costs(&options.iter().chain(&context.current).map(bar).collect_vec(), &words::unit(context)));
        recommend::ranking(&mut document, result);
        recommend::runners_up(&mut document, result);
        document.section("An option in full");
        let is_pictured = |option: &&Recommendation| option.rank <= Some(MOST_PICTURED) || option.rank == show;
        let in_full = |option: &Recommendation| {
            let (mut part, title) = (Document::default(), bar(option).0);
            part.paragraph(format!("{title}, for {} {}.", money(option.cost.overall), words::unit(context)));
            pictures(&mut part, option, context);
            (title, part)
        };
        let choices: Vec<_> = options.par_iter().filter(is_pictured).map(in_full).collect();
        document.picker(show.map_or(0, |rank| rank.clamp(1, choices.len()) - 1), choices);
    }
    if let Some(today) = &context.current {
        document.section("Today");
        document.paragraph(detail::todays_cost(today, context));
        pictures(&mut document, today, context);
    }
    document
}

fn name(option: &Recommendation) -> String {
    option.rank.map_or("Today".to_owned(), |rank| format!("Option {rank}"))
}

fn advice(best: &Recommendation, context: &Context) -> String {
    let today = context.current.as_ref();
    let is_late = |today: &Recommendation| context.deadline.is_some_and(|deadline| today.takes() > deadline);
    let cost = |option: &Recommendation| format!("{} {}", money(option.cost.overall), words::unit(context));
    if let Some(today) =
        today.filter(|today| (today.cost.overall - best.cost.overall).abs() < HALF_CENT && !is_late(today))
    {
        let label = words::label(today, context);
        return format!(
            "Keep today's set-up, {label}, for {}: nothing cheaper was found. {}",
            cost(today),
            takes(today)
        );
    }
    let against = today.map(|today| {
        let (saving, late) =
            (today.cost.overall - best.cost.overall, if is_late(today) { ", which misses the deadline" } else { "" });
        match saving {
            HALF_CENT.. => {
                format!(": {} ({}) less than today's set-up{late}", money(saving), percent(saving / today.cost.overall))
            }
            _ if saving < -HALF_CENT => format!(": {} more than today's set-up{late}", money(-saving)),
            _ => format!(": the same as today's set-up{late}"),
        }
    });
    let committed = best
        .commitments
        .iter()
        .map(|one| format!("{} of {} for {}", words::amount(one.count, one.size), one.offer, one.term));
    let committed = Some(committed.take(3).join(" and ")).filter(|_| (1..=3).contains(&best.commitments.len()));
    let committed = committed.map(|committed| format!(" That commits to {committed}.")).unwrap_or_default();
    format!(
        "Run the suite on {}, for {}{}.{committed} {}",
        words::label(best, context),
        cost(best),
        against.unwrap_or_default(),
        takes(best)
    )
}

fn takes(option: &Recommendation) -> String {
    let (time, doubt) = (words::rough(option.takes()), ", though no measured run was quite like it");
    match option.odds {
        Some(odds) => format!(
            "A run takes at most {time} in {} of runs{}.",
            Percent(odds.confidence),
            if odds.extrapolated { doubt } else { "" }
        ),
        None => format!("A run takes {time} if every job takes its stated time."),
    }
}

fn pictures(document: &mut Document, option: &Recommendation, context: &Context) {
    let (whose, unit) = (name(option), words::unit(context));
    let file = |chart: &str| format!("{}-{chart}", whose.to_lowercase().replace(' ', "-"));
    document.list(words::purchases(option).into_iter().chain(option.notes.clone()).collect());
    let run = option.timeline.profiles();
    let cycle = option.timeline.cycle(&run);
    if let Some(cycle) = &cycle {
        let span = match cycle.length {
            Millis::HOUR => "hour".to_owned(),
            Millis::DAY => "day".to_owned(),
            length => length.to_string(),
        };
        let title = format!("{whose}: usage in the busiest {span}, with {}", counted(cycle.runs, "run"));
        document.chart(usage::by_phase(&file("usage"), title, &cycle.profiles, &option.capacities, &unit));
    }
    if option.commitments.iter().any(|commitment| commitment.commitment == "hourly") {
        document.paragraph("A commitment that is pooled over the hour is drawn where it is spent, and what is left of it as an even band.");
    }
    // In a long cycle, a run is too thin to read.
    if cycle.is_none_or(|cycle| cycle.length > option.timeline.end * 12) {
        document.chart(usage::by_phase(
            &file("usage-run"),
            format!("{whose}: usage in one run"),
            &run,
            &option.capacities,
            &unit,
        ));
    }
    document.paragraph(words::plan(option) + ".");
    document.chart(gantt::schedule(&file("schedule"), &whose, option, context.deadline, &unit));
    detail::bill(document, &option.capacities, option.cost);
    detail::charges(document, &option.charges);
}

fn savings(document: &mut Document, savings: &[Saving], context: &Context) {
    let mut table = Table::new(&["change", "saves", "overall then"], &[0]);
    for Saving { tweak, saves, overall } in savings {
        let change = match tweak {
            Tweak::FasterJob { job, by } => {
                format!("Halve {job}, which limits how short a run can be ({} less)", words::rough(*by))
            }
            Tweak::SharedResource { resource } => {
                format!("Share one {resource} among the jobs of each VM, if it can serve them all")
            }
            Tweak::ShorterSetup { job: Some(job) } => format!("Halve the setup of {job}, which is the longest"),
            Tweak::ShorterSetup { job: None } => "Halve every job's setup".to_owned(),
            Tweak::ShorterInstanceSetup => "Halve the suite's own setup on each instance".to_owned(),
            Tweak::LaterDeadline { deadline } => {
                let more = *deadline - context.deadline.unwrap_or_default();
                format!("Give a run {} more: a deadline of {}", words::rough(more), words::rough(*deadline))
            }
        };
        table.push([change, if *saves > 0.0 { money(*saves) } else { "none found".to_owned() }, money(*overall)]);
    }
    document.paragraph(format!(
        "Each change was searched again on its own, and is set against the {} cost of option 1, in {}.",
        context.objective,
        words::unit(context)
    ));
    document.table(table);
}
