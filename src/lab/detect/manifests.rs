//! The packages that a manifest asks for directly.

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::comments::{self, blanked};
use crate::base::input::regex;

/// A package, as in `npm:pg`.
pub(super) struct Dependency {
    pub(super) package: String,
    pub(super) offset: usize,
    /// The profile or extra that it belongs to.
    pub(super) profile: Option<String>,
}

type Reader = fn(&str) -> Vec<Dependency>;

/// Absent for a file that is no manifest. `folder` is the name of the one that it lies in.
pub(super) fn reader(name: &str, folder: &str) -> Option<Reader> {
    Some(match name {
        "pom.xml" => maven,
        "build.gradle" | "build.gradle.kts" => gradle,
        "libs.versions.toml" => |text| {
            captured("maven", regex!(r#"(?:["'][\w.-]+:|name\s*=\s*")([\w.-]+)[:"']"#), &blanked(text, comments::HASH))
        },
        "package.json" => |text| json("npm", text, ["dependencies", "devDependencies"]),
        "composer.json" => |text| json("composer", text, ["require", "require-dev"]),
        "go.mod" => go,
        "Gemfile" => {
            |text| captured("gem", regex!(r#"(?m)^\s*gem\s*\(?\s*["']([\w-]+)"#), &blanked(text, comments::RUBY))
        }
        "pyproject.toml" | "Pipfile" => python_project,
        "setup.py" => setup_py,
        _ if name.ends_with("proj") || name == "packages.config" || name == "Directory.Build.props" => |text| {
            captured(
                "nuget",
                regex!(r#"<(?:PackageReference\s[^>]*?Include|package\s+id)="([^"]+)""#),
                &blanked(text, comments::XML),
            )
        },
        _ if (name.ends_with(".txt") || name.ends_with(".in"))
            && (name.contains("requirements") || folder == "requirements") =>
        {
            requirements
        }
        _ => return None,
    })
}

fn captured(ecosystem: &str, pattern: &Regex, text: &str) -> Vec<Dependency> {
    let names = pattern.captures_iter(text).filter_map(|found| found.get(1));
    names
        .map(|name| Dependency {
            package: format!("{ecosystem}:{}", name.as_str()),
            offset: name.start(),
            profile: None,
        })
        .collect()
}

fn maven(text: &str) -> Vec<Dependency> {
    let (text, mut open, mut profile, mut found) = (blanked(text, comments::XML), Vec::new(), None, Vec::new());
    for tag in regex!(r"<(/?)([\w.-]+)(?:\s[^>]*[^/>])?>([^<]*)").captures_iter(&text) {
        let (offset, (_, [closes, name, value])) = (tag.get_match().start(), tag.extract());
        if !closes.is_empty() {
            open.pop();
            continue;
        }
        let is_unused =
            open.iter().any(|outer| ["dependencyManagement", "pluginManagement", "exclusions"].contains(outer));
        match (open.last(), name) {
            (Some(&"profile"), "id") => profile = Some(value.trim().to_owned()),
            (Some(&"dependency" | &"plugin"), "artifactId") if !is_unused => {
                let profile = profile.clone().filter(|_| open.contains(&"profile"));
                found.push(Dependency { package: format!("maven:{}", value.trim()), offset, profile });
            }
            _ => {}
        }
        open.push(name);
    }
    found
}

fn gradle(text: &str) -> Vec<Dependency> {
    let scope = regex!(
        r#"(?im)^[^\n"']*(?:implementation|api|runtime|compile)\w*\s*\(?\s*(?:group\s*[:=][^,]+,\s*name\s*[:=]\s*["']|["'][\w.-]+:)([\w.-]+)"#
    );
    captured("maven", scope, &blanked(text, comments::C))
}

fn json(ecosystem: &str, text: &str, keys: [&str; 2]) -> Vec<Dependency> {
    let file: Value = serde_json::from_str(text).unwrap_or_default();
    let names =
        keys.iter().flat_map(|key| file[key].as_object().into_iter().flatten().map(move |entry| (key, entry.0)));
    let dependency = |(key, name): (&&str, &String)| {
        let from = text.find(&format!("\"{key}\"")).unwrap_or(0);
        let offset = from + text[from..].find(&format!("\"{name}\"")).unwrap_or(0);
        Dependency { package: format!("{ecosystem}:{name}"), offset, profile: None }
    };
    names.map(dependency).collect()
}

fn go(text: &str) -> Vec<Dependency> {
    let mut found =
        captured("go", regex!(r"(?m)^[ \t]*(?:require[ \t]+)?([\w.-]+/[\w./~-]+)[ \t]+v\S+[ \t]*(?://.*)?\r?$"), text);
    found.retain(|one| {
        let block =
            text[..one.offset].rsplit_once('(').filter(|parts| !parts.1.contains(')')).map(|parts| parts.0.trim_end());
        !text[one.offset..].lines().next().unwrap_or_default().contains("// indirect")
            && block.is_none_or(|before| before.ends_with("require"))
    });
    found
}

/// A requirement's package, and each extra as if it were one: `celery[redis]` brings `redis`.
fn python(requirement: &str, offset: usize, profile: Option<&str>) -> Vec<Dependency> {
    let Some(found) = regex!(r"^\s*([A-Za-z][\w.-]*)\s*(?:\[([^\]]*)\])?").captures(requirement) else {
        return Vec::new();
    };
    let names = [&found[1]].into_iter().chain(found.get(2).into_iter().flat_map(|extras| extras.as_str().split(',')));
    names
        .map(|name| Dependency {
            package: format!("pypi:{}", name.trim().replace('_', "-")),
            offset,
            profile: profile.map(str::to_owned),
        })
        .collect()
}

fn requirements(text: &str) -> Vec<Dependency> {
    // pip-compile notes below each package what asked for it. A direct one comes from a file.
    let entries = regex!(r"(?m)^[A-Za-z].*(?:\n[ \t]+.*)*").find_iter(text);
    let is_direct = |entry: &str| {
        entry
            .split_once("# via")
            .is_none_or(|(_, via)| via.contains("-r ") || via.contains("pyproject.toml") || via.contains("setup."))
    };
    entries
        .filter(|entry| is_direct(entry.as_str()))
        .flat_map(|entry| python(entry.as_str(), entry.start(), None))
        .collect()
}

fn setup_py(text: &str) -> Vec<Dependency> {
    let text = blanked(text, comments::PYTHON);
    let Some(list) = regex!(r#"install_requires\s*=\s*\[(?:\s*(?:"[^"]*"|'[^']*')\s*,?)*"#).find(&text) else {
        return Vec::new();
    };
    let quoted = regex!(r#""[^"]*"|'[^']*'"#).find_iter(list.as_str());
    quoted.flat_map(|one| python(&one.as_str()[1..], list.start() + one.start(), None)).collect()
}

fn python_project(text: &str) -> Vec<Dependency> {
    let (file, plain): (Value, _) = (toml::from_str(text).unwrap_or_default(), blanked(text, comments::HASH));
    let named = |value: &Value| {
        value.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())).collect_vec()
    };
    let poetry = &file["tool"]["poetry"];
    let groups = named(&poetry["group"]).into_iter().map(|group| group.1["dependencies"].clone());
    let always = [
        &file["project"]["dependencies"],
        &poetry["dependencies"],
        &poetry["dev-dependencies"],
        &file["packages"],
        &file["dev-packages"],
    ];
    let always = always
        .into_iter()
        .cloned()
        .chain(groups)
        .chain(named(&file["dependency-groups"]).into_iter().map(|group| group.1));
    let extras = named(&file["project"]["optional-dependencies"]).into_iter().map(|(extra, list)| (Some(extra), list));
    let mut found = Vec::new();
    for (profile, list) in always.map(|list| (None, list)).chain(extras) {
        let listed = list
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(|one| (one.to_owned(), format!("\"{one}")));
        let keyed = named(&list)
            .into_iter()
            .filter(|entry| entry.1["optional"] != true)
            .map(|(name, _)| (name.clone(), format!("\n{name}")));
        for (requirement, written) in listed.chain(keyed) {
            let offset = plain.find(&written).map(|at| at + 1).or_else(|| plain.find(&requirement)).unwrap_or(0);
            found.extend(python(&requirement, offset, profile.as_deref()));
        }
    }
    found
}
