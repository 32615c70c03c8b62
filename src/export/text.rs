//! Users' text inside shell, YAML and Groovy.

use itertools::Itertools;

/// YAML and Groovy refuse these, or read them as line ends.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One word for the shell. GitHub would expand `${{`, and GitLab `$[[`, before the shell sees any quote.
pub(super) fn shell(text: &str) -> String {
    let escaped = |c: char| match c {
        '\'' => "'\\''".to_owned(),
        '\n' => c.to_string(),
        _ if is_unprintable(c) => {
            format!("'\"$(printf '{}')\"'", c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).join(""))
        }
        _ => c.to_string(),
    };
    format!("'{}'", text.chars().map(escaped).join("").replace("${{", "$''{{").replace("$[[", "$''[["))
}

pub(super) fn one_line(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { ' ' } else { c }).collect()
}

/// A string on one line, for a title.
pub(super) fn yaml(text: &str) -> String {
    serde_json::Value::from(one_line(text)).to_string()
}

/// GitHub expands `${{` within any string, and no escape holds in a workflow's own name.
pub(super) fn github_title(text: &str) -> String {
    yaml(&text.replace("${{", "$ {{"))
}

/// The lines of a YAML block. The template has indented the first, and the others follow it.
pub(super) fn block(text: &str, indent: usize) -> String {
    let margin = |index: usize, line: &str| " ".repeat(if index == 0 || line.is_empty() { 0 } else { indent });
    text.lines().enumerate().map(|(index, line)| margin(index, line) + line).join("\n")
}

/// A string in which nothing is expanded. It is cut within `\u`, which Groovy reads before all else.
pub(super) fn groovy(text: &str) -> String {
    let quote = if text.contains('\n') { "'''" } else { "'" };
    let escaped = text.replace('\\', "\\\\").replace('\'', "\\'").replace("\\u", &format!("\\{quote} + {quote}u"));
    format!("{quote}{escaped}{quote}")
}

/// Lower-case letters, digits and hyphens.
pub(super) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_ascii_lowercase).join("-").chars().take(60).collect()
}
