//! What the library returns. Serialised, these are the JSON output.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::later::LaterDeadline;
use super::notes::{beyond_the_measured, for_the_buyer, of_today};
use super::other_arch::OtherArch;
use super::today::Today;
use crate::base::units::{Millis, Size};
use crate::catalog::{Arch, Kind, Provider};
use crate::cost::{Bill, CapacityBill, Charge, Cost, Timeline, bill};
use crate::demand::{Pulse, peak_of_one_run};
use crate::deployment::{Checked, Contract, Deployment, Plan};
use crate::problem::{Matrix, Problem, Workload};
use crate::solver::solution::Solution;
use crate::solver::{Objective, Obstacle, ShortestDeadline};
use crate::timing::quantile;

/// The version of the JSON output.
pub(super) const FORMAT: u32 = 1;

/// What a result's figures refer to, and today's bill.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Context {
    format: u32,
    /// The suite's name.
    pub name: String,
    /// Of every sum of money.
    pub currency: String,
    /// The time that every sum of money is for.
    pub horizon: Millis,
    /// How many runs start in that time.
    pub runs: f64,
    /// When they start, in words.
    pub demand: String,
    /// From the trigger to the last instance's end.
    pub deadline: Option<Millis>,
    /// The most jobs that one run may have going at once, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<usize>,
    /// Present where the problem has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix: Option<Matrix>,
    /// What was minimised.
    pub objective: Objective,
    /// Where the prices come from.
    pub prices: Vec<Provider>,
    /// What was assumed, and what the reader should know.
    pub notes: Vec<String>,
    /// Today's plan on today's set-up, where the problem names one.
    pub current: Option<Recommendation>,
}

/// The ranked options, or why there are none.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Recommendations {
    /// What the figures refer to.
    #[serde(flatten)]
    pub context: Context,
    /// No deployment that the options allow does better on the objective. Absent where there is no answer.
    pub lower_bound: Option<f64>,
    /// Whether the first option meets that bound.
    pub optimal: bool,
    /// Whether [`Control::interrupt`](crate::Control::interrupt) cut the search short.
    pub interrupted: bool,
    /// Best first. Empty exactly where `no_answer` is present.
    pub recommendations: Vec<Recommendation>,
    /// Present where an architecture that was left out would cost less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_arch: Option<OtherArch>,
    /// Present where a slightly later deadline would save over a tenth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_deadline: Option<LaterDeadline>,
    /// Why there is no option.
    #[serde(flatten)]
    pub no_answer: Option<NoAnswer>,
}

/// No deployment was found that meets the deadline.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NoAnswer {
    /// The proof that there is none. Absent where the search only ran out of effort.
    pub obstacle: Option<Obstacle>,
    /// Absent where none was found for any deadline.
    pub shortest_deadline: Option<ShortestDeadline>,
}

/// A deployment and its bill. Times are from the trigger, and money is for the whole horizon.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Recommendation {
    /// Counts from 1. Absent for today's plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// Who sells its instances.
    pub provider: String,
    /// The kind of its instances.
    pub kind: Kind,
    /// Their architecture.
    pub arch: Arch,
    /// How its jobs are ordered.
    pub plan: Plan,
    /// From the trigger to the last instance's end. Where times vary, this and all others are the expected ones.
    pub duration: Millis,
    /// The share of runs that must meet the deadline take no longer: from the trigger, queues included, over first
    /// attempts that were not cancelled.
    pub duration_at_confidence: Millis,
    /// That share of jobs wait no longer for their runners.
    pub wait_at_confidence: Millis,
    /// Present where times vary, or runs queue.
    #[serde(flatten)]
    pub odds: Option<Odds>,
    /// Overall cost and its parts.
    pub cost: Cost,
    /// Overall cost over the number of runs.
    pub cost_per_run: f64,
    /// What runs the jobs.
    pub instances: Vec<PlannedInstance>,
    /// In the order of the problem file.
    pub jobs: Vec<PlannedJob>,
    /// What supplies resources.
    pub services: Vec<PlannedService>,
    /// What is paid for in advance.
    pub commitments: Vec<PlannedCommitment>,
    /// Utilization and cost of each capacity.
    pub capacities: Vec<CapacityBill>,
    /// The lines of the invoice.
    pub charges: Vec<Charge>,
    /// What its buyer should know.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) timeline: Timeline,
    #[serde(skip)]
    pub(super) deployment: Checked,
    /// The one that it was asked to meet.
    #[serde(skip)]
    pub(super) deadline: Option<Millis>,
}

