//! Who was told of one row's changes.
//!
//! Invariant: a missing record never reads as "not sent". Attempts expire, and are lost with the database.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use hookfold_projections::{Attempt, ChangeRow, Columns, Cursor, Database, EntityId, EventRow};
use itertools::Itertools;
use serde::Serialize;
use tokio::time::timeout;

use crate::{
    error::Error,
    feed::{Repeats, Route, Saved, saved_of},
};

/// Of changes, and of forwarded events.
const LATEST: u16 = 50;
/// The attempts are of use without NATS.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Serialize)]
pub struct Deliveries {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// False if older changes are left out.
    pub is_whole: bool,
    /// False if NATS was not asked, or did not answer. Then only attempts are known, and not what is still owed.
    pub knows_what_is_owed: bool,
    pub is_test: bool,
}

/// A change of the row, or one of its events that was forwarded.
#[derive(Debug, Serialize)]
pub struct Message {
    pub cursor: Cursor,
    pub recorded_at: DateTime<Utc>,
    /// Such as "paid", or an event's type.
    pub summary: String,
    pub receipts: Vec<Receipt>,
}

/// What became of a message at one destination.
#[derive(Debug, Serialize)]
pub struct Receipt {
    pub destination: String,
    pub standing: Standing,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[strum(to_string = "taken")]
    Taken,
    #[strum(to_string = "on its way")]
    Owed,
    #[strum(to_string = "failing, and being retried")]
    Failing,
    #[strum(to_string = "behind an earlier change")]
    Waiting,
    #[strum(to_string = "being sent again")]
    Repeating,
    #[strum(to_string = "dead")]
    Dead,
    /// Every attempt on record has failed.
    #[strum(to_string = "no success on record")]
    NotTaken,
    #[strum(to_string = "older than the destination")]
    Earlier,
    /// Its attempts have expired, or were lost.
    #[strum(to_string = "no attempt on record")]
    Unrecorded,
}

/// By message and destination. `None` where nothing is under way.
type Owed = BTreeMap<(Cursor, String), Option<Standing>>;

impl Deliveries {
    /// From the tables alone.
    pub async fn recorded(entity: &EntityId, events: &[EventRow], database: &Database) -> Result<Self, Error> {
        Self::read(entity, events, database, None).await
    }

    pub fn has_receipts(&self) -> bool {
        self.messages.iter().any(|message| !message.receipts.is_empty())
    }

    /// What the list leaves out, in sentences.
    pub fn caveats(&self) -> impl Iterator<Item = &'static str> {
        let older = (!self.is_whole).then_some("Older ones may be left out.");
        let owed = "Only attempts are shown. What is still owed could not be read just now.";
        let test =
            "It is a test. Once any source is live, `reached` lets a test through only if `sources` names its source.";
        let is_held_back = self.is_test && self.knows_what_is_owed && !self.has_receipts();
        older.into_iter().chain((!self.knows_what_is_owed).then_some(owed)).chain(is_held_back.then_some(test))
    }

    pub(crate) async fn read(
        entity: &EntityId,
        events: &[EventRow],
        database: &Database,
        routes: Option<&[Route]>,
    ) -> Result<Self, Error> {
        let changes = database.changes_of(entity, LATEST).await?;
        let of_events = events.iter().rev().take(LATEST.into()).map(Message::of_event);
        let mut messages = changes.iter().map(Message::of_change).chain(of_events).collect_vec();
        messages.sort_by_key(|message| message.cursor);
        let cursors = messages.iter().map(|message| message.cursor).collect_vec();

        let asked = match routes {
            Some(routes) => timeout(PATIENCE, owed(routes, &cursors)).await.ok().and_then(Result::ok),
            None => None,
        };
        let knows_what_is_owed = asked.is_some();
        let mut owed = asked.unwrap_or_default();
        let attempts = database.attempts_at(&cursors).await?;
        let mut attempts = attempts.into_iter().map(|(to, attempt)| ((attempt.cursor, to), attempt)).into_group_map();
        attempts.keys().for_each(|key| _ = owed.entry(key.clone()).or_default());
        for (key, under_way) in owed {
            let attempts = attempts.remove(&key).unwrap_or_default();
            let (cursor, destination) = key;
            let Some(message) = messages.iter_mut().find(|message| message.cursor == cursor) else { continue };
            message.receipts.push(Receipt { destination, standing: Standing::of(under_way, &attempts), attempts });
        }
        messages.retain(|message| message.cursor.event().is_none() || !message.receipts.is_empty());
        let forwarded = messages.iter().filter(|message| message.cursor.event().is_some()).count();
        let is_whole = changes.len().max(forwarded) < LATEST.into();
        Ok(Self { messages, is_whole, knows_what_is_owed, is_test: changes.last().is_some_and(is_test) })
    }
}

