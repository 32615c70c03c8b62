//! Keeping the values that came from the environment out of all that a run reports.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use itertools::Itertools;

use super::encoding::{base64_decoded, url_decoded};
use super::escapes::{find_through_escapes, is_whole_word};
use super::template::ANY;
use crate::base::input::regex;

/// So many bytes in a row from anywhere in a secret are masked, since a target may echo only a part of it.
const FRAGMENT: usize = 8;
/// So many are enough if they are its start or its end.
const END: usize = 6;
/// So many are enough if a mark such as `...` or `***` shows that it was cut there.
const MARKED_END: usize = 3;
/// A shorter secret turns up in other words by chance, and is masked only as a word of its own.
const DISTINCT: usize = 4;

/// Where a piece of a secret counts as that secret.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Context {
    Anywhere,
    WholeWord,
    BeforeMark,
    AfterMark,
}

struct Pieces {
    finder: AhoCorasick,
    /// For each of the finder's patterns.
    contexts: Vec<Context>,
}

/// Replaces secrets by [`ANY`]: as they are, in another letter case, escaped, in base64 or hexadecimal, or cut short.
#[derive(Default)]
pub(super) struct Redactor {
    secrets: Vec<String>,
    /// Built when first needed, since a run that passes has nothing to redact.
    pieces: OnceLock<Pieces>,
}

/// A secret, and what a target may make of it: one that is encoded may be echoed decoded.
fn readings(secret: &str) -> Vec<String> {
    let mut readings = vec![secret.to_owned(), url_decoded(secret.as_bytes()).into_owned()];
    let decoded = secret.split(' ').filter_map(|word| String::from_utf8(base64_decoded(word.as_bytes())?).ok());
    for text in decoded.filter(|text| text.len() >= DISTINCT && !text.contains(char::is_control)) {
        // Basic authentication is `user:password`.
        readings.extend(text.split_once(':').map(|login| login.1.to_owned()));
        readings.push(text);
    }
    if !secret.is_ascii() {
        // The finder ignores the case of ASCII letters only.
        readings.extend([secret.to_uppercase(), secret.to_lowercase()]);
        // A target may read its bytes as Latin-1, or print them as `\xc3`.
        readings.extend([secret.bytes().map(char::from).collect(), secret.as_bytes().escape_ascii().to_string()]);
    }
    // Responses are shown as UTF-8, those in UTF-16 too.
    let utf16 = secret.encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    readings.push(String::from_utf8_lossy(&utf16).into_owned());
    // Texts are compared, and so shown, in parts that end at these.
    readings.extend(secret.split(['\n', '>']).map(|part| part.trim().to_owned()));
    readings
}

fn pieces(secret: &str) -> Vec<(Vec<u8>, Context)> {
    let bytes = secret.as_bytes();
    if bytes.len() < DISTINCT {
        return vec![(bytes.to_vec(), Context::WholeWord)];
    }
    let hexadecimal = |part: &[u8]| part.iter().map(|byte| format!("{byte:02x}")).join("").into_bytes();
    let parts = bytes.windows(FRAGMENT).chain([bytes]);
    let spellings = parts.flat_map(|part| [part.to_vec(), hexadecimal(part)]);
    let mut pieces = spellings.map(|spelling| (spelling, Context::Anywhere)).collect_vec();
    for length in MARKED_END..FRAGMENT.min(bytes.len()) {
        let context = |marked| if length >= END { Context::Anywhere } else { marked };
        pieces.push((bytes[..length].to_vec(), context(Context::BeforeMark)));
        pieces.push((bytes[bytes.len() - length..].to_vec(), context(Context::AfterMark)));
    }
    pieces
}

impl Pieces {
    fn of(secrets: &[String]) -> Pieces {
        let readings = secrets.iter().flat_map(|secret| readings(secret)).filter(|text| !text.is_empty()).unique();
        let (patterns, contexts): (Vec<_>, Vec<_>) = readings.flat_map(|text| pieces(&text)).unique().unzip();
        let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(patterns);
        Pieces { finder: finder.expect("an environment is far smaller than the finder's limits"), contexts }
    }

    fn in_plain(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        const MARKS: [&str; 3] = ["..", "…", "*"];
        let counts = move |found: &aho_corasick::Match| match self.contexts[found.pattern()] {
            Context::Anywhere => true,
            Context::WholeWord => is_whole_word(text, &found.range()),
            Context::BeforeMark => MARKS.iter().any(|mark| text[found.end()..].starts_with(mark.as_bytes())),
            Context::AfterMark => MARKS.iter().any(|mark| text[..found.start()].ends_with(mark.as_bytes())),
        };
        self.finder.find_overlapping_iter(text).filter(counts).map(|found| found.range())
    }

