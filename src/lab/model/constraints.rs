//! PICT's language of constraints.

use std::cmp::Ordering;

use itertools::Itertools;

use super::parameter::{Parameter, Setting, find_option};
use super::rules::Predicate;
use super::spelling::number;
use crate::base::input::{InputError, Source};
use crate::base::wildcard::Wildcard;

const DEEPEST: usize = 100;
type Relation = fn(Ordering) -> bool;
const RELATIONS: [(&str, Relation); 6] = [
    ("<>", Ordering::is_ne),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
    ("=", Ordering::is_eq),
];

#[derive(Debug, Clone)]
pub(super) struct Constraint {
    pub(super) predicate: Predicate,
    /// Its line and its text.
    pub(super) quoted: String,
}

struct Parser<'a> {
    rest: &'a str,
    options: &'a [Parameter],
    depth: usize,
}

/// The constraints that begin at `offset` and fill the rest of the file.
pub(super) fn read(source: &Source, offset: usize, options: &[Parameter]) -> Result<Vec<Constraint>, InputError> {
    let (mut parser, mut constraints) = (Parser { rest: &source.text[offset..], options, depth: 0 }, Vec::new());
    let (mut line, mut counted) = (1, 0);
    while !parser.skip_blanks().is_empty() {
        let start = source.text.len() - parser.rest.len();
        let predicate = parser.constraint();
        let end = source.text.len() - parser.rest.len();
        let predicate = predicate.map_err(|message| source.error(end..end, message))?;
        (line, counted) = (line + source.text[counted..start].matches('\n').count(), start);
        constraints.push(Constraint {
            predicate,
            quoted: format!("line {line}: {}", source.text[start..end].split_whitespace().join(" ")),
        });
    }
    Ok(constraints)
}

fn is_numeric(option: &Parameter) -> bool {
    option.settings.iter().all(|setting| number(&setting.names[0]).is_some())
}

fn compare(a: &str, b: &str, as_numbers: bool) -> Ordering {
    match number(a).zip(number(b)).filter(|_| as_numbers) {
        Some((a, b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
        None => a.to_lowercase().cmp(&b.to_lowercase()),
    }
}

impl<'a> Parser<'a> {
    fn skip_blanks(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest[self.rest.find(['\n', '\r']).unwrap_or(self.rest.len())..].trim_start();
        }
        self.rest
    }

    fn take(&mut self, word: &str) -> bool {
        let found = self.skip_blanks().get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        self.rest = &self.rest[if found { word.len() } else { 0 }..];
        found
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        let before = self.rest;
        if self.take(word) {
            return Ok(());
        }
        self.rest = before;
        Err(format!("`{word}` is missing here"))
    }

    /// Up to `end`, which a backslash makes part of the text.
    fn text_until(&mut self, end: char) -> Result<String, String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        while let Some(next) = characters.next() {
            match next {
                '\\' if characters.as_str().starts_with(['\\', '"', ']']) => text.extend(characters.next()),
                _ if next == end => {
                    self.rest = characters.as_str();
                    return Ok(text);
                }
                _ => text.push(next),
            }
        }
        Err(format!("this is never closed by `{end}`"))
    }

    fn constraint(&mut self) -> Result<Predicate, String> {
        let predicate = if self.take("IF") {
            let condition = self.any()?;
            self.expect("THEN")?;
            let mut parts = vec![Predicate::Any(vec![condition.clone().negated(), self.any()?])];
            if self.take("ELSE") {
                parts.push(Predicate::Any(vec![condition, self.any()?]));
            }
            Predicate::All(parts)
        } else {
            self.any()?
        };
        self.expect(";").map(|()| predicate)
    }

    fn list<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        loop {
            let before = self.rest;
            if !self.take(separator) {
                self.rest = before;
                return Ok(items);
            }
            items.push(item(self)?);
        }
    }

    fn any(&mut self) -> Result<Predicate, String> {
        self.list("OR", |parser| parser.list("AND", Parser::clause).map(Predicate::All)).map(Predicate::Any)
    }

    fn clause(&mut self) -> Result<Predicate, String> {
        self.depth += 1;
        let clause = match () {
            () if self.depth > DEEPEST => Err(format!("this is nested past the limit of {DEEPEST}")),
            () if self.take("NOT") => self.clause().map(Predicate::negated),
            () if self.take("(") => self.any().and_then(|inner| self.expect(")").map(|()| inner)),
            () if self.take("IsNegative") => self.negative(),
            () if self.take("IsPositive") => self.negative().map(Predicate::negated),
            () if self.take("[") => self.comparison(),
            () => Err("an option in brackets should come here, as in [Browser]".to_owned()),
        };
        self.depth -= 1;
        clause
    }

    /// Without a name, whether any option is.
    fn negative(&mut self) -> Result<Predicate, String> {
        self.expect("(")?;
        let name = self.text_until(')')?;
        let options = if name.trim().is_empty() {
            (0..self.options.len()).collect()
        } else {
            vec![find_option(self.options, &name)?]
        };
        Ok(Predicate::Any(
            options.into_iter().map(|at| self.options[at].among(at, |setting| setting.is_negative)).collect(),
        ))
    }

    fn value(&mut self, option: &Parameter) -> Result<String, String> {
        let value = if self.take("\"") {
            self.text_until('"')?
        } else {
            let length = self.rest.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(self.rest.len());
            let (digits, rest) = self.rest.split_at(length);
            number(digits).ok_or("a number, or a text in double quotes, should come here")?;
            self.rest = rest;
            digits.to_owned()
        };
        if is_numeric(option) && number(&value).is_none() {
            return Err(format!("`{}` has numbers as its settings, and `{value}` is none", option.name));
        }
        Ok(value)
    }

    fn comparison(&mut self) -> Result<Predicate, String> {
        let at = find_option(self.options, &self.text_until(']')?)?;
        let (option, is_negated) = (&self.options[at], self.take("NOT"));
        let order = |setting: &Setting, value: &str| compare(&setting.names[0], value, is_numeric(option));
        let predicate = if self.take("LIKE") {
            self.expect("\"")?;
            let pattern = Wildcard::ignoring_case(&self.text_until('"')?);
            option.among(at, |setting| pattern.matches(&setting.names[0]))
        } else if self.take("IN") {
            self.expect("{")?;
            let values = self.list(",", |parser| parser.value(option))?;
            self.expect("}")?;
            option.among(at, |setting| values.iter().any(|value| order(setting, value).is_eq()))
        } else {
            let relation = RELATIONS.iter().find(|relation| self.take(relation.0));
            let holds = relation.ok_or("one of = <> < <= > >= IN LIKE should come here")?.1;
            if self.take("[") {
                let other = find_option(self.options, &self.text_until(']')?)?;
                let with = |(level, theirs): (usize, &Setting)| {
                    let is_it = (0..self.options[other].settings.len()).map(|each| each == level).collect();
                    Predicate::All(vec![
                        Predicate::Among(other, is_it),
                        option.among(at, |own| holds(order(own, &theirs.names[0]))),
                    ])
                };
                Predicate::Any(self.options[other].settings.iter().enumerate().map(with).collect())
            } else {
                let value = self.value(option)?;
                option.among(at, |setting| holds(order(setting, &value)))
            }
        };
        Ok(if is_negated { predicate.negated() } else { predicate })
    }
}
