//! The scenario file.

use std::collections::BTreeMap;
use std::path::Path;

use hyper::Method;
use hyper::header::HeaderName;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::compare::Pattern;
use super::template::{ANY, FROM_COOKIE, FROM_ENVIRONMENT, ORIGIN, Template};
use crate::base::input::{InputError, Source, regex, suggest};
use crate::base::units::{Millis, Number};
use crate::base::wildcard::Wildcard;

pub(super) const FORMAT: u32 = 1;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScenarioFile {
    format: Option<u32>,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    #[schemars(with = "Vec<Entry>")]
    requests: Vec<Spanned<Entry>>,
    #[serde(default)]
    noise: Vec<Noise>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Limits {
    pub(super) each: Option<Millis>,
    pub(super) slowdown: Option<Number>,
    pub(super) margin: Millis,
    pub(super) percentiles: BTreeMap<String, Millis>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Noise {
    request: String,
    fields: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Entry {
    pub(super) session: String,
    pub(super) at: Millis,
    pub(super) took: Millis,
    pub(super) within: Option<Millis>,
    pub(super) request: String,
    pub(super) headers: Vec<String>,
    pub(super) body: Option<String>,
    pub(super) take: Vec<Take>,
    pub(super) expect: Expected,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Take {
    pub(super) name: String,
    pub(super) from: String,
    /// Its value in the capture. Absent for a secret.
    pub(super) was: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Expected {
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<String>,
    pub(super) body: Option<String>,
    pub(super) digest: Option<String>,
}

/// Requests by session, and what each should get.
pub struct Scenario {
    pub(super) name: String,
    pub(super) hosts: Vec<String>,
    pub(super) limits: Limits,
    pub(super) sessions: Vec<(String, Vec<Step>)>,
}

pub(super) struct Step {
    /// As the file has it, and so without secrets.
    pub(super) request: String,
    /// The same for all requests that differ only in their ids and queries.
    pub(super) endpoint: String,
    pub(super) line: usize,
    pub(super) at: Millis,
    pub(super) took: Millis,
    pub(super) within: Option<Millis>,
    pub(super) method: Method,
    pub(super) path: Template,
    pub(super) headers: Vec<(HeaderName, Template)>,
    pub(super) body: Template,
    pub(super) takes: Vec<(Take, Option<regex::bytes::Regex>)>,
    pub(super) pattern: Pattern,
}

impl Step {
    fn new(entry: Entry, line: usize, noise: &[(Wildcard, &[String])]) -> Result<Step, String> {
        let (method, path) = entry
            .request
            .split_once(' ')
            .filter(|parts| parts.1.starts_with('/'))
            .ok_or("write a `request` as in \"GET /items\"")?;
        let header = |line: &String| {
            let (name, value) = line.split_once(':').ok_or("write a header as in \"accept: text/html\"")?;
            Ok((
                name.trim().parse::<HeaderName>().map_err(|_| format!("`{name}` is no name of a header"))?,
                value.trim().to_owned(),
            ))
        };
        let take = |take: Take| {
            let pattern = take
                .from
                .strip_prefix("regex:")
                .map(regex::bytes::Regex::new)
                .transpose()
                .map_err(|error| error.to_string())?;
            Ok((take, pattern))
        };
        let route = path.split('?').next().unwrap_or(path);
        let endpoint = format!("{method} {}", regex!(r"\{\{.*?\}\}|\b\d+\b").replace_all(route, "*"));
        let ignored = noise
            .iter()
            .filter(|noise| noise.0.matches(&endpoint))
            .flat_map(|noise| noise.1)
            .map(|field| Wildcard::new(field));
        let expected_headers = entry.expect.headers.iter().map(header).collect::<Result<_, String>>()?;
        let any = FxHashMap::from_iter([("*".to_owned(), ANY.to_owned())]);
        let expected_body = entry.expect.body.as_deref().map(|body| {
            Template::new(body)?
                .fill([&any, &any])
                .map_err(|name| format!("only {ANY} can stand in `expect`, and not {{{{{name}}}}}"))
        });
        Ok(Step {
            method: method.parse().map_err(|_| format!("`{method}` is no method"))?,
            path: Template::new(path)?,
            headers: entry
                .headers
                .iter()
                .map(|line| header(line).and_then(|(name, value)| Ok((name, Template::new(&value)?))))
                .collect::<Result<_, String>>()?,
            body: Template::new(entry.body.as_deref().unwrap_or_default())?,
            pattern: Pattern::new(
                entry.expect.status,
                expected_headers,
                expected_body.transpose()?,
                entry.expect.digest,
                ignored.collect(),
            ),
            takes: entry.take.into_iter().map(take).collect::<Result<_, String>>()?,
            endpoint,
            line,
            at: entry.at,
            took: entry.took,
            within: entry.within,
            request: entry.request,
        })
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().map(|header| &header.1).chain([&self.path, &self.body]).flat_map(Template::variables)
    }
}

impl Scenario {
    /// Reads what `replay import` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Scenario, InputError> {
        let source = Source::read(path.as_ref())?;
        let file: ScenarioFile = source.parse_toml()?;
        if file.format > Some(FORMAT) || file.requests.is_empty() {
            return Err(source.error_at_end(if file.requests.is_empty() {
                "there are no [[requests]]"
            } else {
                "its format is newer than this program: upgrade it"
            }));
        }
        let noise = file.noise.iter().map(|noise| (Wildcard::new(&noise.request), &noise.fields[..])).collect_vec();
        let mut sessions: Vec<(String, Vec<Step>)> = Vec::new();
        let (mut index_of, mut taken) = (FxHashMap::default(), FxHashSet::default());
        let (mut line, mut counted) = (1, 0);
        for entry in file.requests {
            let (span, entry) = (entry.span(), entry.into_inner());
            (line, counted) =
                (line + source.text[counted.min(span.start)..span.start].matches('\n').count(), span.start);
            let session = *index_of.entry(entry.session.clone()).or_insert(sessions.len());
            sessions.resize_with(sessions.len().max(session + 1), || (entry.session.clone(), Vec::new()));
            let step = Step::new(entry, line, &noise).map_err(|message| source.error(span.clone(), message))?;
            let is_given =
                |name: &str| name == ORIGIN || name.starts_with(FROM_COOKIE) || name.starts_with(FROM_ENVIRONMENT);
            if let Some(name) =
                step.variables().find(|&name| !is_given(name) && !taken.contains(&(session, name.to_owned())))
            {
                let known =
                    suggest(name, sessions[session].1.iter().flat_map(|step| &step.takes).map(|take| &*take.0.name));
                return Err(source.error(span, format!("no earlier request of this session takes `{name}`: {known}")));
            }
            taken.extend(step.takes.iter().map(|take| (session, take.0.name.clone())));
            sessions[session].1.push(step);
        }
        Ok(Scenario { name: source.stem(), hosts: file.hosts, limits: file.limits, sessions })
    }
}
