//! PayPal's REST webhooks, with resources of both generations.

mod billing;
mod envelope;
mod payment;
mod signature;

use hookfold_machines::Id;
use http::HeaderMap;

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Draft, Event, Input, Options, Secret, SignatureError,
    Signed, json,
};

const KEPT: &str = "
    id event_type create_time update_time resource resource_type resource_version status state amount value total currency
    currency_code custom_id custom invoice_id invoice_number capture_id sale_id parent_payment billing_agreement_id links
    rel href dispute_id disputed_transactions seller_transaction_id dispute_amount dispute_life_cycle_stage dispute_outcome
    outcome_code seller_response_due_date plan_id quantity subscriber payer_id billing_info next_billing_time
    agreement_details next_billing_date status_update_time invoice total_amount payments transactions transaction_id
    payment_id paid_amount paypal";

pub(crate) struct PayPal;

impl Dialect for PayPal {
    fn name(&self) -> &'static str {
        "paypal"
    }

    fn certificate_url(&self, headers: &HeaderMap, options: &Options) -> Result<Option<String>, SignatureError> {
        signature::certificate_url(headers, options).map(Some)
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        signature::verify(delivery)
    }

    fn transmission_id<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        headers.get(signature::ID)?.to_str().ok()
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        signature::sign(draft)
    }

    fn check_secret(&self, secret: &Secret, options: &Options) -> Result<(), &'static str> {
        let is_open_to_all = secret.text() == "WEBHOOK_ID" && options.livemode != Some(false);
        if is_open_to_all {
            Err("anyone can have PayPal's simulator sign for that id; use it only with livemode = false")
        } else {
            Ok(())
        }
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        input.parse().ok().map(|it: json::Identity| it.id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        envelope::decode(input)
    }

    fn object_pointer(&self, _: &Input) -> String {
        "/resource".into()
    }

    /// Elsewhere, `reason` is free text.
    fn allow_list(&self, input: &Input) -> AllowList {
        let dispute = envelope::is_dispute(input).then_some("/resource/reason");
        let pointers = dispute.into_iter().chain(["/resource/status_details/reason"]).map(Into::into).collect();
        AllowList { pointers, ..AllowList::new(KEPT, &[]) }
    }
}
