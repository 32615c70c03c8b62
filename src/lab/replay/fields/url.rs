//! The fields of URLs.

use super::field::Field;
use super::form::urlencoded;
use crate::lab::replay::encoding::{url_decoded, within};
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::message::split_url;

/// The segments, the query and the fragment of a URL that lies in `whole`.
pub(super) fn parts<'a>(whole: &'a [u8], url: &'a [u8], place: &str) -> Vec<Field<'a>> {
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
                    Some(Escaping::Percent),
                    place,
                )
            }
        });
    named.chain(parts.flat_map(|pairs| urlencoded(whole, pairs, place))).collect()
}
