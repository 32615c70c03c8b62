//! Reading users' files, and errors that point into them.

mod decimals;
mod moment;
mod rows;
mod sheet;
mod source;
mod stream;

pub(crate) use decimals::Decimals;
pub(crate) use moment::{looks_like_moment, parse_moments};
pub(crate) use rows::Row;
pub(crate) use sheet::{Sheet, plain};
pub(crate) use source::{LARGEST_FILE, Source};
pub(crate) use stream::Stream;

/// A pattern that is compiled once, over text or over bytes.
macro_rules! compiled {
    ($pattern:literal) => {
        $crate::base::input::regex!($pattern, ::regex::Regex)
    };
    (bytes $pattern:literal) => {
        $crate::base::input::regex!($pattern, ::regex::bytes::Regex)
    };
    ($pattern:literal, $kind:ty) => {{
        static REGEX: std::sync::LazyLock<$kind> =
            std::sync::LazyLock::new(|| <$kind>::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}
pub(crate) use compiled as regex;

/// Input that cannot be used. Its text names the file, the line and the mend.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

impl InputError {
    /// An error that belongs to no line of a file, such as one about an option.
    pub(crate) fn new(message: impl Into<String>) -> InputError {
        InputError(message.into())
    }
}

/// What to write in place of an unknown name: the nearest known one, or else a few of them.
pub(crate) fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 16;
    let known: Vec<&str> = known.into_iter().collect();
    let lower = unknown.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&lower, &name.to_lowercase());
    let nearest = known.iter().rev().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        None => "none is defined".to_owned(),
        Some((likeness, name)) if likeness >= 0.78 => format!("did you mean `{name}`?"),
        Some(_) => {
            let more = if known.len() > LISTED { ", ..." } else { "" };
            format!("choose from `{}`{more}", known[..known.len().min(LISTED)].join("`, `"))
        }
    }
}

/// Reads one of a few fixed words in any letter case.
pub(crate) fn keyword<T: Copy>(text: &str, what: &str, words: &[(&str, T)]) -> Result<T, String> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    found
        .map(|&(_, value)| value)
        .ok_or_else(|| format!("unknown {what} `{text}`: {}", suggest(text, words.iter().map(|(word, _)| *word))))
}

/// A list of texts, of which a single one may be written without brackets.
#[derive(Debug, Default, Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(from = "OneOrManyEntry")]
pub(crate) struct OneOrMany(pub(crate) Vec<String>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
enum OneOrManyEntry {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrManyEntry> for OneOrMany {
    fn from(entry: OneOrManyEntry) -> OneOrMany {
        match entry {
            OneOrManyEntry::One(text) => OneOrMany(vec![text]),
            OneOrManyEntry::Many(texts) => OneOrMany(texts),
        }
    }
}