fn is_test(change: &ChangeRow) -> bool {
    let row = change.row.as_ref().and_then(|row| serde_json::from_str::<Columns>(row.get()).ok());
    row.is_some_and(|row| row.get("livemode") == Some(&false.into()))
}

async fn owed(routes: &[Route], cursors: &[Cursor]) -> Result<Owed, Error> {
    let mut owed = Owed::new();
    for route in routes {
        let repeats = Repeats::read(route).await?.waiting();
        let saved = saved_of(&route.outbox.log, &route.name).await?.unwrap_or_default();
        let meant = route.parcels_at(cursors).await?.iter().map(|parcel| parcel.cursor()).collect_vec();
        owed.extend(meant.iter().map(|&it| ((it, route.name.clone()), under_way(it, &meant, &saved, &repeats))));
    }
    Ok(owed)
}

/// `of_row` are the row's messages for that destination.
fn under_way(cursor: Cursor, of_row: &[Cursor], saved: &Saved, repeats: &BTreeSet<Cursor>) -> Option<Standing> {
    let is_behind_head = || of_row.iter().any(|earlier| *earlier < cursor && saved.heads.contains_key(earlier));
    match saved.heads.get(&cursor) {
        Some(true) => Some(Standing::Dead),
        Some(false) => Some(Standing::Owed),
        None if cursor.event().is_none() && is_behind_head() => Some(Standing::Waiting),
        None if cursor > saved.read => Some(Standing::Owed),
        None if repeats.contains(&cursor) => Some(Standing::Repeating),
        None => (cursor <= saved.began).then_some(Standing::Earlier),
    }
}

impl Receipt {
    /// The last attempt. If that was a repeat and has failed, also the one that was taken.
    pub fn telling_attempts(&self) -> impl Iterator<Item = &Attempt> {
        let last = self.attempts.last();
        let taken = self.attempts.iter().rfind(|attempt| attempt.is_taken());
        taken.filter(|_| last.is_some_and(|last| !last.is_taken())).into_iter().chain(last)
    }
}

impl Standing {
    fn of(under_way: Option<Self>, attempts: &[Attempt]) -> Self {
        match under_way {
            // The position is saved a moment after the attempt.
            Some(Self::Owed) if attempts.last().is_some_and(Attempt::is_taken) => Self::Taken,
            Some(Self::Owed) if !attempts.is_empty() => Self::Failing,
            Some(Self::Earlier) if !attempts.is_empty() => Self::of(None, attempts),
            Some(standing) => standing,
            None if attempts.iter().any(Attempt::is_taken) => Self::Taken,
            None if attempts.is_empty() => Self::Unrecorded,
            None => Self::NotTaken,
        }
    }
}

impl Message {
    fn of_change(change: &ChangeRow) -> Self {
        let state = change.state.as_deref().unwrap_or(if change.row.is_some() { "changed" } else { "removed" });
        let lists = [("announces", &change.first_reached), ("retracts", &change.retracted)];
        let lists = lists.into_iter().filter(|(_, states)| !states.is_empty());
        let summary = lists.map(|(verb, states)| format!("{verb} {}", states.join(", "))).join("; ");
        Self {
            cursor: change.cursor(),
            recorded_at: change.recorded_at,
            summary: if summary.is_empty() { state.into() } else { summary },
            receipts: Vec::new(),
        }
    }

    fn of_event(event: &EventRow) -> Self {
        Self {
            cursor: Cursor::of_event(event.sequence),
            recorded_at: event.received_at,
            summary: format!("the event {}", event.kind.as_deref().unwrap_or(event.event_id.as_str())),
            receipts: Vec::new(),
        }
    }
}
