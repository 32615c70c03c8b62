//! The values of lines that nest by their indent, as YAML's do. They may be only a part of the text.

use std::borrow::Cow;

use super::field::{Field, enclose};
use super::form::paired;
use super::prose::{begins_block, quoted_value};
use crate::base::input::regex;
use crate::lab::replay::encoding::within;

/// A key whose value goes on in the lines below it.
struct OpenKey<'a> {
    indent: usize,
    name: Cow<'a, str>,
    first_field: usize,
}

/// Leaves out a plain `password: value`, which is found as an assignment.
pub(super) fn fields(text: &[u8]) -> Vec<Field<'_>> {
    // The groups: the indent, the key, any anchor or tag, and the rest.
    let lines = regex!(bytes r"(?mR-u)^( *(?:- )?)(?:([\w.-]+):(?: +|$))?((?:[&!]\S+ +)*)(.*)$");
    let (mut open, mut found): (Vec<OpenKey>, Vec<Field>) = (Vec::new(), Vec::new());
    for line in lines.captures_iter(text).filter(|line| !line[0].trim_ascii().is_empty()) {
        let group = |index: usize| line.get(index).map_or(&text[..0], |group| group.as_bytes());
        let (indent, key, rest) = (group(1).len(), String::from_utf8_lossy(group(2)), group(4).trim_ascii_end());
        while let Some(closed) = open.pop_if(|outer| outer.indent >= indent) {
            enclose(&mut found[closed.first_field..], &closed.name);
        }
        if rest.is_empty() || begins_block(rest) {
            open.push(OpenKey { indent, name: key, first_field: found.len() });
        } else if !key.is_empty() && matches!(rest, [b'[', .., b']'] | [b'{', .., b'}']) {
            let mut items = flow_items(text, rest);
            enclose(&mut items, &key);
            found.extend(items);
        } else if !key.is_empty() && group(3).is_empty() {
            found.push(scalar(text, key, rest));
        } else if let Some(owner) = Some(&key).filter(|key| !key.is_empty()).or(open.last().map(|outer| &outer.name)) {
            let mut field = scalar(text, "".into(), rest);
            field.label(owner);
            found.push(field);
        }
    }
    for closed in open.into_iter().rev() {
        enclose(&mut found[closed.first_field..], &closed.name);
    }
    paired(found).into_iter().filter(|field| field.secret_as.is_some()).collect()
}

fn scalar<'a>(text: &[u8], key: Cow<'a, str>, written: &'a [u8]) -> Field<'a> {
    let (raw, escaping) = quoted_value(written).unwrap_or((written, None));
    let place = format!("yaml:{key}");
    Field::unescaped(key, raw, within(text, raw), escaping, place)
}

/// The values of `[a, b]` or `{a: b}`.
fn flow_items<'a>(text: &[u8], flow: &'a [u8]) -> Vec<Field<'a>> {
    let items = regex!(bytes r#"(?x-u)
        (?: ["']? ([\w.-]+) ["']? :\ * [\[{\ ]* )?
        ( "(?:[^"\\]|\\.)*" | '[^']*' | [^\s,{}\[\]] [^,{}\[\]]* )"#);
    let item = |item: regex::bytes::Captures<'a>| {
        let key = String::from_utf8_lossy(item.get(1).map_or(&[], |key| key.as_bytes()));
        Some(scalar(text, key, item.get(2)?.as_bytes().trim_ascii_end()))
    };
    items.captures_iter(flow).filter_map(item).collect()
}
