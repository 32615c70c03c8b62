//! The order that `after` imposes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Job;

/// Every job after those that it follows, and otherwise as in the file; or else the jobs of one cycle.
pub(super) fn order(jobs: &[Job]) -> Result<Vec<usize>, Vec<usize>> {
    let mut waiting: Vec<usize> = jobs.iter().map(|job| job.after.len()).collect();
    let mut followers = vec![Vec::new(); jobs.len()];
    for (index, job) in jobs.iter().enumerate() {
        job.after.iter().for_each(|&earlier| followers[earlier].push(index));
    }
    let mut ready: BinaryHeap<_> = (0..jobs.len()).filter(|&job| waiting[job] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(jobs.len());
    while let Some(Reverse(job)) = ready.pop() {
        order.push(job);
        for &follower in &followers[job] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(Reverse(follower));
            }
        }
    }
    // A job that is left over waits for another one that is, so walking back must come round.
    let mut path = Vec::new();
    let mut position = vec![None; jobs.len()];
    let mut next = waiting.iter().position(|&count| count > 0);
    while let Some(job) = next {
        if let Some(first) = position[job].replace(path.len()) {
            return Err(path.split_off(first));
        }
        path.push(job);
        next = jobs[job].after.iter().copied().find(|&earlier| waiting[earlier] > 0);
    }
    Ok(order)
}
