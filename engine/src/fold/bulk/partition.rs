//! Whole aggregates, with their events in the log's order.

use std::{collections::HashMap, sync::Arc};

use hookfold_machines::{FactStore, Id, Kinds};
use hookfold_projections::{EntityId, EventRow, FinalRows, Outcome, StoredFact};
use serde::{Deserialize, Serialize};

use super::spill::{Spill, decode};
use crate::error::Error;

/// Only an aggregate far past the limit of facts has more. It would take twenty times that in memory.
const MAX_BYTES: u64 = 16 << 20;

/// An event with its built-in facts, or its facts for one projection.
#[derive(Serialize, Deserialize)]
pub(super) struct Item {
    pub event: Option<EventRow>,
    pub facts: Vec<StoredFact>,
}

pub(crate) struct Partition {
    pub(super) items: Spill,
    /// By sequence.
    pub(super) is_repeat: Arc<Vec<bool>>,
}

impl Partition {
    pub fn bytes(&self) -> u64 {
        self.items.bytes()
    }

    pub fn fold(self, kinds: &Kinds) -> Result<FinalRows, Error> {
        if self.bytes() > MAX_BYTES {
            return Err(Error::AggregateTooLarge);
        }
        let mut rows = FinalRows::default();
        let mut stores = HashMap::new();
        for record in self.items.read()?.iter() {
            let (sequence, Item { event, facts }): (u64, _) = decode(record)?;
            if self.is_repeat.get(sequence as usize) == Some(&true) {
                continue;
            }
            let is_late = add_to(&mut stores, sequence, &facts, kinds)?;
            rows.events.extend(event.map(|event| EventRow { arrived_late: is_late, ..event }));
            rows.facts.extend(facts);
        }

        let finish = |(source, store): (String, FactStore)| {
            let (entities, rejections) = store.into_fold();
            rows.entities.extend(entities.into_iter().map(|(key, entity)| (EntityId::new(&source, key), entity)));
            (source, rejections)
        };
        let rejections: HashMap<_, _> = stores.into_iter().map(finish).collect();
        for event in rows.events.iter_mut().filter(|event| event.outcome == Outcome::Applied) {
            event.judge(rejections.get(&event.source).and_then(|of_source| of_source.get(&event.event_id)).copied());
        }
        Ok(rows)
    }
}

/// True if the event of these facts has arrived after a newer one.
fn add_to(
    stores: &mut HashMap<String, FactStore>,
    sequence: u64,
    stored: &[StoredFact],
    kinds: &Kinds,
) -> Result<bool, Error> {
    let Some(first) = stored.first() else { return Ok(false) };
    let entries = stored.iter().map(|fact| fact.parse(kinds).ok_or_else(|| Error::SpoiledFacts(vec![sequence])));
    let (ids, facts): (Vec<Id>, Vec<_>) =
        entries.map(|entry| entry.map(|it| (it.event_id, it.fact))).collect::<Result<_, _>>()?;
    let store = stores.entry(first.source.clone()).or_default();
    store.seek(sequence);
    Ok(ids.first().is_some_and(|event_id| store.place(event_id, &facts)))
}
