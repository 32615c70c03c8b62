//! From factors to scenarios, and from components to the order in which they start.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;
use toml::Value;

use super::spec::{Component, Keys, Spec, WORKLOAD, check_variable};
use super::templates::Templates;
use crate::base::input::{InputError, Source, suggest};
use crate::lab::model::{Configurations, Sampling, Space};

const MOST_SCENARIOS: usize = 1000;
/// The columns of the results, after the factors'.
pub(super) const COLUMNS: [&str; 12] = [
    "status",
    "run",
    "job",
    "cpu",
    "setup",
    "teardown",
    "throughput",
    "median_ms",
    "p95_ms",
    "errors",
    "busiest",
    "execution",
];
/// What `import` or the scripts would take for their own.
const TAKEN: [&str; 10] =
    ["instance", "stage", "start", "after", "result", "state", "build", "repetition", "path", "home"];

struct Factor {
    name: String,
    /// The component and its key. Absent for a factor that is only a variable of the workload.
    target: Option<(String, String)>,
    values: Vec<Value>,
}

#[derive(Serialize)]
pub(super) struct PlannedScenario {
    number: usize,
    /// Counts from 1.
    deployment: usize,
    /// As a cell of a CSV file.
    name: String,
    /// Its factors' values, likewise, each followed by a comma.
    cells: String,
    workload: Keys,
    variables: BTreeMap<String, String>,
}

