//! Enumerates the subproblems to search: provider and kind x services x plan, and narrower variants of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::timetables::{cramped_setups, pinned, roomy_setups};
use crate::base::units::{Millis, Size};
use crate::catalog::Kind;
use crate::deployment::Plan;
use crate::problem::{Lock, Project};
use crate::solver::bounds::extras::Extras;
use crate::solver::options::Objective;
use crate::solver::params::VARIANTS;
use crate::solver::scope::Scope;
use crate::solver::subproblem::size_grid::slack;
use crate::solver::subproblem::tariff::{Tariff, TariffMaker, undominated};
use crate::solver::subproblem::{Subproblem, longest_useful_run};

/// Every deployment on one provider, region and kind of offer, with one choice of services.
pub(crate) struct Group<'a> {
    /// Has every tariff and a free plan, so its floors hold for the whole group.
    pub(crate) base: Subproblem<'a>,
    pub(crate) offers: &'a [usize],
    pub(crate) extras: Extras,
    pub(crate) variants: Vec<(Role, Subproblem<'a>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// These together hold every deployment of their group, so their bounds are the group's.
    Covering,
    /// Fewer tariffs or tighter limits: for a row of its own, or for what the estimates do not see.
    Narrowed,
    /// A plan that asks less of the pipeline, in case it costs no more.
    SimplerPlan,
    /// One family of offers, for a row where the table has room.
    Family,
    /// Stands for the deployments that are too many to list as covering ones. It is only bounded, and never searched.
    Remainder,
}

impl Role {
    /// Whether its bound counts towards that of its group.
    pub(crate) fn covers(self) -> bool {
        matches!(self, Role::Covering | Role::Remainder)
    }
}

pub(crate) fn enumerate<'a>(scope: &'a Scope<'a>, deadline: Millis) -> Vec<Group<'a>> {
    let Scope { workload, options, .. } = *scope;
    let useful = deadline.min(longest_useful_run(workload));
    let gap = workload.demand.shortest_gap();
    let mut maker = TariffMaker::new(scope, useful, deadline);
    let mut apart = TariffMaker::new(scope, gap, gap);
    let prune = |tariffs: Vec<Tariff<'a>>| -> Arc<[Tariff<'a>]> {
        if options.objective == Objective::Overall { undominated(tariffs) } else { tariffs }.into()
    };
    let mut projects: BTreeMap<(Kind, u64, usize), Arc<Project>> = BTreeMap::new();
    let mut groups = Vec::new();
    for offers in &scope.places {
        let host = workload.market.offers[offers[0]].host();
        let list = |maker: &mut TariffMaker<'a>, pools| {
            offers.iter().flat_map(|&offer| maker.all(offer, pools, options.filter.spot)).collect_vec()
        };
        let all = list(&mut maker, true);
        let menu = Menu {
            max_parallel: options.max_parallel,
            best: prune(all.clone()),
            by_billing: by_billing(list(&mut maker, false)).into_iter().map(prune).collect(),
            apart: (useful > gap).then(|| prune(list(&mut apart, true))),
            all,
        };
        for (choice, services) in scope.service_choices.iter().enumerate() {
            let project = projects
                .entry((host.kind, host.speed.to_bits(), choice))
                .or_insert_with(|| Arc::new(Project::new(workload, host, services)))
                .clone();
            let base = Subproblem {
                limits: project.limits(options.max_parallel),
                tariffs: menu.best.clone(),
                deadline: useful,
                stated_deadline: deadline,
                objective: options.objective,
                may_pool: true,
                ..Subproblem::unbounded(project, Plan::Free)
            };
            let wants_families = choice == 0 && scope.place_count * scope.service_choices.len() < options.top;
            let variants = menu.variants(&base, options.plan, if wants_families { options.top + 1 } else { 0 });
            groups.push(Group { extras: Extras::new(&base, &mut maker), base, offers, variants });
        }
    }
    groups
}

fn by_billing(tariffs: Vec<Tariff>) -> Vec<Vec<Tariff>> {
    let mut named: BTreeMap<&str, Vec<Tariff>> = BTreeMap::new();
    tariffs.into_iter().for_each(|tariff| named.entry(&tariff.billing().name).or_default().push(tariff));
    named.into_values().collect()
}

