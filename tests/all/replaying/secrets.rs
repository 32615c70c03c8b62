//! No secret is written, and a scenario without them still sends what was captured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{entry, imported};
use crate::support::{Folder, Run};

const CAPTURED: &str = "Wv81nRt5Hc07yBe4";
/// Every format has to escape some of it.
const CURRENT: &str = "kX9 \"m&Q<7>/é+%4vLp20";

fn url(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

struct Request {
    path: String,
    headers: Vec<String>,
    body: String,
}

/// Absent where the connection closes without one.
fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let headers = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect_vec();
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    Some(Request { path: headers.first()?.split(' ').nth(1)?.to_owned(), headers, body })
}

/// Runs `replay` against a server on loopback, with `secret` in each variable that `s.toml` names.
fn replay(folder: &Folder, arguments: &str, secret: &str, answer: impl Fn(&Request) -> String + Sync) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let scenario = std::fs::read_to_string(folder.path("s.toml")).unwrap();
    let variables = scenario.split("{{env.").skip(1).filter_map(|rest| rest.split(['|', '}']).next());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let Some(body) = read_request(&stream).map(|request| answer(&request)) else { return };
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                    .unwrap();
            }
        });
        let output = assert_cmd::cargo::cargo_bin_cmd!("testimate")
            .current_dir(folder.path(""))
            .args(format!("replay {arguments} s.toml --flat-out --target http://{address}").split(' '))
            .envs(variables.map(|name| (name, secret)))
            .output();
        // A connection without a request stops the server.
        TcpStream::connect(address).unwrap();
        Run::from(output.unwrap())
    })
}

