//! Makes the live tables what a rebuild's scratch tables are. `$scratch` is the scratch schema.
//!
//! The whole tables are compared first, beside the live engine. What differed is then merged in short transactions,
//! between live batches: first the events and facts, and then the rows. No table is locked, so readers carry on.

use futures_util::future::try_join;
use hookfold_machines::{Kind, Kinds};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, query, query_scalar, raw_sql, types::Json};

use crate::{
    Counts, Database, EntityId, Error, Schema, Transaction, bulk::list, histories::HISTORY_TABLES, rows::EntityName,
    schema::quoted, select::afresh, transaction::BEGIN,
};

/// These statements may read whole tables, unlike those of the fold.
const ANY_PLAN: &str = "
    set local enable_seqscan = on; set local enable_bitmapscan = on;
    set local enable_hashjoin = on; set local enable_mergejoin = on;
    set local work_mem = '64MB'; set local jit = off";

const EVENT: [&str; 8] =
    ["source", "event_id", "type", "occurred_at", "received_at", "outcome", "reason", "arrived_late"];
const FACT: [&str; 6] = ["source", "event_id", "object_id", "parent_id", "format", "fact"];
const HOLDS_BACK: &str = "kind in (select name from $schema.projections where fill_due) and not reached <@ announced";
const FACT_KEY: [&str; 3] = ["sequence", "position", "kind"];

/// A merge that is under way. It is stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Merging {
    /// Of the record that asked for it.
    pub sequence: u64,
    /// The id of the scratch tables.
    pub copy: String,
    /// The one projection that it is for.
    pub only: Option<String>,
    /// The sequence of the definitions that the scratch tables were folded by.
    pub definitions: u64,
    /// The record at which they stand.
    pub compared: u64,
    /// Later records, up to this one, have no states that are still held back.
    pub swept: u64,
    /// How many parts of it are done.
    pub parts: u64,
    /// What it has changed so far.
    pub counts: Counts,
}

/// What is merged: everything, or the facts and rows of one projection.
#[derive(Clone, Copy)]
struct Scope(Option<Kind>);

impl Scope {
    /// A condition on a table that has every kind.
    fn condition(self) -> String {
        self.0.map_or("true".into(), |kind| format!("kind = '{kind}'"))
    }

    /// Notes the records up to `through` whose event or facts differ.
    fn compare_records(self, through: u64) -> String {
        let facts = format!("sequence <= {through} and {}", self.condition());
        let facts = differing("facts", &facts, "sequence", &FACT_KEY, &FACT);
        let events = differing("events", &format!("sequence <= {through}"), "sequence", &["sequence"], &EVENT);
        let letters = format!("kind = 'event' and sequence <= {through}");
        let letters = differing("dead_letters", &letters, "sequence", &["sequence"], &["reason"]);
        let others = [events, letters].into_iter().filter(|_| self.0.is_none());
        let queries = [facts].into_iter().chain(others).join(" union ");
        format!(
            "{} as {queries}; alter table $scratch.differing_records add primary key (sequence)",
            create_afresh("differing_records")
        )
    }

    /// Notes the entities whose row or history differs.
    fn compare_entities(self, kinds: &Kinds) -> String {
        let mut queries = Vec::new();
        for kind in kinds.iter().filter(|kind| self.0.is_none_or(|only| only == **kind)) {
            let columns = kind.description().columns().map(|column| column.name).collect_vec();
            queries.push(differing(
                kind.table(),
                "true",
                &format!("source, '{kind}', id"),
                &["source", "id"],
                &columns,
            ));
        }
        for table in HISTORY_TABLES.iter().filter(|table| self.0.is_none() || table.kind.is_none()) {
            let entity = format!("source, {}", table.entity());
            queries.push(differing(table.name, &self.condition(), &entity, &table.key(), table.values));
        }
        let has_states = format!("reached <> '{{}}' and {}", self.condition());
        queries.push(differing("milestones", &has_states, "source, kind, id", &["source", "kind", "id"], &["reached"]));
        let waits = ["reason", "overdue_at", "is_test"];
        queries.push(differing(
            "awaited_rows",
            &self.condition(),
            "source, kind, id",
            &["source", "kind", "id"],
            &waits,
        ));
        // A machine that lacked its history has held its states back, in rows that may be right already.
        queries.push(format!(
            "select source, kind, id from $schema.milestones where {HOLDS_BACK} and {}",
            self.condition()
        ));
        format!(
            "{} (source, kind, id) as {}; alter table $scratch.differing_entities add primary key (source, kind, id)",
            create_afresh("differing_entities"),
            queries.join(" union ")
        )
    }
}