    /// Whole runs of base64 that hold a secret. Other letters may precede the code, so each alignment is tried.
    fn in_base64(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let holds_secret = |decoded: Vec<u8>| {
            let is_text = std::str::from_utf8(&decoded).is_ok();
            let sightings = find_through_escapes(&decoded, &|text| self.in_plain(text).collect());
            sightings.iter().any(|sighting| is_text || sighting.range.len() >= DISTINCT)
        };
        let runs = regex!(bytes r"(?-u)[\w+/-]{4,}={0,2}").find_iter(text);
        runs.filter(move |run| (0..4).filter_map(|skip| base64_decoded(&run.as_bytes()[skip..])).any(holds_secret))
            .map(|run| run.range())
    }
}

impl Redactor {
    pub(super) fn new(secrets: impl IntoIterator<Item = String>) -> Redactor {
        Redactor { secrets: secrets.into_iter().collect(), pieces: OnceLock::new() }
    }

    pub(super) fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.secrets.is_empty() {
            return text.into();
        }
        let pieces = self.pieces.get_or_init(|| Pieces::of(&self.secrets));
        let find = |text: &[u8]| pieces.in_plain(text).chain(pieces.in_base64(text)).collect();
        let sightings = find_through_escapes(text.as_bytes(), &find);
        let ranges = sightings
            .into_iter()
            .map(|sighting| text.floor_char_boundary(sighting.range.start)..text.ceil_char_boundary(sighting.range.end))
            .coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) });
        let (mut redacted, mut done) = (String::new(), 0);
        for range in ranges {
            redacted.extend([&text[done..range.start], ANY]);
            done = range.end;
        }
        (redacted + &text[done..]).into()
    }
}

#[cfg(test)]
mod tests {
    use super::Redactor;

    fn redacted(secret: &str, text: &str) -> String {
        Redactor::new([secret.to_owned()]).redact(text).into_owned()
    }

    #[test]
    fn a_secret_is_masked_however_it_is_written() {
        let spellings = [
            r#"é"a& <b>/9"#,
            r#"é"A& <B>/9"#,
            r#"É"A& <B>/9"#,
            "%C3%A9%22a%26%20%3Cb%3E%2F9",
            "%c3%a9%22a%26+%3cb%3e/9",
            "%25C3%25A9%2522a%2526%2520%253Cb%253E%252F9",
            r#"\u00e9\"a\u0026 \u003cb>\/9"#,
            "&#233;&quot;a&amp; &lt;b&gt;&#x2F;9",
            r"é\u0026quot;a\u0026amp; \u0026lt;b\u0026gt;/9",
            "w6kiYSYgPGI+Lzk=",
            "w6kiYSYgPGI%2BLzk%3D",
            "c3a9226126203c623e2f39",
            r#"Ã©"a& <b>/9"#,
            r#"\xc3\xa9\"a& <b>/9"#,
        ];
        for spelling in spellings {
            assert_eq!(redacted(r#"é"a& <b>/9"#, &format!("was ({spelling}).")), "was ({{*}}).", "{spelling}");
        }
    }

    #[test]
    fn a_part_of_a_secret_is_masked() {
        let redacted = |text| redacted("kX93mQ7vLp20sRw5", text);
        assert_eq!(redacted("kX93mQ, Q7vLp20s, kX93... and ****sRw5"), "{{*}}, {{*}}, {{*}}... and ****{{*}}");
        assert_eq!(redacted("k\x00X\x009\x003\x00m\x00"), "{{*}}");
        assert_eq!(redacted("was 6b5839336d5137764c70"), "was {{*}}");
        assert_eq!(redacted("kX93 and Q7vL are too short to tell"), "kX93 and Q7vL are too short to tell");
    }

    #[test]
    fn a_short_or_empty_secret_leaves_other_words_alone() {
        assert_eq!(redacted("at", "status at last"), "status {{*}} last");
        assert_eq!(redacted("", "status"), "status");
    }

    #[test]
    fn the_password_within_basic_authentication_is_masked() {
        assert_eq!(redacted("YW5uOnMzY3Iz", "wrong: s3cr3"), "wrong: {{*}}");
    }
}
