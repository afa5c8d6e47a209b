//! Puts one event into the facts of its source.

use std::collections::HashMap;

use hookfold_machines::{Fact, FactStore, Id};

/// By source.
pub(super) type Stores = HashMap<String, FactStore>;

pub(super) struct Placing<'a> {
    pub source: &'a str,
    pub sequence: u64,
    pub event_id: &'a Id,
    pub facts: &'a [Fact],
}

impl Placing<'_> {
    /// That of its source, ready to take it.
    pub fn store<'s>(&self, stores: &'s mut Stores) -> &'s mut FactStore {
        let store = stores.entry(self.source.into()).or_default();
        store.seek(self.sequence);
        store
    }

    /// Returns whether it came late.
    pub fn place(&self, stores: &mut Stores) -> bool {
        self.store(stores).place(self.event_id, self.facts)
    }
}
