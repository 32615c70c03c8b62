//! The named values in a request or a response.

mod field;
mod html;
mod json;
mod prose;
mod url;

pub(super) use field::{Depth, Field};
use serde_json::value::RawValue;
pub(super) use url::in_url;

use super::encoding::within;
use super::message::Message;
use super::names::{MAY_BE_SECRET, is_random};
use crate::base::input::regex;

/// Headers that begin so never hold a token or an id.
const PLAIN_HEADERS: [&str; 14] = [
    "content-",
    "accept",
    "user-",
    "sec-",
    "cache-",
    "last-",
    "keep-",
    "access-control",
    "host",
    "date",
    "server",
    "connection",
    "origin",
    "www-",
];

/// Some fields lie within others.
pub(super) fn in_body<'a>(message: &Message, body: &'a [u8], depth: Depth) -> Vec<Field<'a>> {
    let (kind, mut found) = (message.header("content-type").unwrap_or_default().to_lowercase(), Vec::new());
    let start = body.trim_ascii_start().first();
    if depth == Depth::Secrets
        && start != Some(&b'<')
        && body.len() > 512
        && !MAY_BE_SECRET.is_match(body)
        && body.iter().any(|byte| b"{[ ".contains(byte))
    {
        return found;
    }
    if let Some(raw) =
        matches!(start, Some(b'{' | b'[')).then(|| serde_json::from_slice::<&RawValue>(body).ok()).flatten()
    {
        json::json(body, raw, "", ("json:".to_owned(), 0), &mut found);
    } else if kind.contains("multipart/") {
        for part in regex!(bytes r#"(?is-u)form-data;\s*name="([^"]*)"\r\n(?:[^\r\n]+\r\n)*\r\n(.*?)\r\n--"#)
            .captures_iter(body)
        {
            let (_, [name, value]) = part.extract();
            found.push(Field::new(
                String::from_utf8_lossy(name),
                String::from_utf8_lossy(value),
                within(body, value),
                None,
                String::new(),
            ));
        }
    } else if kind.contains("urlencoded")
        || !kind.contains("script") && regex!(bytes r"^[\w%.\[\]-]+=[^\s=]\S*$").is_match(body)
    {
        found.extend(url::form(body, body, "form:"));
    } else if let Some(text) =
        std::str::from_utf8(body.trim_ascii()).ok().filter(|text| text.len() < 4096 && is_random(text))
    {
        found.push(Field::new("token".into(), text.into(), within(body, text.as_bytes()), None, "body".to_owned()));
    } else if start == Some(&b'<') || kind.starts_with("text/") || kind.contains("json") || kind.contains("graphql") {
        html::markup(body, depth, &mut found);
    }
    prose::embedded(body, &mut found);
    let mut seen = rustc_hash::FxHashMap::default();
    for field in found.iter_mut().filter(|field| !field.place.starts_with("json")) {
        let count = seen.entry(field.place.clone()).and_modify(|count| *count += 1).or_insert(1);
        field.place += &if *count > 1 { format!(" {count}") } else { String::new() };
    }
    found
}

pub(super) fn in_header<'a>(name: &'a str, value: &'a str) -> Vec<Field<'a>> {
    let (whole, place) = (value.as_bytes(), format!("header:{name}"));
    let field = |name: &'a str, value: &'a str, place: String| {
        Field::new(name.into(), value.into(), within(whole, value.as_bytes()), None, place)
    };
    let cookie =
        |pair: &'a str| pair.trim().split_once('=').map(|(name, value)| field(name, value, format!("cookie:{name}")));
    match name {
        "cookie" => value.split(';').filter_map(cookie).collect(),
        "set-cookie" => value.split(';').take(1).filter_map(cookie).collect(),
        "location" | "content-location" | "referer" => in_url(whole, whole, &place),
        "authorization" => vec![field(name, value.split_once(' ').map_or(value, |parts| parts.1.trim()), place)],
        "if-match" | "if-none-match" => vec![field("etag", value, place)],
        _ if PLAIN_HEADERS.iter().any(|start| name.starts_with(start)) => Vec::new(),
        _ => vec![field(name, value, place)],
    }
}

pub(super) fn in_response<'a>(response: &'a Message, body: &'a [u8], depth: Depth) -> Vec<Field<'a>> {
    response
        .headers
        .iter()
        .flat_map(|(name, value)| in_header(name, value))
        .chain(in_body(response, body, depth))
        .collect()
}
