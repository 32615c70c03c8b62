//! Docker Compose files, for what their services may use at most.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::Resource;
use crate::base::input::Source;
use crate::base::units::{Capacity, parse_amount, to_natural};

/// What one file says of a service. A later file overrides it key by key.
pub(super) struct Service {
    name: String,
    cpu: Option<f64>,
    memory: Option<f64>,
    replicas: Option<u64>,
    has_profile: bool,
    unset: Vec<String>,
}

pub(super) fn is_one(source: &Source) -> bool {
    source.text.lines().any(|line| line.starts_with("services:") || line.starts_with("include:"))
}

/// Variables come from the `.env` beside the file.
pub(super) fn read(source: &Source, path: &Path) -> Result<Vec<Service>, String> {
    read_nested(source, path, 0)
}

fn included(file: &Value, path: &Path, depth: usize) -> Result<Vec<Service>, String> {
    const DEEPEST: usize = 5;
    let entries = file["include"].as_array().into_iter().flatten().map(|entry| entry.get("path").unwrap_or(entry));
    let names = entries.flat_map(|entry| entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice));
    let read = |name: &str| {
        if depth == DEEPEST {
            return Err(format!("`include` goes more than {DEEPEST} files deep"));
        }
        let path = path.with_file_name(name);
        read_nested(&Source::read(&path).map_err(|error| error.to_string())?, &path, depth + 1)
    };
    names.filter_map(Value::as_str).map(read).flatten_ok().collect()
}

fn read_nested(source: &Source, path: &Path, depth: usize) -> Result<Vec<Service>, String> {
    let file: Value = serde_saphyr::from_str(&source.text).map_err(|error| error.to_string())?;
    let beside = Source::read(&path.with_file_name(".env")).map(|source| source.text).unwrap_or_default();
    let pairs =
        beside.lines().filter_map(|line| line.trim_start_matches("export ").split(" #").next()?.split_once('='));
    let variables: BTreeMap<&str, &str> =
        pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\'']))).collect();

    let service = |(name, keys): (&String, &Value)| {
        let mut unset = Vec::new();
        let mut text = |values: [&Value; 2]| {
            let stated = values.into_iter().find(|value| !value.is_null())?;
            let stated = stated.as_str().map_or_else(|| stated.to_string(), str::to_owned);
            resolve(&stated, &variables).map_err(|variable| unset.push(variable)).ok()
        };
        let limits = &keys["deploy"]["resources"]["limits"];
        let (cpu, memory) = (text([&limits["cpus"], &keys["cpus"]]), text([&limits["memory"], &keys["mem_limit"]]));
        let replicas = text([&keys["deploy"]["replicas"], &keys["scale"]]).and_then(|count| count.parse().ok());
        let amount = |text: Option<String>, capacity: Capacity| {
            let read = |text: String| match text.trim_end_matches(['b', 'B']).parse::<f64>() {
                Ok(bytes) if capacity == Capacity::Memory => Ok(bytes / f64::from(1 << 30)),
                _ => parse_amount(&text, capacity)
                    .map(to_natural)
                    .map_err(|message| format!("in service `{name}`, {message}")),
            };
            // To Docker, a limit of 0 is no limit.
            text.map(read).transpose().map(|amount| amount.filter(|&amount| amount > 0.0))
        };
        Ok(Service {
            name: name.clone(),
            cpu: amount(cpu, Capacity::Cpu)?,
            memory: amount(memory, Capacity::Memory)?,
            replicas,
            has_profile: keys["profiles"].as_array().is_some_and(|profiles| !profiles.is_empty()),
            unset,
        })
    };
    let own = file["services"].as_object().into_iter().flatten().map(service);
    let services: Vec<Service> =
        included(&file, path, depth)?.into_iter().map(Ok).chain(own).collect::<Result<_, String>>()?;
    if services.is_empty() { Err("there are no services".to_owned()) } else { Ok(services) }
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`, or gives the name that has no value.
fn resolve(text: &str, variables: &BTreeMap<&str, &str>) -> Result<String, String> {
    let Some((before, rest)) = text.rsplit_once('$') else { return Ok(text.to_owned()) };
    let (inside, after) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or((rest, ""));
    let (name, rule) = inside.split_at(inside.find([':', '-', '?', '+']).unwrap_or(inside.len()));
    let default = rule.trim_start_matches(':').strip_prefix('-');
    let value = variables.get(name).copied().filter(|value| !value.is_empty() && !value.contains('$')).or(default);
    resolve(&format!("{before}{}{after}", value.ok_or(name)?), variables)
}

pub(super) fn merge(services: Vec<Service>, remarks: &mut Vec<String>) -> Vec<Resource> {
    let unset = services.iter().flat_map(|service| &service.unset).unique().join(", ");
    remarks.extend(
        (!unset.is_empty()).then(|| format!("Limits that come from {unset} are unknown: set these in `.env`.")),
    );
    let resource = |name: &String| {
        let files = || services.iter().rev().filter(|service| service.name == *name);
        let replicas = files().find_map(|service| service.replicas).unwrap_or(1);
        Resource {
            name: name.clone(),
            needs: [files().find_map(|service| service.cpu), files().find_map(|service| service.memory), None],
            copies: Some(if files().any(|service| service.has_profile) { 0 } else { replicas }),
            is_container: true,
            ..Resource::default()
        }
    };
    services.iter().map(|service| &service.name).unique().map(resource).collect()
}