/// A rebuild that failed after its comparison has left the table behind.
fn create_afresh(table: &str) -> String {
    format!(
        "set local client_min_messages = warning; drop table if exists $scratch.{table}; create table $scratch.{table}"
    )
}

/// One of `values` is never null, so a missing row differs too.
fn differing(table: &str, condition: &str, result: &str, key: &[&str], values: &[&str]) -> String {
    let table = quoted(table);
    format!(
        "select {result} from (select * from $schema.{table} where {condition}) live
           full join (select * from $scratch.{table} where {condition}) rebuilt using ({})
         where row({}) is distinct from row({})",
        list("", key),
        list("live.", values),
        list("rebuilt.", values)
    )
}

async fn run(schema: &Schema, db: &mut PgConnection, sql: &str) -> Result<u64, Error> {
    Ok(raw_sql(schema.sql(sql)).execute(db).await?.rows_affected())
}

impl Database {
    /// Notes what differs from the scratch tables, which stand at `through`. These tables must have come as far.
    pub async fn compare_with_scratch(&self, through: u64, only: Option<Kind>) -> Result<(), Error> {
        let compare = |sql: String| async move {
            let mut tx = self.pool.begin_with(BEGIN).await?;
            run(&self.schema, &mut tx, &format!("{ANY_PLAN}; {sql}")).await?;
            Ok::<_, Error>(tx.commit().await?)
        };
        try_join(compare(Scope(only).compare_records(through)), compare(Scope(only).compare_entities(&self.kinds())))
            .await?;

        // An aggregate with other facts may give other rows by the time that they are merged.
        let objects_in = |schema| {
            format!(
                "select source, kind, object_id from {schema}.facts
                 where sequence in (table $scratch.differing_records) and {}",
                Scope(only).condition()
            )
        };
        let objects = ["$schema", "$scratch"].map(objects_in).join(" union ");
        let kinds = self.kinds().iter().map(|kind| format!("'{kind}'")).join(", ");
        // A machine that has been dropped may have left rows of its history.
        let add = format!(
            "insert into $scratch.differing_entities {objects} on conflict do nothing;
             delete from $scratch.differing_entities where kind not in ({kinds})"
        );
        compare(format!("analyze $scratch.differing_records; {add}")).await
    }

    pub async fn merging(&self) -> Result<Option<Merging>, Error> {
        self.all(self.select("select merging from $schema.checkpoint where merging is not null"))
            .await
            .map(|mut it| it.pop())
    }

    /// Whether an erasure has come after this record.
    pub async fn has_erased_since(&self, sequence: u64) -> Result<bool, Error> {
        let sql = "select to_json(exists (select from $schema.commands where sequence > $1 and command = 'erase'))";
        Ok(self.all(self.select(sql).bind(sequence.cast_signed())).await?.pop().unwrap_or_default())
    }
}

