//! Test runners, and how each spells a test's file and class.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::base::input::keyword;

/// What stands between a file, its groups and a test's title, where the runner has no spelling of its own.
pub(super) const ARROW: &str = " › ";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Runner {
    Pytest,
    Playwright,
    Jest,
    Cypress,
    /// Maven's plugin for unit tests.
    Surefire,
    /// Maven's plugin for integration tests. The same build may run other classes with Surefire.
    Failsafe,
    Gradle,
    Rspec,
    #[default]
    Other,
}

/// What stays together when tests are split into shards.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Unit {
    /// A whole file.
    #[default]
    File,
    /// A class, or a `describe` block.
    Class,
    /// A single test.
    Test,
}

/// Whether it looks like `com.shop.CartTest` or `CartTest$Empty`.
pub(crate) fn is_class_name(name: &str) -> bool {
    let is_identifier = name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c));
    is_identifier && name.rsplit('.').next().is_some_and(|last| last.starts_with(char::is_uppercase))
}

impl Runner {
    const WORDS: [(&str, Runner); 9] = [
        ("pytest", Runner::Pytest),
        ("playwright", Runner::Playwright),
        ("jest", Runner::Jest),
        ("cypress", Runner::Cypress),
        ("surefire", Runner::Surefire),
        ("failsafe", Runner::Failsafe),
        ("gradle", Runner::Gradle),
        ("rspec", Runner::Rspec),
        ("other", Runner::Other),
    ];

    /// Whether it selects tests by the names of JVM classes, and not by files.
    pub(crate) fn is_jvm(self) -> bool {
        matches!(self, Runner::Surefire | Runner::Failsafe | Runner::Gradle)
    }

    pub(crate) fn separator(self) -> &'static str {
        match self {
            Runner::Pytest => "::",
            _ if self.is_jvm() => "#",
            _ => ARROW,
        }
    }

    /// Whether it can be handed a list of such units.
    pub(crate) fn takes(self, unit: Unit) -> bool {
        match self {
            Runner::Pytest | Runner::Playwright | Runner::Other => true,
            Runner::Surefire | Runner::Failsafe | Runner::Gradle => unit != Unit::Test,
            Runner::Jest | Runner::Cypress | Runner::Rspec => unit == Unit::File,
        }
    }

    /// Rewrites an id that was read as `read_as` spells it. A report that does not name its runner gives
    /// `Class › test`, and the same test is `Class#test` to Maven and Gradle.
    pub(crate) fn respell(self, id: &mut Box<str>, read_as: Runner) {
        if self.is_jvm() && read_as == Runner::Other || self == Runner::Other && read_as.is_jvm() {
            *id = id.replacen(read_as.separator(), self.separator(), 1).into();
        }
    }

    /// The start of a test's id that names its unit.
    pub(crate) fn unit_of(self, id: &str, unit: Unit) -> &str {
        let separator = self.separator();
        let end = match (unit, self) {
            // A nested class runs with its outer one. Ids have arrows where the runner was named after the import.
            _ if self.is_jvm() => id.find(['#', '$']).into_iter().chain(id.find(ARROW)).min(),
            (Unit::File, _) => id.find(separator),
            (Unit::Class, Runner::Pytest) => {
                let name = id.find(separator).unwrap_or(id.len());
                id[..id[name..].find('[').map_or(id.len(), |at| name + at)].rfind(separator)
            }
            (Unit::Class, _) => id.rfind(separator),
            (Unit::Test, _) => None,
        };
        &id[..end.unwrap_or(id.len())]
    }

    /// The names that select a test, from its file's to its own.
    pub(crate) fn prefixes(self, id: &str) -> impl Iterator<Item = &str> {
        let inner = id.match_indices(self.separator()).map(|(at, _)| &id[..at]);
        [self.unit_of(id, Unit::File)].into_iter().chain(inner.skip(1)).chain([id])
    }
}

impl TryFrom<String> for Runner {
    type Error = String;

    fn try_from(text: String) -> Result<Runner, String> {
        keyword(&text, "runner", &Self::WORDS)
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(Self::WORDS[*self as usize].0)
    }
}

impl Unit {
    const WORDS: [(&str, Unit); 3] = [("file", Unit::File), ("class", Unit::Class), ("test", Unit::Test)];
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Unit, String> {
        keyword(text, "unit", &Self::WORDS)
    }
}

impl TryFrom<String> for Unit {
    type Error = String;

    fn try_from(text: String) -> Result<Unit, String> {
        text.parse()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(Self::WORDS[*self as usize].0)
    }
}
