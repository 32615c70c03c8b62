//! Secrets in text of no known format: messages, scripts, queries, settings and logs.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::value::RawValue;

use super::field::{Field, enclose};
use super::{form, json};
use crate::base::input::regex;
use crate::lab::replay::encoding::{url_decoded, within};
use crate::lab::replay::escapes::{Escaping, is_whole_word};
use crate::lab::replay::names::{MAY_BE_SECRET, SERVICE_KEY_STARTS, holds_secrets, is_random};

/// How far JSON within a text is followed. It bounds the work where brackets are never closed.
const LONGEST_JSON: usize = 1 << 16;

/// A login in a URL, a session in a path, and quoted or encoded JSON. Scenarios name these places `within:`.
pub(super) fn embedded<'a>(whole: &'a [u8], found: &mut Vec<Field<'a>>) {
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
            (group == 2).then_some(Escaping::Percent),
            format!("within:{name}"),
        ));
    }
}

/// Credentials that their shape gives away, under any name or none.
pub(super) fn shaped(text: &[u8]) -> impl Iterator<Item = Field<'_>> {
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*-----",
            r"(?:[Bb]earer|Basic) [\w.~+/-]{8,}=*",
            r"eyJ[\w-]{8,}\.[\w-]+\.[\w-]*",
            &format!(r"(?:{SERVICE_KEY_STARTS})[\w-]{{16,}}"),
            r"AKIA[0-9A-Z]{16}",
        ];
        Regex::new(&format!("(?s-u){}", shapes.join("|"))).expect("the shapes are valid patterns")
    });
    SHAPES.find_iter(text).filter_map(move |found| {
        // Within a longer word, such as an image in base64, it is only a coincidence.
        is_whole_word(text, &found.range()).then_some(())?;
        let all = std::str::from_utf8(found.as_bytes()).ok()?;
        let (name, value) = match all.split_once(' ') {
            Some(("-----BEGIN", _)) => ("private_key", all),
            // In "Basic settings", no credential follows.
            Some((_, value)) if !is_random(value) && !value.contains(|c: char| c.is_ascii_digit() || c == '=') => {
                return None;
            }
            Some((_, value)) => ("authorization", value),
            None => ("token", all),
        };
        Some(Field::new(name.into(), value.into(), within(text, value.as_bytes()), None, format!("text:{name}")))
    })
}

/// The JSON that a text begins with.
fn leading_json(text: &[u8]) -> Option<&RawValue> {
    serde_json::Deserializer::from_slice(&text[..text.len().min(LONGEST_JSON)]).into_iter().next()?.ok()
}

/// The fields of the first JSON in each line, as event streams, logs and callbacks have it.
pub(super) fn json_lines(text: &[u8]) -> impl Iterator<Item = Field<'_>> {
    let starts = regex!(bytes r#"(?-u)(?:\[ *)?[{\[] *"[^\n]*"#).find_iter(text);
    let documents = starts.filter_map(|line| leading_json(line.as_bytes()));
    documents.flat_map(move |raw| json::fields(text, raw, ""))
}

/// What follows a name that may be a secret's, as in `password: "a b"`, `token=abc` or `secrets = {"a": 1}`.
/// In a script, a value without quotes is an expression.
pub(super) fn assignments(text: &[u8], is_script: bool) -> Vec<Field<'_>> {
    let is_outside_name = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte);
    let (mut found, mut done) = (Vec::new(), 0);
    while let Some(hint) = MAY_BE_SECRET.find_at(text, done) {
        let start = text[..hint.start()].iter().rposition(is_outside_name).map_or(0, |at| at + 1);
        let end = text[hint.end()..].iter().position(is_outside_name).map_or(text.len(), |at| hint.end() + at);
        done = end;
        let Some(sign) = regex!(bytes r#"(?-u)^["']?\]?[ \t]*(?:=>|:=|[:=])[ \t]*"#).find(&text[end..]) else {
            continue;
        };
        let (before, rest) = (&text[..start], &text[end + sign.end()..]);
        // `$password: String` declares a variable of GraphQL, and `xmlns:auth=` a namespace.
        if before.ends_with(b"$") && sign.as_bytes().ends_with(b": ") || before.ends_with(b"xmlns:") {
            continue;
        }
        let name = String::from_utf8_lossy(&text[start..end]);
        let value = match rest.first() {
            Some(b'{' | b'[') if holds_secrets(&name) => {
                let (inside, length) = match leading_json(rest) {
                    Some(raw) => (json::fields(text, raw, &name), raw.get().len()),
                    None => bracketed(text, rest, &name),
                };
                found.extend(inside);
                done = within(text, rest).start + length;
                continue;
            }
            Some(b'"' | b'\'') => quoted_value(rest),
            _ if is_script => None,
            _ => bare_value(before, sign.as_bytes(), rest),
        };
        let Some((raw, escaping)) = value else { continue };
        let place = format!("text:{name}");
        let field = Field::unescaped(name, raw, within(text, raw), escaping, place);
        if field.is_secret() {
            done = field.range.end;
            found.push(field);
        }
    }
    found
}

