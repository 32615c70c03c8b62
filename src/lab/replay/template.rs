//! Texts with `{{placeholders}}`.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustc_hash::FxHashMap;

use super::encoding::Filter;
use crate::base::input::keyword;

/// In an expected response, it stands for any value.
pub(super) const ANY: &str = "{{*}}";
pub(super) const ORIGIN: &str = "origin";
pub(super) const FROM_COOKIE: &str = "cookie.";
pub(super) const FROM_ENVIRONMENT: &str = "env.";

const FILTERS: [(&str, Filter); 4] =
    [("url", Filter::Url), ("json", Filter::Json), ("xml", Filter::Xml), ("plain", Filter::Plain)];

enum Part {
    Literal(Vec<u8>),
    Variable(String, Vec<Filter>),
}

#[derive(Default)]
pub(super) struct Template(Vec<Part>);

pub(super) fn placeholder(name: &str, filters: impl IntoIterator<Item = Filter>) -> String {
    format!(
        "{{{{{name}{}}}}}",
        filters.into_iter().map(|filter| format!("|{}", FILTERS[filter as usize].0)).collect::<String>()
    )
}

/// Captured bytes, written so that none of them is taken for a placeholder.
pub(super) fn literal(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) if memchr::memmem::find(bytes, b"{{").is_some() => text.replace("{{", "{{open}}").into(),
        Ok(text) => text.into(),
        Err(_) => placeholder(&format!("base64.{}", BASE64_STANDARD.encode(bytes)), None).into(),
    }
}

impl Template {
    pub(super) fn new(text: &str) -> Result<Template, String> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(at) = rest.find("{{") {
            // In a row of braces, the last two open the placeholder.
            let at = at + rest[at..].bytes().take_while(|&byte| byte == b'{').count() - 2;
            let (inside, after) = rest[at + 2..]
                .split_once("}}")
                .ok_or("a {{ is never closed: write {{open}} for the braces themselves")?;
            let mut words = inside.split('|').map(str::trim);
            parts.push(Part::Literal(rest[..at].into()));
            parts.push(match words.next().unwrap_or_default() {
                "open" => Part::Literal("{{".into()),
                name => match name.strip_prefix("base64.") {
                    Some(encoded) => Part::Literal(BASE64_STANDARD.decode(encoded).map_err(|error| error.to_string())?),
                    None => Part::Variable(
                        name.to_owned(),
                        words.map(|word| keyword(word, "filter", &FILTERS)).collect::<Result<_, _>>()?,
                    ),
                },
            });
            rest = after;
        }
        parts.push(Part::Literal(rest.into()));
        Ok(Template(parts))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Variable(name, _) = part { Some(&**name) } else { None })
    }

    /// The first of `values` that has a variable gives it. Fails with the name of one that none has.
    pub(super) fn fill(&self, values: [&FxHashMap<String, String>; 2]) -> Result<Vec<u8>, &str> {
        let mut filled = Vec::new();
        for part in &self.0 {
            match part {
                Part::Literal(bytes) => filled.extend(bytes),
                Part::Variable(name, filters) => {
                    let value = values.iter().find_map(|values| values.get(name)).ok_or(&**name)?;
                    filled.extend(filters.iter().fold(value.clone(), |value, filter| filter.apply(&value)).bytes());
                }
            }
        }
        Ok(filled)
    }
}
