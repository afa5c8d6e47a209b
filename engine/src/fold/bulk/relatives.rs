//! Which objects must be folded together: a union-find over the hashes of their keys.
//!
//! Two keys with one hash only share a partition. An object that no event links to another takes no memory.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Relatives {
    parents: HashMap<u64, u64>,
}

impl Relatives {
    pub fn unite(&mut self, one: u64, other: u64) {
        let (one, other) = (self.root_of(one), self.root_of(other));
        if one != other {
            self.parents.insert(one, other);
        }
    }

    /// Halves the path as it goes.
    pub fn root_of(&mut self, mut key: u64) -> u64 {
        while let Some(&parent) = self.parents.get(&key) {
            let Some(&grandparent) = self.parents.get(&parent) else { return parent };
            self.parents.insert(key, grandparent);
            key = grandparent;
        }
        key
    }
}
