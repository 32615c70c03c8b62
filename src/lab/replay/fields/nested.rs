//! Secrets within other values, such as JSON in a query or a URL in XML.
//!
//! A value is unescaped and read as a text of its own. What is found there is traced back to its place in the message,
//! along with the filters that write another value there, so that only the secret itself is replaced.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::field::{Field, number_places};
use super::{form, html, json, prose, url, xml, yaml};
use crate::base::input::regex;
use crate::lab::replay::encoding::base64_decoded;
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::names::MAY_BE_SECRET;

/// How many values may lie around a secret.
const DEEPEST: usize = 6;
/// No shorter text holds both a name and a secret.
const SHORTEST: usize = 6;

/// Adds the secrets within these fields of `whole`.
pub(super) fn add_from_values<'a>(whole: &[u8], fields: &mut Vec<Field<'a>>) {
    let inner = in_values(whole, fields, 0);
    merge(fields, inner);
}

/// Adds the secrets of a body that is neither JSON nor a form.
pub(super) fn add_from_text<'a>(body: &[u8], fields: &mut Vec<Field<'a>>) {
    merge(fields, in_text(body, 0));
}

/// Makes a secret of each field that holds one. A cookie is replaced only as a whole.
pub(super) fn mark_wholes(whole: &[u8], fields: &mut [Field]) {
    for field in fields {
        if let Some(inner) = in_values(whole, std::slice::from_mut(field), 0).first() {
            field.secret_as = Some(inner.secret_name().to_owned());
        }
    }
}

fn in_values(whole: &[u8], fields: &mut [Field], depth: usize) -> Vec<Field<'static>> {
    let mut found = Vec::new();
    for outer in fields.iter_mut().filter(|field| field.value.len() >= SHORTEST) {
        let value = outer.value.as_bytes();
        let has_structure = value.iter().any(|byte| b"=:<%[ ._-".contains(byte)) && MAY_BE_SECRET.is_match(value);
        let wrapped = in_base64(value, depth);
        if !has_structure && wrapped.is_none() || outer.is_secret() {
            continue;
        }
        // No part of base64 can be replaced by itself.
        if wrapped.is_some() {
            outer.secret_as = wrapped;
            continue;
        }
        let inner = in_escaped(whole, outer.range.clone(), outer.escaping, depth + 1);
        found.extend(
            inner.into_iter().map(|inner| Field { place: format!("{}#{}", outer.place, inner.place), ..inner }),
        );
    }
    found
}

/// The name of a secret in the text that `value` is the base64 of.
fn in_base64(value: &[u8], depth: usize) -> Option<String> {
    let decoded = (value.len() >= 2 * SHORTEST).then(|| base64_decoded(value))??;
    std::str::from_utf8(&decoded).ok()?;
    in_text(&decoded, depth + 1).first().map(|inner| inner.secret_name().to_owned())
}

/// The secrets in one part of `whole`, once its escapes are undone.
fn in_escaped(whole: &[u8], part: Range<usize>, escaping: Option<Escaping>, depth: usize) -> Vec<Field<'static>> {
    let raw = &whole[part.clone()];
    let layer = escaping.map(|escaping| escaping.undo(raw));
    let text = layer.as_ref().map_or(raw, |layer| &layer.text);
    // In an uploaded image, something would look like a secret by chance.
    let mut found = if std::str::from_utf8(text).is_ok() { in_text(text, depth) } else { Vec::new() };
    for field in &mut found {
        let range = layer.as_ref().map_or(field.range.clone(), |layer| layer.source(&field.range));
        field.range = part.start + range.start..part.start + range.end;
        field.outer_filters.extend(escaping.map(Escaping::filter));
    }
    found
}

/// The secrets in a text of any format.
fn in_text(text: &[u8], depth: usize) -> Vec<Field<'static>> {
    if depth > DEEPEST || !MAY_BE_SECRET.is_match(text) {
        return Vec::new();
    }
    let is_markup = text.trim_ascii_start().starts_with(b"<");
    let is_page = is_markup && is_html(text);
    let query = regex!(bytes r"(?-u)^(?:[^\s?#=&]*[?#])?[^\s?#=&;]+=[^\s;]*$").is_match(text).then(|| {
        let path_end = text.iter().position(|byte| b"?#=".contains(byte)).filter(|&at| text[at] != b'=');
        &text[path_end.map_or(0, |at| at + 1)..]
    });
    let (mut fields, mut loose) = (Vec::new(), Vec::new());
    if let Some(raw) = json::document(text) {
        fields = json::fields(text, raw, "");
    } else if is_markup && !is_page {
        fields = xml::fields(text);
    } else if let Some(query) = query {
        fields.extend(query.split(|&byte| byte == b'#').flat_map(|pairs| form::urlencoded(text, pairs, "")));
        prose::embedded(text, &mut loose);
    } else {
        fields.extend(prose::json_lines(text));
        if text.contains(&b'<') {
            fields.extend(if is_page { html::named_texts(text) } else { xml_elements(text) });
        }
        loose = in_prose(text, is_page, depth);
    }
    if regex!(bytes r"(?-u)^(?:\w+://|/)\S+$").is_match(text) {
        loose.extend(url::parts(text, text, "").into_iter().filter(|part| part.is_segment));
    }
    let inner = in_values(text, &mut fields, depth);
    fields.retain(Field::is_secret);
    merge(&mut fields, inner.into_iter().chain(loose.into_iter().filter(Field::is_secret)).collect());
    number_places(&mut fields);
    fields.into_iter().map(Field::into_owned).collect()
}

