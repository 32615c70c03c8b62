//! The TCP segments of a pcap or pcapng file.

use std::fs::File;
use std::io::{Cursor, Read};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReadError, PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReadError, PcapNgReader};

use crate::base::input::InputError;

#[derive(Debug, Clone)]
pub(super) struct Segment {
    pub(super) time: Duration,
    pub(super) from: SocketAddr,
    pub(super) to: SocketAddr,
    pub(super) sequence: u32,
    pub(super) is_syn: bool,
    pub(super) is_fin: bool,
    pub(super) is_reset: bool,
    pub(super) payload: Vec<u8>,
}

enum Reader {
    Pcap(PcapReader<File>),
    PcapNg(PcapNgReader<File>),
}

pub(super) struct Packets {
    name: String,
    reader: Reader,
    /// Why the file could not be read to its end. Empty where it is only cut off.
    fault: Option<String>,
}

fn segment(link: DataLink, time: Duration, frame: &[u8]) -> Result<Option<Segment>, String> {
    let cooked = |kind: usize, length: usize| {
        let kind = EtherType(u16::from_be_bytes(*frame.get(kind..)?.first_chunk()?));
        Some(LaxSlicedPacket::from_ether_type(kind, frame.get(length..)?))
    };
    let packet = match link {
        DataLink::ETHERNET => LaxSlicedPacket::from_ethernet(frame).ok(),
        DataLink::LINUX_SLL => cooked(14, 16),
        DataLink::LINUX_SLL2 => cooked(0, 20),
        DataLink::NULL | DataLink::LOOP => frame.get(4..).and_then(|packet| LaxSlicedPacket::from_ip(packet).ok()),
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => LaxSlicedPacket::from_ip(frame).ok(),
        other => return Err(format!("its link type {other:?} cannot be read")),
    };
    let Some(LaxSlicedPacket { net: Some(net), transport: Some(TransportSlice::Tcp(tcp)), .. }) = packet else {
        return Ok(None);
    };
    let (from, to): (IpAddr, IpAddr) = match &net {
        LaxNetSlice::Ipv4(ip) => (ip.header().source().into(), ip.header().destination().into()),
        LaxNetSlice::Ipv6(ip) => (ip.header().source().into(), ip.header().destination().into()),
        _ => return Ok(None),
    };
    Ok((tcp.syn() || tcp.fin() || tcp.rst() || !tcp.payload().is_empty()).then(|| Segment {
        time,
        from: (from, tcp.source_port()).into(),
        to: (to, tcp.destination_port()).into(),
        sequence: tcp.sequence_number(),
        is_syn: tcp.syn(),
        is_fin: tcp.fin(),
        is_reset: tcp.rst(),
        payload: tcp.payload().to_vec(),
    }))
}

impl Packets {
    /// Absent for a file of another kind.
    pub(super) fn open(path: &Path) -> Result<Option<Packets>, InputError> {
        let (name, mut magic) = (path.display().to_string(), [0; 4]);
        let fail = |error: &dyn std::fmt::Display| InputError::new(format!("cannot read {name}: {error}"));
        let open = || File::open(path).map_err(|error| fail(&error));
        if path.metadata().is_ok_and(|file| !file.is_file()) {
            return Err(fail(&"a capture is read several times, so it must be a plain file"));
        }
        std::io::copy(&mut open()?.take(4), &mut Cursor::new(&mut magic[..])).map_err(|error| fail(&error))?;
        let reader = match magic {
            [0x0a, 0x0d, 0x0d, 0x0a] => Reader::PcapNg(PcapNgReader::new(open()?).map_err(|error| fail(&error))?),
            [0xa1, 0xb2, ..] | [.., 0xb2, 0xa1] => {
                Reader::Pcap(PcapReader::new(open()?).map_err(|error| fail(&error))?)
            }
            [0x1f, 0x8b, ..] => return Err(fail(&"it is compressed: unpack it first")),
            _ => return Ok(None),
        };
        Ok(Some(Packets { name, reader, fault: None }))
    }

    pub(super) fn is_truncated(&self) -> Result<bool, InputError> {
        match &self.fault {
            Some(fault) if !fault.is_empty() => Err(InputError::new(format!("{}: {fault}", self.name))),
            fault => Ok(fault.is_some()),
        }
    }

    /// Absent at the end of the file.
    fn packet(&mut self) -> Option<Result<Option<Segment>, String>> {
        let unless_cut = |error: std::io::Error| {
            if error.kind() == std::io::ErrorKind::UnexpectedEof { String::new() } else { error.to_string() }
        };
        Some(match &mut self.reader {
            Reader::Pcap(reader) => {
                let header = reader.header();
                let unit = if header.ts_resolution == PcapTsResolution::MicroSecond { 1000 } else { 1 };
                match reader.next_raw_packet()? {
                    Ok(raw) => segment(
                        header.datalink,
                        Duration::from_secs(raw.ts_sec.into()) + Duration::from_nanos(u64::from(raw.ts_frac) * unit),
                        &raw.data,
                    ),
                    Err(PcapReadError::Io(error)) => Err(unless_cut(error)),
                    Err(error) => Err(error.to_string()),
                }
            }
            Reader::PcapNg(reader) => match reader.next_block()? {
                Ok((Block::EnhancedPacket(packet), state)) => segment(
                    state.interfaces().get(packet.interface_id as usize)?.linktype,
                    packet.timestamp,
                    &packet.data,
                ),
                Ok((Block::SimplePacket(packet), state)) => {
                    segment(state.interfaces().first()?.linktype, Duration::ZERO, &packet.data)
                }
                Ok(_) => Ok(None),
                Err(PcapNgReadError::Io(error)) => Err(unless_cut(error)),
                Err(error) => Err(error.to_string()),
            },
        })
    }
}

impl Iterator for Packets {
    type Item = Segment;

    fn next(&mut self) -> Option<Segment> {
        while self.fault.is_none() {
            match self.packet()? {
                Ok(Some(segment)) => return Some(segment),
                Ok(None) => {}
                Err(fault) => self.fault = Some(fault),
            }
        }
        None
    }
}
