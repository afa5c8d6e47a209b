//! What needs a person. A letter leaves the table when it is resolved or dismissed.

use std::{fmt, ops::RangeInclusive};

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use serde::{Deserialize, Serialize};
use sqlx::query;

use crate::{ChangeRow, Cursor, Database, Error, EventRow, Fence, Outcome, Transaction};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub id: String,
    pub kind: LetterKind,
    pub state: LetterState,
    pub source: String,
    pub event_id: Option<Id>,
    pub sequence: u64,
    pub destination: Option<String>,
    pub reason: String,
    pub created_at: DateTime<Utc>,
    #[serde(flatten)]
    pub topic: Topic,
}

/// The row that a push is about, as far as that is known.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub entity_kind: Option<String>,
    pub entity_id: Option<Id>,
    pub reference: Option<String>,
}

impl Topic {
    pub fn of_change(change: &ChangeRow) -> Self {
        #[derive(Deserialize)]
        struct Row {
            reference: Option<String>,
        }
        let row = change.row.as_ref().and_then(|row| serde_json::from_str::<Row>(row.get()).ok());
        Self {
            entity_kind: Some(change.kind.clone()),
            entity_id: Some(change.entity_id.clone()),
            reference: row.and_then(|row| row.reference),
        }
    }

    /// Such as "payment pi_1 for order-1001".
    pub fn describe(&self) -> Option<String> {
        let (kind, id) = self.entity_kind.as_ref().zip(self.entity_id.as_ref())?;
        let order = self.reference.as_ref().filter(|reference| *reference != id.as_str());
        let order = order.map(|reference| format!(" for {reference}")).unwrap_or_default();
        Some(format!("{} {}{order}", kind.replace('_', " "), id.as_str()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LetterKind {
    /// It could not be understood.
    Event,
    /// A destination would not take a change.
    Push,
    /// The provider would not give an object.
    Fetch,
    /// An operator's command had no effect.
    Command,
}

impl LetterKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a letter is about. Written out, it is the letter's `id`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LetterId {
    /// By its sequence in the log.
    Event(u64),
    /// By its sequence in the log.
    Command(u64),
    /// A rebuild that restored tables have missed, and that could not be done again.
    MissedRebuild,
    Push {
        destination: String,
        cursor: Cursor,
    },
    Fetch {
        source: String,
        lookup: String,
    },
}

impl fmt::Display for LetterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(sequence) => write!(f, "event-{sequence}"),
            Self::Command(sequence) => write!(f, "command-{sequence}"),
            Self::MissedRebuild => f.write_str(DeadLetter::OF_MISSED_REBUILD),
            Self::Push { destination, cursor } => write!(f, "push-{destination}-{cursor}"),
            Self::Fetch { source, lookup } => write!(f, "fetch-{source}-{lookup}"),
        }
    }
}

/// The open letters that have one cause.
#[derive(Debug, Serialize, Deserialize)]
pub struct LetterGroup {
    pub kind: LetterKind,
    pub source: String,
    pub destination: Option<String>,
    pub reason: String,
    pub count: u64,
    /// The id of one of them.
    pub example: String,
    pub oldest: DateTime<Utc>,
    pub newest: DateTime<Utc>,
}

