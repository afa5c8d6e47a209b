//! The checkpoint row: how far the tables reflect the log, and who may take them further.
//!
//! The lease only decides when a standby may try. Safety does not rest on its clock: every write
//! names the holder and the sequence that it expects, under the row's lock.

use std::time::Duration;

use sqlx::{FromRow, PgExecutor, Row, postgres::PgRow, query, query_as, query_scalar};

use crate::{Database, Error, Schema, row_version};

/// The last log record that the tables reflect.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub sequence: u64,
    pub fingerprint: String,
}

impl FromRow<'_, PgRow> for Checkpoint {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            sequence: row.try_get::<i64, _>("sequence")?.cast_unsigned(),
            fingerprint: row.try_get("fingerprint")?,
        })
    }
}

/// The right to write, from a known checkpoint on. It lapses 3 s after it was last used.
#[derive(Debug)]
pub struct Lease {
    holder: String,
    pub(crate) checkpoint: Checkpoint,
    /// Where the log ended when the tables were first filled.
    pub began_at: u64,
    /// An earlier holder has left a bulk load unfinished, so the tables are not what the checkpoint says.
    pub is_half_loaded: bool,
}

/// Whether a lease runs. One that ends more than a term from now was made by a clock that has since been set back.
pub(crate) const IS_HELD: &str =
    "coalesce(held_until between clock_timestamp() and clock_timestamp() + interval '3 seconds', false)";

/// Lets the active engine write what does not follow from the log, and a stale one write nothing.
#[derive(Debug, Clone)]
pub struct Fence(String);

impl Fence {
    /// A condition for a statement whose `$1` is the holder.
    pub(crate) const HELD: &str = "exists (select from $schema.checkpoint where holder = $1 for share)";

    pub(crate) fn holder(&self) -> &str {
        &self.0
    }
}

impl Lease {
    pub fn fence(&self) -> Fence {
        Fence(self.holder.clone())
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// Renews the lease and moves the checkpoint, which locks its row until the transaction ends.
    pub(crate) async fn advance(&self, to: &Checkpoint, schema: &Schema, db: impl PgExecutor<'_>) -> Result<(), Error> {
        let sql = format!(
            "update $schema.checkpoint
             set sequence = $3, fingerprint = $4, held_until = clock_timestamp() + interval '3 seconds',
               row_version = row_version + 1
             where holder = $1 and sequence = $2 returning {}",
            row_version::take(0)
        );
        let updated = query(schema.sql(&sql))
            .bind(&self.holder)
            .bind(self.checkpoint.sequence.cast_signed())
            .bind(to.sequence.cast_signed())
            .bind(&to.fingerprint)
            .execute(db)
            .await?;
        if updated.rows_affected() == 1 { Ok(()) } else { Err(Error::LeaseLost) }
    }
}

impl Database {
    pub async fn checkpoint(&self) -> Result<Checkpoint, Error> {
        let sql = "select sequence, fingerprint from $schema.checkpoint";
        Ok(query_as(self.schema.sql(sql)).fetch_one(&self.pool).await?)
    }

    /// How many records a bulk load has done. `None` unless one has begun, and has not ended.
    pub async fn loaded(&self) -> Result<Option<u64>, Error> {
        // By way of JSON, since `migrate` and `doctor` also ask an older schema.
        let sql = "select (to_json(it)->>'loaded')::bigint from $schema.checkpoint it";
        let loaded: Option<i64> = query_scalar(self.schema.sql(sql)).fetch_one(&self.pool).await?;
        Ok(loaded.map(i64::cast_unsigned))
    }

    /// For a worker of the active engine, which is what moves the checkpoint.
    pub async fn wait_for_checkpoint(&self, sequence: u64) -> Result<(), Error> {
        while self.checkpoint().await?.sequence < sequence {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// The engine whose lease runs, if any.
    pub async fn active_engine(&self) -> Result<Option<String>, Error> {
        let sql = format!("select to_json(holder) from $schema.checkpoint where holder is not null and {IS_HELD}");
        Ok(self.all(self.select(&sql)).await?.pop())
    }

    /// Also true in the middle of a long transaction, whose renewal of the lease no one else can see yet.
    pub async fn is_engine_at_work(&self) -> Result<bool, Error> {
        let sql = format!(
            "select not exists (select from $schema.checkpoint where holder is null or not {IS_HELD} for share skip locked)"
        );
        Ok(query_scalar(self.schema.sql(&sql)).fetch_one(&self.pool).await?)
    }

    /// `None` while another holder's lease runs, or while it is in the middle of a transaction.
    pub async fn take_lease(&self, holder: &str, log_end: u64) -> Result<Option<Lease>, Error> {
        let sql = format!(
            "update $schema.checkpoint
             set holder = $1, held_until = clock_timestamp() + interval '3 seconds', began_at = coalesce(began_at, $2),
               row_version = {}
             where only_row = (
               select only_row from $schema.checkpoint where holder is null or holder = $1 or not {IS_HELD}
               for update skip locked)
             returning sequence, fingerprint, began_at, loaded is not null",
            row_version::AT_TAKEOVER
        );
        let take = query_as(self.schema.sql(&sql)).bind(holder).bind(log_end.cast_signed());
        let taken: Option<(i64, String, i64, bool)> = take.fetch_optional(&self.pool).await?;
        Ok(taken.map(|(sequence, fingerprint, began_at, is_half_loaded)| Lease {
            holder: holder.into(),
            checkpoint: Checkpoint { sequence: sequence.cast_unsigned(), fingerprint },
            began_at: began_at.cast_unsigned(),
            is_half_loaded,
        }))
    }

    pub async fn renew(&self, lease: &Lease) -> Result<(), Error> {
        lease.advance(&lease.checkpoint, &self.schema, &self.pool).await
    }

    /// Lets a standby take over at once.
    pub async fn release(&self, lease: Lease) -> Result<(), Error> {
        let sql = "update $schema.checkpoint set holder = null, held_until = null where holder = $1";
        query(self.schema.sql(sql)).bind(lease.holder).execute(&self.pool).await?;
        Ok(())
    }
}
