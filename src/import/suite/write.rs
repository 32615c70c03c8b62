//! The text of an imported problem. What is assumed goes both into its comments and into the remarks.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::pipeline::{self, Job};
use super::{Draft, FileSummary, Import, Resource, cloud_objects};
use crate::base::input::InputError;
use crate::base::toml_text::{comment, long_text, quoted};
use crate::base::units::{Capacity, Millis, Size, trimmed};
use crate::catalog::Listing;
use crate::history::{Run, Runner, TestHistory, write_runs};
use crate::problem::is_shard_name;

/// Fewer runs than this are a sample, and say nothing of the demand.
const RUNS_FOR_DEMAND: usize = 5;
/// Past this many tests, only each unit's total is written.
const MOST_TESTS_LISTED: usize = 50_000;

struct Writer<'a> {
    text: String,
    remarks: &'a mut Vec<String>,
    options: &'a Import,
}

fn seconds(time: Millis) -> String {
    trimmed(time.seconds(), 3)
}

fn size(size: Size) -> String {
    let stated = Capacity::ALL.into_iter().filter(|&capacity| size[capacity] > 0);
    format!("{{ {} }}", stated.map(|capacity| format!("{} = {}", capacity.key(), size.get(capacity))).join(", "))
}

fn uses_line(resources: &[Resource], job: &str) -> String {
    let copies =
        resources.iter().filter_map(|resource| Some((resource, resource.users.get(job).copied().or(resource.copies)?)));
    let uses = copies
        .filter(|used| used.1 > 0)
        .map(|(resource, count)| format!("{} = {count}", quoted(&resource.name)))
        .join(", ");
    if uses.is_empty() { uses } else { format!("uses = {{ {uses} }}\n") }
}