/// One place's tariffs, in the selections that variants use.
struct Menu<'a> {
    max_parallel: Option<usize>,
    all: Vec<Tariff<'a>>,
    best: Arc<[Tariff<'a>]>,
    /// For each billing's name, and without pools.
    by_billing: Vec<Arc<[Tariff<'a>]>>,
    /// Where runs could overlap: the tariffs for a run that ends before the next can start.
    apart: Option<Arc<[Tariff<'a>]>>,
}

impl<'a> Menu<'a> {
    fn variants(&self, base: &Subproblem<'a>, plan: Option<Plan>, families: usize) -> Vec<(Role, Subproblem<'a>)> {
        let with = |tariffs: Arc<[Tariff<'a>]>| Subproblem { tariffs, ..base.clone() };
        let offers = &base.project.workload.market.offers;
        let has_pool = |offer: usize| offers[offer].billings.iter().any(|billing| offers[offer].is_pool(billing));
        let mut bought =
            self.all.iter().map(|tariff| tariff.contract.meter()).chain(base.project.services.iter().copied());
        let has_choice = self.by_billing.len() > 1 || bought.any(|purchase| has_pool(purchase.offer));

        let mut narrowed = Vec::new();
        let by_billing = self
            .by_billing
            .iter()
            .filter(|_| has_choice)
            .map(|tariffs| Subproblem { may_pool: false, ..with(tariffs.clone()) });
        narrowed.extend(by_billing);
        let plain = narrowed.clone();
        narrowed.extend(self.overlap_variants(base));
        narrowed.extend(throttled(base));
        // Pools, sustained use and free minutes belong to one offer, and are used best by a fleet of that offer alone.
        let shares = |tariff: &Tariff| {
            let is_discounted = tariff.pool_idle.is_some() || !tariff.billing().sustained_use.is_empty();
            is_discounted && tariff.floor.rate != tariff.estimate.rate || tariff.billing().included.is_some()
        };
        if self.all.len() > 1 {
            let most = if base.job_count() <= VARIANTS.few_jobs {
                VARIANTS.discounted_offers.0
            } else {
                VARIANTS.discounted_offers.1
            };
            let sharing = self.most_promising(base, most, |tariff| shares(tariff).then_some(&tariff.offer.name));
            narrowed.extend(sharing.into_iter().map(with));
        }
        let has_families = !self.all.iter().map(|tariff| &tariff.offer.family).all_equal();
        let families =
            self.most_promising(base, if has_families { families } else { 0 }, |tariff| Some(&tariff.offer.family));

        let roles = [
            (Role::Covering, vec![base.clone()]),
            (Role::Narrowed, narrowed),
            (Role::Family, families.into_iter().map(with).collect()),
        ];
        let subproblems = roles
            .into_iter()
            .flat_map(|(role, subproblems)| subproblems.into_iter().map(move |subproblem| (role, subproblem)));
        let mut variants = subproblems
            .flat_map(|(role, subproblem)| self.under(plan.unwrap_or(Plan::Free), &subproblem, role))
            .collect_vec();
        if plan.is_none() && base.job_count() <= VARIANTS.most_jobs_for_every_plan {
            let simpler = [base].into_iter().chain(&plain).cartesian_product([Plan::Current, Plan::Stages]);
            variants.extend(simpler.flat_map(|(subproblem, plan)| self.under(plan, subproblem, Role::SimplerPlan)));
        }
        variants
    }

    /// The subproblem under a plan. Today's plan has one timetable for each set-up.
    fn under(&self, plan: Plan, subproblem: &Subproblem<'a>, role: Role) -> Vec<(Role, Subproblem<'a>)> {
        if plan != Plan::Current {
            return vec![(role, Subproblem { plan, ..subproblem.clone() })];
        }
        // A limit of the search's own would change today's timetable.
        if subproblem.lock_period.is_some() || subproblem.limits != subproblem.project.limits(self.max_parallel) {
            return Vec::new();
        }
        let (mut setups, mut remainder) = (roomy_setups(subproblem), None);
        if role == Role::Covering {
            let cramped = cramped_setups(subproblem, &self.all);
            let leads = setups.iter().map(|setup| setup.0).collect_vec();
            setups.extend(leads.into_iter().cartesian_product(cramped.hosts));
            remainder = (!cramped.is_complete).then(|| (Role::Remainder, subproblem.clone()));
        } else {
            setups.truncate(VARIANTS.most_leads);
        }
        let timetables = setups.into_iter().filter_map(|(lead, hosts)| pinned(subproblem, lead, hosts));
        timetables.map(|timetable| (role, timetable)).chain(remainder).collect()
    }

    /// Limits hold over all runs, and the search schedules one. Three ways keep overlapping runs from queueing: end
    /// before the next run, fit between the claims of evenly spaced runs, or take only one run's share. A fourth leaves
    /// time for the queue.
    fn overlap_variants(&self, base: &Subproblem<'a>) -> Vec<Subproblem<'a>> {
        let Some(apart) = self.apart.clone() else { return Vec::new() };
        let (project, demand) = (&base.project, &base.project.workload.demand);
        let runs = demand.copies(base.deadline);
        let is_limited = base.limits[Project::PARALLEL + 1..].iter().any(Option::is_some)
            || base.tariffs.iter().any(|t| t.offer.max_instances.is_some());
        let mut variants = Vec::new();
        if is_limited || apart.iter().any(|tariff| tariff.contract.stays_on()) {
            variants.push(Subproblem { deadline: demand.shortest_gap(), tariffs: apart, ..base.clone() });
        }
        if let Some(interval) = demand.interval().filter(|_| is_limited && runs <= VARIANTS.most_runs_followed) {
            variants.push(Subproblem { lock_period: Some(interval), ..base.clone() });
        }
        let can_fill =
            |tariff: &Tariff| tariff.offer.max_instances.is_some_and(|cap| runs * base.job_count() > cap as usize);
        let can_queue =
            base.limits[Project::PARALLEL + 1..].iter().any(Option::is_some) || base.tariffs.iter().any(can_fill);
        for share in VARIANTS.left_by_a_queue.into_iter().filter(|_| can_queue && !project.workload.is_played()) {
            variants.push(base.within(base.deadline.scaled(share)));
        }
        for runs in [runs, runs.div_ceil(2)].into_iter().filter(|&runs| runs > 1 && is_limited) {
            let share = |(lock, limit): (&Lock, &Option<Size>)| {
                limit.map(|limit| if *lock == Lock::Parallel { limit } else { Size::count(limit.0[0] / runs as i64) })
            };
            variants.push(Subproblem {
                limits: project.locks.iter().zip(&base.limits).map(share).collect(),
                overlapping_runs: runs,
                ..base.clone()
            });
        }
        variants
    }

    /// The tariffs of the `most` best keys, judged by the floor on the cost of the work in an instance that holds any
    /// job.
    fn most_promising(
        &self,
        base: &Subproblem,
        most: usize,
        key: impl Fn(&Tariff<'a>) -> Option<&'a String>,
    ) -> Vec<Arc<[Tariff<'a>]>> {
        let project = &base.project;
        let promise = |tariff: &Tariff| {
            let busy = tariff.longest.min(project.serial).max(Millis::TICK);
            let want = if project.kind == Kind::Vm {
                Size::at_least(std::array::from_fn(|dimension| project.area.0[dimension] / busy.hours()))
            } else {
                Size::ZERO
            };
            let size = tariff.offer.size_for(want.meet(tariff.offer.largest()).join(project.largest))?;
            let held = if project.kind == Kind::Vm {
                slack(size, want).min(1.0)
            } else {
                busy.over(project.serial.max(Millis::TICK))
            };
            Some(if tariff.billing().included.is_some() { 0.0 } else { tariff.floor.cost(size, busy) / held })
        };
        let rated = self.all.iter().filter(|_| most > 0).filter_map(|tariff| Some((promise(tariff)?, key(tariff)?)));
        let best = rated.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|rated| rated.1).unique().take(most);
        best.map(|best| self.all.iter().filter(|tariff| key(tariff) == Some(best)).cloned().collect()).collect()
    }
}

/// A pool of capacity pays best when the load is level, so where one could pay, the load is capped at a few heights.
fn throttled<'a>(base: &Subproblem<'a>) -> Vec<Subproblem<'a>> {
    let project = &base.project;
    let offers = &project.workload.market.offers;
    let host_pool_pays = project.kind != Kind::Vm
        && base.tariffs.iter().any(|t| t.floor.rate != t.estimate.rate && t.pool_idle.is_some());
    let counts_instances =
        project.kind == Kind::Runner || base.tariffs.iter().all(|tariff| tariff.offer.has_one_size());
    let pays = |lock: &Lock| match *lock {
        Lock::Parallel => host_pool_pays && counts_instances,
        Lock::Pool => host_pool_pays && !counts_instances,
        Lock::Slots { service } => {
            offers[project.services[service].offer].billings.iter().any(|billing| billing.term.is_some())
        }
        Lock::Resource(_) => false,
    };
    let demand = &project.workload.demand;
    let window = base.deadline.min(demand.horizon.scaled(1.0 / demand.runs)).max(Millis::TICK);
    let mut variants = Vec::new();
    for lock in project.locks.iter().positions(pays) {
        let (mut mean, mut largest) = ([0.0; 4], Size::ZERO);
        for (activity, claim) in project.activities.iter().flat_map(|activity| {
            activity.claims.iter().filter(|claim| claim.lock == lock).map(move |claim| (activity, claim))
        }) {
            let (from, to) = claim.span(base.least_wait(), activity.duration);
            mean.iter_mut()
                .zip(claim.amount.0)
                .for_each(|(mean, amount)| *mean += amount as f64 * (to - from).over(window));
            largest = largest.join(claim.amount);
        }
        let heights =
            VARIANTS.headroom.map(|headroom| Size(mean.map(|mean| (mean * headroom).ceil() as i64)).join(largest));
        let next_counts =
            [1, 2].map(|more| heights[0] + Size::count(more)).into_iter().filter(|_| project.locks[lock] != Lock::Pool);
        for height in heights.into_iter().chain(next_counts).unique() {
            let mut variant = base.clone();
            variant.limits[lock] = Some(base.limits[lock].map_or(height, |limit| limit.meet(height)));
            variants.push(variant);
        }
    }
    variants
}
