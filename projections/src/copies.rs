//! Copies of the tables: an analyst's own, and the scratch tables of a rebuild.
//!
//! Invariant: only a schema that was made as a copy is ever emptied or dropped.

use hookfold_machines::Kinds;
use itertools::Itertools;
use sqlx::{AssertSqlSafe, PgConnection, Postgres, query, query_scalar, raw_sql};

use crate::{
    Database, DeadLetter, Error, Fence, Transaction,
    checkpoint::IS_HELD,
    histories::HISTORY_TABLES,
    transaction::{BEGIN, keeping_alive},
};

/// Beside the entities and their histories.
const ENGINE_TABLES: [&str; 21] = [
    "awaited_rows",
    "derived_members",
    "derived_ties",
    "derived_deadlines",
    "held_members",
    "billed_spans",
    "parked_objects",
    "platform_sources",
    "live_sources",
    "events",
    "facts",
    "milestones",
    "dead_letters",
    "dismissed_letters",
    "commands",
    "erasures",
    "changes",
    "fetches",
    "overwrites",
    "held_changes",
    "amendments",
];

/// Those that grow with the log.
pub(crate) fn loaded_tables(kinds: &Kinds) -> Vec<&'static str> {
    let entities = kinds.iter().map(|kind| kind.table());
    entities.chain(HISTORY_TABLES.map(|it| it.name)).chain(["events", "facts", "milestones"]).collect()
}

impl Database {
    /// Where a rebuild folds the log before it merges.
    pub fn scratch(&self) -> Self {
        Self { schema: self.schema.scratch(), is_scratch: true, ..self.clone() }
    }

    pub async fn is_copy(&self) -> Result<bool, Error> {
        Ok(query_scalar(self.schema.sql("select is_copy from $schema.checkpoint")).fetch_one(&self.pool).await?)
    }

    /// The schemas of this database that are copies, or that may be, since this role cannot read them.
    pub async fn copies(&self) -> Result<Vec<String>, Error> {
        let sql = "
            select to_json(nspname) from pg_namespace
              join pg_class on relnamespace = pg_namespace.oid join pg_attribute on attrelid = pg_class.oid
            where (relname, attname) = ('checkpoint', 'is_copy') order by nspname";
        let mut copies = Vec::new();
        for name in self.all(self.select::<String>(sql)).await? {
            let Some(schema) = name.parse().ok().filter(|schema| *schema != self.schema.scratch()) else { continue };
            match (Self { schema, ..self.clone() }).is_copy().await {
                Ok(false) => {}
                Ok(true) | Err(Error::Denied(_)) => copies.push(name),
                Err(error) => return Err(error),
            }
        }
        Ok(copies)
    }

