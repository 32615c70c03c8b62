//! The text of an imported problem. What is assumed goes both into its comments and into the remarks.

mod test_list;

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use toml_edit::{Array, InlineTable, Key, Value};

use super::pipeline::{self, Job};
use super::runners::{Runners, qualified};
use super::{Draft, FileSummary, Import, Resource, cloud_objects};
use crate::base::input::{InputError, LARGEST_FILE};
use crate::base::toml_text::{number, one_per_line, rounded};
use crate::base::units::{Capacity, Millis, Size};
use crate::catalog::{Kind, Os, Platform, default_names};
use crate::history::{History, Name, Run, without_folder, write_runs};
use crate::import::commented_toml::CommentedToml;
use crate::problem::is_shard_name;

/// A longer history goes into a file of its own, so that the problem stays a page.
const MOST_ATTEMPTS_INSIDE: usize = 60;
/// The user is asked for this many unknown labels at a time.
const MOST_LABELS_ASKED: usize = 20;

struct Writer<'a> {
    toml: CommentedToml,
    remarks: &'a mut Vec<String>,
    options: &'a Import,
    /// The label that needs no `runs_on`.
    todays: Option<Name>,
}

/// The keys that a job and the tests have in common: what they follow, and what they deploy.
#[derive(Default)]
struct Relations<'a> {
    stage: i64,
    after: Vec<&'a str>,
    uses: Vec<(&'a str, u64)>,
    runner: Option<&'a Name>,
    needs_docker: bool,
}

fn seconds(time: Millis) -> Value {
    rounded(time.seconds(), 3)
}

fn size(size: Size) -> InlineTable {
    let stated = Capacity::ALL.into_iter().filter(|&capacity| size[capacity] > 0);
    stated.map(|capacity| (capacity.key(), number(size.get(capacity)))).collect()
}

/// Some listings have no labels. A job that says Windows or macOS in its name must not go to Linux for lack of one.
fn runner_by_name(job: &Job) -> Option<&'static str> {
    match Platform::of_label(&job.name).os {
        Os::Windows if job.runner.is_none() => Some("github/windows-latest"),
        Os::Macos if job.runner.is_none() => Some("github/macos-latest"),
        _ => None,
    }
}

/// The resources that a job deploys, and how many of each.
fn uses<'a>(resources: &'a [Resource], job: &str) -> Vec<(&'a str, u64)> {
    let copies = |resource: &Resource| resource.users.get(job).copied().or(resource.copies).filter(|&count| count > 0);
    resources.iter().filter_map(|resource| Some((&*resource.name, copies(resource)?))).collect()
}

/// The files of an import.
pub(super) struct Written {
    pub(super) toml: String,
    /// Present where the problem names a file of runs.
    pub(super) history: Option<String>,
    /// The same problem with no more of its history than names every runner, which is quick to validate.
    pub(super) to_check: String,
}

