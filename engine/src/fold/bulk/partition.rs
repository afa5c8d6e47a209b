//! Whole aggregates, with their events in the log's order.

use std::{collections::HashMap, sync::Arc};

use hookfold_machines::{Fact, FactStore, Id, Kinds};
use hookfold_projections::{EntityId, EventRow, FinalRows, Outcome, StoredFact};
use serde::{Deserialize, Serialize};

use super::{
    dealings::{Dealings, Published, Recovery},
    placing::{Placing, Stores},
    spill::{Spill, decode},
};
use crate::{error::Error, fold::refetch_policy::Asker};

/// Only an aggregate far past the limit of facts has more. It would take twenty times that in memory.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    /// An event with its built-in facts, or its facts for one projection.
    Event {
        sequence: u64,
        event: Option<EventRow>,
        facts: Vec<StoredFact>,
        asker: Option<Asker>,
    },
    Published(Published),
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

    /// `recovery` is `None` for a copy.
    pub fn fold(self, kinds: &Kinds, recovery: Option<&Recovery>) -> Result<FinalRows, Error> {
        if self.bytes() > MAX_BYTES {
            return Err(Error::AggregateTooLarge);
        }
        let mut rows = FinalRows::default();
        let mut stores = Stores::new();
        let mut dealings = recovery.map(Dealings::new);
        for record in self.items.read()?.iter() {
            match decode(record)? {
                Item::Event { sequence, .. } if self.is_repeat.get(sequence as usize) == Some(&true) => {}
                Item::Event { sequence, event, facts: stored, asker } => {
                    let (ids, facts) = parse(&stored, kinds).ok_or_else(|| Error::SpoiledFacts(vec![sequence]))?;
                    let is_late = stored.first().zip(ids.first()).is_some_and(|(first, event_id)| {
                        let event = Placing { source: &first.source, sequence, event_id, facts: &facts };
                        match &mut dealings {
                            Some(dealings) => dealings.place(&mut stores, &event),
                            None => event.place(&mut stores),
                        }
                    });
                    if let Some((dealings, asker)) = dealings.as_mut().zip(asker) {
                        dealings.note_asker(asker, facts.first());
                    }
                    rows.events.extend(event.map(|event| EventRow { arrived_late: is_late, ..event }));
                    rows.facts.extend(stored);
                }
                Item::Published(published) => {
                    if let Some(dealings) = &mut dealings {
                        dealings.note_published(published);
                    }
                }
            }
        }
        if let Some(dealings) = &mut dealings {
            dealings.finish_folding(&mut stores);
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
        if let Some(dealings) = dealings {
            dealings.add_to(&mut rows);
        }
        Ok(rows)
    }
}

/// Each fact, and the id of its event.
fn parse(stored: &[StoredFact], kinds: &Kinds) -> Option<(Vec<Id>, Vec<Fact>)> {
    stored.iter().map(|fact| fact.parse(kinds).map(|entry| (entry.event_id, entry.fact))).collect()
}
