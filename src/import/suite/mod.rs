//! CI exports, test reports and descriptions of resources, turned into a problem file.

mod billed;
mod cloud_objects;
mod compose;
mod needs;
mod pipeline;
mod resources;
mod runners;
mod write;

use std::path::{Path, PathBuf};

pub use billed::{Billed, BilledWorkflow};
use itertools::Itertools;
use rayon::prelude::*;
use runners::Runners;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::base::input::{InputError, Source};
use crate::base::units::{Millis, Size};
use crate::history::{Document, History, Measured, Name, Unit, UsageRow, files_in};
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
    /// How often the suite runs, as in `200/day`, where the files are only a sample.
    pub runs: Option<String>,
    /// The workflow to take, where the listings have several; `*` stands for any text.
    pub workflow: Option<String>,
    /// Each the label of a runner, and the built-in offer that it stands for.
    pub runners: Vec<(String, String)>,
    /// Whether the repository is public. A listing of runs says so by itself.
    pub public: bool,
    /// Where the problem is to find a long history, from its own folder. Without it, the problem holds any history.
    pub history_file: Option<String>,
    /// Only says what the files hold, so that they may be of several workflows.
    pub dry_run: bool,
}

/// A problem file's text, and what went into it. Serialised, it is the output of `--dry-run`.
#[derive(Debug, Clone, Serialize)]
pub struct Imported {
    /// The problem file.
    #[serde(skip)]
    pub toml: String,
    /// The text of [`Import::history_file`], where the problem names it.
    #[serde(skip)]
    pub history: Option<String>,
    /// The format of the tests or, if there are none, of the jobs or the resources.
    pub kind: &'static str,
    /// How many of them ran.
    pub items: usize,
    /// Their total time in a run.
    pub seconds: f64,
    /// What the recorded jobs cost at list prices or, for a usage report alone, what that has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed: Option<Billed>,
    /// The whole of a usage report that was given beside jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Billed>,
    /// Each workflow of the listings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workflows: Vec<BilledWorkflow>,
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
    Usage(Vec<UsageRow>),
}

/// Everything that was read.
struct Draft {
    history: History,
    runners: Runners,
    resources: Vec<Resource>,
    offers: Vec<cloud_objects::CloudObject>,
    remarks: Vec<String>,
}

fn read(path: &Path) -> Result<(&'static str, Content), InputError> {
    let document = Document::open(path)?;
    let fail = |message| InputError::new(format!("{}: {message}", path.display()));
    if let Some(rows) = document.usage()? {
        return Ok(("github-usage", Content::Usage(rows)));
    }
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
    let (mut draft, mut imported) = survey(paths, options)?;
    if let Some(reason) = draft.history.select_workflow(None, "Choose one with --workflow.").err() {
        return if options.dry_run { Ok(imported) } else { Err(reason) };
    }
    let written = write::problem(&mut draft, options, &imported.files)?;
    if draft.history.runs.is_empty() && draft.history.tests.is_none() {
        draft.remarks.push("These files hold no times: import them together with timings, or add [[jobs]].".to_owned());
    } else {
        let no_matrix = |_: &MatrixRequest| Err(InputError::new("an import writes no [matrix]"));
        Problem::read(&Source::new("problem", &written.to_check), Path::new(""), &Overrides::default(), no_matrix)
            .map_err(|error| InputError::new(format!("the imported problem is not valid: {error}")))?;
    }
    imported.remarks.extend(draft.remarks);
    Ok(Imported { toml: written.toml, history: written.history, ..imported })
}

/// Reports of overlapping days repeat each other's rows, whereas equal rows within one report are different users'.
fn add_usage(known: &mut Vec<UsageRow>, more: Vec<UsageRow>) {
    let key = |row: &UsageRow| {
        let names = [&row.repository, &row.workflow_name, &row.workflow_path].map(Clone::clone);
        Some((row.day?, names, row.minutes.to_bits(), row.gross.to_bits()))
    };
    let seen: FxHashSet<_> = known.iter().filter_map(key).collect();
    known.extend(more.into_iter().filter(|row| key(row).is_none_or(|key| !seen.contains(&key))));
}

