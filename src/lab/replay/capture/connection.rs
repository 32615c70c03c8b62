//! One TCP connection: what it speaks, and which response answers which request.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use super::framing::{Framed, Framer, Malformed, begins_message};
use super::packets::Segment;
use super::sink::Sink;
use super::stream::Stream;
use crate::lab::replay::message::{Exchange, hash, split_url};

/// With this much behind a hole, the hole will not be filled any more.
const MOST_PENDING: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Unknown,
    /// With the side that is the client.
    Http(usize),
    /// It is counted, and nothing more is read.
    Opaque,
}

pub(super) struct Connection {
    pub(super) number: u64,
    pub(super) last_seen: Duration,
    pub(super) is_closed: bool,
    ends: [SocketAddr; 2],
    streams: [Stream; 2],
    framers: [Framer; 2],
    protocol: Protocol,
    requests: VecDeque<Framed>,
    /// Bytes are missing, so responses are matched by time and not by order.
    is_damaged: bool,
    has_data: bool,
}

impl Connection {
    pub(super) fn new(number: u64, ends: (SocketAddr, SocketAddr)) -> Connection {
        Connection {
            number,
            last_seen: Duration::ZERO,
            is_closed: false,
            ends: ends.into(),
            streams: Default::default(),
            framers: Default::default(),
            protocol: Protocol::Unknown,
            requests: VecDeque::new(),
            is_damaged: false,
            has_data: false,
        }
    }

    fn side(&self, segment: &Segment) -> usize {
        usize::from(segment.from != self.ends[0])
    }

    /// Whether the segment opens another connection between the same ports.
    pub(super) fn is_replaced_by(&self, segment: &Segment) -> bool {
        segment.is_syn
            && self.streams[self.side(segment)].opened_at.map_or(self.is_closed, |opened| opened != segment.sequence)
    }

    pub(super) fn buffered(&self) -> usize {
        let requests = self.requests.iter().map(|request| 1000 + request.message.body.as_ref().map_or(0, Vec::len));
        (0..2).map(|side| self.streams[side].pending_bytes + self.framers[side].buffered()).chain(requests).sum()
    }

    pub(super) fn take(&mut self, segment: Segment, sink: &mut Sink) {
        let (side, is_reset, is_fin) = (self.side(&segment), segment.is_reset, segment.is_fin);
        self.last_seen = segment.time;
        if self.is_closed || self.protocol == Protocol::Opaque || is_reset {
            (is_reset || is_fin).then(|| self.close(sink));
            return;
        }
        self.has_data |= !segment.payload.is_empty();
        self.streams[side].add(segment);
        self.advance(sink);
        if self.streams.iter().all(Stream::has_ended) {
            self.close(sink);
        } else if self.streams[side].pending_bytes > MOST_PENDING {
            self.skip_gaps(sink);
        }
    }

    fn ignore_the_rest(&mut self) {
        (self.protocol, self.framers, self.requests) = (Protocol::Opaque, Default::default(), VecDeque::new());
        self.streams.iter_mut().for_each(|stream| *stream = stream.emptied());
    }

    fn recognise(&mut self, sink: &mut Sink) {
        for side in 0..2 {
            let bytes = self.framers[side].unread();
            let is_request = || httparse::Request::new(&mut []).parse(bytes) == Err(httparse::Error::TooManyHeaders);
            match bytes {
                [0x14..=0x17, 3, ..] => {
                    sink.counts.encrypted += 1;
                    return self.ignore_the_rest();
                }
                _ if begins_message(bytes) || is_request() => {
                    self.protocol = Protocol::Http(side ^ usize::from(bytes.starts_with(b"HTTP/")));
                    return;
                }
                _ if bytes.len() > 8192 => self.framers[side].lose_track(),
                _ => {}
            }
        }
    }

    fn advance(&mut self, sink: &mut Sink) {
        for side in 0..2 {
            while let Some((time, bytes)) = self.streams[side].pop() {
                self.framers[side].push(time, &bytes);
                self.frame(false, sink);
            }
        }
        self.frame(false, sink);
    }

