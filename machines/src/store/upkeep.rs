//! For a caller that keeps a store between batches, and must bound what it spends on any one aggregate.

use std::borrow::Cow;

use super::{Effect, FactStore};
use crate::{Fact, Key};

impl FactStore {
    /// Whether it holds the aggregate of `key`.
    pub fn knows(&self, key: &Key) -> bool {
        self.aggregate_of.contains_key(key)
    }

    /// Every object of its aggregates.
    pub fn objects(&self) -> impl Iterator<Item = &Key> {
        self.aggregate_of.keys()
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        self.aggregates.values().map(|aggregate| aggregate.bytes()).sum()
    }

    /// About what the aggregate of `key` takes in memory.
    pub fn bytes_of(&self, key: &Key) -> usize {
        self.aggregate_with(key).map_or(0, |aggregate| aggregate.bytes())
    }

    /// Whether `fact` would make its aggregate fold much of its history again.
    pub fn needs_long_pass(&self, fact: &Fact) -> bool {
        self.aggregates_of(fact.keys()).any(|aggregate| aggregate.needs_long_pass(fact))
    }

    /// Folds what was only loaded of the aggregates of these facts.
    pub fn prepare_for(&mut self, facts: &[Fact]) {
        self.settle(facts.iter().flat_map(Fact::keys));
    }

    /// Folds all that was loaded or placed since it was last folded, and tells what that has changed.
    pub fn settle_all(&mut self) -> Effect {
        let mut effect = Effect::default();
        for aggregate in self.aggregates.values_mut() {
            let delta = aggregate.settle();
            for event_id in delta.verdicts_before.into_keys() {
                let verdict = aggregate.fold().verdict_on(&event_id);
                effect.verdicts.insert(event_id, verdict);
            }
            effect.updates.extend(delta.updates);
        }
        effect
    }

    /// Leaves the aggregate of `key` to someone else, and with it whatever turns out to be related.
    pub fn park(&mut self, key: Key) {
        self.unite(vec![key]).is_parked = true;
    }

    pub fn is_parked(&self, key: &Key) -> bool {
        self.aggregate_with(key).is_some_and(|aggregate| aggregate.is_parked)
    }

    /// Sorts one event's facts into those of parked aggregates, and the others.
    pub fn set_aside<'a>(&mut self, facts: &'a [Fact]) -> (Vec<Fact>, Cow<'a, [Fact]>) {
        let mut parked = Vec::new();
        let mut others = Cow::Borrowed(facts);
        // One fact may link the next to a parked aggregate.
        while let Some(index) = others.iter().position(|fact| fact.keys().any(|key| self.is_parked(&key))) {
            let fact = others.to_mut().remove(index);
            self.unite(fact.keys().collect());
            parked.push(fact);
        }
        (parked, others)
    }

    /// Takes over the aggregates of `other`, in place of any that it has of the same objects.
    pub fn adopt(&mut self, other: Self) {
        for aggregate in other.aggregates.into_values() {
            aggregate.keys.iter().for_each(|key| self.forget(key));
            let number = self.aggregates.last_key_value().map_or(0, |(last, _)| last + 1);
            self.aggregate_of.extend(aggregate.keys.iter().map(|key| (key.clone(), number)));
            self.aggregates.insert(number, aggregate);
        }
    }

    /// Forgets all but the aggregates that were given at least `least` facts, and as many of those as fit in `room`
    /// bytes. Each is whole, so it need not be loaded again.
    pub fn keep_long(&mut self, least: usize, room: &mut usize) {
        let mut forgotten = Vec::new();
        for aggregate in self.aggregates.values().rev() {
            let is_long = aggregate.given() >= least.max(1) || aggregate.bytes() >= least * Fact::BYTES;
            if is_long && !aggregate.is_parked && aggregate.bytes() <= *room {
                *room -= aggregate.bytes();
            } else {
                forgotten.extend(aggregate.keys.first().cloned());
            }
        }
        forgotten.iter().for_each(|key| self.forget(key));
    }

    /// With all its relatives.
    pub fn forget(&mut self, key: &Key) {
        let aggregate = self.aggregate_of.get(key).and_then(|number| self.aggregates.remove(number));
        for key in aggregate.iter().flat_map(|aggregate| &aggregate.keys) {
            self.aggregate_of.remove(key);
        }
    }
}
