//! The numbers that were tuned and not derived. Changing one moves speed or cost, and never makes a claim false.
//!
//! Effort is counted in steps of about ten nanoseconds.

/// The search where shards are chosen or times vary.
pub(crate) struct RobustParams {
    /// A job whose mean exceeds its quantile by this share of the deadline is also planned at that quantile.
    pub(crate) least_skew: f64,
    /// The shares of the whole effort for the bounds, and for the first search where crowding will change its answer.
    pub(crate) relaxation_effort: f64,
    pub(crate) contended_effort: f64,
    /// The shares of the time that is left for those two.
    pub(crate) relaxation_time: f64,
    pub(crate) first_time: f64,
    /// The shares of the whole effort, and of the time that is left, for each step of a trial.
    pub(crate) trial_effort: f64,
    pub(crate) trial_time: f64,
    pub(crate) most_steps: usize,
    /// What a trial's deadline is multiplied by when it gives no answer.
    pub(crate) loosening: f64,
    /// Each step aims short of the real deadline by this share more than the last, so that a trial ends on one that
    /// holds.
    pub(crate) undershoot: f64,
    /// A trial ends once the deadlines that held and failed are within this ratio.
    pub(crate) settled_ratio: f64,
    /// The caps on crowding, as shares of the highest measured, and the factors by which the best one is then moved.
    pub(crate) caps: [f64; 3],
    pub(crate) cap_steps: [f64; 2],
    /// A place is expected to come out above its floor by this much of the least that others have.
    pub(crate) markup_trusted: f64,
    /// Skipped and kept jobs can change the order of the rows, so this many are played even where fewer are shown.
    pub(crate) least_rows_played: usize,
    /// With less effort only one place gets trials, and with more jobs only `places_for_many_jobs`.
    pub(crate) least_effort_for_all_places: f64,
    pub(crate) most_jobs_for_all_places: usize,
    pub(crate) places_for_many_jobs: usize,
}

pub(crate) const ROBUST: RobustParams = RobustParams {
    least_skew: 0.01,
    relaxation_effort: 0.05,
    contended_effort: 0.2,
    relaxation_time: 0.15,
    first_time: 0.3,
    trial_effort: 0.04,
    trial_time: 0.05,
    most_steps: 8,
    loosening: 1.25,
    undershoot: 0.004,
    settled_ratio: 1.015,
    caps: [1.0, 0.7, 0.4],
    cap_steps: [1.25, 1.1],
    markup_trusted: 0.85,
    least_rows_played: 5,
    least_effort_for_all_places: 0.1,
    most_jobs_for_all_places: 200,
    places_for_many_jobs: 3,
};

/// How the effort is shared out among subproblems.
pub(crate) struct RaceParams {
    /// The default effort is this for each job within `steps_within`, and `steps_for_large` for each up to its cap.
    steps_for_a_job: f64,
    steps_within: (f64, f64),
    steps_for_large: (f64, f64),
    pub(crate) rounds: [RoundParams; 4],
    /// First fleets are built in batches of this many, in this share of the time.
    pub(crate) built_at_once: usize,
    pub(crate) building_time: f64,
    /// The first, smaller batch has the lowest bounds, and gets this many times the steps.
    pub(crate) first_builds_effort: f64,
    /// Up to this many jobs, the exact search keeps a core to the end, and gets this many times the steps.
    pub(crate) most_jobs_for_long_proofs: usize,
    pub(crate) long_proof_effort: u64,
    /// The share of its time that a round takes while there is no answer.
    pub(crate) time_without_answer: f64,
    /// The share of the effort for making each row's run shorter at the same cost.
    pub(crate) shortening_effort: f64,
    /// The mix in whole numbers is solved for at most so many tariffs, within so many nodes.
    pub(crate) most_tariffs_mixed: usize,
    pub(crate) mix_nodes: u64,
    /// The whole MILP gets this many nodes, and one more for each `steps_for_a_node`.
    pub(crate) least_nodes: u64,
    pub(crate) steps_for_a_node: u64,
}

/// One round: its share of the effort, how many candidates get some, and how far above the best they may lie.
pub(crate) struct RoundParams {
    pub(crate) effort: f64,
    pub(crate) candidates: usize,
    pub(crate) margin: f64,
    /// Whether rows that cannot win are improved too.
    pub(crate) tends_rows: bool,
}

