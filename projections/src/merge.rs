//! Compares the live tables with a rebuild's scratch tables, which stand at the same checkpoint.
//!
//! `$scratch` is the scratch schema. Only what differs is written, and no table is locked, so readers carry on.

use futures_util::TryStreamExt;
use hookfold_machines::Kind;
use itertools::Itertools;
use sqlx::{query, query_as, query_scalar, raw_sql, types::Json};

use crate::{
    Columns, Counts, Database, EntityId, Error, Transaction, histories::HISTORY_TABLES, rows::as_folded, schema::quoted,
};

/// These statements read whole tables, unlike those of the fold.
const WHOLE_TABLES: &str = "
    set local enable_seqscan = on; set local enable_bitmapscan = on;
    set local enable_hashjoin = on; set local enable_mergejoin = on;
    set local work_mem = '64MB'";

/// A column that only a newer release has is no difference, and nor is the filling of an added one.
/// The live table may not be migrated yet. The plain comparison goes first, since it is cheaper.
fn rows_differ(kind: Kind) -> String {
    let added = kind.description().columns().filter(|column| column.is_added());
    let unfilled = added
        .map(|column| format!("case when to_jsonb(live.*) -> '{0}' = 'null' then '{0}' end", column.name))
        .join(", ");
    format!(
        "live.id is null or rebuilt.id is null or to_jsonb(live.*) <> to_jsonb(rebuilt.*)
         and to_jsonb(rebuilt.*) || (to_jsonb(live.*) - array[{unfilled}]) <> to_jsonb(rebuilt.*)"
    )
}

/// A row as it is and as it would be. `None` means that there is no row.
#[derive(Debug)]
pub struct Difference {
    pub entity: EntityId,
    pub before: Option<Columns>,
    pub after: Option<Columns>,
}

/// Keeps the checkpoint where it is, for as long as it lives.
pub struct Pause {
    tx: sqlx::Transaction<'static, sqlx::Postgres>,
    pub sequence: u64,
    /// The tables also hold events past the checkpoint, which have overtaken a slow aggregate.
    pub is_ahead: bool,
}

impl Database {
    pub async fn pause(&self) -> Result<Pause, Error> {
        let mut tx = self.pool.begin_with(crate::transaction::BEGIN).await?;
        let sql = "select sequence from $schema.checkpoint for share";
        let sequence: i64 = query_scalar(self.schema.sql(sql)).fetch_one(&mut *tx).await?;
        let sql = "select coalesce(max(sequence), 0) from $schema.events";
        let newest: i64 = query_scalar(self.schema.sql(sql)).fetch_one(&mut *tx).await?;
        Ok(Pause { tx, sequence: sequence.cast_unsigned(), is_ahead: newest > sequence })
    }

    /// Ends the pause as soon as it has a snapshot, and hands over each row that differs in it.
    pub async fn differences<E: From<Error>>(
        &self,
        pause: Pause,
        mut each: impl FnMut(Difference) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut tx =
            self.pool.begin_with("begin isolation level repeatable read read only").await.map_err(Error::from)?;
        let sql = "select from $schema.checkpoint join $scratch.checkpoint using (sequence)";
        let level = query(self.schema.sql(sql)).fetch_optional(&mut *tx).await.map_err(Error::from)?;
        level.ok_or_else(|| Error::CopyInUse(self.schema.scratch()))?;
        pause.tx.rollback().await.map_err(Error::from)?;

        for kind in &Kind::in_force() {
            let sql = format!(
                "select json_build_object('source', source, 'kind', '{kind}', 'id', id), to_jsonb(live.*), to_jsonb(rebuilt.*)
                 from $schema.{table} live full join $scratch.{table} rebuilt using (source, id)
                 where {differ}
                 order by source, id",
                table = quoted(kind.table()),
                differ = rows_differ(*kind)
            );
            let mut rows = query_as(self.schema.sql(&sql)).fetch(&mut *tx);
            while let Some((Json(entity), before, after)) = rows.try_next().await.map_err(Error::from)? {
                let columns = |row: Option<Json<Columns>>| row.map(|Json(row)| as_folded(*kind, row));
                each(Difference { entity, before: columns(before), after: columns(after) })?;
            }
        }
        Ok(())
    }

    /// How many rows differ from the scratch tables, for each source but these.
    pub async fn differences_beyond(&self, sources: &[&str]) -> Result<Counts, Error> {
        let of_kind = |kind: &Kind| {
            format!(
                "select source
                 from (select * from $schema.{table} where source <> all($1)) live
                   full join (select * from $scratch.{table} where source <> all($1)) rebuilt using (source, id)
                 where {differ}",
                table = quoted(kind.table()),
                differ = rows_differ(*kind)
            )
        };
        let rows = Kind::in_force().iter().map(of_kind).join(" union all ");
        let sql = format!("select json_build_array(source, count(*)) from ({rows}) it group by source");
        Ok(self.all_afresh::<(String, u64)>(self.select(&sql).bind(sources)).await?.into_iter().collect())
    }

