//! One option of a space, and its settings.

use super::rules::{Level, Predicate};
use super::spelling::key;
use crate::base::input::suggest;

#[derive(Debug, Clone)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) settings: Vec<Setting>,
}

#[derive(Debug, Clone)]
pub(super) struct Setting {
    /// Constraints know only the first.
    pub(super) names: Vec<String>,
    pub(super) weight: u32,
    /// Out of range on purpose. A row has at most one such.
    pub(super) is_negative: bool,
}

impl Setting {
    pub(super) fn new(text: &str) -> Setting {
        let weighted = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
        let weighted =
            weighted.and_then(|(text, weight)| Some((text, weight.trim().parse().ok().filter(|&weight| weight > 0)?)));
        let (text, weight) = weighted.unwrap_or((text, 1));
        let names = text.strip_prefix('~').unwrap_or(text).split('|').map(|name| name.trim().to_owned()).collect();
        Setting { names, weight, is_negative: text.starts_with('~') }
    }

    /// Its aliases take turns.
    pub(super) fn shown(&self, turn: usize) -> String {
        format!("{}{}", if self.is_negative { "~" } else { "" }, self.names[turn % self.names.len()])
    }
}

impl Parameter {
    pub(super) fn level_of(&self, text: &str) -> Option<Level> {
        let find =
            |same: &dyn Fn(&String) -> bool| self.settings.iter().position(|setting| setting.names.iter().any(same));
        let shown = self.settings.iter().position(|setting| setting.shown(0) == text);
        shown
            .or_else(|| find(&|name| name == text))
            .or_else(|| find(&|name| key(name) == key(text)))
            .map(|level| level as Level)
    }

    pub(super) fn among(&self, option: usize, is_in: impl Fn(&Setting) -> bool) -> Predicate {
        Predicate::Among(option, self.settings.iter().map(is_in).collect())
    }
}

pub(super) fn find_option(options: &[Parameter], name: &str) -> Result<usize, String> {
    let found = options.iter().position(|option| option.name.to_lowercase() == name.trim().to_lowercase());
    found.ok_or_else(|| {
        format!("there is no option `{name}`: {}", suggest(name, options.iter().map(|option| &*option.name)))
    })
}
