//! Suites on one VM as numbers: what each stage holds over time, and when its runs start.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::base::input::InputError;
use crate::base::units::{Millis, NOISE, Quantity, Size};
use crate::demand::CALENDAR;
use crate::problem::{Resource, SharedSuite, Sharing, Stage};

/// Past this many starts of stages in all the days that differ, the search is refused.
const MOST_STARTS: usize = 300_000;
pub(crate) const CAPACITIES: usize = 4;

/// For each suite, each stage's start from the suite's trigger.
pub(crate) type Offsets = Vec<Vec<Millis>>;

/// All suites together. What they compete for is numbered in dimensions: the capacities, then the locks.
pub(crate) struct SharedLoad<'a> {
    pub(crate) sharing: &'a Sharing,
    pub(crate) suites: Vec<SuiteLoad>,
    /// The dimensions after the capacities: what is limited, and to how many at once.
    pub(crate) locks: Vec<(String, i64)>,
    /// What the shared resources take for good.
    pub(crate) base: Size,
    /// The length of a scene.
    pub(crate) scene_length: Millis,
    /// Stretches of time that together show every way in which runs meet. Each has, for each suite, the triggers that
    /// can reach into it, from its own start.
    pub(crate) scenes: Vec<Vec<Vec<Millis>>>,
    /// Capacity-hours in use over the horizon, by phase.
    pub(crate) used: [Quantity; 3],
}

pub(crate) struct SuiteLoad {
    pub(crate) stages: Vec<StageLoad>,
    pub(crate) max_delay: Millis,
    /// How long its stages may wait in all. Negative where it cannot meet its deadline.
    pub(crate) slack: Millis,
    /// Delaying it by this changes nothing. Absent if no delay that it is allowed does that.
    pub(crate) period: Option<Millis>,
}

/// The load of a stage only falls, as its jobs end.
pub(crate) struct StageLoad {
    pub(crate) length: Millis,
    /// Until when, from its start, it holds how much of each dimension. Ascending.
    pub(crate) levels: Vec<(Millis, Vec<i64>)>,
}

impl StageLoad {
    /// From when until when, from its start, it holds what.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (Millis, Millis, &[i64])> {
        let froms = [Millis::ZERO].into_iter().chain(self.levels.iter().map(|level| level.0));
        froms.zip(&self.levels).map(|(from, (to, needs))| (from, *to, &needs[..]))
    }

    /// The level that holds `elapsed` after its start.
    pub(crate) fn level_at(&self, elapsed: Millis) -> Option<usize> {
        (Millis::ZERO <= elapsed && elapsed < self.length)
            .then(|| self.levels.partition_point(|level| level.0 <= elapsed))
    }
}

impl SuiteLoad {
    /// The earliest and the latest offset of a stage.
    pub(crate) fn range(&self, stage: usize) -> (Millis, Millis) {
        let earliest: Millis = self.stages[..stage].iter().map(|stage| stage.length).sum();
        (earliest, earliest + self.max_delay + if stage > 0 { self.slack } else { Millis::ZERO })
    }

    fn reach(&self) -> Millis {
        self.max_delay + self.slack.max(Millis::ZERO) + self.stages.iter().map(|stage| stage.length).sum()
    }
}

