//! A source's settings: all that verifying, decoding and announcing depend on. They hold no secret.
//!
//! The log stores them as JSON, as the source's definition. A later release may add keys, and must still read these.

mod custom;

use std::collections::BTreeMap;

use hookfold_machines::{Currency, Gap, Metadata, Text, Time, kind::ColumnType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(crate) use custom::Preset;
pub use custom::{Encoding, EntityMapping, EventMapping, Scheme};

use crate::{
    DecodeError,
    pointer::{
        Node,
        value::{self, Units},
    },
};

/// An unknown key would decide rows in a way that this release cannot follow.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Its name, for a reader of the log.
    pub provider: Option<String>,
    /// States reached before this are not announced.
    pub live_since: Option<Time>,
    /// By the name of a kind that the provider once had no rows of: from when those make changes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub announce_since: BTreeMap<String, Time>,
    /// If set, events of the other mode are ignored.
    pub livemode: Option<bool>,
    /// The metadata key that holds the merchant's order id.
    pub reference_key: String,
    /// By the name of a kind, the key that it has in place of `reference_key`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reference_keys: BTreeMap<String, String>,
    /// Names for the row's `extra`, each with a JSON pointer into the provider's object.
    pub extra: BTreeMap<String, String>,
    /// The address that the provider posts to, where that is signed.
    #[serde(skip)]
    pub public_url: Option<String>,
    pub capture: Option<CaptureMode>,
    #[serde(skip)]
    pub signature: Option<Scheme>,
    pub event: Option<EventMapping>,
    pub entities: Vec<EntityMapping>,
    /// A completed checkout asks for its line items.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub line_items: bool,
    /// For payouts that do not name theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settlement_currency: Option<Currency>,
}

/// When the merchant's account takes the money, where events do not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaptureMode {
    /// With the authorization, and with no event of its own.
    Immediate,
    Manual,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            provider: None,
            live_since: None,
            announce_since: BTreeMap::new(),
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
    pub fn is_sandbox(&self) -> bool {
        self.livemode == Some(false)
    }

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
