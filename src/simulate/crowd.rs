//! The jobs that share a VM now, each of which is slower the more of them there are.

/// A phase is over when less than this many milliseconds of it are left.
const LEFT_OVER: f64 = 1e-3;

struct Member {
    job: usize,
    phase: usize,
    /// The share of that phase which is still to do.
    left: f64,
    /// How long the whole phase takes in this crowd.
    whole: f64,
}

#[derive(Default)]
pub(super) struct Crowd {
    since: f64,
    /// When the next phase ends, unless a job joins before. Absent for an empty VM.
    pub(super) due: Option<f64>,
    members: Vec<Member>,
}

impl Crowd {
    /// Moves on to `now`. Visits each job with the phase that it was in, the time spent in it, and whether it has ended.
    pub(super) fn advance(&mut self, now: f64, mut visit: impl FnMut(usize, usize, f64, bool)) {
        let passed = now - std::mem::replace(&mut self.since, now);
        self.members.retain_mut(|member| {
            let (phase, remaining) = (member.phase, member.left * member.whole - passed);
            (member.phase, member.left) =
                if remaining < LEFT_OVER { (phase + 1, 1.0) } else { (phase, remaining / member.whole) };
            visit(member.job, phase, passed, member.phase == 3);
            member.phase < 3
        });
    }

    pub(super) fn join(&mut self, job: usize) {
        self.members.push(Member { job, phase: 0, left: 1.0, whole: 0.0 });
    }

    /// Sets `due`. `time` gives how long a job's phase takes among so many jobs.
    pub(super) fn retime(&mut self, time: impl Fn(usize, usize, usize) -> f64) {
        let count = self.members.len();
        self.members.iter_mut().for_each(|member| member.whole = time(member.job, member.phase, count));
        self.due = self.members.iter().map(|member| self.since + member.left * member.whole).reduce(f64::min);
    }

    pub(super) fn clear(&mut self) {
        self.members.clear();
        self.due = None;
    }
}
