//! Whether a response is the one that was expected.

use std::collections::BTreeMap;

use hyper::header::HeaderName;
use itertools::{EitherOrBoth, Itertools};
use serde_json::Value;

use super::message::{Message, digest};
use super::names::{is_id_name, is_random, is_secret, subject};
use super::redact::Redactor;
use super::template::ANY;
use crate::base::input::regex;
use crate::base::wildcard::Wildcard;

const MOST_DIFFERENCES: usize = 200;
const PRESENCE: &str = " (presence)";
const SHOWN: usize = 70;

/// What a step expects.
pub(super) struct Pattern {
    status: Option<u16>,
    headers: Vec<(HeaderName, String)>,
    body: Option<Vec<u8>>,
    json: Option<Value>,
    digest: Option<String>,
    noise: Vec<Wildcard>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Difference {
    /// Such as `status`, `header:location`, `json:/items/0/name` or `part:12`.
    pub(super) field: String,
    pub(super) expected: String,
    pub(super) got: String,
}

/// A value of the capture, and what stands in its place now.
pub(super) type Renamed = (String, String);

/// What the target has called a thing that the capture knew under another id.
pub(super) struct NewId {
    pub(super) subject: String,
    pub(super) renamed: Renamed,
}

/// How much of `got` an [`ANY`] stands for, where `rest` is expected after it: all up to what `rest` begins with.
fn length_of_any(rest: &[u8], got: &[u8]) -> usize {
    // The first byte of an escape, or of the blanks before a tag, could also be part of the value.
    let Some(next) = regex!(bytes r"(?s-u)^(?:%[[:xdigit:]]{2}|\\.|&#?\w+;|\s+<|.)").find(rest) else {
        return got.len();
    };
    let is_quote = matches!(next.as_bytes(), b"\"" | b"'");
    let is_escaped = |at: usize| got[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    memchr::memmem::find_iter(got, next.as_bytes()).find(|&at| !(is_quote && is_escaped(at))).unwrap_or(got.len())
}

/// Equal but for renamed values, and for any value where [`ANY`] stands.
fn is_alike(expected: &[u8], got: &[u8], renamed: &[&[Renamed]]) -> bool {
    let is_word =
        |text: &[u8], at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let (mut i, mut j) = (0, 0);
    while i < expected.len() || j < got.len() {
        if expected[i..].starts_with(ANY.as_bytes()) {
            i += ANY.len();
            j += length_of_any(&expected[i..], &got[j..]);
        } else if i < expected.len() && expected.get(i) == got.get(j) {
            (i, j) = (i + 1, j + 1);
        } else {
            // The two part where a value and its replacement do.
            let after = |(was, now): &Renamed| {
                let common = was.bytes().zip(now.bytes()).take_while(|pair| pair.0 == pair.1).count();
                let (from, to) = (i.checked_sub(common)?, j.checked_sub(common)?);
                let is_whole = !is_word(expected, from.checked_sub(1)) && !is_word(expected, Some(from + was.len()));
                let ends = (from + was.len(), to + now.len());
                (is_whole
                    && ends != (i, j)
                    && expected[from..].starts_with(was.as_bytes())
                    && got[to..].starts_with(now.as_bytes()))
                .then_some(ends)
            };
            let candidates = renamed.iter().flat_map(|pairs| pairs.iter().rev()).filter_map(after);
            let Some(ends) = candidates.filter(|ends| !is_word(got, Some(ends.1))).max() else { return false };
            (i, j) = ends;
        }
    }
    true
}

/// The part of each text around the first place where they differ.
fn excerpts(texts: [&str; 2]) -> [String; 2] {
    let common = texts[0].chars().zip(texts[1].chars()).take_while(|pair| pair.0 == pair.1).count();
    let skipped = if common > SHOWN / 2 { common - SHOWN / 3 } else { 0 };
    texts.map(|text| {
        let [before, after] =
            [skipped > 0, text.chars().count() > skipped + SHOWN].map(|is_cut| if is_cut { "…" } else { "" });
        format!("{before}{}{after}", text.chars().skip(skipped).take(SHOWN).collect::<String>())
    })
}

/// Integers past 64 bits become strings, since as floats their last digits would not count.
fn exact_json(text: &str) -> Option<Value> {
    if !regex!(r"[0-9]{19}").is_match(text) {
        return serde_json::from_str(text).ok();
    }
    let exact = regex!(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).replace_all(text, |token: &regex::Captures| {
        let token = &token[0];
        let is_integer = token.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let fits = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
        if is_integer && !fits { format!("\"{token}\"") } else { token.to_owned() }
    });
    serde_json::from_str(&exact).ok()
}

struct Comparison<'a> {
    noise: &'a [Wildcard],
    renamed: &'a [&'a [Renamed]],
    path: &'a str,
    ids: &'a [NewId],
    redactor: &'a Redactor,
    differences: Vec<Difference>,
}