/// HTML leaves elements open and calls them for their looks, so it cannot be read as XML is.
fn is_html(markup: &[u8]) -> bool {
    regex!(bytes r"(?i-u)<(?:!doctype html|html)[\s>]").is_match(markup)
        || regex!(bytes r"(?-u)<(?:script|div|br)[\s>]|<input\s[^>]*type=").is_match(markup)
            && !regex!(bytes r"<\?xml|xmlns:").is_match(markup)
}

/// The XML within a text, from its first tag to its last.
fn xml_elements(text: &[u8]) -> Vec<Field<'_>> {
    let Some(elements) = regex!(bytes r"(?s-u)<[A-Za-z].*[/\w]>").find(text) else { return Vec::new() };
    let start = elements.start();
    let shifted =
        |field: Field<'_>| Field { range: start + field.range.start..start + field.range.end, ..field.into_owned() };
    xml::fields(elements.as_bytes()).into_iter().map(shifted).collect()
}

/// What patterns find in a text without structure, and in the escaped parts of it.
fn in_prose(text: &[u8], is_page: bool, depth: usize) -> Vec<Field<'_>> {
    let is_script =
        is_page || regex!(bytes r"(?-u)\bfunction\s*\w*\(|\) ?=>|\b(?:var|let|const) \w+ ?=").is_match(text);
    let mut found = prose::assignments(text, is_script);
    found.extend(prose::shaped(text).chain(prose::pairs(text)));
    // A body as a whole has been searched for these already.
    if depth > 0 {
        prose::embedded(text, &mut found);
    }
    if !is_script && text.contains(&b'\n') {
        found.extend(yaml::fields(text));
    }
    // Each kind of part, after the byte that all of them have.
    let escaped_parts = [
        (b'%', regex!(bytes r#"(?i-u)[^\s"'<>&=?]*%(?:3D|3A|22|25)[^\s"'<>&]*"#), Escaping::Percent),
        (b'&', regex!(bytes r#"(?-u)[^"<>\n]*&(?:quot|lt|#34|#x22);[^"<>\n]*"#), Escaping::Xml),
        (b'\\', regex!(bytes r#"(?-u)(?:[^"\\\n]|\\.)*\\(?:"|u0022)(?:[^"\\\n]|\\.)*"#), Escaping::Json),
    ];
    for (_, parts, escaping) in escaped_parts.into_iter().filter(|kind| memchr::memchr(kind.0, text).is_some()) {
        found.extend(parts.find_iter(text).flat_map(|part| in_escaped(text, part.range(), Some(escaping), depth + 1)));
    }
    // A page's assignments are only those in quotes, so its URLs are read apart.
    if is_script {
        let queries = regex!(bytes r#"(?-u)\?[\w%.\[\]-]+=[^\s"'<>\\]+"#).find_iter(text);
        let escaping = is_page.then_some(Escaping::Xml);
        found.extend(queries.flat_map(|query| in_escaped(text, query.range(), escaping, depth + 1)));
    }
    found
}

/// Adds secrets so that none lies within another. Of two readings of one place, the first keeps its name, by which a
/// scenario may know it, and the one that has undone more escapes gives the value.
fn merge<'a>(fields: &mut Vec<Field<'a>>, secrets: Vec<Field<'a>>) {
    if secrets.is_empty() {
        return;
    }
    fields.extend(secrets);
    let outermost_first = (0..fields.len())
        .filter(|&at| fields[at].is_secret())
        .sorted_by_key(|&at| (fields[at].range.start, Reverse(fields[at].range.end)));
    let (mut is_kept, mut last) = (vec![true; fields.len()], None::<usize>);
    for at in outermost_first {
        let Some(outer) = last.filter(|&outer| fields[at].range.end <= fields[outer].range.end) else {
            last = Some(at);
            continue;
        };
        is_kept[at] = false;
        if fields[at].range == fields[outer].range && fields[at].filters().count() > fields[outer].filters().count() {
            let (name, place) = (fields[outer].name.clone(), fields[outer].place.clone());
            let secret_as = Some(fields[outer].secret_name().to_owned());
            fields[outer] = Field { name, place, secret_as, ..fields[at].clone() };
        }
    }
    let mut is_kept = is_kept.into_iter();
    fields.retain(|_| is_kept.next() == Some(true));
}
