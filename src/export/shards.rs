//! The shards' lists, and the script that hands one to its runner.
//!
//! The last shard runs whatever the others' lists do not name, so each test runs once even where a list is stale.

use itertools::Itertools;

use super::text::shell;
use crate::analysis::Chosen;
use crate::base::input::InputError;
use crate::history::Runner;
use crate::problem::Sharded;

pub(super) const SCRIPT: &str = "run-shard.sh";

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/shards/", $name))
    };
}

/// The script, less its first lines.
pub(super) fn script(Sharded { tests, template, .. }: &Sharded) -> Result<String, InputError> {
    let with_files =
        |arguments: &str| format!("{}# shellcheck disable=SC2086\nrun \"$@\" {arguments}\n", template!("files.sh"));
    let (command, list, body) = match tests.runner {
        Runner::Pytest => (Some("pytest"), Some(""), template!("pytest.sh").to_owned()),
        Runner::Playwright => (Some("npx playwright test"), Some(""), template!("playwright.sh").to_owned()),
        Runner::Surefire => (Some("mvn test"), Some(""), template!("surefire.sh").to_owned()),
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

/// A name that a list cannot hold exactly is left to the last shard.
fn can_list(name: &str, runner: Runner) -> bool {
    let is_plain = |part: &str| !part.is_empty() && part == part.trim() && !part.contains('›');
    !name.contains(['\n', '\r'])
        && match runner {
            Runner::Pytest => true,
            Runner::Playwright => !name.starts_with(['#', '[']) && name.split(runner.separator()).all(is_plain),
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
    files.extend(lists.into_iter().enumerate().map(|(index, list)| (format!("shard-{}.txt", index + 1), list)));
    files
}
