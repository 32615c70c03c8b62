//! Importing captures, and replaying against targets that misbehave.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Folder, shared};

mod secrets;

fn entry(method: &str, url: &str, (headers, body): (Value, &str), answer: &str) -> Value {
    json!({ "startedDateTime": "2027-01-04T09:00:00Z", "time": 5,
        "request": { "method": method, "url": url, "headers": headers, "postData": { "text": body } },
        "response": { "status": 200, "headers": [], "content": { "text": answer } } })
}

fn imported(entries: &[Value]) -> String {
    Folder::with(&[("a.har", &json!({ "log": { "entries": entries } }).to_string())]).run("replay import a.har").stdout
}

#[test]
fn secrets_and_other_sites_stay_out_of_a_scenario() {
    let headers = json!([{ "name": "Authorization", "value": "Basic SECRET1" }, { "name": "Cookie", "value": "theme=dark; PHPSESSID=SECRET2" }]);
    let scenario = imported(&[
        entry(
            "POST",
            "https://u:SECRET3@shop.test/in?api_key=SECRET4",
            (headers, r#"{"user": {"newPassword": "SECRET5"}}"#),
            r#"{"echo": "was SECRET5", "refreshToken": "SECRET6"}"#,
        ),
        entry(
            "POST",
            "https://api.shop.test/soap",
            (json!([]), "<a><Password>SECRET7</Password><b>https://shop.test/x</b></a>"),
            "<script>apiKey = 'SECRET8'</script>",
        ),
        entry(
            "POST",
            "https://shop.test/a;jsessionid=SECRET9",
            (json!([]), r#"{"q": "in(password:\"SECRETa\")", "db": "pg://u:SECRETb@h"}"#),
            r#"{"tokens": ["SECRETc"]}"#,
        ),
        entry(
            "POST",
            "https://shop.test/b",
            (json!([]), "p=%7B%22password%22%3A%22SECRETd%22%7D"),
            "<input type=password name=p value=SECRETe>",
        ),
        entry("GET", "https://tracker.test/pixel", (json!([]), ""), ""),
    ]);
    assert!(!scenario.contains("SECRET") && !scenario.contains("pixel"), "{scenario}");
    assert!(scenario.contains("theme=dark") && scenario.contains("<b>{{origin}}/x"), "{scenario}");
}

#[test]
fn equal_ids_are_told_apart_by_what_they_are_about() {
    let plain = |method, url, answer| entry(method, url, (json!([]), ""), answer);
    let scenario = imported(&[
        plain("GET", "http://a.test/page/1", "{}"),
        plain("POST", "http://a.test/users", r#"{"id": 1}"#),
        plain("POST", "http://a.test/orders", r#"{"id": 1}"#),
        plain("GET", "http://a.test/page/1/users/1/orders/1?limit=1", "{}"),
        plain("DELETE", "http://a.test/customers/1?order=1&product_id=1", "{}"),
    ]);
    assert!(scenario.contains("GET /page/1/users/{{id_2|url}}/orders/{{id_3|url}}?limit=1"), "{scenario}");
    assert!(scenario.contains("DELETE /customers/1?order={{id_3|url}}&product_id=1"), "{scenario}");
}

#[test]
fn a_dead_or_hanging_target_is_named_and_no_redirect_is_followed() {
    let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = Folder::with(&[("s.toml", "[[requests]]\nrequest = \"GET /\"\nexpect.status = 302")]);
    let run =
        |target: std::net::SocketAddr| folder.run(&format!("replay run s.toml --timeout 1s --target http://{target}"));
    let (hanging, redirecting, elsewhere) = (listen(), listen(), listen());
    let dead = listen().local_addr().unwrap();
    for (target, reason) in [(dead, "cannot connect"), (hanging.local_addr().unwrap(), "no response within 1s")] {
        let run = run(target);
        assert!(run.status == 1 && run.stderr.contains(&format!("does not answer: {reason}")), "{}", run.stderr);
    }
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut stream = redirecting.accept().unwrap().0;
            assert!(stream.read(&mut [0; 999]).unwrap() > 0);
            write!(
                stream,
                "HTTP/1.1 302 Found\r\nLocation: http://{}/\r\nContent-Length: 0\r\n\r\n",
                elsewhere.local_addr().unwrap()
            )
            .unwrap();
        });
        assert_eq!(run(redirecting.local_addr().unwrap()).status, 0);
    });
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

/// A pcap file of these ports, sequence numbers and payloads, over a VLAN and IPv6.
pub(crate) fn capture(segments: &[(u16, u16, u32, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut capture = [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 65535, 1].map(u32::to_le_bytes).concat();
    for (from, to, sequence, payload) in segments {
        let mut frame = Vec::new();
        let link = etherparse::PacketBuilder::ethernet2([1; 6], [2; 6]).single_vlan(7.try_into().unwrap());
        link.ipv6([1; 16], [1; 16], 9).tcp(*from, *to, *sequence, 99).write(&mut frame, payload.as_ref()).unwrap();
        capture.extend(
            [0, 0, frame.len() as u32, frame.len() as u32].map(u32::to_le_bytes).concat().into_iter().chain(frame),
        );
    }
    capture
}

#[test]
fn vlan_and_ipv6_frames_are_read_and_tls_is_counted() {
    let capture = capture(&[
        (5000, 80, 1, "GET / HTTP/1.1\r\n\r\n"),
        (80, 5000, 1, "HTTP/1.1 204 No\r\n\r\n"),
        (5001, 443, 1, "\x16\x03\x01hello"),
    ]);
    let folder = Folder::with(&[]);
    std::fs::write(folder.path("c"), [&capture[..], b"cut"].concat()).unwrap();
    let counts = folder.run("replay import c --dry-run --format json").json();
    assert_eq!([&counts["pairs"], &counts["encrypted"], &counts["truncated_files"]], [1; 3]);
}

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn the_public_captures_have_as_many_pairs_as_tshark_finds() {
    let cases = [
        ("pcap2har-http.pcap", 2),
        ("pcap2har-http.har", 2),
        ("pcap2har-request-only.pcap", 0),
        ("tcpflow-head.pcap", 1),
        ("mitmproxy-charles.har", 1),
        ("mitmproxy-firefox.har", 14),
    ];
    for (name, pairs) in cases {
        let (folder, path) = (Folder::with(&[]), shared(&format!("captures/{name}")));
        let counts = folder.run(&format!("replay import {} --dry-run --format json", path.display())).json();
        assert_eq!((&counts["pairs"], &counts["unanswered"]), (&pairs.into(), &u8::from(pairs == 0).into()), "{name}");
        folder.run(&format!("replay import {} -o s.toml", path.display()));
        assert_eq!(testimate::Scenario::load(folder.path("s.toml")).is_ok(), pairs > 0, "{name}");
    }
}
