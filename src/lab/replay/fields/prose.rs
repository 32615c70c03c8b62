//! Secrets in text of no known format.

use super::field::Field;
use crate::base::input::regex;
use crate::lab::replay::encoding::url_decoded;
use crate::lab::replay::template::Filter;

/// Secrets within other values: a login in a URL, a query's argument, or JSON that is itself quoted or encoded.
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
            (group == 2).then_some(Filter::Url),
            format!("within:{name}"),
        ));
    }
}
