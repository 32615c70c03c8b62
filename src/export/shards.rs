//! The shards' lists, and the script that hands one to its runner.
//!
//! The last shard runs whatever the others' lists do not name, so each test runs once even where a list is stale.

use itertools::Itertools;

use super::text::shell;
use crate::analysis::Chosen;
use crate::base::input::InputError;
use crate::history::{Runner, is_class_name};
use crate::problem::Sharded;

pub(super) const SCRIPT: &str = "run-shard.sh";

/// What Maven excludes until it is given excludes of any kind. The last shard keeps this out too, unless the reports
/// show that nested classes do run: the POM may have lifted the exclusion, and they would be lost.
const NESTED_CLASSES: &str = "**/*$*";

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/shards/", $name))
    };
}

/// The script, less its first lines.
pub(super) fn script(Sharded { tests, template, .. }: &Sharded) -> Result<String, InputError> {
    let with_files =
        |arguments: &str| format!("{}# shellcheck disable=SC2086\nrun \"$@\" {arguments}\n", template!("files.sh"));
    let with_maven = |selection: &str| {
        let nested = if tests.has_nested_classes { "" } else { NESTED_CLASSES };
        format!("{}default_excludes={}\n{}{selection}", template!("classes.sh"), shell(nested), template!("maven.sh"))
    };
    let (command, list, body) = match tests.runner {
        Runner::Pytest => (Some("pytest"), Some(""), template!("pytest.sh").to_owned()),
        Runner::Playwright => (Some("npx playwright test"), Some(""), template!("playwright.sh").to_owned()),
        Runner::Surefire => (Some("mvn test"), Some(""), with_maven(template!("surefire.sh"))),
        Runner::Failsafe => (Some("mvn verify"), Some(""), with_maven(template!("failsafe.sh"))),
        Runner::Gradle => {
            (Some("./gradlew test"), Some(""), [template!("classes.sh"), template!("gradle.sh")].concat())
        }
        Runner::Jest => (Some("npx jest"), Some("run --listTests"), with_files("--runTestsByPath $files")),
        Runner::Cypress => (
            Some("npx cypress run"),
            Some(
                "find cypress -type f \\( -name '*.cy.*' -o -name '*.spec.*' \\) \\( -name '*.[jt]s' -o -name '*.[jt]sx' \\)",
            ),
            with_files("--spec \"$(printf '%s\\n' \"$files\" | paste -sd , -)\""),
        ),
        Runner::Rspec => (Some("bundle exec rspec"), Some("find spec -name '*_spec.rb'"), with_files("$files")),
        Runner::Other => (None, None, with_files("$files")),
    };
    let (Some(command), Some(list)) = (template.commands[1].as_deref().or(command), tests.list.as_deref().or(list))
    else {
        return Err(InputError::new(
            "how are these tests run? Under [tests], give `runner`; or else `command`, which takes files, and `list`, which prints them all",
        ));
    };
    let takes_paths = matches!(tests.runner, Runner::Jest | Runner::Cypress | Runner::Rspec);
    if takes_paths && !tests.pieces.iter().flat_map(|piece| &piece.units).any(|unit| unit.contains(['.', '/'])) {
        return Err(InputError::new(format!(
            "`{}` is handed files, and these tests name none: import a report that has paths (for jest-junit, set addFileAttribute)",
            tests.runner
        )));
    }
    let list = if body.contains("$list") { format!("list={}\n", shell(list)) } else { String::new() };
    Ok(format!("command={}\n{list}\n{}\n{body}", shell(command.trim_end()), template!("head.sh")))
}

/// Warns of classes that are given to Surefire but have the names that Failsafe looks for by default.
pub(super) fn remark(chosen: &Chosen) -> Option<String> {
    chosen.workload().sharded.as_ref().filter(|sharded| sharded.tests.runner == Runner::Surefire)?;
    let is_failsafes = |class: &&String| {
        let name = class.rsplit('.').next().unwrap_or(class);
        name.starts_with("IT") || name.ends_with("IT") || name.ends_with("ITCase")
    };
    let class = chosen.tests.iter().flatten().find(is_failsafes)?;
    Some(format!(
        "The runner is `surefire`, but `{class}` is named like a test of Failsafe. If Failsafe runs it, import the \
         reports again or set `runner = \"failsafe\"`: a shard fails if one of its classes does not run."
    ))
}

/// A name that a list cannot hold exactly is left to the last shard.
fn can_list(name: &str, runner: Runner) -> bool {
    let is_plain = |part: &str| !part.is_empty() && part == part.trim() && !part.contains('›');
    !name.contains(['\n', '\r'])
        && match runner {
            Runner::Pytest => true,
            Runner::Playwright => !name.starts_with(['#', '[']) && name.split(runner.separator()).all(is_plain),
            _ if runner.is_jvm() => is_class_name(name),
            _ => !name.starts_with(['/', '-', '.']),
        }
}

pub(super) fn files(chosen: &Chosen, script: &str) -> Vec<(String, String)> {
    let runner = chosen.workload().sharded.as_ref().map_or(Runner::Other, |sharded| sharded.tests.runner);
    let list = |names: &Vec<String>| {
        names.iter().filter(|name| can_list(name, runner)).map(|name| format!("{name}\n")).join("")
    };
    let lists = chosen.tests.iter().filter(|names| !names.is_empty()).map(list).collect_vec();
    let head = "#!/bin/sh\n# Runs one shard of the tests; written by testimate. The last one also runs every test that no list names.";
    let mut files = vec![(SCRIPT.to_owned(), format!("{head}\nset -eu\nshards={}\n{script}", lists.len()))];
    files.push(match runner {
        Runner::Pytest => ("testimate_shard.py".to_owned(), template!("testimate_shard.py").to_owned()),
        _ => ("others.txt".to_owned(), lists[..lists.len() - 1].concat()),
    });
    match chosen.workload().sharded.as_ref().map(|sharded| &sharded.tests) {
        Some(tests) if runner == Runner::Failsafe => {
            files.push(("surefire.txt".to_owned(), list(&tests.surefire_classes.iter().cloned().collect())));
        }
        _ if runner == Runner::Gradle => files.push(("shard.gradle".to_owned(), template!("shard.gradle").to_owned())),
        _ => {}
    }
    files.extend(lists.into_iter().enumerate().map(|(index, list)| (format!("shard-{}.txt", index + 1), list)));
    files
}
