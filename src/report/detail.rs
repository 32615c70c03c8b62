//! One deployment in full: what it buys, its plan, its bill by capacity and phase, and its usage profile.

use super::document::{Document, Table};
use super::figures::{cents, exact, grouped, money, percent, small_money, two_parts};
use super::{plot, words};
use crate::analysis::{Context, Recommendation};
use crate::base::units::money::HALF_CENT;
use crate::cost::{CapacityBill, Charge, Cost};

pub(super) fn cost(context: &Context) -> Document {
    let mut document = Document::default();
    words::introduce(&mut document, context, context.deadline);
    if let Some(today) = &context.current {
        document.paragraph(todays_cost(today, context));
        in_full(&mut document, today);
        document.data = bill_data(today);
    }
    words::conclude(&mut document, context);
    document
}

pub(super) fn todays_cost(today: &Recommendation, context: &Context) -> String {
    let late = context.deadline.filter(|&deadline| today.takes() > deadline);
    let [testing, unused] = two_parts(today.cost).map(money);
    format!(
        "Today's plan on {} costs {} {}, or {} a run: {testing} for testing and {unused} for overprovisioning.{}",
        words::label(today, context),
        money(today.cost.overall),
        words::unit(context),
        small_money(today.cost_per_run),
        late.map(|deadline| format!(" It misses the deadline by {}.", today.takes() - deadline)).unwrap_or_default(),
    )
}

pub(super) fn in_full(document: &mut Document, option: &Recommendation) {
    plan(document, option);
    bill(document, &option.capacities, option.cost);
    if option.charges.len() > 1 || option.charges.iter().any(|charge| charge.discount > 0.0) {
        charges(document, &option.charges);
    }
    document.drawing(plot::usage_profiles(&option.timeline.profiles(), "one run"));
}

/// Follows a sentence that introduces the option.
pub(super) fn plan(document: &mut Document, option: &Recommendation) {
    document.list(words::purchases(option).into_iter().chain(option.notes.clone()).collect());
    document.paragraph(words::plan(option) + ":");
    document.list(words::timetable(option));
}

fn parts(cost: Cost) -> [f64; 5] {
    [cost.setup, cost.execution, cost.teardown, cost.overprovisioning, cost.overall]
}

pub(super) fn bill(document: &mut Document, capacities: &[CapacityBill], total: Cost) {
    let mut table =
        Table::new(&["capacity", "", "setup", "execution", "teardown", "overprovisioning", "overall"], &[0, 1]);
    let amounts = |cost: Cost| cents(cost).into_iter().chain([cost.overall]).map(money);
    for bill in capacities {
        let shares = bill.utilization.parts().into_iter().chain([1.0]).map(percent);
        table.push([bill.capacity, "utilization"].map(str::to_owned).into_iter().chain(shares));
        table.push([bill.capacity, "cost"].map(str::to_owned).into_iter().chain(amounts(bill.cost)));
    }
    table.push(["total", "cost"].map(str::to_owned).into_iter().chain(amounts(total)));
    document.table(table);
}

pub(super) fn charges(document: &mut Document, charges: &[Charge]) {
    let mut table = Table::new(&["offer", "billing", "hours billed", "discount", "amount"], &[0, 1]);
    for Charge { offer, billing, hours, discount, amount } in charges {
        let hours = hours.map(|hours| grouped(hours, 1)).unwrap_or_default();
        table.push([offer.clone(), billing.clone(), hours, money(*discount), money(*amount)]);
    }
    document.table(if charges.iter().any(|charge| charge.discount >= HALF_CENT) { table } else { table.without(3) });
}

fn bill_data(option: &Recommendation) -> Table {
    let header = [
        "capacity",
        "setup",
        "execution",
        "teardown",
        "overprovisioning",
        "overall",
        "setup_share",
        "execution_share",
        "teardown_share",
        "overprovisioning_share",
    ];
    let mut table = Table::new(&header, &[0]);
    for bill in &option.capacities {
        let figures = parts(bill.cost).into_iter().chain(bill.utilization.parts());
        table.push([bill.capacity.to_owned()].into_iter().chain(figures.map(exact)));
    }
    table.push(["total".to_owned()].into_iter().chain(parts(option.cost).map(exact)).chain(vec![String::new(); 4]));
    table
}
