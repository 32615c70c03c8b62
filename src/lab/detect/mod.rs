//! The middleware that a repository's applications use.

mod comments;
mod detected;
mod manifests;
mod patterns;
mod scan;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use detected::{Detected, Evidence, Service};
use itertools::Itertools;
pub(crate) use patterns::PatternFile;
use patterns::Patterns;
use rayon::prelude::*;
use scan::{Finding, Found};
pub use write::DetectedAs;

use crate::base::input::InputError;

/// Other people's code, generated files, and what only describes the application.
const SKIPPED: [&str; 16] = [
    "node_modules",
    "vendor",
    "third_party",
    "site-packages",
    "venv",
    "target",
    "dist",
    "obj",
    "docs",
    "doc",
    "testdata",
    "fixtures",
    "__fixtures__",
    "examples",
    "stubs",
    "__pycache__",
];

fn files(root: &Path) -> Vec<PathBuf> {
    let is_entered = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || entry.file_type().is_some_and(|kind| !kind.is_dir())
            || !name.starts_with('.') && !SKIPPED.contains(&&*name)
    };
    let walk =
        ignore::WalkBuilder::new(root).hidden(false).parents(false).git_global(false).filter_entry(is_entered).build();
    walk.flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .map(ignore::DirEntry::into_path)
        .collect()
}

/// Reads a repository. `pattern_files` add to the built-in patterns.
pub fn detect(root: impl AsRef<Path>, pattern_files: &[PathBuf]) -> Result<Detected, InputError> {
    let (root, patterns) = (root.as_ref(), Patterns::load(pattern_files)?);
    root.read_dir().map_err(|error| InputError::new(format!("cannot read the folder {}: {error}", root.display())))?;
    let scanned = files(root)
        .into_par_iter()
        .map(|path| (scan::scan(&path, &patterns), path.strip_prefix(root).unwrap_or(&path).to_owned()));
    let mut scanned: Vec<_> = scanned.filter(|file| file.0.is_manifest || !file.0.findings.is_empty()).collect();
    scanned.sort_by(|a, b| a.1.cmp(&b.1));
    let homes = scanned.iter().filter(|file| file.0.is_manifest).filter_map(|file| file.1.parent());
    let homes: BTreeSet<&Path> = homes
        .map(|home| {
            home.parent().filter(|_| home.ends_with("requirements") || home.ends_with("gradle")).unwrap_or(home)
        })
        .collect();
    let shown =
        |path: &Path| if path == Path::new("") { ".".to_owned() } else { path.to_string_lossy().replace('\\', "/") };
    let mut findings: Vec<(&Finding, Evidence)> = Vec::new();
    for (file, path) in &scanned {
        let application = shown(path.ancestors().find(|folder| homes.contains(folder)).unwrap_or(Path::new("")));
        let evidence = |one: &Finding| Evidence {
            file: shown(path),
            line: one.line,
            found: one.text.clone(),
            application: application.clone(),
        };
        findings.extend(file.findings.iter().map(|one| (one, evidence(one))));
    }
    let all = (0..patterns.services.len()).filter_map(|at| service(at, &patterns, &findings)).collect_vec();
    let with_alternatives = |service: &Service| {
        let is_alternative = |other: &&Service| {
            let is_shared = other.applications.iter().any(|application| service.applications.contains(application));
            let is_apart = other.profiles != service.profiles
                && other.profiles.iter().all(|profile| !service.profiles.contains(profile));
            other.kind == service.kind && is_shared && is_apart
        };
        Service {
            alternatives: all.iter().filter(is_alternative).map(|other| other.name.clone()).collect(),
            ..service.clone()
        }
    };
    let (embedded, services) = all.iter().map(with_alternatives).partition(|service| service.middleware.embedded);
    let hints = findings.iter().filter(|one| matches!(one.0.what, Found::Hint(..))).map(|one| one.1.clone()).collect();
    Ok(Detected { applications: homes.into_iter().map(shown).collect(), services, embedded, hints })
}

fn service(at: usize, patterns: &Patterns, findings: &[(&Finding, Evidence)]) -> Option<Service> {
    let is_set = |variable: &String, application: &String| {
        findings.iter().any(|one| {
            matches!(&one.0.what, Found::Variable(name) if name == variable) && one.1.application == *application
        })
    };
    let own = findings.iter().filter(|(finding, evidence)| match &finding.what {
        Found::Package(service) | Found::Use(service) => *service == at,
        Found::Fallback(service, variable) => *service == at && !is_set(variable, &evidence.application),
        Found::Variable(_) | Found::Hint(..) => false,
    });
    let own = Some(own.collect_vec()).filter(|own| !own.is_empty())?;
    // A driver is installed for every profile, so what is configured decides. A Compose file offers all alike.
    let configured = own
        .iter()
        .filter(|one| !matches!(one.0.what, Found::Package(_)) && !one.0.text.starts_with("image "))
        .collect_vec();
    let deciding = if configured.is_empty() { own.iter().collect() } else { configured };
    let profiles: Option<Vec<String>> = deciding.iter().map(|one| one.0.profile.clone()).collect();
    let (middleware, applications) =
        (&patterns.services[at], own.iter().map(|one| one.1.application.clone()).unique().collect_vec());
    let is_called_for = |system: &&patterns::System| {
        let asks = |what: &Found| matches!(what, Found::Hint(hint, value) if *hint == system.hint && *value >= system.at_least);
        system.kind == middleware.kind
            && findings.iter().any(|one| asks(&one.0.what) && applications.contains(&one.1.application))
    };
    let system = patterns.systems.iter().filter(is_called_for).max_by(|a, b| a.at_least.total_cmp(&b.at_least));
    Some(Service {
        name: middleware.name.clone(),
        kind: middleware.kind.clone(),
        profiles: profiles.into_iter().flatten().unique().collect(),
        alternatives: Vec::new(),
        system: system.map(|system| system.name.clone()),
        replicas: system.map_or(0, |system| system.replicas),
        evidence: own.iter().map(|one| one.1.clone()).dedup().collect(),
        middleware: middleware.clone(),
        applications,
    })
}
