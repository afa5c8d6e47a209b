//! Rows that will not change again, written into a copy's bare tables by `COPY`.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    sync::Arc,
};

use chrono::{DateTime, SecondsFormat, Utc};
use hookfold_machines::{Cell, Entity, Id, Kind, Movement, kind::ColumnType};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Database, DeadLetter, EntityId, Error, EventRow, Fence, StoredFact,
    bulk::list,
    histories::{COLLECTION_PAUSES, HistoryTable, INVOICE_LINES, INVOICE_PERIODS, MOVEMENTS, SUBSCRIPTION_HISTORY},
    schema::quoted,
};

/// All that some whole aggregates leave in the tables.
#[derive(Default)]
pub struct FinalRows {
    pub events: Vec<EventRow>,
    pub facts: Vec<StoredFact>,
    pub entities: Vec<(EntityId, Arc<Entity>)>,
}

/// [`FinalRows`] as Postgres reads them.
#[derive(Default)]
pub struct EncodedRows {
    /// By table: the list of its columns, and its lines.
    tables: BTreeMap<&'static str, (String, Lines)>,
    dead_letters: Vec<DeadLetter>,
}

#[derive(Serialize)]
struct ReceivedMovement<'a> {
    #[serde(flatten)]
    movement: &'a Movement,
    received_at: Option<DateTime<Utc>>,
}

impl FinalRows {
    pub fn encode(self) -> Result<EncodedRows, Error> {
        let mut encoded = EncodedRows::default();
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
            encoded.add_states(id, entity);
            encoded.add_wait(id, entity);
            encoded.add_history(&MOVEMENTS, id, entity.movements().map(received))?;
            encoded.add_history(&SUBSCRIPTION_HISTORY, id, entity.monthly_amounts())?;
            encoded.add_history(&COLLECTION_PAUSES, id, entity.pauses())?;
            encoded.add_history(&INVOICE_LINES, id, entity.lines())?;
            encoded.add_history(&INVOICE_PERIODS, id, entity.periods())?;
        }
        Ok(encoded)
    }
}

impl EncodedRows {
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

    /// A copy announces nothing.
    fn add_states(&mut self, EntityId { source, kind, id }: &EntityId, entity: &Entity) {
        let start = |lines: &mut Lines, kind: &Kind| _ = lines.text(source).text(kind.name()).text(id.as_str());
        let lines = self.lines_of("milestones", || "source, kind, id, reached, announced, retracted".into());
        start(lines, kind);
        lines.list(entity.reached()).text("{}").text("{}").end();

        let lines = self.lines_of("transitions", || "source, kind, id, position, state, occurred_at, event_id".into());
        for (transition, position) in entity.transitions().zip(1..) {
            start(lines, kind);
            lines
                .plain(position)
                .text(transition.state)
                .time(Some(transition.at.get()))
                .text(transition.event_id.as_str())
                .end();
        }
    }

    fn add_wait(&mut self, EntityId { source, kind, id }: &EntityId, entity: &Entity) {
        let Some(wait) = entity.wait else { return };
        self.lines_of("awaited_rows", || "source, kind, id, reason, overdue_at, is_test".into())
            .text(source)
            .text(kind.name())
            .text(id.as_str())
            .text(wait.reason.into())
            .time(Some(wait.overdue_at.get()))
            .plain(entity.row.is_test())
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
    /// For a copy.
    pub async fn load(&self, fence: &Fence, rows: EncodedRows) -> Result<(), Error> {
        let mut tx = self.begin_loading(fence).await?;
        for (table, (columns, Lines(lines))) in rows.tables.iter().filter(|(_, (_, lines))| !lines.0.is_empty()) {
            let sql = self.schema.sql(&format!("copy $schema.{} ({columns}) from stdin", quoted(table)));
            let mut copy = tx.db.copy_in_raw(&sql.0).await?;
            copy.send(lines.as_bytes()).await?;
            copy.finish().await?;
        }
        tx.add_dead_letters(&rows.dead_letters).await?;
        tx.commit().await
    }
}

/// `COPY`'s text format: a tab after each value, but a line feed after the last.
#[derive(Default)]
struct Lines(String);

impl Lines {
    fn text(&mut self, text: &str) -> &mut Self {
        if text.bytes().any(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
            return self
                .plain(text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r"));
        }
        self.0.push_str(text);
        self.0.push('\t');
        self
    }

    /// For what needs no escape.
    fn plain(&mut self, value: impl std::fmt::Display) -> &mut Self {
        // Writing to a string cannot fail.
        write!(self.0, "{value}\t").ok();
        self
    }

    fn optional(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.text(text),
            None => self.plain("\\N"),
        }
    }

    fn time(&mut self, time: Option<DateTime<Utc>>) -> &mut Self {
        self.optional(time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true)).as_deref())
    }

    fn list<'a>(&mut self, items: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let mut items =
            items.into_iter().map(|item| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")));
        self.text(&format!("{{{}}}", items.join(",")))
    }

    fn json(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.optional(None),
            Value::String(text) => self.text(text),
            other => self.text(&other.to_string()),
        }
    }

    fn end(&mut self) {
        self.0.pop();
        self.0.push('\n');
    }
}
