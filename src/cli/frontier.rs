use std::time::Instant;

use clap::Args;
use testimate::{Millis, Options, frontier};

use super::arguments::{Input, Search};
use super::watch::watch;
use super::{Failure, Output};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The longest deadline to look at; the default is where waiting saves no more
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Millis>,
    #[command(flatten)]
    search: Search,
}

impl Arguments {
    pub(super) fn run(self, began: Instant) -> Result<Output, Failure> {
        let problem = self.input.problem()?;
        let options = Options { deadline: self.deadline, ..self.search.options(began) };
        let result = watch(&options, || frontier(&problem, &options))?;
        Ok(self.input.output(result.render(self.input.format), &result.context.notes, result.no_answer.as_ref()))
    }
}
