//! From captures to a scenario, in several passes, so that no more than a few exchanges are in memory at once.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};

use itertools::Itertools;
use serde::Serialize;

use super::capture::{self, Counts};
use super::link::Linker;
use super::message::Exchange;
use super::scenario::Entry;
use super::wanted::Wanted;
use super::write;
use crate::base::input::InputError;
use crate::base::wildcard::Wildcard;

const MOST_HOSTS: usize = 50;
/// Requests go to the writer once there are so many, or once their bodies have so many bytes.
const BATCH_ENTRIES: usize = 128;
const BATCH_BYTES: usize = 1 << 17;

/// Which captures to import, and how.
#[derive(Debug, Clone, Default)]
pub struct Recording {
    /// pcap, pcapng or HAR.
    pub captures: Vec<PathBuf>,
    /// Only requests to these; `*` stands for any text. By default all, but of a HAR file only its first site's.
    pub hosts: Vec<String>,
    /// Response headers to expect, besides the content type, a redirect's location and the names of cookies.
    pub headers: Vec<String>,
    /// Leaves the passwords and tokens that requests send in the scenario.
    pub keep_secrets: bool,
}

/// What went into a scenario. Serialised, it is the output of `--dry-run`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Recorded {
    /// What the captures hold.
    #[serde(flatten)]
    pub counts: Counts,
    /// The pairs that are kept, by host.
    pub hosts: BTreeMap<String, usize>,
    /// Pairs that went to other hosts.
    pub other_hosts: usize,
    /// Pairs that cannot be sent again: tunnels, upgrades, and requests with too large a body.
    pub unrepeatable: usize,
    /// Users that were told apart. 0 for a dry run.
    #[serde(skip)]
    pub sessions: u32,
    /// The variables that a run needs in its environment.
    #[serde(skip)]
    pub environment: Vec<String>,
}

/// The last two labels of a name, which all of a site's hosts share.
fn site(host: &str) -> String {
    let name = host.rsplit_once(':').filter(|parts| !parts.1.contains(']')).map_or(host, |parts| parts.0);
    let is_country = name.rsplit('.').take(2).all(|label| label.len() <= 3)
        && name.rsplit('.').next().is_some_and(|last| last.len() == 2);
    name.rsplit('.')
        .take(if name.ends_with(|c: char| c.is_ascii_digit()) { 4 } else { 2 + usize::from(is_country) })
        .join(".")
}

impl Recording {
    fn pass(&self, visit: &mut dyn FnMut(&Exchange) -> bool) -> Result<Recorded, InputError> {
        let (patterns, mut sites) =
            (self.hosts.iter().map(|host| Wildcard::ignoring_case(host)).collect_vec(), BTreeMap::new());
        let mut recorded = Recorded::default();
        recorded.counts = capture::read(&self.captures, &mut |exchange| {
            let is_wanted = match &patterns[..] {
                [] => {
                    !exchange.is_archived
                        || *sites.entry(exchange.client).or_insert_with(|| site(&exchange.host)) == site(&exchange.host)
                }
                _ => patterns.iter().any(|pattern| {
                    pattern.matches(&exchange.host)
                        || exchange.host.rsplit_once(':').is_some_and(|parts| pattern.matches(parts.0))
                }),
            };
            let is_plain = exchange.status != 101
                && exchange.path.starts_with('/')
                && !exchange.method.is_empty()
                && exchange.method.bytes().all(|byte| byte.is_ascii_alphabetic());
            *match () {
                () if !is_wanted => &mut recorded.other_hosts,
                () if !is_plain || !visit(&exchange) => &mut recorded.unrepeatable,
                () if recorded.hosts.len() < MOST_HOSTS || recorded.hosts.contains_key(&exchange.host) => {
                    recorded.hosts.entry(exchange.host).or_default()
                }
                () => recorded.hosts.entry("others".to_owned()).or_default(),
            } += 1;
        })?;
        Ok(recorded)
    }

