//! The named values in a request or a response.

mod field;
mod form;
mod html;
mod json;
mod nested;
mod prose;
mod url;
mod xml;
mod yaml;

pub(super) use field::{Depth, Field};

use super::encoding::within;
use super::message::Message;
use super::names::{MAY_BE_SECRET, is_random};
use crate::base::input::regex;

/// Headers that begin so never hold a token or an id.
const PLAIN_HEADERS: [&str; 14] = [
    "content-",
    "accept",
    "user-agent",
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

pub(super) fn in_url<'a>(url: &'a [u8], place: &str) -> Vec<Field<'a>> {
    let mut found = url::parts(url, url, place);
    prose::embedded(url, &mut found);
    nested::add_from_values(url, &mut found);
    found
}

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
    let text = std::str::from_utf8(body.trim_ascii()).ok();
    let mut is_free_text = false;
    if let Some(raw) = json::document(body) {
        found = json::fields(body, raw, "");
    } else if kind.contains("multipart/") {
        found = form::multipart(body);
        is_free_text = found.is_empty();
    } else if kind.contains("urlencoded")
        || !kind.contains("script") && regex!(bytes r"^[\w%.\[\]-]+=[^\s=]\S*$").is_match(body)
    {
        found = form::urlencoded(body, body, "form:");
        // Tools send anything under a form's content type, and some forms have `;` between their fields.
        is_free_text = text.is_some() && body.trim_ascii().iter().any(|byte| b" \n<;".contains(byte));
    } else if let Some(text) = text.filter(|text| text.len() < 4096 && is_random(text)) {
        found.push(Field::new("token".into(), text.into(), within(body, text.as_bytes()), None, "body".to_owned()));
    } else if start == Some(&b'<') || kind.starts_with("text/") || kind.contains("json") || kind.contains("graphql") {
        found = html::fields(body, depth);
        is_free_text = true;
    } else {
        is_free_text = text.is_some();
    }
    prose::embedded(body, &mut found);
    field::number_places(&mut found);
    nested::add_from_values(body, &mut found);
    if is_free_text {
        nested::add_from_text(body, &mut found);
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
    let cookies = |most: usize| {
        let mut found: Vec<_> = value.split(';').take(most).filter_map(cookie).collect();
        nested::mark_wholes(whole, &mut found);
        found
    };
    match name {
        "cookie" => cookies(usize::MAX),
        "set-cookie" => cookies(1),
        "location" | "content-location" | "referer" => in_url(whole, &place),
        "authorization" => vec![field(name, value.split_once(' ').map_or(value, |parts| parts.1.trim()), place)],
        "if-match" | "if-none-match" => vec![field("etag", value, place)],
        _ if PLAIN_HEADERS.iter().any(|start| name.starts_with(start)) => Vec::new(),
        _ => {
            let mut found = vec![field(name, value, place)];
            nested::add_from_values(whole, &mut found);
            found
        }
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
