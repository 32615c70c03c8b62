use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::{InputError, suggest};

pub(crate) const LARGEST_FILE: u64 = 128 << 20;

/// The text of one file, under the name by which errors call it.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn new(name: &str, text: &str) -> Source {
        Source { name: name.to_owned(), text: text.to_owned() }
    }

    pub(crate) fn read(path: &Path) -> Result<Source, InputError> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| InputError::new(format!("cannot read {name}: {error}")))?;
        Source::from_reader(name, file)
    }

    pub(super) fn from_reader(name: String, reader: impl Read) -> Result<Source, InputError> {
        let mut bytes = Vec::new();
        (reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| InputError::new(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(InputError::new(format!("{name} is past the limit of {} MiB", LARGEST_FILE >> 20)));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Source { name, text: text.into_owned() };
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(source.error(at..at, "this is not UTF-8 text: save the file as UTF-8"));
        }
        Ok(source)
    }

    /// Refuses a file with too many `[[table]]` entries before the time is spent on parsing it.
    pub(crate) fn limit_tables(&self, table: &str, limit: usize) -> Result<(), InputError> {
        let header = format!("[[{table}]]");
        self.limit(table, self.text.lines().filter(|line| line.trim_start().starts_with(&header)).count(), limit)
    }

    /// Refuses a file of another kind, which `[[table]]` gives away.
    pub(crate) fn refuse_table(&self, table: &str, message: &str) -> Result<(), InputError> {
        self.text.find(&format!("\n[[{table}]]")).map_or(Ok(()), |at| Err(self.error(at + 1..at + 1, message)))
    }

    /// The name without its folder and extension.
    pub(crate) fn stem(&self) -> String {
        Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// An error about something that the file lacks.
    pub(crate) fn error_at_end(&self, message: &str) -> InputError {
        let end = self.text.trim_end().len();
        self.error(end..end, message)
    }

    pub(crate) fn limit(&self, what: &str, count: usize, limit: usize) -> Result<(), InputError> {
        if count > limit {
            return Err(InputError::new(format!("{} has {count} {what}, past the limit of {limit}", self.name)));
        }
        Ok(())
    }

    pub(crate) fn parse_toml<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        toml::from_str(&self.text).map_err(|error| self.error(error.span().unwrap_or(0..0), reword(error.message())))
    }

    /// Converts the text of an optional key, or else `default`, and points any error at the key.
    pub(crate) fn convert_or<T>(
        &self,
        key: &Option<Spanned<String>>,
        default: &str,
        convert: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, InputError> {
        convert(key.as_ref().map_or(default, |text| text.get_ref()))
            .map_err(|message| self.error(key.as_ref().map_or(0..0, Spanned::span), message))
    }

    /// An error about the bytes in `span`, shown with their line.
    pub(crate) fn error(&self, span: Range<usize>, message: impl AsRef<str>) -> InputError {
        let start = self.text.floor_char_boundary(span.start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[line_start..].lines().next().unwrap_or("");
        let number = self.text[..line_start].matches('\n').count() + 1;
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(line_start));
        let marked = AnnotationKind::Primary.span(within(start)..within(span.end.max(start)));
        let snippet = Snippet::source(line).line_start(number).path(&self.name).annotation(marked);
        let report = [Level::ERROR.no_name().primary_title(message.as_ref()).element(snippet)];
        InputError::new(Renderer::plain().render(&report))
    }
}

/// Puts serde's complaints in the words of a file, with the nearest known key.
fn reword(message: &str) -> String {
    if let Some((key, known)) = message.strip_prefix("unknown field `").and_then(|rest| rest.split_once("`, ")) {
        return format!("unknown key `{key}`: {}", suggest(key, known.split('`').skip(1).step_by(2)));
    }
    match message.strip_prefix("missing field ") {
        Some(key) => format!("the key {key} is missing: add it here"),
        None => message.replace("expected u32", "expected a whole number, zero or more"),
    }
}