    /// The last pass. It links no further once nothing receives the entries.
    fn send_entries(&self, mut linker: Linker, sender: SyncSender<Vec<Entry>>) -> Result<(), InputError> {
        let (mut batch, mut bytes, mut is_received) = (Vec::new(), 0, true);
        self.pass(&mut |exchange| {
            let Some(entry) = is_received.then(|| linker.entry(exchange)).flatten() else { return false };
            bytes += entry.body.iter().chain(&entry.expect.body).map(String::len).sum::<usize>();
            batch.push(entry);
            if batch.len() == BATCH_ENTRIES || bytes >= BATCH_BYTES {
                (is_received, bytes) = (sender.send(std::mem::take(&mut batch)).is_ok(), 0);
            }
            true
        })?;
        // If this fails, the writer has failed, and reports why.
        _ = sender.send(batch);
        Ok(())
    }

    /// Only counts.
    pub fn survey(&self) -> Result<Recorded, InputError> {
        self.pass(&mut |exchange| exchange.request.body.is_some())
    }

    /// Writes the scenario. Captures without a request that can be sent again are refused.
    pub fn write(&self, out: &mut dyn Write) -> Result<Recorded, InputError> {
        let mut wanted = Wanted::default();
        self.pass(&mut |exchange| (wanted.note(exchange), true).1)?;
        let mut first = Linker::first_pass(self.keep_secrets, wanted);
        let recorded = self.pass(&mut |exchange| first.entry(exchange).is_some())?;
        if recorded.hosts.is_empty() {
            return Err(InputError::new(format!("there is no request to replay. {}", recorded.remarks().join(" "))));
        }
        let (hosts, environment) =
            (recorded.hosts.keys().cloned().collect_vec(), std::mem::take(&mut first.environment));
        let head = write::head(&hosts, &environment);
        let (sessions, second) = (first.sessions.count, first.second_pass(hosts, self.headers.clone()));
        // Quoting a body takes about as long as linking it, so the two run side by side.
        let (sender, batches) = mpsc::sync_channel(1);
        let (linked, written) = std::thread::scope(|scope| {
            let linking = scope.spawn(|| self.send_entries(second, sender));
            let mut documents = [head].into_iter().chain(batches.into_iter().map(write::requests));
            let written = documents.try_for_each(|document| write!(out, "{document}"));
            // Once nothing receives, the linking no longer waits to send.
            drop(documents);
            (linking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), written)
        });
        linked?;
        written.or_else(|error| {
            if error.kind() == std::io::ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(InputError::new(format!("cannot write the scenario: {error}")))
            }
        })?;
        Ok(Recorded { sessions, environment: environment.into_keys().collect(), ..recorded })
    }
}

impl Recorded {
    /// What was read and what was left out, in words.
    pub fn remarks(&self) -> Vec<String> {
        let Counts { pairs, unanswered, unrequested, gaps, encrypted, other_streams, truncated_files } = self.counts;
        let left_out = [
            (unanswered, "Requests without a response"),
            (unrequested, "Responses without a request"),
            (gaps, "Gaps, where bytes are missing or malformed"),
            (encrypted, "Encrypted connections, which only a HAR file can bring in"),
            (other_streams, "Connections that do not speak HTTP/1"),
            (truncated_files, "Files that are cut off"),
            (self.other_hosts, "Pairs for other hosts (--host)"),
            (self.unrepeatable, "Tunnels, upgrades and requests past the size limit"),
            (self.sessions as usize, "Sessions"),
        ];
        let hosts = self.hosts.iter().map(|(host, count)| format!(" {count} for {host}.")).join("");
        let more = if self.environment.len() > 12 { ", ..." } else { "" };
        let needed = (!self.environment.is_empty())
            .then(|| format!("A run needs these variables: {}{more}", self.environment.iter().take(12).join(", ")));
        let lost = (gaps + unanswered > 0 && !self.environment.is_empty()).then(|| {
            "A token among them may be from a response that was lost: then delete its session, or capture again."
                .to_owned()
        });
        let counts = left_out.into_iter().filter(|count| count.0 > 0).map(|(count, what)| format!("{what}: {count}."));
        [format!("Pairs of request and response: {pairs}.{hosts}")]
            .into_iter()
            .chain(counts)
            .chain(needed)
            .chain(lost)
            .collect()
    }
}
