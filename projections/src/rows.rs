//! The rows of the tables.

use chrono::{DateTime, SecondsFormat, Utc};
use hookfold_machines::{Fact, Id, Kind, Kinds, Rejection, kind::ColumnType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

pub use hookfold_machines::EntityId;

use crate::row_version;

/// A row of an entity table.
pub type Columns = Map<String, Value>;

/// A row as the fold gives it, with the one column that it lacks.
#[derive(Serialize)]
pub struct Sourced<'a, R> {
    pub source: &'a str,
    #[serde(flatten)]
    pub row: R,
}

/// An [`EntityId`] as a table or the feed has it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct EntityName {
    source: String,
    kind: String,
    id: Id,
}

impl EntityName {
    /// `None` if its kind has been dropped.
    pub fn among(self, kinds: &Kinds) -> Option<EntityId> {
        Some(EntityId { source: self.source, kind: kinds.named(&self.kind)?, id: self.id })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub source: String,
    pub event_id: Id,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub sequence: u64,
    pub occurred_at: Option<DateTime<Utc>>,
    pub received_at: DateTime<Utc>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub arrived_late: bool,
}

impl EventRow {
    /// Gives an event that has facts the fold's verdict.
    pub fn judge(&mut self, rejection: Option<Rejection>) {
        self.reason = rejection.map(|rejection| rejection.name().into());
        self.outcome = match rejection {
            Some(_) => Outcome::Rejected,
            None if self.arrived_late => Outcome::Late,
            None => Outcome::Applied,
        };
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Applied,
    /// It arrived after a newer event, and took its true place.
    Late,
    Rejected,
    Ignored,
    Dead,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug)]
pub struct FactRow {
    pub(crate) sequence: u64,
    pub(crate) position: usize,
    pub(crate) source: String,
    pub(crate) event_id: Id,
    pub(crate) fact: Fact,
}

impl FactRow {
    pub fn all_of<'a>(event: &'a EventRow, facts: &'a [Fact]) -> impl Iterator<Item = Self> + 'a {
        facts.iter().enumerate().map(|(position, fact)| Self {
            sequence: event.sequence,
            position,
            source: event.source.clone(),
            event_id: event.event_id.clone(),
            fact: fact.clone(),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TransitionRow {
    pub position: usize,
    pub state: String,
    pub occurred_at: DateTime<Utc>,
    pub event_id: Id,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ChangeRow {
    pub version: u64,
    pub ordinal: u32,
    pub source: String,
    /// A name, since the feed outlasts a projection that is dropped.
    pub kind: String,
    pub entity_id: Id,
    pub state: Option<String>,
    pub first_reached: Vec<String>,
    pub retracted: Vec<String>,
    pub correction: bool,
    pub event_id: Option<Id>,
    /// These two are [`Columns`], which most readers only pass on.
    pub row: Option<Box<RawValue>>,
    pub previous: Option<Box<RawValue>>,
    pub recorded_at: DateTime<Utc>,
    pub traceparent: Option<String>,
}

impl ChangeRow {
    pub fn entity(&self) -> EntityName {
        EntityName { source: self.source.clone(), kind: self.kind.clone(), id: self.entity_id.clone() }
    }
}

/// Postgres writes a time in JSON with an offset. The fold writes it with `Z`, and so do we.
/// A column that its kind's description has lost is left out, since nothing keeps it up to date.
pub(crate) fn as_folded(kind: Kind, mut columns: Columns) -> Columns {
    columns.remove(row_version::COLUMN);
    if !kind.is_built_in() {
        columns.retain(|name, _| kind.description().column(name).is_some());
    }
    for column in kind.description().columns().filter(|column| column.column_type == ColumnType::Time) {
        let Some(value) = columns.get_mut(column.name) else { continue };
        if let Some(time) = value.as_str().and_then(|text| text.parse::<DateTime<Utc>>().ok()) {
            *value = time.to_rfc3339_opts(SecondsFormat::AutoSi, true).into();
        }
    }
    columns
}
