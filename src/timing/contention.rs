//! How much longer a phase takes on a crowded machine.
//!
//! A phase of mean time `m` takes `m + (a m + b) (x - x̄)`, where `x` is the pressure that it runs under and `x̄` the
//! mean pressure that it was measured under. Pressure is the square of crowding, or crowding itself.

use itertools::Itertools;

use super::crowding::Observation;

/// In multiples of the highest measured crowding. A saturated machine slows down in proportion to its load.
const CURVE_ENDS: f64 = 1.5;

#[derive(Debug, Clone)]
pub(crate) struct Contention {
    /// For each phase, `a` and `b`. Neither is negative.
    slopes: [(f64, f64); 3],
    power: i32,
    /// The measured range of crowding.
    pub(crate) lowest: f64,
    pub(crate) highest: f64,
}

impl Contention {
    /// 1 at the highest measured crowding. Nothing gets faster below the lowest, and far above the highest it grows
    /// evenly.
    pub(super) fn pressure(&self, crowding: f64) -> f64 {
        let level = crowding.max(self.lowest) / self.highest;
        let curved = level.min(CURVE_ENDS);
        curved.powi(self.power) + f64::from(self.power) * curved.powi(self.power - 1) * (level - curved)
    }

    pub(super) fn during(&self, observed: &Observation, phase: usize) -> f64 {
        observed.crowding[phase].iter().map(|&(crowding, share)| self.pressure(crowding) * share).sum()
    }

    pub(super) fn slope(&self, phase: usize, mean: f64) -> f64 {
        self.slopes[phase].0 * mean + self.slopes[phase].1
    }

    /// Each job is compared only with itself. Within one plan a job that is slow is also alone for longer, so jobs that
    /// ran under a single plan say nothing.
    pub(super) fn fit(jobs: &[Vec<Observation>]) -> Option<Contention> {
        let compared = jobs.iter().filter(|job| !job.iter().map(|one| one.plan).all_equal()).collect_vec();
        let levels =
            compared.iter().copied().flatten().flat_map(|one| one.crowding.iter().flatten().map(|seen| seen.0));
        let (lowest, highest) = levels.minmax().into_option()?;
        let fitted = [1, 2].map(|power| {
            let shape = Contention { slopes: Default::default(), power, lowest, highest };
            let fits = [0, 1, 2].map(|phase| shape.fit_phase(&compared, phase));
            (fits.iter().map(|fit| fit.1).sum::<f64>(), Contention { slopes: fits.map(|fit| fit.0), ..shape })
        });
        let [linear, square] = fitted;
        // A few plans seldom tell the two apart. Waiting grows faster than load, so the line must be clearly better.
        Some(if linear.0 < 0.9 * square.0 { linear.1 } else { square.1 })
    }

    /// Least squares on errors relative to each job's whole time. Returns the slopes and their loss.
    fn fit_phase(&self, jobs: &[&Vec<Observation>], phase: usize) -> ((f64, f64), f64) {
        let mut rows: Vec<[f64; 3]> = Vec::new();
        for job in jobs {
            let mean = |of: &dyn Fn(&Observation) -> f64| job.iter().map(of).sum::<f64>() / job.len() as f64;
            let (time, pressure) = (mean(&|one| one.phases[phase]), mean(&|one| self.during(one, phase)));
            let whole = mean(&|one| one.phases.iter().sum()).max(1000.0);
            let row = |one: &Observation| {
                let change = self.during(one, phase) - pressure;
                [time * change, change, one.phases[phase] - time].map(|value| value / whole)
            };
            rows.extend(job.iter().filter(|_| time > 0.0).map(row));
        }
        let dot = |a: usize, b: usize| rows.iter().map(|row| row[a] * row[b]).sum::<f64>();
        let (aa, ab, bb, ay, by) = (dot(0, 0), dot(0, 1), dot(1, 1), dot(0, 2), dot(1, 2));
        let determinant = Some(aa * bb - ab * ab).filter(|&value| value > 1e-9 * aa * bb).unwrap_or(f64::NAN);
        let both = ((ay * bb - by * ab) / determinant, (by * aa - ay * ab) / determinant);
        let loss = |(a, b): (f64, f64)| rows.iter().map(|row| (row[2] - a * row[0] - b * row[1]).powi(2)).sum::<f64>();
        let allowed = [(ay / aa, 0.0), (0.0, by / bb), both].into_iter().filter(|&(a, b)| a >= 0.0 && b >= 0.0);
        let none = ((0.0, 0.0), loss((0.0, 0.0)));
        allowed.fold(
            none,
            |best, slopes| if loss(slopes) < best.1 * (1.0 - 1e-9) - 1e-15 { (slopes, loss(slopes)) } else { best },
        )
    }
}
