//! What an offer's machine is like, beyond its plain lists of sizes.

use std::sync::Arc;

use itertools::Itertools;

use super::Sizes;
use crate::base::units::{Capacity, Size};

/// The disk that an instance starts from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Disk {
    pub(crate) size: i64,
    /// The part that jobs cannot use.
    pub(crate) system: i64,
    /// Absent for one that is included in the instance's price, and cannot grow.
    pub(crate) gib_month: Option<f64>,
}

impl Disk {
    /// What jobs can have of it, from `least` up to what holds `most`, in steps of one GiB.
    pub(super) fn usable_sizes(self, least: i64, most: i64) -> Sizes {
        let step = Size::at_least([1.0; 4])[Capacity::Storage];
        let steps = if self.gib_month.is_some() { num_integer::div_ceil((most - least).max(0), step) } else { 0 };
        Sizes::Range { min: least, max: least + steps * step, step }
    }
}

/// The memory on sale with each number of vCPUs, both ascending. Empty where the two are independent.
#[derive(Debug, Clone, Default)]
pub(crate) struct MemoryByCpu(pub(crate) Arc<[(i64, Sizes)]>);

impl MemoryByCpu {
    /// Every need must have one least size that holds it, so more vCPUs may never take memory away.
    pub(super) fn new(mut rows: Vec<(i64, Sizes)>) -> Result<MemoryByCpu, &'static str> {
        rows.sort_by_key(|row| row.0);
        let ascends = |((cpu, memory), (more_cpu, more)): (&(i64, Sizes), &(i64, Sizes))| {
            cpu < more_cpu && memory.min() <= more.min() && memory.max() <= more.max()
        };
        if rows.is_empty() || !rows.iter().tuple_windows().all(ascends) {
            return Err("must list each number of vCPUs once, with memory limits that never fall as vCPUs rise");
        }
        Ok(MemoryByCpu(rows.into()))
    }

    /// The rows that limits on GiB per vCPU leave of a box of sizes.
    pub(super) fn within(cpu: &Sizes, memory: &Sizes, min: f64, max: f64) -> Result<MemoryByCpu, &'static str> {
        if cpu.count(cpu.min(), cpu.max()) > 1000 {
            return Err("has `memory_per_cpu` and more than the limit of 1000 numbers of vCPUs");
        }
        let row = |cpu: i64| {
            let least = memory.at_least((cpu as f64 * min - 1e-3).ceil() as i64)?;
            let most = memory.at_most((cpu as f64 * max + 1e-3) as i64).filter(|&most| most >= least)?;
            Some((cpu, memory.between(least, most)))
        };
        let counts = std::iter::successors(Some(cpu.min()), |&count| cpu.at_least(count + 1));
        MemoryByCpu::new(counts.filter_map(row).collect())
    }

    /// The smallest box of vCPUs and memory that holds every row.
    pub(super) fn hull(&self) -> [Sizes; 2] {
        let (first, last) = (&self.0[0].1, &self.0[self.0.len() - 1].1);
        let step = self.0.iter().map(|row| row.1.grain()).fold(0, num_integer::gcd).max(1);
        [Sizes::of(self.0.iter().map(|row| row.0).collect()), Sizes::Range { min: first.min(), max: last.max(), step }]
    }

    #[inline]
    pub(crate) fn round_up(&self, mut size: Size) -> Option<Size> {
        if self.0.is_empty() {
            return Some(size);
        }
        let (cpu, memory) = (size[Capacity::Cpu], size[Capacity::Memory]);
        let row = self.0.get(self.0.partition_point(|row| row.0 < cpu || row.1.max() < memory))?;
        (size[Capacity::Cpu], size[Capacity::Memory]) = (row.0, row.1.at_least(memory)?);
        Some(size)
    }

    pub(super) fn shifted(&self, by: i64) -> MemoryByCpu {
        MemoryByCpu(self.0.iter().map(|(cpu, memory)| (*cpu, memory.shifted(by))).collect())
    }
}
