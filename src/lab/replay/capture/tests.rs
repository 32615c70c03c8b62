use std::time::Duration;

use itertools::Itertools;

use super::connection::Connection;
use super::packets::Segment;
use super::sink::{Counts, Sink};
use crate::lab::replay::message::{LARGEST_BODY, Message};

const TURNS: [(&str, &str); 4] = [
    (
        "POST /a HTTP/1.1\r\nHost: h\r\nContent-Length: 8\r\n\r\nGET /no ",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok",
    ),
    ("HEAD /b HTTP/1.1\r\nHost: h\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
    (
        "GET /c HTTP/1.1\r\nHost: h\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3;x\r\na\r\n\r\n2\r\nbc\r\n0\r\nT: 1\r\n\r\n",
    ),
    ("GET /d HTTP/1.0\r\nHost: h\r\n\r\n", "HTTP/1.0 404 No\r\n\r\nto the end"),
];
const PAIRS: [&str; 4] = ["POST /a GET /no  201 ok", "HEAD /b  200 ", "GET /c  200 a\r\nbc", "GET /d  404 to the end"];

/// Sequence numbers wrap around within the first message.
fn segment(side: usize, offset: usize, payload: &[u8], time: u64) -> Segment {
    let ends = ["10.0.0.1:5000".parse().unwrap(), "10.0.0.2:80".parse().unwrap()];
    let (time, sequence) = (Duration::from_millis(time), (u32::MAX - 20).wrapping_add(offset as u32));
    Segment {
        time,
        from: ends[side],
        to: ends[1 - side],
        sequence,
        is_syn: offset == 0,
        is_fin: false,
        is_reset: false,
        payload: payload.to_vec(),
    }
}

fn assemble(segments: Vec<Segment>) -> (Vec<String>, Counts) {
    let (mut pairs, opening) = (Vec::new(), [0, 1].map(|side| segment(side, 0, b"", 0)));
    let text = |message: &Message| String::from_utf8_lossy(message.body.as_deref().unwrap_or_default()).into_owned();
    let mut visit = |one: crate::lab::replay::message::Exchange| {
        pairs.push(format!(
            "{} {} {} {} {}",
            one.method,
            one.path,
            text(&one.request),
            one.status,
            text(&one.response)
        ));
    };
    let (mut sink, mut connection) =
        (Sink { counts: Counts::default(), visit: &mut visit }, Connection::new(1, (opening[0].from, opening[0].to)));
    opening.into_iter().chain(segments).for_each(|segment| connection.take(segment, &mut sink));
    connection.close(&mut sink);
    let counts = sink.counts;
    (pairs, counts)
}

#[test]
fn any_split_order_and_duplication_gives_the_same_messages() {
    let sides = [TURNS.map(|turn| turn.0).concat(), TURNS.map(|turn| turn.1).concat()];
    for mut rng in (0..2000).map(fastrand::Rng::with_seed) {
        let mut segments = Vec::new();
        for (side, bytes) in sides.iter().map(String::as_bytes).enumerate() {
            let cuts =
                (0..rng.usize(..60)).map(|_| rng.usize(..bytes.len())).chain([0, bytes.len()]).sorted().collect_vec();
            let again = (0..rng.usize(..10))
                .map(|_| [0; 2].map(|_| rng.usize(..=bytes.len())))
                .map(|[a, b]| [a.min(b), a.max(b)])
                .collect_vec();
            for [from, to] in cuts.array_windows().copied().chain(again) {
                segments.push(Segment {
                    is_fin: to == bytes.len(),
                    ..segment(side, from + 1, &bytes[from..to], rng.u64(..99))
                });
            }
        }
        rng.shuffle(&mut segments);
        assert_eq!(assemble(segments), (PAIRS.map(str::to_owned).to_vec(), Counts { pairs: 4, ..Counts::default() }));
    }
}

#[test]
fn a_lost_message_is_counted_and_pairs_no_other_wrongly() {
    for (lost_side, lost_turn) in [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2)] {
        let (mut offsets, mut segments) = ([1, 1], Vec::new());
        for (turn, side) in (0..4).cartesian_product(0..2) {
            let bytes = [TURNS[turn].0, TURNS[turn].1][side].as_bytes();
            let whole = Segment { is_fin: turn == 3, ..segment(side, offsets[side], bytes, (2 * turn + side) as u64) };
            segments.extend(((side, turn) != (lost_side, lost_turn)).then_some(whole));
            offsets[side] += bytes.len();
        }
        let (pairs, counts) = assemble(segments);
        assert_eq!(
            pairs,
            PAIRS.iter().filter(|&&pair| pair != PAIRS[lost_turn]).copied().collect_vec(),
            "{lost_side} {lost_turn}"
        );
        assert_eq!((counts.gaps, counts.unanswered + counts.unrequested), (1, 1));
    }
}

#[test]
fn a_body_that_unpacks_past_the_limit_is_not_kept() {
    let packed = |length: usize| {
        let mut body = Vec::new();
        std::io::copy(&mut flate2::read::GzEncoder::new(&vec![0; length][..], flate2::Compression::fast()), &mut body)
            .unwrap();
        Message { headers: vec![("content-encoding".to_owned(), "gzip".to_owned())], body: Some(body) }
    };
    assert_eq!([9, LARGEST_BODY + 1].map(|length| packed(length).content().map(|body| body.len())), [Some(9), None]);
}
