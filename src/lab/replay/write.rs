//! A scenario as TOML. Each piece is a document of its own, so that a long capture is never in memory as a whole.

use std::collections::BTreeMap;

use itertools::Itertools;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, Value, value};

use super::scenario::{Entry, Expected, FORMAT, Take};
use crate::base::toml_text::{comment, number, one_per_line};

const MOST_VARIABLES_LISTED: usize = 100;

/// What comes before the requests. `environment` has each variable, and the first session that needs it.
pub(super) fn head(hosts: &[String], environment: &BTreeMap<String, u32>) -> DocumentMut {
    let mut remarks = comment("Captured requests, for `testimate replay run`. Times are seconds.");
    if !environment.is_empty() {
        remarks += &comment("Secrets come from the environment. Without its number, a name serves for all:");
        let listed = environment.iter().take(MOST_VARIABLES_LISTED);
        remarks += &listed.map(|(name, session)| format!("#   {name}, first in user-{session}\n")).join("");
    }
    let mut limits = Table::from_iter([("slowdown", Value::from(3)), ("margin", Value::from("1s"))]);
    if let Some(mut key) = limits.key_mut("slowdown") {
        let meaning = "A response may take this many times as long as it took in the capture, plus the margin.";
        key.leaf_decor_mut().set_prefix(comment(meaning));
    }
    let mut document = DocumentMut::new();
    document.decor_mut().set_prefix(remarks);
    document["format"] = value(i64::from(FORMAT));
    document["hosts"] = value(Array::from_iter(hosts));
    document["limits"] = Item::Table(limits);
    document.set_trailing(comment("each = \"500ms\"") + &comment("percentiles = { 95 = \"200ms\" }"));
    document
}

/// A `[[requests]]` table for each entry.
pub(super) fn requests(entries: Vec<Entry>) -> DocumentMut {
    appendix("requests", entries.into_iter().map(request))
}

fn request(entry: Entry) -> Table {
    let Expected { status, headers, body, digest } = entry.expect;
    let mut expect = table([
        ("status", status.map(|status| i64::from(status).into())),
        ("headers", list(headers)),
        ("body", body.map(Value::from)),
        ("digest", digest.map(Value::from)),
    ]);
    expect.set_dotted(true);
    let mut request = table([
        ("session", Some(entry.session.into())),
        ("at", Some(number(entry.at.seconds()))),
        ("took", Some(number(entry.took.seconds()))),
        ("request", Some(entry.request.into())),
        ("headers", list(entry.headers)),
        ("body", entry.body.map(Value::from)),
        ("take", list(entry.take.into_iter().map(take))),
    ]);
    request.insert("expect", Item::Table(expect));
    request
}

/// A `[[noise]]` table for each endpoint and its fields.
pub(super) fn noise<'a>(endpoints: impl Iterator<Item = (&'a str, Vec<&'a str>)>) -> DocumentMut {
    let noise = |(endpoint, fields): (&str, Vec<&str>)| {
        Table::from_iter([("request", Value::from(endpoint)), ("fields", Value::from_iter(fields))])
    };
    appendix("noise", endpoints.map(noise))
}

/// Tables that go on the end of a scenario, each after an empty line.
fn appendix(key: &str, tables: impl IntoIterator<Item = Table>) -> DocumentMut {
    let mut tables = ArrayOfTables::from_iter(tables);
    tables.iter_mut().for_each(|table| table.decor_mut().set_prefix("\n"));
    let mut document = DocumentMut::new();
    document.insert(key, Item::ArrayOfTables(tables));
    document
}

/// Of the keys that have a value.
fn table<const N: usize>(pairs: [(&str, Option<Value>); N]) -> Table {
    pairs.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// Several items stand on a line each. Absent where there is none.
fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Option<Value> {
    let list = Array::from_iter(items);
    match list.len() {
        0 => None,
        1 => Some(list.into()),
        _ => Some(one_per_line(list).into()),
    }
}

fn take(take: Take) -> InlineTable {
    [("name", take.name), ("from", take.from)].into_iter().chain(take.was.map(|was| ("was", was))).collect()
}
