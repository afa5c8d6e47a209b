//! GoCardless. A POST holds many events, and each tells of one step, with no amount.

mod api;
mod decode;
mod links;
mod payout;
pub(crate) mod tables;

use hookfold_machines::{Id, Kind};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    AllowList, CannotSign, Context, DecodeError, Delivery, Dialect, Dispensable, Draft, Encoding, Event, Input, Layout,
    Node, SignatureError, Signed, json, routes::Routes,
};

const SIGNATURE: &str = "Webhook-Signature";

/// What retention spares, besides the fields that each decoder lists.
const ALSO_KEPT: &str = "mandate parent_event origin scheme will_attempt_retry";

const KEPT: &[&str] = &[api::KEPT, decode::KEPT, payout::KEPT, ALSO_KEPT];

pub(crate) struct GoCardless;

impl Dialect for GoCardless {
    fn name(&self) -> &'static str {
        "gocardless"
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        delivery.check_body(SIGNATURE, Encoding::Hex, "")
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        Ok(draft.with([(SIGNATURE, hex::encode(draft.secret.hmac(&[draft.body])))]))
    }

    fn split<'a>(&self, body: &'a str) -> Option<Vec<(&'a str, Context)>> {
        #[derive(Deserialize)]
        struct Batch<'a> {
            #[serde(borrow)]
            events: Vec<&'a RawValue>,
        }

        let batch: Batch = json::parse(body, "").ok()?;
        Some(batch.events.into_iter().map(|event| (event.get(), Context::new())).collect())
    }

    fn request(&self, input: &Input, _: &Id) -> Option<Signed> {
        self.event_id(input)?;
        Some(Signed { headers: Vec::new(), body: format!(r#"{{"events":[{}]}}"#, input.body).into() })
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        input.parse().ok().map(|it: json::Identity| it.id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        match input.fetched() {
            Some(fetched) => Ok(Event::of(fetched.kind(), Some(fetched.at), api::decode(input, &fetched))),
            None => decode::event(input),
        }
    }

    fn dispensable(&self) -> Vec<Dispensable> {
        Dispensable::all("links.payout links.instalment_schedule charge_date arrival_date reference").collect()
    }

    fn has_connected_accounts(&self) -> bool {
        true
    }

    fn object_pointer(&self, _: &Input) -> String {
        String::new()
    }

    fn layout(&self, _: &Input, _: &Node, _: &str) -> Layout {
        Layout { account: Some("/links/organisation"), ..Layout::default() }
    }

    fn allow_list(&self, input: &Input) -> AllowList {
        let is_payout = input.fetched().is_some_and(|fetched| fetched.resource == payout::RESOURCE);
        let pointers = Vec::from_iter(is_payout.then(|| payout::KEPT_OF_FETCHED.into()));
        AllowList { pointers, ..AllowList::new(KEPT, &["metadata", "resource_metadata"]) }
    }

    fn api(&self) -> Option<&'static dyn Routes> {
        Some(&api::GoCardlessApi)
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[Kind::PAYOUT]
    }
}
