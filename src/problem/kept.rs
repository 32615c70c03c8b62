//! Jobs that stay on today's runners, because they need another system or architecture than the search is for, or a
//! size that nobody knows.
//!
//! The solver never sees them. They come back when its answer is played, so every figure includes them.

use std::sync::Arc;

use itertools::Itertools;

use super::graph;
use super::workload::{Job, Workload};

#[derive(Debug)]
pub(crate) struct Kept {
    /// Every job as in the file, with one for all the shards.
    all: Vec<Job>,
}

impl Job {
    pub(crate) fn is_kept(&self) -> bool {
        self.runner.is_some_and(|runner| runner.is_kept)
    }
}

impl Workload {
    /// Takes the kept jobs out. What followed one of them follows its predecessors.
    pub(super) fn set_kept_jobs_aside(&mut self) {
        if !self.jobs.iter().any(Job::is_kept) {
            return;
        }
        if let Some(sharded) = self.sharded.clone() {
            self.replace_shards(vec![sharded.template.clone()]);
        }
        let (all, mut stages) = (self.jobs.clone(), vec![0; self.jobs.len()]);
        let moving = all.iter().positions(|job| !job.is_kept()).collect_vec();
        // For each job, those that move and that it waits for, directly or through kept ones. In their new numbers.
        let mut after: Vec<Vec<usize>> = vec![Vec::new(); all.len()];
        for &job in &self.order {
            let through =
                |&earlier: &usize| moving.binary_search(&earlier).map_or(after[earlier].clone(), |new| vec![new]);
            after[job] = all[job].after.iter().flat_map(through).sorted().dedup().collect();
            stages[job] = all[job].after.iter().map(|&earlier| stages[earlier]).fold(all[job].stage, u32::max);
        }
        let without_kept = |&job: &usize| Job { after: after[job].clone(), stage: stages[job], ..all[job].clone() };
        self.jobs = moving.iter().map(without_kept).collect();
        self.order = graph::order(&self.jobs).expect("fewer jobs make no cycle");
        if let Some(sharded) = self.sharded.as_mut().map(Arc::make_mut) {
            sharded.first = self.jobs.len() - 1;
            sharded.template = self.jobs[sharded.first].clone();
        }
        self.kept = Some(Arc::new(Kept { all }));
        self.split_as_today();
    }

    /// The same workload with its kept jobs back in their places. The others keep their order.
    pub(crate) fn with_kept_jobs(self: &Arc<Workload>) -> Arc<Workload> {
        let Some(kept) = &self.kept else { return self.clone() };
        self.changed(|workload| {
            let mut moving = std::mem::take(&mut workload.jobs).into_iter();
            let in_place = |job: &Job, stated: &Job| Job { after: stated.after.clone(), ..job.clone() };
            let own = kept.all.len() - usize::from(workload.sharded.is_some());
            for stated in &kept.all[..own] {
                let moved = (!stated.is_kept()).then(|| moving.next()).flatten();
                workload.jobs.push(in_place(moved.as_ref().unwrap_or(stated), stated));
            }
            let shards = moving.map(|shard| in_place(&shard, &kept.all[own])).collect();
            if let Some(sharded) = workload.sharded.as_mut().map(Arc::make_mut) {
                (sharded.first, sharded.template) = (own, in_place(&sharded.template, &kept.all[own]));
            }
            workload.kept = None;
            workload.replace_shards(shards);
        })
    }

    pub(crate) fn kept_jobs(&self) -> impl Iterator<Item = &Job> {
        self.kept.iter().flat_map(|kept| &kept.all).filter(|job| job.is_kept())
    }
}
