//! A value, its name, and where it stands.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::input::regex;
use crate::lab::replay::names::{is_id_name, is_random, is_secret};
use crate::lab::replay::template::Filter;

/// One value within a path, a header or a body.
#[derive(Debug, Clone)]
pub(crate) struct Field<'a> {
    /// For a segment of a path, the segment before it.
    pub(crate) name: Cow<'a, str>,
    pub(crate) value: Cow<'a, str>,
    pub(crate) range: Range<usize>,
    pub(crate) filter: Option<Filter>,
    /// Where a rule finds it again, as in `json:/user/id`.
    pub(crate) place: String,
    pub(crate) is_segment: bool,
}

/// How much of a body to look at.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    All,
    /// At least whatever is secret. Places may then differ.
    Secrets,
}

impl<'a> Field<'a> {
    pub(super) fn new(
        name: Cow<'a, str>,
        value: Cow<'a, str>,
        range: Range<usize>,
        filter: Option<Filter>,
        place: String,
    ) -> Field<'a> {
        Field { name, value, range, filter, place, is_segment: false }
    }

    pub(crate) fn is_secret(&self) -> bool {
        // A path's segment is no password for following `auth`.
        (!self.is_segment || is_random(&self.value)) && is_secret(&self.name, &self.value)
    }

    pub(crate) fn is_id(&self) -> bool {
        let is_number = || {
            self.value.bytes().any(|byte| byte.is_ascii_digit())
                && !regex!(bytes r"^v\d$").is_match(self.value.as_bytes())
        };
        !self.value.is_empty()
            && !self.value.contains(' ')
            && if self.is_segment { is_number() } else { is_id_name(&self.name) }
    }
}
