//! Takes the log's events in order, and gives them back as partitions.

use std::{collections::HashSet, sync::Arc};

use hookfold_machines::Fact;
use hookfold_projections::{FactRow, StoredFact};

use super::{
    partition::{Item, Partition},
    relatives::Relatives,
    spill::{Records, Spill, decode, encode, key_of},
};
use crate::{error::Error, fold::cutoff::Cutoff, records::Decoded};

/// Some events, ready for a [`Sorter`]. Making these is most of the work, and any thread can do it.
#[derive(Default)]
pub(crate) struct Encoded {
    items: Records,
    ids: Records,
    links: Vec<(u64, u64)>,
}

impl Encoded {
    pub fn add(&mut self, event: &Decoded, cutoff: Option<Cutoff>) -> Result<(), Error> {
        let id = (event.source.as_str(), event.id.as_str());
        self.ids.push(key_of(&id), &encode(&(event.mark.sequence, id))?);
        let row = event.row();
        if cutoff.is_some_and(|cutoff| !cutoff.admits(&row)) {
            return Ok(());
        }
        let stored = |facts| FactRow::all_of(&row, facts).map(|fact| StoredFact::of(&fact)).collect::<Result<_, _>>();
        // A projection has no part in the event's outcome, so its facts need not stay with the others.
        for facts in event.projected_facts() {
            self.add_item(event, facts, &Item { event: None, facts: stored(facts)? })?;
        }
        let facts = stored(event.facts())?;
        self.add_item(event, event.facts(), &Item { event: Some(row), facts })
    }

    fn add_item(&mut self, event: &Decoded, facts: &[Fact], item: &Item) -> Result<(), Error> {
        let mut keys = facts.iter().flat_map(Fact::keys).map(|key| key_of(&(event.source.as_str(), key)));
        let first = keys.next().unwrap_or(event.mark.sequence);
        self.links.extend(keys.map(|other| (first, other)));
        self.items.push(first, &encode(&(event.mark.sequence, item))?);
        Ok(())
    }
}

pub(crate) struct Sorter {
    items: Spill,
    ids: Spill,
    relatives: Relatives,
}

impl Sorter {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { items: Spill::new()?, ids: Spill::new()?, relatives: Relatives::default() })
    }

    pub fn add(&mut self, Encoded { items, ids, links }: &Encoded) -> Result<(), Error> {
        links.iter().for_each(|&(one, other)| self.relatives.unite(one, other));
        self.items.append(items)?;
        Ok(self.ids.append(ids)?)
    }

    /// Of all its partitions.
    pub fn bytes(&self) -> u64 {
        self.items.bytes()
    }

    /// Each has about `size` bytes. `last` is the highest sequence.
    pub fn into_partitions(
        self,
        size: u64,
        last: u64,
    ) -> Result<impl Iterator<Item = Result<Partition, Error>>, Error> {
        let Self { items, ids, mut relatives } = self;
        let mut is_repeat = vec![false; last as usize + 1];
        for part in ids.into_parts(size, |key| key) {
            let records = part?.read()?;
            let mut seen = HashSet::new();
            for record in records.iter() {
                let (sequence, id): (u64, (&str, &str)) = decode(record)?;
                if let Some(flag) = is_repeat.get_mut(sequence as usize) {
                    *flag = !seen.insert(id);
                }
            }
        }
        let is_repeat = Arc::new(is_repeat);
        let parts = items.into_parts(size, move |key| relatives.root_of(key));
        Ok(parts.map(move |part| Ok(Partition { items: part?, is_repeat: is_repeat.clone() })))
    }
}
