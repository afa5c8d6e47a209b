//! Drops the indexes before empty tables are loaded in bulk, and builds them afterwards.
//!
//! Invariant: an index's definition is in `dropped_indexes` for as long as the index is gone, so a rebuild
//! that is killed loses none.

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use sqlx::{AssertSqlSafe, PgConnection, query, query_as, query_scalar, raw_sql};

use crate::{Database, Error, Fence, Transaction, copies::loaded_tables, row_version, transaction::BEGIN};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Indexes {
    All,
    /// Enough for scratch tables, which no one queries.
    ThoseOfTheFold,
}

impl Database {
    /// Several of these may be open while the lease is renewed. None can be while the tables are emptied.
    pub(crate) async fn begin_loading(&self, fence: &Fence) -> Result<Transaction<'_>, Error> {
        let version = row_version::take(0);
        let begin =
            format!("{BEGIN}; set local maintenance_work_mem = '128MB'; select {version} from $schema.checkpoint");
        let mut db = self.pool.begin_with(self.schema.sql(&begin)).await?;
        let sql = "select is_copy, coalesce(holder = $1, false) and (is_copy or loaded is not null) from $schema.checkpoint for key share";
        match query_as(self.schema.sql(sql)).bind(fence.holder()).fetch_one(&mut *db).await? {
            // A copy can be made again.
            (true, true) => _ = raw_sql("set local synchronous_commit = off").execute(&mut *db).await?,
            (false, true) => {}
            (true, false) => return Err(Error::CopyInUse(self.schema.clone())),
            (false, false) => return Err(Error::LeaseLost),
        }
        Ok(self.transaction(db))
    }

    pub async fn drop_indexes(&self, fence: &Fence) -> Result<(), Error> {
        let mut tx = self.begin_loading(fence).await?;
        let sql = "
            set local client_min_messages = warning;
            set local search_path = '';
            create table if not exists $schema.dropped_indexes (
              name text primary key, of_table text, is_of_fold boolean, build text, attach text);
            comment on table $schema.dropped_indexes is 'Internal. Indexes that a rebuild has yet to build.'";
        raw_sql(self.schema.sql(sql)).execute(&mut *tx.db).await?;
        // A key that an analyst's view or table depends on stays.
        let sql = "
            with found as (
              select indexrelid::regclass::text as name, indrelid::regclass::text as of_table, conname, contype,
                indisunique or relname = 'facts' as is_of_fold, pg_get_indexdef(indexrelid) as build
              from pg_index join pg_class on pg_class.oid = indrelid
                left join pg_constraint key on (conindid, conrelid) = (indexrelid, indrelid)
              where relnamespace = '$schema'::regnamespace and relname = any($1) and coalesce(contype, 'p') in ('p', 'u')
                and not exists (select from pg_depend where refobjid in (key.oid, indexrelid) and deptype = 'n')),
            noted as (
              insert into $schema.dropped_indexes
              select name, of_table, is_of_fold, build, 'alter table ' || of_table || ' add '
                || case contype when 'p' then 'primary key' when 'u' then 'unique' end || ' using index ' || quote_ident(conname)
              from found)
            select string_agg(coalesce(
              'alter table ' || of_table || ' drop constraint ' || quote_ident(conname), 'drop index ' || name), ';')
            from found";
        let drops: Option<String> =
            query_scalar(self.schema.sql(sql)).bind(loaded_tables(&self.kinds())).fetch_one(&mut *tx.db).await?;
        raw_sql(AssertSqlSafe(drops.unwrap_or_default())).execute(&mut *tx.db).await?;
        tx.commit().await
    }

    /// Builds up to `at_once` side by side, those of the largest tables first.
    pub async fn restore_indexes(&self, fence: &Fence, which: Indexes, at_once: usize) -> Result<(), Error> {
        let sql = "
            select name, build from $schema.dropped_indexes
            where is_of_fold or $1 order by pg_relation_size(of_table::regclass) desc";
        let due: Vec<(String, String)> =
            query_as(self.schema.sql(sql)).bind(which == Indexes::All).fetch_all(&self.pool).await?;
        let build = |(name, build): (String, String)| async move {
            let mut tx = self.begin_loading(fence).await?;
            raw_sql(AssertSqlSafe(build)).execute(&mut *tx.db).await?;
            let sql = "update $schema.dropped_indexes set build = null where name = $1";
            query(self.schema.sql(sql)).bind(name).execute(&mut *tx.db).await?;
            tx.commit().await
        };
        stream::iter(due).map(Ok).try_for_each_concurrent(at_once, build).boxed().await?;

        // Last, since this locks a whole table.
        let mut tx = self.begin_loading(fence).await?;
        let sql = "with done as (delete from $schema.dropped_indexes where build is null returning attach)
                   select string_agg(attach, ';') from done";
        let attach: Option<String> = query_scalar(self.schema.sql(sql)).fetch_one(&mut *tx.db).await?;
        raw_sql(AssertSqlSafe(attach.unwrap_or_default())).execute(&mut *tx.db).await?;
        if which == Indexes::All {
            raw_sql(self.schema.sql("drop table $schema.dropped_indexes")).execute(&mut *tx.db).await?;
        }
        tx.commit().await
    }

    /// Empties the tables whose indexes a rebuild has left unbuilt, and gives them back.
    pub(crate) async fn mend_indexes(&self, db: &mut PgConnection) -> Result<(), Error> {
        let exists = query_scalar(self.schema.sql("select to_regclass('$schema.dropped_indexes') is not null"));
        if !exists.fetch_one(&mut *db).await? {
            return Ok(());
        }
        let sql = "
            select concat('truncate ' || string_agg(distinct of_table, ', ') || ';', string_agg(concat(build, ';', attach), ';'))
            from $schema.dropped_indexes where to_regclass(of_table) is not null";
        let statements: String = query_scalar(self.schema.sql(sql)).fetch_one(&mut *db).await?;
        raw_sql(AssertSqlSafe(statements)).execute(&mut *db).await?;
        raw_sql(self.schema.sql("drop table $schema.dropped_indexes")).execute(db).await?;
        Ok(())
    }
}
