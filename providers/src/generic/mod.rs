//! hookfold's own format, for senders that you control. `docs/providers/generic.md` describes it.

mod decode;

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use http::HeaderMap;

use crate::{
    AllowList, DecodeError, Dialect, Event, Options, Secret, SignatureError,
    signature::{Timestamped, header},
};

const TIMESTAMP: &str = "X-Timestamp";
const SIGNATURE: &str = "X-Signature";

const KEPT: &str = "
    id event_id type created sequence livemode data provider_status account reference created_at
    currency amount amount_captured amount_refunded amount_due amount_paid failure_code reason respond_by
    customer_id payment_id payment_ids subscription_id plan_id quantity items price_id unit_amount interval
    interval_count monthly_amount current_period_end trial_end cancel_at_period_end cancel_at ended_at
    billing_reason attempt_count next_attempt_at paid_at period_start period_end inquiry";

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

    fn object_pointer(&self, _: &str) -> String {
        "/data".into()
    }

    fn allow_list(&self) -> AllowList {
        AllowList { names: KEPT, metadata: &["metadata"] }
    }
}