    /// With `is_final`, a response waits for its request no longer.
    fn frame(&mut self, is_final: bool, sink: &mut Sink) {
        if self.protocol == Protocol::Unknown {
            self.recognise(sink);
        }
        let Protocol::Http(client) = self.protocol else { return };
        // What follows an upgrade is no request, and the answer to it is still to come.
        while self
            .requests
            .back()
            .is_none_or(|last| last.method != "CONNECT" && last.message.header("upgrade").is_none())
        {
            match self.framers[client].next(None, false) {
                Ok(Some(request)) => self.requests.push_back(request),
                Ok(None) => break,
                Err(Malformed) => self.damage(client, sink),
            }
        }
        let (server, is_by_time) = (1 - client, self.is_damaged || self.streams[client].opened_at.is_none());
        while let Some(began) = self.framers[server].began().filter(|_| is_final || !self.requests.is_empty()) {
            while self.is_damaged && self.requests.get(1).is_some_and(|later| later.began <= began) {
                self.requests.pop_front();
                sink.counts.unanswered += 1;
            }
            let asked = self.requests.front().filter(|request| !is_by_time || request.began <= began);
            let (method, is_asked) = (asked.map_or("GET", |request| &request.method), asked.is_some());
            let response = match self.framers[server].next(Some(method), self.streams[server].has_ended()) {
                Ok(Some(response)) => response,
                Ok(None) => return,
                Err(Malformed) => return self.damage(server, sink),
            };
            match self.requests.pop_front_if(|_| is_asked && (response.status >= 200 || response.status == 101)) {
                Some(request) => self.pair(client, request, response, sink),
                None => sink.counts.unrequested += usize::from(response.status >= 200),
            }
        }
    }

    fn pair(&mut self, client: usize, request: Framed, response: Framed, sink: &mut Sink) {
        if response.status == 101 || request.method == "CONNECT" && response.status < 300 {
            self.ignore_the_rest();
        }
        let (host, path) = split_url(&request.target);
        let host = Some(host).filter(|host| !host.is_empty()).or(request.message.header("host"));
        sink.counts.pairs += 1;
        (sink.visit)(Exchange {
            client: hash((
                self.ends[client].ip(),
                request.message.header("user-agent"),
                request.message.header("x-forwarded-for"),
            )),
            connection: self.number,
            is_archived: false,
            at: request.began,
            took: response.ended.saturating_sub(request.began),
            host: host.map_or_else(|| self.ends[1 - client].to_string(), str::to_lowercase),
            path: path.into_owned(),
            method: request.method,
            request: request.message,
            status: response.status,
            response: response.message,
        });
    }

    fn damage(&mut self, side: usize, sink: &mut Sink) {
        sink.counts.gaps += 1;
        self.is_damaged = true;
        self.framers[side].lose_track();
    }

    /// The client's come first, so that each response finds its request.
    fn skip_gaps(&mut self, sink: &mut Sink) {
        let first = if let Protocol::Http(client) = self.protocol { client } else { 0 };
        for side in [first, 1 - first] {
            while self.streams[side].skip_gap() {
                if self.protocol != Protocol::Unknown {
                    self.damage(side, sink);
                }
                self.is_damaged = true;
                self.advance(sink);
            }
        }
    }

    /// Lets go of all that it holds, and goes on with the next message.
    pub(super) fn shed(&mut self, sink: &mut Sink) {
        self.skip_gaps(sink);
        self.frame(true, sink);
        sink.counts.unanswered += std::mem::take(&mut self.requests).len();
        for side in 0..2 {
            sink.counts.gaps += usize::from(self.protocol != Protocol::Unknown && self.framers[side].is_midway());
            self.framers[side].lose_track();
        }
        self.is_damaged = true;
    }

    pub(super) fn close(&mut self, sink: &mut Sink) {
        self.shed(sink);
        sink.counts.other_streams += usize::from(self.protocol == Protocol::Unknown && self.has_data);
        self.ignore_the_rest();
        self.is_closed = true;
    }
}
