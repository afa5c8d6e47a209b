//! A source's configuration, as far as verifying and decoding depend on it.

use std::collections::BTreeMap;

use hookfold_machines::{Currency, Gap, Metadata, Text, kind::ColumnType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    DecodeError, EntityMapping, EventMapping, Scheme,
    pointer::{
        Node,
        value::{self, Units},
    },
};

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

    /// `object` points at the provider's object in `body`. A value that cannot be stored is a gap.
    pub(crate) fn extra_in(&self, body: &str, object: &str) -> (Option<Metadata>, Vec<Gap>) {
        let body = Node::new(body);
        let mut values = Map::new();
        let mut gaps = Vec::new();
        for (name, pointer) in &self.extra {
            let Some(value) = body.find(object).and_then(|object| object.find(pointer)) else { continue };
            // Alone and under its name, since that is how deep it will be.
            let alone = value::convert(value, ColumnType::Json, Units::Minor).and_then(|value| {
                Metadata::try_from(json!({name: value}))?;
                Ok(value)
            });
            match alone {
                Ok(value) => values.extend(value.map(|value| (name.clone(), json!(value)))),
                Err(_) => gaps.push(Gap::unfit("extra")),
            }
        }
        (
            Some(values).filter(|values| !values.is_empty()).and_then(|values| Value::Object(values).try_into().ok()),
            gaps,
        )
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
