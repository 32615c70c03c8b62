//! What one file gives away.

use std::path::Path;

use super::comments::{self, Syntax, blanked};
use super::manifests;
use super::patterns::{Needle, Patterns};
use crate::base::input::regex;

const LARGEST_FILE: u64 = 1 << 20;

pub(super) struct Finding {
    pub(super) what: Found,
    pub(super) line: usize,
    /// The pattern, and never the line itself, which could hold a password.
    pub(super) text: String,
    pub(super) profile: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Found {
    Package(usize),
    /// Source or configuration that puts a service to use.
    Use(usize),
    /// A framework's fallback for a variable, which holds unless a `.env` sets that.
    Fallback(usize, String),
    Variable(String),
    Hint(String, f64),
}

#[derive(Default)]
pub(super) struct Scanned {
    pub(super) is_manifest: bool,
    pub(super) findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Configuration,
    /// It lists all that a framework supports, so only its default counts.
    Stock,
    Compose,
}

fn classify(name: &str, folder: &str) -> Option<(Role, Syntax)> {
    let extension = name.rsplit('.').next().unwrap_or_default();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.to_lowercase().starts_with(prefix));
    let is_configuration = starts(&[
        "app",
        "bootstrap",
        "config",
        "settings",
        "database",
        "persistence",
        "context",
        "hibernate",
        "ormconfig",
        "web.",
    ]) || ["config", "conf", "settings", "configs"].contains(&folder);
    let role = if is_configuration { Role::Configuration } else { Role::Source };
    Some(match extension {
        _ if name.starts_with(".env") || extension == "env" || starts(&["env."]) && extension.len() > 3 => {
            (Role::Configuration, comments::HASH)
        }
        "yml" | "yaml" if name.contains("compose") => (Role::Compose, comments::HASH),
        _ if starts(&["dockerfile"]) => (Role::Compose, comments::HASH),
        // Rails ships these with Redis, whether or not it is installed.
        "yml" if starts(&["cable.", "cache."]) => return None,
        "properties" | "yml" | "yaml" | "toml" | "ini" | "conf" | "cfg" if is_configuration => (role, comments::HASH),
        "json" if is_configuration => (role, comments::C),
        "xml" | "config" if is_configuration => (role, comments::XML),
        "prisma" => (Role::Configuration, comments::C),
        "php" => (if folder == "config" { Role::Stock } else { Role::Source }, comments::PHP),
        "py" => (
            if starts(&["settings", "config"]) || folder == "settings" { role } else { Role::Source },
            comments::PYTHON,
        ),
        "rb" => (Role::Source, comments::RUBY),
        "java" | "kt" | "scala" | "groovy" | "go" | "cs" | "fs" | "js" | "mjs" | "cjs" | "ts" | "tsx" => {
            (Role::Source, comments::C)
        }
        _ => return None,
    })
}

/// The profile that a file's name gives, as `application-mysql.yml` and `.env.testing` do.
fn profile_of(name: &str) -> Option<String> {
    let found =
        regex!(r"^(?:(?:application|bootstrap)-(.+)\.\w+|appsettings\.(.+)\.json|\.env\.([^.]+).*)$").captures(name)?;
    let profile = found.iter().skip(1).flatten().next()?.as_str();
    (!["example", "sample", "dist", "template", "default"].contains(&profile)).then(|| profile.to_owned())
}

