//! What services are told about an update.
//!
//! Invariant: a state is in `first_reached` at most once in an entity's life, since services do
//! things that cannot be undone, such as shipping an order, when they see it there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Entity, Horizon, Id, Key, Kind, PublicRow, kind::Author, lifecycle::SaleState};

/// Marks a withheld state among the announced ones. No state's name has a colon.
const WITHHELD: &str = "withheld:";

/// An entity before and after an event. `None` means that it has no row.
#[derive(Debug)]
pub struct Update {
    pub key: Key,
    pub before: Option<Arc<Entity>>,
    pub after: Option<Arc<Entity>>,
}

/// `R` is the form of its row.
#[derive(Debug, Clone, PartialEq)]
pub struct Change<R = Map<String, Value>> {
    pub key: Key,
    pub state: Option<&'static str>,
    pub first_reached: Vec<&'static str>,
    /// States that were announced, and that a late event has overturned.
    pub retracted: Vec<String>,
    /// `None` if the row was removed.
    pub row: Option<R>,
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

    /// Takes the states that old events gave the entity as announced.
    pub fn note_history(&mut self, entity: &Entity, is_old: impl Fn(&Id) -> bool) {
        let old = entity.history.reached.iter().filter(|it| is_old(&it.event_id));
        self.note(&Vec::from_iter(old.map(|it| it.state.into())), &[]);
    }

    pub fn absorb(&mut self, other: &Self, except: &[String]) {
        let kept = |states: &[String]| Vec::from_iter(states.iter().filter(|state| !except.contains(state)).cloned());
        self.note(&kept(&other.announced), &kept(&other.retracted));
    }

    /// As they are stored.
    pub fn states(&self) -> &[String] {
        &self.announced
    }

    pub fn retracted(&self) -> &[String] {
        &self.retracted
    }

    pub fn contains(&self, state: &str) -> bool {
        self.announced.iter().any(|known| known == state)
    }

    /// The state is old news, or was announced under another id. So it is never announced, and never retracted.
    pub fn withhold(&mut self, state: &str) {
        if !self.is_spent(state) {
            self.announced.push(format!("{WITHHELD}{state}"));
        }
    }

    /// Whether it was announced or withheld.
    pub fn is_spent(&self, state: &str) -> bool {
        self.announced.iter().any(|known| known.strip_prefix(WITHHELD).unwrap_or(known) == state)
    }
}

impl Update {
    pub fn announce(&self, memory: &mut Announced, horizon: Horizon) -> Option<Change> {
        self.announce_by_reference(memory, horizon).map(Change::with_columns)
    }

    /// The change that [`Change::between`] gives, for a caller that only writes the row out. It copies no more than the
    /// columns that have changed.
    pub fn announce_by_reference(&self, memory: &mut Announced, horizon: Horizon) -> Option<Change<PublicRow<'_>>> {
        let mut change = Change::of_states(&self.key, self.after.as_deref(), memory, horizon)?;
        let before = self.before.as_ref().map(|entity| PublicRow(&entity.row));
        let is_moved = match (before, change.row) {
            (Some(before), Some(after)) => {
                let differing = before.cells().zip(after.cells()).filter(|((_, old), (_, new))| old != new);
                let (previous, now) = differing
                    .map(|((name, old), (_, new))| ((name.into(), old.into()), (name.into(), new.into())))
                    .unzip();
                is_moved(self.key.kind, change.previous.insert(previous), &now)
            }
            (before, after) => {
                change.previous = before.map(PublicRow::to_columns);
                before.is_some() || after.is_some()
            }
        };
        (is_moved || change.names_states()).then_some(change)
    }
}

impl<R> Change<R> {
    fn names_states(&self) -> bool {
        !self.first_reached.is_empty() || !self.retracted.is_empty()
    }
}