pub(super) fn problem(draft: &mut Draft, options: &Import, files: &[FileSummary]) -> Result<Written, InputError> {
    let Draft { history, runners, resources, offers, remarks } = draft;
    runners.tell_jobs_apart(history);
    let mut jobs = pipeline::jobs(history)?;
    if let Some(tests) = history.tests.as_ref().filter(|_| !jobs.is_empty()) {
        pipeline::mark_shards(&mut jobs, tests, &options.test_jobs)?;
    }
    let shards = pipeline::todays_shards(&mut jobs, history);
    let mut writer = Writer { toml: CommentedToml::default(), remarks, options, todays: None };
    let names = files.iter().map(|file| without_folder(&file.file));
    let more = if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
    writer
        .toml
        .comment(&format!("Imported from {}{more}. A bare number is seconds, GiB or vCPUs.", names.take(3).join(", ")));
    writer.deadline();
    writer.market(runners, !offers.is_empty());
    writer.demand(history);
    writer.instance(&history.runs);
    let is_machine_known = writer.current(&jobs, runners) || options.machine.is_some();
    writer.runners(runners);
    writer.resources(resources);

    let is_taken =
        |name: &&str| jobs.iter().any(|job| !job.is_shard && (job.name == *name || is_shard_name(&job.name, name)));
    let tests_name = ["tests", "sharded-tests"].into_iter().find(|name| !is_taken(name)).unwrap_or("reported-tests");
    let name = |&job: &usize| if jobs[job].is_shard { tests_name } else { &jobs[job].name };
    let shards_need_docker = jobs.iter().any(|job| job.is_shard && job.needs_docker);
    let relations = jobs.iter().zip(pipeline::direct_predecessors(&jobs)).map(|(job, earlier)| Relations {
        stage: job.stage as i64,
        after: earlier.iter().map(name).collect(),
        uses: uses(resources, &job.name),
        runner: job.runner.as_ref(),
        needs_docker: job.needs_docker || job.is_shard && shards_need_docker,
    });
    let relations = relations.collect_vec();
    writer.jobs(&jobs, &relations, history.has_ci_runs());
    if let Some(tests) = &history.tests {
        writer.tests(tests, tests_name, &shards);
        match jobs.iter().position(|job| job.is_shard) {
            Some(first) => writer.relations(&relations[first]),
            None => writer.relations(&Relations { uses: uses(resources, ""), ..Relations::default() }),
        }
    }
    // One run without waits or reruns says no more than the jobs' durations do.
    let is_history = history.runs.len() > 1 || history.reruns() > 0.0 || history.has_ci_runs();
    let table = is_history.then(|| write_runs(history));
    let is_long = history.runs.iter().map(|run| run.every_attempt().count()).sum::<usize>() > MOST_ATTEMPTS_INSIDE;
    let file = options.history_file.as_deref().filter(|_| is_history && is_long);
    if table.as_ref().is_some_and(|table| table.len() as u64 > LARGEST_FILE) {
        let message =
            format!("this history is past the limit of {} MiB as a table: import fewer days", LARGEST_FILE >> 20);
        return Err(InputError::new(message));
    }
    writer.timings(file, table.as_deref().filter(|_| file.is_none()), is_machine_known);
    writer.gaps(&history.gaps);
    if !offers.is_empty() {
        writer.toml.blank_line();
        writer.assume(cloud_objects::ASSUMED);
        cloud_objects::write_catalogs(offers, &mut writer.toml);
    }
    history.tests.iter().for_each(|tests| writer.test_times(tests));
    let toml = writer.toml.text();
    if is_history && is_long {
        let mut labels = FxHashSet::default();
        history.runs.retain(|run| {
            run.attempts.iter().filter(|one| labels.insert((one.job.clone(), one.runner.clone()))).count() > 0
        });
        writer.toml.replace(&["timings"], ["files", "runs"], ("runs", write_runs(history)));
    }
    let to_check = if is_history && is_long { writer.toml.text() } else { toml.clone() };
    Ok(Written { toml, history: table.filter(|_| file.is_some()), to_check })
}

