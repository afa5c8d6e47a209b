//! What a destination has yet to take, as one queue for each entity. No IO happens here.
//!
//! Invariant: only the head of a lane is ever sent, so an entity's changes arrive in order, and a
//! failing one holds back nothing but its own lane.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hookfold_projections::{ChangeRow, Cursor, DeadLetter, EntityName};
use serde::{Deserialize, Serialize};

use super::trouble::Trouble;

/// At any of these limits, the destination is as good as down, and no more is read for it.
const MAX_LIVE: usize = 1024;
const MAX_DEAD: usize = 10_000;
const MAX_QUEUED: usize = 1_000_000;

/// Enough to make the lanes again from the outbox. It is stored in NATS.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// Up to here, a change is delivered unless it is a head below, or follows one in its lane.
    pub read: Cursor,
    /// The head of each lane, and whether it is dead.
    pub heads: BTreeMap<Cursor, bool>,
    #[serde(default)]
    pub trouble: Trouble,
}

impl Saved {
    /// Nothing up to here is needed any more.
    pub fn settled(&self) -> Cursor {
        self.heads.keys().next().map_or(self.read, |head| head.just_before())
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    queues: HashMap<EntityName, VecDeque<Cursor>>,
    dead: HashMap<EntityName, DeadLetter>,
    queued: usize,
}

impl Lanes {
    pub fn has_room(&self) -> bool {
        self.queues.len() - self.dead.len() < MAX_LIVE && self.dead.len() < MAX_DEAD && self.queued < MAX_QUEUED
    }

    pub fn holds(&self, entity: &EntityName) -> bool {
        self.queues.contains_key(entity)
    }

    /// True if the change is the head of a new lane.
    pub fn add(&mut self, change: &ChangeRow) -> bool {
        let queue = self.queues.entry(change.entity()).or_default();
        queue.push_back(change.cursor());
        self.queued += 1;
        queue.len() == 1
    }

    pub fn head(&self, entity: &EntityName) -> Option<Cursor> {
        self.queues.get(entity)?.front().copied()
    }

    /// Is done with the head.
    pub fn advance(&mut self, entity: &EntityName) {
        let Some(queue) = self.queues.get_mut(entity) else { return };
        queue.pop_front();
        self.queued -= 1;
        if queue.is_empty() {
            self.queues.remove(entity);
        }
    }

    /// The head is a dead letter, and holds its lane back until a person decides.
    pub fn block(&mut self, entity: EntityName, letter: DeadLetter) {
        self.dead.insert(entity, letter);
    }

    /// The entity that the letter held back.
    pub fn unblock(&mut self, letter: &DeadLetter) -> Option<EntityName> {
        let entity = self.dead.iter().find(|(_, known)| known.id == letter.id)?.0.clone();
        self.dead.remove(&entity);
        Some(entity)
    }

    pub fn live(&self) -> Vec<EntityName> {
        self.queues.keys().filter(|entity| !self.dead.contains_key(entity)).cloned().collect()
    }

    pub fn letters(&self) -> Vec<&DeadLetter> {
        self.dead.values().collect()
    }

    pub fn saved(&self, read: Cursor, trouble: &mut Trouble) -> Saved {
        let heads = self.queues.keys().filter_map(|entity| Some((self.head(entity)?, self.dead.contains_key(entity))));
        let heads: BTreeMap<_, _> = heads.collect();
        trouble.retain(|change| heads.get(change) == Some(&false));
        Saved { read, heads, trouble: trouble.clone() }
    }
}
