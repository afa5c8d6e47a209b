//! Adyen's standard webhooks. Each item tells of one operation, and carries its own signature.

mod decode;
mod dispute;
mod envelope;
mod item;
mod order;
mod payment;
mod signature;
pub(crate) mod tables;

use hookfold_machines::{Currency, Id, Kind};
use serde::de::IgnoredAny;

use crate::{
    AllowList, CannotSign, Context, DecodeError, Delivery, Dialect, Dispensable, Draft, Event, Input, Layout, Mode,
    Node, Options, Secret, SignatureError, Signed, json,
};
use envelope::{Envelope, ITEM, Wrapped, unquoted};

/// What retention spares, besides the fields that each decoder lists.
const ALSO_KEPT: &str = "NotificationRequestItem";

const KEPT: &[&str] = &[decode::KEPT, item::KEPT, payment::KEPT, dispute::KEPT, ALSO_KEPT];

pub(crate) struct Adyen;

impl Dialect for Adyen {
    fn name(&self) -> &'static str {
        "adyen"
    }

    fn mode(&self) -> Mode {
        Mode::Stated
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        signature::verify(delivery)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        signature::sign(draft)
    }

    fn split<'a>(&self, body: &'a str) -> Option<Vec<(&'a str, Context)>> {
        let envelope: Envelope = json::parse(body, "").ok()?;
        let live = unquoted(&envelope.live).parse::<bool>().ok();
        let context = Context::from_iter(live.map(|live| ("live".into(), live.to_string())));
        Some(envelope.notification_items.into_iter().map(|item| (item.get(), context.clone())).collect())
    }

    /// Adyen's other webhooks have no envelope.
    fn request(&self, input: &Input, _: &Id) -> Option<Signed> {
        input.parse::<Wrapped<IgnoredAny>>().ok()?;
        let live = input.beside("live").map(|live| format!(r#""live":"{}","#, live == "true")).unwrap_or_default();
        Some(Signed { headers: Vec::new(), body: format!(r#"{{{live}"notificationItems":[{}]}}"#, input.body).into() })
    }

    /// Adyen has none. The date is in it, since an operation can succeed, fail and succeed again.
    fn event_id(&self, input: &Input) -> Option<Id> {
        let Wrapped { item } = input.parse::<Wrapped<signature::Item>>().ok()?;
        let fields = [&item.psp_reference, &item.original_reference, &item.event_code, &item.success, &item.event_date];
        Id::new(&fields.map(unquoted).join(":")).ok().filter(|_| item.psp_reference.is_string())
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        decode::event(input)
    }

    fn dispensable(&self) -> Vec<Dispensable> {
        Dispensable::all("paymentMethod additionalData.*").collect()
    }

    fn object_pointer(&self, _: &Input) -> String {
        ITEM.into()
    }

    fn layout(&self, _: &Input, body: &Node, _: &str) -> Layout {
        match body.at(ITEM) {
            Some(_) => Layout {
                account: Some("/NotificationRequestItem/merchantAccountCode"),
                ..Layout::of_object(ITEM.into())
            },
            // An event of the Management API.
            None => Layout::of_object("/data".into()),
        }
    }

    /// On a success, `reason` holds card digits.
    fn allow_list(&self, input: &Input) -> AllowList {
        let mut pointers = Vec::new();
        if let Ok(Wrapped::<item::Item> { item }) = input.parse() {
            pointers.extend(item.failure_reason().map(|_| format!("{ITEM}/reason")));
            let of_order = item.data_names().filter(|name| order::reads(name));
            pointers.extend(of_order.map(|name| format!("{ITEM}/additionalData{}", json::step_to(name))));
        }
        AllowList { pointers, ..AllowList::new(KEPT, &[item::METADATA]) }
    }

    fn own_options(&self) -> &'static [&'static str] {
        &["capture"]
    }

    fn check_secret(&self, secret: &Secret, _: &Options) -> Result<(), &'static str> {
        signature::key_of(secret).map(drop).ok_or(signature::NOT_A_KEY)
    }

    fn exponent(&self, currency: &Currency) -> u8 {
        match currency.as_str() {
            "CLP" | "ISK" => 2,
            "CVE" | "IDR" => 0,
            _ => currency.iso_exponent(),
        }
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[Kind::CHECKOUT]
    }
}
