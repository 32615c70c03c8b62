//! The source keeps to the layers that docs/architecture.md lists, and its files form no cycles.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use regex::Regex;

use crate::support::in_repository;

type Path = Vec<String>;

/// The paths in a `use` tree such as `crate::{a::B, c::{D, E}}`.
fn flatten(tree: &str) -> Vec<Path> {
    let words =
        |text: &str| text.split("::").map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect_vec();
    let Some((head, rest)) = tree.split_once('{') else { return vec![words(tree)] };
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == ',' && depth == 0
    };
    let branches = rest[..rest.rfind('}').unwrap()].split(is_separator).filter(|branch| !branch.trim().is_empty());
    branches.flat_map(flatten).map(|tail| [words(head), tail].concat()).collect()
}

/// Every path that some code names, in `use` items or in place. Comments and unit tests are left out.
fn paths_in(text: &str) -> Vec<Path> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).join("\n");
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let named = Regex::new(r"(?m)^\s*(?:pub\S* )?use ([^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    named.captures_iter(code).flat_map(|found| flatten(found.get(1).or(found.get(2)).unwrap().as_str())).collect()
}

/// For each module of the library, the modules that define what it names.
fn dependencies() -> BTreeMap<Path, BTreeSet<Path>> {
    let root = in_repository("src");
    let mut named: BTreeMap<Path, Vec<Path>> = BTreeMap::new();
    for file in glob::glob(&root.join("**/*.rs").to_string_lossy()).unwrap().flatten() {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module =
            relative.iter().map(|part| part.to_string_lossy().into_owned()).filter(|part| part != "mod").collect_vec();
        if !["lib", "main", "cli"].contains(&&*module[0]) && !module.last().unwrap().ends_with("tests") {
            named.insert(module, paths_in(&std::fs::read_to_string(file).unwrap()));
        }
    }
    let absolute = |module: &Path, path: &Path| match &*path[0] {
        "crate" => Some(path[1..].to_vec()),
        "super" => {
            let up = path.iter().take_while(|word| *word == "super").count();
            Some([&module[..module.len() - up], &path[up..]].concat())
        }
        _ => Some([&module[..], path].concat()).filter(|inner| named.contains_key(&inner[..=module.len()])),
    };
    let owner = |mut path: Path| loop {
        let depth =
            (1..=path.len()).rfind(|&depth| named.contains_key(&path[..depth])).unwrap_or_else(|| panic!("{path:?}"));
        let module = path[..depth].to_vec();
        // A name that a folder only passes on belongs to the file that it comes from.
        let mut imports = named[&module].iter().filter_map(|import| absolute(&module, import));
        match imports
            .find(|import| import.len() > depth + 1 && import.starts_with(&module) && import.last() == path.get(depth))
        {
            Some(inner) => path = inner,
            None => return module,
        }
    };
    let used = |(module, paths): (&Path, &Vec<Path>)| {
        (module.clone(), paths.iter().filter_map(|path| absolute(module, path)).map(owner).collect())
    };
    named.iter().map(used).collect()
}

/// The rows of the table under a heading of the manual, each as the names in its first cell.
fn layers(heading: &str) -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    cells.map(|cell| cell.split('`').step_by(2).map(str::to_owned).collect()).collect()
}

/// Who uses whom among the files and folders directly inside `folder`.
fn uses_within(all: &BTreeMap<Path, BTreeSet<Path>>, folder: &[String]) -> BTreeSet<(String, String)> {
    let child = |module: &Path| module.strip_prefix(folder)?.first().cloned();
    let pairs = all.iter().flat_map(|(module, used)| used.iter().map(move |used| (module, used)));
    pairs.filter_map(|(module, used)| child(module).zip(child(used))).filter(|(user, used)| user != used).collect()
}

#[test]
fn grouped_and_nested_imports_are_seen() {
    let paths = paths_in("use crate::{a::B, c::{D, e::F}};\n// use crate::g;\nfn h() { super::i::j() }");
    let expected = ["crate::a::B", "crate::c::D", "crate::c::e::F", "super::i::j"];
    assert_eq!(paths.iter().map(|path| path.join("::")).collect_vec(), expected);
}

#[test]
fn each_module_uses_only_those_above_it_in_the_manual() {
    let all = dependencies();
    for (heading, folder) in [("Layers", vec![]), ("Inside the solver", vec!["solver".to_owned()])] {
        let rows = layers(heading);
        let row = |name: &String| {
            rows.iter().position(|row| row.contains(name)).unwrap_or_else(|| panic!("`{name}` is not listed"))
        };
        let uses = uses_within(&all, &folder);
        assert!(uses.len() > 30, "only {} imports were seen under {heading}", uses.len());
        assert_eq!(
            uses.iter().filter(|(user, used)| row(used) >= row(user)).collect_vec(),
            Vec::<&(String, String)>::new()
        );
    }
}

#[test]
fn no_files_of_the_solver_the_analysis_or_the_lab_form_a_cycle() {
    let all = dependencies();
    for folder in all.keys().filter(|module| ["solver", "analysis", "lab"].contains(&&*module[0])) {
        // What uses nothing that is left is in no cycle, and nor is what nothing uses.
        let (mut uses, mut count) = (uses_within(&all, folder), usize::MAX);
        while uses.len() < std::mem::replace(&mut count, uses.len()) {
            let (users, used): (BTreeSet<String>, BTreeSet<String>) = uses.iter().cloned().unzip();
            uses.retain(|pair| used.contains(&pair.0) && users.contains(&pair.1));
        }
        assert!(uses.is_empty(), "a cycle in {}: {uses:?}", folder.join("/"));
    }
}
