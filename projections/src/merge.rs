//! Makes the live tables what a rebuild's scratch tables are. `$scratch` is the scratch schema.
//!
//! The whole tables are compared first, beside the live engine. The merge itself, for which the engine pauses, looks
//! only at what differed then and at the records since. No table is locked, so readers carry on.

use futures_util::future::try_join;
use hookfold_machines::Kind;
use itertools::Itertools;
use sqlx::{PgConnection, query, query_scalar, raw_sql, types::Json};

use crate::{
    Counts, Database, EntityId, Error, Schema, Transaction,
    bulk::list,
    histories::HISTORY_TABLES,
    schema::quoted,
    transaction::{BEGIN, BY_KEY},
};

/// These statements may read whole tables, unlike those of the fold.
const ANY_PLAN: &str = "
    set local enable_seqscan = on; set local enable_bitmapscan = on;
    set local enable_hashjoin = on; set local enable_mergejoin = on;
    set local work_mem = '64MB'; set local jit = off";

const EVENT: [&str; 8] =
    ["source", "event_id", "type", "occurred_at", "received_at", "outcome", "reason", "arrived_late"];
const FACT: [&str; 6] = ["source", "event_id", "object_id", "parent_id", "format", "fact"];
const FACT_KEY: [&str; 3] = ["sequence", "position", "kind"];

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
        let queries = [facts].into_iter().chain(self.0.is_none().then_some(events)).join(" union ");
        format!("{} as {queries}", create_afresh("differing_records"))
    }

    /// Notes the entities whose row or history differs.
    fn compare_entities(self) -> String {
        let mut queries = Vec::new();
        for kind in self.0.map_or_else(Kind::in_force, |kind| vec![kind]) {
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
            let kind = table.kind.map_or("kind".into(), |kind| format!("'{kind}'"));
            let entity = format!("source, {kind}, {}", table.id);
            queries.push(differing(table.name, &self.condition(), &entity, &table.key(), table.values));
        }
        let has_states = format!("reached <> '{{}}' and {}", self.condition());
        queries.push(differing("milestones", &has_states, "source, kind, id", &["source", "kind", "id"], &["reached"]));
        format!("{} (source, kind, id) as {}", create_afresh("differing_entities"), queries.join(" union "))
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
        try_join(compare(Scope(only).compare_records(through)), compare(Scope(only).compare_entities())).await.map(drop)
    }
}

impl Transaction<'_> {
    /// Takes over the events, facts and dead letters of the scratch tables, which stand at `at`, and notes the
    /// entities that may differ. They were compared through `compared`.
    pub async fn merge(&mut self, compared: u64, at: u64, only: Option<Kind>) -> Result<Counts, Error> {
        let sql = "select from $scratch.checkpoint where sequence = $1 for share";
        let level = query(self.schema.sql(sql)).bind(at.cast_signed()).fetch_optional(&mut *self.db).await?;
        level.ok_or_else(|| Error::CopyInUse(self.schema.scratch()))?;
        let since = format!(
            "{ANY_PLAN}; insert into $scratch.differing_records select generate_series({compared} + 1, {at});
             analyze $scratch.differing_records"
        );
        run(self.schema, &mut self.db, &since).await?;

        let in_records = "sequence in (table $scratch.differing_records)";
        let mut events = 0;
        if only.is_none() {
            events = self.mirror("events", in_records, &["sequence"], &EVENT, None).await?;
            self.mirror("dead_letters", "kind = 'event'", &["id"], &["reason"], None).await?;
        }
        // An aggregate with other facts may have given other rows since the comparison.
        let note_objects =
            "insert into $scratch.differing_entities select distinct source, kind, object_id from written";
        let in_scope = format!("{in_records} and {}", Scope(only).condition());
        self.mirror("facts", &in_scope, &FACT_KEY, &FACT, Some(note_objects)).await?;

        // A machine that lacked its history has held its states back, in rows that may be right already.
        let held_back = format!(
            "insert into $scratch.differing_entities select source, kind, id from $schema.milestones
             where kind in (select name from $schema.projections where fill_due) and {} and not reached <@ announced",
            Scope(only).condition()
        );
        run(self.schema, &mut self.db, &held_back).await?;

        // By today's definitions, more may turn out to be an erased person's.
        let sql = "
            insert into $schema.overwrites select * from $scratch.overwrites on conflict do nothing;
            insert into $schema.erasures select * from $scratch.erasures on conflict do nothing;
            declare differing no scroll cursor for
            select to_json(it) from (select distinct * from $scratch.differing_entities order by 1, 2, 3) it";
        run(self.schema, &mut self.db, &format!("{sql}; {BY_KEY}")).await?;
        Ok([("events".into(), events)].into_iter().filter(|(_, count)| *count > 0).collect())
    }

    /// The next entities that [`Transaction::merge`] noted.
    pub async fn next_differing(&mut self) -> Result<Vec<EntityId>, Error> {
        let page: Vec<Json<_>> =
            query_scalar("fetch 500 from differing").persistent(false).fetch_all(&mut *self.db).await?;
        Ok(page.into_iter().map(|Json(entity)| entity).collect())
    }

    /// Makes the rows in `scope` those of the scratch table, and counts the ones inserted. `then` reads the rows
    /// that were deleted or inserted as `written`.
    async fn mirror(
        &mut self,
        table: &str,
        scope: &str,
        key: &[&str],
        values: &[&str],
        then: Option<&str>,
    ) -> Result<u64, Error> {
        let same = format!(
            "row({}) = row({}) and row({}) is not distinct from row({})",
            list("live.", key),
            list("rebuilt.", key),
            list("live.", values),
            list("rebuilt.", values)
        );
        let delete = format!(
            "delete from $schema.{table} live where {scope} and not exists (select from $scratch.{table} rebuilt where {same})"
        );
        let insert = format!(
            "insert into $schema.{table} select * from $scratch.{table} rebuilt
             where {scope} and not exists (select from $schema.{table} live where {same})"
        );
        let mut count = 0;
        for write in [delete, insert] {
            let sql = then.map_or(write.clone(), |then| format!("with written as ({write} returning *) {then}"));
            count = run(self.schema, &mut self.db, &sql).await?;
        }
        Ok(count)
    }
}