    /// Makes the schema an empty copy, under an id that lasts until it is started again. Views and grants stay.
    pub async fn start_copy(&self, id: &str) -> Result<(), Error> {
        // A migration may need an index that a killed rebuild has dropped.
        if self.is_copy().await.unwrap_or(false) {
            let mut tx = self.lock_idle_copy().await?;
            self.mend_indexes(&mut tx).await?;
            tx.commit().await?;
        }
        self.migrate_as(true).await?;
        let mut tx = self.lock_idle_copy().await?;
        let kinds = self.kinds();
        for &kind in kinds.iter().filter(|kind| !kind.is_built_in()) {
            keeping_alive(&mut tx, self.remake_own_table(kind)).await?;
        }
        self.empty_tables(&mut tx).await?;
        let sql = "update $schema.checkpoint set sequence = 0, fingerprint = '', holder = null, derivation = null, copy_id = $1";
        query(self.schema.sql(sql)).bind(id).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Those that are empty already are not locked, so a reader of them is no obstacle.
    pub(crate) async fn empty_tables(&self, db: &mut PgConnection) -> Result<(), Error> {
        let (kinds, own_tables) = (self.kinds(), self.own_tables().await?);
        let entities = kinds.iter().map(|kind| kind.table()).chain(own_tables.iter().map(|it| it.name.as_str()));
        let tables = entities.chain(HISTORY_TABLES.map(|it| it.name)).chain(ENGINE_TABLES).collect_vec();
        let sql = "
            select 'truncate ' || string_agg(oid::regclass::text, ', ') from pg_class
            where relnamespace = '$schema'::regnamespace and relname = any($1) and pg_relation_size(oid) > 0";
        let truncate: Option<String> = query_scalar(self.schema.sql(sql)).bind(tables).fetch_one(&mut *db).await?;
        raw_sql(AssertSqlSafe(truncate.unwrap_or_default())).execute(db).await?;
        Ok(())
    }

    /// How far the copy with this id has come. `None` if there is no such copy.
    pub async fn progress_of_copy(&self, id: &str) -> Result<Option<u64>, Error> {
        // By way of JSON, since a copy that an older release left has no such column.
        let sql = "select to_json(sequence) from $schema.checkpoint it where to_json(it)->>'copy_id' = $1";
        match self.all_afresh(self.select(sql).bind(id)).await {
            Err(Error::NotMigrated | Error::Denied(_)) => Ok(None),
            found => Ok(found?.pop()),
        }
    }

    /// If the log holds a rebuild that these tables have missed: the sequence of the definitions that it was for.
    pub async fn due_rebuild(&self) -> Result<Option<u64>, Error> {
        let sql = "select to_json(coalesce(rebuild_by, sequence)) from $schema.checkpoint where rebuild_due";
        Ok(self.all(self.select(sql)).await?.pop())
    }

    /// Gives up on the rebuild that is due, and leaves a dead letter that says why.
    pub async fn abandon_rebuild(&self, fence: &Fence, reason: &str) -> Result<(), Error> {
        let sql = "
            with given_up as (update $schema.checkpoint set rebuild_due = false where holder = $1 returning sequence)
            insert into $schema.dead_letters (id, kind, state, source, sequence, reason, created_at)
            select $3, 'command', 'open', '_', sequence, $2, now() from given_up
            on conflict (id) do update set reason = excluded.reason";
        query(self.schema.sql(sql))
            .bind(fence.holder())
            .bind(reason)
            .bind(DeadLetter::OF_MISSED_REBUILD)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Drops the copy with this id, or without one, whichever there is. One that someone is writing stays.
    pub async fn drop_copy(&self, id: Option<&str>) -> Result<(), Error> {
        let mut tx = match self.lock_idle_copy().await {
            Err(Error::NotMigrated | Error::CopyInUse(_)) => return Ok(()),
            locked => locked?,
        };
        // Under the lock, since someone may have started it anew.
        if let Some(id) = id
            && self.progress_of_copy(id).await?.is_none()
        {
            return Ok(());
        }
        self.lock_schema(&mut tx).await?;
        raw_sql(self.schema.sql("set local client_min_messages = warning; drop schema $schema cascade"))
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    async fn lock_idle_copy(&self) -> Result<sqlx::Transaction<'static, Postgres>, Error> {
        if !self.is_copy().await? {
            return Err(Error::NotACopy(self.schema.clone()));
        }
        let mut tx = self.pool.begin_with(BEGIN).await?;
        let sql =
            format!("select from $schema.checkpoint where holder is null or not {IS_HELD} for update skip locked");
        match query(self.schema.sql(&sql)).fetch_optional(&mut *tx).await? {
            Some(_) => Ok(tx),
            None => Err(Error::CopyInUse(self.schema.clone())),
        }
    }
}

impl Transaction<'_> {
    pub async fn note_missed_rebuild(&mut self, definitions: u64) -> Result<(), Error> {
        let sql = "update $schema.checkpoint set rebuild_due = true, rebuild_by = $1";
        query(self.schema.sql(sql)).bind(definitions.cast_signed()).execute(&mut *self.db).await?;
        Ok(())
    }

    pub async fn note_rebuild(&mut self) -> Result<(), Error> {
        let sql = "
            with done as (update $schema.checkpoint set (rebuild_due, has_old_facts) = (false, false))
            delete from $schema.dead_letters where id = $1";
        query(self.schema.sql(sql)).bind(DeadLetter::OF_MISSED_REBUILD).execute(&mut *self.db).await?;
        Ok(())
    }
}
