//! What a replay or a correction reads and writes, beyond what the fold does.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, Utc};
use hookfold_machines::Kind;
use itertools::Itertools;
use serde_json::json;
use sqlx::{query, query_as, query_scalar, types::Json};

use crate::{
    Columns, Database, DeadLetter, EntityId, Error, EventRow, FactRow, Outcome, Transaction,
    bulk::Versions,
    load::{WANTED, for_entities},
    rows::as_folded,
    schema::quoted,
};

/// Changed rows, by table.
pub type Counts = BTreeMap<String, u64>;

/// An empty list allows everything.
#[derive(Debug, Clone, Default)]
pub struct EventFilter {
    pub sources: Vec<String>,
    pub event_ids: Vec<String>,
    pub received_since: Option<DateTime<Utc>>,
    pub received_until: Option<DateTime<Utc>>,
}

impl Database {
    /// The sequences of the matching events, in order.
    pub async fn sequences(&self, filter: &EventFilter, after: u64, limit: usize) -> Result<Vec<u64>, Error> {
        let sql = "
            select to_json(sequence) from $schema.events
            where sequence > $1
              and (cardinality($2::text[]) = 0 or source = any($2)) and (cardinality($3::text[]) = 0 or event_id = any($3))
              and ($4::timestamptz is null or received_at >= $4) and ($5::timestamptz is null or received_at <= $5)
            order by sequence limit $6";
        let query = self.select(sql).bind(after.cast_signed()).bind(&filter.sources).bind(&filter.event_ids);
        self.all_afresh(query.bind(filter.received_since).bind(filter.received_until).bind(limit as i64)).await
    }

    /// `None` if the command had no effect in this database.
    pub async fn result_of(&self, command: u64) -> Result<Option<Counts>, Error> {
        let sql = "select result from $schema.commands where sequence = $1";
        Ok(self.all(self.select(sql).bind(command.cast_signed())).await?.pop())
    }
}

impl Transaction<'_> {
    /// The events whose first copies these records are, by sequence.
    pub async fn events_at(&mut self, sequences: &[u64]) -> Result<HashMap<u64, EventRow>, Error> {
        let sql = "
            select to_json(found) from unnest($1::bigint[]) as wanted (sequence),
              lateral (select * from $schema.events where sequence = wanted.sequence offset 0) as found";
        let rows: Vec<Json<EventRow>> =
            query_scalar(self.schema.sql(sql)).bind(signed(sequences)).fetch_all(&mut *self.db).await?;
        Ok(rows.into_iter().map(|Json(row)| (row.sequence, row)).collect())
    }

    /// The objects that the stored facts of these records are about, and their parents.
    pub async fn objects_at(&mut self, sequences: &[u64]) -> Result<HashSet<EntityId>, Error> {
        let sql = "
            select json_build_object('source', source, 'kind', object.kind, 'id', object.id)
            from unnest($1::bigint[]) as wanted (sequence),
              lateral (select * from $schema.facts where sequence = wanted.sequence offset 0) as found,
              lateral (values (found.kind, object_id), ('payment', parent_id)) as object (kind, id)
            where object.id is not null";
        Ok(self.entities(query_scalar(self.schema.sql(sql)).bind(signed(sequences))).await?.into_iter().collect())
    }

    /// The rows as they stand, less `source`.
    pub async fn rows(&mut self, entities: &HashSet<EntityId>) -> Result<HashMap<EntityId, Columns>, Error> {
        let of_kind = |kind: Kind| {
            let table = quoted(kind.table());
            format!(
                "select to_json(wanted.*), to_jsonb(it.*) - 'source' from {WANTED},
                   lateral (select * from $schema.{table} where (source, id) = (wanted.source, wanted.id) offset 0) as it
                 where wanted.kind = '{kind}'"
            )
        };
        let sql = self.kinds.iter().copied().map(of_kind).join(" union all ");
        let mut rows = self.by_entity(for_entities(query_as(self.schema.sql(&sql)), entities)).await?;
        for (entity, row) in &mut rows {
            *row = as_folded(entity.kind, std::mem::take(row));
        }
        Ok(rows)
    }

    /// Records what the events now decode to, each given with its row as it was, and drops their old facts.
    pub async fn revise_events(&mut self, events: &[(EventRow, EventRow)]) -> Result<(), Error> {
        let revised = events.iter().map(|(_, now)| now).collect_vec();
        self.upsert_with("events", &["source", "event_id"], &revised, Versions::Kept, None).await?;
        self.delete("facts", &["sequence"], &revised).await?;

        let (was_dead, was_not): (Vec<_>, Vec<_>) = events.iter().partition(|(was, _)| was.outcome == Outcome::Dead);
        let healed = was_dead.iter().filter(|(_, now)| now.outcome != Outcome::Dead);
        self.delete("dead_letters", &["id"], &healed.filter_map(|(was, _)| DeadLetter::of_event(was)).collect_vec())
            .await?;
        // A letter that was dismissed stays so.
        let sql = "
            update $schema.dead_letters it set reason = given.reason
            from json_populate_recordset(null::$schema.dead_letters, $1::json) given
            where it.id = given.id and it.reason <> given.reason";
        self.execute(sql, &was_dead.iter().filter_map(|(_, now)| DeadLetter::of_event(now)).collect_vec()).await?;
        self.add_dead_letters(&was_not.iter().filter_map(|(_, now)| DeadLetter::of_event(now)).collect_vec()).await
    }

    /// For the dead event of this record, if its reason is `old`.
    pub async fn replace_reason(&mut self, sequence: u64, old: &str, new: &str) -> Result<(), Error> {
        let sql = "
            with event as (update $schema.events set reason = $3, row_version = default where sequence = $1 and reason = $2)
            update $schema.dead_letters set reason = $3 where sequence = $1 and reason = $2";
        query(self.schema.sql(sql)).bind(sequence.cast_signed()).bind(old).bind(new).execute(&mut *self.db).await?;
        Ok(())
    }

    /// Puts `facts` in place of all that is stored for these records.
    pub async fn replace_facts(&mut self, sequences: &[u64], facts: &[FactRow]) -> Result<(), Error> {
        self.delete("facts", &["sequence"], &sequences.iter().map(|it| json!({"sequence": it})).collect_vec()).await?;
        self.append_facts(facts).await
    }

    pub async fn note_command(
        &mut self,
        sequence: u64,
        name: &str,
        at: DateTime<Utc>,
        result: &Counts,
    ) -> Result<(), Error> {
        self.upsert(
            "commands",
            &["sequence"],
            &[json!({"sequence": sequence, "command": name, "recorded_at": at, "result": result})],
        )
        .await
    }
}

fn signed(sequences: &[u64]) -> Vec<i64> {
    sequences.iter().copied().map(u64::cast_signed).collect()
}
