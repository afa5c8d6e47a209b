//! What live tables hold beside the rows: what services were told of each entity, and what the provider is to be asked.
//!
//! Invariant: it comes out as in `feed/refill.rs`, for a batch that holds the whole of each aggregate.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use hookfold_machines::{Announced, Entity, Fact, Horizon, Id, Key, Kind, PublicRow, Update};
use hookfold_projections::{ChangeRow, EntityId, FinalRows, Told};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::placing::{Placing, Stores};
use crate::{
    feed::is_amendment_owed,
    fold::refetch_policy::{Asker, Fetches},
    sources::Definitions,
};

/// Of a source's kind, as of a record.
type HorizonAt = dyn Fn(&str, Kind, u64) -> Horizon + Send + Sync;

/// What lost tables are filled again by.
pub(crate) struct Recovery {
    pub definitions: Arc<Definitions>,
    /// The feed's stream has dropped the changes of the records up to here.
    pub dropped_through: u64,
    pub horizon_at: Box<HorizonAt>,
}

/// Some published changes of one entity, summed up.
#[derive(Serialize, Deserialize)]
pub(super) struct Published {
    source: String,
    kind: String,
    id: Id,
    announced: Announced,
    /// The JSON of the last one's row.
    row: Option<String>,
}

impl Published {
    /// `changes` are in the feed's order.
    pub fn of(EntityId { source, kind, id }: EntityId, changes: &[&ChangeRow]) -> Self {
        let mut announced = Announced::default();
        changes.iter().for_each(|change| announced.note(&change.first_reached, &change.retracted));
        let row = changes.last().and_then(|last| last.row.as_ref()).map(|row| row.get().into());
        Self { source, kind: kind.name().into(), id, announced, row }
    }
}

/// Of one partition.
pub(super) struct Dealings<'a> {
    recovery: &'a Recovery,
    announced: HashMap<EntityId, Announced>,
    /// The row of each entity's last dropped change.
    dropped: HashMap<EntityId, Option<Arc<Entity>>>,
    /// Whether the dropped changes of a long aggregate are still to be worked out.
    has_parked: bool,
    /// The events of each machine's row that came before its definition. Their states are on no feed.
    history: HashSet<(EntityId, Id)>,
    published: Vec<Published>,
    fetches: Fetches,
    /// The last event of each root that may ask for its rows, with its own fact.
    askers: HashMap<EntityId, (Asker, Fact)>,
}

impl<'a> Dealings<'a> {
    pub fn new(recovery: &'a Recovery) -> Self {
        Self {
            recovery,
            announced: HashMap::new(),
            dropped: HashMap::new(),
            has_parked: false,
            history: HashSet::new(),
            published: Vec::new(),
            fetches: Fetches::new(),
            askers: HashMap::new(),
        }
    }

    /// As [`Placing::place`]. No one can tell any more what a dropped change said, so it is taken to be what would be
    /// said now.
    pub fn place(&mut self, stores: &mut Stores, event: &Placing) -> bool {
        let Placing { source, sequence, event_id, facts } = *event;
        self.note_history(event);
        if sequence > self.recovery.dropped_through {
            self.settle_parked(stores);
            return event.place(stores);
        }
        let store = event.store(stores);
        // As the lane does, it takes all of a long aggregate's late events in one pass.
        if facts.iter().any(|fact| store.needs_long_pass(fact) || fact.keys().any(|key| store.is_parked(&key))) {
            facts.iter().flat_map(Fact::keys).for_each(|key| store.park(key));
            self.has_parked = true;
            return store.place(event_id, facts);
        }
        let effect = store.apply(event_id, facts);
        self.announce(source, sequence, effect.updates);
        effect.late
    }

    fn note_history(&mut self, event: &Placing) {
        let projections = &self.recovery.definitions.projections;
        for key in event.facts.iter().map(Fact::key) {
            let is_machine = key.kind.is_projection() && key.kind.description().has_states();
            if is_machine && !projections.is_news(key.kind, event.sequence) {
                self.history.insert((EntityId::new(event.source, key), event.event_id.clone()));
            }
        }
    }

    fn settle_parked(&mut self, stores: &mut Stores) {
        if std::mem::take(&mut self.has_parked) {
            for (source, store) in stores {
                self.announce(source, self.recovery.dropped_through, store.settle_all().updates);
            }
        }
    }

    fn announce(&mut self, source: &str, sequence: u64, updates: Vec<Update>) {
        for update in updates {
            let entity = EntityId::new(source, update.key.clone());
            let horizon = (self.recovery.horizon_at)(source, entity.kind, sequence);
            if update.announce_by_reference(self.announced.entry(entity.clone()).or_default(), horizon).is_some() {
                self.dropped.insert(entity, update.after);
            }
        }
    }

    pub fn note_published(&mut self, published: Published) {
        self.published.push(published);
    }

    /// `own` is the event's first fact.
    pub fn note_asker(&mut self, asker: Asker, own: Option<&Fact>) {
        asker.ask_for_own(&mut self.fetches);
        if let Some(own) = own.filter(|_| !asker.is_answer) {
            self.askers.insert(EntityId::new(&asker.source, own.root()), (asker, own.clone()));
        }
    }

    /// Once every event is in. A row that has been settled since needs no fetch, so only the final rows ask.
    pub fn finish_folding(&mut self, stores: &mut Stores) {
        self.settle_parked(stores);
        for (asker, own) in self.askers.values() {
            let api = self.recovery.definitions.provider(&asker.provider).and_then(|provider| provider.api());
            if let Some((api, store)) = api.zip(stores.get_mut(&asker.source)) {
                asker.ask_for_unsettled(api, store, own, &mut self.fetches);
            }
        }
    }

    /// `rows` have their entities.
    pub fn add_to(self, rows: &mut FinalRows) {
        let Self { recovery, mut announced, mut dropped, history, published, fetches, .. } = self;
        let mut last_published = HashMap::new();
        for Published { source, kind, id, announced: more, row } in published {
            let Some(kind) = recovery.definitions.catalog().kinds().named(&kind) else { continue };
            let entity = EntityId::new(&source, Key { kind, id });
            announced.entry(entity.clone()).or_default().absorb(&more, &[]);
            last_published.insert(entity, row);
        }

        let with_rows: HashSet<_> = rows.entities.iter().map(|(entity, _)| entity).collect();
        let removed = announced.keys().filter(|entity| !with_rows.contains(entity)).cloned().collect_vec();
        let standing = rows.entities.iter().map(|(entity, after)| (entity, Some(&**after)));
        for (entity, after) in standing.chain(removed.iter().map(|entity| (entity, None))) {
            let told: Told = match last_published.remove(entity) {
                Some(row) => row.and_then(|row| serde_json::from_str(&row).ok()),
                None => dropped.remove(entity).flatten().map(|told| {
                    let mut columns = PublicRow(&told.row).to_columns();
                    columns.insert("source".into(), entity.source.as_str().into());
                    columns
                }),
            };
            let memory = announced.entry(entity.clone()).or_default();
            if is_amendment_owed(entity, &told, after, memory, &recovery.definitions) {
                // A live event may come before the amendment.
                if let Some(after) = after {
                    memory.note_history(after, |event_id| history.contains(&(entity.clone(), event_id.clone())));
                }
                rows.amendments.push((entity.clone(), told));
            }
        }
        rows.announced = announced;
        rows.fetches = fetches.into_values().collect();
    }
}
