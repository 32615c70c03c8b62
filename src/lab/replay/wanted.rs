//! Which values any request sends, so that most responses need no close look.

use fixedbitset::FixedBitSet;

use super::fields::{self, Depth};
use super::message::Exchange;
use super::names::is_random;

const BITS: u32 = 26;

/// The first run of letters and digits of each such value, as a Bloom filter: it may err, but only towards yes.
#[derive(Default)]
pub(super) struct Wanted(FixedBitSet);

fn slots(text: &[u8]) -> impl Iterator<Item = usize> {
    let runs = text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    runs.map(|run| {
        (run.iter().fold(0u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
            >> (64 - BITS)) as usize
    })
}

impl Wanted {
    pub(super) fn note(&mut self, exchange: &Exchange) {
        let (path, body) = (exchange.path.as_bytes(), exchange.request.content().unwrap_or_default());
        let headers = exchange.request.headers.iter().flat_map(|(name, value)| fields::in_header(name, value));
        let sent = fields::in_url(path, "").into_iter().chain(headers).chain(fields::in_body(
            &exchange.request,
            &body,
            Depth::All,
        ));
        for field in sent.filter(|field| {
            field.is_id() || field.value.parse::<u64>().is_ok() || is_random(&field.value) || field.is_secret()
        }) {
            self.0.grow(1 << BITS);
            slots(field.value.as_bytes()).take(1).for_each(|slot| self.0.insert(slot));
        }
    }

    pub(super) fn may_be_in(&self, body: &[u8]) -> bool {
        !self.0.is_empty() && slots(body).any(|slot| self.0.contains(slot))
    }
}
