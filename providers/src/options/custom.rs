//! The tables that describe a custom sender.

use std::collections::BTreeMap;

use hookfold_machines::Kind;
use serde::{Deserialize, Serialize};

/// A source's `event` table. All but `type_header` are pointers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct EventMapping {
    pub(crate) id: Option<String>,
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    pub(crate) type_header: Option<String>,
    pub(crate) time: Option<String>,
    pub(crate) sequence: Option<String>,
}

/// One of a source's `entities`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct EntityMapping {
    pub(crate) kind: String,
    /// Each is whole, or a start and `*`. None means all.
    #[serde(default)]
    pub(crate) types: Vec<String>,
    pub(crate) id: String,
    /// Without it, the event's type is the status.
    pub(crate) status: Option<String>,
    pub(crate) statuses: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) fields: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) major_units: bool,
}

/// A source's `signature` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Scheme {
    pub(crate) scheme: Option<Preset>,
    pub(crate) header: Option<String>,
    /// What stands before the signature in the header.
    #[serde(default)]
    pub(crate) prefix: String,
    #[serde(default)]
    pub(crate) encoding: Encoding,
    /// With `{body}`, and maybe `{timestamp}` and `{id}`.
    pub(crate) signed: Option<String>,
    pub(crate) timestamp_header: Option<String>,
    pub(crate) id_header: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Preset {
    StandardWebhooks,
    Svix,
    Github,
    Shopify,
}

/// How a signature is written.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Hex,
    Base64,
}

impl EntityMapping {
    pub(crate) fn kind_among(&self, kinds: &[Kind]) -> Option<Kind> {
        kinds.iter().copied().find(|kind| kind.name() == self.kind)
    }

    pub(crate) fn takes(&self, event_type: &str) -> bool {
        let fits = |it: &String| it.strip_suffix('*').map_or(it == event_type, |start| event_type.starts_with(start));
        self.types.is_empty() || self.types.iter().any(fits)
    }
}
