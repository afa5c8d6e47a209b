//! Takes the log's events in order, and gives them back as partitions.

use std::{collections::HashSet, sync::Arc};

use hookfold_machines::{Fact, Kinds};
use hookfold_projections::{Answer, ChangeRow, FactRow, StoredFact};
use itertools::Itertools;

use super::{
    dealings::Published,
    partition::{Item, Partition},
    relatives::Relatives,
    spill::{Records, Spill, decode, encode, key_of},
};
use crate::{
    error::Error,
    fold::{
        cutoff::Cutoff,
        refetch_policy::{Asker, answer_in},
    },
    records::Decoded,
    sources::Refetch,
};

/// Some events, ready for a [`Sorter`]. Making these is most of the work, and any thread can do it.
#[derive(Default)]
pub(crate) struct Encoded {
    items: Records,
    ids: Records,
    answers: Records,
    links: Vec<(u64, u64)>,
}

impl Encoded {
    /// Changes of the feed, in its order.
    pub fn of_published(changes: &[ChangeRow], kinds: &Kinds) -> Result<Self, Error> {
        let mut encoded = Self::default();
        let by_entity =
            changes.iter().filter_map(|change| Some((change.entity().among(kinds)?, change))).into_group_map();
        for (entity, changes) in by_entity {
            let key = key_of(&(entity.source.as_str(), entity.key()));
            encoded.items.push(key, &encode(&Item::Published(Published::of(entity, &changes)))?);
        }
        Ok(encoded)
    }

    pub fn add(&mut self, event: &Decoded, cutoff: Option<Cutoff>, policy: Refetch) -> Result<(), Error> {
        let (sequence, id) = (event.mark.sequence, (event.source.as_str(), event.id.as_str()));
        self.ids.push(key_of(&id), &encode(&(sequence, id))?);
        let row = event.row();
        if cutoff.is_some_and(|cutoff| !cutoff.admits(&row)) {
            return Ok(());
        }
        let stored = |facts| FactRow::all_of(&row, facts).map(|fact| StoredFact::of(&fact)).collect::<Result<_, _>>();
        // A projection has no part in the event's outcome, so its facts need not stay with the others.
        for facts in event.projected_facts() {
            self.add_item(event, facts, &Item::Event { sequence, event: None, facts: stored(facts)?, asker: None })?;
        }
        if let Some(answer) = answer_in(event).filter(|_| policy != Refetch::Never) {
            self.answers.push(sequence, &encode(&answer)?);
        }
        let (facts, asker) = (stored(event.facts())?, Asker::of(policy, event));
        self.add_item(event, event.facts(), &Item::Event { sequence, event: Some(row), facts, asker })
    }

    fn add_item(&mut self, event: &Decoded, facts: &[Fact], item: &Item) -> Result<(), Error> {
        let mut keys = facts.iter().flat_map(Fact::keys).map(|key| key_of(&(event.source.as_str(), key)));
        let first = keys.next().unwrap_or(event.mark.sequence);
        self.links.extend(keys.map(|other| (first, other)));
        self.items.push(first, &encode(item)?);
        Ok(())
    }
}

pub(crate) struct Sorter {
    items: Spill,
    ids: Spill,
    answers: Spill,
    relatives: Relatives,
}

impl Sorter {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { items: Spill::new()?, ids: Spill::new()?, answers: Spill::new()?, relatives: Relatives::default() })
    }

    pub fn add(&mut self, Encoded { items, ids, answers, links }: &Encoded) -> Result<(), Error> {
        links.iter().for_each(|&(one, other)| self.relatives.unite(one, other));
        self.items.append(items)?;
        self.answers.append(answers)?;
        Ok(self.ids.append(ids)?)
    }

    /// Of all its partitions.
    pub fn bytes(&self) -> u64 {
        self.items.bytes()
    }

    /// The answers to fetches, in lists of about `size` bytes.
    pub fn take_answers(
        &mut self,
        size: u64,
    ) -> Result<impl Iterator<Item = Result<Vec<Answer>, Error>> + use<>, Error> {
        let parts = std::mem::replace(&mut self.answers, Spill::new()?).into_parts(size, |key| key);
        Ok(parts.map(|part| Ok(part?.read()?.iter().map(decode).try_collect()?)))
    }

    /// Each has about `size` bytes. `last` is the highest sequence.
    pub fn into_partitions(
        self,
        size: u64,
        last: u64,
    ) -> Result<impl Iterator<Item = Result<Partition, Error>>, Error> {
        let Self { items, ids, mut relatives, .. } = self;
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
