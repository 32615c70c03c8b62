//! One direction of a TCP connection, put back in order.

use std::collections::BTreeMap;
use std::time::Duration;

use super::framing::begins_message;
use super::packets::Segment;

#[derive(Default)]
pub(super) struct Stream {
    /// A sequence number and its offset. It moves along, since sequence numbers wrap around.
    anchor: Option<(u32, i64)>,
    /// The offset of the first byte that is not delivered. Absent until the stream's start is known.
    next: Option<i64>,
    pending: BTreeMap<i64, (Duration, Vec<u8>)>,
    pub(super) pending_bytes: usize,
    end: Option<i64>,
    /// The sequence number of its SYN.
    pub(super) opened_at: Option<u32>,
}

impl Stream {
    pub(super) fn add(&mut self, segment: Segment) {
        let (known, at) = self.anchor.unwrap_or((segment.sequence, 0));
        let offset = at + i64::from(segment.sequence.wrapping_sub(known) as i32);
        self.anchor = Some((segment.sequence, offset));
        let (offset, length) = (offset + i64::from(segment.is_syn), segment.payload.len());
        if segment.is_syn {
            self.opened_at = Some(segment.sequence);
        }
        if self.next.is_none() && (segment.is_syn || begins_message(&segment.payload)) {
            self.next = Some(offset);
        }
        self.end = self.end.or(segment.is_fin.then_some(offset + length as i64));
        if length > self.pending.get(&offset).map_or(0, |known| known.1.len()) {
            let replaced = self.pending.insert(offset, (segment.time, segment.payload));
            self.pending_bytes += length - replaced.map_or(0, |replaced| replaced.1.len());
        }
    }

    /// The next bytes in order, and when they were sent.
    pub(super) fn pop(&mut self) -> Option<(Duration, Vec<u8>)> {
        loop {
            let next = self.next?;
            let (offset, (time, mut bytes)) =
                self.pending.first_entry().filter(|first| *first.key() <= next)?.remove_entry();
            self.pending_bytes -= bytes.len();
            bytes.drain(..bytes.len().min((next - offset) as usize));
            if !bytes.is_empty() {
                self.next = Some(next + bytes.len() as i64);
                return Some((time, bytes));
            }
        }
    }

    /// Gives up on the bytes that are awaited. Returns whether any were.
    pub(super) fn skip_gap(&mut self) -> bool {
        let resumed =
            self.pending.keys().next().copied().or(self.end.filter(|&end| self.next.is_some_and(|next| next < end)));
        self.next = resumed.or(self.next);
        resumed.is_some()
    }

    /// All that is needed to tell a later connection from this one.
    pub(super) fn emptied(&self) -> Stream {
        Stream { opened_at: self.opened_at, ..Stream::default() }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some() && self.next.is_none_or(|next| Some(next) >= self.end) && self.pending.is_empty()
    }
}
