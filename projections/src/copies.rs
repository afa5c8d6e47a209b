//! Copies of the tables: an analyst's own, and the scratch tables of a rebuild.
//!
//! Invariant: only a schema that was made as a copy is ever emptied or dropped.

use hookfold_machines::Kind;
use itertools::Itertools;
use sqlx::{Postgres, query, query_scalar, raw_sql};

use crate::{Database, Error, histories::HISTORY_TABLES};

impl Database {
    /// Where a rebuild folds the log before it merges.
    pub fn scratch(&self) -> Self {
        Self { pool: self.pool.clone(), schema: self.schema.scratch() }
    }

    pub async fn is_copy(&self) -> Result<bool, Error> {
        Ok(query_scalar(self.schema.sql("select is_copy from $schema.checkpoint")).fetch_one(&self.pool).await?)
    }

    /// Makes the schema an empty copy. Views and grants on an earlier copy stay.
    pub async fn start_copy(&self) -> Result<(), Error> {
        self.migrate_as(true).await?;
        let mut tx = self.lock_idle_copy().await?;
        let others = ["events", "facts", "milestones", "dead_letters", "commands", "erasures", "changes", "fetches"];
        let tables = Kind::ALL.iter().map(|kind| kind.table()).chain(HISTORY_TABLES.map(|it| it.name)).chain(others);
        let sql = format!(
            "truncate {}; update $schema.checkpoint set sequence = 0, fingerprint = '', holder = null",
            tables.map(|table| format!("$schema.{table}")).join(", ")
        );
        raw_sql(self.schema.sql(&sql)).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Does nothing if there is no such copy, or if someone is writing it.
    pub async fn drop_copy(&self) -> Result<(), Error> {
        let mut tx = match self.lock_idle_copy().await {
            Err(Error::NotMigrated | Error::CopyInUse(_)) => return Ok(()),
            locked => locked?,
        };
        raw_sql(self.schema.sql("set local client_min_messages = warning; drop schema $schema cascade"))
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    async fn lock_idle_copy(&self) -> Result<sqlx::Transaction<'static, Postgres>, Error> {
        if !self.is_copy().await? {
            return Err(Error::NotACopy(self.schema.clone()));
        }
        let mut tx = self.pool.begin().await?;
        let sql = "select from $schema.checkpoint where holder is null or held_until < clock_timestamp() for update skip locked";
        match query(self.schema.sql(sql)).fetch_optional(&mut *tx).await? {
            Some(_) => Ok(tx),
            None => Err(Error::CopyInUse(self.schema.clone())),
        }
    }
}
