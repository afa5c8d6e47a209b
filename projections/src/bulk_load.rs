//! The beginning and the end of a bulk load into the live tables.
//!
//! Invariant: `checkpoint.loaded` is set for as long as the tables hold part of such a load. Whoever takes the lease
//! then empties them. They held no event before, so nothing is lost.

use chrono::{DateTime, Utc};
use sqlx::{query, query_scalar, raw_sql};

use crate::{Checkpoint, Database, Error, Fence, Lease, Transaction};

/// After so many, whatever cuts a load short is taken to lie in the load, such as a limit on memory.
const MAX_FAILED_LOADS: i32 = 3;

/// A load that has begun.
pub struct BulkLoad {
    /// Of the server. A load is many transactions, and after a failover some of them may be gone.
    started_at: DateTime<Utc>,
}

impl Transaction<'_> {
    /// `None` if the tables are not fit for it: they have events, this role may not drop their indexes, or someone has
    /// added what expects ordinary writes or would be lost with an index.
    pub async fn begin_bulk_load(&mut self) -> Result<Option<BulkLoad>, Error> {
        let sql = "
            update $schema.checkpoint set loaded = 0
            where failed_loads < $1 and not exists (select from $schema.events)
              and has_schema_privilege('$schema'::regnamespace::oid, 'create')
              and not exists (
                select from pg_class
                where relnamespace = '$schema'::regnamespace and relkind in ('r', 'i')
                  and (not pg_has_role(relowner, 'usage') or relhastriggers or relreplident = 'i' or reltablespace <> 0))
            returning pg_postmaster_start_time()";
        let begun = query_scalar(self.schema.sql(sql)).bind(MAX_FAILED_LOADS).fetch_optional(&mut *self.db).await?;
        Ok(begun.map(|started_at| BulkLoad { started_at }))
    }

    pub async fn finish_bulk_load(&mut self, load: BulkLoad) -> Result<(), Error> {
        let is_same_server = query_scalar("select pg_postmaster_start_time() = $1").bind(load.started_at);
        if !is_same_server.fetch_one(&mut *self.db).await? {
            return Err(Error::LeaseLost);
        }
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

    /// Leaves the tables as they were before the load: empty, and with their indexes.
    pub async fn undo_bulk_load(&self, lease: &mut Lease) -> Result<(), Error> {
        let mut tx = self.begin(lease, Checkpoint::default()).await?;
        self.mend_indexes(&mut tx.db).await?;
        self.empty_tables(&mut tx.db).await?;
        let sql = "
            update $schema.changes_pruned set (version, ordinal) = (0, 0);
            update $schema.checkpoint set loaded = null, derivation = null, failed_loads = failed_loads + 1";
        raw_sql(self.schema.sql(sql)).execute(&mut *tx.db).await?;
        tx.commit().await
    }
}
