//! The sizes that one VM, or a pool of them, can have.

use itertools::Itertools;

use crate::base::units::{NOISE, Size};
use crate::catalog::Sizes;
use crate::solver::budget::Budget;
use crate::solver::outcome::Verdict;
use crate::solver::params::IMPROVEMENT;

/// Past this many sizes, a staircase is not listed in full: for a proof, and for the heuristics.
const MOST_STEPS: usize = 4096;
pub(crate) const STEPS_SAMPLED: usize = 100;

pub(crate) struct SizeGrid {
    sizes: [Sizes; 4],
    /// No smaller size can do, and no larger one helps.
    pub(crate) least: Size,
    most: Size,
}

/// The largest sizes that are cheaper than some price. Any cheaper size fits within one of them.
pub(crate) struct Staircase {
    pub(crate) steps: Vec<Size>,
    is_complete: bool,
    /// The capacity in which each step was made as large as the price allows.
    finest: usize,
}

impl SizeGrid {
    pub(crate) fn sizes(&self, dimension: usize) -> &Sizes {
        &self.sizes[dimension]
    }

    pub(crate) fn has_one_size(&self) -> bool {
        self.least == self.most
    }

    /// Walks down from `below`, until every cheaper size is refuted or `decide` gives up on some.
    /// Returns a floor on the price of any size that fits, and whether more effort could not raise it.
    ///
    /// `decide` gives the peak of a schedule that fits a size. `refuted` keeps the sizes that are ruled out.
    /// `is_hopeless` is a quick test that rules out some more.
    pub(crate) fn descend(
        &self,
        price: impl Fn(Size) -> f64,
        mut below: f64,
        refuted: &mut Vec<Size>,
        mut decide: impl FnMut(Size, &mut Budget) -> Verdict<Size>,
        is_hopeless: impl Fn(Size) -> bool,
        budget: &mut Budget,
    ) -> (f64, bool) {
        'descent: loop {
            let Staircase { steps, is_complete, finest } =
                self.staircase(&price, below * (1.0 - NOISE.copysign(below)), MOST_STEPS);
            let (mut bound, mut is_final) = (if is_complete { below } else { price(self.least) }, is_complete);
            for step in steps.into_iter().sorted_by(|&a, &b| slack(b, self.least).total_cmp(&slack(a, self.least))) {
                let fit = match refuted.iter().any(|&larger| step.fits(larger)) {
                    true => continue,
                    false if budget.is_spent() => Verdict::Unknown,
                    false => budget.share(IMPROVEMENT.one_size, |budget| decide(step, budget)),
                };
                match fit {
                    Verdict::Infeasible => refuted.push(step),
                    Verdict::Feasible(peak) => {
                        below = price(self.round_up(peak).unwrap_or(step).meet(step));
                        continue 'descent;
                    }
                    Verdict::Unknown => {
                        let mut foot = step;
                        foot.0[finest] = self.least.0[finest];
                        if !budget.is_out_of_time() && is_hopeless(foot) {
                            foot = self.widen(foot, finest, step.0[finest], &is_hopeless);
                            foot.0[finest] = self.next(finest, foot.0[finest]).unwrap_or(foot.0[finest]);
                        }
                        (bound, is_final) = (bound.min(price(foot)), false);
                    }
                }
            }
            return (bound, is_final);
        }
    }

    /// Absent if no size holds `least`.
    pub(crate) fn new(sizes: [Sizes; 4], least: Size, most: Size) -> Option<SizeGrid> {
        let mut grid = SizeGrid { sizes, least, most };
        grid.least = grid.round_up(least)?;
        grid.most = grid.round_up(most.meet(Size(grid.sizes.each_ref().map(Sizes::max))))?.join(grid.least);
        Some(grid)
    }

    pub(crate) fn round_up(&self, mut size: Size) -> Option<Size> {
        for (amount, sizes) in size.0.iter_mut().zip(&self.sizes) {
            *amount = sizes.at_least(*amount)?;
        }
        Some(size)
    }

    /// `size` with as much of one capacity, from its own amount up to `most`, as `accepts` allows.
    /// It must accept `size` itself.
    fn widen(&self, mut size: Size, dimension: usize, mut most: i64, mut accepts: impl FnMut(Size) -> bool) -> Size {
        while let Some(middle) = self.sizes[dimension]
            .at_least(size.0[dimension] + (most - size.0[dimension] + 1) / 2)
            .filter(|_| size.0[dimension] < most)
        {
            let mut tried = size;
            tried.0[dimension] = middle;
            if accepts(tried) {
                size = tried;
            } else {
                most = self.sizes[dimension].at_most(middle - 1).unwrap_or(size.0[dimension]);
            }
        }
        size
    }

    /// The next amount of one capacity above `amount`.
    fn next(&self, dimension: usize, amount: i64) -> Option<i64> {
        self.sizes[dimension].at_least(amount + 1)
    }

    /// `price` must not fall as a size grows.
    pub(crate) fn staircase(&self, price: impl Fn(Size) -> f64, below: f64, most_steps: usize) -> Staircase {
        let mut least = self.least;
        for dimension in 0..4 {
            let mut ample = least;
            ample.0[dimension] = self.most.0[dimension];
            if price(ample) <= price(least) {
                least = ample;
            }
        }
        let affordable = |size: Size| price(size) < below;
        let most: [i64; 4] = std::array::from_fn(|dimension| {
            self.widen(least, dimension, self.most.0[dimension], affordable).0[dimension]
        });
        let counts: [usize; 4] =
            std::array::from_fn(|dimension| self.sizes[dimension].count(least.0[dimension], most[dimension]));
        let finest = (0..4).max_by_key(|&dimension| counts[dimension]).unwrap_or(0);
        let others = (0..4).filter(|&dimension| dimension != finest && counts[dimension] > 1);
        let is_complete =
            others.clone().map(|dimension| counts[dimension] as f64).product::<f64>() <= most_steps as f64;
        // Too many are thinned out evenly.
        let each =
            if is_complete { usize::MAX } else { (most_steps as f64).powf(1.0 / others.count() as f64) as usize };
        let amounts = |dimension: usize| match if dimension == finest { 1 } else { counts[dimension] } {
            count if count <= each => {
                std::iter::successors(Some(least.0[dimension]), |&amount| self.next(dimension, amount))
                    .take(count)
                    .collect_vec()
            }
            _ => (0..each as i64)
                .filter_map(|step| {
                    self.sizes[dimension]
                        .at_least(least.0[dimension] + (most[dimension] - least.0[dimension]) / each as i64 * step)
                })
                .collect(),
        };
        let columns = (0..4).map(amounts).multi_cartesian_product().collect_vec();
        let feet = columns
            .iter()
            .map(|amounts| Size(std::array::from_fn(|dimension| amounts[dimension])))
            .filter(|&size| affordable(size));
        let steps = feet.map(|size| self.widen(size, finest, self.most.0[finest], affordable)).collect();
        Staircase { steps, is_complete, finest }
    }
}

/// How much room a size leaves above `least`, in its tightest capacity.
pub(crate) fn slack(size: Size, least: Size) -> f64 {
    size.0
        .iter()
        .zip(least.0)
        .filter(|(_, least)| *least > 0)
        .map(|(&size, least)| size as f64 / least as f64)
        .fold(f64::MAX, f64::min)
}
