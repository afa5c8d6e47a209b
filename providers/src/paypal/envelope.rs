//! The event, and what resources of all kinds and both generations share.

use hookfold_machines::{Amount, Common, Coverage, Currency, Id, InvalidValue, Occasion, Text, Time};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

use super::{
    billing, dispute, order, payment,
    tables::{EVENTS, Shape},
};
use crate::{DecodeError, Event, Input, Meaning, json, money, stamp::Stamp};

pub(super) const KEPT: &str = "
    id event_type create_time update_time resource status state value total currency currency_code custom_id custom
    invoice_id invoice_number";

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "id")]
    _id: Id,
    event_type: Text,
    create_time: Option<Time>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    status: Option<Text>,
    state: Option<Text>,
    create_time: Option<Time>,
    update_time: Option<Time>,
    #[serde(deserialize_with = "json::unless_blank")]
    custom_id: Option<Text>,
    #[serde(deserialize_with = "unless_object")]
    custom: Option<Text>,
    #[serde(deserialize_with = "json::unless_blank")]
    invoice_id: Option<Text>,
    #[serde(deserialize_with = "json::unless_blank")]
    invoice_number: Option<Text>,
}

/// On an old invoice, `custom` is an amount.
fn unless_object<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Text>, D::Error> {
    match Value::deserialize(input)? {
        Value::Object(_) => Ok(None),
        Value::Number(number) => Text::new(&number.to_string()).map(Some).map_err(D::Error::custom),
        other => json::unless_blank(other).map_err(D::Error::custom),
    }
}

pub(super) struct Resource<'a> {
    pub event_type: &'a str,
    /// Where it is in the body.
    pub place: &'static str,
    json: &'a str,
    pub status: Option<Text>,
    pub updated_at: Option<Time>,
    pub stamp: Stamp,
}

impl<'a> Resource<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, DecodeError> {
        json::parse(self.json, self.place)
    }

    /// A payment inside an order, at its own time.
    pub fn inner<'b>(&self, json: &'b str, place: &'static str) -> Result<Resource<'b>, DecodeError> {
        let head: Head = json::parse(json, place)?;
        let at = head.update_time.or(head.create_time).unwrap_or(self.stamp.at);
        let mut inner = Resource { place, ..head.into_resource("", json, at, Occasion::Implied) };
        inner.stamp.coverage = Coverage::Part { cleared: Vec::new() };
        Ok(inner)
    }

    /// In capitals, as the second generation writes it.
    pub fn status_name(&self) -> String {
        self.status.as_ref().map(|status| status.as_str().to_ascii_uppercase()).unwrap_or_default()
    }
}

impl Head {
    fn into_resource<'a>(self, event_type: &'a str, json: &'a str, at: Time, occasion: Occasion) -> Resource<'a> {
        let reference = self.custom_id.or(self.custom).or(self.invoice_id).or(self.invoice_number);
        let common = Common { reference, created_at: self.create_time, ..Common::default() };
        let stamp = Stamp::whole(at, occasion, common);
        Resource {
            event_type,
            place: "resource",
            json,
            status: self.status.or(self.state),
            updated_at: self.update_time,
            stamp,
        }
    }
}

const DISPUTE: &str = "CUSTOMER.DISPUTE.";

pub(super) fn is_dispute(input: &Input) -> bool {
    #[derive(Deserialize)]
    struct Typed {
        event_type: Text,
    }

    input.parse().is_ok_and(|event: Typed| event.event_type.as_str().starts_with(DISPUTE))
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    let envelope: Envelope = input.parse()?;
    let meaning = Meaning::by(EVENTS.find(envelope.event_type.as_str()), |shape| meaning(&envelope, shape));
    Ok(Event::of(Some(envelope.event_type), envelope.create_time, meaning))
}

fn meaning(envelope: &Envelope, shape: Shape) -> Result<Meaning, DecodeError> {
    let event_type = envelope.event_type.as_str();
    let json = envelope.resource.ok_or_else(|| DecodeError::missing("resource"))?.get();
    let head: Head = json::parse(json, "resource")?;
    // A payment's events may be made out of order. The other resources change without a new `update_time`.
    let (at, sequence) = match event_type.starts_with("PAYMENT.") {
        true => (head.update_time.or(envelope.create_time), None),
        false => (envelope.create_time.or(head.update_time), head.update_time.map(|time| time.get().timestamp())),
    };
    let at = at.or(head.create_time).ok_or_else(|| DecodeError::new("create_time is missing, or is no time"))?;
    let occasion = match event_type.rsplit('.').next() {
        Some("CREATED") => Occasion::Created,
        Some("UPDATED") => Occasion::Update,
        _ if event_type == "BILLING.SUBSCRIPTION.PAYMENT.FAILED" => Occasion::Update,
        _ => Occasion::Step,
    };
    let mut resource = head.into_resource(event_type, json, at, occasion);
    resource.stamp.sequence = sequence;
    let facts = match shape {
        Shape::Authorization | Shape::Capture => payment::decode(&resource, shape),
        Shape::Refund | Shape::Reversal => payment::refund(&resource, shape),
        Shape::UnknownOfPayment => payment::unknown(&resource),
        Shape::Dispute => dispute::decode(&resource),
        Shape::Subscription => billing::subscription(&resource),
        Shape::Invoice => billing::invoice(&resource),
        Shape::Order | Shape::FailedOrder => order::decode(&resource, shape),
    };
    facts.map(Meaning::Facts)
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenMoney")]
pub(super) struct Money {
    /// In minor units.
    pub amount: i64,
    pub currency: Currency,
}

/// In major units. The first generation has the second name of each pair, and some objects have both.
#[derive(Deserialize)]
struct WrittenMoney {
    value: Option<String>,
    total: Option<String>,
    currency_code: Option<Currency>,
    currency: Option<Currency>,
}

impl TryFrom<WrittenMoney> for Money {
    type Error = InvalidValue;

    fn try_from(written: WrittenMoney) -> Result<Self, InvalidValue> {
        let currency = written.currency_code.or(written.currency).ok_or(InvalidValue::Currency)?;
        let amount = money::from_major_units(&written.value.or(written.total).unwrap_or_default(), &currency)?;
        Ok(Self { amount, currency })
    }
}

impl Money {
    /// Without its sign, which a refund sometimes has.
    pub fn read(money: Option<&Self>) -> (Option<Currency>, Option<Amount>) {
        let amount = money.and_then(|money| money.amount.checked_abs()?.try_into().ok());
        (money.map(|money| money.currency.clone()), amount)
    }
}
