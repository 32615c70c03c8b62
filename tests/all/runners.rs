//! Telling test runners apart by their reports, and what their exported shards hand them.

use itertools::Itertools;
use toml::Table;

use crate::support::Folder;

/// One class with one test of 200 s, and 10 s outside it.
fn report(attributes: &str, class: &str) -> String {
    let attributes = attributes.replace("CLASS", class);
    format!(r#"<testsuite {attributes}><testcase name="works" classname="{class}" time="200"/></testsuite>"#)
}

const SUREFIRE: &str = r#"xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="CLASS" time="210""#;
const FAILSAFE: &str = r#"xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-failsafe-plugin/xsd/failsafe-test-report-3.0.xsd" name="CLASS" time="210""#;
const GRADLE: &str = r#"name="CLASS" tests="1" skipped="0" failures="0" errors="0" timestamp="2027-01-04T09:00:00" hostname="ci" time="210""#;
const ANT: &str = r#"errors="0" failures="0" hostname="ci" name="CLASS" skipped="0" tests="1" time="210" timestamp="2027-01-04T09:00:00""#;
const GOOGLETEST: &str = r#"name="CLASS" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="210""#;
const PHPUNIT: &str = r#"name="CLASS" file="tests/CLASS.php" tests="1" assertions="1" time="210""#;

/// A folder with these reports, imported as `p.toml`.
fn imported(reports: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[]);
    for (attributes, class) in reports {
        std::fs::write(folder.path(&format!("{class}.xml")), report(attributes, class)).unwrap();
    }
    let files = reports.iter().map(|(_, class)| format!("{class}.xml")).join(" ");
    let run = folder.run(&format!("import {files} -o p.toml"));
    assert_eq!(run.status, 0, "{}", run.stderr);
    folder
}

fn read(folder: &Folder, file: &str) -> String {
    std::fs::read_to_string(folder.path(file)).unwrap()
}

fn tests_table(folder: &Folder) -> toml::Value {
    read(folder, "p.toml").parse::<Table>().unwrap()["tests"].clone()
}

/// The deadline leaves room for one class in each shard.
const EXPORT: &str = "export p.toml --to shards --provider github --deadline 300";

#[test]
fn a_runner_is_named_only_where_the_report_shows_it() {
    let runners = [
        (SUREFIRE, "surefire"),
        (FAILSAFE, "failsafe"),
        (GRADLE, "gradle"),
        (ANT, "other"),
        (GOOGLETEST, "other"),
        (PHPUNIT, "other"),
    ];
    for (attributes, runner) in runners {
        let folder = imported(&[(attributes, "CartTest")]);
        let tests = tests_table(&folder);
        let seconds = tests["seconds"].as_table().unwrap().values().map(|time| time.as_integer().unwrap());
        assert_eq!((tests["runner"].as_str(), seconds.sum()), (Some(runner), 210), "{attributes}");
        assert_eq!(folder.run(EXPORT).stderr.contains("how are these tests run?"), runner == "other");
    }
}

#[test]
fn a_merged_report_of_both_plugins_is_failsafes() {
    let merged = format!("<testsuites>{}{}</testsuites>", report(SUREFIRE, "CartTest"), report(FAILSAFE, "CartIT"));
    let folder = Folder::with(&[("all.xml", &merged)]);
    assert_eq!(folder.run("import all.xml -o p.toml").status, 0);
    assert_eq!(tests_table(&folder)["runner"].as_str(), Some("failsafe"));
}

