//! Where the readers of captures put what they find.

use serde::Serialize;

use crate::lab::replay::message::Exchange;

/// What captures hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Requests with their responses.
    pub pairs: usize,
    /// Requests without one.
    pub unanswered: usize,
    /// Responses without a request.
    pub unrequested: usize,
    /// Places where bytes of an HTTP stream are missing or malformed.
    pub gaps: usize,
    /// TLS connections.
    pub encrypted: usize,
    /// TCP connections that speak neither TLS nor HTTP/1.
    pub other_streams: usize,
    /// Files that end in the middle of a packet.
    pub truncated_files: usize,
}

/// Where findings go.
pub(super) struct Sink<'a> {
    pub(super) counts: Counts,
    pub(super) visit: &'a mut dyn FnMut(Exchange),
}
