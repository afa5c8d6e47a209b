//! `[projections.NAME]`, with its preset spelled out.
//!
//! These are stored as JSON. A later release may add keys, and must still read these.

use std::{collections::BTreeMap, fmt};

use hookfold_machines::kind::{After, Follows};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{Provider, pointer::is_within};

const DEFAULT_ID: &str = "/id";

/// An unknown key would decide rows in a way that this release cannot follow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct ProjectionDefinition {
    /// In these three, an empty list allows everything.
    pub(super) sources: Vec<String>,
    pub(crate) providers: Vec<String>,
    pub(super) types: Vec<String>,
    pub(super) removed_by: Vec<String>,
    pub(super) rows: Rows,
    pub(super) id: Option<String>,
    pub(super) customer_id: Option<String>,
    pub(super) time: Option<String>,
    #[serde(deserialize_with = "fields")]
    pub(super) fields: BTreeMap<String, Field>,
    pub(super) status: Option<String>,
    /// An empty state leaves the state as it is.
    pub(super) statuses: BTreeMap<String, String>,
    pub(super) steps: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) rejections: BTreeMap<String, RejectedSteps>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) after: BTreeMap<String, After>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) follows: Option<Follows>,
    pub(super) announce: Option<bool>,
    pub(super) comment: Option<String>,
}

/// Steps that no path allows, and that share a name. An empty list stands for every state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table like { from = [\"shipped\"], to = [\"canceled\"] }")]
pub(super) struct RejectedSteps {
    pub from: Vec<String>,
    pub to: Vec<String>,
    pub meaning: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rows {
    /// One for each id.
    #[default]
    Latest,
    Events,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Field {
    pub at: String,
    #[serde(default, rename = "type")]
    pub field_type: FieldType,
    #[serde(default = "yes")]
    pub personal: bool,
    #[serde(default)]
    pub index: bool,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FieldType {
    #[default]
    Text,
    Integer,
    Number,
    Boolean,
    Time,
    Json,
}

fn yes() -> bool {
    true
}

impl ProjectionDefinition {
    /// The sources that it names. With none, it takes every source.
    pub fn sources(&self) -> &[String] {
        &self.sources
    }

    pub fn takes_provider(&self, provider: Provider) -> bool {
        self.providers.is_empty() || self.providers.iter().any(|name| name.eq_ignore_ascii_case(provider.name()))
    }

    pub fn takes_source(&self, source: &str, provider: Provider) -> bool {
        (self.sources.is_empty() || self.sources.iter().any(|name| name == source)) && self.takes_provider(provider)
    }

    pub fn takes_type(&self, event_type: &str) -> bool {
        self.types.is_empty() || matches_type(&self.types, event_type) || self.is_removed_by(event_type)
    }

    pub fn keeps_every_event(&self) -> bool {
        self.rows == Rows::Events
    }

    /// Whether it asks for the objects of this list of a provider's API.
    pub fn takes_list(&self, list: &str) -> bool {
        self.types.iter().any(|name| name.strip_prefix("fetched.") == Some(list))
    }

    /// Whether the two give the same rows from the same events.
    pub fn gives_rows_of(&self, other: &Self) -> bool {
        let deciding = |definition: &Self| {
            let mut definition =
                Self { announce: None, comment: None, rejections: BTreeMap::new(), ..definition.clone() };
            definition.fields.values_mut().for_each(|field| field.comment = None);
            definition
        };
        deciding(self) == deciding(other)
    }

    /// Whether the two give the same states from the same events.
    pub fn gives_states_of(&self, other: &Self) -> bool {
        let deciding = |definition: &Self| Self { fields: BTreeMap::new(), customer_id: None, ..definition.clone() };
        deciding(self).gives_rows_of(&deciding(other))
    }

    /// Whether it points there, or at something around it.
    pub(super) fn reads(&self, pointer: &str) -> bool {
        let own = self.own_pointers().map(|(_, pointer)| pointer);
        let mut all = own.chain(self.fields.values().map(|field| field.at.as_str()));
        all.any(|outer| is_within(pointer, outer))
    }

    pub(super) fn is_removed_by(&self, event_type: &str) -> bool {
        matches_type(&self.removed_by, event_type)
    }

    pub(super) fn is_machine(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(super) fn id(&self) -> &str {
        self.id.as_deref().unwrap_or(DEFAULT_ID)
    }

    /// Whether its rows stand for the events' own objects, and not for something that those only name.
    pub(super) fn follows_own_object(&self) -> bool {
        self.id() == DEFAULT_ID
    }

    /// The pointers that are no field's, each with its key.
    pub(super) fn own_pointers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let optional = [("customer_id", &self.customer_id), ("time", &self.time), ("status", &self.status)];
        let given = optional.into_iter().filter_map(|(key, pointer)| Some((key, pointer.as_deref()?)));
        [("id", self.id())].into_iter().chain(given)
    }
}

/// A whole type, or a start and `*`.
pub fn is_type_pattern(text: &str) -> bool {
    !text.strip_suffix('*').unwrap_or(text).contains('*')
}

pub fn matches_type(patterns: &[String], event_type: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => event_type.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)),
        None => pattern.eq_ignore_ascii_case(event_type),
    })
}

/// A pointer alone stands for a field with the defaults.
fn fields<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Field>, D::Error> {
    let fields = BTreeMap::<String, PointerOrField>::deserialize(input)?;
    Ok(fields.into_iter().map(|(name, PointerOrField(field))| (name, field)).collect())
}

struct PointerOrField(Field);

impl<'de> Deserialize<'de> for PointerOrField {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(FieldVisitor).map(Self)
    }
}

struct FieldVisitor;

impl<'de> Visitor<'de> for FieldVisitor {
    type Value = Field;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a pointer like \"/email\", or a table like { at = \"/balance\", type = \"integer\" }")
    }

    fn visit_str<E>(self, at: &str) -> Result<Field, E> {
        Ok(Field { at: at.into(), field_type: FieldType::Text, personal: true, index: false, comment: None })
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Field, M::Error> {
        Field::deserialize(MapAccessDeserializer::new(map))
    }
}
