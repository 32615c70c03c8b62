//! The fields of JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::field::Field;
use super::url::in_url;
use crate::lab::replay::encoding::within;
use crate::lab::replay::names::is_random;
use crate::lab::replay::template::Filter;

const DEEPEST: usize = 32;

pub(super) fn json<'a>(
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
