//! The `[tests]` table of an imported problem.

use std::collections::BTreeMap;

use toml_edit::{Array, Value};

use super::Writer;
use crate::base::toml_text::{one_per_line, rounded};
use crate::base::units::{Millis, trimmed};
use crate::history::{Runner, TestHistory};

/// Past this many tests, only each unit's total is written.
const MOST_TESTS_LISTED: usize = 50_000;

impl Writer<'_> {
    pub(super) fn tests(&mut self, tests: &TestHistory, name: &str, shards: &[(String, [Millis; 3])]) {
        self.section(&["tests"]);
        self.toml.set("name", name);
        self.toml.set("runner", tests.runner.to_string());
        self.toml.set("unit", self.options.unit.unwrap_or_default().to_string());
        if !tests.surefire_classes.is_empty() {
            self.toml.set("surefire_classes", one_per_line(&tests.surefire_classes));
        }
        let (count, mut workers) = (shards.len().max(1) as f64, tests.workers);
        let [setup, execution, teardown] =
            [0, 1, 2].map(|phase| shards.iter().map(|(_, phases)| phases[phase].seconds()).sum::<f64>() / count);
        let each = tests.total() * (1.0 + tests.retries) / count;
        if !shards.is_empty() && each / workers > setup + execution {
            workers = each / execution.max(1e-3);
        }
        let outside = if shards.is_empty() { tests.setup } else { (setup + execution - each / workers).max(0.0) };
        match shards.first() {
            Some((first, _)) => self.assume(format!(
                "The tests are taken to run in `{first}` and its like (--test-jobs). Each shard's setup is a job's time less its tests'."
            )),
            None => self.assume(format!(
                "Each shard's setup is {} s, all that the reports show. Add checkout and installation, or import the CI jobs too.",
                trimmed(outside, 3)
            )),
        }
        if shards.len() > 1 && outside > each / workers {
            self.assume("That setup is longer than a shard's tests: check that every shard's report was imported.");
        }
        self.toml.set("setup", rounded(outside, 3));
        self.toml.set("teardown", rounded(teardown, 3));
        let todays = Some(shards.len()).filter(|&count| count > 0).or(tests.shards).unwrap_or(1);
        self.toml.set("shards", Value::from(todays as i64).decorated(" ", " # today"));
        if !shards.is_empty() {
            self.toml.set("ci_jobs", Array::from_iter(shards.iter().map(|(name, _)| name)));
        }
        if workers > 1.0 {
            self.assume(format!(
                "The tests ran {workers:.2} at a time on average, and are taken to do so in each shard."
            ));
            self.toml.set("workers", rounded(workers, 4));
        }
        if tests.retries > 5e-5 {
            self.assume(format!("Failed attempts add {:.1}% to the tests' time.", 100.0 * tests.retries));
            self.toml.set("retries", rounded(tests.retries, 4));
        }
        match tests.runner {
            Runner::Playwright | Runner::Jest | Runner::Cypress => {
                let browsers =
                    if tests.runner == Runner::Playwright { " && npx playwright install --with-deps" } else { "" };
                self.assume("An exported shard is taken to install with npm: check `setup_command`.");
                self.toml.set("setup_command", format!("npm ci{browsers}"));
            }
            _ => self.toml.example("setup_command = \"...\" # installs what the tests need, in an exported pipeline"),
        }
        if tests.runner == Runner::Gradle {
            self.assume("Gradle's reports do not name their task. Unless `./gradlew test` runs them, give `command`.");
            self.toml.example("command = \"./gradlew integrationTest\"");
        }
    }

    pub(super) fn test_times(&mut self, tests: &TestHistory) {
        self.toml.blank_line();
        self.toml.comment("A list has one time for each run.");
        self.toml.table(&["tests", "seconds"]);
        let is_long = tests.seconds.len() > MOST_TESTS_LISTED;
        let unit = self.options.unit.unwrap_or_default();
        if is_long {
            self.assume(format!("There are many tests, so only each {unit}'s total is listed (--unit)."));
        }
        let mut listed: BTreeMap<&str, Vec<&[f64]>> = BTreeMap::new();
        for (id, times) in &tests.seconds {
            listed.entry(if is_long { tests.runner.unit_of(id, unit) } else { id }).or_default().push(times);
        }
        self.toml.set_all(listed.into_iter().map(|(id, parts)| {
            let runs = parts.iter().map(|times| times.len()).max().unwrap_or(1);
            let total = |run: usize| rounded(parts.iter().map(|times| times[run % times.len()]).sum(), 6);
            (id, if runs == 1 { total(0) } else { (0..runs).map(total).collect() })
        }));
    }
}