/// Bodies that hold `secret`, each escaped as its place demands.
fn bodies(secret: &str) -> Vec<String> {
    let (login, text) = (json!({ "user": "ann", "password": secret }).to_string(), xml(secret));
    let link = format!("/cb?access_token={}&page=2", url(secret));
    vec![
        format!(r#"<s:Login xmlns:auth="urn:x"><w:Password Type="urn:text">{text}</w:Password></s:Login>"#),
        format!("<credentials>\n  <first>\n    {text}\n  </first>\n</credentials>"),
        format!(r#"<login user="ann" pwd="{text}"/>"#),
        format!(r#"<a><entry key="db.password">{text}</entry><add value="{text}" name="secret"/></a>"#),
        format!("<member><value><string>{text}</string></value><name>password</name></member>"),
        format!("<dict><key>password</key><string>{text}</string><key>size</key><string>large</string></dict>"),
        format!("<call><payload>{}</payload><next>{}</next></call>", xml(&login), xml(&link)),
        format!("<call><![CDATA[{login}]]></call>"),
        format!("<call><!-- {login} --><![CDATA[{login}"),
        json!({ "password": { "first": secret, "older": [{ "a": secret }], "type": "plain" } }).to_string(),
        json!([{ "name": "password", "value": secret }, { "name": "colour", "value": "green" }]).to_string(),
        json!({ "Key": "client_secret", "Values": [secret] }).to_string(),
        json!({ "rows": [["passphrase", secret]], "args": ["run", "--password", secret] }).to_string(),
        json!({ "payload": json!({ "inner": login }).to_string() }).to_string(),
        json!({ "next": format!("https://other.test/go?to={}", url(&link)) }).to_string(),
        json!({ "next": format!("/cb?a=1&token={}&b=2", url(secret)) }).to_string().replace('&', "\\u0026"),
        json!({ "soap": format!(r#"<Password Type="a">{text}</Password>"#) }).to_string(),
        json!({ "query": format!("mutation {{ login(pwd: {}) {{ id }} }}", json!(secret)) }).to_string(),
        format!("data={}&to={}", url(&login), url(&link)),
        format!("fields[0][name]=password&fields[0][value]={}", url(secret)),
        format!("{{\"a\":1}}\n{}\n", json!({ "name": "password", "value": secret })),
        format!(r#"<a><form><Password kind="a">{text}</Password></form></a>"#),
        json!({ "name": "password", "data": secret }).to_string(),
        format!("mutation {{ login(credentials: {{ first: {}, type: \"plain\" }}) }}", json!(secret)),
        format!("password:\n  first: {}\nenv:\n- name: DB_SECRET\n  value: {secret}\n", json!(secret)),
        format!("password: |\n  {secret}\nport: 5432\n"),
        format!("stringData:\n  api_token: >- # rotated\n\n    {secret}\n"),
        format!("db:\n  password:\n    {secret}\n  user: ann\n"),
        format!("user: ann\npassword: &shared {secret}\n"),
        format!("tokens: [{secret}, {secret}]\ncredentials: {{first: {secret}, type: plain}}\n"),
        format!("mutation {{ set(name: \"password\", value: {}) }}", json!(secret)),
        format!("user: ann\ndb.password: {secret}\nport: 5432\n"),
    ]
}

#[test]
fn a_secret_in_any_structure_is_left_out_and_the_current_one_is_sent_in_its_place() {
    let path = |secret: &str| format!("/go?to={}", url(&format!("/cb?state=1&token={}", url(secret))));
    for (captured, current) in bodies(CAPTURED).iter().zip(bodies(CURRENT)) {
        // Each is imported by itself, since a secret that is known from one place is looked for everywhere.
        let scenario = imported(&[entry("POST", "http://a.test/", (json!([]), captured), "ok")]);
        assert!(!scenario.contains(CAPTURED), "{scenario}");
        let sent = Mutex::new(String::new());
        let run = replay(&Folder::with(&[("s.toml", &scenario)]), "run", CURRENT, |request| {
            sent.lock().unwrap().clone_from(&request.body);
            "ok".to_owned()
        });
        assert_eq!((run.status, sent.into_inner().unwrap()), (0, current), "{scenario}");
    }
    let scenario = imported(&[entry("GET", &format!("http://a.test{}", path(CAPTURED)), (json!([]), ""), "true")]);
    let folder = Folder::with(&[("s.toml", &scenario)]);
    assert_eq!(replay(&folder, "run", CURRENT, |request| (request.path == path(CURRENT)).to_string()).status, 0);
}

#[test]
fn a_secret_in_any_structure_of_a_response_may_be_any_value() {
    let numbers = |pin| json!({ "pin": [pin, pin], "ok": true }).to_string();
    let captured = bodies(CAPTURED).into_iter().chain([numbers(902_817)]);
    for (captured, current) in captured.zip(bodies("Another2Value9").into_iter().chain([numbers(1234)])) {
        let scenario = imported(&[entry("GET", "http://a.test/", (json!([]), ""), &captured)]);
        assert!(!scenario.contains(CAPTURED) && !scenario.contains("902817"), "{scenario}");
        let run = replay(&Folder::with(&[("s.toml", &scenario)]), "run", "", |_| current.clone());
        assert_eq!(run.status, 0, "{scenario}{}", run.stdout);
    }
}

#[test]
fn secrets_in_headers_pages_and_base64_are_left_out() {
    let login = json!({ "password": CAPTURED }).to_string();
    let wrapped = BASE64_STANDARD.encode(format!("user=ann&password={CAPTURED}"));
    let header = |name: &str, value: &str| (json!([{ "name": name, "value": value }]), String::new(), String::new());
    let answer = |text: String| (json!([]), String::new(), text);
    let part =
        format!("--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.json\"\r\n\r\n{login}\r\n--b--");
    let cases = [
        header("x-context", &login),
        header("user-token", CAPTURED),
        header("cookie", &format!("prefs={}", url(&format!("a b&pwd={CAPTURED}")))),
        (json!([{ "name": "content-type", "value": "multipart/form-data; boundary=b" }]), part, String::new()),
        (json!([]), json!({ "blob": wrapped }).to_string(), String::new()),
        (json!([]), format!("to={}", url(&format!("https://b.test/token/{CAPTURED}"))), String::new()),
        answer(json!({ "headers": { "Cookie": format!("a=1; remember={CAPTURED}") } }).to_string()),
        answer(format!("<html><div data-props=\"{}\"></div></html>", xml(&login))),
        answer(format!("<html><script>start({{ secrets: {{\"a\": \"{CAPTURED}\"}} }})</script></html>")),
        answer(format!("<html><textarea name=\"private_key\">{CAPTURED}</textarea></html>")),
        answer(format!("<html><img src=\"/a.png?size=2&amp;sig={CAPTURED}\"></html>")),
        answer(json!({ "log": format!("sent Bearer {CAPTURED} twice") }).to_string()),
    ];
    for (headers, body, answer) in cases {
        let scenario = imported(&[entry("POST", "http://a.test/", (headers, &body), &answer)]);
        assert!(scenario.contains("{{") && !scenario.contains(CAPTURED) && !scenario.contains(&wrapped), "{scenario}");
    }
}

#[test]
fn an_escaped_echo_in_a_capture_is_left_out() {
    let echoes = json!({ "a": url(CURRENT), "b": xml(CURRENT), "c": CURRENT, "d": BASE64_STANDARD.encode(CURRENT) });
    let login = json!({ "password": CURRENT }).to_string();
    let scenario = imported(&[entry("POST", "http://a.test/", (json!([]), &login), &echoes.to_string())]);
    assert!(scenario.contains(r#"{"a":"{{*}}","b":"{{*}}","c":"{{*}}","d":"{{*}}"}"#), "{scenario}");
}

#[test]
fn what_only_speaks_of_secrets_stays() {
    let bodies = [
        json!({ "fields": ["password", "email"], "passwordPolicy": { "rule": "strict" } }).to_string(),
        json!({ "session": { "title": "Keynote" }, "name": "Session notes", "value": "short" }).to_string(),
        json!({ "query": "mutation($password: String!) { login(password: $password) { token } }" }).to_string(),
        json!({ "message": "Your password: please change it. Basic settings apply." }).to_string(),
        r#"<GetTokenResponse xmlns:auth="urn:a"><status>granted</status></GetTokenResponse>"#.to_owned(),
    ];
    for body in bodies {
        let scenario = imported(&[entry("POST", "http://a.test/", (json!([]), &body), &body)]);
        assert_eq!(scenario.matches(&body).count(), 2, "{scenario}");
    }
}

#[test]
fn a_token_that_is_handed_out_within_another_value_is_taken_from_there() {
    let handout = |token: &str| json!({ "page": format!("<a:Token kind=\"x\">{token}</a:Token>") }).to_string();
    let path = |token: &str| format!("/go?to={}", url(&format!("/cb?token={}", url(token))));
    let scenario = imported(&[
        entry("POST", "http://a.test/login", (json!([]), ""), &handout(CAPTURED)),
        entry("GET", &format!("http://a.test{}", path(CAPTURED)), (json!([]), ""), "true"),
    ]);
    assert!(!scenario.contains(CAPTURED) && !scenario.contains("env."), "{scenario}");
    let run = replay(&Folder::with(&[("s.toml", &scenario)]), "run", "", |request| match &*request.path {
        "/login" => handout("new+Token/2="),
        other => (other == path("new+Token/2=")).to_string(),
    });
    assert_eq!(run.status, 0, "{scenario}{}", run.stdout);
}

#[test]
fn an_echoed_value_of_the_environment_is_in_nothing_that_is_written() {
    let spellings: [fn(&str) -> String; 6] = [
        str::to_owned,
        url,
        xml,
        |secret| BASE64_STANDARD.encode(format!("ann:{secret}")),
        |secret| format!("{}...", &secret[..10]),
        // The difference is shown only up to the middle of the secret.
        |secret| format!("{} {secret}", "-".repeat(62)),
    ];
    let request = |path: &str, expected: &str| {
        format!(
            "[[requests]]\nrequest = 'GET {path}'\nheaders = ['x-key: {{{{env.KEY}}}}']\nexpect.body = '{expected}'\n"
        )
    };
    let scenario = request("/value", r#"{"a":"b"}"#) + &request("/key", "{}") + &request("/text", "fine");
    for spell in spellings {
        let echo = |request: &Request| {
            let echo = spell(request.headers.iter().find_map(|line| line.strip_prefix("x-key: ")).unwrap());
            match &*request.path {
                "/value" => json!({ "a": echo }).to_string(),
                "/key" => Value::from_iter([(echo, 1)]).to_string(),
                _ => echo,
            }
        };
        let folder = Folder::with(&[("s.toml", &scenario)]);
        let commands = ["run --junit r.xml", "run --format json", "run --format html", "learn", "run"];
        let runs = commands.map(|command| replay(&folder, command, CURRENT, echo));
        assert_eq!(runs.each_ref().map(|run| run.status), [1, 1, 1, 0, 0]);
        assert_eq!(runs[1].json()["failed"], 3);
        let files = ["r.xml", "s.toml"].map(|name| std::fs::read_to_string(folder.path(name)).unwrap());
        for written in runs.into_iter().flat_map(|run| [run.stdout, run.stderr]).chain(files) {
            assert!(["kX9", "vLp20", "YW5uOmtY"].iter().all(|piece| !written.contains(piece)), "{written}");
        }
    }
}
