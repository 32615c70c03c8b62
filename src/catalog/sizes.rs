use std::fmt;
use std::marker::PhantomData;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use crate::base::units::{to_natural, trimmed};

/// The amounts of one capacity in which an offer is sold.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Sizes {
    /// `max` lies on the grid.
    Range { min: i64, max: i64, step: i64 },
    /// Ascending, with at least two entries.
    List(Vec<i64>),
}

impl Sizes {
    pub(crate) fn only(amount: i64) -> Sizes {
        Sizes::Range { min: amount, max: amount, step: 1 }
    }

    /// `amounts` must ascend, and hold at least one.
    pub(crate) fn of(amounts: Vec<i64>) -> Sizes {
        if amounts.len() == 1 { Sizes::only(amounts[0]) } else { Sizes::List(amounts) }
    }

    /// Those from one size on sale to another.
    pub(super) fn between(&self, min: i64, max: i64) -> Sizes {
        match self {
            &Sizes::Range { step, .. } => Sizes::Range { min, max, step },
            Sizes::List(amounts) => Sizes::of(amounts.iter().copied().filter(|a| (min..=max).contains(a)).collect()),
        }
    }

    pub(crate) fn shifted(&self, by: i64) -> Sizes {
        match self {
            &Sizes::Range { min, max, step } => Sizes::Range { min: min + by, max: max + by, step },
            Sizes::List(amounts) => Sizes::List(amounts.iter().map(|amount| amount + by).collect()),
        }
    }

    pub(crate) fn min(&self) -> i64 {
        match self {
            Sizes::Range { min, .. } => *min,
            Sizes::List(amounts) => amounts[0],
        }
    }

    pub(crate) fn max(&self) -> i64 {
        match self {
            Sizes::Range { max, .. } => *max,
            Sizes::List(amounts) => amounts[amounts.len() - 1],
        }
    }

    pub(crate) fn at_least(&self, need: i64) -> Option<i64> {
        match *self {
            Sizes::Range { min, .. } if need <= min => Some(min),
            Sizes::Range { min, max, step } => (need <= max).then(|| min + (need - min + step - 1) / step * step),
            Sizes::List(ref amounts) => amounts.get(amounts.partition_point(|&amount| amount < need)).copied(),
        }
    }

    pub(crate) fn at_most(&self, room: i64) -> Option<i64> {
        match *self {
            Sizes::Range { min, max, step } => (room >= min).then(|| min + (room.min(max) - min) / step * step),
            Sizes::List(ref amounts) => amounts[..amounts.partition_point(|&amount| amount <= room)].last().copied(),
        }
    }

    /// How many sizes lie from one size on sale to another, both included.
    pub(crate) fn count(&self, from: i64, to: i64) -> usize {
        match self {
            Sizes::Range { step, .. } => ((to - from) / step + 1) as usize,
            Sizes::List(amounts) => amounts.iter().filter(|amount| (from..=to).contains(amount)).count(),
        }
    }

    /// The largest amount that divides every size on sale, and so every sum of them.
    pub(crate) fn grain(&self) -> i64 {
        match *self {
            Sizes::Range { min, max, step } => num_integer::gcd(min, if min == max { 0 } else { step }),
            Sizes::List(ref amounts) => amounts.iter().copied().fold(0, num_integer::gcd),
        }
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let show = |amount: i64| trimmed(to_natural(amount), 10);
        match *self {
            Sizes::Range { min, max, .. } if min == max => write!(formatter, "{}", show(min)),
            Sizes::Range { min, max, step } => {
                write!(formatter, "{} to {} in steps of {}", show(min), show(max), show(step))
            }
            Sizes::List(ref amounts) => write!(formatter, "{}", amounts.iter().map(|&amount| show(amount)).join(", ")),
        }
    }
}

/// [`Sizes`] as a file gives them, in the units of `A`: one amount, a list or a range.
pub(crate) struct WrittenSizes<A>(pub(super) Sizes, PhantomData<A>);

impl<'de, A: Deserialize<'de> + Into<i64>> Deserialize<'de> for WrittenSizes<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SizesVisitor::<A>(PhantomData)).map(|sizes| WrittenSizes(sizes, PhantomData))
    }
}

struct SizesVisitor<A>(PhantomData<A>);

impl<'de, A: Deserialize<'de> + Into<i64>> Visitor<'de> for SizesVisitor<A> {
    type Value = Sizes;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, a list of numbers, or { min = 2, max = 96, step = 2 }")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Sizes, E> {
        A::deserialize(number.into_deserializer()).map(|amount| Sizes::only(amount.into()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Sizes, E> {
        self.visit_f64(number as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Sizes, E> {
        A::deserialize(text.into_deserializer()).map(|amount| Sizes::only(amount.into()))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, list: S) -> Result<Sizes, S::Error> {
        let amounts = Vec::<A>::deserialize(SeqAccessDeserializer::new(list))?;
        let amounts: Vec<i64> = amounts.into_iter().map(Into::into).sorted().dedup().collect();
        if amounts.is_empty() {
            return Err(de::Error::custom("this list is empty: give at least one size"));
        }
        Ok(Sizes::of(amounts))
    }

    fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Sizes, M::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Range<A> {
            min: A,
            max: A,
            step: A,
        }
        let range = Range::<A>::deserialize(MapAccessDeserializer::new(table))?;
        let [min, max, step]: [i64; 3] = [range.min, range.max, range.step].map(Into::into);
        if step == 0 || min > max {
            return Err(de::Error::custom("this range holds no size: `step` must be above 0, and `min` at most `max`"));
        }
        Ok(Sizes::Range { min, max: min + (max - min) / step * step, step })
    }
}