pub(crate) const RACE: RaceParams = RaceParams {
    steps_for_a_job: 6e5,
    steps_within: (2e7, 3e8),
    steps_for_large: (2e4, 5e8),
    rounds: [
        RoundParams { effort: 0.02, candidates: 8, margin: 0.5, tends_rows: true },
        RoundParams { effort: 0.08, candidates: 4, margin: 0.1, tends_rows: true },
        RoundParams { effort: 0.25, candidates: 2, margin: 0.03, tends_rows: false },
        RoundParams { effort: 0.65, candidates: 2, margin: 0.01, tends_rows: false },
    ],
    built_at_once: 8,
    building_time: 0.3,
    first_builds_effort: 6.0,
    most_jobs_for_long_proofs: 22,
    long_proof_effort: 4,
    time_without_answer: 0.8,
    shortening_effort: 0.01,
    most_tariffs_mixed: 64,
    mix_nodes: 300,
    least_nodes: 50,
    steps_for_a_node: 20_000,
};

impl RaceParams {
    pub(crate) fn steps(&self, jobs: usize) -> f64 {
        let (jobs, (least, most)) = (jobs as f64, self.steps_within);
        (jobs * self.steps_for_a_job).clamp(least, most) + (jobs * self.steps_for_large.0).min(self.steps_for_large.1)
    }
}

/// Which narrower subproblems are searched beside the covering one.
pub(crate) struct VariantParams {
    /// The heights at which the load is capped for a pool, over its mean.
    pub(crate) headroom: [f64; 7],
    /// How many offers with a pool or a discount get a subproblem of their own: up to `few_jobs` jobs, and beyond.
    pub(crate) few_jobs: usize,
    pub(crate) discounted_offers: (usize, usize),
    /// Past this many jobs, plans with stages are searched only when they are asked for. A free plan is never dearer.
    pub(crate) most_jobs_for_every_plan: usize,
    /// Today's plan is followed for only so many of the shortest leads.
    pub(crate) most_leads: usize,
    /// Evenly spaced runs are fitted between each other's locks while at most so many overlap.
    pub(crate) most_runs_followed: usize,
    /// Where runs can queue: the shares of the deadline that are planned with, so that the rest is left for waiting.
    pub(crate) left_by_a_queue: [f64; 3],
    /// Where failed shards are run again, this many are tried even if the deadline allows fewer.
    pub(crate) most_shards_for_reruns: usize,
    /// Numbers of standing copies are tried in steps of one part in this many.
    pub(crate) copies_step: usize,
}

pub(crate) const VARIANTS: VariantParams = VariantParams {
    headroom: [1.0, 1.05, 1.12, 1.22, 1.35, 1.6, 2.0],
    few_jobs: 100,
    discounted_offers: (12, 3),
    most_jobs_for_every_plan: 2000,
    most_leads: 3,
    most_runs_followed: 64,
    left_by_a_queue: [0.9, 0.75, 0.6],
    most_shards_for_reruns: 3,
    copies_step: 8,
};

/// How one task shares its steps among the heuristics. Each share is of what those before it left.
pub(crate) struct ImprovementParams {
    /// For breeding a first schedule where list scheduling found none.
    pub(crate) breeding: f64,
    /// For shortening the run on one metered VM, and of that for each shape.
    pub(crate) shortening: f64,
    pub(crate) shortening_one: f64,
    /// For downsizing one VM: where every price is flat, and otherwise.
    pub(crate) downsizing_flat: f64,
    pub(crate) downsizing_metered: f64,
    /// Of an attempt at one size, for min-conflicts before list scheduling finishes it.
    pub(crate) min_conflicts: f64,
    /// For regrouping stages, and for fleet reduction.
    pub(crate) regrouping: f64,
    pub(crate) reduction: f64,
    /// Ruin and recreate comes before that. It is the surer search on a fleet of about `small_fleet` jobs or fewer, and
    /// the quicker one towards `large_fleet`; its share grows for both, within these limits.
    pub(crate) annealing_within: (f64, f64),
    pub(crate) small_fleet: f64,
    pub(crate) large_fleet: f64,
    /// A fleet of at most so many jobs is begun afresh, each time for these steps times its jobs squared, until this
    /// share is spent.
    pub(crate) most_jobs_restarted: usize,
    pub(crate) restart_steps: u64,
    pub(crate) restarts_until: f64,
    /// Of an exact search's steps, for each size that it tries.
    pub(crate) one_size: f64,
}

