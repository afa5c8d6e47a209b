//! Everything that differs between providers: how a webhook is signed, and what its body means.
//!
//! Invariant: no IO and no clock, and no input panics. The same bytes always decode the same way.
//!
//! A provider is a folder that implements `Dialect`, and a line in [`Provider::ALL`].

mod event;
mod generic;
mod json;
mod recurring;
mod reduce;
mod signature;
mod standard_webhooks;
mod stripe;

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use hookfold_machines::{Currency, Fact, Id};
use http::HeaderMap;
use sha2::{Digest, Sha256};

pub use event::{DecodeError, Event, Ignored, Meaning, Options};
use reduce::AllowList;
pub use signature::{BlankSecret, Secret, SignatureError, TOLERANCE_SECONDS};
pub use standard_webhooks::{NotAStandardSecret, StandardSigner};

trait Dialect: Sync {
    fn name(&self) -> &'static str;

    fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[Secret],
        now: DateTime<Utc>,
    ) -> Result<(), SignatureError>;

    fn sign(&self, body: &[u8], secret: &Secret, now: DateTime<Utc>) -> Vec<(&'static str, String)>;

    /// Ingest calls this for every delivery, so it reads as little as it can.
    fn event_id(&self, body: &str) -> Result<Id, DecodeError>;

    /// Fails only if the envelope is unreadable.
    fn decode(&self, body: &str, options: &Options) -> Result<Event, DecodeError>;

    /// Where in `body` the event's own object is.
    fn object_pointer(&self, body: &str) -> String;

    fn allow_list(&self) -> AllowList;

    /// The decimals in the provider's amounts.
    fn exponent(&self, currency: &Currency) -> u8 {
        currency.iso_exponent()
    }
}

#[derive(Clone, Copy)]
pub struct Provider(&'static dyn Dialect);

impl Provider {
    pub const ALL: &[Self] = &[Self(&stripe::Stripe), Self(&generic::Generic)];

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Accepts a request that any unexpired secret signed, within [`TOLERANCE_SECONDS`] of `now`.
    pub fn verify(
        self,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[Secret],
        now: DateTime<Utc>,
    ) -> Result<(), SignatureError> {
        self.0.verify(headers, body, secrets, now)
    }

    /// The headers that the provider would send with `body`.
    pub fn sign(self, body: &[u8], secret: &Secret, now: DateTime<Utc>) -> Vec<(&'static str, String)> {
        self.0.sign(body, secret, now)
    }

    /// The id that repeats are recognised by. Without a readable one, it is the body's SHA-256.
    pub fn event_id(self, body: &[u8]) -> Id {
        let stated = json::text_of(body).and_then(|body| self.0.event_id(body));
        stated.unwrap_or_else(|_| Id::from_sha256(Sha256::digest(body).into()))
    }

    pub fn decode(self, body: &[u8], options: &Options) -> Event {
        let decoded = json::text_of(body).and_then(|body| {
            let mut event = self.0.decode(body, options)?;
            let mut extra =
                (!options.extra.is_empty()).then(|| options.extra_in(body, &self.0.object_pointer(body))).flatten();
            for shared in event.facts_mut().iter_mut().filter_map(Fact::shared) {
                shared.common.exponent = shared.currency.map(|currency| self.0.exponent(currency));
                shared.common.extra = extra.take();
            }
            Ok(event)
        });
        decoded.unwrap_or_else(Event::unreadable)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown provider; use one of: {}", Provider::ALL.iter().map(|it| it.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownProvider;

impl FromStr for Provider {
    type Err = UnknownProvider;

    fn from_str(name: &str) -> Result<Self, UnknownProvider> {
        Self::ALL.iter().copied().find(|provider| provider.name().eq_ignore_ascii_case(name)).ok_or(UnknownProvider)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
