//! The three tables that grow with every event. They hold most of the bytes, so their rows travel as one
//! typed array a column, which Postgres need not parse.

use hookfold_machines::{Fact, Id};
use itertools::Itertools;
use serde_json::value::RawValue;
use sqlx::query;

use crate::{ChangeRow, Error, EventRow, FactRow, Transaction};

fn column<'a, R, V>(rows: &'a [R], value: impl Fn(&'a R) -> V) -> Vec<V> {
    rows.iter().map(value).collect()
}

impl Transaction<'_> {
    pub(crate) async fn append_events(&mut self, rows: &[EventRow]) -> Result<(), Error> {
        let sql = "
            insert into $schema.events
                (source, event_id, type, sequence, occurred_at, received_at, outcome, reason, arrived_late)
            select
                unnest($1), unnest($2), unnest($3), unnest($4), unnest($5),
                unnest($6), unnest($7), unnest($8), unnest($9)";
        if !rows.is_empty() {
            query(self.schema.sql(sql))
                .bind(column(rows, |it| it.source.as_str()))
                .bind(column(rows, |it| it.event_id.as_str()))
                .bind(column(rows, |it| it.kind.as_deref()))
                .bind(column(rows, |it| it.sequence.cast_signed()))
                .bind(column(rows, |it| it.occurred_at))
                .bind(column(rows, |it| it.received_at))
                .bind(column(rows, |it| it.outcome.name()))
                .bind(column(rows, |it| it.reason.as_deref()))
                .bind(column(rows, |it| it.arrived_late))
                .execute(&mut *self.db)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn append_facts(&mut self, rows: &[FactRow]) -> Result<(), Error> {
        let sql = "
            insert into $schema.facts (sequence, position, source, event_id, kind, object_id, parent_id, fact, format)
            select unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), $9";
        if !rows.is_empty() {
            let facts: Vec<_> = rows.iter().map(|it| it.fact.to_stored()).try_collect()?;
            query(self.schema.sql(sql))
                .bind(column(rows, |it| it.sequence.cast_signed()))
                .bind(column(rows, |it| it.position as i64))
                .bind(column(rows, |it| it.source.as_str()))
                .bind(column(rows, |it| it.event_id.as_str()))
                .bind(column(rows, |it| it.fact.key().kind.name()))
                .bind(column(rows, |it| it.fact.id.as_str()))
                .bind(column(rows, |it| it.fact.parent_id().map(Id::as_str)))
                .bind(facts)
                .bind(Fact::FORMAT)
                .execute(&mut *self.db)
                .await?;
        }
        Ok(())
    }

    /// The outbox must grow in the order of the cursors, since its readers never look back.
    pub async fn append_changes(&mut self, rows: &[ChangeRow]) -> Result<(), Error> {
        self.insert_changes("changes", rows).await
    }

    pub(crate) async fn insert_changes(&mut self, table: &str, rows: &[ChangeRow]) -> Result<(), Error> {
        // An array cannot hold lists of different lengths, so each list of states is joined.
        let sql = r#"
            insert into $schema.$table (
                version, ordinal, source, kind, entity_id, state, first_reached, retracted,
                correction, event_id, "row", previous, recorded_at, traceparent)
            select
                unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6),
                string_to_array(unnest($7), ' '), string_to_array(unnest($8), ' '),
                unnest($9), unnest($10), unnest($11)::jsonb, unnest($12)::jsonb, unnest($13), unnest($14)"#;
        if !rows.is_empty() {
            query(self.schema.sql(&sql.replace("$table", table)))
                .bind(column(rows, |it| it.version.cast_signed()))
                .bind(column(rows, |it| it.ordinal.cast_signed()))
                .bind(column(rows, |it| it.source.as_str()))
                .bind(column(rows, |it| it.kind.as_str()))
                .bind(column(rows, |it| it.entity_id.as_str()))
                .bind(column(rows, |it| it.state.as_deref()))
                .bind(column(rows, |it| it.first_reached.join(" ")))
                .bind(column(rows, |it| it.retracted.join(" ")))
                .bind(column(rows, |it| it.correction))
                .bind(column(rows, |it| it.event_id.as_ref().map(Id::as_str)))
                .bind(column(rows, |it| it.row.as_deref().map(RawValue::get)))
                .bind(column(rows, |it| it.previous.as_deref().map(RawValue::get)))
                .bind(column(rows, |it| it.recorded_at))
                .bind(column(rows, |it| it.traceparent.as_deref()))
                .execute(&mut *self.db)
                .await?;
        }
        Ok(())
    }
}
