//! Which sources have had a live event, and which have ignored one.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Database, Error, Transaction};

/// What some records tell of one source.
#[derive(Debug, Clone, Serialize)]
pub struct LiveSource {
    pub source: String,
    pub first_live: u64,
    pub last_ignored: Option<u64>,
}

/// A source whose `livemode = false` has ignored a live event.
#[derive(Debug, Serialize, Deserialize)]
pub struct IgnoredLive {
    pub source: String,
    pub last_at: DateTime<Utc>,
}

impl Database {
    /// By source, the sequence of its first live event.
    pub async fn first_live_events(&self) -> Result<HashMap<String, u64>, Error> {
        let sql = "select json_build_array(source, first_live) from $schema.live_sources";
        Ok(self.all(self.select::<(String, u64)>(sql)).await?.into_iter().collect())
    }

    /// Those whose last such event is still ignored, and came after `since`.
    pub async fn ignored_live(&self, since: DateTime<Utc>) -> Result<Vec<IgnoredLive>, Error> {
        let sql = "
            select json_build_object('source', it.source, 'last_at', received_at)
            from $schema.live_sources it, lateral (
              select * from $schema.events where sequence <= last_ignored order by sequence desc limit 1) event
            where last_ignored is not null and reason = 'other_mode' and received_at > $1 order by it.source";
        self.all_by_key(self.select(sql).bind(since)).await
    }
}

impl Transaction<'_> {
    /// Those in which an account is a connected seller's.
    pub async fn note_platform_sources(&mut self, sources: &[&str]) -> Result<(), Error> {
        let sql = "
            with gone as (delete from $schema.platform_sources where source <> all($1))
            insert into $schema.platform_sources select unnest($1) on conflict do nothing";
        sqlx::query(self.schema.sql(sql)).bind(sources).execute(&mut *self.db).await?;
        Ok(())
    }

    /// A source may be among them more than once.
    pub(crate) async fn note_live_sources(&mut self, sources: &[LiveSource]) -> Result<(), Error> {
        let sql = "
            insert into $schema.live_sources as known
            select source, min(first_live), max(last_ignored)
            from json_populate_recordset(null::$schema.live_sources, $1::json) group by source
            on conflict (source) do update set
              first_live = least(known.first_live, excluded.first_live),
              last_ignored = greatest(known.last_ignored, excluded.last_ignored)";
        self.execute(sql, sources).await
    }
}
