//! Folds stored facts again, and works out how the tables differ from the result.
//!
//! Invariant: a change is measured from the stored row, which is what services were told, so an
//! entity that was right announces nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::Utc;
use hookfold_machines::{Change, Entry, Ledger};
use hookfold_projections::{
    Counts, Difference, EntityId, EntityWrite, Error, EventRow, FactRow, Outcome, Transaction, Writes,
};
use itertools::Itertools;

use crate::{Sources, decode::Decoded, fold::Cause};

/// The corrections of one command, which may take several rounds.
pub(crate) struct Corrector<'a> {
    sources: &'a Sources,
    cause: Cause<'a>,
    ordinal: u32,
    pub counts: Counts,
}

#[derive(Default)]
pub(crate) struct Correction {
    /// Events that were decoded again: as they were, and as they are.
    revised: Vec<(EventRow, EventRow)>,
    writes: Writes,
    pub differences: Vec<Difference>,
}

impl Correction {
    pub async fn write(&self, tx: &mut Transaction<'_>) -> Result<(), Error> {
        tx.revise_events(&self.revised).await?;
        tx.write(&self.writes).await
    }
}

impl<'a> Corrector<'a> {
    pub fn new(sources: &'a Sources, cause: Cause<'a>) -> Self {
        Self { sources, cause, ordinal: 0, counts: Counts::new() }
    }

    /// For corrections that are only looked at, and so have no record behind them.
    pub fn preview(sources: &'a Sources) -> Self {
        Self::new(sources, Cause { sequence: 0, recorded_at: Utc::now(), event: None })
    }

    /// With these events in place of what they once decoded to. Repeats among them are passed over.
    pub async fn redecode(&mut self, tx: &mut Transaction<'_>, events: &[Decoded]) -> Result<Correction, Error> {
        let sequences = events.iter().map(|event| event.mark.sequence).collect_vec();
        let (mut stored, mut objects) = (tx.events_at(&sequences).await?, tx.objects_at(&sequences).await?);
        let events =
            events.iter().filter_map(|event| Some((stored.remove(&event.mark.sequence)?, event))).collect_vec();
        objects.extend(events.iter().flat_map(|(_, event)| event.objects()));

        let mut correction = self.correct(tx, objects, &events.iter().map(|(_, event)| *event).collect_vec()).await?;
        for (was, event) in events {
            let mut now = EventRow { arrived_late: was.arrived_late, ..event.row() };
            if now.outcome == Outcome::Applied {
                now.judge(correction.writes.verdicts.remove(&(now.source.clone(), now.event_id.clone())).flatten());
            }
            if was != now {
                *self.counts.entry("events".into()).or_default() += 1;
            }
            correction.writes.facts.extend(FactRow::all_of(&now, event.facts()));
            correction.revised.push((was, now));
        }
        Ok(correction)
    }

    /// For `objects` and all their relatives.
    pub async fn correct(
        &mut self,
        tx: &mut Transaction<'_>,
        mut objects: HashSet<EntityId>,
        redecoded: &[&Decoded],
    ) -> Result<Correction, Error> {
        let replaced: HashSet<_> = redecoded.iter().map(|event| (event.source.as_str(), &event.id)).collect();
        let mut entries = tx.families(&objects).await?;
        entries.retain(|(source, entry)| !replaced.contains(&(source.as_str(), &entry.event_id)));
        for event in redecoded {
            let entry = |fact| (event.source.to_string(), Entry { event_id: event.id.clone(), fact });
            entries.extend(event.facts().iter().cloned().map(entry));
        }

        let (mut correction, mut ledgers) = (Correction::default(), BTreeMap::<String, Ledger>::new());
        for (source, entry) in entries {
            objects.extend(entry.fact.keys().map(|key| EntityId::new(&source, key)));
            // A link's event is judged in the family of its own object, which may not be here.
            if !entry.fact.is_link() {
                correction.writes.verdicts.insert((source.clone(), entry.event_id.clone()), None);
            }
            ledgers.entry(source).or_default().load(entry);
        }
        let mut folded = HashMap::new();
        for (source, mut ledger) in ledgers {
            let (entities, rejections) = ledger.fold();
            folded.extend(entities.into_iter().map(|(key, entity)| (EntityId::new(&source, key), entity)));
            correction
                .writes
                .verdicts
                .extend(rejections.into_iter().map(|(id, why)| ((source.clone(), id), Some(why))));
        }

        let (mut rows, mut memories) = (tx.rows(&objects).await?, tx.announced(&objects).await?);
        for entity in objects.into_iter().collect::<BTreeSet<_>>() {
            let (before, after, memory) = (rows.remove(&entity), folded.remove(&entity), memories.remove(&entity));
            if before.is_none() && after.is_none() && memory.is_none() {
                continue;
            }
            let (mut announced, live_since) = (memory.unwrap_or_default(), self.sources.get(&entity.source).live_since);
            if let Some(change) =
                Change::of(&entity.key(), before.clone(), after.as_deref(), &mut announced, live_since)
            {
                self.ordinal += 1;
                correction.writes.changes.push(self.cause.row_of(&entity.source, change, self.ordinal));
            }
            let columns = after.as_ref().map(|after| after.row.to_columns());
            if before != columns {
                *self.counts.entry(entity.kind.table().into()).or_default() += 1;
                correction.differences.push(Difference { entity: entity.clone(), before, after: columns });
            }
            correction
                .writes
                .entities
                .insert(entity, EntityWrite { before: None, after, announced, is_correction: true });
        }
        Ok(correction)
    }
}
