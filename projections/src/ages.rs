//! Finds the records that retention has yet to look at.

use chrono::{DateTime, Utc};

use crate::{Database, Error, transaction::BEGIN};

/// What has come, or has grown old, since the last look.
#[derive(Debug, Clone, Copy)]
pub struct AgeSweep {
    pub seen_through: u64,
    pub seen_before: DateTime<Utc>,
    pub through: u64,
    pub before: DateTime<Utc>,
}

impl Database {
    /// A page of the events that were received before `sweep.before`, and of the new records that are no event.
    pub async fn aged_records(&self, sweep: &AgeSweep, after: u64, limit: u16) -> Result<Vec<u64>, Error> {
        // Apart, so that each is found by its own index.
        let sql = "
            with grown_old as materialized (select sequence from $schema.events where received_at >= $2 and received_at < $4)
            select to_json(sequence) from (
              select sequence from grown_old where sequence > $5 and sequence <= least($1, $3)
              union all
              select new.sequence from generate_series(greatest($1, $5) + 1, $3) as new (sequence)
                left join lateral (select received_at from $schema.events where sequence = new.sequence offset 0) it on true
              where received_at is null or received_at < $4
            ) it order by sequence limit $6";
        let query = self.select(sql).bind(sweep.seen_through.cast_signed()).bind(sweep.seen_before);
        let query = query.bind(sweep.through.cast_signed()).bind(sweep.before).bind(after.cast_signed());
        // Whatever the statistics say. The index on the time allows no plan by key.
        let begin = format!("{BEGIN}; set local enable_seqscan = off; set local jit = off");
        self.all_within(&begin, query.bind(i64::from(limit))).await
    }
}