impl Comparison<'_> {
    fn is_noise(&self, field: &str) -> bool {
        self.noise.iter().any(|noise| noise.matches(field))
    }

    fn differ(&mut self, field: &str, expected: &str, got: &str) {
        if self.differences.len() < MOST_DIFFERENCES && !self.is_noise(field) {
            // Secrets go before the texts are cut, which could leave too little of one to know it by.
            let (expected, got) = (&*self.redactor.redact(expected), &*self.redactor.redact(got));
            // What stands where a secret is expected is likely one.
            let got = if expected.contains(ANY) { regex!(r"[\w+/.=-]{12,}").replace_all(got, ANY) } else { got.into() };
            let is_hidden = !["null", "\"\"", "nothing"].contains(&&*got)
                && is_secret(
                    field.trim_end_matches(PRESENCE).rsplit('/').next().unwrap_or_default(),
                    got.trim_matches('"'),
                );
            let [expected, got] = excerpts([expected, if is_hidden { ANY } else { &got }]);
            self.differences.push(Difference { field: field.to_owned(), expected, got });
        }
    }

    fn text(&mut self, field: impl FnOnce() -> String, expected: &[u8], got: &[u8]) {
        if expected == got || is_alike(expected, got, self.renamed) {
            return;
        }
        let (expected, got) = (String::from_utf8_lossy(expected), String::from_utf8_lossy(got));
        // An echoed secret may itself hold the character that should end it.
        let is_echo = expected.contains(ANY)
            && is_alike(expected.as_bytes(), self.redactor.redact(&got).as_bytes(), self.renamed);
        if !is_echo {
            self.differ(&field(), &expected, &got);
        }
    }

    fn json(&mut self, field: &str, expected: Option<&Value>, got: Option<&Value>) {
        let shown = |value: Option<&Value>| match value {
            None => "nothing".to_owned(),
            Some(Value::Object(_)) => "an object".to_owned(),
            Some(Value::Array(_)) => "a list".to_owned(),
            Some(value) if expected.is_none() && value.as_str().is_some_and(is_random) => ANY.to_owned(),
            Some(value) => value.to_string(),
        };
        match (expected, got) {
            _ if expected == got && self.ids.is_empty() => {}
            // Noise in a field's value does not excuse its absence.
            (None, _) | (_, None) => self.differ(&format!("{field}{PRESENCE}"), &shown(expected), &shown(got)),
            (Some(Value::String(any)), Some(got)) if any == ANY => {
                if got.is_null() || got == "" {
                    self.differ(field, "a value", &got.to_string());
                }
            }
            (Some(was @ (Value::Number(_) | Value::String(_))), _) if expected == got => {
                self.unchanged(field, &was.to_string())
            }
            (Some(Value::Object(expected)), Some(Value::Object(got))) => {
                // A key that the scenario lacks comes from the target, and so it may be an echoed secret.
                let is_new =
                    |key: &str| !expected.contains_key(key) && !self.is_noise(&format!("{field}/{key}{PRESENCE}"));
                let new: BTreeMap<_, _> = got
                    .iter()
                    .filter(|(key, _)| is_new(key))
                    .map(|(key, value)| (self.redactor.redact(key).into_owned(), value))
                    .collect();
                for key in expected.keys().chain(new.keys().filter(|key| !expected.contains_key(*key))) {
                    self.json(&format!("{field}/{key}"), expected.get(key), got.get(key).or(new.get(key).copied()));
                }
            }
            (Some(Value::Array(expected)), Some(Value::Array(got))) => {
                if expected.len() != got.len() {
                    // Noise in a list's length does not excuse its being empty.
                    let kind = if got.is_empty() { PRESENCE } else { "" };
                    self.differ(&format!("{field}/length{kind}"), &expected.len().to_string(), &got.len().to_string());
                }
                expected
                    .iter()
                    .zip(got)
                    .enumerate()
                    .for_each(|(at, pair)| self.json(&format!("{field}/{at}"), Some(pair.0), Some(pair.1)));
            }
            (Some(Value::Number(a)), Some(Value::Number(b)))
                if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {}
            // A count or a price that equals an id by chance must not follow it.
            (Some(Value::Number(_)), _)
                if !is_id_name(field.rsplit('/').find(|key| key.parse::<u64>().is_err()).unwrap_or_default()) =>
            {
                self.differ(field, &shown(expected), &shown(got));
            }
            _ => self.text(|| field.to_owned(), shown(expected).as_bytes(), shown(got).as_bytes()),
        }
    }

    /// The capture's id of a thing is another thing's now.
    fn unchanged(&mut self, field: &str, value: &str) {
        let is_it = |id: &&NewId| {
            let is_id = || is_id_name(field.rsplit('/').next().unwrap_or_default());
            id.renamed.0 == value.trim_matches('"')
                && is_id()
                && subject(self.path, field).as_ref() == Some(&id.subject)
        };
        if let Some(id) = self.ids.iter().find(is_it) {
            self.differ(field, &id.renamed.1, value);
        }
    }

    /// Line by line and tag by tag, so that noise in one part leaves the others compared.
    fn parts(&mut self, expected: &[u8], got: &[u8]) {
        let split = |text| <[u8]>::split_inclusive(text, |byte| b"\n>".contains(byte));
        let is_aligned = split(expected).count() == split(got).count();
        for (at, pair) in split(expected).zip_longest(split(got)).enumerate() {
            let (before, (expected, got)) = (self.differences.len(), EitherOrBoth::or_default(pair));
            self.text(|| if is_aligned { format!("part:{}", at + 1) } else { "body".to_owned() }, expected, got);
            if !is_aligned && self.differences.len() > before {
                return;
            }
        }
    }
}

