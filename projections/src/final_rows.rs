//! Rows that will not change again, written into bare tables by `COPY`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use hookfold_machines::{Announced, Cell, Entity, Id, Movement, kind::ColumnType};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Answer, ChangeRow, Database, DeadLetter, EntityId, Error, EventRow, Fence, PendingFetch, StoredFact, Told,
    bulk::list,
    copy_text::Lines,
    histories::{COLLECTION_PAUSES, HistoryTable, INVOICE_LINES, INVOICE_PERIODS, MOVEMENTS, SUBSCRIPTION_HISTORY},
    schema::quoted,
};

/// All that some whole aggregates leave in the tables.
#[derive(Default)]
pub struct FinalRows {
    pub events: Vec<EventRow>,
    pub facts: Vec<StoredFact>,
    pub entities: Vec<(EntityId, Arc<Entity>)>,
    /// A copy has none of these three, since it tells and asks no one.
    pub announced: HashMap<EntityId, Announced>,
    pub amendments: Vec<(EntityId, Told)>,
    /// In the order of their ids, so that two loads cannot wait for each other.
    pub fetches: Vec<PendingFetch>,
}

/// [`FinalRows`] as Postgres reads them.
#[derive(Default)]
pub struct EncodedRows {
    /// By table: the list of its columns, and its lines.
    tables: BTreeMap<&'static str, (String, Lines)>,
    dead_letters: Vec<DeadLetter>,
    amendments: Vec<(EntityId, Told)>,
    fetches: Vec<PendingFetch>,
    answers: Vec<Answer>,
}

#[derive(Serialize)]
struct ReceivedMovement<'a> {
    #[serde(flatten)]
    movement: &'a Movement,
    received_at: Option<DateTime<Utc>>,
}

impl FinalRows {
    pub fn encode(mut self) -> Result<EncodedRows, Error> {
        let mut encoded = EncodedRows { amendments: self.amendments, fetches: self.fetches, ..EncodedRows::default() };
        encoded.dead_letters.extend(self.events.iter().filter_map(DeadLetter::of_event));
        self.events.iter().for_each(|event| encoded.add_event(event));
        self.facts.iter().for_each(|fact| encoded.add_fact(fact));
        let arrivals: HashMap<_, _> =
            self.events.iter().map(|it| ((&it.source, &it.event_id), it.received_at)).collect();
        for (id, entity) in &self.entities {
            let received = |movement| ReceivedMovement {
                movement,
                received_at: arrivals.get(&(&id.source, &movement.event_id)).copied(),
            };
            encoded.add_row(id, entity);
            encoded.add_milestones(id, entity.reached(), &self.announced.remove(id).unwrap_or_default());
            encoded.add_transitions(id, entity);
            encoded.add_wait(id, entity);
            encoded.add_history(&MOVEMENTS, id, entity.movements().map(received))?;
            encoded.add_history(&SUBSCRIPTION_HISTORY, id, entity.monthly_amounts())?;
            encoded.add_history(&COLLECTION_PAUSES, id, entity.pauses())?;
            encoded.add_history(&INVOICE_LINES, id, entity.lines())?;
            encoded.add_history(&INVOICE_PERIODS, id, entity.periods())?;
        }
        for (removed, announced) in &self.announced {
            encoded.add_milestones(removed, Vec::new(), announced);
        }
        Ok(encoded)
    }
}

impl EncodedRows {
    pub fn of_changes(changes: &[ChangeRow]) -> Self {
        let mut encoded = Self::default();
        changes.iter().for_each(|change| encoded.add_change(change));
        encoded
    }

    /// They settle only the fetches that were loaded before them.
    pub fn of_answers(answers: Vec<Answer>) -> Self {
        Self { answers, ..Self::default() }
    }

    fn lines_of(&mut self, table: &'static str, columns: impl FnOnce() -> String) -> &mut Lines {
        &mut self.tables.entry(table).or_insert_with(|| (columns(), Lines::default())).1
    }

    fn add_event(&mut self, event: &EventRow) {
        let columns = "source, event_id, type, sequence, occurred_at, received_at, outcome, reason, arrived_late";
        self.lines_of("events", || columns.into())
            .text(&event.source)
            .text(event.event_id.as_str())
            .optional(event.kind.as_deref())
            .plain(event.sequence)
            .time(event.occurred_at)
            .time(Some(event.received_at))
            .text(event.outcome.name())
            .optional(event.reason.as_deref())
            .plain(event.arrived_late)
            .end();
    }