impl Transaction<'_> {
    pub async fn note_merging(&mut self, merging: Option<&Merging>) -> Result<(), Error> {
        query(self.schema.sql("update $schema.checkpoint set merging = $1"))
            .bind(merging.map(Json))
            .execute(&mut *self.db)
            .await?;
        Ok(())
    }

    /// Keeps the scratch tables as they are until the commit. Fails if they are no longer those of `merging`.
    pub async fn hold_scratch(&mut self, merging: &Merging) -> Result<(), Error> {
        let sql = "select from $scratch.checkpoint where copy_id = $1 for share";
        let found = query(self.schema.sql(sql)).bind(&merging.copy).fetch_optional(&mut *self.db).await?;
        found.map(drop).ok_or_else(|| Error::CopyInUse(self.schema.scratch()))
    }

    /// Takes over the events, facts and dead letters of the next records that differ. Returns how many events that has
    /// changed, or `None` if no record is left.
    pub async fn merge_records(&mut self, only: Option<Kind>, limit: u16) -> Result<Option<u64>, Error> {
        let sql = "
            delete from $scratch.differing_records
            where sequence in (select sequence from $scratch.differing_records order by 1 limit $1)
            returning to_json(sequence)";
        let sequences: Vec<i64> =
            afresh(query_scalar(self.schema.sql(sql)).bind(i64::from(limit)), &mut self.db).await?;
        if sequences.is_empty() {
            return Ok(None);
        }
        let in_records = format!("sequence = any('{{{}}}')", sequences.iter().join(","));
        let facts = format!("{in_records} and {}", Scope(only).condition());
        self.mirror("facts", &facts, &FACT_KEY, &FACT).await?;
        if only.is_some() {
            return Ok(Some(0));
        }
        self.mirror("dead_letters", &format!("{in_records} and kind = 'event'"), &["sequence", "kind"], &["reason"])
            .await?;
        // The scratch tables know of no dismissal since the comparison.
        let dismissed = format!(
            "delete from $schema.dead_letters where {in_records} and id in (select id from $schema.dismissed_letters)"
        );
        run(self.schema, &mut self.db, &dismissed).await?;
        let changed = self.mirror("events", &in_records, &["sequence"], &EVENT).await?;
        // A row that was copied has the version of the scratch tables.
        run(self.schema, &mut self.db, &format!("update $schema.events set row_version = default where {in_records}"))
            .await?;
        Ok(Some(changed))
    }

    /// Takes the next entities that may differ off the list.
    pub async fn next_differing(&mut self, limit: u16) -> Result<Vec<EntityId>, Error> {
        let sql = "
            delete from $scratch.differing_entities it
            where (source, kind, id) in (select * from $scratch.differing_entities order by 1, 2, 3 limit $1)
            returning to_json(it)";
        let next: Vec<EntityName> =
            afresh(query_scalar(self.schema.sql(sql)).bind(i64::from(limit)), &mut self.db).await?;
        Ok(next.into_iter().filter_map(|entity| entity.among(&self.kinds)).collect())
    }

    /// The rows of machines that are being filled, whose states these records have held back.
    pub async fn held_back(&mut self, only: Option<Kind>, after: u64, through: u64) -> Result<Vec<EntityId>, Error> {
        let sql = format!(
            "select to_json(it) from (
               select distinct source, kind, object_id as id from $schema.facts
               where sequence > $1 and sequence <= $2 and kind in (select name from $schema.projections where fill_due) and {}) it
             where exists (select from $schema.milestones where (source, kind, id) = (it.source, it.kind, it.id) and {HOLDS_BACK})",
            Scope(only).condition()
        );
        let query = query_scalar(self.schema.sql(&sql)).bind(after.cast_signed()).bind(through.cast_signed());
        self.entities(query).await
    }

    /// By today's definitions, more may turn out to be an erased person's.
    pub async fn merge_erasures(&mut self) -> Result<(), Error> {
        let sql = "
            insert into $schema.overwrites select * from $scratch.overwrites on conflict do nothing;
            insert into $schema.erasures select * from $scratch.erasures on conflict do nothing";
        run(self.schema, &mut self.db, sql).await.map(drop)
    }

    /// Makes the rows in `scope` those of the scratch table, in place. Counts the ones that are new or changed.
    async fn mirror(&mut self, table: &str, scope: &str, key: &[&str], values: &[&str]) -> Result<u64, Error> {
        let same_key = format!("({}) = ({})", list("live.", key), list("rebuilt.", key));
        let rebuilt = format!("(select * from $scratch.{table} where {scope}) rebuilt");
        let new_values = list("rebuilt.", values);
        let delete = format!(
            "delete from $schema.{table} live where {scope} and not exists (select from $scratch.{table} rebuilt where {same_key})"
        );
        let update = format!(
            "update $schema.{table} live set ({}) = row({new_values}) from {rebuilt}
             where {same_key} and row({}) is distinct from row({new_values})",
            list("", values),
            list("live.", values)
        );
        let insert = format!(
            "insert into $schema.{table} select * from {rebuilt} where not exists (select from $schema.{table} live where {same_key})"
        );
        run(self.schema, &mut self.db, &delete).await?;
        Ok(run(self.schema, &mut self.db, &update).await? + run(self.schema, &mut self.db, &insert).await?)
    }
}
