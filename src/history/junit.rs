//! JUnit XML, as the common runners write it. Reports can be large, so they are streamed.

use std::borrow::Cow;

use itertools::Itertools;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use rustc_hash::FxHashMap;

use super::runner::{ARROW, is_class_name};
use super::{Measured, Runner, TestOutcome, TestReport, TestTime, UNKNOWN, Unit, ignored};
use crate::base::input::{Decimals, Stream};
use crate::base::units::Millis;

#[derive(Default)]
struct Attributes<'a> {
    name: Cow<'a, str>,
    class: Cow<'a, str>,
    file: Cow<'a, str>,
    host: Cow<'a, str>,
    time: Cow<'a, str>,
    /// Maven's plugins name their schemas, and Playwright leaves an empty `id`.
    hint: Option<Runner>,
}

struct Suite {
    name: String,
    host: String,
    seconds: Option<f64>,
    first_test: usize,
    has_suites: bool,
}

#[derive(Default)]
struct Reader {
    report: TestReport,
    /// Settled by the first test.
    runner: Option<Runner>,
    hint: Option<Runner>,
    open: Vec<Suite>,
    /// Cypress names the spec on an empty suite before those that hold its tests.
    last_file: String,
    decimals: Decimals,
    /// Times such as `1,234`, which the rest of the file must settle.
    unsettled: Vec<(usize, String)>,
    in_test: bool,
    /// The suites that no other suite holds: their time together, and their number.
    outer: (f64, usize),
    untimed: usize,
    uncollected: usize,
}

pub(super) fn read(stream: Stream) -> Result<Measured, String> {
    // Failsafe writes its totals beside its reports, so `*.xml` names them too.
    if stream.head.contains("<failsafe-summary") {
        return Reader { hint: Some(Runner::Failsafe), ..Reader::default() }.finish();
    }
    if !stream.head.contains("<testsuite") {
        return Err(UNKNOWN.to_owned());
    }
    let (mut xml, mut buffer) = (quick_xml::Reader::from_reader(stream.into_reader()), Vec::new());
    let (mut reader, mut depth) = (Reader::default(), 0);
    xml.config_mut().expand_empty_elements = true;
    loop {
        let at = xml.buffer_position();
        let malformed = |error: &dyn std::fmt::Display| format!("malformed XML after byte {at}: {error}");
        match xml.read_event_into(&mut buffer).map_err(|error| malformed(&error))? {
            Event::Start(element) => {
                depth += 1;
                reader.start(&element).map_err(|error| malformed(&error))?;
            }
            Event::End(element) => {
                depth -= 1;
                reader.end(element.name().0);
            }
            Event::Eof if depth > 0 => return Err(malformed(&"the report is cut off")),
            Event::Eof => return reader.finish(),
            _ => {}
        }
        buffer.clear();
    }
}

fn attributes<'a>(element: &'a BytesStart) -> Result<Attributes<'a>, quick_xml::Error> {
    let mut found = Attributes::default();
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute?;
        let field = match attribute.key.0 {
            "name" => &mut found.name,
            "classname" => &mut found.class,
            "file" => &mut found.file,
            "hostname" => &mut found.host,
            "time" => &mut found.time,
            key => {
                found.hint = found.hint.or(hinted_by(key, &attribute.value));
                continue;
            }
        };
        *field = attribute.normalized_value(XmlVersion::default())?;
    }
    Ok(found)
}

fn hinted_by(key: &str, value: &str) -> Option<Runner> {
    match key {
        "id" if value.is_empty() => Some(Runner::Playwright),
        _ if !key.ends_with("SchemaLocation") => None,
        // Failsafe belongs to the Surefire project, so its schema's address has both words.
        _ if value.contains("failsafe") => Some(Runner::Failsafe),
        _ if value.contains("surefire") => Some(Runner::Surefire),
        _ => None,
    }
}

/// Gradle does not sign its reports, but it writes exactly these attributes in this order. Ant, JUnit's console
/// launcher and GoogleTest each have another order.
fn is_gradles(suite: &BytesStart) -> bool {
    const KEYS: [&str; 8] = ["name", "tests", "skipped", "failures", "errors", "timestamp", "hostname", "time"];
    suite.attributes().with_checks(false).flatten().map(|attribute| attribute.key.0).eq(KEYS)
}

