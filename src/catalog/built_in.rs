//! The catalogs that are compiled in.

use super::{Catalog, Offer, find_offer};
use crate::base::input::Source;

/// A catalog that is compiled in.
pub(crate) struct BuiltIn {
    pub(crate) name: &'static str,
    /// Whether it serves where a problem names none.
    pub(crate) is_default: bool,
    /// Joined, they are its text. A cloud has three: its other offers, its VMs' rules, and the generated list of their types.
    parts: &'static [&'static str],
}

macro_rules! built_in {
    ($name:literal, $is_default:literal, $($file:literal),+) => {
        BuiltIn { name: $name, is_default: $is_default, parts: &[$(include_str!(concat!("../../catalogs/", $file))),+] }
    };
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[
    built_in!("aws", true, "aws/services.toml", "aws/vm-rules.toml", "aws/vm-types.toml"),
    built_in!("gcp", true, "gcp/services.toml", "gcp/vm-rules.toml", "gcp/vm-types.toml"),
    built_in!("azure", true, "azure/services.toml", "azure/vm-rules.toml", "azure/vm-types.toml"),
    built_in!("github", true, "github/private.toml", "github/larger.toml"),
    built_in!("github-public", false, "github/public.toml", "github/larger.toml"),
    built_in!("gitlab", true, "gitlab.toml"),
    built_in!("gitlab-premium", false, "gitlab-premium.toml"),
    built_in!("retorch-2023", false, "retorch-2023.toml"),
];

/// The catalogs that serve where a problem names none.
pub(crate) fn default_names() -> Vec<&'static str> {
    BUILT_IN.iter().filter(|built_in| built_in.is_default).map(|built_in| built_in.name).collect()
}

/// The `[[offers]]` table, without its `types`, under which a built-in cloud sells VMs.
pub(crate) fn vm_rules(provider: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|built_in| built_in.name == provider)?.parts.get(1).copied()
}

impl BuiltIn {
    pub(super) fn source(&self) -> Source {
        Source::new(self.name, &self.parts.concat())
    }
}

/// The catalog that a name stands for in a repository that is public, or is not.
pub(crate) fn for_repository(name: &str, is_public: bool) -> &str {
    if is_public && name.eq_ignore_ascii_case("github") { "github-public" } else { name }
}

/// An offer that is named as `provider/name`, from the first of that provider's catalogs that sells it.
pub(crate) fn built_in_offer(name: &str, is_public: bool) -> Option<Offer> {
    let provider = for_repository(name.split_once('/')?.0, is_public);
    let mut catalogs = BUILT_IN.iter().filter(|built_in| built_in.name.starts_with(provider));
    catalogs.find_map(|built_in| {
        let Catalog { mut offers, .. } = Catalog::parse(&built_in.source()).ok()?;
        find_offer(&offers, name).ok().map(|index| offers.swap_remove(index))
    })
}
