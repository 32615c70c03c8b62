//! Linking what a response hands out to the later requests that return it, and keeping secrets out of a scenario.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::encoding::{Filter, base64_decoded, url_decoded, url_encoded};
use super::escapes::{Sighting, find_through_escapes, is_whole_word};
use super::fields::{self, Depth, Field};
use super::message::{Exchange, digest, hash};
use super::names::{is_random, subject, words};
use super::scenario::{Entry, Expected, Take};
use super::sessions::{Recent, Sessions};
use super::template::{ANY, FROM_COOKIE, FROM_ENVIRONMENT, ORIGIN, literal, placeholder};
use super::wanted::Wanted;
use crate::base::units::Millis;

/// They belong to one connection, or are written anew.
const DROPPED_HEADERS: [&str; 13] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "te",
    "expect",
    "upgrade",
    "http2-settings",
    "proxy-connection",
    "proxy-authorization",
    "x-forwarded-host",
];
const TRACKERS: [&str; 6] = ["_ga", "_gid", "_gcl", "_fb", "_hj", "__utm"];
const COMPARED_HEADERS: [&str; 3] = ["content-type", "location", "set-cookie"];
/// A longer response is compared by its checksum.
const LONGEST_EXPECTED: usize = 1 << 20;
const MOST_KEPT: usize = 16;

/// A value that a response gave a session.
#[derive(Clone)]
struct Handout {
    variable: String,
    /// Its exchange's number, and the hash of its place.
    key: (u64, u64),
    /// What it is the id of.
    about: Option<String>,
    is_created: bool,
    is_encoded: bool,
    is_secret: bool,
}

#[derive(Default)]
pub(super) struct Linker {
    keeps_secrets: bool,
    /// Beyond the usual ones.
    compared_headers: Vec<String>,
    /// What some request returns. It is known only after a first pass.
    used: BTreeSet<(u64, u64)>,
    /// Present in the first pass.
    wanted: Option<Wanted>,
    hosts: Vec<String>,
    pub(super) sessions: Sessions,
    /// Each variable's name, and the first session that needs it.
    pub(super) environment: BTreeMap<String, u32>,
    environment_names: FxHashMap<u64, String>,
    environment_counts: FxHashMap<String, usize>,
    /// By session and value, the latest last.
    handouts: Recent<u64, Vec<Handout>>,
    /// Ids that a session has used without being given them.
    constants: Recent<u64, bool>,
    /// Each session's latest secrets, which are looked for everywhere, and their variables.
    secrets: Recent<u32, VecDeque<(String, Handout)>>,
    /// Each exchange's session.
    owners: Vec<u32>,
    number: u64,
    session: u32,
}

fn identifier(name: &str) -> String {
    Some(words(name).join("_")).filter(|name| !name.is_empty()).unwrap_or("value".to_owned())
}

/// The text with these ranges replaced. Of two that overlap, the outer one counts.
fn patched(text: &[u8], mut patches: Vec<(Range<usize>, String)>, between: impl Fn(&[u8]) -> String) -> String {
    patches.sort_by_key(|patch| (patch.0.start, std::cmp::Reverse(patch.0.end)));
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in patches {
        if range.start >= done {
            result.extend([between(&text[done..range.start]), replacement]);
            done = range.end;
        }
    }
    result + &between(&text[done..])
}

impl Linker {
    pub(super) fn first_pass(keeps_secrets: bool, wanted: Wanted) -> Linker {
        Linker { keeps_secrets, wanted: Some(wanted), ..Linker::default() }
    }

    pub(super) fn second_pass(self, hosts: Vec<String>, compared_headers: Vec<String>) -> Linker {
        Linker {
            keeps_secrets: self.keeps_secrets,
            hosts,
            compared_headers,
            used: self.used,
            owners: self.owners,
            ..Linker::default()
        }
    }

    /// The first pass decides, since the second looks at other parts of each response.
    fn session_of(&mut self, exchange: &Exchange, sent: &[Field], received: &[Field]) -> u32 {
        if self.wanted.is_some() {
            self.owners.push(self.sessions.assign(exchange, sent, received));
        }
        self.owners.get(self.number as usize).copied().unwrap_or_default()
    }

    fn remember_secret(&mut self, value: &str, handout: Handout) {
        let secrets = self.secrets.entry(self.session);
        if value.len() >= 6 && !secrets.iter().any(|known| known.0 == value) {
            secrets.truncate(MOST_KEPT - 1);
            secrets.push_front((value.to_owned(), handout));
        }
    }

