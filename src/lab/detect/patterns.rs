//! What gives middleware away, as data.

use std::collections::BTreeMap;
use std::path::PathBuf;

use aho_corasick::AhoCorasick;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::input::{InputError, Source};
use crate::base::wildcard::Wildcard;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct PatternFile {
    services: Vec<Middleware>,
    systems: Vec<System>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Middleware {
    pub(super) name: String,
    pub(super) kind: String,
    /// It runs within the application's process.
    pub(super) embedded: bool,
    pub(super) cpu: Option<f64>,
    pub(super) memory: Option<f64>,
    pub(super) image: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) environment: BTreeMap<String, String>,
    /// Its `type` in an experiment.
    pub(super) component: Option<String>,
    /// What selects it as the value of a setting, or as an image.
    pub(super) words: Vec<String>,
    packages: Vec<String>,
    /// Texts that count in source and in configuration.
    code: Vec<String>,
    /// Texts that count only in configuration.
    configuration: Vec<String>,
    pub(super) files: Vec<String>,
}

/// A way to lay a kind of service out, and the hint that calls for it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct System {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) hint: String,
    pub(super) at_least: f64,
    pub(super) replicas: u32,
}

pub(super) enum Needle {
    Code(usize),
    Configuration(usize),
    Hint,
}

pub(super) struct Patterns {
    pub(super) services: Vec<Middleware>,
    pub(super) systems: Vec<System>,
    packages: Vec<(Wildcard, usize)>,
    pub(super) finder: AhoCorasick,
    /// For each of the finder's patterns.
    pub(super) needles: Vec<Needle>,
}

impl Patterns {
    /// A service whose name is known already gains the patterns, and keeps what the file leaves out.
    pub(super) fn load(files: &[PathBuf]) -> Result<Patterns, InputError> {
        let PatternFile { mut services, mut systems } =
            Source::new("detect.toml", include_str!("../../../templates/detect.toml")).parse_toml()?;
        for path in files {
            let file: PatternFile = Source::read(path)?.parse_toml()?;
            systems.extend(file.systems);
            for new in file.services {
                let is_blank = new.code.iter().chain(&new.configuration).any(String::is_empty);
                match services.iter_mut().find(|known| known.name == new.name) {
                    Some(known) if !is_blank => known.extend(new),
                    None if !is_blank && !new.name.is_empty() && !new.kind.is_empty() => services.push(new),
                    _ => {
                        return Err(InputError::new(format!(
                            "{}: a service needs a `name`, a `kind`, and no empty pattern",
                            path.display()
                        )));
                    }
                }
            }
        }
        let (mut texts, mut needles, mut packages) = (Vec::new(), Vec::new(), Vec::new());
        for (at, service) in services.iter().enumerate() {
            texts.extend(service.code.iter().chain(&service.configuration).cloned());
            needles.extend(
                service
                    .code
                    .iter()
                    .map(|_| Needle::Code(at))
                    .chain(service.configuration.iter().map(|_| Needle::Configuration(at))),
            );
            packages.extend(service.packages.iter().map(|package| (Wildcard::new(&package.to_lowercase()), at)));
        }
        texts.extend(systems.iter().map(|system| format!("@{}", system.hint)));
        needles.extend(systems.iter().map(|_| Needle::Hint));
        let finder = AhoCorasick::builder().match_kind(aho_corasick::MatchKind::LeftmostLongest).build(texts);
        Ok(Patterns {
            services,
            systems,
            packages,
            needles,
            finder: finder.map_err(|error| InputError::new(error.to_string()))?,
        })
    }

    /// `package` is as in `npm:pg`.
    pub(super) fn for_package(&self, package: &str) -> Option<usize> {
        let package = package.to_lowercase();
        self.packages.iter().find(|known| known.0.matches(&package)).map(|known| known.1)
    }

    pub(super) fn for_word(&self, word: &str) -> Option<usize> {
        self.services.iter().position(|service| service.words.iter().any(|own| own.eq_ignore_ascii_case(word)))
    }
}

impl Middleware {
    fn extend(&mut self, new: Middleware) {
        (self.cpu, self.memory, self.port) = (new.cpu.or(self.cpu), new.memory.or(self.memory), new.port.or(self.port));
        (self.image, self.component) = (new.image.or(self.image.take()), new.component.or(self.component.take()));
        self.environment.extend(new.environment);
        self.words.extend(new.words);
        self.packages.extend(new.packages);
        self.code.extend(new.code);
        self.configuration.extend(new.configuration);
        self.files.extend(new.files);
    }
}
