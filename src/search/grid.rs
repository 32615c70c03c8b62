//! The sizes that one VM, or a pool of them, can have.

use itertools::Itertools;

use crate::catalog::Sizes;
use crate::units::Size;

/// Past this many sizes, a staircase is not listed in full.
const MOST_STEPS: usize = 4096;

pub(super) struct Grid {
    sizes: [Sizes; 4],
    /// No smaller size can do, and no larger one helps.
    pub(super) least: Size,
    most: Size,
}

/// The largest sizes that are cheaper than some price. Any cheaper size fits within one of them.
pub(super) struct Staircase {
    pub(super) steps: Vec<Size>,
    pub(super) is_complete: bool,
    /// The capacity in which each step was made as large as the price allows.
    pub(super) finest: usize,
}

impl Grid {
    /// Absent if no size holds `least`.
    pub(super) fn new(sizes: [Sizes; 4], least: Size, most: Size) -> Option<Grid> {
        let mut grid = Grid { sizes, least, most };
        grid.least = grid.round_up(least)?;
        grid.most = grid.round_up(most.meet(Size(grid.sizes.each_ref().map(Sizes::max))))?.join(grid.least);
        Some(grid)
    }

    pub(super) fn round_up(&self, mut size: Size) -> Option<Size> {
        for (amount, sizes) in size.0.iter_mut().zip(&self.sizes) {
            *amount = sizes.at_least(*amount)?;
        }
        Some(size)
    }

    /// `size` with as much of one capacity, from its own amount up to `most`, as `accepts` allows.
    /// It must accept `size` itself.
    pub(super) fn widen(
        &self,
        mut size: Size,
        lane: usize,
        mut most: i64,
        mut accepts: impl FnMut(Size) -> bool,
    ) -> Size {
        while let Some(middle) =
            self.sizes[lane].at_least(size.0[lane] + (most - size.0[lane] + 1) / 2).filter(|_| size.0[lane] < most)
        {
            let mut tried = size;
            tried.0[lane] = middle;
            if accepts(tried) {
                size = tried;
            } else {
                most = self.sizes[lane].at_most(middle - 1).unwrap_or(size.0[lane]);
            }
        }
        size
    }

    /// The next amount of one capacity above `amount`.
    pub(super) fn next(&self, lane: usize, amount: i64) -> Option<i64> {
        self.sizes[lane].at_least(amount + 1)
    }

    /// `price` must not fall as a size grows.
    pub(super) fn staircase(&self, price: impl Fn(Size) -> f64, below: f64) -> Staircase {
        let mut least = self.least;
        for lane in 0..4 {
            let mut ample = least;
            ample.0[lane] = self.most.0[lane];
            if price(ample) <= price(least) {
                least = ample;
            }
        }
        let affordable = |size: Size| price(size) < below;
        let amounts = |lane: usize| {
            let most = self.widen(least, lane, self.most.0[lane], affordable).0[lane];
            std::iter::successors(Some(least.0[lane]), move |&amount| {
                self.next(lane, amount).filter(|&next| next <= most)
            })
        };
        let finest = (0..4).max_by_key(|&lane| amounts(lane).take(MOST_STEPS + 1).count()).unwrap_or(0);
        let columns =
            (0..4).map(|lane| amounts(lane).take(if lane == finest { 1 } else { MOST_STEPS + 1 }).collect_vec());
        let columns = columns.multi_cartesian_product().take(MOST_STEPS + 1).collect_vec();
        let feet = columns
            .iter()
            .map(|amounts| Size(std::array::from_fn(|lane| amounts[lane])))
            .filter(|&size| affordable(size));
        let steps = feet.map(|size| self.widen(size, finest, self.most.0[finest], affordable)).collect();
        Staircase { steps, is_complete: columns.len() <= MOST_STEPS, finest }
    }
}

/// How much room a size leaves above `least`, in its tightest capacity.
pub(super) fn slack(size: Size, least: Size) -> f64 {
    size.0
        .iter()
        .zip(least.0)
        .filter(|(_, least)| *least > 0)
        .map(|(&size, least)| size as f64 / least as f64)
        .fold(f64::MAX, f64::min)
}
