//! Which user each exchange belongs to.

use std::hash::Hash;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::encoding::url_decoded;
use super::fields::Field;
use super::message::{Exchange, hash};
use super::names::{is_random, is_user_name};

const GENERATION: usize = 200_000;

/// A map that forgets what has not been written for a long while, so that its size is bounded.
pub(super) struct Recent<K, V> {
    young: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Recent { young: FxHashMap::default(), old: FxHashMap::default() }
    }
}

impl<K: Hash + Eq, V: Default> Recent<K, V> {
    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    pub(super) fn entry(&mut self, key: K) -> &mut V {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.entry(key).or_insert_with_key(|key| self.old.remove(key).unwrap_or_default())
    }
}

#[derive(Clone, Copy, Default)]
struct Session {
    /// It has been given a cookie or a token, or has shown one.
    is_known: bool,
    /// It has given a user's name.
    is_named: bool,
    idle_from: Duration,
}

#[derive(Default)]
pub(super) struct Sessions {
    pub(super) count: u32,
    states: Recent<u32, Session>,
    /// By the hash of a token, an id, a name, a connection or a client. 0 for none.
    owners: Recent<u64, u32>,
}

fn is_credential(field: &&Field) -> bool {
    let is_cookie =
        field.place.starts_with("cookie:") && (field.value.len() >= 8 && is_random(&field.value) || field.is_secret());
    // Users may share a password, and also a plain word that stands beside one.
    let is_personal = || {
        let name = field.secret_name();
        !name.to_lowercase().contains("pass") && (name == field.name || is_random(&field.value))
    };
    is_cookie || field.value.len() >= 6 && field.is_secret() && is_personal()
}

fn is_user(field: &&Field) -> bool {
    !field.is_segment && !field.value.is_empty() && is_user_name(&field.name)
}

impl Sessions {
    /// A request goes with the session whose token it shows, or else with one that nobody has claimed yet.
    pub(super) fn assign(&mut self, exchange: &Exchange, sent: &[Field], received: &[Field]) -> u32 {
        let token = |field: &Field| hash(url_decoded(field.value.as_bytes()));
        let created = |field: &Field| hash((exchange.client, &field.value));
        let (connection, client) = (hash(("connection", exchange.connection)), hash(("client", exchange.client)));
        let owner = |key: u64| self.owners.get(&key).copied().filter(|&owner| owner > 0);
        let state = |session: &u32| self.states.get(session).copied().unwrap_or_default();
        let (shows, names) = (sent.iter().any(|field| is_credential(&field)), sent.iter().find(is_user).map(token));
        let is_free = |session: &u32| !state(session).is_known && (names.is_none() || !state(session).is_named);
        let found = match () {
            () if exchange.is_archived => owner(client),
            // An API key that all users share must not outweigh a user's own token.
            () if shows => sent
                .iter()
                .filter(is_credential)
                .filter_map(|field| owner(token(field)))
                .max()
                .or(owner(connection).filter(is_free)),
            () => (names.and_then(owner).filter(|session| !state(session).is_known))
                .or_else(|| {
                    sent.iter()
                        .filter(|field| field.is_id())
                        .find_map(|field| owner(created(field)))
                        .filter(|session| !state(session).is_known)
                })
                .or(owner(connection).filter(is_free))
                .or(owner(client).filter(|session| {
                    is_free(session) && !state(session).is_named && state(session).idle_from <= exchange.at
                })),
        };
        let is_given = |field: &&Field| is_credential(field) && !sent.iter().any(|own| own.value == field.value);
        // A login that shows only what all users share begins a session of its own.
        let is_personal = exchange.is_archived
            || sent.iter().any(|field| field.place.starts_with("cookie:") || field.name == "authorization");
        let is_other_user = |session: &u32| {
            !is_personal && state(session).is_named && names.is_some_and(|name| owner(name) != Some(*session))
        };
        let session = found.filter(|session| !is_other_user(session)).unwrap_or(self.count + 1);
        self.count = self.count.max(session);
        let state = self.states.entry(session);
        let is_known = state.is_known || shows || received.iter().any(|field| is_given(&field));
        *state =
            Session { is_known, is_named: state.is_named || names.is_some(), idle_from: exchange.at + exchange.took };
        for key in sent.iter().filter(is_credential).map(token) {
            let owner = self.owners.entry(key);
            *owner = if *owner == 0 { session } else { *owner };
        }
        let ids = received.iter().filter(|field| exchange.method != "GET" && field.is_id()).map(created);
        for key in received.iter().filter(is_given).map(token).chain(ids).chain(names).chain([connection, client]) {
            *self.owners.entry(key) = session;
        }
        session
    }
}
