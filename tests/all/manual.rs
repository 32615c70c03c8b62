//! What the manual and `--help` say, tried out. A `sh` block must run; a `console` block needs the reader's own systems.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;

use crate::support::{Folder, Run, in_repository};

const JUNIT: &str = r#"<testsuite name="pytest"><testcase classname="test_a" name="test_a" time="400"/><testcase classname="test_b" name="test_b" time="500"/></testsuite>"#;

fn shell(folder: &Folder, script: &str) -> Run {
    assert!(!script.contains("://"), "a command that reaches another host belongs in a console block: {script}");
    let programs = Path::new(env!("CARGO_BIN_EXE_testimate")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = Run::from(
        Command::new("sh").args(["-ec", script]).env("PATH", path).current_dir(folder.path("")).output().unwrap(),
    );
    assert_eq!(run.status, 0, "{script}\n{}", run.stderr);
    run
}

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = in_repository("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "md");
    docs.chain([in_repository("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn each_pages_commands_run() {
    for (path, page) in pages() {
        let folder = Folder::with(&[("junit.xml", JUNIT), ("timings/1.csv", "job,setup,execution\nlogin,40,240")]);
        let start = if page.contains("testimate init\n") { "" } else { "testimate init" };
        shell(&folder, &format!("cp -r {} .; {start}", in_repository("problems").display()));
        let output = blocks(&page, "sh").into_iter().map(|block| shell(&folder, block).stdout).join("");
        for line in blocks(&page, "text").into_iter().filter(|_| path.ends_with("README.md")).flat_map(str::lines) {
            assert!(output.lines().contains(&line), "the README has `{line}`, and the output is:\n{output}");
        }
    }
}

#[test]
fn the_examples_in_help_run() {
    let folder = Folder::with(&[]);
    let helps = shell(
        &folder,
        "for command in '' recommend cost frontier breakeven report export; do testimate $command --help; done",
    )
    .stdout;
    let examples = helps.lines().filter(|line| line.starts_with("  testimate ")).collect_vec();
    assert!(examples.len() > 10);
    shell(&folder, &examples.join("\n"));
}

#[test]
fn each_link_leads_somewhere() {
    for (path, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read_to_string(&target).unwrap_or_default().to_lowercase().replace(['`', '[', ']'], "");
            let has_anchor = text.lines().any(|line| line.trim_start_matches('#').trim().replace(' ', "-") == anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor), "{link} in {}", path.display());
        }
    }
}

#[test]
fn a_narrow_terminal_and_a_closed_pipe_do_no_harm() {
    let folder = Folder::with(&[]);
    let run = shell(
        &folder,
        "testimate init; COLUMNS=50 testimate recommend suite.toml --provider aws --show 1; testimate catalog show aws | true",
    );
    assert!(
        run.stdout.lines().all(|line| line.chars().count() <= 50) && !run.stdout.contains('\x1b'),
        "{}",
        run.stdout
    );
    assert!(!run.stderr.contains("pipe") && !run.stderr.contains("panic"), "{}", run.stderr);
}
