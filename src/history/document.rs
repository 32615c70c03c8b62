//! Finding files, and telling their formats apart.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use super::measured::Measured;
use super::usage::UsageRow;
use super::{github, gitlab, jenkins, junit, playwright, retorch, splitters, table, usage};
use crate::base::input::{InputError, Source, Stream};

/// A file, parsed as far as is needed to tell its kind.
pub(crate) enum Document {
    Xml(Stream),
    /// GitHub's jobs or runs, which may be too many to hold as text.
    Github(Stream),
    /// Pages that were saved one after another are several values.
    Json(String, Vec<Value>),
    Text(Source),
}

impl Document {
    pub(crate) fn open(path: &Path) -> Result<Document, InputError> {
        let stream = Stream::open(path)?;
        if stream.head.starts_with('<') {
            return Ok(Document::Xml(stream));
        }
        if stream.is_json() && github::is_listing(&stream.head) {
            return Ok(Document::Github(stream));
        }
        let (is_json, source) = (stream.is_json(), stream.into_source()?);
        if !is_json {
            return Ok(Document::Text(source));
        }
        let values = serde_json::Deserializer::from_str(&source.text).into_iter().collect::<Result<_, _>>();
        let values = values.map_err(|error| InputError::new(format!("{} is not valid JSON: {error}", source.name)))?;
        Ok(Document::Json(source.name, values))
    }

    /// Its rows of minutes, if it is GitHub's usage report.
    pub(crate) fn usage(&self) -> Result<Option<Vec<UsageRow>>, InputError> {
        match self {
            Document::Text(source) => usage::read_table(source),
            Document::Json(name, values) => {
                usage::read_json(values).map_err(|message| InputError::new(format!("{name}: {message}")))
            }
            Document::Xml(_) | Document::Github(_) => Ok(None),
        }
    }

    /// A file in which nothing ran is refused, unless it is one of many: a JVM build has a report for each class, a
    /// disabled one included, and a CI system has a listing for each run.
    pub(crate) fn measured(self) -> Result<Measured, InputError> {
        let (file, measured) = match self {
            Document::Xml(stream) => (stream.name.clone(), junit::read(stream)),
            Document::Github(stream) => (stream.name.clone(), github::read(stream)),
            Document::Json(name, values) => (name, read_json(values)),
            Document::Text(source) => {
                let measured = retorch::read(&source)?.map_or_else(|| table::read(&source), Ok)?;
                (source.name, Ok(measured))
            }
        };
        let measured = measured.map_err(|message| InputError::new(format!("{file}: {message}")))?;
        let measured = Measured { file, ..measured };
        let is_one_of_many = ["github", "gitlab", "jenkins"].contains(&measured.kind)
            || measured.tests.as_ref().is_some_and(|report| report.runner.is_jvm());
        if measured.is_empty() && !is_one_of_many {
            return Err(measured.nothing_ran());
        }
        Ok(measured)
    }
}

fn read_json(values: Vec<Value>) -> Result<Measured, String> {
    let flatten = |value| if let Value::Array(items) = value { items } else { vec![value] };
    let items: Vec<Value> = values.into_iter().flat_map(flatten).collect();
    let has = |key: &str| items.first().and_then(|first| first.get(key)).is_some_and(|value| !value.is_number());
    match () {
        () if has("suites") => playwright::read(items),
        () if has("durations") => splitters::cypress(items),
        () if has("stage") => gitlab::read(items),
        () if has("stages") => jenkins::read(items),
        () => splitters::by_name(items),
    }
}

pub(crate) fn read_all(paths: &[PathBuf]) -> Result<Vec<Measured>, InputError> {
    files_in(paths)?.par_iter().map(|path| Document::open(path)?.measured()).collect::<Vec<_>>().into_iter().collect()
}

/// The same paths, each once, with the files of a folder in its place. A command line holds too few for a long history.
pub(crate) fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let unreadable = |error| InputError::new(format!("cannot read {}: {error}", path.display()));
        let entries: Vec<_> = path.read_dir().and_then(Iterator::collect).map_err(unreadable)?;
        let is_data = |file: &PathBuf| {
            let extension = file.extension().unwrap_or_default();
            ["json", "xml", "csv"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        };
        let found = entries.iter().map(std::fs::DirEntry::path).filter(is_data).sorted_unstable();
        if found.len() == 0 {
            return Err(InputError::new(format!("the folder {} holds no JSON, XML or CSV file", path.display())));
        }
        files.extend(found);
    }
    Ok(files.into_iter().unique().collect())
}

/// The files that patterns such as `runs/*.csv` name, from `folder`. Each pattern must name one.
pub(crate) fn find_files(patterns: &[String], folder: &Path) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::new();
    for pattern in patterns {
        let escaped = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let mut found = vec![folder.join(pattern)];
        if !found[0].is_file() {
            let paths = glob::glob(&escaped.to_string_lossy()).map_err(|error| format!("`{pattern}`: {error}"))?;
            found = paths.flatten().filter(|path| path.is_file()).collect();
        }
        if found.is_empty() {
            return Err(format!("no file matches {}", folder.join(pattern).display()));
        }
        files.extend(found);
    }
    Ok(files.into_iter().unique().collect())
}
