//! Resource templates, and the aspects that are woven into them at their join points.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::folder::files_under;
use crate::base::input::{InputError, Source};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/experiment");
/// Begins a line that is a join point, or in an aspect, the advice for one.
const MARK: &str = "#@ ";

pub(super) struct Templates {
    sources: BTreeMap<String, String>,
    environment: Environment<'static>,
    /// For each join point.
    advice: BTreeMap<String, String>,
}

/// One word for bash, on one line.
fn shell(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:".contains(c)) {
        return text.to_owned();
    }
    let is_plain = !text.contains(|c: char| c.is_control() || "'\\‘’“”".contains(c));
    let escaped = |c: char| match c {
        '\'' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if c.is_control() || "‘’“”".contains(c) => {
            c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect()
        }
        _ => c.to_string(),
    };
    if is_plain { format!("'{text}'") } else { format!("$'{}'", text.chars().map(escaped).join("")) }
}

/// A value as a literal of the file's language, so that no template has to remember to quote.
fn literal(value: &Value, file: &str) -> String {
    let is_shell = !file.ends_with(".tf") && !file.ends_with(".yml");
    match value.as_str() {
        Some(text) if value.is_safe() => text.to_owned(),
        Some(text) if is_shell => shell(text),
        Some(text) if file.ends_with(".yml") => serde_json::Value::from(text.replace('$', "$$")).to_string(),
        Some(text) => serde_json::Value::from(text.replace("${", "$${").replace("%{", "%%{")).to_string(),
        None if matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) => {
            let mut items = value.try_iter().into_iter().flatten().map(|item| literal(&item, file));
            if is_shell { items.join(" ") } else { format!("[{}]", items.join(", ")) }
        }
        None => value.to_string(),
    }
}

fn failure(error: minijinja::Error) -> InputError {
    InputError::new(format!("in a template: {error}"))
}

impl Templates {
    /// Files in `folder` add to the built-in ones, or replace them.
    pub(super) fn load(folder: Option<&Path>) -> Result<Templates, InputError> {
        let files = BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files));
        let name = |path: &Path| path.to_string_lossy().replace('\\', "/");
        let mut sources: BTreeMap<_, _> =
            files.map(|file| (name(file.path()), String::from_utf8_lossy(file.contents()).into_owned())).collect();
        for (relative, path) in folder.map(files_under).transpose()?.unwrap_or_default() {
            sources.insert(name(&relative), Source::read(&path)?.text.replace("\r\n", "\n"));
        }
        let mut environment = Environment::new();
        // `{#` is common in bash.
        let syntax = SyntaxConfig::builder()
            .comment_delimiters("{##", "##}")
            .trim_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.map_err(failure)?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_formatter(|output, state, value| Ok(output.write_str(&literal(value, state.name()))?));
        let known = sources.clone();
        environment.set_loader(move |name| Ok(known.get(name).cloned()));
        Ok(Templates { sources, environment, advice: BTreeMap::new() })
    }

    pub(super) fn source(&self, name: &str) -> Option<&str> {
        self.sources.get(name).map(String::as_str)
    }

    pub(super) fn names<'a>(&'a self, folder: &'a str, extension: &'a str) -> impl Iterator<Item = &'a str> {
        self.sources
            .keys()
            .filter_map(move |name| name.strip_prefix(folder)?.strip_prefix('/')?.strip_suffix(extension))
    }

    fn expand(&self, name: &str, context: &Value) -> Result<String, InputError> {
        self.environment.get_template(name).and_then(|template| template.render(context.clone())).map_err(failure)
    }

    /// Its advice comes after that of earlier aspects.
    pub(super) fn add_aspect(&mut self, name: &str, context: &Value) -> Result<(), InputError> {
        let text = format!("\n{}", self.expand(name, context)?);
        for (point, advice) in text.split(&format!("\n{MARK}")).skip(1).filter_map(|section| section.split_once('\n')) {
            let mark = format!("{MARK}{}", point.trim());
            let resources = self
                .sources
                .iter()
                .filter(|source| !source.0.starts_with("aspects/") && !source.0.starts_with("platforms/"));
            if !resources.flat_map(|source| source.1.lines()).any(|line| line.trim() == mark) {
                return Err(InputError::new(format!(
                    "{name} has advice for `{}`, which is no join point",
                    point.trim()
                )));
            }
            *self.advice.entry(point.trim().to_owned()).or_default() += &format!("{}\n", advice.trim_end());
        }
        Ok(())
    }

    pub(super) fn render(&self, name: &str, context: &Value) -> Result<String, InputError> {
        let woven = |line: &str| {
            let Some((indent, point)) = line.split_once(MARK).filter(|parts| parts.0.trim().is_empty()) else {
                return line.to_owned();
            };
            let advice = self.advice.get(point.trim()).into_iter().flat_map(|advice| advice.lines());
            advice.map(|line| format!("{}{line}\n", if line.is_empty() { "" } else { indent })).collect()
        };
        Ok(self.expand(name, context)?.split_inclusive('\n').map(woven).collect())
    }
}
