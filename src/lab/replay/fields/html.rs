//! The fields of a page: its inputs, links and scripts.

use std::borrow::Cow;

use itertools::Itertools;

use super::field::{Depth, Field};
use super::url::in_url;
use crate::base::input::regex;
use crate::lab::replay::encoding::within;

const MOST_FIELDS: usize = 5000;

pub(super) fn markup<'a>(body: &'a [u8], depth: Depth, found: &mut Vec<Field<'a>>) {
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
        let attributes = regex!(bytes r#"(?-u)[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'>]+)"#)
            .find_iter(tag.as_bytes())
            .filter_map(|found| {
                let (name, value) = found.as_bytes().split_at(memchr::memchr(b'=', found.as_bytes())?);
                Some((
                    name.trim_ascii(),
                    match value[1..].trim_ascii() {
                        [b'"' | b'\'', inside @ .., _] => inside,
                        bare => bare,
                    },
                ))
            });
        let attributes = attributes.collect_vec();
        let get = |names: [&str; 2]| {
            attributes
                .iter()
                .find(|one| names.iter().any(|name| one.0.eq_ignore_ascii_case(name.as_bytes())))
                .map(|one| one.1)
        };
        let is_password = get(["type", "type"]).is_some_and(|kind| kind.eq_ignore_ascii_case(b"password"));
        let input = get(["name", "id"]).zip(get(["value", "content"])).map(|(name, value)| named("html", name, value));
        found.extend(input.map(|input| if is_password { Field { name: "password".into(), ..input } } else { input }));
        for field in get(["href", "action"]).into_iter().flat_map(|url| in_url(body, url, "link:")) {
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
}
