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
use hookfold_machines::{
    Announced, Effect, Fact, Horizon, Id, Key, Kind, Update,
    derived::{Arrival, Input, Rules},
};
use hookfold_projections::{EntityId, EntityWrite, Parking, Writes};
use hookfold_providers::Meaning;

use super::{
    budget::{Budget, SlowAggregates},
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
    pub fn among(batch: &[Arc<Decoded>], is_recorded: impl Fn(&Decoded) -> bool) -> Self {
        Self(batch.iter().filter(|event| is_recorded(event)).map(|event| Self::key_of(event)).collect())
    }

    pub fn contains(&self, event: &Decoded) -> bool {
        self.0.contains(&Self::key_of(event))
    }

    /// The objects whose aggregates must be loaded before `batch` is folded.
    pub fn objects_to_load(
        &self,
        batch: &[Arc<Decoded>],
        kept: &Aggregates,
        parked: &HashSet<EntityId>,
    ) -> HashSet<EntityId> {
        let mut wanted = HashSet::new();
        for event in batch.iter().filter(|event| !self.contains(event)) {
            for fact in event.all_facts().filter(|fact| !is_left_to_second_stage(fact)) {
                let objects = || fact.keys().map(|key| EntityId::new(event.source.as_str(), key));
                if parked.is_empty() || !objects().any(|object| parked.contains(&object)) {
                    wanted.extend(objects().filter(|object| !kept.holds(object)));
                }
            }
        }
        wanted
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
    /// In the log's order. Those that find no time are left for the next batch.
    pub batch: Vec<Arc<Decoded>>,
    pub recorded: RecordedEvents,
    /// The aggregates that earlier batches have left in memory.
    pub kept: Aggregates,
    /// The facts of its other aggregates.
    pub loaded: Vec<LoadedFact>,
    /// Objects of the aggregates that are parked already, or too large to load.
    pub parked: HashSet<EntityId>,
    pub slow_aggregates: SlowAggregates,
    pub cutoff: Option<Cutoff>,
}

#[derive(Default)]
pub(crate) struct FoldedBatch {
    /// The first events, as many as there was time for, duplicates too.
    pub done: Vec<Arc<Decoded>>,

    pub writes: Writes,
    /// What the next batch may start from, once the writes are committed.
    pub kept: Aggregates,
    updates: Vec<(Arc<Decoded>, Update)>,
}

impl FoldInput {
    pub fn fold(self, sources: &Sources) -> FoldedBatch {
        let Self { batch, mut recorded, kept, loaded, parked, slow_aggregates, cutoff } = self;
        let mut folded = FoldedBatch { kept, ..FoldedBatch::default() };
        folded.kept.load(loaded);
        folded.kept.park(parked);
        let mut budget = Budget::new(slow_aggregates);
        for event in batch {
            let is_first_copy = recorded.insert(&event);
            if is_first_copy && cutoff.is_none_or(|cutoff| cutoff.admits(&event.row())) {
                folded.apply(&event, sources.refetch_policy(&event.source), &mut budget);
            }
            folded.done.push(event);
            if budget.is_spent() {
                break;
            }
        }
        folded.kept.keep_long();
        folded
    }
}

impl FoldedBatch {
    fn apply(&mut self, event: &Arc<Decoded>, policy: Refetch, budget: &mut Budget) {
        let mut row = event.row();
        if let Meaning::Facts(facts) = &event.event.meaning {
            let mut effect = self.fold_or_park(event, facts, budget);
            row.arrived_late = effect.late;
            row.judge(effect.verdicts.remove(&event.id).flatten());
            for (other_event, verdict) in effect.verdicts {
                self.writes.verdicts.insert((row.source.clone(), other_event), verdict);
            }
            self.updates.extend(effect.updates.into_iter().map(|update| (event.clone(), update)));
        }
        // After the others, so that a projection moves no built-in change to another cursor.
        for facts in event.projected_facts().filter(|facts| !facts.iter().any(is_left_to_second_stage)) {
            let updates = self.fold_or_park(event, facts, budget).updates;
            self.updates.extend(updates.into_iter().map(|update| (event.clone(), update)));
        }
        self.writes.facts.extend(event.fact_rows(&row));
        self.writes.answers.extend(refetch_policy::answer_in(event));
        refetch_policy::note_fetches(policy, event, self.kept.of_mut(&event.source), &mut self.writes);
        self.writes.events.push(row);
        self.writes.live_sources.extend(event.live_source.clone());
    }

    /// What those of `facts` have done whose aggregates are not parked.
    fn fold_or_park(&mut self, event: &Decoded, facts: &[Fact], budget: &mut Budget) -> Effect {
        let sequence = event.mark.sequence;
        let object_of = |key: Key| EntityId::new(event.source.as_str(), key);
        let store = self.kept.of_mut(&event.source);
        for fact in facts {
            if budget.may_park() && store.needs_long_pass(fact) {
                store.park(fact.root());
            }
        }
        let (mut parked, facts) = store.set_aside(facts);

        // Loading is no sign of what its next events will cost.
        store.prepare_for(&facts);
        store.seek(sequence);
        let began = Instant::now();
        let mut effect = store.apply(&event.id, &facts);
        let largest = facts.iter().map(Fact::root).map(|root| (store.bytes_of(&root), root)).max();
        if let Some((bytes, root)) = largest
            && budget.charge_time(|| object_of(root.clone()), bytes, began.elapsed())
        {
            store.park(root);
        }
        if !budget.charge_rows(&effect.updates) {
            facts.iter().for_each(|fact| store.park(fact.root()));
            parked.extend(facts.into_owned());
            effect = Effect::default();
        }

        for fact in parked {
            let parking = self.writes.parked.entry(object_of(fact.root()));
            parking.or_insert(Parking { first: sequence, ..Parking::default() }).last = sequence;
        }
        effect
    }

    pub fn updated_entities(&self) -> HashSet<EntityId> {
        self.updates.iter().map(|(event, update)| EntityId::new(event.source.as_str(), update.key.clone())).collect()
    }

    /// What each event gives the second stage, if anything. It must come before [`Self::work_out_changes`].
    pub fn inputs(&self, rules: &Rules) -> Vec<(Arc<Decoded>, Input)> {
        let mut updates = self.updates.iter().peekable();
        let mut applied = self.writes.events.iter().map(|row| row.sequence).peekable();
        let mut inputs = Vec::new();
        for event in self.done.iter().filter(|event| applied.next_if_eq(&event.mark.sequence).is_some()) {
            let (source, sequence) = (event.source.as_str(), event.mark.sequence);
            let mut input = Input::default();
            while let Some((_, update)) = updates.next_if(|(cause, _)| cause.mark.sequence == sequence) {
                input.note_update(source, update, rules);
            }
            if let Ok(at) = event.received_at.try_into() {
                event
                    .all_facts()
                    .for_each(|fact| input.note_fact(source, &event.id, fact, Arrival { at, sequence }, rules));
            }
            inputs.extend((!input.is_empty()).then(|| (event.clone(), input)));
        }
        inputs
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
            let change = update.announce_by_reference(&mut write.announced, horizon_of(&event, update.key.kind));
            if let Some(change) = change {
                let ordinal = match self.writes.changes.last() {
                    Some(last) if last.version == event.mark.sequence => last.ordinal + 1,
                    _ => 1,
                };
                self.writes.changes.push(Cause::Event(&event).row_of(source, change, ordinal));
            }
            write.after = update.after;
        }
    }
}

fn is_left_to_second_stage(fact: &Fact) -> bool {
    fact.key().kind.description().timing.is_some()
}