pub(crate) const IMPROVEMENT: ImprovementParams = ImprovementParams {
    breeding: 0.9,
    shortening: 0.1,
    shortening_one: 0.6,
    downsizing_flat: 0.9,
    downsizing_metered: 0.12,
    min_conflicts: 0.5,
    regrouping: 0.5,
    reduction: 0.9,
    annealing_within: (0.05, 0.7),
    small_fleet: 20.0,
    large_fleet: 1e4,
    most_jobs_restarted: 40,
    restart_steps: 4000,
    restarts_until: 0.75,
    one_size: 0.7,
};

impl ImprovementParams {
    pub(crate) fn annealing(&self, jobs: usize) -> f64 {
        let (jobs, (least, most)) = (jobs as f64, self.annealing_within);
        (least + (self.small_fleet / jobs).powi(2) + jobs / self.large_fleet).min(most)
    }
}

/// First fleets.
pub(crate) struct ListSchedulingParams {
    /// New VMs are sized for this many times the work that is left, one attempt for each in turn. Zero sizes each for
    /// its first job, and opens one wherever that is cheaper.
    pub(crate) slacks: [f64; 6],
    /// From this many jobs, further attempts give these shares of the jobs, the leanest, machines of their own.
    pub(crate) fewest_jobs_split: usize,
    pub(crate) lean_shares: [f64; 7],
    /// Jobs choose among the machines of their own lot, so that the time to build grows only in step with their number.
    pub(crate) jobs_in_a_lot: usize,
    /// The room that a new machine is expected to lose to gaps, in mean jobs.
    pub(crate) lost_room: f64,
}

pub(crate) const LIST_SCHEDULING: ListSchedulingParams = ListSchedulingParams {
    slacks: [1.15, 1.04, 1.5, 0.0, 2.5, 1e9],
    fewest_jobs_split: 80,
    lean_shares: [0.7, 0.85, 0.55, 0.78, 0.92, 0.63, 0.4],
    jobs_in_a_lot: 1200,
    lost_room: 0.3,
};

/// Ruin and recreate. Each chance is for one move.
pub(crate) struct RuinParams {
    /// The first temperature, as a share of a machine's cost: `heat`, and up to `small_heat` more for about
    /// `small_fleet` jobs or fewer. It is halved for `many_machines`, which leave no time to cool down.
    pub(crate) heat: f64,
    pub(crate) small_heat: f64,
    pub(crate) small_fleet: f64,
    pub(crate) many_machines: f64,
    /// The most machines that lose jobs: of VMs, and of other kinds.
    pub(crate) most_ruined: (usize, usize),
    /// The chance that machines are emptied. One with more than `most_lifted` jobs never is, since refilling it at
    /// random would hardly do better.
    pub(crate) empties: f64,
    pub(crate) most_lifted: usize,
    /// The chance that a ruined machine is given another size first.
    pub(crate) resizes: f64,
    /// The chance that a job may open a machine though another has room: on VMs, and on other kinds.
    pub(crate) compares: (f64, f64),
    /// The chance that new containers and runners are those that start soonest.
    pub(crate) rushes: f64,
    /// A new machine is sized for up to this share more work than is left, and for at least this share of its longest
    /// time.
    pub(crate) extra_work: f64,
    pub(crate) least_time: f64,
    /// How far the prices of new machines are blurred, and the levels to which the order of jobs is.
    pub(crate) price_noise: f64,
    pub(crate) order_noise: [f64; 3],
    /// For the order, no job counts as a smaller share of the largest.
    pub(crate) least_size: f64,
}

