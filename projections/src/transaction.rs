//! The one kind of transaction that writes: it takes the tables from one checkpoint to the next.

use sqlx::Postgres;

use crate::{Checkpoint, Database, Error, Lease, Schema};

/// A frozen leader must let go of the checkpoint. And since every statement here looks rows up by
/// key, no plan that was made while a table was empty may scan it once it has grown.
const BEGIN: &str = "
    begin isolation level read committed;
    set local idle_in_transaction_session_timeout = '10s';
    set local enable_seqscan = off;
    set local enable_hashjoin = off;
    set local enable_mergejoin = off;
    set local jit = off";

/// Dropping it rolls it back.
pub struct Transaction<'a> {
    pub(crate) db: sqlx::Transaction<'static, Postgres>,
    pub(crate) schema: &'a Schema,
    lease: &'a mut Lease,
    to: Checkpoint,
}

impl Database {
    /// Fails with [`Error::LeaseLost`] if anyone else has taken the lease or moved the checkpoint.
    pub async fn begin<'a>(&'a self, lease: &'a mut Lease, to: Checkpoint) -> Result<Transaction<'a>, Error> {
        let mut db = self.pool.begin_with(BEGIN).await?;
        lease.advance(&to, &self.schema, &mut *db).await?;
        Ok(Transaction { db, schema: &self.schema, lease, to })
    }
}

impl Transaction<'_> {
    pub async fn commit(self) -> Result<(), Error> {
        self.db.commit().await?;
        self.lease.checkpoint = self.to;
        Ok(())
    }
}
