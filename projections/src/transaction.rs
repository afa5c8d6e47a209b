//! The one kind of transaction that writes: it takes the tables from one checkpoint to the next.

use std::{collections::BTreeSet, pin::pin, time::Duration};

use hookfold_machines::{Id, Kinds};
use sqlx::{PgConnection, Postgres};
use tokio::time::timeout;

use crate::{Checkpoint, Database, Error, Lease, Schema};

/// A frozen leader must let go of the checkpoint, whether Postgres waits for its next statement or for it to
/// take an answer. And one that waits for a lock must come to say so.
pub(crate) const BEGIN: &str = "
    begin isolation level read committed;
    set local idle_in_transaction_session_timeout = '10s';
    set local tcp_user_timeout = '10s';
    set local lock_timeout = '10s'";

/// The fold looks rows up by key. Planning costs more than a small batch does, so each statement is planned
/// once, and no plan that was made while a table was empty may scan it once it has grown.
pub(crate) const BY_KEY: &str = "
    set local plan_cache_mode = force_generic_plan;
    set local enable_seqscan = off;
    set local enable_bitmapscan = off;
    set local enable_hashjoin = off;
    set local enable_mergejoin = off;
    set local jit = off";

/// Dropping it rolls it back.
pub struct Transaction<'a> {
    pub(crate) db: sqlx::Transaction<'static, Postgres>,
    pub(crate) schema: &'a Schema,
    pub(crate) kinds: Kinds,
    /// By source and id, the subscriptions whose MRR its writes may have changed. `None` in scratch tables.
    pub(crate) to_rebill: Option<BTreeSet<(String, Id)>>,
    /// The lease, and where a commit takes it. `None` if the transaction only reads.
    pub(crate) advance: Option<(&'a mut Lease, Checkpoint)>,
}

impl Database {
    pub(crate) fn transaction(&self, db: sqlx::Transaction<'static, Postgres>) -> Transaction<'_> {
        Transaction {
            db,
            schema: &self.schema,
            kinds: self.kinds(),
            to_rebill: (!self.is_scratch).then(BTreeSet::new),
            advance: None,
        }
    }

    /// Fails with [`Error::LeaseLost`] if anyone else has taken the lease or moved the checkpoint.
    pub async fn begin<'a>(&'a self, lease: &'a mut Lease, to: Checkpoint) -> Result<Transaction<'a>, Error> {
        let mut db = self.pool.begin_with(self.schema.sql(&format!("{BEGIN}; {BY_KEY}"))).await?;
        lease.advance(&to, &self.schema, &mut *db).await?;
        Ok(Transaction { advance: Some((lease, to)), ..self.transaction(db) })
    }

    /// One snapshot, in which Postgres refuses any write.
    pub async fn begin_reading(&self) -> Result<Transaction<'_>, Error> {
        let begin = self.schema.sql(&format!("begin isolation level repeatable read read only; {BY_KEY}"));
        Ok(self.transaction(self.pool.begin_with(begin).await?))
    }
}

impl Transaction<'_> {
    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    /// For work in the middle of a transaction. Postgres must not take it for a frozen engine.
    pub async fn keeping_alive<T, E: From<Error>>(&mut self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        keeping_alive(&mut self.db, work).await
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        // Only now does a writer beside the batches hold the checkpoint, and so see all that they have written.
        self.rebill().await?;
        self.db.commit().await?;
        if let Some((lease, to)) = self.advance {
            lease.checkpoint = to;
        }
        Ok(())
    }
}

pub(crate) async fn keeping_alive<T, E: From<Error>>(
    db: &mut PgConnection,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let mut work = pin!(work);
    loop {
        let done = timeout(Duration::from_secs(1), &mut work).await;
        sqlx::raw_sql("select").execute(&mut *db).await.map_err(Error::from)?;
        if let Ok(done) = done {
            return done;
        }
    }
}
