//! Sending a scenario: each session in its order, and sessions side by side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hyper::Request;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tokio::task::JoinSet;

use super::client::{Connection, Target};
use super::compare::{Difference, NewId, Renamed};
use super::encoding::url_encoded;
use super::fields;
use super::message::Message;
use super::names::subject;
use super::options::{Pace, Replay};
use super::redact::Redactor;
use super::results::{Attempt, Replayed};
use super::scenario::{Scenario, Step};
use super::template::{FROM_COOKIE, FROM_ENVIRONMENT, ORIGIN};
use crate::base::input::InputError;
use crate::base::units::Millis;

/// With so many in a row that get no response, the target counts as dead.
const MOST_UNANSWERED: usize = 8;
const MOST_REQUESTS: usize = 50_000_000;

struct Run {
    scenario: Arc<Scenario>,
    replay: Replay,
    target: Target,
    /// The origin, and what comes from the environment.
    values: FxHashMap<String, String>,
    redactor: Redactor,
    renamed: Vec<Renamed>,
    /// Sessions, earliest first, each as often as it has copies.
    queue: Vec<usize>,
    next: AtomicUsize,
    began: Instant,
    first: Millis,
    answered: AtomicUsize,
    unanswered: AtomicUsize,
    stopped: OnceLock<String>,
}

/// What one user has been given so far.
#[derive(Default)]
struct User {
    values: FxHashMap<String, String>,
    renamed: Vec<Renamed>,
    ids: Vec<NewId>,
}

fn path_of(step: &Step) -> &str {
    &step.request[step.method.as_str().len()..]
}

fn duration(time: Millis) -> Duration {
    Duration::from_millis(time.0.max(0) as u64)
}

