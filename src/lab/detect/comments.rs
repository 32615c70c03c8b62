//! Taking comments out of a file.

#[derive(Clone, Copy)]
pub(super) struct Syntax {
    line: &'static [&'static str],
    block: &'static [(&'static str, &'static str)],
    /// A marker begins a comment only after a blank, since bare values such as URLs hold them too.
    needs_blank: bool,
}

const C_BLOCK: (&str, &str) = ("/*", "*/");
pub(super) const C: Syntax = Syntax { line: &["//"], block: &[C_BLOCK], needs_blank: false };
pub(super) const PHP: Syntax = Syntax { line: &["//", "# "], ..C };
pub(super) const PYTHON: Syntax =
    Syntax { line: &["#"], block: &[("\"\"\"", "\"\"\""), ("'''", "'''")], needs_blank: false };
pub(super) const RUBY: Syntax = Syntax { line: &["#"], block: &[("\n=begin", "\n=end")], needs_blank: false };
pub(super) const HASH: Syntax = Syntax { line: &["#", "; ", "! "], block: &[], needs_blank: true };
pub(super) const XML: Syntax = Syntax { line: &[], block: &[("<!--", "-->")], needs_blank: false };

/// The text with a blank for each byte of a comment, so that every offset and line stays.
pub(super) fn blanked(text: &str, syntax: Syntax) -> String {
    let (mut result, mut rest, mut quote) = (String::with_capacity(text.len()), text, None);
    while let Some(next) = rest.chars().next() {
        let may_begin =
            quote.is_none() && (!syntax.needs_blank || result.chars().next_back().is_none_or(char::is_whitespace));
        let line =
            || syntax.line.iter().any(|mark| rest.starts_with(mark)).then(|| rest.find('\n').unwrap_or(rest.len()));
        let block = || {
            let (open, close) = syntax.block.iter().find(|block| rest.starts_with(block.0))?;
            Some(rest[open.len()..].find(close).map_or(rest.len(), |at| open.len() + at + close.len()))
        };
        if let Some(length) = may_begin.then(|| line().or_else(block)).flatten() {
            result.extend(rest[..length].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            rest = &rest[length..];
            continue;
        }
        let is_escaped = result.ends_with('\\') && !result.ends_with("\\\\");
        quote = match quote {
            None if "\"'`".contains(next) && !syntax.line.is_empty() => Some(next),
            Some(open) if next == '\n' || open == next && !is_escaped => None,
            same => same,
        };
        result.push(next);
        rest = &rest[next.len_utf8()..];
    }
    result
}