/// The second half of `name: "password", value: "..."`, as GraphQL and JavaScript write a pair.
pub(super) fn pairs(text: &[u8]) -> Vec<Field<'_>> {
    if !regex!(bytes r#"(?-u)[vV]alue: *["']"#).is_match(text) {
        return Vec::new();
    }
    let arguments = regex!(bytes r#"(?-u)(\w+): *["']"#).captures_iter(text).filter_map(|argument| {
        let (raw, escaping) = quoted_value(&text[argument.get_match().end() - 1..])?;
        let name = String::from_utf8_lossy(argument.get(1)?.as_bytes());
        let place = format!("text:{name}");
        Some(Field::unescaped(name, raw, within(text, raw), escaping, place))
    });
    form::paired(arguments.collect()).into_iter().filter(|field| field.secret_as.is_some()).collect()
}

/// The strings within the brackets that `rest` begins with, as GraphQL, JavaScript and Python write objects and lists.
/// Also returns how far it has read, which is only up to anything that is no such data.
fn bracketed<'a>(text: &'a [u8], rest: &'a [u8], holder: &str) -> (Vec<Field<'a>>, usize) {
    let tokens = regex!(bytes r#"(?-u)^[\s,]*(?:["']?([\w-]+)["']?\s*(?:=>|:)|([{}\[\]])|[\w.$-]+)?\s*"#);
    let (mut found, mut key, mut depth, mut done) = (Vec::new(), &text[..0], 0, 0);
    while let Some(token) = tokens.captures(&rest[done..]) {
        let mut length = token.get_match().len();
        key = token.get(1).map_or(key, |key| key.as_bytes());
        match token.get(2).map(|bracket| bracket.as_bytes()) {
            Some(b"{" | b"[") => depth += 1,
            Some(_) => depth -= 1,
            None => {}
        }
        if length == 0
            && let Some((raw, escaping)) = quoted_value(&rest[done..])
        {
            let place = format!("text:{holder}");
            found.push(Field::unescaped(String::from_utf8_lossy(key), raw, within(text, raw), escaping, place));
            length = raw.len() + 2;
        }
        done += length;
        if length == 0 || depth == 0 {
            break;
        }
    }
    enclose(&mut found, holder);
    (found, done)
}

/// The text between the quotes that `rest` begins with, and how it is escaped.
pub(super) fn quoted_value(rest: &[u8]) -> Option<(&[u8], Option<Escaping>)> {
    let quoted = regex!(bytes r#"(?-u)^(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"#).find(rest)?.as_bytes();
    Some((&quoted[1..quoted.len() - 1], (quoted[0] == b'"').then_some(Escaping::Json)))
}

/// The value without quotes that `rest` begins with, unless it is more likely a word of a sentence.
fn bare_value<'a>(before: &[u8], sign: &[u8], rest: &'a [u8]) -> Option<(&'a [u8], Option<Escaping>)> {
    const LONGEST_WORD: usize = 8192;
    let word = regex!(bytes r#"(?-u)^[^\s"'\\&,;<>(){}\[\]$=:][^\s"'\\&,;<>(){}\[\]]*"#)
        .find(&rest[..rest.len().min(LONGEST_WORD)])?
        .as_bytes();
    if sign != b"=" && begins_block(word) {
        return None;
    }
    if sign == b"=" && matches!(before.last(), Some(b'?' | b'&' | b'#')) {
        return Some((word, Some(Escaping::Form)));
    }
    // A setting in a file of several lines runs to the end of its line, and its name may have dots.
    let start = before.iter().rposition(|byte| !byte.is_ascii_alphanumeric() && !b"._-".contains(byte));
    let indent = before[..start.map_or(0, |at| at + 1)].iter().rev().find(|byte| !b" \t-".contains(byte));
    if indent.is_none_or(|&byte| byte == b'\n') {
        let line_end = memchr::memchr(b'\n', rest);
        let line = rest[..line_end.unwrap_or(rest.len())].trim_ascii_end();
        // A line that holds further settings is no single value.
        if (indent.is_some() || line_end.is_some()) && !regex!(bytes r"(?-u)[&;,\s]\s*[\w.-]+[=:]").is_match(line) {
            return Some((line, None));
        }
    }
    let is_no_word = word.iter().any(u8::is_ascii_digit) || std::str::from_utf8(word).is_ok_and(is_random);
    (sign == b"=" || is_no_word).then_some((word, None))
}

/// Whether this only says that the value is in the lines below, as YAML's `|` and `>-` do.
pub(super) fn begins_block(rest: &[u8]) -> bool {
    regex!(bytes r"(?-u)^[|>][-+\d]{0,2}(?: +#.*)?$").is_match(rest)
}
