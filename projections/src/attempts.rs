//! The requests that were made to destinations, and what came of each.
//!
//! Nothing depends on them, and they do not follow from the log. So they are written under no lock, and are lost
//! with the database.

use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::{query, raw_sql};

use crate::{Cursor, Database, EntityId, Error, Transaction};

/// Of one change to one destination. An outage would otherwise leave a row for each retry.
const MAX_FAILURES_KEPT: i64 = 5;
const PRUNED_AT_ONCE: u64 = 5000;

const AS_JSON: &str = "to_jsonb(it) || jsonb_build_object('cursor', version || '-' || ordinal)";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// Of the change, or of the forwarded event.
    pub cursor: Cursor,
    pub started_at: DateTime<Utc>,
    pub milliseconds: i32,
    /// `None` if no answer came.
    pub status: Option<i16>,
    /// `None` if it was taken.
    pub failure: Option<String>,
    /// The start of the answer's body.
    pub answer: Option<String>,
}

#[derive(Debug)]
pub struct NewAttempt {
    pub attempt: Attempt,
    /// The request reflects every erasure up to this record.
    pub as_of: u64,
}

impl Attempt {
    pub fn is_taken(&self) -> bool {
        self.failure.is_none()
    }

    /// Its status, or why none came.
    pub fn result(&self) -> String {
        self.status.map(|status| status.to_string()).or_else(|| self.failure.clone()).unwrap_or_default()
    }
}

impl Database {
    /// An answer may quote its request, so it is left out if an erasure has come since that was made.
    pub async fn note_attempts(&self, destination: &str, attempts: &[NewAttempt]) -> Result<(), Error> {
        fn column<'a, V>(attempts: &'a [NewAttempt], value: impl Fn(&'a Attempt) -> V) -> Vec<V> {
            attempts.iter().map(|it| value(&it.attempt)).collect()
        }
        let Some(as_of) = attempts.iter().map(|it| it.as_of).min() else { return Ok(()) };
        let sql = "
            insert into $schema.push_attempts
              (destination, version, ordinal, started_at, milliseconds, status, failure, answer)
            select $1, unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest(
              case when not exists (select from $schema.commands where sequence > $9 and command = 'erase') then $8 end)";
        query(self.schema.sql(sql))
            .bind(destination)
            .bind(column(attempts, |it| it.cursor.version))
            .bind(column(attempts, |it| it.cursor.ordinal))
            .bind(column(attempts, |it| it.started_at))
            .bind(column(attempts, |it| it.milliseconds))
            .bind(column(attempts, |it| it.status))
            .bind(column(attempts, |it| it.failure.as_deref()))
            .bind(column(attempts, |it| it.answer.as_deref()))
            .bind(as_of.cast_signed())
            .execute(&self.pool)
            .await?;
        let failed = attempts.iter().filter(|it| !it.attempt.is_taken()).map(|it| it.attempt.cursor.version);
        self.drop_older_failures(destination, &failed.unique().collect_vec()).await
    }

    async fn drop_older_failures(&self, destination: &str, versions: &[i64]) -> Result<(), Error> {
        if versions.is_empty() {
            return Ok(());
        }
        let sql = "
            delete from $schema.push_attempts where ctid = any(array(
              select ctid from (
                select it.ctid, row_number() over (partition by version, ordinal order by started_at desc) as place
                from unnest($2::bigint[]) as failed (record),
                  lateral (select ctid, * from $schema.push_attempts where version = record offset 0) it
                where destination = $1 and failure is not null) ranked
              where place > $3))";
        self.all_by_key::<()>(self.select(sql).bind(destination).bind(versions).bind(MAX_FAILURES_KEPT)).await.map(drop)
    }

    /// Newest first.
    pub async fn recent_attempts(&self, destination: &str, limit: u16) -> Result<Vec<Attempt>, Error> {
        let sql = format!(
            "select {AS_JSON} from $schema.push_attempts it where destination = $1 order by started_at desc limit $2"
        );
        self.all_by_key(self.select(&sql).bind(destination).bind(i64::from(limit))).await
    }

    pub async fn last_success(&self, destination: &str) -> Result<Option<DateTime<Utc>>, Error> {
        let sql = "
            select to_json(started_at) from $schema.push_attempts
            where destination = $1 and failure is null order by started_at desc limit 1";
        Ok(self.all_by_key(self.select(sql).bind(destination)).await?.pop())
    }

    /// Oldest first, each with its destination.
    pub async fn attempts_at(&self, cursors: &[Cursor]) -> Result<Vec<(String, Attempt)>, Error> {
        let sql = format!(
            "select jsonb_build_array(destination, {AS_JSON}) from $schema.push_attempts it
             where version = any($1) and (version, ordinal) in (select unnest($1), unnest($2)) order by started_at"
        );
        let (versions, ordinals): (Vec<_>, Vec<_>) = cursors.iter().map(|it| (it.version, it.ordinal)).unzip();
        self.all_afresh(self.select(&sql).bind(versions).bind(ordinals)).await
    }

    /// Removes those that are older, and all of a destination that is not among `kept`.
    pub async fn prune_attempts(&self, kept: &[&str], keep_for: Duration) -> Result<(), Error> {
        let next = "select to_json(destination) from $schema.push_attempts where destination > $1 order by destination limit 1";
        let prune = format!(
            "with gone as (
               delete from $schema.push_attempts where ctid = any(array(
                 select ctid from $schema.push_attempts
                 where destination = $1 and started_at < now() - make_interval(secs => $2) limit {PRUNED_AT_ONCE}))
               returning 1)
             select to_json(count(*)) from gone"
        );
        let mut destination = String::new();
        while let Some(found) = self.all_by_key(self.select::<String>(next).bind(&destination)).await?.pop() {
            destination = found;
            let seconds = if kept.contains(&destination.as_str()) { keep_for.as_secs_f64() } else { 0.0 };
            let some = || self.all_by_key::<u64>(self.select(&prune).bind(&destination).bind(seconds));
            while some().await?.pop() == Some(PRUNED_AT_ONCE) {}
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Forgets what was answered to these records' events and changes, and to any change of these rows.
    pub async fn erase_answers(&mut self, records: &[u64], rows: &[&EntityId]) -> Result<(), Error> {
        // So that each attempt is either noted before this, or noted by someone who sees the erasure.
        raw_sql(self.schema.sql("lock table $schema.push_attempts in share mode")).execute(&mut *self.db).await?;
        let sql = "
            update $schema.push_attempts set answer = null
            where answer is not null and version = any($1 || array(
              select version from json_to_recordset($2::json) as erased (source text, kind text, id text),
                lateral (select * from $schema.changes where entity_id = erased.id offset 0) change
              where (change.source, change.kind) = (erased.source, erased.kind)))";
        let records = records.iter().copied().map(u64::cast_signed).collect_vec();
        query(self.schema.sql(sql)).bind(records).bind(serde_json::to_string(rows)?).execute(&mut *self.db).await?;
        Ok(())
    }
}
