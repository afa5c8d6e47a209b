//! The beginning and the end of a bulk load into the live tables.
//!
//! Invariant: `checkpoint.loaded` is set for as long as the tables hold part of such a load. Whoever takes the lease
//! then empties them. They held no event before, so nothing is lost.

use sqlx::{query, raw_sql};

use crate::{Checkpoint, Database, Error, Fence, Lease, Transaction};

impl Transaction<'_> {
    /// False if the tables are not fit for it: they have events, this role may not drop their indexes, or someone's
    /// trigger or foreign key expects ordinary writes.
    pub async fn begin_bulk_load(&mut self) -> Result<bool, Error> {
        let sql = "
            update $schema.checkpoint set loaded = 0
            where not exists (select from $schema.events)
              and has_schema_privilege('$schema'::regnamespace::oid, 'create')
              and not exists (
                select from pg_class
                where relnamespace = '$schema'::regnamespace and relkind = 'r'
                  and (relhastriggers or not pg_has_role(relowner, 'usage')))";
        Ok(query(self.schema.sql(sql)).execute(&mut *self.db).await?.rows_affected() == 1)
    }

    pub async fn finish_bulk_load(&mut self) -> Result<(), Error> {
        // The last record that was ignored may have been a repeat, which has no row.
        let sql = "
            update $schema.live_sources it set last_ignored = (
              select max(sequence) from $schema.events
              where source = it.source and reason = 'other_mode' and sequence <= last_ignored)
            where last_ignored is not null;
            update $schema.checkpoint set loaded = null";
        raw_sql(self.schema.sql(sql)).execute(&mut *self.db).await?;
        Ok(())
    }
}

impl Database {
    pub async fn note_loaded(&self, fence: &Fence, records: u64) -> Result<(), Error> {
        let sql = "update $schema.checkpoint set loaded = $2 where holder = $1 and loaded is not null";
        query(self.schema.sql(sql)).bind(fence.holder()).bind(records.cast_signed()).execute(&self.pool).await?;
        Ok(())
    }

    /// How many records are done. `None` unless a bulk load has begun, and has not ended.
    pub async fn loaded(&self) -> Result<Option<u64>, Error> {
        Ok(self
            .all(self.select("select to_json(loaded) from $schema.checkpoint where loaded is not null"))
            .await?
            .pop())
    }

    /// Leaves the tables as they were before the load: empty, and with their indexes.
    pub async fn undo_bulk_load(&self, lease: &mut Lease) -> Result<(), Error> {
        let mut tx = self.begin(lease, Checkpoint::default()).await?;
        self.mend_indexes(&mut tx.db).await?;
        self.empty_tables(&mut tx.db).await?;
        let sql = "
            update $schema.changes_pruned set (version, ordinal) = (0, 0);
            update $schema.checkpoint set (loaded, derivation) = (null, null)";
        raw_sql(self.schema.sql(sql)).execute(&mut *tx.db).await?;
        tx.commit().await?;
        lease.is_half_loaded = false;
        Ok(())
    }
}
