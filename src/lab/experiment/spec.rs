//! The spec file, and each component's settings once its template has filled the gaps.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use super::machines::MachinesEntry;
use super::templates::Templates;
use crate::base::input::{InputError, OneOrMany, Source, suggest};
use crate::base::units::Millis;

pub(super) const WORKLOAD: &str = "workload";
const MOST_NODES: i64 = 2000;

pub(super) type Keys = BTreeMap<String, Value>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    pub(super) name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(super) platform: Option<Spanned<String>>,
    pub(super) os: Option<String>,
    pub(super) templates: Option<String>,
    #[serde(default)]
    pub(super) aspects: OneOrMany,
    #[serde(default)]
    pub(super) secrets: OneOrMany,
    pub(super) repetitions: Option<std::num::NonZeroU16>,
    pub(super) strength: Option<usize>,
    pub(super) ready_within: Option<Millis>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, BTreeMap<String, serde_json::Value>>")]
    pub(super) components: BTreeMap<Spanned<String>, Keys>,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub(super) workload: Spanned<Keys>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub(super) factors: BTreeMap<Spanned<String>, Value>,
    #[serde(default)]
    pub(super) ssh: Ssh,
    #[serde(default)]
    pub(super) machines: MachinesEntry,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Ssh {
    pub(super) hosts: Vec<String>,
    /// By which the hosts reach each other, where that differs.
    pub(super) addresses: Vec<String>,
    user: Option<String>,
    port: Option<u16>,
    pub(super) key: Option<String>,
    pub(super) known_hosts: Option<String>,
    install: bool,
}

/// What a template says of its kind of component.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Kind {
    scheme: Option<String>,
    packages: Vec<String>,
    /// The settings that name a file or a folder.
    paths: Vec<String>,
    replicates: bool,
    /// The defaults, which also give the types.
    settings: Keys,
}

#[derive(Deserialize)]
struct Entry {
    r#type: Option<String>,
    nodes: Option<i64>,
    replicas: Option<i64>,
    #[serde(default, alias = "target")]
    uses: OneOrMany,
    #[serde(default)]
    packages: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(flatten)]
    settings: Keys,
}

/// As templates see it.
#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Component {
    pub(super) name: String,
    pub(super) r#type: String,
    pub(super) scheme: String,
    /// What follows the port in its URL.
    path: String,
    pub(super) nodes: Vec<String>,
    pub(super) replicas: Vec<String>,
    pub(super) uses: Vec<String>,
    pub(super) packages: Vec<String>,
    pub(super) paths: Vec<String>,
    env: BTreeMap<String, String>,
    pub(super) settings: Keys,
}

/// A name that a shell can use as it is.
pub(super) fn check_variable(name: &str) -> Result<(), String> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_plain.then_some(()).ok_or_else(|| format!("`{name}` must be letters, digits and _, beginning with a letter"))
}

impl Component {
    pub(super) fn new(name: &str, keys: &Keys, templates: &Templates) -> Result<Component, String> {
        check_variable(name)?;
        let entry: Entry = Value::from(keys.clone())
            .try_into()
            .map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))?;
        let r#type = entry.r#type.as_deref().unwrap_or(name).to_lowercase().replace("mariadb", "mysql");
        let description =
            templates.source(&format!("components/{type}.toml")).filter(|_| (r#type == WORKLOAD) == (name == WORKLOAD));
        let known = || suggest(&r#type, templates.names("components", ".toml").filter(|&name| name != WORKLOAD));
        let description = description.ok_or_else(|| format!("there is no component of `type` {type}: {}", known()))?;
        let kind: Kind = Source::new(&format!("components/{type}.toml"), description)
            .parse_toml()
            .map_err(|error: InputError| error.to_string())?;
        let mut settings = kind.settings;
        for (key, value) in entry.settings {
            let known = || {
                suggest(&key, settings.keys().map(String::as_str).chain(["type", "nodes", "replicas", "uses", "env"]))
            };
            let value = match (settings.get(&key).ok_or_else(|| format!("unknown key `{key}`: {}", known()))?, value) {
                (Value::Integer(_), Value::String(text)) if key == "timeout" => {
                    Value::Integer(text.parse::<Millis>()?.seconds().ceil() as i64)
                }
                (Value::Integer(_), Value::Integer(number)) if number < i64::from(key != "warm_up") => {
                    return Err(format!("`{key}` is too small"));
                }
                (default, value) if default.same_type(&value) => value,
                (default, _) => return Err(format!("`{key}` must be of the type {}", default.type_str())),
            };
            settings.insert(key, value);
        }
        let (nodes, replicas) = (entry.nodes.unwrap_or(1), entry.replicas.unwrap_or(0));
        let text = |key: &str| settings.get(key).and_then(Value::as_str).unwrap_or_default();
        let is_package = |name: &&String| {
            !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let faults = [
            (
                !(1..=MOST_NODES).contains(&nodes) || !(0..=MOST_NODES).contains(&replicas),
                format!("`nodes` must be from 1 to {MOST_NODES}, and `replicas` no more"),
            ),
            (replicas > 0 && !kind.replicates, format!("{type} has no `replicas`: give `nodes`")),
            (nodes > 1 && kind.replicates, format!("{type} has one primary: give `replicas`, not `nodes`")),
            (nodes > 1 && name == WORKLOAD, "the workload runs on one node: raise `clients`".to_owned()),
            (r#type == "command" && text("command").is_empty(), "give the `command` that runs it".to_owned()),
            (
                name == WORKLOAD && (!text("path").starts_with('/') || text("path").contains(['[', '{', '#', ' '])),
                "`path` must begin with /, and be percent-encoded".to_owned(),
            ),
            (!entry.packages.iter().all(|name| is_package(&name)), "`packages` must be names of packages".to_owned()),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(fault.1))?;
        entry.env.keys().try_for_each(|name| check_variable(name))?;
        let names = |numbers: std::ops::RangeInclusive<i64>| numbers.map(|number| format!("{name}-{number}")).collect();
        let database =
            percent_encoding::utf8_percent_encode(text("database"), percent_encoding::NON_ALPHANUMERIC).to_string();
        Ok(Component {
            name: name.to_owned(),
            scheme: kind.scheme.unwrap_or("tcp".to_owned()),
            path: if database.is_empty() { database } else { format!("/{database}") },
            nodes: names(1..=nodes),
            replicas: names(nodes + 1..=nodes + replicas),
            uses: entry.uses.0.into_iter().unique().collect(),
            packages: ["procps".to_owned()].into_iter().chain(kind.packages).chain(entry.packages).collect(),
            paths: kind.paths,
            env: entry.env,
            r#type,
            settings,
        })
    }
}
