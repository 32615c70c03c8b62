//! The options that several commands share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use testimate::{Filter, Format, InputError, Kind, Millis, Objective, Options, Plan, Problem};

use super::Output;

#[derive(Args)]
pub(super) struct Input {
    /// The problem file; for share, the sharing file
    #[arg(value_name = "FILE")]
    pub(super) path: PathBuf,
    /// Use this catalog in place of the file's: a built-in name or a path; may be repeated
    #[arg(long = "catalog", value_name = "CATALOG")]
    pub(super) catalogs: Vec<String>,
    /// table, json, markdown or csv
    #[arg(long, default_value = "table")]
    pub(super) format: Format,
}

impl Input {
    pub(super) fn problem(&self) -> Result<Problem, InputError> {
        Problem::load_with_catalogs(&self.path, &self.catalogs)
    }

    /// A table holds its own notes. Beside the other formats, they go to standard error.
    pub(super) fn output(&self, data: String, notes: &[String], no_answer: Option<impl ToString>) -> Output {
        let notes =
            notes.iter().filter(|_| self.format == Format::Csv || self.format == Format::Table && no_answer.is_some());
        Output {
            data: if self.format == Format::Table && no_answer.is_some() { String::new() } else { data },
            remarks: no_answer.as_ref().map(ToString::to_string).into_iter().chain(notes.cloned()).collect(),
            is_answer: no_answer.is_none(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "What to search")]
pub(super) struct Scope {
    /// Only these kinds of offer: vm, container, runner
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<Kind>,
    /// Only these providers
    #[arg(long = "provider", value_name = "NAME", value_delimiter = ',')]
    providers: Vec<String>,
    /// Only these offers; * stands for any text
    #[arg(long = "offer", value_name = "NAME", value_delimiter = ',')]
    offers: Vec<String>,
    /// Search for this long, as in 3s. Without it, the same input always gives the same answer
    #[arg(long, value_name = "DURATION")]
    time_limit: Option<Millis>,
    /// Seed for the random choices
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Scope {
    /// The time limit counts from `began`, so that it covers reading the files.
    pub(super) fn options(self, began: Instant) -> Options {
        Options {
            filter: Filter { kinds: self.kinds, providers: self.providers, offers: self.offers },
            time_limit: self
                .time_limit
                .map(|limit| Duration::from_secs_f64(limit.seconds()).saturating_sub(began.elapsed())),
            seed: self.seed,
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub(super) struct Search {
    /// Minimise overall cost or overprovisioning
    #[arg(long, default_value = "overall")]
    objective: Objective,
    /// Only this kind of plan: current, stages or free
    #[arg(long)]
    plan: Option<Plan>,
    /// The most jobs that one run has going at once
    #[arg(long, value_name = "K")]
    max_parallel: Option<usize>,
    #[command(flatten)]
    scope: Scope,
}

impl Search {
    pub(super) fn options(self, began: Instant) -> Options {
        Options {
            objective: self.objective,
            plan: self.plan,
            max_parallel: self.max_parallel,
            ..self.scope.options(began)
        }
    }
}
