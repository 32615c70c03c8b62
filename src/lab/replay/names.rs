//! What a value's name and shape say of it: whether it is a secret, or the id of what.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

use super::encoding::within;
use crate::base::input::regex;

const SECRET_WORDS: [&str; 26] = [
    "pw",
    "tokens",
    "secrets",
    "sig",
    "password",
    "passwd",
    "pass",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "csrf",
    "xsrf",
    "nonce",
    "apikey",
    "auth",
    "authorization",
    "session",
    "sid",
    "jwt",
    "credential",
    "credentials",
    "otp",
    "signature",
    "cvv",
    "pin",
];
const SECRET_PARTS: [&str; 12] = [
    "password",
    "passwd",
    "csrf",
    "xsrf",
    "apikey",
    "sessid",
    "sessionid",
    "viewstate",
    "cardnumber",
    "passcode",
    "privatekey",
    "accesskey",
];
/// A name that ends in one of these only describes a secret.
const HARMLESS_ENDS: [&str; 10] =
    ["type", "count", "in", "at", "url", "length", "name", "param", "enabled", "required"];
const ID_WORDS: [&str; 11] = ["id", "ids", "uuid", "guid", "slug", "key", "pk", "ref", "number", "etag", "cursor"];

const KEY_ENDS: [&str; 4] = ["key", "code", "state", "ticket"];
/// How the keys of GitHub, GitLab, Slack and Stripe begin.
pub(super) const SERVICE_KEY_STARTS: &str = "gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|[sr]k_test_";
/// How other credentials begin that are known under any name: JSON web tokens, HTTP's schemes, and AWS's keys.
const SECRET_STARTS: &str = "eyJ|bearer|basic|AKIA";
/// A quick test that every text with a secret in it passes.
pub(super) static MAY_BE_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let words = SECRET_WORDS.iter().chain(&SECRET_PARTS).chain(&KEY_ENDS).join("|");
    Regex::new(&format!("(?i-u){words}|{SERVICE_KEY_STARTS}|{SECRET_STARTS}|card|sess|cookie|@"))
        .expect("the words are plain")
});
/// They say nothing of what an id stands for.
const EMPTY_NOUNS: [&str; 34] = [
    "json",
    "header",
    "location",
    "link",
    "html",
    "form",
    "path",
    "data",
    "result",
    "results",
    "attributes",
    "node",
    "edges",
    "payload",
    "content",
    "list",
    "records",
    "rows",
    "api",
    "graphql",
    "create",
    "created",
    "add",
    "new",
    "save",
    "submit",
    "edit",
    "view",
    "show",
    "get",
    "delete",
    "update",
    "parent",
    "php",
];
const PEOPLE: [&str; 8] = ["author", "owner", "creator", "account", "login", "register", "signup", "profile"];

/// In lower case, split at punctuation and at humps.
pub(super) fn words(name: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let runs = name.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic() && b.is_ascii_lowercase() || a.is_ascii_uppercase() && b.is_ascii_uppercase()
    });
    runs.filter(|run| run[0].is_ascii_alphabetic()).map(|run| &name[within(name.as_bytes(), run)]).map(|word| {
        if word.starts_with(|c: char| c.is_ascii_uppercase()) { word.to_ascii_lowercase().into() } else { word.into() }
    })
}

/// Long and mixed enough that no two are the same by chance.
pub(super) fn is_random(value: &str) -> bool {
    let is_mixed = || {
        value.bytes().any(|byte| byte.is_ascii_digit())
            || value.bytes().skip(1).filter(u8::is_ascii_uppercase).count() > 2
    };
    value.len() >= 12
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~+/=%|:".contains(&byte))
        && is_mixed()
        && !value.contains("//")
        && !regex!(bytes r"^(?:\d{4}-\d\d-\d\d|/)").is_match(value.as_bytes())
}

pub(super) fn is_id_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| ID_WORDS.contains(&&*last))
}

