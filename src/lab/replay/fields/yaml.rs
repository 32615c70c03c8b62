//! The values of lines that nest by their indent, as YAML's do. They may be only a part of the text.

use super::field::{Field, enclose};
use super::form::paired;
use super::prose::quoted_value;
use crate::base::input::regex;
use crate::lab::replay::encoding::within;

/// Only those under a key or beside a name. One that is secret by its own key is found as an assignment.
pub(super) fn fields(text: &[u8]) -> Vec<Field<'_>> {
    let lines = regex!(bytes r"(?mR-u)^( *(?:- )?)(?:([\w.-]+):(?: +|$))?(.*)$");
    // Each key that is still open: its indent, its name, and where its fields begin.
    let (mut open, mut found): (Vec<(usize, String, usize)>, Vec<Field>) = (Vec::new(), Vec::new());
    for line in lines.captures_iter(text) {
        let group = |index: usize| line.get(index).map_or(&text[..0], |group| group.as_bytes());
        let (indent, key, rest) = (group(1).len(), String::from_utf8_lossy(group(2)), group(3).trim_ascii_end());
        while let Some((_, holder, first)) = open.pop_if(|(outer, ..)| *outer >= indent) {
            enclose(&mut found[first..], &holder);
        }
        if rest.is_empty() {
            open.push((indent, key.into_owned(), found.len()));
        } else if !key.is_empty() || group(1).ends_with(b"- ") {
            let (raw, escaping) = quoted_value(rest).unwrap_or((rest, None));
            let place = format!("yaml:{key}");
            found.push(Field::unescaped(key, raw, within(text, raw), escaping, place));
        }
    }
    for (_, holder, first) in open.into_iter().rev() {
        enclose(&mut found[first..], &holder);
    }
    paired(found).into_iter().filter(|field| field.secret_as.is_some()).collect()
}
