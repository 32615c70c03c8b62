//! Users' text inside the TOML that is written.

pub(crate) fn comment(text: &str) -> String {
    let text: String = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let options = textwrap::Options::new(120).initial_indent("# ").subsequent_indent("# ").break_words(false);
    textwrap::fill(&text, options) + "\n"
}