pub(super) fn problem(draft: &mut Draft, options: &Import, files: &[FileSummary]) -> Result<String, InputError> {
    let Draft { history, resources, offers, remarks } = draft;
    let mut jobs = pipeline::jobs(history)?;
    if let Some(tests) = history.tests.as_ref().filter(|_| !jobs.is_empty()) {
        pipeline::mark_shards(&mut jobs, tests, &options.test_jobs)?;
    }
    let mut writer = Writer { text: String::new(), remarks, options };
    let names = files.iter().map(|file| file.file.rsplit(['/', '\\']).next().unwrap_or_default());
    let more = if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
    writer.text +=
        &comment(&format!("Imported from {}{more}. A bare number is seconds, GiB or vCPUs.", names.take(3).join(", ")));
    writer.deadline();
    if !offers.is_empty() {
        writer.line(format!("catalogs = {}", serde_json::json!(crate::catalog::default_names())));
    }
    writer.demand(&history.runs);
    writer.instance(&history.runs);
    let is_machine_known = writer.current(&history.runs) || options.machine.is_some();
    writer.resources(resources);
    let uses = uses_line(resources, "");

    let is_taken =
        |name: &&str| jobs.iter().any(|job| !job.is_shard && (job.name == *name || is_shard_name(&job.name, name)));
    let tests_name = ["tests", "sharded-tests"].into_iter().find(|name| !is_taken(name)).unwrap_or("reported-tests");
    let name = |&job: &usize| quoted(if jobs[job].is_shard { tests_name } else { &jobs[job].name });
    let after = |earlier: &Vec<usize>| {
        if earlier.is_empty() { String::new() } else { format!("after = [{}]\n", earlier.iter().map(name).join(", ")) }
    };
    let stage = |job: &Job| if job.stage > 0 { format!("stage = {}\n", job.stage) } else { String::new() };
    let keys = |(job, earlier): (&Job, &Vec<usize>)| {
        format!("{}{}{}", stage(job), after(earlier), uses_line(resources, &job.name))
    };
    let keys = jobs.iter().zip(&pipeline::direct_predecessors(&jobs)).map(keys).collect_vec();
    writer.jobs(&jobs, &keys);
    if let Some(tests) = &history.tests {
        let shards = jobs.iter().filter(|job| job.is_shard).collect_vec();
        writer.tests(
            tests,
            tests_name,
            &shards,
            jobs.iter().position(|job| job.is_shard).map_or(&uses, |first| &keys[first]),
        );
    }
    // The test jobs' own runs matter only where some were run again.
    let (shards, has_reruns) = (jobs.iter().filter(|job| job.is_shard).collect_vec(), history.reruns() > 0.0);
    for run in &mut history.runs {
        run.attempts.retain_mut(|attempt| {
            let shard = shards.iter().position(|job| job.name == attempt.job);
            shard.inspect(|shard| attempt.job = format!("{tests_name}-{}", shard + 1)).is_none() || has_reruns
        });
    }
    history.runs.retain(|run| !run.attempts.is_empty());
    let is_history = history.runs.len() > 1 || history.reruns() > 0.0;
    writer.timings(if is_history { &history.runs } else { &[] }, is_machine_known);
    if !offers.is_empty() {
        writer.line("");
        writer.assume(cloud_objects::ASSUMED);
        writer.text += &cloud_objects::catalogs(offers)[1..];
    }
    history.tests.iter().for_each(|tests| writer.test_times(tests));
    Ok(writer.text)
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn assume(&mut self, assumption: impl Into<String>) {
        let assumption = assumption.into();
        self.text += &comment(&assumption);
        self.remarks.push(assumption);
    }

    fn deadline(&mut self) {
        match self.options.deadline {
            Some(deadline) => self.line(format!("deadline = \"{deadline}\"")),
            None => {
                self.assume("Without a deadline, a run may take as long as today (--deadline).");
                self.line("# deadline = \"15m\"");
            }
        }
    }

    fn demand(&mut self, runs: &[Run]) {
        let moment = |run: &Run| jiff::Timestamp::from_millisecond(run.trigger?.0).ok();
        let starts = runs.iter().filter_map(moment).map(|start| format!("    \"{start:.0}\",\n")).collect_vec();
        self.line("\n[demand]");
        if starts.len() < RUNS_FOR_DEMAND {
            self.assume("These files do not show how often the suite runs, so 20 runs a working day are assumed.");
            self.line("# runs = \"20/day\"");
        } else {
            self.assume(format!("The {} runs are taken to be all that there were in their days.", starts.len()));
            self.line(format!("starts = [\n{}]", starts.concat()));
        }
    }

    fn instance(&mut self, runs: &[Run]) {
        let known = runs.iter().filter_map(|run| run.preparation).collect_vec();
        if !known.is_empty() {
            let mean =
                |at: usize| seconds(Millis(known.iter().map(|times| times[at]).sum::<Millis>().0 / known.len() as i64));
            self.line(format!("\n[instance]\nsetup = {}\nteardown = {}", mean(0), mean(1)));
        }
    }

    /// Returns whether today's runners are known.
    fn current(&mut self, runs: &[Run]) -> bool {
        let offers = runs
            .iter()
            .flat_map(|run| &run.attempts)
            .filter_map(|attempt| Some(attempt.pipeline.as_ref()?.offer.as_deref()));
        let is_built_in = |offer: &&str| {
            offer.split_once('/').is_some_and(|(catalog, name)| Listing::load(catalog, &[name.to_owned()]).is_ok())
        };
        let offers = offers.unique().collect_vec();
        let offer = offers.iter().exactly_one().ok().and_then(|offer| offer.filter(is_built_in));
        if let Some(offer) = offer {
            self.line("\n[current]");
            self.assume(format!("Today's runners are {offer}, priced as for a private repository."));
            self.line(format!("offer = {}", quoted(offer)));
        } else if !offers.is_empty() {
            self.line("");
            self.assume(
                "Today's runners are self-hosted, unnamed or of several sizes: add [current] for today's bill.",
            );
        }
        if offer.is_none() {
            self.line("\n# To see what each option saves, name what you run on today.\n# [current]\n# offer = \"github/ubuntu-latest\"");
        }
        offer.is_some()
    }

    fn resources(&mut self, resources: &[Resource]) {
        let is_sized = |resource: &&Resource| resource.needs[0].is_some() && resource.needs[1].is_some();
        let deployed = resources.iter().filter(|resource| resource.copies > Some(0)).collect_vec();
        let unknown = deployed.iter().filter(|resource| !is_sized(resource)).count();
        self.text += if resources.is_empty() { "" } else { "\n" };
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
            let needs = resource.needs.iter().zip(Capacity::ALL);
            let needs = needs
                .filter_map(|(amount, capacity)| Some(format!("{} = {}\n", capacity.key(), trimmed((*amount)?, 10))));
            self.text += &format!("\n[resources.{}]\n{}", quoted(&resource.name), needs.collect::<String>());
            self.text += if resource.is_container { "docker = true\n" } else { "" };
            self.text += if resource.is_container && !is_sized(&resource) { "unknown_needs = true\n" } else { "" };
        }
    }

    fn jobs(&mut self, jobs: &[Job], keys: &[String]) {
        if jobs.iter().any(|job| !job.after.is_empty()) {
            self.line("");
            self.assume("Each job is taken to need those that had always ended before it was released: check `after`.");
        } else if jobs.iter().any(|job| job.stage > 0) {
            self.line("");
            self.assume(
                "Today's stages bind nothing, so jobs may be reordered: give `after` to any that needs another.",
            );
        }
        for (job, keys) in jobs.iter().zip(keys).filter(|(job, _)| !job.is_shard) {
            self.line(format!("\n[[jobs]]\nname = {}", quoted(&job.name)));
            if !job.has_passed {
                self.assume(format!("`{}` never passed, so its time may be too short.", job.name));
            }
            let phases = ["setup", "execution", "teardown"].into_iter().zip(job.phases);
            let stated = phases.filter(|(key, time)| *time > Millis::ZERO || *key == "execution");
            self.text += &(stated.map(|(key, time)| format!("{key} = {}\n", seconds(time))).join("") + keys);
        }
    }

    fn tests(&mut self, tests: &TestHistory, name: &str, shards: &[&Job], keys: &str) {
        let unit = self.options.unit.unwrap_or_default();
        self.line(format!("\n[tests]\nname = \"{name}\"\nrunner = \"{}\"\nunit = \"{unit}\"", tests.runner));
        if !tests.surefire_classes.is_empty() {
            let classes = tests.surefire_classes.iter().map(|class| format!("    {},\n", quoted(class))).join("");
            self.line(format!("surefire_classes = [\n{classes}]"));
        }
        let (count, mut workers) = (shards.len().max(1) as f64, tests.workers);
        let [setup, execution, teardown] =
            [0, 1, 2].map(|phase| shards.iter().map(|job| job.phases[phase].seconds()).sum::<f64>() / count);
        let each = tests.total() * (1.0 + tests.retries) / count;
        if !shards.is_empty() && each / workers > setup + execution {
            workers = each / execution.max(1e-3);
        }
        let outside = if shards.is_empty() { tests.setup } else { (setup + execution - each / workers).max(0.0) };
        match shards.first() {
            Some(first) => self.assume(format!(
                "The tests are taken to run in `{}` and its like (--test-jobs). Each shard's setup is a job's time less its tests'.",
                first.name
            )),
            None => self.assume(format!(
                "Each shard's setup is {} s, all that the reports show. Add checkout and installation, or import the CI jobs too.",
                trimmed(outside, 3)
            )),
        }
        if shards.len() > 1 && outside > each / workers {
            self.assume("That setup is longer than a shard's tests: check that every shard's report was imported.");
        }
        self.line(format!("setup = {}\nteardown = {}", trimmed(outside, 3), trimmed(teardown, 3)));
        let todays = Some(shards.len()).filter(|&count| count > 0).or(tests.shards).unwrap_or(1);
        self.line(format!("shards = {todays} # today"));
        if workers > 1.0 {
            self.assume(format!(
                "The tests ran {workers:.2} at a time on average, and are taken to do so in each shard."
            ));
            self.line(format!("workers = {}", trimmed(workers, 4)));
        }
        if tests.retries > 5e-5 {
            self.assume(format!("Failed attempts add {:.1}% to the tests' time.", 100.0 * tests.retries));
            self.line(format!("retries = {}", trimmed(tests.retries, 4)));
        }
        match tests.runner {
            Runner::Playwright | Runner::Jest | Runner::Cypress => {
                let browsers =
                    if tests.runner == Runner::Playwright { " && npx playwright install --with-deps" } else { "" };
                self.assume("An exported shard is taken to install with npm: check `setup_command`.");
                self.line(format!("setup_command = \"npm ci{browsers}\""));
            }
            _ => self.line("# setup_command = \"...\" # installs what the tests need, in an exported pipeline"),
        }
        if tests.runner == Runner::Gradle {
            self.assume("Gradle's reports do not name their task. Unless `./gradlew test` runs them, give `command`.");
            self.line("# command = \"./gradlew integrationTest\"");
        }
        self.text += keys;
    }

    fn test_times(&mut self, tests: &TestHistory) {
        self.line("\n# A list has one time for each run.\n[tests.seconds]");
        let is_long = tests.seconds.len() > MOST_TESTS_LISTED;
        let unit = self.options.unit.unwrap_or_default();
        if is_long {
            self.assume(format!("There are many tests, so only each {unit}'s total is listed (--unit)."));
        }
        let mut listed: BTreeMap<&str, Vec<&[f64]>> = BTreeMap::new();
        for (id, times) in &tests.seconds {
            listed.entry(if is_long { tests.runner.unit_of(id, unit) } else { id }).or_default().push(times);
        }
        for (id, parts) in listed {
            let runs = parts.iter().map(|times| times.len()).max().unwrap_or(1);
            let total = |run: usize| trimmed(parts.iter().map(|times| times[run % times.len()]).sum(), 6);
            let times = if runs == 1 { total(0) } else { format!("[{}]", (0..runs).map(total).join(", ")) };
            self.line(format!("{} = {times}", quoted(id)));
        }
    }

    fn timings(&mut self, runs: &[Run], is_machine_known: bool) {
        self.line("\n[timings]");
        match self.options.machine {
            Some(machine) => self.line(format!("machine = {}", size(machine))),
            None if is_machine_known => {}
            None => {
                self.assume("The measured machine is unknown, so 2 vCPUs and 4 GiB stand in for it (--machine).");
                self.line("# machine = { cpu = 4, memory = 16 }");
            }
        }
        self.line("# files = [\"timings/*.csv\"] # further runs");
        if !runs.is_empty() {
            self.text += &comment("These runs replace the durations under [[jobs]].");
            self.line(format!("runs = {}", long_text(&write_runs(runs))));
        }
    }
}
