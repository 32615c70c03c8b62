//! A value, its name, and where it stands.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::input::regex;
use crate::lab::replay::encoding::Filter;
use crate::lab::replay::escapes::Escaping;
use crate::lab::replay::names::{holds_secrets, is_id_name, is_random, is_secret, is_secret_within};

/// One value within a path, a header or a body.
#[derive(Debug, Clone)]
pub(crate) struct Field<'a> {
    /// For a segment of a path, the segment before it.
    pub(crate) name: Cow<'a, str>,
    pub(crate) value: Cow<'a, str>,
    pub(crate) range: Range<usize>,
    /// How the value is written at `range`.
    pub(super) escaping: Option<Escaping>,
    /// The escapes of the values that it is nested in, from the inside out.
    pub(super) outer_filters: Vec<Filter>,
    /// What makes it a secret where its own name does not: the object around it, or the other half of its pair.
    pub(super) secret_as: Option<String>,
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
        escaping: Option<Escaping>,
        place: String,
    ) -> Field<'a> {
        Field { name, value, range, escaping, outer_filters: Vec::new(), secret_as: None, place, is_segment: false }
    }

    /// Of a value that still has its escapes.
    pub(super) fn unescaped(
        name: Cow<'a, str>,
        raw: &'a [u8],
        range: Range<usize>,
        escaping: Option<Escaping>,
        place: String,
    ) -> Field<'a> {
        let value = match escaping.map(|escaping| escaping.undo(raw).text) {
            Some(Cow::Owned(text)) => String::from_utf8_lossy(&text).into_owned().into(),
            _ => String::from_utf8_lossy(raw),
        };
        Field::new(name, value, range, escaping, place)
    }

    pub(super) fn into_owned(self) -> Field<'static> {
        let Field { name, value, range, escaping, outer_filters, secret_as, place, is_segment } = self;
        let (name, value) = (name.into_owned().into(), value.into_owned().into());
        Field { name, value, range, escaping, outer_filters, secret_as, place, is_segment }
    }

    /// They write another value in its place.
    pub(crate) fn filters(&self) -> impl Iterator<Item = Filter> {
        self.escaping.map(Escaping::filter).into_iter().chain(self.outer_filters.iter().copied())
    }

    pub(crate) fn is_secret(&self) -> bool {
        // A path's segment is no password for following `auth`.
        self.secret_as.is_some() || (!self.is_segment || is_random(&self.value)) && is_secret(&self.name, &self.value)
    }

    /// The name that says what kind of secret it is.
    pub(crate) fn secret_name(&self) -> &str {
        self.secret_as.as_deref().unwrap_or(&self.name)
    }

    /// Takes note that the other half of its pair calls it `label`.
    pub(super) fn label(&mut self, label: &str) {
        if !self.is_segment && !self.is_secret() && is_secret(label, &self.value) {
            self.secret_as = Some(label.to_owned());
        }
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

/// Takes note that these fields lie within an object or an element called `holder`.
pub(super) fn enclose(fields: &mut [Field], holder: &str) {
    if holds_secrets(holder) {
        for field in fields.iter_mut().filter(|field| !field.is_segment && !field.is_secret()) {
            field.secret_as = is_secret_within(holder, &field.name, &field.value).then(|| holder.to_owned());
        }
    }
}

/// Tells fields of one place apart, as in `html:csrf 2`. Places in JSON differ already.
pub(super) fn number_places(fields: &mut [Field]) {
    let mut seen = rustc_hash::FxHashMap::default();
    for field in fields.iter_mut().filter(|field| !field.place.starts_with("json")) {
        let count = seen.entry(field.place.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            field.place += &format!(" {count}");
        }
    }
}