/// The profile of the part of a Spring YAML file around `offset`.
fn profile_at(text: &str, offset: usize) -> Option<String> {
    let (from, to) =
        (text[..offset].rfind("\n---").unwrap_or(0), text[offset..].find("\n---").map_or(text.len(), |at| offset + at));
    Some(regex!(r#"(?:on-profile|profiles):[ \t]*["']?([\w-]+)"#).captures(&text[from..to])?[1].to_owned())
}

pub(super) fn scan(path: &Path, patterns: &Patterns) -> Scanned {
    let [name, folder] =
        [Some(path), path.parent()].map(|path| path.and_then(Path::file_name).unwrap_or_default().to_string_lossy());
    let (manifest, class) = (manifests::reader(&name, &folder), classify(&name, &folder));
    let by_name = patterns.services.iter().position(|service| service.files.iter().any(|file| *file == name));
    let findings = by_name.map(|at| Finding { what: Found::Use(at), line: 1, text: name.to_string(), profile: None });
    let mut scanned = Scanned { is_manifest: manifest.is_some(), findings: findings.into_iter().collect() };
    let is_read =
        (manifest.is_some() || class.is_some()) && path.metadata().is_ok_and(|file| file.len() <= LARGEST_FILE);
    let bytes = is_read.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let mut add = |what: Found, offset: usize, found: &str, profile: Option<String>| {
        let line = text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
        scanned.findings.push(Finding { what, line, text: found.to_owned(), profile });
    };
    for one in manifest.iter().flat_map(|read| read(&text)) {
        patterns
            .for_package(&one.package)
            .into_iter()
            .for_each(|at| add(Found::Package(at), one.offset, &one.package, one.profile.clone()));
    }
    let Some((role, syntax)) =
        class.filter(|class| manifest.is_none() && (class.0 != Role::Source || patterns.finder.is_match(&*text)))
    else {
        return scanned;
    };
    let code = blanked(&text, syntax);
    let profile =
        |offset: usize| profile_of(&name).or_else(|| name.contains(".y").then(|| profile_at(&code, offset)).flatten());
    // A test's own strings are mostly examples.
    let is_test = regex!(r"(?:^test_|_test\.|Tests?\.|[._]spec\.|\.test\.)").is_match(&name);
    for found in patterns.finder.find_iter(&*text) {
        let (offset, needle) = (found.start(), &text[found.range()]);
        let is_live = code.get(found.range()) == Some(needle) && !is_test;
        match (&patterns.needles[found.pattern()], role) {
            (Needle::Hint, _) => {
                let value = regex!(r"^\s*\(\s*(?:value\s*=\s*)?(\d+(?:\.\d+)?)")
                    .captures(&text[found.end()..])
                    .and_then(|found| found[1].parse().ok());
                value.into_iter().for_each(|value| {
                    add(Found::Hint(needle[1..].to_owned(), value), offset, &format!("{needle}({value})"), None)
                });
            }
            (&Needle::Code(at), Role::Source | Role::Configuration)
            | (&Needle::Configuration(at), Role::Configuration)
                if is_live =>
            {
                add(Found::Use(at), offset, needle, profile(offset));
            }
            _ => {}
        }
    }
    let selector = match role {
        Role::Source => return scanned,
        Role::Compose => regex!(r#"(?m)^[ \t]*(image|FROM)[: ][ \t]*["']?(?:[\w.-]+/)*([\w.-]+)"#),
        Role::Stock => regex!(r#"'(?:default|driver)'\s*=>\s*env\(\s*'(\w+)'\s*,\s*'(\w+)'"#),
        Role::Configuration => regex!(
            r#"(?m)^[ \t]*(?:export )?"?(\w*_(?:CONNECTION|DRIVER|STORE|ENGINE|ADAPTER|DIALECT|TYPE|CLIENT)|adapter|provider|dialect)"?[ \t]*[:=][ \t]*["']?(\w+)"#
        ),
    };
    for found in selector.captures_iter(&code) {
        let (offset, (_, [key, word])) = (found.get_match().start(), found.extract());
        let what = |at: usize| if role == Role::Stock { Found::Fallback(at, key.to_owned()) } else { Found::Use(at) };
        patterns
            .for_word(word)
            .into_iter()
            .for_each(|at| add(what(at), offset, &format!("{key} = {word}"), profile(offset)));
        (role == Role::Configuration && profile(offset).is_none())
            .then(|| add(Found::Variable(key.to_owned()), offset, key, None));
    }
    scanned
}
