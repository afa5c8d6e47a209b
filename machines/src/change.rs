//! What services are told about an update.
//!
//! Invariant: a state is in `first_reached` at most once in an entity's life, since services do
//! things that cannot be undone, such as shipping an order, when they see it there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Entity, Horizon, Id, Key};

/// An entity before and after an event. `None` means that it has no row.
#[derive(Debug)]
pub struct Update {
    pub key: Key,
    pub before: Option<Arc<Entity>>,
    pub after: Option<Arc<Entity>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub key: Key,
    pub state: Option<&'static str>,
    pub first_reached: Vec<&'static str>,
    /// States that were announced, and that a late event has overturned.
    pub retracted: Vec<String>,
    /// `None` if the row was removed.
    pub row: Option<Map<String, Value>>,
    /// The old values of the changed columns. `None` if the row is new.
    pub previous: Option<Map<String, Value>>,
}

/// An entity's memory of what services were told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Announced {
    /// Every state that has been in `first_reached`. It never shrinks.
    announced: Vec<String>,
    /// Those of them that stand retracted.
    retracted: Vec<String>,
}

impl Announced {
    /// Takes in a change that was published.
    pub fn note(&mut self, first_reached: &[String], retracted: &[String]) {
        for (known, published) in [(&mut self.announced, first_reached), (&mut self.retracted, retracted)] {
            for state in published {
                if !known.contains(state) {
                    known.push(state.clone());
                }
            }
        }
    }

    pub fn absorb(&mut self, other: &Self, except: &[String]) {
        let kept = |states: &[String]| Vec::from_iter(states.iter().filter(|state| !except.contains(state)).cloned());
        self.note(&kept(&other.announced), &kept(&other.retracted));
    }

    pub fn contains(&self, state: &str) -> bool {
        self.announced.iter().any(|known| known == state)
    }
}

impl Update {
    pub fn announce(&self, announced: &mut Announced, horizon: Horizon) -> Option<Change> {
        let before = self.before.as_ref().filter(|_| self.key.kind.description().is_announced());
        let before = before.map(|entity| entity.row.to_columns());
        Change::between(&self.key, before, self.after.as_deref(), announced, horizon)
    }
}

impl Change {
    /// The change from the columns `before` to the entity `after`, if services could tell them apart.
    pub fn between(
        key: &Key,
        before: Option<Map<String, Value>>,
        after: Option<&Entity>,
        memory: &mut Announced,
        horizon: Horizon,
    ) -> Option<Self> {
        if after.is_some_and(|entity| horizon.hides(entity)) {
            return None;
        }
        let is_overturned = |state: &&String| match after {
            Some(entity) => !entity.history.supports(state),
            // Its sender may delete such an object, which undoes nothing that happened to it.
            None => !key.kind.is_projection(),
        };
        let overturned: Vec<_> = memory.announced.iter().filter(is_overturned).cloned().collect();
        let retracted: Vec<_> = overturned.iter().filter(|state| !memory.retracted.contains(state)).cloned().collect();
        memory.retracted = overturned;

        let first_reached: Vec<_> = after
            .into_iter()
            .flat_map(|entity| entity.history.reached.iter().filter(|reached| horizon.admits(reached, entity)))
            .map(|reached| reached.state)
            .filter(|state| !memory.contains(state))
            .collect();
        memory.announced.extend(first_reached.iter().map(ToString::to_string));

        let description = key.kind.description();
        if !description.is_announced() {
            return None;
        }
        let without_personal_data = |mut columns| {
            description.drop_personal_data(&mut columns);
            columns
        };
        let row = after.map(|entity| without_personal_data(entity.row.to_columns()));
        let previous = before.map(without_personal_data).map(|mut old| {
            old.retain(|column, value| row.as_ref().is_none_or(|row| row.get(column).is_some_and(|new| new != value)));
            old
        });
        let state = after.and_then(|entity| entity.row.state);
        let change = Self { key: key.clone(), state, first_reached, retracted, row, previous };
        let is_news = change.moves_row() || !change.first_reached.is_empty() || !change.retracted.is_empty();
        is_news.then_some(change)
    }

    /// As [`Change::between`], where no new event is the cause.
    ///
    /// For a user's own kind the cause is usually a new definition. So it announces no column that is only filled,
    /// and a state only if `is_new` holds for the event that first showed it.
    pub fn correcting(
        key: &Key,
        told: Option<Map<String, Value>>,
        after: Option<&Entity>,
        memory: &mut Announced,
        horizon: Horizon,
        is_new: impl Fn(&Id) -> bool,
    ) -> Option<Self> {
        let mut change = Self::between(key, told, after, memory, horizon)?;
        if key.kind.is_built_in() {
            return Some(change);
        }
        let reached = || after.into_iter().flat_map(|entity| &entity.history.reached);
        change.first_reached.retain(|state| reached().any(|it| it.state == *state && is_new(&it.event_id)));
        if !change.first_reached.is_empty() {
            return Some(change);
        }
        let is_corrected = |(name, old): (&String, &Value)| name == "state" || name != "state_since" && !old.is_null();
        (change.previous.as_ref()?.iter().any(is_corrected) || !change.retracted.is_empty()).then_some(change)
    }

    /// Filling an added column does not count. Nor does `state_since` alone, which any late event can move.
    pub fn moves_row(&self) -> bool {
        match (&self.previous, &self.row) {
            (Some(previous), Some(row)) => {
                let mut previous = previous.clone();
                previous.remove("state_since");
                self.key.kind.description().is_changed(&previous, row)
            }
            (previous, row) => previous.is_some() || row.is_some(),
        }
    }
}
