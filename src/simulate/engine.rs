//! The discrete-event simulation.
//!
//! A run is triggered, admitted, and goes through its stages. A job is released when those that it follows have ended,
//! queues for its instance and its locks, starts and ends. Gates are always taken in one order, and a job that holds a
//! lock is never waiting for another job, so runs cannot block each other for good.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::blueprint::Blueprint;
use super::gate::{Claim, Gate};
use super::run::{Progress, Run};
use super::script::Script;
use super::turn::Scene;

/// At one moment, they happen in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// Of a job.
    End,
    /// Of an instance, once it is torn down.
    Release,
    /// The run gives back what is left of its admissions.
    Leave,
    /// A phase on an instance is due, unless its jobs have changed since.
    Due,
    Cancel,
    Rerun,
    /// The run has got an admission that it queued for.
    Admitted,
    /// A job joins the queue for its instance and its locks.
    Ready,
    /// A job joins the others on its VM.
    Start,
}

/// Its time, its kind, its run and its job or instance, in one number that sorts by them in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event(u128);

impl Event {
    const KINDS: [Kind; 9] = [
        Kind::End,
        Kind::Release,
        Kind::Leave,
        Kind::Due,
        Kind::Cancel,
        Kind::Rerun,
        Kind::Admitted,
        Kind::Ready,
        Kind::Start,
    ];

    fn new(time: f64, kind: Kind, run: usize, subject: usize) -> Event {
        // The bits of numbers from zero up are in the order of the numbers.
        Event(u128::from(time.to_bits()) << 64 | (kind as u128) << 60 | (run as u128) << 30 | subject as u128)
    }

    fn time(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    fn parts(self) -> (Kind, usize, usize) {
        let field = |shift: u32| (self.0 >> shift) as usize & ((1 << 30) - 1);
        (Event::KINDS[(self.0 >> 60) as usize & 15], field(30), field(0))
    }
}

/// A run, and the job of it that waits. Without a job, the run waits to be admitted.
type Waiter = (usize, Option<usize>);

pub(super) struct Engine<'a, Report> {
    blueprint: &'a Blueprint<'a>,
    script: &'a Script<'a>,
    /// Is given each run when it is over.
    report: Report,
    now: f64,
    events: BinaryHeap<Reverse<Event>>,
    gates: Vec<Gate<Waiter>>,
    runs: Vec<Run>,
    /// The runs whose memory is free.
    spare: Vec<usize>,
    /// Jobs that have ended or are skipped, and whose followers are still to be told.
    ended: Vec<usize>,
    pub(super) has_queued: bool,
}

impl<'a, Report: FnMut(&Run)> Engine<'a, Report> {
    pub(super) fn new(blueprint: &'a Blueprint<'a>, script: &'a Script<'a>, report: Report) -> Self {
        let gates = blueprint.limits.iter().map(|limit| Gate::new(limit.capacity)).collect();
        let (events, runs, spare, ended) = Default::default();
        Engine { blueprint, script, report, now: 0.0, events, gates, runs, spare, ended, has_queued: false }
    }

    /// Plays runs to their ends. Each is its trigger, ascending, and its position in the demand.
    pub(super) fn play(&mut self, runs: impl IntoIterator<Item = (f64, usize)>) {
        for (trigger, position) in runs {
            self.run_until(trigger);
            self.now = trigger;
            self.trigger(Scene { position, rerun: None });
        }
        self.run_until(f64::INFINITY);
    }

    /// A gate that has more work than time to do it in `length`, or that some run is still waiting at.
    pub(super) fn overloaded_gate(&self, length: f64) -> Option<usize> {
        let is_stuck = self.spare.len() < self.runs.len();
        self.gates.iter().position(|gate| gate.busy_time() > length + 1.0).or(is_stuck.then_some(0))
    }

    fn run_until(&mut self, time: f64) {
        while let Some(&Reverse(event)) = self.events.peek().filter(|next| next.0.time() <= time) {
            self.events.pop();
            self.now = event.time();
            let (kind, run, subject) = event.parts();
            match kind {
                Kind::Release => self.release_instance(run, subject),
                Kind::Leave => self.leave(run),
                Kind::Rerun => self.trigger(Scene { rerun: Some(subject), ..self.runs[run].scene }),
                _ if self.runs[run].is_over => {}
                Kind::End => self.end(run, subject),
                Kind::Due if self.runs[run].crowds[subject].due == Some(self.now) => self.crowd(run, subject, None),
                Kind::Due => {}
                Kind::Cancel => self.cancel(run),
                Kind::Admitted => self.admit(run),
                Kind::Ready => self.queue(run, subject),
                Kind::Start => self.crowd(run, self.blueprint.steps[subject].instance, Some(subject)),
            }
            self.forget(run);
        }
    }

