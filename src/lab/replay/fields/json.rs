//! The fields of JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::field::{Field, enclose};
use super::url;
use crate::lab::replay::encoding::within;
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::names::{holds_secrets, is_random, is_value_of, names_a_secret};

const DEEPEST: usize = 32;
/// An object with more members that name a secret is no pair.
const MOST_LABELS: usize = 4;

/// The object or the list that a text consists of.
pub(super) fn document(text: &[u8]) -> Option<&RawValue> {
    matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')).then(|| serde_json::from_slice(text).ok())?
}

/// The fields of a value that lies in `whole`, where it is called `name`.
pub(super) fn fields<'a>(whole: &'a [u8], raw: &'a RawValue, name: &str) -> Vec<Field<'a>> {
    let mut walk = Walk { whole, found: Vec::new() };
    walk.value(raw, name, "json:".to_owned(), 0);
    walk.found
}

/// What stands between a string's quotes, still escaped.
fn string(raw: &RawValue) -> Option<&str> {
    raw.get().strip_prefix('"')?.strip_suffix('"')
}

struct Walk<'a> {
    whole: &'a [u8],
    found: Vec<Field<'a>>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, raw: &'a RawValue, name: &str, place: String, depth: usize) {
        let (text, first) = (raw.get(), self.found.len());
        match text.as_bytes()[0] {
            _ if depth > DEEPEST => {}
            b'{' => {
                self.object(text, name, &place, depth);
                enclose(&mut self.found[first..], name);
            }
            b'[' => self.list(text, name, &place, depth),
            b'"' => self.text(text, name, place),
            _ => {
                let range = within(self.whole, text.as_bytes());
                self.found.push(Field::new(name.to_owned().into(), text.into(), range, None, place));
            }
        }
    }

    fn object(&mut self, text: &'a str, name: &str, place: &str, depth: usize) {
        let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
        let named = |(key, &value): (&String, &&'a RawValue)| string(value).filter(|label| names_a_secret(key, label));
        let labels: Vec<_> = members.iter().filter_map(named).take(MOST_LABELS).collect();
        for (key, &value) in &members {
            let first = self.found.len();
            self.value(value, if key == "value" { name } else { key }, format!("{place}/{key}"), depth + 1);
            for label in labels.iter().filter(|label| is_value_of(label, key)) {
                self.label_from(first, label);
            }
        }
    }

    fn list(&mut self, text: &'a str, name: &str, place: &str, depth: usize) {
        let items = serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default();
        let is_row = place.rsplit('/').next().is_some_and(|last| last.parse::<usize>().is_ok());
        for (index, &item) in items.iter().enumerate() {
            let first = self.found.len();
            self.value(item, name, format!("{place}/{index}"), depth + 1);
            // `[["password", "a"]]` and `["--password", "a"]` hold a pair, while `["password", "email"]` lists names.
            let is_pair = items.len() == 2 && (is_row || item.get().contains(|c: char| c.is_ascii_digit()));
            let before = index.checked_sub(1).and_then(|before| string(items[before]));
            let is_label = |label: &&str| (is_pair || label.starts_with("--")) && !label.contains([' ', '=']);
            if let Some(label) = before.filter(is_label).filter(|label| holds_secrets(label)) {
                self.label_from(first, label);
            }
        }
    }

    fn label_from(&mut self, first: usize, label: &str) {
        self.found[first..].iter_mut().for_each(|field| field.label(label));
    }

    fn text(&mut self, quoted: &'a str, name: &str, place: String) {
        let inside = &quoted[1..quoted.len() - 1];
        let value = if inside.contains('\\') {
            serde_json::from_str::<String>(quoted).unwrap_or_default().into()
        } else {
            Cow::Borrowed(inside)
        };
        let is_url = (inside.starts_with('/') || inside.starts_with("http")) && !inside.contains(' ');
        if is_url && inside.len() < 2000 && !is_random(inside) {
            let parts = url::parts(self.whole, inside.as_bytes(), &format!("{place}#"));
            // Where `&` is written `\u0026`, what looks like one argument is several.
            self.found.extend(parts.into_iter().filter(|part| !part.value.contains("\\u0026")));
        }
        let range = within(self.whole, inside.as_bytes());
        self.found.push(Field::new(name.to_owned().into(), value, range, Some(Escaping::Json), place));
    }
}
