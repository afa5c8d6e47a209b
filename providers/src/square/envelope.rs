use std::collections::BTreeMap;

use hookfold_machines::{Common, Id, Occasion, Text, Time, kind::Invoice, lifecycle::InvoiceState};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    billing,
    object::Object,
    order, payment, payout,
    tables::{EVENTS, Subject},
};
use crate::{DecodeError, Event, Input, Meaning, json, stamp::Stamp};

pub(super) const KEPT: &str = "
    event_id merchant_id type created_at updated_at data id object version status state currency reference_id order_id
    dispute_id";

const ORDER_KEYS: [&str; 3] = ["order_created", "order_updated", "order_fulfillment_updated"];

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "event_id")]
    _id: Id,
    #[serde(rename = "type")]
    kind: Text,
    merchant_id: Option<Id>,
    created_at: Time,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Data<'a> {
    id: Option<Id>,
    #[serde(borrow)]
    object: Option<BTreeMap<String, &'a RawValue>>,
}

#[derive(Deserialize)]
struct Head {
    id: Option<Id>,
    /// In the deprecated dispute events.
    dispute_id: Option<Id>,
    status: Option<Text>,
    state: Option<Text>,
    version: Option<i64>,
    created_at: Option<Time>,
    updated_at: Option<Time>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    reference_id: Option<Text>,
    order_id: Option<Text>,
}

/// The key of the event's object.
pub(super) fn subject(input: &Input) -> String {
    let key = |event: Envelope| Some(event.key_in(&event.data().ok()?).to_owned());
    input.parse().ok().and_then(key).unwrap_or_default()
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    let envelope: Envelope = input.parse()?;
    let meaning = Meaning::by(EVENTS.find(envelope.kind.as_str()), |subject| envelope.meaning(subject));
    Ok(Event::of(Some(envelope.kind), Some(envelope.created_at), meaning))
}

impl<'a> Envelope<'a> {
    fn aggregate_of(&self) -> &str {
        self.kind.as_str().split('.').next().unwrap_or_default()
    }

    fn data(&self) -> Result<Data<'a>, DecodeError> {
        json::parse(self.data.ok_or_else(|| DecodeError::missing("data"))?.get(), "data")
    }

    /// An order's is named for the event, such as `order_updated`.
    fn key_in<'b>(&'b self, data: &'b Data) -> &'b str {
        let of_order = data.object.iter().flat_map(BTreeMap::keys).find(|key| ORDER_KEYS.contains(&key.as_str()));
        of_order.filter(|_| self.aggregate_of() == "order").map_or(self.aggregate_of(), String::as_str)
    }

    fn meaning(&self, subject: Subject) -> Result<Meaning, DecodeError> {
        let common = Common { account: self.merchant_id.clone(), ..Common::default() };
        let decode = match subject {
            Subject::Payment => return payment::decode(&mut self.object(common)?).map(Meaning::Facts),
            Subject::Order => return Ok(Meaning::Facts(order::decode(&self.object(common)?))),
            Subject::Payout => {
                let data = self.data.map_or("{}", RawValue::get);
                return payout::decode(self.kind.as_str(), data, self.created_at, common.account);
            }
            Subject::DeletedInvoice => {
                let stamp = Stamp::part(self.created_at, common);
                let says = stamp.observe(Invoice::new(Some(InvoiceState::Deleted), None));
                return Ok(stamp.only(self.data()?.id.ok_or_else(|| DecodeError::missing("data.id"))?, says));
            }
            Subject::Refund => return payment::refund(&self.object(common)?).map(Meaning::Facts),
            Subject::Dispute => payment::dispute,
            Subject::Subscription => billing::subscription,
            Subject::Invoice => billing::invoice,
        };
        let object = self.object(common)?;
        Ok(object.stamp.only(object.id.clone(), decode(&object)?))
    }

    fn object(&self, common: Common) -> Result<Object<'a>, DecodeError> {
        let data = self.data()?;
        let key = self.key_in(&data);
        let place = format!("data.object.{key}");
        let missing = |field| DecodeError::missing(&format!("{place}{field}"));
        let json = data.object.as_ref().and_then(|object| object.get(key).copied()).ok_or_else(|| missing(""))?.get();
        let head: Head = json::parse(json, &place)?;
        let id = match &head.order_id {
            Some(order_id) if self.aggregate_of() == "order" => Id::new(order_id.as_str()).ok(),
            _ => head.id.or(head.dispute_id),
        };
        let id = id.ok_or_else(|| missing(".id"))?;
        let status = head.status.or(head.state).ok_or_else(|| missing(".status"))?;
        // Only the order's id joins an invoice to its payments.
        let common = Common { reference: head.reference_id.or(head.order_id), created_at: head.created_at, ..common };
        let is_new = self.kind.as_str().strip_prefix(self.aggregate_of()) == Some(".created");
        let occasion = if is_new { Occasion::Created } else { Occasion::Update };
        let stamp = Stamp {
            sequence: head.version,
            ..Stamp::whole(head.updated_at.unwrap_or(self.created_at), occasion, common)
        };
        Ok(Object { place, json, id, status, stamp })
    }
}
