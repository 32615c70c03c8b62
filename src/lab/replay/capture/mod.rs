//! From capture files to exchanges.

mod connection;
mod framing;
mod har;
mod packets;
mod sink;
mod stream;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use connection::Connection;
use itertools::Itertools;
use packets::Packets;
use rustc_hash::FxHashMap;
pub use sink::Counts;
use sink::Sink;

use super::message::Exchange;
use crate::base::input::InputError;

/// Packets between two looks for connections to let go of.
const SWEEP_EVERY: usize = 4096;
const MOST_BUFFERED: usize = 128 << 20;
const MOST_CONNECTIONS: usize = 100_000;

/// Visits each exchange as its response ends. Packet captures are merged by time, and HAR files follow them.
pub(super) fn read(paths: &[PathBuf], visit: &mut dyn FnMut(Exchange)) -> Result<Counts, InputError> {
    let (mut sink, mut files, mut archives) = (Sink { counts: Counts::default(), visit }, Vec::new(), Vec::new());
    for path in paths.iter().unique() {
        match Packets::open(path)? {
            Some(packets) => files.push(packets),
            None => archives.push(path),
        }
    }
    let mut connections: FxHashMap<(SocketAddr, SocketAddr), Connection> = FxHashMap::default();
    let (mut origin, mut count) = (None, 0);
    for mut segment in files.iter_mut().kmerge_by(|a, b| a.time < b.time) {
        segment.time = segment.time.saturating_sub(*origin.get_or_insert(segment.time));
        let (ends, time) = ((segment.from.min(segment.to), segment.from.max(segment.to)), segment.time);
        count += 1;
        let connection = connections.entry(ends).or_insert_with(|| Connection::new(count, ends));
        if connection.is_replaced_by(&segment) {
            std::mem::replace(connection, Connection::new(count, ends)).close(&mut sink);
        }
        connection.take(segment, &mut sink);
        if count.is_multiple_of(SWEEP_EVERY as u64) {
            sweep(&mut connections, time, &mut sink);
        }
    }
    connections
        .into_values()
        .sorted_by_key(|connection| connection.number)
        .for_each(|mut connection| connection.close(&mut sink));
    for file in files {
        sink.counts.truncated_files += usize::from(file.is_truncated()?);
    }
    archives.into_iter().try_for_each(|path| har::read(path, &mut sink))?;
    Ok(sink.counts)
}

/// Keeps memory bounded. A closed connection stays a while, so that late copies of its packets are known as such.
fn sweep(connections: &mut FxHashMap<(SocketAddr, SocketAddr), Connection>, now: Duration, sink: &mut Sink) {
    if connections.len() > MOST_CONNECTIONS {
        let idle = connections.iter().map(|(&ends, one)| (!one.is_closed, one.last_seen, one.number, ends));
        for (.., ends) in idle.k_smallest(MOST_CONNECTIONS / 4).collect_vec() {
            connections.remove(&ends).into_iter().for_each(|mut connection| connection.close(sink));
        }
    }
    connections.retain(|_, one| !one.is_closed || now.saturating_sub(one.last_seen) < Duration::from_secs(60));
    let mut buffered: usize = connections.values().map(Connection::buffered).sum();
    if buffered > MOST_BUFFERED {
        for connection in connections.values_mut().sorted_by_key(|one| (std::cmp::Reverse(one.buffered()), one.number))
        {
            if buffered > MOST_BUFFERED / 2 {
                buffered -= connection.buffered();
                connection.shed(sink);
            }
        }
    }
}

#[cfg(test)]
mod tests;
