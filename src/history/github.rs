//! The jobs and runs of GitHub Actions, from the REST API or from `gh run view --json jobs`.

use std::fmt;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::labels;
use super::measured::{Measured, Page, RunListing, epoch, ignored};
use super::run::{Attempt, CLOCK_SKEW, Name, Names, Outcome, Run};
use crate::base::input::{Stream, regex};
use crate::base::units::Millis;

const SETUP_WORDS: [&str; 10] =
    ["set up", "setup", "checkout", "check out", "install", "cache", "initialize", "download", "login", "prepare"];
const TEARDOWN_WORDS: [&str; 6] = ["post ", "complete job", "stop containers", "upload", "clean", "tear"];
const DOCKER_WORDS: [&str; 3] = ["initialize containers", "docker", "testcontainers"];

/// The keys of a page, of a job and of a run. A file may hold any of them at its top.
#[derive(Deserialize)]
struct Fields {
    total_count: Option<usize>,
    #[serde(alias = "workflow_runs")]
    jobs: Option<Entries>,
    id: Option<u64>,
    name: Option<String>,
    run_id: Option<u64>,
    run_attempt: Option<u32>,
    url: Option<String>,
    #[serde(alias = "workflowName")]
    workflow_name: Option<String>,
    #[serde(alias = "headBranch")]
    head_branch: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    #[serde(alias = "createdAt")]
    created_at: Option<Timestamp>,
    #[serde(alias = "startedAt")]
    started_at: Option<Timestamp>,
    #[serde(alias = "completedAt")]
    completed_at: Option<Timestamp>,
    steps: Option<Vec<Step>>,
    labels: Option<Vec<String>>,
    /// Zero where the listing says that there was none, and absent where it does not say.
    #[serde(default, deserialize_with = "null_as_zero")]
    runner_id: Option<u64>,
    runner_group_name: Option<String>,
    path: Option<String>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    #[serde(alias = "startedAt")]
    started_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: Option<String>,
    private: Option<bool>,
}

fn null_as_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or(0)))
}

/// What a list of pages, jobs or runs comes to. Each entry is taken in as it is read, so that few are held at once.
#[derive(Default)]
struct Entries {
    /// Those without an id are one run of each page.
    runs: Vec<Run>,
    position_of: FxHashMap<Option<String>, usize>,
    listed_runs: Vec<RunListing>,
    pages: Vec<Page>,
    count: usize,
    unfinished: usize,
    names: Names,
    /// The offer or label for a job's labels and its runner's group.
    runners: FxHashMap<(Vec<String>, Option<String>), Option<Name>>,
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Entries, D::Error> {
        deserializer.deserialize_seq(Entries::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Entries;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of jobs or runs")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Entries, A::Error> {
        loop {
            let number = self.count + 1;
            let at_entry = |message: String| A::Error::custom(format!("entry {number}: {message}"));
            let Some(fields) = list.next_element().map_err(|error| at_entry(error.to_string()))? else {
                return Ok(self);
            };
            self.take_in(fields).map_err(at_entry)?;
        }
    }
}

/// Whether JSON that begins so is GitHub's.
pub(super) fn is_listing(head: &str) -> bool {
    regex!(r#""conclusion"\s*:|"(jobs|workflow_runs)"\s*:\s*\["#).is_match(head)
}

pub(super) fn read(stream: Stream) -> Result<Measured, String> {
    let is_list = stream.head.starts_with('[');
    // Most files are one run's, and text at hand is parsed several times as fast.
    match stream.whole() {
        Some(bytes) => read_values(serde_json::Deserializer::from_slice(bytes), is_list),
        None => read_values(serde_json::Deserializer::from_reader(stream.into_reader()), is_list),
    }
}

fn read_values<'de>(
    values: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
    is_list: bool,
) -> Result<Measured, String> {
    let mut all = Entries::default();
    let unreadable = |error: serde_json::Error| format!("this looks like GitHub Actions jobs, but: {error}");
    if is_list {
        values.into_iter().try_for_each(|list| list.map(|list| all.extend(list))).map_err(unreadable)?;
    } else {
        values.into_iter().try_for_each(|fields| all.take_in(fields.map_err(unreadable)?))?;
    }
    all.runs.iter_mut().for_each(tell_jobs_apart);
    let Entries { mut runs, listed_runs, pages, unfinished, .. } = all;
    runs.shrink_to_fit();
    let remarks = ignored(unfinished, "jobs that had not ended").into_iter().collect();
    Ok(Measured { kind: "github", runs, listed_runs, pages, remarks, ..Measured::default() })
}

impl Entries {
    fn take_in(&mut self, mut fields: Fields) -> Result<(), String> {
        self.count += 1;
        if let Some(mut page) = fields.jobs.take() {
            if let ([Run { id: Some(run), .. }], Some(total)) = (&page.runs[..], fields.total_count) {
                self.pages.push(Page { run: run.clone(), listed: page.count, total });
            }
            // `gh run view` has the run's own keys beside its jobs.
            let header = self.header(&fields);
            page.runs.iter_mut().for_each(|run| run.absorb(header.clone()));
            self.extend(page);
            self.position_of.remove(&None);
        } else if fields.run_id.is_none() && fields.started_at.is_none() && fields.id.is_some() {
            let share = |text: Option<String>| text.map(Name::from);
            let run = Run { id: fields.id.map(|id| id.to_string()), ..self.header(&fields) };
            let (repository, private) = fields.repository.map_or((None, None), |own| (own.full_name, own.private));
            self.listed_runs.push(RunListing {
                run: Run { workflow: share(fields.name), ..run },
                path: share(fields.path),
                repository: share(repository),
                is_public: private.map(|private| !private),
            });
        } else {
            self.take_in_job(fields)?;
        }
        Ok(())
    }

