//! Real runners on exported shards: each test runs once, whatever was added or removed since.

use itertools::Itertools;

use crate::support::{Folder, in_repository};
use crate::{shell, testimate};

/// Imports the report, and exports shards for a deadline that takes several. Returns how many.
pub(crate) fn export(folder: &Folder, report: &str, unit: &str) -> usize {
    testimate(folder, &format!("import {report} -o p.toml --force --unit {unit}"));
    let mut problem: toml::Table = std::fs::read_to_string(folder.path("p.toml")).unwrap().parse().unwrap();
    // Real times would make the number of shards a matter of chance.
    problem["tests"]["seconds"].as_table_mut().unwrap().iter_mut().for_each(|(_, time)| *time = 100.into());
    problem["tests"].as_table_mut().unwrap().remove("workers");
    std::fs::write(folder.path("p.toml"), problem.to_string()).unwrap();
    let deadline = if unit == "test" { 230 } else { 430 };
    shell(folder, "rm -rf .testimate");
    testimate(folder, &format!("export p.toml --to shards --provider github --deadline {deadline}"));
    shell(folder, "shellcheck .testimate/run-shard.sh; ls .testimate/shard-*").lines().count()
}

/// What the tests logged, when run whole and when run in shards.
pub(crate) fn both_ways(folder: &Folder, whole: &str, shards: usize) -> [Vec<String>; 2] {
    assert!(shards > 1);
    let sharded = format!("for shard in $(seq {shards}); do sh .testimate/run-shard.sh $shard; done");
    [whole, &sharded].map(|command| {
        shell(folder, &format!("rm -f ran.log; {{ {command}; }} >&2; cat ran.log"))
            .lines()
            .map(str::to_owned)
            .sorted()
            .collect()
    })
}

#[test]
fn pytest_runs_each_test_once() {
    let log = "import pytest\n@pytest.fixture(autouse=True)\ndef log(request):\n    print(request.node.nodeid, file=open('ran.log', 'a'))\n";
    let a = "import pytest\ndef test_a(): pass\ndef test_ab(): pass\n@pytest.mark.parametrize('x', ['a b::c', '$(x) [\"'])\ndef test_p(x): pass\n";
    let b = "class TestB:\n    def test_x(self): pass\n    class TestInner:\n        def test_y(self): pass\ndef test_free(): pass\n";
    for unit in ["file", "class", "test"] {
        let folder = Folder::with(&[
            ("conftest.py", log),
            ("test_a.py", a),
            ("test_b.py", b),
            ("test_gone.py", "def test_g(): pass\n"),
        ]);
        shell(&folder, "pytest --junitxml report.xml");
        let shards = export(&folder, "report.xml", unit);
        shell(&folder, "rm test_gone.py; echo 'def test_new(): pass' | tee -a test_a.py test_b.py > test_new.py");
        let [whole, sharded] = both_ways(&folder, "pytest", shards);
        assert_eq!((whole.len(), &sharded), (10, &whole), "{unit}");
    }
}

fn with_node(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    std::os::unix::fs::symlink(in_repository("target/node/node_modules"), folder.path("node_modules")).unwrap();
    folder
}

#[test]
fn playwright_runs_each_test_once_in_each_project() {
    let config = "module.exports = { testDir: 'e2e', projects: [{ name: 'one' }, { name: 'two' }] };";
    let head = "const { test } = require('@playwright/test');\nconst t = (name) => test(name, ({}, info) => \
        require('fs').appendFileSync('ran.log', info.project.name + JSON.stringify(info.titlePath) + '\\n'));\n";
    let a = format!("{head}t('login'); test.describe('login', () => {{ t('works'); }}); t('a > b \"$x\"');");
    let b = format!("{head}t('x › y'); test.describe(() => {{ t('unnamed'); }}); t(' padded');");
    for (unit, reporter) in [("file", "json"), ("test", "json"), ("test", "junit")] {
        let folder =
            with_node(&[("playwright.config.js", config), ("a.spec.js", &a), ("b.spec.js", &b), ("head", head)]);
        shell(&folder, "mkdir e2e; mv *.spec.js e2e; { cat head; echo 't(\"gone\")'; } > e2e/gone.spec.js");
        shell(&folder, &format!("npx playwright test --reporter {reporter} > report"));
        let shards = export(&folder, "report", unit);
        shell(&folder, "mv e2e/gone.spec.js e2e/new.spec.js; echo 't(\"new\")' >> e2e/a.spec.js");
        let [whole, sharded] = both_ways(&folder, "npx playwright test", shards);
        assert_eq!((whole.len(), &sharded), (16, &whole), "{unit}, {reporter}");
    }
}

#[test]
fn jest_runs_each_file_once() {
    let test = "test('t', () => require('fs').appendFileSync('ran.log', __filename + '\\n'));";
    let names = ["a.test.js", "b c.test.js", "[d].test.js", "e.test.js", "f.test.js", "gone.test.js"];
    let suites = names
        .iter()
        .map(|name| format!("<testsuite name=\"{name}\"><testcase name=\"t\" time=\"1\"/></testsuite>"))
        .join("");
    let report = format!("<testsuites name=\"jest tests\">{suites}</testsuites>");
    let folder =
        with_node(&[&names.map(|name| (name, test))[..], &[("package.json", "{}"), ("report.xml", &report)]].concat());
    let shards = export(&folder, "report.xml", "file");
    shell(&folder, "mv gone.test.js new.test.js");
    let [whole, sharded] = both_ways(&folder, "npx jest", shards);
    assert_eq!((whole.len(), &sharded), (6, &whole));
}