pub(super) struct Design {
    pub(super) header: String,
    pub(super) scenarios: Vec<PlannedScenario>,
    /// Each one's components, with the level at which they start, in that order. The workload is the last.
    pub(super) deployments: Vec<Vec<(usize, Component)>>,
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn csv_line(cells: Vec<String>) -> String {
    let header = cells.into_iter().map(|cell| cell.replace(['\n', '\r'], " ")).collect();
    Configurations { header, rows: Vec::new() }.separated(b',').trim_end().to_owned()
}

fn factors(spec: &Spec, source: &Source, workload: &Component) -> Result<Vec<Factor>, InputError> {
    let mut factors = Vec::new();
    for (name, value) in spec.factors.iter().sorted_by_key(|factor| factor.0.span().start) {
        // Without quotes, `app.nodes` is a table.
        let named = value.as_table().map_or_else(
            || vec![(name.get_ref().clone(), value)],
            |keys| keys.iter().map(|(key, value)| (format!("{}.{key}", name.get_ref()), value)).collect(),
        );
        let factor = |(name, values): (String, &Value)| {
            let values = values.as_array().filter(|values| !values.is_empty() && values.iter().map(plain).all_unique());
            let values = values.ok_or("a factor is a list of different values")?.clone();
            let target = match name.split_once('.') {
                Some((component, key)) if component == WORKLOAD || spec.components.contains_key(component) => {
                    Some((component, key))
                }
                Some((component, _)) => {
                    let known = suggest(component, spec.components.keys().map(|name| &**name.get_ref()));
                    return Err(format!("there is no component `{component}`: {known}"));
                }
                None if workload.settings.contains_key(&name) => Some((WORKLOAD, &*name)),
                None if COLUMNS.iter().chain(&TAKEN).any(|taken| taken.eq_ignore_ascii_case(&name)) => {
                    return Err(format!("`{name}` is taken: rename it"));
                }
                None if workload.settings["command"].as_str() == Some("") => {
                    return Err(format!(
                        "nothing would use `{name}`: {}",
                        suggest(&name, workload.settings.keys().map(String::as_str))
                    ));
                }
                None => check_variable(&name).map(|()| None)?,
            };
            Ok(Factor { target: target.map(|(component, key)| (component.to_owned(), key.to_owned())), name, values })
        };
        factors.extend(
            named
                .into_iter()
                .map(factor)
                .collect::<Result<Vec<_>, String>>()
                .map_err(|message| source.error(name.span(), message))?,
        );
    }
    Ok(factors)
}

/// For each scenario, the position of each factor's value.
fn rows(factors: &[Factor], strength: Option<usize>) -> Result<Vec<Vec<usize>>, InputError> {
    let sizes = factors.iter().map(|factor| factor.values.len()).collect_vec();
    let rows = match strength.filter(|_| !factors.is_empty()) {
        Some(strength) => {
            let array = Space::of_sizes(&sizes).sample(&Sampling { strength, ..Sampling::default() })?.array;
            array.rows.iter().map(|row| row.iter().filter_map(|cell| cell.parse().ok()).collect()).sorted().collect()
        }
        None => sizes.iter().map(|&size| 0..size).multi_cartesian_product().take(MOST_SCENARIOS + 1).collect_vec(),
    };
    let too_many = || {
        InputError::new(format!(
            "that makes more than the limit of {MOST_SCENARIOS} scenarios: give a lower `strength`"
        ))
    };
    Some(rows).filter(|rows| rows.len() <= MOST_SCENARIOS).ok_or_else(too_many)
}

/// A component starts a level after those that it uses, or two after one with replicas.
fn in_order(mut left: Vec<(Range<usize>, Component)>, source: &Source) -> Result<Vec<(usize, Component)>, InputError> {
    for (span, component) in &left {
        for name in &component.uses {
            let others = left.iter().map(|other| &other.1).filter(|other| other.name != WORKLOAD);
            let message = match others.clone().find(|other| other.name == *name) {
                None => format!("there is no component `{name}`: {}", suggest(name, others.map(|other| &*other.name))),
                Some(used) if used.scheme != "http" && ["nginx", "httpd"].contains(&&*component.r#type) => {
                    format!("`{name}` does not speak HTTP")
                }
                Some(_) => continue,
            };
            return Err(source.error(span.clone(), message));
        }
    }
    let (span, workload) = left.pop().expect("the workload is the last");
    let is_http = |name: &String| left.iter().any(|other| other.1.name == *name && other.1.scheme == "http");
    if workload.settings["command"].as_str() == Some("") && !workload.uses.first().is_some_and(is_http) {
        return Err(source.error(span, "give the workload a `target` that speaks HTTP, or a `command`"));
    }
    let mut ordered: Vec<(usize, Component)> = Vec::new();
    while let Some((span, _)) = left.first().cloned() {
        let after = |name: &String| {
            ordered.iter().find(|done| done.1.name == *name).map(|done| done.0 + 1 + done.1.replicas.len().min(1))
        };
        let level =
            |component: &Component| component.uses.iter().try_fold(0, |level, name| Some(after(name)?.max(level)));
        let Some((at, level)) = left.iter().enumerate().find_map(|(at, next)| Some((at, level(&next.1)?))) else {
            let names = left.iter().map(|other| &other.1.name).join(", ");
            return Err(source.error(span, format!("these components use each other in a cycle: {names}")));
        };
        ordered.push((level, left.remove(at).1));
    }
    ordered.push((usize::MAX, workload));
    Ok(ordered)
}

impl Design {
    pub(super) fn new(spec: &Spec, source: &Source, templates: &Templates) -> Result<Design, InputError> {
        let entries = spec.components.iter().map(|(name, keys)| (name.span(), &**name.get_ref(), keys));
        let entries = entries.chain([(spec.workload.span(), WORKLOAD, spec.workload.get_ref())]).collect_vec();
        if let Some((span, ..)) = entries.iter().duplicates_by(|entry| entry.1.to_lowercase()).next() {
            return Err(source.error(span.clone(), "a second component has this name: rename one of them"));
        }
        let build = |span: &Range<usize>, name: &str, keys: &Keys| {
            Component::new(name, keys, templates).map_err(|message| source.error(span.clone(), message))
        };
        let workload = build(&spec.workload.span(), WORKLOAD, spec.workload.get_ref())?;
        let factors = factors(spec, source, &workload)?;
        let header =
            csv_line(factors.iter().map(|factor| factor.name.clone()).chain(COLUMNS.map(str::to_owned)).collect());
        let mut design = Design { header, scenarios: Vec::new(), deployments: Vec::new() };
        for (number, row) in (1..).zip(rows(&factors, spec.strength)?) {
            let chosen = factors.iter().zip(row).map(|(factor, at)| (factor, &factor.values[at])).collect_vec();
            let varied = |(span, name, keys): &(Range<usize>, &str, &Keys)| {
                let own = chosen.iter().filter_map(|(factor, value)| {
                    factor
                        .target
                        .as_ref()
                        .filter(|target| target.0 == *name)
                        .map(|target| (target.1.clone(), (*value).clone()))
                });
                Ok((span.clone(), build(span, name, &(*keys).clone().into_iter().chain(own).collect())?))
            };
            let mut deployment = in_order(entries.iter().map(varied).collect::<Result<_, InputError>>()?, source)?;
            // The workload's own settings need no deployment of their own.
            let settings = std::mem::replace(
                &mut deployment.last_mut().expect("there is a workload").1.settings,
                workload.settings.clone(),
            );
            let at =
                design.deployments.iter().position(|known| *known == deployment).unwrap_or(design.deployments.len());
            design.deployments.extend((at == design.deployments.len()).then_some(deployment));
            let name = chosen.iter().map(|(factor, value)| format!("{}={}", factor.name, plain(value))).join(" ");
            let free = chosen.iter().filter(|chosen| chosen.0.target.is_none());
            design.scenarios.push(PlannedScenario {
                number,
                deployment: at + 1,
                name: csv_line(vec![if name.is_empty() {
                    spec.name.clone().unwrap_or_else(|| source.stem())
                } else {
                    name
                }]),
                cells: chosen.iter().map(|chosen| csv_line(vec![plain(chosen.1)]) + ",").collect(),
                workload: settings,
                variables: free.map(|(factor, value)| (factor.name.clone(), plain(value))).collect(),
            });
        }
        Ok(design)
    }
}
