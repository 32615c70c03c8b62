//! The fields of URLs and forms.

use itertools::Itertools;

use super::field::Field;
use super::prose::embedded;
use crate::lab::replay::encoding::{url_decoded, within};
use crate::lab::replay::message::split_url;
use crate::lab::replay::template::Filter;

pub(super) fn form<'a>(whole: &'a [u8], pairs: &'a [u8], place: &str) -> impl Iterator<Item = Field<'a>> {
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
pub(crate) fn in_url<'a>(whole: &'a [u8], url: &'a [u8], place: &str) -> Vec<Field<'a>> {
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
