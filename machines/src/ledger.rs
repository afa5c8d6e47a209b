//! The facts of one source, kept in families, and what each new event changes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use crate::{
    Entity, Entry, Fact, Id, Key, Kind, Rejection,
    family::{Family, Folded},
};

/// The caller gives each event once, and loads the whole family of an event before applying it.
#[derive(Default)]
pub struct Ledger {
    families: Vec<Shelf>,
    family_of: HashMap<Key, usize>,
}

#[derive(Default)]
struct Shelf {
    entries: Vec<Entry>,
    /// The fold of `entries`, if it has been worked out since they last changed.
    folded: Option<Folded>,
}

/// What one event did.
#[derive(Debug)]
pub struct Effect {
    /// It arrived after a newer event.
    pub late: bool,
    /// Each event whose verdict has changed, by id: a late event can make another one impossible,
    /// or possible again.
    pub verdicts: BTreeMap<Id, Option<Rejection>>,
    pub updates: Vec<Update>,
}

/// An entity before and after an event. `None` means that it has no row.
#[derive(Debug)]
pub struct Update {
    pub key: Key,
    pub before: Option<Arc<Entity>>,
    pub after: Option<Arc<Entity>>,
}

impl Ledger {
    /// Adds a fact without working out what it changes.
    pub fn load(&mut self, entry: Entry) {
        let mut related = self.families_of(entry.fact.keys());
        related.sort_by_key(|&index| self.families.get(index).map(|shelf| shelf.entries.len()));
        let home = related.pop().unwrap_or_else(|| {
            self.families.push(Shelf::default());
            self.families.len() - 1
        });

        // This fact may be the link between two families. The smaller one moves.
        let mut arrivals = vec![entry];
        for index in related {
            arrivals.extend(self.families.get_mut(index).map(mem::take).unwrap_or_default().entries);
        }
        self.family_of.extend(arrivals.iter().flat_map(|entry| entry.fact.keys()).map(|key| (key, home)));
        if let Some(shelf) = self.families.get_mut(home) {
            shelf.entries.extend(arrivals);
            shelf.folded = None;
        }
    }

    pub fn apply(&mut self, event_id: &Id, facts: &[Fact]) -> Effect {
        if let [fact] = facts
            && let Some(update) = self.extend(event_id, fact)
        {
            return Effect { late: false, verdicts: BTreeMap::new(), updates: vec![update] };
        }
        let keys = || facts.iter().flat_map(Fact::keys);
        let mut before = self.fold_of(keys());
        let overtaken = facts.first().is_some_and(|fact| self.has_newer_relative(fact));
        for fact in facts {
            self.load(Entry { event_id: event_id.clone(), fact: fact.clone() });
        }
        let mut after = self.fold_of(keys());

        let is_current = after.current_events.contains(event_id) || facts.iter().all(Fact::is_link);
        let judged = before.rejections.keys().chain(after.rejections.keys());
        let verdicts = judged
            .filter(|id| before.rejections.get(id) != after.rejections.get(id))
            .map(|id| (id.clone(), after.rejections.get(id).copied()))
            .collect();
        let keys: BTreeSet<_> = before.entities.keys().chain(after.entities.keys()).cloned().collect();
        let updates = keys
            .into_iter()
            .map(|key| Update { before: before.entities.remove(&key), after: after.entities.remove(&key), key })
            .filter(|update| update.before != update.after)
            .collect();
        Effect { late: overtaken || !is_current, verdicts, updates }
    }

    /// Whether it holds the family of `key`.
    pub fn knows(&self, key: &Key) -> bool {
        self.family_of.contains_key(key)
    }

    /// Forgets all but the subscriptions with at least `least` facts, and as many of those as fit in `room` facts.
    /// Nothing else is ever of their families, so they need not be loaded again.
    pub fn keep_long(&mut self, least: usize, room: &mut usize) {
        for shelf in mem::take(self).families.into_iter().rev() {
            let key = shelf.entries.first().map(|entry| entry.fact.key()).filter(|key| key.kind == Kind::Subscription);
            if let Some(key) = key.filter(|_| (least..=*room).contains(&shelf.entries.len())) {
                *room -= shelf.entries.len();
                self.family_of.insert(key, self.families.len());
                self.families.push(shelf);
            }
        }
    }

