use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg, Sub, SubAssign};

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Written, non_negative, trimmed};

/// Amounts are whole numbers of this fraction of a vCPU or GiB, which holds both thousandths and MiB exactly.
const PARTS: f64 = 128_000.0;
const LARGEST: f64 = 1e7;

/// Something that an instance holds and a job needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capacity {
    /// vCPUs.
    Cpu,
    /// Memory, in GiB.
    Memory,
    /// Disk, in GiB.
    Storage,
    /// GPUs.
    Gpu,
}

impl Capacity {
    /// Every capacity, in the order in which files and tables list them.
    pub const ALL: [Capacity; 4] = [Capacity::Cpu, Capacity::Memory, Capacity::Storage, Capacity::Gpu];

    /// Its key in files and JSON.
    pub fn key(self) -> &'static str {
        ["cpu", "memory", "storage", "gpu"][self as usize]
    }

    pub(crate) fn describe(self, amount: f64) -> String {
        let plural = if amount == 1.0 { "" } else { "s" };
        let amount = trimmed(amount, 3);
        match self {
            Capacity::Cpu => format!("{amount} vCPU{plural}"),
            Capacity::Memory => format!("{amount} GiB"),
            Capacity::Storage => format!("{amount} GiB of storage"),
            Capacity::Gpu => format!("{amount} GPU{plural}"),
        }
    }
}

/// An amount of each capacity: what an instance holds, or what a job needs.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub(crate) [i64; 4]);

pub(crate) fn to_natural(parts: i64) -> f64 {
    parts as f64 / PARTS
}

impl Size {
    pub(crate) const ZERO: Size = Size([0; 4]);
    /// More than any suite needs, yet safe to add to.
    pub(crate) const UNLIMITED: Size = Size([i64::MAX / 8; 4]);

    /// The amount of one capacity, in vCPUs, GiB or GPUs.
    pub fn get(self, capacity: Capacity) -> f64 {
        to_natural(self[capacity])
    }

    /// A plain count, for limits that share the machinery of capacities.
    pub(crate) fn count(count: i64) -> Size {
        Size([count, 0, 0, 0])
    }

    pub(crate) fn from_keys(
        cpu: Option<Count>,
        memory: Option<Bytes>,
        storage: Option<Bytes>,
        gpu: Option<Count>,
    ) -> Size {
        Size(
            [cpu.map(|c| c.0), memory.map(|b| b.0), storage.map(|b| b.0), gpu.map(|c| c.0)]
                .map(Option::unwrap_or_default),
        )
    }

    #[inline]
    pub(crate) fn fits(self, room: Size) -> bool {
        // One sign test for all four lanes: this is the innermost comparison of every schedule.
        let left = room - self;
        (left.0[0] | left.0[1] | left.0[2] | left.0[3]) >= 0
    }

    #[inline]
    pub(crate) fn zip(self, other: Size, combine: impl Fn(i64, i64) -> i64) -> Size {
        Size(std::array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }

    /// The larger amount of each capacity.
    pub(crate) fn join(self, other: Size) -> Size {
        self.zip(other, i64::max)
    }

    /// The smaller amount of each capacity.
    pub(crate) fn meet(self, other: Size) -> Size {
        self.zip(other, i64::min)
    }

    /// Vectors in vCPUs, GiB and GPUs, rounded up to whole parts.
    pub(crate) fn at_least(amounts: [f64; 4]) -> Size {
        Size(amounts.map(|amount| (amount * PARTS - 1e-3).ceil().clamp(0.0, Self::UNLIMITED.0[0] as f64) as i64))
    }

    pub(crate) fn natural(self) -> [f64; 4] {
        self.0.map(to_natural)
    }

    pub(crate) fn is_within_limit(self) -> bool {
        self.natural().iter().all(|&amount| amount <= LARGEST)
    }
}

/// Reads `"1.5 GiB"`, `"512Mi"`, `"500m"` or a bare number into parts.
pub(crate) fn parse_amount(text: &str, capacity: Capacity) -> Result<i64, String> {
    let lower = text.trim().to_lowercase();
    let digits = lower.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace());
    let unit = lower[digits.len()..].trim();
    let is_bytes = matches!(capacity, Capacity::Memory | Capacity::Storage);
    let factor = match (is_bytes, unit) {
        (_, "") | (true, "g" | "gb" | "gi" | "gib") => Some(1.0),
        (false, "cpu" | "cpus" | "vcpu" | "vcpus" | "core" | "cores" | "gpu" | "gpus") => Some(1.0),
        (false, "m") => Some(1e-3),
        (true, "k" | "kb" | "ki" | "kib") => Some(1.0 / (1024.0 * 1024.0)),
        (true, "m" | "mb" | "mi" | "mib") => Some(1.0 / 1024.0),
        (true, "t" | "tb" | "ti" | "tib") => Some(1024.0),
        _ => None,
    };
    match (digits.parse::<f64>(), factor) {
        (Ok(number), Some(factor)) => from_natural(number * factor),
        _ if is_bytes => Err(format!("`{text}` is not a size: write GiB as in 1.5, or a unit as in \"512MiB\"")),
        _ => Err(format!("`{text}` is not a count: write a number, as in 0.5")),
    }
}

