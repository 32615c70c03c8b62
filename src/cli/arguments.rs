//! The options that several commands share.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use clap::Args;
use testimate::{Arch, Filter, Format, Kind, Millis, Objective, Options, Overrides, Percent, Plan, Problem, Unit};

use super::{Failure, Output};

#[derive(Args)]
pub(super) struct Input {
    /// The problem file
    #[arg(value_name = "FILE")]
    pub(super) path: PathBuf,
    /// Use this catalog in place of the file's: a built-in name or a path; may be repeated
    #[arg(long = "catalog", value_name = "CATALOG")]
    catalogs: Vec<String>,
    /// Take a share off a provider's or an offer's prices, as in aws=12%; may be repeated
    #[arg(long = "discount", value_name = "NAME=SHARE", value_parser = pair::<Percent>)]
    discounts: Vec<(String, Percent)>,
    /// Replace the price of an hour, as in m7i.xlarge=0.18 or m7i.xlarge:1-year=0.11; may be repeated
    #[arg(long = "price", value_name = "OFFER=PRICE", value_parser = pair::<f64>)]
    prices: Vec<(String, f64)>,
    /// The most jobs that the account runs at once, as in github=25; further ones queue; may be repeated
    #[arg(long, value_name = "PROVIDER=N", value_parser = pair::<u32>)]
    concurrency: Vec<(String, u32)>,
    /// The repository is public, so GitHub's standard runners are free and have 4 vCPUs
    #[arg(long)]
    public: bool,
    /// The chance that a spot instance is taken away within an hour [default: 5%]
    #[arg(long, value_name = "SHARE")]
    interruption_rate: Option<Percent>,
    /// The share of runs that must meet the deadline, where times vary [default: 90%]
    #[arg(long, value_name = "SHARE", value_parser = confidence)]
    confidence: Option<Percent>,
    /// What stays together in a shard: file, class or test [default: file]
    #[arg(long)]
    unit: Option<Unit>,
    /// The strength of the matrix; recommend compares several, as in 2,3
    #[arg(long = "strength", value_name = "T", value_delimiter = ',')]
    pub(super) strengths: Vec<usize>,
    /// table, json, markdown, csv or html
    #[arg(long, default_value = "table")]
    pub(super) format: Format,
}

/// No confidence is as low as 1%, so a bare 95 can only be a percentage.
fn confidence(text: &str) -> Result<Percent, String> {
    text.parse().or_else(|error| format!("{text}%").parse().map_err(|_: String| error))
}

pub(super) fn pair<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.rsplit_once('=').ok_or("write a name, then =, then a value")?;
    Ok((name.trim().to_owned(), value.trim().parse().map_err(|error: T::Err| error.to_string())?))
}

/// One architecture, or all of them.
#[derive(Clone)]
struct Archs(Vec<Arch>);

impl FromStr for Archs {
    type Err = String;
    fn from_str(text: &str) -> Result<Archs, String> {
        Ok(Archs(if text.eq_ignore_ascii_case("any") { vec![Arch::X86_64, Arch::Arm64] } else { vec![text.parse()?] }))
    }
}

impl Input {
    pub(super) fn overrides(&self) -> Overrides {
        Overrides {
            catalogs: self.catalogs.clone(),
            discounts: self.discounts.clone(),
            prices: self.prices.clone(),
            interruption_rate: self.interruption_rate,
            confidence: self.confidence,
            concurrency: self.concurrency.clone(),
            public: self.public,
            unit: self.unit,
            strength: self.strengths.first().copied(),
        }
    }

    pub(super) fn problem(&self) -> Result<Problem, Failure> {
        if self.strengths.len() > 1 {
            return Err(Failure::Usage("only `recommend` compares several strengths: give one".to_owned()));
        }
        Ok(Problem::load_with(&self.path, &self.overrides())?)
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
    /// x86-64, arm64 or any [default: that of the measured machine]
    #[arg(long)]
    arch: Option<Archs>,
    /// Allow spot prices, with their reruns in the bill
    #[arg(long)]
    spot: bool,
    /// Allow burstable and shared-core types
    #[arg(long)]
    burstable: bool,
    /// Allow previous generations
    #[arg(long)]
    previous_generation: bool,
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
            filter: Filter {
                kinds: self.kinds,
                providers: self.providers,
                offers: self.offers,
                archs: self.arch.map(|archs| archs.0).unwrap_or_default(),
                spot: self.spot,
                burstable: self.burstable,
                previous_generation: self.previous_generation,
            },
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
