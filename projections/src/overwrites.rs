//! The log records that an erasure has yet to overwrite.
//!
//! Invariant: a record is queued in the transaction that leaves its personal data out of the tables, and
//! leaves the queue only once it is overwritten.

use serde::Serialize;
use sqlx::query;

use crate::{Database, Error, Transaction};

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Overwrite {
    sequence: u64,
    spares_letter: bool,
}

impl Overwrite {
    pub fn now(sequence: u64) -> Self {
        Self { sequence, spares_letter: false }
    }

    /// If the record is a dead letter, it keeps its bytes until that is resolved or dismissed.
    pub fn once_settled(sequence: u64) -> Self {
        Self { sequence, spares_letter: true }
    }
}

impl Transaction<'_> {
    pub async fn queue_overwrites(&mut self, overwrites: &[Overwrite]) -> Result<(), Error> {
        let sql = "
            insert into $schema.overwrites as it
            select distinct * from json_populate_recordset(null::$schema.overwrites, $1::json)
            on conflict (sequence) do update set spares_letter = it.spares_letter and excluded.spares_letter";
        self.execute(sql, overwrites).await
    }
}

impl Database {
    /// Every record in the queue.
    pub async fn queued_overwrites(&self) -> Result<Vec<u64>, Error> {
        self.all(self.select("select to_json(sequence) from $schema.overwrites")).await
    }

    pub async fn awaits_overwrite(&self, sequence: u64) -> Result<bool, Error> {
        let sql = "select to_json(true) from $schema.overwrites where sequence = $1";
        Ok(self.all(self.select(sql).bind(sequence.cast_signed())).await?.pop().unwrap_or_default())
    }

    /// The first of the records that can be overwritten now.
    pub async fn due_overwrites(&self, limit: u16) -> Result<Vec<u64>, Error> {
        let sql = "
            select to_json(sequence) from $schema.overwrites it
            where not spares_letter
              or not exists (select from $schema.dead_letters where sequence = it.sequence and kind = 'event')
            order by sequence limit $1";
        self.all(self.select(sql).bind(i64::from(limit))).await
    }

    pub async fn finish_overwrites(&self, sequences: &[u64]) -> Result<(), Error> {
        let sequences: Vec<_> = sequences.iter().copied().map(u64::cast_signed).collect();
        let sql = "delete from $schema.overwrites where sequence = any($1)";
        query(self.schema.sql(sql)).bind(sequences).execute(&self.pool).await?;
        Ok(())
    }
}
