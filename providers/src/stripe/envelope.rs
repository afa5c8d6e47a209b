//! Stripe's event object, and which decoder gets the object inside it.

use hookfold_machines::{Id, Text, Time};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{checkout, dispute, invoice, object::Context, payment, refund, subscription};
use crate::{DecodeError, Event, Ignored, Meaning, Options, json};

/// Before this version, releasing a hold made a Refund and counted in `amount_refunded`.
const BASIL: &str = "2025-03-31";

/// An event of one of these types with no object is broken, and not merely of no interest.
const TRACKED_TYPES: [&str; 6] =
    ["payment_intent.", "charge.", "refund.", "customer.subscription.", "invoice.", "checkout.session."];

#[derive(Deserialize)]
struct Identity {
    id: Id,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "id")]
    _id: Id,
    object: Option<Text>,
    #[serde(rename = "type")]
    kind: Text,
    created: Option<Time>,
    livemode: Option<bool>,
    account: Option<Id>,
    api_version: Option<Text>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    previous_attributes: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tag {
    object: Option<Text>,
}

pub(super) fn event_id(body: &str) -> Result<Id, DecodeError> {
    json::parse(body, "").map(|identity: Identity| identity.id)
}

pub(super) fn decode(body: &str, options: &Options) -> Result<Event, DecodeError> {
    let envelope: Envelope = json::parse(body, "")?;
    let meaning = meaning(&envelope, options).unwrap_or_else(Meaning::Unreadable);
    Ok(Event { kind: Some(envelope.kind), occurred_at: envelope.created, meaning })
}

fn meaning(envelope: &Envelope, options: &Options) -> Result<Meaning, DecodeError> {
    if options.excludes(envelope.livemode) {
        return Ok(Meaning::Ignored(Ignored::OtherMode));
    }
    if envelope.object.as_ref().is_some_and(|object| object.as_str() == "v2.core.event") {
        return Ok(Meaning::Ignored(Ignored::ThinEvent));
    }
    let event_type = envelope.kind.as_str();
    let object = envelope.data.as_ref().and_then(|data| data.object);
    let tag = object.and_then(|object| json::parse::<Tag>(object.get(), "").ok()?.object);
    let (Some(object), Some(tag)) = (object, tag) else {
        if TRACKED_TYPES.iter().any(|prefix| event_type.starts_with(prefix)) {
            return Err(DecodeError::missing("data.object.object"));
        }
        return Ok(Meaning::Ignored(Ignored::UntrackedObject));
    };

    let decode = match tag.as_str() {
        "payment_intent" => payment::intent,
        "charge" => payment::charge,
        "refund" => refund::decode,
        "dispute" => dispute::decode,
        "subscription" => subscription::decode,
        "invoice" => invoice::decode,
        "invoice_payment" => invoice::payment,
        "checkout.session" => checkout::decode,
        _ => return Ok(Meaning::Ignored(Ignored::UntrackedObject)),
    };
    decode(&Context {
        event_type,
        at: envelope.created.ok_or_else(|| DecodeError::missing("created"))?,
        livemode: envelope.livemode,
        account: envelope.account.as_ref(),
        holds_are_refunds: envelope.api_version.as_ref().is_none_or(|version| version.as_str() < BASIL),
        object,
        previous_attributes: envelope.data.as_ref().and_then(|data| data.previous_attributes),
        options,
    })
}
