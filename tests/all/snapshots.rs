//! The tables and the JSON of each pricing command, whole. `INSTA_UPDATE=always cargo test snapshots` accepts a change.

use regex::{Captures, Regex};

use crate::support::{Run, in_repository};

const COMMANDS: [(&str, &str); 6] = [
    ("cost", "cost fullteaching-2023.toml"),
    ("recommend", "recommend fullteaching-2023.toml --top 2"),
    ("no_answer", "recommend fullteaching-2023.toml --deadline 3m"),
    ("frontier", "frontier fullteaching-2023.toml --deadline 6m"),
    ("breakeven", "breakeven fullteaching-2023.toml --offer n1-custom"),
    ("share", "share shared-vm.toml --top 1"),
];

fn output(arguments: &str) -> String {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("testimate");
    let run = Run::from(
        command
            .current_dir(in_repository("problems"))
            .env("COLUMNS", "120")
            .args(arguments.split(' '))
            .output()
            .unwrap(),
    );
    format!("exit {}\n{}{}", run.status, run.stdout, run.stderr)
}

#[test]
fn tables() {
    for (name, arguments) in COMMANDS {
        insta::assert_snapshot!(format!("{name}_table"), output(arguments));
    }
}

#[test]
fn json() {
    // The last digits of a sum depend on the order of its terms, and innermost objects read best on one line.
    let (digits, innermost) = (Regex::new(r"\d+\.\d{7,}").unwrap(), Regex::new(r"\{[^{}\[\]]*\}").unwrap());
    for (name, arguments) in COMMANDS {
        let text = output(&format!("{arguments} --format json"));
        let text = digits.replace_all(&text, |found: &Captures| format!("{:.6}", found[0].parse::<f64>().unwrap()));
        let text =
            innermost.replace_all(&text, |found: &Captures| found[0].split_whitespace().collect::<Vec<_>>().join(" "));
        insta::assert_snapshot!(format!("{name}_json"), text);
    }
}