    /// How many of the events that the scratch tables should have, only the live ones know.
    pub async fn events_missing_from_scratch(&self) -> Result<u64, Error> {
        let sql = "
            select to_json(count(*)) from $schema.events live
            where sequence <= (select sequence from $scratch.checkpoint)
              and not exists (select from $scratch.events where (source, event_id) = (live.source, live.event_id))";
        Ok(self.all_afresh(self.select(sql)).await?.pop().unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Takes over the scratch tables' events, facts and dead letters, and notes the entities that differ.
    pub async fn merge_events(&mut self, at: u64) -> Result<Counts, Error> {
        self.merge(at, None).await
    }

    /// As [`Transaction::merge_events`]. With `only`, it takes over the facts of that kind, and nothing else.
    pub async fn merge(&mut self, at: u64, only: Option<Kind>) -> Result<Counts, Error> {
        let sql = "select from $scratch.checkpoint where sequence = $1 for share";
        let level = query(self.schema.sql(sql)).bind(at.cast_signed()).fetch_optional(&mut *self.db).await?;
        level.ok_or_else(|| Error::CopyInUse(self.schema.scratch()))?;
        raw_sql(WHOLE_TABLES).execute(&mut *self.db).await?;

        let mut events = 0;
        if only.is_none() {
            let same_event = "to_jsonb(live.*) = to_jsonb(rebuilt.*) and live.sequence = rebuilt.sequence";
            events = self.mirror("events", "true", same_event).await?;
            self.mirror("dead_letters", "kind = 'event'", "(live.id, live.reason) = (rebuilt.id, rebuilt.reason)")
                .await?;
        }
        let in_scope = only.map_or("true".into(), |kind| format!("kind = '{kind}'"));
        let same_fact = "(live.sequence, live.position, live.format) = (rebuilt.sequence, rebuilt.position, rebuilt.format)
            and (live.source, live.event_id, live.kind, live.object_id) = (rebuilt.source, rebuilt.event_id, rebuilt.kind, rebuilt.object_id)
            and live.parent_id is not distinct from rebuilt.parent_id and live.fact = rebuilt.fact";
        self.mirror("facts", &in_scope, same_fact).await?;
        // By today's definitions, more may turn out to be an erased person's.
        for table in ["overwrites", "erasures"] {
            let sql = format!("insert into $schema.{table} select * from $scratch.{table} on conflict do nothing");
            raw_sql(self.schema.sql(&sql)).execute(&mut *self.db).await?;
        }

        let differing = |table: &str, key: &str, id: &str, kind: &str, compared: &str| {
            let [live, rebuilt] = ["live", "rebuilt"].map(|side| compared.replace("$side", side));
            let table = quoted(table);
            format!(
                "select source, {kind}, {id} from $schema.{table} live full join $scratch.{table} rebuilt using ({key})
                 where {live} is distinct from {rebuilt}"
            )
        };
        let kinds = only.map_or_else(Kind::in_force, |kind| vec![kind]);
        let rows = kinds
            .iter()
            .map(|kind| differing(kind.table(), "source, id", "id", &format!("'{kind}'"), "to_jsonb($side.*)"));
        let histories = HISTORY_TABLES.iter().filter(|table| only.is_none() || table.kind.is_none()).map(|table| {
            let kind = table.kind.map_or("kind".into(), |kind| format!("'{kind}'"));
            differing(table.name, &table.key().join(", "), table.id, &kind, "to_jsonb($side.*)")
        });
        let reached = differing("milestones", "source, kind, id", "id", "kind", "coalesce($side.reached, '{}')");
        let sql = format!(
            "declare differing no scroll cursor for
             select to_json(it) from ({}) as it (source, kind, id) where {in_scope} order by source, kind, id",
            rows.chain(histories).chain([reached]).join(" union ")
        );
        raw_sql(self.schema.sql(&sql)).execute(&mut *self.db).await?;
        raw_sql(crate::transaction::BY_KEY).execute(&mut *self.db).await?;
        Ok([("events".into(), events)].into_iter().filter(|(_, count)| *count > 0).collect())
    }

    /// The next entities that [`Transaction::merge_events`] noted.
    pub async fn next_differing(&mut self) -> Result<Vec<EntityId>, Error> {
        let page: Vec<Json<_>> =
            query_scalar("fetch 500 from differing").persistent(false).fetch_all(&mut *self.db).await?;
        Ok(page.into_iter().map(|Json(entity)| entity).collect())
    }

    /// Makes the rows in `scope` those of the scratch table, and counts the ones written.
    async fn mirror(&mut self, table: &str, scope: &str, same: &str) -> Result<u64, Error> {
        let delete = format!(
            "delete from $schema.{table} live where {scope} and not exists (select from $scratch.{table} rebuilt where {same})"
        );
        raw_sql(self.schema.sql(&delete)).execute(&mut *self.db).await?;
        let insert = format!(
            "insert into $schema.{table} select * from $scratch.{table} rebuilt
             where {scope} and not exists (select from $schema.{table} live where {same})"
        );
        Ok(raw_sql(self.schema.sql(&insert)).execute(&mut *self.db).await?.rows_affected())
    }
}