    fn schedule(&mut self, time: f64, kind: Kind, run: usize, subject: usize) {
        self.runs[run].mentions += 1;
        self.events.push(Reverse(Event::new(time, kind, run, subject)));
    }

    /// Drops one mention of a run.
    fn forget(&mut self, index: usize) {
        let run = &mut self.runs[index];
        run.mentions -= 1;
        if run.is_over && run.mentions == 0 {
            self.spare.push(index);
        }
    }

    fn trigger(&mut self, scene: Scene) {
        let index = self.spare.pop().unwrap_or_else(|| {
            self.runs.push(Run::new(self.blueprint));
            self.runs.len() - 1
        });
        let run = &mut self.runs[index];
        run.reset(self.blueprint, scene, self.now);
        (run.cue, run.mentions) = (self.script.cast(scene, &mut run.turns), 1);
        if let Some(after) = run.cue.cancelled_after {
            self.schedule(self.now + after.max(0.0), Kind::Cancel, index, 0);
        }
        self.admit(index);
        self.forget(index);
    }

    /// Takes what a claim asks for, or else leaves the waiter in that gate's queue.
    fn take(&mut self, claim: Claim, waiter: Waiter) -> bool {
        let is_taken = self.gates[claim.gate].take(waiter, claim.units, self.now);
        if is_taken {
            self.grant(waiter);
        } else {
            self.runs[waiter.0].mentions += 1;
            self.has_queued = true;
        }
        is_taken
    }

    /// Notes that a waiter has got the next thing that it needs.
    fn grant(&mut self, (run, job): Waiter) {
        let (blueprint, run) = (self.blueprint, &mut self.runs[run]);
        let Some(job) = job else {
            let admission = &blueprint.admission[run.admissions.len()];
            return run.admissions.push((admission.claim.units, admission.instances));
        };
        let instance = &mut run.instances[blueprint.steps[job].instance];
        let needs_a_gate = (instance.gates as usize) < blueprint.machines[instance.machine].gates.len();
        *(if needs_a_gate { &mut instance.gates } else { &mut run.jobs[job].locks }) += 1;
    }

    fn give_back(&mut self, claim: Claim) {
        self.gates[claim.gate].give_back(claim.units, self.now);
        while let Some((run, job)) = self.gates[claim.gate].serve(self.now, |waiter| self.runs[waiter.0].is_over) {
            if !self.runs[run].is_over {
                self.grant((run, job));
                match job {
                    Some(job) => self.queue(run, job),
                    None => self.schedule(self.now, Kind::Admitted, run, 0),
                }
            }
            self.forget(run);
        }
    }

    fn admit(&mut self, run: usize) {
        while let Some(admission) = self.blueprint.admission.get(self.runs[run].admissions.len()) {
            if !self.take(admission.claim, (run, None)) {
                return;
            }
        }
        self.runs[run].admitted = Some(self.now);
        self.move_on(run);
    }

    /// Releases what the jobs that have ended were holding up: their followers, and the next stage.
    fn move_on(&mut self, index: usize) {
        let blueprint = self.blueprint;
        loop {
            if let Some(job) = self.ended.pop() {
                let (step, run) = (&blueprint.steps[job], &mut self.runs[index]);
                let instance = &mut run.instances[step.instance];
                (instance.left, instance.needed_until) = (instance.left - 1, self.now);
                run.left_in_stage -= 1;
                if instance.left == 0 {
                    self.tear_down(index, step.instance);
                }
                for &follower in &step.followers {
                    self.runs[index].jobs[follower].missing -= 1;
                    self.release_if_free(index, follower);
                }
            } else if self.runs[index].left_in_stage == 0 {
                let run = &mut self.runs[index];
                let Some(&jobs) = blueprint.stages.get(run.stage) else { return self.finish(index) };
                (run.stage, run.left_in_stage) = (run.stage + 1, jobs.len());
                jobs.iter().for_each(|&job| self.release_if_free(index, job));
            } else {
                return;
            }
        }
    }

