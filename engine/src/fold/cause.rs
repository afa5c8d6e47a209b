//! The log record behind a change.

use chrono::{DateTime, Utc};
use hookfold_machines::Change;
use hookfold_projections::{ChangeRow, Sourced};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{feed::bounded, records::Decoded};

#[derive(Clone, Copy)]
pub(crate) enum Cause<'a> {
    Event(&'a Decoded),
    /// It makes corrections.
    Command {
        sequence: u64,
        recorded_at: DateTime<Utc>,
    },
}

impl Cause<'_> {
    pub fn row_of(self, source: &str, change: Change<impl Serialize>, ordinal: u32) -> ChangeRow {
        let (version, recorded_at, event) = match self {
            Self::Event(event) => (event.mark.sequence, event.received_at, Some(event)),
            Self::Command { sequence, recorded_at } => (sequence, recorded_at, None),
        };
        let row = change.row.map(|row| Sourced { source, row });
        ChangeRow {
            version,
            ordinal,
            source: source.into(),
            kind: change.key.kind.name().into(),
            entity_id: change.key.id,
            state: change.state.map(Into::into),
            first_reached: change.first_reached.into_iter().map(Into::into).collect(),
            retracted: change.retracted,
            correction: event.is_none(),
            event_id: event.map(|event| event.id.clone()),
            traceparent: event.and_then(|event| event.traceparent.clone()),
            row: row.as_ref().and_then(raw),
            previous: change.previous.as_ref().and_then(raw),
            recorded_at,
        }
    }
}

fn raw(columns: &impl Serialize) -> Option<Box<RawValue>> {
    // Strings, numbers and JSON always serialize.
    to_raw_value(columns).ok().map(bounded)
}
