//! When runs start.

mod cron;
mod file;
mod history;
mod rate;
mod sweep;

use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use cron::CALENDAR;
pub(crate) use file::DemandEntry;
use itertools::Itertools;
pub(crate) use sweep::{Pulse, Stream, peak_of_one_run, sweep};

use crate::base::units::Millis;

pub(crate) const MOST_RUNS: usize = 5_000_000;
/// The search compares deployments on about this many starts.
const SAMPLE: usize = 1000;

/// The starts of all runs: one cycle of them, repeated over the horizon. Time 0 is the top of an hour.
#[derive(Debug, Clone)]
pub(crate) struct Demand {
    pub(crate) horizon: Millis,
    pub(crate) description: String,
    /// Whether the user stated none, and this is the default.
    pub(crate) assumed: bool,
    /// Whether its starts are the triggers of the problem's own history.
    pub(crate) is_recorded: bool,
    pub(crate) runs: f64,
    cycle: Millis,
    /// Ascending, within the cycle, and never empty.
    starts: Arc<[Millis]>,
    /// For a sample: where each of its starts stands among those of the whole demand.
    positions: Option<Arc<[usize]>>,
    /// How many cycles a run-by-run simulation follows.
    followed_cycles: i64,
    crowding: Arc<Crowding>,
    is_even: bool,
    /// Present where cron lines gave the starts.
    calendar: Option<cron::Calendar>,
}

/// How close together runs can start. A sample keeps that of its whole demand, since limits must hold in the worst case.
#[derive(Debug)]
struct Crowding {
    cycle: Millis,
    starts: Arc<[Millis]>,
    /// Entry `k` is the shortest time from a start to the start `k` runs later.
    spans: Mutex<std::collections::BTreeMap<usize, Millis>>,
}

impl Demand {
    /// `starts` must not be empty, and must lie within `cycle`.
    pub(crate) fn new(
        mut starts: Vec<Millis>,
        cycle: Millis,
        horizon: Millis,
        description: String,
    ) -> Result<Demand, String> {
        let runs = starts.len() as f64 * horizon.over(cycle);
        if runs > MOST_RUNS as f64 {
            return Err(format!("that makes {runs:.0} runs in {horizon}, past the limit of {MOST_RUNS}"));
        }
        starts.sort_unstable();
        let wrap = starts[0] + cycle - starts[starts.len() - 1];
        let is_even = starts.windows(2).all(|pair| (pair[1] - pair[0] - wrap).0.abs() <= 1);
        let starts: Arc<[Millis]> = starts.into();
        let crowding = Arc::new(Crowding { cycle, starts: starts.clone(), spans: Mutex::default() });
        let followed_cycles = horizon.round_up(cycle).0 / cycle.0;
        Ok(Demand {
            horizon,
            description,
            assumed: false,
            is_recorded: false,
            positions: None,
            runs,
            cycle,
            starts,
            followed_cycles,
            crowding,
            is_even,
            calendar: None,
        })
    }

    /// So many evenly spaced runs in each month.
    pub(crate) fn monthly(runs: usize, horizon: Millis) -> Demand {
        let starts = rate::spread(runs as i64, Millis::MONTH).collect();
        let month = Demand::new(starts, Millis::MONTH, Millis::MONTH, format!("{runs}/month"))
            .expect("a month holds few enough runs");
        month.over(horizon)
    }

    /// The same starts over another horizon.
    pub(crate) fn over(&self, horizon: Millis) -> Demand {
        const MOST_FOLLOWED: usize = 200_000;
        let followed_cycles =
            (horizon.round_up(self.cycle).0 / self.cycle.0).min((MOST_FOLLOWED / self.starts.len()).max(1) as i64);
        Demand { horizon, runs: self.starts.len() as f64 * horizon.over(self.cycle), followed_cycles, ..self.clone() }
    }