    fn release_if_free(&mut self, index: usize, job: usize) {
        let (step, run) = (&self.blueprint.steps[job], &mut self.runs[index]);
        let (turn, state) = (&run.turns[job], &mut run.jobs[job]);
        if state.missing > 0 {
            return;
        }
        if turn.is_skipped {
            state.progress = Progress::Skipped;
            return self.ended.push(job);
        }
        let (instance, earliest) = (&mut run.instances[step.instance], run.admitted.unwrap_or(0.0) + step.earliest);
        let ready = match self.blueprint.machines[step.instance].scheduled {
            Some(_) => {
                state.release = self.now + turn.delay;
                state.release.max(earliest + turn.lost)
            }
            // The jobs of one runner are one job to the CI system.
            None if instance.from.is_some() => {
                state.release = (self.now + if turn.is_held { turn.delay } else { 0.0 }).max(earliest);
                state.release
            }
            None => {
                (instance.machine, state.release) = (turn.machine, (self.now + turn.delay).max(earliest));
                state.release + turn.before_queue
            }
        };
        match step.locks.is_empty() && self.blueprint.machines[instance.machine].gates.is_empty() {
            true => self.request(index, job, ready),
            false if ready > self.now => self.schedule(ready, Kind::Ready, index, job),
            false => self.queue(index, job),
        }
    }

    fn queue(&mut self, index: usize, job: usize) {
        let step = &self.blueprint.steps[job];
        loop {
            let (instance, locks) = (&self.runs[index].instances[step.instance], self.runs[index].jobs[job].locks);
            let gate = self.blueprint.machines[instance.machine].gates.get(instance.gates as usize);
            match gate.map(|&gate| Claim { gate, units: 1 }).or(step.locks.get(locks as usize).copied()) {
                Some(claim) if self.take(claim, (index, Some(job))) => {}
                Some(_) => return,
                None => return self.request(index, job, self.now),
            }
        }
    }

    /// From `time` on, nothing holds the job up but its instance's startup.
    fn request(&mut self, index: usize, job: usize, time: f64) {
        let (blueprint, step, run) = (self.blueprint, &self.blueprint.steps[job], &mut self.runs[index]);
        let (turn, state, instance) = (&run.turns[job], &mut run.jobs[job], &mut run.instances[step.instance]);
        let (machine, admitted) = (&blueprint.machines[instance.machine], run.admitted.unwrap_or(0.0));
        (state.progress, state.request, state.start, state.wait) = (Progress::Going, time, time, time - state.release);
        match machine.scheduled {
            Some(start) => {
                let booting = (admitted + start + machine.startup - state.release).clamp(0.0, machine.startup);
                (state.wait, instance.from) = (admitted - run.trigger + booting, Some(admitted + start));
            }
            None if instance.from.is_some() => {}
            None => {
                state.start += turn.lead + blueprint.setup() + turn.lost;
                state.wait += admitted - run.trigger + turn.lead;
                instance.from = Some(time + turn.lead - machine.startup);
            }
        }
        let (kind, time) = if blueprint.is_crowded && machine.scheduled.is_some() {
            (Kind::Start, state.start)
        } else {
            state.phases = [0, 1, 2].map(|phase| turn.phases[phase] + step.for_services[phase]);
            (Kind::End, state.start + state.phases.iter().sum::<f64>())
        };
        self.schedule(time, kind, index, job);
    }

    /// Brings the jobs on a VM up to now, and lets a further one join them.
    fn crowd(&mut self, index: usize, instance: usize, joining: Option<usize>) {
        let (blueprint, mut ended) = (self.blueprint, Vec::new());
        let Run { crowds, jobs, turns, .. } = &mut self.runs[index];
        let crowd = &mut crowds[instance];
        crowd.advance(self.now, |job, phase, spent, has_ended| {
            jobs[job].phases[phase] += spent;
            ended.extend(has_ended.then_some(job));
        });
        joining.into_iter().for_each(|job| crowd.join(job));
        crowd.retime(|job, phase, running| {
            let step = &blueprint.steps[job];
            let crowded = blueprint.measured(job, phase, running).filter(|_| step.phases[phase] > 0.0);
            turns[job].phases[phase] * crowded.map_or(1.0, |time| time / step.phases[phase]) + step.for_services[phase]
        });
        if let Some(due) = crowd.due {
            self.schedule(due, Kind::Due, index, instance);
        }
        ended.into_iter().for_each(|job| self.schedule(self.now, Kind::End, index, job));
    }

