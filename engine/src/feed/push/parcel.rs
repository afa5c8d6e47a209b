//! One thing that a destination is owed: a change, or a provider's event.

use chrono::{DateTime, Utc};
use hookfold_projections::{
    ChangeRow, Cursor, DeadLetter, EntityName, EventRow, LetterId, LetterKind, LetterState, Topic,
};

#[derive(Clone)]
pub(crate) enum Parcel {
    Change(ChangeRow),
    /// Its body stays in the log until it is sent.
    Event(EventRow, Topic),
}

/// Parcels of one lane arrive in order, and wait for a dead one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Row(EntityName),
    /// Events are let in one at a time, which keeps their order. So a dead one need not hold up the rest.
    Event(u64),
}

impl Parcel {
    pub fn cursor(&self) -> Cursor {
        match self {
            Self::Change(change) => change.cursor(),
            Self::Event(event, _) => Cursor::of_event(event.sequence),
        }
    }

    pub fn recorded_at(&self) -> DateTime<Utc> {
        match self {
            Self::Change(change) => change.recorded_at,
            Self::Event(event, _) => event.received_at,
        }
    }

    pub(super) fn lane(&self) -> Lane {
        match self {
            Self::Change(change) => Lane::Row(change.entity()),
            Self::Event(event, _) => Lane::Event(event.sequence),
        }
    }

    pub(super) fn dead_letter(&self, destination: &str, reason: String) -> DeadLetter {
        let (source, event_id, topic) = match self {
            Self::Change(change) => (&change.source, change.event_id.clone(), Topic::of_change(change)),
            Self::Event(event, topic) => (&event.source, Some(event.event_id.clone()), topic.clone()),
        };
        DeadLetter {
            id: LetterId::Push { destination: destination.into(), cursor: self.cursor() }.to_string(),
            kind: LetterKind::Push,
            state: LetterState::Open,
            source: source.clone(),
            event_id,
            sequence: self.cursor().record(),
            destination: Some(destination.into()),
            reason,
            created_at: Utc::now(),
            topic,
        }
    }
}
