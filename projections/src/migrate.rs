//! Brings the schema up to date, and tells whether this release can use it.

use hookfold_machines::kind::is_reserved;
use hookfold_migrations::{ALL, BILLING_RULES, PROJECTIONS, ROW_VERSIONS, VIEWS};
use sqlx::{PgConnection, query, query_as, query_scalar, raw_sql};

use crate::{Database, Error};

impl Database {
    /// Applies the missing migrations, all or none, and returns their names.
    pub async fn migrate(&self) -> Result<Vec<&'static str>, Error> {
        self.migrate_as(false).await
    }

    pub(crate) async fn migrate_as(&self, as_copy: bool) -> Result<Vec<&'static str>, Error> {
        let mut tx = self.pool.begin().await?;
        let encoding: String = query_scalar("select current_setting('server_encoding')").fetch_one(&mut *tx).await?;
        if encoding != "UTF8" {
            return Err(Error::Encoding(encoding));
        }
        self.lock_schema(&mut tx).await?;

        // `if not exists` would ask for a right that a role with a schema made for it need not have.
        let name = self.schema.to_string();
        let exists = query("select from pg_namespace where nspname = $1").bind(&name).fetch_optional(&mut *tx).await?;
        if exists.is_none() {
            raw_sql(self.schema.sql("create schema $schema")).execute(&mut *tx).await?;
        }
        let prepare = "
            set local search_path = $schema;
            set local client_min_messages = warning;
            set local lock_timeout = '30s';
            create table if not exists migrations (
              version integer primary key,
              name text not null,
              needs_version integer not null,
              applied_at timestamptz not null default now()
            );
            comment on table migrations is 'Internal. The migrations that have been applied.'";
        raw_sql(self.schema.sql(prepare)).execute(&mut *tx).await?;

        let (version, needed) = query_as(self.schema.sql(VERSIONS)).fetch_one(&mut *tx).await?;
        refuse_newer(needed)?;
        if (PROJECTIONS..latest_version()).contains(&version) {
            let names: Vec<String> = query_scalar("select name from projections").fetch_all(&mut *tx).await?;
            if let Some(name) = names.into_iter().find(|name| is_reserved(name)) {
                return Err(Error::NameNeeded(name));
            }
        }
        if (PROJECTIONS..ROW_VERSIONS).contains(&version) {
            let sql = "select name from projections join pg_attribute on attrelid = to_regclass(quote_ident(name))
                       where attname = 'row_version'";
            if let Some(table) = query_scalar(sql).fetch_optional(&mut *tx).await? {
                return Err(Error::FieldNameNeeded(table));
            }
        }
        let mut applied = Vec::new();
        for migration in ALL.iter().filter(|migration| migration.version > version) {
            raw_sql(migration.sql).execute(&mut *tx).await?;
            query(self.schema.sql("insert into $schema.migrations (version, name, needs_version) values ($1, $2, $3)"))
                .bind(migration.version)
                .bind(migration.name)
                .bind(migration.needs_version)
                .execute(&mut *tx)
                .await?;
            applied.push(migration.name);
        }
        if as_copy {
            let sql = "update $schema.checkpoint set is_copy = true where $1";
            query(self.schema.sql(sql)).bind(version == 0).execute(&mut *tx).await?;
            // Fails before the commit, so that live tables are not even migrated.
            let is_copy =
                query(self.schema.sql("select from $schema.checkpoint where is_copy")).fetch_optional(&mut *tx).await?;
            is_copy.ok_or_else(|| Error::NotACopy(self.schema.clone()))?;
        }
        // A newer release's views stay.
        if version <= latest_version() {
            self.replace_views(&mut tx).await?;
        }
        let mut tx = self.transaction(tx);
        if (1..BILLING_RULES).contains(&version) {
            tx.fill_invoice_periods().await?;
            tx.note_all_billing().await?;
        }
        tx.commit().await?;
        Ok(applied)
    }

    /// Only those that have changed, since each has to wait for whoever is reading it.
    async fn replace_views(&self, db: &mut PgConnection) -> Result<(), Error> {
        let note = "insert into $schema.view_files as it values ($1, $2) on conflict (name) do update set sql = $2 where it.sql <> $2";
        for (name, sql) in VIEWS {
            if query(self.schema.sql(note)).bind(name).bind(sql).execute(&mut *db).await?.rows_affected() > 0 {
                raw_sql(*sql).execute(&mut *db).await?;
            }
        }
        Ok(())
    }

    /// Until the transaction ends, no one else makes or drops the schema's tables.
    pub(crate) async fn lock_schema(&self, db: &mut PgConnection) -> Result<(), Error> {
        let sql = "select pg_advisory_xact_lock(hashtext('hookfold ' || $1))";
        query(sql).bind(self.schema.to_string()).execute(db).await?;
        Ok(())
    }

    pub async fn check_schema(&self) -> Result<(), Error> {
        let (version, needed): (i32, _) = query_as(self.schema.sql(VERSIONS)).fetch_one(&self.pool).await?;
        refuse_newer(needed)?;
        if version < latest_version() { Err(Error::NotMigrated) } else { Ok(()) }
    }
}

const VERSIONS: &str = "select coalesce(max(version), 0), coalesce(max(needs_version), 0) from $schema.migrations";

fn latest_version() -> i32 {
    ALL.last().map_or(0, |migration| migration.version)
}

fn refuse_newer(needed: i32) -> Result<(), Error> {
    if needed > latest_version() { Err(Error::NewerSchema) } else { Ok(()) }
}
