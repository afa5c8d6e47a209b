//! What decoding gives.

use std::collections::BTreeMap;

use hookfold_machines::{Fact, InvalidValue, Metadata, Text, Time};
use serde_json::Value;

/// The part of a source's configuration that decoding depends on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// If set, events of the other mode are ignored.
    pub livemode: Option<bool>,
    /// The metadata key that holds the merchant's order id.
    pub reference_key: String,
    /// Names for the row's `extra`, each with a JSON pointer into the provider's object.
    pub extra: BTreeMap<String, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { livemode: None, reference_key: "order_id".into(), extra: BTreeMap::new() }
    }
}

impl Options {
    pub(crate) fn excludes(&self, livemode: Option<bool>) -> bool {
        matches!((self.livemode, livemode), (Some(wanted), Some(got)) if wanted != got)
    }

    /// `object` points at the provider's object in `body`. A value that cannot be stored is left out.
    pub(crate) fn extra_in(&self, body: &str, object: &str) -> Option<Metadata> {
        let body: Value = serde_json::from_str(body).ok()?;
        let found = |(name, pointer): (&String, &String)| {
            Some((name.clone(), body.pointer(object)?.pointer(pointer).filter(|value| !value.is_null())?.clone()))
        };
        let values: serde_json::Map<_, _> = self.extra.iter().filter_map(found).collect();
        if values.is_empty() { None } else { Value::Object(values).try_into().ok() }
    }

    pub(crate) fn reference_in(&self, metadata: Option<&Metadata>) -> Result<Option<Text>, DecodeError> {
        let reference = match metadata.and_then(|metadata| metadata.get(&self.reference_key)) {
            Some(Value::String(text)) if !text.is_empty() => Text::new(text),
            Some(Value::Number(number)) => Text::new(&number.to_string()),
            _ => return Ok(None),
        };
        reference.map(Some).map_err(|invalid| DecodeError::invalid("the reference in metadata", invalid))
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// The provider's name for the type of event.
    pub kind: Option<Text>,
    pub occurred_at: Option<Time>,
    pub meaning: Meaning,
}

impl Event {
    pub fn unreadable(error: DecodeError) -> Self {
        Self { kind: None, occurred_at: None, meaning: Meaning::Unreadable(error) }
    }

    /// For an erased payload, whose `metadata` is there only to give the reference.
    pub fn drop_personal_data(&mut self) {
        for shared in self.facts_mut().iter_mut().filter_map(Fact::shared) {
            (shared.common.metadata, shared.common.extra) = (None, None);
        }
    }

    pub(crate) fn facts_mut(&mut self) -> &mut [Fact] {
        match &mut self.meaning {
            Meaning::Facts(facts) => facts,
            _ => &mut [],
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    /// The first is about the event's own object.
    Facts(Vec<Fact>),
    Ignored(Ignored),
    Unreadable(DecodeError),
}

/// Why no machine wants an event. The name is stored as the event's `reason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Ignored {
    /// It is about something that has no table, such as a customer.
    UntrackedObject,
    /// Its object has no id by design, as with a preview of an invoice.
    ObjectWithoutId,
    /// It names an object and says nothing of it.
    ThinEvent,
    /// It is a test event for a live source, or the reverse.
    OtherMode,
}

/// Names the field and what was expected of it, and never quotes the payload.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl DecodeError {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    pub(crate) fn missing(field: &str) -> Self {
        Self(format!("{field} is missing"))
    }

    pub(crate) fn invalid(field: &str, invalid: InvalidValue) -> Self {
        Self(format!("{field}: {invalid}"))
    }
}
