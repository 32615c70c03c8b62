//! Exported pipelines, checked by each system's own tools and really run.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Folder, folder, in_repository};
use crate::{attempt, shell, testimate};

const NAMES: [&str; 5] =
    ["it's \"quoted\"", "$(touch x) `touch x` $HOME", "${{ secrets.X }} $[[ a ]]", "two\nlines\t\\u00e9 é '''", "=1+1"];

fn odd_jobs() -> String {
    let job = |(index, name): (usize, &&str)| {
        let command = format!("printf %s {} > out{index}", shlex::try_quote(name).unwrap());
        let after = if index > 2 { format!("after = [{}]", Value::from(NAMES[0])) } else { String::new() };
        format!(
            "[[jobs]]\nname = {}\nexecution = 100\ncpu = 1\ncommand = {}\n{after}\n",
            Value::from(*name),
            Value::from(command)
        )
    };
    format!("name = {}\ndeadline = 420\n{}", Value::from(NAMES.concat()), NAMES.iter().enumerate().map(job).join(""))
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn each_system_accepts_its_pipeline() {
    let fullteaching = std::fs::read_to_string(in_repository("problems/fullteaching.toml")).unwrap();
    let sharded = "deadline = 400\ndemand = { cron = \"0 3 * * *\" }\njobs = [{ name = \"build\", execution = 50 }]\n\
        [tests]\nrunner = \"pytest\"\nafter = \"build\"\nseconds = { \"a.py\" = 200, \"b.py\" = 200 }";
    let folder = Folder::with(&[("odd.toml", &odd_jobs()), ("ft.toml", &fullteaching), ("sharded.toml", sharded)]);
    let cases = [
        "odd.toml --provider aws",
        "odd.toml --provider github",
        "ft.toml",
        "ft.toml --plan stages --kind container",
        "ft.toml --provider github",
        "sharded.toml --provider gitlab",
    ];
    for (number, case) in cases.iter().enumerate() {
        for (target, file) in [("github", "hub"), ("gitlab", "lab"), ("jenkins", "Jenkinsfile")] {
            testimate(&folder, &format!("export {case} --to {target} -o {file}{number}"));
        }
        shell(&folder, &format!("mv lab{number} lab{number}.yml"));
    }
    shell(&folder, "actionlint hub*; check-jsonschema --builtin-schema vendor.gitlab-ci lab*.yml");
    shell(&folder, "groovy -e 'args.each { new GroovyShell().parse(new File(it).text) }' Jenkinsfile*");
}

/// Stands in for Jenkins's steps, so that Groovy really runs a Jenkinsfile.
const JENKINS: &str = r#"
def steps = new Binding(scm: null, env: [BUILD_NUMBER: '7'], checkout: {}, archiveArtifacts: {})
['stage', 'node', 'catchError', 'timeout'].each { steps[it] = { options, body -> body() } }
steps.waitUntil = { options, condition -> while (!condition()) sleep(5) }
steps.parallel = { branches -> branches.values().collect { Thread.start(it) }*.join() }
steps.sh = { assert new ProcessBuilder('env', 'BUILD_NUMBER=7', 'sh', '-ec', it).inheritIO().start().waitFor() == 0 }
new GroovyShell(steps).evaluate(new File('Jenkinsfile').getText('UTF-8'))
"#;

#[test]
fn names_and_commands_stay_text_and_the_recorded_times_are_read_back() {
    for target in ["github", "gitlab", "jenkins"] {
        let folder = Folder::with(&[("p.toml", &odd_jobs()), ("jenkins.groovy", JENKINS)]);
        std::fs::write(
            folder.path("plan.json"),
            testimate(&folder, "recommend p.toml --provider github --format json").stdout,
        )
        .unwrap();
        let text = testimate(&folder, &format!("export p.toml --from plan.json --to {target}")).stdout;
        assert!(target == "jenkins" || !text.contains(if target == "github" { "${{ secrets" } else { "$[[" }));
        if target == "jenkins" {
            std::fs::write(folder.path("Jenkinsfile"), text).unwrap();
            shell(&folder, "LC_ALL=C.UTF-8 groovy jenkins.groovy");
        } else {
            assert!(play(&folder, &ci_jobs(&yaml(&text))).values().all(|&passed| passed));
        }
        for (index, name) in NAMES.iter().enumerate() {
            assert_eq!(std::fs::read_to_string(folder.path(&format!("out{index}"))).unwrap(), *name, "{target}");
        }
        assert!(!folder.path("x").exists());
        let files = shell(&folder, "echo timings/*");
        let check = testimate(&folder, &format!("check p.toml --plan plan.json --format json {}", files.trim())).json();
        assert_eq!(
            (check["jobs"].as_array().unwrap().len(), check["durations"].as_array().unwrap().len()),
            (NAMES.len(), 1)
        );
    }
}

/// Each CI job's id, what it waits for, and its whole script.
fn ci_jobs(pipeline: &Value) -> Vec<(String, Vec<String>, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let needs = |job: &Value| {
        job["needs"].as_array().into_iter().flatten().map(|need| text(need.get("job").unwrap_or(need))).collect()
    };
    if let Some(jobs) = pipeline["jobs"].as_object() {
        let functions = shlex::try_quote(pipeline["env"]["TESTIMATE_FUNCTIONS"].as_str().unwrap()).unwrap();
        let script =
            |job: &Value| format!("GITHUB_RUN_ID=7 TESTIMATE_FUNCTIONS={functions}\n{}", text(&job["steps"][1]["run"]));
        return jobs.iter().map(|(id, job)| (id.clone(), needs(job), script(job))).collect();
    }
    let script = |job: &Value| {
        format!("CI_PIPELINE_ID=7\n{}{}", text(&pipeline["default"]["before_script"][0]), text(&job["script"][0]))
    };
    let jobs = pipeline.as_object().unwrap().iter().filter(|(_, job)| job.get("script").is_some()).collect_vec();
    let earlier = |job: &Value| {
        jobs.iter()
            .filter(|other| other.1["stage"].as_str() < job["stage"].as_str())
            .map(|other| other.0.clone())
            .collect()
    };
    jobs.iter()
        .map(|&(id, job)| (id.clone(), if job.get("needs").is_some() { needs(job) } else { earlier(job) }, script(job)))
        .collect()
}

/// Starts each CI job as soon as those that it waits for have ended. Returns which passed.
fn play(folder: &Folder, ci_jobs: &[(String, Vec<String>, String)]) -> BTreeMap<String, bool> {
    let (ended, changed) = (Mutex::new(BTreeMap::new()), Condvar::new());
    std::thread::scope(|scope| {
        for (id, needs, script) in ci_jobs {
            let (ended, changed) = (&ended, &changed);
            scope.spawn(move || {
                drop(
                    changed
                        .wait_while(ended.lock().unwrap(), |ended| !needs.iter().all(|need| ended.contains_key(need))),
                );
                let passed = attempt(folder, script).status == 0;
                ended.lock().unwrap().insert(id.clone(), passed);
                changed.notify_all();
            });
        }
    });
    ended.into_inner().unwrap()
}

#[test]
fn a_free_plan_never_exceeds_its_capacity_however_long_jobs_take() {
    const VM: &str = r#"offers = [{ name = "vm", kind = "vm", cpu = 8, memory = 16, max_instances = 1, billing = [{ name = "b", price = { instance = 1 } }] }]"#;
    for (seed, target) in (0..6).zip(["github", "gitlab"].into_iter().cycle()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let job = |index: usize| {
            let (cpu, memory, lock, sleep) = (rng.u32(1..=4), rng.u32(1..=8), rng.u32(0..4) / 3, rng.u32(10..300));
            let command =
                format!("echo {cpu} {memory} {lock} >> log; sleep 0.{sleep:03}; echo -{cpu} -{memory} -{lock} >> log");
            let needs = format!("cpu = {cpu}\nmemory = {memory}\nuses = {{ db = {lock} }}");
            format!(
                "[[jobs]]\nname = \"j{index}\"\nexecution = {}\n{needs}\ncommand = \"{command}\"\n",
                rng.u32(20..200)
            )
        };
        let head = "deadline = \"2h\"\ndemand = { runs = \"1/day\" }\nresources = { db = { max_instances = 1 } }\n";
        let folder = folder(&format!("{head}{}", (0..20).map(job).join("")), VM);
        play(&folder, &ci_jobs(&yaml(&testimate(&folder, &format!("export p.toml --plan free --to {target}")).stdout)));
        let (log, mut held, mut peak) = (shell(&folder, "cat log"), [0; 3], [0; 3]);
        for (capacity, change) in log.lines().flat_map(|line| line.split(' ').enumerate()) {
            held[capacity] += change.parse::<i32>().unwrap();
            peak[capacity] = peak[capacity].max(held[capacity]);
        }
        assert_eq!(log.lines().count(), 40);
        assert!((5..=8).contains(&peak[0]) && peak[1] <= 16 && peak[2] <= 1, "{peak:?}");
    }
}
