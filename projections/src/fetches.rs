//! The objects that a provider is still to be asked for.
//!
//! Invariant: an event asks for a fetch in its own transaction, and only an answer that is in the log
//! and was requested after `fresh_after` removes it. So a crash loses none, and a rebuild repeats none.

use std::time::Duration;

use chrono::{DateTime, Utc};
use hookfold_machines::Id;
use serde::{Deserialize, Serialize};
use sqlx::query;

use crate::{Database, Error, Fence, Transaction};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingFetch {
    /// Also the id of its dead letter.
    pub id: String,
    pub source: String,
    pub resource: String,
    pub object_id: Id,
    pub account: Option<Id>,
    /// The newest event that asked for it.
    pub sequence: u64,
    pub event_id: Id,
    pub fresh_after: DateTime<Utc>,
    pub attempts: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    /// That of the [`PendingFetch`].
    pub id: String,
    pub sent_at: DateTime<Utc>,
}

/// `$1` is a list of answers. A fetch that a newer event has asked for again stays, and starts afresh.
const SETTLE: &str = "
    with given as (
      select id, max(sent_at) as sent_at from json_to_recordset($1::json) as it (id text, sent_at timestamptz) group by id),
    done as (
      delete from $schema.fetches it using given where it.id = given.id and fresh_after <= sent_at returning it.id),
    resolved as (delete from $schema.dead_letters where id in (table done))
    update $schema.fetches it set due_at = fresh_after, attempts = 0
    from given where it.id = given.id and fresh_after > sent_at and due_at is not null";

impl Transaction<'_> {
    pub(crate) async fn write_fetches(&mut self, wanted: &[&PendingFetch], answers: &[Answer]) -> Result<(), Error> {
        // A busy object keeps its place in the queue.
        let sql = "
            insert into $schema.fetches as it
            select id, source, resource, object_id, account, sequence, event_id, fresh_after, fresh_after, 0
            from json_populate_recordset(null::$schema.fetches, $1::json)
            on conflict (id) do update set
              sequence = greatest(it.sequence, excluded.sequence),
              event_id = case when excluded.sequence < it.sequence then it.event_id else excluded.event_id end,
              due_at = coalesce(it.due_at, excluded.due_at),
              fresh_after = greatest(it.fresh_after, excluded.fresh_after)";
        self.execute(sql, wanted).await?;
        self.execute(SETTLE, answers).await
    }
}

impl Database {
    /// None until the tables have caught up for the first time, since the answers may be further on in the log.
    pub async fn due_fetches(&self, source: &str, now: DateTime<Utc>, limit: u16) -> Result<Vec<PendingFetch>, Error> {
        let sql = "
            select to_json(it) from $schema.fetches it
            where source = $1 and due_at <= $2 and (select sequence >= began_at from $schema.checkpoint)
            order by due_at limit $3";
        self.all(self.select(sql).bind(source).bind(now).bind(i64::from(limit))).await
    }

    /// The answer is in the log. If it held nothing, there is no record to settle the fetch.
    pub async fn settle_fetch(&self, fence: &Fence, answer: Answer) -> Result<(), Error> {
        let mut tx = self.pool.begin_with(crate::transaction::BEGIN).await?;
        let held = query(self.schema.sql(&format!("select where {}", Fence::HELD))).bind(fence.holder());
        held.fetch_optional(&mut *tx).await?.ok_or(Error::LeaseLost)?;
        query(self.schema.sql(SETTLE)).bind(serde_json::to_string(&[answer])?).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn postpone_fetch(&self, fence: &Fence, id: &str, by: Duration) -> Result<(), Error> {
        let sql = format!(
            "update $schema.fetches set due_at = $3, attempts = attempts + 1 where id = $2 and {}",
            Fence::HELD
        );
        query(self.schema.sql(&sql)).bind(fence.holder()).bind(id).bind(Utc::now() + by).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn give_up_fetch(&self, fence: &Fence, id: &str, reason: &str) -> Result<(), Error> {
        let sql = format!(
            "with dead as (update $schema.fetches set due_at = null where id = $2 and {} returning *)
             insert into $schema.dead_letters (id, kind, state, source, event_id, sequence, reason, created_at)
             select id, 'fetch', 'open', source, event_id, sequence, $3, now() from dead
             on conflict (id) do update set reason = excluded.reason",
            Fence::HELD
        );
        query(self.schema.sql(&sql)).bind(fence.holder()).bind(id).bind(reason).execute(&self.pool).await?;
        Ok(())
    }
}
