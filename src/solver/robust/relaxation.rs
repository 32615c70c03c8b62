//! Bounds where times vary. The portfolio knows only fixed durations, so it is given problems that are no harder and
//! no dearer than the real one.
//!
//! Mean durations under the real deadline are not such a problem. A rare outlier raises a job's mean above the time
//! that it keeps at the confidence, and rounding favours times that vary. These three are:
//!
//! 1. **Means, with no deadline.** An instance's end is a maximum of sums of durations, which is convex, so by Jensen's
//!    inequality `E[length] >= length(E[durations])`. And `E[billed(length)] >= E[length]`, so unrounded floors hold.
//! 2. **The runs that are in time.** Their mean timetable keeps the deployment's order, and so its limits, and ends by
//!    the deadline. In it each job takes at least the mean of its own shortest runs. That is below its overall mean, so
//!    the floors of (1) hold for it too.
//! 3. **One job at its own quantile.** No run ends before any one of its jobs. This holds for one job only: two jobs
//!    with outliers in different runs can take less together than the sum of their quantiles.

use std::sync::Arc;

use crate::base::units::{Capacity, Millis};
use crate::catalog::{Kind, Offer};
use crate::deployment::Plan;
use crate::problem::Workload;
use crate::solver::budget::Clock;
use crate::solver::obstacle::{Blocked, Obstacle};
use crate::solver::options::{Objective, Options};
use crate::solver::outcome::{Basis, Found, Proof};
use crate::solver::portfolio::race::{Query, search};
use crate::solver::scope::{Averaged, Scope};
use crate::solver::solution::Solution;
use crate::solver::subproblem::longest_useful_run;
use crate::timing::Leeway;

/// One of the problems above.
pub(super) struct Relaxation {
    pub(super) workload: Arc<Workload>,
    pub(super) deadline: Millis,
    /// Of the runs, over which its durations are means.
    pub(super) share: f64,
    averaged: Averaged,
    options: Options,
}

fn leeway(workload: &Workload) -> Leeway {
    Leeway::new(workload.confidence.0, workload.timings.as_ref().map_or(0.0, |timings| timings.uncertainty))
}

/// `deadline` times `factor`, rounded up.
fn stretched(deadline: Millis, factor: f64) -> Millis {
    (deadline.scaled(factor) + Millis::TICK).min(Millis::NEVER)
}

impl Relaxation {
    /// The first two.
    pub(super) fn both(scope: &Scope, deadline: Millis) -> [Relaxation; 2] {
        let (real, leeway) = (scope.workload, leeway(scope.workload));
        // A mean run is no longer than the wait for its last VM, and all jobs in a row on the most crowded machine.
        let shards = real.sharded.as_ref().map(|sharded| real.with_split(&sharded.tests.balanced(usize::MAX)));
        let slowest = shards.as_ref().unwrap_or(real);
        let cpus = real.market.offers.iter().map(|offer| offer.smallest().get(Capacity::Cpu)).filter(|&cpu| cpu > 0.0);
        let slowest = slowest.at_crowding(slowest.jobs.len() as f64 / cpus.fold(1.0, f64::min));
        let averaged = Averaged { longest_run: stretched(deadline, leeway.at_share) + longest_useful_run(&slowest) };
        // Today's timetable depends on the durations, so the plans that hold it at any are bounded instead.
        let plan = Some(scope.options.plan.filter(|&plan| plan == Plan::Stages).unwrap_or(Plan::Free));
        let options = Options { plan, top: 1, ..scope.options.clone() };
        [(1.0, Millis::NEVER), (real.confidence.0, stretched(deadline, leeway.on_average))].map(|(share, deadline)| {
            Relaxation { workload: real.at_least_means(share), deadline, share, averaged, options: options.clone() }
        })
    }

    pub(super) fn scope<'a>(&'a self, real: &Scope<'a>) -> Scope<'a> {
        Scope { options: &self.options, averaged: Some(self.averaged), ..real.about(&self.workload) }
    }
}

/// What holds for every deployment of given jobs whose times vary. The rows are plans that may be worth playing.
pub(super) fn bound_jobs(scope: &Scope, query: Query, clock: &Clock) -> Found<Solution, Blocked> {
    let [means, in_time] = Relaxation::both(scope, query.deadline);
    let solve = |relaxed: &Relaxation, rows: usize| {
        search(&relaxed.scope(scope), Query { deadline: relaxed.deadline, rows, ..query }, None, clock)
    };
    let (by_means, by_time) = rayon::join(|| solve(&means, 0).proof, || solve(&in_time, query.rows));
    let floors = [&by_means, &by_time.proof].into_iter().filter_map(|proof| proof.floor(Basis::FixedJobs));
    // Shorter jobs leave more unused, so these floors say nothing of overprovisioning.
    let floor = floors.reduce(f64::max).filter(|_| scope.options.objective == Objective::Overall);
    let obstacles = [by_means.obstacle(), by_time.proof.obstacle(), too_long_a_job(scope, query.deadline)];
    let proof = match obstacles.into_iter().flatten().max_by_key(|blocked| blocked.earliest) {
        Some(blocked) => Proof::Impossible(blocked),
        None => floor.map_or(Proof::Nothing, |floor| Proof::at_least(floor, Basis::MeasuredRuns)),
    };
    Found { rows: if scope.options.plan == Some(Plan::Current) { Vec::new() } else { by_time.rows }, proof }
}

/// The third. Sizes, quotas and locks are kept at mean times, so they play no part: only the job's own length does, on
/// the instance that is ready soonest.
pub(super) fn too_long_a_job(scope: &Scope, deadline: Millis) -> Option<Blocked> {
    let (workload, leeway) = (scope.workload, leeway(scope.workload));
    let (job, time) = workload.longest_job_at(leeway.share)?;
    let on = |offer: &Offer| {
        // A VM may stay on, and then has no startup.
        let startup = if offer.kind == Kind::Vm { Millis::ZERO } else { offer.startup };
        (time.scaled(1.0 / offer.speed), startup + workload.instance_setup + workload.instance_teardown)
    };
    let offers = scope.places.iter().flatten().map(|&offer| &workload.market.offers[offer]);
    let (work, overhead) = offers.map(on).min_by_key(|&(work, overhead)| work + overhead)?;
    let obstacle = Obstacle::Chain { jobs: vec![job.name.clone()], work, overhead };
    Some(Blocked { obstacle, earliest: work + overhead })
        .filter(|blocked| blocked.earliest > stretched(deadline, leeway.at_share))
}
