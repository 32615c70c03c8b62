//! JSON Schemas of the files that users write, and of what the commands print.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::base::input::{InputError, keyword};
use crate::base::units::{Bytes, Count, Millis, Number, Percent, Size};
use crate::catalog::{Arch, CatalogFile, WrittenSizes};
use crate::history::{Runner, Unit};
use crate::lab::{detect, experiment, model, replay};
use crate::{analysis, problem};

/// For a type that reads itself.
macro_rules! described {
    ($($kind:ty: $schema:tt,)*) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).replace(|c: char| !c.is_alphanumeric(), "").into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

described! {
    Millis: { "type": ["number", "string"], "description": "Seconds, or in a file also a duration such as \"1m 30s\"." },
    Count: { "type": ["number", "string"], "minimum": 0, "description": "A number, or thousandths as in \"500m\"." },
    Bytes: { "type": ["number", "string"], "minimum": 0, "description": "GiB, or an amount such as \"512MiB\"." },
    Number: { "type": ["number", "string"], "minimum": 0 },
    Percent: { "type": ["number", "string"], "description": "A share, as in 0.12 or \"12%\"." },
    Size: {
        "type": "object",
        "propertyNames": { "enum": ["cpu", "memory", "storage", "gpu"] },
        "additionalProperties": { "type": ["number", "string"] },
    },
    WrittenSizes<Count>: { "type": ["number", "string", "array", "object"], "description": "One amount, a list, or min, max and step." },
    WrittenSizes<Bytes>: { "type": ["number", "string", "array", "object"], "description": "One amount, a list, or min, max and step." },
    Arch: { "type": "string", "examples": ["x86-64", "arm64"] },
    Runner: { "type": "string", "examples": ["pytest", "playwright", "jest", "cypress", "surefire", "failsafe", "gradle", "rspec", "other"] },
    Unit: { "type": "string", "examples": ["file", "class", "test"] },
}

fn input<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().for_deserialize().into_generator().into_root_schema_for::<T>()
}

fn output<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<T>()
}

type Generator = fn() -> Schema;

const SCHEMAS: [(&str, Generator); 18] = [
    ("problem", input::<problem::ProblemFile>),
    ("catalog", input::<CatalogFile>),
    ("sharing", input::<problem::SharingFile>),
    ("model", input::<model::CostModel>),
    ("patterns", input::<detect::PatternFile>),
    ("spec", input::<experiment::Spec>),
    ("scenario", input::<replay::ScenarioFile>),
    ("recommend", output::<analysis::Recommendations>),
    ("cost", output::<analysis::Context>),
    ("frontier", output::<analysis::Frontier>),
    ("breakeven", output::<analysis::Breakevens>),
    ("share", output::<analysis::Shares>),
    ("report", output::<analysis::Study>),
    ("check", output::<analysis::Check>),
    ("verify", output::<model::Verified>),
    ("detect", output::<detect::Detected>),
    ("experiment", output::<experiment::Outcome>),
    ("replay", output::<replay::Replayed>),
];

/// The JSON Schema of a kind of file, such as `problem`, or of a command's JSON, such as `recommend`.
pub fn schema(name: &str) -> Result<String, InputError> {
    Ok(format!("{:#}\n", keyword(name, "schema", &SCHEMAS).map_err(InputError::new)?().as_value()))
}
