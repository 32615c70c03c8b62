use std::time::Instant;

use clap::Args;
use testimate::{Millis, Options, breakeven};

use super::arguments::{Input, Search};
use super::watch::watch;
use super::{Failure, Output};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The longest that a run may take, for the comparison across offers; replaces the file's
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Millis>,
    #[command(flatten)]
    search: Search,
}

impl Arguments {
    pub(super) fn run(self, began: Instant) -> Result<Output, Failure> {
        let problem = self.input.problem()?;
        let options = Options { deadline: self.deadline, ..self.search.options(began) };
        let result = watch(&options, || breakeven(&problem, &options))?;
        Ok(self.input.output(result.render(self.input.format), &result.context.notes, None::<String>))
    }
}
