//! The usage profile: used against contracted capacity over one run, by phase.

use itertools::Itertools;

use crate::deployment::Deployment;
use crate::problem::{Phase, Problem};
use crate::units::{Capacity, DIMENSIONS, Holding, Millis, Quantity};

/// One capacity over time.
#[derive(Debug, Clone)]
pub(crate) struct Profile {
    pub(crate) capacity: &'static str,
    /// Ascending. Each step lasts until the next, and the last one only marks the end.
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Step {
    pub(crate) from: Millis,
    pub(crate) contracted: f64,
    /// By phase.
    pub(crate) used: [f64; 3],
}

/// Changes in what is contracted, and in what each phase uses.
#[derive(Default)]
pub(crate) struct Changes(Vec<(Millis, Option<Phase>, Quantity)>);

impl Changes {
    /// `phase` is absent for capacity that is contracted.
    pub(crate) fn hold(&mut self, phase: Option<Phase>, from: Millis, to: Millis, quantity: Quantity) {
        self.0.extend([(from, phase, quantity), (to, phase, quantity * -1.0)]);
    }

    pub(crate) fn hold_phases(&mut self, start: Millis, phases: [Millis; 3], quantity: Quantity) {
        let mut from = start;
        for (phase, time) in [Phase::Setup, Phase::Execution, Phase::Teardown].into_iter().zip(phases) {
            self.hold(Some(phase), from, from + time, quantity);
            from += time;
        }
    }

    /// The profile of each capacity that is ever contracted, up to `end`.
    pub(crate) fn into_profiles(mut self, end: Millis) -> Vec<Profile> {
        self.hold(None, Millis::ZERO, end, Quantity::default());
        self.0.sort_by_key(|change| change.0);
        let profile = |dimension: usize| {
            let mut step = Step { from: Millis::ZERO, contracted: 0.0, used: [0.0; 3] };
            let at_each_time = self.0.chunk_by(|a, b| a.0 == b.0).take_while(|changes| changes[0].0 <= end);
            let steps = at_each_time.map(|changes| {
                step.from = changes[0].0;
                for (_, phase, change) in changes {
                    *phase.map_or(&mut step.contracted, |phase| &mut step.used[phase as usize]) += change.0[dimension];
                }
                step
            });
            let capacity = Capacity::ALL.get(dimension).map_or("slot", |capacity| capacity.key());
            Profile { capacity, steps: steps.collect_vec() }
        };
        (0..DIMENSIONS).map(profile).filter(|profile| profile.steps.iter().any(|step| step.contracted > 1e-9)).collect()
    }
}

/// One run on its own, from the trigger to its end.
pub(crate) fn profiles(problem: &Problem, deployment: &Deployment) -> Vec<Profile> {
    let mut changes = Changes::default();
    let end = deployment.duration();
    for instance in &deployment.instances {
        let (offer, whole) = (instance.offer(problem), Quantity::capacities(instance.size));
        let ready = instance.start + instance.startup(problem) + problem.instance_setup;
        let paid = if instance.standing > 0 {
            changes.hold(Some(Phase::Setup), ready - problem.instance_setup, ready, whole);
            (Millis::ZERO, end)
        } else {
            let from = instance.start + offer.unbilled_startup();
            changes.hold(Some(Phase::Setup), from, ready, whole);
            (from, from + offer.billings[instance.purchase.billing].billed(instance.end - from))
        };
        changes.hold(None, paid.0, paid.1, whole);
        changes.hold(Some(Phase::Teardown), instance.end - problem.instance_teardown, instance.end, whole);
    }
    for (footprint, placement) in deployment.footprints(problem).iter().zip(&deployment.placements) {
        changes.hold_phases(
            placement.start,
            footprint.phases,
            footprint.share_of(deployment.instances[placement.instance].size),
        );
        for supplied in &footprint.supplied {
            let purchase = deployment.services[supplied.service];
            let offer = &problem.market.offers[purchase.offer];
            let slots = Holding::counted(supplied.slots.into()).quantity();
            let (from, to) =
                (placement.start + supplied.from + offer.unbilled_startup(), placement.start + supplied.to);
            changes.hold(None, from, from + offer.billings[purchase.billing].billed(to - from), slots);
            changes.hold_phases(
                from,
                [offer.startup - offer.unbilled_startup(), footprint.phases[1], Millis::ZERO],
                slots,
            );
        }
    }
    changes.into_profiles(end)
}
