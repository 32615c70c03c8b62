//! The named values in a request or a response.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde_json::value::RawValue;

use super::encoding::{url_decoded, within};
use super::message::{Message, split_url};
use super::names::{MAY_BE_SECRET, is_id_name, is_random, is_secret};
use super::template::Filter;
use crate::base::input::regex;

const MOST_FIELDS: usize = 5000;
const DEEPEST: usize = 32;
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

/// One value within a path, a header or a body.
#[derive(Debug, Clone)]
pub(super) struct Field<'a> {
    /// For a segment of a path, the segment before it.
    pub(super) name: Cow<'a, str>,
    pub(super) value: Cow<'a, str>,
    pub(super) range: Range<usize>,
    pub(super) filter: Option<Filter>,
    /// Where a rule finds it again, as in `json:/user/id`.
    pub(super) place: String,
    pub(super) is_segment: bool,
}

/// How much of a body to look at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    All,
    /// At least whatever is secret. Places may then differ.
    Secrets,
}

impl<'a> Field<'a> {
    fn new(
        name: Cow<'a, str>,
        value: Cow<'a, str>,
        range: Range<usize>,
        filter: Option<Filter>,
        place: String,
    ) -> Field<'a> {
        Field { name, value, range, filter, place, is_segment: false }
    }

    pub(super) fn is_secret(&self) -> bool {
        // A path's segment is no password for following `auth`.
        (!self.is_segment || is_random(&self.value)) && is_secret(&self.name, &self.value)
    }

    pub(super) fn is_id(&self) -> bool {
        let is_number = || {
            self.value.bytes().any(|byte| byte.is_ascii_digit())
                && !regex!(bytes r"^v\d$").is_match(self.value.as_bytes())
        };
        !self.value.is_empty()
            && !self.value.contains(' ')
            && if self.is_segment { is_number() } else { is_id_name(&self.name) }
    }
}

fn form<'a>(whole: &'a [u8], pairs: &'a [u8], place: &str) -> impl Iterator<Item = Field<'a>> {
    pairs.split(|&byte| byte == b'&').filter_map(move |pair| {
        let (name, value) =
            pair.iter().position(|&byte| byte == b'=').map(|at| (url_decoded(&pair[..at]), &pair[at + 1..]))?;
        let plain = if value.contains(&b'+') {
            url_decoded(String::from_utf8_lossy(value).replace('+', " ").as_bytes()).into_owned().into()
        } else {
            url_decoded(value)
        };
        let place = format!("{place}?{name}");
        Some(Field::new(name, plain, within(whole, value), Some(Filter::Url), place))
    })
}

/// The segments, the query and the fragment of a URL that lies in `whole`.
pub(super) fn in_url<'a>(whole: &'a [u8], url: &'a [u8], place: &str) -> Vec<Field<'a>> {
    let host = std::str::from_utf8(url).map_or("", |url| split_url(url).0);
    let mut parts =
        url[if host.is_empty() { 0 } else { within(url, host.as_bytes()).end }..].split(|byte| b"?#".contains(byte));
    let segments = parts.next().unwrap_or_default().split(|&byte| byte == b'/').filter(|segment| !segment.is_empty());
    let named =
        [&b""[..]].into_iter().chain(segments.clone()).zip(segments).enumerate().map(|(index, (before, segment))| {
            // An id may carry the format, as in 7.json.
            let segment = [&b".json"[..], b".xml", b".html"]
                .iter()
                .find_map(|format| segment.strip_suffix(*format))
                .unwrap_or(segment);
            let place = format!("{place}/{}", index + 1);
            Field {
                is_segment: true,
                ..Field::new(
                    url_decoded(before),
                    url_decoded(segment),
                    within(whole, segment),
                    Some(Filter::Url),
                    place,
                )
            }
        });
    let mut found: Vec<Field> = named
        .collect_vec()
        .into_iter()
        .chain(parts.flat_map(|pairs| form(whole, pairs, place).collect_vec()))
        .collect();
    if whole == url {
        embedded(whole, &mut found);
    }
    found
}

fn json<'a>(
    whole: &'a [u8],
    raw: &'a RawValue,
    name: &str,
    (place, depth): (String, usize),
    found: &mut Vec<Field<'a>>,
) {
    let text = raw.get();
    match text.as_bytes()[0] {
        _ if depth > DEEPEST => {}
        b'{' => {
            for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default() {
                let place = format!("{place}/{key}");
                json(whole, value, if key == "value" { name } else { &key }, (place, depth + 1), found);
            }
        }
        b'[' => {
            for (index, item) in
                serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default().into_iter().enumerate()
            {
                json(whole, item, name, (format!("{place}/{index}"), depth + 1), found);
            }
        }
        b'"' => {
            let inside = &text[1..text.len() - 1];
            let value = if inside.contains('\\') {
                serde_json::from_str::<String>(text).unwrap_or_default().into()
            } else {
                Cow::Borrowed(inside)
            };
            if (inside.starts_with('/') || inside.starts_with("http"))
                && inside.len() < 2000
                && !inside.contains(' ')
                && !is_random(inside)
            {
                found.extend(in_url(whole, inside.as_bytes(), &format!("{place}#")));
            }
            found.push(Field::new(
                name.to_owned().into(),
                value,
                within(whole, inside.as_bytes()),
                Some(Filter::Json),
                place,
            ));
        }
        _ => found.push(Field::new(name.to_owned().into(), text.into(), within(whole, text.as_bytes()), None, place)),
    }
}

fn markup<'a>(body: &'a [u8], depth: Depth, found: &mut Vec<Field<'a>>) {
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

/// Secrets within other values: a login in a URL, a query's argument, or JSON that is itself quoted or encoded.
fn embedded<'a>(whole: &'a [u8], found: &mut Vec<Field<'a>>) {
    let pattern = regex!(bytes r#"(?i-u)(?:password|passwd|secret|token)\w*(?:\\"|%22)?(?:\s|\+|%20)*(?::|%3A)(?:\s|\+|%20)*(?:\\"(.*?)\\"|%22([^&]*?)%22)|://[\w.%-]*:([^\s/@"]+)@|;jsessionid=([\w.-]+)"#);
    for (group, value) in
        pattern.captures_iter(whole).filter_map(|found| (1..5).find_map(|group| Some((group, found.get(group)?))))
    {
        let (name, bytes) = (if group == 4 { "jsessionid" } else { "password" }, value.as_bytes());
        let plain = if group == 2 { url_decoded(bytes) } else { String::from_utf8_lossy(bytes) };
        found.push(Field::new(
            name.into(),
            plain,
            value.range(),
            (group == 2).then_some(Filter::Url),
            format!("within:{name}"),
        ));
    }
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
    if let Some(raw) =
        matches!(start, Some(b'{' | b'[')).then(|| serde_json::from_slice::<&RawValue>(body).ok()).flatten()
    {
        json(body, raw, "", ("json:".to_owned(), 0), &mut found);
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
        found.extend(form(body, body, "form:"));
    } else if let Some(text) =
        std::str::from_utf8(body.trim_ascii()).ok().filter(|text| text.len() < 4096 && is_random(text))
    {
        found.push(Field::new("token".into(), text.into(), within(body, text.as_bytes()), None, "body".to_owned()));
    } else if start == Some(&b'<') || kind.starts_with("text/") || kind.contains("json") || kind.contains("graphql") {
        markup(body, depth, &mut found);
    }
    embedded(body, &mut found);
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