pub(crate) const RUIN: RuinParams = RuinParams {
    heat: 0.01,
    small_heat: 0.04,
    small_fleet: 30.0,
    many_machines: 50.0,
    most_ruined: (3, 5),
    empties: 0.4,
    most_lifted: 40,
    resizes: 0.15,
    compares: (0.15, 0.6),
    rushes: 0.05,
    extra_work: 0.3,
    least_time: 0.3,
    price_noise: 0.15,
    order_noise: [0.1, 0.5, 3.0],
    least_size: 0.01,
};

impl RuinParams {
    pub(crate) fn temperature(&self, score: f64, jobs: usize, machines: usize) -> f64 {
        let heat = self.heat + self.small_heat * (self.small_fleet / jobs as f64).min(1.0).powi(2);
        heat * score / machines as f64 / (1.0 + machines as f64 / self.many_machines)
    }
}

/// Fleet reduction.
pub(crate) struct ReductionParams {
    /// A larger fleet is reduced in parts of about this many machines or jobs.
    pub(crate) most_machines: usize,
    pub(crate) most_jobs: usize,
    /// Fewer steps than this for each job change little, so only as many parts are taken as can get them.
    pub(crate) steps_for_a_job: u64,
    /// Places for machines that the fleet does not have yet.
    pub(crate) spare_rows: usize,
    /// Sweeps without a new low before other machines are tried.
    pub(crate) patience: usize,
    /// The share of the cost to cut in one go: at first, and at least. It is multiplied by `growth` after a success,
    /// and by `shrinkage` after a failure.
    pub(crate) first_stride: f64,
    pub(crate) least_stride: f64,
    pub(crate) growth: f64,
    pub(crate) shrinkage: f64,
    /// Machines that miss by this many times the last miss are dropped, and that miss is then raised by `relenting`.
    pub(crate) worst_miss: f32,
    pub(crate) relenting: f32,
    /// The room that a machine is expected to lose at its edges, in mean jobs.
    pub(crate) lost_room: f64,
    /// Room over work: the least from which a proposal is climbed, the least gain of a step, and the least that is
    /// tried.
    pub(crate) least_slack_climbed: f64,
    pub(crate) least_gain: f64,
    pub(crate) least_slack_tried: f64,
    /// A machine's new size lies between `least_resize` times its old one, and `resize_range` more.
    pub(crate) least_resize: f64,
    pub(crate) resize_range: f64,
    /// A proposal this share below its target is close enough.
    pub(crate) spare_ignored: f64,
}

pub(crate) const REDUCTION: ReductionParams = ReductionParams {
    most_machines: 32,
    most_jobs: 600,
    steps_for_a_job: 40_000,
    spare_rows: 2,
    patience: 40,
    first_stride: 0.01,
    least_stride: 0.001,
    growth: 1.3,
    shrinkage: 0.7,
    worst_miss: 1.3,
    relenting: 1.1,
    lost_room: 0.1,
    least_slack_climbed: 0.9,
    least_gain: 0.0005,
    least_slack_tried: 0.98,
    least_resize: 0.8,
    resize_range: 0.3,
    spare_ignored: 1e-4,
};

/// Min-conflicts on a fleet.
pub(crate) struct MinConflictsParams {
    /// Time is cut into at most so many cells, and not at all if that lengthens the jobs by more than this factor.
    pub(crate) most_cells: i64,
    pub(crate) most_rounding: f64,
    /// A job that moves weighs its own machine against this many others.
    pub(crate) other_rows: usize,
    /// What a weight is multiplied by after a sweep with something wrong there, and what is left of its excess
    /// otherwise.
    pub(crate) growth: f32,
    pub(crate) decay: f32,
    /// No weight grows past this many times its first.
    pub(crate) most_weight: f32,
}

pub(crate) const MIN_CONFLICTS: MinConflictsParams = MinConflictsParams {
    most_cells: 1600,
    most_rounding: 1.01,
    other_rows: 3,
    growth: 1.4,
    decay: 0.9,
    most_weight: 1e4,
};

