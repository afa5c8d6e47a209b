//! Writes what a batch of events has changed, in one statement for each table.

use std::{collections::BTreeMap, sync::Arc};

use hookfold_machines::{Announced, Entity, Id, Kind, Rejection};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    Answer, ChangeRow, DeadLetter, EntityId, Error, EventRow, FactRow, LiveSource, Parking, PendingFetch, Sourced,
    Transaction, bulk::Versions,
};

#[derive(Default)]
pub struct Writes {
    /// A dead one also becomes a dead letter.
    pub events: Vec<EventRow>,
    /// New verdicts on events that were judged before, by source and id.
    pub verdicts: BTreeMap<(String, Id), Option<Rejection>>,
    pub facts: Vec<FactRow>,
    pub entities: BTreeMap<EntityId, EntityWrite>,
    pub changes: Vec<ChangeRow>,
    /// By id.
    pub fetches: BTreeMap<String, PendingFetch>,
    pub answers: Vec<Answer>,
    pub live_sources: Vec<LiveSource>,
    pub parked: BTreeMap<EntityId, Parking>,
}

pub struct EntityWrite {
    /// What the tables hold, so that only the difference is written.
    pub before: Option<Arc<Entity>>,
    /// `None` removes the row.
    pub after: Option<Arc<Entity>>,
    pub announced: Announced,
    /// The tables may hold anything, so `before` says nothing.
    pub is_correction: bool,
}

/// The columns of two structs, side by side.
#[derive(Serialize)]
struct Both<A, B> {
    #[serde(flatten)]
    left: A,
    #[serde(flatten)]
    right: B,
}

impl Transaction<'_> {
    pub async fn write(&mut self, writes: &Writes) -> Result<(), Error> {
        self.note_billing(&writes.entities).await?;
        self.append_events(&writes.events).await?;
        self.append_facts(&writes.facts).await?;
        self.add_dead_letters(&writes.events.iter().filter_map(DeadLetter::of_event).collect_vec()).await?;
        self.write_verdicts(&writes.verdicts).await?;
        let kinds = writes.entities.keys().map(|entity| entity.kind).unique().collect_vec();
        for kind in kinds {
            self.write_rows(kind, &writes.entities).await?;
        }
        self.write_histories(&writes.entities).await?;
        self.write_milestones(&writes.entities).await?;
        self.write_waits(&writes.entities).await?;
        self.write_fetches(&writes.fetches.values().collect_vec(), &writes.answers).await?;
        self.note_live_sources(&writes.live_sources).await?;
        self.park(writes.parked.iter()).await?;
        self.append_changes(&writes.changes).await
    }

    async fn write_verdicts(&mut self, verdicts: &BTreeMap<(String, Id), Option<Rejection>>) -> Result<(), Error> {
        let sql = "
            update $schema.events set row_version = default, reason = given.reason, outcome = case
              when given.reason is not null then 'rejected' when arrived_late then 'late' else 'applied' end
            from (select it->>0, it->>1, it->>2 from json_array_elements($1::json) it) as given (source, event_id, reason)
            where (events.source, events.event_id) = (given.source, given.event_id)
              and events.reason is distinct from given.reason";
        let rows = verdicts.iter().map(|((source, id), verdict)| (source, id, verdict.map(Rejection::name)));
        self.execute(sql, &rows.collect_vec()).await
    }

    async fn write_rows(&mut self, kind: Kind, entities: &BTreeMap<EntityId, EntityWrite>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Key<'a> {
            source: &'a str,
            id: &'a Id,
        }
        let mut kept = Vec::new();
        let mut removed = Vec::new();
        for (entity, write) in entities.iter().filter(|(entity, _)| entity.kind == kind) {
            kept.extend(write.after.as_ref().map(|after| Sourced { source: &entity.source, row: &after.row }));
            if write.after.is_none() {
                removed.push(Key { source: &entity.source, id: &entity.id });
            }
        }
        self.delete(kind.table(), &["source", "id"], &removed).await?;
        self.upsert_with(kind.table(), &["source", "id"], &kept, Versions::Kept, None).await
    }

    async fn write_milestones(&mut self, entities: &BTreeMap<EntityId, EntityWrite>) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Milestones<'a> {
            reached: Vec<&'static str>,
            #[serde(flatten)]
            announced: &'a Announced,
        }
        let rows = entities.iter().map(|(entity, write)| {
            let reached = write.after.as_deref().map(Entity::reached).unwrap_or_default();
            Both { left: entity, right: Milestones { reached, announced: &write.announced } }
        });
        self.upsert("milestones", &["source", "kind", "id"], &rows.collect_vec()).await
    }
}
