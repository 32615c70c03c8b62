//! One option to act on: found now, or read back from a saved result.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::recommend::recommend;
use super::result::{Recommendation, instance_id};
use crate::base::input::InputError;
use crate::base::units::Millis;
use crate::cost::{Bill, bill, choose_copies};
use crate::deployment::{Checked, Deployment, Order, Rules, Violation};
use crate::problem::{Problem, Workload};
use crate::simulate::{Forecast, Times, forecast};
use crate::solver::Options;

/// A valid deployment, and all that is needed to run it or to price it again.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub(crate) deployment: Checked,
    pub(crate) order: Order,
    pub(crate) deadline: Millis,
    pub(crate) overall: f64,
    /// For each job, what selects its tests.
    pub(crate) tests: Vec<Vec<String>>,
}

impl From<&Recommendation> for Chosen {
    fn from(option: &Recommendation) -> Chosen {
        let deployment = option.deployment.clone();
        Chosen {
            order: Order::of(&deployment),
            deadline: option.deadline.unwrap_or(Millis::NEVER),
            overall: option.cost.overall,
            tests: option.jobs.iter().map(|job| job.tests.clone()).collect(),
            deployment,
        }
    }
}

impl Chosen {
    /// Searches, and takes the option of that rank. Without one, says why.
    pub(crate) fn search(
        problem: &Problem,
        options: &Options,
        rank: usize,
    ) -> Result<Result<Chosen, String>, InputError> {
        let result = recommend(problem, &Options { top: options.top.max(rank), ..options.clone() })?;
        match result.no_answer {
            Some(no_answer) => Ok(Err(no_answer.to_string())),
            None => Ok(Ok(Chosen::from(pick(&result.recommendations, rank).map_err(InputError::new)?))),
        }
    }

    /// With its shards, and its times.
    pub(crate) fn workload(&self) -> &Arc<Workload> {
        self.deployment.workload()
    }

    pub(crate) fn instance_ids(&self) -> BTreeMap<String, usize> {
        (0..self.deployment.instances.len()).map(|index| (instance_id(&self.deployment, index), index)).collect()
    }
}

/// The option of that rank, which counts from 1.
pub(super) fn pick<T>(options: &[T], rank: usize) -> Result<&T, String> {
    options.get(rank.wrapping_sub(1)).ok_or_else(|| format!("there is no option {rank}: the last is {}", options.len()))
}

/// What a plan takes and costs when its order is played at the times of `workload`. It keeps the pools that it has.
pub(crate) fn as_played(workload: &Workload, plan: &Deployment, order: &Order) -> Result<(Checked, Bill), Violation> {
    let Forecast { workload: timed, mut deployment } =
        forecast(workload, plan, order.clone(), &workload.demand, Times::Predicted)?;
    choose_copies(&timed, &mut deployment, &timed.demand);
    let deployment = Checked::new(&timed, deployment, Rules::MAY_QUEUE)?;
    let invoice = bill(&deployment, &timed.demand);
    Ok((deployment, invoice))
}
