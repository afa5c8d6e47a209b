//! An aggregate is what must be folded together: a payment with its charges, refunds and disputes, or one object
//! of another kind.

mod doubts;
mod fees;
mod fold;
mod links;
mod newest;
mod pages;
mod payments;
mod verdicts;

use std::sync::Arc;

pub(crate) use fold::{Delta, Fold};

use crate::{Entry, Id, Key};

/// Of an aggregate with more facts than this, the first ones in the log's order are folded, and its rows are in doubt.
pub(crate) const MAX_FACTS: usize = 25_000;

/// Where a fact is in the log: its record's sequence, and then the order in which it was given.
pub(crate) type Place = (u64, u64);

/// Its facts, up to the limit, and their fold.
#[derive(Default)]
pub(crate) struct Aggregate {
    /// Every object of it, also those that only facts past the limit name.
    pub keys: Vec<Key>,
    /// In the log's order once it is past the limit.
    facts: Vec<(Place, Arc<Entry>)>,
    /// It has more facts than it holds.
    is_past_limit: bool,
    fold: Fold,
    /// Those of `facts` that `fold` has not been given.
    unfolded: Vec<Arc<Entry>>,
}

impl Aggregate {
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Arc<Entry>> {
        self.facts.iter().map(|(_, entry)| entry)
    }

    pub fn is_past_limit(&self) -> bool {
        self.is_past_limit
    }

    /// Whether a fact at `place` would be left out, and change nothing.
    pub fn leaves_out(&self, place: Place) -> bool {
        self.is_past_limit && self.facts.last().is_some_and(|(last, _)| *last < place)
    }

    pub fn add(&mut self, place: Place, entry: Entry) {
        if !self.leaves_out(place) {
            let entry = Arc::new(entry);
            self.facts.push((place, entry.clone()));
            self.unfolded.push(entry);
            self.keep_to_limit();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.facts.extend(other.facts);
        self.unfolded.extend(other.unfolded);
        self.fold.absorb(other.fold);
        self.is_past_limit |= other.is_past_limit;
        self.keep_to_limit();
    }

    /// Folds the facts that are new, and returns what they have changed.
    pub fn settle(&mut self) -> Delta {
        for entry in self.unfolded.drain(..) {
            self.fold.add(entry);
        }
        self.fold.settle(&self.facts)
    }

    /// Enough for [`Fold::has_newer_relative`], and for the order of this object's facts.
    pub fn order(&mut self, key: &Key) {
        for entry in self.unfolded.drain(..) {
            self.fold.add(entry);
        }
        self.fold.order(key);
    }

    pub fn into_fold(mut self) -> Fold {
        self.settle();
        self.fold
    }

    /// As of the last [`Aggregate::settle`].
    pub fn fold(&self) -> &Fold {
        &self.fold
    }

    /// A fold of its own, for a caller that reads the aggregate once and should not pay for keeping one.
    pub fn fold_afresh(&self) -> Fold {
        let mut fold = Fold::default();
        if self.is_past_limit {
            fold.start_over_in_doubt();
        }
        self.entries().for_each(|entry| fold.add(entry.clone()));
        fold.settle(&self.facts);
        fold
    }

    /// The events that raise the doubt of a row.
    pub fn events_behind_doubt(&self, key: &Key) -> Vec<Id> {
        self.fold_afresh().events_behind_doubt(key, &self.facts)
    }

    fn keep_to_limit(&mut self) {
        self.is_past_limit |= self.facts.len() > MAX_FACTS;
        if self.is_past_limit {
            self.facts.sort_by_key(|(place, _)| *place);
            self.facts.truncate(MAX_FACTS);
            self.fold.start_over_in_doubt();
            self.unfolded = self.entries().cloned().collect();
        }
    }
}