pub(super) fn is_user_name(name: &str) -> bool {
    words(name).any(|word| ["user", "username", "email", "login"].contains(&&*word))
}

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    // A JSON web token is one under any name.
    if value.starts_with("eyJ") && is_random(value) {
        return true;
    }
    let words = words(name).collect_vec();
    let (joined, last) = (words.concat(), words.last().map_or("", |last| &**last));
    let has_word = words.iter().any(|word| SECRET_WORDS.contains(&&**word))
        || SECRET_PARTS.iter().any(|part| joined.contains(part));
    let is_named = has_word
        || KEY_ENDS.contains(&last) && is_random(value)
        || last.starts_with("cookie") && (value.contains('=') || is_random(value))
        || joined.ends_with("token")
        || joined.ends_with("secret");
    // A token has no blank and is not tiny, while a password may be anything.
    let is_plausible = || {
        value.len() > 3 && !value.trim().contains(' ')
            || regex!("pass|pw|secret|private|credential|pin|cvv|otp|card|auth|cookie").is_match(&joined)
    };
    is_named && !HARMLESS_ENDS.contains(&last) && !["", "true", "false", "null"].contains(&value) && is_plausible()
}

/// Whether an object or an element of this name holds a secret, as `credentials` and `tokenData` do.
/// `passwordPolicy` and `GetTokenResponse` are only about one.
pub(super) fn holds_secrets(name: &str) -> bool {
    const FILLERS: [&str; 10] =
        ["data", "info", "details", "value", "values", "list", "set", "history", "hash", "confirmation"];
    if !MAY_BE_SECRET.is_match(name.as_bytes()) {
        return false;
    }
    let words = words(name).filter(|word| !FILLERS.contains(&&**word)).collect_vec();
    let joined = words.concat();
    words.last().is_some_and(|last| SECRET_WORDS.contains(&&**last))
        || SECRET_PARTS.iter().chain(&["token", "secret"]).any(|end| joined.trim_end_matches('s').ends_with(end))
}

/// Whether a value is secret because it lies within `holder`, a name that [`holds_secrets`].
pub(super) fn is_secret_within(holder: &str, name: &str, value: &str) -> bool {
    // What only describes the secret stays, so that it is still sent and compared. So does what a session keeps.
    let is_description = words(name).last().is_some_and(|last| last == "id" || HARMLESS_ENDS.contains(&&*last))
        || is_user_name(name)
        || words(holder).any(|word| word == "session");
    is_random(value) || !is_description && is_secret(holder, value)
}

/// Whether this is the first half of a pair such as `name = "password"`, `value = "..."`.
pub(super) fn names_a_secret(name: &str, value: &str) -> bool {
    const LABELS: [&str; 11] = ["name", "key", "field", "id", "type", "label", "param", "header", "path", "k", "n"];
    // Words with blanks between them are more often a title, such as "Session notes".
    let is_name = || !value.contains(' ') || regex!(r"(?i)(?:password|secret|token|key)$").is_match(value);
    value.len() <= 100
        && words(name).last().is_some_and(|last| LABELS.contains(&&*last))
        && MAY_BE_SECRET.is_match(value.as_bytes())
        && is_name()
}

/// Whether this is the second half of such a pair.
pub(super) fn is_value_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| ["value", "values", "val", "v"].contains(&&*last))
}

/// Whether this is the second half of the pair that `label` begins. A vaguer name takes a clearer label, since
/// `{"type": "password_reset", "text": "Sent"}` holds no secret.
pub(super) fn is_value_of(label: &str, name: &str) -> bool {
    is_value_name(name) || ["content", "text", "data"].contains(&name) && holds_secrets(label)
}

/// What an id is the id of: the stem of the last telling noun of its place, or else of the path that it came from.
pub(super) fn subject(path: &str, place: &str) -> Option<String> {
    let route = path
        .split('?')
        .next()
        .unwrap_or_default()
        .split('/')
        .filter(|segment| !segment.contains(|c: char| c.is_ascii_digit() || c == '{'));
    let is_telling =
        |word: &Cow<str>| word.len() > 2 && !EMPTY_NOUNS.contains(&&**word) && !ID_WORDS.contains(&&**word);
    // A list is often called `items`, whatever it holds.
    let own = words(place).filter(|word| !place.starts_with("json:") || word != "items");
    let noun = route.flat_map(words).chain(own).filter(is_telling).last()?;
    let stem = noun.trim_end_matches(['s', 'e', 'i', 'y']);
    Some(if PEOPLE.contains(&noun.trim_end_matches('s')) { "user" } else { stem }.to_owned())
}
