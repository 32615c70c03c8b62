//! The fields of a page: its inputs, links and scripts.

use std::borrow::Cow;

use itertools::Itertools;

use super::field::{Depth, Field};
use super::url;
use crate::base::input::regex;
use crate::lab::replay::encoding::within;
use crate::lab::replay::escapes::Escaping;

const MOST_FIELDS: usize = 5000;

pub(super) fn fields<'a>(body: &'a [u8], depth: Depth) -> Vec<Field<'a>> {
    let mut found = Vec::new();
    let text = |bytes: &'a [u8]| match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => html_escape::decode_html_entities(text),
        owned => owned,
    };
    let named = |kind: &str, name: &'a [u8], value: &'a [u8]| {
        Field::new(text(name), text(value), within(body, value), None, format!("{kind}:{}", text(name)))
    };
    let tags = match depth {
        Depth::All => regex!(bytes r"(?i-u)<(?:input|meta|form|a|button)\s[^>]*>"),
        Depth::Secrets => {
            regex!(bytes r"(?i-u)<(?:input|meta|form|button)\s[^>]*>|<a\s[^>]*(?:\?|/[\w.=%-]{12})[^>]*>")
        }
    };
    for tag in tags.find_iter(body).take(MOST_FIELDS) {
        let attributes = attributes(tag.as_bytes()).collect_vec();
        let get = |names: [&str; 2]| {
            attributes
                .iter()
                .find(|one| names.iter().any(|name| one.0.eq_ignore_ascii_case(name.as_bytes())))
                .map(|one| one.1)
        };
        let is_password = get(["type", "type"]).is_some_and(|kind| kind.eq_ignore_ascii_case(b"password"));
        let input = get(["name", "id"]).zip(get(["value", "content"])).map(|(name, value)| named("html", name, value));
        let input = input.map(|input| Field { escaping: Some(Escaping::Xml), ..input });
        found.extend(input.map(|input| if is_password { Field { name: "password".into(), ..input } } else { input }));
        for field in get(["href", "action"]).into_iter().flat_map(|url| url::parts(body, url, "link:")) {
            let place =
                if field.is_segment { format!("link:{}/", field.name) } else { field.place.replace("?amp;", "?") };
            found.push(Field { place, ..field });
        }
    }
    // Scripts, data attributes and XML elements, but only under telling names.
    let telling = regex!(bytes r#"(?i-u)(?:token|csrf|xsrf|secret|password|nonce|api_?key)[\w-]*(?:["']?\s*[:=]\s*["']([^"'<>\s]+)["']|>([^<>\s]+)</)"#);
    for assignment in telling.captures_iter(body).take(MOST_FIELDS) {
        let (all, Some(value)) = (assignment.get_match(), assignment.get(1).or(assignment.get(2))) else { continue };
        let name = all
            .as_bytes()
            .split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte))
            .next()
            .unwrap_or_default();
        found.push(named("script", name, value.as_bytes()));
    }
    found
}

/// The names and values of a tag's attributes.
pub(super) fn attributes(tag: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    regex!(bytes r#"(?-u)[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'>]+)"#).find_iter(tag).filter_map(|found| {
        let (name, value) = found.as_bytes().split_at(memchr::memchr(b'=', found.as_bytes())?);
        let value = match value[1..].trim_ascii() {
            [b'"' | b'\'', inside @ .., _] => inside,
            bare => bare,
        };
        Some((name.trim_ascii(), value))
    })
}

/// The texts of elements that an attribute names, as in `<textarea name="private_key">`.
pub(super) fn named_texts(page: &[u8]) -> Vec<Field<'_>> {
    let elements = regex!(bytes r#"(?i-u)<(?:textarea|span|div|code|pre|td|dd|p)\s[^<>]*\b(?:name|id)=[^<>]*>[^<]+</"#);
    let field = |element: &[u8]| {
        let (tag, rest) = element.split_at(memchr::memchr(b'>', element)?);
        let raw = rest[1..rest.len() - 2].trim_ascii();
        let (_, name) = attributes(tag).find(|(name, _)| matches!(*name, b"name" | b"id"))?;
        let name = String::from_utf8_lossy(name).into_owned();
        let value = html_escape::decode_html_entities(std::str::from_utf8(raw).ok()?).into_owned();
        // Elsewhere than in a form's field, the text is more often a caption, such as "Forgot your password?".
        let is_value = tag.starts_with(b"<textarea") || !value.contains(' ') && value.contains(char::is_numeric);
        let place = format!("element:{name}");
        is_value.then(|| Field::new(name.into(), value.into(), within(page, raw), Some(Escaping::Xml), place))
    };
    elements.find_iter(page).take(MOST_FIELDS).filter_map(|element| field(element.as_bytes())).collect()
}
