//! The texts and attributes of XML. It is read leniently, since a body may be a fragment or cut off.

use std::borrow::Cow;

use super::field::{Field, enclose};
use super::html::attributes;
use crate::base::input::regex;
use crate::lab::replay::encoding::within;
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::names::{is_random, is_value_name, names_a_secret};

/// Elements that lie deeper count as siblings of the one at this depth, which bounds the work.
const DEEPEST: usize = 64;

/// An element that is still open.
#[derive(Default)]
struct Element<'a> {
    name: Cow<'a, str>,
    /// Where its fields begin among those found.
    first: usize,
    /// What an attribute calls it, as in `<entry key="password">`, or a sibling before it, as in a property list.
    labels: Vec<String>,
    /// What a child calls it, as in `<name>password</name>`. That holds only for the children that are values.
    child_label: Option<String>,
    /// The fields of those children.
    values: Vec<std::ops::Range<usize>>,
    /// The text of a `<key>` that was the last child so far.
    key: Option<String>,
}

struct Reader<'a> {
    whole: &'a [u8],
    open: Vec<Element<'a>>,
    found: Vec<Field<'a>>,
    /// Attributes and comments, which say something of an element and are no part of its content.
    asides: Vec<Field<'a>>,
}

pub(super) fn fields(whole: &[u8]) -> Vec<Field<'_>> {
    // A section that is never closed runs to the end, or each further one would search the whole rest again.
    let tokens =
        regex!(bytes r#"(?s-u)<!\[CDATA\[.*?(?:\]\]>|$)|<!--.*?(?:-->|$)|<(?:"[^"<]*"|'[^'<]*'|[^<>"'])*>|[^<]+"#);
    let mut reader = Reader { whole, open: Vec::new(), found: Vec::new(), asides: Vec::new() };
    for token in tokens.find_iter(whole).map(|token| token.as_bytes()) {
        match token {
            _ if let Some(text) = token.strip_prefix(b"<![CDATA[") => {
                reader.text(text.strip_suffix(b"]]>").unwrap_or(text), None);
            }
            _ if let Some(text) = token.strip_prefix(b"<!--") => {
                reader.asides.push(reader.field("comment".into(), text.strip_suffix(b"-->").unwrap_or(text), None));
            }
            [b'<', b'!' | b'?', ..] => {}
            [b'<', b'/', ..] => reader.close(),
            [b'<', tag @ .., b'/', b'>'] => {
                reader.begin(tag);
                reader.close();
            }
            [b'<', tag @ .., b'>'] => reader.begin(tag),
            text => reader.text(text, Some(Escaping::Xml)),
        }
    }
    while !reader.open.is_empty() {
        reader.close();
    }
    reader.found.extend(reader.asides);
    reader.found
}

/// Without its namespace's prefix.
fn local_name(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.rsplit(|&byte| byte == b':').next().unwrap_or(name))
}

impl<'a> Reader<'a> {
    fn field(&self, name: Cow<'a, str>, raw: &'a [u8], escaping: Option<Escaping>) -> Field<'a> {
        let place = format!("xml:{name}");
        Field::unescaped(name, raw, within(self.whole, raw), escaping, place)
    }

    fn text(&mut self, raw: &'a [u8], escaping: Option<Escaping>) {
        if !raw.trim_ascii().is_empty() {
            let name = self.open.last().map(|element| element.name.clone()).unwrap_or_default();
            self.found.push(self.field(name, raw.trim_ascii(), escaping));
        }
    }

    fn begin(&mut self, tag: &'a [u8]) {
        if self.open.len() == DEEPEST {
            self.close();
        }
        let name = local_name(tag.split(u8::is_ascii_whitespace).next().unwrap_or(tag));
        let labels = self.open.last_mut().and_then(|parent| parent.key.take()).into_iter().collect();
        let mut element = Element { name, first: self.found.len(), labels, ..Element::default() };
        for (name, raw) in attributes(tag).filter(|(name, _)| !name.starts_with(b"xmlns")) {
            let field = self.field(local_name(name), raw, Some(Escaping::Xml));
            // An attribute with a prefix, such as `xsi:type` or `wsu:Id`, mostly belongs to the protocol.
            let is_own = !name.contains(&b':');
            if is_value_name(&field.name)
                || field.name == "content"
                || is_own && is_random(&field.value) && !names_a_secret(&field.name, &field.value)
            {
                self.found.push(field);
                continue;
            }
            if (is_own || field.name == "name") && names_a_secret(&field.name, &field.value) {
                element.labels.push(field.value.to_string());
            }
            self.asides.push(field);
        }
        self.open.push(element);
    }

    fn close(&mut self) {
        let Some(element) = self.open.pop() else { return };
        if let Some(label) = &element.child_label {
            element.values.into_iter().flatten().for_each(|at| self.found[at].label(label));
        }
        let end = self.found.len();
        let content = &mut self.found[element.first..];
        for label in &element.labels {
            match content {
                [only] => only.label(label),
                _ => enclose(content, label),
            }
        }
        enclose(content, &element.name);
        let Some(parent) = self.open.last_mut() else { return };
        if is_value_name(&element.name) {
            parent.values.push(element.first..end);
        } else if let [only] = content
            && names_a_secret(&element.name, &only.value)
        {
            parent.key = (element.name == "key").then(|| only.value.to_string());
            parent.child_label = Some(only.value.to_string());
        }
    }
}