    fn end(&mut self, index: usize, job: usize) {
        let run = &mut self.runs[index];
        (run.jobs[job].progress, run.jobs[job].end) = (Progress::Ended, self.now);
        run.instances[self.blueprint.steps[job].instance].worked_until = self.now;
        self.unlock(index, job);
        self.ended.push(job);
        self.move_on(index);
    }

    fn unlock(&mut self, run: usize, job: usize) {
        let held = std::mem::take(&mut self.runs[run].jobs[job].locks) as usize;
        self.blueprint.steps[job].locks[..held].iter().for_each(|&claim| self.give_back(claim));
    }

    fn tear_down(&mut self, run: usize, instance: usize) {
        match self.teardown_at_gates() {
            Some(end) => self.schedule(end, Kind::Release, run, instance),
            None => self.release_instance(run, instance),
        }
    }

    /// The end of a teardown that begins now. Absent where it holds nobody up.
    fn teardown_at_gates(&self) -> Option<f64> {
        let time = self.blueprint.teardown();
        (time > 0.0 && !self.gates.is_empty()).then_some(self.now + time)
    }

    fn release_instance(&mut self, run: usize, instance: usize) {
        let blueprint = self.blueprint;
        let state = &mut self.runs[run].instances[instance];
        let (machine, held) = (&blueprint.machines[state.machine], std::mem::take(&mut state.gates) as usize);
        machine.gates[..held].iter().for_each(|&gate| self.give_back(Claim { gate, units: 1 }));
        blueprint.machines[instance]
            .admitted_under
            .iter()
            .for_each(|&admission| self.release_admission(run, admission, 1));
    }

    /// A run holds no more units than it has instances left.
    fn release_admission(&mut self, run: usize, admission: usize, instances: i64) {
        let Some((held, left)) = self.runs[run].admissions.get_mut(admission) else { return };
        *left -= instances.min(*left);
        let units = *held - (*held).min(*left);
        *held -= units;
        self.give_back(Claim { units, ..self.blueprint.admission[admission].claim });
    }

    fn cancel(&mut self, index: usize) {
        let (blueprint, now, run) = (self.blueprint, self.now, &mut self.runs[index]);
        (run.is_over, run.is_cancelled) = (true, true);
        for crowd in &mut run.crowds {
            crowd.advance(now, |job, phase, spent, _| run.jobs[job].phases[phase] += spent);
        }
        for job in run.jobs.iter_mut().filter(|job| job.progress == Progress::Going && job.start < now) {
            (job.progress, job.end) = (Progress::CutShort, now);
            job.phases.iter_mut().fold(now - job.start, |left, phase| {
                *phase = phase.min(left);
                left - *phase
            });
        }
        (0..blueprint.steps.len()).for_each(|job| self.unlock(index, job));
        for instance in 0..blueprint.deployment.instances.len() {
            let state = &mut self.runs[index].instances[instance];
            if state.left > 0 {
                (state.needed_until, state.worked_until) = (now, now);
                self.tear_down(index, instance);
            }
        }
        // Its places in queues may be holding others up.
        (0..self.gates.len()).for_each(|gate| self.give_back(Claim { gate, units: 0 }));
        if let Some(row) = self.runs[index].cue.aftermath {
            self.schedule(now, Kind::Rerun, index, row);
        }
        self.finish(index);
    }

    fn finish(&mut self, index: usize) {
        self.runs[index].is_over = true;
        (self.report)(&self.runs[index]);
        if let Some((after, row)) = self.runs[index].cue.rerun {
            self.schedule(self.now + self.blueprint.teardown() + after, Kind::Rerun, index, row);
        }
        match self.teardown_at_gates() {
            Some(end) => self.schedule(end, Kind::Leave, index, 0),
            None => self.leave(index),
        }
    }

    fn leave(&mut self, run: usize) {
        (0..self.blueprint.admission.len()).for_each(|admission| self.release_admission(run, admission, i64::MAX));
    }
}
