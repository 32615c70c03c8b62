//! Where HTTP/1 messages begin and end in a stream of bytes.

use std::collections::VecDeque;
use std::time::Duration;

use httparse::Status;

use crate::lab::replay::message::{LARGEST_BODY, Message};

const MOST_HEADERS: usize = 200;
const LONGEST_HEAD: usize = 256 << 10;
const STARTS: [&[u8]; 10] =
    [b"HTTP/1.", b"GET ", b"POST ", b"PUT ", b"HEAD ", b"DELETE ", b"PATCH ", b"OPTIONS ", b"CONNECT ", b"PROPFIND "];

pub(super) fn begins_message(bytes: &[u8]) -> bool {
    STARTS.iter().any(|start| bytes.starts_with(start))
}

/// A request or a response.
#[derive(Default)]
pub(super) struct Framed {
    pub(super) method: String,
    pub(super) target: String,
    /// 0 for a request.
    pub(super) status: u16,
    pub(super) message: Message,
    pub(super) began: Duration,
    pub(super) ended: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Head,
    /// So many more bytes, and whether further chunks follow.
    Body(u64, bool),
    ChunkSize,
    Trailers,
    UntilClose,
    /// Waiting for a segment that begins a message.
    Lost,
}

pub(super) struct Malformed;

#[derive(Default)]
pub(super) struct Framer {
    bytes: Vec<u8>,
    /// How many of them are dealt with.
    used: usize,
    /// The bytes left of each segment, and its time.
    times: VecDeque<(usize, Duration)>,
    state: State,
    current: Framed,
}

impl Framer {
    pub(super) fn push(&mut self, time: Duration, bytes: &[u8]) {
        if self.state == State::Lost && begins_message(bytes) {
            self.state = State::Head;
        }
        if self.state != State::Lost {
            self.bytes.drain(..std::mem::take(&mut self.used));
            self.bytes.extend_from_slice(bytes);
            self.times.push_back((bytes.len(), time));
        }
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    /// When the message began that is being read, or is next.
    pub(super) fn began(&self) -> Option<Duration> {
        if self.state == State::Head { self.times.front().map(|first| first.1) } else { Some(self.current.began) }
    }

    pub(super) fn buffered(&self) -> usize {
        self.bytes.capacity() + self.current.message.body.as_ref().map_or(0, Vec::capacity)
    }

    /// Drops what it holds, and looks for the next message.
    pub(super) fn lose_track(&mut self) {
        *self = Framer { state: State::Lost, ..Framer::default() };
    }

    fn consume(&mut self, mut count: usize) {
        self.used += count;
        while let Some((left, time)) = self.times.front_mut().filter(|_| count > 0) {
            let taken = count.min(*left);
            (*left, count, self.current.ended) = (*left - taken, count - taken, self.current.ended.max(*time));
            self.times.pop_front_if(|first| first.0 == 0);
        }
    }

    fn keep(&mut self, count: usize) {
        let body = &mut self.current.message.body;
        body.take_if(|body| body.len() + count > LARGEST_BODY);
        body.iter_mut().for_each(|body| body.extend_from_slice(&self.bytes[self.used..][..count]));
        self.consume(count);
    }

    /// Returns whether the head is whole. `asked` is the method that a response answers.
    fn head(&mut self, asked: Option<&str>) -> Result<bool, Malformed> {
        let (mut headers, mut head, bytes) =
            ([httparse::EMPTY_HEADER; MOST_HEADERS], Framed::default(), &self.bytes[self.used..]);
        let (parsed, count) = if asked.is_some() {
            let (mut response, mut lenient) =
                (httparse::Response::new(&mut headers), httparse::ParserConfig::default());
            lenient.allow_obsolete_multiline_headers_in_responses(true).ignore_invalid_headers_in_responses(true);
            let parsed = lenient.parse_response(&mut response, bytes);
            head.status = response.code.unwrap_or(0);
            (parsed, response.headers.len())
        } else {
            let mut request = httparse::Request::new(&mut headers);
            let parsed = request.parse(bytes);
            [head.method, head.target] = [request.method, request.path].map(|part| part.unwrap_or_default().to_owned());
            (parsed, request.headers.len())
        };
        let length = match parsed {
            Ok(Status::Complete(length)) => length,
            Ok(Status::Partial) if bytes.len() < LONGEST_HEAD => return Ok(false),
            _ => return Err(Malformed),
        };
        let header = |header: &httparse::Header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        head.message = Message { headers: headers[..count].iter().map(header).collect(), body: Some(Vec::new()) };
        head.began = self.began().unwrap_or_default();
        let is_bare = matches!(
            (asked, head.status),
            (Some("HEAD"), _) | (Some(_), 100..200 | 204 | 304) | (Some("CONNECT"), 200..300)
        );
        self.state = match (head.message.header("transfer-encoding"), head.message.header("content-length")) {
            _ if is_bare => State::Body(0, false),
            (Some(encoding), _) if encoding.to_lowercase().contains("chunked") => State::ChunkSize,
            (_, Some(length)) => State::Body(length.trim().parse().map_err(|_| Malformed)?, false),
            _ if asked.is_some() => State::UntilClose,
            _ => State::Body(0, false),
        };
        self.current = head;
        self.consume(length);
        Ok(true)
    }

    /// The next whole message. `asked` is absent for requests. With `is_over`, no more bytes will come.
    pub(super) fn next(&mut self, asked: Option<&str>, is_over: bool) -> Result<Option<Framed>, Malformed> {
        loop {
            let available = self.unread().len();
            match self.state {
                State::Lost => return Ok(None),
                State::Head => {
                    if available == 0 || !self.head(asked)? {
                        return Ok(None);
                    }
                }
                State::Body(0, false) => break,
                State::Body(0, true) => self.state = State::ChunkSize,
                State::UntilClose if available == 0 && is_over => break,
                _ if available == 0 => return Ok(None),
                State::UntilClose => self.keep(available),
                State::Body(left, is_chunk) => {
                    let count = left.min(available as u64);
                    self.keep(count as usize);
                    self.state = State::Body(left - count, is_chunk);
                }
                State::ChunkSize | State::Trailers => {
                    let Some(end) = memchr::memchr(b'\n', self.unread()) else {
                        return if available < LONGEST_HEAD { Ok(None) } else { Err(Malformed) };
                    };
                    let line = &self.unread()[..=end];
                    self.state = match (self.state, line.trim_ascii().is_empty(), httparse::parse_chunk_size(line)) {
                        (State::Trailers, true, _) => State::Body(0, false),
                        (State::Trailers, ..) | (_, false, Ok(Status::Complete((_, 0)))) => State::Trailers,
                        // The line end after a chunk.
                        (_, true, _) => State::ChunkSize,
                        (_, _, Ok(Status::Complete((_, size)))) => State::Body(size, true),
                        _ => return Err(Malformed),
                    };
                    self.consume(end + 1);
                }
            }
        }
        self.state = State::Head;
        Ok(Some(std::mem::take(&mut self.current)))
    }

    /// Whether it holds a part of a message.
    pub(super) fn is_midway(&self) -> bool {
        self.state != State::Lost && (self.state != State::Head || !self.unread().trim_ascii().is_empty())
    }
}
