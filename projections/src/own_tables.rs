//! The tables of users' own projections and machines: made and extended from their descriptions, and dropped only when asked.

use hookfold_machines::{
    Kind,
    kind::{Column, ColumnType},
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection, query, query_as, query_scalar, raw_sql};

use crate::{Database, EntityId, Error, Transaction, bulk::list, row_version, schema::quoted};

/// An `alter table` that waits for an analyst's query holds up the engine behind it.
const BEGIN_DDL: &str = "begin; set local lock_timeout = '2s'; set local client_min_messages = warning";

/// A row of `projections`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnTable {
    pub name: String,
    /// What the engine folds it by.
    pub definition: Option<Value>,
    /// It lacks no older event.
    pub is_filled: bool,
    /// The engine is to fill it. Until then, it announces no state.
    #[serde(default)]
    pub fill_due: bool,
    /// If it announced states under an earlier definition: the last record for which it did.
    #[serde(default)]
    pub held_after: Option<u64>,
}

/// What a table lacks under a new definition.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Filling {
    Complete,
    /// Older events, which `rebuild --only` adds.
    Wanted,
    /// Older states too, so the engine adds them by itself.
    Due,
}

/// What [`Database::make_own_table`] has found and done.
#[derive(Debug, Default)]
pub struct Made {
    pub is_new: bool,
    pub added_columns: Vec<&'static str>,
    /// The table has them, and the definition does not.
    pub unused_columns: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Run {
    /// It fails as the real one would, and changes nothing.
    Trial,
    Real,
}

/// Each column's name and type.
type Shape = Vec<(String, String)>;

/// What the schema has under a name.
struct Found {
    shape: Shape,
    is_projection: bool,
}

impl Found {
    fn of_projection(self, table: &str) -> Result<Shape, Error> {
        if self.shape.is_empty() || self.is_projection { Ok(self.shape) } else { Err(Error::TableTaken(table.into())) }
    }

    /// Nothing lists the tables of machines in Rust, so one is known by its columns.
    fn of_machine(self, kind: Kind) -> Result<Shape, Error> {
        let has = |wanted: &&str| self.shape.iter().any(|(name, _)| name == wanted);
        let telling = if kind.is_derived() { "members" } else { "provider_status" };
        if self.shape.is_empty() || !self.is_projection && [telling, "state_since", "in_doubt"].iter().all(has) {
            return Ok(self.shape);
        }
        if kind.is_derived() {
            return Err(Error::DerivedTableTaken(kind.table()));
        }
        Err(Error::MachineTable(kind, "the schema has something else under its table's name; choose another".into()))
    }
}

impl Database {
    pub async fn own_tables(&self) -> Result<Vec<OwnTable>, Error> {
        self.all(self.select("select to_json(it) from $schema.projections it order by name")).await
    }

    /// Fails unless its table has each of its columns.
    pub async fn check_own_table(&self, kind: Kind) -> Result<(), Error> {
        let shape = self.shape_for(kind, &mut *self.pool.acquire().await?).await?;
        if missing_columns(kind, &shape)?.is_empty() && has_versions(&shape) {
            Ok(())
        } else {
            Err(Error::NoOwnTable(kind))
        }
    }

