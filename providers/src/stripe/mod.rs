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
use hookfold_machines::{Currency, Id};
use http::HeaderMap;

use crate::{
    AllowList, DecodeError, Dialect, Event, Options, Secret, SignatureError,
    signature::{Timestamped, header},
};

const SIGNATURE: &str = "Stripe-Signature";

const KEPT: &str = "
    id object type created livemode account api_version data previous_attributes has_more
    status paid captured refunded disputed forgiven currency reason code failure_code last_payment_error
    amount amount_received amount_captured amount_refunded amount_due amount_paid amount_total total subtotal
    customer invoice charge latest_charge payment_intent subscription payment payments refunds balance_transaction
    evidence_details due_by evidence_due_by payment_status client_reference_id mode capture_method collection_method
    billing_reason attempt_count next_payment_attempt status_transitions paid_at period_start period_end date
    parent subscription_details items price plan product quantity unit_amount recurring interval interval_count
    usage_type transform_quantity transform_usage divide_by round current_period_end trial_end
    cancel_at_period_end cancel_at ended_at related_object";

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

    fn object_pointer(&self, _: &str) -> String {
        "/data/object".into()
    }

    fn allow_list(&self) -> AllowList {
        AllowList { names: KEPT, metadata: &["metadata"] }
    }

    fn exponent(&self, currency: &Currency) -> u8 {
        match currency.as_str() {
            "ISK" | "UGX" => 2,
            "MGA" => 0,
            _ => currency.iso_exponent(),
        }
    }
}
