//! Reading through escapes, while keeping track of where each byte came from.

use std::borrow::Cow;
use std::ops::Range;

use super::encoding::Filter;
use crate::base::input::regex;

/// How many layers of escapes a search reads through, as for JSON in a query in JSON.
const MOST_LAYERS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Escaping {
    Percent,
    /// Percent-encoding in which `+` is a blank.
    Form,
    Json,
    Xml,
}

impl Escaping {
    /// The filter that writes a value this way.
    pub(super) fn filter(self) -> Filter {
        match self {
            Escaping::Percent | Escaping::Form => Filter::Url,
            Escaping::Json => Filter::Json,
            Escaping::Xml => Filter::Xml,
        }
    }

    /// What is no valid escape stays as it is.
    pub(super) fn undo(self, raw: &[u8]) -> Unescaped<'_> {
        let escapes = match self {
            Escaping::Percent => regex!(bytes r"%[[:xdigit:]]{2}"),
            Escaping::Form => regex!(bytes r"%[[:xdigit:]]{2}|\+"),
            // The two halves of a surrogate pair are one escape.
            Escaping::Json => {
                regex!(bytes r#"\\(?:u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|["\\/bfnrt])"#)
            }
            Escaping::Xml => regex!(bytes r"&#?[[:alnum:]]{1,10};"),
        };
        let (mut text, mut anchors, mut done) = (Vec::new(), vec![(0, 0)], 0);
        for escape in escapes.find_iter(raw) {
            let Some(meaning) = self.meaning(escape.as_bytes()) else { continue };
            text.extend_from_slice(&raw[done..escape.start()]);
            text.extend(meaning);
            done = escape.end();
            anchors.push((text.len(), done));
        }
        if done == 0 {
            return Unescaped { text: Cow::Borrowed(raw), anchors };
        }
        text.extend_from_slice(&raw[done..]);
        Unescaped { text: Cow::Owned(text), anchors }
    }

    fn meaning(self, escape: &[u8]) -> Option<Vec<u8>> {
        let escape = std::str::from_utf8(escape).ok()?;
        let meaning = match self {
            Escaping::Form if escape == "+" => vec![b' '],
            Escaping::Percent | Escaping::Form => vec![u8::from_str_radix(&escape[1..], 16).ok()?],
            Escaping::Json => serde_json::from_str::<String>(&format!("\"{escape}\"")).ok()?.into_bytes(),
            Escaping::Xml => html_escape::decode_html_entities(escape).into_owned().into_bytes(),
        };
        (meaning.len() <= escape.len() && meaning != escape.as_bytes()).then_some(meaning)
    }
}

/// A text with one layer of escapes undone.
pub(super) struct Unescaped<'a> {
    pub(super) text: Cow<'a, [u8]>,
    /// The start, and the end of each escape: its position in `text`, and that in the raw text.
    anchors: Vec<(usize, usize)>,
}

impl Unescaped<'_> {
    pub(super) fn had_escapes(&self) -> bool {
        self.anchors.len() > 1
    }

    /// Where a part of `text` stands in the raw text.
    pub(super) fn source(&self, part: &Range<usize>) -> Range<usize> {
        let raw = |at: usize| {
            let (anchor, raw_anchor) = self.anchors[self.anchors.partition_point(|anchor| anchor.0 <= at) - 1];
            raw_anchor + (at - anchor)
        };
        raw(part.start)..raw(part.end)
    }
}

/// A place that a search has found.
pub(super) struct Sighting {
    /// In the raw text.
    pub(super) range: Range<usize>,
    /// They write a value as it stands there, from the inside out.
    pub(super) filters: Vec<Filter>,
}

/// What `find` finds in a text as it is, and then under any of its layers of escapes.
pub(super) fn find_through_escapes(raw: &[u8], find: &dyn Fn(&[u8]) -> Vec<Range<usize>>) -> Vec<Sighting> {
    fn search(raw: &[u8], find: &dyn Fn(&[u8]) -> Vec<Range<usize>>, layers: usize) -> Vec<Sighting> {
        let mut found: Vec<_> = find(raw).into_iter().map(|range| Sighting { range, filters: Vec::new() }).collect();
        for escaping in [Escaping::Json, Escaping::Xml, Escaping::Percent, Escaping::Form] {
            if layers == 0 || escaping == Escaping::Form && !raw.contains(&b'+') {
                continue;
            }
            let layer = escaping.undo(raw);
            if !layer.had_escapes() {
                continue;
            }
            for mut inner in search(&layer.text, find, layers - 1) {
                let range = layer.source(&inner.range);
                // A layer that leaves this place as it was says nothing of how the place is written.
                if raw[range.clone()] != layer.text[inner.range] {
                    inner.filters.push(escaping.filter());
                }
                found.push(Sighting { range, filters: inner.filters });
            }
        }
        found.sort_by_key(|sighting| (sighting.range.start, sighting.range.end));
        found.dedup_by_key(|sighting| sighting.range.clone());
        found
    }
    search(raw, find, MOST_LAYERS)
}

/// Whether no letter or digit touches this part of the text.
pub(super) fn is_whole_word(text: &[u8], part: &Range<usize>) -> bool {
    let neighbours = [text[..part.start].last(), text.get(part.end)];
    !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}
