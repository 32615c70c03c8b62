use clap::Args;
use testimate::{Choice, Size, cost};

use super::arguments::Input;
use super::{Failure, Output};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Price this offer in place of today's
    #[arg(long, value_name = "NAME")]
    offer: Option<String>,
    /// Under this billing; the default for another offer is pay-as-you-go
    #[arg(long, value_name = "NAME")]
    billing: Option<String>,
    /// At this size, as in cpu=12,memory=32; the default for another offer is the smallest that holds the plan
    #[arg(long)]
    size: Option<Size>,
    /// On this many VMs
    #[arg(long, value_name = "N")]
    instances: Option<usize>,
    /// With this service, as OFFER or OFFER:BILLING; may be repeated; "none" drops today's
    #[arg(long = "service", value_name = "NAME")]
    services: Vec<String>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Output, Failure> {
        let Arguments { input, offer, billing, size, instances, services } = self;
        let result = cost(&input.problem()?, &Choice { offer, billing, size, instances, services })?;
        Ok(input.output(result.render(input.format), &result.notes, None::<String>))
    }
}
