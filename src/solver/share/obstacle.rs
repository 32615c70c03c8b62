//! Why no offsets fit.

use itertools::izip;

use super::load::{CAPACITIES, SharedLoad, SuiteLoad};
use super::shelf::Shelf;
use crate::base::units::{Millis, NOISE, Size};

#[derive(Debug, Clone)]
pub(crate) enum SharingObstacle {
    /// A suite's stages alone take longer than its deadline.
    Deadline { suite: String, takes: Millis },
    /// One stage needs more of a lock than there is.
    Stage { suite: String, stage: usize, lock: String, needed: i64, limit: i64 },
    /// All suites together need a lock for more than all of the time.
    Lock { lock: String, limit: i64, share: f64 },
    /// No VM has the least size that any offsets need.
    Size { least: Size },
    /// Every size was refuted.
    Exhausted,
}

/// An obstacle that a quick argument shows.
pub(super) fn quick_obstacle(load: &SharedLoad, shelf: &Shelf) -> Option<SharingObstacle> {
    let suites = || load.suites.iter().zip(&load.sharing.suites);
    for (suite, stated) in suites() {
        if suite.slack < Millis::ZERO {
            return Some(SharingObstacle::Deadline {
                suite: stated.name.clone(),
                takes: stated.deadline - suite.slack,
            });
        }
        let firsts =
            suite.stages.iter().enumerate().filter_map(|(number, stage)| Some((number, stage.levels.first()?)));
        for (stage, (_, needs)) in firsts {
            if let Some(((lock, limit), &needed)) =
                izip!(&load.locks, &needs[CAPACITIES..]).find(|(lock, needed)| **needed > lock.1)
            {
                let (suite, lock) = (stated.name.clone(), lock.clone());
                return Some(SharingObstacle::Stage { suite, stage, lock, needed, limit: *limit });
            }
        }
    }
    for (index, (lock, limit)) in load.locks.iter().enumerate() {
        let held = |suite: &SuiteLoad| -> f64 {
            let levels = suite.stages.iter().flat_map(|stage| stage.pieces());
            levels.map(|(from, to, needs)| (to - from).hours() * needs[CAPACITIES + index] as f64).sum()
        };
        let hours: f64 = suites().map(|(suite, stated)| held(suite) * stated.demand.runs).sum();
        let share = hours / (*limit as f64 * load.sharing.horizon.hours());
        if share > 1.0 + NOISE {
            return Some(SharingObstacle::Lock { lock: lock.clone(), limit: *limit, share });
        }
    }
    shelf.vms.is_empty().then_some(SharingObstacle::Size { least: shelf.least })
}
