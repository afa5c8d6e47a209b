//! Stripe's event object, and which decoder gets the object inside it.

use hookfold_machines::{Id, Occasion, Text, Time};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    api, checkout, dispute, invoice, lines,
    object::{Context, Said},
    payment, payout, refund, subscription,
    tables::EVENTS,
};
use crate::{
    DecodeError, Event, Ignored, Input, Lookup, Meaning, Options,
    audit::Handling,
    fields::{Fields, Names},
    input::Fetched,
};

pub(super) const KEPT: &str = "
    id object type created livemode account api_version data previous_attributes related_object context";

/// Before this version, releasing a hold made a Refund and counted in `amount_refunded`.
const BASIL: &str = "2025-03-31";
const BASIL_SECONDS: i64 = 1_743_379_200;

const NO_OBJECT: &str = "data.object.object is missing, or names no object that has a table";

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Id,
    object: Option<Text>,
    #[serde(rename = "type")]
    kind: Text,
    created: Option<Time>,
    livemode: Option<bool>,
    account: Option<Id>,
    api_version: Option<Text>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
    /// These two are for thin events.
    related_object: Option<Related>,
    context: Option<Id>,
}

#[derive(Deserialize)]
struct Related {
    id: Id,
    #[serde(rename = "type")]
    kind: Text,
}

#[derive(Default, Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    object: Option<Names<'a>>,
    #[serde(borrow)]
    previous_attributes: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tag {
    object: Option<Text>,
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    let mut envelope: Envelope = input.parse()?;
    envelope.account = envelope.account.or_else(|| input.account());
    let Data { object, previous_attributes } = envelope.data.take().unwrap_or_default();
    let object = object.map(|names| names.within(input.body));
    let (meaning, list) = apart(said(&envelope, object.as_ref(), previous_attributes, input.options));
    let related = envelope.related_object.filter(|_| meaning == Ok(Meaning::Ignored(Ignored::ThinEvent)));
    let lookup = related.and_then(|it| api::related(it.kind.as_str(), &it.id, envelope.context.as_ref()));
    let lookup = lookup.or(list);
    let event = Event::of(Some(envelope.kind), envelope.created, meaning);
    Ok(Event { id: Some(envelope.id), lookup, livemode: envelope.livemode, ..event })
}

/// The body is a bare object, or a page of lines.
pub(super) fn decode_fetched(input: &Input, fetched: &Fetched) -> Result<Event, DecodeError> {
    #[derive(Deserialize)]
    struct Head {
        object: Text,
        livemode: Option<bool>,
        created: Option<Time>,
    }

    let listing = input.listing();
    if let Some(kind) = api::owner_of_lines(fetched.resource)
        && let Some(listing) = listing
    {
        return Ok(Event::of(fetched.kind(), Some(fetched.at), lines::page(input.body, kind, listing, fetched.at)));
    }
    let object = input.parse::<Names>()?.within(input.body);
    let head: Head = object.parse("")?;

    let is_old = head.created.is_some_and(|created| created.get().timestamp() < BASIL_SECONDS);
    let said = match decoder_of(head.object.as_str()) {
        None => Ok(Meaning::UNTRACKED.into()),
        Some(_) if input.options.excludes(head.livemode) => Ok(Meaning::Ignored(Ignored::OtherMode).into()),
        Some(decode) => decode(&Context {
            event_type: "",
            occasion: Occasion::Fetched,
            at: fetched.at,
            livemode: head.livemode,
            account: input.account().as_ref(),
            holds_are_refunds: is_old || fetched.version.is_none_or(|version| version < BASIL),
            object: &object,
            previous_attributes: None,
            options: input.options,
            listed_under: listing.as_ref().map(|listing| &listing.owner),
        }),
    };
    let (meaning, lookup) = apart(said);
    Ok(Event { lookup, livemode: head.livemode, ..Event::of(fetched.kind(), Some(fetched.at), meaning) })
}

fn apart(said: Result<Said, DecodeError>) -> (Result<Meaning, DecodeError>, Option<Lookup>) {
    match said {
        Ok(Said { meaning, list }) => (Ok(meaning), list),
        Err(error) => (Err(error), None),
    }
}

type Decoder = fn(&Context) -> Result<Said, DecodeError>;

fn decoder_of(tag: &str) -> Option<Decoder> {
    Some(match tag {
        "payment_intent" => |event| payment::intent(event).map(Said::from),
        "charge" => |event| payment::charge(event).map(Said::from),
        "refund" => |event| refund::decode(event).map(Said::from),
        "dispute" => |event| dispute::decode(event).map(Said::from),
        "subscription" => |event| subscription::decode(event).map(Said::from),
        "invoice" => invoice::decode,
        "invoice_payment" => |event| invoice::payment(event).map(Said::from),
        "checkout.session" => checkout::decode,
        "payout" => payout::decode,
        "balance_transaction" => |event| payout::entry(event).map(Said::from),
        _ => return None,
    })
}

fn said(
    envelope: &Envelope,
    object: Option<&Fields>,
    previous_attributes: Option<&RawValue>,
    options: &Options,
) -> Result<Said, DecodeError> {
    if options.excludes(envelope.livemode) {
        return Ok(Meaning::Ignored(Ignored::OtherMode).into());
    }
    if envelope.object.as_ref().is_some_and(|object| object.as_str() == "v2.core.event") {
        return Ok(Meaning::Ignored(Ignored::ThinEvent).into());
    }
    let event_type = envelope.kind.as_str();
    let tag = object.and_then(|object| object.parse::<Tag>("").ok()?.object);
    let decoder = tag.and_then(|tag| decoder_of(tag.as_str()));
    // An event of an unknown type is about money if its object is.
    let handling = EVENTS.find(event_type).or(decoder.and(Some(Handling::Unknown(Occasion::Update))));
    let mut list = None;
    let meaning = Meaning::by(handling, |occasion| {
        let (object, decode) = object.zip(decoder).ok_or_else(|| DecodeError::new(NO_OBJECT))?;
        let said = decode(&Context {
            event_type,
            occasion,
            at: envelope.created.ok_or_else(|| DecodeError::missing("created"))?,
            livemode: envelope.livemode,
            account: envelope.account.as_ref(),
            holds_are_refunds: envelope.api_version.as_ref().is_none_or(|version| version.as_str() < BASIL),
            object,
            previous_attributes,
            options,
            listed_under: None,
        })?;
        list = said.list;
        Ok(said.meaning)
    })?;
    Ok(Said { meaning, list })
}