    fn header(&mut self, fields: &Fields) -> Run {
        Run {
            workflow: fields.workflow_name.as_deref().map(|name| self.names.share(name)),
            branch: fields.head_branch.as_deref().map(|name| self.names.share(name)),
            trigger: fields.created_at.map(epoch),
            ..Run::default()
        }
    }

    fn extend(&mut self, more: Entries) {
        for mut run in more.runs {
            run.attempts.shrink_to_fit();
            run.unstarted.shrink_to_fit();
            self.run_for(run);
        }
        self.listed_runs.extend(more.listed_runs);
        self.pages.extend(more.pages);
        self.unfinished += more.unfinished;
    }

    /// The run that `part` belongs to, with it.
    fn run_for(&mut self, part: Run) -> &mut Run {
        let position = *self.position_of.entry(part.id.clone()).or_insert(self.runs.len());
        match self.runs.get_mut(position) {
            Some(run) => run.absorb(part),
            None => self.runs.push(part),
        }
        &mut self.runs[position]
    }

    fn take_in_job(&mut self, mut job: Fields) -> Result<(), String> {
        let name = job.name.take().ok_or("this job has no `name`")?;
        let from_url = || Some(job.url.as_ref()?.split_once("/runs/")?.1.split('/').next()?.to_owned());
        let id = job.run_id.map(|id| id.to_string()).or_else(from_url);
        let outcome = match job.conclusion.as_deref().unwrap_or_default().to_lowercase().as_str() {
            "" => {
                self.unfinished += 1;
                // A job that is `waiting` needs a person's approval, which may never come.
                let going = (job.status.as_deref() != Some("waiting")).then(|| self.names.share(&name));
                self.run_for(Run { id, going: going.into_iter().collect(), ..Run::default() });
                return Ok(());
            }
            "success" | "neutral" => Outcome::Passed,
            "skipped" => Outcome::Skipped,
            "cancelled" => Outcome::Cancelled,
            _ => Outcome::Failed,
        };
        let [created, started, completed] = [job.created_at, job.started_at, job.completed_at]
            .map(|time| time.map(epoch).filter(|&time| time > Millis::ZERO));
        let (steps, labels) = (job.steps.take().unwrap_or_default(), job.labels.take().unwrap_or_default());
        // A check that another job reports has neither a runner nor labels.
        let had_no_runner =
            job.runner_id == Some(0) && steps.is_empty() && (outcome != Outcome::Passed || labels.is_empty());
        let has_started =
            outcome != Outcome::Skipped && !had_no_runner && (started.is_some() || outcome == Outcome::Passed);
        let (start, end) = match (started, completed) {
            (Some(start), Some(end)) if has_started && start <= end + CLOCK_SKEW => (start, end.max(start)),
            (Some(_), Some(_)) if has_started => return Err(format!("`{name}` ends before it starts")),
            _ if has_started => return Err(format!("`{name}` has ended, but lacks its start or its end")),
            _ => completed.or(started).or(created).map(|end| (end, end)).ok_or(format!("`{name}` has no times"))?,
        };
        // A rerun lists the jobs that it did not touch again: created anew, with their old times.
        let is_copy = created.is_some_and(|created| created > start + CLOCK_SKEW);
        let release = created.or(started).unwrap_or(start).min(start);
        let runner = self
            .runners
            .entry((labels, job.runner_group_name.take()))
            .or_insert_with_key(|(labels, group)| labels::github(labels, group.as_deref()).map(Name::from));
        let attempt = Attempt {
            runner: runner.clone(),
            job: self.names.share(&name),
            number: if is_copy { 1 } else { job.run_attempt.unwrap_or(0) },
            start: Some(start),
            wait: Some(start - release),
            outcome: if has_started || outcome == Outcome::Cancelled { outcome } else { Outcome::Skipped },
            ..from_steps(&steps, start, end)
        };
        let header = Run { id, trigger: Some(release), ..self.header(&job) };
        self.run_for(header).add(attempt, has_started);
        Ok(())
    }
}

/// The first steps that prepare are setup, and the last that tidy up are teardown.
fn from_steps(steps: &[Step], start: Millis, end: Millis) -> Attempt {
    let names = steps.iter().map(|step| step.name.to_lowercase()).collect_vec();
    let is = |name: &String, words: &[&str]| words.iter().any(|word| name.contains(word));
    let last = names.len() - names.iter().rev().take_while(|name| is(name, &TEARDOWN_WORDS)).count();
    let runs_tests =
        |name: &String| is(name, &[" tests", " specs"]) && !SETUP_WORDS.iter().any(|word| name.starts_with(word));
    let first = names[..last].iter().position(|name| !is(name, &SETUP_WORDS) || runs_tests(name)).unwrap_or(0);
    let begins = |index: usize| steps.get(index).and_then(|step| step.started_at).map(epoch);
    let from = begins(first).unwrap_or(start).clamp(start, end);
    let to = begins(last).filter(|&to| to >= from).unwrap_or(end).min(end);
    let needs_docker = names.iter().any(|name| is(name, &DOCKER_WORDS));
    Attempt { phases: [from - start, to - from, end - to], needs_docker, ..Attempt::default() }
}

/// Drops the copies that reruns list, and names the jobs that share a name within one attempt, as those of a matrix
/// with a fixed `name` do: after their runners, and then by number. GitHub never retries a job inside an attempt.
fn tell_jobs_apart(run: &mut Run) {
    if !run.repeats_a_job() {
        return;
    }
    run.attempts.sort_by_key(|attempt| (attempt.number, attempt.release()));
    let mut originals: FxHashMap<(Name, Option<Millis>, Millis), (u32, Millis)> = FxHashMap::default();
    run.attempts.retain(|attempt| {
        let own = (attempt.number, attempt.release());
        *originals.entry((attempt.job.clone(), attempt.start, attempt.end())).or_insert(own) == own
    });
    let named = run.attempts.iter().map(|one| ((one.job.clone(), one.number), &one.runner)).into_group_map();
    let on_several = named.into_iter().filter(|(_, runners)| !runners.iter().all_equal());
    let on_several: FxHashSet<Name> = on_several.map(|((job, _), _)| job).collect();
    for attempt in run.every_attempt_mut().filter(|one| on_several.contains(&one.job)) {
        let label = attempt.runner.as_deref().unwrap_or_default().trim_start_matches("github/");
        attempt.job = format!("{} ({label})", attempt.job).into();
    }
    let mut taken = FxHashSet::default();
    for attempt in run.attempts.iter_mut().filter(|attempt| attempt.number > 0) {
        let numbered = (2..).map(|count| Name::from(format!("{} #{count}", attempt.job)));
        let mut names = [attempt.job.clone()].into_iter().chain(numbered);
        attempt.job = names.find(|name| taken.insert((name.clone(), attempt.number))).expect("the numbers never end");
    }
}
