//! Runs the batch driver against tables that are only in memory, for property tests.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use chrono::DateTime;
use hookfold_log::{Mark, Origin, SourceName};
use hookfold_machines::{Announced, Fact, Horizon, Id, Kinds};
use hookfold_projections::{EntityId, FinalRows, StoredFact, Writes};
use hookfold_providers::{Event, Projected};

use super::{
    budget::SlowAggregates,
    bulk::{Encoded, Sorter},
    driver::{FoldInput, RecordedEvents},
    facts::{Aggregates, LoadedFact},
};
use crate::{
    error::Error,
    records::{Decoded, Mode},
    sources::{Refetch, Sources, Stage},
};

/// One source's tables.
pub struct InMemory {
    /// The built-in ones, and those of the facts so far.
    kinds: Kinds,
    horizon: Horizon,
    last_sequence: u64,
    recorded: RecordedEvents,
    facts: Vec<IndexedFact>,
    announced: HashMap<EntityId, Announced>,
    kept: Aggregates,
}

impl InMemory {
    /// It keeps even the shortest aggregate between batches, so that a test decides when facts are loaded again.
    pub fn new(horizon: Horizon) -> Self {
        Self {
            kinds: Kinds::built_in(),
            horizon,
            last_sequence: 0,
            recorded: RecordedEvents::default(),
            facts: Vec::new(),
            announced: HashMap::new(),
            kept: Aggregates::keeping_from(1),
        }
    }

    /// As when the engine restarts: the next batch starts from the facts in their stored form.
    pub fn forget_aggregates(&mut self) {
        self.kept.clear();
    }

    /// Folds the events, in as few batches as time allows. Returns what each batch writes, without its facts.
    pub fn fold(&mut self, events: impl IntoIterator<Item = (Id, Vec<Fact>)>) -> Result<Vec<Writes>, Error> {
        let mut waiting: Vec<_> = events.into_iter().map(|(id, facts)| Arc::new(self.append(id, facts))).collect();
        let mut batches = Vec::new();
        while !waiting.is_empty() {
            let batch = waiting.clone();
            let parked = HashSet::new();
            let recorded = RecordedEvents::among(&batch, |event| self.recorded.contains(event));
            let loaded = self.load_aggregates(recorded.objects_to_load(&batch, &self.kept, &parked))?;
            let input = FoldInput {
                batch,
                recorded,
                kept: self.kept.take(),
                loaded,
                parked,
                slow_aggregates: SlowAggregates::Folded,
                cutoff: None,
            };

            let mut folded = input.fold(&Sources::default());
            let announced = self.announced_of(folded.updated_entities());
            folded.work_out_changes(announced, |_, _| self.horizon);

            self.commit(&mut folded.writes)?;
            for event in &folded.done {
                self.recorded.insert(event);
            }
            self.kept = folded.kept;
            waiting.drain(..folded.done.len());
            batches.push(folded.writes);
        }
        Ok(batches)
    }

    /// As a rebuild would fold these events, with partitions of about `partition_bytes`. It stores nothing.
    pub fn fold_in_bulk(
        &mut self,
        events: impl IntoIterator<Item = (Id, Vec<Fact>)>,
        partition_bytes: u64,
    ) -> Result<Vec<FinalRows>, Error> {
        let mut encoded = Encoded::default();
        events.into_iter().try_for_each(|(id, facts)| encoded.add(&self.append(id, facts), None, Refetch::Never))?;
        let mut sorter = Sorter::new()?;
        sorter.add(&encoded)?;
        sorter
            .into_partitions(partition_bytes, self.last_sequence)?
            .map(|partition| partition?.fold(&self.kinds, None))
            .collect()
    }

    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    fn append(&mut self, id: Id, facts: Vec<Fact>) -> Decoded {
        self.last_sequence += 1;
        for kind in facts.iter().map(|fact| fact.key().kind) {
            if !self.kinds.contains(&kind)
                && let Ok(more) = self.kinds.with(kind)
            {
                self.kinds = more;
            }
        }
        let (own, built_in) = facts.into_iter().partition(|fact| fact.key().kind.is_projection());
        Decoded {
            mark: Mark { sequence: self.last_sequence, fingerprint: String::new() },
            source: SourceName::none(),
            id,
            received_at: DateTime::UNIX_EPOCH,
            event: Event::with_facts(None, built_in),
            projected: Projected { facts: own, without_id: Vec::new() },
            traceparent: None,
            origin: Origin::Webhook,
            mode: Mode::TestOrUnknown,
            stage: Stage::Live,
            live_source: None,
            api: None,
            answers: None,
            awaits_overwrite: false,
            newly_erased: Vec::new(),
        }
    }

    /// As the query does: the facts of these objects and of all their relatives, in the log's order.
    fn load_aggregates(&self, mut objects: HashSet<EntityId>) -> Result<Vec<LoadedFact>, Error> {
        let mut found = BTreeMap::new();
        let mut known_objects = 0;
        while objects.len() > known_objects {
            known_objects = objects.len();
            for (place, stored) in self.facts.iter().enumerate() {
                if !found.contains_key(&place) && stored.objects.iter().any(|object| objects.contains(object)) {
                    objects.extend(stored.objects.iter().cloned());
                    found.insert(place, &stored.fact);
                }
            }
        }
        LoadedFact::parse_all(found.into_values(), &self.kinds)
    }

    fn announced_of(&self, entities: HashSet<EntityId>) -> HashMap<EntityId, Announced> {
        let stored = entities.iter().filter_map(|entity| self.announced.get_key_value(entity));
        stored.map(|(entity, announced)| (entity.clone(), announced.clone())).collect()
    }

    fn commit(&mut self, writes: &mut Writes) -> Result<(), Error> {
        for row in writes.facts.drain(..) {
            self.facts.push(IndexedFact { objects: row.objects().collect(), fact: StoredFact::of(&row)? });
        }
        for (entity, write) in &writes.entities {
            self.announced.insert(entity.clone(), write.announced.clone());
        }
        Ok(())
    }
}

struct IndexedFact {
    objects: Vec<EntityId>,
    fact: StoredFact,
}