impl<'a> SharedLoad<'a> {
    pub(crate) fn new(sharing: &'a Sharing) -> Result<SharedLoad<'a>, InputError> {
        // Resources of one name are one thing, under the tightest limit and the largest needs that any suite states.
        let mut limits: BTreeMap<&str, i64> = BTreeMap::new();
        let mut deployed: BTreeMap<&str, Size> = BTreeMap::new();
        for suite in &sharing.suites {
            for resource in &suite.workload.resources {
                if let Some(limit) = limit_of(resource) {
                    limits.entry(&resource.name).and_modify(|known| *known = limit.min(*known)).or_insert(limit);
                }
            }
            for resource in suite
                .footprints
                .iter()
                .flat_map(|footprint| &footprint.shared)
                .map(|seat| &suite.workload.resources[seat.0])
            {
                let needs = deployed.entry(&resource.name).or_default();
                *needs = needs.join(resource.needs.unwrap_or_default());
            }
        }
        let locks = limits.into_iter().map(|(name, limit)| (name.to_owned(), limit)).collect_vec();
        let patterns = sharing.suites.iter().map(|suite| suite.demand.pattern()).collect_vec();
        let suites = sharing
            .suites
            .iter()
            .zip(&patterns)
            .map(|(suite, pattern)| compile(suite, pattern.0, &locks))
            .collect_vec();
        let (scene_length, scenes) = scenes(sharing, &suites, &patterns)?;
        let base: Size = deployed.into_values().sum();
        Ok(SharedLoad { sharing, suites, locks, base, scene_length, scenes, used: used(sharing, base) })
    }

    pub(crate) fn dimension_count(&self) -> usize {
        CAPACITIES + self.locks.len()
    }

    /// The room in each dimension on a VM of that size.
    pub(crate) fn room(&self, size: Size) -> Vec<i64> {
        (size - self.base).0.into_iter().chain(self.locks.iter().map(|lock| lock.1)).collect()
    }

    /// Every stage as early as it can be.
    pub(crate) fn unstaggered(&self) -> Offsets {
        self.suites.iter().map(|suite| (0..suite.stages.len()).map(|stage| suite.range(stage).0).collect()).collect()
    }

    /// Every time is a multiple of this.
    pub(crate) fn grain(&self) -> Millis {
        let ends =
            self.suites.iter().flat_map(|suite| &suite.stages).flat_map(|stage| &stage.levels).map(|level| level.0);
        let limits = self.suites.iter().flat_map(|suite| [suite.max_delay, suite.slack]);
        ends.chain(limits).chain(self.scenes.iter().flatten().flatten().copied()).fold(self.scene_length, Millis::gcd)
    }

    /// `size >= max(each stage at its start, a scene's work / its length) + shared resources`.
    ///
    /// A stage's jobs start together, so the VM must hold them at once. And the peak is at least the mean load of the
    /// runs that lie within one scene at any delay.
    pub(crate) fn least_size(&self) -> Size {
        let largest = self.sharing.suites.iter().flat_map(|suite| &suite.footprints).map(|footprint| footprint.needs);
        let stages = self.suites.iter().flat_map(|suite| &suite.stages).filter_map(|stage| stage.levels.first());
        let least = stages.map(|level| capacities(&level.1)).chain(largest).fold(Size::ZERO, Size::join);
        let mean = |scene: &Vec<Vec<Millis>>| {
            let mut work = [0.0; CAPACITIES];
            for (suite, triggers) in self.suites.iter().zip(scene) {
                // In the one scene of a cycle, what runs out at the end comes back in at the start.
                let stays_inside =
                    |trigger: Millis| self.scenes.len() == 1 || trigger + suite.reach() <= self.scene_length;
                let runs =
                    triggers.iter().filter(|&&trigger| trigger >= Millis::ZERO && stays_inside(trigger)).count() as f64;
                for stage in &suite.stages {
                    for (from, to, needs) in stage.pieces() {
                        work.iter_mut().zip(needs).for_each(|(work, &need)| {
                            *work += runs * need as f64 * (to - from).over(self.scene_length)
                        });
                    }
                }
            }
            Size(work.map(|work| (work * (1.0 - NOISE)).ceil() as i64))
        };
        self.scenes.iter().map(mean).fold(least, Size::join) + self.base
    }

    /// The checker. Returns the least size that holds the suites at these offsets, or the rule that they break.
    pub(crate) fn check(&self, offsets: &Offsets) -> Result<Size, String> {
        for ((suite, stated), offsets) in self.suites.iter().zip(&self.sharing.suites).zip(offsets) {
            let ends = offsets.iter().zip(&suite.stages).map(|(&offset, stage)| offset + stage.length).collect_vec();
            let is_in_order = ends.iter().zip(&offsets[1..]).all(|(end, next)| end <= next);
            if !is_in_order
                || !(Millis::ZERO..=stated.max_delay).contains(&offsets[0])
                || ends[ends.len() - 1] - offsets[0] > stated.deadline
            {
                return Err(format!("suite `{}` misses its deadline or its `max_delay`", stated.name));
            }
        }
        let peak = self.peak(offsets);
        match self.locks.iter().zip(&peak[CAPACITIES..]).find(|(lock, peak)| **peak > lock.1) {
            Some(((name, limit), _)) => Err(format!("more than {limit} of `{name}` would be needed at once")),
            None => Ok(self.size_for(&peak)),
        }
    }

    pub(crate) fn size_for(&self, peak: &[i64]) -> Size {
        let jobs = self.sharing.suites.iter().flat_map(|suite| &suite.footprints);
        jobs.map(|footprint| footprint.needs).fold(capacities(peak), Size::join) + self.base
    }

    /// The most of each dimension in use at once.
    pub(crate) fn peak(&self, offsets: &Offsets) -> Vec<i64> {
        let mut peak = vec![0; self.dimension_count()];
        for scene in &self.scenes {
            let mut edges = Vec::new();
            for ((suite, triggers), offsets) in self.suites.iter().zip(scene).zip(offsets) {
                for (&trigger, (stage, &offset)) in triggers.iter().cartesian_product(suite.stages.iter().zip(offsets))
                {
                    for (from, to, needs) in stage.pieces() {
                        edges.extend([(trigger + offset + from, 1, needs), (trigger + offset + to, -1, needs)]);
                    }
                }
            }
            edges.sort_unstable_by_key(|edge| (edge.0, edge.1));
            let mut load = vec![0; peak.len()];
            for (_, sign, needs) in edges {
                for ((load, peak), need) in load.iter_mut().zip(&mut peak).zip(needs) {
                    *load += sign * need;
                    *peak = (*peak).max(*load);
                }
            }
        }
        peak
    }
}

fn capacities(dimensions: &[i64]) -> Size {
    Size(std::array::from_fn(|dimension| dimensions[dimension]))
}

/// A shared resource exists once, so its limit is its seats.
fn limit_of(resource: &Resource) -> Option<i64> {
    match resource.concurrency {
        Some(_) if resource.max_instances == Some(0) => Some(0),
        Some(seats) => resource.has_stated_concurrency.then_some(seats.into()),
        None => resource.max_instances.map(i64::from),
    }
}

fn compile(suite: &SharedSuite, cycle: Millis, locks: &[(String, i64)]) -> SuiteLoad {
    let stage = |stage: &Stage| {
        let mut held = vec![0; CAPACITIES + locks.len()];
        let mut levels: Vec<(Millis, Vec<i64>)> = Vec::new();
        let longest_first =
            stage.jobs.iter().map(|&job| &suite.footprints[job]).sorted_by_key(|footprint| -footprint.duration());
        for footprint in longest_first.filter(|footprint| footprint.duration() > Millis::ZERO) {
            held.iter_mut().zip(footprint.needs.0).for_each(|(held, need)| *held += need);
            for &(resource, count) in footprint.own.iter().chain(&footprint.shared) {
                if let Some(lock) = locks.iter().position(|lock| lock.0 == suite.workload.resources[resource].name) {
                    held[CAPACITIES + lock] += i64::from(count);
                }
            }
            levels.pop_if(|level| level.0 == footprint.duration());
            levels.push((footprint.duration(), held.clone()));
        }
        levels.reverse();
        StageLoad { length: stage.length, levels }
    };
    let slack = suite.deadline - suite.stages.iter().map(|stage| stage.length).sum();
    SuiteLoad {
        stages: suite.stages.iter().map(stage).collect(),
        max_delay: suite.max_delay.min(cycle),
        // Waiting a whole cycle between two stages brings the same load round again.
        slack: slack.min(cycle * (suite.stages.len() as i64 - 1)),
        period: (suite.max_delay >= cycle).then_some(cycle),
    }
}

type Scenes = (Millis, Vec<Vec<Vec<Millis>>>);

/// The common cycle, if it is at most a day. Otherwise every day of it that differs, which for cron lines is few:
/// the days of the week, under each offset of the clocks and across each change.
fn scenes(sharing: &Sharing, suites: &[SuiteLoad], patterns: &[(Millis, Vec<Millis>)]) -> Result<Scenes, InputError> {
    let longest = sharing.horizon.max(CALENDAR);
    // The calendar's first weeks follow its last ones, as no real weeks do.
    let first_day = if patterns.iter().any(|pattern| pattern.0 == CALENDAR) { 14 } else { 0 };
    let lcm = |a: Millis, b: Millis| Millis((a.0 / a.gcd(b).0).saturating_mul(b.0)).min(longest + Millis::TICK);
    let cycle = patterns.iter().map(|pattern| pattern.0).fold(Millis::TICK, lcm);
    let (length, span) = if cycle <= Millis::DAY {
        (cycle, cycle)
    } else {
        (Millis::DAY, lcm(cycle, Millis::DAY).min(if first_day > 0 { CALENDAR } else { longest }))
    };
    let mut scenes: BTreeSet<Vec<Vec<Millis>>> = BTreeSet::new();
    let mut starts = 0;
    for from in (first_day..span.round_up(length).0 / length.0).map(|index| length * index) {
        let triggers = |(suite, (cycle, pattern)): (&SuiteLoad, &(Millis, Vec<Millis>))| {
            let (earliest, end) = (from - suite.reach() + Millis::TICK, from + length);
            let laps = (earliest.0.div_euclid(cycle.0)..=end.0.div_euclid(cycle.0)).map(|lap| *cycle * lap);
            let within = |lap: Millis| {
                &pattern
                    [pattern.partition_point(|&at| lap + at < earliest)..pattern.partition_point(|&at| lap + at < end)]
            };
            laps.flat_map(|lap| within(lap).iter().map(move |&at| lap + at - from)).take(MOST_STARTS + 1).collect_vec()
        };
        let scene = suites.iter().zip(patterns).map(triggers).collect_vec();
        let count: usize = scene.iter().zip(suites).map(|(triggers, suite)| triggers.len() * suite.stages.len()).sum();
        starts += if scenes.insert(scene) { count } else { 0 };
        if starts > MOST_STARTS {
            let rates = sharing.suites.iter().map(|suite| &suite.demand.description).unique().take(6).join(", ");
            let repeat = if cycle > longest { format!("more than {longest}") } else { cycle.to_string() };
            return Err(InputError::new(format!(
                "the suites' rates ({rates}) take {repeat} to repeat, which is past the limit of {MOST_STARTS} different starts \
                 of stages: choose rates that divide an hour or a day"
            )));
        }
    }
    // A quiet day adds nothing to a busier one that has all of its runs.
    let holds = |busy: &Vec<Vec<Millis>>, quiet: &Vec<Vec<Millis>>| {
        busy != quiet
            && busy.iter().zip(quiet).all(|(busy, quiet)| {
                quiet
                    .iter()
                    .dedup_with_count()
                    .all(|(count, at)| busy[busy.partition_point(|other| other < at)..].get(count - 1) == Some(at))
            })
    };
    let mut kept = scenes.iter().filter(|quiet| !scenes.iter().any(|busy| holds(busy, quiet))).cloned().collect_vec();
    // A single scene means a cycle.
    if kept.len() == 1 && scenes.len() > 1 {
        kept.push(vec![Vec::new(); suites.len()]);
    }
    Ok((length, kept))
}

fn used(sharing: &Sharing, base: Size) -> [Quantity; 3] {
    let (mut own, mut seats) = ([Quantity::default(); 3], [Quantity::default(); 3]);
    for (suite, footprint) in
        sharing.suites.iter().flat_map(|suite| suite.expected.iter().map(move |footprint| (suite, footprint)))
    {
        for (phase, time) in footprint.phases.into_iter().enumerate() {
            own[phase] += Quantity::capacities(footprint.needs) * (time.hours() * suite.demand.runs);
            seats[phase] +=
                (footprint.share - Quantity::capacities(footprint.needs)) * (time.hours() * suite.demand.runs);
        }
    }
    // Seats without a limit could add up to more than the resource itself.
    let held = Quantity::capacities(base) * sharing.horizon.hours();
    let scale = |dimension: usize| {
        (held.0[dimension] / seats.iter().map(|seats| seats.0[dimension]).sum::<f64>().max(NOISE)).min(1.0)
    };
    std::array::from_fn(|phase| own[phase] + Quantity::each(|dimension| seats[phase].0[dimension] * scale(dimension)))
}
