//! hookfold's own format, for senders that you control. `docs/providers/generic.md` describes it.

mod decode;

use hookfold_machines::Id;

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Draft, Event, Input, SignatureError, Signed,
    signature::Encoding,
};

pub(crate) use decode::{columns_of, facts};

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

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        let (signature, timestamp) = (delivery.header(SIGNATURE)?, delivery.header(TIMESTAMP)?);
        delivery.check_timestamped((TIMESTAMP, Some(timestamp)), ".", &Encoding::Hex.macs(SIGNATURE, [signature])?)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        let mac = draft.secret.hmac(&[draft.timestamp().as_bytes(), b".", draft.body]);
        Ok(draft.with([(SIGNATURE, hex::encode(mac)), (TIMESTAMP, draft.timestamp())]))
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        decode::event_id(input.body).ok()
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        decode::event(input.body, input.options)
    }

    fn object_pointer(&self, _: &Input) -> String {
        "/data".into()
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        AllowList::new(KEPT, &["metadata"])
    }
}
