//! Energetic reasoning (Erschler and Lopez, 1990; Baptiste, Le Pape and Nuijten, 1999).

use itertools::Itertools;

use crate::base::units::{Millis, NOISE, Size};
use crate::solver::subproblem::pooled::PooledProject;

impl PooledProject<'_> {
    /// `room x (to - from) >= sum of need x inside`, for any stretch of time from `from` to `to`.
    ///
    /// `inside` is the least time that a job spends in the stretch, whether it starts as early as its predecessors
    /// allow or as late as its followers do. That work must be done within the stretch, so no schedule exists with less
    /// room. Any stretch gives a valid bound, so only a few are tried.
    pub(crate) fn least_room(&self) -> Size {
        const EDGES: usize = 12;
        let project = &self.subproblem.project;
        let wait = self.subproblem.least_wait();
        let heads: Vec<Millis> = project.heads(|_| (wait, Millis::ZERO)).into_iter().map(|head| head - wait).collect();
        let latest = |job: usize| self.window - self.tails[job];
        let edges = |times: Vec<Millis>| {
            let times = times.into_iter().sorted().dedup().collect_vec();
            (0..EDGES).map(|edge| times[edge * (times.len() - 1) / (EDGES - 1)]).dedup().collect_vec()
        };
        let jobs = 0..heads.len();
        let froms = edges(jobs.clone().flat_map(|job| [heads[job], latest(job)]).collect());
        let tos = edges(
            jobs.clone().flat_map(|job| [heads[job], latest(job)].map(|start| start + self.durations[job])).collect(),
        );
        let mut least = Size::ZERO;
        for (&from, &to) in froms.iter().cartesian_product(&tos).filter(|(from, to)| from < to) {
            let mut work = [0.0; 4];
            for job in jobs.clone() {
                let inside = (heads[job] + self.durations[job] - from)
                    .min(to - latest(job))
                    .min(self.durations[job])
                    .min(to - from);
                if inside > Millis::ZERO {
                    work.iter_mut()
                        .zip(project.activities[job].needs.0)
                        .for_each(|(work, need)| *work += need as f64 * inside.0 as f64);
                }
            }
            least = least.join(Size(work.map(|work| (work / (to - from).0 as f64 * (1.0 - NOISE)).ceil() as i64)));
        }
        (least + self.base).join(project.largest)
    }
}
