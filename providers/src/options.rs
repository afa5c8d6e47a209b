//! A source's configuration, as far as verifying and decoding depend on it.

use std::collections::BTreeMap;

use hookfold_machines::{Currency, Metadata, Text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DecodeError, EntityMapping, EventMapping, Scheme};

#[derive(Debug, Clone)]
pub struct Options {
    /// If set, events of the other mode are ignored.
    pub livemode: Option<bool>,
    /// The metadata key that holds the merchant's order id.
    pub reference_key: String,
    /// By the name of a kind, the key that it has in place of `reference_key`.
    pub reference_keys: BTreeMap<String, String>,
    /// Names for the row's `extra`, each with a JSON pointer into the provider's object.
    pub extra: BTreeMap<String, String>,
    /// The address that the provider posts to, where that is signed.
    pub public_url: Option<String>,
    pub capture: Option<Capture>,
    pub signature: Option<Scheme>,
    pub event: Option<EventMapping>,
    pub entities: Vec<EntityMapping>,
    /// A completed checkout asks for its line items.
    pub line_items: bool,
    /// For payouts that do not name theirs.
    pub settlement_currency: Option<Currency>,
}

/// When the merchant's account takes the money, where events do not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capture {
    /// With the authorization, and with no event of its own.
    Immediate,
    Manual,
}

#[derive(Debug, thiserror::Error)]
#[error("{key}: {advice}")]
pub struct Misconfigured {
    /// Within the source's table.
    pub key: String,
    pub advice: String,
}

impl Misconfigured {
    pub(crate) fn new(key: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { key: key.into(), advice: advice.into() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            livemode: None,
            reference_key: "order_id".into(),
            reference_keys: BTreeMap::new(),
            extra: BTreeMap::new(),
            public_url: None,
            capture: None,
            signature: None,
            event: None,
            entities: Vec::new(),
            line_items: false,
            settlement_currency: None,
        }
    }
}

impl Options {
    /// The keys that are set, among those that only some providers read.
    pub(crate) fn particular(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("public_url", self.public_url.is_some()),
            ("capture", self.capture.is_some()),
            ("signature", self.signature.is_some()),
            ("event", self.event.is_some()),
            ("entities", !self.entities.is_empty()),
            ("line_items", self.line_items),
            ("settlement_currency", self.settlement_currency.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    }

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
        reference_under(&self.reference_key, metadata)
    }

    /// Every metadata key that gives some kind its reference.
    pub(crate) fn all_reference_keys(&self) -> impl Iterator<Item = &str> {
        self.reference_keys.values().chain([&self.reference_key]).map(String::as_str)
    }
}

pub(crate) fn reference_under(key: &str, metadata: Option<&Metadata>) -> Result<Option<Text>, DecodeError> {
    let reference = match metadata.and_then(|metadata| metadata.get(key)) {
        Some(Value::String(text)) if !text.is_empty() => Text::new(text),
        Some(Value::Number(number)) => Text::new(&number.to_string()),
        _ => return Ok(None),
    };
    reference.map(Some).map_err(|invalid| DecodeError::invalid("the reference in metadata", invalid))
}
