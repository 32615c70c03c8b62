//! What `share` returns. Serialised, it is the JSON output.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::notes::long_term;
use crate::analysis::result::PlannedInstance;
use crate::base::units::{Millis, Quantity, Size};
use crate::catalog::Provider;
use crate::cost::{CapacityBill, Charge, Cost, Profile, Stint, User, apportion, standing_bill, standing_profiles};
use crate::problem::{Purchase, SharedSuite};
use crate::solver::Objective;
use crate::solver::share::load::{Offsets, SharedLoad};

/// The best ways for several suites to share one VM, or why there is none.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Shares {
    pub(crate) format: u32,
    /// The sharing file's name.
    pub name: String,
    /// Of every sum of money.
    pub currency: String,
    /// The time that every sum of money is for.
    pub horizon: Millis,
    /// The stretch that profiles and free runs refer to: the suites' common cycle, or a day where that is longer.
    pub cycle: Millis,
    /// The share of cycles in which the peak holds. Present where times vary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// What was minimised.
    pub objective: Objective,
    /// Where the prices come from.
    pub prices: Vec<Provider>,
    /// What the reader should know.
    pub notes: Vec<String>,
    /// The suites without delays or waits: on today's VM, or else on the cheapest that holds them.
    pub current: Option<SharedVm>,
    /// No VM and offsets do better on the objective, at the fixed size if there is one. Absent where there is no
    /// answer.
    pub lower_bound: Option<f64>,
    /// Whether the first option meets that bound and, where the size was held fixed, is also the flattest.
    pub optimal: bool,
    /// Present where the size was held fixed: whether no offsets give a lower peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flattest: Option<bool>,
    /// Whether [`Control::interrupt`](crate::Control::interrupt) cut the search short.
    pub interrupted: bool,
    /// Best first. They have the same offsets, on other VMs or under other billings.
    pub recommendations: Vec<SharedVm>,
    /// The proof that nothing fits. Absent where there is an answer, or where the search only ran out of effort.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

/// One VM that stays on, its bill, and when each suite's stages start on it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SharedVm {
    /// Counts from 1. Absent for today's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// Overall cost and its parts.
    pub cost: Cost,
    /// The VM.
    pub instances: [PlannedInstance; 1],
    /// The most of each capacity in use at once.
    pub peak: Size,
    /// In the order of the file.
    pub suites: Vec<StaggeredSuite>,
    /// Utilization and cost of each capacity.
    pub capacities: Vec<CapacityBill>,
    /// The lines of the invoice.
    pub charges: Vec<Charge>,
    /// What its buyer should know.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) by_phase: Vec<Profile>,
    #[serde(skip)]
    pub(crate) by_suite: Vec<Profile>,
    /// For each suite, the money for what it uses of each capacity.
    #[serde(skip)]
    pub(crate) suite_costs: Vec<Quantity>,
}

/// When one suite's stages start.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct StaggeredSuite {
    /// Its name.
    pub name: String,
    /// When it is triggered today, in words.
    pub demand: String,
    /// Each stage's start, from today's trigger.
    pub stage_offsets: Vec<Millis>,
    /// Cron lines that take the place of today's trigger. Empty where today's stays.
    pub cron: Vec<String>,
    /// The zone that they are in.
    pub timezone: String,
    /// The wait before each stage: from the trigger in force for the first, and from the end of the one before for the
    /// rest.
    pub waits: Vec<Millis>,
    /// From its first stage's start to its last stage's end.
    pub duration: Millis,
    /// How many further runs of this suite alone were found to fit into each cycle. Given for the best option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_runs: Option<usize>,
}

pub(super) fn staggered(load: &SharedLoad, offsets: &Offsets) -> Vec<StaggeredSuite> {
    let suite = |(suite, offsets): (&SharedSuite, &Vec<Millis>)| {
        let ends: Vec<Millis> =
            offsets.iter().zip(&suite.stages).map(|(&offset, stage)| offset + stage.length).collect();
        let minutes = Millis::MINUTE * (offsets[0].0 / Millis::MINUTE.0);
        let cron = suite.demand.cron_lines(minutes);
        let trigger = if cron.is_some() { minutes } else { Millis::ZERO };
        StaggeredSuite {
            name: suite.name.clone(),
            demand: suite.demand.description.clone(),
            stage_offsets: offsets.clone(),
            cron: cron.unwrap_or_default(),
            timezone: suite.demand.timezone().to_owned(),
            waits: offsets
                .iter()
                .zip([&trigger].into_iter().chain(&ends))
                .map(|(&offset, &before)| offset - before)
                .collect(),
            duration: ends[ends.len() - 1] - offsets[0],
            free_runs: None,
        }
    };
    load.sharing.suites.iter().zip(offsets).map(suite).collect()
}

impl SharedVm {
    pub(super) fn new(
        load: &SharedLoad,
        offsets: &Offsets,
        suites: &[StaggeredSuite],
        purchase: Purchase,
        size: Size,
    ) -> SharedVm {
        let offer = &load.sharing.market.offers[purchase.offer];
        let billing = &offer.billings[purchase.billing];
        let bill = standing_bill(offer, billing, size, load.used, load.sharing.horizon);
        let vm = PlannedInstance {
            kept: false,
            id: "vm-1".to_owned(),
            offer: offer.name.clone(),
            billing: billing.name.clone(),
            stays_on: true,
            size: offer.sold(size),
            start: Millis::ZERO,
            end: load.scene_length,
            copies: 1,
        };
        let (stints, vm_size) = (stints(load, offsets), Quantity::capacities(size));
        let suite_of = |user: User, _| if let User::Suite(suite) = user { suite } else { 0 };
        let used_by = |suite: &SharedSuite| {
            let hours = |phase: usize| {
                suite.expected.iter().map(move |job| job.share * (job.phases[phase].hours() * suite.demand.runs))
            };
            [0, 1, 2].map(|phase| hours(phase).fold(Quantity::default(), |sum, hours| sum + hours))
        };
        let uses: Vec<_> = load.sharing.suites.iter().map(used_by).collect();
        SharedVm {
            suite_costs: apportion(&bill.capacities, &uses).into_iter().map(|[a, b, c]| a + b + c).collect(),
            rank: None,
            cost: bill.cost,
            instances: [vm],
            peak: load.size_for(&load.peak(offsets)),
            suites: suites.to_vec(),
            capacities: bill.capacities,
            charges: bill.charges,
            notes: long_term(billing, load.sharing.horizon).into_iter().collect(),
            by_phase: standing_profiles(&stints, vm_size, load.scene_length, |_, phase| phase),
            by_suite: standing_profiles(&stints, vm_size, load.scene_length, suite_of),
        }
    }
}

/// Over the scene with the most runs.
fn stints(load: &SharedLoad, offsets: &Offsets) -> Vec<Stint> {
    let mut stints = Vec::new();
    let busiest = load.scenes.iter().max_by_key(|scene| scene.iter().map(Vec::len).sum::<usize>());
    for (index, (suite, triggers, offsets)) in
        itertools::izip!(&load.sharing.suites, busiest.into_iter().flatten(), offsets).enumerate()
    {
        for (&trigger, (stage, &offset)) in itertools::iproduct!(triggers, suite.stages.iter().zip(offsets)) {
            stints.extend(stage.jobs.iter().map(|&job| Stint {
                user: User::Suite(index),
                start: trigger + offset,
                phases: suite.footprints[job].phases,
                quantity: suite.footprints[job].share,
                worth: Quantity::default(),
            }));
        }
    }
    stints
}