#[test]
fn a_builds_summary_and_its_disabled_classes_add_nothing() {
    let folder = Folder::with(&[
        ("cart.xml", &report(FAILSAFE, "CartIT")),
        ("off.xml", &report(FAILSAFE, "OffIT").replace("/>", "><skipped/></testcase>")),
        ("none.xml", &format!("<testsuite {FAILSAFE}/>")),
        ("summary.xml", r#"<failsafe-summary timeout="false"><completed>1</completed></failsafe-summary>"#),
    ]);
    assert_eq!(folder.run("import summary.xml none.xml off.xml cart.xml -o p.toml").status, 0);
    assert_eq!(tests_table(&folder), tests_table(&imported(&[(FAILSAFE, "CartIT")])));
    assert!(folder.run("import off.xml summary.xml").stderr.contains("off.xml has no tests that ran"));
}

#[test]
fn reports_of_maven_and_of_another_tool_name_no_runner() {
    let tests = tests_table(&imported(&[(SUREFIRE, "CartTest"), (ANT, "PayTest")]));
    assert_eq!(tests["runner"].as_str(), Some("other"));
    assert!(tests["seconds"].get("CartTest › works").is_some());
}

#[test]
fn a_runner_that_the_problem_names_selects_the_classes_of_unsigned_reports() {
    let folder = imported(&[(ANT, "shop.CartTest"), (ANT, "shop.PayTest")]);
    let edited = read(&folder, "p.toml").replace("runner = \"other\"", "runner = \"surefire\"");
    let by_files = "[tests]\nrunner = \"surefire\"\nfiles = \"*.xml\"\ngroups = { pay = \"shop.PayTest#works\" }";
    for problem in [&edited, by_files] {
        std::fs::write(folder.path("p.toml"), problem).unwrap();
        assert_eq!(folder.run(&format!("{EXPORT} --force")).status, 0);
        let lists = [1, 2].map(|shard| read(&folder, &format!(".testimate/shard-{shard}.txt")));
        assert_eq!(lists.iter().sorted().join(""), "shop.CartTest\nshop.PayTest\n");
    }
}

#[cfg(unix)]
mod scripts {
    use super::*;
    use crate::support::Run;

    /// Runs a shard with a Maven that prints its arguments, runs nothing and passes.
    fn run_shard(folder: &Folder, shard: usize) -> Run {
        let script = format!("mvn() {{ echo \"$@\"; }}; set -- {shard}; . \"$0\"");
        let mut shell = std::process::Command::new("sh");
        Run::from(shell.args(["-c", &script, ".testimate/run-shard.sh"]).current_dir(folder.path("")).output().unwrap())
    }

    #[test]
    fn each_of_mavens_plugins_is_handed_the_classes_that_it_reported() {
        // The names say nothing of the plugins.
        let folder = imported(&[(FAILSAFE, "shop.A"), (SUREFIRE, "shop.B"), (FAILSAFE, "shop.C")]);
        assert_eq!(folder.run(EXPORT).status, 0);
        let [first, second, last] = [1, 2, 3].map(|shard| run_shard(&folder, shard).stdout);
        assert!(first.starts_with("verify -Dtest=testimate/NoClass -Dit.test=shop/A,shop/A$* "), "{first}");
        assert!(second.starts_with("verify -Dtest=shop/B,shop/B$* -Dit.test=testimate/NoClass "), "{second}");
        assert!(last.contains("-Dsurefire.excludesFile=") && last.contains("-Dfailsafe.excludesFile="), "{last}");
    }

    #[test]
    fn a_shard_fails_if_a_class_that_still_exists_did_not_run() {
        let problem = "[tests]\nrunner = \"surefire\"\nseconds = { \"shop.GoneIT#t\" = 210, \"shop.PayIT#t\" = 200 }";
        let stale = report(FAILSAFE, "shop.PayIT");
        let folder = Folder::with(&[
            ("p.toml", problem),
            ("src/test/java/shop/PayIT.java", ""),
            ("TEST-shop.PayIT.xml", &stale),
        ]);
        assert!(folder.run(EXPORT).stderr.contains("Failsafe"));
        let [gone, present] = [1, 2].map(|shard| run_shard(&folder, shard));
        assert_eq!((gone.status, present.status), (0, 1));
        assert!(present.stderr.contains("  shop.PayIT\n"), "{}", present.stderr);
    }

    #[test]
    fn a_shard_fails_if_no_test_file_is_found_at_all() {
        let folder =
            Folder::with(&[("p.toml", "[tests]\ncommand = \"echo\"\nlist = \"true\"\nseconds = { \"a.php\" = 200 }")]);
        assert_eq!(folder.run(EXPORT).status, 0);
        let run = run_shard(&folder, 1);
        assert!(run.status == 1 && run.stderr.contains("no test file was found"), "{}", run.stderr);
    }
}
