//! Suites on one VM, before and after.

use itertools::Itertools;

use super::chart::{bars, usage};
use super::document::{Document, Table};
use super::figures::{counted, exact, money, per_horizon, two_parts};
use super::{detail, plot, recommend, words};
use crate::analysis::{SharedVm, Shares};
use crate::base::units::money::HALF_CENT;
use crate::base::units::{Millis, Percent};

pub(super) fn document(shares: &Shares) -> Document {
    let mut document = opening(shares);
    if let Some(best) = shares.recommendations.first() {
        let saving = saving(shares).map(|saving| format!("Option 1 saves {} {}. ", money(saving), unit(shares)));
        document.table(comparison(shares));
        vms_notes(&mut document, shares);
        document.paragraph(saving.unwrap_or_default() + &certainty(shares, best));
        triggers(&mut document, best, shares.cycle);
        for (vm, when) in before_and_after(shares) {
            document.drawing(plot::usage_profiles(&vm.by_phase, &format!("{}, {when}", shares.cycle)));
        }
    }
    document.paragraph(words::small_print(&shares.notes, &shares.prices, &shares.currency, shares.horizon));
    document
}

/// With the decision first, and pictures.
pub(super) fn page(shares: &Shares) -> Document {
    let (mut document, unit) = (opening(shares), unit(shares));
    if let Some(best) = shares.recommendations.first() {
        let saving = saving(shares).map(|saving| format!(": {} less than before", money(saving)));
        let surely = shares.confidence.map_or("if every job takes its stated time".to_owned(), |share| {
            format!("in {} of cycles", Percent(share))
        });
        document.lead(format!(
            "Stagger the suites on one {}, for {} {unit}{}. Every suite keeps its deadline {surely}.",
            label(best),
            money(best.cost.overall),
            saving.unwrap_or_default()
        ));
        document.section("The options");
        let vms = shares.current.iter().chain(&shares.recommendations);
        document
            .chart(bars::costs(&vms.map(|vm| (format!("{}: {}", name(vm), label(vm)), vm.cost)).collect_vec(), &unit));
        document.table(comparison(shares));
        vms_notes(&mut document, shares);
        document.paragraph(certainty(shares, best));
        document.section("When each suite starts");
        triggers(&mut document, best, shares.cycle);
        let both = before_and_after(shares).map(|pair| pair.0).collect_vec();
        for (vm, when) in before_and_after(shares) {
            document.section(if vm.rank.is_some() { "After" } else { "Before" });
            let title = format!("Usage of {} over {}, {when}", label(vm), shares.cycle);
            document.chart(usage::by_suite(&format!("{when}-usage"), title, vm, &both, &unit));
            detail::bill(&mut document, &vm.capacities, vm.cost);
            detail::charges(&mut document, &vm.charges);
        }
    }
    words::assumptions(&mut document, &shares.notes, &shares.prices, &unit);
    document
}

fn vms_notes(document: &mut Document, shares: &Shares) {
    let notes = shares.current.iter().chain(&shares.recommendations).flat_map(|vm| &vm.notes);
    notes.unique().for_each(|note| document.paragraph(note));
}

fn opening(shares: &Shares) -> Document {
    let mut document = Document::with_data(data(shares.recommendations.first()));
    document.heading(&shares.name);
    shares.why_none().into_iter().for_each(|reason| document.lead(reason));
    document
}

fn unit(shares: &Shares) -> String {
    format!("{} {}", shares.currency, per_horizon(shares.horizon))
}

fn before_and_after(shares: &Shares) -> impl Iterator<Item = (&SharedVm, &str)> {
    shares.current.iter().map(|vm| (vm, "before")).chain(shares.recommendations.first().map(|vm| (vm, "after")))
}

fn saving(shares: &Shares) -> Option<f64> {
    Some(shares.current.as_ref()?.cost.overall - shares.recommendations.first()?.cost.overall)
        .filter(|&saving| saving >= HALF_CENT)
}

fn certainty(shares: &Shares, best: &SharedVm) -> String {
    let (value, bound) = (shares.objective.of(best.cost), shares.lower_bound.unwrap_or(0.0));
    match shares.flattest {
        Some(true) => "No offsets give a lower peak.".to_owned(),
        Some(false) => "This is the lowest peak found.".to_owned(),
        None => recommend::certainty(value, bound, shares.optimal, shares.objective, shares.interrupted),
    }
}

fn triggers(document: &mut Document, best: &SharedVm, cycle: Millis) {
    document.table(schedule(best, cycle));
    document.paragraph(format!(
        "Each wait comes before its stage. Room to spare counts further runs of that suite alone in every {cycle}, at no cost."
    ));
}

fn name(vm: &SharedVm) -> String {
    vm.rank.map_or("before".to_owned(), |rank| format!("after {rank}"))
}

fn label(SharedVm { instances: [instance], .. }: &SharedVm) -> String {
    format!("{} ({}), {}", instance.offer, instance.size, instance.billing)
}

impl Shares {
    /// Why there is no option, in words. Absent where there is one.
    pub fn why_none(&self) -> Option<String> {
        self.recommendations.is_empty().then(|| words::why_none(self.obstacle.as_ref()))
    }
}

fn comparison(shares: &Shares) -> Table {
    let mut table = Table::new(&["", "VM", "peak", "overall", "testing", "overprov."], &[0, 1, 2]);
    for vm in shares.current.iter().chain(&shares.recommendations) {
        let [testing, unused] = two_parts(vm.cost).map(money);
        table.push([name(vm), label(vm), vm.peak.to_string(), money(vm.cost.overall), testing, unused]);
    }
    table
}

fn schedule(best: &SharedVm, cycle: Millis) -> Table {
    let mut table =
        Table::new(&["suite", "trigger", "waits", "a run takes", &format!("room to spare in {cycle}")], &[0, 1, 2]);
    for suite in &best.suites {
        let trigger = if suite.cron.is_empty() {
            format!("as now: {}", suite.demand)
        } else {
            format!("{} ({})", suite.cron.join(" and "), suite.timezone)
        };
        let spare = counted(suite.free_runs.unwrap_or(0), "run");
        table.push([suite.name.clone(), trigger, suite.waits.iter().join(", "), suite.duration.to_string(), spare]);
    }
    table
}

fn data(best: Option<&SharedVm>) -> Table {
    let mut table = Table::new(&["suite", "stage", "offset", "cron", "timezone", "wait"], &[0, 3, 4]);
    for suite in best.iter().flat_map(|best| &best.suites) {
        for (stage, (offset, wait)) in suite.stage_offsets.iter().zip(&suite.waits).enumerate() {
            table.push([
                suite.name.clone(),
                stage.to_string(),
                exact(offset.seconds()),
                suite.cron.join("; "),
                suite.timezone.clone(),
                exact(wait.seconds()),
            ]);
        }
    }
    table
}
