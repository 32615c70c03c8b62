//! HTTP Archives, as browsers and proxies save them.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use serde::Deserialize;

use super::sink::Sink;
use crate::base::input::{InputError, Source};
use crate::lab::replay::encoding::url_encoded;
use crate::lab::replay::message::{Exchange, Message, hash, split_url};

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    started_date_time: jiff::Timestamp,
    time: Option<f64>,
    request: Part,
    response: Option<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    method: String,
    url: String,
    status: i64,
    headers: Vec<Pair>,
    #[serde(alias = "postData")]
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    text: Option<String>,
    encoding: Option<String>,
    params: Vec<Pair>,
    size: Option<i64>,
}

impl Part {
    fn message(self, is_request: bool) -> Message {
        // An archive holds bodies unpacked. Firefox joins repeated headers by line ends.
        let headers = self
            .headers
            .iter()
            .flat_map(|pair| pair.value.split('\n').map(|value| (pair.name.to_lowercase(), value.to_owned())));
        let headers = headers
            .filter(|header| header.0.parse::<hyper::header::HeaderName>().is_ok() && header.0 != "content-encoding")
            .collect();
        let Content { text, encoding, params, size } = self.content.unwrap_or_default();
        let body = match text.filter(|text| !text.is_empty()) {
            Some(text) if encoding.as_deref() == Some("base64") => {
                BASE64_STANDARD.decode(text.split_whitespace().join("")).ok()
            }
            Some(text) => Some(text.into_bytes()),
            None if is_request => Some(
                params
                    .iter()
                    .map(|pair| format!("{}={}", url_encoded(&pair.name), url_encoded(&pair.value)))
                    .join("&")
                    .into(),
            ),
            None => (size == Some(0) && self.status == 204).then(Vec::new),
        };
        Message { headers, body }
    }
}

pub(super) fn read(path: &Path, sink: &mut Sink) -> Result<(), InputError> {
    let source = Source::read(path)?;
    // Its position would do, but a message of the parser could quote a secret.
    let unreadable = |error: serde_json::Error| {
        InputError::new(format!("{} is no pcap, pcapng or HAR file (line {})", source.name, error.line()))
    };
    let mut entries = serde_json::from_str::<Archive>(&source.text).map_err(unreadable)?.log.entries;
    entries.sort_by_key(|entry| entry.started_date_time);
    let (origin, client) =
        (entries.first().map(|first| first.started_date_time).unwrap_or_default(), hash(&source.name));
    for Entry { started_date_time, time, request, response } in
        entries.into_iter().filter(|entry| entry.request.url.starts_with("http") || entry.request.url.starts_with("ws"))
    {
        let Some(response) = response.filter(|response| (100..1000).contains(&response.status)) else {
            sink.counts.unanswered += 1;
            continue;
        };
        let (host, path) = split_url(&request.url);
        sink.counts.pairs += 1;
        (sink.visit)(Exchange {
            client,
            connection: client,
            is_archived: true,
            at: started_date_time.duration_since(origin).unsigned_abs(),
            took: Duration::try_from_secs_f64(time.unwrap_or(0.0).min(1e9) / 1e3).unwrap_or_default(),
            method: request.method.clone(),
            host: host.to_lowercase(),
            path: path.into_owned(),
            request: request.message(true),
            status: response.status as u16,
            response: response.message(false),
        });
    }
    Ok(())
}