    /// Makes the table, or adds the columns and indexes that it lacks. Writers carry on meanwhile.
    pub async fn make_own_table(&self, kind: Kind) -> Result<Made, Error> {
        let table = quoted(kind.table());
        let mut tx = self.pool.begin_with(BEGIN_DDL).await?;
        self.lock_schema(&mut tx).await?;
        let shape = self.shape_for(kind, &mut tx).await?;
        let missing = missing_columns(kind, &shape)?;
        let mut sql = Vec::new();
        if shape.is_empty() {
            let columns = missing.iter().copied().map(declaration_of).join(", ");
            sql.push(format!("create table $schema.{table} ({columns}, primary key (source, id))"));
            sql.extend(indexes_of(kind).iter().map(|(_, index)| format!("create index on $schema.{table} {index}")));
            sql.extend(kind.is_projection().then(|| {
                format!(
                    "insert into $schema.projections (name) values ('{kind}')
                 on conflict (name) do update set definition = null, is_filled = false, fill_due = false"
                )
            }));
        } else {
            sql.extend(
                missing.iter().map(|it| format!("alter table $schema.{table} add column {}", declaration_of(it))),
            );
        }
        if !has_versions(&shape) {
            sql.push(format!("alter table $schema.{table} add column {}", row_version::DECLARATION));
            sql.push(format!("comment on column $schema.{table}.row_version is '{}'", row_version::COMMENT));
        }
        raw_sql(self.schema.sql(&sql.join(";"))).execute(&mut *tx).await?;
        self.comment_on(kind, &mut tx).await?;
        tx.commit().await?;
        // A bulk load has dropped them, and builds them itself.
        if self.loaded().await?.is_none() {
            self.add_missing_indexes(kind).await?;
        }

        let unused = shape.iter().map(|(name, _)| name).filter(|name| is_unused(kind, name));
        Ok(Made {
            is_new: shape.is_empty(),
            added_columns: missing.iter().map(|column| column.name).collect(),
            unused_columns: unused.cloned().collect(),
        })
    }

    /// With its history. False if there is no such table.
    pub async fn drop_own_table(&self, name: &str, run: Run) -> Result<bool, Error> {
        let mut tx = self.pool.begin_with(BEGIN_DDL).await?;
        let forget = query(self.schema.sql("delete from $schema.projections where name = $1")).bind(name);
        if forget.execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(false);
        }
        raw_sql(self.schema.sql(&format!("drop table if exists $schema.{}", quoted(name)))).execute(&mut *tx).await?;
        if run == Run::Trial {
            tx.rollback().await?;
            return Ok(true);
        }
        for table in
            ["facts", "transitions", "milestones", "amendments", "parked_objects", "derived_deadlines", "awaited_rows"]
        {
            let sql = format!("delete from $schema.{table} where kind = $1");
            query(self.schema.sql(&sql)).bind(name).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// All or none. Returns the first of them that the table lacks.
    pub async fn drop_own_columns<'a>(
        &self,
        table: &str,
        columns: &[&'a str],
        run: Run,
    ) -> Result<Option<&'a str>, Error> {
        // It may have an index to build on one of them.
        if self.loaded().await?.is_some() {
            return Err(Error::HalfLoaded);
        }
        let mut tx = self.pool.begin_with(BEGIN_DDL).await?;
        let shape = self.shape_of(table, &mut tx).await?.of_projection(table)?;
        for column in columns.iter().unique() {
            if *column == row_version::COLUMN || !shape.iter().any(|(name, _)| name == column) {
                return Ok(Some(column));
            }
            let sql = format!("alter table $schema.{} drop column {}", quoted(table), quoted(column));
            raw_sql(self.schema.sql(&sql)).execute(&mut *tx).await?;
        }
        match run {
            Run::Trial => tx.rollback().await?,
            Run::Real => tx.commit().await?,
        }
        Ok(None)
    }

    /// For a copy, whose tables are emptied anyway: it also drops the columns that no longer fit.
    pub(crate) async fn remake_own_table(&self, kind: Kind) -> Result<(), Error> {
        let shape = self.shape_for(kind, &mut *self.pool.acquire().await?).await?;
        for (name, has) in shape {
            if is_unused(kind, &name) || kind.description().column(&name).is_some_and(|column| sql_type(column) != has)
            {
                let sql = format!("alter table $schema.{} drop column {}", quoted(kind.table()), quoted(&name));
                let mut tx = self.pool.begin_with(BEGIN_DDL).await?;
                raw_sql(self.schema.sql(&sql)).execute(&mut *tx).await?;
                tx.commit().await?;
            }
        }
        self.make_own_table(kind).await.map(drop)
    }