    /// Each place where one of the session's secrets stands, escaped or not. A short one must be a word of its own.
    fn secrets_in<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (Sighting, &'a Handout)> {
        self.secrets.get(&self.session).into_iter().flatten().flat_map(move |(value, handout)| {
            let find = |text: &[u8]| {
                let ranges = memchr::memmem::find_iter(text, value).map(|at| at..at + value.len());
                ranges.filter(|range| range.len() >= 12 || is_whole_word(text, range)).collect_vec()
            };
            // Escaping leaves letters and digits as they are, so most texts are ruled out by the longest run of those.
            let run = value.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len()).unwrap_or_default();
            let is_possible = memchr::memmem::find(text, run.as_bytes()).is_some();
            // Most tokens are written the same in every format.
            let is_never_escaped = || value.len() >= 12 && url_encoded(value) == *value;
            let sightings = match is_possible {
                false => Vec::new(),
                true if is_never_escaped() => {
                    find(text).into_iter().map(|range| Sighting { range, filters: Vec::new() }).collect()
                }
                true => find_through_escapes(text, &find),
            };
            sightings.into_iter().map(move |sighting| (sighting, handout))
        })
    }

    /// By its name or shape, or as the base64 of a text with one of the session's secrets in it.
    fn is_secret(&self, field: &Field) -> bool {
        let decoded = || {
            self.secrets.get(&self.session).filter(|_| field.value.len() >= 8)?;
            base64_decoded(field.value.as_bytes()).filter(|decoded| std::str::from_utf8(decoded).is_ok())
        };
        field.is_secret() || decoded().is_some_and(|decoded| self.secrets_in(&decoded).next().is_some())
    }

    /// A short id could be any of several, so it is linked only where nothing says that it is the id of something else.
    fn handout_for(&self, field: &Field) -> Option<&Handout> {
        let candidates = self.handouts.get(&hash((self.session, &field.value)))?;
        if is_random(&field.value) || field.is_secret() || field.place.starts_with("cookie:") {
            return candidates.iter().max_by_key(|one| {
                (
                    field.place.starts_with("cookie:") && one.variable == FROM_COOKIE.to_owned() + &field.name,
                    one.is_created,
                )
            });
        }
        const LONG: usize = 5;
        let (about, is_id) = (subject("", &field.name), field.is_id() || field.is_segment);
        let fits = |one: &Handout| about.is_some() && one.about == about;
        let is_constant = self.constants.get(&hash((self.session, &field.name, &field.value))).is_some();
        let could_be = |one: &Handout| {
            let is_open = about.is_none() || one.about.is_none() || field.value.len() >= LONG;
            is_id && is_open && !is_constant && (one.is_created || about.is_none())
        };
        // `order` may hold an order's id, but not `items_per_order`.
        let is_plain = is_id || words(&field.name).count() == 1;
        candidates
            .iter()
            .filter(|one| !one.is_secret && (fits(one) && is_plain || could_be(one)))
            .max_by_key(|one| (fits(one), one.is_created))
    }

    fn variable_for(&mut self, field: &Field) -> Option<String> {
        if let Some(handout) = self.handout_for(field).cloned() {
            self.used.insert(handout.key);
            return Some(placeholder(
                &handout.variable,
                handout.is_encoded.then_some(Filter::Plain).into_iter().chain(field.filters()),
            ));
        }
        if field.is_id() {
            *self.constants.entry(hash((self.session, &field.name, &field.value))) = true;
        }
        let is_secret = self.is_secret(field) || field.place.starts_with("cookie:") && is_random(&field.value);
        (is_secret && !self.keeps_secrets).then_some(())?;
        let name = self.environment_names.entry(hash(&field.value)).or_insert_with(|| {
            let kind = identifier(field.secret_name()).to_uppercase();
            let count = self.environment_counts.entry(kind.clone()).and_modify(|count| *count += 1).or_insert(1);
            format!("REPLAY_{kind}_{count}")
        });
        self.environment.entry(name.clone()).or_insert(self.session);
        let variable = format!("{FROM_ENVIRONMENT}{name}");
        let handout = Handout {
            variable: variable.clone(),
            key: (0, 0),
            about: None,
            is_created: false,
            is_encoded: false,
            is_secret,
        };
        self.remember_secret(&field.value, handout);
        Some(placeholder(&variable, field.filters()))
    }

    fn translated(&mut self, text: &[u8], fields: &[Field]) -> String {
        let mut patches =
            fields.iter().filter_map(|field| Some((field.range.clone(), self.variable_for(field)?))).collect_vec();
        let is_new =
            |range: &Range<usize>| !patches.iter().any(|patch| patch.0.start < range.end && range.start < patch.0.end);
        let loose = self
            .secrets_in(text)
            .filter(|(sighting, _)| sighting.range.len() >= 12 && is_new(&sighting.range))
            .map(|(sighting, handout)| (sighting, handout.clone()))
            .collect_vec();
        for (Sighting { range, filters }, handout) in loose {
            self.used.insert(handout.key);
            patches.push((range, placeholder(&handout.variable, filters)));
        }
        patched(text, patches, |bytes| {
            let mut text = literal(bytes).into_owned();
            if text.contains("http") {
                for origin in itertools::iproduct!(&self.hosts, ["http", "https"])
                    .map(|(host, scheme)| format!("{scheme}://{host}"))
                {
                    text =
                        replace_origin(&replace_origin(&text, &origin, None), &url_encoded(&origin), Some(Filter::Url));
                }
            }
            text
        })
    }

    fn masked(&self, text: &[u8], fields: &[Field]) -> String {
        let secret = fields.iter().filter(|field| self.is_secret(field)).map(|field| field.range.clone());
        let ranges = secret.chain(self.secrets_in(text).map(|found| found.0.range));
        patched(text, ranges.map(|range| (range, ANY.to_owned())).collect(), |bytes| literal(bytes).into_owned())
    }

    /// Notes what the response hands out, and returns the rules for what is returned later or was just created.
    fn hand_out(&mut self, exchange: &Exchange, sent: &[Field], received: &[Field]) -> Vec<Take> {
        let (mut takes, mut echoed) = (Vec::new(), sent.iter().map(|field| &*field.value).collect::<FxHashSet<_>>());
        let is_created = !["GET", "HEAD"].contains(&&*exchange.method) && exchange.status < 400;
        for field in received.iter().filter(|field| !field.value.is_empty()) {
            let (is_cookie, is_secret, is_id) = (field.place.starts_with("cookie:"), field.is_secret(), field.is_id());
            let is_location = field.is_segment && field.place.starts_with("header:") && exchange.status == 201;
            let is_token = is_secret || is_random(&field.value);
            // A token that the client sent is no new one, while a small id may be the same as another by chance.
            let is_echo = is_token && echoed.contains(&*field.value)
                || !is_token
                    && sent.iter().any(|own| own.value == field.value && (own.is_segment || own.name == field.name));
            if !is_cookie && (is_echo || !(is_token || is_id || is_location)) {
                continue;
            }
            echoed.extend((is_token && !is_cookie).then_some(&*field.value));
            let key = (self.number, hash(&field.place));
            let variable = match is_cookie {
                true => format!("{FROM_COOKIE}{}", field.name),
                false => format!("{}_{}", identifier(&field.name), self.number),
            };
            let taken = takes.iter().filter(|take: &&Take| take.name.starts_with(&variable)).count();
            let variable = if taken > 0 { format!("{variable}_{}", taken + 1) } else { variable };
            let about = if field.is_segment { subject(&field.name, "") } else { subject(&exchange.path, &field.place) };
            let is_secret = is_secret || is_cookie && is_token;
            let handout = Handout { variable: variable.clone(), key, about, is_created, is_encoded: false, is_secret };
            let is_new_id = is_created
                && is_id
                && takes.len() < MOST_KEPT / 2
                && (field.is_segment || !field.place.starts_with("header:"));
            if !is_cookie && (self.used.contains(&key) || is_new_id && !field.place.starts_with("link:")) {
                takes.push(Take {
                    name: variable,
                    from: field.place.clone(),
                    was: (!is_secret
                        && !self.is_secret(field)
                        && self.secrets_in(field.value.as_bytes()).next().is_none())
                    .then(|| field.value.to_string()),
                });
            }
            let plain = Some(url_decoded(field.value.as_bytes())).filter(|plain| is_cookie && *plain != field.value);
            for (value, is_encoded) in
                [(&field.value, false)].into_iter().chain(plain.iter().map(|plain| (plain, true)))
            {
                let known = self.handouts.entry(hash((self.session, value)));
                known.pop_if(|last| {
                    !last.is_created && !last.variable.starts_with(FROM_COOKIE) && last.about == handout.about
                });
                (known.len() == MOST_KEPT / 2).then(|| known.remove(1));
                known.push(Handout { is_encoded, ..handout.clone() });
            }
            is_secret.then(|| self.remember_secret(&field.value, handout));
        }
        takes
    }

    /// Absent where the request's body is not known. A first pass needs no expected response.
    pub(super) fn entry(&mut self, exchange: &Exchange) -> Option<Entry> {
        let (body, content) = (exchange.request.content()?, exchange.response.content());
        let is_sent = |header: &&(String, String)| !DROPPED_HEADERS.contains(&&*header.0);
        let cookies = exchange
            .request
            .headers
            .iter()
            .filter(|header| header.0 == "cookie")
            .flat_map(|header| header.1.split(';'));
        let cookies = cookies
            .map(str::trim)
            .filter(|cookie| !TRACKERS.iter().any(|tracker| cookie.starts_with(tracker)))
            .join("; ");
        let headers = exchange
            .request
            .headers
            .iter()
            .filter(is_sent)
            .filter(|header| header.0 != "cookie")
            .map(|header| (&*header.0, &*header.1));
        let headers = headers.chain((!cookies.is_empty()).then_some(("cookie", &*cookies)));
        let headers = headers.map(|(name, value)| (name, value, fields::in_header(name, value))).collect_vec();
        let (path, in_body) = (exchange.path.as_bytes(), fields::in_body(&exchange.request, &body, Depth::All));
        let (in_path, shown) =
            (fields::in_url(path, "path:"), content.as_deref().filter(|content| content.len() <= LONGEST_EXPECTED));
        let sent = in_path
            .iter()
            .chain(headers.iter().filter(|header| header.0 != "referer").flat_map(|header| &header.2))
            .chain(&in_body)
            .cloned()
            .collect_vec();
        let is_needed = match &self.wanted {
            _ if !["GET", "HEAD"].contains(&&*exchange.method) => true,
            Some(wanted) => wanted.may_be_in(shown.unwrap_or_default()),
            None => self.used.range((self.number + 1, 0)..(self.number + 2, 0)).next().is_some(),
        };
        // The first pass masks nothing.
        let read = shown.filter(|_| is_needed || self.wanted.is_none()).unwrap_or_default();
        let received =
            fields::in_response(&exchange.response, read, if is_needed { Depth::All } else { Depth::Secrets });
        (self.number, self.session) = (self.number + 1, self.session_of(exchange, &sent, &received));

        let request = format!("{} {}", exchange.method, self.translated(path, &in_path));
        let headers = headers
            .iter()
            .map(|(name, value, fields)| format!("{name}: {}", self.translated(value.as_bytes(), fields)))
            .collect();
        let body = Some(self.translated(&body, &in_body)).filter(|body| !body.is_empty());
        let take = self.hand_out(exchange, &sent, &received);
        let mut expect = Expected { status: Some(exchange.status), ..Expected::default() };
        if self.wanted.is_none() {
            let compared = exchange.response.headers.iter().filter(|header| {
                COMPARED_HEADERS.contains(&&*header.0)
                    || self.compared_headers.iter().any(|name| name.eq_ignore_ascii_case(&header.0))
            });
            expect.headers = compared
                .map(|(name, value)| match value.split_once('=').filter(|_| name == "set-cookie") {
                    Some((cookie, _)) => format!("{name}: {}={ANY}", literal(cookie.as_bytes())),
                    None => format!("{name}: {}", self.masked(value.as_bytes(), &fields::in_header(name, value))),
                })
                .collect();
            let in_content = received
                .iter()
                .filter(|field| !field.place.starts_with("header:") && !field.place.starts_with("cookie:"))
                .cloned()
                .collect_vec();
            let content = content.as_deref().filter(|_| exchange.status != 304);
            expect.body = content
                .and(shown)
                .filter(|text| std::str::from_utf8(text).is_ok() || !in_content.is_empty())
                .map(|text| self.masked(text, &in_content));
            expect.digest = content.filter(|_| expect.body.is_none()).map(digest);
        }
        let [at, took] = [exchange.at, exchange.took].map(|time| Millis(time.as_millis().min(1 << 40) as i64));
        Some(Entry {
            session: format!("user-{}", self.session),
            at,
            took,
            request,
            headers,
            body,
            take,
            expect,
            ..Entry::default()
        })
    }
}

/// Not where the host or the port goes on, as in example.com.au.
fn replace_origin(text: &str, origin: &str, filter: Option<Filter>) -> String {
    let goes_on = |rest: &str| {
        rest.starts_with(|c: char| c.is_alphanumeric() || ":-".contains(c))
            || rest.starts_with("%3A")
            || rest.starts_with('.') && rest[1..].starts_with(char::is_alphabetic)
    };
    let places = text
        .match_indices(origin)
        .map(|found| found.0..found.0 + origin.len())
        .filter(|range| !goes_on(&text[range.end..]));
    patched(text.as_bytes(), places.map(|range| (range, placeholder(ORIGIN, filter))).collect(), |bytes| {
        String::from_utf8_lossy(bytes).into_owned()
    })
}