/// A variable without its number serves for all numbers.
fn environment(scenario: &Scenario) -> Result<FxHashMap<String, String>, InputError> {
    let names = scenario.sessions.iter().flat_map(|session| &session.1).flat_map(Step::variables).unique();
    let value = |name: &str| {
        std::env::var(name)
            .or_else(|_| std::env::var(name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_')))
    };
    let (values, missing): (Vec<_>, Vec<_>) = names
        .filter_map(|name| Some((name, name.strip_prefix(FROM_ENVIRONMENT)?)))
        .map(|(name, variable)| value(variable).map(|value| (name.to_owned(), value)).map_err(|_| variable))
        .partition_result();
    match missing.len() {
        0 => Ok(values.into_iter().collect()),
        count => Err(InputError::new(format!(
            "the scenario's secrets come from the environment, which lacks {count}: {}",
            missing.iter().take(12).join(", ")
        ))),
    }
}

impl Scenario {
    /// Sends the requests and compares the answers. An error means that nothing was sent.
    pub fn replay(self: &Arc<Scenario>, replay: &Replay) -> Result<Replayed, InputError> {
        let (target, mut values) = (Target::new(&replay.target)?, environment(self)?);
        let redactor = Redactor::new(values.values().cloned());
        let limits = super::results::percentile_limits(self, replay)?;
        let requests = self
            .sessions
            .iter()
            .map(|session| session.1.len())
            .sum::<usize>()
            .saturating_mul(replay.copies)
            .saturating_mul(replay.repetitions);
        if !(1..=MOST_REQUESTS).contains(&requests)
            || replay.connections == 0
            || matches!(replay.pace, Pace::Speed(speed) if !(1e-3..=1e6).contains(&speed))
        {
            return Err(InputError::new(format!(
                "a run takes 1 to {MOST_REQUESTS} requests, a connection, and a speed from 0.001 to a million"
            )));
        }
        values.insert(ORIGIN.to_owned(), format!("{}{}", target.origin, target.prefix));
        let origins = itertools::iproduct!(&self.hosts, ["http", "https"])
            .map(|(host, scheme)| (format!("{scheme}://{host}"), target.origin.clone()));
        let origins = origins.flat_map(|(was, now)| {
            [(url_encoded(&was), url_encoded(&now)), (was.replace('/', "\\/"), now.replace('/', "\\/")), (was, now)]
        });
        let start = |&session: &usize| self.sessions[session].1[0].at;
        let queue = (0..self.sessions.len())
            .sorted_by_key(start)
            .flat_map(|session| std::iter::repeat_n(session, replay.copies))
            .collect_vec();
        let runtime =
            tokio::runtime::Runtime::new().map_err(|error| InputError::new(format!("cannot start: {error}")))?;
        let run = Arc::new(Run {
            scenario: self.clone(),
            replay: replay.clone(),
            renamed: origins.chain(self.hosts.iter().map(|host| (host.clone(), target.authority.clone()))).collect(),
            first: start(&queue[0]),
            began: Instant::now(),
            next: 0.into(),
            answered: 0.into(),
            unanswered: 0.into(),
            stopped: OnceLock::new(),
            target,
            values,
            redactor,
            queue,
        });
        let attempts = runtime.block_on(async {
            let workers: JoinSet<_> =
                (0..replay.connections.min(run.queue.len())).map(|_| run.clone().work()).collect();
            workers.join_all().await
        });
        let stopped = run.stopped.get().cloned().or(replay.control.is_interrupted().then(|| "Interrupted.".to_owned()));
        Ok(Replayed::new(self, attempts.concat(), requests, run.began.elapsed(), stopped, limits, &run.redactor))
    }
}

impl Run {
    fn is_over(&self) -> bool {
        self.stopped.get().is_some() || self.replay.control.is_interrupted()
    }

    async fn work(self: Arc<Run>) -> Vec<Attempt> {
        let (mut attempts, mut connection) = (Vec::new(), Connection::default());
        while let Some(&session) = self.queue.get(self.next.fetch_add(1, Relaxed)).filter(|_| !self.is_over()) {
            let steps = &self.scenario.sessions[session].1;
            for repetition in 0..self.replay.repetitions {
                let began = if repetition == 0 { (self.began, self.first) } else { (Instant::now(), steps[0].at) };
                let mut user = User::default();
                for (index, step) in steps.iter().enumerate() {
                    let lag = self.wait_for(step, began).await;
                    if self.is_over() {
                        return attempts;
                    }
                    let (attempt, can_go_on) = self.attempt(step, &mut user, &mut connection).await;
                    attempts.push(Attempt { session: session as u32, step: index as u32, lag, ..attempt });
                    if !can_go_on {
                        break;
                    }
                }
            }
        }
        attempts
    }

    /// Returns the seconds by which the step is late. `began` is a moment, and the time of the capture that it stands for.
    async fn wait_for(&self, step: &Step, began: (Instant, Millis)) -> f32 {
        let Pace::Speed(speed) = self.replay.pace else { return 0.0 };
        let due = began.0 + duration(step.at - began.1).div_f64(speed);
        while Instant::now() < due && !self.is_over() {
            tokio::time::sleep_until(due.min(Instant::now() + Duration::from_millis(200)).into()).await;
        }
        due.elapsed().as_secs_f32()
    }

    fn request(&self, step: &Step, user: &User) -> Result<Request<http_body_util::Full<bytes::Bytes>>, String> {
        let lacking = |name: &str| format!("the target has not given `{name}`");
        let fill = |template: &super::template::Template| template.fill([&user.values, &self.values]).map_err(lacking);
        let path = percent_encoding::percent_encode(&fill(&step.path)?, &UNSAFE_IN_PATHS).to_string();
        let mut request = Request::builder().method(step.method.clone()).uri(self.target.prefix.clone() + &path);
        for (name, value) in &step.headers {
            request = request.header(name, fill(value)?);
        }
        request.body(fill(&step.body)?.into()).map_err(|error| format!("it cannot be sent: {error}"))
    }

    /// Also returns whether the session can go on.
    async fn attempt(&self, step: &Step, user: &mut User, connection: &mut Connection) -> (Attempt, bool) {
        let failed = |field: &str, expected: &str, got: String| {
            let got = self.redactor.redact(&got).into_owned();
            let differences = [Difference { field: field.to_owned(), expected: expected.to_owned(), got }].into();
            (Attempt { differences, ..Attempt::default() }, false)
        };
        let request = match self.request(step, user) {
            Ok(request) => request,
            Err(reason) => return failed("request", "", reason),
        };
        let (patience, sent) =
            (self.replay.timeout.unwrap_or((step.took * 5).max(Millis::SECOND * 10)), Instant::now());
        let answer = tokio::time::timeout(duration(patience), connection.send(&self.target, request)).await;
        let (status, response) = match answer.unwrap_or_else(|_| Err(format!("no response within {patience}"))) {
            Ok(answer) => answer,
            Err(reason) => {
                if self.answered.load(Relaxed) == 0 || self.unanswered.fetch_add(1, Relaxed) + 1 >= MOST_UNANSWERED {
                    let reason = self.redactor.redact(&reason);
                    self.stopped
                        .get_or_init(|| format!("The target {} does not answer: {reason}.", self.target.origin));
                }
                return failed("response", "", reason);
            }
        };
        let (took, content) = (sent.elapsed(), response.content());
        self.answered.store(1, Relaxed);
        self.unanswered.store(0, Relaxed);
        let missing = user.take(step, &response, content.as_deref().unwrap_or_default());
        let mut differences = step.pattern.compare(
            status,
            &response,
            content.as_deref(),
            &[&user.renamed, &self.renamed],
            (path_of(step), &user.ids),
            &self.redactor,
        );
        if differences.is_empty() {
            differences.extend(missing.map(|place| Difference {
                field: "take".to_owned(),
                expected: place.to_owned(),
                got: "nothing".to_owned(),
            }));
        }
        let limits = &self.scenario.limits;
        let relative = limits.slowdown.map(|slowdown| step.took.scaled(slowdown.0) + limits.margin);
        if let Some(limit) =
            self.replay.within.or(step.within).or(limits.each).or(relative).filter(|&limit| took > duration(limit))
        {
            differences.push(Difference {
                field: "time".to_owned(),
                expected: format!("at most {limit}"),
                got: Millis(took.as_millis() as i64).to_string(),
            });
        }
        (Attempt { status, seconds: took.as_secs_f32(), differences: differences.into(), ..Attempt::default() }, true)
    }
}

const UNSAFE_IN_PATHS: percent_encoding::AsciiSet =
    percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'#');

impl User {
    /// Keeps the cookies and what the step's rules name. Returns the place of a value that is not there.
    fn take<'s>(&mut self, step: &'s Step, response: &Message, content: &[u8]) -> Option<&'s str> {
        for cookie in response
            .headers
            .iter()
            .filter(|header| header.0 == "set-cookie")
            .flat_map(|header| fields::in_header(&header.0, &header.1))
        {
            self.values.insert(format!("{FROM_COOKIE}{}", cookie.name), cookie.value.into_owned());
        }
        let (found, mut missing) = (
            if step.takes.is_empty() { Vec::new() } else { fields::in_response(response, content, fields::Depth::All) },
            None,
        );
        for (take, pattern) in &step.takes {
            let value = match pattern {
                Some(pattern) => pattern
                    .captures(content)
                    .and_then(|found| found.iter().flatten().last())
                    .map(|found| String::from_utf8_lossy(found.as_bytes())),
                None => found.iter().find(|field| field.place == take.from).map(|field| field.value.clone()),
            };
            let Some(value) = value.map(std::borrow::Cow::into_owned) else {
                missing = Some(&*take.from);
                continue;
            };
            if let Some(renamed) = take.was.clone().filter(|was| *was != value).map(|was| (was, value.clone())) {
                // What was only read may have come from another place in a list.
                let about = subject(path_of(step), &take.from)
                    .filter(|_| take.from.starts_with("json:") && !step.method.is_safe());
                self.ids.extend(about.map(|subject| NewId { subject, renamed: renamed.clone() }));
                self.renamed.push(renamed);
            }
            self.values.insert(take.name.clone(), value);
        }
        missing
    }
}