    /// Empty if there is no such table. One that hookfold has not made for this is never touched.
    async fn shape_for(&self, kind: Kind, db: &mut PgConnection) -> Result<Shape, Error> {
        let found = self.shape_of(kind.table(), db).await?;
        if kind.is_projection() { found.of_projection(kind.table()) } else { found.of_machine(kind) }
    }

    async fn shape_of(&self, table: &str, db: &mut PgConnection) -> Result<Found, Error> {
        let sql = "
            select attname::text, format_type(atttypid, null), exists (select from $schema.projections where name = $1)
            from pg_attribute where attrelid = to_regclass(format('$schema.%I', $1::text)) and attnum > 0 and not attisdropped";
        let columns: Vec<(String, String, bool)> = query_as(self.schema.sql(sql)).bind(table).fetch_all(db).await?;
        let is_projection = columns.iter().any(|(.., is_projection)| *is_projection);
        Ok(Found { is_projection, shape: columns.into_iter().map(|(name, sql_type, _)| (name, sql_type)).collect() })
    }

    /// Postgres quotes the comments, which are users' text.
    async fn comment_on(&self, kind: Kind, db: &mut PgConnection) -> Result<(), Error> {
        let sql = "
            select format('comment on table $schema.%I is %L;', $1::text, $2::text)
              || string_agg(format('comment on column $schema.%I.%I is %L;', $1::text, name, about), '')
            from unnest($3::text[], $4::text[]) as it (name, about)";
        let (names, comments): (Vec<_>, Vec<_>) = kind.description().columns().map(|it| (it.name, it.comment)).unzip();
        let statements = query_scalar(self.schema.sql(sql)).bind(kind.table()).bind(kind.description().comment);
        let statements: String = statements.bind(names).bind(comments).fetch_one(&mut *db).await?;
        raw_sql(AssertSqlSafe(statements)).execute(db).await?;
        Ok(())
    }

