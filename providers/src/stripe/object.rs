//! What the decoders of Stripe's objects share.

use std::collections::BTreeMap;

use hookfold_machines::{
    Coverage, Fact, Id, InvalidValue, Metadata, Occasion, Parent, Snapshot, Statement, Time, View,
    details::{Common, Details},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{DecodeError, Options, json};

/// An event, apart from the meaning of its object.
pub(super) struct Context<'a> {
    pub event_type: &'a str,
    pub at: Time,
    pub livemode: Option<bool>,
    pub account: Option<&'a Id>,
    pub holds_are_refunds: bool,
    pub object: &'a RawValue,
    pub previous_attributes: Option<&'a RawValue>,
    pub options: &'a Options,
}

/// A Stripe object that has a lifecycle.
pub(super) trait Object: DeserializeOwned {
    type Details: Details;

    /// The event types which say that the object has just entered its status.
    const STEPS: &[&str];

    /// The state is read from the object. `event_type` only adds what Stripe leaves out of it.
    fn view(&self, event_type: &str) -> Result<View<Self::Details>, DecodeError>;

    fn metadata(&self) -> Option<&Metadata>;

    fn created(&self) -> Option<Time>;
}

impl Context<'_> {
    /// The `event_type` of an object that came from the API.
    pub const FETCHED: &'static str = "(fetched)";

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        json::parse(self.object.get(), "data.object")
    }

    pub fn fact(&self, id: Id, says: Statement) -> Fact {
        Fact { id, at: self.at, sequence: None, says }
    }

    /// The snapshot of the event's own object.
    pub fn snapshot<T: Object>(&self, object: &T) -> Result<Snapshot<T::Details>, DecodeError> {
        let occasion = match self.event_type {
            Self::FETCHED => Occasion::Fetched,
            created if created.ends_with(".created") => Occasion::Created,
            step if T::STEPS.contains(&step) => Occasion::Step,
            _ => Occasion::Update,
        };
        let now = object.view(self.event_type)?;
        let before = self.view_before::<T>().filter(|before| *before != now).map(Box::new);
        Ok(Snapshot { occasion, coverage: Coverage::Whole, common: self.common(object)?, now, before, may_undo: false })
    }

    /// The snapshot of an object inside the event's own.
    pub fn copy<T: Object>(&self, object: &T) -> Result<Snapshot<T::Details>, DecodeError> {
        let (common, now) = (self.common(object)?, object.view("")?);
        Ok(Snapshot { occasion: Occasion::Copy, coverage: Coverage::Whole, common, now, before: None, may_undo: false })
    }

    fn common(&self, object: &impl Object) -> Result<Common, DecodeError> {
        Ok(Common {
            livemode: self.livemode,
            account: self.account.cloned(),
            reference: self.options.reference_in(object.metadata())?,
            metadata: object.metadata().cloned(),
            created_at: object.created(),
            ..Common::default()
        })
    }

    /// Previous values only help to order a tie, so unreadable ones are passed over.
    fn view_before<T: Object>(&self) -> Option<View<T::Details>> {
        let before = overlay(self.object, self.previous_attributes?, OVERLAY_DEPTH)?;
        serde_json::from_str::<T>(before.get()).ok()?.view("").ok()
    }
}

/// Deeper than any field that a view reads.
const OVERLAY_DEPTH: usize = 4;

/// `previous` has only the changed fields of a nested object, but the whole of a changed array.
fn overlay(now: &RawValue, previous: &RawValue, levels_left: usize) -> Option<Box<RawValue>> {
    let fields_of = |json| serde_json::from_str::<BTreeMap<&str, &RawValue>>(RawValue::get(json)).ok();
    let (previous, mut fields) = (fields_of(previous)?, fields_of(now)?);
    let nested: BTreeMap<_, _> = previous
        .iter()
        .filter_map(|(name, old)| Some((*name, overlay(fields.get(name)?, old, levels_left.checked_sub(1)?)?)))
        .collect();
    fields.extend(previous);
    fields.extend(nested.iter().map(|(name, merged)| (*name, merged.as_ref())));
    serde_json::value::to_raw_value(&fields).ok()
}

/// A field that holds an id, the expanded object, or nothing.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Link(Option<Id>);

impl Link {
    pub fn id(&self) -> Option<Id> {
        self.0.clone()
    }
}

impl TryFrom<Value> for Link {
    type Error = InvalidValue;

    fn try_from(value: Value) -> Result<Self, InvalidValue> {
        match value.get("id").unwrap_or(&value) {
            Value::String(id) if !id.is_empty() => Id::new(id).map(Some).map(Self),
            Value::String(_) | Value::Null => Ok(Self(None)),
            _ => Err(InvalidValue::Id),
        }
    }
}

/// One page of a list inside an object.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub(super) struct List<T> {
    #[serde(default)]
    pub data: Vec<T>,
    #[serde(default)]
    pub has_more: bool,
}

pub(super) fn parent(payment_intent: Option<Id>, charge: Option<Id>) -> Option<Parent> {
    payment_intent.map(Parent::Payment).or(charge.map(Parent::Charge))
}
