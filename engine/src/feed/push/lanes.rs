//! What a destination has yet to take, as one queue for each entity. No IO happens here.
//!
//! Invariant: only the head of a lane is ever sent, so an entity's changes arrive in order, and a
//! failing one holds back nothing but its own lane.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hookfold_projections::{Cursor, DeadLetter};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    parcel::{Lane, Parcel},
    trouble::Trouble,
};
use crate::sources::Filters;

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
    /// Where the feed stood when the destination was added. It is only shown.
    #[serde(default)]
    pub began: Cursor,
    /// How many changes follow those in their lanes. It is only shown.
    #[serde(default)]
    pub behind_heads: usize,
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
    queues: HashMap<Lane, VecDeque<Cursor>>,
    dead: HashMap<Lane, DeadLetter>,
    queued: usize,
    max_live: usize,
}

impl Lanes {
    pub fn for_destination(filters: &Filters) -> Self {
        Self { max_live: if filters.forwards() { 1 } else { MAX_LIVE }, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.queues.len() - self.dead.len() < self.max_live && self.dead.len() < MAX_DEAD && self.queued < MAX_QUEUED
    }

    pub fn holds(&self, lane: &Lane) -> bool {
        self.queues.contains_key(lane)
    }

    /// True if the parcel is the head of a new lane.
    pub fn add(&mut self, parcel: &Parcel) -> bool {
        let queue = self.queues.entry(parcel.lane()).or_default();
        queue.push_back(parcel.cursor());
        self.queued += 1;
        queue.len() == 1
    }

    pub fn head(&self, lane: &Lane) -> Option<Cursor> {
        self.queues.get(lane)?.front().copied()
    }

    /// Is done with the head.
    pub fn advance(&mut self, lane: &Lane) {
        let Some(queue) = self.queues.get_mut(lane) else { return };
        queue.pop_front();
        self.queued -= 1;
        if queue.is_empty() {
            self.queues.remove(lane);
        }
    }

    /// The head is a dead letter, and holds its lane back until a person decides.
    pub fn block(&mut self, lane: Lane, letter: DeadLetter) {
        self.dead.insert(lane, letter);
    }

    /// The lane that the letter held back.
    pub fn unblock(&mut self, letter: &DeadLetter) -> Option<Lane> {
        let lane = self.dead.iter().find(|(_, known)| known.id == letter.id)?.0.clone();
        self.dead.remove(&lane);
        Some(lane)
    }

    /// Oldest first.
    pub fn live(&self) -> Vec<Lane> {
        let live = self.queues.keys().filter(|lane| !self.dead.contains_key(lane));
        live.sorted_by_key(|lane| self.head(lane)).cloned().collect()
    }

    pub fn letters(&self) -> Vec<&DeadLetter> {
        self.dead.values().collect()
    }

    pub fn saved(&self, began: Cursor, read: Cursor, trouble: &mut Trouble) -> Saved {
        let heads = self.queues.keys().filter_map(|lane| Some((self.head(lane)?, self.dead.contains_key(lane))));
        let heads: BTreeMap<_, _> = heads.collect();
        trouble.retain(|change| heads.get(change) == Some(&false));
        Saved { began, read, heads, behind_heads: self.queued - self.queues.len(), trouble: trouble.clone() }
    }
}