/// How a run's duration varies.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Odds {
    /// Half of all runs take no longer.
    pub median_duration: Millis,
    /// The share of runs that must meet the deadline, from 0 to 1.
    pub confidence: f64,
    /// That share of runs take no longer.
    #[serde(skip)]
    pub duration_at_confidence: Millis,
    /// The share of runs that miss the deadline. Absent where there is none.
    pub chance_late: Option<f64>,
    /// Whether the plan lies outside what was measured.
    pub extrapolated: bool,
}

/// An offer at a size under a billing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedInstance {
    /// What its jobs call it.
    pub id: String,
    /// The offer's name in its catalog.
    pub offer: String,
    /// The billing's name. Where a pool covers some of it, the pool's.
    pub billing: String,
    /// Whether it stays on between runs.
    pub stays_on: bool,
    /// Its capacities.
    pub size: Size,
    /// Its request or, if it stays on, when the run begins to use it.
    pub start: Millis,
    /// Its release, likewise.
    pub end: Millis,
    /// How many of it stay on, where overlapping runs need more than one.
    #[serde(default, skip_serializing_if = "is_at_most_one")]
    pub copies: usize,
    /// Whether it is a runner of another system, architecture or an unknown size, which its job keeps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
}

/// Where and when a job runs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedJob {
    /// Its name.
    pub name: String,
    /// Its instance's `id`.
    pub instance: String,
    /// The start of its setup.
    pub start: Millis,
    /// The end of its teardown.
    pub end: Millis,
    /// Counts from 0. Absent under a free plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<usize>,
    /// For a shard: its files, classes or tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

/// A service that supplies one kind of resource.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedService {
    /// The offer's name in its catalog.
    pub offer: String,
    /// The billing's name. Where a pool covers some of it, the pool's.
    pub billing: String,
    /// The kind of resource.
    pub service: String,
    /// The most slots that one run holds at once.
    pub slots: usize,
    /// The slot-minutes that one run holds, with each slot's time rounded as it is billed.
    pub billed_minutes: f64,
}

/// Something that is paid for a whole term, used or not.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedCommitment {
    /// The offer's name in its catalog.
    pub offer: String,
    /// The billing's name.
    pub billing: String,
    /// `capacity` or `hourly`.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing)]
    pub commitment: &'static str,
    /// The length of one term.
    pub term: Millis,
    /// How many instances or slots. Absent for a pool of capacity that counts none.
    pub count: Option<usize>,
    /// Their capacities together.
    pub size: Size,
    /// Whether some runs need more than it covers, and pay as they go for that.
    pub overflows: bool,
}

pub(super) fn instance_id(deployment: &Checked, index: usize) -> String {
    let kind = deployment.instances[index].offer(deployment.workload()).kind;
    format!("{}-{}", kind.to_string().to_lowercase(), index + 1)
}

fn is_at_most_one(count: &usize) -> bool {
    *count <= 1
}

impl Context {
    pub(super) fn new(
        problem: &Problem,
        workload: &Workload,
        today: &Option<Result<Today, String>>,
        deadline: Option<Millis>,
        objective: Objective,
    ) -> Context {
        let demand = &workload.demand;
        let mut notes = problem.notes();
        let current = match today {
            Some(Ok(today)) => {
                notes.extend(of_today(today));
                let priced = today.has_a_bill().then(|| bill(&today.deployment, demand));
                priced.map(|bill| Recommendation::new(&today.deployment, &bill, None, deadline))
            }
            Some(Err(reason)) => {
                notes.push(format!("Today's set-up has no price: {reason}."));
                None
            }
            None => None,
        };
        Context {
            format: FORMAT,
            name: problem.name().to_owned(),
            currency: workload.market.currency.clone(),
            horizon: demand.horizon,
            runs: demand.runs,
            demand: demand.description.clone(),
            deadline,
            max_parallel: None,
            matrix: problem.matrix,
            objective,
            prices: workload.market.providers.clone(),
            notes,
            current,
        }
    }
}

impl Recommendation {
    /// The shortest deadline that it meets: its duration or, where times vary, that at the confidence.
    pub fn takes(&self) -> Millis {
        self.duration_at_confidence
    }

    pub(super) fn of(row: &Solution, rank: Option<usize>, deadline: Millis) -> Recommendation {
        Recommendation::new(&row.deployment, &row.bill, rank, Some(deadline))
    }

