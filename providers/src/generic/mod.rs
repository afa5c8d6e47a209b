//! hookfold's own format, for senders that you control. `docs/providers/generic.md` describes it.

mod decode;

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use http::HeaderMap;

use crate::{
    DecodeError, Dialect, Event, Options, Secret, SignatureError,
    signature::{Timestamped, header},
};

const TIMESTAMP: &str = "X-Timestamp";
const SIGNATURE: &str = "X-Signature";

pub(crate) struct Generic;

impl Dialect for Generic {
    fn name(&self) -> &'static str {
        "generic"
    }

    fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[Secret],
        now: DateTime<Utc>,
    ) -> Result<(), SignatureError> {
        let (signature, timestamp) = (header(headers, SIGNATURE)?, header(headers, TIMESTAMP)?);
        let timestamp = Timestamped::at(timestamp).ok_or(SignatureError::Malformed(TIMESTAMP))?;
        timestamp.signed([signature]).ok_or(SignatureError::Malformed(SIGNATURE))?.verify(body, secrets, now)
    }

    fn sign(&self, body: &[u8], secret: &Secret, now: DateTime<Utc>) -> Vec<(&'static str, String)> {
        let timestamp = now.timestamp().to_string();
        vec![(SIGNATURE, secret.sign_timestamped(&timestamp, body)), (TIMESTAMP, timestamp)]
    }

    fn event_id(&self, body: &str) -> Result<Id, DecodeError> {
        decode::event_id(body)
    }

    fn decode(&self, body: &str, options: &Options) -> Result<Event, DecodeError> {
        decode::event(body, options)
    }
}
