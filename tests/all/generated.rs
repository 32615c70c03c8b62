//! The race's generated problems, judged by its checker, which shares no code with the product.

use std::process::Command;

use crate::support::{Folder, Run, in_repository};

fn python(script: &str, folder: &Folder, arguments: &[&str]) -> Run {
    let mut command = Command::new("python3");
    command.arg("-B").arg(in_repository("benches/race").join(script)).args(arguments).current_dir(folder.path(""));
    Run::from(command.output().expect("these tests need Python 3.11 or later"))
}

fn command(problem: &str) -> String {
    format!("{} {problem}.toml --format json", if problem.starts_with("share") { "share" } else { "recommend" })
}

#[test]
fn the_checker_accepts_every_family_and_no_quick_bound_exceeds_a_later_answer() {
    let folder = Folder::with(&[]);
    assert_eq!(python("generate.py", &folder, &[".", "11"]).status, 0);
    for problem in ["size-15", "size-60", "fleet-15", "fleet-60", "fleet-150", "share-3", "share-8"] {
        let command = command(problem);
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

/// What each problem of the race costs at the default effort, on seeds 1 and 2. Lower a figure when the search gains.
const COSTS: [(&str, [f64; 2]); 15] = [
    ("size-15", [3214.04, 2774.29]),
    ("size-30", [3653.80, 2994.17]),
    ("size-60", [8035.55, 10920.22]),
    ("size-150", [13772.47, 13265.27]),
    ("size-500", [56118.31, 56069.26]),
    ("fleet-15", [636.97, 598.97]),
    ("fleet-30", [1435.52, 1337.34]),
    ("fleet-60", [2651.21, 2792.89]),
    ("fleet-150", [5673.68, 6453.47]),
    ("fleet-500", [19468.43, 19975.88]),
    ("share-3", [3966.53, 4539.43]),
    ("share-5", [5890.22, 3684.46]),
    ("share-8", [6593.65, 6428.96]),
    ("share-15", [11041.98, 11108.56]),
    ("share-30", [16412.74, 17310.64]),
];

/// The default effort is a count of steps, so these answers do not depend on the machine.
#[test]
fn the_race_gets_no_dearer() {
    for seed in 1..=2 {
        let folder = Folder::with(&[]);
        assert_eq!(python("generate.py", &folder, &[".", &seed.to_string()]).status, 0);
        for (problem, costs) in COSTS {
            let result = folder.run(&command(problem)).json();
            let cost = result["recommendations"][0]["cost"]["overall"].as_f64().unwrap();
            assert!(cost < costs[seed - 1] + 0.01, "{problem} of seed {seed} costs {cost}, not {}", costs[seed - 1]);
        }
    }
}
