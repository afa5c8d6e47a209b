//! What the decoders of Stripe's objects share.

use std::{borrow::Cow, fmt};

use hookfold_machines::{
    Common, Coverage, Expectation, Fact, Id, Image, InvalidValue, Metadata, Observation, Occasion, Parent, Statement,
    Time,
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::{
    DecodeError, Lookup, Meaning, Options,
    fields::{Fields, Name},
};

pub(super) const KEPT: &str = "data has_more";

/// An event, apart from the meaning of its object.
pub(super) struct Context<'a> {
    /// Empty for an object that came from the API.
    pub event_type: &'a str,
    pub occasion: Occasion,
    pub at: Time,
    pub livemode: Option<bool>,
    pub account: Option<&'a Id>,
    pub holds_are_refunds: bool,
    pub object: &'a Fields<'a>,
    pub previous_attributes: Option<&'a RawValue>,
    pub options: &'a Options,
    /// The payout in whose list the object was fetched.
    pub listed_under: Option<&'a Id>,
}

/// What an object says, and a list that belongs to it and that only the API has.
pub(super) struct Said {
    pub meaning: Meaning,
    pub list: Option<Lookup>,
}

impl From<Meaning> for Said {
    fn from(meaning: Meaning) -> Self {
        Self { meaning, list: None }
    }
}

/// A Stripe object that has a lifecycle.
pub(super) trait Object: DeserializeOwned {
    /// The state is read from the object. `event_type` only adds what Stripe leaves out of it.
    fn image(&self, event_type: &str, context: &Context) -> Result<Image, DecodeError>;

    fn metadata(&self) -> Option<&Metadata>;

    fn created(&self) -> Option<Time>;

    fn expectation(&self) -> Option<Expectation> {
        None
    }
}

impl Context<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        self.object.parse("data.object")
    }

    pub fn fact(&self, id: Id, says: impl Into<Statement>) -> Fact {
        Fact { id, at: self.at, sequence: None, says: says.into() }
    }

    pub fn list(&self, name: &str, owner: &Id) -> Lookup {
        Lookup::new(name, owner, self.account)
    }

    /// For the event's own object.
    pub fn observe<T: Object>(&self, object: &T) -> Result<Observation, DecodeError> {
        let now = object.image(self.event_type, self)?;
        let observation = Observation::new(self.occasion, Coverage::Whole, self.common(object)?, now);
        Ok(observation.after(self.image_before::<T>()).expecting(object.expectation()))
    }

    /// For an object inside the event's own.
    pub fn observe_copy(&self, object: &impl Object) -> Result<Observation, DecodeError> {
        let copy = Observation::new(Occasion::Copy, Coverage::Whole, self.common(object)?, object.image("", self)?);
        Ok(copy.expecting(object.expectation()))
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
    fn image_before<T: Object>(&self) -> Option<Image> {
        let previous = &Fields::of(self.previous_attributes?.get()).unwrap_or_default();
        let merged = merge_nested(self.object, previous, OVERLAY_DEPTH);
        T::deserialize(&overlay(self.object, previous, &merged)).ok()?.image("", self).ok()
    }
}

/// Deeper than any field that an image reads.
const OVERLAY_DEPTH: usize = 3;

/// `previous` has only the changed fields of a nested object, but the whole of a changed array. So for each of its
/// fields that is an object, this gives all of that object as it was.
fn merge_nested(now: &Fields, previous: &Fields, levels_left: usize) -> Vec<Option<String>> {
    let merge = |(name, old): (Cow<str>, &str)| {
        let (old, new) = (Fields::of(old)?, Fields::of(now.get(&name)?)?);
        let merged = levels_left.checked_sub(1).map(|left| merge_nested(&new, &old, left)).unwrap_or_default();
        Some(overlay(&new, &old, &merged).to_json())
    };
    previous.iter().map(merge).collect()
}

fn overlay<'a>(now: &Fields<'a>, previous: &Fields<'a>, merged: &'a [Option<String>]) -> Fields<'a> {
    let mut before = now.clone();
    for (place, (name, old)) in previous.iter().enumerate() {
        before.set(name, merged.get(place).and_then(Option::as_deref).unwrap_or(old));
    }
    before
}

/// A field that holds an id, the expanded object, or nothing.
#[derive(Default)]
pub(super) struct Link(Option<Id>);

impl Link {
    pub fn id(&self) -> Option<Id> {
        self.0.clone()
    }
}

impl<'de> Deserialize<'de> for Link {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(LinkVisitor)
    }
}

struct LinkVisitor;

impl<'de> Visitor<'de> for LinkVisitor {
    type Value = Link;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an id, or an object that has one")
    }

    fn visit_unit<E>(self) -> Result<Link, E> {
        Ok(Link(None))
    }

    fn visit_str<E: Error>(self, id: &str) -> Result<Link, E> {
        (!id.is_empty()).then(|| Id::new(id)).transpose().map(Link).map_err(E::custom)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<Link, M::Error> {
        let mut id = None;
        while let Some(Name(name)) = object.next_key()? {
            if name == "id" {
                id = Some(object.next_value()?);
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        match id {
            Some(Value::String(id)) => self.visit_str(&id),
            Some(Value::Null) => self.visit_unit(),
            _ => Err(Error::custom(InvalidValue::Id)),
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
    pub total_count: Option<usize>,
}

pub(super) fn parent(payment_intent: Option<Id>, charge: Option<Id>) -> Option<Parent> {
    payment_intent.map(Parent::Payment).or(charge.map(Parent::Charge))
}
