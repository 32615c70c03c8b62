//! Users' text inside the TOML that is written.

/// A string on one line.
pub(crate) fn quoted(text: &str) -> String {
    // JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

pub(crate) fn comment(text: &str) -> String {
    let text: String = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let options = textwrap::Options::new(120).initial_indent("# ").subsequent_indent("# ").break_words(false);
    textwrap::fill(&text, options) + "\n"
}

/// A string that keeps its lines.
pub(crate) fn long_text(text: &str) -> String {
    let inside = |line: &str| {
        let line = quoted(line);
        line[1..line.len() - 1].to_owned()
    };
    format!("\"\"\"\n{}\"\"\"", text.split('\n').map(inside).collect::<Vec<_>>().join("\n"))
}