    /// The shortest cycle that the starts evidently repeat in, and the starts of one such cycle, from a Monday's
    /// midnight in UTC. For cron lines that do not repeat weekly, it is the whole [`CALENDAR`].
    pub(crate) fn pattern(&self) -> (Millis, Vec<Millis>) {
        let (cycle, mut starts) = self
            .calendar
            .as_ref()
            .map_or_else(|| (self.cycle, self.starts.to_vec()), |lines| (CALENDAR, lines.starts()));
        let repeats_in = |period: &Millis| {
            let count = starts.partition_point(|start| start < period);
            cycle.0 % period.0 == 0
                && count as i64 * (cycle.0 / period.0) == starts.len() as i64
                && starts.iter().zip(&starts[count..]).all(|(&start, &later)| later - start == *period)
        };
        let even = Millis((cycle.0 / starts.len().max(1) as i64).max(1));
        let period = [even, Millis::HOUR, Millis::DAY, Millis::WEEK].into_iter().find(repeats_in).unwrap_or(cycle);
        starts.retain(|&start| start < period);
        (period, starts)
    }

    /// The starts of the busiest stretch of that length, counted from its beginning, and those up to `before` earlier.
    pub(crate) fn busiest(&self, length: Millis, before: Millis) -> Vec<Millis> {
        let stretches = self.starts.chunk_by(|a, b| a.0 / length.0 == b.0 / length.0);
        let from =
            length * stretches.rev().max_by_key(|starts| starts.len()).map_or(0, |starts| starts[0].0 / length.0);
        let laps = (from - before).0.div_euclid(self.cycle.0)..=(from + length).0 / self.cycle.0;
        let starts = laps.flat_map(|lap| self.starts.iter().map(move |&start| start + self.cycle * lap - from));
        starts.filter(|start| (-before..length).contains(start)).collect()
    }

    /// The zone that [`Demand::cron_lines`] are in.
    pub(crate) fn timezone(&self) -> &str {
        self.calendar.as_ref().and_then(|lines| lines.zone.iana_name()).unwrap_or("UTC")
    }

    /// Whether cron lines gave the starts.
    pub(crate) fn is_scheduled(&self) -> bool {
        self.calendar.is_some()
    }

    /// Cron lines that start every run `delay` later. Absent where cron cannot say that.
    pub(crate) fn cron_lines(&self, delay: Millis) -> Option<Vec<String>> {
        if let Some(calendar) = &self.calendar {
            return calendar.delayed(delay);
        }
        let (period, starts) = Some(self.pattern()).filter(|pattern| Millis::DAY.0 % pattern.0.0 == 0)?;
        cron::lines(
            (0..Millis::DAY.0 / period.0).flat_map(|lap| starts.iter().map(move |&start| start + period * lap + delay)),
            "* * *",
        )
    }

    /// The longest that something can last in each run with at most `copies` of it existing at once.
    pub(crate) fn longest_for(&self, copies: usize) -> Millis {
        let Crowding { cycle, starts, spans } = &*self.crowding;
        *spans.lock().unwrap_or_else(PoisonError::into_inner).entry(copies).or_insert_with(|| {
            let (cycles, ahead) = (copies / starts.len(), copies % starts.len());
            let within = starts.iter().zip(&starts[ahead..]).map(|(&from, &to)| to - from);
            let across = starts[starts.len() - ahead..].iter().zip(&starts[..]).map(|(&from, &to)| to + *cycle - from);
            within.chain(across).min().unwrap_or_default()
                + Millis(cycle.0.saturating_mul(cycles as i64)).min(Millis::NEVER)
        })
    }

    pub(crate) fn shortest_gap(&self) -> Millis {
        self.longest_for(1)
    }

    /// The most copies that exist at once of something that lasts `length` in each run.
    pub(crate) fn copies(&self, length: Millis) -> usize {
        let mut enough = 1;
        while self.longest_for(enough) < length {
            enough *= 2;
        }
        let mut too_few = enough / 2;
        while enough - too_few > 1 {
            let middle = usize::midpoint(too_few, enough);
            *(if self.longest_for(middle) < length { &mut too_few } else { &mut enough }) = middle;
        }
        enough
    }

    /// Absent unless runs are evenly spaced.
    pub(crate) fn interval(&self) -> Option<Millis> {
        self.is_even.then(|| self.shortest_gap()).filter(|&interval| interval > Millis::ZERO)
    }

    /// Whether runs are evenly spaced and `period` is a whole number of their intervals.
    pub(crate) fn interval_divides(&self, period: Millis) -> bool {
        let Crowding { cycle, starts, .. } = &*self.crowding;
        self.is_even && (i128::from(period.0) * starts.len() as i128) % i128::from(cycle.0) == 0
    }

