//! The usage profile: contracted capacity over time, coloured by what uses it.

use itertools::Itertools;

use super::{Align, Chart, Ink, PARTS, Scale, Shape};
use crate::analysis::SharedVm;
use crate::cost::{CapacityBill, LAYERS, Profile, Step};
use crate::report::figures::{cents, counted, money, percent};

const PANEL: f64 = 140.0;

/// The ink and the hint of each layer of one capacity, from the bottom up, and then of what is left unused.
type Layers = Vec<(Ink, String)>;

fn heading(capacity: &str) -> &'static str {
    match capacity {
        "cpu" => "vCPUs",
        "memory" => "Memory, GiB",
        "storage" => "Storage, GiB",
        "gpu" => "GPUs",
        _ => "Service slots",
    }
}

fn phases(bill: &CapacityBill, unit: &str) -> Layers {
    let layer = |((ink, part), share, amount): ((Ink, &str), f64, f64)| {
        (ink, format!("{}, {part}: {} of what is contracted, {} {unit}", bill.capacity, percent(share), money(amount)))
    };
    itertools::izip!(PARTS, bill.utilization.parts(), cents(bill.cost)).map(layer).collect()
}

pub(in crate::report) fn by_phase(
    name: &str,
    title: String,
    profiles: &[Profile],
    bills: &[CapacityBill],
    unit: &str,
) -> Chart {
    stack(Chart::new(name, title).with_parts(4), profiles, bills, Profile::top, |_, bill| phases(bill, unit))
}

/// `others` are drawn beside it, so all get the same scales.
pub(in crate::report) fn by_suite(name: &str, title: String, vm: &SharedVm, others: &[&SharedVm], unit: &str) -> Chart {
    let named = if vm.suites.len() > LAYERS { LAYERS - 1 } else { vm.suites.len() };
    let rest =
        (named < vm.suites.len()).then(|| (counted(vm.suites.len() - named, "other suite"), named..vm.suites.len()));
    let groups = (0..named).map(|suite| (vm.suites[suite].name.clone(), suite..suite + 1)).chain(rest).collect_vec();
    let mut chart = Chart::new(name, title);
    chart.legend = groups.iter().enumerate().map(|(layer, group)| (Ink::Suite(layer), group.0.clone())).collect();
    chart.legend.push((PARTS[3].0, PARTS[3].1.to_owned()));
    let top = |profile: &Profile| {
        let alike = others.iter().flat_map(|vm| &vm.by_suite).filter(|other| other.dimension == profile.dimension);
        alike.map(Profile::top).fold(profile.top(), f64::max)
    };
    stack(chart, &vm.by_suite, &vm.capacities, top, |profile, bill| {
        let layers = groups.iter().enumerate().map(|(layer, (name, suites))| {
            let amount: f64 = vm.suite_costs[suites.clone()].iter().map(|cost| cost.0[profile.dimension]).sum();
            (Ink::Suite(layer), format!("{name}, {}: {} {unit}", bill.capacity, money(amount)))
        });
        layers.chain(phases(bill, unit).pop()).collect()
    })
}

fn stack(
    mut chart: Chart,
    profiles: &[Profile],
    bills: &[CapacityBill],
    top: impl Fn(&Profile) -> f64,
    layers: impl Fn(&Profile, &CapacityBill) -> Layers,
) -> Chart {
    let (time, mut bottom) = (Scale::time(profiles.first().map(Profile::end).unwrap_or_default()), 0.0);
    for profile in profiles {
        // A disk that no job states a need for would be an empty panel.
        let is_drawn =
            |bill: &&CapacityBill| bill.capacity != "storage" || profile.steps.iter().any(|step| step.used[1] > 1e-9);
        let Some(bill) = bills.iter().find(|bill| bill.capacity == profile.capacity()).filter(is_drawn) else {
            continue;
        };
        chart.text((0.0, bottom + 28.0), Align::Start, heading(bill.capacity).to_owned());
        chart.text(
            (1.0, bottom + 28.0),
            Align::End,
            format!("{} used", percent(1.0 - bill.utilization.overprovisioning)),
        );
        let y = chart.left_axis(&Scale::numbers(top(profile), 4), bottom + 36.0, bottom + PANEL);
        bottom += PANEL;
        let layers = layers(profile, bill);
        let unused = layers.len() - 1;
        // Each layer is drawn from the floor, over those above it.
        for (layer, (ink, hint)) in layers.into_iter().enumerate().rev() {
            let level = |step: &Step| if layer == unused { step.contracted } else { step.used[..=layer].iter().sum() };
            if layer == unused || profile.steps.iter().any(|step| step.used[layer] > 1e-9) {
                let edge =
                    profile.steps.iter().flat_map(|step| [step.from, step.to].map(|at| (time.at(at), y(level(step)))));
                let outline = [(0.0, bottom)].into_iter().chain(edge).chain([(time.at(profile.end()), bottom)]);
                chart.explain(Shape::Area(outline.collect()), ink, hint);
            }
        }
    }
    chart.bottom_axis(&time, bottom);
    chart
}
