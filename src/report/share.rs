//! Suites on one VM, before and after.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{counted, exact, money, per_horizon, two_parts};
use super::{plot, recommend, words};
use crate::search::{SharedVm, Shares};
use crate::units::Millis;

pub(super) fn document(shares: &Shares) -> Document {
    let mut document = Document::default();
    document.data = data(shares.recommendations.first());
    document.heading(&shares.name);
    match shares.recommendations.first().zip(shares.lower_bound) {
        None => document.paragraph(shares.why_none().unwrap_or_default()),
        Some((best, bound)) => {
            document.table(comparison(shares));
            let saving = shares
                .current
                .as_ref()
                .map(|before| before.cost.overall - best.cost.overall)
                .filter(|&saving| saving >= 0.005);
            let saving = saving.map(|saving| {
                format!("Option 1 saves {} {} {}. ", money(saving), shares.currency, per_horizon(shares.horizon))
            });
            let certainty = match shares.flattest {
                Some(true) => "No offsets give a lower peak.".to_owned(),
                Some(false) => "This is the lowest peak found.".to_owned(),
                None => recommend::certainty(
                    shares.objective.of(best.cost),
                    bound,
                    shares.optimal,
                    shares.objective,
                    shares.interrupted,
                ),
            };
            document.paragraph(saving.unwrap_or_default() + &certainty);
            document.table(schedule(best, shares.cycle));
            document.paragraph(format!(
                "Each wait comes before its stage. Room to spare counts further runs of that suite alone in every {}, at no cost.",
                shares.cycle
            ));
            for (vm, when) in shares.current.iter().map(|vm| (vm, "before")).chain([(best, "after")]) {
                document.drawing(plot::usage_profiles(&vm.profiles, &format!("{}, {when}", shares.cycle)));
            }
        }
    }
    document.paragraph(words::small_print(&shares.notes, &shares.prices, &shares.currency, shares.horizon));
    document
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
        let ([instance], [testing, unused]) = (&vm.instances, two_parts(vm.cost).map(money));
        let name = vm.rank.map_or("before".to_owned(), |rank| format!("after {rank}"));
        table.push([
            name,
            format!("{} ({}), {}", instance.offer, instance.size, instance.billing),
            vm.peak.to_string(),
            money(vm.cost.overall),
            testing,
            unused,
        ]);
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