fn is_script(name: &str) -> bool {
    [".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs", ".mts"].iter().any(|extension| name.ends_with(extension))
}

/// `a.b.TestC` is class `TestC` of `a/b.py`.
fn pytest_id(test: &Attributes) -> String {
    let stated = test.file.strip_suffix(".py").filter(|module| test.class.starts_with(&module.replace('/', ".")));
    let classes = test.class.rsplit('.').take_while(|part| part.starts_with(char::is_uppercase));
    let guessed = test.class.len().saturating_sub(classes.map(|part| part.len() + 1).sum());
    let (module, classes) = test.class.split_at(stated.map_or(guessed, str::len));
    let module = stated.map_or_else(|| module.replace('.', "/"), str::to_owned);
    format!("{module}.py{}::{}", classes.replace('.', "::"), test.name)
}

impl Reader {
    fn start(&mut self, element: &BytesStart) -> Result<(), quick_xml::Error> {
        let last = self.report.tests.last_mut().filter(|_| self.in_test);
        match (element.name().0, last) {
            ("testsuites", _) => {
                let root = attributes(element)?;
                self.hint = root.hint.or((root.name == "jest tests").then_some(Runner::Jest));
                self.report.wall = self.seconds(&root.time);
            }
            ("testsuite", _) => {
                let suite = attributes(element)?;
                // In a merged report, only Failsafe's command runs the tests of both plugins.
                if self.runner == Some(Runner::Surefire) && suite.hint == Some(Runner::Failsafe) {
                    self.runner = suite.hint;
                }
                self.hint = self.hint.or(suite.hint).or((suite.name == "pytest").then_some(Runner::Pytest));
                self.hint = self.hint.or_else(|| is_gradles(element).then_some(Runner::Gradle));
                if !suite.file.is_empty() || suite.name == "Root Suite" {
                    self.last_file = suite.file.replace('\\', "/");
                }
                self.open.last_mut().into_iter().for_each(|parent| parent.has_suites = true);
                let (seconds, first_test) = (self.seconds(&suite.time), self.report.tests.len());
                let (name, host) = (suite.name.into_owned(), suite.host.into_owned());
                self.open.push(Suite { name, host, seconds, first_test, has_suites: false });
            }
            ("testcase", _) => self.test(&attributes(element)?),
            ("failure" | "error", Some(test)) => test.outcome = TestOutcome::Failed,
            ("skipped", Some(test)) => test.outcome = TestOutcome::Skipped,
            ("flakyFailure" | "flakyError" | "rerunFailure" | "rerunError", Some(test)) => {
                self.report.untimed_retries += test.seconds;
            }
            _ => {}
        }
        Ok(())
    }

    /// A point is always the decimal mark here, since programs write these files.
    fn seconds(&mut self, text: &str) -> Option<f64> {
        let plain = text.trim().parse().ok();
        if plain.is_none() || self.decimals == Decimals::default() {
            self.decimals.observe(text.trim());
        }
        plain.or_else(|| self.decimals.read(text.trim()).ok()).filter(|&seconds| Millis::from_seconds(seconds).is_ok())
    }

    /// The runner that the report shows. Names of classes show none: many runners write them alike.
    fn runner_of(&self, test: &Attributes, suite: &str) -> Runner {
        match self.hint {
            Some(Runner::Jest) if !is_script(suite) && !is_script(&test.file) => Runner::Other,
            Some(runner) => runner,
            None if self.last_file.contains(".cy.") || self.last_file.contains("cypress/") => Runner::Cypress,
            None if test.file.ends_with(".py") => Runner::Pytest,
            None if test.file.ends_with("_spec.rb") => Runner::Rspec,
            None => Runner::Other,
        }
    }

