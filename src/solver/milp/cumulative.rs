//! Which intervals meet, for limits on what runs at once.
//!
//! A load is highest at the start of some interval, so it is enough to limit it there.

use good_lp::Expression;

use super::program::Milp;

/// A stretch of time, in seconds. The end is not part of it.
#[derive(Clone)]
pub(crate) struct Interval {
    pub(crate) from: Expression,
    pub(crate) to: Expression,
}

/// `covers[i][j]` must be 1 where interval `i` holds the start of interval `j`.
///
/// It may be 0 only if `i` has ended by then, or starts at least a `tick` later. Every time in the problem is a
/// multiple of `tick`, so some best schedule starts everything on a tick. No two times differ by more than `horizon`.
pub(crate) fn covers(milp: &mut Milp, intervals: &[Option<Interval>], tick: f64, horizon: f64) -> Vec<Vec<Expression>> {
    let mut covers = vec![vec![Expression::default(); intervals.len()]; intervals.len()];
    let present = || intervals.iter().enumerate().filter_map(|(index, interval)| Some((index, interval.as_ref()?)));
    for (i, first) in present() {
        covers[i][i] = 1.into();
        for (j, second) in present().filter(|&(j, _)| j > i) {
            let mut relate = |a: &Interval, b: &Interval| {
                let (has_ended, is_later) = (milp.binary(), milp.binary());
                milp.require((a.to.clone() - b.from.clone() + has_ended * horizon).leq(horizon));
                milp.require(
                    (b.from.clone() + tick - a.from.clone() + is_later * (horizon + tick)).leq(horizon + tick),
                );
                (has_ended, is_later)
            };
            let (forward, backward) = (relate(first, second), relate(second, first));
            milp.require((forward.1 + backward.1).leq(1));
            milp.require((forward.0 + forward.1).leq(1));
            milp.require((backward.0 + backward.1).leq(1));
            covers[i][j] = 1 - forward.0 - forward.1;
            covers[j][i] = 1 - backward.0 - backward.1;
        }
    }
    covers
}
