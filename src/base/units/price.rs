use std::ops::{Add, AddAssign, Mul, Sub};

use super::Size;

/// The four capacities, then the instance itself.
pub(crate) const DIMENSIONS: usize = 5;
/// The dimension that counts instances, or a service's slots.
pub(crate) const INSTANCE: usize = 4;
/// A price for the whole instance is split over cpu and memory at this many GiB to a vCPU.
const GIB_PER_VCPU: f64 = 7.5;

/// An amount in each dimension, or that amount multiplied by hours.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) struct Quantity(pub(crate) [f64; DIMENSIONS]);

/// Money for one unit of each dimension.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) struct Price(pub(crate) [f64; DIMENSIONS]);

impl Quantity {
    /// One instance of that size.
    pub(crate) fn instance(size: Size) -> Quantity {
        let [cpu, memory, storage, gpu] = size.natural();
        Quantity([cpu, memory, storage, gpu, 1.0])
    }

    /// That capacity, and no instance of its own.
    pub(crate) fn capacities(size: Size) -> Quantity {
        let [cpu, memory, storage, gpu] = size.natural();
        Quantity([cpu, memory, storage, gpu, 0.0])
    }

    pub(crate) fn each(amount: impl FnMut(usize) -> f64) -> Quantity {
        Quantity(std::array::from_fn(amount))
    }
}

impl Price {
    pub(crate) fn each(money: impl FnMut(usize) -> f64) -> Price {
        Price(std::array::from_fn(money))
    }

    pub(crate) fn of(self, quantity: Quantity) -> f64 {
        self.0.iter().zip(quantity.0).map(|(price, amount)| price * amount).sum()
    }

    pub(crate) fn of_size(self, size: Size) -> f64 {
        self.of(Quantity::instance(size))
    }

    /// The same total for `quantity`, with the instance's own price moved onto its cpu and memory.
    /// A slot has neither, and keeps its price.
    pub(crate) fn spread(self, quantity: Quantity) -> Price {
        let weight = quantity.0[0] * GIB_PER_VCPU + quantity.0[1];
        if weight == 0.0 {
            return self;
        }
        let per_gib = self.0[INSTANCE] * quantity.0[INSTANCE] / weight;
        Price([self.0[0] + per_gib * GIB_PER_VCPU, self.0[1] + per_gib, self.0[2], self.0[3], 0.0])
    }
}

macro_rules! vector_arithmetic {
    ($name:ident) => {
        impl Add for $name {
            type Output = $name;
            fn add(self, other: $name) -> $name {
                $name::each(|dimension| self.0[dimension] + other.0[dimension])
            }
        }

        impl Sub for $name {
            type Output = $name;
            fn sub(self, other: $name) -> $name {
                self + other * -1.0
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: $name) {
                *self = *self + other;
            }
        }

        impl Mul<f64> for $name {
            type Output = $name;
            fn mul(self, factor: f64) -> $name {
                $name(self.0.map(|value| value * factor))
            }
        }
    };
}

vector_arithmetic!(Quantity);
vector_arithmetic!(Price);
