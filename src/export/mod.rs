//! An option as a pipeline that can be committed, and its shards as lists. One file for each format.

mod github;
mod gitlab;
mod jenkins;
mod pipeline;
mod shards;
mod text;

use std::path::PathBuf;
use std::str::FromStr;

use pipeline::Pipeline;

use crate::analysis::{Chosen, Saved, choose};
use crate::base::input::{InputError, keyword};
use crate::problem::Problem;
use crate::solver::Options;

/// What to write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A GitHub Actions workflow.
    Github,
    /// A `.gitlab-ci.yml`.
    Gitlab,
    /// A scripted Jenkinsfile.
    Jenkins,
    /// Only the shards' lists, and the script that runs one.
    Shards,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let words = [
            ("github", Target::Github),
            ("gitlab", Target::Gitlab),
            ("jenkins", Target::Jenkins),
            ("shards", Target::Shards),
        ];
        keyword(text, "target", &words)
    }
}

/// Which option to write, and as what.
#[derive(Debug, Clone)]
pub struct Export {
    /// The format.
    pub to: Target,
    /// Counts from 1.
    pub rank: usize,
    /// A saved result to take the option from, in place of a search.
    pub from: Option<PathBuf>,
    /// Where the pipeline finds the shards' files, from the repository's root.
    pub shards_folder: PathBuf,
}

/// The texts to write.
#[derive(Debug, Clone, Default)]
pub struct Exported {
    /// Absent for [`Target::Shards`], and where there is no option.
    pub pipeline: Option<String>,
    /// Each file of the shards' folder: its name and its text.
    pub shard_files: Vec<(String, String)>,
    /// What is left to do, and where the pipeline differs from the option.
    pub remarks: Vec<String>,
    /// Why there is no option.
    pub no_answer: Option<String>,
}

/// Writes one of the options that [`recommend`](crate::recommend) gives for the same problem and options.
pub fn export(problem: &Problem, options: &Options, export: &Export) -> Result<Exported, InputError> {
    if export.to == Target::Shards && problem.workload.sharded.is_none() {
        return Err(InputError::new("this problem has no [tests] to split: import a test report"));
    }
    let shard_runner = problem.workload.sharded.as_deref().map(shards::script).transpose()?;
    let chosen = match in_time(problem, options, export)? {
        Ok(chosen) => chosen,
        Err(reason) => return Ok(Exported { no_answer: Some(reason), ..Exported::default() }),
    };
    let shard_files = shard_runner.map(|script| shards::files(&chosen, &script)).unwrap_or_default();
    let folder = export.shards_folder.to_string_lossy().replace('\\', "/");
    let write: fn(&Pipeline) -> Result<String, InputError> = match export.to {
        Target::Github => |pipeline| Ok(github::write(pipeline)),
        Target::Gitlab => gitlab::write,
        Target::Jenkins => |pipeline| Ok(jenkins::write(pipeline)),
        Target::Shards => {
            let count = chosen.tests.iter().filter(|tests| !tests.is_empty()).count();
            let remarks = vec![format!("Run each shard N from 1 to {count} with `sh {folder}/{} N`.", shards::SCRIPT)];
            return Ok(Exported { shard_files, remarks, ..Exported::default() });
        }
    };
    let pipeline = Pipeline::new(&chosen, export.to, &folder);
    Ok(Exported { pipeline: Some(write(&pipeline)?), shard_files, remarks: pipeline.remarks, no_answer: None })
}

/// The option to write. Where its pipeline would be late, the search is repeated for a shorter run.
fn in_time(problem: &Problem, options: &Options, export: &Export) -> Result<Result<Chosen, String>, InputError> {
    const MOST_TRIES: usize = 5;
    let first = match &export.from {
        Some(path) => Ok(Saved { path: path.clone(), rank: export.rank }.load(&problem.workload)?),
        None => choose(problem, options, export.rank)?,
    };
    let Ok(mut chosen) = first else { return Ok(first) };
    let (deadline, mut first_cut) = (chosen.deadline, None);
    for _ in 0..MOST_TRIES {
        let late = pipeline::as_cut(&chosen).filter(|cut| cut.takes > deadline && export.to != Target::Shards);
        let Some(cut) = late else { return Ok(Ok(Chosen { deadline, ..chosen })) };
        let shorter = Options { deadline: Some(chosen.deployment.takes() - (cut.takes - deadline)), ..options.clone() };
        first_cut.get_or_insert(cut.words);
        match export.from.is_none().then(|| choose(problem, &shorter, export.rank)) {
            Some(Ok(Ok(faster))) => chosen = faster,
            _ => break,
        }
    }
    let cut = first_cut.unwrap_or_default();
    Ok(Err(format!("{cut} That misses the deadline of {deadline}: give a later one, or another kind of offer.")))
}
