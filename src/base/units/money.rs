//! When two sums of money count as the same.

/// Sums that differ by less than this are printed alike.
pub(crate) const HALF_CENT: f64 = 0.005;

/// Sums near `money` that differ by less than this are equal: far below a cent, and above the rounding of a bill and
/// of a MILP's solution.
pub(crate) fn tolerance(money: f64) -> f64 {
    (money.abs() * 1e-6).clamp(4e-6, 2e-3)
}

/// A key that sorts sums of money, and is the same for those that only rounding tells apart.
pub(crate) fn in_order(money: f64) -> i64 {
    (money * 1e4).round() as i64
}
