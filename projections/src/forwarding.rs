//! Reads `events` in the log's order. It has the first copy of each event, and no other.

use chrono::{DateTime, Utc};

use crate::{Database, Error, EventRow};

impl Database {
    /// Up to `limit` events after a record, and the checkpoint, which is the last record that could be among them.
    pub async fn events_after(&self, sequence: u64, limit: u16) -> Result<(Vec<EventRow>, u64), Error> {
        // A bulk load writes events out of order, and ahead of the checkpoint.
        let sql = "
            select json_build_array((
              select coalesce(json_agg(it order by sequence), '[]') from (
                select * from $schema.events
                where sequence > $1 and sequence <= checkpoint.sequence order by sequence limit $2) it), sequence)
            from $schema.checkpoint";
        let found = self.all_by_key(self.select(sql).bind(sequence.cast_signed()).bind(i64::from(limit))).await?.pop();
        found.ok_or(Error::NotMigrated)
    }

    /// The record before the first event that arrived at `time` or later.
    pub async fn record_before(&self, time: DateTime<Utc>) -> Result<u64, Error> {
        // `offset 0` keeps Postgres from walking the whole key in search of the least sequence.
        let sql = "
            select to_json(coalesce((select min(sequence) - 1 from (
              select sequence from $schema.events where received_at >= $1 offset 0) since), sequence))
            from $schema.checkpoint";
        self.all_afresh(self.select(sql).bind(time)).await?.pop().ok_or(Error::NotMigrated)
    }
}