impl LetterGroup {
    pub fn cause(&self) -> String {
        let to = self.destination.as_ref().map(|name| format!(" to {name}")).unwrap_or_default();
        format!("{} from {}{to}: {}", self.kind.name(), self.source, self.reason)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LetterState {
    Open,
    /// A person has decided, and the letter's owner has yet to act on it.
    Retrying,
    Dismissing,
}

impl DeadLetter {
    /// The id of the letter on a rebuild that restored tables have missed, and that could not be done again.
    pub const OF_MISSED_REBUILD: &str = "command-rebuild";

    pub(crate) fn of_event(event: &EventRow) -> Option<Self> {
        (event.outcome == Outcome::Dead).then(|| Self {
            id: LetterId::Event(event.sequence).to_string(),
            kind: LetterKind::Event,
            state: LetterState::Open,
            source: event.source.clone(),
            event_id: Some(event.event_id.clone()),
            sequence: event.sequence,
            destination: None,
            reason: event.reason.clone().unwrap_or_default(),
            created_at: event.received_at,
            topic: Topic::default(),
        })
    }

    pub fn of_command(sequence: u64, reason: String, created_at: DateTime<Utc>) -> Self {
        Self {
            id: LetterId::Command(sequence).to_string(),
            kind: LetterKind::Command,
            state: LetterState::Open,
            source: "_".into(),
            event_id: None,
            sequence,
            destination: None,
            reason,
            created_at,
            topic: Topic::default(),
        }
    }

    /// Its `id`, as a type. Names may hold a hyphen, so it takes the other columns to read one.
    pub fn letter_id(&self) -> Option<LetterId> {
        Some(match self.kind {
            LetterKind::Event => LetterId::Event(self.sequence),
            LetterKind::Command if self.id == Self::OF_MISSED_REBUILD => LetterId::MissedRebuild,
            LetterKind::Command => LetterId::Command(self.sequence),
            LetterKind::Push => {
                let destination = self.destination.clone()?;
                let cursor = self.id.strip_prefix(&format!("push-{destination}-"))?.parse().ok()?;
                LetterId::Push { destination, cursor }
            }
            LetterKind::Fetch => {
                let lookup = self.id.strip_prefix(&format!("fetch-{}-", self.source))?;
                LetterId::Fetch { source: self.source.clone(), lookup: lookup.into() }
            }
        })
    }

    /// For a push, where its change is in the outbox.
    pub fn cursor(&self) -> Option<Cursor> {
        match self.letter_id()? {
            LetterId::Push { cursor, .. } => Some(cursor),
            _ => None,
        }
    }
}

impl Database {
    /// A page of the letters, oldest first, after the one with this sequence and id.
    pub async fn dead_letters(&self, after: Option<(u64, String)>, limit: u16) -> Result<Vec<DeadLetter>, Error> {
        self.letters_in(LetterList::Open, None, after, limit).await
    }

    pub async fn dead_letter(&self, id: &str) -> Result<Option<DeadLetter>, Error> {
        self.letter_in(LetterList::Open, id).await
    }

    /// The 100 causes with the newest letters.
    pub async fn letter_groups(&self) -> Result<Vec<LetterGroup>, Error> {
        self.causes_in(LetterList::Open).await
    }

    /// Those of the records that are events with a dead letter.
    pub async fn open_events(&self, sequences: RangeInclusive<u64>) -> Result<Vec<u64>, Error> {
        let sql =
            "select to_json(sequence) from $schema.dead_letters where kind = 'event' and sequence between $1 and $2";
        self.all(self.select(sql).bind(sequences.start().cast_signed()).bind(sequences.end().cast_signed())).await
    }

    /// A page of the records of these sources that are open letters for `reason`.
    pub async fn dead_events_of(
        &self,
        sources: &[&str],
        reason: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<u64>, Error> {
        let sql = "
            select to_json(sequence) from $schema.dead_letters
            where kind = 'event' and source = any($1) and reason = $2 and sequence > $3 order by sequence limit $4";
        self.all_afresh(self.select(sql).bind(sources).bind(reason).bind(after.cast_signed()).bind(limit as i64)).await
    }

    /// The first of the records that are dead for `reason`, whether or not their letters were dismissed.
    pub async fn all_dead_for(&self, reason: &str, limit: usize) -> Result<Vec<u64>, Error> {
        let sql = "
            select to_json(sequence) from (
              select sequence from $schema.dead_letters where kind = 'event' and reason = $1
              union
              select sequence from $schema.dismissed_letters letter
              where reason = $1 and (select reason from $schema.events where sequence = letter.sequence) = $1) it
            order by sequence limit $2";
        self.all_by_key(self.select(sql).bind(reason).bind(limit as i64)).await
    }

    /// The newest runs of records that are dead events, each as its first sequence and its last.
    pub async fn dead_runs(&self, limit: u16) -> Result<Vec<(u64, u64)>, Error> {
        let sql = "
            select json_build_array(min(sequence), max(sequence)) from (
              select sequence, sequence - row_number() over (order by sequence) as run from (
                select sequence from $schema.dead_letters where kind = 'event'
                union
                select sequence from $schema.dismissed_letters letter
                where (select outcome from $schema.events where sequence = letter.sequence) = 'dead') dead) it
            group by run order by run desc limit $1";
        self.all_by_key(self.select(sql).bind(i64::from(limit))).await
    }

    /// The destination's letters that a person has retried or dismissed.
    pub async fn decided_pushes(&self, destination: &str) -> Result<Vec<DeadLetter>, Error> {
        let sql = "select to_json(it) from $schema.dead_letters it where destination = $1 and state <> 'open' order by sequence";
        self.all(self.select(sql).bind(destination)).await
    }

    /// Makes the table hold `letters` for the destination, and no others. A decision on one is kept.
    pub async fn mirror_pushes(&self, fence: &Fence, destination: &str, letters: &[&DeadLetter]) -> Result<(), Error> {
        let sql = format!(
            "with given as (select * from json_populate_recordset(null::$schema.dead_letters, $3::json)),
             gone as (
               delete from $schema.dead_letters where destination = $2 and id not in (select id from given) and {held})
             insert into $schema.dead_letters as it select * from given where {held}
             on conflict (id) do update
               set entity_kind = excluded.entity_kind, entity_id = excluded.entity_id, reference = excluded.reference
               where it.entity_id is null and excluded.entity_id is not null",
            held = Fence::HELD
        );
        let mirror = query(self.schema.sql(&sql)).bind(fence.holder()).bind(destination);
        mirror.bind(serde_json::to_string(letters)?).execute(&self.pool).await?;
        Ok(())
    }

    /// Removes the letters of destinations that have been removed.
    pub async fn keep_destinations(&self, fence: &Fence, names: &[&str]) -> Result<(), Error> {
        let sql = format!(
            "delete from $schema.dead_letters where kind = 'push' and destination <> all($2) and {}",
            Fence::HELD
        );
        query(self.schema.sql(&sql)).bind(fence.holder()).bind(names).execute(&self.pool).await?;
        Ok(())
    }
}

impl Transaction<'_> {
    pub async fn add_dead_letters(&mut self, letters: &[DeadLetter]) -> Result<(), Error> {
        self.upsert("dead_letters", &["id"], letters).await
    }

    /// A letter on an event is reopened, if it was dismissed and the event is still dead.
    pub async fn retry_dead_letters(&mut self, ids: &[String]) -> Result<(), Error> {
        let sql = "
            with given as (select json_array_elements_text($1::json)),
            due as (update $schema.fetches set due_at = fresh_after, attempts = 0 where id in (table given)),
            refetched as (delete from $schema.dead_letters where kind = 'fetch' and id in (table given)),
            dismissed as (delete from $schema.dismissed_letters where id in (table given) returning *),
            reopened as (
              insert into $schema.dead_letters (id, kind, state, source, event_id, sequence, reason, created_at)
              select id, kind, state, events.source, events.event_id, sequence, events.reason, created_at
              from dismissed join $schema.events using (sequence) where outcome = 'dead' on conflict do nothing)
            update $schema.dead_letters set state = 'retrying' where kind = 'push' and id in (table given)";
        self.execute(sql, ids).await
    }

    /// After a bulk load, the tables also hold the fetches that later events have asked for. Those stay.
    pub async fn dismiss_dead_letters(&mut self, ids: &[String]) -> Result<(), Error> {
        let sql = "
            with given as (select json_array_elements_text($1::json)),
            fetches as (
              delete from $schema.fetches where id in (table given) and sequence < (select sequence from $schema.checkpoint)),
            kept as (
              insert into $schema.dismissed_letters
              select * from $schema.dead_letters where kind = 'event' and id in (table given) on conflict do nothing),
            pushes as (update $schema.dead_letters set state = 'dismissing' where kind = 'push' and id in (table given))
            delete from $schema.dead_letters where kind <> 'push' and id in (table given)";
        self.execute(sql, ids).await
    }
}

/// The letters that are open, or those that were dismissed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LetterList {
    #[default]
    Open,
    /// Only letters on events are kept there, and only while the event is dead.
    Dismissed,
}

impl LetterList {
    pub(crate) fn rows(self) -> &'static str {
        match self {
            Self::Open => "$schema.dead_letters it",
            Self::Dismissed => {
                "(select * from $schema.dismissed_letters letter where exists (
                    select from $schema.events where events.sequence = letter.sequence and outcome = 'dead')) it"
            }
        }
    }
}
