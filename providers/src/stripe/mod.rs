//! Stripe, in every API version: one log can mix them, so fields are probed for, wherever they have lived.

mod api;
mod checkout;
mod dispute;
mod envelope;
mod invoice;
mod object;
mod payment;
mod refund;
mod subscription;

use hookfold_machines::{Currency, Id};

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Draft, Event, Input, SignatureError, Signed,
    api::Routes,
    signature::{Encoding, values_of},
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
    cancel_at_period_end cancel_at ended_at related_object context";

pub(crate) struct Stripe;

impl Dialect for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    /// The header is `t=<seconds>,v1=<hex>`, with one `v1` for each live secret. Other keys are
    /// ignored, and so is `v0`, a dummy on test events.
    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        let header = delivery.header(SIGNATURE)?;
        let offered = Encoding::Hex.macs(SIGNATURE, values_of(header, ',', "v1"))?;
        delivery.check_timestamped((SIGNATURE, values_of(header, ',', "t").next()), ".", &offered)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        let timestamp = draft.timestamp();
        let mac = hex::encode(draft.secret.hmac(&[timestamp.as_bytes(), b".", draft.body]));
        Ok(draft.with([(SIGNATURE, format!("t={timestamp},v1={mac}"))]))
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        input.parse().ok().map(|it: crate::json::Identity| it.id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        match input.fetched() {
            Some(fetched) => envelope::decode_fetched(input, &fetched),
            None => envelope::decode(input),
        }
    }

    fn object_pointer(&self, input: &Input) -> String {
        input.fetched().map_or("/data/object", |_| "").into()
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        AllowList::new(KEPT, &["metadata"])
    }

    fn api(&self) -> Option<&'static dyn Routes> {
        Some(&Self)
    }

    fn exponent(&self, currency: &Currency) -> u8 {
        match currency.as_str() {
            "ISK" | "UGX" => 2,
            "MGA" => 0,
            _ => currency.iso_exponent(),
        }
    }
}