    /// The starts of as few whole cycles as make a multiple of `unit`, or else of the whole horizon.
    pub(crate) fn timeline(&self, unit: Millis) -> Stretch<'_> {
        Stretch { demand: self, cycles: (unit.0 / unit.gcd(self.cycle).0).min(self.followed_cycles) }
    }

    /// Every start, for rules under which one run depends on those before it.
    pub(crate) fn whole_timeline(&self) -> Stretch<'_> {
        Stretch { demand: self, cycles: self.followed_cycles }
    }

    /// A demand of the same shape that is quick to bill. Small ones are their own sample.
    pub(crate) fn sample(&self) -> Demand {
        let followed_cycles = self.followed_cycles.min((SAMPLE / self.starts.len()).max(1) as i64);
        let days = self.cycle.0 / Millis::DAY.0;
        let mut stride = ((self.starts.len() / SAMPLE) as i64).min(days / 7).max(1);
        // A stride of whole weeks would see only one day of the week.
        stride -= i64::from(stride % 7 == 0);
        let kept_days = days / stride;
        let day = |start: Millis| start.0 / Millis::DAY.0;
        let is_kept = |&start: &Millis| day(start) % stride == 0 && day(start) / stride < kept_days;
        let positions: Arc<[usize]> = self.starts.iter().positions(is_kept).collect();
        let moved_up = |start: Millis| start - Millis::DAY * (day(start) - day(start) / stride);
        let starts: Arc<[Millis]> = positions.iter().map(|&position| moved_up(self.starts[position])).collect();
        if stride < 2 || starts.is_empty() {
            return Demand { followed_cycles, ..self.clone() };
        }
        Demand {
            cycle: Millis::DAY * kept_days,
            starts,
            positions: Some(positions),
            followed_cycles: 1,
            ..self.clone()
        }
    }

    /// Whether the two repeat the same starts, over whatever horizon.
    pub(crate) fn has_starts_of(&self, other: &Demand) -> bool {
        Arc::ptr_eq(&self.starts, &other.starts)
    }

    /// The length of the stretches over which monthly rules apply to a timeline of that length. Where the demand repeats within a
    /// month, every month is alike, and one stretch stands for them all.
    pub(crate) fn month_of(&self, length: Millis) -> Millis {
        if self.cycle > Millis::MONTH { Millis::MONTH } else { length }
    }

    /// The share of all time that lies within `length` after some start.
    pub(crate) fn active_share(&self, length: Millis) -> f64 {
        let next = self.starts[1..].iter().copied().chain([self.starts[0] + self.cycle]);
        self.starts.iter().zip(next).map(|(&start, next)| length.min(next - start)).sum::<Millis>().over(self.cycle)
    }
}

/// A stretch of whole cycles that stands for the horizon. What runs past its end loads its start.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    demand: &'a Demand,
    cycles: i64,
}

impl<'a> Stretch<'a> {
    pub(crate) fn length(self) -> Millis {
        self.demand.cycle * self.cycles
    }

    pub(crate) fn run_count(self) -> usize {
        self.demand.starts.len() * self.cycles as usize
    }

    /// What turns a total over this stretch into a total over the horizon.
    pub(crate) fn scale(self) -> f64 {
        self.demand.runs / self.run_count() as f64
    }

    pub(crate) fn repeated(self, times: usize) -> Stretch<'a> {
        Stretch { cycles: self.cycles * times as i64, ..self }
    }

    /// For each start, how many runs of the whole demand come before it.
    pub(crate) fn positions(self) -> impl Iterator<Item = usize> + 'a {
        let Demand { starts, positions, crowding, .. } = self.demand;
        let position = move |index: usize| positions.as_ref().map_or(index, |positions| positions[index]);
        let cycles = (0..self.cycles as usize).cartesian_product(0..starts.len());
        cycles.map(move |(cycle, index)| cycle * crowding.starts.len() + position(index))
    }

    pub(crate) fn starts(self) -> impl Iterator<Item = Millis> + Clone + 'a {
        let Demand { starts, cycle, .. } = self.demand;
        (0..self.cycles).flat_map(move |index| starts.iter().map(move |&start| start + *cycle * index))
    }
}
