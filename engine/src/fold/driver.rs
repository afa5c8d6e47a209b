//! Folds a batch of events into what must be written.
//!
//! The caller does the reading in between: [`RecordedEvents::objects_to_load`] says which stored facts are needed,
//! [`FoldInput::fold`] folds, and [`FoldedBatch::work_out_changes`] needs what services have been told so far.
//!
//! Invariant: each event is worked out by itself, in its aggregate's order in the log, so that no row and no
//! change depends on where a batch ends.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use hookfold_log::SourceName;
use hookfold_machines::{Announced, Horizon, Id, Kind, Update};
use hookfold_projections::{EntityId, EntityWrite, Writes};
use hookfold_providers::Meaning;

use super::{
    batch::{AggregateName, Batch},
    cause::Cause,
    cutoff::Cutoff,
    facts::{Aggregates, LoadedFact},
    refetch_policy,
};
use crate::{
    records::Decoded,
    sources::{Refetch, Sources},
};

/// Events that are in the tables already.
#[derive(Default)]
pub(crate) struct RecordedEvents(HashSet<(SourceName, Id)>);

impl RecordedEvents {
    /// The events of `batch` that `is_recorded` holds for.
    pub fn among(batch: &Batch, is_recorded: impl Fn(&Decoded) -> bool) -> Self {
        Self(batch.events.iter().filter(|event| is_recorded(event)).map(|event| Self::key_of(event)).collect())
    }

    pub fn contains(&self, event: &Decoded) -> bool {
        self.0.contains(&Self::key_of(event))
    }

    /// The objects whose aggregates must be loaded before `batch` is folded.
    pub fn objects_to_load(&self, batch: &Batch, kept: &Aggregates) -> HashSet<EntityId> {
        batch
            .events
            .iter()
            .filter(|event| !self.contains(event))
            .flat_map(|event| event.objects())
            .filter(|object| !kept.holds(object))
            .collect()
    }

    /// False for a duplicate.
    pub fn insert(&mut self, event: &Decoded) -> bool {
        self.0.insert(Self::key_of(event))
    }

    fn key_of(event: &Decoded) -> (SourceName, Id) {
        (event.source.clone(), event.id.clone())
    }
}

/// All that a batch is folded from.
pub(crate) struct FoldInput {
    pub batch: Batch,
    pub recorded: RecordedEvents,
    /// The aggregates that earlier batches have left in memory.
    pub kept: Aggregates,
    /// The facts of its other aggregates.
    pub loaded: Vec<LoadedFact>,
    pub cutoff: Option<Cutoff>,
}

#[derive(Default)]
pub(crate) struct FoldedBatch {
    /// The events that there was time for, duplicates too.
    pub done: Vec<Arc<Decoded>>,
    pub slow: HashSet<AggregateName>,
    pub writes: Writes,
    /// What the next batch may start from, once the writes are committed.
    pub kept: Aggregates,
    updates: Vec<(Arc<Decoded>, Update)>,
}

impl FoldInput {
    pub fn fold(self, sources: &Sources) -> FoldedBatch {
        let Self { batch, mut recorded, kept, loaded, cutoff } = self;
        let Batch { events, mut budget } = batch;
        let mut folded = FoldedBatch { kept, ..FoldedBatch::default() };
        folded.kept.load(loaded);
        for event in events {
            if !budget.admits(&event, folded.kept.of(&event.source)) {
                continue;
            }
            let is_first_copy = recorded.insert(&event);
            if is_first_copy && cutoff.is_none_or(|cutoff| cutoff.admits(&event.row())) {
                let began = Instant::now();
                folded.apply(&event, sources.refetch_policy(&event.source));
                budget.note_time(&event, began.elapsed());
            }
            folded.done.push(event);
        }
        folded.kept.keep_long();
        folded.slow = budget.into_slow();
        folded
    }
}

impl FoldedBatch {
    fn apply(&mut self, event: &Arc<Decoded>, policy: Refetch) {
        let mut row = event.row();
        let store = self.kept.of_mut(&event.source);
        if let Meaning::Facts(facts) = &event.event.meaning {
            store.seek(row.sequence);
            let mut effect = store.apply(&event.id, facts);
            row.arrived_late = effect.late;
            row.judge(effect.verdicts.remove(&event.id).flatten());
            for (other_event, verdict) in effect.verdicts {
                self.writes.verdicts.insert((row.source.clone(), other_event), verdict);
            }
            self.updates.extend(effect.updates.into_iter().map(|update| (event.clone(), update)));
        }
        // After the others, so that a projection moves no built-in change to another cursor.
        for facts in event.projected_facts() {
            store.seek(row.sequence);
            let updates = store.apply(&event.id, facts).updates;
            self.updates.extend(updates.into_iter().map(|update| (event.clone(), update)));
        }
        self.writes.facts.extend(event.fact_rows(&row));
        refetch_policy::note_answer(event, &mut self.writes);
        refetch_policy::note_fetches(policy, event, store, &mut self.writes);
        self.writes.events.push(row);
        self.writes.live_sources.extend(event.live_source.clone());
    }

    pub fn updated_entities(&self) -> HashSet<EntityId> {
        self.updates.iter().map(|(event, update)| EntityId::new(event.source.as_str(), update.key.clone())).collect()
    }

    /// Turns the updates into rows and changes, given what was `announced` of [`Self::updated_entities`].
    pub fn work_out_changes(
        &mut self,
        mut announced: HashMap<EntityId, Announced>,
        horizon_of: impl Fn(&Decoded, Kind) -> Horizon,
    ) {
        for (event, update) in std::mem::take(&mut self.updates) {
            let source = event.source.as_str();
            let entity = EntityId::new(source, update.key.clone());
            let write = self.writes.entities.entry(entity).or_insert_with_key(|entity| EntityWrite {
                before: update.before.clone(),
                after: None,
                is_correction: false,
                announced: announced.remove(entity).unwrap_or_default(),
            });
            let change = update.announce(&mut write.announced, horizon_of(&event, update.key.kind));
            write.after = update.after;
            if let Some(change) = change {
                let ordinal = match self.writes.changes.last() {
                    Some(last) if last.version == event.mark.sequence => last.ordinal + 1,
                    _ => 1,
                };
                self.writes.changes.push(Cause::Event(&event).row_of(source, change, ordinal));
            }
        }
    }
}
