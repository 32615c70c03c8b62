//! The system and the processor that a job is built for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::input::keyword;

/// A processor architecture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub enum Arch {
    /// Intel and AMD.
    #[default]
    #[serde(rename = "x86-64")]
    X86_64,
    /// Graviton, Axion, Cobalt and Ampere.
    #[serde(rename = "arm64")]
    Arm64,
}

impl FromStr for Arch {
    type Err = String;
    fn from_str(text: &str) -> Result<Arch, String> {
        let x86 = ["x86-64", "x86_64", "x86", "amd64", "x64", "i386"].map(|word| (word, Arch::X86_64));
        let arm = ["arm64", "aarch64", "arm"].map(|word| (word, Arch::Arm64));
        keyword(text, "architecture", &[&x86[..], &arm].concat())
    }
}

impl TryFrom<String> for Arch {
    type Error = String;
    fn try_from(text: String) -> Result<Arch, String> {
        text.parse()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(if *self == Arch::Arm64 { "arm64" } else { "x86-64" })
    }
}

/// An operating system.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Os {
    #[default]
    Linux,
    Windows,
    Macos,
}

impl TryFrom<String> for Os {
    type Error = String;
    fn try_from(text: String) -> Result<Os, String> {
        keyword(&text, "system", &[("linux", Os::Linux), ("windows", Os::Windows), ("macos", Os::Macos)])
    }
}

impl fmt::Display for Os {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(["Linux", "Windows", "macOS"][*self as usize])
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Platform {
    pub(crate) os: Os,
    pub(crate) arch: Arch,
}

impl Platform {
    /// What the words of a runner's label say, as in `self-hosted,Windows,X64`. Where they say nothing, Linux on x86-64.
    pub(crate) fn of_label(label: &str) -> Platform {
        let label = label.to_lowercase();
        let has = |words: &[&str]| label.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
        let os = match () {
            () if has(&["windows", "win"]) => Os::Windows,
            () if has(&["macos", "mac", "osx", "darwin"]) => Os::Macos,
            () => Os::Linux,
        };
        Platform { os, arch: if has(&["arm", "aarch"]) { Arch::Arm64 } else { Arch::X86_64 } }
    }
}