    fn new(deployment: &Checked, bill: &Bill, rank: Option<usize>, deadline: Option<Millis>) -> Recommendation {
        let workload = deployment.workload();
        let kind = deployment.kind(workload);
        let first = deployment.instances[0].offer(workload);
        let id = |instance: usize| instance_id(deployment, instance);
        let instances = deployment.instances.iter().enumerate().map(|(index, instance)| PlannedInstance {
            id: id(index),
            offer: instance.offer(workload).name.clone(),
            billing: deployment.billing_in_effect(workload, instance.contract).name.clone(),
            stays_on: instance.contract.stays_on(),
            size: instance.offer(workload).sold(instance.size),
            start: instance.start,
            end: instance.end,
            copies: instance.contract.copies(),
            kept: !instance.offer(workload).is_priced() || instance.offer(workload).platform() != first.platform(),
        });
        let stages = deployment.stages(workload);
        let jobs =
            workload.jobs.iter().zip(&deployment.placements).enumerate().map(|(index, (job, placement))| PlannedJob {
                name: job.name.clone(),
                instance: id(placement.instance),
                start: placement.start,
                end: placement.end,
                stage: stages.as_ref().map(|stages| stages[index]),
                tests: workload.units_of(job).map(str::to_owned).collect(),
            });
        Recommendation {
            rank,
            provider: first.provider.name.clone(),
            kind,
            arch: first.arch,
            notes: for_the_buyer(workload, deployment),
            plan: deployment.plan,
            duration: deployment.spread.as_ref().map_or_else(|| deployment.duration(), |spread| spread.expected),
            duration_at_confidence: deployment.takes(),
            wait_at_confidence: deployment.wait(workload),
            odds: deployment.spread.as_ref().map(|spread| Odds {
                median_duration: quantile(&spread.durations, 0.5),
                confidence: workload.confidence.0,
                extrapolated: beyond_the_measured(workload, deployment).is_some(),
                duration_at_confidence: spread.at_confidence,
                chance_late: deadline.map(|deadline| (spread.share_over(deadline) * 1e3).round() / 1e3),
            }),
            cost: bill.cost,
            cost_per_run: bill.cost.overall / workload.demand.runs,
            instances: instances.collect(),
            jobs: jobs.collect(),
            services: services(workload, deployment),
            commitments: commitments(workload, deployment, bill),
            capacities: bill.capacities.clone(),
            charges: bill.charges.clone(),
            timeline: Timeline::of(deployment),
            deployment: deployment.clone(),
            deadline,
        }
    }
}

fn services(workload: &Workload, deployment: &Deployment) -> Vec<PlannedService> {
    let pulses = deployment.slot_pulses(&deployment.footprints(workload));
    let service = |(&contract, pulses): (&Contract, &Vec<Pulse>)| {
        let (offer, billing) =
            (&workload.market.offers[contract.offer()], deployment.billing_in_effect(workload, contract));
        let rounding = workload.market.billing(deployment.rounded_by(workload, contract));
        let billed = pulses
            .iter()
            .map(|pulse| rounding.billed(pulse.to - pulse.from - offer.unbilled_startup()) * pulse.holding.count);
        PlannedService {
            offer: offer.name.clone(),
            billing: billing.name.clone(),
            service: offer.service.clone().unwrap_or_default(),
            slots: peak_of_one_run(pulses).count as usize,
            billed_minutes: billed.sum::<Millis>().over(Millis::MINUTE),
        }
    };
    deployment.services.iter().zip(&pulses).map(service).collect()
}

fn commitments(workload: &Workload, deployment: &Deployment, bill: &Bill) -> Vec<PlannedCommitment> {
    let committed = deployment.committed(workload).into_iter().filter_map(|(purchase, holding)| {
        let offer = &workload.market.offers[purchase.offer];
        let (billing, term) = (&offer.billings[purchase.billing], offer.billings[purchase.billing].term?);
        let metered = offer.pay_as_you_go().map(|billing| &offer.billings[billing].name);
        Some(PlannedCommitment {
            offer: offer.name.clone(),
            billing: billing.name.clone(),
            commitment: term.pooling.key(),
            term: term.length,
            count: (holding.count > 0).then_some(holding.count as usize),
            size: holding.size + (offer.sold(offer.smallest()) - offer.smallest()) * holding.count,
            overflows: bill
                .charges
                .iter()
                .any(|charge| charge.offer == offer.name && Some(&charge.billing) == metered && charge.amount > 0.0),
        })
    });
    committed.collect()
}
