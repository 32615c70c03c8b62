//! One instance of a fleet, and its load.

use super::Assignment;
use crate::base::units::Millis;
use crate::deployment::Occupancy;
use crate::problem::{Activity, Project};
use crate::solver::subproblem::{Shape, Used};

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) shape: Shape,
    pub(crate) jobs: Vec<usize>,
    pub(crate) occupancy: Occupancy,
    pub(crate) used: Used,
    /// The first job's start and the last job's end.
    pub(crate) first: Millis,
    pub(crate) last: Millis,
    pub(crate) score: f64,
}

impl Machine {
    pub(crate) fn new(shape: Shape, project: &Project) -> Machine {
        Machine {
            shape,
            jobs: Vec::new(),
            occupancy: Occupancy::empty(project),
            used: Used::default(),
            first: Millis::NEVER,
            last: -Millis::NEVER,
            score: 0.0,
        }
    }

    pub(crate) fn busy(&self) -> Millis {
        self.last - self.first
    }

    fn count_in(&mut self, project: &Project, activity: &Activity, start: Millis) {
        (self.first, self.last) = (self.first.min(start), self.last.max(start + activity.duration));
        self.occupancy.provide_for(project, activity);
    }

    pub(crate) fn add(&mut self, project: &Project, job: usize, start: Millis) {
        let activity = &project.activities[job];
        self.jobs.push(job);
        self.occupancy.hold(project, activity, start, 1);
        self.used = self.used.with(activity, 1);
        self.count_in(project, activity, start);
    }

    /// `assignments` must no longer hold the lifted jobs.
    pub(crate) fn remove(
        &mut self,
        project: &Project,
        lifted: &[(usize, Assignment)],
        assignments: &[Option<Assignment>],
    ) {
        if lifted.len() == self.jobs.len() {
            *self = Machine::new(self.shape, project);
            return;
        }
        for &(job, assignment) in lifted {
            self.occupancy.hold(project, &project.activities[job], assignment.start, -1);
            self.used = self.used.with(&project.activities[job], -1);
        }
        self.jobs.retain(|&job| assignments[job].is_some());
        self.recount(project, assignments);
    }

    /// Brings what follows from its jobs and their starts up to date.
    pub(crate) fn recount(&mut self, project: &Project, assignments: &[Option<Assignment>]) {
        (self.first, self.last) = (Millis::NEVER, -Millis::NEVER);
        self.occupancy.provide_nothing();
        for index in 0..self.jobs.len() {
            let job = self.jobs[index];
            if let Some(assignment) = assignments[job] {
                self.count_in(project, &project.activities[job], assignment.start);
            }
        }
    }
}
