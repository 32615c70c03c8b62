//! How a value is written within another text.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};

use crate::base::input::regex;

/// How a value is written into its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Filter {
    Url,
    Json,
    Xml,
    /// Undoes percent-encoding.
    Plain,
}

impl Filter {
    pub(super) fn apply(self, value: &str) -> String {
        match self {
            Filter::Url => url_encoded(value),
            Filter::Plain => url_decoded(value.as_bytes()).into_owned(),
            Filter::Xml => quick_xml::escape::escape(value).into_owned(),
            Filter::Json => {
                let quoted = serde_json::Value::from(value).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
        }
    }
}

pub(super) fn url_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn url_decoded(bytes: &[u8]) -> Cow<'_, str> {
    percent_decode(bytes).decode_utf8_lossy()
}

pub(super) fn within(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

/// Reads both alphabets of base64, with or without padding, and also where the text is cut off.
pub(super) fn base64_decoded(text: &[u8]) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    if !regex!(bytes r"(?-u)^[\w+/-]+={0,2}$").is_match(text) {
        return None;
    }
    let standard = |&byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'=' => None,
        other => Some(other),
    };
    let mut digits: Vec<u8> = text.iter().filter_map(standard).collect();
    // A last digit by itself is less than a byte.
    digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
    LENIENT.decode(digits).ok()
}
