//! Razorpay. An event holds several whole entities. Its id is in an unsigned header, so its body's hash stands in.

mod api;
mod billing;
mod entity;
mod envelope;
mod fetched;
mod order;
mod payment;
mod settlement;
pub(crate) mod tables;

use hookfold_machines::{Id, Kind};

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Dispensable, Draft, Encoding, Event, Input, Layout, Node,
    SignatureError, Signed, routes::Routes,
};

const SIGNATURE: &str = "X-Razorpay-Signature";

/// What retention spares, besides the fields that each decoder lists.
const ALSO_KEPT: &str = "contains refund_status method tax";

const KEPT: &[&str] =
    &[billing::KEPT, envelope::KEPT, fetched::KEPT, order::KEPT, payment::KEPT, settlement::KEPT, ALSO_KEPT];

pub(crate) struct Razorpay;

impl Dialect for Razorpay {
    fn name(&self) -> &'static str {
        "razorpay"
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        delivery.check_body(SIGNATURE, Encoding::Hex, "")
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        Ok(draft.with([(SIGNATURE, hex::encode(draft.secret.hmac(&[draft.body])))]))
    }

    fn event_id(&self, _: &Input) -> Option<Id> {
        None
    }

    /// Razorpay's own id is not signed, so it is not stored. Handlers drop repeats by this header, which ours serves as well.
    fn request(&self, input: &Input, id: &Id) -> Option<Signed> {
        Some(Signed { headers: vec![("X-Razorpay-Event-Id".into(), id.as_str().into())], body: input.body.into() })
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        match input.fetched() {
            Some(fetched) => Ok(Event::of(fetched.kind(), Some(fetched.at), fetched::decode(input, &fetched))),
            None => envelope::decode(input),
        }
    }

    fn dispensable(&self) -> Vec<Dispensable> {
        let parts = "updated_at cancelled_at expired_at expire_by reference_id receipt invoice_number fee base_currency utr \
            settlement.entity.amount settlement.entity.currency settlement.entity.created_at";
        Dispensable::all(parts).collect()
    }

    fn object_pointer(&self, input: &Input) -> String {
        if input.fetched().is_some() {
            return String::new();
        }
        format!("/payload/{}/entity", envelope::subject(input).unwrap_or_default())
    }

    fn layout(&self, input: &Input, _: &Node, event_type: &str) -> Layout {
        if input.fetched().is_some() {
            return Layout::default();
        }
        let prefix = event_type.rsplit_once('.').map_or("", |(prefix, _)| prefix);
        let object = format!("/payload{}/entity", crate::json::step_to(envelope::subject(input).unwrap_or(prefix)));
        Layout { account: Some("/account_id"), ..Layout::of_object(object) }
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        AllowList::new(KEPT, &["notes"])
    }

    fn own_options(&self) -> &'static [&'static str] {
        &["settlement_currency"]
    }

    fn api(&self) -> Option<&'static dyn Routes> {
        Some(&api::RazorpayApi)
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[Kind::CHECKOUT, Kind::PAYOUT]
    }
}
