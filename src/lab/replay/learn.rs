//! Finding the fields that change by themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::options::Replay;
use super::results::Replayed;
use super::scenario::Scenario;
use super::write;
use crate::base::input::{InputError, regex};

/// No noise could excuse these.
const NEVER_NOISE: [&str; 4] = ["status", "request", "response", "take"];

/// What two runs against a good system have shown.
#[derive(Debug, Clone)]
pub struct Learned {
    /// `[[noise]]` tables to append to the scenario. Empty where there is nothing new.
    pub toml: String,
    /// Each field that is noise now, in words.
    pub remarks: Vec<String>,
    /// A run that failed in more than its fields. Nothing is learned then.
    pub failed: Option<Replayed>,
}

impl Scenario {
    /// Runs twice. The target is known to be good, so each field that differs from the capture is noise.
    pub fn learn(self: &Arc<Scenario>, replay: &Replay) -> Result<Learned, InputError> {
        // By endpoint and field, what each run got there.
        let mut seen: BTreeMap<(&str, String), [BTreeSet<String>; 2]> = BTreeMap::new();
        for round in 0..2 {
            let result = self.replay(replay)?;
            let differences = result
                .attempts
                .iter()
                .flat_map(|attempt| attempt.differences.iter().map(move |difference| (attempt, difference)));
            if result.skipped > 0
                || differences.clone().any(|(_, difference)| NEVER_NOISE.contains(&&*difference.field))
            {
                return Ok(Learned { toml: String::new(), remarks: Vec::new(), failed: Some(result) });
            }
            for (attempt, difference) in differences.filter(|found| found.1.field != "time") {
                let step = &self.sessions[attempt.session as usize].1[attempt.step as usize];
                let field = regex!(r"/\d+\b").replace_all(&difference.field, "/*").into_owned();
                seen.entry((&step.endpoint, field)).or_default()[round].insert(difference.got.clone());
            }
        }
        let by_endpoint = seen.keys().map(|(endpoint, field)| (*endpoint, field.as_str())).into_group_map();
        let remark =
            |((endpoint, field), [first, second]): (&(&str, String), &[BTreeSet<String>; 2])| match first == second {
                true => format!(
                    "{endpoint}: {field} differs from the capture, but not between the runs. Check that it is noise."
                ),
                false => format!(
                    "{endpoint}: {field} is noise, such as {}",
                    first.iter().chain(second).next().map_or("", |got| got.trim())
                ),
            };
        Ok(Learned {
            toml: write::noise(by_endpoint.into_iter().sorted()).to_string(),
            remarks: seen.iter().map(remark).collect(),
            failed: None,
        })
    }
}