/// The searches over orders of jobs.
pub(crate) struct OrderParams {
    /// Annealing's first temperature, as a share of a mean job's duration.
    pub(crate) heat: f64,
    /// The genetic algorithm's population is this many times the square root of the children that it has time for,
    /// within limits.
    pub(crate) population: f64,
    pub(crate) population_within: (f64, f64),
    /// It starts afresh after so many children for each member without a gain.
    pub(crate) patience: usize,
    /// How far a first member's priorities are blurred, as a share of the longest chain.
    pub(crate) noise: f64,
    /// One placement of more jobs would take too long to wait for.
    pub(crate) most_jobs_bred: usize,
    /// Stages are regrouped within `least_room` times the present room, and up to `room_range` more.
    pub(crate) least_room: f64,
    pub(crate) room_range: f64,
}

pub(crate) const ORDERS: OrderParams = OrderParams {
    heat: 0.03,
    population: 0.7,
    population_within: (4.0, 300.0),
    patience: 60,
    noise: 0.6,
    most_jobs_bred: 2000,
    least_room: 0.75,
    room_range: 0.35,
};

/// Which cheaper size is tried next.
pub(crate) struct TargetParams {
    /// The share of the way down to the floor that is aimed for: at least after a success, and at most. It is
    /// multiplied by `growth` after a success, halved after a failure, and ends below `last_stride`.
    pub(crate) stride_within: (f64, f64),
    pub(crate) growth: f64,
    pub(crate) last_stride: f64,
    /// Only this many of the roomiest sizes are tried.
    pub(crate) rivals: usize,
    /// The steps of a first attempt on one VM, and the most times that which a later one gets.
    pub(crate) least_steps: u64,
    pub(crate) steps_for_a_job: u64,
    pub(crate) most_patience: u64,
}

pub(crate) const TARGETS: TargetParams = TargetParams {
    stride_within: (0.02, 0.4),
    growth: 1.3,
    last_stride: 0.03,
    rivals: 4,
    least_steps: 30_000,
    steps_for_a_job: 1000,
    most_patience: 20,
};

/// Several suites on one VM.
pub(crate) struct SharingParams {
    /// The default effort is this for each stage, within limits. Each round gets its share of it.
    pub(crate) steps_for_a_stage: f64,
    pub(crate) steps_within: (f64, f64),
    pub(crate) efforts: [f64; 5],
    /// Up to this many suites, the exact search gets a second, long turn.
    pub(crate) most_suites_for_long_proofs: usize,
    /// The MILP is solved for so many of the cheapest VMs, within so many nodes and binary variables.
    pub(crate) vms_for_milp: usize,
    pub(crate) milp_nodes: u64,
    pub(crate) most_binaries: usize,
    /// The local search cuts time into about so many cells, and gives its first attempt at a size these steps for each
    /// suite.
    pub(crate) most_cells: i64,
    pub(crate) steps_for_a_suite: u64,
    /// The chance that it moves a suite that fits.
    pub(crate) moves_anyway: f64,
    /// As for min-conflicts on a fleet.
    pub(crate) growth: f32,
    pub(crate) decay: f32,
    /// For shorter waits, a suite is tried at the ends of others' stages in so many scenes, and for so many triggers in
    /// each.
    pub(crate) openings: usize,
    /// Where a peak is flattened, the other capacities weigh this much beside the fullest.
    pub(crate) tie_weight: f64,
}

pub(crate) const SHARING: SharingParams = SharingParams {
    steps_for_a_stage: 5e6,
    steps_within: (4e7, 2.5e8),
    efforts: [0.03, 0.1, 0.05, 0.42, 0.4],
    most_suites_for_long_proofs: 6,
    vms_for_milp: 2,
    milp_nodes: 200,
    most_binaries: 250,
    most_cells: 8000,
    steps_for_a_suite: 100_000,
    moves_anyway: 0.5,
    growth: 1.8,
    decay: 0.85,
    openings: 4,
    tie_weight: 0.01,
};

impl SharingParams {
    pub(crate) fn steps(&self, stages: usize) -> f64 {
        (stages as f64 * self.steps_for_a_stage).clamp(self.steps_within.0, self.steps_within.1)
    }
}

/// The search for the shortest deadline.
pub(crate) struct ProbeParams {
    /// The most deadlines that are tried, and the shares of the effort and of the time that is left for each.
    pub(crate) most: usize,
    pub(crate) effort: f64,
    pub(crate) time: f64,
}

pub(crate) const PROBES: ProbeParams = ProbeParams { most: 24, effort: 0.1, time: 0.25 };
