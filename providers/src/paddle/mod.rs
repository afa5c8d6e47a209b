//! Paddle Billing. Events hold whole objects, which are ordered by their own `updated_at`.

mod adjustment;
mod api;
mod envelope;
mod lines;
mod payout;
mod period;
mod subscription;
pub(crate) mod tables;
mod transaction;

use hookfold_machines::{Id, Kind, Lines};
use http::StatusCode;

use crate::{
    AllowList, CannotSign, DecodeError, Delivery, Dialect, Dispensable, Draft, Encoding, Event, Input, SignatureError,
    Signed, routes::Routes, signature::values_of,
};

const SIGNATURE: &str = "Paddle-Signature";

/// What retention spares, besides the fields that each decoder lists.
const ALSO_KEPT: &str = "billed_at earnings";

const KEPT: &[&str] =
    &[adjustment::KEPT, envelope::KEPT, lines::KEPT, payout::KEPT, subscription::KEPT, transaction::KEPT, ALSO_KEPT];

pub(crate) struct Paddle;

impl Dialect for Paddle {
    fn name(&self) -> &'static str {
        "paddle"
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        let header = delivery.header(SIGNATURE)?;
        let offered = Encoding::Hex.macs(SIGNATURE, values_of(header, ';', "h1"))?;
        delivery.check_timestamped((SIGNATURE, values_of(header, ';', "ts").next()), ":", &offered)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        let timestamp = draft.timestamp();
        let mac = hex::encode(draft.secret.hmac(&[timestamp.as_bytes(), b":", draft.body]));
        Ok(draft.with([(SIGNATURE, format!("ts={timestamp};h1={mac}"))]))
    }

    fn only_acknowledgement(&self) -> Option<StatusCode> {
        Some(StatusCode::OK)
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        input.parse().ok().map(|it: crate::json::EventIdentity| it.event_id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        envelope::decode(input)
    }

    fn dispensable(&self) -> Vec<Dispensable> {
        let parts = "details.totals.subtotal details.totals.discount details.totals.fee \
            details.totals.tax details.totals.total data.amount remittance_reference";
        let lines = Dispensable::behind(Lines::FIELD, "line_items");
        let prices = Dispensable::behind("lines monthly_amount", "price.id price.product_id price.billing_cycle");
        Dispensable::all(parts)
            .chain(lines)
            .chain(prices)
            .chain(Dispensable::behind("amount_paid", "details.totals.balance"))
            .collect()
    }

    fn object_pointer(&self, input: &Input) -> String {
        input.fetched().map_or("/data", |_| "").into()
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        AllowList::new(KEPT, &["custom_data"])
    }

    fn api(&self) -> Option<&'static dyn Routes> {
        Some(&Self)
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[Kind::CHECKOUT, Kind::PAYOUT]
    }
}