    async fn add_missing_indexes(&self, kind: Kind) -> Result<(), Error> {
        let sql = "
            select to_json(attname) from pg_index join pg_attribute on (attrelid, attnum) = (indrelid, indkey[0])
            where indrelid = to_regclass(format('$schema.%I', $1::text)) and indisvalid";
        let indexed: Vec<String> = self.all(self.select(sql).bind(kind.table())).await?;
        for (_, index) in indexes_of(kind).iter().filter(|(first, _)| !indexed.iter().any(|name| name == first)) {
            let sql = format!("create index concurrently on $schema.{} {index}", quoted(kind.table()));
            raw_sql(self.schema.sql(&sql)).execute(&self.pool).await?;
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Says what the table is folded by from here on. While there are no events, it lacks nothing.
    pub async fn note_definition(&mut self, kind: Kind, definition: &Value, filling: Filling) -> Result<(), Error> {
        let sql = "
            update $schema.projections
            set definition = $2::json, is_filled = $3 or is_empty, fill_due = $4 and not is_empty,
                held_after = case when fill_due then held_after
                                  when definition is not null then (select sequence from $schema.checkpoint) end
            from (select not exists (select from $schema.events) as is_empty) it where name = $1";
        let update = query(self.schema.sql(sql)).bind(kind.name()).bind(definition.to_string());
        update.bind(filling == Filling::Complete).bind(filling == Filling::Due).execute(&mut *self.db).await?;
        Ok(())
    }

    /// Empties, in the rows of these entities, the columns that their kinds have lost.
    pub async fn clear_unused_columns(&mut self, entities: impl Iterator<Item = &EntityId>) -> Result<(), Error> {
        for (kind, entities) in entities.filter(|it| !it.kind.is_built_in()).into_group_map_by(|it| it.kind) {
            let sql = "
                select attname::text from pg_attribute
                where attrelid = to_regclass(format('$schema.%I', $1::text)) and attnum > 0 and not attisdropped
                  and not attnotnull and attgenerated = ''";
            let mut unused: Vec<String> =
                query_scalar(self.schema.sql(sql)).bind(kind.table()).fetch_all(&mut *self.db).await?;
            unused.retain(|name| is_unused(kind, name));
            if !unused.is_empty() {
                let sql = format!(
                    "update $schema.{} it set {}, row_version = default from json_to_recordset($1::json) as given (source text, id text)
                     where (it.source, it.id) = (given.source, given.id) and num_nonnulls({}) > 0",
                    quoted(kind.table()),
                    unused.iter().map(|name| format!("{} = null", quoted(name))).join(", "),
                    list("it.", &unused)
                );
                self.execute(&sql, &entities).await?;
            }
        }
        Ok(())
    }

    /// These tables have passed over a `rebuild --only`.
    pub async fn note_missed_fill(&mut self, name: &str) -> Result<(), Error> {
        let sql =
            "update $schema.projections set is_filled = false, fill_due = true, held_after = null where name = $1";
        query(self.schema.sql(sql)).bind(name).execute(&mut *self.db).await?;
        Ok(())
    }

    pub async fn note_filled(&mut self, kinds: &[Kind]) -> Result<(), Error> {
        let sql = "update $schema.projections set is_filled = true, fill_due = false
            where name in (select json_array_elements_text($1::json))";
        self.execute(sql, kinds).await
    }
}

fn has_versions(shape: &Shape) -> bool {
    shape.iter().any(|(name, _)| name == row_version::COLUMN)
}

fn is_unused(kind: Kind, column: &str) -> bool {
    column != row_version::COLUMN && kind.description().column(column).is_none()
}

/// In the order of a new table's columns.
fn missing_columns(kind: Kind, shape: &Shape) -> Result<Vec<&'static Column>, Error> {
    let mut missing = Vec::new();
    for column in kind.description().columns() {
        match shape.iter().find(|(name, _)| name == column.name) {
            None => missing.push(column),
            Some((_, has)) if has == sql_type(column) => {}
            Some((_, has)) if !kind.is_projection() => {
                let problem = format!("{} is {has}, and a type cannot change; give the column a new name", column.name);
                return Err(Error::MachineTable(kind, problem));
            }
            Some((_, has)) => {
                return Err(Error::ChangedType { table: kind.table(), column: column.name, has: has.clone() });
            }
        }
    }
    missing.sort_by_key(|column| !["source", "id", "state"].contains(&column.name));
    Ok(missing)
}

fn sql_type(column: &Column) -> &'static str {
    match column.column_type {
        ColumnType::Integer | ColumnType::Money | ColumnType::SignedMoney | ColumnType::Count => "bigint",
        ColumnType::Exponent => "smallint",
        ColumnType::Ids => "text[]",
        ColumnType::Number => "numeric",
        ColumnType::Boolean => "boolean",
        ColumnType::Time => "timestamp with time zone",
        ColumnType::Json | ColumnType::Items => "jsonb",
        _ => "text",
    }
}

fn declaration_of(column: &Column) -> String {
    let is_key = column.column_type == ColumnType::Id || column.name == "source";
    let collation = if is_key { " collate \"C\"" } else { "" };
    let constraint = if column.is_nullable() { "" } else { " not null" };
    format!("{} {}{collation}{constraint}", quoted(column.name), sql_type(column))
}

/// Each with its first column, by which it is recognised.
fn indexes_of(kind: Kind) -> Vec<(&'static str, String)> {
    let mut indexes = vec![("in_doubt", "(in_doubt, updated_at) where in_doubt".to_owned())];
    indexes.push(match kind.description().has_states() {
        true => ("state", "(state, updated_at)".into()),
        false => ("updated_at", "(updated_at)".into()),
    });
    for column in kind.description().columns().filter(|column| column.is_indexed) {
        indexes.push((column.name, format!("({0}) where {0} is not null", quoted(column.name))));
    }
    indexes
}
