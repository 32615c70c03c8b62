//! The fields of forms and queries.

use super::field::Field;
use crate::base::input::regex;
use crate::lab::replay::encoding::{url_decoded, within};
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::names::{is_value_of, names_a_secret};

pub(super) fn urlencoded<'a>(whole: &'a [u8], pairs: &'a [u8], place: &str) -> Vec<Field<'a>> {
    let fields = pairs.split(|&byte| byte == b'&').filter_map(move |pair| {
        let (name, value) =
            pair.iter().position(|&byte| byte == b'=').map(|at| (url_decoded(&pair[..at]), &pair[at + 1..]))?;
        let plain = if value.contains(&b'+') {
            url_decoded(String::from_utf8_lossy(value).replace('+', " ").as_bytes()).into_owned().into()
        } else {
            url_decoded(value)
        };
        let place = format!("{place}?{name}");
        Some(Field::new(name, plain, within(whole, value), Some(Escaping::Form), place))
    });
    paired(fields.collect())
}

pub(super) fn multipart(body: &[u8]) -> Vec<Field<'_>> {
    let parts = regex!(bytes r#"(?is-u)form-data;\s*name="?([^";\r\n]*)[^\r\n]*\r\n(?:[^\r\n]+\r\n)*\r\n(.*?)\r\n--"#);
    let fields = parts.captures_iter(body).map(|part| {
        let (_, [name, value]) = part.extract();
        let text = String::from_utf8_lossy;
        Field::new(text(name), text(value), within(body, value), None, String::new())
    });
    paired(fields.collect())
}

/// In `name=password&value=...`, one field says what its neighbour is.
pub(super) fn paired(mut fields: Vec<Field>) -> Vec<Field> {
    for at in 0..fields.len() {
        if names_a_secret(&fields[at].name, &fields[at].value) {
            let label = fields[at].value.clone();
            let mut neighbours = [Some(at + 1), at.checked_sub(1)].into_iter().flatten();
            let is_value = |&other: &usize| fields.get(other).is_some_and(|field| is_value_of(&label, &field.name));
            if let Some(other) = neighbours.find(is_value) {
                fields[other].label(&label);
            }
        }
    }
    fields
}
