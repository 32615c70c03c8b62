//! The kinds of cost model.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::input::keyword;

/// Which terms a model may have, and how they are chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    /// Terms of up to three conditions, which add or multiply as cross-validation prefers.
    #[default]
    Auto,
    /// Every main effect.
    Additive,
    /// Main effects and pairs of the options that forward selection keeps.
    NonAdditive,
    /// Those of the non-additive terms with p < 0.001.
    Significant,
}

impl FromStr for ModelKind {
    type Err = String;

    fn from_str(text: &str) -> Result<ModelKind, String> {
        use ModelKind::{Additive, Auto, NonAdditive, Significant};
        keyword(
            text,
            "kind",
            &[("auto", Auto), ("additive", Additive), ("non-additive", NonAdditive), ("significant", Significant)],
        )
    }
}
