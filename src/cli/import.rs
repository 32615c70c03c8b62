use std::path::PathBuf;

use clap::Args;
use testimate::{Format, Import, Millis, Size, Unit, import};

use super::arguments::pair;
use super::destination::Destination;
use super::{Failure, Output};

#[derive(Args)]
pub(super) struct Arguments {
    /// Test reports, CI jobs, usage reports, timings, Compose files or RETORCH's files, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The machine that the times were measured on, as in cpu=4,memory=16
    #[arg(long, value_name = "SIZE")]
    machine: Option<Size>,
    /// The longest that a run may take, as in 15m
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Millis>,
    /// What stays together in a shard: file, class or test [default: file]
    #[arg(long)]
    unit: Option<Unit>,
    /// The CI jobs that run the reported tests; * stands for any text; may be repeated
    #[arg(long, value_name = "NAME")]
    test_jobs: Vec<String>,
    /// How often the suite runs, as in 200/day, where the files are only a sample
    #[arg(long, value_name = "RATE")]
    runs: Option<String>,
    /// The workflow to take, where the listings have several; * stands for any text
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// The offer that a runner's label stands for, as in ubuntu-big=ubuntu-latest-16-cores; may be repeated
    #[arg(long = "runner", value_name = "LABEL=OFFER", value_parser = pair::<String>)]
    runners: Vec<(String, String)>,
    /// The repository is public, so GitHub's standard runners are free and have 4 vCPUs
    #[arg(long)]
    public: bool,
    /// Only say what the files hold
    #[arg(long)]
    dry_run: bool,
    /// For --dry-run: table, json, markdown, csv or html
    #[arg(long, requires = "dry_run")]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Output, Failure> {
        let Arguments {
            files,
            machine,
            deadline,
            unit,
            test_jobs,
            runs,
            workflow,
            runners,
            public,
            dry_run,
            format,
            destination,
        } = self;
        if !dry_run {
            destination.check()?;
        }
        // A dry run only needs a name, so that no long history is put into the problem.
        let beside = destination.output.as_ref().filter(|path| !path.exists() || path.is_file());
        let beside = beside.map(|path| path.with_extension("runs.csv")).or(dry_run.then(|| "runs.csv".into()));
        let history_file = beside.as_ref().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let options =
            Import { machine, deadline, unit, test_jobs, runs, workflow, runners, public, history_file, dry_run };
        let mut imported = import(&files, &options)?;
        if dry_run {
            return Ok(Output::answer(imported.render(format.unwrap_or_default())));
        }
        if let Some((path, history)) = beside.zip(imported.history) {
            destination.write(&path, history)?;
            imported.remarks.push(format!("Wrote the history to {}.", path.display()));
        }
        destination.deliver(imported.toml, imported.remarks)
    }
}
