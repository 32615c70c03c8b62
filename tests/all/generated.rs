//! The race's generated problems, judged by its checker, which shares no code with the product.

use std::process::Command;

use crate::support::{Folder, Run, in_repository};

fn python(script: &str, folder: &Folder, arguments: &[&str]) -> Run {
    let mut command = Command::new("python3");
    command.arg("-B").arg(in_repository("benches/race").join(script)).args(arguments).current_dir(folder.path(""));
    Run::from(command.output().expect("these tests need Python 3.11 or later"))
}

#[test]
fn the_checker_accepts_every_family_and_no_quick_bound_exceeds_a_later_answer() {
    let folder = Folder::with(&[]);
    assert_eq!(python("generate.py", &folder, &[".", "11"]).status, 0);
    for problem in ["size-15", "size-60", "fleet-15", "fleet-60", "fleet-150", "share-3", "share-8"] {
        let command = format!(
            "{} {problem}.toml --format json",
            if problem.starts_with("share") { "share" } else { "recommend" }
        );
        let (quick, full) = (folder.run(&format!("{command} --time-limit 50ms")), folder.run(&command));
        std::fs::write(folder.path("result.json"), &full.stdout).unwrap();
        let checked = python("check.py", &folder, &[&format!("{problem}.toml"), "result.json"]);
        assert_eq!(checked.status, 0, "{problem}: {}", checked.stderr);
        assert!(
            quick.json()["lower_bound"].as_f64().unwrap_or(0.0)
                <= checked.stdout.trim().parse::<f64>().unwrap() + 0.011,
            "{problem}"
        );
    }
}