    fn add_fact(&mut self, fact: &StoredFact) {
        self.lines_of("facts", || {
            "sequence, position, source, event_id, kind, object_id, parent_id, format, fact".into()
        })
        .plain(fact.sequence)
        .plain(fact.position)
        .text(&fact.source)
        .text(&fact.event_id)
        .text(&fact.kind)
        .text(&fact.object_id)
        .optional(fact.parent_id.as_deref())
        .plain(fact.format)
        .text(&fact.fact)
        .end();
    }

    fn add_row(&mut self, EntityId { source, kind, .. }: &EntityId, entity: &Entity) {
        let columns = || format!("source, {}", list("", entity.row.cells().map(|(column, _)| column.name)));
        let lines = self.lines_of(kind.table(), columns);
        lines.text(source);
        for (column, cell) in entity.row.cells() {
            match cell {
                Cell::Null => lines.optional(None),
                cell if column.column_type == ColumnType::Json => lines.text(&Value::from(cell).to_string()),
                Cell::Text(text) => lines.text(text),
                Cell::Boolean(flag) => lines.plain(flag),
                Cell::Integer(number) => lines.plain(number),
                Cell::Time(time) => lines.time(Some(time.get())),
                Cell::Ids(ids) => lines.list(ids.iter().map(Id::as_str)),
                Cell::Items(_) | Cell::Json(_) => lines.json(&cell.into()),
            };
        }
        lines.end();
    }

    fn add_milestones(&mut self, entity: &EntityId, reached: Vec<&str>, announced: &Announced) {
        self.lines_of("milestones", || "source, kind, id, reached, announced, retracted".into())
            .entity(entity)
            .list(reached)
            .list(announced.states())
            .list(announced.retracted())
            .end();
    }

    fn add_transitions(&mut self, id: &EntityId, entity: &Entity) {
        let lines = self.lines_of("transitions", || "source, kind, id, position, state, occurred_at, event_id".into());
        for (transition, position) in entity.transitions().zip(1..) {
            lines
                .entity(id)
                .plain(position)
                .text(transition.state)
                .time(Some(transition.at.get()))
                .text(transition.event_id.as_str())
                .end();
        }
    }

    fn add_wait(&mut self, id: &EntityId, entity: &Entity) {
        let Some(wait) = entity.wait else { return };
        self.lines_of("awaited_rows", || "source, kind, id, reason, overdue_at, is_test".into())
            .entity(id)
            .text(wait.reason.into())
            .time(Some(wait.overdue_at.get()))
            .plain(entity.row.is_test())
            .end();
    }

    fn add_change(&mut self, change: &ChangeRow) {
        let columns = r#"version, ordinal, source, kind, entity_id, state, first_reached, retracted,
            correction, event_id, "row", previous, recorded_at, traceparent"#;
        self.lines_of("changes", || columns.into())
            .plain(change.version)
            .plain(change.ordinal)
            .text(&change.source)
            .text(&change.kind)
            .text(change.entity_id.as_str())
            .optional(change.state.as_deref())
            .list(&change.first_reached)
            .list(&change.retracted)
            .plain(change.correction)
            .optional(change.event_id.as_ref().map(Id::as_str))
            .optional(change.row.as_deref().map(RawValue::get))
            .optional(change.previous.as_deref().map(RawValue::get))
            .time(Some(change.recorded_at))
            .optional(change.traceparent.as_deref())
            .end();
    }

    fn add_history(
        &mut self,
        table: &HistoryTable,
        entity: &EntityId,
        items: impl Iterator<Item = impl Serialize>,
    ) -> Result<(), Error> {
        for (item, position) in items.zip(1..) {
            let Value::Object(item) = serde_json::to_value(item)? else { continue };
            let lines =
                self.lines_of(table.name, || format!("source, {}, position, {}", table.id, list("", item.keys())));
            lines.text(&entity.source).text(&table.owner(entity).unwrap_or_default()).plain(position);
            item.values().fold(lines, Lines::json).end();
        }
        Ok(())
    }
}

impl Database {
    pub async fn load(&self, fence: &Fence, rows: EncodedRows) -> Result<(), Error> {
        let mut tx = self.begin_loading(fence).await?;
        for (table, (columns, Lines(lines))) in rows.tables.iter().filter(|(_, (_, lines))| !lines.0.is_empty()) {
            let sql = self.schema.sql(&format!("copy $schema.{} ({columns}) from stdin", quoted(table)));
            let mut copy = tx.db.copy_in_raw(&sql.0).await?;
            copy.send(lines.as_bytes()).await?;
            copy.finish().await?;
        }
        tx.add_dead_letters(&rows.dead_letters).await?;
        tx.note_amendments(&rows.amendments).await?;
        tx.write_fetches(&Vec::from_iter(&rows.fetches), &rows.answers).await?;
        tx.commit().await
    }
}