impl Pattern {
    pub(super) fn new(
        status: Option<u16>,
        headers: Vec<(HeaderName, String)>,
        body: Option<Vec<u8>>,
        digest: Option<String>,
        noise: Vec<Wildcard>,
    ) -> Pattern {
        // A secret may have stood where a number does.
        let text = body
            .as_deref()
            .and_then(|body| std::str::from_utf8(body).ok())
            .filter(|text| text.trim_start().starts_with(['{', '[']));
        let quoted = |text| {
            regex!(r#""(?:[^"\\]|\\.)*"|\{\{\*\}\}"#).replace_all(text, |token: &regex::Captures| match &token[0] {
                ANY => format!("\"{ANY}\""),
                string => string.to_owned(),
            })
        };
        let json = text.and_then(|text| exact_json(text).or_else(|| exact_json(&quoted(text))));
        Pattern { status, headers, body, json, digest, noise }
    }

    /// With another status, nothing else is compared.
    pub(super) fn compare(
        &self,
        status: u16,
        response: &Message,
        content: Option<&[u8]>,
        renamed: &[&[Renamed]],
        (path, ids): (&str, &[NewId]),
        redactor: &Redactor,
    ) -> Vec<Difference> {
        let mut comparison = Comparison { noise: &self.noise, renamed, path, ids, redactor, differences: Vec::new() };
        match self.status {
            // What the capture's client had in its cache, the target has not given it.
            Some(304) if status == 200 || status == 304 => return Vec::new(),
            Some(expected) if expected != status => {
                comparison.differ("status", &expected.to_string(), &status.to_string());
                return comparison.differences;
            }
            _ => {}
        }
        for (name, expected) in &self.headers {
            // Of several cookies, the one of that name.
            let is_it = |value: &&str| name != "set-cookie" || value.split('=').next() == expected.split('=').next();
            let values = response
                .headers
                .iter()
                .filter(|header| header.0 == name.as_str())
                .map(|header| &*header.1)
                .filter(is_it);
            let got = values.clone().find(|value| value == expected).or(values.clone().next()).unwrap_or("nothing");
            let plain = |kind: &str| kind.to_lowercase().replace(' ', "");
            if expected != got && (name != "content-type" || plain(expected) != plain(got)) {
                comparison.text(|| format!("header:{name}"), expected.as_bytes(), got.as_bytes());
            }
        }
        match (&self.body, content) {
            (Some(_), None) => {
                comparison.differ("body", "one that can be read", "one that is too large or cannot be unpacked")
            }
            (Some(expected), Some(got)) if expected != got || !ids.is_empty() => {
                match self.json.as_ref().and_then(|json| Some((json, exact_json(std::str::from_utf8(got).ok()?)?))) {
                    Some((expected, got)) => comparison.json("json:", Some(expected), Some(&got)),
                    None => comparison.parts(expected, got),
                }
            }
            _ => {}
        }
        if let Some((expected, got)) = self
            .digest
            .as_ref()
            .map(|expected| (expected, digest(content.unwrap_or_default())))
            .filter(|pair| *pair.0 != pair.1)
        {
            comparison.differ("body", expected, &got);
        }
        comparison.differences
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing_fields(expected: &str, got: &str, noise: &[&str]) -> Vec<String> {
        let noise = noise.iter().map(|field| Wildcard::new(field)).collect();
        let pattern = Pattern::new(None, Vec::new(), Some(expected.into()), None, noise);
        let differences =
            pattern.compare(200, &Message::default(), Some(got.as_bytes()), &[], ("/", &[]), &Redactor::default());
        differences.into_iter().map(|difference| difference.field).collect()
    }

    #[test]
    fn a_list_of_varying_length_may_not_be_empty() {
        let noise = ["json:/items/length"];
        assert!(differing_fields(r#"{"items":[1,2]}"#, r#"{"items":[1]}"#, &noise).is_empty());
        let empty = differing_fields(r#"{"items":[1,2]}"#, r#"{"items":[]}"#, &noise);
        assert_eq!(empty, ["json:/items/length (presence)"]);
    }

    #[test]
    fn every_digit_of_a_long_integer_counts() {
        let body =
            |last| format!(r#"{{"note":"a \" 123456789012345678901","wei":12345678901234567890123{last},"x":1e3}}"#);
        assert_eq!(differing_fields(&body(1), &body(2), &[]), ["json:/wei"]);
        assert!(differing_fields(&body(1), &body(1).replace("1e3", "1000"), &[]).is_empty());
    }
}
