use hookfold_machines::{Common, Id, Metadata, Occasion, Text, Time};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    adjustment, payout, subscription,
    tables::{EVENTS, Entity},
    transaction,
};
use crate::{DecodeError, Event, Input, Meaning, Options, audit::Handling, json, stamp::Stamp};

pub(super) const KEPT: &str = "event_id event_type occurred_at data id created_at updated_at starts_at ends_at";

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "event_id")]
    _id: Id,
    event_type: Text,
    occurred_at: Time,
    #[serde(borrow)]
    data: &'a RawValue,
}

#[derive(Deserialize)]
struct Object {
    created_at: Option<Time>,
    updated_at: Option<Time>,
    custom_data: Option<Metadata>,
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    if let Some(fetched) = input.fetched() {
        let entity = match fetched.resource.split('?').next() {
            Some("transactions") => Some(Entity::Transaction),
            Some("adjustments") => Some(Entity::Adjustment),
            Some("subscriptions") => Some(Entity::Subscription),
            _ => None,
        };
        let read = |entity| meaning(entity, input.body, fetched.at, Occasion::Fetched, input.options);
        let meaning = Meaning::by(entity.map(Handling::Read), read);
        return Ok(Event::of(fetched.kind(), Some(fetched.at), meaning));
    }
    let Envelope { event_type, occurred_at, data, .. } = input.parse()?;
    let (_, verb) = event_type.as_str().split_once('.').unwrap_or_default();
    let occasion = match verb {
        "created" => Occasion::Created,
        "updated" | "revised" | "imported" => Occasion::Update,
        _ => Occasion::Step,
    };
    let meaning = Meaning::by(EVENTS.find(event_type.as_str()), |entity| {
        meaning(entity, data.get(), occurred_at, occasion, input.options)
    });
    Ok(Event::of(Some(event_type), Some(occurred_at), meaning))
}

fn meaning(
    entity: Entity,
    data: &str,
    at: Time,
    occasion: Occasion,
    options: &Options,
) -> Result<Meaning, DecodeError> {
    let decode = match entity {
        Entity::Transaction => transaction::decode,
        Entity::Adjustment => adjustment::decode,
        Entity::Subscription => subscription::decode,
        Entity::Payout => return payout::decode(data, Stamp::whole(at, occasion, Common::default())),
    };
    let Object { created_at, updated_at, custom_data } = json::parse(data, "data")?;
    let reference = options.reference_in(custom_data.as_ref())?;
    let common = Common { reference, metadata: custom_data, created_at, ..Common::default() };
    // An event can occur after one that holds a newer object, so the event's time only settles a tie.
    let sequence = updated_at.map(|time| time.get().timestamp_micros());
    decode(data, Stamp { sequence, ..Stamp::whole(at, occasion, common) })
}