    fn extend(&mut self, event_id: &Id, fact: &Fact) -> Option<Update> {
        let key = Some(fact.key()).filter(|key| key.kind == Kind::Subscription)?;
        let Shelf { entries, folded } = self.families.get_mut(*self.family_of.get(&key)?)?;
        let folded = folded.get_or_insert_with(|| Family::new(entries).fold());
        let entry = Entry { event_id: event_id.clone(), fact: fact.clone() };
        let (after, tip) = folded.tip.as_ref()?.extend(folded.entities.get(&key)?, &entry)?;
        let after = Arc::new(after);
        (folded.tip, folded.current_events) = (Some(tip), vec![event_id.clone()]);
        entries.push(entry);
        Some(Update { before: folded.entities.insert(key.clone(), after.clone()), after: Some(after), key })
    }

    /// Every entity, and every rejected event by id.
    pub fn fold(&mut self) -> (BTreeMap<Key, Arc<Entity>>, BTreeMap<Id, Rejection>) {
        let keys: Vec<_> = self.family_of.keys().cloned().collect();
        let folded = self.fold_of(keys.into_iter());
        (folded.entities, folded.rejections)
    }

    /// The facts behind each row of `fact`'s family that is in doubt or has no currency: what to ask the provider about.
    pub fn unsettled(&mut self, fact: &Fact) -> Vec<&Fact> {
        let entities = self.fold_of(fact.keys()).entities;
        let unsettled: Vec<_> =
            entities.iter().filter(|(_, entity)| entity.row.is_unsettled()).map(|(key, _)| key).collect();
        if unsettled.is_empty() {
            return Vec::new();
        }
        let is_behind = |fact: &Fact| {
            unsettled
                .iter()
                .any(|key| **key == fact.key() || key.kind == Kind::Payment && fact.key().kind == Kind::Payment)
        };
        let facts = self.shelf_of(&fact.key()).into_iter().flat_map(|shelf| &shelf.entries).map(|entry| &entry.fact);
        facts.filter(|fact| is_behind(fact)).collect()
    }

    /// The ids of the events behind an entity, in their true order.
    pub fn events_behind(&self, key: &Key) -> Vec<Id> {
        let Some(shelf) = self.shelf_of(key) else { return Vec::new() };
        let mut timeline = Family::new(&shelf.entries).timeline();
        timeline.retain(|entry| key.kind == Kind::Payment || entry.fact.key() == *key);
        // An event takes the place of its last fact, so a charge's event follows the refund copied in it.
        let mut seen = HashSet::new();
        let mut ids: Vec<_> =
            timeline.iter().rev().map(|entry| &entry.event_id).filter(|id| seen.insert(*id)).collect();
        ids.reverse();
        ids.into_iter().cloned().collect()
    }

    fn shelf_of(&self, key: &Key) -> Option<&Shelf> {
        self.families.get(*self.family_of.get(key)?)
    }

    fn families_of(&self, keys: impl Iterator<Item = Key>) -> Vec<usize> {
        let indexes: BTreeSet<_> = keys.filter_map(|key| self.family_of.get(&key).copied()).collect();
        indexes.into_iter().collect()
    }

    fn fold_of(&mut self, keys: impl Iterator<Item = Key>) -> Folded {
        let mut all = Folded::default();
        for index in self.families_of(keys) {
            let Some(Shelf { entries, folded }) = self.families.get_mut(index) else { continue };
            let folded = folded.get_or_insert_with(|| Family::new(entries).fold());
            all.entities.extend(folded.entities.clone());
            all.rejections.extend(folded.rejections.clone());
            all.current_events.extend_from_slice(&folded.current_events);
        }
        all
    }

    /// Whether another object of the family has a later snapshot, as when a refund precedes its capture.
    fn has_newer_relative(&self, fact: &Fact) -> bool {
        let relatives = fact.keys().filter_map(|key| self.shelf_of(&key)).flat_map(|shelf| &shelf.entries);
        relatives.map(|entry| &entry.fact).any(|other| other.at > fact.at && other.id != fact.id && !other.is_link())
    }
}
