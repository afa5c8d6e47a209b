//! A change as a CloudEvent 1.0, the same on NATS, over HTTP and in a push.

use std::fmt::Display;

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use hookfold_projections::{ChangeRow, Columns, Cursor};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use utoipa::ToSchema;

/// So that every change fits in a NATS message, a row that is larger loses its largest values.
const MAX_ROW_BYTES: usize = 200 << 10;

#[derive(Debug, Serialize, ToSchema)]
pub struct CloudEvent {
    pub specversion: &'static str,
    /// The same in every delivery of this change, also after a restore or a rebuild.
    pub id: String,
    /// `/hookfold/sources/<source>`
    pub source: String,
    /// `hookfold.<kind>.changed`
    #[serde(rename = "type")]
    pub event_type: String,
    /// The entity's id.
    #[schema(value_type = String)]
    pub subject: Id,
    /// When hookfold received the cause.
    pub time: DateTime<Utc>,
    pub datacontenttype: &'static str,
    /// Pass it as `after` to get what follows.
    #[schema(value_type = String)]
    pub cursor: Cursor,
    /// The W3C trace context of the cause, if it was traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    pub data: ChangeData,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ChangeData {
    pub source: String,
    pub kind: String,
    pub state: Option<String>,
    /// States that were never announced for this entity before.
    pub first_reached: Vec<String>,
    /// States that were announced, and that have been overturned.
    pub retracted: Vec<String>,
    /// A rebuild or a replay made the change, and no new event.
    pub correction: bool,
    /// Rises with each change of the entity.
    pub version: u64,
    #[schema(value_type = Option<String>)]
    pub event_id: Option<Id>,
    /// The row without `metadata`, `extra` and a projection's personal fields. Null if it was removed.
    #[schema(value_type = Option<Object>)]
    pub row: Option<Box<RawValue>>,
    /// The old values of the changed columns. Null if the row is new.
    #[schema(value_type = Option<Object>)]
    pub previous: Option<Box<RawValue>>,
    /// Only with `include`: those columns as they are at delivery. Null if the row is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub current: Option<Value>,
}

impl From<ChangeRow> for CloudEvent {
    fn from(change: ChangeRow) -> Self {
        let cursor = change.cursor();
        let ChangeRow { version, source, kind, entity_id, state, first_reached, retracted, correction, .. } = change;
        let event_id = change.event_id;
        let row = change.row.map(bounded);
        let previous = change.previous.map(bounded);
        Self {
            specversion: "1.0",
            id: format!("{version}:{source}:{kind}:{}", for_header(&entity_id)),
            source: format!("/hookfold/sources/{source}"),
            event_type: format!("hookfold.{kind}.changed"),
            subject: entity_id,
            time: change.recorded_at,
            datacontenttype: "application/json",
            cursor,
            traceparent: change.traceparent,
            data: ChangeData {
                source,
                kind,
                state,
                first_reached,
                retracted,
                correction,
                version,
                event_id,
                row,
                previous,
                current: None,
            },
        }
    }
}

/// As a part of a message's id, in which Standard Webhooks forbids a full stop.
pub(super) fn for_header(id: &Id) -> impl Display {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(id.as_str(), UNSAFE)
}

impl CloudEvent {
    pub fn to_json(&self) -> String {
        // Strings, numbers and JSON always serialize.
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// The change that was published as `body`.
pub(crate) fn parse_published(body: &[u8]) -> Option<ChangeRow> {
    #[derive(Deserialize)]
    struct Published {
        subject: Id,
        time: DateTime<Utc>,
        cursor: Cursor,
        traceparent: Option<String>,
        data: Data,
    }
    #[derive(Deserialize)]
    struct Data {
        source: String,
        kind: String,
        state: Option<String>,
        first_reached: Vec<String>,
        retracted: Vec<String>,
        correction: bool,
        event_id: Option<Id>,
        row: Option<Box<RawValue>>,
        previous: Option<Box<RawValue>>,
    }
    let Published { subject, time, cursor, traceparent, data } = serde_json::from_slice(body).ok()?;
    let Data { source, kind, state, first_reached, retracted, correction, event_id, row, previous } = data;
    let (version, ordinal) = cursor.parts();
    Some(ChangeRow {
        version,
        ordinal,
        source,
        kind,
        entity_id: subject,
        state,
        first_reached,
        retracted,
        correction,
        event_id,
        row,
        previous,
        recorded_at: time,
        traceparent,
    })
}

pub(crate) fn bounded(row: Box<RawValue>) -> Box<RawValue> {
    let without_largest = |row: &RawValue| {
        let mut columns: Columns = serde_json::from_str(row.get())?;
        let sizes = columns.iter().map(|(name, value)| (value.to_string().len(), name.clone()));
        let mut kept_bytes = 0;
        for (size, name) in sizes.sorted() {
            kept_bytes += size;
            if kept_bytes > MAX_ROW_BYTES {
                columns.remove(&name);
            }
        }
        to_raw_value(&columns)
    };
    if row.get().len() > MAX_ROW_BYTES { without_largest(&row).unwrap_or(row) } else { row }
}
