//! CI exports, test reports and descriptions of resources, turned into a problem file.

mod cloud_objects;
mod compose;
mod needs;
mod pipeline;
mod resources;
mod write;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::base::input::{InputError, Source};
use crate::base::units::{Millis, Size};
use crate::history::{Document, History, Measured, Unit};
use crate::problem::{MatrixRequest, Overrides, Problem};

/// What the files do not say themselves.
#[derive(Debug, Clone, Default)]
pub struct Import {
    /// The size of the machine that the times were measured on.
    pub machine: Option<Size>,
    /// The longest that a run may take.
    pub deadline: Option<Millis>,
    /// What stays together in a shard.
    pub unit: Option<Unit>,
    /// The CI jobs that run the reported tests; `*` stands for any text. By default they are told by name and time.
    pub test_jobs: Vec<String>,
}

/// A problem file's text, and what went into it. Serialised, it is the output of `--dry-run`.
#[derive(Debug, Clone, Serialize)]
pub struct Imported {
    /// The problem file.
    #[serde(skip)]
    pub toml: String,
    /// The format of the tests or, if there are none, of the jobs or the resources.
    pub kind: &'static str,
    /// How many of them ran.
    pub items: usize,
    /// Their total time in a run.
    pub seconds: f64,
    /// Each file.
    pub files: Vec<FileSummary>,
    /// What was ignored and assumed.
    pub remarks: Vec<String>,
}

/// What one file was read as.
#[derive(Debug, Clone, Serialize)]
pub struct FileSummary {
    /// Its path.
    pub file: String,
    /// Its format.
    pub kind: &'static str,
}

/// What a job may deploy. Whatever is absent is unknown.
#[derive(Debug, Clone, Default)]
struct Resource {
    name: String,
    /// vCPUs, and GiB of memory and of storage.
    needs: [Option<f64>; 3],
    /// How many of it every job deploys. Absent where the files do not say.
    copies: Option<u64>,
    is_container: bool,
    /// The jobs that are known to deploy it, and how many each does.
    users: std::collections::BTreeMap<String, u64>,
}

enum Content {
    Measured(Measured),
    Compose(Vec<compose::Service>),
    Resources(Vec<Resource>),
    Offers(Vec<cloud_objects::CloudObject>),
}

/// Everything that was read.
#[derive(Default)]
struct Draft {
    history: History,
    resources: Vec<Resource>,
    offers: Vec<cloud_objects::CloudObject>,
    remarks: Vec<String>,
}

fn read(path: &Path) -> Result<(&'static str, Content), InputError> {
    let document = Document::open(path)?;
    let fail = |message| InputError::new(format!("{}: {message}", path.display()));
    let own = match &document {
        Document::Json(_, values) if cloud_objects::is_one(&values[0]) => {
            Some(("retorch-cloud-objects", Content::Offers(cloud_objects::read(&values[0]).map_err(fail)?)))
        }
        Document::Json(_, values) if resources::is_one(&values[0]) => {
            Some(("retorch-resources", Content::Resources(resources::read(&values[0]).map_err(fail)?)))
        }
        Document::Text(source) if compose::is_one(source) => {
            Some(("compose", Content::Compose(compose::read(source, path).map_err(fail)?)))
        }
        Document::Text(source) => needs::read(source)?.map(|resources| ("needs", Content::Resources(resources))),
        _ => None,
    };
    own.map_or_else(|| document.measured().map(|measured| (measured.kind, Content::Measured(measured))), Ok)
}

/// Recognises each file, and writes one problem from them all. Files with the same jobs or tests are further runs.
pub fn import(paths: &[PathBuf], options: &Import) -> Result<Imported, InputError> {
    let paths = paths.iter().unique().collect_vec();
    let contents: Vec<_> = paths.par_iter().map(|path| read(path)).collect::<Vec<_>>().into_iter().try_collect()?;
    let summary = |(path, (kind, _)): (&&PathBuf, &(&'static str, Content))| FileSummary {
        file: path.display().to_string(),
        kind,
    };
    let files = paths.iter().zip(&contents).map(summary).collect_vec();
    let weight = |content: &Content| match content {
        Content::Measured(measured) => usize::from(measured.tests.is_none()),
        Content::Compose(_) | Content::Resources(_) => 2,
        Content::Offers(_) => 3,
    };
    let kind =
        contents.iter().min_by_key(|file| weight(&file.1)).ok_or_else(|| InputError::new("give at least one file"))?.0;

    let (mut draft, mut measured, mut services) = (Draft::default(), Vec::new(), Vec::new());
    for (_, content) in contents {
        match content {
            Content::Measured(file) => measured.push(file),
            Content::Compose(more) => services.extend(more),
            Content::Resources(more) => draft.resources.extend(more),
            Content::Offers(more) => draft.offers.extend(more),
        }
    }
    let remarks = measured.iter().flat_map(|file| file.remarks.iter().map(|remark| format!("{}: {remark}", file.file)));
    draft.remarks = remarks.collect();
    draft.history = History::merge(measured)?;
    draft.resources.extend(compose::merge(services, &mut draft.remarks));
    draft.resources = draft.resources.into_iter().unique_by(|resource| resource.name.clone()).collect();
    let (noun, (items, seconds)) = match &draft.history.tests {
        Some(tests) => ("test", tests.ran),
        None if !draft.history.runs.is_empty() => ("job", draft.history.jobs_ran()),
        None if !draft.resources.is_empty() => ("resource", (draft.resources.len(), 0.0)),
        None => ("offer", (draft.offers.len(), 0.0)),
    };
    let seconds = (seconds * 1e3).round() / 1e3;
    let formats = files
        .iter()
        .map(|file| file.kind)
        .sorted()
        .dedup_with_count()
        .map(|(count, kind)| format!("{count} {kind}"))
        .join(", ");
    let has_jobs = matches!(noun, "test" | "job");
    let time = if has_jobs { format!(", {} in a run", Millis::SECOND.scaled(seconds)) } else { String::new() };
    draft
        .remarks
        .insert(0, format!("Read {items} {noun}{}{time}. Files: {formats}.", if items == 1 { "" } else { "s" }));

    let toml = write::problem(&mut draft, options, &files)?;
    if has_jobs {
        let no_matrix = |_: &MatrixRequest| Err(InputError::new("an import writes no [matrix]"));
        Problem::read(&Source::new("problem", &toml), Path::new(""), &Overrides::default(), no_matrix)
            .map_err(|error| InputError::new(format!("the imported problem is not valid: {error}")))?;
    } else {
        draft.remarks.push("These files hold no times: import them together with timings, or add [[jobs]].".to_owned());
    }
    Ok(Imported { toml, kind, items, seconds, files, remarks: draft.remarks })
}
