use std::collections::BTreeMap;

use hookfold_machines::{Common, Fact, Id, Occasion, Text, Time, kind::Invoice, lifecycle::InvoiceState};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    api, billing,
    object::Object,
    order, payment, payout,
    tables::{EVENTS, Subject},
};
use crate::{DecodeError, Event, Input, Meaning, audit::Handling, date::UtcTime, json, stamp::Stamp};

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
    /// A listed event may lack the zone.
    created_at: UtcTime,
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
    if let Some(fetched) = input.fetched() {
        let subject = api::subject_of(fetched.resource).map(Handling::Read);
        let meaning = Meaning::by(subject, |subject| of_fetched(input, fetched.at, subject));
        return Ok(Event::of(fetched.kind(), Some(fetched.at), meaning));
    }
    let envelope: Envelope = input.parse()?;
    let meaning = Meaning::by(EVENTS.find(envelope.kind.as_str()), |subject| envelope.meaning(subject));
    Ok(Event::of(Some(envelope.kind), Some(envelope.created_at.0), meaning))
}

fn of_fetched(input: &Input, fetched_at: Time, subject: Subject) -> Result<Meaning, DecodeError> {
    let account = input.account();
    let facts = match subject {
        Subject::Payout => payout::fetched(input.body, fetched_at, account)?,
        _ => {
            let head: Head = input.parse()?;
            let id = head.id.clone();
            facts_of(head.into_object(id, String::new(), input.body, fetched_at, Occasion::Update, account)?, subject)?
        }
    };
    Ok(Meaning::fetched(facts, fetched_at))
}

fn facts_of(mut object: Object, subject: Subject) -> Result<Vec<Fact>, DecodeError> {
    let only = |says| vec![object.stamp.fact(object.id.clone(), says)];
    match subject {
        Subject::Payment => payment::decode(&mut object),
        Subject::Order => order::decode(&object),
        Subject::Refund => payment::refund(&object),
        Subject::Dispute => payment::dispute(&object).map(only),
        Subject::Subscription => billing::subscription(&object).map(only),
        Subject::Invoice => billing::invoice(&object).map(only),
        Subject::DeletedInvoice | Subject::Payout => Err(DecodeError::new("it holds no such object")),
    }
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
        let (UtcTime(at), account) = (self.created_at, self.merchant_id.clone());
        match subject {
            Subject::Payout => payout::decode(self.kind.as_str(), self.data.map_or("{}", RawValue::get), at, account),
            Subject::DeletedInvoice => {
                let stamp = Stamp::part(at, Common { account, ..Common::default() });
                let says = stamp.observe(Invoice::new(Some(InvoiceState::Deleted), None));
                Ok(stamp.only(self.data()?.id.ok_or_else(|| DecodeError::missing("data.id"))?, says))
            }
            // The invoice itself shows no sign of it.
            Subject::Invoice if self.kind.as_str() == "invoice.scheduled_charge_failed" => {
                let mut meaning = Meaning::Facts(facts_of(self.object()?, subject)?);
                if let Some(invoice) = meaning.own_observation() {
                    invoice.now.values.set(Invoice::PAYMENT_FAILED, Some(true));
                }
                Ok(meaning)
            }
            _ => facts_of(self.object()?, subject).map(Meaning::Facts),
        }
    }

    fn object(&self) -> Result<Object<'a>, DecodeError> {
        let data = self.data()?;
        let key = self.key_in(&data);
        let place = format!("data.object.{key}");
        let json =
            data.object.as_ref().and_then(|object| object.get(key)).ok_or_else(|| DecodeError::missing(&place))?.get();
        let head: Head = json::parse(json, &place)?;
        let id = match &head.order_id {
            Some(order_id) if self.aggregate_of() == "order" => Id::new(order_id.as_str()).ok(),
            _ => head.id.clone().or(head.dispute_id.clone()),
        };
        let is_new = self.kind.as_str().strip_prefix(self.aggregate_of()) == Some(".created");
        let occasion = if is_new { Occasion::Created } else { Occasion::Update };
        head.into_object(id, place, json, self.created_at.0, occasion, self.merchant_id.clone())
    }
}

impl Head {
    /// `told_at` stands in for an `updated_at` that it lacks.
    fn into_object(
        self,
        id: Option<Id>,
        place: String,
        json: &str,
        told_at: Time,
        occasion: Occasion,
        account: Option<Id>,
    ) -> Result<Object<'_>, DecodeError> {
        let missing = |field| DecodeError::missing(format!("{place}.{field}").trim_start_matches('.'));
        let id = id.ok_or_else(|| missing("id"))?;
        let status = self.status.or(self.state).ok_or_else(|| missing("status"))?;
        // Only the order's id joins an invoice to its payments.
        let reference = self.reference_id.or(self.order_id);
        let common = Common { account, reference, created_at: self.created_at, ..Common::default() };
        let stamp =
            Stamp { sequence: self.version, ..Stamp::whole(self.updated_at.unwrap_or(told_at), occasion, common) };
        Ok(Object { place, json, id, status, stamp })
    }
}
