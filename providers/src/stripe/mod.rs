//! Stripe, in every API version: one log can mix them, so fields are probed for, wherever they have lived.

mod checkout;
mod dispute;
mod envelope;
mod invoice;
mod object;
mod payment;
mod refund;
mod subscription;

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use http::HeaderMap;

use crate::{
    DecodeError, Dialect, Event, Options, Secret, SignatureError,
    signature::{Timestamped, header},
};

const SIGNATURE: &str = "Stripe-Signature";

pub(crate) struct Stripe;

impl Dialect for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    /// The header is `t=<seconds>,v1=<hex>`, with one `v1` for each live secret. Other keys are
    /// ignored, and so is `v0`, a dummy on test events.
    fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[Secret],
        now: DateTime<Utc>,
    ) -> Result<(), SignatureError> {
        let items = header(headers, SIGNATURE)?.split(',').filter_map(|item| item.trim().split_once('='));
        let values_of = |wanted| items.clone().filter(move |(key, _)| *key == wanted).map(|(_, value)| value);
        let signed = values_of("t").next().and_then(Timestamped::at).and_then(|at| at.signed(values_of("v1")));
        signed.ok_or(SignatureError::Malformed(SIGNATURE))?.verify(body, secrets, now)
    }

    fn sign(&self, body: &[u8], secret: &Secret, now: DateTime<Utc>) -> Vec<(&'static str, String)> {
        let timestamp = now.timestamp().to_string();
        vec![(SIGNATURE, format!("t={timestamp},v1={}", secret.sign_timestamped(&timestamp, body)))]
    }

    fn event_id(&self, body: &str) -> Result<Id, DecodeError> {
        envelope::event_id(body)
    }

    fn decode(&self, body: &str, options: &Options) -> Result<Event, DecodeError> {
        envelope::decode(body, options)
    }
}
