use std::ops::{Add, Mul};

use super::{INSTANCE, Quantity, Size};

/// A number of instances or slots, and the capacity that they have in all. Exact, unlike a [`Quantity`].
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Holding {
    pub(crate) size: Size,
    pub(crate) count: i64,
}

impl Holding {
    pub(crate) fn instance(size: Size) -> Holding {
        Holding { size, count: 1 }
    }

    pub(crate) fn counted(count: i64) -> Holding {
        Holding { size: Size::ZERO, count }
    }

    pub(crate) fn join(self, other: Holding) -> Holding {
        Holding { size: self.size.join(other.size), count: self.count.max(other.count) }
    }

    /// The amount in one dimension of a price, in exact parts.
    pub(crate) fn part(self, dimension: usize) -> i64 {
        if dimension == INSTANCE { self.count } else { self.size.0[dimension] }
    }

    pub(crate) fn from_parts(mut part: impl FnMut(usize) -> i64) -> Holding {
        Holding { size: Size(std::array::from_fn(&mut part)), count: part(INSTANCE) }
    }

    pub(crate) fn quantity(self) -> Quantity {
        let mut quantity = Quantity::instance(self.size);
        quantity.0[INSTANCE] = self.count as f64;
        quantity
    }
}

impl Add for Holding {
    type Output = Holding;
    fn add(self, other: Holding) -> Holding {
        Holding { size: self.size + other.size, count: self.count + other.count }
    }
}

impl Mul<i64> for Holding {
    type Output = Holding;
    fn mul(self, count: i64) -> Holding {
        Holding { size: self.size * count, count: self.count * count }
    }
}