/// Reads the files, and says what they hold.
fn survey(paths: &[PathBuf], options: &Import) -> Result<(Draft, Imported), InputError> {
    let paths = files_in(paths)?;
    let contents: Vec<_> = paths.par_iter().map(|path| read(path)).collect::<Vec<_>>().into_iter().try_collect()?;
    let summary = |(path, (kind, _)): (&PathBuf, &(&'static str, Content))| FileSummary {
        file: path.display().to_string(),
        kind,
    };
    let files = paths.iter().zip(&contents).map(summary).collect_vec();
    let weight = |content: &Content| match content {
        Content::Measured(measured) => usize::from(measured.tests.is_none()),
        Content::Compose(_) | Content::Resources(_) => 2,
        Content::Offers(_) | Content::Usage(_) => 3,
    };
    let kind =
        contents.iter().min_by_key(|file| weight(&file.1)).ok_or_else(|| InputError::new("give at least one file"))?.0;

    let (mut measured, mut services, mut resources, mut offers): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = Default::default();
    let mut usage: Option<Vec<UsageRow>> = None;
    for (_, content) in contents {
        match content {
            Content::Measured(file) => measured.push(file),
            Content::Compose(more) => services.extend(more),
            Content::Resources(more) => resources.extend(more),
            Content::Offers(more) => offers.extend(more),
            Content::Usage(more) => add_usage(usage.get_or_insert_default(), more),
        }
    }
    let mut remarks = remarks_of(&measured);
    let mut history = History::merge(measured)?;
    if options.workflow.is_some() {
        history.select_workflow(options.workflow.as_deref(), "")?;
        // What one pattern names is one workflow, as where each run has a title of its own.
        let name = options.workflow.as_deref().filter(|_| history.workflows().len() > 1).map(Name::from);
        history.runs.iter_mut().filter(|_| name.is_some()).for_each(|run| run.workflow.clone_from(&name));
    }
    resources.extend(compose::merge(services, &mut remarks));
    let resources = resources.into_iter().unique_by(|resource| resource.name.clone()).collect_vec();
    let runners = Runners::new(&history, options)?;
    let (noun, (items, seconds)) = match (&history.tests, &usage) {
        (Some(tests), _) => ("test", tests.ran),
        _ if !history.runs.is_empty() => ("job", history.jobs_ran()),
        _ if !resources.is_empty() => ("resource", (resources.len(), 0.0)),
        (_, Some(rows)) => ("row", (rows.len(), 0.0)),
        _ => ("offer", (offers.len(), 0.0)),
    };
    let seconds = (seconds * 1e3).round() / 1e3;
    let formats = files.iter().map(|file| file.kind).sorted().dedup_with_count();
    let formats = formats.map(|(count, kind)| format!("{count} {kind}")).join(", ");
    let has_jobs = matches!(noun, "test" | "job");
    let time = if has_jobs { format!(", {} in a run", Millis::SECOND.scaled(seconds)) } else { String::new() };
    remarks.insert(0, format!("Read {items} {noun}{}{time}. Files: {formats}.", if items == 1 { "" } else { "s" }));
    remarks.extend(history.waits());
    let reported = usage.as_ref().map(Billed::of_usage);
    let mut imported = Imported {
        toml: String::new(),
        history: None,
        billed: Billed::of_runs(&history.runs, &runners).or(reported.filter(|_| !has_jobs)),
        usage: reported.filter(|_| has_jobs),
        workflows: billed::by_workflow(&history, &runners, usage.as_deref()),
        kind,
        items,
        seconds,
        files,
        remarks,
    };
    imported.remarks.extend(imported.bills_in_words());
    if history.workflows().len() > 1 {
        imported.remarks.extend(history.gaps.clone());
    }
    Ok((Draft { history, runners, resources, offers, remarks: Vec::new() }, imported))
}

/// Each with its file's name. Of many files, only the first few speak.
fn remarks_of(files: &[Measured]) -> Vec<String> {
    const MOST_SHOWN: usize = 12;
    let all = files.iter().flat_map(|file| file.remarks.iter().map(move |remark| (&file.file, remark)));
    let all = all.collect_vec();
    let shown = all.iter().take(MOST_SHOWN).map(|(file, remark)| format!("{file}: {remark}"));
    shown
        .chain((all.len() > MOST_SHOWN).then(|| format!("Further remarks like these: {}.", all.len() - MOST_SHOWN)))
        .collect()
}
