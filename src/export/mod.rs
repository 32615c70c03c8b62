//! An option as a pipeline that can be committed, and its shards as lists. One file for each format.

mod github;
mod gitlab;
mod jenkins;
mod pipeline;
mod shards;
mod template;
mod text;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::analysis::{Chosen, Recommendation, Saved};
use crate::base::input::{InputError, keyword};
use crate::base::units::Millis;
use crate::problem::{Problem, Workload};
use crate::solver::Options;
use pipeline::{Cut, Pipeline};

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
    // What is wrong with the request is said before a search is waited for.
    shard_script(&problem.workload, export.to)?;
    let chosen = match &export.from {
        Some(path) => Saved { path: path.clone(), rank: export.rank }.open(problem)?.chosen.map_err(|broken| {
            format!("The saved plan cannot run the problem as it is now: {broken}. Run `recommend` again.")
        }),
        None => search_in_time(problem, options, export)?,
    };
    match chosen {
        Ok(chosen) => write(&chosen, export.to, &export.shards_folder),
        Err(reason) => Ok(Exported { no_answer: Some(reason), ..Exported::default() }),
    }
}

impl Recommendation {
    /// Writes this very option, without another search. `shards_folder` is as in [`Export`].
    ///
    /// ```
    /// use testimate::{Options, Problem, Target, recommend};
    ///
    /// let problem = Problem::from_toml(
    ///     r#"
    ///     catalogs = ["github"]
    ///     jobs = [{ name = "login", execution = "4m", command = "npm test" }]
    ///     "#,
    /// )?;
    /// let best = &recommend(&problem, &Options::default())?.recommendations[0];
    /// let workflow = best.export(Target::Github, ".testimate")?.pipeline.unwrap();
    /// assert!(workflow.contains("npm test"));
    /// # Ok::<(), testimate::InputError>(())
    /// ```
    pub fn export(&self, to: Target, shards_folder: impl AsRef<Path>) -> Result<Exported, InputError> {
        write(&Chosen::from(self), to, shards_folder.as_ref())
    }
}

/// Absent for a workload without tests.
fn shard_script(workload: &Workload, to: Target) -> Result<Option<String>, InputError> {
    if to == Target::Shards && workload.sharded.is_none() {
        return Err(InputError::new("this problem has no [tests] to split: import a test report"));
    }
    workload.sharded.as_deref().map(shards::script).transpose()
}

fn write(chosen: &Chosen, to: Target, shards_folder: &Path) -> Result<Exported, InputError> {
    let (takes, deadline) = (chosen.deployment.takes(), chosen.deadline);
    if let Some(cut) = late_cut(chosen, to).filter(|_| takes <= deadline) {
        return Ok(Exported { no_answer: Some(too_late(&cut, deadline)), ..Exported::default() });
    }
    let shard_files =
        shard_script(chosen.workload(), to)?.map(|script| shards::files(chosen, &script)).unwrap_or_default();
    let folder = shards_folder.to_string_lossy().replace('\\', "/");
    let late = (takes > deadline).then(|| {
        format!("At the problem's present times this plan takes {takes}, and misses its deadline of {deadline}.")
    });
    let format: fn(&Pipeline) -> Result<String, InputError> = match to {
        Target::Github => |pipeline| Ok(github::write(pipeline)),
        Target::Gitlab => gitlab::write,
        Target::Jenkins => |pipeline| Ok(jenkins::write(pipeline)),
        Target::Shards => {
            let count = chosen.tests.iter().filter(|tests| !tests.is_empty()).count();
            let usage = format!("Run each shard N from 1 to {count} with `sh {folder}/{} N`.", shards::SCRIPT);
            let remarks = late.into_iter().chain([usage]).chain(shards::remark(chosen)).collect();
            return Ok(Exported { shard_files, remarks, ..Exported::default() });
        }
    };
    let pipeline = Pipeline::new(chosen, to, &folder);
    let text = format(&pipeline)?;
    Ok(Exported {
        pipeline: Some(text),
        shard_files,
        remarks: late.into_iter().chain(pipeline.remarks).collect(),
        no_answer: None,
    })
}

/// How a pipeline must cut the option's rows of jobs, if that makes it late.
fn late_cut(chosen: &Chosen, to: Target) -> Option<Cut> {
    if to == Target::Shards {
        return None;
    }
    pipeline::as_cut(chosen).filter(|cut| cut.takes > chosen.deadline)
}

fn too_late(cut: &Cut, deadline: Millis) -> String {
    format!("{} That misses the deadline of {deadline}: give a later one, or another kind of offer.", cut.words)
}

/// The option to write. Where its pipeline would be late, the search is repeated for a shorter run.
fn search_in_time(problem: &Problem, options: &Options, export: &Export) -> Result<Result<Chosen, String>, InputError> {
    const MOST_TRIES: usize = 5;
    let first = Chosen::search(problem, options, export.rank)?;
    let Ok(mut chosen) = first else { return Ok(first) };
    let (deadline, mut reason) = (chosen.deadline, None);
    for _ in 0..MOST_TRIES {
        let Some(cut) = late_cut(&chosen, export.to) else { return Ok(Ok(chosen)) };
        let shorter = Options { deadline: Some(chosen.deployment.takes() - (cut.takes - deadline)), ..options.clone() };
        reason.get_or_insert_with(|| too_late(&cut, deadline));
        let Ok(Ok(faster)) = Chosen::search(problem, &shorter, export.rank) else { break };
        chosen = Chosen { deadline, ..faster };
    }
    Ok(Err(reason.unwrap_or_default()))
}