impl Writer<'_> {
    /// Opens a table after a blank line.
    fn section(&mut self, header: &[&str]) {
        self.toml.blank_line();
        self.toml.table(header);
    }

    fn assume(&mut self, assumption: impl Into<String>) {
        let assumption = assumption.into();
        self.toml.comment(&assumption);
        self.remarks.push(assumption);
    }

    fn deadline(&mut self) {
        match self.options.deadline {
            Some(deadline) => self.toml.set("deadline", deadline.to_string()),
            None => {
                self.assume("Without a deadline, a run may take as long as today (--deadline).");
                self.toml.example("deadline = \"15m\"");
            }
        }
    }

    fn market(&mut self, runners: &Runners, has_own_offers: bool) {
        let is_premium = runners.uses_catalog("gitlab-premium");
        if is_premium {
            self.assume("Some jobs ran on sizes that GitLab's Free plan lacks, so its Premium plan is assumed.");
        }
        if is_premium || has_own_offers {
            let names = default_names().into_iter();
            let names = names.map(|name| if is_premium && name == "gitlab" { "gitlab-premium" } else { name });
            self.toml.set("catalogs", Array::from_iter(names));
        }
        if runners.is_public {
            self.toml.set("public", true);
        } else if runners.uses_catalog("github") {
            self.assume("GitHub's runners are priced as for a private repository (--public).");
            self.toml.example("public = true");
        }
    }

    fn demand(&mut self, history: &History) {
        self.section(&["demand"]);
        match (&self.options.runs, history.triggers()) {
            (Some(runs), _) => self.toml.set("runs", runs),
            (None, Some(triggers)) => {
                self.assume(format!(
                    "The {} runs are taken to be all that there were in their days (--runs).",
                    triggers.len()
                ));
                self.toml.example("runs = \"200/day\"");
            }
            (None, None) => {
                self.assume(
                    "These files do not show how often the suite runs, so 20 runs a working day are assumed (--runs).",
                );
                self.toml.example("runs = \"20/day\"");
            }
        }
    }

    fn instance(&mut self, runs: &[Run]) {
        let known = runs.iter().filter_map(|run| run.preparation).collect_vec();
        if !known.is_empty() {
            let mean =
                |at: usize| seconds(Millis(known.iter().map(|times| times[at]).sum::<Millis>().0 / known.len() as i64));
            self.section(&["instance"]);
            self.toml.set("setup", mean(0));
            self.toml.set("teardown", mean(1));
        }
    }

    /// Names the runner that most jobs have, of Linux if any, and returns whether it is known.
    fn current(&mut self, jobs: &[Job], runners: &Runners) -> bool {
        let counts = jobs.iter().filter_map(|job| job.runner.as_ref()).counts();
        let rank = |&(label, count): &(&Name, usize)| {
            (Platform::of_label(label).os == Os::Linux, runners.offer(label).is_some(), count, Reverse(label.clone()))
        };
        self.todays = counts.into_iter().max_by_key(rank).map(|(label, _)| label.clone());
        let offer = self.todays.as_ref().and_then(|label| runners.offer(label));
        if let Some(offer) = offer.filter(|offer| offer.kind == Kind::Runner) {
            self.section(&["current"]);
            self.assume(format!("Today's runner is {}, unless a job's `runs_on` names another.", qualified(offer)));
            self.toml.set("offer", qualified(offer));
            return true;
        }
        if offer.is_some() || runners.unknown().len() < runners.count() {
            self.todays = None;
        } else {
            self.toml.blank_line();
            self.toml.comment("To see what each option saves, name what you run on today.");
            self.toml.example("[current]");
            self.toml.example("offer = \"github/ubuntu-latest\"");
        }
        offer.is_some()
    }

    fn runners(&mut self, runners: &Runners) {
        let (mapped, mut unknown) = (runners.mapped().collect_vec(), runners.unknown());
        unknown.truncate(MOST_LABELS_ASKED);
        if mapped.is_empty() && unknown.is_empty() {
            return;
        }
        self.section(&["runners"]);
        mapped.into_iter().for_each(|(label, offer)| self.toml.set(label, offer));
        if let Some(first) = unknown.first() {
            self.assume(format!(
                "The size and the price of `{}` are unknown, so today has no bill, and no minutes are counted there. Name an offer for each label, as in --runner '{first}=aws/m7i.xlarge'.",
                unknown.iter().join("`, `")
            ));
        }
        for label in unknown {
            self.toml.example(&format!("{} = \"provider/offer\"", Key::new(label.replace(char::is_control, " "))));
        }
    }

    fn resources(&mut self, resources: &[Resource]) {
        let is_sized = |resource: &&Resource| resource.needs[0].is_some() && resource.needs[1].is_some();
        let deployed = resources.iter().filter(|resource| resource.copies > Some(0)).collect_vec();
        let unknown = deployed.iter().filter(|resource| !is_sized(resource)).count();
        if !resources.is_empty() {
            self.toml.blank_line();
        }
        if !deployed.is_empty() {
            self.assume(format!(
                "Each job is taken to deploy the {} services that no profile hides, at their limits.",
                deployed.len()
            ));
        }
        if unknown > 0 {
            self.assume(format!("{unknown} of them lack a cpu or a memory limit, so a job takes a whole instance."));
        }
        if resources.iter().any(|resource| resource.copies.is_none()) {
            self.assume(
                "RETORCH's files do not say which job uses which resource: give each job `uses = { name = 1 }`.",
            );
        }
        for resource in resources {
            self.section(&["resources", &resource.name]);
            for (amount, capacity) in resource.needs.iter().zip(Capacity::ALL) {
                if let Some(amount) = amount {
                    self.toml.set(capacity.key(), rounded(*amount, 10));
                }
            }
            if resource.is_container {
                self.toml.set("docker", true);
                if !is_sized(&resource) {
                    self.toml.set("unknown_needs", true);
                }
            }
        }
    }

    fn relations(&mut self, Relations { stage, after, uses, runner, needs_docker }: &Relations) {
        if let Some(runner) = runner.filter(|&runner| Some(runner) != self.todays.as_ref()) {
            self.toml.set("runs_on", &**runner);
        }
        if *needs_docker {
            self.toml.set("docker", true);
        }
        if *stage > 0 {
            self.toml.set("stage", *stage);
        }
        if !after.is_empty() {
            self.toml.set("after", Array::from_iter(after.iter().copied()));
        }
        if !uses.is_empty() {
            self.toml
                .set("uses", InlineTable::from_iter(uses.iter().map(|&(name, count)| (name, number(count as f64)))));
        }
    }

    fn jobs(&mut self, jobs: &[Job], relations: &[Relations], is_from_ci: bool) {
        if jobs.iter().any(|job| !job.after.is_empty()) {
            self.toml.blank_line();
            self.assume("Each job is taken to need those that had always ended before it was released: check `after`.");
        } else if jobs.iter().any(|job| job.stage > 0) {
            self.toml.blank_line();
            self.assume(
                "Today's stages bind nothing, so jobs may be reordered: give `after` to any that needs another.",
            );
        }
        for (job, relations) in jobs.iter().zip(relations).filter(|(job, _)| !job.is_shard) {
            self.toml.blank_line();
            self.toml.array_table(&["jobs"]);
            self.toml.set("name", &job.name);
            if !job.has_passed {
                self.assume(format!("`{}` never passed, so its time may be too short.", job.name));
            }
            if let Some(runner) = runner_by_name(job).filter(|_| is_from_ci) {
                self.assume(format!(
                    "No runner is named for `{}`, so by its name it is taken to need {runner}.",
                    job.name
                ));
                self.toml.set("runs_on", runner);
            }
            let phases = ["setup", "execution", "teardown"].into_iter().zip(job.phases);
            let stated = phases.filter(|(key, time)| *time > Millis::ZERO || *key == "execution");
            stated.for_each(|(key, time)| self.toml.set(key, seconds(time)));
            self.relations(relations);
        }
    }

    /// Under `[timings]`, so that every answer repeats them.
    fn gaps(&mut self, gaps: &[String]) {
        if !gaps.is_empty() {
            self.toml.set("gaps", one_per_line(gaps));
            self.remarks.extend_from_slice(gaps);
        }
    }

    /// The history is in `file`, or is `table`.
    fn timings(&mut self, file: Option<&str>, table: Option<&str>, is_machine_known: bool) {
        self.section(&["timings"]);
        match self.options.machine {
            Some(machine) => self.toml.set("machine", size(machine)),
            None if is_machine_known => {}
            None => {
                self.assume("The measured machine is unknown, so 2 vCPUs and 4 GiB stand in for it (--machine).");
                self.toml.example("machine = { cpu = 4, memory = 16 }");
            }
        }
        match file {
            Some(file) => {
                self.toml
                    .comment("These runs replace the durations under [[jobs]]. Further ones may be added to the list.");
                self.toml.set("files", Array::from_iter([file]));
            }
            None => self.toml.example("files = [\"timings/*.csv\"] # further runs"),
        }
        if let Some(table) = table {
            self.toml.comment("These runs replace the durations under [[jobs]].");
            self.toml.set("runs", table);
        }
    }
}