impl<'a> Change<PublicRow<'a>> {
    /// All but `previous`. `None` if services are not told of such a row.
    fn of_states(key: &Key, after: Option<&'a Entity>, memory: &mut Announced, horizon: Horizon) -> Option<Self> {
        if after.is_some_and(|entity| horizon.hides(entity)) {
            return None;
        }
        let is_overturned = |state: &&String| match after {
            Some(entity) => !entity.history.supports(state),
            // Its sender may delete such an object, which undoes nothing that happened to it.
            None => !key.kind.is_projection(),
        };
        let told = memory.announced.iter().filter(|state| !state.starts_with(WITHHELD));
        let overturned: Vec<_> = told.filter(is_overturned).cloned().collect();
        let retracted: Vec<_> = overturned.iter().filter(|state| !memory.retracted.contains(state)).cloned().collect();
        memory.retracted = overturned;

        let admitted = |entity: &Entity| {
            Vec::from_iter(entity.history.reached.iter().filter(|it| horizon.admits(it, entity)).map(|it| it.state))
        };
        let mut first_reached = after.map(admitted).unwrap_or_default();
        if key.kind == Kind::SALE {
            let reversed: &str = SaleState::Reversed.into();
            first_reached.retain(|state| *state != reversed);
            first_reached.extend(is_recalled(after, memory).then_some(reversed));
        }
        first_reached.retain(|state| !memory.is_spent(state));
        memory.announced.extend(first_reached.iter().map(ToString::to_string));

        key.kind.description().is_announced().then(|| Self {
            key: key.clone(),
            state: after.and_then(|entity| entity.row.state),
            first_reached,
            retracted,
            row: after.map(|entity| PublicRow(&entity.row)),
            previous: None,
        })
    }

    fn with_columns(self) -> Change {
        let Self { key, state, first_reached, retracted, row, previous } = self;
        Change { key, state, first_reached, retracted, row: row.map(PublicRow::to_columns), previous }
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
        let mut change = Change::of_states(key, after, memory, horizon)?.with_columns();
        change.previous = before.map(|mut old| {
            key.kind.description().drop_personal_data(&mut old);
            if let Some(row) = &change.row {
                old.retain(|column, value| row.get(column).is_some_and(|new| new != value));
            }
            old
        });
        (change.moves_row() || change.names_states()).then_some(change)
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
        if key.kind.author() == Author::Derived {
            // A row that is only filled from history is no news.
            let is_old = change.state.is_some_and(|state| memory.is_spent(state) && !memory.contains(state));
            return (change.previous.is_some() || !is_old).then_some(change);
        }
        let reached = || after.into_iter().flat_map(|entity| &entity.history.reached);
        change.first_reached.retain(|state| reached().any(|it| it.state == *state && is_new(&it.event_id)));
        if !change.first_reached.is_empty() {
            return Some(change);
        }
        let is_corrected = |(name, old): (&String, &Value)| name == "state" || name != "state_since" && !old.is_null();
        (change.previous.as_ref()?.iter().any(is_corrected) || !change.retracted.is_empty()).then_some(change)
    }

    pub fn moves_row(&self) -> bool {
        match (&self.previous, &self.row) {
            (Some(previous), Some(row)) => is_moved(self.key.kind, previous, row),
            (previous, row) => previous.is_some() || row.is_some(),
        }
    }
}

/// Filling an added column does not count. Nor does `state_since` alone, which any late event can move.
fn is_moved(kind: Kind, previous: &Map<String, Value>, now: &Map<String, Value>) -> bool {
    kind.description().is_changed(previous.iter().filter(|(column, _)| *column != "state_since"), now)
}

/// Whether services were told that a sale is paid, and its money has gone back or was never there.
fn is_recalled(sale: Option<&Entity>, memory: &Announced) -> bool {
    let paid = SaleState::Paid.into();
    let is_undone = |sale: &Entity| sale.row.state == Some(SaleState::Reversed.into()) || !sale.history.supports(paid);
    memory.contains(paid) && sale.is_none_or(is_undone)
}