    fn test(&mut self, test: &Attributes) {
        let seconds = self.seconds(&test.time);
        let (suite, host) = self.open.last().map_or(("", ""), |suite| (&*suite.name, &*suite.host));
        let runner = self.runner.unwrap_or_else(|| self.runner_of(test, suite));
        if self.runner.replace(runner).is_none() {
            let is_class = runner == Runner::Other && suite == test.class && is_class_name(suite);
            self.report.is_by_class = runner.is_jvm() || is_class;
        }
        // pytest lists a file that it could not collect as a test without a class.
        if runner == Runner::Pytest && test.class.is_empty() {
            self.uncollected += 1;
            return;
        }
        let id = match runner {
            Runner::Pytest => pytest_id(test),
            _ if runner.is_jvm() => {
                format!("{}#{}", if is_class_name(&test.class) { &test.class } else { suite }, test.name)
            }
            _ => {
                let is_by_suite = runner == Runner::Jest || self.hint == Some(Runner::Jest);
                let class = if is_by_suite { suite } else { &test.class };
                let file = [&*test.file, &self.last_file, class, suite].into_iter().find(|name| !name.is_empty());
                format!("{}{ARROW}{}", file.unwrap_or("tests").trim_start_matches("./").replace('\\', "/"), test.name)
            }
        };
        match seconds {
            None if test.time.contains(',') => self.unsettled.push((self.report.tests.len(), test.time.to_string())),
            None => self.untimed += 1,
            Some(_) => {}
        }
        let time = TestTime::new(id, seconds.unwrap_or(0.0), TestOutcome::Passed);
        self.report.tests.push(if runner == Runner::Playwright { time.in_project(host) } else { time });
        self.in_test = true;
    }

    fn end(&mut self, element: &str) {
        self.in_test &= element != "testcase";
        let Some(suite) = self.open.pop_if(|_| element == "testsuite") else { return };
        if self.open.is_empty() {
            self.outer = (self.outer.0 + suite.seconds.unwrap_or(0.0), self.outer.1 + 1);
        }
        // These runners time a whole file or class, with what it does before and after its tests.
        let times_whole = |runner: &Runner| self.report.is_by_class || matches!(runner, Runner::Jest | Runner::Cypress);
        let Some(runner) = self.runner.filter(times_whole) else { return };
        let tests = &self.report.tests[suite.first_test..];
        let outside = suite.seconds.unwrap_or(0.0) - tests.iter().map(|test| test.seconds).sum::<f64>();
        let file = tests.iter().map(|test| runner.unit_of(&test.id, Unit::File)).all_equal_value();
        if let Some(file) = file.ok().filter(|_| outside > 5e-4 && !suite.has_suites && self.unsettled.is_empty()) {
            self.report.tests.push(TestTime::new(file, outside, TestOutcome::Overhead));
        }
    }

    fn finish(mut self) -> Result<Measured, String> {
        for (test, text) in &self.unsettled {
            self.report.tests[*test].seconds = self.decimals.read(text.trim())?.max(0.0);
        }
        self.report.runner = self.runner.or(self.hint).unwrap_or_default();
        if self.report.runner == Runner::Pytest && self.outer.1 == 1 {
            self.report.wall = self.report.wall.or(Some(self.outer.0));
        }
        let subtests = if self.report.runner == Runner::Other { fold_subtests(&mut self.report.tests) } else { 0 };
        let remarks = [
            ignored(self.untimed, "times that are missing or negative"),
            ignored(self.uncollected, "files that pytest did not collect"),
            ignored(subtests, "subtests, whose time is in their parent's"),
            (self.report.untimed_retries > 0.0).then(|| "Each retry is taken to last as long as its test.".to_owned()),
        ];
        let remarks = remarks.into_iter().flatten().collect();
        Ok(Measured { kind: "junit", tests: Some(Box::new(self.report)), remarks, ..Measured::default() })
    }
}

/// Go lists `TestA/case` beside `TestA`. Returns how many such there were.
fn fold_subtests(tests: &mut Vec<TestTime>) -> usize {
    fn parent(id: &str) -> Option<&str> {
        let name = id.find(ARROW).map(|at| at + ARROW.len()).filter(|&at| id[at..].starts_with("Test"))?;
        Some(&id[..name + id[name..].find('/')?])
    }
    let mut parents: FxHashMap<Box<str>, (f64, bool)> = FxHashMap::default();
    for (name, test) in tests.iter().filter_map(|test| Some((parent(&test.id)?, test))) {
        let longest = &mut parents.entry(name.into()).or_default().0;
        *longest = longest.max(test.seconds);
    }
    for test in tests.iter_mut() {
        if let Some((longest, is_listed)) = parents.get_mut(&test.id) {
            // Parallel subtests run after their parent's clock has stopped.
            (test.seconds, *is_listed) = (test.seconds.max(*longest), true);
        }
    }
    let count = tests.len();
    tests.retain(|test| parent(&test.id).is_none_or(|name| !parents[name].1));
    count - tests.len()
}
