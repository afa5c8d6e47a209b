//! What services are told about an update.
//!
//! Invariant: a state is in `first_reached` at most once in an entity's life, since services do
//! things that cannot be undone, such as shipping an order, when they see it there.

use serde_json::{Map, Value};

use crate::{Entity, Key, Time, Update, entity::Reached};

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

impl Change {
    /// The change that `update` amounts to, if any. Adds its `first_reached` to `announced`, the
    /// entity's memory. States reached before `live_since` are never announced.
    pub fn of(update: &Update, announced: &mut Vec<String>, live_since: Option<Time>) -> Option<Self> {
        let (before, after) = (update.before.as_deref(), update.after.as_deref());
        let supports = |entity: Option<&Entity>, state: &str| entity.is_some_and(|it| it.history.supports(state));
        let overturned = |state: &&String| supports(before, state) && !supports(after, state);
        let retracted: Vec<_> = announced.iter().filter(overturned).cloned().collect();

        let first_reached: Vec<_> = after
            .into_iter()
            .flat_map(|entity| entity.history.reached.iter().filter(|reached| is_news(reached, entity, live_since)))
            .map(|reached| reached.state)
            .filter(|state| !announced.iter().any(|known| known == state))
            .collect();
        announced.extend(first_reached.iter().map(ToString::to_string));

        let row = after.map(public_columns);
        let previous = before.map(public_columns).map(|mut old| {
            old.retain(|column, value| row.as_ref().and_then(|row| row.get(column)) != Some(value));
            old
        });
        let unchanged = previous.as_ref().is_some_and(Map::is_empty);
        if unchanged && first_reached.is_empty() && retracted.is_empty() {
            return None;
        }
        let state = after.and_then(|entity| entity.row.state);
        Some(Self { key: update.key.clone(), state, first_reached, retracted, row, previous })
    }
}

/// A state that no event dates is as old as its object. If even that is unknown, it waits for an event that tells.
fn is_news(reached: &Reached, entity: &Entity, live_since: Option<Time>) -> bool {
    let reached_at = reached.witnessed_at.or(entity.row.common.created_at);
    live_since.is_none_or(|live_since| reached_at.is_some_and(|at| at >= live_since))
}

/// Without `metadata`, so that erasing a person never has to touch the feed.
fn public_columns(entity: &Entity) -> Map<String, Value> {
    let mut columns = entity.row.to_columns();
    columns.remove("metadata");
    columns
}