fn from_natural(amount: f64) -> Result<i64, String> {
    if non_negative(amount)? > LARGEST {
        return Err(format!("{amount:e} is past the limit of {LARGEST:e}; a bare number means vCPUs or GiB"));
    }
    Ok(Size::at_least([amount; 4]).0[0])
}

fn read_amount<'de, D: Deserializer<'de>>(deserializer: D, capacity: Capacity) -> Result<i64, D::Error> {
    Written::read(deserializer, "a number", |written| match written {
        Written::Number(number) => from_natural(number),
        Written::Text(text) => parse_amount(&text, capacity),
    })
}

/// vCPUs or GPUs as a file gives them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Count(pub(crate) i64);

/// Memory or storage as a file gives it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bytes(pub(crate) i64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_amount(deserializer, Capacity::Cpu).map(Count)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_amount(deserializer, Capacity::Memory).map(Bytes)
    }
}

impl From<Count> for i64 {
    fn from(count: Count) -> i64 {
        count.0
    }
}

impl From<Bytes> for i64 {
    fn from(bytes: Bytes) -> i64 {
        bytes.0
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a size such as { cpu = 4, memory = 16 }")]
        struct Keys {
            cpu: Option<Count>,
            memory: Option<Bytes>,
            storage: Option<Bytes>,
            gpu: Option<Count>,
        }
        Keys::deserialize(deserializer).map(|keys| Size::from_keys(keys.cpu, keys.memory, keys.storage, keys.gpu))
    }
}

impl std::str::FromStr for Size {
    type Err = String;

    /// Reads `cpu=12,memory=32`.
    fn from_str(text: &str) -> Result<Size, String> {
        let mut size = Size::ZERO;
        for pair in text.split(',') {
            let known = pair.split_once('=').and_then(|(key, value)| {
                Some((Capacity::ALL.into_iter().find(|c| c.key().eq_ignore_ascii_case(key.trim()))?, value))
            });
            let (capacity, value) = known.ok_or_else(|| {
                format!("`{pair}` is not one of cpu=, memory=, storage=, gpu=: write cpu=12,memory=32")
            })?;
            if std::mem::replace(&mut size[capacity], parse_amount(value, capacity)?) > 0 {
                return Err(format!("{} is given twice: keep one", capacity.key()));
            }
        }
        Ok(size)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Capacity::ALL.iter().filter(|&&c| self[c] > 0).map(|&c| (c.key(), self.get(c))))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = Capacity::ALL.iter().filter(|&&c| self[c] > 0).map(|&c| c.describe(self.get(c))).join(", ");
        formatter.pad(if parts.is_empty() { "nothing" } else { &parts })
    }
}

impl Index<Capacity> for Size {
    type Output = i64;
    fn index(&self, capacity: Capacity) -> &i64 {
        &self.0[capacity as usize]
    }
}

impl IndexMut<Capacity> for Size {
    fn index_mut(&mut self, capacity: Capacity) -> &mut i64 {
        &mut self.0[capacity as usize]
    }
}

impl Add for Size {
    type Output = Size;
    #[inline]
    fn add(self, other: Size) -> Size {
        self.zip(other, Add::add)
    }
}

impl Sub for Size {
    type Output = Size;
    #[inline]
    fn sub(self, other: Size) -> Size {
        self.zip(other, Sub::sub)
    }
}

impl Neg for Size {
    type Output = Size;
    fn neg(self) -> Size {
        Size::ZERO - self
    }
}

impl Mul<i64> for Size {
    type Output = Size;
    fn mul(self, count: i64) -> Size {
        Size(self.0.map(|amount| amount.saturating_mul(count))).meet(Size::UNLIMITED)
    }
}

impl AddAssign for Size {
    #[inline]
    fn add_assign(&mut self, other: Size) {
        *self = *self + other;
    }
}

impl SubAssign for Size {
    #[inline]
    fn sub_assign(&mut self, other: Size) {
        *self = *self - other;
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Size>>(sizes: I) -> Size {
        sizes.fold(Size::ZERO, |sum, size| (sum + size).meet(Size::UNLIMITED))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousandths_and_mebibytes_are_exact() {
        let size: Size = "cpu=200m, Memory=300MiB, storage=1 TB".parse().unwrap();
        assert_eq!(size.natural(), [0.2, 0.29296875, 1024.0, 0.0]);
        assert_eq!((size * 5).get(Capacity::Cpu), 1.0);
    }

    #[test]
    fn refuses_bad_sizes() {
        for text in ["cpu", "cpu=1,cpu=2", "cpu=-1", "cpu=nan", "ram=2", "memory=2 apples", "cpu=1GiB", "memory=1e30"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
